//! `init` and `completions`.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::Path,
};

use clap::Command;
use clap_complete::Shell;

use super::{console, error::CliError};
use crate::config::{DEFAULT_FILE, SETTINGS_TEMPLATE};

pub fn write_settings_template() -> Result<(), CliError> {
    let write_result = File::create_new(DEFAULT_FILE).and_then(|mut file| file.write_all(SETTINGS_TEMPLATE.as_bytes()));
    write_result.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => format!("{DEFAULT_FILE} already exists, and was not modified").into(),
        _ => CliError::from_write_error(Path::new(DEFAULT_FILE), error),
    })?;
    console::print_stderr(&format!("Wrote {DEFAULT_FILE}; set its `command` or `url`, then use `mcp-authproof run`"));
    Ok(())
}

pub fn print_completions(shell: Shell, mut command: Command) -> Result<(), CliError> {
    let (name, mut script) = (command.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut command, name, &mut script);
    // For bash, clap_complete encodes the hyphen in the program name inconsistently, so no subcommand would match.
    console::print_stdout(&String::from_utf8_lossy(&script).replace("mcp__subcmd__authproof", "mcp__authproof"))
}
