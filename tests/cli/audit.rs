//! Audits of the reference server, with a mock issuer in another process as its authorization server.

use serde_json::Value;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

use crate::{CHECK, ChildGuard, CommandOutput, FAULT, TestDirectory, attach::get_issuer_address};

struct Deployment {
    directory: TestDirectory,
    variables: Vec<(String, String)>,
    url: String,
    _processes: [ChildGuard; 2],
}

impl Deployment {
    fn new(faults: &str) -> Self {
        let directory = TestDirectory::new();
        let (mock, variables) = directory.start_mock_services("--listen 127.0.0.1:0 --keys keys.json");
        let (server, url) = directory.start_reference_server(&variables, faults);
        Self { directory, variables, url, _processes: [mock, server] }
    }

    fn issue_token(&self, options: &str) -> String {
        let (mock, url) = (get_issuer_address(&self.variables), &self.url);
        self.directory
            .run(&format!("token {options} --listen {mock} --keys keys.json --resource {url}"))
            .assert_exit_code(0)
            .stdout
    }

    /// Sets the environment variable `VALID_TOKEN` to a valid token and `OTHER` to `other_value`.
    fn run_audit(&self, options: &str, other_value: &str) -> CommandOutput {
        let mut command = self.directory.build_command(&format!("run {} {options}", self.url));
        let valid_token = format!("Bearer {}", self.issue_token("--scope notes:read"));
        let output = CommandOutput::from_command(
            command.envs(self.variables.clone()).env("VALID_TOKEN", &valid_token).env("OTHER", other_value),
        );
        assert!(!output.stdout.contains(valid_token.trim().rsplit('.').next().unwrap()));
        output
    }

    fn run_audit_as_client(&self) -> CommandOutput {
        let client = "--client-id authproof-lab-client --client-secret-env AUTHPROOF_CLIENT_SECRET";
        self.run_audit(
            &format!("--format json --skip expiry --issuer http://{} {client}", get_issuer_address(&self.variables)),
            "",
        )
    }
}

fn get_outcome(run: &Value, id: &str) -> Value {
    run["results"].as_array().unwrap().iter().find(|result| result["id"] == id).unwrap()["outcome"].clone()
}

#[test]
fn audit_is_incomplete_until_each_core_suite_is_tested_or_skipped() {
    let deployment = Deployment::new(&format!("--fault {FAULT}"));
    deployment
        .run_audit("", "")
        .assert_exit_code(3)
        .assert_output_contains("no valid token")
        .assert_output_contains("--token-env");
    let output = deployment
        .run_audit("--token-env VALID_TOKEN", "")
        .assert_exit_code(3)
        .assert_output_contains("--foreign-token-env")
        .assert_output_contains("--skip audience");
    assert!(output.stdout.lines().next().unwrap().ends_with("core suites not tested: audience, expiry"));
    deployment.run_audit("--token-env VALID_TOKEN --skip audience --skip expiry", "").assert_exit_code(0);
}

#[test]
fn client_credentials_cover_most_checks_including_audience() {
    let run = Deployment::new("").run_audit_as_client().assert_exit_code(0).parse_json();
    assert!(run["results"].as_array().unwrap().iter().filter(|result| result["outcome"] == "pass").count() >= 50);
    assert_eq!(get_outcome(&run, CHECK), "pass");
    // The forged token uses ES256, which this server rejects regardless of the key.
    assert_eq!(get_outcome(&run, "token.embedded-key"), "skip");
    assert_eq!(
        get_outcome(
            &Deployment::new(&format!("--fault {FAULT}")).run_audit_as_client().assert_exit_code(1).parse_json(),
            CHECK
        ),
        "fail"
    );
}

#[test]
fn supplied_token_with_second_defect_is_inconclusive() {
    for (check, option, fault) in
        [(CHECK, "--foreign-token-env", FAULT), ("expiry.expired", "--expired-token-env", "no-expiry-check")]
    {
        let options = format!("--token-env VALID_TOKEN {option} OTHER --check {check}");
        let with_scope = |scope: &str| format!("{check} --scope {scope}");
        let correct = Deployment::new("");
        correct.run_audit(&options, &correct.issue_token(&with_scope("notes:read"))).assert_exit_code(0);
        for status in ["", "--fault scope-refusal-401"] {
            let faulty = Deployment::new(&format!("--fault {fault} {status}"));
            faulty.run_audit(&options, &faulty.issue_token(&with_scope("notes:read"))).assert_exit_code(1);
            faulty
                .run_audit(&options, &faulty.issue_token(&with_scope("calendar:read")))
                .assert_exit_code(3)
                .assert_output_contains("lacks the scope");
            faulty
                .run_audit(&options, "junk-junk-junk")
                .assert_exit_code(3)
                .assert_output_contains("so the check cannot use it");
        }
    }
}

#[test]
fn gateway_header_value_is_redacted_in_evidence() {
    let output = Deployment::new("--fault no-challenge").run_audit("--header-env X-Api-Key=OTHER -v", "k3y-k3y-k3y");
    assert!(!output.assert_output_contains("X-Api-Key: <redacted>").stdout.contains("k3y"));
}

#[tokio::test]
async fn skips_metadata_url_check_behind_path_rewriting_gateway() {
    let server = MockServer::start().await;
    let challenge = r#"Bearer resource_metadata="https://gateway.invalid/notes/metadata""#;
    let rejection = ResponseTemplate::new(401).insert_header("www-authenticate", challenge);
    Mock::given(path("/mcp")).respond_with(rejection).mount(&server).await;
    for (public_path, expected) in [("/mcp", "fail"), ("/notes/mcp", "skip")] {
        let options = format!("--format json --suite challenge --resource https://gateway.invalid{public_path}");
        let run = TestDirectory::new().run(&format!("run {}/mcp {options}", server.uri())).parse_json();
        assert_eq!(get_outcome(&run, "challenge.pointer-works"), expected);
    }
}
