//! Exit 0 requires a complete run, and severity determines how a finding is handled.

use crate::TestDirectory;

#[test]
fn untested_core_suite_is_incomplete_despite_a_baseline() {
    let directory = TestDirectory::new();
    let run = |options: &str| {
        directory.run(&format!("run {options} -- SELF reference-server --fault proxy --fault no-expiry-check"))
    };
    run("--write-baseline b.toml").assert_exit_code(3);
    let output = run("--baseline b.toml --report markdown=r.md")
        .assert_exit_code(3)
        .assert_output_contains("--wait-for-expiry")
        .assert_output_contains("--skip expiry");
    for report in
        [output.stdout, directory.read("r.md"), run("--baseline b.toml --skip expiry").assert_exit_code(0).stdout]
    {
        assert!(report.lines().next().unwrap().ends_with("core suites not tested: expiry"), "{report}");
    }
}

#[test]
fn baseline_and_compare_reject_a_rise_in_severity() {
    let directory = TestDirectory::new();
    let run = |options: &str, fault: &str| {
        directory.run(&format!("run --check expiry.expired {options} -- SELF reference-server --fault {fault}"))
    };
    run("--write-baseline b.toml --report json=before.json", "expired-token-500").assert_exit_code(0);
    assert!(directory.read("b.toml").contains("severity = \"medium\""));
    run("--baseline b.toml --report json=after.json", "no-expiry-check")
        .assert_exit_code(1)
        .assert_output_contains("up to medium, and this one is high");
    directory
        .run("compare before.json after.json")
        .assert_exit_code(1)
        .assert_output_contains("fail (medium) to fail (high)");

    directory.write("b.toml", "version = 1\n# Ticket 7\n[[accept]]\ncheck = 'expiry.expired'\nreason = 'Later'\n");
    run("--baseline b.toml", "expired-token-500")
        .assert_exit_code(0)
        .assert_output_contains("renew it with --write-baseline");
    run("--baseline b.toml", "no-expiry-check").assert_exit_code(1);
    run("--write-baseline b.toml", "no-expiry-check").assert_exit_code(0);
    assert!(directory.read("b.toml").contains("# Ticket 7\n"));
    run("--baseline b.toml", "no-expiry-check").assert_exit_code(0);
}

#[test]
fn sarif_scores_follow_severity_and_omit_accepted_findings() {
    let directory = TestDirectory::new();
    let render = |options: &str| {
        directory.run(&format!("demo --format sarif --skip expiry.reused {options}")).parse_json()["runs"][0].take()
    };
    let cases = [
        ("open", "9.5"),
        ("no-signature-check", "9.5"),
        ("no-audience-check", "8.0"),
        ("no-challenge", "5.5"),
        ("no-error-code", "3.0"),
    ];
    for (fault, expected) in cases {
        let sarif = render(&format!("--fault no-resource-name --fault {fault}"));
        assert_eq!(sarif["tool"]["driver"]["rules"][0]["properties"]["security-severity"], expected, "{fault}");
    }
    assert_eq!(render("--fault no-audience-check --write-baseline b.toml")["results"], serde_json::json!([]));
}

#[test]
fn lockout_gives_one_message_and_writes_no_baseline() {
    let directory = TestDirectory::new();
    let output = directory
        .run("demo --fault lockout-403 --write-baseline b.toml")
        .assert_exit_code(3)
        .assert_output_contains("was not written");
    assert_eq!(output.stdout.matches("stopped accepting the valid token").count(), 1, "{}", output.stdout);
    assert!(!directory.path("b.toml").exists());
}

#[test]
fn lockout_does_not_hide_token_passthrough() {
    TestDirectory::new()
        .run("demo --fault lockout-403 --fault token-passthrough --skip transport")
        .assert_exit_code(1)
        .assert_output_contains("high  passthrough.caller-token");
}

#[test]
fn lost_sessions_give_one_message() {
    let output = TestDirectory::new().run("demo --fault unshared-sessions").assert_exit_code(3);
    assert_eq!(output.stdout.matches("lost an active session").count(), 1, "{}", output.stdout);
}

#[test]
fn crash_of_a_launched_server_is_a_finding_that_names_the_request() {
    let run = TestDirectory::new()
        .run("run --format json -- SELF reference-server --fault crashes-on-malformed-token")
        .assert_exit_code(1)
        .parse_json();
    assert_eq!(run["findings"], serde_json::json!(["token.no-crash"]));
    let crash = run["results"].as_array().unwrap().iter().find(|result| result["id"] == "token.no-crash").unwrap();
    assert!(crash["summary"].as_str().unwrap().contains("three parts that are not JSON"), "{crash}");
}

#[test]
fn token_suite_alone_fails_for_a_tool_that_needs_no_token() {
    TestDirectory::new()
        .run("demo --suite token --fault one-tool-unguarded")
        .assert_exit_code(1)
        .assert_output_contains("critical");
}
