//! Validates redirect URIs at registration and in authorization requests.

use url::{Host, Url};

use super::state::{Client, ClientKind};
use crate::reference_server::behaviors::{BehaviorSet, IssuerFault::*, ProxyVariant::WebClientsOnly};

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub fn is_registrable(behaviors: &BehaviorSet, uri: &str) -> bool {
    let Ok(url) = Url::parse(uri) else { return false };
    let is_scheme_allowed = match url.scheme() {
        "https" => true,
        "http" if behaviors.has(WebClientsOnly) => false,
        "http" => {
            is_loopback(&url)
                || behaviors.is_any_triggered([
                    (HttpRedirectsRegister, true),
                    (LocalhostByPrefix, uri.starts_with("http://localhost")),
                ])
        }
        scheme => {
            behaviors.is_any_triggered([(ScriptSchemesRegister, true), (PrivateSchemesRegister, scheme.contains('.'))])
        }
    };
    is_scheme_allowed && (url.fragment().is_none() || behaviors.has(FragmentsRegister))
}

pub fn is_allowed(behaviors: &BehaviorSet, client: &Client, uri: &str) -> bool {
    let is_check_skipped = match client.kind {
        ClientKind::Registered { .. } => behaviors.has(RedirectUnchecked),
        ClientKind::MetadataDocument => behaviors.has(DocumentRedirectsUnchecked),
        ClientKind::Unregistered => true,
    };
    is_check_skipped
        || client.redirect_uris.iter().any(|registered| registered == uri || is_loose_match(behaviors, registered, uri))
}

/// Whether `requested` is accepted for `registered`. Without a fault, only the port of a loopback URI may differ.
fn is_loose_match(behaviors: &BehaviorSet, registered: &str, requested: &str) -> bool {
    let (Ok(registered_url), Ok(requested_url)) = (Url::parse(registered), Url::parse(requested)) else { return false };
    let is_port_fixed = behaviors.is_any_triggered([
        (LoopbackPortFixed, true),
        (LocalhostPortFixed, registered_url.domain() == Some("localhost")),
    ]);
    let allows_any_port = (is_loopback(&registered_url) && !is_port_fixed) || behaviors.has(RedirectIgnoresPort);
    let is_subdomain = registered_url
        .domain()
        .zip(requested_url.domain())
        .is_some_and(|(registered_url, requested_url)| requested_url.ends_with(&format!(".{registered_url}")));

    (allows_any_port && strip_port(registered, &registered_url) == strip_port(requested, &requested_url))
        || behaviors.is_any_triggered([
            (RedirectByPrefix, requested.starts_with(registered)),
            (RedirectByOrigin, registered_url.origin() == requested_url.origin()),
            (RedirectToSubdomain, is_subdomain && registered_url.path() == requested_url.path()),
            (RedirectIgnoresQuery, requested.split('?').next() == Some(registered)),
            (AnyLoopbackRedirect, is_loopback(&registered_url) && is_loopback(&requested_url)),
        ])
}

/// Removes the port from `text` and not from `url`, because parsing removes dot segments.
fn strip_port(text: &str, url: &Url) -> String {
    match url.host_str().zip(url.port()) {
        Some((host, port)) => text.replacen(&format!("//{host}:{port}"), &format!("//{host}"), 1),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_different_port_only_on_loopback() {
        let is_match = |registered, requested| is_loose_match(&BehaviorSet::new(&[]), registered, requested);
        assert!(is_match("http://127.0.0.1:7777/cb", "http://127.0.0.1:9/cb"));
        assert!(is_match("http://[::1]/cb", "http://[::1]:9/cb"));
        assert!(!is_match("http://127.0.0.1:7777/cb", "http://127.0.0.1:9/x/../cb"));
        assert!(!is_match("http://127.0.0.1/cb", "http://127.0.0.1:9@app.invalid:9/cb"));
        assert!(!is_match("https://app.invalid/cb", "https://app.invalid:8443/cb"));
    }
}
