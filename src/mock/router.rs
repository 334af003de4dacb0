//! Decides whether the mock issuer or the mock upstream handles a request.
//!
//! The caller's token at the mock upstream is passthrough, and at the mock issuer it is validation, so this decision
//! determines the verdict.

use std::{collections::HashSet, sync::Arc};

use axum::{
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{Method, StatusCode};
use parking_lot::Mutex;

use super::{
    endpoint::Endpoint,
    issuer::{
        detection::{detect_endpoint_by_shape, detect_route_by_url},
        request::IssuerRequest,
        routes::{Route, normalize_path},
        state::MockIssuer,
    },
    request_log::RequestHandler,
    upstream::recorder::MockUpstream,
};

const MAX_VALIDATION_ROUTES: usize = 64;

/// What is known about how the server validates tokens.
#[derive(Default)]
pub struct ValidationState {
    /// The server's port is open, so a token that it presents may be a caller's.
    pub has_server_started: bool,
    /// Tools may be running, so no more API routes are added to `api_routes`.
    pub is_frozen: bool,
    /// The server fetched keys, or used an endpoint whose only purpose is validation.
    uses_dedicated_endpoint: bool,
    /// The host and path of each ordinary API that the server validates tokens with.
    api_routes: HashSet<String>,
}

impl ValidationState {
    /// A request to an ordinary API is validation if the server sent one like it before any tool ran, while it had
    /// no other way to validate a token.
    fn classify_api_request(&mut self, route: String, has_issued_token: bool) -> bool {
        let is_learning = !self.is_frozen && !self.uses_dedicated_endpoint;
        let is_validation = is_learning || self.api_routes.contains(&route);
        if is_learning && has_issued_token && self.api_routes.len() < MAX_VALIDATION_ROUTES {
            self.api_routes.insert(route);
        }
        is_validation
    }
}

struct RouteMatch {
    route: Route,
    /// The route is a guess, which a user's stub overrides.
    is_inferred: bool,
    /// The request may be token passthrough.
    may_be_api: bool,
}

pub struct Router {
    pub issuer: Arc<MockIssuer>,
    pub upstream: Arc<MockUpstream>,
    pub validation: Mutex<ValidationState>,
}

impl Router {
    pub async fn send_to_issuer(&self, route: &Route, request: &IssuerRequest) -> (RequestHandler, Response) {
        let is_dedicated =
            route.endpoint.validates_token() || matches!(route.endpoint, Endpoint::Keys | Endpoint::PemKeys);
        self.validation.lock().uses_dedicated_endpoint |= is_dedicated && !request.is_from_tool;
        (RequestHandler::Issuer(route.endpoint), self.issuer.handle_route(route, request).await)
    }

    /// Handles a `request` for `host` that arrived through the intercepting proxy.
    pub async fn route_proxied_request(
        &self,
        host: &str,
        request: Request,
        is_tool_tunnel: bool,
    ) -> (RequestHandler, Response) {
        let (request, mut parsed) = IssuerRequest::peek(request).await;
        parsed.is_proxied = true;
        // A gateway forwards the tool's User-Agent, so only the tunnel shows who sent the request.
        parsed.is_from_tool = is_tool_tunnel;
        parsed.counts_as_introspection = !is_tool_tunnel;

        let mut route_match = self.find_route(host, &parsed);
        if route_match.as_ref().is_some_and(|found| found.is_inferred) && self.has_stub(host, &parsed).await {
            route_match = None;
        }
        let Some(RouteMatch { route, may_be_api, .. }) = route_match else {
            if is_tool_tunnel {
                return (RequestHandler::NotFound, StatusCode::NOT_FOUND.into_response());
            }
            return self.send_to_upstream(host, &parsed.path, request).await;
        };
        if may_be_api {
            return self.route_api_request(host, &route, request, parsed).await;
        }
        self.issuer.directory.lock().record_detected_issuer(&route.issuer);
        self.send_to_issuer(&route, &parsed).await
    }

    async fn route_api_request(
        &self,
        host: &str,
        route: &Route,
        request: Request,
        mut parsed: IssuerRequest,
    ) -> (RequestHandler, Response) {
        // Before any caller exists, the server can only be presenting its own credential.
        if !self.validation.lock().has_server_started && self.issuer.store.lock().tokens.is_empty() {
            return self.send_to_upstream(host, &parsed.path, request).await;
        }
        let (key, has_issued_token) =
            (format!("{host}{}", normalize_path(&parsed.path)), self.issuer.presents_issued_token(&parsed));
        if self.validation.lock().classify_api_request(key, has_issued_token) {
            self.issuer.directory.lock().record_detected_issuer(&route.issuer);
            return (RequestHandler::Issuer(route.endpoint), self.issuer.handle_route(route, &parsed).await);
        }
        let (handler, response) = self.send_to_upstream(host, &parsed.path, request).await;
        if !response.status().is_success() || self.has_stub(host, &parsed).await {
            return (handler, response);
        }
        // The request is recorded as upstream traffic, but the real API would still reject an invalid token.
        parsed.counts_as_introspection = false;
        (handler, self.issuer.handle_route(route, &parsed).await)
    }

    async fn send_to_upstream(&self, host: &str, path: &str, request: Request) -> (RequestHandler, Response) {
        self.upstream.record_host(host);
        (RequestHandler::Upstream, self.upstream.record_and_respond(host, path, request).await)
    }

    async fn has_stub(&self, host: &str, request: &IssuerRequest) -> bool {
        self.upstream.has_stub(host, request.method.clone(), &request.path).await
    }

    fn find_route(&self, host: &str, request: &IssuerRequest) -> Option<RouteMatch> {
        let is_api = |route: &Route| route.definition.is_some_and(|definition| definition.is_api);
        let is_applicable = |route: &Route| {
            let mut required_headers = route.definition.into_iter().flat_map(|definition| &definition.required_headers);
            (!is_api(route) || request.method == Method::GET)
                && required_headers.all(|(name, value)| request.header(name) == Some(value))
        };
        let confirmed = self.issuer.directory.lock().find_confirmed_route(host, &request.path);
        if let Some(route) = confirmed.filter(is_applicable) {
            return Some(RouteMatch { may_be_api: is_api(&route), is_inferred: false, route });
        }
        let detected = self.issuer.directory.lock().find_detected_route(host, &request.path);
        // The tool's own discovery must not make it appear that the server uses an issuer.
        let is_permitted = |route: &Route| !request.is_from_tool || route.endpoint == Endpoint::Authorization;
        let by_url = detected.or_else(|| detect_route_by_url(host, &request.path).filter(is_permitted));
        let (route, may_be_api) = match by_url.filter(is_applicable) {
            // Another provider's userinfo endpoint is an ordinary API to this server.
            Some(route) => {
                let may_be_api = matches!(route.endpoint, Endpoint::TokenInfo | Endpoint::Userinfo);
                (route, may_be_api)
            }
            None => {
                let (endpoint, may_be_api) = detect_endpoint_by_shape(request)?;
                let issuer = self.issuer.get_primary();
                let route = Route { definition: issuer.get_definition(endpoint), issuer, endpoint };
                (Some(route).filter(is_permitted)?, may_be_api)
            }
        };
        let expects_token = route.endpoint.validates_token() || route.endpoint == Endpoint::Revocation;
        (expects_token || !self.issuer.presents_issued_token(request)).then_some(RouteMatch {
            route,
            is_inferred: true,
            may_be_api,
        })
    }
}
