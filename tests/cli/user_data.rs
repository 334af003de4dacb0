//! Reports contain no tool result, server output or credential, even one that was not passed as an option.

use crate::{CommandOutput, TestDirectory, start_disconnecting_server};

const FORMATS: [&str; 6] = ["human", "json", "junit", "sarif", "markdown", "html"];

/// Runs `run` with a report in each format. Returns the output, and all reports as one text.
fn run_with_reports(
    directory: &TestDirectory,
    options: &str,
    configure: impl FnOnce(&mut std::process::Command),
) -> (CommandOutput, String) {
    let reports = FORMATS.map(|format| format!("--report {format}=report.{format}")).join(" ");
    let mut command = directory.build_command(&format!("run --verbose {reports} {options}"));
    configure(&mut command);
    let output = CommandOutput::from_command(&mut command);
    let text = FORMATS.map(|format| directory.read(&format!("report.{format}"))).concat() + &output.stdout;
    (output, text)
}

#[track_caller]
fn assert_absent(text: &str, secrets: &[&str]) {
    for secret in secrets {
        assert_eq!(text.lines().find(|line| line.contains(secret)), None, "{secret}");
    }
}

#[test]
fn tool_results_are_reduced_to_shape_and_size() {
    let directory = TestDirectory::new();
    directory.write("authproof.toml", "[[upstream-reply]]\npath = '/*'\nbody = '{\"patient\": \"Ann Example\"}'");
    for (fault, code) in [("tolerant-audience", 0), ("one-tool-unguarded", 1), ("refusal-carries-result", 1)] {
        let (output, reports) =
            run_with_reports(&directory, &format!("--skip expiry -- SELF reference-server --fault {fault}"), |_| ());
        assert_absent(&reports, &["Ann Example"]);
        assert!(output.assert_exit_code(code).exit_code == 1 || reports.contains("bytes; content omitted"));
    }
}

#[test]
fn tool_errors_go_to_standard_error_only() {
    let (output, reports) = run_with_reports(
        &TestDirectory::new(),
        "--suite passthrough --call search_notes={} -- SELF reference-server",
        |_| (),
    );
    assert!(output.stderr.contains("do not fit the input schema"), "{}", output.stderr);
    assert_absent(&reports, &["do not fit the input schema"]);
}

#[test]
fn secret_arguments_and_upstream_credentials_are_masked() {
    let call = r#"--call search_notes={"query":"notes","options":{"password":"correct-horse"}}"#;
    let options =
        format!("--suite passthrough {call} -- SELF reference-server --fault own-api-key --fault leak-in-header");
    let (output, reports) = run_with_reports(&TestDirectory::new(), &options, |_| ());
    output.assert_exit_code(1).assert_output_contains("authorization: Bearer <redacted>");
    assert_absent(&reports, &["correct-horse"]);
}

#[tokio::test]
async fn credential_headers_in_responses_are_masked() {
    let server = wiremock::MockServer::start().await;
    let response = wiremock::ResponseTemplate::new(401).insert_header("x-auth-token", "letmein-please");
    wiremock::Mock::given(wiremock::matchers::any()).respond_with(response).mount(&server).await;
    let (output, reports) = run_with_reports(&TestDirectory::new(), &format!("{}/mcp", server.uri()), |_| ());
    output.assert_exit_code(1).assert_output_contains("x-auth-token: <redacted>");
    assert_absent(&reports, &["letmein"]);
}

#[test]
fn credentials_in_the_target_url_are_masked_and_keep_targets_distinct() {
    let (directory, origin) = (TestDirectory::new(), start_disconnecting_server().replace("/mcp", ""));
    for suffix in ["/s/Zq81xLw04TbnVc77/mcp", "/mcp?code=Zq81x", "/mcp?pwd=Zq81x", "/mcp?config=Zq81xLw04"] {
        let (output, reports) = run_with_reports(&directory, &format!("{origin}{suffix}"), |_| ());
        assert_absent(&(reports + &output.assert_exit_code(3).stderr), &["Zq81x"]);
    }
    for (name, key) in [("a", "first-key"), ("b", "second-key"), ("c", "first-key")] {
        directory.run(&format!("run {origin}/mcp?key={key} --report json={name}.json")).assert_exit_code(3);
    }
    let is_same_server =
        |other| directory.run(&format!("compare a.json {other} --format json")).parse_json()["changes"].is_array();
    assert_eq!(["b.json", "c.json"].map(is_same_server), [false, true]);
}

#[cfg(unix)]
#[test]
fn server_output_goes_to_standard_error_only_and_masked() {
    let directory = TestDirectory::new();
    directory.write(".env", "STRIPE_SECRET='from-dotenv'\n");
    let names = ["SECRET_KEY_BASE", "API_KEY_PROD", "DB_PWD", "SENTRY_DSN"];
    let script = format!("echo cannot connect postgres://app:in-url@db/x from-dotenv ${}; exit 1", names.join(" $"));
    let (output, reports) = run_with_reports(&directory, "-- sh -c", |command| {
        command.arg(script).envs(names.map(|name| (name, format!("inherited-{}", name.len()))));
    });
    assert!(output.stderr.contains("cannot connect postgres://"), "{}", output.stderr);
    assert_absent(&output.stderr, &["in-url", "from-dotenv", "inherited-"]);
    assert_absent(&reports, &["cannot connect postgres"]);
}
