use serde_json::json;

use super::{upstream::parse_stub, *};

const ISSUER: &str = "https://login.invalid/realms/main";

fn build_intercept_options(issuer: Option<&str>) -> MockOptions {
    let endpoints = vec![("keys".into(), "https://keys.invalid/certs".into())];
    MockOptions {
        intercept: Some(InterceptOptions { issuer: issuer.map(String::from), endpoints, ..Default::default() }),
        ..build_es256_options()
    }
}

#[tokio::test]
async fn proxy_impersonates_issuer_on_its_host() {
    let context = TestContext::start(build_intercept_options(Some(ISSUER))).await;
    let token = context.mock.issue_token(&context.mock.build_jwt(&build_grant()), IntrospectionBehavior::Accurate);
    let (_, metadata) = context.send_get(format!("{ISSUER}/.well-known/openid-configuration")).await;
    assert_eq!(json!([metadata["issuer"], metadata["jwks_uri"]]), json!([ISSUER, "https://keys.invalid/certs"]));
    for keys in ["https://keys.invalid/certs".to_owned(), format!("{ISSUER}/protocol/openid-connect/certs")] {
        assert!(verify_signature(&token, &context.send_get(keys).await.1));
    }
    let introspection = context.http.post(format!("{ISSUER}/protocol/openid-connect/token/introspect"));
    let (_, response) =
        send_request(introspection.basic_auth("real-client", Some("real-secret")).form(&[("token", &token)])).await;
    assert_eq!(json!([response["active"], response["iss"]]), json!([true, ISSUER]));
    assert!(context.mock.list_secrets().contains(&"real-secret".to_owned()));
    assert_eq!(
        send_request(context.http.get(format!("{ISSUER}/userinfo")).bearer_auth(&token)).await.1["sub"],
        "alice"
    );
    assert_eq!(context.mock.upstream().request_count(), 0);
    assert_eq!(context.mock.upstream().list_hosts(), ["keys.invalid", "login.invalid"]);
}

#[tokio::test]
async fn proxy_routes_other_requests_to_upstream() {
    let stubs = vec![parse_stub(json!({"host": "API.invalid", "path": "/token", "body": "1"}))];
    let context = TestContext::start(MockOptions { stubs, ..build_intercept_options(Some(ISSUER)) }).await;
    assert_eq!(context.send_get("https://api.invalid:8443/token?a").await.1, 1);
    assert!(context.send_get("http://plain.invalid/token").await.1.is_object());
    context.send_get("https://login.invalid/admin/users").await;
    let recorded: Vec<_> = context
        .mock
        .upstream()
        .get_requests_since(0)
        .iter()
        .map(|recorded| format!("{}{}", recorded.host, recorded.target))
        .collect();
    assert_eq!(recorded, ["api.invalid:8443/token?a", "plain.invalid/token", "login.invalid/admin/users"]);
    assert_eq!(context.mock.request_counts().proxied_requests, 5);
}

#[tokio::test]
async fn records_host_when_client_rejects_ca() {
    let mock = MockServices::start(build_intercept_options(Some(ISSUER))).await.unwrap();
    let client = build_client_without_roots().proxy(Proxy::all(mock.proxy_url().unwrap()).unwrap()).build().unwrap();
    assert!(client.get("https://pinned.invalid/").send().await.is_err());
    assert_eq!(mock.upstream().list_hosts(), ["pinned.invalid"]);
    let tls_failure = async {
        while mock.request_counts().tls_failures == 0 {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), tls_failure).await.unwrap();
}

#[tokio::test]
async fn discovery_by_tool_is_not_counted_as_server_traffic() {
    let mock = MockServices::start(build_intercept_options(Some(ISSUER))).await.unwrap();
    let tool_client = build_client_for(&mock).user_agent("mcp-authproof/1").build().unwrap();
    assert_eq!(send_request(tool_client.get(format!("{ISSUER}/.well-known/openid-configuration"))).await.0, 200);
    assert_eq!((mock.request_counts(), mock.upstream().list_hosts()), Default::default());
}

#[tokio::test]
async fn issuer_can_be_set_after_start() {
    let context = TestContext::start(build_intercept_options(None)).await;
    let discovery = format!("{ISSUER}/.well-known/openid-configuration");
    assert!(!context.mock.is_impersonated(ISSUER));
    assert!(
        context.mock.impersonate_issuer("http://localhost:1/realm").is_err()
            && context.mock.impersonate_issuer("login").is_err()
    );
    context.mock.impersonate_issuer(ISSUER).unwrap();
    assert_eq!(context.send_get(&discovery).await.1["issuer"], context.mock.build_jwt(&build_grant()).claims["iss"]);
}

#[tokio::test]
async fn environment_has_proxy_and_ephemeral_ca() {
    let directory = tempfile::tempdir().unwrap();
    let keys_file = directory.path().join("keys.json");
    let mock = MockServices::start(MockOptions { keys_file: Some(keys_file.clone()), ..build_intercept_options(None) })
        .await
        .unwrap();
    let environment: HashMap<_, _> = mock.build_process_environment().into_iter().collect();
    assert_eq!(environment.get("https_proxy"), mock.proxy_url().as_ref());
    assert_eq!(std::fs::read_to_string(&environment["SSL_CERT_FILE"]).ok(), mock.ca_pem());
    let stored: Value = serde_json::from_slice(&std::fs::read(keys_file).unwrap()).unwrap();
    assert_ne!(stored["ca_certificate"].as_str().unwrap(), mock.ca_pem().unwrap());
}
