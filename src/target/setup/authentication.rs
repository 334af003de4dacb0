//! Finds a token that the server accepts, or explains why there is none.

use tokio::time::Instant;

use super::{
    client::ServerClient,
    diagnosis::{RejectedToken, diagnose_rejection},
    operation_selection::select_operations,
};
use crate::{
    http::Token,
    mcp::is_rejection,
    oauth::Discovery,
    target::{
        stages::{Authentication, OperationSet, UnauthenticatedResults},
        target_operation::TargetOperation,
    },
    tokens::{OAuthContext, TokenRequest, TokenSource, acquire_token, extend_scopes},
    verdict::NoVerdict,
};

/// The maximum number of extra token requests in response to 403 challenges that name more scopes.
const MAX_STEP_UPS: usize = 4;

/// Returns the scopes from `--scope`, or else those that the server advertises.
pub fn get_initial_scopes(
    client: &ServerClient,
    unauthenticated: &UnauthenticatedResults,
    discovery: &Discovery,
    source: &TokenSource,
) -> Vec<String> {
    if !client.options.scopes.is_empty() {
        return client.options.scopes.clone();
    }
    let mut scopes = unauthenticated.get_challenge_scopes();
    // A real issuer may reject scopes that the client has not been granted, so request only what a client would.
    if scopes.is_empty() || matches!(source, TokenSource::MockIssuer(_)) {
        extend_scopes(&mut scopes, discovery.scopes());
    }
    if matches!(source, TokenSource::MockIssuer(_)) {
        extend_scopes(&mut scopes, client.options.tool_scopes.iter().flat_map(|(_, scopes)| scopes.clone()));
    }
    scopes.retain(|scope| scope != "offline_access");
    scopes
}

pub fn get_candidate_audiences(oauth: OAuthContext<'_>, source: &TokenSource) -> Vec<String> {
    let public_url = oauth.options.public_url();
    let mut audiences = match (&oauth.options.audience, source) {
        // `--audience` then applies to the tokens that the mock issuer gives the proxy.
        (_, TokenSource::CodeFlow(_)) => vec![oauth.resource()],
        (Some(configured_audience), _) => vec![configured_audience.as_str()],
        (None, TokenSource::MockIssuer(_)) => vec![oauth.discovery.resource().unwrap_or(public_url), public_url],
        (None, _) => vec![oauth.resource()],
    };
    audiences.dedup();
    audiences.into_iter().map(String::from).collect()
}

/// Returns the valid token, and the operations that were sent with it.
pub async fn authenticate(
    client: &ServerClient,
    unauthenticated: &UnauthenticatedResults,
    discovery: &Discovery,
    source: &TokenSource,
) -> Result<(Authentication, Vec<TargetOperation>), NoVerdict> {
    let initial_scopes = get_initial_scopes(client, unauthenticated, discovery, source);
    let oauth = client.oauth(discovery, &initial_scopes);
    let mut first_rejected: Option<RejectedToken> = None;
    for audience in get_candidate_audiences(oauth, source) {
        let first_sent_at = Instant::now();
        let (token, scopes, operation_set) =
            acquire_token_with_step_up(client, unauthenticated, oauth, source, &audience).await?;
        let is_unprotected = unauthenticated.rejections().next().is_none() && !operation_set.handshakes.is_empty();
        if operation_set.has_primary_operation() || is_unprotected {
            let advertised_resource_rejection = first_rejected.map(|rejected| rejected.response);
            return Ok((
                Authentication {
                    token,
                    audience,
                    scopes,
                    handshakes: operation_set.handshakes,
                    advertised_resource_rejection,
                    first_sent_at,
                },
                operation_set.operations,
            ));
        }
        let conclusive_response = operation_set
            .responses
            .iter()
            .find(|response| is_rejection(response))
            .unwrap_or(&operation_set.responses[0]);
        first_rejected.get_or_insert(RejectedToken { token, response: conclusive_response.clone() });
    }
    Err(first_rejected.map_or_else(
        || NoVerdict::inconclusive("No audience is available for a token request"),
        |rejected| diagnose_rejection(client, source, &rejected),
    ))
}

/// Acquires a token for `audience`, and acquires another while a 403 challenge names additional scopes.
async fn acquire_token_with_step_up(
    client: &ServerClient,
    unauthenticated: &UnauthenticatedResults,
    oauth: OAuthContext<'_>,
    source: &TokenSource,
    audience: &str,
) -> Result<(Token, Vec<String>, OperationSet), NoVerdict> {
    let mut token_request = TokenRequest::for_valid_token(audience, oauth.scopes.to_vec());
    let mut token = acquire_token(oauth, source, &token_request).await?.token;
    let mut operation_set = select_operations(client, unauthenticated, &token).await;
    // Some servers initialize on their first accepted request, and fail concurrent requests with 500.
    if operation_set.responses.iter().any(|response| response.has_status(500)) {
        operation_set = select_operations(client, unauthenticated, &token).await;
    }
    let can_step_up = client.options.scopes.is_empty() && !matches!(source, TokenSource::UserProvided(_));
    for _ in 0..if can_step_up { MAX_STEP_UPS } else { 0 } {
        let challenge_scopes = operation_set
            .responses
            .iter()
            .filter(|response| response.has_status(403))
            .flat_map(|response| response.challenge().scopes());
        let mut step_up_request = TokenRequest::for_valid_token(audience, token_request.scopes.clone());
        if !extend_scopes(&mut step_up_request.scopes, challenge_scopes) {
            break;
        }
        let Ok(acquired) = acquire_token(oauth, source, &step_up_request).await else { break };
        (operation_set, token, token_request) =
            (select_operations(client, unauthenticated, &acquired.token).await, acquired.token, step_up_request);
    }
    Ok((token, token_request.scopes, operation_set))
}
