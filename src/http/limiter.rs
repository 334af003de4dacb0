//! Decides when a request may be sent to one origin, under that origin's rate limits and the user's ceilings.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::{
    bucket::{Availability, Bucket, LimitError},
    canary::Canaries,
    ceiling::Ceiling,
    limit_headers::Quota,
    pause::{PauseCause, PauseLog},
    throttle::Priority,
};

/// The bucket of the main path, and of every other path that has shown no limit of its own.
const MAIN_BUCKET: usize = 0;

pub struct OriginLimiter {
    request_timeout: Duration,
    state: Mutex<State>,
    /// Notified whenever a waiting request may have become sendable.
    changed: Notify,
    pauses: Arc<PauseLog>,
    pub canaries: Canaries,
}

struct State {
    buckets: Vec<Bucket>,
    bucket_indexes: HashMap<String, usize>,
    /// The MCP endpoint. Other origins have none, so each of their limits gets its own bucket.
    main_path: Option<String>,
    ceiling: Ceiling,
    /// The paths of the waiting requests, in the order in which they are sent.
    queue: BTreeMap<(Priority, u64), String>,
    next_sequence_number: u64,
}

/// The permission to send one request, which is in flight until the ticket is dropped.
pub struct Ticket<'a> {
    limiter: &'a OriginLimiter,
    path: &'a str,
    bucket_index: usize,
    pub sent_at: Instant,
    has_arrived: AtomicBool,
}

struct QueueEntry<'a> {
    limiter: &'a OriginLimiter,
    key: (Priority, u64),
}

impl State {
    fn get_bucket_index(&self, path: &str) -> usize {
        self.bucket_indexes.get(path).copied().unwrap_or(MAIN_BUCKET)
    }

    fn get_availability(&self, now: Instant, path: &str, priority: Priority) -> Availability {
        let availability = self.buckets[self.get_bucket_index(path)].get_availability(now, priority);
        availability.max(self.ceiling.get_availability(now, priority == Priority::FollowUp))
    }

    /// Moves `path` out of the main bucket, unless it is the main path.
    fn separate_path(&mut self, path: &str, request_timeout: Duration) -> usize {
        if self.get_bucket_index(path) == MAIN_BUCKET && self.main_path.as_deref() != Some(path) {
            self.bucket_indexes.insert(path.into(), self.buckets.len());
            self.buckets.push(Bucket::new(request_timeout));
        }
        self.get_bucket_index(path)
    }
}

impl OriginLimiter {
    pub fn new(request_timeout: Duration, main_path: Option<String>, ceiling: Ceiling, pauses: Arc<PauseLog>) -> Self {
        let state = State {
            buckets: vec![Bucket::new(request_timeout)],
            bucket_indexes: HashMap::new(),
            main_path,
            ceiling,
            queue: BTreeMap::new(),
            next_sequence_number: 0,
        };
        Self { request_timeout, state: state.into(), changed: Notify::new(), pauses, canaries: Canaries::default() }
    }

    pub fn set_main_path(&self, path: &str) {
        let mut state = self.state.lock();
        state.bucket_indexes.remove(path);
        state.main_path = Some(path.into());
    }

    /// Whether `path` is the main path, or the origin has none.
    pub fn may_be_canary_path(&self, path: &str) -> bool {
        self.state.lock().main_path.as_deref().is_none_or(|main_path| main_path == path)
    }

    pub fn has_known_limit(&self) -> bool {
        let state = self.state.lock();
        state.buckets[MAIN_BUCKET].is_known || state.ceiling.rate_limit.is_some()
    }

    /// Whether requests to `path` are spaced out for a limit that states no delay.
    pub fn is_pacing(&self, path: &str) -> bool {
        let state = self.state.lock();
        state.buckets[state.get_bucket_index(path)].is_pacing()
    }

    pub fn get_main_error(&self) -> Option<LimitError> {
        self.state.lock().buckets[MAIN_BUCKET].error
    }

    /// Waits while the server's window for `path` is closed.
    pub async fn wait_until_open(&self, path: &str, priority: Priority) -> Result<(), LimitError> {
        while let Some(time) = self.reserve_wait(path, priority)? {
            self.pauses.record_pause(time, PauseCause::Server);
            tokio::time::sleep_until(time).await;
        }
        Ok(())
    }

