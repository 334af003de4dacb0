//! Tries the other legal formats of the valid token after the server has rejected the first.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{
    authentication::{authenticate, get_candidate_audiences, get_initial_scopes},
    client::ServerClient,
};
use crate::{
    http::{Era, Token},
    mcp::reached_handler,
    mock::{MockServices, TokenShape},
    oauth::Discovery,
    target::{
        stages::{Authentication, UnauthenticatedAttempt, UnauthenticatedResults},
        target_operation::TargetOperation,
    },
    tokens::{AcquiredToken, TokenRequest, TokenSource, acquire_token},
};

/// How many formats are tried with a full authentication, which for a proxy is a whole code flow.
const MAX_FULL_ATTEMPTS: usize = 6;

type Accepted = (Authentication, Vec<TargetOperation>);

/// Ordered from the most to the least promising.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ProbeResult {
    Accepted,
    MayNeedScopes,
    Rejected,
}

/// Returns the source and the result of the first format that the server accepts, and leaves the mock issuer set to it.
pub async fn authenticate_with_other_shapes(
    client: &ServerClient,
    unauthenticated: &UnauthenticatedResults,
    discovery: &Discovery,
    failed_source: &TokenSource,
) -> Option<(TokenSource, Accepted)> {
    let mock = client.mock.as_ref()?;
    let mut candidates = Vec::new();
    match failed_source {
        TokenSource::MockIssuer(_) => {}
        // The proxy received an upstream token, so it may have rejected that token's format.
        TokenSource::CodeFlow(issuer) if mock.request_counts().token_requests > 0 => {
            let shapes = mock.list_token_shapes().into_iter().take(MAX_FULL_ATTEMPTS);
            candidates.extend(shapes.map(|shape| (TokenSource::CodeFlow(issuer.clone()), shape)));
        }
        TokenSource::CodeFlow(_) => {}
        _ => return None,
    }
    let direct_shapes = find_unrejected_shapes(client, mock, unauthenticated, discovery).await;
    candidates.splice(
        ..0,
        direct_shapes.into_iter().take(MAX_FULL_ATTEMPTS).map(|shape| (TokenSource::MockIssuer(mock.clone()), shape)),
    );
    for (source, shape) in candidates {
        mock.set_token_shape(&shape);
        if let Ok(accepted) = authenticate(client, unauthenticated, discovery, &source).await {
            let note = format!(
                "The MCP server rejected the first valid token, and accepted this format, which the run used: {}",
                shape.description
            );
            client.annotations.lock().add_note(note);
            return Some((source, accepted));
        }
    }
    mock.set_token_shape(&TokenShape::default());
    None
}

/// Sends one request for each format and era, and returns the formats whose response differs from that to no token.
async fn find_unrejected_shapes(
    client: &ServerClient,
    mock: &Arc<MockServices>,
    unauthenticated: &UnauthenticatedResults,
    discovery: &Discovery,
) -> Vec<TokenShape> {
    // A server may reject a request without a token before it checks whether it supports that era.
    let attempts =
        [Era::Legacy, Era::Modern].map(|era| unauthenticated.rejections().find(|attempt| attempt.protocol.era == era));
    let source = TokenSource::MockIssuer(mock.clone());
    let scopes = get_initial_scopes(client, unauthenticated, discovery, &source);
    let oauth = client.oauth(discovery, &scopes);
    let request = TokenRequest::for_valid_token(&get_candidate_audiences(oauth, &source)[0], scopes.clone());
    let mut requests = Vec::new();
    for shape in mock.list_token_shapes() {
        mock.set_token_shape(&shape);
        let Ok(AcquiredToken { token, .. }) = acquire_token(oauth, &source, &request).await else { continue };
        requests
            .push(async move { (send_shape_probes(client, attempts.iter().flatten().copied(), &token).await, shape) });
    }
    mock.set_token_shape(&TokenShape::default());
    let mut results = join_all(requests).await;
    results.retain(|(result, _)| *result != ProbeResult::Rejected);
    results.sort_by_key(|(result, _)| *result);
    results.into_iter().map(|(_, shape)| shape).collect()
}

/// Repeats each of `attempts` with `token`, and returns the best result.
async fn send_shape_probes(
    client: &ServerClient,
    attempts: impl Iterator<Item = &UnauthenticatedAttempt>,
    token: &Token,
) -> ProbeResult {
    let mut result = ProbeResult::Rejected;
    for attempt in attempts {
        let response = client.mcp.send_call(&attempt.protocol, &attempt.call, Some(token)).await;
        if reached_handler(&response) {
            return ProbeResult::Accepted;
        } else if response.has_status(403) && !attempt.response.has_status(403) {
            result = ProbeResult::MayNeedScopes;
        } else if response.has_status(401) {
            // The token itself was rejected, so another era would only add to the server's count of invalid tokens.
            break;
        }
    }
    result
}
