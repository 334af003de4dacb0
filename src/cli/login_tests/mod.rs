//! `--login`, and the limits on probing an authorization server.

mod accounts;
mod mock_server;
mod reference_server;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use base64::prelude::*;

use crate::{
    config::{RunPlan, parse_settings},
    engine,
    model::{CheckResult, Outcome, Run},
};
use mock_server::{ACCESS_TOKEN, CODE, LoginBehavior, MockLoginServer, SIGNED_IN};

/// Tests cannot set variables safely, so the accounts are variables that Cargo sets.
const FIRST_ACCOUNT: &str = "--username-env CARGO_PKG_NAME --password-env CARGO_PKG_DESCRIPTION";
const SECOND_ACCOUNT: &str = "--second-username-env CARGO_PKG_VERSION --second-password-env CARGO_MANIFEST_DIR";
const PASSWORD: &str = env!("CARGO_PKG_DESCRIPTION");
const CONSENT_PAGE: &str = "<form method=post action=/approve><button>Allow</button></form>";
const LOGIN_PAGE: &str =
    "<form method=post action=/approve><input type=password name=p><button>Continue</button></form>";

/// Simulates the user's login at `url`, after first calling the redirect URI with a mismatched `state`.
async fn sign_in(url: String) {
    let browser = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = url::Url::parse(&url).unwrap();
    let (_, callback) = request.query_pairs().find(|(name, _)| name == "redirect_uri").unwrap();
    browser.get(format!("{callback}?code=planted&state=other")).send().await.unwrap();
    browser.get(url).header(SIGNED_IN, "yes").send().await.unwrap();
}

/// Runs an audit. Returns the run and the number of login prompts.
async fn run_audit(server: &MockLoginServer, options: &str) -> (Run, usize) {
    let url = server.url();
    let mut plan = RunPlan::new(parse_settings([url.as_str()].into_iter().chain(options.split(' '))).unwrap()).unwrap();
    let prompt_count = Arc::new(AtomicUsize::new(0));
    let counter = prompt_count.clone();
    plan.prompt_for_login = Arc::new(move |url| {
        counter.fetch_add(1, Ordering::SeqCst);
        tokio::spawn(sign_in(url.into()));
    });
    let run = engine::execute_run(&plan, &|_| ()).await.unwrap();
    (run, prompt_count.load(Ordering::SeqCst))
}

fn find_result<'a>(run: &'a Run, id: &str) -> &'a CheckResult {
    run.results.iter().find(|result| result.id == id).unwrap()
}

#[tokio::test]
async fn flow_without_page_does_not_prompt_user() {
    let server = MockLoginServer::start(LoginBehavior::default()).await;
    let (run, prompt_count) = run_audit(&server, "--login --check token.good --token-param audience=api").await;
    assert_eq!((find_result(&run, "token.good").outcome, prompt_count), (Outcome::Pass, 0));

    let (authorization_fields, token_fields) =
        (&server.requests("GET /authorize")[0].fields, &server.requests("POST /token")[0].fields);
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, token_fields["code_verifier"].as_bytes());
    assert_eq!(authorization_fields["code_challenge"], BASE64_URL_SAFE_NO_PAD.encode(digest));
    assert_eq!([&authorization_fields["resource"], &token_fields["resource"]], [&server.url(); 2]);
    assert_eq!([&authorization_fields["scope"], &authorization_fields["audience"]], ["read", "api"]);
    assert_eq!(server.requests("DELETE /register/client").len(), 1);
}

#[tokio::test]
async fn consent_page_prompts_user_once() {
    let server = MockLoginServer::start(LoginBehavior { page: Some(CONSENT_PAGE), ..LoginBehavior::default() }).await;
    let (run, prompt_count) = run_audit(&server, "--login --check token.good --suite audience --suite scope").await;
    assert_eq!((find_result(&run, "token.good").outcome, prompt_count), (Outcome::Pass, 1));
    assert!(server.requests("POST /approve").is_empty());

    let requests = server.requests("POST /token");
    assert_eq!(requests[0].fields["code"], CODE);
    assert!(requests.len() > 2);
    for (count, refresh) in requests.iter().enumerate().skip(1) {
        assert_eq!(refresh.fields["refresh_token"], format!("refresh-{count}"));
    }
    let report = serde_json::to_string(&run).unwrap();
    assert!([ACCESS_TOKEN, CODE, &requests[0].fields["code_verifier"]].iter().all(|secret| !report.contains(secret)));
}

