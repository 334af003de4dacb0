//! Calls every permitted tool and reads every permitted resource while recording the mock upstream's traffic.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    caller::Caller,
    controls::send_liveness_request,
    secondary_operations::{get_inventory, is_responsive},
};
use crate::{
    http::Token,
    mcp::{ListedOperation, RpcCall},
    mock::MockServices,
    model::{Coverage, Mode, OperationCoverage},
    target::{
        context::ServerContext,
        results::{
            background_traffic::{BackgroundTraffic, build_request_key},
            tool_calls::{CallResult, MAX_ADDITIONAL_CALLS, ToolCallResults, count_calls_to_repeat},
        },
    },
    verdict::NoVerdict,
};

/// Calls are sequential for this long, so that traffic can be attributed to each. Later calls are concurrent.
const MAX_SEQUENTIAL_DURATION: Duration = Duration::from_secs(5);
const MAX_SEQUENTIAL_DURATION_AFTER_TIMEOUT: Duration = Duration::from_secs(120);

const MAX_LIVENESS_ATTEMPTS: usize = 12;
/// Further calls cannot change the verdict on a leak, and under a rate limit they can take a quarter of an hour.
const MAX_REPEATS_AFTER_LEAK: usize = 5;

pub fn format_call_names(first: &CallResult, other_count: usize) -> String {
    if other_count == 0 {
        first.call.format_name()
    } else {
        format!("{} and {other_count} more", first.call.format_name())
    }
}

pub async fn call_tools(context: &ServerContext) -> Result<Arc<ToolCallResults>, NoVerdict> {
    let (mock, authentication, inventory) =
        (require_mock_upstream(context)?, context.get_authentication()?, get_inventory(context).await?);
    let send_calls = || async {
        let mut protocols = authentication.protocols();
        let caller =
            Caller::open_as_first_user(context, protocols.next().ok_or_else(|| build_no_traffic_reason(context))?)
                .await?;
        let background_traffic = record_background_traffic(mock, &caller, context.idle_upstream_request_count).await;
        let (traffic_start, started_at) = (mock.upstream().request_count(), Instant::now());
        let earlier_pauses = context.http.pauses.get_total_duration();
        let get_active_duration =
            || (started_at.elapsed() + earlier_pauses).saturating_sub(context.http.pauses.get_total_duration());
        let mut operations = inventory.operations.iter();
        let mut calls = Vec::new();
        let mut sequential_duration = MAX_SEQUENTIAL_DURATION;
        let mut abandoned_calls = Vec::new();
        while let Some(operation) = (get_active_duration() < sequential_duration).then(|| operations.next()).flatten() {
            if calls
                .push_mut(caller.call_and_record_traffic(mock, &background_traffic, operation).await)
                .has_timed_out()
            {
                // A tool that waits for a missing database may block the whole server, and concurrent calls would for minutes.
                sequential_duration = MAX_SEQUENTIAL_DURATION_AFTER_TIMEOUT;
                context.annotations.lock().unresponsive_calls.push(operation.call.clone());
                if wait_until_responsive(context).await {
                    abandoned_calls.extend(operations.by_ref().map(|operation| operation.call.clone()));
                    context.annotations.lock().unresponsive_calls.extend(abandoned_calls.clone());
                }
            }
        }
        calls.extend(caller.call_concurrently(operations.map(|operation| &operation.call).collect()).await);

        let abandoned_operations = abandoned_calls
            .iter()
            .map(|call| (call.format_name(), "not called, because an earlier call blocked the server".into()));
        let excluded_operations = abandoned_operations
            .chain(inventory.excluded.iter().cloned())
            .map(|(name, detail)| OperationCoverage { name, state: Coverage::NotExercised, detail });
        context.annotations.lock().operations =
            calls.iter().map(CallResult::build_coverage).chain(excluded_operations).collect();
        context.annotations.lock().untested_tools = calls.iter().filter_map(CallResult::find_untested_tool).collect();
        note_unobserved_traffic(context, mock, &calls);
        calls.iter().for_each(|call_result| context.annotations.lock().record_tool_error(&call_result.response));
        let operation_count = calls.len();
        let is_rate_limited = !context.http.pauses.get_total_duration().is_zero();
        let is_shortened = is_rate_limited && has_forwarded_token(mock, traffic_start, &authentication.token);
        let repeat_limit = if is_shortened { MAX_REPEATS_AFTER_LEAK } else { usize::MAX };
        let repeat_count = count_calls_to_repeat(&calls, operation_count).min(repeat_limit);
        let inconclusive_call = calls.iter().find(|call_result| {
            call_result.response.is_inconclusive() && (!call_result.was_observed() || !abandoned_calls.is_empty())
        });
        let inconclusive_reason = inventory.incomplete_reason.clone().or(inconclusive_call.map(|call_result| {
            NoVerdict::from_inconclusive_response(&call_result.response).with_hint(
                "Start the services that the tools need, or test only some tools with --no-auto-calls and --call",
            )
        }));
        if is_shortened {
            context.add_note(format!(
                "The MCP server is rate limited and forwards its caller's token, so no tool was called with other arguments, and at most {MAX_REPEATS_AFTER_LEAK} were repeated"
            ));
        } else {
            calls.extend(call_argument_variants(context, &caller, &inventory.operations, &calls).await);
        }
        for protocol in protocols {
            let repeated_calls = Caller::open_as_first_user(context, protocol)
                .await?
                .call_concurrently(select_calls_to_repeat(&calls, repeat_count))
                .await;
            calls.extend(repeated_calls);
        }
        Ok(Arc::new(ToolCallResults {
            calls,
            operation_count,
            repeat_limit,
            background_traffic,
            traffic_start,
            ended_at: Instant::now(),
            inconclusive_reason,
        }))
    };
    Result::clone(&*context.shared.tool_calls.get_or_compute(send_calls).await)
}

