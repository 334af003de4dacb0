//! An MCP client for Streamable HTTP that can send any request with any token, or without one.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use base64::prelude::*;
use futures_util::future::join_all;
use http::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::RwLockReadGuard;

use super::{
    call::RpcCall,
    codec::McpCodec,
    protocol::{
        HandshakeResult, ProtocolContext, SESSION_HEADER, VERSION_HEADER, build_client_info, parse_negotiated_protocol,
    },
    session_limit::{may_be_session_limit, names_session_limit},
    session_stream::SessionStream,
    sessions::{LiveSession, RenewableSession, Sessions},
};
use crate::http::{BodyMode, Era, HttpClient, HttpRequest, HttpResponse, Token, TransportErrorKind};

/// How many times one request is retried in a new session.
const MAX_SESSION_RENEWALS: usize = 4;
/// Limits memory use, since the session id is copied into every request of its session.
const MAX_SESSION_ID_BYTES: usize = 4 * 1024;

/// Which lock on `Sessions::turn` the sender of a handshake holds.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Shared,
    /// No other request depends on a session, so any may be deleted.
    Exclusive,
}

pub struct McpClient {
    pub http: Arc<HttpClient>,
    endpoint: String,
    next_id: AtomicU64,
    pub sessions: Sessions,
    /// The target of the first 307 or 308 response to a handshake.
    redirect: Mutex<Option<String>>,
}

impl McpClient {
    pub fn new(http: Arc<HttpClient>, endpoint: &str) -> Self {
        http.set_endpoint(endpoint);
        Self {
            http,
            endpoint: endpoint.into(),
            next_id: AtomicU64::new(1),
            sessions: Sessions::default(),
            redirect: Mutex::default(),
        }
    }

    pub fn take_redirect(&self) -> Option<String> {
        self.redirect.lock().take()
    }

