//! Canaries: harmless requests that an origin has responded to. If a canary is rejected too, a 429 or 503 comes from
//! a rate limit and not from the request that first got it.

use std::sync::Arc;

use http::Method;
use parking_lot::Mutex;

use super::{request::HttpRequest, response::HttpResponse};

#[derive(Default)]
pub struct Canaries {
    unauthenticated: Mutex<Option<Arc<HttpRequest>>>,
    /// Shows a limit that is applied for each user, after the authorization check.
    authenticated: Mutex<Option<Arc<HttpRequest>>>,
    /// Held while a canary is in flight, so that concurrent rejections do not each send one.
    pub turn: tokio::sync::Mutex<()>,
}

impl Canaries {
    pub fn record_candidate(&self, response: &HttpResponse) {
        let request = &response.request;
        if response.is_inconclusive() || !request.is_retryable {
            return;
        }
        let is_document = request.method == Method::GET && response.media_type().ends_with("json");
        if request.token().is_none() && (request.rpc_method == Some("server/discover") || is_document) {
            self.unauthenticated.lock().get_or_insert_with(|| request.clone());
        } else if request.rpc_method == Some("tools/list") && request.token().is_some() && response.has_result() {
            self.authenticated.lock().get_or_insert_with(|| request.clone());
        }
    }

    /// Returns the canary that is most likely to be under the same limit as `request`.
    pub fn select_canary(&self, request: &HttpRequest) -> Option<Arc<HttpRequest>> {
        let authenticated = self.authenticated.lock().clone().filter(|_| request.token().is_some());
        authenticated.or_else(|| self.unauthenticated.lock().clone())
    }
}
