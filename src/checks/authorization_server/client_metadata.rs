//! Checks of client ID metadata document support. The mock services host the documents.

use std::sync::Arc;

use futures_util::future::join;

use crate::{
    catalog::CheckId,
    checks::common::issuers::{assert_no_code, evaluate_issuers},
    oauth::{Browser, FlowState, matches_redirect_uri},
    target::ServerContext,
    tokens::{AuthServer, ControlFlowResult, UNTRUSTED_HOST, build_untrusted_redirect_uri},
    verdict::{CheckOutput, NoVerdict},
};

const HOST_LABEL: &str = "documented";

/// Runs a flow for a client whose metadata document has `client_id` set to the document's URL plus `id_suffix`.
/// Also returns whether the authorization server fetched the document.
async fn run_metadata_document_flow(
    server: &AuthServer<'_>,
    id_suffix: &str,
    label_suffix: &str,
) -> Result<(ControlFlowResult, bool), NoVerdict> {
    let mut metadata = server.build_client_metadata(&build_untrusted_redirect_uri(HOST_LABEL));
    if !server.scopes().is_empty() {
        metadata["scope"] = server.scopes().join(" ").into();
    }
    let (client, document) = server.host_client_metadata(metadata, id_suffix).await?;
    let request = server.build_authorization_request(&client).with_parameters(label_suffix, |parameters| parameters);
    // A browser that has approved other clients may be shown no consent page.
    let flow = server.run_flow_in_browser(request, Browser::default()).await;
    Ok((ControlFlowResult { client, flow, token_response: None }, document.was_fetched()))
}

/// Returns the flow of a client with a valid metadata document, and whether the document was fetched.
/// Returns an error if the flow produced no code.
async fn get_valid_document_flow(server: &AuthServer<'_>) -> Result<(Arc<ControlFlowResult>, bool), NoVerdict> {
    if !server.issuer.supports_client_metadata_documents() {
        return Err(NoVerdict::not_applicable(
            "The authorization server does not advertise client ID metadata documents",
        ));
    }
    let run_flow = || async {
        let (control, was_fetched) =
            run_metadata_document_flow(server, "", "with a client ID metadata document").await?;
        let reason = match (control.flow.get_code(), was_fetched) {
            (Some(_), _) => return Ok((Arc::new(control), was_fetched)),
            (None, _) if control.flow.obstacle.is_some() => return Err(control.flow.get_failure_reason()),
            (None, true) => {
                "The authorization server fetched the client ID metadata document, but issued no code to that client"
            }
            (None, false) => {
                "The authorization server did not fetch the client ID metadata document hosted on loopback"
            }
        };
        Err(NoVerdict::manual(reason).with_evidence(control.flow.last_response(), "a code"))
    };
    Arc::unwrap_or_clone(server.results.metadata_document_flow.get_or_compute(run_flow).await)
}

pub async fn check_document_checked(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The authorization server rejected a metadata document with a mismatched client_id, and an unlisted redirect URI",
        async |server, evidence| {
            let (control, was_fetched) = get_valid_document_flow(server).await?;
            if !was_fetched {
                evidence.record_observed_violation(
                    "The authorization server issued a code without fetching the client ID metadata document",
                    control.flow.build_evidence("a request for the metadata document"),
                );
                return Ok(());
            }
            let unlisted_uri = build_untrusted_redirect_uri("other");
            let unlisted_attempt = (server.build_authorization_request(&control.client))
                .with_parameters("with a redirect_uri that the metadata document does not list", |parameters| {
                    parameters.with("redirect_uri", &unlisted_uri)
                });
            let mismatched_attempt = run_metadata_document_flow(server, "-other", "with a metadata document whose client_id is another URL");
            let (unlisted_attempt, mismatched_attempt) = join(server.run_flow(unlisted_attempt), mismatched_attempt).await;
            let used_registered_uri = matches!(&unlisted_attempt.state, FlowState::RedirectUri(url) if !matches_redirect_uri(url, &unlisted_uri));
            for flow in [mismatched_attempt?.0.flow].into_iter().chain((!used_registered_uri).then_some(unlisted_attempt)) {
                assert_no_code(evidence, &flow, &control, format!("The authorization server issued a code {}", flow.request.label_suffix));
            }
            Ok(())
        },
    )
    .await
}

pub async fn check_document_host_shown(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(context, "The authorization server showed the redirect URI's host", async |server, evidence| {
        let (control, _) = get_valid_document_flow(server).await?;
        let host = format!("{HOST_LABEL}.{UNTRUSTED_HOST}");
        let expected = format!("a page that shows {host}");
        match control.flow.pages().find(|page| page.text.contains(&host)) {
            Some(page) => evidence.record_pass(&page.response, &expected),
            None if control.flow.pages().all(|page| page.is_login_only())
                && control.flow.upstream_request.is_some() =>
            {
                return Err(NoVerdict::blocked_by(CheckId::CONFUSED_DEPUTY_CONSENT, "The proxy shows no consent page"));
            }
            None => {
                let summary = "The authorization server issued a code without showing the redirect URI's host";
                evidence.record_observed_violation(summary, control.flow.build_evidence(&expected));
            }
        }
        Ok(())
    })
    .await
}
