//! Grants and their codes and tokens. Deleting a grant revokes all of its codes and tokens.

use serde_json::{Value, json};

use super::state::{AccessToken, AuthorizationCode, AuthorizationRequest, Grant, RefreshToken, UpstreamTokens};
use crate::reference_server::{
    behaviors::{ConfusedDeputyFault::*, IssuerFault::*, ProxyVariant::*},
    random::generate_random_id,
    server::{ServerState, get_time_since_epoch},
};

impl Grant {
    /// Returns the lifetime of the proxy's access token, which equals that of the upstream token.
    pub fn get_lifetime_seconds(&self, server: &ServerState) -> u64 {
        self.upstream_tokens.expires_in.saturating_mul(if server.behaviors.has(LifetimeInMilliseconds) {
            1000
        } else {
            1
        })
    }
}

pub fn issue_code(
    server: &ServerState,
    authorization: AuthorizationRequest,
    user: String,
    upstream_tokens: UpstreamTokens,
) -> String {
    let (code, grant_id) = (generate_random_id(), generate_random_id());
    let grant = Grant {
        id: grant_id.clone(),
        client_id: authorization.client.id.clone(),
        audience: authorization.token_audience.clone(),
        scopes: authorization.scopes.clone(),
        user,
        upstream_tokens,
    };
    server.proxy.grants.insert(&grant_id, grant);
    server.proxy.codes.insert(&code, AuthorizationCode { grant_id, authorization, is_used: false });
    code
}

pub fn issue_access_token(server: &ServerState, grant: &Grant, scopes: &[String]) -> String {
    let ServerState { behaviors, proxy, .. } = server;
    let now = get_time_since_epoch().as_secs();
    let token_claims = json!({
        "iss": server.get_issuer(),
        "sub": grant.user,
        "aud": grant.audience,
        "client_id": grant.client_id,
        "scope": scopes.join(" "),
        "jti": generate_random_id(),
        "iat": now,
        "exp": now.saturating_add(grant.get_lifetime_seconds(server)),
    });
    let token = if behaviors.has(ThirdPartyTokenHandedOver) {
        grant.upstream_tokens.access_token.clone()
    } else if behaviors.has(IssuesOpaqueTokens) {
        generate_random_id()
    } else {
        build_jwt(server, grant, token_claims.clone())
    };
    let record = AccessToken { grant_id: grant.id.clone(), token_claims };
    if behaviors.has(ThirdPartyTokenAccepted) {
        proxy.access_tokens.insert(&grant.upstream_tokens.access_token, record.clone());
    }
    proxy.access_tokens.insert(&token, record);
    token
}

fn build_jwt(server: &ServerState, grant: &Grant, mut token_claims: Value) -> String {
    let behaviors = &server.behaviors;
    if behaviors.has(ThirdPartyTokenInClaims) {
        token_claims["upstream_token"] = json!(grant.upstream_tokens.access_token);
    }
    let omitted_claims =
        behaviors.select_value([(ProfileClaimsMissing, &["jti", "client_id"][..]), (IssuesNoAudience, &["aud"])]);
    if let Some((token_claims, omitted_claims)) = token_claims.as_object_mut().zip(omitted_claims) {
        token_claims.retain(|name, _| !omitted_claims.contains(&name.as_str()));
    }
    let is_plain = behaviors.has(IssuesPlainJwts) || behaviors.has(ProfileTypeMissing);
    server.proxy.signer.sign_jwt(if is_plain { "JWT" } else { "at+jwt" }, &token_claims)
}

pub fn issue_refresh_token(server: &ServerState, grant: &Grant) -> String {
    let token = if server.behaviors.has(ThirdPartyRefreshTokenHandedOver) {
        grant.upstream_tokens.refresh_token.clone()
    } else if server.behaviors.has(RefreshTokenIsAccessToken) {
        issue_access_token(server, grant, &grant.scopes)
    } else {
        generate_random_id()
    };
    let mut tokens = server.proxy.refresh_tokens.lock();
    let generation = tokens.values().filter(|record| record.grant_id == grant.id).count();
    tokens.insert(token.clone(), RefreshToken { grant_id: grant.id.clone(), first_used_at: None, generation });
    token
}

/// Returns the claims of `token` if the proxy issued it and has not revoked it. Does not check expiry.
pub fn get_token_claims(server: &ServerState, token: &str) -> Option<Value> {
    let AccessToken { grant_id, token_claims } = server.proxy.access_tokens.get(token)?;
    server.proxy.grants.get(&grant_id).map(|_| token_claims)
}

/// Returns the upstream access token of the grant that the proxy's `token` belongs to.
pub fn get_upstream_token(server: &ServerState, token: &str) -> Option<String> {
    let grant = server.proxy.grants.get(&server.proxy.access_tokens.get(token)?.grant_id)?;
    Some(grant.upstream_tokens.access_token)
}
