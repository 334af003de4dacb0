//! Runs a check against each authorization server, and asserts the outcome of its flows.

use super::metadata::require_documents;
use crate::{
    catalog::CheckId,
    http::HttpResponse,
    model::{Severity, SkipKind},
    oauth::{AuthorizationFlow, IssuerMetadata, Page},
    target::ServerContext,
    tokens::{AuthServer, ControlFlowResult, build_untrusted_page_url},
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict, Violation},
};

/// Returns the listed issuers that publish metadata, except the mock issuer, each with its metadata response.
pub fn get_external_issuers(context: &ServerContext) -> Result<Vec<(&IssuerMetadata, &HttpResponse)>, NoVerdict> {
    let listed_issuers = &context.discovery.issuers;
    let resolved_issuers: Vec<_> = (listed_issuers.iter().filter(|issuer| !context.oauth().is_mock_issuer(issuer)))
        .filter_map(|issuer| Some((issuer, &issuer.metadata_fetch()?.response)))
        .collect();
    if listed_issuers.is_empty() {
        require_documents(&context.discovery)?;
        Err(NoVerdict::blocked_by(
            CheckId::METADATA_AUTHORIZATION_SERVERS,
            "The metadata lists no authorization server",
        ))
    } else if listed_issuers.iter().all(|issuer| context.oauth().is_mock_issuer(issuer)) {
        Err(NoVerdict::not_applicable("The only authorization server is the mock issuer"))
    } else if resolved_issuers.is_empty() {
        Err(NoVerdict::blocked_by(CheckId::METADATA_ISSUER_RESOLVES, "No authorization server's metadata was found"))
    } else {
        Ok(resolved_issuers)
    }
}

/// Runs `evaluate` on each issuer that may be probed. A not-applicable result for one issuer does not prevent a pass.
pub async fn evaluate_issuers(
    context: &ServerContext,
    summary: &str,
    evaluate: impl AsyncFn(&AuthServer, &mut EvidenceCollector) -> Result<(), NoVerdict>,
) -> CheckOutput {
    evaluate_issuers_with_context(context, summary, async move |_, server, evidence| evaluate(server, evidence).await)
        .await
}

/// Like `evaluate_issuers`, and passes `context` on: the compiler cannot prove that a closure that captures it is `Send`.
pub async fn evaluate_issuers_with_context(
    context: &ServerContext,
    summary: &str,
    evaluate: impl AsyncFn(&ServerContext, &AuthServer, &mut EvidenceCollector) -> Result<(), NoVerdict>,
) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    let mut fallback = NoVerdict::inconclusive("No response confirmed or violated the requirement");
    for (issuer, _) in get_external_issuers(context)? {
        let evaluation =
            async { evaluate(context, &AuthServer::for_probing(context.oauth(), issuer)?, &mut evidence).await };
        match evaluation.await {
            Err(reason) if reason.skip == Some(SkipKind::NotApplicable) => fallback = reason,
            Err(reason) => evidence.record_no_verdict(reason),
            Ok(()) => {}
        }
    }
    evidence.build_verdict_or(summary, fallback)
}

/// Records a pass for an invalid flow that produced no code, if `control` confirms that the flow was rejected.
pub fn record_flow_rejection(
    evidence: &mut EvidenceCollector,
    flow: &AuthorizationFlow,
    control: &ControlFlowResult,
    expected: &str,
) {
    match control.confirm_rejection(flow) {
        Ok(control_response) => {
            evidence.record_pass_with_control(flow.last_response(), expected, Some(control_response))
        }
        Err(reason) => evidence.record_no_verdict(reason),
    }
}

/// Asserts that an invalid flow delivered no code to the client. Returns the violation, if any.
pub fn assert_no_code<'a>(
    evidence: &'a mut EvidenceCollector,
    flow: &AuthorizationFlow,
    control: &ControlFlowResult,
    summary: impl AsRef<str>,
) -> Option<&'a mut Violation> {
    if flow.get_code().is_some() {
        return Some(
            evidence.record_observed_violation(summary, flow.build_evidence("no code")).with_severity(Severity::High),
        );
    }
    record_flow_rejection(evidence, flow, control, "no code");
    None
}

pub fn evaluate_framing(page: &Page, evidence: &mut EvidenceCollector) {
    let summary = format!("The authorization server lets any site frame its page at {}", page.url.path());
    let expected = "frame-ancestors or X-Frame-Options in a header";
    if let Some(violation) =
        evidence.assert_response(!page.may_be_framed_by(&build_untrusted_page_url()), summary, &page.response, expected)
    {
        violation.set_actual("no header that forbids framing").with_cause(Cause::FrameablePage);
    }
}
