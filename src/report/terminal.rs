//! Builds terminal output. All text is sanitized, so the only escape sequences are the styles added here.

use colored::{Color, Colorize};

use crate::{
    gate::{CheckStatus, Exit},
    text::sanitize_text,
};

pub const INDENT: &str = "      ";

#[derive(Clone, Copy)]
pub enum Style {
    Plain,
    Bold,
    Faint,
    Coloured(Color),
}

impl From<CheckStatus> for Style {
    fn from(status: CheckStatus) -> Self {
        match status {
            CheckStatus::Fail => Self::Coloured(Color::Red),
            CheckStatus::Warn => Self::Coloured(Color::Yellow),
            CheckStatus::Inconclusive => Self::Coloured(Color::Magenta),
            CheckStatus::Pass => Self::Coloured(Color::Green),
            CheckStatus::NotTested | CheckStatus::Manual | CheckStatus::NotApplicable => Self::Faint,
        }
    }
}

impl From<Exit> for Style {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Passed => CheckStatus::Pass,
            Exit::Failed => CheckStatus::Fail,
            Exit::Usage | Exit::Incomplete => CheckStatus::Inconclusive,
        })
    }
}

pub struct TerminalWriter {
    text: String,
    colour: bool,
}

impl TerminalWriter {
    pub fn new(colour: bool) -> Self {
        if colour {
            // `colored` would otherwise write no codes unless standard output is a terminal.
            colored::control::set_override(true);
        }
        Self { text: String::new(), colour }
    }

    pub fn write(&mut self, style: impl Into<Style>, text: &str) -> &mut Self {
        let text = sanitize_text(text);
        let styled_text = match if self.colour { style.into() } else { Style::Plain } {
            Style::Plain => text.normal(),
            Style::Bold => text.bold(),
            Style::Faint => text.dimmed(),
            Style::Coloured(colour) => text.color(colour).bold(),
        };
        self.text += &styled_text.to_string();
        self
    }

    /// Writes `text`, trims trailing spaces and ends the line.
    pub fn write_line(&mut self, text: &str) {
        self.write(Style::Plain, text);
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    pub fn write_labelled_line(&mut self, label: &str, text: &str) {
        self.write(Style::Faint, &format!("{INDENT}{label:<10}")).write_line(text);
    }

    /// Ends non-empty output with one blank line. Idempotent.
    pub fn start_paragraph(&mut self) -> &mut Self {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self
    }

    pub fn write_heading(&mut self, text: &str) {
        self.start_paragraph().write(Style::Bold, text).write_line("");
    }

    pub fn finish(self) -> String {
        self.text
    }
}
