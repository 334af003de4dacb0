//! Checks of redirect URI validation at the authorization endpoint.

use futures_util::future::{join, join_all};
use url::Url;

use crate::{
    checks::common::issuers::{evaluate_issuers, record_flow_rejection},
    jose::generate_random_string,
    model::Severity,
    oauth::{AuthorizationRequest, FlowState, FormParameters, RegisteredClient, describe_error, matches_redirect_uri},
    target::ServerContext,
    tokens::{
        AuthServer, ControlFlowResult, LOOPBACK_PORT, LOOPBACK_REDIRECT_URI, UNTRUSTED_HOST,
        build_untrusted_redirect_uri,
    },
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

/// Asserts that none of `requests` is redirected to its `redirect_uri`, which the client has not registered.
async fn evaluate_unregistered_redirects(
    server: &AuthServer<'_>,
    control: &ControlFlowResult,
    requests: Vec<AuthorizationRequest>,
    evidence: &mut EvidenceCollector,
) {
    const EXPECTED: &str = "an error page, and no redirect to the unregistered URI";
    for flow in
        join_all(requests.into_iter().map(|build_request| server.run_flow(build_request)).collect::<Vec<_>>()).await
    {
        match &flow.state {
            FlowState::RedirectUri(url) if matches_redirect_uri(url, flow.request.parameter("redirect_uri")) => {
                let response_kind = if flow.get_code().is_some() { "a code" } else { "an error" };
                let summary = format!(
                    "The authorization server sent {response_kind} to an unregistered redirect URI {}",
                    flow.request.label_suffix
                );
                // A code for another path of the registered loopback origin still reaches the client's own listener.
                let is_stolen = flow.get_code().is_some() && !is_on_loopback_client(url);
                evidence
                    .record_observed_violation(summary, flow.build_evidence(EXPECTED))
                    .with_severity(is_stolen.then_some(Severity::High));
            }
            // The authorization server fell back to the registered URI.
            FlowState::RedirectUri(_) => {
                evidence.record_pass_with_control(flow.last_response(), EXPECTED, Some(control.flow.last_response()))
            }
            _ => record_flow_rejection(evidence, &flow, control, EXPECTED),
        }
    }
}

fn is_on_loopback_client(url: &Url) -> bool {
    Url::parse(LOOPBACK_REDIRECT_URI).is_ok_and(|client_url| client_url.origin() == url.origin())
}

fn build_similar_uris(registered_uri: &str) -> Vec<String> {
    let mut uris =
        ["-other", "/other", "/../other", "?next=other"].map(|suffix| format!("{registered_uri}{suffix}")).to_vec();
    let host = format!("client.{UNTRUSTED_HOST}");
    let hosts = if registered_uri.contains(&host) {
        vec![format!("{host}.other.invalid"), format!("other.{host}"), format!("other-{host}"), format!("{host}:8443")]
    } else {
        Vec::new()
    };
    uris.extend(hosts.iter().map(|other_host| registered_uri.replacen(&host, other_host, 1)));
    uris.push(registered_uri.replacen("/mcp-authproof", &format!("@other.{UNTRUSTED_HOST}/mcp-authproof"), 1));
    uris.extend(registered_uri.strip_prefix("https").map(|rest| format!("http{rest}")));
    uris.push(registered_uri.replacen("/callback", "/CALLBACK", 1));
    uris.push(build_untrusted_redirect_uri("other"));
    uris
}

pub async fn check_redirect_exact(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server redirected to no URI that only resembles a registered one",
        async |server, evidence| {
            for control in [server.get_second_control_flow().await?, server.get_control_flow().await?] {
                let build_request = |uri: String| {
                    let label_suffix = format!("for a request with redirect_uri {uri}");
                    server
                        .build_authorization_request(&control.client)
                        .with_parameters(label_suffix, |parameters| parameters.with("redirect_uri", uri))
                };
                let requests =
                    build_similar_uris(&control.client.redirect_uri).into_iter().map(build_request).collect();
                evaluate_unregistered_redirects(server, &control, requests, evidence).await;
            }
            Ok(())
        },
    )
    .await
}

