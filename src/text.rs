//! Text helpers, including sanitization of untrusted text for every report format.

use serde_json::Value;

/// Escapes `text` into one line that no terminal, XML parser or CI runner interprets. Idempotent.
pub fn sanitize_text(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escaping(character) {
            line.extend(character.escape_default());
            continue;
        }
        // GitHub, Azure and TeamCity read `##[`, `##vso[` and `##teamcity[` anywhere in a line.
        if character == '[' && line.trim_end_matches(char::is_alphabetic).ends_with("##") {
            line.push(' ');
        }
        line.push(character);
    }
    // GitHub reads `::command::` at the start of a line.
    if line.trim_start().starts_with("::") {
        line.insert(0, '\\');
    }
    line
}

fn needs_escaping(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Returns the first `max_chars` characters of `text`, with an ellipsis if it is longer.
pub fn truncate_text(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The first 64 bits of the SHA-256 hash of `text`, in hexadecimal.
pub fn compute_digest(text: &str) -> String {
    hex::encode(&aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, text.as_bytes()).as_ref()[..8])
}

/// Applies `rewrite` to every string in `value`, including field names.
pub fn map_strings(value: &mut Value, rewrite: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = rewrite(text),
        Value::Array(items) => items.iter_mut().for_each(|item| map_strings(item, rewrite)),
        Value::Object(fields) => {
            for (name, mut field) in std::mem::take(fields) {
                map_strings(&mut field, rewrite);
                fields.insert(rewrite(&name), field);
            }
        }
        _ => {}
    }
}

/// Returns the entry of `known_names` most similar to `input`, if its Jaro-Winkler similarity exceeds 0.75.
pub fn suggest_name<'a>(input: &str, known_names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    known_names
        .into_iter()
        .map(|name| (strsim::jaro_winkler(input, name), name))
        .filter(|(similarity, _)| *similarity > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use proptest::proptest;

    use super::*;
    use crate::property_testing::{build_config, concat_fragments};

    #[test]
    fn escapes_terminal_and_ci_commands() {
        assert_eq!(sanitize_text("a\x1b[2J\nb\u{202e}"), "a\\u{1b}[2J\\nb\\u{202e}");
        assert_eq!(sanitize_text(" ::error::x"), "\\ ::error::x");
        assert_eq!(sanitize_text("x ##vso[task.complete] ##[error]"), "x ##vso [task.complete] ## [error]");
        assert_eq!(sanitize_text("http://[::1]/é"), "http://[::1]/é");
    }

    const FRAGMENTS: &[&str] = &["#", "##", "[", ":", "::", " ", "\n", "\r", "\0", "vso", "\u{ffff}", "\u{9b}", "é"];

    proptest! {
        #![proptest_config(build_config(4000))]

        #[test]
        fn sanitizing_is_safe_and_idempotent(text in concat_fragments(FRAGMENTS, 8)) {
            let line = sanitize_text(&text);
            assert!(!line.contains(needs_escaping), "{line:?}");
            assert!(!line.contains("##[") && !line.contains("##vso["), "{line:?}");
            assert!(!line.trim_start().starts_with("::"), "{line:?}");
            assert_eq!(sanitize_text(&line), line);
        }
    }
}
