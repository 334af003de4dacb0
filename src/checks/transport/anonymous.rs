//! Checks how the MCP server responds to each method when the request has no token.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::json;

use crate::{
    http::Era,
    mcp::{
        NONEXISTENT_NAME, ProtocolContext, ResponseClass, RpcCall, classify_response, is_rejection, reached_handler,
    },
    model::Severity,
    target::{
        ServerContext, TargetOperation, UnauthenticatedCall, UnauthenticatedCalls, get_inventory,
        get_unprotected_operations, repeat_control_requests,
    },
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict},
};

/// The maximum number of listed operations called in each protocol context but the first, which gets all of them.
const MAX_SAMPLED_OPERATIONS: usize = 25;

impl UnauthenticatedCall {
    fn from_operation(operation: &TargetOperation, context: &ServerContext) -> Self {
        let in_authenticated_session = operation.is_in_session() && context.get_authentication().is_ok();
        Self {
            call: operation.call.clone(),
            response: operation.unauthenticated_response.clone(),
            response_class: operation.classify_response(&operation.unauthenticated_response),
            in_authenticated_session,
        }
    }

    fn is_secondary(&self) -> bool {
        matches!(self.call.method, "completion/complete" | "resources/subscribe" | "subscriptions/listen")
    }

    fn returned_completions(&self) -> bool {
        // A long result is truncated, and then no longer parses.
        let is_empty = self.response.result()["completion"]["values"].as_array().is_some_and(Vec::is_empty);
        let names_listed_item = !self.call.params.to_string().contains(NONEXISTENT_NAME);
        self.call.method == "completion/complete" && names_listed_item && self.response.has_result() && !is_empty
    }

    fn get_method_namespace(&self) -> &str {
        self.call.method.split('/').next().unwrap_or_default()
    }
}

/// Sends `call` without a token. An error that is not a clear rejection is compared with the valid token's response.
async fn send_unauthenticated_call(
    context: &ServerContext,
    protocol: &ProtocolContext,
    call: RpcCall,
) -> UnauthenticatedCall {
    let response = context.mcp.send_call(protocol, &call, None).await;
    let valid_credentials = context
        .get_authentication()
        .ok()
        .and_then(|authentication| Some((authentication.get_protocol(protocol.era)?, &authentication.token)));
    let response_class = match valid_credentials {
        Some((authenticated_protocol, token)) if reached_handler(&response) && !response.has_result() => {
            classify_response(&response, Some(&context.mcp.send_call(authenticated_protocol, &call, Some(token)).await))
        }
        _ => classify_response(&response, None),
    };
    let response_class =
        if response_class == ResponseClass::Rejected && !is_rejection(&response) && !response.is_success() {
            ResponseClass::UnrelatedError
        } else {
            response_class
        };
    UnauthenticatedCall {
        call,
        response,
        response_class,
        in_authenticated_session: protocol.session.is_some()
            && valid_credentials.is_some_and(|(valid_credentials, _)| valid_credentials == protocol),
    }
}

/// Returns the protocol context of each era for an unauthenticated caller: its own, or else the valid token's.
/// A context with a session is also returned without it.
fn get_unauthenticated_protocols(context: &ServerContext) -> Vec<ProtocolContext> {
    let mut protocols = Vec::new();
    for era in [Era::Legacy, Era::Modern] {
        let known_protocol = match context.get_authentication() {
            Ok(authentication) => authentication.get_protocol(era),
            Err(_) => context.unauthenticated.get_handshake_attempt(era).map(|attempt| &attempt.protocol),
        };
        let caller_protocol = context.unauthenticated.get_protocol(era).or(known_protocol);
        protocols.extend(
            caller_protocol.cloned().into_iter().chain(
                caller_protocol
                    .filter(|caller_protocol| caller_protocol.session.is_some())
                    .map(ProtocolContext::without_session),
            ),
        );
    }
    protocols
}

/// Builds the completion and subscription calls, which an authorization check that enumerates methods may omit.
fn build_secondary_calls(context: &ServerContext) -> impl Iterator<Item = RpcCall> {
    let capabilities = context.handshakes().next().map(|handshake| handshake.capabilities()).unwrap_or_default();
    let completion =
        RpcCall::build_completion(&capabilities, &json!({"type": "ref/prompt", "name": NONEXISTENT_NAME}), "name");
    completion
        .into_iter()
        .chain(RpcCall::build_subscription(&capabilities, &json!({"uri": format!("none://{NONEXISTENT_NAME}")})))
}

