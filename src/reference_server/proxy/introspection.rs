//! The introspection endpoint (RFC 7662). A confidential client can introspect only its own tokens.

use std::sync::Arc;

use axum::{Json, extract::State};
use serde_json::{Value, json};

use super::{
    clients,
    error::{INVALID_CLIENT, OAuthError},
    grants,
};
use crate::reference_server::{
    behaviors::IssuerFault::*,
    request::Request,
    server::{ServerState, get_time_since_epoch},
};

pub async fn handle_introspection_request(
    State(server): State<Arc<ServerState>>,
    request: Request,
) -> Result<Json<Value>, OAuthError> {
    let behaviors = &server.behaviors;
    let mut claims = grants::get_token_claims(&server, &request.get_form_parameter("token").unwrap_or_default());
    if !behaviors.has(OpenIntrospection) {
        let client = clients::authenticate_client(&server, &request).await?;
        OAuthError(INVALID_CLIENT, "Introspection needs a client with a secret")
            .fail_unless(client.secret().is_some())?;
        claims = claims.filter(|claims| claims["client_id"] == client.id);
    }
    match claims.filter(|claims| claims["exp"].as_u64() > Some(get_time_since_epoch().as_secs())) {
        Some(mut claims) => {
            claims["active"] = json!(true);
            Ok(Json(claims))
        }
        None if behaviors.has(IntrospectionErrsOnUnknown) => Err(OAuthError("invalid_token", "No such token")),
        None => Ok(Json(json!({ "active": false }))),
    }
}
