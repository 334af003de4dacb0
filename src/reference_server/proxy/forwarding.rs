//! A proxy that substitutes its own client and leaves validation, codes and tokens to the upstream issuer.

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    extract::{RawQuery, State},
    http::{StatusCode, header},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use url::form_urlencoded::{Serializer, parse};

use super::paths::{AUTHORIZE_PATH, TOKEN_PATH};
use crate::reference_server::server::ServerState;

pub fn build_routes() -> Router<Arc<ServerState>> {
    Router::new()
        .route(AUTHORIZE_PATH, get(forward_authorization_request))
        .route(TOKEN_PATH, post(forward_token_request))
}

/// Returns the URL-encoded `parameters` with the server's client ID in place of the client's credentials.
fn replace_client(server: &ServerState, parameters: &[u8]) -> String {
    let other_parameters = parse(parameters).filter(|(name, _)| name != "client_id" && name != "client_secret");
    let mut serializer = Serializer::new(String::new());
    serializer.extend_pairs(other_parameters).append_pair("client_id", &server.config.client_id).finish()
}

async fn forward_authorization_request(State(server): State<Arc<ServerState>>, RawQuery(query): RawQuery) -> Redirect {
    let query = replace_client(&server, query.unwrap_or_default().as_bytes());
    Redirect::to(&format!("{}?{query}", server.config.authorization_url))
}

async fn forward_token_request(State(server): State<Arc<ServerState>>, form: Bytes) -> Result<Response, StatusCode> {
    let request = (server.http.post(&server.config.token_url))
        .basic_auth(&server.config.client_id, Some(&server.config.client_secret))
        .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
        .body(replace_client(&server, &form));
    let response = request.send().await.map_err(|_| StatusCode::BAD_GATEWAY)?;
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
    Ok((response.status(), headers, response.bytes().await.map_err(|_| StatusCode::BAD_GATEWAY)?).into_response())
}
