//! The authorization endpoint, which approves for the current user without a consent page, and code redemption.

use std::time::{Duration, Instant};

use aws_lc_rs::digest;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header::LOCATION};

use super::{
    clients::parse_redirect_url,
    records::{AuthorizationCode, MockClient, UserAuthorization},
    request::{IssuerRequest, OAuthError},
    routes::IssuerRoutes,
    state::MockIssuer,
};
use crate::{
    jose::{Grant, encode_base64url},
    mock::provider::profile::Profile,
};

const CODE_LIFETIME: Duration = Duration::from_secs(600);

impl MockIssuer {
    pub(super) fn handle_authorization(
        &self,
        issuer: &IssuerRoutes,
        request: &IssuerRequest,
    ) -> Result<Response, OAuthError> {
        self.check_access(request)?;
        let client = self.find_client(request, request.require_parameter("client_id")?);
        let client = client.ok_or_else(|| OAuthError::new("invalid_request", "the client is unknown"))?;
        let redirect_uri = request.require_parameter("redirect_uri")?;
        let mut location = (parse_redirect_url(redirect_uri).filter(|_| client.may_redirect_to(redirect_uri)))
            .ok_or_else(|| OAuthError::new("invalid_request", "the client may not use this redirect_uri"))?;

        let outcome = match self.issue_code(issuer.profile, request, client, redirect_uri) {
            Ok(code) => vec![("code", code)],
            Err(error) => vec![("error", error.error.to_owned()), ("error_description", error.description)],
        };
        (location.query_pairs_mut().extend_pairs(outcome))
            .extend_pairs(request.get("state").map(|state| ("state", state)))
            .append_pair("iss", &issuer.name);
        Ok((StatusCode::FOUND, [(LOCATION, location.as_str())]).into_response())
    }

    fn issue_code(
        &self,
        profile: &Profile,
        request: &IssuerRequest,
        client: MockClient,
        redirect_uri: &str,
    ) -> Result<String, OAuthError> {
        if request.require_parameter("response_type")? != "code" {
            return Err(OAuthError::new("unsupported_response_type", "only code is supported"));
        }
        let challenge = if client.is_public() {
            Some(request.require_parameter("code_challenge")?)
        } else {
            request.get("code_challenge")
        };
        if challenge.is_some() && request.get("code_challenge_method") != Some("S256") {
            return Err(OAuthError::new("invalid_request", "code_challenge_method must be S256"));
        }
        let grant = {
            let defaults = self.defaults.lock();
            Grant {
                subject: self.get_requested_user(request).unwrap_or("mock-user").to_owned(),
                audience: request
                    .find_audience(profile, &client.id)
                    .or(profile.audience.default.clone())
                    .unwrap_or_else(|| defaults.audience.clone()),
                scopes: request.parse_scopes(profile).unwrap_or_else(|| defaults.scopes.clone()),
            }
        };
        let code = AuthorizationCode {
            authorization: UserAuthorization {
                client_id: client.id,
                grant,
                nonce: request.get("nonce").map(String::from),
            },
            redirect_uri: redirect_uri.to_owned(),
            challenge: challenge.map(String::from),
            issued_at: Instant::now(),
        };
        let mut store = self.store.lock();
        store.reserve_memory(request)?;
        let code_value = store.create_secret();
        store.codes.insert(code_value.clone(), code);
        Ok(code_value)
    }

    /// Consumes the code even if the request is invalid.
    pub(super) fn redeem_code(
        &self,
        request: &IssuerRequest,
        client: &MockClient,
    ) -> Result<UserAuthorization, OAuthError> {
        let build_error = |reason| OAuthError::new("invalid_grant", reason);
        let code = (self.store.lock().codes.remove(request.require_parameter("code")?))
            .filter(|code| code.authorization.client_id == client.id && code.issued_at.elapsed() < CODE_LIFETIME)
            .ok_or_else(|| build_error("the code is unknown, already used, expired or issued to another client"))?;
        if request.get("redirect_uri").is_some_and(|uri| uri != code.redirect_uri) {
            return Err(build_error("redirect_uri differs from the one that the code was sent to"));
        }
        let computed_challenge = request
            .get("code_verifier")
            .map(|verifier| encode_base64url(digest::digest(&digest::SHA256, verifier.as_bytes())));
        if code.challenge.is_some() && code.challenge != computed_challenge {
            return Err(build_error("code_verifier is missing or wrong"));
        }
        Ok(code.authorization)
    }
}
