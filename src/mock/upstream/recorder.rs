//! Records each request to the mock upstream, and gets the response from wiremock.
//!
//! wiremock buffers a whole body, normalises the URL and has no TLS. So the recorder runs in front of it, and forwards
//! only the method, host and path, which select the stub.

use std::{collections::BTreeSet, sync::Arc};

use axum::{
    Json,
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header::WWW_AUTHENTICATE};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Semaphore;

use super::{
    capture::{self, UpstreamRequest},
    stubs::StubResponses,
};
use crate::{
    mock::{
        error::MockError,
        guard::RestoreGuard,
        http_server::{Handler, Servers},
        request_log::{LoggedRequest, RequestHandler, RequestLog, get_host_header},
    },
    model::StubResponse,
};

const MAX_REQUESTS: usize = 10_000;
const MAX_LOG_BYTES: usize = 16 << 20;
const MAX_HOSTS: usize = 1000;
/// Limits how many request bodies are buffered at once.
const MAX_CONCURRENT_READS: usize = 16;

#[derive(Default)]
struct CapturedRequests {
    requests: Vec<UpstreamRequest>,
    bytes: usize,
    hosts: BTreeSet<String>,
    overflowed: bool,
}

pub struct MockUpstream {
    captured: Mutex<CapturedRequests>,
    request_log: Arc<RequestLog>,
    rejection_status: Mutex<Option<StatusCode>>,
    read_permits: Semaphore,
    /// `None` for an offline instance.
    stubs: Option<StubResponses>,
}

impl MockUpstream {
    pub(in crate::mock) fn new_offline() -> MockUpstream {
        MockUpstream {
            captured: Mutex::default(),
            request_log: Arc::default(),
            rejection_status: Mutex::default(),
            read_permits: Semaphore::new(MAX_CONCURRENT_READS),
            stubs: None,
        }
    }

    pub(in crate::mock) async fn start(stubs: &[StubResponse], servers: &Servers) -> Result<MockUpstream, MockError> {
        Ok(MockUpstream {
            request_log: servers.log.clone(),
            stubs: Some(StubResponses::start(stubs, servers).await?),
            ..MockUpstream::new_offline()
        })
    }

    pub fn request_count(&self) -> usize {
        self.captured.lock().requests.len()
    }

    /// Returns the requests recorded since `request_count` returned `start_index`.
    pub fn get_requests_since(&self, start_index: usize) -> Vec<UpstreamRequest> {
        self.captured.lock().requests.get(start_index..).unwrap_or_default().to_vec()
    }

    /// Whether the log is incomplete, so that the absence of a token from it is inconclusive.
    ///
    /// The log holds 10,000 requests or 16 MiB, and 1 MiB of each body. A body that times out or cannot be decoded
    /// also makes it incomplete.
    pub fn has_overflowed(&self) -> bool {
        self.captured.lock().overflowed
    }

    /// Responds to every request with `status` until the guard is dropped.
    pub fn reject_requests(&self, status: StatusCode) -> RestoreGuard<'_> {
        *self.rejection_status.lock() = Some(status);
        // Assigning a new guard to a variable drops the old one last, which must not end the new rejection.
        RestoreGuard::new(move || _ = self.rejection_status.lock().take_if(|current| *current == status))
    }

    /// Every host that the server tried to reach through the intercepting proxy, sorted.
    pub fn list_hosts(&self) -> Vec<String> {
        self.captured.lock().hosts.iter().cloned().collect()
    }

    pub(in crate::mock) fn record_host(&self, host: &str) {
        let mut log = self.captured.lock();
        if log.hosts.len() < MAX_HOSTS {
            log.hosts.insert(host.to_owned());
        }
    }

    /// `path` is the request path as the real API would see it, without the `UPSTREAM_PATH` prefix.
    pub(in crate::mock) async fn record_and_respond(&self, host: &str, path: &str, request: Request) -> Response {
        let (head, mut body) = request.into_parts();
        let rejection_status = *self.rejection_status.lock();
        {
            let _permit = self.read_permits.acquire().await;
            let (request, is_complete) = capture::capture_request(host, &head, &mut body).await;
            self.record_request(request, is_complete);
        }
        capture::drain_body(body).await;
        match (&self.stubs, rejection_status) {
            (Some(stubs), None) => stubs.fetch_response(host, head.method, path).await,
            (_, Some(status)) if status != StatusCode::UNAUTHORIZED => {
                (status, Json(json!({"error": status.canonical_reason()}))).into_response()
            }
            _ => {
                let challenge = [(WWW_AUTHENTICATE, r#"Bearer error="invalid_token""#)];
                (StatusCode::UNAUTHORIZED, challenge, Json(json!({"error": "invalid_token"}))).into_response()
            }
        }
    }

    /// Whether one of the user's stubs matches the request.
    pub(in crate::mock) async fn has_stub(&self, host: &str, method: http::Method, path: &str) -> bool {
        let Some(stubs) = &self.stubs else { return false };
        stubs.has_match(host, method, path).await
    }

    fn record_request(&self, request: UpstreamRequest, is_complete: bool) {
        let mut log = self.captured.lock();
        let bytes = log.bytes + request.size_bytes();
        let fits = log.requests.len() < MAX_REQUESTS && bytes <= MAX_LOG_BYTES;
        log.overflowed |= !(fits && is_complete);
        if fits {
            log.bytes = bytes;
            log.requests.push(request);
        }
    }
}

impl Handler for MockUpstream {
    async fn handle_request(&self, request: Request) -> Response {
        let path = request.uri().path().to_owned();
        let entry = LoggedRequest::new(&request, None);
        let response = self.record_and_respond(&get_host_header(&request), &path, request).await;
        self.request_log.record_response(entry, RequestHandler::Upstream, response)
    }
}
