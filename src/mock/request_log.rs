//! A bounded log of the requests that reach the mock services.

use std::collections::VecDeque;

use axum::{extract::Request, response::Response};
use http::{
    HeaderMap,
    header::{HOST, USER_AGENT},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::endpoint::Endpoint;

const MAX_ENTRIES: usize = 10_000;
/// The first entries are never evicted, because they explain a failed startup.
const RETAINED_FIRST_ENTRIES: usize = 500;
const MAX_FIELD_LENGTH: usize = 256;

/// The component that handled a logged request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestHandler {
    Issuer(Endpoint),
    Upstream,
    /// The intercepting proxy opened a tunnel to the mock services. Each request in it has its own entry.
    Tunnel,
    /// The intercepting proxy forwarded the request or tunnel to its real destination.
    Forwarded,
    /// The TLS handshake did not finish, so there is no method, path or status.
    TlsFailure,
    /// No mock service has this path.
    NotFound,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoggedRequest {
    pub received_at: Instant,
    pub host: String,
    pub method: String,
    /// Has no query, and `***` replaces each segment that may be a credential.
    pub path: String,
    pub handler: RequestHandler,
    /// `None` if the connection was closed without a response.
    pub status: Option<u16>,
    /// The `error` code of the mock issuer's response.
    pub oauth_error: Option<&'static str>,
    pub is_from_tool: bool,
    /// Whether the request arrived through the intercepting proxy.
    pub is_proxied: bool,
}

impl LoggedRequest {
    /// An entry for `request` that has no response yet. `proxied_host` is its destination, if it is proxied.
    pub(super) fn new(request: &Request, proxied_host: Option<&str>) -> LoggedRequest {
        let segments =
            request.uri().path().split('/').map(|segment| if may_be_secret(segment) { "***" } else { segment });
        LoggedRequest {
            received_at: Instant::now(),
            host: truncate_field(&proxied_host.map_or_else(|| get_host_header(request), String::from)),
            method: truncate_field(request.method().as_str()),
            path: truncate_field(&segments.collect::<Vec<_>>().join("/")),
            handler: RequestHandler::NotFound,
            status: None,
            oauth_error: None,
            is_from_tool: is_from_tool(request.headers()),
            is_proxied: proxied_host.is_some(),
        }
    }
}

/// A response extension that closes the connection instead of sending the response.
#[derive(Clone)]
pub struct CloseConnection;

/// A response extension with the OAuth `error` code.
#[derive(Clone)]
pub struct OAuthErrorCode(pub &'static str);

pub const INVALID_CLIENT: &str = "invalid_client";

/// Totals over every entry, including evicted ones. Excludes the tool's own requests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RequestCounts {
    pub metadata_fetches: usize,
    pub key_fetches: usize,
    /// Requests to the introspection, token-info and userinfo endpoints.
    pub introspections: usize,
    pub token_requests: usize,
    pub rejected_client_authentications: usize,
    /// TLS handshakes that did not finish, usually because the mock CA is not trusted.
    pub tls_failures: usize,
    /// Tunnels and requests that the intercepting proxy received and did not forward.
    pub proxied_requests: usize,
}

impl RequestCounts {
    fn add_entry(&mut self, entry: &LoggedRequest) {
        match entry.handler {
            RequestHandler::Issuer(Endpoint::Metadata) => self.metadata_fetches += 1,
            RequestHandler::Issuer(Endpoint::Keys | Endpoint::PemKeys) => self.key_fetches += 1,
            RequestHandler::Issuer(Endpoint::Token) => self.token_requests += 1,
            RequestHandler::Issuer(endpoint) if endpoint.validates_token() => self.introspections += 1,
            RequestHandler::TlsFailure => self.tls_failures += 1,
            _ => {}
        }
        self.rejected_client_authentications += usize::from(entry.oauth_error == Some(INVALID_CLIENT));
        self.proxied_requests += usize::from(entry.is_proxied && entry.handler != RequestHandler::Forwarded);
    }
}

#[derive(Default)]
pub struct RequestLog(Mutex<(VecDeque<LoggedRequest>, RequestCounts)>);

impl RequestLog {
    /// Completes `entry` from `response`, records it, and returns `response`.
    pub fn record_response(&self, entry: LoggedRequest, handler: RequestHandler, response: Response) -> Response {
        let extensions = response.extensions();
        self.record_entry(LoggedRequest {
            handler,
            status: extensions.get::<CloseConnection>().is_none().then(|| response.status().as_u16()),
            oauth_error: extensions.get::<OAuthErrorCode>().map(|code| code.0),
            // A gateway forwards the tool's User-Agent, and the tool itself never calls the mock upstream.
            is_from_tool: entry.is_from_tool && handler != RequestHandler::Upstream,
            ..entry
        });
        response
    }

    pub fn record_tls_failure(&self, host: &str) {
        self.record_entry(LoggedRequest {
            received_at: Instant::now(),
            host: truncate_field(host),
            method: String::new(),
            path: String::new(),
            handler: RequestHandler::TlsFailure,
            status: None,
            oauth_error: None,
            is_from_tool: false,
            is_proxied: false,
        });
    }

    fn record_entry(&self, entry: LoggedRequest) {
        let (entries, counts) = &mut *self.0.lock();
        if !entry.is_from_tool {
            counts.add_entry(&entry);
        }
        if entries.len() == MAX_ENTRIES {
            entries.remove(RETAINED_FIRST_ENTRIES);
        }
        entries.push_back(entry);
    }

    pub fn list_requests(&self) -> Vec<LoggedRequest> {
        self.0.lock().0.iter().cloned().collect()
    }

    pub fn counts(&self) -> RequestCounts {
        self.0.lock().1
    }
}

pub fn is_from_tool(headers: &HeaderMap) -> bool {
    headers.get(USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"mcp-authproof"))
}

pub fn get_host_header(request: &Request) -> String {
    request.headers().get(HOST).map(|host| String::from_utf8_lossy(host.as_bytes()).into_owned()).unwrap_or_default()
}

/// Whether a path `segment` is too long for a name, or is long and has a digit.
fn may_be_secret(segment: &str) -> bool {
    segment.len() > 32 || segment.len() >= 16 && segment.contains(|character: char| character.is_ascii_digit())
}

fn truncate_field(text: &str) -> String {
    text.chars().take(MAX_FIELD_LENGTH).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_log_retains_first_entries_last_entries_and_counts() {
        let log = RequestLog::default();
        (0..MAX_ENTRIES + 5).for_each(|index| log.record_tls_failure(&index.to_string()));
        let entries = log.list_requests();
        assert_eq!((entries.len(), log.counts().tls_failures), (MAX_ENTRIES, MAX_ENTRIES + 5));
        assert_eq!([&entries[0].host, &entries[MAX_ENTRIES - 1].host], ["0", "10004"]);
    }
}
