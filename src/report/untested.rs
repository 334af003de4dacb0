//! Checks without a verdict, grouped so that each reason is given once.

use serde::Serialize;

use crate::{
    gate::CheckStatus,
    model::{Outcome, Run},
};

#[derive(Serialize)]
pub struct NoVerdictGroup<'a> {
    pub status: CheckStatus,
    pub reason: String,
    pub enable: Option<&'a str>,
    pub ids: Vec<&'a str>,
}

/// Sorted by status, inconclusive first, then by descending size. Empty for an aborted run, which has one cause.
pub fn group_by_reason(run: &Run) -> Vec<NoVerdictGroup<'_>> {
    let mut groups: Vec<NoVerdictGroup> = Vec::new();
    for result in run.results.iter().filter(|result| run.halted.is_none() && !result.outcome.has_verdict()) {
        let status = CheckStatus::from_result(result);
        let reason =
            result.cause.as_ref().map_or_else(|| result.summary.clone(), |cause| format_blocked_reason(run, cause));
        let hint = result.enable.as_deref();
        let shares_reason = |group: &&mut NoVerdictGroup| {
            group.status == status && group.reason == reason && (result.cause.is_some() || group.enable == hint)
        };
        match groups.iter_mut().find(shares_reason) {
            Some(group) => group.ids.push(&result.id),
            None => groups.push(NoVerdictGroup { status, reason, enable: hint, ids: vec![&result.id] }),
        }
    }
    groups.sort_by_key(|group| (group.status, std::cmp::Reverse(group.ids.len())));
    groups
}

fn format_blocked_reason(run: &Run, cause: &str) -> String {
    match run.results.iter().find(|result| result.id == cause) {
        Some(result) if result.outcome.is_finding() => {
            format!("The finding of {cause} explains or blocks this; fix it first.")
        }
        Some(result) if result.outcome != Outcome::Pass => format!("Depends on {cause}: {}", result.summary),
        // `cause` passed or was not selected, so only the dependent check's summary has the reason.
        _ => {
            let dependent = run.results.iter().find(|result| result.cause.as_deref() == Some(cause));
            format!("Depends on {cause}: {}", dependent.map_or("", |result| &result.summary))
        }
    }
}
