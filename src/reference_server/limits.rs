//! Rate limits in front of the reference server.

use std::time::{Duration, Instant};

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};
use parking_lot::Mutex;

use super::behaviors::{BehaviorSet, Variant};

const WINDOW: Duration = Duration::from_secs(1);
const REQUESTS_PER_WINDOW: usize = 100;
/// The gateway's leaky bucket drains one request in this time, and holds `GATEWAY_BURST` requests.
const GATEWAY_INTERVAL: Duration = Duration::from_millis(8);
const GATEWAY_BURST: u32 = 5;

#[derive(Default)]
pub struct RateLimiter {
    /// The end of the current fixed window, and its request count.
    window: Mutex<Option<(Instant, usize)>>,
    /// When the gateway's bucket is empty.
    drained_at: Mutex<Option<Instant>>,
}

impl RateLimiter {
    pub async fn apply_limits(&self, behaviors: &BehaviorSet, request: Request, next: Next) -> Response {
        if behaviors.has(Variant::GatewayRateLimit) && !self.try_enter_gateway() {
            return (StatusCode::SERVICE_UNAVAILABLE, Html("<h1>Service Unavailable</h1>")).into_response();
        }
        if !behaviors.has_any([Variant::RateLimitWindow, Variant::SilentRateLimit]) {
            return next.run(request).await;
        }
        let remaining_count = REQUESTS_PER_WINDOW.checked_sub(self.count_request());
        let mut headers = HeaderMap::new();
        if behaviors.has(Variant::RateLimitWindow) {
            headers.insert("ratelimit-limit", REQUESTS_PER_WINDOW.into());
            headers.insert("ratelimit-remaining", remaining_count.unwrap_or(0).into());
            headers.insert("ratelimit-reset", WINDOW.as_secs().into());
            headers
                .extend(remaining_count.is_none().then(|| (header::RETRY_AFTER, HeaderValue::from(WINDOW.as_secs()))));
        }
        match remaining_count {
            Some(_) => (headers, next.run(request).await).into_response(),
            None => (StatusCode::TOO_MANY_REQUESTS, headers).into_response(),
        }
    }

    /// Returns the number of requests in the current window, including this one.
    fn count_request(&self) -> usize {
        let (mut window, now) = (self.window.lock(), Instant::now());
        let (ends_at, count) = window.filter(|(ends_at, _)| *ends_at > now).unwrap_or((now + WINDOW, 0));
        window.insert((ends_at, count + 1)).1
    }

    fn try_enter_gateway(&self) -> bool {
        let (mut drained_at, now) = (self.drained_at.lock(), Instant::now());
        let next_drained_at = drained_at.map_or(now, |time| time.max(now)) + GATEWAY_INTERVAL;
        let has_capacity = next_drained_at - now <= GATEWAY_INTERVAL * GATEWAY_BURST;
        if has_capacity {
            *drained_at = Some(next_drained_at);
        }
        has_capacity
    }
}
