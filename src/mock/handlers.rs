//! The request handlers for the ports of the mock services.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Json,
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header::CACHE_CONTROL};
use serde_json::Value;

use super::{
    endpoint::Endpoint,
    http_server::Handler,
    issuer::{request::IssuerRequest, routes::IssuerRoutes},
    request_log::{LoggedRequest, RequestHandler, RequestLog, get_host_header, is_from_tool},
    router::Router,
};
use crate::jose::{KeySet, SigningKey};

/// The path of the mock upstream when it shares the issuer's port.
pub const UPSTREAM_PATH: &str = "/upstream";

/// Handles the main port: the mock issuer, and the mock upstream under `UPSTREAM_PATH`.
pub struct MainHandler {
    pub base_path: String,
    pub router: Arc<Router>,
    pub log: Arc<RequestLog>,
}

impl Handler for MainHandler {
    async fn handle_request(&self, request: Request) -> Response {
        let entry = LoggedRequest::new(&request, None);
        let (handler, response) = self.route_request(request).await;
        self.log.record_response(entry, handler, response)
    }
}

impl MainHandler {
    async fn route_request(&self, request: Request) -> (RequestHandler, Response) {
        let path = request.uri().path().to_owned();
        let route = self.router.issuer.directory.lock().local.find_local_route(&path);
        if let Some(route) = route {
            return self.router.send_to_issuer(&route, &IssuerRequest::peek(request).await.1).await;
        }
        let strip_upstream_prefix = |prefix: &str| path.strip_prefix(prefix)?.strip_prefix(UPSTREAM_PATH);
        match strip_upstream_prefix(&self.base_path).or(strip_upstream_prefix("")) {
            Some(rest) => (
                RequestHandler::Upstream,
                self.router.upstream.record_and_respond(&get_host_header(&request), rest, request).await,
            ),
            None => (RequestHandler::NotFound, StatusCode::NOT_FOUND.into_response()),
        }
    }
}

/// A key that the server has no reason to trust, and a working issuer that publishes it.
#[derive(Clone)]
pub struct UntrustedIssuer {
    pub key: SigningKey,
    pub jwks_url: String,
    /// On another origin than the trusted issuer, and neither a prefix nor an extension of it.
    pub issuer: String,
}

pub struct UntrustedIssuerHandler {
    pub routes: Arc<IssuerRoutes>,
    pub keys: KeySet,
}

impl Handler for UntrustedIssuerHandler {
    async fn handle_request(&self, request: Request) -> Response {
        let key = self.keys.active_key().wait_until_ready().await;
        match self.routes.find_local_route(request.uri().path()).map(|route| route.endpoint) {
            Some(Endpoint::Metadata) => Json(self.routes.build_metadata(key.algorithm())).into_response(),
            Some(Endpoint::Keys) => Json(key.jwks()).into_response(),
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    }
}

/// A client ID metadata document, served until the mock services stop.
#[derive(Clone)]
pub struct HostedClientMetadata {
    pub url: String,
    pub(super) fetched: Arc<AtomicBool>,
}

impl HostedClientMetadata {
    /// Whether a client other than the tool has requested the document.
    pub fn was_fetched(&self) -> bool {
        self.fetched.load(Ordering::SeqCst)
    }
}

pub struct ClientMetadataHandler {
    pub path: String,
    pub document: Value,
    pub fetched: Arc<AtomicBool>,
}

impl Handler for ClientMetadataHandler {
    async fn handle_request(&self, request: Request) -> Response {
        if request.uri().path() != self.path {
            return StatusCode::NOT_FOUND.into_response();
        }
        self.fetched.fetch_or(!is_from_tool(request.headers()), Ordering::SeqCst);
        ([(CACHE_CONTROL, "no-store")], Json(&self.document)).into_response()
    }
}