    fn reserve_wait(&self, path: &str, priority: Priority) -> Result<Option<Instant>, LimitError> {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let index = state.get_bucket_index(path);
        let bucket = &mut state.buckets[index];
        match bucket.get_availability(now, priority) {
            Availability::Closed(time) => bucket.reserve_wait(now, time).map(|()| Some(time)),
            _ => bucket.error.map_or(Ok(None), Err),
        }
    }

    /// Waits for the request's turn. Returns `None` if the server's window is closed or closes in the meantime.
    pub async fn acquire_ticket<'a>(&'a self, path: &'a str, priority: Priority) -> Option<Ticket<'a>> {
        let entry = {
            let mut state = self.state.lock();
            let key = (priority, state.next_sequence_number);
            state.next_sequence_number += 1;
            state.queue.insert(key, path.into());
            QueueEntry { limiter: self, key }
        };
        loop {
            let changed = self.changed.notified();
            let availability = {
                let (mut state, now) = (self.state.lock(), Instant::now());
                let bucket_index = state.get_bucket_index(path);
                let bucket = &state.buckets[bucket_index];
                let bucket_availability = bucket.get_availability(now, priority);
                if bucket.error.is_some() || matches!(bucket_availability, Availability::Closed(_)) {
                    return None;
                }
                let availability = state.get_availability(now, path, priority);
                let is_ready = |((priority, _), path): (&(Priority, u64), &String)| {
                    state.get_availability(now, path, *priority) == Availability::Now
                };
                if availability == Availability::Now && !state.queue.range(..entry.key).any(is_ready) {
                    state.buckets[bucket_index].record_send(now);
                    state.ceiling.record_send(now);
                    return Some(Ticket { limiter: self, path, bucket_index, sent_at: now, has_arrived: false.into() });
                }
                availability
            };
            if let Availability::Closed(time) = availability {
                self.pauses.record_pause(time, PauseCause::Ceiling);
            }
            match availability {
                Availability::Paced(time) | Availability::Closed(time) => drop(timeout_at(time, changed).await),
                Availability::Now | Availability::AfterResponse => changed.await,
            }
        }
    }

    /// Closes the bucket of `path`. With `is_path_specific`, that bucket is first separated from the main one.
    pub fn record_rejection(&self, path: &str, is_path_specific: bool, record: impl FnOnce(&mut Bucket)) {
        let mut state = self.state.lock();
        let index = if is_path_specific {
            state.separate_path(path, self.request_timeout)
        } else {
            state.get_bucket_index(path)
        };
        record(&mut state.buckets[index]);
        self.changed.notify_waiters();
    }
}

impl Ticket<'_> {
    /// Records that the server has received the request.
    pub fn record_arrival(&self) {
        if !self.has_arrived.swap(true, Ordering::Relaxed) {
            self.limiter.state.lock().ceiling.record_arrival(Instant::now());
            self.limiter.changed.notify_waiters();
        }
    }

    /// Records a response, and assigns its path to the bucket that `quota` describes.
    pub fn record_response(self, quota: Option<Quota>, is_rejected: bool) {
        let (mut state, now) = (self.limiter.state.lock(), Instant::now());
        let main_bucket = &state.buckets[MAIN_BUCKET];
        let index = match quota {
            Some(quota) if main_bucket.is_same_limit(now, quota) => {
                state.bucket_indexes.remove(self.path);
                MAIN_BUCKET
            }
            None if !main_bucket.has_window() => state.get_bucket_index(self.path),
            _ => state.separate_path(self.path, self.limiter.request_timeout),
        };
        if !is_rejected {
            state.buckets[index].record_success(now, self.sent_at);
        }
        quota.into_iter().for_each(|quota| state.buckets[index].record_quota(now, self.sent_at, quota));
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.record_arrival();
        let mut state = self.limiter.state.lock();
        state.buckets[self.bucket_index].in_flight_count -= 1;
        state.ceiling.record_completion();
        self.limiter.changed.notify_waiters();
    }
}

impl Drop for QueueEntry<'_> {
    fn drop(&mut self) {
        self.limiter.state.lock().queue.remove(&self.key);
        self.limiter.changed.notify_waiters();
    }
}
