//! The `{variable}` templates and `*` patterns in profiles.

use std::sync::LazyLock;

use aws_lc_rs::digest;
use regex::{Captures, Regex};
use serde_json::{Map, Value};

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([a-z_]+)(:string)?\}").expect("the pattern is valid"));

/// The variables that `Variables::with_subject` sets.
pub const SUBJECT_VARIABLES: [&str; 4] = ["sub", "email", "user_number", "user_uuid"];

#[derive(Clone, Default)]
pub struct Variables(Map<String, Value>);

impl Variables {
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Variables {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    pub fn with_claims(mut self, claims: &Map<String, Value>) -> Variables {
        self.0.extend(claims.clone());
        self
    }

    /// Sets `sub`, and the user's other identifiers, which are the same in every run.
    pub fn with_subject(self, subject: &str) -> Variables {
        let hash = digest::digest(&digest::SHA256, subject.as_bytes());
        let (bytes, digits) = (hash.as_ref(), hex::encode(hash));
        let uuid = format!(
            "{}-{}-4{}-8{}-{}",
            &digits[..8],
            &digits[8..12],
            &digits[12..15],
            &digits[15..18],
            &digits[18..30]
        );
        self.with("sub", subject)
            .with("email", format!("{subject}@example.com"))
            .with("user_number", u32::from_be_bytes([1, bytes[0], bytes[1], bytes[2]]))
            .with("user_uuid", uuid)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// Substitutes the variables in `template`. A string that is one placeholder gets the variable's JSON type,
    /// unless it ends in `:string`. A field or item that needs an unset variable is omitted.
    pub fn render(&self, template: &Value) -> Option<Value> {
        match template {
            Value::String(text) => match PLACEHOLDER.captures(text) {
                Some(captures) if captures[0] == *text && captures.get(2).is_none() => self.get(&captures[1]).cloned(),
                _ => self.render_text(text).map(Value::from),
            },
            Value::Array(items) => Some(items.iter().filter_map(|item| self.render(item)).collect()),
            Value::Object(fields) => Some(self.render_fields(fields).into()),
            other => Some(other.clone()),
        }
    }

    pub fn render_fields(&self, fields: &Map<String, Value>) -> Map<String, Value> {
        fields.iter().filter_map(|(name, template)| Some((name.clone(), self.render(template)?))).collect()
    }

    pub fn render_text(&self, text: &str) -> Option<String> {
        let mut is_complete = true;
        let rendered = PLACEHOLDER.replace_all(text, |captures: &Captures| {
            let value = self.get(&captures[1]);
            is_complete &= value.is_some();
            value.map(format_value).unwrap_or_default()
        });
        is_complete.then(|| rendered.into_owned())
    }
}

/// Formats `value` without quotes. An array is comma-separated.
pub fn format_value(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(format_value).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

pub fn uses_any_variable(template: &Value, names: &[&str]) -> bool {
    PLACEHOLDER.captures_iter(&template.to_string()).any(|captures| names.contains(&&captures[1]))
}

/// Whether `text` matches `pattern`, in which `*` matches any string.
pub fn matches_pattern(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |text, part| Some(text.split_once(part)?.1))).is_some()
}
