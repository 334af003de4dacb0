//! Outputs never overwrite an input or another output, and a failed start removes earlier reports.

use crate::{CommandOutput, TestDirectory, start_disconnecting_server};

fn create_directory_with_run() -> (TestDirectory, String) {
    let directory = TestDirectory::new();
    directory.run("demo --check token.good --report json=run.json").assert_exit_code(0);
    let saved_run = directory.read("run.json");
    (directory, saved_run)
}

#[test]
fn rejects_an_output_that_is_an_input() {
    let (directory, saved_run) = create_directory_with_run();
    std::fs::hard_link(directory.path("run.json"), directory.path("linked")).unwrap();
    let command_lines = [
        "report run.json --report html=run.json",
        "report run.json --report html=linked",
        "compare run.json run.json --report html=./run.json",
        "compare . --report html=run.json",
        "run --report html=run.json -- node run.json",
        "run --keys run.json --write-baseline run.json -- node",
    ];
    for command_line in command_lines {
        directory.run(command_line).assert_exit_code(2).assert_output_contains("is an input");
        assert_eq!([directory.read("run.json"), directory.read("linked")], [saved_run.as_str(); 2], "{command_line}");
    }
    directory.run("report run.json --report html=run.json --unknown").assert_exit_code(2);
    assert_eq!(directory.read("run.json"), saved_run);
}

#[test]
fn rejects_two_outputs_at_one_path() {
    let (directory, _) = create_directory_with_run();
    for second_path in ["./a", "new/../a"] {
        directory
            .run(&format!("report run.json --report json=a --report html={second_path}"))
            .assert_exit_code(2)
            .assert_output_contains("written twice");
    }
}

#[test]
fn failed_start_removes_earlier_reports() {
    let directory = TestDirectory::new();
    let cases = [
        ("", "run --unknown --report junit=junit.xml"),
        ("", "run --suite unknown --report=junit=junit.xml -- node"),
        ("", "run --report junit=junit.xml -- no-such-program"),
        ("strict = 'yes'\nreport = 'junit=junit.xml'", "run"),
        ("url = unquoted\n[target.a]\nreport = { junit = 'junit.xml' }", "run --target a"),
    ];
    for (settings, command_line) in cases {
        directory.write("authproof.toml", settings);
        directory.write("junit.xml", "<testsuites/>");
        directory.run(command_line).assert_exit_code(2);
        assert!(!directory.path("junit.xml").exists(), "{command_line}");
    }
}

#[cfg(unix)]
#[test]
fn failed_write_leaves_the_baseline_intact() {
    let (directory, baseline) = (TestDirectory::new(), "# Ours\nversion = 1\n");
    directory.write("b.toml", baseline);
    // With a file size limit of zero, every write fails as on a full disk.
    let script =
        "trap '' XFSZ; ulimit -f 0; exec \"$0\" run \"$1\" --check challenge.anonymous --write-baseline b.toml";
    let (_issuer, variables) = directory.start_mock_services("--listen 127.0.0.1:0");
    let (_server, url) = directory.start_reference_server(&variables, "--fault open");
    let mut command = std::process::Command::new("sh");
    CommandOutput::from_command(command.args(["-c", script, crate::PROGRAM, &url]).current_dir(directory.path("")))
        .assert_exit_code(2)
        .assert_output_contains("cannot write b.toml");
    assert_eq!(directory.read("b.toml"), baseline);
}

#[cfg(unix)]
#[test]
fn replacement_keeps_symbolic_links_and_permissions() {
    use std::{fs, os::unix::fs::PermissionsExt};

    let (directory, saved_run) = create_directory_with_run();
    directory.write("private.json", "");
    fs::set_permissions(directory.path("private.json"), fs::Permissions::from_mode(0o600)).unwrap();
    std::os::unix::fs::symlink("private.json", directory.path("link.json")).unwrap();
    directory.run("report run.json --report json=link.json").assert_exit_code(0);
    assert_eq!(directory.read("private.json"), saved_run);
    assert_eq!(directory.path("private.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[cfg(unix)]
#[test]
fn expands_the_home_directory_in_paths() {
    let directory = TestDirectory::new();
    directory.write("authproof.toml", "report = 'json=~/run.json'");
    CommandOutput::from_command(
        directory.build_command(&format!("run {}", start_disconnecting_server())).env("HOME", directory.path("home")),
    )
    .assert_exit_code(3);
    assert!(directory.path("home/run.json").exists() && !directory.path("~").exists());
}

#[test]
fn rejects_a_misplaced_setting_and_an_unknown_placeholder() {
    let directory = TestDirectory::new();
    directory
        .run("run --env KEYS={jwks_url} -- SELF reference-server")
        .assert_exit_code(2)
        .assert_output_contains("did you mean {jwks_uri}");
    directory.write("authproof.toml", "[env]\nA = 'b'\nstrict = true");
    directory
        .run("run -- SELF reference-server")
        .assert_exit_code(2)
        .assert_output_contains("line 3: `strict` is a setting");
}
