//! Tests grading, root causes and coverage gaps, with synthetic verdicts for real checks.

use super::{
    coverage_gaps::{CoverageFacts, find_coverage_gaps, find_untested_core_suites},
    graded_check::{GradedCheck, Revisions},
    root_cause::assign_root_causes,
};
use crate::{
    catalog::{CheckDefinition, RequestOption, Selection, get_catalog},
    gate::test_fixtures,
    http::Era,
    model::{CheckResult, Level, Mode, Outcome, Revision, Run, Severity, SkipKind},
    verdict::{Cause, CheckOutput, Evidence, EvidenceCollector, NoVerdict, Verdict},
};

const CAUSE_ID: &str = "passthrough.caller-token";
const EFFECT_ID: &str = "passthrough.fallback";
const GENERAL_CAUSE: Cause = Cause::AcceptedUnauthenticated { in_session: None };
const SPECIFIC_CAUSE: Cause = Cause::AcceptedUnauthenticated { in_session: Some(true) };
const NEWEST_REVISIONS: Revisions = Revisions { run: Some(Revision::July2026), legacy: None, modern: None };

#[derive(Clone, Copy, PartialEq)]
enum ViolationKind {
    AlwaysFails,
    ByLevel,
    WarnOnly,
}

fn build_violated_output(violations: &[(ViolationKind, Cause)]) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for (kind, cause) in violations {
        let violation = evidence
            .record_observed_violation(format!("Violation {cause:?}"), Evidence::default())
            .with_cause(cause.clone());
        violation
            .with_severity((*kind == ViolationKind::AlwaysFails).then_some(Severity::High))
            .set_warn_only_if(*kind == ViolationKind::WarnOnly);
    }
    evidence.build_verdict("")
}

fn build_passed_output() -> CheckOutput {
    Ok(Verdict::Passed { summary: "Passed".into(), pass_evidence: Box::default() })
}

fn build_blocked_output(cause: &str) -> CheckOutput {
    Err(NoVerdict::blocked_by(CheckDefinition::from_id(cause).unwrap().check_id(), "Blocked"))
}

fn build_not_applicable_output() -> CheckOutput {
    Err(NoVerdict::not_applicable("Not applicable"))
}

fn grade_outputs<const N: usize>(
    outputs: [(&str, CheckOutput); N],
    authentication_failure: Option<&NoVerdict>,
) -> Vec<CheckResult> {
    let grade = |(id, output)| GradedCheck::new(CheckDefinition::from_id(id).unwrap(), output, NEWEST_REVISIONS);
    assign_root_causes(outputs.map(grade).into(), authentication_failure)
}

#[test]
fn worst_violation_determines_the_outcome() {
    let grade_violations = |violations| grade_outputs([(CAUSE_ID, build_violated_output(violations))], None).remove(0);
    assert_eq!(grade_violations(&[(ViolationKind::WarnOnly, GENERAL_CAUSE)]).outcome, Outcome::Warn);
    let both =
        grade_violations(&[(ViolationKind::WarnOnly, GENERAL_CAUSE), (ViolationKind::ByLevel, Cause::FrameablePage)]);
    assert_eq!(
        (both.outcome, both.summary.as_str(), both.observations.len()),
        (Outcome::Fail, "Violation FrameablePage", 2)
    );
}

#[test]
fn skips_a_violation_that_the_revision_allows_unless_it_always_fails() {
    let revision = Some(Revision::June2025);
    let check = get_catalog().checks().find(|check| check.levels().for_revision(revision) <= Level::May).unwrap();
    let grade_violation = |kind| {
        GradedCheck::new(
            check,
            build_violated_output(&[(kind, GENERAL_CAUSE)]),
            Revisions { run: revision, ..NEWEST_REVISIONS },
        )
        .result
    };
    let skipped = grade_violation(ViolationKind::ByLevel);
    assert_eq!((skipped.skip, skipped.observations.len()), (Some(SkipKind::NotApplicable), 1));
    assert_eq!(grade_violation(ViolationKind::AlwaysFails).outcome, Outcome::Fail);
}

#[test]
fn grades_a_violation_by_the_revision_of_its_exchange() {
    let grade = |era| {
        let mut evidence = EvidenceCollector::default();
        evidence.record_observed_violation("", Evidence { era, ..Evidence::default() });
        let revisions =
            Revisions { legacy: Some(Revision::November2025), modern: NEWEST_REVISIONS.run, ..NEWEST_REVISIONS };
        GradedCheck::new(
            CheckDefinition::from_id("transport.session-ended").unwrap(),
            evidence.build_verdict(""),
            revisions,
        )
        .result
        .outcome
    };
    assert_eq!([Some(Era::Legacy), Some(Era::Modern), None].map(grade), [Outcome::Fail, Outcome::Skip, Outcome::Skip]);
}

