//! A Markdown page that fits in a GitHub comment and escapes untrusted text.
//!
//! Backslashes do not prevent mentions, issue references and autolinks, which GitHub detects after parsing.
//! Code spans do, so every word that fails `is_plain` is wrapped in one.

use super::messages;
use crate::{
    gate::Exit,
    text::{sanitize_text, truncate_text},
};

/// GitHub's limit is 65,536 characters. This leaves room for the truncation notice.
const MAX_PAGE_BYTES: usize = 65_000;
const MAX_TEXT_CHARS: usize = 1000;

#[derive(Default)]
pub struct MarkdownPage {
    text: String,
    is_full: bool,
}

impl MarkdownPage {
    /// Appends `block` in full or not at all. Once a block exceeds `MAX_PAGE_BYTES`, all later writes are dropped.
    pub fn write_block(&mut self, block: &str) {
        self.write_line(&format!("\n{block}"));
    }

    pub fn write_line(&mut self, line: &str) {
        self.is_full |= self.text.len() + line.len() >= MAX_PAGE_BYTES;
        if !self.is_full {
            self.text += line;
            self.text.push('\n');
        }
    }

    pub fn write_conclusion(&mut self, conclusion: &messages::RunConclusion) {
        let icon = match conclusion.exit {
            Exit::Passed => "✅",
            Exit::Failed => "❌",
            Exit::Usage | Exit::Incomplete => "⚠️",
        };
        let untested_suites = conclusion.untested.as_ref().map(|text| format!("; {text}")).unwrap_or_default();
        self.write_line(&format!("## {icon} MCP authorization: {}{untested_suites}", conclusion.word.to_lowercase()));
        self.write_block(&format!("{}.", messages::capitalize_first(&conclusion.reason)));
    }

    /// Writes `heading` and `items`, or nothing if `items` is empty.
    pub fn write_list(&mut self, heading: &str, items: impl IntoIterator<Item = String>) {
        for (index, item) in items.into_iter().enumerate() {
            if index == 0 {
                self.write_block(&format!("### {heading}\n"));
            }
            self.write_line(&format!("- {item}"));
        }
    }

    pub fn write_table(&mut self, headings: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<String>>) {
        self.write_block(&format!("{}\n|{}", format_table_row(headings), "---|".repeat(headings.len())));
        rows.into_iter().for_each(|cells| self.write_line(&format_table_row(&cells)));
    }

    pub fn finish(mut self) -> String {
        if self.is_full {
            self.text += "\n**Truncated to fit in a comment.** The HTML and JSON reports are complete.\n";
        }
        self.text
    }
}

/// Replaces `|` in `cells` with `¦`, because parsers disagree on escaped pipes in code spans.
fn format_table_row(cells: &[impl AsRef<str>]) -> String {
    cells.iter().fold("|".to_owned(), |row, cell| format!("{row} {} |", cell.as_ref().replace('|', "¦")))
}

pub fn escape_markdown(text: &str) -> String {
    let text = sanitize_text(&truncate_text(text, MAX_TEXT_CHARS));
    let mut markdown = String::new();
    for (is_code, span) in messages::split_code_spans(text.trim()) {
        if is_code {
            push_code(&mut markdown, span);
            continue;
        }
        for piece in span.split_inclusive(' ') {
            let word = piece.trim_end_matches([' ', '.', ',', ';', ':']);
            if is_plain(word) {
                markdown += word;
            } else {
                push_code(&mut markdown, word);
            }
            markdown += &piece[word.len()..];
        }
    }
    markdown
}

fn is_plain(word: &str) -> bool {
    let is_number = word.chars().all(|character| character.is_ascii_digit() || character == '.');
    let is_issue_reference = word.to_lowercase().contains("gh-");
    let is_word = word.chars().all(|character| character.is_alphanumeric() || "-,;'\"()%?…".contains(character));
    (is_number || is_word) && !is_issue_reference && !word.starts_with('-')
}

fn push_code(markdown: &mut String, text: &str) {
    // The backticks of adjacent spans would be parsed as one longer delimiter.
    if markdown.ends_with('`') {
        markdown.push(' ');
    }
    *markdown += &format_code_span(text);
}

pub fn format_code_span(text: &str) -> String {
    let text = sanitize_text(&truncate_text(text, MAX_TEXT_CHARS));
    if text.trim().is_empty() {
        String::new()
    } else if text.contains('`') {
        // A span ends at a backtick sequence as long as its delimiter, so such sequences are split.
        format!("`` {} ``", text.replace("``", "` ` "))
    } else {
        format!("`{text}`")
    }
}

/// Returns a fenced code block. None of `lines` may start with a backtick, so callers prefix a label.
pub fn format_code_block(lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| sanitize_text(&line) + "\n").collect();
    format!("```text\n{lines}```")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_plain_words_and_wraps_the_rest_in_code_spans() {
        assert_eq!(
            escape_markdown("Compare `alg: none` (twice), per OAuth 2.1."),
            "Compare `alg: none` (twice), per OAuth 2.1."
        );
        assert_eq!(escape_markdown("ask @me at www.a.test, #1 or GH-2"), "ask `@me` at `www.a.test`, `#1` or `GH-2`");
        assert_eq!(escape_markdown("a`b"), "`` a`b ``");
    }
}
