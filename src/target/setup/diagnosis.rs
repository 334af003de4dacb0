//! Explains why the server rejected a token that should be valid.

use super::client::ServerClient;
use crate::{
    http::{HttpResponse, Token},
    jose::get_unix_time,
    mcp::is_rejection,
    mock::MockServices,
    model::Mode,
    text::truncate_text,
    tokens::{Diagnosis, TokenSource, diagnose_outbound_requests},
    verdict::NoVerdict,
};

/// A token that was expected to be valid, and the response that rejected it.
pub struct RejectedToken {
    pub token: Token,
    pub response: HttpResponse,
}

pub fn diagnose_rejection(
    client: &ServerClient,
    source: &TokenSource,
    RejectedToken { token, response }: &RejectedToken,
) -> NoVerdict {
    if response.is_inconclusive() {
        return NoVerdict::from_inconclusive_response(response);
    }
    if response.request.returns_user_data {
        client.annotations.lock().record_tool_error(response);
    }
    let has_expired = token.claim("exp").and_then(|exp| exp.as_i64()).is_some_and(|exp| exp < get_unix_time());
    let (reason, remedy) = match source {
        _ if response.has_status(403) => {
            ("the token probably lacks a scope".into(), "Pass the scopes that the server requires with --scope".into())
        }
        _ if !is_rejection(response) && !response.has_status(500) => (
            "the response is not a valid MCP response".into(),
            "Check that the URL is the Streamable HTTP endpoint".into(),
        ),
        TokenSource::MockIssuer(mock) => diagnose_mock_token_rejection(client, mock),
        _ if has_expired => ("the token has expired".into(), "Get a new token".into()),
        _ => (
            "the token may be for another audience or from another issuer".to_owned(),
            "Compare the token's claims with those that the server expects".to_owned(),
        ),
    };
    let error_description = response
        .challenge()
        .get_bearer_value("error_description")
        .map(|description| format!(", {:?}", truncate_text(description, 120)));
    NoVerdict::inconclusive(format!(
        "The request with the valid token got {}{}: {reason}",
        response.describe(),
        error_description.unwrap_or_default()
    ))
    .with_hint(remedy)
    .with_evidence(response, "200 and a result")
}

fn diagnose_mock_token_rejection(client: &ServerClient, mock: &MockServices) -> (String, String) {
    const NO_REQUEST: &str = "the server sent no key or validation request to the mock issuer";
    let (options, counts) = (&client.options, mock.request_counts());
    if let Some(Diagnosis { cause, remedy }) = diagnose_outbound_requests(&mock.list_requests(), options) {
        return (cause, remedy);
    }
    if counts.key_fetches + counts.introspections > 0 {
        let reason = format!(
            "the server validated it with the mock issuer, whose profile is {}, so it probably expects another audience, scope, algorithm or claim",
            mock.provider_name()
        );
        return (
            reason,
            "Match the server's settings with --audience, --scope, --algorithm or --claim NAME=VALUE".into(),
        );
    }
    let remedy = match (options.mode, options.interception, &options.issuer) {
        (Mode::Attach, ..) => {
            "Configure the server with the variables that `serve` prints; if it cached other keys, restart it or reuse one --keys file"
        }
        (_, Some(_), Some(_)) => {
            "Check that --issuer is exactly the issuer that the server trusts, and that its HTTP client uses HTTPS_PROXY"
        }
        (_, Some(_), None) => {
            "Pass the issuer that the server trusts with --issuer URL, or set its own variables with --env 'NAME={issuer}'"
        }
        (_, None, _) => {
            "Configure the server to trust AUTHPROOF_ISSUER and AUTHPROOF_JWKS_URI, or set its own variables with --env 'NAME={issuer}'"
        }
    };
    (NO_REQUEST.into(), remedy.into())
}
