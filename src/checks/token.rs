//! The token checks that cannot be declared as a token defect in the catalog.

use futures_util::future::join_all;

use super::common::{headers::find_secret_location, token_assertions::assert_variants_accepted};
use crate::{
    catalog::CheckId,
    http::{Credential, HttpRequest, HttpResponse, RpcResponse},
    mcp::ResponseClass,
    model::Severity,
    redact::SecretMatcher,
    target::{ServerContext, call_tools, get_rejection_responses, repeat_control_requests},
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict},
};

list_checks! {
    "token.good" => check_good;
    "token.scheme-case" => check_scheme_case;
    "token.other-schemes" => check_other_schemes;
    "token.refusal-has-no-data" => check_refusal_has_no_data;
    "token.not-echoed" => check_not_echoed;
    "token.no-crash" => check_no_crash;
}

/// The engine replaces this result with `report_crash` if it finds a request that crashes the server.
async fn check_no_crash(context: &ServerContext) -> CheckOutput {
    let rejections = get_rejection_responses(context).await?;
    context.get_authentication()?;
    if let Some(failure) = context.controls.failure() {
        return Err(NoVerdict::from_inconclusive_response(&failure.response));
    }
    let mut evidence = EvidenceCollector::default();
    for attempt in rejections.unverifiable_tokens.iter().chain(&rejections.malformed_headers) {
        evidence.assert_response(true, "", &attempt.response, "an HTTP status");
    }
    evidence.build_verdict("The MCP server responded to each malformed credential and kept running")
}

pub fn report_crash(response: &HttpResponse, is_server_down: bool) -> CheckOutput {
    let effect = if is_server_down { "crashes" } else { "closes the connection without a response" };
    let mut evidence = EvidenceCollector::default();
    let summary = format!("The MCP server {effect} on {}", response.request.describe());
    evidence.record_violation(summary, response, "an error status, from a server that keeps running");
    evidence.build_verdict("")
}

async fn check_good(context: &ServerContext) -> CheckOutput {
    let operations = context.get_primary_operations()?;
    let authentication = context.get_authentication_or_diagnosis()?;
    let mut evidence = EvidenceCollector::default();
    operations
        .iter()
        .filter_map(|operation| operation.control.as_ref())
        .for_each(|control| evidence.record_pass(control, "the operation to run"));
    let versions: Vec<_> = authentication.protocols().map(|protocol| protocol.version.as_str()).collect();
    evidence.build_verdict(format!(
        "The MCP server accepted the valid token with protocol version {}",
        versions.join(" and ")
    ))
}

async fn check_scheme_case(context: &ServerContext) -> CheckOutput {
    let (operation, token) = (context.get_sessionless_operation()?, &context.get_authentication()?.token);
    let send_with_scheme = |scheme: &'static str| {
        let modify_request = move |request: HttpRequest| {
            request
                .with_credential(Credential::Header { scheme, token: token.clone() })
                .with_label_suffix(format_args!("under `{scheme}`"))
        };
        operation.send_modified(&context.mcp, modify_request)
    };
    let responses = join_all(["bearer", "BEARER"].map(send_with_scheme)).await;
    assert_variants_accepted(
        context,
        operation,
        responses,
        "The MCP server rejects a valid token unless the scheme is capitalized as `Bearer`",
        "The MCP server accepted the schemes `bearer` and `BEARER`",
    )
    .await
}

async fn check_other_schemes(context: &ServerContext) -> CheckOutput {
    let rejections = get_rejection_responses(context).await?;
    let mut evidence = EvidenceCollector::default();
    for attempt in rejections.malformed_headers.iter().chain(&rejections.other_schemes) {
        match attempt.classify_response() {
            ResponseClass::Accepted => {
                let summary = format!("The MCP server accepts {}", attempt.response.request.describe());
                evidence
                    .record_violation(summary, &attempt.response, "400 or 401")
                    .with_severity(Severity::Critical)
                    .with_cause(Cause::AcceptedInvalidToken(None))
                    .with_control(attempt.operation.control.as_ref());
            }
            ResponseClass::Rejected => {
                evidence.record_pass_with_control(&attempt.response, "400 or 401", attempt.operation.control.as_ref())
            }
            ResponseClass::Inconclusive => evidence.record_inconclusive(&attempt.response),
            ResponseClass::UnrelatedError => {}
        }
    }
    repeat_control_requests(context, [context.get_first_primary_operation()?], &mut evidence).await;
    evidence
        .build_verdict("The MCP server rejected each malformed or non-Bearer credential and accepted the valid token")
}

async fn check_refusal_has_no_data(context: &ServerContext) -> CheckOutput {
    let rejections = get_rejection_responses(context).await?;
    let mut evidence = EvidenceCollector::default();
    for response in rejections.iter_responses().filter(|response| matches!(response.status, Some(401 | 403))) {
        // The result may follow an error, in a body that is then no longer JSON.
        let has_data = response.rpc_response == RpcResponse::Result
            || (response.body.contains("\"result\":{") && response.body.contains("\"jsonrpc\""));
        evidence
            .assert_response(
                !has_data,
                "The MCP server includes the operation's result in a rejection",
                response,
                "a rejection without a result",
            )
            .map(|violation| violation.with_severity(response.request.severity_if_accepted()));
    }
    if let Err(reason) = context.get_authentication() {
        evidence.record_no_verdict(reason);
    }
    evidence.build_verdict_or(
        "No rejection from the MCP server contained a result",
        NoVerdict::blocked_by(CheckId::CHALLENGE_ANONYMOUS, "The MCP server never returned 401 or 403"),
    )
}

async fn check_not_echoed(context: &ServerContext) -> CheckOutput {
    let rejections = get_rejection_responses(context).await?;
    let tool_calls = call_tools(context).await.ok();
    let call_responses = tool_calls.iter().flat_map(|tool_calls| &tool_calls.calls).map(|call| &call.response);
    let controls = context.operations.iter().filter_map(|operation| operation.control.as_ref());
    let invalid_token_responses = rejections.iter_invalid_token_attempts().map(|attempt| &attempt.response);
    // Short placeholder tokens such as "null" can occur in any response.
    let is_distinctive = |response: &&HttpResponse| {
        response.request.token().is_some_and(|token| token.is_issued || token.value().len() > 60)
    };
    let responses: Vec<_> = invalid_token_responses
        .chain(controls)
        .chain(call_responses)
        .filter(is_distinctive)
        .filter(|response| !response.is_inconclusive())
        .collect();
    let mut tokens: Vec<_> = responses.iter().filter_map(|response| Some(response.request.token()?.value())).collect();
    tokens.dedup();
    let matcher = SecretMatcher::new(tokens);
    let mut evidence = EvidenceCollector::default();
    for response in responses {
        let format_summary = |location| {
            format!("The MCP server's response to {} contains the token in {location}", response.request.label)
        };
        let location = find_secret_location(&matcher, response);
        evidence.assert_response(
            location.is_none(),
            location.map(format_summary).unwrap_or_default(),
            response,
            "a response without the token",
        );
    }
    if let Err(reason) = context.get_authentication() {
        evidence.record_no_verdict(reason);
    }
    evidence.build_verdict("No response from the MCP server contained a token")
}
