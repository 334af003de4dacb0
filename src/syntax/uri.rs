//! Parses URIs without normalization, because URL libraries repair the faults that the checks must detect.

use std::{fmt, net::IpAddr};

/// The parts of an absolute `scheme://host…` URI, unchanged.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RawUri<'a> {
    pub scheme: &'a str,
    pub user: Option<&'a str>,
    pub host: &'a str,
    pub port: Option<&'a str>,
    pub path: &'a str,
    pub query: Option<&'a str>,
    pub fragment: Option<&'a str>,
}

fn split_at_delimiter(text: &str, delimiter: char) -> (&str, Option<&str>) {
    text.split_once(delimiter).map_or((text, None), |(before, after)| (before, Some(after)))
}

impl<'a> RawUri<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        if text.contains(|character: char| {
            character.is_whitespace() || character.is_control() || "\\\"<>".contains(character)
        }) {
            return None;
        }
        let (scheme, rest) = text.split_once("://")?;
        let (rest, fragment) = split_at_delimiter(rest, '#');
        let (rest, query) = split_at_delimiter(rest, '?');
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user, address) = authority.rsplit_once('@').map_or((None, authority), |(user, rest)| (Some(user), rest));
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !address.ends_with(']') => (host, Some(port)),
            _ => (address, None),
        };
        let is_well_formed = scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.chars().all(|character| character.is_ascii_alphanumeric() || "+-.".contains(character))
            && !host.is_empty()
            && port.is_none_or(|port| port.bytes().all(|digit| digit.is_ascii_digit()));
        is_well_formed.then_some(Self { scheme, user, host, port, path, query, fragment })
    }

    /// Like `parse`, but accepts only the `http` and `https` schemes.
    pub fn parse_http(text: &'a str) -> Option<Self> {
        Self::parse(text).filter(|uri| uri.is_https() || uri.scheme.eq_ignore_ascii_case("http"))
    }

    pub fn is_https(&self) -> bool {
        self.scheme.eq_ignore_ascii_case("https")
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.host.trim_matches(['[', ']']).to_ascii_lowercase();
        host == "localhost"
            || host.ends_with(".localhost")
            || host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
    }

    /// Whether the URI uses HTTPS, or HTTP on a loopback host.
    pub fn is_secure(&self) -> bool {
        self.is_https() || (self.scheme.eq_ignore_ascii_case("http") && self.is_loopback())
    }

    pub fn port_or_default(&self) -> &'a str {
        self.port.filter(|port| !port.is_empty()).unwrap_or(if self.is_https() { "443" } else { "80" })
    }

    /// Scheme, host and port, as written.
    pub fn origin(&self) -> String {
        Self { user: None, path: "", query: None, fragment: None, ..*self }.to_string()
    }

    /// Host and port, in the format of a `Host` header.
    pub fn address(&self) -> String {
        self.port.map_or(self.host.into(), |port| format!("{}:{port}", self.host))
    }

    pub fn has_same_origin(&self, other: &RawUri) -> bool {
        self.scheme.eq_ignore_ascii_case(other.scheme)
            && self.host.eq_ignore_ascii_case(other.host)
            && self.port_or_default() == other.port_or_default()
    }

    /// The path, or an empty string if the path is `/`.
    pub fn significant_path(&self) -> &'a str {
        if self.path == "/" { "" } else { self.path }
    }

    /// Whether the URIs differ at most in the case of scheme and host, a default port and trailing slashes.
    pub fn is_equivalent_to(&self, other: &RawUri) -> bool {
        self.has_same_origin(other)
            && self.path.trim_end_matches('/') == other.path.trim_end_matches('/')
            && (self.user, self.query, self.fragment) == (other.user, other.query, other.fragment)
    }

    /// Compares this resource identifier with `endpoint`. Ignores a fragment, and a query if `endpoint` has none,
    /// because those are separate faults.
    pub fn match_endpoint(&self, endpoint: &RawUri) -> UriMatch {
        let (path, endpoint_path) = (self.significant_path(), endpoint.significant_path());
        let is_path_prefix = endpoint_path
            .strip_prefix(path)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || path.ends_with('/'));
        if !self.has_same_origin(endpoint) || self.user.is_some() || !is_path_prefix {
            UriMatch::Different
        } else if self.origin() != endpoint.origin() {
            UriMatch::Equivalent
        } else if path != endpoint_path || (endpoint.query.is_some() && self.query != endpoint.query) {
            UriMatch::Broader
        } else {
            UriMatch::Identical
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum UriMatch {
    Identical,
    /// The origins are equivalent, but differ in case or in an explicit default port.
    Equivalent,
    /// The origin or a parent path, which the official clients accept.
    Broader,
    Different,
}

impl fmt::Display for RawUri<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}://", self.scheme)?;
        self.user.map_or(Ok(()), |user| write!(formatter, "{user}@"))?;
        write!(formatter, "{}{}", self.address(), self.path)?;
        self.query.map_or(Ok(()), |query| write!(formatter, "?{query}"))?;
        self.fragment.map_or(Ok(()), |fragment| write!(formatter, "#{fragment}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::proptest;

    use super::*;
    use crate::property_testing::{build_config, concat_fragments};

    #[test]
    fn rejects_uris_that_url_libraries_repair() {
        for text in
            ["h.test:8080/mcp", "/mcp", "https:h/mcp", " https://h", "https://h\\mcp", "https:///mcp", "https://h:x/"]
        {
            assert_eq!(RawUri::parse(text), None, "{text}");
        }
    }

    #[test]
    fn classifies_resource_against_endpoint() {
        use UriMatch::*;
        let cases = [
            ("https://h/a/mcp", "https://h/a/mcp", Identical),
            ("https://h/", "https://h", Identical),
            ("https://h", "https://h/a/mcp", Broader),
            ("https://h/a", "https://h/a/mcp", Broader),
            ("https://h/mcp", "https://h/mcp/", Broader),
            ("https://h/mcp", "https://h/mcp?t=1", Broader),
            ("https://H/mcp", "https://h/mcp", Equivalent),
            ("https://h:443/mcp", "https://h/mcp", Equivalent),
            ("https://h/mcp/", "https://h/mcp", Different),
            ("https://h/mc", "https://h/mcp", Different),
            ("https://h/MCP", "https://h/mcp", Different),
            ("http://h/mcp", "https://h/mcp", Different),
            ("https://h:8443/mcp", "https://h/mcp", Different),
        ];
        for (resource, endpoint, expected) in cases {
            let uri_match = RawUri::parse(resource).unwrap().match_endpoint(&RawUri::parse(endpoint).unwrap());
            assert_eq!(uri_match, expected, "{resource} for {endpoint}");
        }
    }

    #[test]
    fn treats_http_as_secure_only_on_loopback() {
        let is_secure = |text| RawUri::parse(text).unwrap().is_secure();
        assert!(["http://localhost:1", "http://127.9.9.9", "http://[::1]:2/x", "HTTPS://h"].into_iter().all(is_secure));
        assert!(!["http://h", "http://localhost.h", "http://127.0.0.1@h", "http://0.0.0.0"].into_iter().any(is_secure));
    }

    const FRAGMENTS: &[&str] = &["H", "h", ":", "1", "/", "?", "#", "@", "[", "]", ".", "é", "%2e"];

    proptest! {
        #![proptest_config(build_config(10_000))]

        #[test]
        fn round_trips_parsed_uris(rest in concat_fragments(FRAGMENTS, 8)) {
            let text = format!("hTTp://{rest}");
            if let Some(uri) = RawUri::parse(&text) {
                assert_eq!(uri.to_string(), text);
                assert!(uri.user.is_some() || uri.match_endpoint(&uri) == UriMatch::Identical);
            }
        }
    }
}
