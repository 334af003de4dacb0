//! Validates an opaque token at the issuer's token-info endpoint.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::error::{AuthError, require_token_condition};
use crate::reference_server::server::{ServerState, get_time_since_epoch};

/// Returns the endpoint's response for `token`, converted to JWT claims.
pub async fn fetch_token_claims(server: &ServerState, token: &str) -> Result<Value, AuthError> {
    let issuer = &server.config.issuer;
    let request = server.http.get(format!("{issuer}/oauth/token/info")).bearer_auth(token);
    let response = request.send().await.map_err(|_| AuthError::IssuerUnavailable)?;
    require_token_condition(response.status() != StatusCode::UNAUTHORIZED, "The token is not active")?;
    let response = response.error_for_status().map_err(|_| AuthError::IssuerUnavailable)?;
    let token_info: Value = response.json().await.map_err(|_| AuthError::IssuerUnavailable)?;
    let now = get_time_since_epoch().as_secs_f64();
    Ok(json!({
        "iss": issuer,
        "sub": token_info["resource_owner_id"].to_string(),
        "client_id": token_info["application"]["uid"],
        "scope": token_info["scope"],
        "exp": token_info["expires_in"].as_f64().map(|seconds| now + seconds),
    }))
}
