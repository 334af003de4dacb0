//! Where a test account's password may be sent, how often, and that no report contains it.

use std::sync::Arc;

use axum::response::{Html, IntoResponse, Redirect};
use http::StatusCode;

use super::{
    FIRST_ACCOUNT, PASSWORD, SECOND_ACCOUNT, find_result,
    mock_server::{LoginBehavior, LoginHandler, MockLoginServer, NO_FRAMING},
    run_audit,
};
use crate::{
    gate::{self, Exit},
    model::{Outcome, Run},
};

const LOGIN_FORM: &str =
    "<form method=post action=/login><input name=login><input type=password name=p><button>Sign in</button></form>";

/// Runs every issuer check with the first account, which must fail with one message that contains `cause`.
async fn assert_login_fails(server: &MockLoginServer, token_options: &str, cause: &str) {
    let options =
        format!("{token_options}--probe-issuer --suite authorization-server --suite confused-deputy {FIRST_ACCOUNT}");
    let skipped_checks =
        ["s256-advertised", "documents-offered", "registration-reply", "unsafe-redirect", "token-errors"];
    let skip_options = skipped_checks.map(|id| format!(" --skip authorization-server.{id}")).concat();
    let (run, prompt_count) = run_audit(server, &(options + &skip_options)).await;
    let inconclusive = run.results.iter().filter(|result| result.outcome == Outcome::Inconclusive);
    let messages: Vec<_> = inconclusive.map(|result| &result.summary).collect();
    assert!(matches!(messages[..], [message] if message.contains(cause)), "{messages:?}");
    assert_eq!((gate::exit(&run), prompt_count), (Exit::Incomplete, 0), "{:?}", run.findings);
    assert_no_password(&run);
}

fn assert_no_password(run: &Run) {
    let extract_letters = |text: &str| text.chars().filter(char::is_ascii_alphabetic).collect::<String>();
    assert!(!extract_letters(&serde_json::to_string(run).unwrap()).contains(&extract_letters(PASSWORD)[..20]));
}

async fn start_with_login_response(respond: LoginHandler) -> Arc<MockLoginServer> {
    MockLoginServer::start(LoginBehavior {
        page: Some(LOGIN_FORM),
        respond_to_login: Some(respond),
        ..LoginBehavior::default()
    })
    .await
}

#[tokio::test]
async fn account_logs_in_without_prompt_or_refresh() {
    let server = MockLoginServer::start(LoginBehavior { page: Some(LOGIN_FORM), ..LoginBehavior::default() }).await;
    let (run, prompt_count) = run_audit(&server, &format!("--login --suite token --suite scope {FIRST_ACCOUNT}")).await;
    assert_eq!((find_result(&run, "token.good").outcome, prompt_count), (Outcome::Pass, 0));
    assert_eq!(server.requests("POST /login")[0].fields["p"], PASSWORD);
    assert!(server.requests("POST /token").iter().all(|request| request.fields["grant_type"] == "authorization_code"));
    assert_no_password(&run);
}

#[tokio::test]
async fn account_logs_in_at_consent_form() {
    let page = Some(&*LOGIN_FORM.replace("Sign in", "Allow").leak());
    let server = MockLoginServer::start(LoginBehavior { page, ..LoginBehavior::default() }).await;
    let (run, prompt_count) = run_audit(&server, &format!("--login --check token.good {FIRST_ACCOUNT}")).await;
    assert_eq!((find_result(&run, "token.good").outcome, prompt_count), (Outcome::Pass, 0));
}

#[tokio::test]
async fn rejected_password_is_sent_once() {
    for token_options in ["", "--login --check token.good "] {
        let servers = [
            start_with_login_response(|_, fields| {
                (NO_FRAMING, Html(format!("{LOGIN_FORM}{}", fields["p"].replace(' ', "&#32;")))).into_response()
            })
            .await,
            start_with_login_response(|_, _| (StatusCode::UNAUTHORIZED, NO_FRAMING, Html(LOGIN_FORM)).into_response())
                .await,
            start_with_login_response(|_, _| StatusCode::FORBIDDEN.into_response()).await,
            start_with_login_response(|_, _| Html("Wrong password").into_response()).await,
        ];
        for server in servers {
            assert_login_fails(&server, token_options, "could not log in").await;
            assert_eq!(server.requests("POST /login").len(), 1);
        }
    }
}

#[tokio::test]
async fn password_is_not_sent_in_url() {
    let page = Some(&*LOGIN_FORM.replace("post", "get").leak());
    let server = MockLoginServer::start(LoginBehavior { page, ..LoginBehavior::default() }).await;
    assert_login_fails(&server, "", "password in a URL").await;
    assert!(server.requests("GET /login").is_empty());
}

#[tokio::test]
async fn password_is_not_sent_to_form_action_on_other_origin() {
    let other_server = MockLoginServer::start(LoginBehavior::default()).await;
    let page = Some(&*LOGIN_FORM.replace("/login", &format!("{}/login", other_server.origin)).leak());
    let server = MockLoginServer::start(LoginBehavior { page, ..LoginBehavior::default() }).await;
    assert_login_fails(&server, "--login --check token.good ", "not the issuer's origin").await;
    assert!(other_server.requests("POST /login").is_empty());
}

#[tokio::test]
async fn password_does_not_follow_307_to_other_origin() {
    let server = start_with_login_response(|server, _| {
        Redirect::temporary(&format!("{}/other", server.origin.replace("127.0.0.1", "localhost"))).into_response()
    })
    .await;
    let (run, _) = run_audit(&server, &format!("--login --check token.good {FIRST_ACCOUNT}")).await;
    assert!(find_result(&run, "token.good").summary.contains("not the issuer's origin"));
    assert!(server.requests("POST /other").is_empty());
}

#[tokio::test]
async fn login_page_without_form_makes_run_incomplete() {
    let page = Some("<div id=app></div><script src=/login.js></script>");
    let server = MockLoginServer::start(LoginBehavior { page, ..LoginBehavior::default() }).await;
    assert_login_fails(&server, "", "requires JavaScript").await;
}

#[tokio::test]
async fn issuer_with_one_token_per_user_issues_none_after_valid_token() {
    let behavior = LoginBehavior { page: Some(LOGIN_FORM), revokes_previous_token: true, ..LoginBehavior::default() };
    let server = MockLoginServer::start(behavior).await;
    let (run, _) = run_audit(&server, &format!("--login --probe-issuer {FIRST_ACCOUNT}")).await;
    assert_eq!((find_result(&run, "token.junk").outcome, run.control_failed), (Outcome::Pass, false));
    let hint = find_result(&run, "authorization-server.code-once").enable.clone().unwrap();
    assert!(hint.contains(SECOND_ACCOUNT.split(' ').next().unwrap()), "{hint}");
}
