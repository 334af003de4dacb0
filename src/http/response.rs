//! An HTTP response, and its representation in reports.

use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use super::{
    error::{TransportError, TransportErrorKind},
    json::{DOCUMENT_JSON_LIMIT, JsonError, RPC_JSON_LIMIT},
    memory_budget::{MemoryPermit, SMALL_BODY_BYTES},
    request::HttpRequest,
    rpc::RpcResponse,
};
use crate::{
    model::{Exchange, Message, TOKEN_PLACEHOLDER, TokenView},
    redact::{MASK, is_secret},
    syntax::challenge,
    text::truncate_text,
};

const MAX_EXCERPT_LENGTH: usize = 1200;
const MAX_REPORTED_HEADERS: usize = 40;
const MAX_REPORTED_CLAIMS_BYTES: usize = 8 * 1024;

/// Cheap to clone.
#[derive(Clone)]
pub struct HttpResponse {
    pub request: Arc<HttpRequest>,
    /// `None` if no response was received.
    pub status: Option<u16>,
    /// Names are in lower case.
    pub headers: Arc<[(String, String)]>,
    /// For an event stream, one line per event's data, with the JSON-RPC response on the last line.
    pub body: Arc<str>,
    pub rpc_response: RpcResponse,
    pub transport_error: Option<TransportError>,
    /// The server's leaf certificate, in DER.
    pub certificate: Option<Arc<[u8]>>,
    pub is_from_target: bool,
    /// Whether a mock service responded to a step of an authorization flow. That is no evidence about the server.
    pub is_from_mock: bool,
    pub received_at: Instant,
    /// The size of the body as it was received, which `body` may be truncated from.
    pub body_bytes: usize,
    pub header_permit: MemoryPermit,
    pub body_permit: MemoryPermit,
}

impl HttpResponse {
    pub fn pending(request: Arc<HttpRequest>, is_from_target: bool) -> Self {
        Self {
            request,
            is_from_target,
            is_from_mock: false,
            received_at: Instant::now(),
            body_bytes: 0,
            status: None,
            headers: Arc::default(),
            body: Arc::default(),
            rpc_response: RpcResponse::None,
            transport_error: None,
            certificate: None,
            header_permit: None,
            body_permit: None,
        }
    }

    /// Returns a copy with `transport_error` that retains only the request and the status.
    pub fn discard_content(&self, transport_error: TransportError) -> Self {
        Self {
            status: self.status,
            transport_error: Some(transport_error),
            ..Self::pending(self.request.clone(), self.is_from_target)
        }
    }

    /// Truncates the body to `SMALL_BODY_BYTES` and releases its memory permit.
    pub fn truncate_body(&mut self) {
        (self.body, self.body_permit) = (self.body[..self.body.floor_char_boundary(SMALL_BODY_BYTES)].into(), None);
    }

    pub fn has_status(&self, status: u16) -> bool {
        self.status == Some(status)
    }

    pub fn has_error_kind(&self, kind: TransportErrorKind) -> bool {
        self.transport_error.as_ref().is_some_and(|transport_error| transport_error.kind == kind)
    }

    /// Whether the server, or the one behind a gateway, closed the connection or was down.
    pub fn has_lost_connection(&self) -> bool {
        self.has_error_kind(TransportErrorKind::Disconnected)
            || self.has_error_kind(TransportErrorKind::Unreachable)
            || self.has_status(502)
    }

    /// A server that rejects a request without reading its body parses that body as the start of the next request
    /// on the connection. It then reports a malformed request and closes the connection.
    pub fn may_be_connection_desync(&self) -> bool {
        matches!(self.status, Some(400 | 414 | 501 | 505))
            && self.rpc_response == RpcResponse::None
            && self.header("connection").is_some_and(|value| value.eq_ignore_ascii_case("close"))
    }

    /// A parse error fails a 2xx response, which is classified by its body. For other statuses it is ignored.
    pub fn require_valid_json<T: Default>(&self, parsed: Result<T, JsonError>) -> Result<T, TransportError> {
        match parsed {
            Err(reason) if self.is_success() => {
                Err(TransportErrorKind::Unreadable.with_message(format!("the JSON body cannot be parsed: {reason}")))
            }
            parsed => Ok(parsed.unwrap_or_default()),
        }
    }

    pub fn is_success(&self) -> bool {
        matches!(self.status, Some(200..300))
    }

    pub fn is_redirect(&self) -> bool {
        matches!(self.status, Some(301..=303 | 307 | 308))
    }

    /// Whether this is a transport error, a rate limit or a gateway error, none of which shows how the server behaves.
    pub fn is_inconclusive(&self) -> bool {
        self.transport_error.is_some() || self.is_rate_limit() || matches!(self.status, Some(502..=504))
    }

    /// Middleware inside an MCP server reports a rate limit as a JSON-RPC error instead of 429.
    pub fn is_rate_limit(&self) -> bool {
        let mentions_rate_limit = |message: &str| {
            ["rate limit", "too many requests"].iter().any(|phrase| message.to_lowercase().contains(phrase))
        };
        self.has_status(429)
            || self.has_error_kind(TransportErrorKind::RateLimited)
            || matches!(&self.rpc_response, RpcResponse::Error { message, .. } if mentions_rate_limit(message))
    }

    /// Whether the MCP operation ran and succeeded.
    pub fn has_result(&self) -> bool {
        self.is_success() && self.rpc_response == RpcResponse::Result
    }

    pub fn header_values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers
            .iter()
            .filter(move |(header_name, _)| header_name.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.header_values(name).next()
    }

    /// In lower case, without parameters.
    pub fn media_type(&self) -> String {
        let content_type = self.header("content-type").unwrap_or_default();
        content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
    }

