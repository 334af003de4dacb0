//! The state of one rate limit of a server, as its responses have shown it.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    limit_headers::Quota,
    throttle::{MAX_CONCURRENCY, Priority},
};

/// The longest wait without a successful request, as a multiple of the request timeout.
const MAX_WAIT_FACTOR: u32 = 8;
/// The longest wait for one limit in the whole run, as a multiple of the request timeout.
const MAX_TOTAL_WAIT_FACTOR: u32 = 120;
/// Doubles with each consecutive rejection, up to half of the request timeout.
const MIN_BACKOFF: Duration = Duration::from_millis(100);
/// The interval between requests after the first rejection that states no delay.
const MIN_INTERVAL: Duration = Duration::from_millis(10);
const INTERVAL_INCREASE: f64 = 1.5;
const INTERVAL_DECREASE: f64 = 0.98;
/// Reset times are rounded to seconds, so those of one window differ between responses.
const RESET_TOLERANCE: Duration = Duration::from_secs(2);

/// When a request may be sent. A later variant is more restrictive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    Now,
    /// Once a request in flight has its response.
    AfterResponse,
    /// After the interval between two requests.
    Paced(Instant),
    /// When the next window starts.
    Closed(Instant),
}

/// A limit that the run does not wait for.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum LimitError {
    #[error("the server's rate limit resets in {} s, and the run waits at most {} s", .delay.as_secs_f64().round(), .max_wait.as_secs())]
    DistantReset { delay: Duration, max_wait: Duration },
    #[error("the server was still rate limiting or unavailable after {} s", .0.as_secs())]
    Persistent(Duration),
    #[error("the waits for the server's rate limit reached their maximum of {} s in total", .0.as_secs())]
    TotalWait(Duration),
}

#[derive(Clone, Copy)]
struct Window {
    limit: Option<usize>,
    remaining: usize,
    reset_at: Instant,
    reported_at: Instant,
}

/// Consecutive rejections, with no successful request between them.
#[derive(Clone, Copy)]
struct Backoff {
    started_at: Instant,
    rejected_at: Instant,
    ends_at: Instant,
    delay: Duration,
}

pub struct Bucket {
    request_timeout: Duration,
    pub in_flight_count: usize,
    /// Whether a response has reported or enforced this limit.
    pub is_known: bool,
    window: Option<Window>,
    backoff: Option<Backoff>,
    interval: Duration,
    last_sent_at: Option<Instant>,
    total_wait: Duration,
    /// The end of the latest wait in `total_wait`.
    counted_until: Option<Instant>,
    pub error: Option<LimitError>,
}

impl Bucket {
    pub fn new(request_timeout: Duration) -> Self {
        Self {
            request_timeout,
            in_flight_count: 0,
            is_known: false,
            window: None,
            backoff: None,
            interval: Duration::ZERO,
            last_sent_at: None,
            total_wait: Duration::ZERO,
            counted_until: None,
            error: None,
        }
    }

    fn max_wait(&self) -> Duration {
        self.request_timeout * MAX_WAIT_FACTOR
    }

    pub fn is_pacing(&self) -> bool {
        !self.interval.is_zero()
    }

    /// A follow-up must not wait for responses, since its own exchange is in flight until it is sent.
    pub fn get_availability(&self, now: Instant, priority: Priority) -> Availability {
        let window = self.window.filter(|window| window.reset_at > now);
        let reset_at = window.filter(|window| window.remaining == 0).map(|window| window.reset_at);
        if let Some(time) = reset_at.max(self.backoff.map(|backoff| backoff.ends_at)).filter(|time| *time > now) {
            return Availability::Closed(time);
        }
        let next_send_at = self.last_sent_at.map(|sent_at| sent_at + self.interval);
        if let Some(time) = next_send_at.filter(|time| *time > now && priority != Priority::Canary) {
            return Availability::Paced(time);
        }
        // After a wait, one request shows how many the new window permits.
        let permitted_count = match (window, self.window) {
            _ if self.backoff.is_some() => 1,
            (Some(window), _) => window.remaining,
            (None, Some(expired)) if expired.remaining < MAX_CONCURRENCY => 1,
            (None, _) => usize::MAX,
        };
        match window {
            _ if self.in_flight_count < permitted_count => Availability::Now,
            _ if priority != Priority::FollowUp => Availability::AfterResponse,
            Some(window) if self.in_flight_count >= window.remaining => Availability::Closed(window.reset_at),
            _ => Availability::Now,
        }
    }

    /// Counts a wait until `time`, or returns why the run does not wait.
    pub fn reserve_wait(&mut self, now: Instant, time: Instant) -> Result<(), LimitError> {
        self.total_wait += time - self.counted_until.map_or(now, |counted_until| counted_until.max(now));
        self.counted_until = self.counted_until.max(Some(time));
        let (max_wait, max_total_wait) = (self.max_wait(), self.request_timeout * MAX_TOTAL_WAIT_FACTOR);
        if time - now > max_wait {
            self.error.get_or_insert(LimitError::DistantReset { delay: time - now, max_wait });
        } else if self.total_wait > max_total_wait {
            self.error.get_or_insert(LimitError::TotalWait(max_total_wait));
        }
        self.error.map_or(Ok(()), Err)
    }

