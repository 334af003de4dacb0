//! Delays a response until the client has responded to a ping.

use axum::response::Response;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::event_stream::build_event_stream;
use crate::reference_server::{random::generate_random_id, request::Message, server::ServerState};

pub fn respond_after_ping(server: &ServerState, response: &Value) -> Response {
    let (id, (sender, mut receiver)) = (generate_random_id(), watch::channel(()));
    server.pings.insert(&id, sender);
    let format_event = |message: &Value| format!("data: {message}\n\n");
    let (ping, response) =
        (format_event(&json!({ "jsonrpc": "2.0", "id": id, "method": "ping" })), format_event(response));
    build_event_stream(stream::iter([ping]).chain(stream::once(async move {
        let _ = receiver.changed().await;
        response
    })))
}

/// Releases the delayed response and returns true if `message` is the response to a pending ping.
pub fn handle_ping_response(server: &ServerState, message: Message) -> bool {
    message.id().as_str().and_then(|id| server.pings.lock().remove(id)).is_some()
}