    pub fn is_event_stream(&self) -> bool {
        self.media_type() == "text/event-stream"
    }

    pub fn challenge(&self) -> challenge::Header {
        challenge::Header::parse(self.header_values("www-authenticate"))
    }

    /// The redirect target, as an absolute URL.
    pub fn location(&self) -> Option<url::Url> {
        let location = self.header("location").filter(|_| self.is_redirect())?;
        url::Url::parse(&self.request.url).ok()?.join(location).ok()
    }

    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        let text = if self.is_event_stream() { self.body.lines().last().unwrap_or_default() } else { &self.body };
        let limit = if self.request.rpc_id().is_none() { DOCUMENT_JSON_LIMIT } else { RPC_JSON_LIMIT };
        limit.parse(text).unwrap_or_default()
    }

    /// The MCP result, or null. A long result requires `HttpRequest::with_full_response_body`.
    pub fn result(&self) -> Value {
        self.json().get_mut("result").map(Value::take).unwrap_or_default()
    }

    /// Returns a short description, such as `200 and a result`.
    pub fn describe(&self) -> String {
        let Some(status) = self.status else {
            return self
                .transport_error
                .as_ref()
                .map_or("no response".into(), |transport_error| format!("no response: {transport_error}"));
        };
        let detail = match (&self.transport_error, &self.rpc_response) {
            (Some(transport_error), _) => format!(", but {transport_error}"),
            (_, RpcResponse::Result) => " and a result".into(),
            (_, RpcResponse::ToolError(_)) => " and a tool error".into(),
            (_, RpcResponse::Error { code, .. }) if self.may_hold_user_data() => format!(" and JSON-RPC error {code}"),
            (_, RpcResponse::Error { code, message }) => {
                format!(" and JSON-RPC error {code}, {:?}", truncate_text(message, 100))
            }
            _ if self.is_redirect() => {
                format!(" to {}", truncate_text(self.header("location").unwrap_or("an unspecified location"), 120))
            }
            _ if self.has_status(429) => " (still rate limited at the retry limit)".into(),
            _ if self.has_status(503) => " (an outage, or a gateway's rate limit)".into(),
            _ if self.is_success() && !self.media_type().is_empty() => {
                format!(" with {}", truncate_text(&self.media_type(), 60))
            }
            _ => String::new(),
        };
        format!("{status}{detail}")
    }

    /// Whether the body may hold the result or the error of a tool, a resource or a prompt.
    fn may_hold_user_data(&self) -> bool {
        let request = &self.request;
        let has_result = matches!(self.rpc_response, RpcResponse::Result | RpcResponse::ToolError(_))
            || self.body.contains("\"result\"");
        (request.era.is_some() && !request.is_handshake && has_result)
            || (request.returns_user_data && !matches!(self.status, Some(401 | 403)))
    }

    /// The shape and size of a body whose content is left out of reports.
    fn summarize_body(&self) -> String {
        let shape = match self.rpc_response {
            _ if self.body.is_empty() => return String::new(),
            RpcResponse::Result => "a JSON-RPC result".into(),
            RpcResponse::ToolError(_) => "a tool error".into(),
            RpcResponse::Error { code, .. } => format!("JSON-RPC error {code}"),
            RpcResponse::None => "a body".into(),
        };
        format!("<{shape} of {} bytes; content omitted>", self.body_bytes)
    }

    /// Builds the record for a report. Secrets outside credential headers are masked when the run ends.
    pub fn to_exchange(&self) -> Exchange {
        let build_message = |headers: &[(String, String)], body: &str| Message {
            headers: headers
                .iter()
                .take(MAX_REPORTED_HEADERS)
                .map(|(name, value)| (truncate_text(name, 100), redact_header_value(name, value)))
                .collect(),
            body: truncate_text(body, MAX_EXCERPT_LENGTH),
        };
        let (url, request_headers) = self.request.apply_credential(|_| TOKEN_PLACEHOLDER);
        Exchange {
            method: self.request.method.to_string(),
            url: truncate_text(&url, MAX_EXCERPT_LENGTH),
            request: build_message(&request_headers, &self.request.body),
            token: self.request.token().map(|token| truncate_token_view(&token.view)),
            status: self.status,
            response: if self.may_hold_user_data() {
                build_message(&self.headers, &self.summarize_body())
            } else {
                build_message(&self.headers, &self.body)
            },
            error: self.transport_error.as_ref().map(TransportError::to_string),
        }
    }
}

fn truncate_token_view(TokenView { description, header, claims }: &TokenView) -> TokenView {
    let omit_if_large = |part: &Option<Value>| {
        part.as_ref().filter(|part| part.to_string().len() <= MAX_REPORTED_CLAIMS_BYTES).cloned()
    };
    TokenView {
        description: truncate_text(description, MAX_EXCERPT_LENGTH),
        header: omit_if_large(header),
        claims: omit_if_large(claims),
    }
}

fn redact_header_value(name: &str, value: &str) -> String {
    let mask_cookie = |pair: &str| format!("{}={MASK}", pair.split_once('=').unwrap_or_default().0);
    let text = match name.to_ascii_lowercase().as_str() {
        "cookie" => value.split(';').map(mask_cookie).collect::<Vec<_>>().join(";"),
        "set-cookie" => value
            .split_once(';')
            .map_or_else(|| mask_cookie(value), |(pair, rest)| format!("{};{rest}", mask_cookie(pair))),
        // The run's own credentials in this header are placeholders, test values or known secrets.
        "authorization" if name == "Authorization" => value.into(),
        _ if is_secret(name, value) => MASK.into(),
        _ => value.into(),
    };
    truncate_text(&text, MAX_EXCERPT_LENGTH / 2)
}
