//! Checks that an authorization code is redeemed only once.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{
    refresh::get_control_refresh_response,
    resource::send_token_to_mcp_server,
    token_requests::{assert_no_token, request_new_code},
};
use crate::{
    checks::common::issuers::evaluate_issuers_with_context,
    http::HttpResponse,
    oauth::{AuthorizationRequest, RegisteredClient},
    target::ServerContext,
    tokens::{AuthServer, CodeReplayResult, LOOPBACK_REDIRECT_URI},
    verdict::{CheckOutput, NoVerdict},
};

const CONCURRENT_REDEMPTION_COUNT: usize = 3;

async fn get_code_replay_result(
    context: &ServerContext,
    server: &AuthServer<'_>,
) -> Arc<Result<CodeReplayResult, NoVerdict>> {
    let replay_code = || async {
        server.get_control_flow().await?.get_grant()?;
        let first_grant = server
            .obtain_grant(server.build_authorization_request(&server.register_client(LOOPBACK_REDIRECT_URI).await?))
            .await?;
        // Revocation is required only "when possible", and may not be possible for a JWT.
        let attempt_before_replay = match (first_grant.response.get_refresh_token(), &first_grant.token.view.claims) {
            (None, None) => Some(send_token_to_mcp_server(context, &first_grant.token).await),
            _ => None,
        };
        let request = &first_grant.flow.request;
        let parameters = request.build_code_exchange_form(&first_grant.flow.get_code().unwrap_or_default());
        let replay_response = server.send_token_request(&request.client, &parameters, "a replayed token request").await;
        Ok(CodeReplayResult { first_grant, attempt_before_replay, replay_response })
    };
    server.results.code_replay.get_or_compute(replay_code).await
}

pub async fn check_code_once(context: &ServerContext) -> CheckOutput {
    evaluate_issuers_with_context(
        context,
        "The authorization server rejected a replayed code",
        async |context, server, evidence| {
            let replay_result = get_code_replay_result(context, server).await;
            let replay_result = replay_result.as_ref().as_ref().map_err(NoVerdict::clone)?;
            assert_no_token(
                evidence,
                &replay_result.replay_response,
                &replay_result.first_grant.response,
                "The authorization server redeemed the same code twice",
            );
            let concurrent_responses = redeem_concurrently(server, &replay_result.first_grant.flow.request).await?;
            let mut grants = concurrent_responses.iter().filter(|response| response.get_access_token().is_some());
            if let (Some(first), Some(second)) = (grants.next(), grants.next()) {
                let summary = "The authorization server redeemed one code for two concurrent requests";
                assert_no_token(evidence, second, first, summary);
            }
            Ok(())
        },
    )
    .await
}

pub async fn check_replay_revokes(context: &ServerContext) -> CheckOutput {
    evaluate_issuers_with_context(context, "The authorization server revoked the tokens of a replayed code", async |context, server, evidence| {
        let replay_result = get_code_replay_result(context, server).await;
        let CodeReplayResult { first_grant, attempt_before_replay, replay_response } = replay_result.as_ref().as_ref().map_err(NoVerdict::clone)?;
        if replay_response.is_inconclusive() {
            return Err(NoVerdict::from_inconclusive_response(replay_response));
        }
        if let Some(refresh_token) = first_grant.response.get_refresh_token() {
            let control_response = get_control_refresh_response(server).await?;
            let response = server.send_refresh_request(first_grant, &refresh_token, "a refresh after its code was replayed").await;
            assert_no_token(
                evidence,
                &response,
                &control_response,
                "The authorization server still accepts a refresh token after its code was replayed",
            )
            // The token belongs to the client that redeemed the code first.
            .map(|violation| violation.with_severity(None));
        } else if let Some((true, response_before)) = attempt_before_replay.clone().transpose()? {
            let (is_accepted, response_after) =
                send_token_to_mcp_server(context, &first_grant.token.with_description("the token of a replayed code")).await?;
            let summary = "The MCP server still accepts an access token after its code was replayed";
            evidence.assert_response(!is_accepted, summary, &response_after, "401").map(|violation| violation.with_control(&response_before));
        } else {
            return Err(NoVerdict::manual(
                "The authorization server issued no revocable token that could be tested before and after the replay",
            ));
        }
        Ok(())
    })
    .await
}

/// Sends one token request several times at once, for a new code of the client in `earlier_request`.
async fn redeem_concurrently(
    server: &AuthServer<'_>,
    earlier_request: &AuthorizationRequest,
) -> Result<Vec<HttpResponse>, NoVerdict> {
    let redirect_uri = earlier_request.parameter("redirect_uri").into();
    let client = RegisteredClient { client: earlier_request.client.clone(), redirect_uri, response: None };
    let (_, parameters) = request_new_code(server, &client).await?;
    let send_request = |_| server.send_token_request(&client.client, &parameters, "a concurrent token request");
    Ok(join_all((0..CONCURRENT_REDEMPTION_COUNT).map(send_request)).await)
}