    /// Builds an unauthenticated request for the caller to modify and `send`.
    pub fn build_request(&self, protocol: &ProtocolContext, call: &RpcCall) -> HttpRequest {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let mut message = json!({"jsonrpc": "2.0", "id": id, "method": call.method, "params": call.params});
        if protocol.era == Era::Modern {
            message["params"]["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": protocol.version,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": build_client_info(),
            });
        }
        let mut request = self.build_post(&message);
        if call.method != "initialize" {
            request = add_protocol_headers(request, protocol);
        }
        if protocol.era == Era::Modern {
            request = request.header("Mcp-Method", call.method);
            let name = call.item_name().map(|name| ("Mcp-Name".to_owned(), name));
            let arguments =
                call.header_arguments.iter().map(|(name, value)| (format!("Mcp-Param-{name}"), value.as_str()));
            for (header, value) in name.into_iter().chain(arguments) {
                request = request.header(&header, encode_header_value(value));
            }
        }
        let label_suffix = match protocol {
            _ if call.is_handshake() => String::new(),
            ProtocolContext { session: Some(_), .. } => " inside a session".into(),
            ProtocolContext { era: Era::Modern, version, .. } => format!(" ({version})"),
            _ => String::new(),
        };
        HttpRequest {
            body_mode: BodyMode::RpcResponse { id, keep_full_body: call.is_handshake(), codec: &McpCodec },
            rpc_method: Some(call.method),
            item_name: call.item_name().map(Arc::from),
            era: Some(protocol.era),
            returns_user_data: call.names_existing_item()
                || matches!(call.method.split_once('/'), Some(("tasks" | "completion", _))),
            is_handshake: call.is_handshake(),
            ..request.with_label(call.format_label() + &label_suffix)
        }
    }

    /// Builds a GET for the event stream of `protocol`, or a DELETE for its session.
    pub fn build_session_request(&self, method: Method, protocol: &ProtocolContext) -> HttpRequest {
        let label = format!("{method}{}", if protocol.session.is_some() { " for a live session" } else { "" });
        add_protocol_headers(
            HttpRequest::new(method, &self.endpoint).header("Accept", "text/event-stream, application/json"),
            protocol,
        )
        .with_label(label)
    }

    /// Sends `request`. If its session is from `open_session` and has ended, it is sent in a new one, as any client
    /// would do.
    pub async fn send(&self, request: HttpRequest) -> HttpResponse {
        if let Some(renewable) = self.find_renewable(&request) {
            return Box::pin(self.send_in_renewable_session(&renewable, request)).await;
        }
        if request.rpc_method != Some("initialize") || request.has_header(SESSION_HEADER) {
            return self.send_once(request).await;
        }
        let send_handshake = |turn| {
            let request = request.clone();
            async move {
                let response = self.send_handshake(request, turn).await;
                // The caller needs only the response.
                if turn == Turn::Exclusive {
                    self.end_session(parse_negotiated_protocol(&response).as_ref()).await;
                }
                (response, ())
            }
        };
        Box::pin(self.run_in_turn(send_handshake)).await.0
    }

    /// Opens the stream of the session that `request` names. Returns `None` if the server sends no response headers.
    pub async fn try_open_stream(&self, request: HttpRequest) -> Option<SessionStream> {
        let Some(renewable) = self.find_renewable(&request) else {
            return SessionStream::try_open(&self.http, request).await;
        };
        let (_turn, protocol) = self.lock_session(&renewable, None).await;
        SessionStream::try_open(&self.http, request.header(SESSION_HEADER, protocol.session?)).await
    }

    fn find_renewable(&self, request: &HttpRequest) -> Option<Arc<RenewableSession>> {
        self.sessions.get_renewable(&request.headers.iter().find(|(name, _)| name == SESSION_HEADER)?.1)
    }

    async fn send_in_renewable_session(&self, renewable: &RenewableSession, request: HttpRequest) -> HttpResponse {
        let (mut turn, mut protocol) = self.lock_session(renewable, None).await;
        let mut renewal_count = 0;
        loop {
            let in_session = request.clone().header(SESSION_HEADER, protocol.session.clone().unwrap_or_default());
            let response = self.send_once(in_session).await;
            if !response.may_be_session_error() || !self.is_session_lost(renewable, &protocol).await {
                return response;
            }
            drop(turn);
            let lost_protocol = protocol;
            (turn, protocol) = self.lock_session(renewable, Some(&lost_protocol)).await;
            renewal_count += 1;
            if protocol == lost_protocol {
                return response;
            } else if renewal_count > MAX_SESSION_RENEWALS {
                return response.discard_content(
                    TransportErrorKind::SessionLost.with_message("the server repeatedly dropped the run's session"),
                );
            }
        }
    }

    async fn is_session_lost(&self, renewable: &RenewableSession, protocol: &ProtocolContext) -> bool {
        let ping = self.build_request(protocol, &RpcCall::without_params("ping"));
        self.send_once(ping.bearer(renewable.token.as_ref()).with_immediate_priority()).await.may_be_session_error()
    }

    /// Returns the current session of `renewable`, after replacing it if it is `lost_protocol` or has ended. The run
    /// ends no session while the guard is held.
    async fn lock_session(
        &self,
        renewable: &RenewableSession,
        lost_protocol: Option<&ProtocolContext>,
    ) -> (RwLockReadGuard<'_, ()>, ProtocolContext) {
        let get_current = || renewable.current.lock().clone();
        let is_live = || {
            let current = get_current();
            self.sessions.has_live_session(|session| session.protocol == current)
        };
        let is_verified = || renewable.verified_at_count.load(Ordering::Relaxed) == self.sessions.opened_count();
        if let Some(protocol) = lost_protocol {
            self.sessions.record_limit();
            self.sessions.record_end(protocol);
        }
        let mut turn = self.sessions.turn.read().await;
        if self.sessions.is_limited() && !(is_live() && is_verified()) {
            drop(turn);
            let exclusive_turn = self.sessions.turn.write().await;
            if is_live() && !is_verified() && self.is_session_lost(renewable, &get_current()).await {
                self.sessions.record_end(&get_current());
            }
            if !is_live() {
                let modify_request =
                    |request: HttpRequest| request.bearer(renewable.token.as_ref()).with_immediate_priority();
                let (_, protocol) =
                    Box::pin(self.perform_handshake(&get_current(), &modify_request, Turn::Exclusive)).await;
                if let Some(protocol) = protocol.filter(|protocol| protocol.session.is_some()) {
                    *renewable.current.lock() = protocol;
                }
            }
            renewable.verified_at_count.store(self.sessions.opened_count(), Ordering::Relaxed);
            turn = exclusive_turn.downgrade();
        }
        self.sessions.record_use(&get_current());
        (turn, get_current())
    }

    /// Runs `open`, which sends a handshake. Once the server has shown a session limit, only one runs at a time.
    async fn run_in_turn<T, F: Future<Output = (HttpResponse, T)>>(
        &self,
        open: impl Fn(Turn) -> F,
    ) -> (HttpResponse, T) {
        let shared_turn = self.sessions.turn.read().await;
        if !self.sessions.is_limited() {
            let (response, output) = Box::pin(open(Turn::Shared)).await;
            if !self.needs_free_session(&response) && !response.may_be_session_error() {
                return (response, output);
            }
            if !response.may_be_session_error() {
                self.sessions.record_limit();
            }
        }
        drop(shared_turn);
        let _turn = self.sessions.turn.write().await;
        Box::pin(open(Turn::Exclusive)).await
    }

    fn needs_free_session(&self, response: &HttpResponse) -> bool {
        response.request.may_exceed_session_limit && may_be_session_limit(response, &self.sessions)
    }

    /// With an exclusive turn, deletes the least recently used sessions until the server has capacity for this one.
    async fn send_handshake(&self, request: HttpRequest, turn: Turn) -> HttpResponse {
        loop {
            let may_exceed_session_limit =
                request.rpc_method == Some("initialize") && self.sessions.has_live_session(|_| true);
            let response = self.send_once(HttpRequest { may_exceed_session_limit, ..request.clone() }).await;
            if turn == Turn::Shared || !self.needs_free_session(&response) {
                return response;
            }
            if self.end_least_recent_session().await || !self.sessions.has_live_session(|_| true) {
                continue;
            }
            // The server deletes none of the remaining sessions. A 503 may also be a gateway's, which is retried.
            let response = if response.has_status(503) { self.send_once(request).await } else { response };
            let is_limit = may_be_session_limit(&response, &self.sessions)
                && (names_session_limit(&response) || !response.request.causes_outage());
            let error = TransportErrorKind::SessionLimit
                .with_message("the server opens no more sessions, and does not let the run end the existing ones");
            return if is_limit { response.discard_content(error) } else { response };
        }
    }

    async fn send_once(&self, request: HttpRequest) -> HttpResponse {
        let may_open_session = !request.headers.iter().any(|(name, _)| name == SESSION_HEADER);
        let response = self.http.send(request).await;
        if response.header(SESSION_HEADER).is_some_and(|id| id.len() > MAX_SESSION_ID_BYTES) {
            let cause = format!("the session id exceeds the limit of {} KiB", MAX_SESSION_ID_BYTES / 1024);
            return response.discard_content(TransportErrorKind::Unreadable.with_message(cause));
        }
        if let Some(url) =
            response.location().filter(|_| response.request.is_handshake && matches!(response.status, Some(307 | 308)))
        {
            self.redirect.lock().get_or_insert_with(|| url.into());
        }
        if let Some(protocol) =
            parse_negotiated_protocol(&response).filter(|protocol| may_open_session && protocol.session.is_some())
        {
            self.sessions.record_handshake(protocol, &response);
        }
        response
    }

    pub async fn send_call(&self, protocol: &ProtocolContext, call: &RpcCall, token: Option<&Token>) -> HttpResponse {
        self.send(self.build_request(protocol, call).bearer(token)).await
    }

    /// Performs the full handshake for `requested_protocol`. The session is renewed if the server drops it.
    pub async fn open_session(&self, requested_protocol: &ProtocolContext, token: Option<&Token>) -> HandshakeResult {
        let handshake = self.open_session_with(requested_protocol, |request| request.bearer(token)).await;
        handshake.protocol.iter().for_each(|protocol| self.sessions.register_renewable(protocol, token));
        handshake
    }

    /// Like `open_session`, but passes each handshake request through `modify_request` and never renews the session.
    pub async fn open_session_with(
        &self,
        requested_protocol: &ProtocolContext,
        modify_request: impl Fn(HttpRequest) -> HttpRequest,
    ) -> HandshakeResult {
        let open = |turn| self.perform_handshake(requested_protocol, &modify_request, turn);
        let (response, protocol) = self.run_in_turn(open).await;
        HandshakeResult { response, protocol }
    }

    /// Sends `call` in a session of its own. Returns the handshake's response if that fails.
    pub async fn send_in_new_session(
        &self,
        requested_protocol: &ProtocolContext,
        call: &RpcCall,
        modify_request: impl Fn(HttpRequest) -> HttpRequest,
    ) -> HttpResponse {
        let modify_request = &modify_request;
        let send_call = |turn| async move {
            let (response, protocol) = self.perform_handshake(requested_protocol, modify_request, turn).await;
            let Some(protocol) = protocol else { return (response, ()) };
            let response = self.send_once(modify_request(self.build_request(&protocol, call))).await;
            if turn == Turn::Exclusive {
                self.end_session(Some(&protocol)).await;
            }
            (response, ())
        };
        self.run_in_turn(send_call).await.0
    }

    async fn perform_handshake(
        &self,
        requested_protocol: &ProtocolContext,
        modify_request: &impl Fn(HttpRequest) -> HttpRequest,
        turn: Turn,
    ) -> (HttpResponse, Option<ProtocolContext>) {
        let requested_protocol = requested_protocol.without_session();
        let request =
            modify_request(self.build_request(&requested_protocol, &requested_protocol.build_handshake_call()));
        let response = self.send_handshake(request, turn).await;
        let protocol = match requested_protocol.era {
            Era::Modern => (response.has_result() && response.result()["supportedVersions"].is_array())
                .then_some(requested_protocol),
            Era::Legacy => parse_negotiated_protocol(&response),
        };
        if let Some(protocol) = protocol.as_ref().filter(|protocol| protocol.era == Era::Legacy) {
            let notification = self.build_post(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
            self.http.send(modify_request(add_protocol_headers(notification, protocol))).await;
        }
        (response, protocol)
    }

    /// Deletes every session. No other request may be in flight.
    pub async fn end_sessions(&self) {
        let sessions = self.sessions.list_live_sessions();
        join_all(Vec::from_iter(sessions.iter().map(|session| self.delete_session(session)))).await;
    }

    async fn end_session(&self, protocol: Option<&ProtocolContext>) {
        let sessions = self.sessions.list_live_sessions();
        if let Some(session) = sessions.iter().find(|session| Some(&session.protocol) == protocol) {
            self.delete_session(session).await;
        }
    }

    async fn end_least_recent_session(&self) -> bool {
        for session in self.sessions.list_live_sessions() {
            if self.delete_session(&session).await {
                return true;
            }
        }
        false
    }

    /// Returns whether the server deleted `session`.
    async fn delete_session(&self, session: &LiveSession) -> bool {
        if !session.is_deletable {
            return false;
        }
        let send_delete = |token: Option<&Token>| {
            self.http.send(self.build_session_request(Method::DELETE, &session.protocol).bearer(token))
        };
        let mut response = send_delete(session.handshake_response.request.token()).await;
        // The token that opened the session may have expired, or may be valid only for the handshake.
        if self.sessions.is_limited() && matches!(response.status, Some(401 | 403)) {
            let handshakes = self.sessions.handshake_responses();
            if let Some(token) = handshakes.iter().find_map(|handshake| handshake.request.token()) {
                response = send_delete(Some(token)).await;
            }
        }
        if response.is_success() || response.may_be_session_error() {
            self.sessions.record_end(&session.protocol);
        } else {
            self.sessions.record_failed_deletion(&session.protocol);
        }
        response.is_success()
    }

    fn build_post(&self, message: &Value) -> HttpRequest {
        HttpRequest::post_json(&self.endpoint, message).header("Accept", "application/json, text/event-stream")
    }
}

fn add_protocol_headers(request: HttpRequest, protocol: &ProtocolContext) -> HttpRequest {
    let request = HttpRequest { era: Some(protocol.era), ..request }.header(VERSION_HEADER, &protocol.version);
    match &protocol.session {
        Some(session) => request.header(SESSION_HEADER, session),
        None => request,
    }
}

fn encode_header_value(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| (0x20..0x7f).contains(&byte))
        && value.trim() == value
        && !value.starts_with("=?base64?");
    if is_plain { value.into() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(value)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encodes_unsafe_header_values_as_base64() {
        assert_eq!(encode_header_value("file:///a b"), "file:///a b");
        assert_eq!(encode_header_value(" padded "), "=?base64?IHBhZGRlZCA=?=");
        assert_eq!(encode_header_value("line1\nline2"), "=?base64?bGluZTEKbGluZTI=?=");
    }
}
