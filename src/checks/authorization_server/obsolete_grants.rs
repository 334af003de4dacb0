//! Checks for the grant types and the PKCE method that MCP clients must not use.

use futures_util::future::join;

use super::token_requests::assert_no_token;
use crate::{
    checks::common::issuers::{evaluate_issuers, record_flow_rejection},
    http::extract_strings,
    oauth::FlowState,
    target::ServerContext,
    verdict::{Cause, CheckOutput},
};

pub async fn check_obsolete_grants(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server offers neither plain PKCE, the implicit grant nor the password grant",
        async |server, evidence| {
            let control = server.get_control_flow().await?;
            let control_response = control.get_grant()?.response;
            let build_request = || server.build_authorization_request(&control.client);
            let plain_request = build_request();
            let verifier = plain_request.verifier.clone();
            let plain_request = plain_request.with_parameters("with code_challenge_method=plain", |parameters| {
                parameters.with("code_challenge", verifier).with("code_challenge_method", "plain")
            });
            let implicit_request = build_request()
                .with_parameters("with response_type=token", |parameters| parameters.with("response_type", "token"));
            let (plain_flow, implicit_flow) =
                join(server.run_flow(plain_request), server.run_flow(implicit_request)).await;
            match server.redeem_code(&plain_flow).await {
                Some(response) => {
                    let summary = "The authorization server accepts code_challenge_method=plain";
                    // No severity override: the token is delivered to the client that requested it.
                    assert_no_token(evidence, &response, &control_response, summary)
                        .map(|violation| violation.with_severity(None));
                }
                None => record_flow_rejection(evidence, &plain_flow, &control, "no code"),
            }
            if matches!(&implicit_flow.state, FlowState::RedirectUri(url) if has_access_token(url)) {
                let summary = "The authorization server returns an access token in the redirect URI";
                evidence
                    .record_observed_violation(summary, implicit_flow.build_evidence("unsupported_response_type"))
                    .with_cause(Cause::Independent);
            } else {
                record_flow_rejection(evidence, &implicit_flow, &control, "no access token in the redirect URI");
            }
            let offers_password_grant =
                extract_strings(&server.issuer.metadata["grant_types_supported"]).contains(&"password".into());
            if let Some(fetched) = server.issuer.metadata_fetch().filter(|_| offers_password_grant) {
                let summary = "The authorization server advertises the password grant";
                evidence
                    .record_violation(summary, &fetched.response, "no password in grant_types_supported")
                    .with_cause(Cause::Independent);
            }
            Ok(())
        },
    )
    .await
}

fn has_access_token(redirect_url: &url::Url) -> bool {
    let fragment = url::form_urlencoded::parse(redirect_url.fragment().unwrap_or_default().as_bytes());
    fragment.chain(redirect_url.query_pairs()).any(|(name, _)| name == "access_token")
}
