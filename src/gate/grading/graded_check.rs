//! Converts a check's output into its result, by severity and requirement level.

use std::cmp::Reverse;

use crate::{
    catalog::{CheckDefinition, get_catalog},
    gate::severity::grade_violation,
    http::Era,
    model::{CheckResult, Outcome, Revision, Severity, SkipKind},
    verdict::{Cause, CheckOutput, NoVerdict, Verdict, Violation},
};

const MAX_OBSERVATIONS: usize = 8;

/// The revisions that violations are graded by.
#[derive(Clone, Copy, Default)]
pub struct Revisions {
    /// For a violation outside any MCP exchange: `--spec`, or the newest revision that the server supports.
    pub run: Option<Revision>,
    /// The revision negotiated in each era. Both are `None` with `--spec`.
    pub legacy: Option<Revision>,
    pub modern: Option<Revision>,
}

/// A check's result before deduplication by root cause.
pub struct GradedCheck {
    pub check: &'static CheckDefinition,
    pub result: CheckResult,
    /// Sorted by outcome and severity, worst first.
    pub violations: Vec<GradedViolation>,
}

pub struct GradedViolation {
    pub outcome: Outcome,
    pub severity: Severity,
    pub cause: Cause,
    exchange_revision: Option<Revision>,
}

impl GradedCheck {
    pub fn new(check: &'static CheckDefinition, output: CheckOutput, revisions: Revisions) -> Self {
        let result = CheckResult {
            id: check.id.clone(),
            suite: check.suite(),
            outcome: Outcome::Inconclusive,
            severity: None,
            impact: None,
            title: check.title.clone(),
            summary: String::new(),
            requirement: check.requirement.clone(),
            level: check.levels().for_revision(revisions.run),
            levels: check.levels(),
            revision: None,
            decisive: false,
            source: check.get_requirement().source(revisions.run),
            remedy: check.remedy.clone(),
            skip: None,
            enable: None,
            cause: None,
            observations: Vec::new(),
            accepted: None,
            exceeded_baseline_severity: None,
        };
        let mut graded = Self { check, result, violations: Vec::new() };
        match output {
            Ok(Verdict::Passed { summary, pass_evidence }) => {
                let observations = vec![pass_evidence.observation];
                graded.result = CheckResult { outcome: Outcome::Pass, summary, observations, ..graded.result };
            }
            Ok(Verdict::Violated(violations)) => graded.grade_violations(violations, revisions),
            Err(reason) => set_no_verdict(&mut graded.result, reason),
        }
        graded
    }

    fn grade_violations(&mut self, violations: Vec<Violation>, revisions: Revisions) {
        let (check, result) = (self.check, &mut self.result);
        let mut violations: Vec<_> = violations
            .into_iter()
            .map(|violation| (grade_single_violation(check, &violation, revisions), violation))
            .collect();
        violations.sort_by_key(|(grade, _)| (grade.outcome, Reverse(grade.severity)));
        let Some((grade, worst_violation)) = violations.first() else { return };
        let revision = grade.exchange_revision.or(revisions.run);
        result.outcome = grade.outcome;
        result.summary.clone_from(&worst_violation.summary);
        result.decisive = grade.severity.always_fails();
        result.levels = worst_violation.levels.unwrap_or(result.levels);
        (result.level, result.source) =
            (result.levels.for_revision(revision), check.get_requirement().source(revision));
        result.revision = grade.exchange_revision;
        if result.outcome == Outcome::Skip {
            let subject =
                revision.map_or("no revision requires".into(), |revision| format!("{revision} does not require"));
            result.summary += &format!(", but {subject} otherwise");
            result.skip = Some(SkipKind::NotApplicable);
        } else {
            let description =
                worst_violation.described_by.and_then(|id| get_catalog().find_check(id.as_str())).unwrap_or(check);
            (result.severity, result.impact) = (Some(grade.severity), Some(description.impact.clone()));
            result.remedy.clone_from(&description.remedy);
        }
        let observations = violations.iter().map(|(_, violation)| violation.evidence.observation.clone());
        result.observations = observations.take(MAX_OBSERVATIONS).collect();
        self.violations = violations.into_iter().map(|(grade, _)| grade).collect();
    }
}

fn grade_single_violation(check: &CheckDefinition, violation: &Violation, revisions: Revisions) -> GradedViolation {
    let exchange_revision = violation.evidence.era.and_then(|era| match era {
        Era::Legacy => revisions.legacy,
        // A server without the modern era handled the request under its only revision.
        Era::Modern => revisions.modern.or(revisions.legacy.filter(|_| revisions.run == revisions.legacy)),
    });
    let level = violation.levels.unwrap_or_else(|| check.levels()).for_revision(exchange_revision.or(revisions.run));
    let severity = if violation.is_warning_only { Severity::Low } else { violation.severity.unwrap_or(check.severity) };
    let outcome = match grade_violation(level, severity.always_fails()) {
        Outcome::Fail if violation.is_warning_only => Outcome::Warn,
        outcome => outcome,
    };
    GradedViolation { outcome, severity, cause: violation.cause.clone(), exchange_revision }
}

pub fn set_no_verdict(result: &mut CheckResult, no_verdict: NoVerdict) {
    result.outcome = if no_verdict.skip.is_some() { Outcome::Skip } else { Outcome::Inconclusive };
    (result.severity, result.impact, result.revision, result.decisive) = (None, None, None, false);
    result.summary = no_verdict.reason;
    result.skip = no_verdict.skip;
    result.enable = no_verdict.hint;
    result.cause = no_verdict.blocking_check_id.map(|id| id.as_str().into());
    // A skip with observations would be interpreted as a violation that the revision allows.
    result.observations = no_verdict
        .evidence
        .filter(|_| no_verdict.skip.is_none())
        .map(|evidence| evidence.observation)
        .into_iter()
        .collect();
}
