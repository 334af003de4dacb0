//! Fixtures for the tests of `gate` and `report`.

use clap::ValueEnum;

use super::comparison::{Comparison, compare_runs};
use crate::model::*;

pub fn build_run(results: Vec<CheckResult>) -> Run {
    Run {
        schema: RUN_SCHEMA,
        untested_core_suites: vec![],
        findings: vec![],
        control_failed: false,
        options_digest: None,
        tool_version: "1.2.3".into(),
        started_at: "2027-01-02T03:04:05Z".into(),
        duration_ms: 1200,
        target: Target { url: "http://127.0.0.1:3000/mcp".into(), ..Target::default() },
        mode: Mode::Launch,
        revision: Some(Revision::July2026),
        strict: false,
        halted: None,
        gaps: vec![],
        notes: vec![],
        discovery: vec![],
        results,
        operations: vec![],
        contacted_hosts: vec![],
        server_output: vec![],
        stale_baseline: vec![],
        requirements: vec![],
    }
}

/// A run whose checks are `token.check-0` and so on.
pub fn build_run_with_outcomes(outcomes: &[Outcome]) -> Run {
    build_run(
        outcomes
            .iter()
            .enumerate()
            .map(|(index, outcome)| build_result(&format!("token.check-{index}"), *outcome))
            .collect(),
    )
}

pub fn with_target_name(name: &str, mut run: Run) -> Run {
    run.target.name = Some(name.into());
    run
}

pub fn build_comparison(runs: Vec<Run>) -> Comparison {
    compare_runs(runs.into_iter().enumerate().map(|(index, run)| (format!("{index}.json"), run)).collect(), None)
}

pub fn build_result(id: &str, outcome: Outcome) -> CheckResult {
    CheckResult {
        id: id.into(),
        suite: Suite::from_str(id.split('.').next().unwrap(), false).unwrap(),
        outcome,
        severity: outcome.is_finding().then_some(if outcome == Outcome::Fail {
            Severity::Medium
        } else {
            Severity::Low
        }),
        impact: outcome.is_finding().then(|| "Anyone can call tools.".into()),
        revision: None,
        exceeded_baseline_severity: None,
        title: "Rejects an invalid token".into(),
        summary: format!("The outcome is {outcome}."),
        requirement: "R-TOK-3".into(),
        level: Level::Must,
        levels: Levels([Level::Must; 3]),
        decisive: false,
        source: build_source(),
        remedy: "Verify the token.".into(),
        skip: (outcome == Outcome::Skip).then_some(SkipKind::NotTested),
        enable: (!outcome.has_verdict()).then(|| "Pass --token-env.".into()),
        cause: None,
        observations: if outcome.has_verdict() { vec![build_observation()] } else { vec![] },
        accepted: None,
    }
}

pub fn build_skipped_result(id: &str, kind: SkipKind) -> CheckResult {
    CheckResult { skip: Some(kind), ..build_result(id, Outcome::Skip) }
}

pub fn with_acceptance(result: CheckResult) -> CheckResult {
    let acceptance =
        Acceptance { reason: "Planned for March".into(), until: Some("2027-03-31".into()), severity: result.severity };
    CheckResult { accepted: Some(acceptance), ..result }
}

pub fn build_observation() -> Observation {
    Observation {
        sent: "tools/list with an invalid token".into(),
        got: "200 and a result".into(),
        expected: "401".into(),
        control: Some("the same request with a valid token: 200".into()),
        exchanges: vec![build_exchange()],
    }
}

pub fn build_exchange() -> Exchange {
    let build_message =
        |name: &str, value: &str, body: &str| Message { headers: vec![(name.into(), value.into())], body: body.into() };
    Exchange {
        method: "POST".into(),
        url: "http://127.0.0.1:3000/mcp".into(),
        request: build_message("authorization", "Bearer <token>", r#"{"method":"tools/list"}"#),
        token: Some(TokenView {
            description: "no aud".into(),
            header: Some(serde_json::json!({"alg": "RS256"})),
            claims: Some(serde_json::json!({"sub": "user"})),
        }),
        status: Some(200),
        response: build_message("content-type", "application/json", r#"{"result":{}}"#),
        error: None,
    }
}

pub fn build_requirement(check_count: usize) -> Requirement {
    let text = "An invalid token gets 401".into();
    Requirement {
        id: "R-TOK-3".into(),
        text,
        level: Level::Must,
        source: build_source(),
        checks: check_count,
        manual: None,
    }
}

pub fn build_gap() -> CoverageGap {
    CoverageGap { reason: "The upstream saw no call.".into(), remedy: "Pass --skip passthrough.".into() }
}

pub fn build_stale_entry() -> StaleEntry {
    StaleEntry { id: "token.old".into(), reason: "The check now passes.".into() }
}

fn build_source() -> Source {
    Source { label: "Token Handling".into(), url: "https://spec.example/authorization#token-handling".into() }
}
