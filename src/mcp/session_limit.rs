//! Recognizes the response of a server that has no capacity for another session.

use super::{classify::is_rejection, sessions::Sessions};
use crate::http::HttpResponse;

const SUBJECT_TERMS: [&str; 4] = ["session", "connection", "client", "server"];
const LIMIT_TERMS: [&str; 7] = ["too many", "limit", "maximum", "max ", "capacity", "exceeded", "only one"];
/// A server with one transport for its whole lifetime opens no other session, even after the first is deleted.
const SINGLE_TRANSPORT_PHRASE: &str = "already initialized";

fn get_error_text(response: &HttpResponse) -> String {
    response.rpc_response.get_error_message().unwrap_or(&response.body).to_lowercase().replace('_', " ")
}

/// Whether `response`, to an `initialize` request, names a limit.
pub fn names_session_limit(response: &HttpResponse) -> bool {
    let text = get_error_text(response);
    let has_term = |terms: &[&str]| terms.iter().any(|term| text.contains(term));
    response.is_rate_limit() || (!response.has_status(401) && has_term(&SUBJECT_TERMS) && has_term(&LIMIT_TERMS))
}

/// Whether the `initialize` request of `response` may succeed once another session has ended.
pub fn may_be_session_limit(response: &HttpResponse, sessions: &Sessions) -> bool {
    let request = &response.request;
    if response.has_result()
        || response.transport_error.is_some()
        || get_error_text(response).contains(SINGLE_TRANSPORT_PHRASE)
    {
        return false;
    }
    let is_unavailable = response.has_status(503) && (!request.causes_outage() || sessions.is_limited());
    let has_succeeded_before = || {
        sessions.has_live_session(|session| {
            let earlier = &session.handshake_response.request;
            let is_same_token =
                earlier.token().map(|token| token.value()) == request.token().map(|token| token.value());
            is_same_token
                && (&earlier.url, &earlier.label, &earlier.headers) == (&request.url, &request.label, &request.headers)
        })
    };
    names_session_limit(response) || is_unavailable || (!is_rejection(response) && has_succeeded_before())
}
