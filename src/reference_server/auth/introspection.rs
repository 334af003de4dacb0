//! Validates a token at the issuer's introspection endpoint (RFC 7662).

use serde_json::Value;

use super::error::{AuthError, require_token_condition};
use crate::reference_server::{behaviors::TokenFault::*, server::ServerState};

pub async fn introspect_token(server: &ServerState, token: &str) -> Result<Value, AuthError> {
    let response = server.post_to_issuer(&server.config.introspection_url, &[("token", token)]).await;
    let token_claims = response.ok_or(AuthError::IssuerUnavailable)?;
    let active = &token_claims["active"];
    let is_check_skipped =
        server.behaviors.is_any_triggered([(ActiveIgnored, true), (ActiveUnlessFalse, active != false)]);
    require_token_condition(active == true || is_check_skipped, "The token is not active")?;
    Ok(token_claims)
}
