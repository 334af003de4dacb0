//! Finds and redacts a run's secrets, including encoded copies.

mod encodings;
mod finder;
mod shapes;

use std::{
    collections::BTreeSet,
    ops::{Bound, Range},
};

use parking_lot::Mutex;
use percent_encoding::percent_decode_str;

use self::shapes::{MIN_SECRET_LENGTH, is_secret_segment, redact_assignments, redact_log_line, redact_userinfo};
use crate::syntax::uri::RawUri;

pub use finder::SecretMatcher;
pub use shapes::{MASK, find_secret_fields, is_random_text, is_secret};
/// The lengths at which a secret's prefix is recognized at the end of a truncated text.
const TRUNCATED_PREFIX_LENGTHS: Range<usize> = 6..64;
/// The start of a JWT's payload segment, which identifies JWTs that were not registered as secrets.
const JWT_PAYLOAD_MARKER: &str = ".eyJ";

/// Query parameters whose values are ordinary words, which must stay readable outside the URL.
const DESCRIPTIVE_PARAMETERS: [&str; 8] =
    ["transport", "transporttype", "tools", "toolsets", "features", "format", "mode", "version"];

/// All secrets collected during a run.
#[derive(Debug, Default)]
pub struct Secrets {
    values: Mutex<BTreeSet<String>>,
    /// Names and values from the target's query. Such a value is redacted after its name, regardless of its length.
    query_pairs: Mutex<BTreeSet<(String, String)>>,
}

impl Secrets {
    pub fn add(&self, secret: &str) {
        if secret.len() >= MIN_SECRET_LENGTH {
            self.values.lock().insert(secret.into());
        }
    }

    /// Adds the parts of an endpoint's URL that may be credentials: query values and random path segments.
    pub fn add_from_url(&self, url: &str) {
        let Some(uri) = RawUri::parse(url) else { return };
        let add_encoded = |value: &str| {
            self.add(value);
            self.add(&percent_decode_str(value).decode_utf8_lossy());
        };
        let segments: Vec<_> = uri.path.split('/').collect();
        for pair in segments.windows(2).filter(|pair| is_secret_segment(pair[0], pair[1])) {
            add_encoded(pair[1]);
            // One audience variant drops the last character of the path.
            self.add(&pair[1][..pair[1].floor_char_boundary(pair[1].len() - 1)]);
        }
        for parameter in uri.query.into_iter().flat_map(|query| query.split('&')) {
            let (name, value) = parameter.split_once('=').unwrap_or(("", parameter));
            let is_descriptive = DESCRIPTIVE_PARAMETERS.contains(&name.to_ascii_lowercase().as_str());
            if is_secret(name, value) || (value.len() >= 6 && !is_descriptive) {
                add_encoded(value);
            }
            self.query_pairs.lock().insert((name.into(), value.into()));
        }
    }

    pub fn contains(&self, secret: &str) -> bool {
        self.values.lock().contains(secret)
    }

    pub fn build_redactor(&self) -> Redactor {
        let known_secrets = self.values.lock().clone();
        Redactor {
            matcher: SecretMatcher::new(known_secrets.iter().map(String::as_str).chain([JWT_PAYLOAD_MARKER])),
            known_secrets,
            query_pairs: self.query_pairs.lock().clone(),
        }
    }
}

pub struct Redactor {
    query_pairs: BTreeSet<(String, String)>,
    matcher: SecretMatcher,
    known_secrets: BTreeSet<String>,
}

impl Redactor {
    /// Redacts known secrets, userinfo in URLs, and the values of secret parameters and fields.
    pub fn redact_text(&self, text: &str) -> String {
        let is_query_pair = |name: &str, value: &str| {
            // Punctuation may follow a URL in a message.
            let value = value.trim_end_matches([':', ')', '.']);
            self.query_pairs.iter().any(|pair| pair.0 == name && pair.1.starts_with(value))
        };
        let text = self.redact_known_secrets(text);
        redact_assignments(&redact_userinfo(&text), |name, value| is_secret(name, value) || is_query_pair(name, value))
            .into()
    }

    /// Like `redact_text`, with additional heuristics for a `line` of server output.
    pub fn redact_output_line(&self, line: &str) -> String {
        redact_log_line(&self.redact_text(line))
    }

    fn redact_known_secrets(&self, text: &str) -> String {
        let mut spans: Vec<_> = self.matcher.find_all(text).into_iter().map(|secret_match| secret_match.span).collect();
        spans.extend(
            text.match_indices('…')
                .filter_map(|(ellipsis_index, _)| self.find_truncated_secret(&text[..ellipsis_index])),
        );
        spans.sort_by_key(|span| span.start);
        let mut redacted = String::new();
        let mut copied_length = 0;
        for span in spans {
            if span.end <= copied_length {
                continue;
            }
            // Adjacent token characters belong to the secret: the other JWT segments, or a truncated chunk.
            let is_token_character = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
            if span.start >= copied_length {
                redacted.push_str(text[copied_length..span.start].trim_end_matches(is_token_character));
                redacted.push_str(MASK);
            }
            copied_length = text.len() - text[span.end..].trim_start_matches(is_token_character).len();
        }
        redacted + &text[copied_length..]
    }

