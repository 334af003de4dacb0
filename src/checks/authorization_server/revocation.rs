//! Checks token revocation (RFC 7009).

use super::{
    refresh::get_control_refresh_response, resource::send_token_to_mcp_server, token_requests::assert_no_token,
};
use crate::{
    checks::common::issuers::evaluate_issuers_with_context,
    oauth::{Client, FormParameters, describe_error},
    target::ServerContext,
    tokens::AuthServer,
    verdict::{CheckOutput, NoVerdict},
};

pub async fn check_revocation(context: &ServerContext) -> CheckOutput {
    evaluate_issuers_with_context(context, "A revoked token no longer worked", async |context, server, evidence| {
        let endpoint = (server.issuer.get_endpoint("revocation_endpoint"))
            .ok_or_else(|| NoVerdict::not_applicable("The authorization server has no revocation endpoint"))?;
        server.oauth.require_probe_permission(endpoint)?;
        // A revocation may affect all tokens of a client, and no other check uses the second client's.
        let control = server.get_second_control_flow().await?;
        let (client, grant) = (&control.client, control.get_grant()?);
        // An MCP server that verifies a separate issuer's JWTs cannot learn of a revocation.
        let can_revoke_access_token =
            grant.token.view.claims.is_none() || context.http.is_on_target(&server.issuer.name);
        let has_refresh_token = grant.response.get_refresh_token().is_some();
        if !can_revoke_access_token && !has_refresh_token {
            return Err(NoVerdict::not_applicable("The authorization server issues only self-contained tokens"));
        }

        if has_refresh_token {
            let control_response = get_control_refresh_response(server).await?;

            let token = grant.response.get_refresh_token().unwrap_or_default();
            revoke_token(server, endpoint, &client.client, &token, "refresh_token").await?;
            let response = server.send_refresh_request(&grant, &token, "a refresh with a revoked token").await;
            let summary = "The authorization server accepts a refresh token that it reported as revoked";
            assert_no_token(evidence, &response, &control_response, summary);
        }
        if can_revoke_access_token {
            let new_grant = server.obtain_grant(server.build_authorization_request(client)).await?;
            let token = new_grant.token.with_description("a revoked token");
            let (was_accepted, control_response) = send_token_to_mcp_server(context, &token).await?;
            let is_revoked = was_accepted
                && revoke_token(server, endpoint, &client.client, token.value(), "access_token").await.is_ok();
            if is_revoked {
                let (is_accepted, response) = send_token_to_mcp_server(context, &token).await?;
                let summary = "The MCP server accepts an access token that its issuer reported as revoked";
                if let Some(violation) = evidence.assert_response(!is_accepted, summary, &response, "401") {
                    violation.with_control(&control_response).set_warn_only();
                }
            } else if !has_refresh_token {
                return Err(NoVerdict::manual("No access token could be used and then revoked"));
            }
        }
        Ok(())
    })
    .await
}

/// An issuer may restrict which clients and token types it serves here, so a rejection is no violation.
async fn revoke_token(
    server: &AuthServer<'_>,
    endpoint: &str,
    client: &Client,
    token: &str,
    token_type: &str,
) -> Result<(), NoVerdict> {
    let parameters = FormParameters::from_iter([("token", token), ("token_type_hint", token_type)]);
    let request = client.build_form_request(endpoint, &parameters).with_label("a revocation request");
    match server.send_request(request).await {
        response if response.is_success() => Ok(()),
        response if response.is_inconclusive() => Err(NoVerdict::from_inconclusive_response(&response)),
        response => Err(NoVerdict::manual(format!("A revocation request got {}", describe_error(&response)))
            .with_evidence(&response, "200")),
    }
}
