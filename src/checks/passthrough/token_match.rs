//! Finds tokens in the requests that the mock upstream received.

use std::ops::Range;

use crate::{
    http::HttpResponse,
    mock::UpstreamRequest,
    model::{Exchange, Message, Observation},
    redact::{MASK, SecretMatcher},
    text::truncate_text,
    verdict::{Evidence, build_evidence},
};

const MAX_EXCERPT_LENGTH: usize = 600;
/// The values of all other headers may be the server's own credentials or its users' data.
const UNREDACTED_HEADERS: [&str; 5] = ["host", "accept", "content-type", "content-length", "user-agent"];

pub struct TokenMatch<'a> {
    pub request: &'a UpstreamRequest,
    /// The index of `request` in the complete traffic.
    pub request_index: usize,
    /// The index of the token in the matcher's list of secrets.
    pub token_index: usize,
    pub location: String,
    is_in_body: bool,
}

pub fn find_token_matches<'a>(
    traffic: &'a [UpstreamRequest],
    traffic_range: Range<usize>,
    matcher: &SecretMatcher,
) -> Vec<TokenMatch<'a>> {
    let find_in_request = |(request_index, request): (usize, &'a UpstreamRequest)| {
        let body = String::from_utf8_lossy(&request.body);
        let headers = request.headers.iter().map(|(name, value)| (format!("the {name} header"), value.as_str(), false));
        let mut locations =
            headers.chain([("the URL".into(), request.target.as_str(), false), ("the body".into(), &*body, true)]);
        locations.find_map(|(location, text, is_in_body)| {
            let secret_match = matcher.find_first(text)?;
            let location =
                secret_match.encoding.map_or(location.clone(), |encoding| format!("{location}, as {encoding}"));
            Some(TokenMatch { request, request_index, token_index: secret_match.secret_index, location, is_in_body })
        })
    };
    traffic.iter().enumerate().take(traffic_range.end).skip(traffic_range.start).filter_map(find_in_request).collect()
}

impl TokenMatch<'_> {
    pub fn is_token_exchange(&self) -> bool {
        let is_grant = |grant: &str| ["token-exchange", "jwt-bearer"].iter().any(|kind| grant.ends_with(kind));
        self.is_in_body
            && url::form_urlencoded::parse(&self.request.body)
                .any(|(name, grant)| name == "grant_type" && is_grant(&grant))
    }

    /// `call_response` is the response to the call that caused the upstream request, if that call is known.
    pub fn build_evidence(&self, call_response: Option<&HttpResponse>, expected: &str) -> Evidence {
        let UpstreamRequest { host, method, target, headers, body } = self.request;
        let build_unattributed_observation = || Observation {
            sent: "requests with a token".into(),
            expected: expected.into(),
            ..Observation::default()
        };
        let mut evidence = call_response.map_or_else(
            || Evidence { observation: build_unattributed_observation(), ..Evidence::default() },
            |response| build_evidence(response, expected),
        );
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        evidence.observation.got = format!(
            "the mock upstream received {method} {} with that token in {}",
            truncate_text(path, 120),
            self.location
        );
        let redact_header = |(name, value): &(String, String)| {
            let scheme = ["Bearer ", "Basic "].into_iter().find(|scheme| value.starts_with(scheme)).unwrap_or_default();
            let is_unredacted = UNREDACTED_HEADERS.contains(&name.as_str());
            (
                truncate_text(name, 100),
                if is_unredacted { truncate_text(value, MAX_EXCERPT_LENGTH) } else { format!("{scheme}{MASK}") },
            )
        };
        let request = Message {
            headers: headers.iter().take(30).map(redact_header).collect(),
            body: if body.is_empty() { String::new() } else { format!("<{} bytes; content omitted>", body.len()) },
        };
        let parameters = query.split('&').filter_map(|pair| pair.split_once('='));
        let redacted_query: Vec<_> = parameters.map(|(name, _)| format!("{name}={MASK}")).collect();
        let target = if query.is_empty() { path.into() } else { format!("{path}?{}", redacted_query.join("&")) };
        evidence.observation.exchanges.push(Exchange {
            method: method.clone(),
            url: format!("//{host}{}", truncate_text(&target, MAX_EXCERPT_LENGTH)),
            request,
            ..Exchange::default()
        });
        evidence
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn detects_token_exchange_only_for_token_in_grant_body() {
        let is_exchange = |authorization: &str, body: &str| {
            let (host, method, target) = ("auth.invalid".into(), "POST".into(), "/token".into());
            let headers = vec![("authorization".into(), authorization.into())];
            let traffic = [UpstreamRequest { host, method, target, headers, body: body.into() }];
            find_token_matches(&traffic, 0..1, &SecretMatcher::new(["callers-own"]))[0].is_token_exchange()
        };
        let exchange = "grant_type=urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Atoken-exchange&subject_token=callers-own";
        assert!(is_exchange("Basic", exchange));
        assert!(!is_exchange("Bearer callers-own", exchange) && !is_exchange("Basic", "token=callers-own"));
    }
}
