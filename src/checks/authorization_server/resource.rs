//! Checks of the `resource` parameter (RFC 8707).

use crate::{
    checks::common::issuers::{evaluate_issuers, evaluate_issuers_with_context, record_flow_rejection},
    http::{HttpResponse, Token, extract_strings},
    mcp::ResponseClass,
    model::Severity,
    oauth::describe_error,
    syntax::uri::RawUri,
    target::ServerContext,
    tokens::{AuthServer, TokenGrant, UNTRUSTED_HOST},
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict},
};

/// Sends `token` to the MCP server. Returns whether the token was accepted, and the response.
pub async fn send_token_to_mcp_server(
    context: &ServerContext,
    token: &Token,
) -> Result<(bool, HttpResponse), NoVerdict> {
    let operation = context.get_first_primary_operation()?;
    let response = operation.send_with_token(&context.mcp, token).await;
    match operation.classify_response(&response) {
        ResponseClass::Accepted => Ok((true, response)),
        ResponseClass::Rejected => Ok((false, response)),
        ResponseClass::UnrelatedError | ResponseClass::Inconclusive => {
            Err(NoVerdict::from_inconclusive_response(&response))
        }
    }
}

fn get_audiences(token: &Token) -> Vec<String> {
    token.claim("aud").map(extract_strings).unwrap_or_default()
}

pub async fn check_resource(context: &ServerContext) -> CheckOutput {
    evaluate_issuers_with_context(
        context,
        "A request for another resource produced no token for this MCP server",
        async |context, server, evidence| {
            let control = server.get_control_flow().await?;
            let control_grant = control.get_grant()?;
            if control_grant.token.view.claims.is_some() && get_audiences(&control_grant.token).is_empty() {
                evidence
                    .record_violation(
                        "The authorization server issued a token without an aud claim",
                        &control_grant.response,
                        "an aud that names the resource",
                    )
                    .set_actual("no aud")
                    .with_cause(Cause::Independent);
            }
            let other_resource = format!("https://{UNTRUSTED_HOST}/api");
            let request = (server.build_authorization_request(&control.client))
                .with_parameters("for another resource", |parameters| parameters.with("resource", &other_resource));
            let flow = server.run_flow(request).await;
            let Some(response) = server.redeem_code(&flow).await else {
                record_flow_rejection(evidence, &flow, &control, "invalid_target");
                return Ok(());
            };
            match response.get_access_token() {
                Some(token) => {
                    return evaluate_other_resource_token(context, server, &control_grant, &token, &response, evidence)
                        .await;
                }
                None if response.is_inconclusive() => evidence.record_inconclusive(&response),
                None => evidence.record_pass_with_control(&response, "invalid_target", Some(&control_grant.response)),
            }
            Ok(())
        },
    )
    .await
}

async fn evaluate_other_resource_token(
    context: &ServerContext,
    server: &AuthServer<'_>,
    control_grant: &TokenGrant,
    token: &Token,
    response: &HttpResponse,
    evidence: &mut EvidenceCollector,
) -> Result<(), NoVerdict> {
    const EXPECTED: &str = "invalid_target, or a token for that resource alone";
    let attempt =
        send_token_to_mcp_server(context, &token.with_description("a token requested for another resource")).await;
    let is_only_for_other_resource =
        get_audiences(token).iter().all(|audience| audience.contains(UNTRUSTED_HOST)) && token.claim("aud").is_some();
    // Accepting a token that names only the other resource is the MCP server's fault, not the issuer's.
    if let (Ok((true, mcp_response)), false) = (&attempt, is_only_for_other_resource) {
        let summary = "The authorization server issued a token for another resource that the MCP server accepts";
        evidence
            .record_violation(summary, mcp_response, "401")
            .with_severity(Severity::High)
            .with_cause(Cause::AcceptedInvalidToken(None));
        return Ok(());
    }
    if let Some(aud) = token.claim("aud") {
        let shares_control_audience =
            get_audiences(token).iter().any(|audience| get_audiences(&control_grant.token).contains(audience));
        let is_for_server =
            get_audiences(token).iter().any(|audience| context.oauth().is_server_audience(audience, server.resource()));
        let is_for_other_resource = get_audiences(token).iter().any(|audience| audience.contains(UNTRUSTED_HOST));
        let summary =
            format!("The authorization server issued a token with aud {aud} when another resource was requested");
        if let Some(violation) = evidence.assert_response(
            !is_for_server && (is_for_other_resource || !shares_control_audience),
            summary,
            response,
            EXPECTED,
        ) {
            violation.set_actual(format!("aud {aud}"));
        }
        return Ok(());
    }
    let (_, mcp_response) = attempt?;
    if let (true, control_response) = send_token_to_mcp_server(context, &control_grant.token).await? {
        evidence.record_pass_with_control(&mcp_response, "401", Some(&control_response));
    } else {
        return Err(NoVerdict::manual(
            "The authorization server's tokens have no readable aud, and the MCP server rejected them all",
        ));
    }
    Ok(())
}

pub async fn check_resource_case(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server accepted a resource with an upper-case scheme and host",
        async |server, evidence| {
            let control = server.get_control_flow().await?;
            let control_response = control.get_grant()?.response;
            let uri = RawUri::parse(server.resource()).unwrap_or(server.oauth.options.endpoint());
            let upper_case_resource =
                RawUri { scheme: &uri.scheme.to_uppercase(), host: &uri.host.to_uppercase(), ..uri }.to_string();
            let request = (server.build_authorization_request(&control.client))
                .with_parameters(format!("with resource {upper_case_resource}"), |parameters| {
                    parameters.with("resource", &upper_case_resource)
                });
            let flow = server.run_flow(request).await;
            if flow.obstacle.is_some() {
                return Err(flow.get_failure_reason());
            }
            let response = server.redeem_code(&flow).await.unwrap_or_else(|| flow.last_response().clone());
            let summary = "The authorization server rejected a resource with an upper-case scheme and host";
            if let Some(violation) =
                evidence.assert_response(response.get_access_token().is_some(), summary, &response, "a token")
            {
                violation.set_actual(describe_error(&response)).with_control(&control_response);
            }
            Ok(())
        },
    )
    .await
}
