//! Records the requests around a lost connection, one of which may have crashed the server.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;

use super::{request::HttpRequest, response::HttpResponse};

/// Covers every request that can be in flight at once.
const MAX_REQUESTS: usize = 48;
const MAX_CONNECTION_LOSSES: usize = 4;

#[derive(Default)]
pub struct RequestHistory(Mutex<State>);

#[derive(Default)]
struct State {
    /// The latest requests that got a response, newest first.
    completed: VecDeque<Arc<HttpRequest>>,
    /// The requests whose connection was lost, oldest first.
    disconnected: Vec<Arc<HttpRequest>>,
    /// Snapshots of `completed` at each lost connection, since a server may crash just after it responds.
    completed_before_loss: Vec<Arc<HttpRequest>>,
}

impl RequestHistory {
    pub fn record_attempt(&self, response: &HttpResponse) {
        let request = &response.request;
        // A tool call with an issued token may have effects, and may fail on the mock upstream's response.
        let may_run_handler = request.returns_user_data && request.token().is_some_and(|token| token.is_issued);
        if !response.is_from_target || !request.is_retryable || may_run_handler {
            return;
        }
        let mut state = self.0.lock();
        if !response.has_lost_connection() {
            state.completed.push_front(request.clone());
            state.completed.truncate(MAX_REQUESTS);
        } else if state.disconnected.len() < MAX_CONNECTION_LOSSES * MAX_REQUESTS
            && !contains_request(&state.disconnected, request)
        {
            state.disconnected.push(request.clone());
        }
    }

    /// Records the final outcome of a request, after any retry.
    pub fn record_outcome(&self, response: &HttpResponse) {
        let mut state = self.0.lock();
        let has_capacity = state.completed_before_loss.len() < MAX_CONNECTION_LOSSES * MAX_REQUESTS;
        if response.is_from_target && response.has_lost_connection() && has_capacity {
            let completed = std::mem::take(&mut state.completed);
            state.completed_before_loss.extend(completed);
        }
    }

    /// The requests that may have caused a lost connection, likeliest first.
    pub fn list_crash_candidates(&self) -> Vec<Arc<HttpRequest>> {
        let state = self.0.lock();
        let (first, later) = state.disconnected.split_at(state.disconnected.len().min(MAX_REQUESTS));
        [first, &state.completed_before_loss, later].concat()
    }
}

fn contains_request(requests: &[Arc<HttpRequest>], request: &Arc<HttpRequest>) -> bool {
    requests.iter().any(|candidate| Arc::ptr_eq(candidate, request))
}
