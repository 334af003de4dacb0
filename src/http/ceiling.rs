//! The user's own limits on requests to the target: `--rate-limit` and `--concurrency`.

use std::{collections::VecDeque, num::NonZeroUsize, time::Duration};

use tokio::time::Instant;

use super::bucket::Availability;

/// At most `request_count` requests in any period of `window`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RateLimit {
    pub request_count: NonZeroUsize,
    pub window: Duration,
}

#[derive(Default)]
pub struct Ceiling {
    pub rate_limit: Option<RateLimit>,
    concurrency: Option<NonZeroUsize>,
    active_count: usize,
    /// Requests without response headers yet, which may reach the server at any time.
    unanswered_count: usize,
    /// For each recent request, the latest time at which it can have reached the server.
    arrival_times: VecDeque<Instant>,
    last_sent_at: Option<Instant>,
}

impl Ceiling {
    pub fn new(rate_limit: Option<RateLimit>, concurrency: Option<NonZeroUsize>) -> Self {
        Self { rate_limit, concurrency, ..Self::default() }
    }

    /// A follow-up takes the concurrency slot of the exchange that waits for it.
    pub fn get_availability(&self, now: Instant, is_follow_up: bool) -> Availability {
        if !is_follow_up && self.concurrency.is_some_and(|limit| self.active_count >= limit.get()) {
            return Availability::AfterResponse;
        }
        let Some(RateLimit { request_count, window }) = self.rate_limit else { return Availability::Now };
        let Some(permitted_count) = request_count.get().checked_sub(self.unanswered_count + 1) else {
            return Availability::AfterResponse;
        };
        let window_end = self.arrival_times.iter().rev().nth(permitted_count).map(|arrival| *arrival + window);
        // A gateway enforces a limit per second as a minimum interval between requests.
        if window <= Duration::from_secs(1) {
            let next_send_at = self.last_sent_at.map(|sent_at| sent_at + window.div_f64(request_count.get() as f64));
            return window_end
                .max(next_send_at)
                .filter(|time| *time > now)
                .map_or(Availability::Now, Availability::Paced);
        }
        window_end.filter(|time| *time > now).map_or(Availability::Now, Availability::Closed)
    }

    pub fn record_send(&mut self, now: Instant) {
        self.active_count += 1;
        self.unanswered_count += 1;
        self.last_sent_at = Some(now);
    }

    pub fn record_arrival(&mut self, now: Instant) {
        self.unanswered_count -= 1;
        if let Some(RateLimit { window, .. }) = self.rate_limit {
            self.arrival_times.push_back(now);
            while self.arrival_times.pop_front_if(|arrival| *arrival + window <= now).is_some() {}
        }
    }

    pub fn record_completion(&mut self) {
        self.active_count -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn window_starts_at_the_response_and_counts_requests_in_flight() {
        let (now, window) = (Instant::now(), Duration::from_secs(60));
        let rate_limit = RateLimit { request_count: NonZeroUsize::new(2).unwrap(), window };
        let mut ceiling = Ceiling::new(Some(rate_limit), None);
        (0..2).for_each(|_| ceiling.record_send(now));
        assert_eq!(ceiling.get_availability(now + window, true), Availability::AfterResponse);
        let answered_at = now + Duration::from_secs(3);
        ceiling.record_arrival(answered_at);
        assert_eq!(ceiling.get_availability(now + window, true), Availability::Closed(answered_at + window));
        assert_eq!(ceiling.get_availability(answered_at + window, false), Availability::Now);
    }
}