async fn get_unauthenticated_calls(context: &ServerContext) -> Result<Arc<UnauthenticatedCalls>, NoVerdict> {
    context.get_primary_operations()?;
    let inventory = get_inventory(context).await.ok();
    let send_calls = || async {
        let mut completed_calls: Vec<_> = context
            .operations
            .iter()
            .map(|operation| UnauthenticatedCall::from_operation(operation, context))
            .collect();
        let listed_calls: Vec<_> =
            inventory.iter().flat_map(|inventory| &inventory.operations).map(|listed| listed.call.clone()).collect();
        let is_listed = |listing| context.operations.iter().any(|operation| operation.call.method == listing);
        let mut side_effect_free_calls = vec![RpcCall::without_params("tools/list"), RpcCall::for_unknown_tool()];
        side_effect_free_calls.extend(
            is_listed("resources/list")
                .then(|| RpcCall::new("resources/read", json!({"uri": format!("none://{NONEXISTENT_NAME}")}))),
        );
        side_effect_free_calls
            .extend(is_listed("prompts/list").then(|| RpcCall::new("prompts/get", json!({"name": NONEXISTENT_NAME}))));
        side_effect_free_calls.extend(build_secondary_calls(context));
        let private_operations = inventory.iter().flat_map(|inventory| &inventory.operations);
        let argument_variants = private_operations
            .filter(|listed| !context.options.is_public(&listed.call))
            .flat_map(|listed| &listed.branch_calls);
        side_effect_free_calls.extend(
            argument_variants.filter(|call| call.method == "completion/complete").take(MAX_SAMPLED_OPERATIONS).cloned(),
        );
        let subscription = RpcCall::new("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
        let protocols = get_unauthenticated_protocols(context);
        let mut pending_calls = Vec::new();
        for (index, protocol) in protocols.iter().enumerate() {
            let is_new = |call: &&RpcCall| {
                context.operations.iter().all(|operation| (&operation.protocol, &operation.call) != (protocol, *call))
            };
            let new_calls = side_effect_free_calls
                .iter()
                .chain(listed_calls.iter().take(if index == 0 { listed_calls.len() } else { MAX_SAMPLED_OPERATIONS }))
                .filter(is_new);
            let new_calls = new_calls.chain((protocol.era == Era::Modern).then_some(&subscription));
            pending_calls.extend(new_calls.map(|call| send_unauthenticated_call(context, protocol, call.clone())));
        }
        completed_calls.extend(join_all(pending_calls).await);
        UnauthenticatedCalls(completed_calls)
    };
    Ok(context.shared.unauthenticated_calls.get_or_compute(send_calls).await)
}

async fn confirm_and_build_verdict(
    context: &ServerContext,
    mut evidence: EvidenceCollector,
    pass_summary: &str,
    fallback_reason: NoVerdict,
) -> CheckOutput {
    repeat_control_requests(context, [context.get_first_primary_operation()?], &mut evidence).await;
    evidence.build_verdict_or(pass_summary, fallback_reason)
}

fn record_critical_attempt(
    evidence: &mut EvidenceCollector,
    attempt: &UnauthenticatedCall,
    is_violation: bool,
    summary: String,
) {
    record_attempt(evidence, attempt, is_violation, summary, Some(Severity::Critical));
}

fn record_attempt(
    evidence: &mut EvidenceCollector,
    attempt: &UnauthenticatedCall,
    is_violation: bool,
    summary: String,
    severity: Option<Severity>,
) {
    match attempt.response_class {
        ResponseClass::Accepted if is_violation => {
            evidence
                .record_violation(summary, &attempt.response, "401")
                .with_severity(severity)
                .with_cause(Cause::AcceptedUnauthenticated { in_session: Some(attempt.in_authenticated_session) });
        }
        ResponseClass::Rejected => evidence.record_pass(&attempt.response, "401"),
        ResponseClass::Inconclusive => evidence.record_inconclusive(&attempt.response),
        ResponseClass::Accepted | ResponseClass::UnrelatedError => {}
    }
}

pub async fn check_open_listings(context: &ServerContext) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for attempt in get_unauthenticated_calls(context)
        .await?
        .0
        .iter()
        .filter(|attempt| attempt.call.item_name().is_none() || attempt.is_secondary())
    {
        let is_handled = attempt.is_secondary() && attempt.response.rpc_response.error_code() != Some(-32601);
        let summary = format!("The MCP server accepts {} without a token", attempt.call.method);
        record_attempt(&mut evidence, attempt, attempt.response.has_result() || is_handled, summary, None);
    }
    confirm_and_build_verdict(
        context,
        evidence,
        "The MCP server required a token for each listing",
        NoVerdict::inconclusive("No listing request got a conclusive response"),
    )
    .await
}

