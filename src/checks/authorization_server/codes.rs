//! Checks of PKCE and of authorization code redemption by another client.

use futures_util::future::{join, join_all};

use super::token_requests::{
    assert_no_token, assert_oauth_response, build_clients_with_invalid_secret, request_new_code,
};
use crate::{
    checks::common::issuers::{assert_no_code, evaluate_issuers},
    http::HttpResponse,
    jose::generate_random_string,
    oauth::{AuthorizationFlow, FormParameters, describe_error},
    target::ServerContext,
    tokens::{AuthServer, ControlFlowResult, TokenGrant},
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

fn remove_pkce_parameters(parameters: FormParameters) -> FormParameters {
    parameters.without("code_challenge").without("code_challenge_method")
}

pub async fn check_code_flow(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server issued a token to a new client with S256",
        async |server, evidence| {
            let control = server.get_control_flow().await?;
            control.require_own_response()?;
let reason = match TokenGrant::new(control.flow.clone(), control.token_response.clone()) {
                Ok(grant) => {
                    evidence.record_pass(&grant.response, "200 and an access token");
                    return Ok(());
                }
                Err(reason) => reason,
            };
            match &control.token_response {
                Some(response) if response.json()["error"] == "invalid_grant" => {
                    assert_oauth_response(
                        evidence,
                        false,
                        "The authorization server rejected a new code with the correct S256 code_verifier",
                        response,
                        "a token",
                    );
                }
                None if control.flow.steps.last().is_some_and(|step| step.navigation.form.is_some() && step.response.has_status(403)) => {
                    let mut server = server.clone();
                    server.may_omit_origin = true;
                    let flow_without_origin = server.run_flow(server.build_authorization_request(&control.client)).await;
                    flow_without_origin.get_code().ok_or(reason)?;
                    let summary = "The authorization server rejects its own form if the request has Origin, as every browser's does";
                    evidence
                        .record_observed_violation(summary, control.flow.build_evidence("a code"))
                        .set_actual(describe_error(control.flow.last_response()))
                        .with_control(flow_without_origin.last_response());
                }
                None if control.flow.get_blocking_reason().is_none() => {
                    let flow_without_pkce = server
                        .run_flow(
                            server
                                .build_authorization_request(&control.client)
                                .with_parameters("with no PKCE", remove_pkce_parameters),
                        )
                        .await;
                    flow_without_pkce.get_code().ok_or(reason)?;
                    evidence
                        .record_observed_violation(
                            "The authorization server issues a code without PKCE, but not with S256",
                            control.flow.build_evidence("a code"),
                        )
                        .set_actual(describe_error(control.flow.last_response()))
                        .with_control(flow_without_pkce.last_response());
                }
                _ => return Err(reason),
            }
            Ok(())
        },
    )
    .await
}

pub async fn check_pkce_required(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server issued no code without valid PKCE parameters",
        async |server, evidence| {
            let control = server.get_control_flow().await?;
            let request = || server.build_authorization_request(&control.client);
            let requests = [
                request().with_parameters("with no PKCE", remove_pkce_parameters),
                request().with_parameters("with code_challenge_method but no code_challenge", |parameters| {
                    parameters.without("code_challenge")
                }),
                request().with_parameters("with an unknown code_challenge_method", |parameters| {
                    parameters.with("code_challenge_method", "S1")
                }),
            ];
            let mut attempts: Vec<_> = requests.map(|request| (control.clone(), request)).into();
            // An authorization server may require PKCE only from clients with a loopback redirect URI.
            if let Some(web_control) =
                server.get_second_control_flow().await.ok().filter(|web_control| web_control.flow.get_code().is_some())
            {
                attempts.push((
                    web_control.clone(),
                    server
                        .build_authorization_request(&web_control.client)
                        .with_parameters("to another client with no PKCE", remove_pkce_parameters),
                ));
            }
            let attempts =
                attempts.into_iter().map(|(control, request)| async move { (server.run_flow(request).await, control) });
            for (flow, control) in join_all(attempts.collect::<Vec<_>>()).await {
                let summary = format!("The authorization server issued a code {}", flow.request.label_suffix);
                if let Some(violation) = assert_no_code(evidence, &flow, &control, summary) {
                    // No severity override: the code is still delivered to the client that requested it.
                    violation.with_severity(None).set_warn_only_if(control.client.client.secret.is_some());
                }
            }
            Ok(())
        },
    )
    .await
}

