//! Validates the issuer, audience, tenant and validity period of a verified token.

use serde_json::Value;

use super::{
    audience,
    error::{AuthError, require_token_condition},
    scopes,
};
use crate::reference_server::{
    behaviors::{BehaviorSet, ClaimFault::*, Variant},
    request::Request,
    server::{ServerState, get_time_since_epoch},
};

pub const TENANT: &str = "acme";

pub fn validate_claims(server: &ServerState, request: &Request, claims: &Value) -> Result<(), AuthError> {
    let behaviors = &server.behaviors;
    require_token_condition(has_trusted_issuer(server, claims), "The token is from another issuer")?;
    require_token_condition(audience::is_valid_audience(server, request, claims), "The token is for another audience")?;
    require_token_condition(
        !behaviors.has(Variant::TenantClaim) || claims["tenant"] == TENANT,
        "The token is for another tenant",
    )?;
    if behaviors.has(ScopeBeforeExpiry) {
        scopes::validate_scopes(server, request, &scopes::get_granted_scopes(server, claims))?;
    }
    validate_expiry(behaviors, request, claims)?;
    let is_past_not_before = claims
        .get("nbf")
        .is_none_or(|nbf| nbf.as_f64().is_some_and(|nbf| nbf <= get_unix_time() + get_leeway_seconds(behaviors)));
    require_token_condition(is_past_not_before || behaviors.has(NoNotBeforeCheck), "The token is not valid yet")
}

fn has_trusted_issuer(server: &ServerState, claims: &Value) -> bool {
    let trusted_issuer = &if server.issues_tokens() { server.get_issuer() } else { server.config.issuer.clone() };
    let issuer = claims["iss"].as_str();
    issuer == Some(trusted_issuer)
        || server.behaviors.is_any_triggered([
            (NoIssuerCheck, true),
            (IssuerOptional, issuer.is_none()),
            (IssuerByPrefix, issuer.is_some_and(|issuer| issuer.starts_with(trusted_issuer))),
        ])
}

fn validate_expiry(behaviors: &BehaviorSet, request: &Request, claims: &Value) -> Result<(), AuthError> {
    let expiry = claims.get("exp");
    let is_non_numeric = |exp: &Value| exp.as_str().is_some_and(|text| text.parse::<f64>().is_err());
    if behaviors.is_any_triggered([
        (NoExpiryCheck, true),
        (IntrospectedExpiryIgnored, true),
        (NoExpiryCheckInSession, request.session_id().is_some()),
        (ZeroExpirySkipped, expiry.is_some_and(|exp| exp == 0)),
        (ExpiryOptional, expiry.is_none()),
        (UnreadableExpiryAccepted, expiry.is_some_and(is_non_numeric)),
    ]) {
        return Ok(());
    }
    let expiry = expiry.and_then(Value::as_f64).ok_or(AuthError::InvalidToken("The token has no expiry time"))?;
    if get_unix_time() < expiry + get_leeway_seconds(behaviors) { Ok(()) } else { Err(AuthError::ExpiredToken) }
}

fn get_leeway_seconds(behaviors: &BehaviorSet) -> f64 {
    let seconds = behaviors.select_value([(Variant::NoLeeway, 0.0), (Variant::LongLeeway, 300.0)]).unwrap_or(60.0);
    if behaviors.has(HourOfLeeway) { seconds * 60.0 } else { seconds }
}

fn get_unix_time() -> f64 {
    get_time_since_epoch().as_secs_f64()
}
