//! Checks of token endpoint responses, access token contents and introspection.

use std::collections::BTreeSet;

use futures_util::future::join;
use serde_json::Value;

use super::token_requests::assert_oauth_response;
use crate::{
    checks::common::issuers::evaluate_issuers,
    http::{HttpRequest, HttpResponse},
    jose::{generate_random_string, get_unix_time},
    oauth::{Client, FormParameters, RegisteredClient},
    target::ServerContext,
    tokens::{AuthServer, TokenGrant, get_claimed_scopes},
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

const MAX_TOKEN_LIFETIME_SECONDS: f64 = 24.0 * 3600.0;
const PROFILE_CLAIMS: [&str; 7] = ["iss", "exp", "aud", "sub", "client_id", "iat", "jti"];

/// Records a pass if `is_valid`, and otherwise a violation stating that the token response has `actual`.
fn assert_token_response(
    evidence: &mut EvidenceCollector,
    is_valid: bool,
    actual: &str,
    response: &HttpResponse,
    expected: &str,
) {
    if let Some(violation) =
        evidence.assert_response(is_valid, format!("The token response has {actual}"), response, expected)
    {
        violation.set_actual(actual);
    }
}

pub async fn check_token_reply(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(context, "The token response has the standard format", async |server, evidence| {
        let TokenGrant { flow, response, token } = server.get_control_flow().await?.get_grant()?;
        let body = response.json();
        let is_json = response.has_status(200) && response.media_type() == "application/json";
        assert_token_response(evidence, is_json, &response.describe(), &response, "200 with application/json");
        assert_token_response(evidence, body["token_type"].is_string(), "no token_type", &response, "token_type");
        let has_no_store = response
            .header_values("cache-control")
            .any(|directive| directive.to_ascii_lowercase().contains("no-store"));
        assert_token_response(
            evidence,
            has_no_store,
            "no Cache-Control: no-store",
            &response,
            "Cache-Control: no-store",
        );

        // An access token often omits OpenID Connect scopes even if they were granted.
        let remove_oidc_scopes = |scopes: Vec<String>| -> BTreeSet<_> {
            scopes.into_iter().filter(|scope| !["openid", "offline_access"].contains(&scope.as_str())).collect()
        };
        let granted_scopes = remove_oidc_scopes(token.view.claims.as_ref().map(get_claimed_scopes).unwrap_or_default());
        let requested_scopes =
            remove_oidc_scopes(flow.request.parameter("scope").split_whitespace().map(String::from).collect());
        let is_changed =
            !granted_scopes.is_empty() && !requested_scopes.is_empty() && granted_scopes != requested_scopes;
        let actual = format!(
            "no scope, although the granted scope {:?} differs from the requested one",
            Vec::from_iter(granted_scopes).join(" ")
        );
        assert_token_response(evidence, !is_changed || body["scope"].is_string(), &actual, &response, "scope");
        Ok(())
    })
    .await
}

pub async fn check_token_errors(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(context, "The token endpoint's error responses have the standard format", async |server, evidence| {
        let control = server.get_control_flow().await?;
        control.require_own_response()?;
let client = &control.client.client;
let unknown_code = control.flow.request.build_code_exchange_form(&generate_random_string(24));
        let unknown_grant = FormParameters::from_iter([("grant_type", "urn:example:unknown")]);
        let responses = join(
            server.send_token_request(client, &unknown_code, "a token request with an unknown code"),
            server.send_token_request(client, &unknown_grant, "a token request with an unknown grant_type"),
        );
        let ((unknown_code_response, unknown_grant_response), wrong_secret_response) = join(responses, send_with_wrong_secret(server, &unknown_code)).await;
        for response in [unknown_code_response, unknown_grant_response] {
            let error = response.json()["error"].as_str().map(String::from);
            let is_standard =
                error.as_ref().is_some_and(|error| response.has_status(400) || (response.has_status(401) && error == "invalid_client"));
            let summary =
                format!("The authorization server did not reject {} with 400 and an error code", response.request.label);
            if let Some(violation) = assert_oauth_response(evidence, is_standard, summary, &response, "400 and an error code") {
                violation.set_warn_only_if(response.has_status(401) && error.is_some());
            }
        }
        // An error other than `invalid_client` means that another parameter was validated before the secret.
        let is_client_authentication_error =
            |response: &HttpResponse| response.json()["error"].as_str().is_none_or(|error| error == "invalid_client");
        if let Some(response) = wrong_secret_response.filter(is_client_authentication_error) {
            let is_standard = response.has_status(401) && response.json()["error"].is_string();
            let summary =
                "The authorization server did not reject a wrong secret in a Basic header with 401 and an error code";
            assert_oauth_response(evidence, is_standard, summary, &response, "401 and invalid_client");
        }
        Ok(())
    })
    .await
}

async fn send_with_wrong_secret(server: &AuthServer<'_>, parameters: &FormParameters) -> Option<HttpResponse> {
    let client = server
        .get_client_with_secret()
        .await
        .map(|registered| registered.client)
        .filter(|client| !client.secret_in_form)?;
    let wrong_secret_client = Client { secret: Some(generate_random_string(24)), ..client };
    Some(server.send_token_request(&wrong_secret_client, parameters, "a token request with a wrong secret").await)
}

pub async fn check_token_lifetime(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The access token expires within 24 hours, and the token response has expires_in",
        async |server, evidence| {
            let TokenGrant { response, token, .. } = server.get_control_flow().await?.get_grant()?;
            let expires_in = response.json()["expires_in"].as_f64();
            assert_token_response(evidence, expires_in.is_some(), "no numeric expires_in", &response, "expires_in");
            let seconds_until_exp = token.claim("exp").and_then(Value::as_f64).map(|exp| exp - get_unix_time() as f64);
            let lifetime_seconds = expires_in.into_iter().chain(seconds_until_exp).fold(0.0, f64::max);
            let actual = format!("a token with a lifetime of {:.0} hours", lifetime_seconds / 3600.0);
            assert_token_response(
                evidence,
                lifetime_seconds <= MAX_TOKEN_LIFETIME_SECONDS,
                &actual,
                &response,
                "24 hours at most",
            );
            Ok(())
        },
    )
    .await
}

