//! Recognizes unregistered secrets by their name, location or entropy.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::{Map, Value};

pub const MASK: &str = "<redacted>";

/// Shorter values would match ordinary text, and are too short to be effective secrets.
pub(super) const MIN_SECRET_LENGTH: usize = 4;

/// A name that ends in one of these holds a secret.
const SECRET_SUFFIXES: [&str; 8] =
    ["secret", "password", "passwd", "passphrase", "token", "key", "credential", "credentials"];
/// These mark a secret only as a whole word.
const SECRET_LAST_WORDS: [&str; 10] =
    ["pass", "pwd", "pw", "pat", "auth", "authorization", "sig", "signature", "dsn", "jwt"];
/// A name such as `TOKEN_URL` describes a secret and does not hold one.
const METADATA_WORDS: [&str; 24] = [
    "url",
    "uri",
    "endpoint",
    "host",
    "type",
    "file",
    "path",
    "dir",
    "id",
    "name",
    "header",
    "method",
    "methods",
    "alg",
    "algorithm",
    "supported",
    "mode",
    "store",
    "backend",
    "provider",
    "ttl",
    "use",
    "issuer",
    "audience",
];
const KEYWORDS: [&str; 5] = ["true", "false", "none", "null", "undefined"];
/// The minimum length of a secret whose name only contains a secret word, as `API_KEY_PROD` does.
const MIN_LIKELY_SECRET_LENGTH: usize = 8;
/// The tool's own test URIs have userinfo before this host, which must stay readable.
const PROBE_HOST_SUFFIX: &str = "elsewhere.invalid";

fn compile_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Splits `snake_case`, `kebab-case` and `camelCase` names into lowercase words.
fn split_words(name: &str) -> Vec<String> {
    let words = name.as_bytes().chunk_by(|left, right| {
        left.is_ascii_alphabetic()
            && right.is_ascii_alphabetic()
            && !(left.is_ascii_lowercase() && right.is_ascii_uppercase())
    });
    let words = words.filter(|word| word[0].is_ascii_alphabetic());
    words.map(|word| String::from_utf8_lossy(word).to_ascii_lowercase()).collect()
}

fn has_secret_suffix(word: &str) -> bool {
    SECRET_SUFFIXES.iter().any(|suffix| word.ends_with(suffix))
}

/// Whether a variable, header, parameter or field called `name` is likely to hold a secret if its value is `value`.
pub fn is_secret(name: &str, value: &str) -> bool {
    let words = split_words(name);
    let Some(last_word) = words.last().map(String::as_str) else { return false };
    if value.len() < MIN_SECRET_LENGTH || KEYWORDS.iter().any(|keyword| value.eq_ignore_ascii_case(keyword)) {
        return false;
    }
    let is_secret_word =
        |word: &String| has_secret_suffix(word.trim_end_matches('s')) || ["pwd", "dsn"].contains(&&**word);
    has_secret_suffix(last_word)
        || SECRET_LAST_WORDS.contains(&last_word)
        || (value.len() >= MIN_LIKELY_SECRET_LENGTH
            && !METADATA_WORDS.contains(&last_word)
            && words.iter().any(is_secret_word))
}

/// The values of secret fields, at any depth.
pub fn find_secret_fields(fields: &Map<String, Value>) -> Vec<String> {
    fn collect_secrets(name: &str, value: &Value, secrets: &mut Vec<String>) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(name, field)| collect_secrets(name, field, secrets)),
            Value::Array(items) => items.iter().for_each(|item| collect_secrets(name, item, secrets)),
            scalar => {
                let text = scalar.as_str().map_or_else(|| scalar.to_string(), String::from);
                secrets.extend(is_secret(name, &text).then_some(text));
            }
        }
    }
    let mut secrets = Vec::new();
    fields.iter().for_each(|(name, value)| collect_secrets(name, value, &mut secrets));
    secrets
}

/// Whether `text` contains a generated identifier: a UUID, or a run that alternates between digits and letters.
pub fn is_random_text(text: &str) -> bool {
    let is_random_run = |run: &[u8]| {
        let get_class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
        let transitions = run.windows(2).filter(|pair| get_class(&pair[0]) != get_class(&pair[1])).count();
        let has_digits_and_letters = run.iter().any(u8::is_ascii_digit) && run.iter().any(u8::is_ascii_alphabetic);
        (has_digits_and_letters && (run.len() >= 20 || (run.len() >= 10 && transitions * 4 >= run.len())))
            || (run.len() >= 16 && transitions * 5 >= run.len() * 2)
    };
    let is_hex = text.len() >= 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_hex || text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()).any(is_random_run)
}

/// Whether a path segment of the target's URL is likely to be a credential.
pub fn is_secret_segment(previous: &str, segment: &str) -> bool {
    let has_long_run = segment.split(|character: char| !character.is_ascii_alphanumeric()).any(|run| run.len() >= 16);
    let follows_secret_name = (["s", "k"].contains(&previous) && segment.len() >= 6) || is_secret(previous, segment);
    has_long_run || is_random_text(segment) || (follows_secret_name && previous != "auth")
}

