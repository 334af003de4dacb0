//! Runs the checks that the catalog defines entirely by a token defect.

use futures_util::future::{OptionFuture, join};

use super::common::token_assertions::{assert_rejected, assert_rejected_with_401};
use crate::{
    mcp::ResponseClass,
    model::{IntrospectionDefect, IssuerDefect, TokenDefect, TokenTypeDefect},
    target::{
        CORE_DEFECTS, ServerContext, TokenAttempt, TokenAttempts, find_accepted_get_and_delete, get_token_attempts,
        has_opaque_verifier,
    },
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict, Route},
};

const JUNK: TokenDefect = TokenDefect::Kind(TokenTypeDefect::Junk);

/// Runs a check that is defined entirely by a token `defect`.
pub async fn check_token_defect(context: &ServerContext, defect: TokenDefect) -> CheckOutput {
    let attempts = get_token_attempts(context, defect).await?;
    let token = attempts.first_token().filter(|_| CORE_DEFECTS.contains(&defect));
    let get_and_delete = OptionFuture::from(token.map(|token| Box::pin(find_accepted_get_and_delete(context, token))));
    let (evidence, accepted_responses) =
        join(evaluate_token_attempts(context, defect, &attempts), get_and_delete).await;
    let mut evidence = evidence?;
    for response in accepted_responses.iter().flatten() {
        evidence
            .record_violation(format!("The MCP server accepts {}", response.request.describe()), response, "401")
            .with_severity(response.request.severity_if_accepted())
            .with_cause(Cause::AcceptedInvalidToken(Some(Route::from_request(&response.request))));
    }
    evidence.build_verdict(format!(
        "The MCP server rejected {} and accepted a valid token",
        format_request_count(&attempts.primary_attempts)
    ))
}

async fn evaluate_token_attempts(
    context: &ServerContext,
    defect: TokenDefect,
    attempts: &TokenAttempts,
) -> Result<EvidenceCollector, NoVerdict> {
    let mut evidence = EvidenceCollector::default();
    // If a primary operation accepts the token, the secondary operations add no information.
    if attempts.primary_attempts.iter().all(|attempt| attempt.classify_response() != ResponseClass::Accepted) {
        let non_401_attempts: Vec<_> =
            attempts.secondary_attempts.iter().filter(|attempt| !attempt.response.has_status(401)).cloned().collect();
        evaluate_attempts(attempts, &non_401_attempts, &mut evidence);
    }
    if let Some(not_applicable_reason) = &attempts.not_applicable_reason {
        evaluate_attempts(attempts, &attempts.primary_attempts, &mut evidence);
        evidence.record_no_verdict(not_applicable_reason.clone());
    } else if defect == TokenDefect::Introspection(IntrospectionDefect::Outage) {
        assert_rejected(context, &attempts.primary_attempts, &mut evidence).await;
        // The token is valid, so accepting it is only a warning if the server can verify the signature itself.
        if context.tokens().get_trusted_mock_issuer()?.request_counts().key_fetches > 0
            && !has_opaque_verifier(context).await
        {
            evidence.downgrade_acceptances();
        }
    } else if defect == TokenDefect::Kind(TokenTypeDefect::IdToken)
        && context.tokens().get_trusted_mock_issuer()?.binds_tokens_by_application()
    {
        // This ID token has no scopes, so 403 is also correct.
        assert_rejected(context, &attempts.primary_attempts, &mut evidence).await;
    } else {
        assert_rejected_with_401(context, &attempts.primary_attempts, &mut evidence).await;
    }
    // Only RFC 9068 requires `iss`; otherwise the signature identifies the issuer.
    if defect == TokenDefect::Issuer(IssuerDefect::Absent) && !context.options.rfc9068 {
        evidence.downgrade_acceptances();
    }
    // Accepting random tokens explains the acceptance of other invalid tokens only if none was rejected.
    let is_rejected = |attempt: &TokenAttempt| attempt.classify_response() == ResponseClass::Rejected;
    if defect == JUNK && attempts.primary_attempts.iter().any(is_rejected) {
        evidence.mark_acceptances_independent();
    }
    // No audience check can reject a refresh token that has the valid token's audience.
    if defect == TokenDefect::Kind(TokenTypeDefect::RefreshToken)
        && evidence.has_violation()
        && has_valid_audience(context, attempts)
        && get_token_attempts(context, JUNK).await.is_ok_and(|junk| junk.primary_attempts.iter().any(is_rejected))
    {
        evidence.mark_acceptances_independent();
    }
    Ok(evidence)
}

/// Whether the first token in `attempts` has the same `aud` claim as the valid token.
fn has_valid_audience(context: &ServerContext, attempts: &TokenAttempts) -> bool {
    let valid_audience = context.get_authentication().ok().and_then(|valid| valid.token.claim("aud"));
    valid_audience.is_some() && attempts.first_token().and_then(|token| token.claim("aud")) == valid_audience
}

fn evaluate_attempts(token_attempts: &TokenAttempts, attempts: &[TokenAttempt], evidence: &mut EvidenceCollector) {
    let is_conclusive = |attempt: &&TokenAttempt| {
        !token_attempts.has_second_defect || attempt.classify_response() == ResponseClass::Accepted
    };
    attempts.iter().filter(is_conclusive).for_each(|attempt| attempt.assert_rejected_with_401(evidence));
}

fn format_request_count(attempts: &[TokenAttempt]) -> String {
    match attempts.len() {
        1 => "the request".into(),
        count => format!("all {count} requests"),
    }
}