#[tokio::test]
async fn valid_token_is_not_refreshed_if_that_revokes_it() {
    let behavior = LoginBehavior { page: Some(CONSENT_PAGE), revokes_previous_token: true, ..LoginBehavior::default() };
    let server = MockLoginServer::start(behavior).await;
    let (run, _) = run_audit(&server, "--login --suite token --suite audience --suite scope").await;
    assert_eq!((find_result(&run, "token.junk").outcome, run.control_failed), (Outcome::Pass, false));
    assert_eq!(server.requests("POST /token").len(), 2);
}

#[tokio::test]
async fn code_with_wrong_state_or_issuer_is_not_redeemed() {
    for (parameter, value) in [("state", "other"), ("iss", "https://other.invalid"), ("iss", "")] {
        let server = MockLoginServer::start(LoginBehavior {
            redirect_override: Some((parameter, value)),
            ..LoginBehavior::default()
        })
        .await;
        let (run, _) = run_audit(&server, "--login --check token.good").await;
        let control_result = find_result(&run, "token.good");
        assert_eq!(control_result.outcome, Outcome::Inconclusive);
        assert!(control_result.summary.contains(parameter), "{}", control_result.summary);
        assert!(server.requests("POST /token").is_empty());
    }
}

#[tokio::test]
async fn uses_preregistered_client_without_dynamic_registration() {
    let server = MockLoginServer::start(LoginBehavior {
        no_registration: true,
        page: Some(LOGIN_PAGE),
        ..LoginBehavior::default()
    })
    .await;
    let (run, prompt_count) = run_audit(&server, "--login --check token.good").await;
    assert_eq!(prompt_count, 0);
    assert!(
        find_result(&run, "token.good")
            .enable
            .as_ref()
            .unwrap()
            .contains("--client-id ID --redirect-uri http://127.0.0.1:")
    );

    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let redirect_uri = format!("http://127.0.0.1:{port}/done");
    let (run, _) =
        run_audit(&server, &format!("--login --check token.good --client-id mine --redirect-uri {redirect_uri}")).await;
    assert_eq!(find_result(&run, "token.good").outcome, Outcome::Pass);
    let token_fields = &server.requests("POST /token")[0].fields;
    assert_eq!([&token_fields["client_id"], &token_fields["redirect_uri"]], ["mine", &redirect_uri]);
}

#[tokio::test]
async fn issuer_option_overrides_listed_issuer() {
    let (server, named_issuer) = (
        MockLoginServer::start(LoginBehavior::default()).await,
        MockLoginServer::start(LoginBehavior::default()).await,
    );
    run_audit(&server, &format!("--login --check token.good --client-id mine --issuer {}", named_issuer.origin)).await;
    assert_eq!((server.requests("POST /token").len(), named_issuer.requests("POST /token").len()), (0, 1));
}

#[tokio::test]
async fn audit_fetches_only_issuer_metadata_by_default() {
    let server = MockLoginServer::start(LoginBehavior::default()).await;
    let (run, _) = run_audit(&server, "--suite authorization-server --suite confused-deputy").await;
    assert_eq!(find_result(&run, "authorization-server.members").outcome, Outcome::Pass);
    assert_eq!(find_result(&run, "authorization-server.code-flow").outcome, Outcome::Skip);
    assert!(["POST /register", "GET /authorize", "POST /token"].iter().all(|line| server.requests(line).is_empty()));
}

#[tokio::test]
async fn login_page_is_not_submitted_and_skips_checks() {
    let server = MockLoginServer::start(LoginBehavior { page: Some(LOGIN_PAGE), ..LoginBehavior::default() }).await;
    let (run, _) = run_audit(&server, "--probe-issuer --suite authorization-server --suite confused-deputy").await;
    assert!(server.requests("POST /approve").is_empty());
    for id in ["code-flow", "pkce-required", "redirect-exact", "redirect-on-error", "redirect-unknown-client", "state"]
    {
        let result = find_result(&run, &format!("authorization-server.{id}"));
        assert_eq!(result.outcome, Outcome::Skip, "{id}");
        assert!(result.summary.contains("login page"), "{id}: {}", result.summary);
        assert!(result.enable.as_ref().unwrap().contains("--username-env"), "{id}");
    }
    assert_eq!(find_result(&run, "confused-deputy.consent").outcome, Outcome::Skip);
    assert_eq!(server.requests("DELETE /register/client").len(), server.requests("POST /register").len());
}
