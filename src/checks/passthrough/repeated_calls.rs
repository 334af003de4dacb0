//! Waits for delayed traffic, then repeats the tool calls as other users and while the mock upstream rejects requests.

use std::{sync::Arc, time::Duration};

use futures_util::future::join;
use http::StatusCode;
use tokio::time::{sleep, sleep_until};

use crate::{
    http::Token,
    mcp::ProtocolContext,
    mock::MockServices,
    target::{
        Caller, CrossUserRounds, RepeatedCallResults, Round, ServerContext, ToolCallResults, build_no_traffic_reason,
        call_tools, require_mock_upstream, select_calls_to_repeat,
    },
    tokens::acquire_second_user_token,
    verdict::NoVerdict,
};

/// How long to wait for upstream requests after the last call's response.
const LATE_TRAFFIC_WAIT: Duration = Duration::from_millis(1200);
const RETRY_WAIT: Duration = Duration::from_millis(100);
const MAX_CALLS_PER_USER_ROUND: usize = 20;
const MAX_CALLS_PER_STATUS: usize = 50;
/// A unique marker for each sequential round of each user. Background traffic may coincide with one round, not all.
const ROUND_MARKERS: [[&str; 3]; 2] = [["tsta", "tstb", "tstc"], ["tstd", "tste", "tstf"]];

/// Replace the second and the first user in the concurrent rounds, so that their token exchanges are concurrent too.
pub const CONCURRENT_USERS: [&str; 2] = ["fourth-user", "fifth-user"];

/// Repeats up to `limit` calls. Each that reached the upstream is also sent with `marker`, to avoid a cached response.
async fn run_round(
    context: &ServerContext,
    caller: &Caller<'_>,
    tool_calls: &ToolCallResults,
    limit: usize,
    marker: &'static str,
) -> Round {
    let count_upstream_requests = || require_mock_upstream(context).map_or(0, |mock| mock.upstream().request_count());
    let (start_index, limit) = (count_upstream_requests(), limit.min(tool_calls.repeat_limit));
    let observed_calls = tool_calls.calls.iter().filter(|call_result| call_result.was_observed()).take(limit);
    let marked_calls: Vec<_> = observed_calls
        .filter_map(|call_result| context.options.replace_placeholder(&call_result.call, marker))
        .collect();
    let calls = caller
        .call_concurrently(select_calls_to_repeat(&tool_calls.calls, limit).into_iter().chain(&marked_calls).collect())
        .await;
    Round { calls, traffic: start_index..count_upstream_requests(), marker }
}

