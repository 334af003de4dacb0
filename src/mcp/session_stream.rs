//! The event stream that a client opens with GET. The stream stays open until the value is dropped.

use std::time::Duration;

use super::codec::McpCodec;
use crate::http::{EventStream, HttpClient, HttpRequest, HttpResponse, RpcCodec, RpcResponse, TransportErrorKind};

/// Some servers send a stream's response headers only with its first event.
const STREAM_HEADER_TIMEOUT: Duration = Duration::from_secs(1);

pub struct SessionStream {
    pub response: HttpResponse,
    /// `None` if `response` is not an event stream.
    events: Option<EventStream>,
    timeout: Duration,
}

impl SessionStream {
    pub async fn open(http: &HttpClient, request: HttpRequest) -> Self {
        let (response, events) = http.open_event_stream(request).await;
        Self { response, events, timeout: http.timeout() }
    }

    /// Like `open`, but returns `None` if no response headers arrive within `STREAM_HEADER_TIMEOUT`.
    pub async fn try_open(http: &HttpClient, request: HttpRequest) -> Option<Self> {
        let request =
            HttpRequest { expected_timeout: Some(STREAM_HEADER_TIMEOUT), ..request.with_immediate_priority() };
        let stream = Box::pin(Self::open(http, request)).await;
        (!stream.response.has_error_kind(TransportErrorKind::TimedOut)).then_some(stream)
    }

    /// Returns the URL in the `endpoint` event with which an HTTP+SSE stream starts.
    pub async fn read_endpoint_url(&mut self) -> Option<String> {
        let read_event = self.events.as_mut()?.next_event();
        let first = tokio::time::timeout(self.timeout.min(STREAM_HEADER_TIMEOUT), read_event).await.ok()?.ok()??;
        first.data.filter(|_| first.event.as_deref() == Some("endpoint"))
    }

    /// Reads events up to the JSON-RPC response to request `id`. Returns `None` if the stream ends or times out first.
    pub async fn read_response(&mut self, id: u64) -> Option<RpcResponse> {
        let events = self.events.as_mut()?;
        let read_events = async {
            loop {
                let data = events.next_event().await.ok()??.data.unwrap_or_default();
                match McpCodec.parse_response(&data, id).unwrap_or_default() {
                    RpcResponse::None => {}
                    rpc_response => return Some(rpc_response),
                }
            }
        };
        tokio::time::timeout(self.timeout, read_events).await.ok()?
    }
}
