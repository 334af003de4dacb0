//! Builds and describes the headers that several suites test.

use crate::{http::HttpResponse, redact::SecretMatcher, tokens::UNTRUSTED_HOST};

/// Returns forwarding headers that claim `UNTRUSTED_HOST` as the server's host.
pub fn build_forwarded_host_headers(scheme: &str) -> [(&'static str, String); 2] {
    [("X-Forwarded-Host", UNTRUSTED_HOST.into()), ("Forwarded", format!("host={UNTRUSTED_HOST};proto={scheme}"))]
}

/// Formats the status and the unmodified `WWW-Authenticate` values of `response` for a finding.
pub fn format_challenge_header(response: &HttpResponse) -> String {
    let lines: Vec<_> = response.header_values("www-authenticate").collect();
    format!("{} with WWW-Authenticate: {}", response.status.unwrap_or_default(), lines.join(", "))
}

/// Returns a description of the header or body of `response` that contains one of the secrets of `matcher`.
pub fn find_secret_location(matcher: &SecretMatcher, response: &HttpResponse) -> Option<String> {
    let header = response.headers.iter().find(|(_, value)| matcher.find_first(value).is_some());
    header
        .map(|(name, _)| format!("its {name} header"))
        .or_else(|| matcher.find_first(&response.body).map(|_| "its body".into()))
}
