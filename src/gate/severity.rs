//! Maps a violation to an outcome by its requirement level.

use crate::model::{CheckResult, Level, Outcome, Revision, SkipKind};

/// Returns `Skip` if `level` is not binding and `always_fails` is false: the violation is exempt.
pub fn grade_violation(level: Level, always_fails: bool) -> Outcome {
    match level {
        _ if always_fails => Outcome::Fail,
        Level::Must => Outcome::Fail,
        Level::Should | Level::Advice => Outcome::Warn,
        Level::May | Level::None => Outcome::Skip,
    }
}

/// The failures and warnings among `results`, most severe first.
pub fn sort_by_severity(results: &[CheckResult]) -> Vec<&CheckResult> {
    let mut findings: Vec<_> = results.iter().filter(|result| result.outcome.is_finding()).collect();
    findings.sort_by_key(|result| (std::cmp::Reverse(result.severity), result.outcome));
    findings
}

pub(super) fn get_outcome_for_revision(result: &CheckResult, revision: Revision) -> Outcome {
    if !is_violation(result) {
        return result.outcome;
    }
    let was_downgraded =
        result.outcome == Outcome::Warn && grade_violation(result.level, result.decisive) == Outcome::Fail;
    match grade_violation(result.levels.for_revision(Some(revision)), result.decisive) {
        Outcome::Fail if was_downgraded => Outcome::Warn,
        outcome => outcome,
    }
}

/// Whether the check observed a violation, even one that is exempt in the run's revision.
pub(super) fn is_violation(result: &CheckResult) -> bool {
    let is_exempt =
        result.skip == Some(SkipKind::NotApplicable) && result.level <= Level::May && !result.observations.is_empty();
    result.outcome.is_finding() || is_exempt
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        gate::test_fixtures::{build_result, build_skipped_result},
        model::{Levels, Outcome::*, Revision::*},
    };

    /// Returns the outcomes of `result` in a revision where its requirement is a MAY, and in one where it is a MUST.
    fn grade_as_may_and_must(result: CheckResult) -> [Outcome; 2] {
        let result = CheckResult { levels: Levels([Level::May, Level::Should, Level::Must]), ..result };
        [June2025, July2026].map(|revision| get_outcome_for_revision(&result, revision))
    }

    #[test]
    fn exempt_violation_fails_under_stricter_revision() {
        assert_eq!(grade_as_may_and_must(build_result("token.a", Fail)), [Skip, Fail]);
    }

    #[test]
    fn gained_access_fails_in_every_revision() {
        assert_eq!(
            grade_as_may_and_must(CheckResult { decisive: true, ..build_result("token.a", Fail) }),
            [Fail, Fail]
        );
    }

    #[test]
    fn regrading_keeps_outcome_without_violation() {
        assert_eq!(grade_as_may_and_must(build_result("token.a", Pass)), [Pass, Pass]);
        assert_eq!(grade_as_may_and_must(build_skipped_result("token.a", SkipKind::NotApplicable)), [Skip, Skip]);
    }

    #[test]
    fn downgraded_violation_stays_a_warning() {
        assert_eq!(get_outcome_for_revision(&build_result("token.a", Warn), June2025), Warn);
        assert_eq!(
            get_outcome_for_revision(&CheckResult { level: Level::Should, ..build_result("token.a", Warn) }, June2025),
            Fail
        );
    }
}
