//! Evaluates the responses to invalid tokens against their controls.

use crate::{
    catalog::CheckId,
    http::{HttpResponse, TransportErrorKind},
    mcp::ResponseClass,
    mock::MockServices,
    target::{ServerContext, TargetOperation, TokenAttempt, repeat_control_request, repeat_control_requests},
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict, Route},
};

impl TokenAttempt {
    pub fn assert_rejected_with_401(&self, evidence: &mut EvidenceCollector) {
        match self.classify_response() {
            ResponseClass::Accepted => self.record_acceptance(evidence, "401"),
            ResponseClass::Rejected => self.assert_rejection_status(evidence),
            ResponseClass::Inconclusive => evidence.record_inconclusive(&self.response),
            ResponseClass::UnrelatedError => {}
        }
    }

    pub fn record_acceptance(&self, evidence: &mut EvidenceCollector, expected: &str) {
        let token = self.response.request.token().map_or("an invalid token", |token| &token.view.description);
        let cause = match self.operation.classify_response(&self.operation.unauthenticated_response) {
            ResponseClass::Accepted => Cause::NeedsNoToken,
            _ => {
                Cause::AcceptedInvalidToken(Some(Route::from_request(&self.operation.unauthenticated_response.request)))
            }
        };
        evidence
            .record_violation(
                format!("The MCP server accepts {} with {token}", self.operation.call.format_label()),
                &self.response,
                expected,
            )
            .with_severity(self.response.request.severity_if_accepted())
            .with_cause(cause)
            .with_control(self.operation.control.as_ref());
    }

    /// Requires a rejection to have status 401. A malformed token may also get 400.
    pub fn assert_rejection_status(&self, evidence: &mut EvidenceCollector) {
        let response = &self.response;
        let status = response.status.unwrap_or_default();
        if status == 401 || (self.is_malformed && status == 400) {
            return evidence.record_pass_with_control(response, "401", self.operation.control.as_ref());
        }
        evidence
            .record_violation(
                format!("The MCP server rejects the token with status {status} instead of 401"),
                response,
                "401",
            )
            .with_cause(Cause::RejectedWithStatus(response.status))
            .set_warn_only_if(self.is_malformed && status >= 500)
            .described_by = Some(CheckId::CHALLENGE_BAD_TOKEN);
    }
}

/// Requires that each token was rejected with 401, and that a valid token is still accepted.
pub async fn assert_rejected_with_401(
    context: &ServerContext,
    attempts: &[TokenAttempt],
    evidence: &mut EvidenceCollector,
) {
    attempts.iter().for_each(|attempt| attempt.assert_rejected_with_401(evidence));
    repeat_control_requests(context, attempts.iter().map(|attempt| &attempt.operation).collect::<Vec<_>>(), evidence)
        .await;
}

/// Like `assert_rejected_with_401`, but any form of rejection passes, including a closed connection.
pub async fn assert_rejected(context: &ServerContext, attempts: &[TokenAttempt], evidence: &mut EvidenceCollector) {
    for attempt in attempts {
        let response = &attempt.response;
        let is_inconclusive = response.is_rate_limit()
            || response
                .transport_error
                .as_ref()
                .is_some_and(|failure| failure.kind != TransportErrorKind::Disconnected);
        match attempt.classify_response() {
            ResponseClass::Accepted => attempt.record_acceptance(evidence, "a rejection"),
            _ if is_inconclusive => evidence.record_inconclusive(response),
            _ => evidence.record_pass_with_control(response, "a rejection", attempt.operation.control.as_ref()),
        }
    }
    repeat_control_requests(context, attempts.iter().map(|attempt| &attempt.operation).collect::<Vec<_>>(), evidence)
        .await;
}

/// Requires each of `responses` to be an acceptance: their requests differ from the control only in permitted ways.
pub async fn assert_variants_accepted(
    context: &ServerContext,
    operation: &TargetOperation,
    responses: Vec<HttpResponse>,
    violation_summary: &str,
    pass_summary: &str,
) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for response in responses {
        if let Some(violation) = evidence.assert_response(
            operation.classify_response(&response) == ResponseClass::Accepted,
            violation_summary,
            &response,
            "the same response as the control",
        ) {
            violation.with_control(operation.control.as_ref());
        }
    }
    if evidence.has_violation() {
        repeat_control_request(context, operation).await?;
    }
    evidence.build_verdict(pass_summary)
}

/// Returns the trusted mock issuer, if the `aud` of its tokens is a resource and not an application.
pub fn require_resource_audience(context: &ServerContext) -> Result<&MockServices, NoVerdict> {
    let mock = context.tokens().get_trusted_mock_issuer()?;
    match mock.binds_tokens_by_application() {
        true => Err(NoVerdict::not_applicable("The provider's tokens name an application instead of a resource")),
        false => Ok(mock),
    }
}
