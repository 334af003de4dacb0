//! Sessions of the 2025 revisions, each bound to one user.

use std::sync::atomic::Ordering;

use axum::http::{Method, StatusCode};

use super::{error::TransportRejection, records::Session};
use crate::reference_server::{
    auth::caller::Caller,
    behaviors::{TransportFault::*, Variant},
    random::generate_random_id,
    request::Request,
    server::{ServerState, get_time_since_epoch},
};

const MAX_SESSIONS: usize = 8;

pub fn is_enabled(server: &ServerState) -> bool {
    !server.behaviors.has_any([Variant::ModernOnly, Variant::NoSessions])
}

pub fn open_session(server: &ServerState, caller: &Caller) -> Result<String, TransportRejection> {
    let mut sessions = server.sessions.lock();
    let limit = server.behaviors.select_value([
        (Variant::OneSession, (1, StatusCode::TOO_MANY_REQUESTS, "Too many sessions")),
        (Variant::FiveSessions, (5, StatusCode::SERVICE_UNAVAILABLE, "Try again later")),
        (Variant::TenSessions, (10, StatusCode::OK, "Session limit reached")),
    ]);
    if let Some((_, status, message)) = limit.filter(|(max_count, ..)| sessions.len() >= *max_count) {
        return Err(TransportRejection::new(status, -32000, message));
    }
    let index = server.opened_session_count.fetch_add(1, Ordering::Relaxed);
    let faulty_id = server.behaviors.select_value([
        (SequentialSessionIds, format!("session-{}", 1000 + index)),
        (TimestampSessionIds, get_time_since_epoch().as_micros().to_string()),
        (SessionIdWithSpace, format!("notes {}", generate_random_id())),
    ]);
    let id = faulty_id.unwrap_or_else(generate_random_id);
    sessions.insert(id.clone(), Session { owner: get_owner_key(server, caller), index });
    if let Some(max_count) =
        server.behaviors.select_value([(Variant::FewSessions, MAX_SESSIONS), (Variant::NewestSessionOnly, 1)])
    {
        sessions.retain(|_, session| session.index + max_count > index);
    }
    Ok(id)
}

/// Returns the request's session id if the session exists and belongs to `caller`.
pub fn validate_session<'a>(
    server: &ServerState,
    request: &'a Request,
    caller: &Caller,
) -> Result<&'a str, TransportRejection> {
    let behaviors = &server.behaviors;
    let build_session_error = |status| TransportRejection::new(status, -32001, "No such session");
    let id =
        request.session_id().ok_or_else(|| TransportRejection::bad_request(-32000, "Mcp-Session-Id is missing"))?;
    if behaviors.has(Variant::UnsharedSessions) && server.operation_count.fetch_add(1, Ordering::Relaxed) % 2 == 1 {
        return Err(build_session_error(StatusCode::NOT_FOUND));
    }
    let mut sessions = server.sessions.lock();
    let Some(session) = sessions.get_mut(id) else {
        return Err(build_session_error(if behaviors.has(EndedSession400) {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::NOT_FOUND
        }));
    };
    let is_other_user = get_owner_key(server, caller)
        .is_some_and(|caller| *session.owner.get_or_insert_with(|| caller.clone()) != caller);
    if is_other_user
        && !behaviors
            .is_any_triggered([(SessionUnowned, true), (SessionOwnedOnlyOnPost, request.method != Method::POST)])
    {
        let status =
            if behaviors.has(Variant::ForeignSession403) { StatusCode::FORBIDDEN } else { StatusCode::NOT_FOUND };
        return Err(build_session_error(status));
    }
    Ok(id)
}

pub fn end_session(server: &ServerState, request: &Request, caller: &Caller) -> Result<(), TransportRejection> {
    let id = validate_session(server, request, caller)?;
    if !server.behaviors.has(SessionNeverEnds) {
        server.sessions.lock().remove(id);
    }
    Ok(())
}

fn get_owner_key(server: &ServerState, caller: &Caller) -> Option<String> {
    if server.behaviors.has(SessionBoundToToken) { caller.token.clone() } else { caller.user.clone() }
}
