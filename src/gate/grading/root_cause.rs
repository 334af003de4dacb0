//! Deduplicates results by root cause: a check that another check explains or blocks refers to that check.

use super::graded_check::{GradedCheck, GradedViolation, set_no_verdict};
use crate::{
    catalog::CheckId,
    model::{CheckResult, Outcome, SkipKind},
    verdict::{Cause, NoVerdict},
};

/// The checks whose finding explains any other finding on an operation that requires no token.
const UNAUTHENTICATED_ACCESS_CHECK_IDS: [CheckId; 2] =
    [CheckId::TRANSPORT_SESSION_IS_NO_CREDENTIAL, CheckId::TRANSPORT_ANONYMOUS_CALLS];

/// Sets each result's `cause` to its root cause. `authentication_failure` is why no valid token was accepted, if any.
pub fn assign_root_causes(graded: Vec<GradedCheck>, authentication_failure: Option<&NoVerdict>) -> Vec<CheckResult> {
    let explaining_ids: Vec<_> =
        graded.iter().map(|graded_check| find_explaining_check(graded_check, &graded)).collect();
    let mut results: Vec<_> = graded.into_iter().map(|graded| graded.result).collect();
    for (result, cause) in results.iter_mut().zip(explaining_ids) {
        if let Some(cause) = cause {
            set_no_verdict(result, NoVerdict::blocked_by(cause, &result.summary));
        }
    }

    // A dependent skip that no other result explains would hide missing coverage, so it becomes inconclusive.
    let unexplained_indices: Vec<_> =
        (0..results.len()).filter(|index| is_unexplained(&results[*index], &results)).collect();
    for index in unexplained_indices {
        let result = &mut results[index];
        let diagnosis =
            authentication_failure.filter(|_| result.cause.as_deref() == Some(CheckId::TOKEN_GOOD.as_str())).cloned();
        let reason = diagnosis
            .unwrap_or_else(|| NoVerdict { hint: result.enable.clone(), ..NoVerdict::inconclusive(&result.summary) });
        set_no_verdict(result, NoVerdict { skip: None, blocking_check_id: None, ..reason });
    }

    let root_ids: Vec<_> =
        results.iter().map(|result| walk_cause_chain(result, &results).last().map(|root| root.id.clone())).collect();
    results.into_iter().zip(root_ids).map(|(result, cause)| CheckResult { cause, ..result }).collect()
}

/// Returns the id of the check that explains the worst violation, provided that every violation is explained.
fn find_explaining_check(graded_check: &GradedCheck, all_graded: &[GradedCheck]) -> Option<CheckId> {
    let find_candidate = |GradedViolation { outcome, severity, cause, .. }: &GradedViolation| {
        let (ids, cause) = match cause {
            Cause::NeedsNoToken => {
                (UNAUTHENTICATED_ACCESS_CHECK_IDS.map(CheckId::as_str).to_vec(), &Cause::Unspecified)
            }
            cause => (graded_check.check.same_cause_as.iter().map(String::as_str).collect(), cause),
        };
        let mut candidates = ids.into_iter().filter_map(|id| all_graded.iter().find(|other| other.check.id == id));
        candidates.find(|candidate| {
            candidate.result.outcome.is_finding()
                && candidate.result.outcome <= *outcome
                // A baseline entry for the cause must not accept more severe access.
                && (!severity.always_fails() || candidate.result.severity >= Some(*severity))
                && candidate.violations.iter().any(|violation| cause.is_explained_by(&violation.cause))
        })
    };
    let candidates: Vec<_> = graded_check.violations.iter().map(find_candidate).collect::<Option<_>>()?;
    candidates.first().map(|candidate| candidate.check.check_id())
}

/// Iterates over the transitive causes of `result`. Terminates even if checks block each other in a cycle.
fn walk_cause_chain<'a>(result: &'a CheckResult, results: &'a [CheckResult]) -> impl Iterator<Item = &'a CheckResult> {
    let find_cause =
        |result: &CheckResult| result.cause.as_ref().and_then(|id| results.iter().find(|other| other.id == *id));
    std::iter::successors(find_cause(result), move |cause| find_cause(cause)).take(results.len())
}

fn is_unexplained(result: &CheckResult, results: &[CheckResult]) -> bool {
    let is_explanation = |cause: &CheckResult| {
        cause.outcome.is_finding() || cause.outcome == Outcome::Inconclusive || cause.skip == Some(SkipKind::Dependent)
    };
    result.skip == Some(SkipKind::Dependent)
        && (!walk_cause_chain(result, results).next().is_some_and(is_explanation)
            || walk_cause_chain(result, results).any(|cause| cause.id == result.id))
}
