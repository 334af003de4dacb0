use std::{fs::File, io::Read, process::Stdio, thread};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{ChildGuard, CommandOutput, FAULT, PROGRAM, TestDirectory};

fn build_launch_command(directory: &TestDirectory, options: &str, script: &str) -> std::process::Command {
    let mut command = directory.build_command(&format!("run {options} -- sh -c"));
    command.args([script, PROGRAM]);
    command
}

#[test]
fn signal_terminates_all_child_processes() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let directory = TestDirectory::new();
        assert!(std::process::Command::new("mkfifo").arg(directory.path("alive")).status().unwrap().success());
        let mut command =
            build_launch_command(&directory, "", "trap '' INT TERM HUP; exec >alive; sleep 20 && echo outlived & wait");
        let mut tool = ChildGuard(command.stdout(Stdio::null()).spawn().unwrap());
        // `open` blocks until the script opens the FIFO; reading blocks until every writer has exited.
        let mut alive = File::open(directory.path("alive")).unwrap();
        kill(Pid::from_raw(tool.0.id().cast_signed()), signal).unwrap();
        assert_eq!(tool.0.wait().unwrap().code(), Some(130));
        let mut pipe_output = String::new();
        alive.read_to_string(&mut pipe_output).unwrap();
        assert_eq!(pipe_output, "", "{signal}");
    }
}

#[test]
fn interrupt_lets_the_server_handle_sigterm() {
    let directory = TestDirectory::new();
    assert!(std::process::Command::new("mkfifo").arg(directory.path("ready")).status().unwrap().success());
    let script = "trap 'sleep 0.5; echo stopped > handled; exit' TERM; : > ready; sleep 20 & wait";
    let mut tool = ChildGuard(build_launch_command(&directory, "", script).stdout(Stdio::null()).spawn().unwrap());
    directory.read("ready");
    kill(Pid::from_raw(tool.0.id().cast_signed()), Signal::SIGINT).unwrap();
    assert_eq!(tool.0.wait().unwrap().code(), Some(130));
    assert_eq!(directory.read("handled"), "stopped\n");
}

#[test]
fn early_exit_shows_redacted_server_output() {
    let directory = TestDirectory::new();
    let script = "echo \"starting with $AUTHPROOF_CLIENT_SECRET $DB_PASSWORD $API_KEY\"; exit 7";
    let mut command = build_launch_command(&directory, "--env API_KEY=given-value --intercept", script);
    let output = CommandOutput::from_command(command.env("DB_PASSWORD", "inherited-value")).assert_exit_code(3);
    output
        .assert_output_contains("exit status: 7")
        .assert_output_contains("starting with <redacted> <redacted> <redacted>");
}

#[test]
fn startup_timeout_mentions_stdio() {
    CommandOutput::from_command(&mut build_launch_command(&TestDirectory::new(), "--startup-timeout 0.2", "cat"))
        .assert_exit_code(3)
        .assert_output_contains("stdio");
}

#[test]
fn tests_server_after_its_wrapper_exits() {
    CommandOutput::from_command(&mut build_launch_command(
        &TestDirectory::new(),
        "--check token.good",
        "\"$0\" reference-server &",
    ))
    .assert_exit_code(0);
}

#[test]
fn concurrent_runs_do_not_interfere() {
    let directory = TestDirectory::new();
    thread::scope(|scope| {
        for (faults, code) in [(String::new(), 0), (format!("--fault {FAULT}"), 1), (String::new(), 0)] {
            let directory = &directory;
            scope.spawn(move || {
                directory.run(&format!("run --suite audience -- SELF reference-server {faults}")).assert_exit_code(code)
            });
        }
    });
}