fn has_forwarded_token(mock: &MockServices, traffic_start: usize, token: &Token) -> bool {
    let requests = mock.upstream().get_requests_since(traffic_start);
    requests.iter().flat_map(|request| &request.headers).any(|(_, value)| value.contains(token.value()))
}

/// Calls the argument variants round-robin, so that one operation cannot use all of `MAX_ADDITIONAL_CALLS`.
async fn call_argument_variants(
    context: &ServerContext,
    caller: &Caller<'_>,
    operations: &[ListedOperation],
    completed_calls: &[CallResult],
) -> Vec<CallResult> {
    let operations: Vec<_> = operations.iter().filter(|operation| is_responsive(context, &operation.call)).collect();
    let operations = &operations;
    let max_variant_count = operations.iter().map(|operation| operation.branch_calls.len()).max().unwrap_or_default();
    let interleaved_variants = (0..max_variant_count)
        .flat_map(|index| operations.iter().filter_map(move |operation| operation.branch_calls.get(index)));
    let is_new = |variant: &&RpcCall| completed_calls.iter().all(|call_result| call_result.call != **variant);
    let mut pending_variants: Vec<_> = interleaved_variants.filter(is_new).take(MAX_ADDITIONAL_CALLS + 1).collect();
    if pending_variants.len() > MAX_ADDITIONAL_CALLS {
        pending_variants.pop();
        context.add_note(format!(
            "Calls with other arguments were limited to {MAX_ADDITIONAL_CALLS}; the rest were skipped"
        ));
    }
    let calls = caller.call_concurrently(pending_variants).await;
    if let Some(CallResult { call, response, .. }) =
        calls.iter().find(|call_result| call_result.response.is_inconclusive())
    {
        context.add_note(format!("With other arguments, the {} returned {}", call.format_name(), response.describe()));
    }
    calls
}

