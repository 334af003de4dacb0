use std::process::Stdio;

use crate::{CHECK, FAULT, TestDirectory};

#[test]
fn demo_passes_without_fault_and_fails_with_one() {
    let directory = TestDirectory::new();
    let output = directory.run("demo").assert_exit_code(0);
    assert!(output.stderr.is_empty() && !output.stdout.contains('\x1b'));
    directory
        .run(&format!("demo --suite audience --fault {FAULT}"))
        .assert_exit_code(1)
        .assert_output_contains(&format!("FAIL  high  {CHECK}"));
    directory.run("demo --list-faults").assert_exit_code(0).assert_output_contains(FAULT);
}

#[test]
fn skipped_check_selected_by_id_exits_3() {
    TestDirectory::new()
        .run("demo --check transport.certificate")
        .assert_exit_code(3)
        .assert_output_contains("selected by name");
}

#[test]
fn saved_run_renders_identical_reports() {
    let directory = TestDirectory::new();
    let formats = ["human", "json", "junit", "sarif", "markdown", "html"];
    let reports = formats.map(|format| format!("--report {format}=out/{format}")).join(" ");
    directory.run(&format!("demo --check {CHECK} --fault {FAULT} {reports}")).assert_exit_code(1);
    for format in formats {
        let rendered = directory
            .run(&format!("report out/json --format {format}"))
            .assert_exit_code(0)
            .assert_output_contains(CHECK);
        assert_eq!(rendered.stdout, directory.read(&format!("out/{format}")), "{format}");
    }
}

#[test]
fn comparing_two_runs_fails_on_a_regression() {
    let directory = TestDirectory::new();
    directory.run(&format!("demo --check {CHECK} --report json=runs/1.json")).assert_exit_code(0);
    directory
        .run(&format!("demo --check {CHECK} --report json=runs/2.json --fault {FAULT} --name other"))
        .assert_exit_code(1);
    directory.run("compare runs --changes").assert_exit_code(1).assert_output_contains(CHECK);
    directory
        .run("compare runs/2.json runs/1.json --changes --format markdown")
        .assert_exit_code(0)
        .assert_output_contains(CHECK);
    directory.run("compare runs/1.json --changes").assert_exit_code(2).assert_output_contains("two runs");
}

#[test]
fn every_listed_check_can_be_explained() {
    let directory = TestDirectory::new();
    for check in directory.run("list --suite expiry --format json").assert_exit_code(0).parse_json().as_array().unwrap()
    {
        let get_field = |field: &str| check[field].as_str().unwrap();
        directory
            .run(&format!("explain {}", get_field("id")))
            .assert_exit_code(0)
            .assert_output_contains(get_field("remedy"));
    }
    directory.run("list").assert_exit_code(0).assert_output_contains(CHECK);
}

#[test]
fn closed_pipe_does_not_affect_exit_code_or_files() {
    let directory = TestDirectory::new();
    for (command_line, code) in
        [(format!("demo --check {CHECK} --fault {FAULT} --report json=a"), 1), ("completions zsh".into(), 0)]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = directory.build_command(&command_line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(code), Vec::new()));
    }
    assert!(directory.read("a").contains(CHECK));
}

#[test]
fn settings_file_is_read_and_never_overwritten() {
    let directory = TestDirectory::new();
    directory.run("init").assert_exit_code(0);
    let settings = format!(
        "check = '{CHECK}'\n[target.bad]\ncommand = ['{}', 'reference-server', '--fault={FAULT}']",
        crate::PROGRAM
    );
    directory.write("authproof.toml", &(directory.read("authproof.toml") + &settings));
    directory.run("init").assert_exit_code(2).assert_output_contains("already exists");
    let run = directory.run("run --target bad --format json").assert_exit_code(1).parse_json();
    assert_eq!((run["target"]["name"].as_str(), run["results"].as_array().unwrap().len()), (Some("bad"), 1));
}

#[cfg(unix)]
#[test]
fn bash_completes_subcommand_options() {
    let directory = TestDirectory::new();
    directory.write("script", &directory.run("completions bash").assert_exit_code(0).stdout);
    let complete = r#". "$0"; COMP_WORDS=(mcp-authproof run --inter); COMP_CWORD=2
        _mcp__authproof mcp-authproof --inter run; echo "${COMPREPLY[@]}""#;
    let mut bash = std::process::Command::new("bash");
    crate::CommandOutput::from_command(bash.arg("-c").arg(complete).arg(directory.path("script")))
        .assert_output_contains("--intercept");
}
