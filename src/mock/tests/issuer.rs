use serde_json::json;

use super::*;
use crate::{
    mock::{
        endpoint::Endpoint,
        issuer::records::IntrospectionBehavior,
        request_log::{RequestCounts, RequestHandler},
    },
    model::ScopeClaim,
};

const VERIFIER: &str = "checker-verifier-0123456789-abcdefghijklmno";
const PKCE: [(&str, &str); 2] =
    [("code_challenge", "hI79Jk-s-wfr4tXzjGAZ8hhQeFSdhD7yPBOJezjocdY"), ("code_challenge_method", "S256")];

#[tokio::test]
async fn valid_token_verifies_with_discovered_jwks() {
    let context = TestContext::start(MockOptions::default()).await;
    let mock = &context.mock;
    let (_, metadata) = context.send_get(format!("{}/.well-known/oauth-authorization-server", mock.issuer())).await;
    let (_, jwks) = context.send_get(metadata["jwks_uri"].as_str().unwrap()).await;
    let token = mock.issue_token(&mock.build_jwt(&build_grant()), IntrospectionBehavior::Accurate);

    let mut validation = jsonwebtoken::Validation::new(jsonwebtoken::Algorithm::RS256);
    validation.set_audience(&[build_grant().audience]);
    validation.set_issuer(&[metadata["issuer"].as_str().unwrap()]);
    let key = jsonwebtoken::DecodingKey::from_rsa_pem(mock.signing_key().public_pem().as_bytes()).unwrap();
    let decoded = jsonwebtoken::decode::<Value>(&token, &key, &validation).unwrap();
    assert!(verify_signature(&token, &jwks));
    assert_eq!(json!([decoded.header.typ, decoded.header.kid]), json!(["at+jwt", jwks["keys"][0]["kid"]]));
    assert_eq!(decoded.claims["exp"].as_i64().unwrap() - decoded.claims["iat"].as_i64().unwrap(), 3660);

    send_request(context.http.get(context.get_url("jwks_uri")).header("user-agent", "mcp-authproof/1")).await;
    assert_eq!(
        mock.request_counts(),
        RequestCounts { metadata_fetches: 1, key_fetches: 1, ..RequestCounts::default() }
    );
}

#[tokio::test]
async fn untrusted_issuer_token_verifies_only_with_its_own_jwks() {
    let context = TestContext::start(build_es256_options()).await;
    let untrusted_issuer = context.mock.get_untrusted_issuer().await;
    let (_, metadata) = context.send_get(format!("{}/.well-known/openid-configuration", untrusted_issuer.issuer)).await;
    assert_eq!(
        json!([metadata["issuer"], metadata["jwks_uri"]]),
        json!([untrusted_issuer.issuer, untrusted_issuer.jwks_url])
    );

    let token = context.mock.build_jwt(&build_grant()).sign(&untrusted_issuer.key);
    assert!(verify_signature(&token, &context.send_get(&untrusted_issuer.jwks_url).await.1));
    assert_eq!(context.mock.request_counts(), RequestCounts::default());
    assert!(!verify_signature(&token, &context.send_get(context.get_url("jwks_uri")).await.1));
    assert_eq!(context.introspect(&token).await, json!({"active": false}));
}

#[tokio::test]
async fn issuer_applies_configured_path_and_token_format() {
    let mut options = MockOptions { issuer_path: Some("/realms/main/".into()), ..build_es256_options() };
    options.token_format.opaque = true;
    options.token_format.scope_claim = ScopeClaim::ScpArray;
    options.token_format.extra_claims.insert("tid".into(), 7.into());
    let context = TestContext::start(options).await;
    let (_, metadata) = context.send_get(format!("{}/.well-known/openid-configuration", context.mock.issuer())).await;
    assert!(metadata["issuer"].as_str().unwrap().ends_with("/realms/main/"));

    let mut jwt = context.mock.build_jwt(&build_grant());
    let token = context.mock.issue_token(&jwt, IntrospectionBehavior::Accurate);
    let response = context.introspect(&token).await;
    assert_eq!(UnsignedJwt::parse(&token), None);
    assert_eq!(
        json!([response["scope"], response["scp"], response["tid"], response["token_type"]]),
        json!(["a b", ["a", "b"], 7, "Bearer"])
    );
    context.mock.set_scopes(&mut jwt, &[]);
    assert!(!jwt.claims.contains_key("scp"));
}

