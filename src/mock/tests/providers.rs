//! The provider URLs in these tests reach only the intercepting proxy, which forwards nothing in explicit mode.

use serde_json::json;

use super::*;
use crate::mock::{
    provider::registry::list_provider_names,
    provider::{registry::list_provider_profiles, template::matches_pattern},
};

const TENANT: &str = "0a0a0a0a-0000-4000-8000-000000000001";

/// The profile, an issuer URL, a token-info or userinfo URL, and the status for an invalid token there.
const PROVIDERS: [(&str, &str, &str, u16); 15] = [
    ("atlassian", "https://auth.atlassian.com", "https://api.atlassian.com/me", 401),
    ("auth0", "https://t.eu.auth0.com/", "https://t.eu.auth0.com/userinfo", 401),
    ("clerk", "https://t.clerk.accounts.dev", "https://api.clerk.com/v1/oauth_applications/access_tokens/verify", 404),
    ("cognito", "https://cognito-idp.r.amazonaws.com/r_1", "https://t.auth.r.amazoncognito.com/oauth2/userInfo", 401),
    ("entra-v1", "https://sts.windows.net/t/", "https://login.microsoftonline.com/t/openid/userinfo", 401),
    ("entra-v2", "https://login.microsoftonline.com/t/v2.0", "https://graph.microsoft.com/oidc/userinfo", 401),
    ("generic", "https://id.invalid", "https://id.invalid/tokeninfo", 401),
    ("github", "https://github.com", "https://api.github.com/user", 401),
    ("gitlab", "https://gitlab.com", "https://gitlab.com/oauth/token/info", 401),
    ("google", "https://accounts.google.com", "https://oauth2.googleapis.com/tokeninfo", 400),
    ("hydra", "https://t.projects.oryapis.com", "https://t.projects.oryapis.com/userinfo", 401),
    ("keycloak", "https://id.invalid/realms/r", "https://id.invalid/realms/r/protocol/openid-connect/userinfo", 401),
    ("okta", "https://t.okta.com/oauth2/default", "https://t.okta.com/oauth2/default/v1/userinfo", 401),
    ("supabase", "https://t.supabase.co/auth/v1", "https://t.supabase.co/auth/v1/user", 403),
    ("workos", "https://t.authkit.app", "https://t.authkit.app/oauth2/userinfo", 401),
];

async fn impersonate(issuer: &str) -> TestContext {
    TestContext::start(build_impersonation_options(Some(issuer))).await
}

#[test]
fn every_profile_file_is_embedded_and_tested() {
    let entries = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/providers")).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().path().file_stem().unwrap().display().to_string()).collect();
    names.sort();
    assert_eq!(names, list_provider_names());
    assert_eq!(names, PROVIDERS.map(|(name, ..)| name));
}

#[test]
fn templates_use_only_documented_variables() {
    let documentation = include_str!("../../../docs/providers.md");
    let placeholder = regex::Regex::new(r"\{([a-z_]+)[:}]").unwrap();
    for name in list_provider_names() {
        let source = std::fs::read_to_string(format!("{}/providers/{name}.toml", env!("CARGO_MANIFEST_DIR"))).unwrap();
        for captures in placeholder.captures_iter(&source) {
            assert!(documentation.contains(&format!("`{{{}}}`", &captures[1])), "{name}: {}", &captures[1]);
        }
    }
    assert!(
        list_provider_profiles().iter().flat_map(|profile| &profile.shapes).all(|shape| !shape.description.is_empty())
    );
}

#[test]
fn pattern_matches_whole_text() {
    for (pattern, text, expected) in [
        ("*.a.com", "t.a.com", true),
        ("*.a.com", "t.a.com.invalid", false),
        ("a*a", "a", false),
        ("*/realms/*", "https://h/auth/realms/r", true),
        ("*/realms/*", "https://h/r", false),
    ] {
        assert_eq!(matches_pattern(pattern, text), expected, "{pattern} {text}");
    }
}

