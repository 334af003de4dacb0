//! Limits the load on the server: concurrency, the retries of single requests, and the timeout limit that stops requests.

use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::{Semaphore, SemaphorePermit, watch},
    time::Instant,
};

/// A local server is CPU-bound, and more concurrent requests only overflow its accept queue.
const INITIAL_CONCURRENCY: usize = 6;
pub const MAX_CONCURRENCY: usize = 32;
/// A slower response indicates network or backend latency, which more concurrency can hide.
const SLOW_RESPONSE_THRESHOLD: Duration = Duration::from_millis(20);
/// Non-overlapping timeouts after which a group stops sending. Twice as many in total stop every group.
const MAX_SEQUENTIAL_TIMEOUTS: usize = 4;
/// The maximum total delay before retries of single requests, as a multiple of the request timeout.
const MAX_TOTAL_DELAY_FACTOR: u32 = 8;

/// Requests that tend to time out together, so that an unresponsive issuer or tool does not stop other checks.
#[derive(Clone, Copy)]
pub enum TimeoutGroup {
    Target,
    Handlers,
    OtherOrigins,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Part of an exchange that is already in flight.
    FollowUp,
    /// Tests a server's limit, so it is not paced to stay under that limit.
    Canary,
    /// Time-critical; bypasses the adaptive concurrency limit, but not `--concurrency`.
    Immediate,
    /// Likely to succeed, so further requests probably depend on it.
    High,
    /// One of the many requests that the server should reject.
    Low,
}

pub struct Throttle {
    permits: Semaphore,
    /// Lets only one low-priority request queue for `permits`, so that other requests wait behind at most one.
    low_priority_queue: Semaphore,
    /// Has a receiver for each low-priority request that is queued or in flight.
    low_priority_tracker: watch::Sender<()>,
    /// Has a receiver for each request that is queued or in flight.
    request_tracker: watch::Sender<()>,
    state: Mutex<State>,
}

struct State {
    concurrency: usize,
    remaining_delay: Duration,
    timeouts: [TimeoutCounter; 3],
}

#[derive(Clone, Copy)]
struct TimeoutCounter {
    count: usize,
    last_timeout_at: Instant,
}

impl Throttle {
    pub fn new(request_timeout: Duration) -> Self {
        let now = Instant::now();
        let state = State {
            concurrency: INITIAL_CONCURRENCY,
            remaining_delay: request_timeout * MAX_TOTAL_DELAY_FACTOR,
            timeouts: [TimeoutCounter { count: 0, last_timeout_at: now }; 3],
        };
        Self {
            permits: Semaphore::new(INITIAL_CONCURRENCY),
            low_priority_queue: Semaphore::new(1),
            low_priority_tracker: watch::Sender::new(()),
            request_tracker: watch::Sender::new(()),
            state: Mutex::new(state),
        }
    }

    /// The request counts as pending until the returned guard is dropped.
    pub fn track_request(&self, priority: Priority) -> impl Sized {
        (self.request_tracker.subscribe(), (priority == Priority::Low).then(|| self.low_priority_tracker.subscribe()))
    }

    pub async fn acquire_permit(&self, priority: Priority) -> Option<SemaphorePermit<'_>> {
        match priority {
            Priority::FollowUp | Priority::Canary | Priority::Immediate => None,
            Priority::High => self.permits.acquire().await.ok(),
            Priority::Low => {
                let _queue_permit = self.low_priority_queue.acquire().await;
                self.permits.acquire().await.ok()
            }
        }
    }

    pub async fn wait_until_drained(&self) {
        self.request_tracker.closed().await;
    }

    pub async fn wait_until_idle(&self) {
        self.low_priority_tracker.closed().await;
    }

    pub fn is_timeout_limit_reached(&self, group: TimeoutGroup) -> bool {
        let counts = self.state().timeouts.map(|counter| counter.count);
        counts[group as usize] >= MAX_SEQUENTIAL_TIMEOUTS || counts.iter().sum::<usize>() >= 2 * MAX_SEQUENTIAL_TIMEOUTS
    }

    /// Records an exchange that was not rate-limited.
    pub fn record_completion(&self, group: TimeoutGroup, started: Instant, timed_out: bool) {
        let mut state = self.state();
        if started.elapsed() > SLOW_RESPONSE_THRESHOLD {
            let added_permits = (MAX_CONCURRENCY - state.concurrency).min(INITIAL_CONCURRENCY);
            state.concurrency += added_permits;
            self.permits.add_permits(added_permits);
        }
        let counter = &mut state.timeouts[group as usize];
        if timed_out && started >= counter.last_timeout_at {
            *counter = TimeoutCounter { count: counter.count + 1, last_timeout_at: Instant::now() };
        }
    }

    /// Returns whether the run may spend `delay` on the retry of a single request.
    pub fn reserve_retry_delay(&self, delay: Duration) -> bool {
        let mut state = self.state();
        state.remaining_delay.checked_sub(delay).map(|remaining| state.remaining_delay = remaining).is_some()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn does_not_retry_if_delay_exceeds_limit() {
        let throttle = Throttle::new(Duration::from_secs(2));
        let results = [3600, 10, 10, 6].map(|seconds| throttle.reserve_retry_delay(Duration::from_secs(seconds)));
        assert_eq!(results, [false, true, false, true]);
    }

    #[test]
    fn overlapping_timeouts_count_once_and_only_in_their_group() {
        let throttle = Throttle::new(Duration::from_secs(2));
        let started = Instant::now();
        (0..20).for_each(|_| throttle.record_completion(TimeoutGroup::Handlers, started, true));
        assert!(!throttle.is_timeout_limit_reached(TimeoutGroup::Handlers));
        (1..MAX_SEQUENTIAL_TIMEOUTS)
            .for_each(|_| throttle.record_completion(TimeoutGroup::Handlers, Instant::now(), true));
        assert!(
            throttle.is_timeout_limit_reached(TimeoutGroup::Handlers)
                && !throttle.is_timeout_limit_reached(TimeoutGroup::Target)
        );
    }
}
