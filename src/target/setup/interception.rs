//! Sets up and verifies the interception of the server's outbound requests.

use super::{client::ServerClient, error::SetupError};
use crate::oauth::{Discovery, MAX_ISSUERS};

pub fn has_used_proxy(client: &ServerClient) -> bool {
    client.mock.as_ref().is_some_and(|mock| mock.request_counts().proxied_requests > 0)
}

pub fn build_proxy_ignored_error() -> SetupError {
    SetupError::from(
        "The server accepted no valid token and sent no request through the proxy, so it appears to ignore HTTPS_PROXY and would reach its real hosts; \
        no tool was called. Use an HTTP client that supports proxy variables, \
        or remove --intercept and point the server at the mock services with --env"
            .to_owned(),
    )
}

/// Has the mock issuer impersonate each remote issuer that the server lists.
pub fn impersonate_listed_issuers(client: &ServerClient, discovery: &Discovery) {
    let Some(mock) = client.mock.as_ref().filter(|_| client.options.interception.is_some()) else { return };
    let current_issuer = mock.issuer();
    let mut issuers: Vec<_> = discovery
        .listed_issuers()
        .into_iter()
        .take(MAX_ISSUERS)
        .filter(|name| !client.http.is_on_target(name))
        .collect();
    // The first issuer becomes the primary one. A server may trust the mock issuer's own URL without listing it.
    issuers.sort_by_key(|name| !mock.is_impersonated(name));
    let unlisted_issuer = (!issuers.is_empty()).then_some(current_issuer);
    for name in issuers.into_iter().chain(unlisted_issuer) {
        // An issuer on loopback is reached directly, and the metadata checks report an invalid URL.
        let _ = mock.impersonate_issuer(&name);
    }
}
