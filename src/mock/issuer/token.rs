//! The token endpoint.

use std::sync::Arc;

use axum::{
    Form, Json,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use serde_json::{Map, Value, json};

use super::{
    claims::{build_response_variables, list_claimed_scopes},
    issue::TOKEN_LIFETIME_SECONDS,
    records::{IntrospectionBehavior, MockClient, UserAuthorization},
    request::{IssuerRequest, OAuthError},
    routes::IssuerRoutes,
    state::MockIssuer,
    store::UpstreamToken,
};
use crate::{
    jose::{Grant, encode_base64url},
    mock::{
        endpoint::TOKEN_EXCHANGE_GRANT,
        provider::{profile::Profile, template::format_value},
    },
};

/// Entra ID's form of token exchange.
const ON_BEHALF_OF_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

impl MockIssuer {
    pub(super) fn handle_token_request(&self, issuer: &Arc<IssuerRoutes>, request: &IssuerRequest) -> Response {
        let rules = &issuer.profile.token_response;
        let accepts_json = request.header("accept").is_some_and(|accept| accept.contains("json"));
        match self.build_token_response(issuer, request) {
            Ok(fields) if rules.is_form_by_default && !accepts_json => {
                Form(fields.iter().map(|(name, value)| (name, format_value(value))).collect::<Vec<_>>()).into_response()
            }
            Ok(fields) => Json(fields).into_response(),
            Err(error) => match rules.error_status.and_then(|status| StatusCode::from_u16(status).ok()) {
                Some(status) => (status, error).into_response(),
                None => error.into_response(),
            },
        }
    }

    fn build_token_response(
        &self,
        issuer: &Arc<IssuerRoutes>,
        request: &IssuerRequest,
    ) -> Result<Map<String, Value>, OAuthError> {
        let profile = issuer.profile;
        let client = self.authenticate_client(request)?;
        let grant_type = request.require_parameter("grant_type")?;
        let (grant, authorization) = self.resolve_grant(issuer, request, &client, grant_type)?;
        if self.defaults.lock().rejects_token_requests {
            return Err(OAuthError::new(
                "invalid_grant",
                "the mock issuer is temporarily rejecting all token requests",
            ));
        }
        self.store.lock().reserve_memory(request)?;

        let custom_lifetime = self.defaults.lock().lifetime_by_subject.get(&grant.subject).copied();
        let lifetime = custom_lifetime.unwrap_or(TOKEN_LIFETIME_SECONDS);
        let builder = self.get_token_builder(issuer.clone());
        let jwt = builder.build_access_token(self.signing_key(), &grant, &client.id, lifetime);
        let access_token = self.issue_token(&builder, &jwt, IntrospectionBehavior::Accurate);
        let mut response = Map::new();
        let mut add_field = |name: &str, value: Value| {
            // A client must be told about a short lifetime, even by a provider whose tokens usually do not expire.
            if !profile.token_response.omit.iter().any(|omitted| omitted == name)
                || name == "expires_in" && custom_lifetime.is_some()
            {
                response.insert(name.to_owned(), value);
            }
        };
        add_field("access_token", access_token.into());
        add_field("token_type", "Bearer".into());
        add_field("expires_in", lifetime.into());
        if !grant.scopes.is_empty() {
            add_field("scope", profile.scopes.format_parameter(&grant.scopes).into());
        }
        if grant_type == TOKEN_EXCHANGE_GRANT {
            add_field("issued_token_type", "urn:ietf:params:oauth:token-type:access_token".into());
        }
        if let Some(authorization) = authorization {
            if grant.scopes.iter().any(|scope| scope == "openid") {
                let mut id_token =
                    builder.build_id_token(self.signing_key(), &authorization.grant, &client.id, lifetime);
                id_token.claims.extend(authorization.nonce.clone().map(|nonce| ("nonce".to_owned(), nonce.into())));
                add_field("id_token", self.issue_id_token(&id_token).into());
            }
            let mut store = self.store.lock();
            let refresh_token = store.create_secret();
            add_field("refresh_token", refresh_token.as_str().into());
            store.refresh_tokens.insert(refresh_token, UserAuthorization { nonce: None, ..authorization });
        }
        let variables = build_response_variables(issuer, &jwt.claims);
        // MSAL identifies the account by this value.
        let client_info = json!({"uid": variables.get("user_uuid"), "utid": variables.get("tenant")});
        let variables = variables.with("client_info", encode_base64url(client_info.to_string()));
        response.extend(variables.render_fields(&profile.token_response.fields));
        self.record_issued_tokens(&response, grant_type, (grant_type != "client_credentials").then_some(grant.subject));
        Ok(response)
    }

    /// Returns the grant for one access token, and the user's authorization for the next refresh token.
    fn resolve_grant(
        &self,
        issuer: &Arc<IssuerRoutes>,
        request: &IssuerRequest,
        client: &MockClient,
        grant_type: &str,
    ) -> Result<(Grant, Option<UserAuthorization>), OAuthError> {
        let profile = issuer.profile;
        let build_user_grant = |authorization: UserAuthorization, narrowed_scopes: Option<Vec<String>>| {
            let Grant { subject, audience, scopes } = authorization.grant.clone();
            let audience =
                self.options.audience.clone().or(request.find_audience(profile, &client.id)).unwrap_or(audience);
            (Grant { subject, audience, scopes: narrowed_scopes.unwrap_or(scopes) }, Some(authorization))
        };
        Ok(match grant_type {
            "authorization_code" => {
                let authorization = self.redeem_code(request, client)?;
                self.record_server_client(request, client);
                self.directory.lock().record_login(issuer);
                self.apply_primary_algorithm();
                build_user_grant(authorization, None)
            }
            "refresh_token" => {
                build_user_grant(self.redeem_refresh_token(profile, request, client)?, request.parse_scopes(profile))
            }
            "client_credentials" => {
                (self.build_upstream_grant(profile, request, client, &client.id, Vec::new())?, None)
            }
            TOKEN_EXCHANGE_GRANT => (self.exchange_token(profile, request, client, "subject_token")?, None),
            ON_BEHALF_OF_GRANT => (self.exchange_token(profile, request, client, "assertion")?, None),
            _ => {
                let reason = "grant_type is not in the mock issuer's grant_types_supported";
                return Err(OAuthError::new("unsupported_grant_type", reason));
            }
        })
    }

    fn record_issued_tokens(&self, response: &Map<String, Value>, grant_type: &str, subject: Option<String>) {
        let get_field = |name: &str| response.get(name)?.as_str();
        let mut store = self.store.lock();
        store.secrets.extend(get_field("id_token").map(String::from));
        for value in ["access_token", "refresh_token"].into_iter().filter_map(get_field) {
            store.secrets.insert(value.to_owned());
            store.issued_tokens.push(UpstreamToken {
                value: value.into(),
                grant_type: grant_type.into(),
                subject: subject.clone(),
            });
        }
    }

    fn redeem_refresh_token(
        &self,
        profile: &Profile,
        request: &IssuerRequest,
        client: &MockClient,
    ) -> Result<UserAuthorization, OAuthError> {
        let token = request.require_parameter("refresh_token")?;
        let mut store = self.store.lock();
        let authorization = (store
            .refresh_tokens
            .get(token)
            .filter(|authorization| authorization.client_id == client.id)
            .cloned())
        .ok_or_else(|| {
            OAuthError::new("invalid_grant", "the refresh token is unknown, already used or issued to another client")
        })?;
        if request
            .parse_scopes(profile)
            .unwrap_or_default()
            .iter()
            .any(|scope| !authorization.grant.scopes.contains(scope))
        {
            return Err(OAuthError::new("invalid_scope", "a refresh cannot widen the scope"));
        }
        store.refresh_tokens.remove(token);
        Ok(authorization)
    }

    fn exchange_token(
        &self,
        profile: &Profile,
        request: &IssuerRequest,
        client: &MockClient,
        parameter: &str,
    ) -> Result<Grant, OAuthError> {
        let claims = (self.get_active_claims(request.require_parameter(parameter)?)).ok_or_else(|| {
            OAuthError::new("invalid_grant", format!("{parameter} is not an active token from this issuer"))
        })?;
        let subject = claims.get("sub").and_then(Value::as_str).unwrap_or_default();
        self.build_upstream_grant(profile, request, client, subject, list_claimed_scopes(&claims))
    }

    /// Builds a grant that a server requests as a client. The audience defaults to the mock upstream.
    fn build_upstream_grant(
        &self,
        profile: &Profile,
        request: &IssuerRequest,
        client: &MockClient,
        subject: &str,
        default_scopes: Vec<String>,
    ) -> Result<Grant, OAuthError> {
        client.require_confidential()?;
        Ok(Grant {
            subject: subject.to_owned(),
            audience: request.find_audience(profile, &client.id).unwrap_or_else(|| self.upstream_url.clone()),
            scopes: request.parse_scopes(profile).unwrap_or(default_scopes),
        })
    }
}