#[tokio::test]
async fn every_profile_completes_code_flow_and_responds_from_token() {
    for (name, issuer, info_url, error_status) in PROVIDERS {
        let context = impersonate(issuer).await;
        let mock = &context.mock;
        assert_eq!(mock.provider_name(), name);
        let (_, metadata) = context.send_get(format!("{issuer}/.well-known/openid-configuration")).await;
        let get_url = |field: &str| metadata[field].as_str().unwrap();
        let redemption = context
            .build_code_redemption(get_url("authorization_endpoint"), get_url("token_endpoint"), &[("scope", "openid")])
            .await;
        let (_, response) = send_request(redemption.header("accept", "application/json")).await;
        let token = response["access_token"].as_str().unwrap();
        let (status, info) = context.send_with_token(info_url, token).await;
        assert!(status == 200 && info.is_object() && mock.was_introspected(token), "{name}: {status} {info}");

        let mut expired = mock.build_jwt(&build_grant());
        expired.claims.insert("exp".into(), 1.into());
        let valid = mock.build_jwt(&build_grant());
        for (token, expected) in [
            ("unknown".to_owned(), error_status),
            (mock.issue_token(&expired, IntrospectionBehavior::Accurate), error_status),
            (mock.issue_id_token(&mock.build_id_token(&build_grant())), error_status),
            (mock.issue_token(&mock.build_jwt(&build_grant()), IntrospectionBehavior::WithoutActive), error_status),
            (mock.issue_token(&valid, IntrospectionBehavior::Fails(503)), 503),
        ] {
            assert_eq!(context.send_with_token(info_url, &token).await.0, expected, "{name}");
        }
        assert_eq!(mock.request_counts().introspections, 6, "{name}");

        let (_, jwks) = context.send_get(get_url("jwks_uri")).await;
        assert_eq!(verify_signature(token, &jwks), !mock.is_opaque(), "{name}");
        assert!(name == "github" || verify_signature(response["id_token"].as_str().unwrap(), &jwks), "{name}");
        assert_eq!(mock.upstream().request_count(), 0, "{name}");
    }
}

#[tokio::test]
async fn google_token_info_has_string_values_and_accepts_id_token() {
    let context = impersonate("https://accounts.google.com").await;
    let (mock, url) = (&context.mock, "https://oauth2.googleapis.com/tokeninfo");
    let mut jwt = mock.build_jwt(&Grant { scopes: vec!["email".into()], ..build_grant() });
    mock.set_application(&mut jwt, "other");
    let token = mock.issue_token(&jwt, IntrospectionBehavior::Accurate);
    let (_, info) = context.send_get(format!("{url}?access_token={token}")).await;
    assert!(token.starts_with("ya29.") && info["expires_in"].is_string() && info.get("iss").is_none());
    assert_eq!(
        json!([info["aud"], info["azp"], info["scope"]]),
        json!(["other", "other", "https://www.googleapis.com/auth/userinfo.email"])
    );

    let id_token = mock.issue_id_token(&mock.build_id_token(&build_grant()));
    assert_eq!(context.send_get(format!("{url}?id_token={id_token}")).await.1["iss"], mock.issuer());
    let (_, keys) = context.send_get("https://www.googleapis.com/oauth2/v1/certs").await;
    assert_eq!(keys[mock.signing_key().key_id()], mock.signing_key().public_pem());

    send_request(context.http.post("https://oauth2.googleapis.com/revoke").form(&[("token", &token)])).await;
    assert_eq!(context.send_with_token(url, &token).await.0, 400);
}

