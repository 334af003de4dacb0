//! Records whether the valid token kept working.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::http::HttpResponse;

/// Why a control failed. The first variant can explain the most findings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ControlFailureKind {
    /// A lock-out, or a valid token that expired.
    Rejected,
    /// A crash, a timeout, an outage or a lasting rate limit.
    NoResponse,
    SessionLost,
}

#[derive(Clone)]
pub struct ControlFailure {
    pub kind: ControlFailureKind,
    pub response: HttpResponse,
}

#[derive(Default)]
pub struct ControlLog {
    /// When the latest successful control was sent.
    latest_success: Mutex<Option<Instant>>,
    failure: Mutex<Option<Arc<ControlFailure>>>,
}

impl ControlLog {
    pub fn record_success(&self, sent_at: Instant) {
        let mut latest = self.latest_success.lock();
        *latest = (*latest).max(Some(sent_at));
    }

    pub fn record_failure(&self, response: &HttpResponse) {
        let kind = if response.may_be_session_error() {
            ControlFailureKind::SessionLost
        } else if response.is_inconclusive() {
            ControlFailureKind::NoResponse
        } else {
            ControlFailureKind::Rejected
        };
        let mut failure = self.failure.lock();
        if failure.as_ref().is_none_or(|known| kind < known.kind) {
            *failure = Some(Arc::new(ControlFailure { kind, response: response.clone() }));
        }
    }

    pub fn latest_success(&self) -> Option<Instant> {
        *self.latest_success.lock()
    }

    pub fn failure(&self) -> Option<Arc<ControlFailure>> {
        self.failure.lock().clone()
    }
}
