//! The provider URLs in these tests reach only the intercepting proxy, which forwards nothing in explicit mode.

use serde_json::json;

use super::{upstream::parse_stub, *};
use crate::mock::{Endpoint, RequestHandler};

impl TestContext {
    async fn get_handler(&self, request: RequestBuilder) -> RequestHandler {
        send_request(request).await;
        self.mock.list_requests().pop().unwrap().handler
    }
}

#[tokio::test]
async fn request_at_unknown_host_is_recognized_by_shape() {
    use RequestHandler::{Issuer, Upstream};
    let stubs = vec![parse_stub(json!({"host": "stub.invalid", "path": "/t"}))];
    let context =
        TestContext::start(MockOptions { stubs, ..build_impersonation_options(Some("https://id.invalid")) }).await;
    let token = context.issue_valid_token();
    context.mock.freeze_validation_endpoints();
    let get = |path: &str| context.http.get(format!("https://other.invalid{path}"));
    let post = |path: &str| context.http.post(format!("https://other.invalid{path}"));
    let grant = [("grant_type", "client_credentials")];
    for (index, (request, expected)) in [
        (post("/t").form(&grant), Issuer(Endpoint::Token)),
        (post("/v2/introspect").form(&[("token", &token)]), Issuer(Endpoint::Introspection)),
        (get("/oauth/v9/tokeninfo").bearer_auth(&token), Issuer(Endpoint::TokenInfo)),
        (get("/connect/userinfo").bearer_auth(&token), Issuer(Endpoint::Userinfo)),
        (get("/api/tenant-jwks"), Issuer(Endpoint::Keys)),
        (post("/t").form(&grant).bearer_auth(&token), Upstream),
        (post("/search").form(&[("token", &token)]), Upstream),
        (get("/api/userinfo").bearer_auth(&token), Upstream),
        (get("/me").bearer_auth(&token), Upstream),
        (get("/api/keys"), Upstream),
        (get("/api/jwks").bearer_auth(&token), Upstream),
        (get("/.well-known/openid-configuration").bearer_auth(&token), Upstream),
        (context.http.get("https://www.googleapis.com/oauth2/v3/userinfo").bearer_auth(&token), Upstream),
        (context.http.post("https://stub.invalid/t").form(&grant), Upstream),
        (get("/.well-known/openid-configuration"), Issuer(Endpoint::Metadata)),
        (get("/v1/keys").bearer_auth(&token), Upstream),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(context.get_handler(request).await, expected, "case {index}");
    }
}

#[tokio::test]
async fn large_body_reaches_upstream_intact() {
    let context = TestContext::start(build_impersonation_options(None)).await;
    let body: Vec<_> = (0..300_000_u32).map(|index| index as u8).collect();
    send_request(context.http.post("https://api.invalid/upload").body(body.clone())).await;
    assert!(context.mock.upstream().get_requests_since(0)[0].body == body && !context.mock.upstream().has_overflowed());
}

#[tokio::test]
async fn api_is_validation_only_if_used_before_tools_run() {
    let context = TestContext::start(build_impersonation_options(Some("https://github.com"))).await;
    let send = async |path: &str, token: &str| {
        let (status, _) = context.send_with_token(&format!("https://api.github.com{path}"), token).await;
        (status, context.mock.list_requests().pop().unwrap().handler == RequestHandler::Upstream)
    };
    assert_eq!(send("/user", "own-credential").await, (200, true));
    context.mock.stop_forwarding();
    assert_eq!(send("/user", "unknown").await, (401, false));
    let token = context.issue_valid_token();
    assert_eq!(send("/user", &token).await, (200, false));
    assert_eq!(send("/repos/a/b", &token).await, (200, true));
    context.mock.freeze_validation_endpoints();
    assert_eq!(send("/user", &token).await, (200, false));
    assert_eq!(send("/user/repos", &token).await, (200, true));
    assert_eq!(send("/user/repos", "unknown").await, (401, true));
    let update = context.http.patch("https://api.github.com/user").bearer_auth(&token);
    assert_eq!(context.get_handler(update).await, RequestHandler::Upstream);
}

#[tokio::test]
async fn api_is_upstream_if_server_has_another_way_to_validate() {
    let context =
        TestContext::start(build_impersonation_options(Some("https://login.microsoftonline.com/t/v2.0"))).await;
    let token = context.issue_valid_token();
    context.send_get(context.get_url("jwks_uri")).await;
    assert_eq!(context.send_with_token("https://graph.microsoft.com/v1.0/me", &token).await.1["displayName"], "alice");
    assert_eq!((context.mock.upstream().request_count(), context.mock.was_introspected(&token)), (1, false));
}

#[tokio::test]
async fn contacted_issuer_is_offered_as_token_shape() {
    for (url, issuer, provider) in [
        ("https://t.auth0.com/.well-known/jwks.json", "https://t.auth0.com/", "auth0"),
        ("https://t.okta.com/oauth2/default/v1/keys", "https://t.okta.com/oauth2/default", "okta"),
        (
            "https://login.microsoftonline.com/t/discovery/v2.0/keys",
            "https://login.microsoftonline.com/t/v2.0",
            "entra-v2",
        ),
        ("https://login.microsoftonline.com/t/discovery/keys", "https://sts.windows.net/t/", "entra-v1"),
        ("https://id.invalid/realms/r/protocol/openid-connect/certs", "https://id.invalid/realms/r", "keycloak"),
        ("https://id.invalid/t/.well-known/openid-configuration", "https://id.invalid/t", "generic"),
    ] {
        let context = TestContext::start(build_impersonation_options(None)).await;
        let local_issuer = context.mock.issuer();
        context.send_get(url).await;
        assert_eq!(context.mock.issuer(), local_issuer);
        context.mock.set_token_shape(&context.mock.list_token_shapes()[0]);
        assert_eq!((context.mock.issuer().as_str(), context.mock.provider_name()), (issuer, provider));
    }
}

#[tokio::test]
async fn provider_of_code_flow_becomes_primary() {
    let context = TestContext::start(build_impersonation_options(None)).await;
    let authorization_url = "https://accounts.google.com/o/oauth2/v2/auth";
    assert!(context.mock.serves_url(authorization_url) && context.mock.serves_url("https://accounts.google.com"));
    let redemption = context.build_code_redemption(authorization_url, "https://oauth2.googleapis.com/token", &[]).await;
    assert!(send_request(redemption).await.1["access_token"].as_str().unwrap().starts_with("ya29."));
    assert_eq!((context.mock.provider_name(), context.mock.get_server_client_id()), ("google", "application"));

    let shapes = context.mock.list_token_shapes();
    context
        .mock
        .set_token_shape(shapes.iter().find(|shape| shape.description == "issued to the client application").unwrap());
    assert_eq!(context.mock.build_jwt(&build_grant()).claims["aud"], "application");
}