    pub fn record_send(&mut self, now: Instant) {
        self.in_flight_count += 1;
        self.last_sent_at = Some(now);
    }

    /// Whether `quota`, from another path, describes this limit.
    pub fn is_same_limit(&self, now: Instant, quota: Quota) -> bool {
        let reset_at = now + quota.reset_delay;
        self.window.is_some_and(|window| {
            let is_same_window = window.reset_at.max(reset_at) - window.reset_at.min(reset_at) <= RESET_TOLERANCE;
            // A long window is more likely to be the path's own, and would block the other paths for the whole run.
            let may_be_next_window = window.reset_at <= now && quota.reset_delay <= self.max_wait();
            window.limit == quota.limit && (is_same_window || may_be_next_window)
        })
    }

    pub fn has_window(&self) -> bool {
        self.window.is_some()
    }

    pub fn record_quota(&mut self, now: Instant, sent_at: Instant, quota: Quota) {
        // Concurrent requests may have been counted in any order.
        let concurrent = self.window.filter(|window| window.reported_at > sent_at && window.reset_at > now);
        let remaining = concurrent.map_or(quota.remaining, |window| window.remaining.min(quota.remaining));
        self.window =
            Some(Window { limit: quota.limit, remaining, reset_at: now + quota.reset_delay, reported_at: now });
        self.is_known = true;
    }

    pub fn record_success(&mut self, now: Instant, sent_at: Instant) {
        self.backoff.take_if(|backoff| backoff.rejected_at < sent_at);
        self.window.take_if(|window| window.reset_at <= now && window.reported_at < sent_at);
        self.interval = Some(self.interval.mul_f64(INTERVAL_DECREASE))
            .filter(|interval| *interval >= MIN_INTERVAL / 2)
            .unwrap_or_default();
    }

    /// Lowers the sending rate, for a limit that states no delay.
    pub fn increase_interval(&mut self) {
        self.interval = self.interval.mul_f64(INTERVAL_INCREASE).max(MIN_INTERVAL).min(self.request_timeout);
        self.is_known = true;
    }

    /// Closes the bucket for `stated_delay`, or for an exponential backoff. `may_be_outage` shortens the maximum wait.
    pub fn record_rejection(
        &mut self,
        now: Instant,
        sent_at: Instant,
        stated_delay: Option<Duration>,
        may_be_outage: bool,
    ) {
        self.is_known = true;
        if let Some(backoff) = self.backoff.as_mut().filter(|backoff| backoff.rejected_at >= sent_at) {
            backoff.ends_at = backoff.ends_at.max(now + stated_delay.unwrap_or_default());
            return;
        }
        if self.backoff.is_none() && stated_delay.is_none() {
            self.increase_interval();
        }
        let (started_at, delay) = self.backoff.map_or((now, MIN_BACKOFF), |backoff| {
            (backoff.started_at, (backoff.delay * 2).min(self.request_timeout / 2))
        });
        let max_wait = if may_be_outage && stated_delay.is_none() { self.request_timeout } else { self.max_wait() };
        if now - started_at > max_wait {
            self.error.get_or_insert(LimitError::Persistent(now - started_at));
        }
        let ends_at = now + delay.max(stated_delay.unwrap_or_default());
        self.backoff = Some(Backoff { started_at, rejected_at: now, ends_at, delay });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn counts_requests_in_flight_against_the_quota() {
        let (mut bucket, now) = (Bucket::new(SECOND * 10), Instant::now());
        let build_quota = |remaining| Quota { limit: Some(100), remaining, reset_delay: SECOND * 60 };
        bucket.record_quota(now, now, build_quota(2));
        (0..2).for_each(|_| bucket.record_send(now));
        assert_eq!(bucket.get_availability(now, Priority::Low), Availability::AfterResponse);
        // The responses arrive in the reverse order.
        [0, 1].into_iter().for_each(|remaining| bucket.record_quota(now + SECOND, now, build_quota(remaining)));
        assert_eq!(bucket.get_availability(now + SECOND, Priority::Low), Availability::Closed(now + SECOND * 61));
    }

    #[test]
    fn default_timeout_waits_for_twenty_windows_of_a_minute_and_for_no_longer_window() {
        let (mut bucket, now, minute) = (Bucket::new(SECOND * 10), Instant::now(), SECOND * 60);
        let mut wait = |index: u32| bucket.reserve_wait(now + minute * index, now + minute * (index + 1));
        assert!((0..20).all(|index| wait(index).and(wait(index)).is_ok()));
        assert_eq!(wait(20), Err(LimitError::TotalWait(minute * 20)));
        let result = Bucket::new(SECOND * 10).reserve_wait(now, now + minute * 15);
        assert_eq!(result, Err(LimitError::DistantReset { delay: minute * 15, max_wait: SECOND * 80 }));
    }
}
