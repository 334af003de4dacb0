//! Explains a failure from the requests that the server sent to the mock services.

use crate::{
    mock::{Endpoint, LoggedRequest, RequestHandler},
    options::ServerOptions,
};

const MAX_DESCRIBED_REQUESTS: usize = 12;

pub struct Diagnosis {
    /// A clause that names the first step that failed.
    pub cause: String,
    pub remedy: String,
}

fn iter_outbound(requests: &[LoggedRequest]) -> impl Iterator<Item = &LoggedRequest> {
    requests.iter().filter(|request| !request.is_from_tool && request.handler != RequestHandler::Tunnel)
}

fn format_request(request: &LoggedRequest) -> String {
    format!("{} {}{}", request.method, request.host, request.path).trim_start().into()
}

/// Returns one note for each distinct outbound request of the server, with the response of the mock services.
pub fn describe_outbound_requests(requests: &[LoggedRequest]) -> Vec<String> {
    let mut notes = Vec::new();
    for request in iter_outbound(requests) {
        let status = request.status.map_or("a closed connection".into(), |status| status.to_string());
        let error = request.oauth_error.map(|code| format!(" and {code}")).unwrap_or_default();
        let outcome = match request.handler {
            RequestHandler::Issuer(_) => format!("the mock issuer responded with {status}{error}"),
            RequestHandler::Upstream => format!("the mock upstream responded with {status}"),
            RequestHandler::Forwarded if request.status == Some(502) => "forwarding it to the real host failed".into(),
            RequestHandler::Forwarded | RequestHandler::Tunnel => "it was forwarded to the real host".into(),
            RequestHandler::TlsFailure => "the TLS handshake failed".into(),
            RequestHandler::NotFound => "no mock service has that path".into(),
        };
        let note = format!("The server sent {}; {outcome}", format_request(request));
        if notes.len() < MAX_DESCRIBED_REQUESTS && !notes.contains(&note) {
            notes.push(note);
        }
    }
    notes
}

/// Returns the first outbound request that failed or, if none did, the last that got only a generic response.
pub fn diagnose_outbound_requests(requests: &[LoggedRequest], options: &ServerOptions) -> Option<Diagnosis> {
    let has_reached_issuer =
        iter_outbound(requests).any(|request| matches!(request.handler, RequestHandler::Issuer(_)));
    let diagnose_failure = |request: &LoggedRequest| {
        let (sent, url) = (format_request(request), format!("https://{}{}", request.host, request.path));
        let (cause, remedy) = match (request.handler, request.oauth_error) {
            (RequestHandler::TlsFailure, _) if !has_reached_issuer => (
                format!("the server did not trust the mock services' certificate for {}", request.host),
                "Configure the server's HTTP client to trust the certificate in AUTHPROOF_CA_FILE".into(),
            ),
            (RequestHandler::Issuer(_), Some("invalid_client")) => (
                format!("the mock issuer rejected the server's client credentials in {sent}"),
                "Set the server's own variables with --env 'ID_NAME={client_id}' --env 'SECRET_NAME={client_secret}'".into(),
            ),
            (RequestHandler::Issuer(Endpoint::Token), Some(code)) => (
                format!("the mock issuer responded to {sent} with {code}"),
                "Check that the server sends the same redirect_uri, client and PKCE verifier as in its authorization request".into(),
            ),
            (RequestHandler::NotFound, _) if !has_reached_issuer => (
                format!("the server sent {sent}, and the mock issuer has no such path"),
                match request.is_proxied {
                    true => format!("Name that endpoint with --issuer-endpoint 'keys={url}', or with token= or introspection="),
                    false => "Use {jwks_uri}, {token_url} or {introspection_url} in --env, or pass --provider NAME".into(),
                },
            ),
            _ => return None,
        };
        Some(Diagnosis { cause, remedy })
    };
    let diagnose_unmocked = |request: &LoggedRequest| match request.handler {
        RequestHandler::Upstream => Some(Diagnosis {
            cause: format!("the server sent {}, and got the mock upstream's generic response", format_request(request)),
            remedy: format!(
                "If it needs a real response, add this line with that response at the top of authproof.toml: \
                upstream-reply = [{{ method = {:?}, path = {:?}, body = '{{}}' }}]. \
                If the request validates a token, pass --issuer-endpoint 'token-info=https://{}{}'",
                request.method, request.path, request.host, request.path
            ),
        }),
        RequestHandler::Forwarded if options.issuer.is_none() && !has_reached_issuer => Some(Diagnosis {
            cause: format!("the server contacted the real host {} before its port opened", request.host),
            remedy: format!(
                "If that is its issuer, pass --issuer https://{}, with the issuer's path",
                request.host.trim_end_matches(":443")
            ),
        }),
        _ => None,
    };
    iter_outbound(requests)
        .find_map(diagnose_failure)
        .or_else(|| iter_outbound(requests).filter_map(diagnose_unmocked).last())
}