pub fn redact_userinfo(text: &str) -> Cow<'_, str> {
    static USERINFO: LazyLock<Regex> = LazyLock::new(|| compile_regex(r#"(:\\?/\\?/)[^/\\ "'?#<>]+@([a-zA-Z0-9.-]*)"#));
    if !text.contains('@') {
        return text.into();
    }
    USERINFO.replace_all(text, |captures: &Captures| match &captures[2] {
        host if host.ends_with(PROBE_HOST_SUFFIX) => captures[0].to_owned(),
        host => format!("{}{MASK}@{host}", &captures[1]),
    })
}

/// Redacts each value in `name=value` and `"name": "value"` for which `should_redact(name, value)` is true.
pub fn redact_assignments(text: &str, should_redact: impl Fn(&str, &str) -> bool) -> Cow<'_, str> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r#"([a-zA-Z0-9_.%-]+)(?:=([^ &"'<>,;#?\\]+)|(?:=|\\?" ?: ?)\\?"((?:[^"\\<?]|\\[^"])+))"#)
    });
    replace_values(&ASSIGNMENT, text, should_redact)
}

/// Redacts additional patterns in a log `line`: `name: value`, credentials after a scheme, and random text.
pub fn redact_log_line(line: &str) -> String {
    static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r#"([a-zA-Z0-9_.-]+)['"]? ?(?::|=>?) ?['"]?(?:(?:Bearer|Basic) )?([^ "'<>,;]+)"#)
    });
    static WORD: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"[a-zA-Z0-9_+-]{10,}"));
    // In prose such as "invalid token: expired", the value is an ordinary word.
    let is_prose = |name: &str, value: &str| {
        ["token", "key"].contains(&name) && value.len() < 12 && value.bytes().all(|byte| byte.is_ascii_alphabetic())
    };
    let line = replace_values(&LABELLED, line, |name, value| is_secret(name, value) && !is_prose(name, value));
    WORD.replace_all(&line, |word: &Captures| if is_random_text(&word[0]) { MASK } else { &word[0] }.to_owned()).into()
}

/// The first group of `pattern` is a name, and the last group that matches is its value.
fn replace_values<'a>(pattern: &Regex, text: &'a str, should_redact: impl Fn(&str, &str) -> bool) -> Cow<'a, str> {
    pattern.replace_all(text, |captures: &Captures| match captures.iter().flatten().last() {
        Some(value) if should_redact(&captures[1], value.as_str()) => {
            format!("{}{MASK}", &text[captures.get_match().start()..value.start()])
        }
        _ => captures[0].to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distinguishes_secret_names_from_other_names() {
        let secret_names =
            "GITHUB_TOKEN apiKey DB_PASS DB_PWD SECRET_KEY_BASE API_KEY_PROD SENTRY_DSN x-auth-token KEY2";
        for name in secret_names.split(' ') {
            assert!(is_secret(name, "some-value"), "{name}");
        }
        for name in "TOKEN_URL token_type PATH bypass OLDPWD www-authenticate token_endpoint_auth_method".split(' ') {
            assert!(!is_secret(name, "some-value"), "{name}");
        }
        assert!(!is_secret("access-control-allow-credentials", "true"));
    }

    #[test]
    fn distinguishes_credentials_from_ordinary_path_segments() {
        let credentials =
            ["Zm9vOmJhcjEyMw", "3f2a9c1e-7b4d-4e8a-9c21-0d5e6f7a8b9c", "sk_live_a1B2c3D4e5", "abcdefghijklmnopqr"];
        assert_eq!(credentials.iter().find(|segment| !is_secret_segment("api", segment)), None);
        let ordinary = ["mcp", "v1", "2025-06-18", "company-knowledge-base-v2", "oauth2", "StreamableHttp"];
        assert_eq!(ordinary.iter().find(|segment| is_secret_segment("api", segment)), None);
        assert!(is_secret_segment("s", "hunter2") && is_secret_segment("token", "hunter2"));
    }

    #[test]
    fn redacts_log_line_secrets_and_preserves_message() {
        let cases = [
            ("{ password: 'hunter2', port: 5432 }", "{ password: '<redacted>', port: 5432 }"),
            ("Authorization: Bearer abc.def", "Authorization: Bearer <redacted>"),
            ("loaded ghp_16C7e42F292c6912E7710c838347Ae178B4a", "loaded <redacted>"),
            ("ModuleNotFoundError: No module named 'x'", "ModuleNotFoundError: No module named 'x'"),
            ("invalid token: expired at 2027-01-07T10:00:00Z", "invalid token: expired at 2027-01-07T10:00:00Z"),
        ];
        for (line, expected) in cases {
            assert_eq!(redact_log_line(line), expected);
        }
    }
}