/// Adds a note for each reason why some of the tools' upstream requests may not have been observed.
fn note_unobserved_traffic(context: &ServerContext, mock: &MockServices, calls: &[CallResult]) {
    let mut failed_calls =
        calls.iter().filter(|call_result| call_result.was_observed() && !call_result.response.has_result());
    if let Some(first) = failed_calls.next() {
        let (call_names, response_description) =
            (format_call_names(first, failed_calls.count()), first.response.describe());
        context.add_note(format!(
            "The {call_names} reached the mock upstream but failed ({response_description}), so later requests were not observed; \
            if the stub response is the cause, configure another with [[upstream-reply]] in the settings file"
        ));
    }
    if mock.request_counts().tls_failures > 0 {
        context.add_note("An HTTP client of the MCP server rejected the mock services' CA certificate, so its requests were not observed");
    }
}

/// Returns up to `limit` distinct calls from `calls`, starting with those that reached the upstream.
pub fn select_calls_to_repeat(calls: &[CallResult], limit: usize) -> Vec<&RpcCall> {
    let mut selected_calls: Vec<&RpcCall> = Vec::new();
    let mut other_calls: Vec<_> = calls
        .iter()
        .filter(|call_result| !call_result.was_observed() && !call_result.response.is_inconclusive())
        .collect();
    // A call that overlapped with others may have reached the upstream.
    other_calls.sort_by_key(|call_result| call_result.traffic_range.is_some());
    for call_result in
        calls.iter().filter(|call_result| call_result.was_observed() && !call_result.has_timed_out()).chain(other_calls)
    {
        if selected_calls.len() < limit && !selected_calls.contains(&&call_result.call) {
            selected_calls.push(&call_result.call);
        }
    }
    selected_calls
}

async fn record_background_traffic(mock: &MockServices, caller: &Caller<'_>, idle_count: usize) -> BackgroundTraffic {
    let record_call_traffic = async |call: RpcCall| {
        let start_index = mock.upstream().request_count();
        caller.call_with_step_up(&call).await;
        mock.upstream().get_requests_since(start_index).iter().map(build_request_key).collect()
    };
    BackgroundTraffic {
        idle_requests: mock.upstream().get_requests_since(0).iter().take(idle_count).map(build_request_key).collect(),
        per_call_requests: record_call_traffic(RpcCall::for_unknown_tool()).await,
        listing_requests: record_call_traffic(RpcCall::without_params("tools/list")).await,
    }
}

pub fn require_mock_upstream(context: &ServerContext) -> Result<&MockServices, NoVerdict> {
    let build_no_mock_reason = || {
        NoVerdict::not_tested(
            "This check requires the mock upstream",
            "Launch the server with `-- COMMAND`, or attach to it with --listen",
        )
    };
    context.mock.as_deref().ok_or_else(build_no_mock_reason)
}

pub fn build_no_traffic_reason(context: &ServerContext) -> NoVerdict {
    let hint = match (context.options.interception, context.options.mode) {
        (Some(_), _) => {
            "Name a tool that calls an HTTP API with --call, and set the API's URL with --env 'NAME={upstream_url}' if it is on loopback"
        }
        (None, Mode::Attach) => {
            "Point the server's API at AUTHPROOF_UPSTREAM_URL, and name a tool that calls it with --call"
        }
        (None, _) => "Set the API's URL with --env 'NAME={upstream_url}', and name a tool that calls it with --call",
    };
    NoVerdict::not_tested("No call reached the mock upstream", hint)
}

/// Waits for the server to finish the call that timed out. Returns whether that call blocked other requests.
async fn wait_until_responsive(context: &ServerContext) -> bool {
    for attempt_index in 0..MAX_LIVENESS_ATTEMPTS {
        // Cancelled before its own timeout, so that it does not count as an unanswered request.
        if tokio::time::timeout(context.http.timeout().mul_f32(0.95), send_liveness_request(context)).await.is_ok() {
            return attempt_index > 0;
        }
    }
    true
}
