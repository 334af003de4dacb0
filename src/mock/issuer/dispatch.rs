//! Passes a request to the handler of its endpoint.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, header::CACHE_CONTROL};
use serde_json::Map;

use super::{
    request::{IssuerRequest, OAuthError},
    routes::Route,
    state::MockIssuer,
};
use crate::mock::endpoint::Endpoint;

impl MockIssuer {
    pub async fn handle_route(&self, route: &Route, request: &IssuerRequest) -> Response {
        let mut response = self.dispatch_request(route, request).await.into_response();
        if !matches!(route.endpoint, Endpoint::Metadata | Endpoint::Keys | Endpoint::PemKeys) {
            response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        }
        response
    }

    async fn dispatch_request(&self, route: &Route, request: &IssuerRequest) -> Result<Response, OAuthError> {
        request.require_complete_body()?;
        let issuer = &route.issuer;
        let build_metadata = || Json(issuer.build_metadata(self.keys.active_key().algorithm())).into_response();
        let Some(definition) = route.definition else { return Ok(build_metadata()) };
        self.keys.wait_until_ready().await;
        match definition.kind {
            Endpoint::Metadata => Ok(build_metadata()),
            Endpoint::Document => Ok(Json(issuer.variables.render(&definition.body)).into_response()),
            Endpoint::Keys => Ok(Json(self.keys.jwks()).into_response()),
            Endpoint::PemKeys => {
                let keys =
                    self.keys.list_keys().into_iter().map(|key| (key.key_id().to_owned(), key.public_pem().into()));
                Ok(Json(keys.collect::<Map<_, _>>()).into_response())
            }
            Endpoint::Authorization => self.handle_authorization(issuer, request),
            Endpoint::Token => Ok(self.handle_token_request(issuer, request)),
            Endpoint::Registration => self.handle_registration(request),
            Endpoint::Revocation => self.handle_revocation(request),
            Endpoint::Introspection => self.handle_introspection(issuer, definition, request),
            Endpoint::TokenInfo | Endpoint::Userinfo => Ok(self.handle_token_info(issuer, definition, request)),
        }
    }
}