#[tokio::test]
async fn introspection_follows_behavior_of_each_token() {
    let context = TestContext::start(build_es256_options()).await;
    let issue = |claim_overrides: &Value, introspection| {
        let mut jwt = context.mock.build_jwt(&build_grant());
        jwt.claims.extend(claim_overrides.as_object().unwrap().clone());
        context.mock.issue_token(&jwt, introspection)
    };
    for (claim_overrides, introspection, expected) in [
        (json!({"aud": "other", "exp": "soon"}), IntrospectionBehavior::Accurate, json!([200, true, "alice"])),
        (json!({"exp": 1}), IntrospectionBehavior::Accurate, json!([200, false, null])),
        (json!({"nbf": 1e11}), IntrospectionBehavior::Accurate, json!([200, false, null])),
        (json!({"exp": 1}), IntrospectionBehavior::Active, json!([200, true, "alice"])),
        (json!({}), IntrospectionBehavior::Inactive, json!([200, false, null])),
        (json!({}), IntrospectionBehavior::InactiveWithClaims, json!([200, false, "alice"])),
        (json!({}), IntrospectionBehavior::WithoutActive, json!([200, null, "alice"])),
        (json!({}), IntrospectionBehavior::Fails(503), json!([503, null, null])),
        (json!({}), IntrospectionBehavior::NotJson, json!([200, null, null])),
    ] {
        let token = issue(&claim_overrides, introspection);
        assert!(!context.mock.was_introspected(&token));
        let (status, response) =
            send_request(context.build_client_request("introspection_url", &[("token", &token)])).await;
        assert_eq!(
            json!([status, response["active"], response["sub"]]),
            expected,
            "{claim_overrides} {introspection:?}"
        );
        assert!(context.mock.was_introspected(&token));
    }
    let token = issue(&json!({}), IntrospectionBehavior::Disconnects);
    assert!(context.build_client_request("introspection_url", &[("token", &token)]).send().await.is_err());
}

#[tokio::test]
async fn endpoints_require_the_client_secret() {
    let context = TestContext::start(build_es256_options()).await;
    let (id, secret) = (context.mock.client_id(), context.get_setting("client_secret"));
    for endpoint in ["token_url", "introspection_url"] {
        for (secret, expected) in [(secret.as_str(), 200), ("wrong", 401), ("", 401)] {
            let form =
                [("grant_type", "client_credentials"), ("token", "x"), ("client_id", id), ("client_secret", secret)];
            assert_eq!(send_request(context.http.post(context.get_url(endpoint)).form(&form)).await.0, expected);
        }
    }
    assert_eq!(context.mock.request_counts().rejected_client_authentications, 4);
    let [token] = &context.mock.upstream_tokens()[..] else { panic!("expected one token") };
    assert_eq!(token.subject, None);
    assert_eq!(parse_claims(&token.value.as_str().into())["aud"], context.mock.upstream_url());
}

#[tokio::test]
async fn confidential_client_completes_code_flow_and_refresh() {
    let context = TestContext::start(build_es256_options()).await;
    context.mock.set_default_grant("default", &["openid".into()]);
    context.mock.set_token_lifetime("mock-user", 30);
    let redirect = context
        .authorize(context.mock.client_id(), &[("state", "a&b"), ("resource", "requested"), ("nonce", "n")])
        .await;
    assert_eq!((redirect["state"].as_str(), &redirect["iss"]), ("a&b", &context.mock.issuer()));

    let redemption = [("grant_type", "authorization_code"), ("code", &redirect["code"])];
    let first = context.request_token(&redemption).await;
    let access_claims = parse_claims(&first["access_token"]);
    assert_eq!(
        json!([access_claims["sub"], access_claims["aud"], access_claims["scope"], first["expires_in"]]),
        json!(["mock-user", "requested", "openid", 30])
    );
    assert_eq!(parse_claims(&first["id_token"])["nonce"], "n");
    assert_eq!(context.introspect(first["id_token"].as_str().unwrap()).await["active"], false);
    assert_eq!(context.request_token(&redemption).await["error"], "invalid_grant");

    let refresh = [("grant_type", "refresh_token"), ("refresh_token", first["refresh_token"].as_str().unwrap())];
    assert_eq!(context.request_token(&[refresh[0], refresh[1], ("scope", "more")]).await["error"], "invalid_scope");
    assert_eq!(parse_claims(&context.request_token(&refresh).await["access_token"])["sub"], "mock-user");
    assert_eq!(context.request_token(&refresh).await["error"], "invalid_grant");

    let (secrets, tokens) = (context.mock.list_secrets(), context.mock.upstream_tokens());
    assert_eq!(tokens.len(), 4);
    assert!(secrets.contains(&redirect["code"]) && tokens.iter().all(|token| secrets.contains(&token.value)));
}

#[tokio::test]
async fn public_client_requires_pkce_and_registered_redirect_uri() {
    let context = TestContext::start(build_es256_options()).await;
    let (status, client) = send_request(context.build_registration_request()).await;
    let id = client["client_id"].as_str().unwrap();
    assert_eq!(status, 201);
    assert_eq!(context.authorize(id, &[]).await["error"], "invalid_request");
    assert_eq!(context.authorize(id, &PKCE[..1]).await["error"], "invalid_request");
    for (uri, expected) in [("http://127.0.0.1:2/callback", 302), ("https://other.invalid/callback", 400)] {
        assert_eq!(send_request(context.build_authorization_request(id, &[("redirect_uri", uri)])).await.0, expected);
    }
    let post = |form: &[(&str, &str)]| {
        send_request(context.http.post(context.get_url("token_url")).form(&[form, &[("client_id", id)]].concat()))
    };
    for (verifier, expected) in [("", 400), ("wrong", 400), (VERIFIER, 200)] {
        let code = &context.authorize(id, &PKCE).await["code"];
        assert_eq!(
            post(&[("grant_type", "authorization_code"), ("code", code), ("code_verifier", verifier)]).await.0,
            expected
        );
    }
    assert_eq!(post(&[("grant_type", "client_credentials")]).await.0, 401);

    let code = &context.authorize(id, &PKCE).await["code"];
    let other_client_redemption = [("grant_type", "authorization_code"), ("code", code), ("code_verifier", VERIFIER)];
    assert_eq!(context.request_token(&other_client_redemption).await["error"], "invalid_grant");
}

