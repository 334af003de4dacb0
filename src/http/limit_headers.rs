//! Parses `Retry-After` and the `RateLimit` headers.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::response::HttpResponse;

/// A larger reset value is a Unix time, and one that is larger by a factor of 1,000 is in milliseconds.
const MIN_UNIX_SECONDS: f64 = 1e9;
/// Keeps the arithmetic on instants from overflowing.
const MAX_DELAY: Duration = Duration::from_secs(365 * 24 * 3600);
/// Applies if a server reports the remaining requests without a reset time.
const DEFAULT_RESET_DELAY: Duration = Duration::from_secs(1);
const HEADER_PREFIXES: [&str; 3] = ["ratelimit-", "x-ratelimit-", "x-rate-limit-"];

/// The state of a rate limit's current window.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quota {
    pub limit: Option<usize>,
    pub remaining: usize,
    pub reset_delay: Duration,
}

pub fn parse_retry_after(response: &HttpResponse) -> Option<Duration> {
    parse_delay(response.header("retry-after")?, response)
}

/// Returns the quota with the fewest remaining requests, if the response reports several.
pub fn parse_quota(response: &HttpResponse) -> Option<Quota> {
    let build_quota = |limit: Option<&str>, remaining: Option<&str>, reset: Option<&str>| {
        let reset_delay = reset.and_then(|reset| parse_delay(reset, response)).or_else(|| parse_retry_after(response));
        Some(Quota {
            limit: limit.and_then(parse_count),
            remaining: parse_count(remaining?)?,
            reset_delay: reset_delay.unwrap_or(DEFAULT_RESET_DELAY),
        })
    };
    let mut quotas = Vec::from(HEADER_PREFIXES.map(|prefix| {
        let [limit, remaining, reset] =
            ["limit", "remaining", "reset"].map(|name| response.header(&format!("{prefix}{name}")));
        build_quota(limit, remaining, reset)
    }));
    for value in response.header_values("ratelimit") {
        let [limit, remaining, reset] = ["limit", "remaining", "reset"].map(|name| find_parameter(value, name));
        quotas.push(build_quota(limit, remaining, reset));
        quotas.extend(value.split(',').map(|item| {
            let mut policies = response.header_values("ratelimit-policy").flat_map(|policies| policies.split(','));
            let policy = policies.find(|policy| get_policy_name(policy) == get_policy_name(item));
            let limit = policy.and_then(|policy| find_parameter(policy, "q"));
            build_quota(limit, find_parameter(item, "r"), find_parameter(item, "t"))
        }));
    }
    quotas.into_iter().flatten().min_by_key(|quota| (quota.remaining, std::cmp::Reverse(quota.reset_delay)))
}

fn get_policy_name(item: &str) -> Option<&str> {
    item.split(';').next().map(str::trim)
}

fn find_parameter<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.split([',', ';']).find_map(|parameter| parameter.trim().strip_prefix(name)?.strip_prefix('='))
}

/// Ignores the policies that may follow the number, as in `100, 100;w=60`.
fn parse_count(text: &str) -> Option<usize> {
    text.split([',', ';']).next()?.trim().parse().ok()
}

/// Parses seconds, a Unix time or a date. A time is compared with `Date`, since the server's clock may differ.
fn parse_delay(text: &str, response: &HttpResponse) -> Option<Duration> {
    let text = text.trim();
    let time = match text.parse::<f64>() {
        Ok(seconds) if seconds < MIN_UNIX_SECONDS => {
            return Some(Duration::try_from_secs_f64(seconds).ok()?.min(MAX_DELAY));
        }
        Ok(number) => {
            let seconds = if number < MIN_UNIX_SECONDS * 1000.0 { number } else { number / 1000.0 };
            UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?)?
        }
        Err(_) => {
            httpdate::parse_http_date(text).ok().or_else(|| text.parse::<jiff::Timestamp>().ok()?.try_into().ok())?
        }
    };
    let server_time = response.header("date").and_then(|date| httpdate::parse_http_date(date).ok());
    Some(time.duration_since(server_time.unwrap_or_else(SystemTime::now)).unwrap_or_default().min(MAX_DELAY))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::http::request::HttpRequest;

    /// Unix time 1,700,000,000.
    const DATE: &str = "Tue, 14 Nov 2023 22:13:20 GMT";

    fn build_response(lines: &str) -> HttpResponse {
        let headers = lines.lines().filter_map(|line| line.split_once(": ")).chain([("date", DATE)]);
        HttpResponse {
            headers: headers.map(|(name, value)| (name.into(), value.into())).collect(),
            ..HttpResponse::pending(HttpRequest::get("http://127.0.0.1/").into(), true)
        }
    }

    #[test]
    fn parses_each_form_of_quota() {
        let expected = Quota { limit: Some(100), remaining: 7, reset_delay: Duration::from_secs(30) };
        for lines in [
            "ratelimit-limit: 100, 100;w=60\nratelimit-remaining: 7\nratelimit-reset: 30",
            "x-ratelimit-limit: 100\nx-ratelimit-remaining: 7\nx-ratelimit-reset: 30",
            "x-ratelimit-limit: 100\nx-ratelimit-remaining: 7\nx-ratelimit-reset: 1700000030",
            "x-ratelimit-limit: 100\nx-ratelimit-remaining: 7\nx-ratelimit-reset: 1700000030000",
            "x-rate-limit-limit: 100\nx-rate-limit-remaining: 7\nx-rate-limit-reset: 2023-11-14T22:13:50Z",
            "ratelimit: limit=100, remaining=7, reset=30",
            "ratelimit: \"day\";r=900;t=5000, \"min\"; r=7; t=30\nratelimit-policy: \"day\";q=1000, \"min\";q=100;w=60",
        ] {
            assert_eq!(parse_quota(&build_response(lines)), Some(expected), "{lines}");
        }
        for lines in ["", "ratelimit-limit: 100", "x-ratelimit-remaining: -1", "ratelimit: r"] {
            assert_eq!(parse_quota(&build_response(lines)), None, "{lines}");
        }
    }

    #[test]
    fn parses_retry_after_as_seconds_or_date() {
        for (value, expected) in [
            ("30", Some(Duration::from_secs(30))),
            ("Tue, 14 Nov 2023 22:13:50 GMT", Some(Duration::from_secs(30))),
            ("Tue, 14 Nov 2023 22:13:00 GMT", Some(Duration::ZERO)),
            ("999999999", Some(MAX_DELAY)),
            ("1e300", None),
            ("NaN", None),
            ("-1", None),
        ] {
            assert_eq!(parse_retry_after(&build_response(&format!("retry-after: {value}"))), expected, "{value}");
        }
    }
}
