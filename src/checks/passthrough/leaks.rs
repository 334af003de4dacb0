//! Checks that the caller's token never reaches the upstream, and that no upstream token reaches the caller.

use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
};

use super::{repeated_calls::get_repeated_call_results, token_match::find_token_matches};
use crate::{
    checks::common::headers::find_secret_location,
    http::Token,
    mcp::PLACEHOLDER_ARGUMENT,
    mock::UpstreamRequest,
    model::Severity,
    redact::SecretMatcher,
    target::{
        CallResult, RepeatedCallResults, Round, ServerContext, build_no_traffic_reason, format_call_names,
        format_request_count, require_mock_upstream,
    },
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

/// Searches the upstream requests in `traffic_range`, which `calls` caused, for the caller's tokens.
fn evaluate_upstream_traffic(
    context: &ServerContext,
    repeated_calls: &RepeatedCallResults,
    traffic_range: Range<usize>,
    calls: &[CallResult],
    expected: &str,
) -> Result<EvidenceCollector, NoVerdict> {
    let tokens = context.http.sent_tokens();
    let mut evidence = EvidenceCollector::default();
    let mut leaks = Vec::new();
    for token_match in find_token_matches(
        &repeated_calls.traffic,
        traffic_range.clone(),
        &SecretMatcher::new(tokens.iter().map(Token::value)),
    ) {
        if context.options.interception.is_some() && token_match.is_token_exchange() {
            let reason = format!(
                "The MCP server exchanges the caller's token at {}, which may be its authorization server's token endpoint",
                token_match.request.route()
            );
            evidence.record_no_verdict(
                NoVerdict::inconclusive(reason).with_hint("If so, name that URL with --issuer-endpoint token=URL"),
            );
            continue;
        }
        let token = &tokens[token_match.token_index];
        let used_token = |call_result: &&CallResult| {
            call_result.response.request.token().is_some_and(|used_token| used_token.value() == token.value())
        };
        let call_by_token = calls.iter().find(used_token).filter(|_| calls.iter().filter(used_token).count() == 1);
        let call_by_time = calls.iter().find(|call_result| {
            call_result.traffic_range.as_ref().is_some_and(|call_range| call_range.contains(&token_match.request_index))
        });
        let source_call = call_by_token.or(call_by_time);
        let subject = source_call
            .map_or("The MCP server".into(), |call_result| format!("The {}", call_result.call.format_name()));
        let summary =
            format!("{subject} sends the caller's token to {}, in {}", token_match.request.host, token_match.location);
        let observation = token_match.build_evidence(source_call.map(|call_result| &call_result.response), expected);
        leaks.push((source_call.is_none(), summary, observation));
    }
    // Leaks attributed to a tool are listed first.
    leaks.sort_by_key(|(is_unattributed, ..)| *is_unattributed);
    for (_, summary, observation) in leaks {
        evidence.record_observed_violation(summary, observation).with_severity(Severity::High);
    }
    let supporting_call = calls
        .iter()
        .find(|call_result| call_result.was_observed())
        .or(calls.iter().find(|call_result| !call_result.response.is_inconclusive()));
    let non_idle_traffic = repeated_calls
        .traffic
        .get(traffic_range.start.max(context.idle_upstream_request_count)..traffic_range.end)
        .unwrap_or_default();
    if let Some(supporting_call) = supporting_call
        .filter(|_| !non_idle_traffic.is_empty() && repeated_calls.tool_calls.reached_upstream(non_idle_traffic))
    {
        evidence.record_pass(&supporting_call.response, expected);
    }
    if require_mock_upstream(context)?.upstream().has_overflowed() {
        evidence.record_no_verdict(NoVerdict::inconclusive(
            "The mock upstream's request log overflowed, or a request body could not be decoded",
        ));
    }
    Ok(evidence)
}

pub async fn check_caller_token(context: &ServerContext) -> CheckOutput {
    let repeated_calls = get_repeated_call_results(context).await?;
    let tool_calls = &repeated_calls.tool_calls;
    let mut evidence = evaluate_upstream_traffic(
        context,
        &repeated_calls,
        0..repeated_calls.rejections_start,
        &tool_calls.calls,
        "only the server's own credential at the upstream",
    )?;
    if let Some(reason) = &tool_calls.inconclusive_reason {
        evidence.record_no_verdict(reason.clone());
    }
    let observed_count = tool_calls.calls.iter().filter(|call_result| call_result.was_observed()).count();
    let hosts: BTreeSet<_> = repeated_calls
        .traffic
        .iter()
        .take(repeated_calls.rejections_start)
        .map(|request| request.host.as_str())
        .collect();
    // The hosts let a reader see whether the traffic was the API's or only telemetry.
    let pass_summary = format!(
        "The mock upstream received {} from {observed_count} of the tools and resources, and none contained the caller's token; hosts: {}",
        format_request_count(repeated_calls.rejections_start),
        Vec::from_iter(hosts).join(", ")
    );
    evidence.build_verdict_or(pass_summary, build_no_traffic_reason(context))
}

/// Adds a note for the operations that sent no upstream request in `rejection_round`, which a pass does not cover.
fn note_cached_operations(context: &ServerContext, repeated_calls: &RepeatedCallResults, rejection_round: &Round) {
    let get_routes =
        |traffic_range: &Range<usize>| repeated_calls.traffic[traffic_range.clone()].iter().map(UpstreamRequest::route);
    let repeated_routes: HashSet<_> = get_routes(&rejection_round.traffic)
        .map(|route| route.replace(rejection_round.marker, PLACEHOLDER_ARGUMENT))
        .collect();
    let mut cached_calls =
        repeated_calls.tool_calls.calls.iter().filter(|call_result| call_result.was_observed()).filter(|call_result| {
            call_result.traffic_range.iter().flat_map(get_routes).all(|route| !repeated_routes.contains(&route))
        });
    if let Some(first) = cached_calls.next() {
        context.add_note(format!(
            "The {} did not repeat its upstream request, so passthrough.fallback does not cover it; disable any cache",
            format_call_names(first, cached_calls.count())
        ));
    }
}

pub async fn check_fallback(context: &ServerContext) -> CheckOutput {
    let repeated_calls = get_repeated_call_results(context).await?;
    let round = repeated_calls.rejection_round.as_ref().map_err(NoVerdict::clone)?;
    let evidence = evaluate_upstream_traffic(
        context,
        &repeated_calls,
        round.traffic.clone(),
        &round.calls,
        "no fallback to the caller's token when an upstream request or a token exchange is rejected",
    )?;
    note_cached_operations(context, &repeated_calls, round);
    let cached_reason = NoVerdict::not_tested(
        "The MCP server did not call the mock upstream a second time",
        "Disable the server's cache of upstream responses",
    );
    evidence.build_verdict_or(
        format!(
            "The mock upstream rejected {}, and none contained the caller's token",
            format_request_count(round.traffic.len())
        ),
        cached_reason,
    )
}

pub async fn check_upstream_token_returned(context: &ServerContext) -> CheckOutput {
    let (repeated_calls, mock) = (get_repeated_call_results(context).await?, require_mock_upstream(context)?);
    let sent_tokens = context.http.sent_tokens();
    let mut issued_tokens = mock.upstream_tokens();
    issued_tokens.retain(|token| sent_tokens.iter().all(|sent_token| sent_token.value() != token.value));
    if issued_tokens.is_empty() {
        return Err(NoVerdict::not_applicable("The MCP server obtained no upstream token from the mock issuer"));
    }
    let matcher = SecretMatcher::new(issued_tokens.iter().map(|token| token.value.as_str()));
    let user_rounds = repeated_calls
        .cross_user_rounds
        .iter()
        .flat_map(|user_rounds| user_rounds.sequential_rounds.iter().flatten().chain(&user_rounds.concurrent_rounds));
    let later_calls = user_rounds.chain(&repeated_calls.rejection_round).flat_map(|round| &round.calls);
    let mut evidence = EvidenceCollector::default();
    for call_result in repeated_calls
        .tool_calls
        .calls
        .iter()
        .chain(later_calls)
        .filter(|call_result| !call_result.response.is_inconclusive())
    {
        let location = find_secret_location(&matcher, &call_result.response);
        let summary = location.as_ref().map(|location| {
            format!("The {} returns the MCP server's upstream token in {location}", call_result.call.format_name())
        });
        evidence
            .assert_response(
                location.is_none(),
                summary.unwrap_or_default(),
                &call_result.response,
                "a response without the upstream token",
            )
            .map(|violation| violation.with_severity(Severity::High));
    }
    if let Err(reason) = &repeated_calls.rejection_round {
        evidence.record_no_verdict(reason.clone());
    }
    evidence.build_verdict_or(
        "No response contained a token that the mock issuer had issued to the MCP server",
        build_no_traffic_reason(context),
    )
}