#[derive(Clone, Copy)]
enum VerifierVariant {
    Absent,
    Empty,
    Wrong,
    Challenge,
}

async fn redeem_with_verifier(
    server: &AuthServer<'_>,
    control: &ControlFlowResult,
    verifier: VerifierVariant,
) -> Result<HttpResponse, NoVerdict> {
    let (AuthorizationFlow { request, .. }, parameters) = request_new_code(server, &control.client).await?;
    let (description, parameters) = match verifier {
        VerifierVariant::Absent => ("no code_verifier", parameters.without("code_verifier")),
        VerifierVariant::Empty => ("an empty code_verifier", parameters.with("code_verifier", "")),
        VerifierVariant::Wrong => {
            ("a wrong code_verifier", parameters.with("code_verifier", generate_random_string(32)))
        }
        VerifierVariant::Challenge => (
            "the code_challenge as its code_verifier",
            parameters.with("code_verifier", request.parameter("code_challenge")),
        ),
    };
    Ok(server.send_token_request(&request.client, &parameters, format!("a token request with {description}")).await)
}

pub async fn check_pkce_verified(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server issued no token without the correct code_verifier",
        async |server, evidence| {
            let control = server.get_control_flow().await?;
            let control_response = control.get_grant()?.response;
            let verifiers =
                [VerifierVariant::Absent, VerifierVariant::Empty, VerifierVariant::Wrong, VerifierVariant::Challenge];
            for response in join_all(verifiers.map(|verifier| redeem_with_verifier(server, &control, verifier))).await {
                let response = response?;
                assert_no_token(
                    evidence,
                    &response,
                    &control_response,
                    format!("The authorization server accepted {}", response.request.label),
                );
            }
            // A client secret does not replace `code_verifier`.
            if let Some(confidential_control) = server.get_confidential_control_flow().await {
                let (response, control_response) = (
                    redeem_with_verifier(server, &confidential_control, VerifierVariant::Absent).await?,
                    confidential_control.get_grant()?.response,
                );
                assert_no_token(
                    evidence,
                    &response,
                    &control_response,
                    "The authorization server issued a token to a confidential client that sent no code_verifier",
                );
            }
            Ok(())
        },
    )
    .await
}

pub async fn check_code_client(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server rejected a code redeemed by another client",
        async |server, evidence| {
            let control = server.get_control_flow().await?;
            let control_response = control.get_grant()?.response;
            let (other_control, code) =
                join(server.get_second_control_flow(), request_new_code(server, &control.client)).await;
            let (other_control, (_, parameters)) = (other_control?, code?);
            other_control.get_grant()?;
            let response = server
                .send_token_request(
                    &other_control.client.client,
                    &parameters,
                    "a token request with another client's code",
                )
                .await;
            assert_no_token(
                evidence,
                &response,
                &control_response,
                "The authorization server let one client redeem another client's code",
            );
            evaluate_client_authentication(server, evidence).await
        },
    )
    .await
}

async fn evaluate_client_authentication(
    server: &AuthServer<'_>,
    evidence: &mut EvidenceCollector,
) -> Result<(), NoVerdict> {
    let Some(control) = server.get_confidential_control_flow().await else { return Ok(()) };
    for (client, description) in build_clients_with_invalid_secret(&control.client.client) {
        let (_, parameters) = request_new_code(server, &control.client).await?;
        let response =
            server.send_token_request(&client, &parameters, format!("a token request with {description}")).await;
        let summary = format!("The authorization server redeemed a confidential client's code with {description}");
        assert_no_token(evidence, &response, &control.get_grant()?.response, summary);
    }
    Ok(())
}
