//! Collects a check's evidence and builds its verdict.

use super::{
    cause::Cause,
    evidence::{Evidence, MAX_TEXT_LENGTH, add_control, build_evidence},
    no_verdict::NoVerdict,
    rejections::Rejections,
    violation::Violation,
};
use crate::{http::HttpResponse, model::Observation, text::truncate_text};

/// The number of violations that one check keeps. Later ones are kept only if their cause or era is new.
const MAX_VIOLATIONS: usize = 8;

pub type CheckOutput = Result<Verdict, NoVerdict>;

#[derive(Clone)]
pub enum Verdict {
    Passed {
        summary: String,
        pass_evidence: Box<Evidence>,
    },
    /// Sorted by descending severity, with warnings last.
    Violated(Vec<Violation>),
}

/// Collects a check's evidence. A pass requires at least one response that shows compliance.
#[derive(Default)]
pub struct EvidenceCollector {
    violations: Vec<Violation>,
    pass_evidence: Option<Evidence>,
    no_verdict: Option<NoVerdict>,
}

impl EvidenceCollector {
    /// Records that `response` satisfies the requirement.
    pub fn record_pass(&mut self, response: &HttpResponse, expected: &str) {
        self.record_pass_with_control(response, expected, None);
    }

    pub fn record_pass_with_control(
        &mut self,
        response: &HttpResponse,
        expected: &str,
        control: Option<&HttpResponse>,
    ) {
        match &mut self.pass_evidence {
            _ if response.is_from_mock => self.record_no_verdict(NoVerdict::decided_by_mock()),
            Some(pass_evidence) => pass_evidence.rejections.extend(Rejections::from_response(response)),
            None => {
                add_control(&mut self.pass_evidence.insert(build_evidence(response, expected)).observation, control)
            }
        }
    }

    /// Records that `response` violates the requirement. `summary` is a sentence that names its subject and states the
    /// fault, without a full stop.
    pub fn record_violation(
        &mut self,
        summary: impl AsRef<str>,
        response: &HttpResponse,
        expected: &str,
    ) -> &mut Violation {
        self.record_observed_violation(summary, build_evidence(response, expected))
    }

    pub fn record_observed_violation(&mut self, summary: impl AsRef<str>, evidence: Evidence) -> &mut Violation {
        self.violations.push_mut(Violation {
            severity: None,
            is_warning_only: false,
            levels: None,
            described_by: None,
            summary: truncate_text(summary.as_ref(), MAX_TEXT_LENGTH),
            cause: Cause::Unspecified,
            evidence,
        })
    }

    /// Records a pass if `has_passed`, and otherwise records and returns a violation. An inconclusive `response` is
    /// recorded as neither.
    pub fn assert_response(
        &mut self,
        has_passed: bool,
        summary: impl AsRef<str>,
        response: &HttpResponse,
        expected: &str,
    ) -> Option<&mut Violation> {
        if response.is_inconclusive() {
            self.record_inconclusive(response);
        } else if has_passed {
            self.record_pass(response, expected);
        } else {
            return Some(self.record_violation(summary, response, expected));
        }
        None
    }

    pub fn record_inconclusive(&mut self, response: &HttpResponse) {
        self.record_no_verdict(NoVerdict::from_inconclusive_response(response));
    }

    /// Records a reason that prevents a pass, but not a failure.
    pub fn record_no_verdict(&mut self, no_verdict: NoVerdict) {
        // An inconclusive reason takes precedence over a skip reason.
        if self.no_verdict.as_ref().is_none_or(|known| known.skip.is_some() && no_verdict.skip.is_none()) {
            self.no_verdict = Some(no_verdict);
        }
    }

    fn iter_acceptances(&mut self) -> impl Iterator<Item = &mut Violation> {
        self.violations.iter_mut().filter(|violation| matches!(violation.cause, Cause::AcceptedInvalidToken(_)))
    }

    /// Prevents each accepted token from explaining, or being explained by, another check's finding.
    pub fn mark_acceptances_independent(&mut self) {
        self.iter_acceptances().for_each(|violation| violation.cause = Cause::Independent);
    }

    /// Reduces each accepted token to a warning. A wrong status keeps its level.
    pub fn downgrade_acceptances(&mut self) {
        self.iter_acceptances().for_each(|violation| violation.is_warning_only = true);
    }

    pub fn has_violation(&self) -> bool {
        !self.violations.is_empty()
    }

    /// Builds the verdict. `summary` is used only for a pass.
    pub fn build_verdict(self, summary: impl Into<String>) -> CheckOutput {
        self.build_verdict_or(summary, NoVerdict::inconclusive("No response confirmed or violated the requirement"))
    }

    /// Like `build_verdict`, but returns `fallback` if nothing was recorded.
    pub fn build_verdict_or(mut self, summary: impl Into<String>, fallback: NoVerdict) -> CheckOutput {
        if self.violations.extract_if(.., |violation| violation.evidence.is_from_mock).count() > 0 {
            self.record_no_verdict(NoVerdict::decided_by_mock());
        }
        self.violations.sort_by_key(|violation| (violation.is_warning_only, std::cmp::Reverse(violation.severity)));
        let has_failure = self.violations.first().is_some_and(|violation| !violation.is_warning_only);
        match (self.no_verdict, self.pass_evidence) {
            // A warning must not hide that a test for a more severe violation was inconclusive.
            (Some(no_verdict), _) if !has_failure && no_verdict.skip.is_none() => Err(no_verdict),
            _ if !self.violations.is_empty() => Ok(Verdict::Violated(deduplicate_violations(self.violations))),
            (Some(no_verdict), _) => Err(no_verdict),
            (None, Some(pass_evidence)) => {
                Ok(Verdict::Passed { summary: summary.into(), pass_evidence: Box::new(pass_evidence) })
            }
            (None, None) => Err(fallback),
        }
    }
}

/// Removes duplicates. Keeps the first `MAX_VIOLATIONS`, and beyond them only those with a new cause or protocol era.
fn deduplicate_violations(violations: Vec<Violation>) -> Vec<Violation> {
    let mut kept: Vec<Violation> = Vec::new();
    for violation in violations {
        let Observation { sent, got: actual, .. } = &violation.evidence.observation;
        let mut same_era = kept.iter().filter(|known| known.evidence.era == violation.evidence.era);
        let is_duplicate = same_era.clone().any(|known| {
            let observation = &known.evidence.observation;
            (&known.summary, &observation.sent, &observation.got) == (&violation.summary, sent, actual)
        });
        if !is_duplicate && (kept.len() < MAX_VIOLATIONS || same_era.all(|known| known.cause != violation.cause)) {
            kept.push(violation);
        }
    }
    kept
}