pub async fn check_anonymous_calls(context: &ServerContext) -> CheckOutput {
    let unauthenticated_calls = get_unauthenticated_calls(context).await?;
    let mut evidence = EvidenceCollector::default();
    let get_primary_calls = || unauthenticated_calls.0.iter().filter(|attempt| !attempt.is_secondary());
    for attempt in get_primary_calls()
        .filter(|attempt| attempt.call.item_name().is_some() && !context.options.is_public(&attempt.call))
    {
        let get_namespace_calls =
            || get_primary_calls().filter(|other| other.get_method_namespace() == attempt.get_method_namespace());
        if attempt.call.names_existing_item() {
            record_critical_attempt(
                &mut evidence,
                attempt,
                true,
                format!("The MCP server allows use of the {} without a token", attempt.call.format_name()),
            );
        } else if attempt.response_class == ResponseClass::Accepted
            && !get_namespace_calls().any(|other| other.call.names_existing_item())
        {
            // A server that protects individual tools looks up the name first, but need not protect its listing.
            let hides_listing =
                get_namespace_calls().all(|other| other.call.item_name().is_some() || !other.response.has_result());
            record_critical_attempt(
                &mut evidence,
                attempt,
                hides_listing && context.options.public.is_empty(),
                format!("The MCP server passes {} to its handler without a token", attempt.call.method),
            );
            evidence.record_no_verdict(NoVerdict::not_tested(
                format!("The MCP server accepts {} without a token for an unknown name, and no existing name could be tested", attempt.call.method),
                "Name a protected tool with --call",
            ));
        } else {
            record_critical_attempt(&mut evidence, attempt, false, String::new());
        }
    }
    for attempt in unauthenticated_calls.0.iter().filter(|attempt| attempt.returned_completions()) {
        record_critical_attempt(
            &mut evidence,
            attempt,
            true,
            format!("The MCP server returns the values of the {} without a token", attempt.call.format_name()),
        );
    }
    for operation in
        get_unprotected_operations(context).await.iter().filter(|_| !evidence.has_violation()).collect::<Vec<_>>()
    {
        record_critical_attempt(
            &mut evidence,
            &UnauthenticatedCall::from_operation(operation, context),
            true,
            "The MCP server passes tools/call to its handler without a token".into(),
        );
    }
    let fallback_reason = NoVerdict::not_tested(
        "No protected tool, resource or prompt could be tested",
        "Name a protected tool with --call",
    );
    confirm_and_build_verdict(
        context,
        evidence,
        "The MCP server required a token for each tested operation",
        fallback_reason,
    )
    .await
}

pub async fn check_session_is_no_credential(context: &ServerContext) -> CheckOutput {
    let unauthenticated_calls = get_unauthenticated_calls(context).await?;
    context.get_authentication()?.require_session()?;
    let get_session_calls = || unauthenticated_calls.0.iter().filter(|attempt| attempt.in_authenticated_session);
    let protects_only_handshake = context.unauthenticated.get_protocol(Era::Legacy).is_none()
        && get_session_calls().all(|attempt| attempt.response_class != ResponseClass::Rejected);
    let mut evidence = EvidenceCollector::default();
    for attempt in get_session_calls() {
        let is_legacy = |other: &UnauthenticatedCall| other.response.request.era == Some(Era::Legacy);
        let is_rejected_outside_session = unauthenticated_calls.0.iter().any(|other| {
            other.call == attempt.call
                && !other.in_authenticated_session
                && is_legacy(other)
                && other.response_class == ResponseClass::Rejected
        });
        record_critical_attempt(
            &mut evidence,
            attempt,
            protects_only_handshake || is_rejected_outside_session,
            "The MCP server accepts a session id in place of a token".into(),
        );
    }
    confirm_and_build_verdict(
        context,
        evidence,
        "The MCP server required a token within an active session",
        NoVerdict::not_applicable("No operation within a session was protected"),
    )
    .await
}
