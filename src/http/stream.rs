//! Reads an event stream up to its JSON-RPC response, handling server requests and resuming after disconnects.

use std::time::Duration;

use reqwest::Response;
use url::Url;

use super::{
    body::EventStream,
    client::HttpClient,
    error::{TransportError, TransportErrorKind},
    exchange_timer::ExchangeTimer,
    request::HttpRequest,
    response::HttpResponse,
    rpc::{RpcCodec, RpcResponse},
};

/// How much of the event data before the JSON-RPC response is retained.
const MAX_PRECEDING_EVENT_BYTES: usize = 256 * 1024;
/// The minimum delay before a stream is resumed.
const MIN_RESUME_DELAY: Duration = Duration::from_millis(20);
/// How many server requests in one stream get a response.
const MAX_SERVER_REQUESTS: usize = 20;

impl HttpClient {
    /// From 2025-11-25 a server may end the stream early, and have the client resume it with GET.
    pub async fn read_streamed_response(
        &self,
        url: &Url,
        response: Response,
        head: &HttpResponse,
        id: u64,
        codec: &dyn RpcCodec,
        timer: &ExchangeTimer,
    ) -> Result<(String, RpcResponse), TransportError> {
        let mut events = EventStream::new(response);
        let mut lines = String::new();
        let (mut last_event_id, mut retry_millis, mut remaining_responses) = (None, 0, 0..MAX_SERVER_REQUESTS);
        loop {
            while let Some(event) = events.next_event().await? {
                (last_event_id, retry_millis) = (event.id.or(last_event_id), event.retry.unwrap_or(retry_millis));
                let Some(data) = event.data.filter(|data| !data.is_empty()) else { continue };
                lines.extend([if lines.is_empty() { "" } else { "\n" }, &data.replace('\n', " ")]);
                let rpc_response = head.require_valid_json(codec.parse_response(&data, id))?;
                if rpc_response != RpcResponse::None {
                    events.drain_events().await;
                    return Ok((lines, rpc_response));
                }
                if let Some(body) = codec.build_reply(&data).filter(|_| remaining_responses.next().is_some()) {
                    self.send_follow_up(&HttpRequest { body, ..HttpRequest::clone(&head.request) }, url, timer).await?;
                }
                lines.truncate(lines.floor_char_boundary(MAX_PRECEDING_EVENT_BYTES));
            }
            let build_no_response_error = |detail: &str| {
                TransportErrorKind::Unreadable
                    .with_message(format!("the event stream ended without a JSON-RPC response{detail}"))
            };
            let Some(last_event_id) = last_event_id.as_ref().filter(|_| head.is_success()) else {
                return if lines.is_empty() && head.is_success() {
                    Err(build_no_response_error(""))
                } else {
                    Ok((lines, RpcResponse::None))
                };
            };
            tokio::time::sleep(Duration::from_millis(retry_millis).max(MIN_RESUME_DELAY)).await;
            let resume_request =
                HttpRequest { method: http::Method::GET, body: String::new(), ..HttpRequest::clone(&head.request) }
                    .header("Last-Event-ID", last_event_id);
            let response = self.send_follow_up(&resume_request, url, timer).await?;
            if !response.status().is_success() {
                return Err(build_no_response_error(&format!(
                    ", and the request to resume it got {}",
                    response.status().as_u16()
                )));
            }
            events = EventStream::new(response);
        }
    }
}
