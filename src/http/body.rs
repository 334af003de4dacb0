//! Reads response headers, bodies and event streams, with size limits far above what real servers send.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use http::{HeaderName, HeaderValue};
use reqwest::Response;
use sse_stream::SseStream;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    error::{TransportError, TransportErrorKind},
    memory_budget::MemoryBudget,
    response::HttpResponse,
};

pub const MAX_HEADER_BYTES: usize = 64 * 1024;
pub const MAX_DOCUMENT_BYTES: usize = 512 * 1024;
pub const MAX_RPC_RESPONSE_BYTES: usize = 4 * 1024 * 1024;
const COMPRESSED_ENCODINGS: [&str; 5] = ["gzip", "deflate", "br", "zstd", "compress"];
const MAX_EVENTS: usize = 10_000;
/// Reading a body beyond this size requires a permit from `LARGE_BODY_PERMITS`.
const LARGE_BODY_BYTES: usize = 128 * 1024;
static LARGE_BODY_PERMITS: Semaphore = Semaphore::const_new(4);

pub fn read_head(
    raw_response: &Response,
    response: &mut HttpResponse,
    memory_budget: &MemoryBudget,
) -> Result<(), TransportError> {
    response.status = Some(raw_response.status().as_u16());
    if raw_response.headers().iter().map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>()
        > MAX_HEADER_BYTES
    {
        return Err(TransportErrorKind::Unreadable
            .with_message(format!("the response headers exceed the limit of {} KiB", MAX_HEADER_BYTES / 1024)));
    }
    let to_string_pair = |(name, value): (&HeaderName, &HeaderValue)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    let headers: Arc<[_]> = raw_response.headers().iter().map(to_string_pair).collect();
    response.header_permit =
        memory_budget.reserve_bytes(headers.iter().map(|(name, value)| name.len() + value.len()).sum())?;
    response.headers = headers;
    response.certificate =
        raw_response.extensions().get::<reqwest::tls::TlsInfo>().and_then(|tls| tls.peer_certificate()).map(Arc::from);
    // Bodies are never decompressed, and a 2xx response cannot be classified without its body.
    match response
        .header("content-encoding")
        .filter(|coding| COMPRESSED_ENCODINGS.iter().any(|name| coding.to_lowercase().contains(name)))
    {
        Some(_) if response.is_success() => Err(TransportErrorKind::Unreadable
            .with_message("the response body is compressed despite Accept-Encoding: identity")),
        _ => Ok(()),
    }
}

fn stream_with_limit(response: Response, max_bytes: usize) -> BoxStream<'static, Result<Bytes, TransportError>> {
    let initial_state: (_, usize, Option<SemaphorePermit>) = (response, 0, None);
    let chunks = stream::try_unfold(initial_state, move |(mut response, bytes_read, mut permit)| async move {
        let Some(chunk) = response.chunk().await.map_err(TransportError::from_error)? else { return Ok(None) };
        let bytes_read = bytes_read + chunk.len();
        if bytes_read > max_bytes {
            return Err(TransportErrorKind::Unreadable
                .with_message(format!("the response body exceeds the limit of {} KiB", max_bytes / 1024)));
        }
        if bytes_read > LARGE_BODY_BYTES && permit.is_none() {
            permit = LARGE_BODY_PERMITS.acquire().await.ok();
        }
        Ok(Some((chunk, (response, bytes_read, permit))))
    });
    chunks.boxed()
}

pub async fn read_text(response: Response, max_bytes: usize) -> Result<String, TransportError> {
    let bytes: Vec<_> = stream_with_limit(response, max_bytes).map_ok(Vec::from).try_concat().await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub type Event = sse_stream::Sse;

/// A stream of server-sent events.
pub struct EventStream {
    events: BoxStream<'static, Result<Event, TransportError>>,
    event_count: usize,
}

impl EventStream {
    pub fn new(response: Response) -> Self {
        // The decoder would drop a final event that is not terminated by a blank line.
        let bytes =
            stream_with_limit(response, MAX_RPC_RESPONSE_BYTES).chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
        let convert_error = |error| match error {
            sse_stream::Error::Body(_) => TransportError::from_error(error),
            _ => TransportErrorKind::Unreadable.with_message(format!("the event stream cannot be parsed: {error}")),
        };
        Self { events: SseStream::from_bytes_stream(bytes).map_err(convert_error).boxed(), event_count: 0 }
    }

    pub async fn next_event(&mut self) -> Result<Option<Event>, TransportError> {
        self.event_count += 1;
        if self.event_count > MAX_EVENTS {
            return Err(
                TransportErrorKind::Unreadable.with_message(format!("the stream sent more than {MAX_EVENTS} events"))
            );
        }
        self.events.try_next().await
    }

    /// Waits briefly for the stream to end, because only then can its connection be reused.
    pub async fn drain_events(mut self) {
        let drain = async { while let Ok(Some(_)) = self.next_event().await {} };
        let _ = tokio::time::timeout(Duration::from_millis(5), drain).await;
    }
}
