use crate::{CHECK, FAULT, TestDirectory, start_disconnecting_server};

#[test]
fn baseline_accepts_finding_until_fixed_or_expired() {
    let directory = TestDirectory::new();
    let run = |options: &str, fault: &str| {
        directory.run(&format!("run --suite audience --algorithm ES256 {options} -- SELF reference-server {fault}"))
    };
    let fault = format!("--fault {FAULT}");
    run("", &fault).assert_exit_code(1);
    run("--baseline b.toml --write-baseline b.toml", &fault).assert_exit_code(0);
    let edited = directory.read("b.toml").replace("Known when the baseline was written.", "Planned for March");
    directory.write("b.toml", &edited);
    run("--write-baseline b.toml", &fault).assert_exit_code(0);
    run("--baseline b.toml", &fault)
        .assert_exit_code(0)
        .assert_output_contains("Planned for March")
        .assert_output_contains(CHECK);
    run("--baseline b.toml", "").assert_exit_code(1).assert_output_contains("now passes");
    directory.write("b.toml", &format!("{edited}until = \"2020-01-01\"\n"));
    run("--baseline b.toml", &fault).assert_exit_code(1).assert_output_contains("expired on 2020-01-01");
}

#[test]
fn aborted_run_writes_no_baseline() {
    let directory = TestDirectory::new();
    directory
        .run(&format!("run {} --write-baseline b.toml", start_disconnecting_server()))
        .assert_exit_code(3)
        .assert_output_contains("was not written");
    assert!(!directory.path("b.toml").exists());
}
