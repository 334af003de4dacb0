//! Sends a request when the rate limits permit it, and repeats it if a limit rejects it.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    body::EventStream,
    bucket::{Bucket, LimitError},
    connections::ConnectionReuse,
    error::TransportError,
    limit_headers::{parse_quota, parse_retry_after},
    limiter::{OriginLimiter, Ticket},
    request::HttpRequest,
    response::HttpResponse,
    throttle::{Priority, Throttle},
};

/// The delays before each retry of a request that is rejected although a canary is not.
const RATE_LIMIT_DELAYS_MS: &[u64] = &[250, 1000, 2000];
const UNAVAILABLE_DELAYS_MS: &[u64] = &[0, 25];
/// A gateway may reject the first requests of a run, before any has become a canary.
const NO_CANARY_DELAYS_MS: &[u64] = &[100, 200, 400, 800];
/// Behind a gateway with a known limit, the canary may have taken the capacity that the request needed.
const LIMITED_GATEWAY_DELAYS_MS: &[u64] = &[25, 50, 100, 200, 400];
/// How many rejections of one request are attributed to a stated or known limit, without a canary.
const MAX_UNVERIFIED_REJECTIONS: usize = 2;

/// Performs single exchanges for `RetrySender`.
pub trait Transport {
    fn send_once(
        &self,
        request: &Arc<HttpRequest>,
        reuse: ConnectionReuse,
        ticket: &Ticket<'_>,
    ) -> impl Future<Output = (HttpResponse, Option<EventStream>)> + Send;
}

pub struct RetrySender<'a, T> {
    pub transport: &'a T,
    pub throttle: &'a Throttle,
    pub limiter: &'a OriginLimiter,
    pub is_for_target: bool,
    pub priority: Priority,
    pub reuse: ConnectionReuse,
}

/// Which requests a rejection applies to.
#[derive(PartialEq)]
enum RejectionScope {
    /// Those in the bucket that the request's path is already in.
    Bucket,
    Path,
    Request,
}

pub fn get_path(url: &str) -> String {
    url::Url::parse(url).map(|url| url.path().into()).unwrap_or_default()
}

/// A server's own 503 has a JSON body or a challenge. A gateway's has a page, plain text or no body.
fn may_be_limit(response: &HttpResponse) -> bool {
    let is_from_gateway = || !response.media_type().ends_with("json") && response.header("www-authenticate").is_none();
    response.is_rate_limit() || (response.has_status(503) && is_from_gateway())
}

fn get_stated_delay(response: &HttpResponse) -> Option<Duration> {
    let reset_delay = parse_quota(response).filter(|quota| quota.remaining == 0).map(|quota| quota.reset_delay);
    parse_retry_after(response).or(reset_delay)
}

