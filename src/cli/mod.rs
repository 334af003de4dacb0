//! The command line: arguments, progress and printing.

mod batch;
mod catalog;
mod console;
pub mod demo;
mod earlier_reports;
mod error;
mod files;
#[cfg(test)]
mod generated_docs;
#[cfg(test)]
mod login_tests;
mod mock_services;
mod options;
mod output;
mod progress;
mod run;
mod saved_run;
mod setup;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use self::error::CliError;
use crate::{engine::RunError, gate::Exit};

const EXIT_CODES_HELP: &str = "Exit codes: 0 nothing failed, 1 something failed, 2 usage error, 3 incomplete.";

#[derive(Parser)]
#[command(name = "mcp-authproof", version, about, after_help = EXIT_CODES_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Test a server: launch it, attach to it, or audit it
    #[command(after_help = run::EXAMPLES)]
    Run(Box<run::Arguments>),
    /// Test the reference server, with or without injected faults
    Demo(demo::Arguments),
    /// List the suites and their checks
    List(catalog::ListArguments),
    /// Show what a check sends, which requirement it tests, and how to fix a finding
    Explain {
        /// An id that `list` shows, such as audience.other-service
        #[arg(value_name = "CHECK_ID")]
        id: String,
    },
    /// Render a saved run again
    Report(saved_run::ReportArguments),
    /// Compare saved runs; for two runs of one server, show what changed
    Compare(saved_run::CompareArguments),
    /// Run only the mock services, and print the environment variables that a server needs
    Serve(mock_services::ServeArguments),
    /// Print a valid token, or a check's invalid token, for a server that trusts a running `serve`
    Token(mock_services::TokenArguments),
    /// Write a commented authproof.toml
    Init,
    /// Print the completion script for a shell
    Completions { shell: Shell },
    /// Serve the reference server, configured by the AUTHPROOF_* environment variables
    #[command(hide = true)]
    ReferenceServer {
        #[arg(long, value_name = "NAME")]
        fault: Vec<String>,
    },
}

pub fn main() -> ExitCode {
    let stale_reports = earlier_reports::StaleReports::from_command_line();
    match Arguments::try_parse().map(|arguments| execute_command(arguments.command)) {
        Ok(Ok(exit)) => exit.into(),
        Ok(Err(error)) => {
            stale_reports.remove_files();
            RunError::from(error).into_exit_code(console::print_stderr)
        }
        Err(error) => {
            // `--help` and `--version` are errors too, and print to standard output.
            if error.use_stderr() {
                stale_reports.remove_files();
            }
            error.exit()
        }
    }
}

fn execute_command(command: Command) -> Result<Exit, CliError> {
    let to_exit = |result: Result<(), CliError>| result.map(|()| Exit::Passed);
    match command {
        Command::Run(arguments) => run::execute_run_command(*arguments),
        Command::Demo(arguments) => demo::execute_demo(&arguments),
        Command::List(arguments) => to_exit(catalog::list_checks(&arguments)),
        Command::Explain { id } => to_exit(catalog::explain_check(&id)),
        Command::Report(arguments) => to_exit(saved_run::render_saved_run(&arguments)),
        Command::Compare(arguments) => saved_run::compare_saved_runs(&arguments),
        Command::Serve(arguments) => mock_services::serve_mock_services(&arguments),
        Command::Token(arguments) => mock_services::print_token(&arguments),
        Command::Init => to_exit(setup::write_settings_template()),
        Command::Completions { shell } => to_exit(setup::print_completions(shell, Arguments::command())),
        Command::ReferenceServer { fault } => demo::serve_reference_server(&fault),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_declared_consistently() {
        Arguments::command().debug_assert();
    }
}
