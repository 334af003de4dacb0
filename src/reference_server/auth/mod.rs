//! The authorization check: authenticates the caller and enforces scopes.

mod audience;
pub mod caller;
pub mod claims;
mod credentials;
pub mod error;
mod exemptions;
mod introspection;
mod jwt;
pub mod scopes;
mod token_info;

use caller::Caller;
use error::{AuthError, require_token_condition};
use serde_json::Value;

use super::{
    behaviors::{ChallengeFault::StaticKey, ClaimFault::*, TokenFault::*, Variant},
    mcp::resource_uris,
    proxy,
    request::Request,
    server::{ServerState, get_time_since_epoch},
    upstream,
};

pub async fn authorize_request(server: &ServerState, request: &Request) -> Result<Caller, AuthError> {
    if exemptions::is_exempt(server, request) {
        return Ok(Caller::unauthenticated());
    }
    let token = credentials::extract_bearer_token(server, request)?;
    if server.behaviors.has(StaticKey) {
        return require_token_condition(token == server.api_key, "Wrong API key").map(|()| Caller::unauthenticated());
    }
    let claims = match validate_token(server, request, &token).await {
        Ok(claims) => claims,
        Err(auth_error) if is_fail_open(server, &token, &auth_error).await => return Ok(Caller::unauthenticated()),
        Err(auth_error) => return Err(auth_error),
    };
    if server.behaviors.has(Variant::PolicyLookups) {
        upstream::look_up_policy(server).await;
    }
    let granted_scopes = scopes::get_granted_scopes(server, &claims);
    scopes::validate_scopes(server, request, &granted_scopes)?;
    Ok(Caller { user: claims["sub"].as_str().map(String::from), token: Some(token), scopes: Some(granted_scopes) })
}

async fn validate_token(server: &ServerState, request: &Request, token: &str) -> Result<Value, AuthError> {
    let behaviors = &server.behaviors;
    require_token_condition(!behaviors.has(RefusesEveryToken), "No key verifies the token")?;
    require_token_condition(!behaviors.has(Variant::DpopOnly), "The token is not bound to a key")?;

    let cache_key = if behaviors.has(CacheBySignature) { token.rsplit('.').next().unwrap_or(token) } else { token };
    if let Some(claims) =
        server.verified_claims.get(cache_key).filter(|claims| can_use_cached_claims(server, request, claims))
    {
        return Ok(claims);
    }
    let claims = get_verified_claims(server, request, token).await?;
    claims::validate_claims(server, request, &claims)?;
    server.verified_claims.insert(cache_key, claims.clone());
    Ok(claims)
}

/// Returns the claims of `token` from the proxy's store, from the issuer or by JWT verification.
async fn get_verified_claims(server: &ServerState, request: &Request, token: &str) -> Result<Value, AuthError> {
    if server.behaviors.has(Variant::TokenInfo) {
        token_info::fetch_token_claims(server, token).await
    } else if server.issues_tokens() {
        proxy::get_token_claims(server, token).ok_or(AuthError::InvalidToken("This server did not issue the token"))
    } else if server.behaviors.has(NoSignatureCheckInOneResource)
        && request.message().target() == Some(resource_uris::RECENT_URI)
    {
        jwt::decode_unverified_claims(token).ok_or(AuthError::InvalidToken("The token is not a JWT"))
    } else if server.behaviors.has(Variant::Introspection)
        || (server.behaviors.has(Variant::JwtOrOpaque) && !token.contains('.'))
    {
        introspection::introspect_token(server, token).await
    } else {
        jwt::verify_access_token(server, token).await
    }
}

fn can_use_cached_claims(server: &ServerState, request: &Request, claims: &Value) -> bool {
    let behaviors = &server.behaviors;
    let is_unexpired = claims["exp"].as_f64().is_some_and(|exp| get_time_since_epoch().as_secs_f64() < exp);
    (is_unexpired && (behaviors.has(Variant::VerificationCache) || behaviors.has(CacheBySignature)))
        || behaviors
            .is_any_triggered([(CacheOutlivesToken, true), (SessionOutlivesToken, request.session_id().is_some())])
}

/// Whether an enabled fault accepts the request although validation of `token` failed with `auth_error`.
async fn is_fail_open(server: &ServerState, token: &str, auth_error: &AuthError) -> bool {
    server.behaviors.is_any_triggered([
        (GuestFallback, true),
        (NonJwtAccepted, token.split('.').count() != 3),
        (UnsetKeyMatches, token == "undefined"),
        (IntrospectionFailsOpen, *auth_error == AuthError::IssuerUnavailable),
    ]) || (server.behaviors.has(IdTokenAccepted) && jwt::is_id_token(server, token).await)
}
