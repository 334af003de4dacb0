//! Where the valid token comes from.

use std::sync::Arc;

use serde_json::json;

use super::{
    client_credentials::acquire_by_client_credentials, code_flow::acquire_by_code_flow, login::acquire_by_login,
};
use crate::{
    http::{HttpRequest, HttpResponse, Token},
    jose::Grant,
    mock::{IntrospectionBehavior, MockServices},
    oauth::IssuerMetadata,
    options::ServerOptions,
    tokens::{
        auth_server::state::LoginStatus,
        oauth_context::OAuthContext,
        token::{AcquiredToken, FIRST_USER, TokenPurpose, TokenRequest, issue_mock_token, parse_token},
    },
    verdict::NoVerdict,
};

pub enum TokenSource {
    None,
    MockIssuer(Arc<MockServices>),
    UserProvided(Token),
    ClientCredentials,
    Login,
    /// The MCP server's own issuer, whose authorization flow needs no person.
    CodeFlow(Box<IssuerMetadata>),
}

impl TokenSource {
    pub fn from_options(options: &ServerOptions, mock: Option<&Arc<MockServices>>) -> Self {
        let credentials = &options.credentials;
        match (&credentials.token, mock) {
            (Some(token), _) => Self::UserProvided(parse_token(token, "the valid token", true)),
            _ if credentials.login => Self::Login,
            _ if credentials.client_secret.is_some() => Self::ClientCredentials,
            (None, Some(mock)) => Self::MockIssuer(mock.clone()),
            (None, None) => Self::None,
        }
    }
}

pub async fn acquire_token(
    oauth: OAuthContext<'_>,
    source: &TokenSource,
    token_request: &TokenRequest,
) -> Result<AcquiredToken, NoVerdict> {
    let acquired = request_token(oauth, source, token_request).await?;
    if token_request.purpose == TokenPurpose::Initial && oauth.state.new_token_revokes_previous.get().is_none() {
        return Ok(Box::pin(detect_revocation(oauth, source, token_request, acquired)).await);
    }
    Ok(acquired)
}

/// After a login, determines whether a further token revokes `first_token`, before any check depends on it.
/// Returns the newest token.
async fn detect_revocation(
    oauth: OAuthContext<'_>,
    source: &TokenSource,
    token_request: &TokenRequest,
    first_token: AcquiredToken,
) -> AcquiredToken {
    let uses_refresh =
        oauth.state.login_session.lock().await.as_ref().is_some_and(|session| session.refresh_token.is_some());
    let uses_account = matches!(oauth.state.get_account_state(FIRST_USER).get_status(), LoginStatus::Accepted);
    if !(uses_refresh || uses_account) || send_probe(oauth, Some(&first_token.token)).await.has_status(401) {
        return first_token;
    }
    let second_token = request_token(oauth, source, token_request).await;
    let response = send_probe(oauth, Some(&first_token.token)).await;
    // Revocation on refresh is common, so it is assumed unless the response shows otherwise.
    let is_revoked = response.has_status(401)
        || (uses_refresh && (response.is_inconclusive() || !send_probe(oauth, None).await.has_status(401)));
    oauth.state.new_token_revokes_previous.get_or_init(|| is_revoked);
    second_token.unwrap_or(first_token)
}

/// Sends a request that opens no session. Only its status 401 is meaningful.
async fn send_probe(oauth: OAuthContext<'_>, token: Option<&Token>) -> HttpResponse {
    let request =
        HttpRequest::post_json(&oauth.options.url, &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}));
    oauth.http.send(request.header("Accept", "application/json, text/event-stream").bearer(token)).await
}

async fn request_token(
    oauth: OAuthContext<'_>,
    source: &TokenSource,
    token_request: &TokenRequest,
) -> Result<AcquiredToken, NoVerdict> {
    if oauth.discovery.requires_dpop() {
        return Err(NoVerdict::not_applicable("The MCP server accepts only DPoP-bound tokens"));
    }
    match source {
        TokenSource::None => Err(NoVerdict::not_tested(
            "The check needs a valid token, without which a rejection is inconclusive",
            "Pass --token-env, --login or client credentials, or launch the server with `-- COMMAND`",
        )),
        TokenSource::UserProvided(token) => Ok(AcquiredToken { token: token.clone(), scopes: None }),
        TokenSource::ClientCredentials => acquire_by_client_credentials(oauth, token_request).await,
        // Boxed, or every future that may acquire a token would embed the state of a whole authorization flow.
        TokenSource::Login => Box::pin(acquire_by_login(oauth, token_request)).await,
        TokenSource::CodeFlow(issuer) => Box::pin(acquire_by_code_flow(oauth, issuer, token_request)).await,
        TokenSource::MockIssuer(mock) => {
            mock.wait_until_ready().await;
            // Other scopes replace the valid token's, so that claims that mirror those change too.
            let mut jwt = mock.build_jwt(&Grant { scopes: oauth.scopes.to_vec(), ..token_request.to_grant() });
            if token_request.scopes != oauth.scopes {
                mock.set_scopes(&mut jwt, &token_request.scopes);
            }
            let token = issue_mock_token(mock, &jwt, IntrospectionBehavior::Accurate, &token_request.description);
            Ok(AcquiredToken { token, scopes: Some(token_request.scopes.clone()) })
        }
    }
}
