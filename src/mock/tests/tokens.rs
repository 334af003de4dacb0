use serde_json::json;

use super::*;
use crate::{mock::TokenShape, model::ScopeClaim};

fn build_offline_mock(provider: &str, extra_claims: Value) -> MockServices {
    let mut options = MockOptions { provider: Some(provider.into()), ..build_es256_options() };
    options.token_format.extra_claims = serde_json::from_value(extra_claims).unwrap();
    MockServices::new_offline(options).unwrap()
}

fn select_claims(jwt: &UnsignedJwt, names: &[&str]) -> Value {
    names.iter().map(|name| jwt.claims.get(*name).cloned().unwrap_or_default()).collect()
}

#[test]
fn set_scopes_changes_every_claim_that_carries_scopes() {
    let mock =
        build_offline_mock("generic", json!({"permissions": ["a", "b"], "roles": ["a", "staff"], "groups": ["x"]}));
    for (scopes, expected) in [
        (vec!["b".to_owned()], json!(["b", ["b"], ["staff", "b"], ["x"]])),
        (vec![], json!([null, null, ["staff"], ["x"]])),
    ] {
        let mut jwt = mock.build_jwt(&build_grant());
        mock.set_scopes(&mut jwt, &scopes);
        assert_eq!(select_claims(&jwt, &["scope", "permissions", "roles", "groups"]), expected);
    }
}

#[test]
fn edits_use_claims_of_profile() {
    for (provider, application_claim, binds_by_application) in [
        ("entra-v1", "appid", false),
        ("entra-v2", "azp", false),
        ("okta", "cid", false),
        ("cognito", "client_id", true),
        ("supabase", "client_id", true),
    ] {
        let mock = build_offline_mock(provider, json!({}));
        let mut jwt = mock.build_jwt(&build_grant());
        let audience = jwt.claims.get("aud").cloned();
        mock.set_application(&mut jwt, "other");
        mock.set_subject(&mut jwt, "bob");
        assert_eq!(select_claims(&jwt, &[application_claim, "aud"]), json!(["other", audience]), "{provider}");
        assert!(!json!(jwt.claims).to_string().contains("alice"), "{provider}");
        assert_eq!(mock.binds_tokens_by_application(), binds_by_application, "{provider}");
    }
    let mock = build_offline_mock("generic", json!({"resource": build_grant().audience}));
    let mut jwt = mock.build_jwt(&build_grant());
    mock.set_audience(&mut jwt, "other");
    assert_eq!(select_claims(&jwt, &["aud", "resource"]), json!(["other", "other"]));
}

#[test]
fn id_token_has_no_access_token_claims() {
    for mock in [
        build_offline_mock("cognito", json!({"tid": 7})),
        build_offline_mock("generic", json!({"tid": 7, "token_use": "access", "permissions": ["a"], "client_id": "c"})),
    ] {
        let claims = select_claims(
            &mock.build_id_token(&build_grant()),
            &["aud", "token_use", "tid", "scope", "permissions", "client_id"],
        );
        assert_eq!(claims, json!([mock.client_id(), "id", 7, null, null, null]));
    }
}

#[test]
fn explicit_options_override_profile() {
    let supabase = MockOptions { provider: Some("supabase".into()), ..MockOptions::default() };
    for (is_algorithm_explicit, expected) in [(false, Algorithm::ES256), (true, Algorithm::RS256)] {
        let mock = MockServices::new_offline(MockOptions { is_algorithm_explicit, ..supabase.clone() }).unwrap();
        assert_eq!(mock.signing_key().algorithm(), expected);
    }
    let mut options =
        MockOptions { provider: Some("cognito".into()), audience: Some("x".into()), ..build_es256_options() };
    options.token_format.scope_claim = ScopeClaim::ScpArray;
    let mock = MockServices::new_offline(options).unwrap();
    assert_eq!(
        select_claims(&mock.build_jwt(&build_grant()), &["scope", "scp", "aud"]),
        json!([null, ["a", "b"], build_grant().audience])
    );
    assert!(!mock.binds_tokens_by_application());
    assert!(mock.list_token_shapes().iter().all(|shape| !shape.description.contains("scope")));
}

#[tokio::test]
async fn shapes_are_distinct_and_apply_to_token_endpoint() {
    let context = TestContext::start(build_es256_options()).await;
    let (mock, shapes) = (&context.mock, context.mock.list_token_shapes());
    let mut formats = std::collections::HashSet::new();
    for shape in shapes.iter().chain([&TokenShape::default()]) {
        mock.set_token_shape(shape);
        let jwt = mock.build_jwt(&build_grant());
        assert!(
            formats.insert(json!([jwt.header, select_claims(&jwt, &["aud", "scope", "scp"])])),
            "{}",
            shape.description
        );
    }
    assert_eq!((shapes.len(), shapes[0].description.as_str()), (23, "typ JWT"));

    mock.set_token_shape(shapes.iter().find(|shape| shape.description == "no typ, aud as an array").unwrap());
    let redirect = context.authorize(mock.client_id(), &[]).await;
    let response = context.request_token(&[("grant_type", "authorization_code"), ("code", &redirect["code"])]).await;
    let mut jwt = UnsignedJwt::parse(response["access_token"].as_str().unwrap()).unwrap();
    mock.set_audience(&mut jwt, "other");
    assert_eq!((jwt.header.get("typ"), &jwt.claims["aud"]), (None, &json!(["other"])));
}
