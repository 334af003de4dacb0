use mcp_authproof::internal::list_check_ids;
use serde_json::json;

use crate::{CHECK, TestDirectory};

/// Returns the listen address of the mock issuer that printed `variables`.
pub fn get_issuer_address(variables: &[(String, String)]) -> &str {
    variables.iter().find(|(name, _)| name == "AUTHPROOF_ISSUER").unwrap().1.trim_start_matches("http://")
}

async fn fetch_status_with_token(token: &str, url: &str) -> u16 {
    let client = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let request = reqwest::Client::builder().no_proxy().build().unwrap().post(url).bearer_auth(token.trim());
    let request = request.header("Accept", "application/json, text/event-stream");
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    request.json(&body).send().await.unwrap().status().as_u16()
}

#[test]
fn attaches_twice_to_server_that_caches_keys() {
    let directory = TestDirectory::new();
    let (mock, variables) = directory.start_mock_services("--listen 127.0.0.1:0 --keys keys.json");
    drop(mock);
    let (_server, url) = directory.start_reference_server(&variables, "");
    let command_line = format!("run {url} --listen {} --keys keys.json --format json", get_issuer_address(&variables));
    for _ in 0..2 {
        let run = directory
            .run(&format!("{command_line} --suite audience --suite passthrough"))
            .assert_exit_code(0)
            .parse_json();
        assert_eq!(run["mode"], "attach");
    }
}

#[tokio::test]
async fn printed_tokens_get_expected_status_from_reference_server() {
    let directory = TestDirectory::new();
    let options = "--keys keys.json --algorithm ES256";
    let (_mock, variables) = directory.start_mock_services(&format!("--listen 127.0.0.1:0 {options}"));
    let (_server, url) = directory.start_reference_server(&variables, "--fault introspection");
    let command_line = format!(
        "token --listen {} {options} --resource {url} --scope notes:read --rfc9068",
        get_issuer_address(&variables)
    );
    let run_token_command = |check: &str| directory.run(&format!("{command_line} {check}"));

    assert_eq!(fetch_status_with_token(&run_token_command("").assert_exit_code(0).stdout, &url).await, 200);
    let mut printed = Vec::new();
    for id in list_check_ids().filter(|id| ["token.", "audience.", "expiry."].iter().any(|suite| id.starts_with(suite)))
    {
        let output = run_token_command(&id);
        if output.exit_code == 0 {
            assert_eq!(fetch_status_with_token(&output.stdout, &url).await, 401, "{id}");
            printed.push(id);
        } else {
            assert!(output.assert_exit_code(2).stdout.is_empty());
        }
    }
    assert!(printed.contains(&CHECK.into()) && printed.contains(&"expiry.expired".into()), "{printed:?}");
    run_token_command("token.id-token").assert_exit_code(2).assert_output_contains("--no-introspection");
    run_token_command("token.id-token --no-introspection").assert_exit_code(0);
    run_token_command("challenge.header")
        .assert_exit_code(2)
        .assert_output_contains("cannot issue a token for challenge.header");
}
