//! Formats an HTTP exchange as a transcript, and as a curl command that reproduces it.

use crate::model::{Exchange, Message, TOKEN_PLACEHOLDER};

/// Every line starts with a marker, as in `curl -v`, so server-controlled text never starts a line.
pub fn format_transcript(exchange: &Exchange) -> Vec<String> {
    let mut lines = vec![format!("> {} {}", exchange.method, exchange.url)];
    lines.extend(format_message_lines('>', &exchange.request));
    if let Some(token) = &exchange.token {
        lines.push(format!("* {TOKEN_PLACEHOLDER}: {}", token.description));
        lines.extend(token.header.iter().map(|header| format!("* header {header}")));
        lines.extend(token.claims.iter().map(|claims| format!("* claims {claims}")));
    }
    lines.extend(exchange.status.map(|status| format!("< {status}")));
    lines.extend(format_message_lines('<', &exchange.response));
    lines.extend(exchange.error.iter().map(|error| format!("* {error}")));
    lines
}

fn format_message_lines(marker: char, message: &Message) -> impl Iterator<Item = String> {
    let headers = message.headers.iter().map(move |(name, value)| format!("{marker} {name}: {value}"));
    headers.chain((!message.body.is_empty()).then(|| format!("{marker} {}", message.body)))
}

/// Returns a POSIX shell command that reads the token from `$TOKEN`.
pub fn format_curl_command(exchange: &Exchange) -> String {
    let mut line = format!(
        "curl -i --globoff -X {} --url {}",
        quote_shell_word(&exchange.method),
        quote_shell_word(&exchange.url)
    );
    // Omit Content-Length: curl computes it, and `$TOKEN` can change the body's length.
    for (name, value) in
        exchange.request.headers.iter().filter(|(name, _)| !name.eq_ignore_ascii_case("content-length"))
    {
        // curl drops `Name:`, and sends an empty header for `Name;`.
        let header = if value.is_empty() { format!("{name};") } else { format!("{name}: {value}") };
        line += &format!(" -H {}", quote_shell_word(&header));
    }
    if !exchange.request.body.is_empty() {
        line += &format!(" --data-raw {}", quote_shell_word(&exchange.request.body));
    }
    line
}

fn quote_shell_word(word: &str) -> String {
    if word.is_empty() {
        return "''".into();
    }
    let quote_literal = |text: &str| match text.bytes().all(|byte| byte.is_ascii_uppercase()) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    };
    word.split(TOKEN_PLACEHOLDER).map(quote_literal).collect::<Vec<_>>().join("\"$TOKEN\"")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::test_fixtures::build_exchange;

    #[test]
    fn curl_command_reads_token_from_variable() {
        let expected = r#"curl -i --globoff -X POST --url 'http://127.0.0.1:3000/mcp' -H 'authorization: Bearer '"$TOKEN" --data-raw '{"method":"tools/list"}'"#;
        assert_eq!(format_curl_command(&build_exchange()), expected);
    }

    #[cfg(unix)]
    #[test]
    fn quoted_words_round_trip_through_shell() {
        use crate::property_testing::{build_config, concat_fragments};

        const FRAGMENTS: &[&str] =
            &["'", "\"", "$(echo x)", "`echo x`", "$HOME", "\\", " ", ";", "*", "!", "A", "é", "<token>"];
        let word_lists = proptest::collection::vec(concat_fragments(FRAGMENTS, 4), 1..100);
        proptest::proptest!(build_config(10), |(words in word_lists)| assert_shell_round_trip(&words));
    }

    #[cfg(unix)]
    fn assert_shell_round_trip(words: &[String]) {
        let arguments: Vec<_> = words.iter().map(|word| quote_shell_word(word)).collect();
        let script = format!("printf '%s\\n' {}", arguments.join(" "));
        let output = std::process::Command::new("sh").args(["-c", &script]).env("TOKEN", "t *").output().unwrap();
        let expected: String = words.iter().map(|word| word.replace("<token>", "t *") + "\n").collect();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
    }
}
