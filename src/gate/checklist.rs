//! The state of each requirement in a run.

use super::{severity::is_violation, status::CheckStatus};
use crate::model::{CheckResult, Level, Requirement, Run};

#[derive(Debug)]
pub struct ChecklistItem<'a> {
    pub requirement: &'a Requirement,
    /// `Fail` for any violation, and `Pass` only if every applicable check passed. Never `Warn` or `Inconclusive`.
    pub state: CheckStatus,
    pub results: Vec<&'a CheckResult>,
}

/// Lists every requirement in catalog order. Ignores the baseline: an accepted finding is still a violation.
pub fn build_checklist(run: &Run) -> Vec<ChecklistItem<'_>> {
    let items = run.requirements.iter().map(|requirement| {
        let results: Vec<_> = run.results.iter().filter(|result| result.requirement == requirement.id).collect();
        ChecklistItem { requirement, state: get_requirement_state(requirement, &results), results }
    });
    items.collect()
}

fn get_requirement_state(requirement: &Requirement, results: &[&CheckResult]) -> CheckStatus {
    let has_status = |status| results.iter().any(|result| CheckStatus::from_result(result) == status);
    let is_absent_from_revision = requirement.level == Level::None && !has_status(CheckStatus::Pass);
    if has_status(CheckStatus::Fail) || has_status(CheckStatus::Warn) {
        CheckStatus::Fail
    } else if is_absent_from_revision || results.iter().any(|result| is_violation(result)) {
        CheckStatus::NotApplicable
    } else if results.len() < requirement.checks
        || has_status(CheckStatus::NotTested)
        || has_status(CheckStatus::Inconclusive)
    {
        CheckStatus::NotTested
    } else if requirement.manual.is_some() || has_status(CheckStatus::Manual) {
        CheckStatus::Manual
    } else if has_status(CheckStatus::Pass) {
        CheckStatus::Pass
    } else if has_status(CheckStatus::NotApplicable) {
        CheckStatus::NotApplicable
    } else {
        CheckStatus::NotTested
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        gate::test_fixtures::{build_requirement, build_result, build_run, build_skipped_result, with_acceptance},
        model::{Outcome::*, SkipKind},
    };

    fn get_checklist_state(requirement: Requirement, results: Vec<CheckResult>) -> CheckStatus {
        build_checklist(&Run { requirements: vec![requirement], ..build_run(results) })[0].state
    }

    #[test]
    fn requirement_is_verified_only_if_all_checks_ran() {
        let get_state_with_pass =
            |other| get_checklist_state(build_requirement(2), vec![build_result("token.a", Pass), other]);
        assert_eq!(get_state_with_pass(build_result("token.b", Pass)), CheckStatus::Pass);
        assert_eq!(get_state_with_pass(build_skipped_result("token.b", SkipKind::NotApplicable)), CheckStatus::Pass);
        assert_eq!(get_state_with_pass(build_skipped_result("token.b", SkipKind::Dependent)), CheckStatus::NotTested);
        assert_eq!(get_state_with_pass(build_skipped_result("token.b", SkipKind::Manual)), CheckStatus::Manual);
        assert_eq!(get_state_with_pass(build_result("token.b", Inconclusive)), CheckStatus::NotTested);
        assert_eq!(
            get_checklist_state(build_requirement(2), vec![build_result("token.a", Pass)]),
            CheckStatus::NotTested
        );
    }

    #[test]
    fn accepted_finding_is_still_a_violation() {
        assert_eq!(
            get_checklist_state(build_requirement(3), vec![with_acceptance(build_result("token.a", Fail))]),
            CheckStatus::Fail
        );
    }

    #[test]
    fn exempt_violation_is_not_applicable() {
        let exempt_result =
            CheckResult { skip: Some(SkipKind::NotApplicable), outcome: Skip, ..build_result("token.b", Fail) };
        let results = vec![build_result("token.a", Pass), CheckResult { level: Level::May, ..exempt_result }];
        assert_eq!(get_checklist_state(build_requirement(2), results), CheckStatus::NotApplicable);
    }

    #[test]
    fn requirement_without_checks_is_manual_or_not_tested() {
        let manual = Requirement { manual: Some("Requires code review.".into()), ..build_requirement(0) };
        assert_eq!(get_checklist_state(manual, vec![]), CheckStatus::Manual);
        assert_eq!(get_checklist_state(build_requirement(0), vec![]), CheckStatus::NotTested);
    }
}
