//! Issues tokens without contacting a server, using the keys of a mock issuer that runs in another process.

use std::sync::Arc;

use serde_json::json;

use super::{
    auth_server::state::OAuthState,
    defect_tokens::build_invalid_tokens,
    oauth_context::OAuthContext,
    source::token_source::{TokenSource, acquire_token},
    token::{TokenRequest, ValidToken},
    token_context::TokenContext,
};
use crate::{
    http::{HttpClient, Token},
    jose::{get_unix_time, verify_signature},
    mock::MockServices,
    model::{IssuerDefect, SignatureDefect, TokenDefect},
    oauth::{Discovery, DocumentFetcher},
    options::ServerOptions,
    verdict::NoVerdict,
};

pub struct OfflineToken {
    pub token: Token,
    /// The token is invalid, but the running mock issuer has no record of it and would introspect it as active.
    pub would_introspect_as_active: bool,
}

/// Returns the first invalid token for `defect`, or the valid token for `None`.
pub async fn build_offline_token(
    options: &ServerOptions,
    http: Arc<HttpClient>,
    mock: Arc<MockServices>,
    defect: Option<TokenDefect>,
) -> Result<OfflineToken, NoVerdict> {
    let (documents, state, discovery) =
        (DocumentFetcher::new(http.clone(), Box::new(|_| None)), OAuthState::default(), Discovery::default());
    let oauth = OAuthContext {
        options,
        http: &http,
        mock: Some(&mock),
        documents: &documents,
        discovery: &discovery,
        state: &state,
        scopes: &options.scopes,
    };
    let source = TokenSource::MockIssuer(mock.clone());
    let request = TokenRequest::for_valid_token(
        options.audience.as_deref().unwrap_or(options.public_url()),
        options.scopes.clone(),
    );
    let token = acquire_token(oauth, &source, &request).await?.token;
    let defect = match defect {
        None => return Ok(OfflineToken { token, would_introspect_as_active: false }),
        Some(TokenDefect::Introspection(_)) => {
            return Err(NoVerdict::manual(
                "The check's defect is in the introspection response, which only `run` can configure",
            ));
        }
        Some(TokenDefect::Issuer(IssuerDefect::SelfHosted) | TokenDefect::Signature(SignatureDefect::LinkedKey)) => {
            return Err(NoVerdict::manual("The check's token refers to keys that only `run` hosts"));
        }
        Some(defect) => defect,
    };
    let valid_token = Ok(ValidToken { token, audience: request.audience, scopes: request.scopes });
    let mut token_set =
        build_invalid_tokens(TokenContext { oauth, source: &source, valid_token: &valid_token }, defect, false).await?;
    let token = token_set.tokens.swap_remove(0).token;
    Ok(OfflineToken {
        would_introspect_as_active: token_set.requires_jwt_verifier && is_active_without_record(&token, &mock),
        token,
    })
}

/// Whether the mock issuer reports an unrecorded `token` as active. It checks only the signature, `iss` and `exp`.
fn is_active_without_record(token: &Token, mock: &MockServices) -> bool {
    verify_signature(token.value(), &json!({"keys": [mock.signing_key().jwk()]}))
        && token.claim("iss").is_some_and(|issuer| *issuer == mock.issuer())
        && token.claim("exp").and_then(|exp| exp.as_f64()).is_none_or(|exp| exp > get_unix_time() as f64)
}
