//! Checks of the `state` and `iss` parameters in authorization responses.

use futures_util::future::join;

use crate::{
    checks::common::issuers::evaluate_issuers,
    jose::generate_random_string,
    model::{Level, Levels},
    oauth::AuthorizationFlow,
    target::ServerContext,
    tokens::AuthServer,
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

const ISS_SUPPORTED_FIELD: &str = "authorization_response_iss_parameter_supported";

/// Returns the flows that redirected to the client. Records no verdict if the valid flow produced no code.
async fn get_redirected_flows(
    server: &AuthServer<'_>,
    evidence: &mut EvidenceCollector,
) -> Result<Vec<AuthorizationFlow>, NoVerdict> {
    let control = server.get_control_flow().await?;
    let run_flow = |label_suffix: &str, response_type: &str| {
        let reserved_character_state = format!("{} +&=%2F", generate_random_string(12));
        let request = server.build_authorization_request(&control.client);
        server.run_flow(request.with_parameters(label_suffix, |parameters| {
            parameters.with("state", reserved_character_state).with("response_type", response_type)
        }))
    };
    let run_both_flows = || async {
        let (valid_flow, invalid_flow) =
            join(run_flow("", "code"), run_flow("with an unknown response_type", "unknown")).await;
        [valid_flow, invalid_flow]
    };
    let [valid_flow, invalid_flow] = &*server.results.response_flows.get_or_compute(run_both_flows).await;
    let is_state_rejected = valid_flow.last_response().has_status(400)
        || get_response_parameter(valid_flow, "error").as_deref() == Some("invalid_request");
    // Rejecting a `state` with reserved characters is not the same as modifying it, so use the control flow instead.
    if is_state_rejected && control.flow.get_code().is_some() {
        return Ok(vec![control.flow.clone()]);
    }
    if valid_flow.get_code().is_none() {
        evidence
            .record_no_verdict(control.get_code_response().err().unwrap_or_else(|| valid_flow.get_failure_reason()));
    }
    if invalid_flow.last_response().is_inconclusive() {
        evidence.record_inconclusive(invalid_flow.last_response());
    }
    Ok([valid_flow, invalid_flow]
        .into_iter()
        .filter(|flow| flow.get_callback_parameters().is_some())
        .cloned()
        .collect())
}

fn get_response_parameter(flow: &AuthorizationFlow, parameter: &str) -> Option<String> {
    flow.get_callback_parameters()?.get(parameter).map(String::from)
}

/// Asserts that the authorization response has `parameter`, and that it equals `value` if that is `Some`.
fn assert_response_parameter(
    evidence: &mut EvidenceCollector,
    flow: &AuthorizationFlow,
    parameter: &str,
    value: Option<&str>,
) {
    let actual_value = get_response_parameter(flow, parameter);
    let is_valid = actual_value.as_deref().is_some_and(|actual_value| value.is_none_or(|value| value == actual_value));
    let format_parameter = |value: &str| format!("{parameter} {value:?}");
    let actual = actual_value.as_deref().map_or(format!("no {parameter}"), format_parameter);
    let summary = format!(
        "The authorization server's redirect with {} has {actual}",
        if flow.get_code().is_some() { "a code" } else { "an error" }
    );
    if let Some(violation) = evidence.assert_response(
        is_valid,
        summary,
        flow.last_response(),
        &value.map_or(parameter.into(), format_parameter),
    ) {
        violation.set_actual(actual);
    }
}

pub async fn check_state(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server returned the state parameter unchanged",
        async |server, evidence| {
            for flow in get_redirected_flows(server, evidence).await? {
                assert_response_parameter(evidence, &flow, "state", Some(flow.request.parameter("state")));
            }
            Ok(())
        },
    )
    .await
}

pub async fn check_iss_sent(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(context, "The authorization server's redirects include iss", async |server, evidence| {
        for flow in get_redirected_flows(server, evidence).await? {
            assert_response_parameter(evidence, &flow, "iss", None);
        }
        Ok(())
    })
    .await
}

pub async fn check_iss_consistent(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server advertises iss and sends its exact issuer identifier",
        async |server, evidence| {
            let flows = get_redirected_flows(server, evidence).await?;
            let metadata = &server.issuer.metadata;
            if metadata[ISS_SUPPORTED_FIELD] != true {
                let flow_with_iss = flows.iter().find(|flow| get_response_parameter(flow, "iss").is_some());
                let flow_with_iss = flow_with_iss.ok_or_else(|| {
                    NoVerdict::not_applicable("The authorization server neither advertises nor sends iss")
                })?;
                // MCP requires the advertisement from 2026-07-28.
                evidence
                    .record_violation(
                        "The authorization server sends iss without advertising it",
                        flow_with_iss.last_response(),
                        &format!("{ISS_SUPPORTED_FIELD}: true"),
                    )
                    .levels = Some(Levels([Level::Should, Level::Should, Level::Must]));
            }
            // Clients require `iss` only if it is advertised, but always validate it if it is present.
            for flow in flows
                .iter()
                .filter(|flow| metadata[ISS_SUPPORTED_FIELD] == true || get_response_parameter(flow, "iss").is_some())
            {
                assert_response_parameter(
                    evidence,
                    flow,
                    "iss",
                    Some(metadata["issuer"].as_str().unwrap_or(&server.issuer.name)),
                );
            }
            Ok(())
        },
    )
    .await
}
