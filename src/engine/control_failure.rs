//! Handles a failed control or a crash after the checks have run.

use std::collections::BTreeSet;

use super::{
    crash::{Crash, find_crash},
    schedule::CheckOutputs,
};
use crate::{
    checks::{build_crash_reason, evaluate_crash},
    gate::{collect_rejections, describe_control_failure, describe_limit_error, withdraw_output},
    launcher::ServerProcess,
    model::CoverageGap,
    target::{ControlFailureKind, ServerContext},
    verdict::{CheckOutput, NoVerdict},
};

/// Withdraws the outputs that a failed control or a crash could explain. Returns the gap that states the cause, if any.
pub async fn handle_control_failure(
    context: &ServerContext,
    outputs: &mut CheckOutputs,
    process: Option<&mut ServerProcess>,
) -> Option<CoverageGap> {
    let failure = context.controls.failure();
    let has_lost_connection = failure.as_ref().is_some_and(|failure| failure.response.has_lost_connection())
        || outputs.outputs.iter().any(|(_, output)| output.is_err() && collect_rejections(output).has_lost_connection);
    let crash = if has_lost_connection { Box::pin(find_crash(context, process)).await } else { None };
    // Reaching the limit with the run's last request leaves every check concluded.
    let limit_error = context
        .http
        .get_limit_error()
        .filter(|_| failure.is_some() || outputs.outputs.iter().any(|(_, output)| is_inconclusive(output)));
    let (gap, replacement) = match (&crash, limit_error, &failure) {
        (Some(Crash { response, .. }), ..) => (
            CoverageGap {
                reason: format!(
                    "{} crashes the MCP server, so other checks could not finish",
                    response.request.describe()
                ),
                remedy: "Make the server return an error status for that request, and run again".into(),
            },
            build_crash_reason(),
        ),
        (None, Some(error), _) => {
            (describe_limit_error(error), NoVerdict::inconclusive("No verdict, because a rate limit stopped the run"))
        }
        (None, None, Some(failure)) => (
            describe_control_failure(failure),
            NoVerdict::inconclusive("No verdict, because a control request with the valid token failed during the run"),
        ),
        (None, None, None) => return None,
    };
    let kind = failure.as_ref().map_or(ControlFailureKind::NoResponse, |failure| failure.kind);
    let has_restarted = crash.as_ref().is_some_and(|crash| crash.is_server_down);
    let since = if crash.is_some() { outputs.started_at } else { outputs.unconfirmed_since };
    let mut withdrawn_ids = BTreeSet::new();
    for (check, output) in &mut outputs.outputs {
        let rejections = collect_rejections(output);
        // A server that restarted before any control failed has still dropped connections and sessions.
        let is_affected =
            failure.is_some() || rejections.has_lost_connection || (has_restarted && rejections.has_session_error);
        if is_affected && withdraw_output(output, kind, since, &replacement) {
            withdrawn_ids.insert(check.check_id());
        } else if limit_error.is_some() && is_inconclusive(output) {
            *output = Err(replacement.clone());
        }
    }
    for (check, output) in &mut outputs.outputs {
        if let Some(finding) =
            crash.as_ref().and_then(|crash| evaluate_crash(check, &crash.response, crash.is_server_down))
        {
            *output = finding;
        } else if output
            .as_ref()
            .is_err_and(|reason| reason.blocking_check_id.is_some_and(|id| withdrawn_ids.contains(&id)))
        {
            *output = Err(replacement.clone());
        }
    }
    Some(gap)
}

fn is_inconclusive(output: &CheckOutput) -> bool {
    output.as_ref().is_err_and(|reason| reason.skip.is_none())
}
