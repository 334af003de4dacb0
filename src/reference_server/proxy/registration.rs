//! Dynamic client registration (RFC 7591), and its deletion (RFC 7592).

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    clients::{AUTH_METHODS, get_credentials},
    error::OAuthError,
    paths::REGISTRATION_PATH,
    redirects,
    state::{Client, ClientKind},
};
use crate::reference_server::{
    behaviors::{IssuerFault::*, ProxyVariant::*},
    random::generate_random_id,
    request::Request,
    server::ServerState,
};

const INVALID_METADATA: &str = "invalid_client_metadata";

#[derive(Deserialize)]
struct ClientMetadata {
    redirect_uris: Vec<String>,
    client_name: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

pub async fn register_client(State(server): State<Arc<ServerState>>, request: Request) -> Result<Response, OAuthError> {
    let behaviors = &server.behaviors;
    if behaviors.has(RegistrationNeedsToken) && get_credentials(&request, "Bearer") != Some(&server.api_key) {
        return Ok(build_unauthorized_response());
    }
    let ClientMetadata { redirect_uris, client_name, token_endpoint_auth_method } =
        match ClientMetadata::deserialize(&request.json) {
            Ok(metadata) => metadata,
            Err(_) if behaviors.has(BadRegistration500) => return Ok(StatusCode::INTERNAL_SERVER_ERROR.into_response()),
            Err(_) => return Err(OAuthError(INVALID_METADATA, "A field is missing, or has the wrong type")),
        };
    let mut validated_uris =
        redirect_uris.iter().take(if behaviors.has(OnlyFirstRedirectChecked) { 1 } else { usize::MAX });
    OAuthError("invalid_redirect_uri", "Redirect URIs must be https, or http on loopback, without a fragment")
        .fail_unless(
            !redirect_uris.is_empty() && validated_uris.all(|uri| redirects::is_registrable(behaviors, uri)),
        )?;
    let method = token_endpoint_auth_method.as_deref().filter(|_| !behaviors.has(ConfidentialClientsOnly));
    let method = method.unwrap_or("client_secret_basic");
    OAuthError(INVALID_METADATA, "The authentication method is not supported")
        .fail_unless(AUTH_METHODS.contains(&method))?;

    let (id, management_token) = (generate_random_id(), generate_random_id());
    let name = client_name.unwrap_or_else(|| id.clone());
    let secret = (method != "none").then(generate_random_id);
    let mut body = json!({
        "client_id": id,
        "client_name": name,
        "token_endpoint_auth_method": method,
        "registration_client_uri": format!("{}{REGISTRATION_PATH}/{id}", server.origin),
        "registration_access_token": management_token,
    });
    if !behaviors.has(RegistrationOmitsMetadata) {
        body["redirect_uris"] = json!(redirect_uris);
    }
    if secret.is_some() {
        body["client_secret"] = json!(secret);
        if !behaviors.has(NoSecretExpiry) {
            body["client_secret_expires_at"] = json!(0);
        }
    }
    let kind = ClientKind::Registered { secret, management_token };
    server.proxy.clients.insert(id.clone(), Client { id, name, redirect_uris, kind });
    let status = if behaviors.has(Registration200) { StatusCode::OK } else { StatusCode::CREATED };
    Ok((status, [(header::CACHE_CONTROL, "no-store")], Json(body)).into_response())
}

pub async fn delete_client(
    State(server): State<Arc<ServerState>>,
    Path(id): Path<String>,
    request: Request,
) -> Response {
    let proxy = &server.proxy;
    match proxy.clients.get(&id).map(|client| client.kind) {
        Some(ClientKind::Registered { management_token, .. })
            if get_credentials(&request, "Bearer") == Some(&management_token) =>
        {
            proxy.clients.lock().remove(&id);
            proxy.grants.lock().retain(|_, grant| grant.client_id != id);
            StatusCode::NO_CONTENT.into_response()
        }
        _ => build_unauthorized_response(),
    }
}

fn build_unauthorized_response() -> Response {
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, r#"Bearer realm="registration""#)]).into_response()
}
