//! The reference server as an OAuth proxy, with one static client id at the upstream authorization server.
//!
//! A flow passes through `authorize`, `consent`, `upstream_issuer` and `token`, in that order.

mod authorization_response;
mod authorize;
mod clients;
mod consent;
mod cookies;
mod error;
mod forwarding;
mod grants;
mod introspection;
mod login;
mod metadata;
mod page;
pub mod paths;
mod pkce;
mod redirects;
mod registration;
mod revocation;
mod scopes;
mod signer;
pub mod state;
mod token;
mod upstream_issuer;

use std::sync::Arc;

use axum::{
    Router,
    routing::{delete, get, post},
};
use paths::{
    AUTHORIZE_PATH, CALLBACK_PATH, CONSENT_PATH, INTROSPECTION_PATH, JWKS_PATH, LOGIN_PATH, REGISTRATION_PATH,
    REVOCATION_PATH, TOKEN_PATH,
};

use super::{
    behaviors::{ConfusedDeputyFault, ProxyVariant},
    server::ServerState,
};

pub use grants::{get_token_claims, get_upstream_token};

pub fn build_routes(server: &ServerState) -> Router<Arc<ServerState>> {
    let behaviors = &server.behaviors;
    let mut router = Router::new();
    if !behaviors.has(ProxyVariant::Proxy) {
        return router;
    }
    if !behaviors.has(ProxyVariant::DocumentsOnly) {
        router = router
            .route(REGISTRATION_PATH, post(registration::register_client))
            .route(&format!("{REGISTRATION_PATH}/{{client_id}}"), delete(registration::delete_client));
    }
    if !behaviors.has(ProxyVariant::NoIntrospection) {
        router = router.route(INTROSPECTION_PATH, post(introspection::handle_introspection_request));
    }
    router = router.route(&metadata::get_metadata_path(behaviors), get(metadata::serve_metadata));
    if behaviors.has(ConfusedDeputyFault::ForwardsRedirectUri) {
        return router.merge(forwarding::build_routes());
    }
    router
        .route(JWKS_PATH, get(axum::Json(server.proxy.signer.build_jwks())))
        .route(AUTHORIZE_PATH, get(authorize::handle_authorization_request))
        .route(CONSENT_PATH, get(consent::handle_consent_get).post(consent::handle_consent_post))
        .route(LOGIN_PATH, post(login::handle_login))
        .route(CALLBACK_PATH, get(upstream_issuer::handle_callback))
        .route(REVOCATION_PATH, post(revocation::handle_revocation_request))
        .route(TOKEN_PATH, post(token::handle_token_request))
}
