//! The deprecated HTTP+SSE transport: the stream at /sse carries the responses to requests posted to /messages.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::{call_context::CallContext, event_stream::build_event_stream, operations, tools};
use crate::reference_server::{
    auth::{self, caller::Caller},
    behaviors::{TransportFault::*, Variant},
    challenge,
    random::generate_random_id,
    request::Request,
    server::ServerState,
};

pub fn build_routes(server: &ServerState) -> Router<Arc<ServerState>> {
    if server.behaviors.has(LegacySseUnguarded) || server.behaviors.has(Variant::GuardedLegacySse) {
        Router::new().route("/sse", get(handle_request)).route("/messages", post(handle_request))
    } else if server.behaviors.has(LegacySseStreamUnprotected) {
        Router::new().route("/sse", get(async |State(server): State<Arc<ServerState>>| open_stream(&server)))
    } else {
        Router::new()
    }
}

async fn handle_request(State(server): State<Arc<ServerState>>, request: Request) -> Response {
    tools::count_unsafe_calls(&server, &request);
    let auth_result = if server.behaviors.has(LegacySseUnguarded) {
        Ok(Caller::unauthenticated())
    } else {
        auth::authorize_request(&server, &request).await
    };
    match auth_result {
        Err(auth_error) => challenge::build_rejection(&server, &request, &auth_error),
        Ok(caller) if request.method == Method::POST => {
            handle_message(&server, &request, &caller).await.into_response()
        }
        Ok(_) => open_stream(&server),
    }
}

fn open_stream(server: &ServerState) -> Response {
    let id = generate_random_id();
    let (sender, mut receiver) = mpsc::unbounded_channel();
    server.sse_streams.insert(&id, sender);
    let responses = stream::poll_fn(move |context| receiver.poll_recv(context));
    let endpoint = stream::iter([format!("event: endpoint\ndata: /messages?sessionId={id}\n\n")]);
    build_event_stream(endpoint.chain(responses.map(|response| format!("event: message\ndata: {response}\n\n"))))
}

async fn handle_message(server: &ServerState, request: &Request, caller: &Caller) -> StatusCode {
    let Some(stream) = request.get_query_parameter("sessionId").and_then(|id| server.sse_streams.get(&id)) else {
        return StatusCode::NOT_FOUND;
    };
    match operations::build_response(&CallContext { server, request, caller, message: request.message() }).await {
        Some(response) => stream.send(response).map_or(StatusCode::NOT_FOUND, |()| StatusCode::ACCEPTED),
        None => StatusCode::ACCEPTED,
    }
}