#[tokio::test]
async fn github_has_form_response_scope_header_and_application_check() {
    let context = impersonate("https://github.com").await;
    let urls = ["authorize", "access_token"].map(|name| format!("https://github.com/login/oauth/{name}"));
    let redemption = context.build_code_redemption(&urls[0], &urls[1], &[("scope", "repo,user")]).await;
    let replay = redemption.try_clone().unwrap();
    let body = redemption.send().await.unwrap().bytes().await.unwrap();
    let fields: HashMap<_, _> = url::form_urlencoded::parse(&body).into_owned().collect();
    assert_eq!((fields.len(), fields["scope"].as_str(), fields["token_type"].as_str()), (3, "repo,user", "bearer"));
    let (status, error) = send_request(replay).await;
    assert_eq!((status, &error["error"]), (200, &json!("invalid_grant")));

    let token = &fields["access_token"];
    let response = context.http.get("https://api.github.com/user").bearer_auth(token).send().await.unwrap();
    assert_eq!(response.headers()["x-oauth-scopes"], "repo, user");
    for (client_id, expected) in [("application", 200), ("other", 404)] {
        let request = context.http.post(format!("https://api.github.com/applications/{client_id}/token"));
        assert_eq!(
            send_request(request.basic_auth(client_id, Some("s")).json(&json!({"access_token": token}))).await.0,
            expected
        );
    }
}

#[tokio::test]
async fn code_flow_audience_follows_profile_unless_option_is_set() {
    let scope = format!("api://{TENANT}/read");
    for (issuer, audience, expected) in [
        ("https://login.microsoftonline.com/t/v2.0", None, json!([TENANT, "read"])),
        ("https://sts.windows.net/t/", None, json!([format!("api://{TENANT}"), "read"])),
        ("https://login.microsoftonline.com/t/v2.0", Some("chosen"), json!(["chosen", "read"])),
        ("https://t.auth0.com/", None, json!(["from-audience", null])),
        ("https://id.invalid", None, json!(["from-resource", null])),
        ("https://id.invalid", Some("chosen"), json!(["chosen", null])),
    ] {
        let options = MockOptions { audience: audience.map(String::from), ..build_impersonation_options(Some(issuer)) };
        let context = TestContext::start(options).await;
        let parameters = [("scope", scope.as_str()), ("resource", "from-resource"), ("audience", "from-audience")];
        let redemption = context
            .build_code_redemption(&context.get_url("authorization_url"), &context.get_url("token_url"), &parameters)
            .await;
        let claims = parse_claims(&send_request(redemption).await.1["access_token"]);
        assert_eq!(json!([claims["aud"], claims["scp"]]), expected, "{issuer}");
    }
}

#[tokio::test]
async fn provider_option_applies_to_local_and_self_hosted_issuers() {
    let with_provider = |name: &str, options| MockOptions { provider: Some(name.into()), ..options };
    let local = TestContext::start(with_provider("gitlab", build_es256_options())).await;
    let hosted =
        TestContext::start(with_provider("gitlab", build_impersonation_options(Some("https://git.invalid")))).await;
    for context in [&local, &hosted] {
        let url = format!("{}/oauth/token/info", context.mock.issuer());
        assert_eq!(context.send_with_token(&url, &context.issue_valid_token()).await.1["scope"], json!(["a", "b"]));
    }
    let google = MockServices::start(with_provider("google", build_impersonation_options(None))).await.unwrap();
    assert_eq!(google.issuer(), "https://accounts.google.com");
    let error = MockServices::start(with_provider("gogle", build_es256_options())).await.err().unwrap();
    assert!(error.to_string().contains("expected one of atlassian, auth0"));
}

#[tokio::test]
async fn every_listed_issuer_is_impersonated_and_first_is_primary() {
    let context = TestContext::start(build_impersonation_options(None)).await;
    let names = ["https://t.auth0.com/", "https://id.invalid/realms/a", "https://id.invalid/realms/b"];
    names.iter().for_each(|name| context.mock.impersonate_issuer(name).unwrap());
    for name in names {
        assert!(context.mock.is_impersonated(name) && context.mock.serves_url(name));
        assert_eq!(context.send_get(format!("{name}/.well-known/openid-configuration")).await.1["issuer"], name);
    }
    assert_eq!(context.mock.issuer(), names[0]);
    assert!(!context.mock.is_impersonated("https://id.invalid") && !context.mock.serves_url("https://api.invalid"));
}
