//! Checks that a valid refresh request yields a token that the MCP server accepts.

use super::{
    refresh::{build_failed_refresh_reason, build_no_refresh_token_reason},
    resource::send_token_to_mcp_server,
    token_requests::assert_oauth_response,
};
use crate::{
    checks::common::issuers::evaluate_issuers_with_context,
    http::HttpResponse,
    mock::{Endpoint, RequestHandler},
    oauth::RegisteredClient,
    target::ServerContext,
    tokens::AuthServer,
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

pub async fn check_refresh_flow(context: &ServerContext) -> CheckOutput {
    evaluate_issuers_with_context(
        context,
        "A refresh yielded a usable access token",
        async |context, server, evidence| {
            let control = server.get_control_flow().await?;
            control.get_grant()?.response.get_refresh_token().ok_or_else(build_no_refresh_token_reason)?;

            let mut attempt = refresh_new_grant(context, server, &control.client).await?;
            // An issuer that limits the tokens of one user may have discarded this grant for another check's.
            if attempt.has_violation() {
                attempt = refresh_new_grant(context, server, &control.client).await?;
            }
            attempt.record(evidence);
            Ok(())
        },
    )
    .await
}

struct RefreshAttempt {
    /// The response that contained the refresh token.
    grant_response: HttpResponse,
    refresh_response: HttpResponse,
    /// The MCP server's responses to the first token, and to the refreshed token if it rejected only that.
    token_rejection: Option<(HttpResponse, HttpResponse)>,
}

impl RefreshAttempt {
    fn has_violation(&self) -> bool {
        self.refresh_response.get_access_token().is_none() || self.token_rejection.is_some()
    }

    fn record(&self, evidence: &mut EvidenceCollector) {
        let has_token = self.refresh_response.get_access_token().is_some();
        let summary = "The authorization server rejected a valid refresh request";
        if let Some(violation) = assert_oauth_response(evidence, has_token, summary, &self.refresh_response, "a token")
        {
            violation.with_control(&self.grant_response);
        }
        if let Some((control_response, response)) = &self.token_rejection {
            let summary = "The MCP server rejects the access token from a refresh";
            evidence
                .record_violation(summary, response, "the same response as the control")
                .with_control(control_response);
        }
    }
}

async fn refresh_new_grant(
    context: &ServerContext,
    server: &AuthServer<'_>,
    client: &RegisteredClient,
) -> Result<RefreshAttempt, NoVerdict> {
    let grant = server.obtain_grant(server.build_authorization_request(client)).await?;
    let refresh_token = grant.response.get_refresh_token().ok_or_else(build_no_refresh_token_reason)?;
    // A refresh may revoke the first access token, so that is sent beforehand.
    let control = send_token_to_mcp_server(context, &grant.token).await.ok().filter(|(is_accepted, _)| *is_accepted);
    let refresh_response = server.send_refresh_request(&grant, &refresh_token, "a refresh").await;
    let mut token_rejection = None;
    match (refresh_response.get_access_token(), control) {
        (Some(token), Some((_, control_response))) => {
            let (is_accepted, response) =
                send_token_to_mcp_server(context, &token.with_description("a refreshed token")).await?;
            token_rejection = (!is_accepted).then_some((control_response, response));
        }
        (Some(_), None) => return Err(NoVerdict::manual("The MCP server did not accept the token that was refreshed")),
        (None, _)
            if matches!(refresh_response.status, Some(400 | 401 | 403))
                && !has_mock_rejected_token_request(context) => {}
        (None, _) => return Err(build_failed_refresh_reason(&refresh_response)),
    }
    Ok(RefreshAttempt { grant_response: grant.response, refresh_response, token_rejection })
}

/// A proxy relays the mock issuer's errors, which are no evidence about the server.
fn has_mock_rejected_token_request(context: &ServerContext) -> bool {
    let mut requests = context.mock.iter().flat_map(|mock| mock.list_requests());
    requests.any(|request| request.handler == RequestHandler::Issuer(Endpoint::Token) && request.oauth_error.is_some())
}
