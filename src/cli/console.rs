//! Writes the requested output to standard output, and all other messages to standard error.

use std::{
    env,
    io::{self, ErrorKind, IsTerminal, Write},
};

use super::error::CliError;
use crate::text::sanitize_text;

/// Ignores a broken pipe, which occurs when a reader such as `head` exits early.
pub fn print_stdout(text: &str) -> Result<(), CliError> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(CliError::WriteStdout(error)),
        _ => Ok(()),
    }
}

pub fn print_stderr(line: &str) {
    // A failure to write to standard error cannot be reported.
    let _ = writeln!(io::stderr(), "{}", sanitize_text(line));
}

pub fn prompt_for_login(url: &str) {
    print_stderr("Log in at this URL, in a browser on this machine:");
    print_stderr(url);
    if io::stderr().is_terminal() {
        // A text-mode browser would block. If no browser opens, the user can open the printed URL.
        let url = url.to_owned();
        std::thread::spawn(move || webbrowser::open(&url));
    }
}

pub fn is_colour_enabled() -> bool {
    io::stdout().is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
}