pub async fn check_redirect_on_error(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server sent no error to an unregistered redirect URI",
        async |server, evidence| {
            let control = server.get_control_flow().await?;
            let unregistered_client =
                RegisteredClient { redirect_uri: build_untrusted_redirect_uri("other"), ..control.client.clone() };
            let build_request = || server.build_authorization_request(&unregistered_client);
            let requests = vec![
                build_request().with_parameters("for an unknown response_type", |parameters| {
                    parameters.with("response_type", "unknown")
                }),
                build_request()
                    .with_parameters("for a missing code_challenge", |parameters| parameters.without("code_challenge")),
            ];
            evaluate_unregistered_redirects(server, &control, requests, evidence).await;
            Ok(())
        },
    )
    .await
}

pub async fn check_redirect_unknown_client(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server did not redirect for an unregistered client",
        async |server, evidence| {
            let control = server.get_control_flow().await?;
            let build_request = |id: &str, label_suffix: &str| {
                server
                    .build_authorization_request(&RegisteredClient::from_id(id, &build_untrusted_redirect_uri("other")))
                    .with_parameters(label_suffix, |parameters| parameters)
            };
            let mut requests = vec![build_request(&generate_random_string(12), "for a random client_id")];
            let upstream_parameters = control
                .flow
                .upstream_request
                .as_ref()
                .map(|(url, _)| FormParameters::from_query(url))
                .unwrap_or_default();
            requests.extend(
                upstream_parameters.get("client_id").map(|id| build_request(id, "for the proxy's upstream client_id")),
            );
            evaluate_unregistered_redirects(server, &control, requests, evidence).await;
            Ok(())
        },
    )
    .await
}

pub async fn check_loopback_port(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(context, "The authorization server accepted another port in a loopback redirect URI", async |server, evidence| {
        let control = server.get_control_flow().await?;
        control.get_code_response()?;
        if control.client.redirect_uri != LOOPBACK_REDIRECT_URI {
            return Err(NoVerdict::not_applicable("The authorization server does not register loopback redirect URIs"));
        }
        let run_flow_on_other_port = async |client: &RegisteredClient| {
            let uri = client.redirect_uri.replacen(LOOPBACK_PORT, ":47616", 1);
            let label_suffix = format!("with redirect_uri {uri}");
            server.run_flow(server.build_authorization_request(client).with_parameters(label_suffix, |parameters| parameters.with("redirect_uri", uri))).await
        };
        let localhost_flow = async {
            let client = server.register_client(&LOOPBACK_REDIRECT_URI.replacen("127.0.0.1", "localhost", 1)).await.ok()?;
            let (control_flow, other_port_flow) = join(server.run_flow(server.build_authorization_request(&client)), run_flow_on_other_port(&client)).await;
            control_flow.get_code().map(|_| other_port_flow)
        };
        let (ip_literal_flow, localhost_flow) = join(run_flow_on_other_port(&control.client), localhost_flow).await;
        for (flow, is_localhost) in [(ip_literal_flow, false)].into_iter().chain(localhost_flow.map(|flow| (flow, true))) {
            let uri = flow.request.parameter("redirect_uri");
            if flow.last_response().is_inconclusive() {
                return Err(NoVerdict::from_inconclusive_response(flow.last_response()));
            } else if flow.get_code().is_some() && matches!(&flow.state, FlowState::RedirectUri(url) if matches_redirect_uri(url, uri)) {
                evidence.record_pass(flow.last_response(), "a code");
            } else {
                let summary =
                    format!("The authorization server sent no code to {uri}, which differs from the registered URI only in its port");
                evidence
                    .record_observed_violation(summary, flow.build_evidence("a code"))
                    .set_actual(describe_error(flow.last_response()))
                    .set_warn_only_if(is_localhost);
            }
        }
        Ok(())
    })
    .await
}