#[test]
fn deduplicates_a_finding_only_if_an_equally_severe_one_explains_every_violation() {
    let is_deduplicated = |cause: &[(ViolationKind, Cause)], effect: &[(ViolationKind, Cause)]| {
        let results =
            grade_outputs([(CAUSE_ID, build_violated_output(cause)), (EFFECT_ID, build_violated_output(effect))], None);
        assert_eq!(results[1].cause.is_some(), results[1].outcome == Outcome::Skip);
        results[1].cause.as_deref() == Some(CAUSE_ID)
    };
    assert!(is_deduplicated(
        &[(ViolationKind::ByLevel, SPECIFIC_CAUSE)],
        &[(ViolationKind::ByLevel, GENERAL_CAUSE), (ViolationKind::WarnOnly, Cause::Unspecified)]
    ));
    assert!(!is_deduplicated(
        &[(ViolationKind::ByLevel, SPECIFIC_CAUSE)],
        &[(ViolationKind::ByLevel, GENERAL_CAUSE), (ViolationKind::WarnOnly, Cause::FrameablePage)]
    ));
    assert!(!is_deduplicated(&[(ViolationKind::WarnOnly, GENERAL_CAUSE)], &[(ViolationKind::ByLevel, GENERAL_CAUSE)]));
    assert!(!is_deduplicated(
        &[(ViolationKind::ByLevel, GENERAL_CAUSE)],
        &[(ViolationKind::AlwaysFails, GENERAL_CAUSE)]
    ));
}

#[test]
fn blocked_check_names_the_root_cause() {
    let build_leak_output = || build_violated_output(&[(ViolationKind::ByLevel, GENERAL_CAUSE)]);
    let results = grade_outputs(
        [
            (CAUSE_ID, build_leak_output()),
            (EFFECT_ID, build_leak_output()),
            ("token.junk", build_blocked_output(EFFECT_ID)),
        ],
        None,
    );
    assert_eq!((results[2].skip, results[2].cause.as_deref()), (Some(SkipKind::Dependent), Some(CAUSE_ID)));
}

#[test]
fn blocked_check_without_an_explaining_result_is_inconclusive() {
    for cause in [build_passed_output(), build_not_applicable_output(), build_blocked_output(EFFECT_ID)] {
        assert_eq!(
            grade_outputs([(CAUSE_ID, cause), (EFFECT_ID, build_blocked_output(CAUSE_ID))], None)[1].outcome,
            Outcome::Inconclusive
        );
    }
    let diagnosis = NoVerdict::inconclusive("The MCP server rejected the valid token with 401");
    let results = grade_outputs(
        [(CAUSE_ID, build_blocked_output("token.good")), (EFFECT_ID, build_blocked_output(CAUSE_ID))],
        Some(&diagnosis),
    );
    assert_eq!((results[0].outcome, &results[0].summary), (Outcome::Inconclusive, &diagnosis.reason));
    assert_eq!(results[1].cause.as_deref(), Some(CAUSE_ID));
}

fn list_gaps(suites: &[&str], skipped: &[&str], facts: CoverageFacts, mut run: Run) -> Vec<String> {
    let to_strings = |names: &[&str]| names.iter().map(ToString::to_string).collect::<Vec<_>>();
    let selection = Selection::new(&to_strings(suites), &[], &to_strings(skipped)).unwrap();
    let concluded = run.results.iter().filter(|result| result.outcome.has_verdict());
    let concluded_ids = concluded.map(|result| CheckDefinition::from_id(&result.id).unwrap().id.as_str()).collect();
    let facts = CoverageFacts { concluded_ids, ..facts };
    run.untested_core_suites = find_untested_core_suites(run.mode, &facts);
    find_coverage_gaps(&run, &selection, &facts)
        .into_iter()
        .map(|gap| format!("{}. {}", gap.reason, gap.remedy))
        .collect()
}

#[test]
fn untested_core_suite_is_a_coverage_gap_unless_skipped() {
    let build_run = |mode| Run {
        mode,
        ..test_fixtures::build_run(grade_outputs(
            [("token.junk", build_passed_output()), (CAUSE_ID, build_not_applicable_output())],
            None,
        ))
    };
    let gaps = list_gaps(&[], &[], CoverageFacts::default(), build_run(Mode::Audit));
    assert_eq!(
        gaps,
        [
            "The core suites audience, expiry were not tested. Accept the coverage gap with --skip audience --skip expiry"
        ]
    );
    let skipped = ["audience", "expiry"];
    assert_eq!(list_gaps(&[], &skipped, CoverageFacts::default(), build_run(Mode::Audit)), [""; 0]);
    assert!(
        list_gaps(&[], &skipped, CoverageFacts::default(), build_run(Mode::Launch))[0].ends_with("--skip passthrough")
    );
    assert_eq!(list_gaps(&["token"], &[], CoverageFacts::default(), build_run(Mode::Launch)), [""; 0]);
}

#[test]
fn untested_requested_check_or_tool_is_a_coverage_gap() {
    let no_verdict = Err(NoVerdict::not_tested("Needs a login", "Log in"));
    let results =
        grade_outputs([("token.junk", build_passed_output()), ("authorization-server.code-flow", no_verdict)], None);
    let run = Run { mode: Mode::Audit, ..test_fixtures::build_run(results) };
    let find_first_gap = |suites, facts| list_gaps(suites, &["audience", "expiry"], facts, run.clone()).remove(0);
    let probing = CoverageFacts { given_options: vec![RequestOption::ProbeIssuer], ..CoverageFacts::default() };
    assert!(find_first_gap(&[], probing).ends_with("Log in; or remove --probe-issuer"));
    assert!(
        find_first_gap(&["authorization-server"], CoverageFacts::default())
            .starts_with("authorization-server was selected")
    );
    let calling = CoverageFacts { untested_named_tools: vec![("x".into(), String::new())], ..CoverageFacts::default() };
    assert!(find_first_gap(&[], calling).contains("tool x"));
}
