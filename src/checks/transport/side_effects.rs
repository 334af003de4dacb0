//! Checks that a rejected tool call has no side effect at the mock upstream.

use std::{collections::BTreeSet, time::Duration};

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::{
    http::{HttpResponse, Token},
    mcp::{ProtocolContext, RpcCall, is_rejection},
    mock::{MockServices, UpstreamRequest},
    model::Severity,
    target::{
        ServerContext, build_no_traffic_reason, call_tools, get_inventory, get_private_calls, require_mock_upstream,
    },
    tokens::generate_random_token,
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

const MAX_TOOLS: usize = 10;
/// How long to wait for upstream requests from a handler that keeps running after the rejection.
const SIDE_EFFECT_WAIT: Duration = Duration::from_millis(60);

type Routes = BTreeSet<String>;

#[derive(Clone)]
struct CallAttempt<'a> {
    protocol: &'a ProtocolContext,
    call: &'a RpcCall,
    token: Option<&'a Token>,
}

/// Sends `attempts`, and returns their responses and the requests that the mock upstream received meanwhile.
async fn call_and_record_traffic(
    context: &ServerContext,
    mock: &MockServices,
    attempts: &[CallAttempt<'_>],
) -> (Vec<HttpResponse>, Vec<UpstreamRequest>) {
    let start_index = mock.upstream().request_count();
    let responses = join_all(
        attempts
            .iter()
            .map(|attempt| context.mcp.send_call(attempt.protocol, attempt.call, attempt.token))
            .collect::<Vec<_>>(),
    )
    .await;
    sleep(SIDE_EFFECT_WAIT).await;
    (responses, mock.upstream().get_requests_since(start_index))
}

fn collect_routes(traffic: &[UpstreamRequest]) -> Routes {
    traffic.iter().map(UpstreamRequest::route).collect()
}

/// Returns a route that was requested after both rejected and accepted calls. Such routes are ignored as logging
/// traffic only if most tools request one of `rejected_routes` and some tool also requests another route.
fn find_side_effect_route(
    rejected_routes: &Routes,
    accepted_routes: &Routes,
    routes_by_tool: &[Routes],
) -> Option<String> {
    let affects_most_tools =
        routes_by_tool.iter().filter(|tool_routes| !tool_routes.is_disjoint(rejected_routes)).count() * 2
            > routes_by_tool.len();
    let is_logging_traffic =
        affects_most_tools && routes_by_tool.iter().any(|tool_routes| !tool_routes.is_subset(rejected_routes));
    rejected_routes.intersection(accepted_routes).next().filter(|_| !is_logging_traffic).cloned()
}

pub async fn check_refusal_has_no_effect(context: &ServerContext) -> CheckOutput {
    let (authentication, mock, inventory) =
        (context.require_protected_server()?, require_mock_upstream(context)?, get_inventory(context).await?);
    let calls: Vec<_> =
        get_private_calls(context, &inventory).filter(|call| call.method == "tools/call").take(MAX_TOOLS).collect();
    let random_token = generate_random_token();
    let mut attempts = Vec::new();
    for protocol in authentication.protocols() {
        attempts.extend(
            calls
                .iter()
                .flat_map(|call| [None, Some(&random_token)].map(|token| CallAttempt { protocol, call, token })),
        );
    }
    if attempts.is_empty() {
        return Err(build_no_traffic_reason(context));
    }
    let (responses, mut traffic) = call_and_record_traffic(context, mock, &attempts).await;
    let (rejected_attempts, responses): (Vec<_>, Vec<_>) = attempts
        .into_iter()
        .zip(responses)
        .filter(|(_, response)| is_rejection(response) && !response.is_success())
        .unzip();
    let first_rejection = responses
        .first()
        .ok_or_else(|| NoVerdict::not_applicable("The MCP server rejected no tool call with an HTTP error status"))?;
    let unknown_tool_call = RpcCall::for_unknown_tool();
    let unknown_tool_attempts: Vec<_> =
        rejected_attempts.iter().map(|attempt| CallAttempt { call: &unknown_tool_call, ..*attempt }).collect();
    // Traffic counts only if it follows the rejected calls every time, and never follows calls to an unknown tool.
    for is_unknown_tool in [true, false, true, false] {
        if !traffic.is_empty() {
            let repeated_routes = collect_routes(
                &call_and_record_traffic(
                    context,
                    mock,
                    if is_unknown_tool { &unknown_tool_attempts } else { &rejected_attempts },
                )
                .await
                .1,
            );
            traffic.retain(|request| repeated_routes.contains(&request.route()) != is_unknown_tool);
        }
    }

    let tool_calls = call_tools(context).await?;
    let all_traffic = mock.upstream().get_requests_since(0);
    let observed_calls =
        tool_calls.calls.iter().filter(|call_result| call_result.was_observed() && calls.contains(&&call_result.call));
    let routes_by_tool: Vec<_> = observed_calls
        .filter_map(|call_result| Some(collect_routes(&all_traffic[call_result.traffic_range.clone()?])))
        .collect();
    let control = tool_calls
        .calls
        .iter()
        .find(|call_result| call_result.was_observed())
        .ok_or_else(|| build_no_traffic_reason(context))?;
    let mut evidence = EvidenceCollector::default();
    match find_side_effect_route(
        &collect_routes(&traffic),
        &collect_routes(&all_traffic[tool_calls.traffic_start..]),
        &routes_by_tool,
    ) {
        Some(route) => drop(
            evidence
                .record_violation(
                    "The MCP server executes a tool call that it rejects",
                    first_rejection,
                    "no request to the upstream",
                )
                .with_severity(Severity::Critical)
                .set_actual(format!("{}, and the upstream received {route}", first_rejection.describe())),
        ),
        None => {
            evidence.record_pass_with_control(first_rejection, "no request to the upstream", Some(&control.response))
        }
    }
    evidence.build_verdict("The MCP server sent none of its tools' upstream requests for rejected calls")
}
