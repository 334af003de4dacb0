//! The routes that serve protected resource metadata and issuer metadata.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::header,
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use serde_json::{Value, json};

use super::{
    auth::error::AuthError,
    behaviors::{ChallengeFault::*, MetadataFault::*, ProxyVariant, Variant},
    challenge,
    metadata::{
        CUSTOM_PATH, ISSUER_METADATA_PATH, SECOND_ISSUER_PATH, WELL_KNOWN_ENDPOINT_PATH, build_resource_metadata,
        get_metadata_path,
    },
    request::Request,
    server::ServerState,
};

pub fn build_routes(server: &ServerState) -> Router<Arc<ServerState>> {
    let behaviors = &server.behaviors;
    let mut router = Router::new();
    if !behaviors.has_any([Open, StaticKey, Scheme20250326]) && !behaviors.has(NoMetadata) {
        router = router.route(get_metadata_path(behaviors), get(serve_metadata));
    }
    if behaviors.has(StaleWellKnown) && get_metadata_path(behaviors) != WELL_KNOWN_ENDPOINT_PATH {
        router = router.route(WELL_KNOWN_ENDPOINT_PATH, get(serve_metadata));
    }
    if behaviors.has(MetadataRedirects) && get_metadata_path(behaviors) != CUSTOM_PATH {
        router = router.route(CUSTOM_PATH, get(serve_metadata));
    }
    if behaviors.has_any([Scheme20250326, PointerToIssuerMetadata]) && !behaviors.has(ProxyVariant::Proxy) {
        router = router.route(ISSUER_METADATA_PATH, get(Json(build_issuer_metadata(server, ""))));
    }
    if behaviors.has(Variant::SeveralIssuers) {
        router = router.route(
            &format!("{ISSUER_METADATA_PATH}{SECOND_ISSUER_PATH}"),
            get(Json(build_issuer_metadata(server, SECOND_ISSUER_PATH))),
        );
    }
    router
}

async fn serve_metadata(State(server): State<Arc<ServerState>>, request: Request) -> Response {
    let behaviors = &server.behaviors;
    if behaviors.has(MetadataNeedsToken) {
        return challenge::build_rejection(&server, &request, &AuthError::MissingCredentials);
    }
    if behaviors.has(MetadataIsWebPage) {
        return Html(r#"<!doctype html><title>Notes</title><div id="app"></div>"#).into_response();
    }
    if behaviors.has(MetadataRedirects) && request.uri.path() != CUSTOM_PATH {
        return Redirect::temporary(CUSTOM_PATH).into_response();
    }
    let media_type = if behaviors.has(MetadataAsText) {
        "text/plain"
    } else if behaviors.has(Variant::UnusualMetadata) {
        "application/json; charset=UTF-8"
    } else {
        "application/json"
    };
    ([(header::CONTENT_TYPE, media_type)], build_resource_metadata(&server, &request).to_string()).into_response()
}

/// Builds metadata for an issuer at `path` on this server's origin, with the trusted issuer's endpoints.
fn build_issuer_metadata(server: &ServerState, path: &str) -> Value {
    json!({
        "issuer": format!("{}{path}", server.origin),
        "authorization_endpoint": server.config.authorization_url,
        "token_endpoint": server.config.token_url,
        "jwks_uri": server.config.jwks_uri,
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
        "client_id_metadata_document_supported": true,
    })
}
