//! Checks that the MCP server rejects tokens that lack the required scopes.

use crate::{
    mcp::ResponseClass,
    model::Severity,
    target::{
        ScopeDefect, ServerContext, TokenAttempt, build_no_scope_required_reason, get_insufficient_scope_attempts,
        get_unprotected_operations, repeat_control_requests,
    },
    verdict::{Cause, CheckOutput, EvidenceCollector},
};

async fn evaluate_scope_defect(context: &ServerContext, defect: ScopeDefect) -> CheckOutput {
    let scope_attempts = get_insufficient_scope_attempts(context).await?;
    let is_in_challenge = !context.unauthenticated.get_challenge_scopes().is_empty();
    let has_any_rejection = scope_attempts.has_rejection(|_| true);
    let mut evidence = EvidenceCollector::default();
    let mut fallback_reason = build_no_scope_required_reason();
    for scope_attempt in scope_attempts.0.iter().filter(|scope_attempt| scope_attempt.defect == defect) {
        let Ok(attempts) = scope_attempt.attempts.as_ref().inspect_err(|reason| fallback_reason = (*reason).clone())
        else {
            continue;
        };
        for attempt @ TokenAttempt { operation, response, .. } in attempts {
            // A server that enforces its scope on some operations may allow any valid token on others by design.
            // One that never enforces it may still intend that for its listings.
            let is_certain = scope_attempts.is_scope_required(operation)
                || (!has_any_rejection && is_in_challenge && operation.call.names_existing_item());
            let is_likely = scope_attempts.is_scope_required_for_handshake(operation)
                || (!has_any_rejection && (is_in_challenge || !context.options.scopes.is_empty()));
            match attempt.classify_response() {
                ResponseClass::Accepted if !scope_attempt.is_partial && (is_certain || is_likely) => {
                    let summary = format!(
                        "The MCP server accepts {}, although a required scope is missing",
                        response.request.describe()
                    );
                    evidence
                        .record_violation(summary, response, "403")
                        .with_control(operation.control.as_ref())
                        .with_severity(Severity::High)
                        .with_cause(Cause::AcceptedWithoutScope)
                        .set_warn_only_if(!is_certain);
                }
                ResponseClass::Rejected => {
                    evidence.record_pass_with_control(response, "a rejection", operation.control.as_ref())
                }
                ResponseClass::Inconclusive => evidence.record_inconclusive(response),
                ResponseClass::Accepted | ResponseClass::UnrelatedError => {}
            }
        }
    }
    for operation in get_unprotected_operations(context).await {
        let summary = format!(
            "The MCP server accepts {} without a token, so no scope is enforced",
            operation.unauthenticated_response.request.label
        );
        evidence
            .record_violation(summary, &operation.unauthenticated_response, "401")
            .with_severity(Severity::Critical)
            .with_cause(Cause::NeedsNoToken);
    }
    repeat_control_requests(context, [context.get_first_primary_operation()?], &mut evidence).await;
    evidence.build_verdict_or(
        "The MCP server rejected the token and accepted one with the required scopes",
        fallback_reason,
    )
}

pub async fn check_none(context: &ServerContext) -> CheckOutput {
    evaluate_scope_defect(context, ScopeDefect::None).await
}

pub async fn check_other(context: &ServerContext) -> CheckOutput {
    evaluate_scope_defect(context, ScopeDefect::Other).await
}

pub async fn check_look_alike(context: &ServerContext) -> CheckOutput {
    evaluate_scope_defect(context, ScopeDefect::SimilarName).await
}
