//! The Streamable HTTP transport of both protocol eras. Runs after the authorization check.

pub mod call_context;
pub mod content;
pub mod error;
mod event_stream;
mod headers;
pub mod legacy_sse;
mod operations;
mod pings;
pub mod records;
pub mod resource_uris;
mod schema;
pub mod sessions;
pub mod tasks;
pub mod tool_names;
pub mod tools;

use std::sync::atomic::Ordering;

use axum::{
    Json,
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use call_context::{CallContext, is_modern};
use error::{METHOD_NOT_FOUND, TransportRejection};
use event_stream::build_event_stream;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::{
    auth::caller::Caller,
    behaviors::{ChallengeFault::OnlyPostGuarded, TransportFault::*, Variant},
    request::{Message, Request},
    server::ServerState,
};

pub fn build_method_not_allowed() -> Response {
    (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response()
}

pub async fn handle_request(server: &ServerState, request: &Request, caller: &Caller) -> Response {
    if server.behaviors.has(Variant::StartsOnFirstRequest) && server.operation_count.fetch_add(1, Ordering::Relaxed) < 2
    {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    }
    let manages_sessions = sessions::is_enabled(server) && !server.behaviors.has(Variant::NoGetOrDelete);
    let result = match request.method {
        Method::POST => handle_post(server, request, caller).await,
        Method::GET if server.behaviors.has(Variant::SilentStream) => std::future::pending().await,
        Method::GET if manages_sessions => {
            sessions::validate_session(server, request, caller).map(|_| build_idle_stream())
        }
        Method::GET if server.behaviors.has(OnlyPostGuarded) => Ok(build_idle_stream()),
        Method::DELETE if manages_sessions => {
            sessions::end_session(server, request, caller).map(|()| StatusCode::NO_CONTENT.into_response())
        }
        _ => Ok(build_method_not_allowed()),
    };
    result.map_err(|rejection| TransportRejection { id: request.message().id().clone(), ..rejection }).into_response()
}

async fn handle_post(server: &ServerState, request: &Request, caller: &Caller) -> Result<Response, TransportRejection> {
    let behaviors = &server.behaviors;
    headers::validate_accept_header(request)?;
    let is_batch = request.json.is_array();
    if request.json.is_null() {
        return Err(TransportRejection::parse_error());
    }
    if is_batch && !behaviors.has(Variant::Batches) && !behaviors.has_any([BatchUnguarded, BatchJudgedByFirst]) {
        return Err(TransportRejection::bad_request(-32600, "Batches are not supported"));
    }
    headers::validate_protocol_version(server, request)?;

    let is_modern = is_modern(server, request);
    let mut session_header = None;
    if is_modern && !is_batch {
        headers::validate_mirrored_headers(server, request)?;
    } else if request.message().method() == "initialize" {
        if sessions::is_enabled(server) {
            session_header = Some([("mcp-session-id", sessions::open_session(server, caller)?)]);
        }
    } else if sessions::is_enabled(server) && !request.messages().iter().any(|message| needs_no_session(*message)) {
        sessions::validate_session(server, request, caller)?;
    }

    if pings::handle_ping_response(server, request.message()) {
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    if is_modern && request.message().method() == "subscriptions/listen" {
        return Ok(open_subscription(request.message()));
    }
    let mut rpc_responses = Vec::new();
    for message in request.messages() {
        rpc_responses.extend(operations::build_response(&CallContext { server, request, caller, message }).await);
    }
    let response = match rpc_responses.as_slice() {
        [] => StatusCode::ACCEPTED.into_response(),
        _ if is_batch => Json(&rpc_responses).into_response(),
        [rpc_response, ..] if is_modern && rpc_response["error"]["code"] == METHOD_NOT_FOUND => {
            (StatusCode::NOT_FOUND, Json(rpc_response)).into_response()
        }
        [rpc_response, ..]
            if behaviors.has(Variant::PingsMidCall) && !is_modern && request.message().tool().is_some() =>
        {
            pings::respond_after_ping(server, rpc_response)
        }
        [rpc_response, ..] if behaviors.has(Variant::SseReplies) => {
            build_event_stream(stream::iter(build_response_events(rpc_response)))
        }
        [rpc_response, ..] => Json(rpc_response).into_response(),
    };
    Ok((session_header, response).into_response())
}

/// Whether `message`, which may be part of a batch, is valid without an existing session.
fn needs_no_session(message: Message) -> bool {
    message.method() == "initialize" || message.params().get("_meta").is_some()
}

/// Precedes `response` with a comment, an empty event and a notification, all of which a client must skip.
fn build_response_events(response: &Value) -> [String; 3] {
    let log =
        json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": { "level": "info", "data": "…" } });
    let format_event = |message| format!("event: message\r\ndata: {message}\r\n\r\n");
    [": ping\r\n\r\nid: 1\r\ndata:\r\n\r\n".into(), format_event(&log), format_event(response)]
}

/// The lists never change, so the acknowledgment is the only event.
fn open_subscription(request: Message) -> Response {
    let params = json!({ "_meta": { "io.modelcontextprotocol/subscriptionId": request.id() }, "notifications": {} });
    let message = json!({ "jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": params });
    build_event_stream(stream::iter([format!("data: {message}\n\n")]).chain(stream::pending()))
}

fn build_idle_stream() -> Response {
    build_event_stream(stream::iter([": open\n\n".into()]).chain(stream::pending()))
}
