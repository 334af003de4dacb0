//! Reads a request into memory, within limits.

use std::{io::Read, time::Duration};

use axum::body::Body;
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::{header::CONTENT_ENCODING, request::Parts};
use http_body_util::BodyExt;
use tokio::time::timeout;

const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_READ_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq, Eq)]
pub struct UpstreamRequest {
    /// The real host, when the request was intercepted.
    pub host: String,
    pub method: String,
    /// The path and query, as sent.
    pub target: String,
    pub headers: Vec<(String, String)>,
    /// The body after gzip or deflate decoding, truncated to 1 MiB.
    pub body: Vec<u8>,
}

impl UpstreamRequest {
    /// The method, host and path.
    pub fn route(&self) -> String {
        format!("{} {}{}", self.method, self.host, self.target.split('?').next().unwrap_or_default())
    }

    pub(super) fn size_bytes(&self) -> usize {
        let header_size = |(name, value): &(String, String)| size_of::<(String, String)>() + name.len() + value.len();
        let header_bytes: usize = self.headers.iter().map(header_size).sum();
        self.host.len() + self.method.len() + self.target.len() + header_bytes + self.body.len()
    }
}

/// Returns the captured request, and whether its body was completely read and decoded.
pub async fn capture_request(host: &str, head: &Parts, body: &mut Body) -> (UpstreamRequest, bool) {
    let mut bytes = Vec::new();
    let mut is_complete =
        timeout(BODY_READ_TIMEOUT, read_to_limit(body, &mut bytes)).await.is_ok() && bytes.len() <= MAX_BODY_BYTES;
    if let Some(coding) = head.headers.get(CONTENT_ENCODING).filter(|_| !bytes.is_empty()) {
        is_complete &= decode_content(&coding.as_bytes().to_ascii_lowercase(), &mut bytes);
    }
    is_complete &= bytes.len() <= MAX_BODY_BYTES;
    bytes.truncate(MAX_BODY_BYTES);
    bytes.shrink_to_fit();
    let to_lossy_string = |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let request = UpstreamRequest {
        host: host.to_owned(),
        method: head.method.to_string(),
        target: head.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
        headers: head.headers.iter().map(|(name, value)| (name.to_string(), to_lossy_string(value))).collect(),
        body: bytes,
    };
    (request, is_complete)
}

async fn read_to_limit(body: &mut Body, bytes: &mut Vec<u8>) {
    while bytes.len() <= MAX_BODY_BYTES
        && let Some(Ok(frame)) = body.frame().await
    {
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
    }
}

/// Discards the rest of `body`, because many clients do not read the response until they have sent everything.
pub async fn drain_body(mut body: Body) {
    let _ = timeout(BODY_READ_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}

/// Decodes `bytes` in place according to `coding`, keeping partial output. Returns whether decoding succeeded.
fn decode_content(coding: &[u8], bytes: &mut Vec<u8>) -> bool {
    let encoded = bytes.as_slice();
    let decoder: Box<dyn Read> = match coding {
        b"" | b"identity" => return true,
        b"gzip" | b"x-gzip" => Box::new(MultiGzDecoder::new(encoded)),
        // `deflate` is sent both with and without its zlib header, whose low bits name method 8.
        b"deflate" if encoded.first().is_some_and(|byte| byte & 0x0f == 8) => Box::new(ZlibDecoder::new(encoded)),
        b"deflate" => Box::new(DeflateDecoder::new(encoded)),
        _ => return false,
    };
    let mut output = Vec::new();
    let is_decoded = decoder.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut output).is_ok();
    if is_decoded || !output.is_empty() {
        *bytes = output;
    }
    is_decoded
}
