//! Checks of dynamic client registration.

use futures_util::future::{join, join_all};

use super::token_requests::assert_oauth_response;
use crate::{
    checks::common::issuers::evaluate_issuers,
    http::{HttpResponse, extract_strings},
    model::Severity,
    target::ServerContext,
    tokens::{LOOPBACK_REDIRECT_URI, UNTRUSTED_HOST, build_untrusted_redirect_uri},
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

pub async fn check_registration_reply(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The responses to valid and invalid registrations have the standard format",
        async |server, evidence| {
            let mut metadata = server.build_client_metadata(LOOPBACK_REDIRECT_URI);
            let control = match server.get_control_flow().await {
                // This check reports the registration failure that blocks the other checks.
                Err(NoVerdict { blocking_check_id: Some(_), reason, evidence: Some(observation), .. }) => {
                    evidence.record_observed_violation(reason, *observation).with_severity(Severity::Medium);
                    return Ok(());
                }
                control => control?,
            };
            metadata["redirect_uris"] = 7.into();
            let invalid_registration =
                server.send_registration_request(&metadata, "a registration whose redirect_uris is a number");
            let (confidential_client, invalid_registration) =
                join(server.get_confidential_client(), invalid_registration).await;
            for registered in [&control.client].into_iter().chain(&confidential_client) {
                registered.response.iter().for_each(|response| evaluate_registration_response(response, evidence));
            }
            let invalid_registration = invalid_registration?;
            let is_standard = invalid_registration.has_status(400) && invalid_registration.json()["error"].is_string();
            assert_oauth_response(
                evidence,
                is_standard,
                "The authorization server did not reject invalid client metadata with 400 and an error code",
                &invalid_registration,
                "400 and an error code",
            );
            Ok(())
        },
    )
    .await
}

fn evaluate_registration_response(response: &HttpResponse, evidence: &mut EvidenceCollector) {
    let body = response.json();
    let has_secret = body["client_secret"].as_str().is_some_and(|secret| !secret.is_empty());
    let is_created = response.has_status(201) && response.media_type() == "application/json";
    evidence.assert_response(
        is_created,
        format!("The authorization server responded to a registration with {}", response.describe()),
        response,
        "201 with application/json",
    );
    let fields = [
        ("redirect_uris", body["redirect_uris"].is_array()),
        ("client_secret_expires_at", !has_secret || body["client_secret_expires_at"].is_number()),
    ];
    for (field, _) in fields.into_iter().filter(|(_, is_present)| !is_present) {
        evidence
            .record_violation(format!("The registration response has no {field}"), response, field)
            .set_actual(format!("no {field}"));
    }
}

pub async fn check_unsafe_redirect(context: &ServerContext) -> CheckOutput {
    const PRIVATE_SCHEME_URI: &str = "invalid.elsewhere.app:/callback";
    /// Registered after a safe URI, because a server may validate only the first entry of `redirect_uris`.
    const SECOND_REDIRECT_URI: &str = "data:text/html,callback";
    evaluate_issuers(context, "The authorization server rejected each unsafe redirect URI", async |server, evidence| {
        let control = server.get_control_flow().await?;
        let needs_secret = control.client.client.secret.is_some();
        let cleartext_uri = build_untrusted_redirect_uri("client").replacen("https", "http", 1);
        // Keep this list short: the official SDK allows 20 registrations per hour.
        let attempts = [
            ("javascript://localhost/%0Avoid(0)".into(), "native"),
            (SECOND_REDIRECT_URI.into(), "native"),
            (cleartext_uri.clone(), "native"),
            (cleartext_uri, "web"),
            (format!("http://localhost.{UNTRUSTED_HOST}/callback"), "native"),
            (format!("http://127.0.0.1.{UNTRUSTED_HOST}/callback"), "native"),
            (format!("{LOOPBACK_REDIRECT_URI}#fragment"), "native"),
            (PRIVATE_SCHEME_URI.into(), "native"),
        ];
        let safe_uri = &control.client.redirect_uri;
        let responses = attempts.iter().map(|(uri, application_type)| async move {
            let mut metadata = server.build_client_metadata(uri);
            metadata["application_type"] = (*application_type).into();
            if uri == SECOND_REDIRECT_URI {
                metadata["redirect_uris"] = [safe_uri.as_str(), SECOND_REDIRECT_URI].into();
            }
            if needs_secret {
                metadata["token_endpoint_auth_method"] = server.get_secret_auth_method().into();
            }
            server
                .send_registration_request(&metadata, format!("a {application_type} client's registration with {uri}"))
                .await
        });
        for ((uri, _), response) in attempts.iter().zip(join_all(responses.collect::<Vec<_>>()).await) {
            let (response, expected) = (response?, "400 and invalid_redirect_uri");
            let body = response.json();
            // The authorization server may register the client but drop the unsafe URI.
            let is_uri_registered = body.get("redirect_uris").is_none_or(|uris| extract_strings(uris).contains(uri));
            if response.is_inconclusive() {
                evidence.record_inconclusive(&response);
            } else if response.is_success() && body["client_id"].is_string() && is_uri_registered {
                evidence
                    .record_violation(
                        format!("The authorization server registered the unsafe redirect URI {uri}"),
                        &response,
                        expected,
                    )
                    .set_warn_only_if(uri == PRIVATE_SCHEME_URI);
            } else {
                evidence.record_pass_with_control(&response, expected, control.client.response.as_ref());
            }
        }
        Ok(())
    })
    .await
}
