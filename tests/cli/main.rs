//! End-to-end tests of the built binary.

mod attach;
mod audit;
mod bad_input;
mod baseline;
mod batch;
mod misbehaving_servers;
#[cfg(unix)]
mod outbound;
mod output_files;
#[cfg(unix)]
mod processes;
mod providers;
mod rate_limits;
mod release;
mod reports;
mod secrets;
mod snapshots;
mod user_data;
mod verdicts;

use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
};

use serde_json::Value;
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_mcp-authproof");
const CHECK: &str = "audience.other-service";
const FAULT: &str = "no-audience-check";

/// An empty working directory, which is also the user's state directory.
struct TestDirectory(TempDir);

struct CommandOutput {
    exit_code: i32,
    stdout: String,
    stderr: String,
}

/// A process that is killed when the test ends.
struct ChildGuard(Child);

impl Drop for ChildGuard {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl TestDirectory {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// Splits `command_line` at whitespace and replaces `SELF` with `PROGRAM`.
    fn build_command(&self, command_line: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(command_line.split_whitespace().map(|word| if word == "SELF" { PROGRAM } else { word }));
        command.current_dir(&self.0).env("XDG_STATE_HOME", self.0.path()).env("LOCALAPPDATA", self.0.path());
        command
    }

    fn run(&self, command_line: &str) -> CommandOutput {
        CommandOutput::from_command(&mut self.build_command(command_line))
    }

    /// Starts `serve`, and returns the variables that it prints.
    fn start_mock_services(&self, options: &str) -> (ChildGuard, Vec<(String, String)>) {
        let mut command = self.build_command(&format!("serve {options}"));
        let mut mock = ChildGuard(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let mut variables = Vec::new();
        for line in BufReader::new(mock.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap) {
            let (name, value) = line.split_once('=').unwrap();
            variables.push((name.to_owned(), value.to_owned()));
            if name == "MCP_CONFORMANCE_AUTH_SERVER_URL" {
                break;
            }
        }
        (mock, variables)
    }

    /// Starts the reference server, and returns its URL.
    fn start_reference_server(&self, variables: &[(String, String)], options: &str) -> (ChildGuard, String) {
        let mut command = self.build_command(&format!("reference-server {options}"));
        let mut server = ChildGuard(command.envs(variables.to_vec()).stdout(Stdio::piped()).spawn().unwrap());
        let url = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        (server, url)
    }
}

impl CommandOutput {
    fn from_command(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let decode_utf8 = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            exit_code: output.status.code().unwrap(),
            stdout: decode_utf8(output.stdout),
            stderr: decode_utf8(output.stderr),
        }
    }

    #[track_caller]
    fn assert_exit_code(self, expected: i32) -> Self {
        assert_eq!(self.exit_code, expected, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn assert_output_contains(self, expected: &str) -> Self {
        assert!(
            self.stdout.contains(expected) || self.stderr.contains(expected),
            "expected {expected:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// Starts a server that closes every connection without a response, and returns its URL.
fn start_disconnecting_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(drop));
    url
}