impl<T: Transport + Sync> RetrySender<'_, T> {
    pub async fn send_request(&self, request: &Arc<HttpRequest>) -> (HttpResponse, Option<EventStream>) {
        let path = get_path(&request.url);
        let _pending_guard = self.throttle.track_request(self.priority);
        let mut latest_response = HttpResponse::pending(request.clone(), self.is_for_target);
        let (mut rejection_count, mut own_retry_count) = (0, 0);
        loop {
            // A request holds no permit while its window is closed, so that it blocks no other endpoint.
            if let Err(error) = self.limiter.wait_until_open(&path, self.priority).await {
                return (latest_response.discard_content(error.into()), None);
            }
            let permit = self.throttle.acquire_permit(self.priority).await;
            let Some(ticket) = self.limiter.acquire_ticket(&path, self.priority).await else { continue };
            let sent_at = ticket.sent_at;
            let (response, events) = self.send_with_ticket(request, ticket).await;
            if response.has_status(503) && request.causes_outage() && !self.limiter.has_known_limit() {
                return (response, events);
            }
            if !may_be_limit(&response) {
                if self.limiter.may_be_canary_path(&path) {
                    self.limiter.canaries.record_candidate(&response);
                }
                if own_retry_count > 0 && latest_response.has_status(503) && !self.limiter.has_known_limit() {
                    self.limiter.record_rejection(&path, false, Bucket::increase_interval);
                }
                return (response, events);
            }
            let turn = self.limiter.canaries.turn.lock().await;
            let scope = Box::pin(self.find_rejection_scope(&response, &path, rejection_count)).await;
            if scope != RejectionScope::Request {
                self.limiter.record_rejection(&path, scope == RejectionScope::Path, |bucket| {
                    bucket.record_rejection(
                        Instant::now(),
                        sent_at,
                        get_stated_delay(&response),
                        response.has_status(503),
                    );
                });
            }
            drop((turn, permit));
            if scope == RejectionScope::Request {
                let Some(delay) = self.reserve_own_retry(&response, own_retry_count) else { return (response, events) };
                own_retry_count += 1;
                sleep(delay).await;
            }
            (latest_response, rejection_count) = (response, rejection_count + 1);
        }
    }

    async fn send_with_ticket(
        &self,
        request: &Arc<HttpRequest>,
        ticket: Ticket<'_>,
    ) -> (HttpResponse, Option<EventStream>) {
        let (response, events) = self.transport.send_once(request, self.reuse, &ticket).await;
        if response.status.is_some() {
            ticket.record_response(parse_quota(&response), may_be_limit(&response));
        }
        (response, events)
    }

    async fn find_rejection_scope(
        &self,
        response: &HttpResponse,
        path: &str,
        rejection_count: usize,
    ) -> RejectionScope {
        let request = &response.request;
        if parse_quota(response).is_some_and(|quota| quota.remaining == 0) {
            return RejectionScope::Bucket;
        }
        let is_pacing = self.limiter.is_pacing(path);
        if !request.may_exceed_session_limit && rejection_count < MAX_UNVERIFIED_REJECTIONS {
            if response.is_rate_limit() && parse_retry_after(response).is_some() {
                return RejectionScope::Path;
            } else if is_pacing {
                return RejectionScope::Bucket;
            }
        }
        let Some(canary) = self.limiter.canaries.select_canary(request) else {
            return if response.is_rate_limit() { RejectionScope::Path } else { RejectionScope::Request };
        };
        let canary_path = get_path(&canary.url);
        // A limiter may have regained the capacity for one request since the rejection.
        for _ in 0..if is_pacing { 2 } else { 1 } {
            let Some(ticket) = self.limiter.acquire_ticket(&canary_path, Priority::Canary).await else {
                return RejectionScope::Bucket;
            };
            if may_be_limit(&self.send_with_ticket(&canary, ticket).await.0) {
                return RejectionScope::Bucket;
            }
        }
        if canary_path != path && response.has_status(429) && !request.may_exceed_session_limit {
            RejectionScope::Path
        } else {
            RejectionScope::Request
        }
    }

    /// Returns the delay before retrying a rejection that applies only to its request, or `None` for no retry.
    fn reserve_own_retry(&self, response: &HttpResponse, retry_count: usize) -> Option<Duration> {
        let (delays_ms, stated_delay) = match response.is_rate_limit() {
            _ if response.request.may_exceed_session_limit => return None,
            true => (RATE_LIMIT_DELAYS_MS, parse_retry_after(response)),
            false if self.limiter.canaries.select_canary(&response.request).is_none() => (NO_CANARY_DELAYS_MS, None),
            false if self.limiter.has_known_limit() => (LIMITED_GATEWAY_DELAYS_MS, None),
            false => (UNAVAILABLE_DELAYS_MS, None),
        };
        let delay = Duration::from_millis(*delays_ms.get(retry_count)?).max(stated_delay.unwrap_or_default());
        self.throttle.reserve_retry_delay(delay).then_some(delay)
    }
}

impl From<LimitError> for TransportError {
    fn from(error: LimitError) -> Self {
        let message = format!("the request was rate limited: {error}; raise that limit, or --timeout to wait longer");
        super::error::TransportErrorKind::RateLimited.with_message(message)
    }
}
