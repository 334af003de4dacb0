//! The revocation endpoint (RFC 7009).

use std::sync::Arc;

use axum::extract::State;

use super::{clients, error::OAuthError};
use crate::reference_server::{
    behaviors::{IssuerFault::*, ProxyVariant::AccessTokensIrrevocable},
    request::Request,
    server::ServerState,
};

/// Revokes the grant of the token, if that belongs to the requesting client.
pub async fn handle_revocation_request(
    State(server): State<Arc<ServerState>>,
    request: Request,
) -> Result<(), OAuthError> {
    let ServerState { behaviors, proxy, .. } = &*server;
    let client = clients::authenticate_client(&server, &request).await?;
    let token = request.get_form_parameter("token").unwrap_or_default();
    let grant_id = match (proxy.refresh_tokens.get(&token), proxy.access_tokens.get(&token)) {
        (Some(record), _) if !behaviors.has(RevocationKeepsRefreshToken) => record.grant_id,
        (None, Some(_)) if behaviors.has(AccessTokensIrrevocable) => {
            return Err(OAuthError("unsupported_token_type", "Only refresh tokens can be revoked"));
        }
        (None, Some(record)) if !behaviors.has(RevocationKeepsAccessToken) => record.grant_id,
        _ => return Ok(()),
    };
    proxy.grants.lock().retain(|id, grant| *id != grant_id || grant.client_id != client.id);
    Ok(())
}
