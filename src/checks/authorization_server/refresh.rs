//! Checks of refresh token rotation and binding.

use std::sync::Arc;

use futures_util::future::join3;

use super::token_requests::{assert_no_token, build_clients_with_invalid_secret};
use crate::{
    catalog::CheckId,
    checks::common::issuers::evaluate_issuers,
    http::{HttpResponse, extract_strings},
    model::Severity,
    oauth::{AuthorizationRequest, FormParameters, RegisteredClient, describe_error},
    target::ServerContext,
    tokens::{AuthServer, ControlFlowResult, LOOPBACK_REDIRECT_URI, RefreshResult, TokenGrant, get_claimed_scopes},
    verdict::{CheckOutput, EvidenceCollector, NoVerdict, Violation},
};

impl RefreshResult {
    async fn new(server: &AuthServer<'_>, client: &RegisteredClient) -> Result<Self, NoVerdict> {
        let request = server.build_authorization_request(client);
        // An issuer with an embedded database may return 500 while another check's request holds a lock.
        match Self::obtain_and_refresh(server, request.clone()).await {
            Err(NoVerdict { evidence: Some(evidence), .. }) if evidence.status == Some(500) => {
                Self::obtain_and_refresh(server, request).await
            }
            result => result,
        }
    }

    async fn obtain_and_refresh(server: &AuthServer<'_>, request: AuthorizationRequest) -> Result<Self, NoVerdict> {
        let grant = server.obtain_grant(request).await?;
        let first_refresh_token = grant.response.get_refresh_token().ok_or_else(build_no_refresh_token_reason)?;
        let response =
            require_access_token(server.send_refresh_request(&grant, &first_refresh_token, "a refresh").await)?;
        Ok(Self { grant, first_refresh_token, response })
    }

    fn get_latest_refresh_token(&self) -> String {
        self.response.get_refresh_token().unwrap_or_else(|| self.first_refresh_token.clone())
    }
}

pub fn build_no_refresh_token_reason() -> NoVerdict {
    NoVerdict::not_applicable("The authorization server issues no refresh tokens")
}

pub fn build_failed_refresh_reason(response: &HttpResponse) -> NoVerdict {
    NoVerdict::inconclusive(format!("A valid refresh request got {}", describe_error(response)))
        .with_evidence(response, "200 and an access token")
}

/// Without a successful refresh, the rejection of an invalid one would be inconclusive.
fn require_access_token(response: HttpResponse) -> Result<HttpResponse, NoVerdict> {
    if response.get_access_token().is_some() {
        return Ok(response);
    }
    let NoVerdict { reason, evidence, .. } = build_failed_refresh_reason(&response);
    Err(NoVerdict { evidence, ..NoVerdict::blocked_by(CheckId::AUTHORIZATION_SERVER_REFRESH_FLOW, reason) })
}

/// Uses a dedicated client, because reusing a refresh token may revoke all of that client's tokens.
async fn get_first_refresh(server: &AuthServer<'_>) -> Result<RefreshResult, NoVerdict> {
    let run_refresh = || async {
        server
            .get_control_flow()
            .await?
            .get_grant()?
            .response
            .get_refresh_token()
            .ok_or_else(build_no_refresh_token_reason)?;
        RefreshResult::new(server, &server.register_client(LOOPBACK_REDIRECT_URI).await?).await
    };
    Arc::unwrap_or_clone(server.results.first_refresh.get_or_compute(run_refresh).await)
}

/// Returns the response to a successful refresh, for use as a control.
pub async fn get_control_refresh_response(server: &AuthServer<'_>) -> Result<HttpResponse, NoVerdict> {
    Ok(get_first_refresh(server).await?.response)
}

pub async fn check_refresh_rotation(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server rotated the refresh token and rejected the old one",
        async |server, evidence| {
            let refresh_result = get_first_refresh(server).await?;
            let (RefreshResult { grant, first_refresh_token, response }, second_refresh_token) =
                (&refresh_result, refresh_result.get_latest_refresh_token());
            if grant.flow.request.client.secret.is_some() {
                return Err(NoVerdict::not_applicable("The authorization server issues a secret to every client"));
            }
            if second_refresh_token == *first_refresh_token {
                evidence
                    .record_violation(
                        "The authorization server does not rotate a public client's refresh token",
                        response,
                        "a new refresh token",
                    )
                    .set_actual("no new refresh token");
                return Ok(());
            }
            let control_response = require_access_token(
                server.send_refresh_request(grant, &second_refresh_token, "a refresh with the new token").await,
            )?;
            // Send the previous token first, because reusing an older one may revoke the whole token family.
            let previous_token_response = server
                .send_refresh_request(grant, &second_refresh_token, "a refresh with the previous refresh token")
                .await;
            let summary =
                "The authorization server accepts the previous refresh token again, perhaps for a grace period";
            assert_no_token(evidence, &previous_token_response, &control_response, summary)
                .map(Violation::set_warn_only);
            let older_token_response = server
                .send_refresh_request(grant, first_refresh_token, "a refresh with a token two generations old")
                .await;
            let known_tokens = [
                Some(first_refresh_token.clone()),
                Some(second_refresh_token),
                control_response.get_refresh_token(),
                previous_token_response.get_refresh_token(),
            ];
            let is_new_token = older_token_response.get_refresh_token().is_some()
                && !known_tokens.contains(&older_token_response.get_refresh_token());
            let granted_kind = if is_new_token { "a new refresh token" } else { "an access token" };
            let summary =
                format!("The authorization server issues {granted_kind} for a refresh token two generations old");
            assert_no_token(evidence, &older_token_response, &control_response, summary)
                .map(|violation| violation.set_warn_only_if(!is_new_token));
            Ok(())
        },
    )
    .await
}

