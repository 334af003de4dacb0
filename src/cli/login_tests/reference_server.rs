//! The verdicts on the reference server behind a login page, with test accounts.

use super::{FIRST_ACCOUNT, SECOND_ACCOUNT, find_result};
use crate::{
    cli::demo::test_reference_server,
    model::{Outcome, Run},
    reference_server::Behavior,
};

async fn run_checks(behavior_names: &str, options: &[&str]) -> Run {
    let behaviors: Vec<Behavior> = behavior_names.split('+').map(|name| name.parse().unwrap()).collect();
    let options: Vec<_> = options.iter().flat_map(|option| option.split(' ')).chain(["--algorithm=ES256"]).collect();
    let (run, server) = Box::pin(test_reference_server(&behaviors, &options, &|_| ())).await.unwrap();
    let saved_run = serde_json::to_string(&run).unwrap();
    assert!(server.collect_secrets().iter().all(|secret| !saved_run.contains(secret)));
    run
}

fn list_ids(run: &Run, is_listed: fn(Outcome) -> bool) -> Vec<&str> {
    run.results.iter().filter(|result| is_listed(result.outcome)).map(|result| result.id.as_str()).collect()
}

fn is_problem(outcome: Outcome) -> bool {
    !matches!(outcome, Outcome::Pass | Outcome::Skip)
}

#[tokio::test]
async fn login_changes_no_verdict() {
    let expected_run = run_checks("proxy", &[]).await;
    for behaviors in ["login-page+remembered-consent", "two-step-login+refresh-revokes-access-token"] {
        let run = run_checks(behaviors, &[FIRST_ACCOUNT, SECOND_ACCOUNT]).await;
        assert_eq!(list_ids(&run, is_problem), [""; 0], "{behaviors}");
        let is_pass = |outcome| outcome == Outcome::Pass;
        assert_eq!(list_ids(&run, is_pass), list_ids(&expected_run, is_pass), "{behaviors}");
    }
}

#[tokio::test]
async fn consent_fault_behind_login_page_fails() {
    let cases = [
        ("no-consent", "consent"),
        ("prompt-none-skips-consent", "consent"),
        ("consent-per-browser", "consent-per-client"),
        ("no-csrf-check", "form-forgery"),
        ("csrf-cookie-optional", "form-forgery"),
        ("callback-unbound", "callback-browser"),
        ("frameable", "framing"),
        ("cookies-without-http-only", "cookies"),
    ];
    for (fault, check) in cases {
        let run =
            run_checks(&format!("login-page+{fault}"), &[FIRST_ACCOUNT, SECOND_ACCOUNT, "--suite=confused-deputy"])
                .await;
        assert_eq!(list_ids(&run, |outcome| outcome == Outcome::Fail), [format!("confused-deputy.{check}")], "{fault}");
    }
}

#[tokio::test]
async fn forged_step_accepted_for_same_account_is_inconclusive() {
    let run = run_checks("login-page+callback-unbound", &[FIRST_ACCOUNT, "--suite=confused-deputy"]).await;
    assert_eq!(list_ids(&run, is_problem), ["confused-deputy.callback-browser"]);
    assert_eq!(find_result(&run, "confused-deputy.callback-browser").outcome, Outcome::Inconclusive);
}

#[tokio::test]
async fn issuer_with_one_token_per_user_is_tested_with_second_account() {
    let options = [FIRST_ACCOUNT, SECOND_ACCOUNT, "--suite=token --suite=authorization-server"];
    let run = run_checks("one-token-per-user", &options).await;
    assert_eq!((list_ids(&run, is_problem), run.control_failed), (Vec::new(), false));
    assert_eq!(find_result(&run, "authorization-server.refresh-rotation").outcome, Outcome::Pass);
}
