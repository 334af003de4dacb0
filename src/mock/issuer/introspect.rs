//! The endpoints that respond from the presented token: introspection (RFC 7662), token-info, userinfo and revocation.

use axum::{
    Extension, Json,
    response::{Html, IntoResponse, Response},
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header::WWW_AUTHENTICATE};
use serde_json::{Map, Value, json};

use super::{
    claims::{build_response_variables, find_application, list_claimed_scopes},
    records::{IntrospectionBehavior, TokenRecord},
    request::{INVALID_TOKEN, IssuerRequest, OAuthError},
    routes::IssuerRoutes,
    state::MockIssuer,
};
use crate::{
    jose::{UnsignedJwt, verify_signature},
    mock::{
        provider::{
            profile::{EndpointDefinition, ErrorResponse},
            template::{format_value, uses_any_variable},
        },
        request_log::CloseConnection,
    },
};

impl MockIssuer {
    pub(super) fn handle_introspection(
        &self,
        issuer: &IssuerRoutes,
        definition: &EndpointDefinition,
        request: &IssuerRequest,
    ) -> Result<Response, OAuthError> {
        let client = self.authenticate_client(request)?;
        client.require_confidential()?;
        self.record_server_client(request, &client);
        let token = request.get("access_token").map_or_else(|| request.require_parameter("token"), Ok)?;
        let inactive_response = || Json(json!({"active": false})).into_response();
        let Some(record) = self.find_presented_record(request, token) else { return Ok(inactive_response()) };
        let active = match record.introspection {
            _ if record.is_active() => Some(true),
            IntrospectionBehavior::InactiveWithClaims => Some(false),
            IntrospectionBehavior::WithoutActive => None,
            behavior => return Ok(build_failure_response(behavior).unwrap_or_else(inactive_response)),
        };
        let mut body = record.claims.clone();
        body.insert("scope".into(), list_claimed_scopes(&record.claims).join(" ").into());
        body.entry("token_type").or_insert("Bearer".into());
        if let Some(fields) = definition.body.as_object() {
            body.extend(build_response_variables(issuer, &record.claims).render_fields(fields));
        }
        body.retain(|name, _| name != "active" && !definition.omit.contains(name));
        body.extend(active.map(|active| ("active".to_owned(), active.into())));
        Ok(Json(body).into_response())
    }

    /// Handles a token-info or userinfo request.
    pub(super) fn handle_token_info(
        &self,
        issuer: &IssuerRoutes,
        definition: &EndpointDefinition,
        request: &IssuerRequest,
    ) -> Response {
        let record = request.find_presented_token().and_then(|token| self.find_presented_record(request, token));
        let Some(mut record) = record else { return build_error_response(definition.error.as_ref()) };
        if let Some(response) = build_failure_response(record.introspection) {
            return response;
        }
        let is_id_token_request = request.get("id_token").is_some();
        // A response without an expiry time cannot show that an active token has expired.
        let hides_expiry = !uses_any_variable(&definition.body, &["exp", "expires_in"]);
        if record.is_id_token && is_id_token_request
            || record.introspection == IntrospectionBehavior::Active && hides_expiry
        {
            record.introspection = IntrospectionBehavior::Accurate;
        }
        let is_own_token = || {
            self.authenticate_client(request).is_ok_and(|client| find_application(&record.claims) == Some(&client.id))
        };
        if !record.is_active() || definition.requires_own_token && !is_own_token() {
            let expired_error = definition.expired_error.as_ref().filter(|_| record.is_expired());
            return build_error_response(expired_error.or(definition.error.as_ref()));
        }
        let mut variables = build_response_variables(issuer, &record.claims);
        if let Some(name) = record.claims.get("iss").filter(|_| is_id_token_request) {
            variables = variables.with("id_token_issuer", name.clone());
        }
        let mut body = variables.render(&definition.body).unwrap_or_default();
        if let Some(fields) = body.as_object_mut() {
            for name in self.options.token_format.extra_claims.keys() {
                fields.extend(record.claims.get(name).map(|value| (name.clone(), value.clone())));
            }
        }
        (build_headers(variables.render_fields(&definition.headers)), Json(body)).into_response()
    }

    /// Token revocation, RFC 7009.
    pub(super) fn handle_revocation(&self, request: &IssuerRequest) -> Result<Response, OAuthError> {
        let token = request.require_parameter("token")?;
        let mut store = self.store.lock();
        store.refresh_tokens.remove(token);
        if let Some(record) = store.tokens.get_mut(token) {
            record.introspection = IntrospectionBehavior::Inactive;
        }
        Ok(Json(json!({})).into_response())
    }

    pub(super) fn get_active_claims(&self, token: &str) -> Option<Map<String, Value>> {
        self.find_token(token).filter(TokenRecord::is_active).map(|record| record.claims)
    }

    /// Whether `request` presents a token that this issuer issued, valid or not.
    pub fn presents_issued_token(&self, request: &IssuerRequest) -> bool {
        request.find_presented_token().is_some_and(|token| self.store.lock().tokens.contains_key(token))
    }

    fn find_presented_record(&self, request: &IssuerRequest, token: &str) -> Option<TokenRecord> {
        if request.counts_as_introspection {
            self.store.lock().record_introspection(token);
        }
        self.find_token(token)
    }

    fn find_token(&self, token: &str) -> Option<TokenRecord> {
        let registered = self.store.lock().tokens.get(token).cloned();
        // Another process with the same key file may have signed it.
        registered.or_else(|| {
            let UnsignedJwt { claims, .. } = UnsignedJwt::parse(token)?;
            let is_from_this_issuer = *claims.get("iss")? == self.get_primary_builder().get_issuer_claim()
                && verify_signature(token, &self.keys.jwks());
            is_from_this_issuer.then(|| TokenRecord::new(claims, IntrospectionBehavior::Accurate))
        })
    }
}

/// Returns the response for a `behavior` that simulates an outage.
fn build_failure_response(behavior: IntrospectionBehavior) -> Option<Response> {
    Some(match behavior {
        IntrospectionBehavior::Fails(status) => {
            OAuthError::new("server_error", "introspection failed").with_status(parse_status(status)).into_response()
        }
        IntrospectionBehavior::NotJson => Html("<!doctype html><title>Down for maintenance</title>").into_response(),
        IntrospectionBehavior::Disconnects => Extension(CloseConnection).into_response(),
        _ => return None,
    })
}

fn build_error_response(error: Option<&ErrorResponse>) -> Response {
    let Some(ErrorResponse { status, body }) = error else {
        return OAuthError::new(INVALID_TOKEN, "the token is not an active token from this issuer").into_response();
    };
    let challenge = (*status == 401).then_some([(WWW_AUTHENTICATE, r#"Bearer error="invalid_token""#)]);
    let body = body.as_str().map_or_else(|| Json(body).into_response(), |text| text.to_owned().into_response());
    (parse_status(*status), challenge, body).into_response()
}

fn parse_status(status: u16) -> StatusCode {
    StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

fn build_headers(fields: Map<String, Value>) -> HeaderMap {
    let parse_header = |(name, value): (String, Value)| {
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(format_value(&value)).ok()?))
    };
    fields.into_iter().filter_map(parse_header).collect()
}