    /// Returns the range of the longest suffix of `text` that is a prefix of a known secret.
    fn find_truncated_secret(&self, text: &str) -> Option<Range<usize>> {
        let is_secret_prefix = |start: &usize| {
            let Some(suffix) = text.get(*start..) else { return false };
            let next = self.known_secrets.range::<str, _>((Bound::Included(suffix), Bound::Unbounded)).next();
            next.is_some_and(|secret| secret.starts_with(suffix))
        };
        TRUNCATED_PREFIX_LENGTHS
            .rev()
            .filter_map(|length| text.len().checked_sub(length))
            .find(is_secret_prefix)
            .map(|start| start..text.len())
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::*;
    use proptest::{collection::vec, proptest};

    use super::*;
    use crate::property_testing::build_config;

    fn build_redactor(secret: &str) -> Redactor {
        let secrets = Secrets::default();
        secrets.add(secret);
        secrets.build_redactor()
    }

    #[test]
    fn preserves_text_around_secret() {
        assert_eq!(
            build_redactor("p@ss word").redact_text("GET /?a=p%40ss+word&b=1 p@ss word!"),
            "GET /?a=<redacted>&b=1 <redacted>!"
        );
        assert_eq!(build_redactor("hunter22").redact_text("nothing here, é"), "nothing here, é");
    }

    #[test]
    fn redacts_unregistered_jwt() {
        assert_eq!(
            build_redactor("other").redact_text("saw eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2ln today"),
            "saw <redacted> today"
        );
    }

    #[test]
    fn redacts_secret_in_nested_encodings() {
        let hex = |text: &str| text.bytes().map(|byte| format!("{byte:02X}")).collect::<String>();
        let encodings: [&dyn Fn(&str) -> String; 13] = [
            &|text| text.into(),
            &|text| BASE64_STANDARD.encode(text),
            &|text| BASE64_URL_SAFE_NO_PAD.encode(text),
            &hex,
            &|text| text.bytes().map(|byte| format!("%{byte:02x}")).collect(),
            &|text| text.bytes().map(|byte| format!("\\x{byte:02x}")).collect(),
            &|text| text.bytes().map(|byte| format!("&#{byte};")).collect(),
            &|text| text.bytes().map(|byte| format!("&#x{byte:X};")).collect(),
            &|text| text.bytes().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" "),
            &|text| format!("{:?}", text.as_bytes()),
            &|text| text.bytes().flat_map(|byte| [byte.into(), '\0']).collect(),
            &|text| text.bytes().map(|byte| format!("\\u{{{byte:x}}}")).collect(),
            &|text| text.bytes().map(|byte| format!("\\u{byte:04x}")).collect(),
        ];
        let layers = vec((0..encodings.len(), "u{0,3}"), 2);
        proptest!(build_config(500), |(secret in "[A-Za-z0-9]{12,89}", layers in layers)| {
            let encode = |text: String, (index, user): &(usize, String)| encodings[*index](&format!("{user}:{text}"));
            let encoded = layers.iter().fold(secret.clone(), encode);
            let redacted = build_redactor(&secret).redact_text(&format!("before \"{encoded}\" after"));
            assert!(redacted.starts_with("before \"") && redacted.ends_with("\" after"), "{redacted}");
            assert!(redacted.contains(MASK) && !redacted.contains(&encoded[encoded.len() - 12..]), "{redacted}");
        });
    }

    #[test]
    fn redacts_truncated_secret() {
        let secret = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGH";
        assert_eq!(build_redactor(secret).redact_text(&format!("token {}…", &secret[..25])), "token <redacted>…");
    }

    #[test]
    fn redacts_partially_escaped_short_secret() {
        let redactor = build_redactor("a/B+c \"é\"&<d>");
        for copy in ["a/B%2Bc%20%22%C3%A9%22&<d>", r#"a\/B+c \"\u00e9\"\u0026<d>"#, "a/b+c &quot;é&quot;&amp;&lt;d&gt;"]
        {
            assert_eq!(redactor.redact_text(&format!("({copy})")), "(<redacted>)", "{copy}");
        }
        assert_eq!(redactor.redact_text("saw a/B+c \"é… there"), "saw <redacted>… there");
    }

    #[test]
    fn matches_repetitive_secret_once() {
        let secret = "a".repeat(50_000);
        assert_eq!(SecretMatcher::new([secret.as_str()]).find_all(&secret).len(), 1);
    }

    #[test]
    fn redacts_unregistered_secrets_by_pattern() {
        let cases = [
            ("postgres://app:p@ss@db/x", "postgres://<redacted>@db/x"),
            ("https://h/cb?api_key=abcd1234&page=2", "https://h/cb?api_key=<redacted>&page=2"),
            (r#"{"password":"a b c d","user":"ann"}"#, r#"{"password":"<redacted>","user":"ann"}"#),
            (r#"{"url":"https://h/?token=abcd"}"#, r#"{"url":"https://h/?token=<redacted>"}"#),
        ];
        for (text, expected) in cases {
            assert_eq!(build_redactor("other").redact_text(text), expected);
        }
        for text in ["?access_token=<token>", "https://h:1@elsewhere.invalid/", r#"error="invalid_token""#] {
            assert_eq!(build_redactor("other").redact_text(text), text);
        }
    }

    #[test]
    fn redacts_credentials_in_target_url() {
        let (secrets, url) = (Secrets::default(), "https://h/s/hunter2/mcp?v=1&config=eyJhIjoxfQ%3D%3D");
        secrets.add_from_url(url);
        assert_eq!(
            secrets.build_redactor().redact_text(url),
            "https://h/s/<redacted>/mcp?v=<redacted>&config=<redacted>"
        );
    }
}
