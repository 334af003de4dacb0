//! Records the periods in which requests wait for a rate limit.

use std::time::Duration;

use tokio::{sync::watch, time::Instant};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PauseCause {
    /// A limit that a server reported or enforced.
    Server,
    /// `--rate-limit`.
    Ceiling,
}

#[derive(Clone, Copy)]
pub struct Pause {
    pub cause: PauseCause,
    pub ends_at: Instant,
    /// The duration of this pause and of all earlier ones, without overlaps.
    total_duration: Duration,
}

#[derive(Default)]
pub struct PauseLog(watch::Sender<Option<Pause>>);

impl PauseLog {
    pub fn record_pause(&self, ends_at: Instant, cause: PauseCause) {
        self.0.send_if_modified(|latest| {
            let now = Instant::now();
            let added_duration = ends_at - latest.map_or(now, |latest| latest.ends_at.max(now));
            let total_duration = latest.map_or(Duration::ZERO, |latest| latest.total_duration) + added_duration;
            if !added_duration.is_zero() {
                *latest = Some(Pause { cause, ends_at, total_duration });
            }
            !added_duration.is_zero()
        });
    }

    /// Returns how long requests have waited so far.
    pub fn get_total_duration(&self) -> Duration {
        self.0
            .borrow()
            .map_or(Duration::ZERO, |latest| latest.total_duration.saturating_sub(latest.ends_at - Instant::now()))
    }

    pub fn subscribe(&self) -> watch::Receiver<Option<Pause>> {
        self.0.subscribe()
    }
}
