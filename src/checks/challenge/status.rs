//! Checks of the HTTP status of rejections.

use http::Method;

use crate::{
    catalog::CheckId,
    http::Era,
    mcp::{ResponseClass, reached_handler, was_executed},
    model::Severity,
    target::{
        ServerContext, get_rejection_responses, get_secondary_operations, get_unprotected_operations,
        is_token_rejection,
    },
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict},
};

pub async fn check_anonymous(context: &ServerContext) -> CheckOutput {
    let Ok(operations) = context.get_primary_operations() else { return evaluate_without_protected_operation(context) };
    let mut evidence = EvidenceCollector::default();
    let secondary_operations = get_secondary_operations(context).await;
    let protected_secondary_operations = secondary_operations
        .iter()
        .filter(|operation| is_token_rejection(context, operation, &operation.unauthenticated_response));
    for response in operations
        .iter()
        .copied()
        .chain(protected_secondary_operations)
        .map(|operation| &operation.unauthenticated_response)
    {
        let summary = match response.status.unwrap_or_default() {
            _ if response.is_redirect() => {
                "The MCP server redirects a request without a token, as if to a login page; MCP clients need 401".into()
            }
            status => format!(
                "The MCP server rejects a request without a token with {status}; clients start authorization only after 401"
            ),
        };
        if let Some(violation) = evidence.assert_response(response.has_status(401), summary, response, "401") {
            violation.with_cause(Cause::RejectedWithStatus(response.status));
        }
    }
    for operation in get_unprotected_operations(context).await {
        let summary = format!(
            "The MCP server requires a token for other operations, but not for {}",
            operation.unauthenticated_response.request.label
        );
        evidence
            .record_violation(summary, &operation.unauthenticated_response, "401")
            .with_severity(Severity::Critical)
            .with_cause(Cause::NeedsNoToken)
            .with_control(&operations[0].unauthenticated_response);
    }
    evidence.build_verdict(format!("{} got 401", operations[0].unauthenticated_response.request.describe()))
}

/// Distinguishes an unprotected server from one that may protect only tools that could not be called.
fn evaluate_without_protected_operation(context: &ServerContext) -> CheckOutput {
    let attempts = &context.unauthenticated.attempts;
    let mut evidence = EvidenceCollector::default();
    let executed_attempt =
        attempts.iter().find(|attempt| attempt.call.names_existing_item() && attempt.response.has_result());
    if let Some(inconclusive_attempt) =
        attempts.iter().find(|attempt| attempt.response.is_inconclusive()).filter(|_| executed_attempt.is_none())
    {
        return Err(NoVerdict::from_inconclusive_response(&inconclusive_attempt.response));
    }
    if executed_attempt.is_none() && context.discovery.primary().is_some() {
        return Err(NoVerdict::inconclusive("The MCP server publishes OAuth metadata, but no tested operation requires a token: it is unprotected, or protects only certain tools")
            .with_hint("Name a protected tool with --call")
            .with_evidence(&attempts[attempts.len() - 1].response, "401"));
    }
    let accepted_attempts =
        attempts.iter().filter(|attempt| reached_handler(&attempt.response) && attempt.response.has_result());
    for attempt in executed_attempt.into_iter().chain(accepted_attempts).take(3) {
        evidence
            .record_violation(
                "The MCP server is unprotected: no tested operation requires a token",
                &attempt.response,
                "401",
            )
            .with_severity(Severity::Critical)
            .with_cause(Cause::Unprotected);
    }
    evidence.build_verdict("")
}

pub async fn check_bad_token(context: &ServerContext) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for attempt in &get_rejection_responses(context).await?.unverifiable_tokens {
        match attempt.classify_response() {
            ResponseClass::Rejected => attempt.assert_rejection_status(&mut evidence),
            ResponseClass::Inconclusive => evidence.record_inconclusive(&attempt.response),
            ResponseClass::Accepted | ResponseClass::UnrelatedError => {}
        }
    }

    evidence.build_verdict_or("Each rejection of an invalid token had status 401", build_no_rejection_reason(context))
}

pub(super) fn build_no_rejection_reason(context: &ServerContext) -> NoVerdict {
    match context.discovery.requires_dpop() {
        true => NoVerdict::not_applicable("The MCP server accepts only DPoP-bound tokens"),
        false => NoVerdict::blocked_by(CheckId::TOKEN_JUNK, "The MCP server rejected no invalid token"),
    }
}

pub async fn check_get_and_delete(context: &ServerContext) -> CheckOutput {
    let rejections = get_rejection_responses(context).await?;
    if context.unauthenticated.get_protocol(Era::Legacy).is_some() {
        return Err(NoVerdict::not_applicable(
            "The MCP server opens a session without a token, so GET and DELETE need no token either",
        ));
    }
    let mut evidence = EvidenceCollector::default();
    for response in &rejections.get_and_delete {
        let method = &response.request.method;
        let acceptance_cause = if response.request.token().is_some() {
            Cause::AcceptedInvalidToken(None)
        } else {
            Cause::AcceptedUnauthenticated { in_session: None }
        };
        match response.status.unwrap_or_default() {
            _ if response.is_inconclusive() => evidence.record_inconclusive(response),
            401 | 405 => evidence.record_pass(response, "401 or 405"),
            _ if was_executed(response) => {
                evidence
                    .record_violation(
                        format!("The MCP server accepts {method} without a valid token"),
                        response,
                        "401 or 405",
                    )
                    .with_severity(response.request.severity_if_accepted())
                    .with_cause(acceptance_cause);
            }
            // Not MCP operations: a page for browsers, an unknown route, or a missing-session error.
            200..400 if method == Method::GET => {}
            400 | 404 | 406 | 501 => {}
            status => {
                evidence
                    .record_violation(format!("The MCP server rejects {method} with {status}"), response, "401 or 405")
                    .with_cause(Cause::RejectedWithStatus(response.status));
            }
        }
    }
    let fallback = NoVerdict::not_applicable(
        "Outside a session, GET and DELETE reach no MCP operation; transport.session-methods tests them inside a session",
    );

    evidence.build_verdict_or("GET and DELETE got 401 or 405", fallback)
}

pub async fn check_malformed_credentials(context: &ServerContext) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    let rejections = get_rejection_responses(context).await?;
    for attempt in rejections
        .malformed_headers
        .iter()
        .filter(|attempt| matches!(attempt.classify_response(), ResponseClass::Rejected | ResponseClass::Inconclusive))
    {
        let status = attempt.response.status.unwrap_or_default();
        let summary = format!("The MCP server responds to a malformed Authorization header with {status}");
        if let Some(violation) =
            evidence.assert_response(matches!(status, 400 | 401), summary, &attempt.response, "400 or 401")
        {
            violation.with_cause(Cause::RejectedWithStatus(attempt.response.status)).set_warn_only_if(status >= 500);
        }
    }

    evidence.build_verdict_or(
        "Each rejection of a malformed Authorization header had status 400 or 401",
        NoVerdict::blocked_by(
            CheckId::TOKEN_OTHER_SCHEMES,
            "The MCP server rejected no malformed Authorization header",
        ),
    )
}