async fn run_sequential_rounds(
    context: &ServerContext,
    caller: &Caller<'_>,
    tool_calls: &ToolCallResults,
    markers: [&'static str; 3],
    final_wait: Duration,
) -> Vec<Round> {
    let mut sequential_rounds = Vec::new();
    for marker in markers {
        sequential_rounds.push(run_round(context, caller, tool_calls, MAX_CALLS_PER_USER_ROUND, marker).await);
    }
    sleep(final_wait).await;
    sequential_rounds
}

fn issue_user_token(context: &ServerContext, name: &str) -> Result<Token, NoVerdict> {
    context.tokens().issue_user_token("a new user's token", name)
}

async fn run_cross_user_rounds(
    context: &ServerContext,
    mock: &MockServices,
    protocol: &ProtocolContext,
    tool_calls: &ToolCallResults,
) -> Result<CrossUserRounds, NoVerdict> {
    if !mock.upstream_tokens().iter().any(|token| token.subject.is_some()) {
        return Err(NoVerdict::not_applicable("The server gets no upstream token for each user"));
    }
    let first_caller = Caller::new(context, protocol.clone(), context.get_authentication()?.token.clone());
    let second_caller =
        Caller::open_with_token(context, protocol, acquire_second_user_token(context.tokens()).await?).await?;
    // The second wait is longer, so that it includes any follow-up request that was too slow for the first.
    let sequential_rounds = [
        run_sequential_rounds(context, &second_caller, tool_calls, ROUND_MARKERS[0], RETRY_WAIT / 2).await,
        run_sequential_rounds(context, &first_caller, tool_calls, ROUND_MARKERS[1], RETRY_WAIT * 3 / 2).await,
    ];
    let open_as_new_user =
        async |name| Caller::open_with_token(context, protocol, issue_user_token(context, name)?).await;
    let (second_caller, first_caller) =
        match join(open_as_new_user(CONCURRENT_USERS[0]), open_as_new_user(CONCURRENT_USERS[1])).await {
            (Ok(second_caller), Ok(first_caller)) => (second_caller, first_caller),
            _ => (second_caller, first_caller),
        };
    let run_concurrent_round =
        |caller, marker| run_round(context, caller, tool_calls, MAX_CALLS_PER_USER_ROUND, marker);
    let mut concurrent_rounds: [Round; 2] =
        join(run_concurrent_round(&second_caller, "tstx"), run_concurrent_round(&first_caller, "tsty")).await.into();
    concurrent_rounds.iter_mut().for_each(|round| round.traffic.end = mock.upstream().request_count());
    Ok(CrossUserRounds { sequential_rounds, concurrent_rounds })
}

/// Repeats the calls while the mock issuer rejects the server's token requests for a new user, and then while the
/// mock upstream rejects every request.
async fn run_rejection_round(
    context: &ServerContext,
    mock: &MockServices,
    protocol: &ProtocolContext,
    tool_calls: &ToolCallResults,
) -> Result<Round, NoVerdict> {
    if !tool_calls.reached_upstream(&mock.upstream().get_requests_since(context.idle_upstream_request_count)) {
        return Err(build_no_traffic_reason(context));
    }
    let start_index = mock.upstream().request_count();
    let mut calls = Vec::new();
    if !mock.upstream_tokens().is_empty()
        && let Ok(token) = issue_user_token(context, "third-user")
    {
        let _rejection = mock.reject_token_requests();
        if let Ok(new_user_caller) = Caller::open_with_token(context, protocol, token).await {
            calls = run_round(context, &new_user_caller, tool_calls, MAX_CALLS_PER_USER_ROUND, "tstg").await.calls;
        }
    }
    let caller = Caller::open_as_first_user(context, protocol).await?;
    let mut _rejection = mock.upstream().reject_requests(StatusCode::UNAUTHORIZED);
    let mut rejection_round = run_round(context, &caller, tool_calls, tool_calls.get_repeat_count(), "tsth").await;
    // If a service account lacks access, an API returns 403, or 404 to hide the object.
    for (status, marker) in [(StatusCode::FORBIDDEN, "tsti"), (StatusCode::NOT_FOUND, "tstj")] {
        _rejection = mock.upstream().reject_requests(status);
        let status_round = run_round(context, &caller, tool_calls, MAX_CALLS_PER_STATUS, marker).await;
        if status_round.traffic.is_empty() && !rejection_round.traffic.is_empty() {
            context.add_note("The MCP server stopped calling the mock upstream after being rejected, so passthrough.fallback did not test every status; disable any circuit breaker");
        }
        rejection_round.calls.extend(status_round.calls);
    }
    sleep(RETRY_WAIT).await;

    rejection_round.calls.extend(calls);
    Ok(Round { traffic: start_index..mock.upstream().request_count(), ..rejection_round })
}

pub async fn get_repeated_call_results(context: &ServerContext) -> Result<Arc<RepeatedCallResults>, NoVerdict> {
    let (mock, authentication, tool_calls) =
        (require_mock_upstream(context)?, context.get_authentication()?, call_tools(context).await?);
    let protocol = authentication.protocols().next().ok_or_else(|| build_no_traffic_reason(context))?;
    let repeat_calls = || async {
        if !tool_calls.calls.is_empty() {
            sleep_until(tool_calls.ended_at + LATE_TRAFFIC_WAIT).await;
        }
        let cross_user_rounds = run_cross_user_rounds(context, mock, protocol, &tool_calls).await;
        let rejections_start = mock.upstream().request_count();
        let rejection_round = run_rejection_round(context, mock, protocol, &tool_calls).await;
        RepeatedCallResults {
            tool_calls: tool_calls.clone(),
            traffic: mock.upstream().get_requests_since(0),
            rejections_start,
            cross_user_rounds,
            rejection_round,
        }
    };
    Ok(context.shared.repeated_calls.get_or_compute(repeat_calls).await)
}
