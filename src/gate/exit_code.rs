//! The exit code.

use std::process::ExitCode;

use serde::Serialize;

use crate::model::{CheckResult, Outcome, Run};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exit {
    Passed = 0,
    Failed = 1,
    Usage = 2,
    Incomplete = 3,
}

impl Exit {
    /// Combines the exit codes of two runs. Precedence: `Usage`, `Failed`, `Incomplete`, `Passed`.
    pub(crate) fn combine(self, other: Self) -> Self {
        [Self::Usage, Self::Failed, Self::Incomplete]
            .into_iter()
            .find(|code| *code == self || *code == other)
            .unwrap_or(Self::Passed)
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub fn is_complete(run: &Run) -> bool {
    run.halted.is_none()
        && run.gaps.is_empty()
        && run.results.iter().all(|result| result.outcome != Outcome::Inconclusive)
}

/// Returns the exit code of `run`.
pub fn exit(run: &Run) -> Exit {
    if !run.stale_baseline.is_empty() || run.results.iter().any(|result| fails_run(result, run.strict)) {
        Exit::Failed
    } else if !is_complete(run) {
        Exit::Incomplete
    } else {
        Exit::Passed
    }
}

/// Whether this result alone makes the exit code 1.
pub fn fails_run(result: &CheckResult, strict: bool) -> bool {
    result.accepted.is_none() && (result.outcome == Outcome::Fail || (strict && result.outcome == Outcome::Warn))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        gate::test_fixtures::{
            build_gap, build_result, build_run, build_run_with_outcomes, build_stale_entry, with_acceptance,
        },
        model::Outcome::*,
    };

    #[test]
    fn failure_takes_precedence_over_inconclusive() {
        assert_eq!(exit(&build_run_with_outcomes(&[Pass, Warn, Skip])), Exit::Passed);
        assert_eq!(exit(&build_run_with_outcomes(&[Pass, Inconclusive])), Exit::Incomplete);
        assert_eq!(exit(&build_run_with_outcomes(&[Inconclusive, Fail])), Exit::Failed);
        assert_eq!(Exit::Incomplete.combine(Exit::Failed), Exit::Failed);
        assert_eq!(Exit::Incomplete.combine(Exit::Passed), Exit::Incomplete);
    }

    #[test]
    fn warning_fails_only_a_strict_run() {
        assert_eq!(exit(&Run { strict: true, ..build_run_with_outcomes(&[Warn]) }), Exit::Failed);
    }

    #[test]
    fn gaps_aborts_and_stale_entries_exit_non_zero() {
        assert_eq!(exit(&Run { gaps: vec![build_gap()], ..build_run_with_outcomes(&[Pass]) }), Exit::Incomplete);
        assert_eq!(exit(&Run { halted: Some("down".into()), ..build_run_with_outcomes(&[]) }), Exit::Incomplete);
        assert_eq!(
            exit(&Run { stale_baseline: vec![build_stale_entry()], ..build_run_with_outcomes(&[Pass]) }),
            Exit::Failed
        );
    }

    #[test]
    fn accepted_finding_does_not_fail_the_run() {
        assert_eq!(exit(&build_run(vec![with_acceptance(build_result("token.junk", Fail))])), Exit::Passed);
    }
}