pub async fn check_token_profile(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(context, "The access token follows RFC 9068", async |server, evidence| {
        let TokenGrant { response, token, .. } = server.get_control_flow().await?.get_grant()?;
        let get_header_parameter = |name: &str| {
            token
                .view
                .header
                .as_ref()
                .and_then(|get_header_parameter| get_header_parameter[name].as_str())
                .map(str::to_lowercase)
        };
        let has_at_jwt_typ =
            get_header_parameter("typ").is_some_and(|typ| typ.trim_start_matches("application/") == "at+jwt");
        if !has_at_jwt_typ && !server.oauth.options.rfc9068 {
            return Err(NoVerdict::not_applicable("RFC 9068 is not declared").with_hint("Pass --rfc9068 if it applies"));
        }
        assert_token_response(evidence, has_at_jwt_typ, "a token whose typ is not at+jwt", &response, "typ at+jwt");
        if token.view.claims.is_some() {
            let is_signed =
                get_header_parameter("alg").is_some_and(|alg| alg != "none") && !token.value().ends_with('.');
            assert_token_response(evidence, is_signed, "an unsigned token", &response, "a signature");
            let missing_claims: Vec<_> =
                PROFILE_CLAIMS.into_iter().filter(|claim| token.claim(claim).is_none()).collect();
            let actual = format!("a token without {}", missing_claims.join(", "));
            assert_token_response(evidence, missing_claims.is_empty(), &actual, &response, &PROFILE_CLAIMS.join(", "));
        }
        Ok(())
    })
    .await
}

pub async fn check_introspection(context: &ServerContext) -> CheckOutput {
    evaluate_issuers(
        context,
        "The introspection endpoint did not return active: true to an unauthenticated request",
        async |server, evidence| {
            let endpoint = server.issuer.get_endpoint("introspection_endpoint");
            let endpoint = endpoint.ok_or_else(|| {
                NoVerdict::not_applicable("The authorization server advertises no introspection_endpoint")
            })?;
            server.oauth.require_probe_permission(endpoint)?;
            let active_token = server.get_control_flow().await?.get_grant()?.token;
            let unauthenticated_attempt = HttpRequest::post_form(endpoint, &[("token", active_token.value())]);
            let unauthenticated_attempt = server
                .send_request(
                    unauthenticated_attempt.with_label("an introspection of an active token with no credentials"),
                )
                .await;
            if matches!(unauthenticated_attempt.status, Some(404 | 405)) {
                return Err(NoVerdict::manual("The advertised introspection endpoint returned 404 or 405")
                    .with_evidence(&unauthenticated_attempt, "401"));
            }
            let is_active = unauthenticated_attempt.json()["active"] == true;
            evidence.assert_response(
                !is_active,
                "The introspection endpoint returns active: true to an unauthenticated request",
                &unauthenticated_attempt,
                "401",
            );

            let Some(RegisteredClient { client, .. }) = server.get_client_with_secret().await else { return Ok(()) };
            let unknown_token_attempt =
                client.build_form_request(endpoint, &[("token".into(), generate_random_string(24))]);
            let unknown_token_attempt =
                server.send_request(unknown_token_attempt.with_label("an introspection of an unknown token")).await;
            // The authorization server may restrict introspection to certain clients.
            let is_client_rejected = matches!(unknown_token_attempt.status, Some(401 | 403))
                || ["invalid_client", "unauthorized_client"]
                    .map(Value::from)
                    .contains(&unknown_token_attempt.json()["error"]);
            if !is_client_rejected {
                let is_inactive =
                    unknown_token_attempt.has_status(200) && unknown_token_attempt.json()["active"] == false;
                assert_oauth_response(
                    evidence,
                    is_inactive,
                    "The introspection endpoint did not return 200 with active: false for an unknown token",
                    &unknown_token_attempt,
                    "active: false",
                );
            }
            Ok(())
        },
    )
    .await
}
