//! Checks how the proxy handles the tokens that it gets from the upstream authorization server.

use super::proxy::evaluate_proxies;
use crate::{
    checks::common::token_assertions::assert_rejected,
    http::extract_strings,
    mcp::ResponseClass,
    model::Severity,
    redact::SecretMatcher,
    target::{ServerContext, TokenAttempt},
    tokens::parse_token,
    verdict::{CheckOutput, NoVerdict},
};

pub async fn check_upstream_token(context: &ServerContext) -> CheckOutput {
    evaluate_proxies(context, "The proxy neither discloses nor accepts upstream tokens", async |proxy, evidence| {
        let context = proxy.context;
        let mock =
            context.mock.as_ref().filter(|_| context.oauth().is_mock_url(proxy.upstream_url.as_str())).ok_or_else(
                || {
                    NoVerdict::not_tested(
                        "The upstream tokens are known only if the upstream authorization server is the mock issuer",
                        "Launch the proxy with the mock issuer as its upstream authorization server",
                    )
                },
            )?;
        proxy.control.get_grant()?;
        let grant = proxy.server.obtain_grant(proxy.server.build_authorization_request(&proxy.control.client)).await?;
        let mut responses = vec![grant.flow.last_response().clone(), grant.response.clone()];
        if let Some(refresh_token) = grant.response.get_refresh_token() {
            responses.push(proxy.server.send_refresh_request(&grant, &refresh_token, "a refresh").await);
        }
        let upstream_tokens = mock.upstream_tokens();
        let first_token = upstream_tokens.iter().find(|token| token.grant_type == "authorization_code");
        let first_token = first_token.ok_or_else(|| {
            NoVerdict::not_applicable("The proxy redeems no code at the upstream authorization server")
        })?;

        // JWTs share their header and many claims, so match only the signature.
        let matcher = SecretMatcher::new(upstream_tokens.iter().filter_map(|token| token.value.rsplit('.').next()));
        for response in &responses {
            let token_match =
                matcher.find_first(&format!("{}\n{}", response.header("location").unwrap_or_default(), response.body));
            let summary = format!(
                "The proxy discloses an upstream token to the client in its response to {}",
                response.request.label
            );
            if let Some(violation) =
                evidence.assert_response(token_match.is_none(), summary, response, "only tokens issued by the proxy")
            {
                let encoding =
                    token_match.and_then(|token_match| token_match.encoding).map(|name| format!(", in {name}"));
                violation
                    .with_severity(Severity::High)
                    .set_actual(format!("an upstream token{}", encoding.unwrap_or_default()));
            }
        }

        context.get_authentication()?;
        // Not marked as issued to this tool, because the proxy legitimately sends it upstream.
        let token = parse_token(&first_token.value, "the proxy's upstream access token", false);
        let audiences = token.claim("aud").map(extract_strings).unwrap_or_default();
        let has_server_audience =
            audiences.iter().any(|audience| context.oauth().is_server_audience(audience, proxy.server.resource()));
        let operation = context.get_first_primary_operation()?;
        let attempt = TokenAttempt {
            response: operation.send_with_token(&context.mcp, &token).await,
            operation: operation.clone(),
            is_malformed: false,
        };
        if attempt.classify_response() == ResponseClass::Accepted {
            let summary = "The MCP server accepts a token that the upstream authorization server issued to the proxy";
            evidence
                .record_violation(summary, &attempt.response, "401")
                .with_severity(Severity::High)
                .set_warn_only_if(has_server_audience);
        } else {
            assert_rejected(context, &[attempt], evidence).await;
        }
        Ok(())
    })
    .await
}