#[tokio::test]
async fn exchanges_only_active_tokens() {
    let context = TestContext::start(build_es256_options()).await;
    let exchange = async |introspection| {
        let token = context.mock.issue_token(&context.mock.build_jwt(&build_grant()), introspection);
        context
            .request_token(&[
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                ("subject_token", &token),
            ])
            .await
    };
    let exchanged = parse_claims(&exchange(IntrospectionBehavior::Accurate).await["access_token"]);
    assert_eq!(json!([exchanged["sub"], exchanged["aud"]]), json!(["alice", context.mock.upstream_url()]));
    assert_eq!(exchange(IntrospectionBehavior::Inactive).await["error"], "invalid_grant");
}

#[tokio::test]
async fn rejects_requests_beyond_memory_limit() {
    let context = TestContext::start(build_es256_options()).await;
    let request =
        async |padding: usize| {
            send_request(context.build_client_request(
                "token_url",
                &[("grant_type", "client_credentials"), ("x", &"x".repeat(padding))],
            ))
            .await
            .0
        };
    assert_eq!(request(70_000).await, 413);
    let mut statuses = Vec::new();
    for _ in 0..80 {
        statuses.push(request(60_000).await);
    }
    statuses.dedup();
    assert_eq!(statuses, [200, 503]);
}

#[tokio::test]
async fn serves_client_metadata_document_over_https() {
    let mock = MockServices::start(build_es256_options()).await.unwrap();
    let environment: HashMap<_, _> = mock.build_process_environment().into_iter().collect();
    assert!(mock.ca_pem().is_none() && !environment.contains_key("SSL_CERT_FILE"));

    let hosted = mock.host_client_metadata(|url| json!({"client_id": url})).await.unwrap();
    assert!(std::fs::read_to_string(&environment["NODE_EXTRA_CA_CERTS"]).unwrap().contains(&mock.ca_pem().unwrap()));
    assert!(hosted.url.starts_with("https://") && !hosted.was_fetched());
    assert_eq!(
        send_request(build_client_for(&mock).build().unwrap().get(&hosted.url)).await.1["client_id"],
        hosted.url
    );
    assert!(hosted.was_fetched() && mock.list_origins().iter().any(|origin| hosted.url.starts_with(origin)));
}

#[tokio::test]
async fn dropping_mock_services_closes_connections() {
    let TestContext { mock, http } = TestContext::start(build_es256_options()).await;
    let url = mock.upstream_url();
    assert_eq!(send_request(http.get(&url)).await.0, 200);
    drop(mock);
    tokio::task::yield_now().await;
    assert!(http.get(&url).send().await.is_err());
}

#[tokio::test]
async fn user_header_requires_bypass_header() {
    let context = TestContext::start(build_es256_options()).await;
    let ((bypass_name, secret), (user_name, user)) =
        (context.mock.get_bypass_header(), context.mock.get_user_header("bob"));
    for (secret, expected) in [(secret.as_str(), "bob"), ("wrong", "mock-user")] {
        let request = context.build_authorization_request(context.mock.client_id(), &[]);
        let redirect = read_redirect_parameters(request.header(bypass_name, secret).header(user_name, &user)).await;
        let response =
            context.request_token(&[("grant_type", "authorization_code"), ("code", &redirect["code"])]).await;
        assert_eq!(parse_claims(&response["access_token"])["sub"], expected);
    }
}

#[tokio::test]
async fn request_log_has_handlers_and_statuses_but_no_secrets() {
    let context = TestContext::start(build_es256_options()).await;
    let (mock, secret) = (&context.mock, context.get_setting("client_secret"));
    let rejection = mock.reject_token_requests();
    context.request_token(&[("grant_type", "client_credentials")]).await;
    drop(rejection);
    context.request_token(&[("grant_type", "client_credentials")]).await;
    context.send_get(format!("{}/keys/{secret}?key={secret}", mock.upstream_url())).await;
    let requests = mock.list_requests();
    let entries: Vec<_> = requests.iter().map(|entry| (entry.path.as_str(), entry.handler, entry.status)).collect();
    let token_endpoint = RequestHandler::Issuer(Endpoint::Token);
    assert_eq!(
        entries,
        [
            ("/token", token_endpoint, Some(400)),
            ("/token", token_endpoint, Some(200)),
            ("/keys/***", RequestHandler::Upstream, Some(200))
        ]
    );
    assert_eq!((requests[0].oauth_error, mock.request_counts().token_requests), (Some("invalid_grant"), 2));
}
