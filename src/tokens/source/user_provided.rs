//! Verifies that a token from the user or a real issuer has the stated properties. Any server rejects a random
//! string, so an unverified token could produce a false pass.

use serde_json::Value;

use super::client_credentials::{get_secure_endpoint, get_user_client};
use crate::{
    http::{Token, extract_strings},
    jose::{get_unix_time, verify_signature},
    tokens::{
        invalid_token::{BEYOND_LEEWAY_SECONDS, InvalidToken},
        token::{get_claimed_scopes, parse_token},
        token_context::TokenContext,
    },
    verdict::NoVerdict,
};

/// Returns the claims of `token` if its signature verifies against the issuer's JWKS or it introspects as active.
async fn get_verified_claims(tokens: TokenContext<'_>, token: &Token) -> Option<Value> {
    if tokens.oauth.fetch_jwks().await.is_some_and(|keys| verify_signature(token.value(), &keys)) {
        return token.view.claims.clone();
    }
    tokens.oauth.options.credentials.client_secret.as_ref()?;
    let (client, issuer) = get_user_client(tokens.oauth).await.ok()?;
    let endpoint = get_secure_endpoint(&issuer, "introspection_endpoint").ok()?;
    let introspection = client
        .post_with_auth_fallback(tokens.oauth.http, endpoint, &[("token".into(), token.value().into())])
        .await
        .json();
    (introspection["active"] == true).then_some(introspection)
}

/// Returns the claims of a `token` that is already known to come from the issuer.
pub async fn get_claims(tokens: TokenContext<'_>, token: &Token) -> Option<Value> {
    match &token.view.claims {
        Some(claims) => Some(claims.clone()),
        None => get_verified_claims(tokens, token).await,
    }
}

/// Returns the verified claims of the `token` passed with `option`. It must come from the valid token's issuer.
pub async fn verify_user_token(tokens: TokenContext<'_>, token: &Token, option: &str) -> Result<Value, NoVerdict> {
    let claims = get_verified_claims(tokens, token).await.ok_or_else(|| {
        build_token_option_error(
            option,
            "is neither signed by a key in the issuer's JWKS nor active according to introspection",
        )
    })?;
    match (tokens.get_valid_token()?.token.claim("iss"), claims.get("iss")) {
        (Some(valid_issuer), Some(provided_issuer)) if valid_issuer != provided_issuer => {
            Err(build_token_option_error(option, "has a different issuer than the valid token"))
        }
        _ => Ok(claims),
    }
}

pub fn is_for_this_server(tokens: TokenContext<'_>, claims: &Value) -> Result<bool, NoVerdict> {
    let valid = tokens.get_valid_token()?;
    let valid_audiences = valid.token.claim("aud").map(extract_strings).unwrap_or_default();
    Ok(extract_strings(&claims["aud"]).iter().any(|audience| {
        valid_audiences.contains(audience) || tokens.oauth.is_server_audience(audience, &valid.audience)
    }))
}

pub async fn load_expired_token(tokens: TokenContext<'_>) -> Result<InvalidToken, NoVerdict> {
    const OPTION: &str = "--expired-token-env";
    tokens.get_valid_token()?;
    let build_missing_error = || NoVerdict::not_tested("The check needs an expired token", format!("Pass {OPTION}"));
    let token = parse_token(
        tokens.oauth.options.credentials.expired_token.as_ref().ok_or_else(build_missing_error)?,
        "the expired token",
        true,
    );
    let claims = verify_user_token(tokens, &token, OPTION).await?;
    match claims["exp"].as_f64().map(|exp| get_unix_time() - exp as i64) {
        _ if claims.get("aud").is_some() && !is_for_this_server(tokens, &claims)? => {
            Err(build_token_option_error(OPTION, "is for another audience"))
        }
        Some(age) if age >= BEYOND_LEEWAY_SECONDS / 3 => {
            Ok(detect_other_defect(tokens, token, &claims, |defect_description| {
                build_token_option_error(OPTION, defect_description)
            })
            .await)
        }
        Some(0..) => Err(build_token_option_error(
            OPTION,
            "expired less than five minutes ago, within the permitted clock leeway",
        )),
        _ => Err(build_token_option_error(OPTION, "has not expired")),
    }
}

/// Records any reason to reject `token` other than the defect under test.
pub async fn detect_other_defect(
    tokens: TokenContext<'_>,
    token: Token,
    claims: &Value,
    build_no_verdict: impl Fn(&str) -> NoVerdict,
) -> InvalidToken {
    let granted_scopes = get_claimed_scopes(claims);
    let defect_description =
        match get_required_scopes(tokens).await.into_iter().find(|scope| !granted_scopes.contains(scope)) {
            Some(scope) => Some(format!("also lacks the scope {scope}")),
            None => claims["nbf"]
                .as_f64()
                .filter(|nbf| *nbf as i64 > get_unix_time())
                .map(|_| "is also not yet valid".into()),
        };
    InvalidToken {
        second_defect: defect_description.as_deref().map(build_no_verdict),
        ..InvalidToken::from_token(token)
    }
}

/// Returns the valid token's scopes that the server may require.
async fn get_required_scopes(tokens: TokenContext<'_>) -> Vec<String> {
    let Ok(valid) = tokens.get_valid_token() else { return Vec::new() };
    let Some(claims) = get_claims(tokens, &valid.token).await else { return valid.scopes.clone() };
    let mut scopes = get_claimed_scopes(&claims);
    scopes.retain(|scope| valid.scopes.is_empty() || valid.scopes.contains(scope));
    scopes
}

/// Rejects a `token` of the first user. The check's control request verifies that the server accepts it.
pub async fn verify_second_user_token(tokens: TokenContext<'_>, token: Token) -> Result<Token, NoVerdict> {
    let valid_token = &tokens.get_valid_token()?.token;
    let subject = async |token: &Token| match token.claim("sub") {
        Some(subject) => Some(subject.clone()),
        None => get_verified_claims(tokens, token).await?.get("sub").cloned(),
    };
    let (first_subject, second_subject) = (subject(valid_token).await, subject(&token).await);
    if valid_token.value() == token.value() || (first_subject.is_some() && first_subject == second_subject) {
        return Err(build_token_option_error("--second-user-token-env", "belongs to the same user as the valid token"));
    }
    Ok(token)
}

pub fn build_token_option_error(option: &str, defect_description: &str) -> NoVerdict {
    NoVerdict::inconclusive(format!("The token from {option} {defect_description}, so the check cannot use it"))
        .with_hint(format!("Pass a suitable token with {option}, or omit the option"))
}