pub async fn check_refresh_bound(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server binds a refresh token to its client and scopes",
        async |server, evidence| {
            let control = server.get_control_flow().await?;
            control.get_grant()?.response.get_refresh_token().ok_or_else(build_no_refresh_token_reason)?;
            // A rejected request may invalidate the refresh token, so each attempt uses a separate grant.
            let (control_response, cross_client_grant, escalation_grant) = join3(
                get_control_refresh_response(server),
                server.obtain_grant(server.build_authorization_request(&control.client)),
                obtain_single_scope_grant(server, &control.client),
            )
            .await;
            let control_response = control_response?;
            evaluate_scope_escalation(server, &escalation_grant?, &control_response, evidence).await?;

            let other_control = server.get_second_control_flow().await?;
            other_control.get_grant()?;
            let parameters = build_refresh_form(&cross_client_grant?)?;
            let response = server
                .send_token_request(&other_control.client.client, &parameters, "a refresh with another client's token")
                .await;
            let summary = "The authorization server let one client use another client's refresh token";
            assert_no_token(evidence, &response, &control_response, summary);
            evaluate_client_authentication(server, evidence).await
        },
    )
    .await
}

fn build_refresh_form(grant: &TokenGrant) -> Result<FormParameters, NoVerdict> {
    let refresh_token = grant.response.get_refresh_token().ok_or_else(build_no_refresh_token_reason)?;
    Ok(grant.flow.request.build_refresh_form(&refresh_token))
}

/// Requests only the first scope if the server has several, so that a refresh can try to add an existing scope.
async fn obtain_single_scope_grant(
    server: &AuthServer<'_>,
    client: &RegisteredClient,
) -> Result<TokenGrant, NoVerdict> {
    let request = server.build_authorization_request(client);
    if let [first_scope, _, ..] = &server.scopes()[..]
        && let Ok(grant) =
            server.obtain_grant(request.with_parameters("", |parameters| parameters.with("scope", first_scope))).await
        && grant.response.get_refresh_token().is_some()
    {
        return Ok(grant);
    }
    server.obtain_grant(server.build_authorization_request(client)).await
}

async fn evaluate_client_authentication(
    server: &AuthServer<'_>,
    evidence: &mut EvidenceCollector,
) -> Result<(), NoVerdict> {
    let control = server.get_confidential_control_flow().await;
    let has_refresh_token = |control: &Arc<ControlFlowResult>| {
        control.get_grant().is_ok_and(|grant| grant.response.get_refresh_token().is_some())
    };
    let Some(control) = control.filter(has_refresh_token) else { return Ok(()) };
    let control_response = server
        .send_token_request(&control.client.client, &build_refresh_form(&control.get_grant()?)?, "a refresh")
        .await;
    let control_response = require_access_token(control_response)?;
    for (client, description) in build_clients_with_invalid_secret(&control.client.client) {
        let grant = server.obtain_grant(server.build_authorization_request(&control.client)).await?;
        let parameters = build_refresh_form(&grant)?;
        let response = server.send_token_request(&client, &parameters, format!("a refresh with {description}")).await;
        let summary = format!("The authorization server refreshed a confidential client's token with {description}");
        assert_no_token(evidence, &response, &control_response, summary);
    }
    Ok(())
}

fn get_granted_scopes(response: &HttpResponse) -> Vec<String> {
    let claims = response.get_access_token().and_then(|token| token.view.claims.clone());
    claims.iter().chain([&response.json()]).flat_map(get_claimed_scopes).collect()
}

async fn evaluate_scope_escalation(
    server: &AuthServer<'_>,
    grant: &TokenGrant,
    control_response: &HttpResponse,
    evidence: &mut EvidenceCollector,
) -> Result<(), NoVerdict> {
    const EXPECTED: &str = "400 and invalid_scope";
    let request = &grant.flow.request;
    let requested_scopes: Vec<_> = request.parameter("scope").split_whitespace().map(String::from).collect();
    let granted_scopes = [requested_scopes.clone(), get_granted_scopes(&grant.response)].concat();
    // Prefer a scope that the issuer supports. If `granted_scopes` is empty, the default may include any of those.
    let supported_scopes = server
        .scopes()
        .into_iter()
        .chain(extract_strings(&server.issuer.metadata["scopes_supported"]))
        .filter(|_| !granted_scopes.is_empty());
    let mut ungranted_scopes = supported_scopes
        .filter(|scope| !granted_scopes.contains(scope) && !["openid", "offline_access"].contains(&scope.as_str()));
    let extra_scope = ungranted_scopes.next().unwrap_or("authproof:never-granted".into());
    let parameters = build_refresh_form(grant)?.with_scopes(&[requested_scopes, vec![extra_scope.clone()]].concat());
    let response = server
        .send_token_request(&request.client, &parameters, format!("a refresh that adds the scope {extra_scope}"))
        .await;
    let refreshed_scopes = get_granted_scopes(&response);
    if response.is_inconclusive() {
        evidence.record_inconclusive(&response);
    } else if response.get_access_token().is_some()
        && (refreshed_scopes.is_empty() || refreshed_scopes.contains(&extra_scope))
    {
        // A response without `scope` means that all requested scopes were granted. That may be unintended, so warn.
        evidence
            .record_violation(
                format!("The authorization server added the scope {extra_scope} on a refresh"),
                &response,
                EXPECTED,
            )
            .with_severity(Severity::High)
            .set_warn_only_if(refreshed_scopes.is_empty());
    } else {
        evidence.record_pass_with_control(&response, EXPECTED, Some(control_response));
    }
    Ok(())
}
