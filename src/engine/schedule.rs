//! Runs the selected checks, phase by phase.

use futures_util::future::{join, join_all, join3};
use tokio::time::Instant;

use super::event::{Event, ProgressCallback};
use crate::{
    catalog::{CheckDefinition, Phase, Prerequisite, RequestOption, Selection},
    checks::run_check,
    gate::collect_rejections,
    target::{ServerContext, call_tools, get_primary_attempts, verify_control_after, verify_session_affinity},
    verdict::{CheckOutput, Rejections},
};

pub struct CheckOutputs {
    /// In catalog order.
    pub outputs: Vec<(&'static CheckDefinition, CheckOutput)>,
    /// The start of the first phase in which a control failed. Earlier responses were confirmed by a control.
    pub unconfirmed_since: Instant,
    pub started_at: Instant,
}

pub async fn run_checks(
    context: &ServerContext,
    selection: &Selection,
    on_event: ProgressCallback<'_>,
) -> CheckOutputs {
    on_event(Event::Checking { count: selection.checks.len() });
    let list_checks = |phase: Phase| -> Vec<_> {
        selection.checks.iter().copied().enumerate().filter(|(_, check)| get_phase(check, context) == phase).collect()
    };
    let run_job = |(index, check): (usize, &'static CheckDefinition)| async move {
        let output = run_check(context, check).await;
        on_event(Event::Checked { id: &check.id });
        (index, check, output)
    };
    let urgent_defects = selection.checks.iter().filter(|check| check.is_urgent).filter_map(|check| check.token_defect);
    let urgent_defects = Vec::from_iter(urgent_defects);
    // The checks read the attempts from the shared results.
    let send_urgent_tokens =
        || join_all(Vec::from_iter(urgent_defects.iter().map(|defect| get_primary_attempts(context, *defect))));

    let (mut outputs, started_at) = (Vec::new(), Instant::now());
    if context.http.has_rate_limit() {
        send_urgent_tokens().await;
    }
    for job in list_checks(Phase::Isolated) {
        outputs.push(run_job(job).await);
    }
    let mut main_checks = list_checks(Phase::Main);
    main_checks.sort_by_key(|(_, check)| !check.is_urgent);
    if context.http.has_rate_limit() {
        let urgent_checks = main_checks.extract_if(.., |(_, check)| check.is_urgent && check.token_defect.is_none());
        let jobs = Vec::from_iter(urgent_checks.map(run_job));
        outputs.extend(join(send_urgent_tokens(), join_all(jobs)).await.1);
    }
    if selection.has_prerequisite(Prerequisite::ToolCalls) {
        // The checks report any error from the shared result. Delayed traffic can arrive during the later phases.
        let _ = call_tools(context).await;
    }
    let verify_sessions = async {
        if selection.has_prerequisite(Prerequisite::SessionAffinity) {
            verify_session_affinity(context).await;
        }
    };
    let session_checks = Vec::from_iter(main_checks.iter().copied().filter(|(_, check)| check.holds_session));
    main_checks.retain(|(_, check)| !(check.holds_session && context.mcp.sessions.is_limited()));
    let jobs = Vec::from_iter(main_checks.into_iter().map(run_job));
    outputs.extend(join3(send_urgent_tokens(), verify_sessions, join_all(jobs)).await.2);
    if context.mcp.sessions.is_limited() {
        for (index, check) in session_checks {
            let output = run_check_alone(context, check).await;
            match outputs.iter().position(|(earlier_index, ..)| *earlier_index == index) {
                Some(position) => outputs[position].2 = output,
                None => {
                    on_event(Event::Checked { id: &check.id });
                    outputs.push((index, check, output));
                }
            }
        }
    }
    let mut unconfirmed_since =
        context.get_authentication().map_or(started_at, |authentication| authentication.first_sent_at);
    for next_phase in [Phase::StateChanging, Phase::Final, Phase::AfterControls] {
        let mut rejections = Rejections::default();
        outputs.iter().for_each(|(_, _, output)| rejections.extend(collect_rejections(output)));
        if context.controls.failure().is_none() {
            verify_control_after(context, rejections).await;
        }
        if context.controls.failure().is_none() {
            unconfirmed_since = Instant::now();
        }
        outputs.extend(join_all(Vec::from_iter(list_checks(next_phase).into_iter().map(run_job))).await);
    }
    outputs.sort_by_key(|(index, ..)| *index);
    CheckOutputs {
        outputs: outputs.into_iter().map(|(_, check, output)| (check, output)).collect(),
        started_at,
        unconfirmed_since,
    }
}

/// Runs `check` with all of the server's session capacity.
async fn run_check_alone(context: &ServerContext, check: &'static CheckDefinition) -> CheckOutput {
    context.mcp.end_sessions().await;
    context.mcp.sessions.set_exclusive(true);
    let output = run_check(context, check).await;
    context.mcp.sessions.set_exclusive(false);
    output
}

fn get_phase(check: &CheckDefinition, context: &ServerContext) -> Phase {
    let waits_for_valid_token_to_expire = check.requested_by == Some(RequestOption::WaitForExpiry)
        && context.options.wait_for_expiry
        && context.tokens().get_trusted_mock_issuer().is_err();
    if waits_for_valid_token_to_expire { Phase::AfterControls } else { check.phase }
}
