//! The token endpoint.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    authorize, clients,
    error::{INVALID_CLIENT, INVALID_GRANT, OAuthError},
    grants,
    scopes::split_scopes,
    state::{Client, Grant},
    upstream_issuer,
};
use crate::reference_server::{
    behaviors::{BehaviorSet, IssuerFault::*, ProxyVariant::*},
    request::Request,
    server::ServerState,
};

const RACE_WINDOW: Duration = Duration::from_millis(300);
const GRACE_PERIOD: Duration = Duration::from_secs(30);

pub async fn handle_token_request(State(server): State<Arc<ServerState>>, request: Request) -> Response {
    match process_request(&server, &request).await {
        Ok(body) if server.behaviors.has(TokenReplyCacheable) => Json(body).into_response(),
        Ok(body) => ([(header::CACHE_CONTROL, "no-store")], Json(body)).into_response(),
        Err(error) => build_error_response(&server.behaviors, error),
    }
}

async fn process_request(server: &ServerState, request: &Request) -> Result<Value, OAuthError> {
    let client = clients::authenticate_client(server, request).await?;
    authorize::resolve_audience(server, request.get_form_parameter("resource"))?;
    match request.get_form_parameter("grant_type").as_deref() {
        Some("authorization_code") if server.behaviors.has(CodeRace) => {
            redeem_code_with_race(server, request, &client).await
        }
        Some("authorization_code") => redeem_code(server, request, &client),
        Some("refresh_token") if !server.behaviors.has(NoRefreshTokens) => {
            redeem_refresh_token(server, request, &client).await
        }
        _ => Err(OAuthError("unsupported_grant_type", "The metadata lists the grant types")),
    }
}

/// Reads whether the code is used, waits as for a database, and then acts on the stale value.
async fn redeem_code_with_race(server: &ServerState, request: &Request, client: &Client) -> Result<Value, OAuthError> {
    let code = request.get_form_parameter("code").unwrap_or_default();
    let was_used = server.proxy.codes.get(&code).is_some_and(|record| record.is_used);
    tokio::time::sleep(RACE_WINDOW).await;
    if let Some(record) = server.proxy.codes.lock().get_mut(&code) {
        record.is_used = was_used;
    }
    redeem_code(server, request, client)
}

fn redeem_code(server: &ServerState, request: &Request, client: &Client) -> Result<Value, OAuthError> {
    let ServerState { behaviors, proxy, .. } = server;
    let grant_error = OAuthError(INVALID_GRANT, "The code is unknown, used, too old or another client's");
    let mut codes = proxy.codes.lock();
    let code = codes.get_mut(&request.get_form_parameter("code").unwrap_or_default()).ok_or(grant_error)?;
    let authorization = &code.authorization;
    grant_error.fail_unless(
        authorization.is_unexpired() && (authorization.client.id == client.id || behaviors.has(CodeForAnyClient)),
    )?;
    OAuthError(INVALID_GRANT, "The code was sent to another redirect_uri").fail_unless(
        request.get_form_parameter("redirect_uri").is_none_or(|uri| uri == authorization.redirect_target.uri),
    )?;
    let is_verifier_skipped = behaviors.has(SecretReplacesVerifier) && client.secret().is_some();
    OAuthError(INVALID_GRANT, "The code_verifier is missing or wrong").fail_unless(
        is_verifier_skipped
            || authorization
                .challenge
                .matches_verifier(behaviors, &request.get_form_parameter("code_verifier").unwrap_or_default()),
    )?;

    if mem::replace(&mut code.is_used, true) && !behaviors.has(CodeReusable) {
        if !behaviors.has(ReplayKeepsTokens) {
            proxy.grants.lock().remove(&code.grant_id);
        }
        return Err(grant_error);
    }
    let grant = proxy.grants.get(&code.grant_id).ok_or(grant_error)?;
    let refresh_token = (!behaviors.has(NoRefreshTokens)).then(|| grants::issue_refresh_token(server, &grant));
    Ok(build_token_response(server, &grant, &authorization.requested_scopes, &grant.scopes, refresh_token))
}

async fn redeem_refresh_token(server: &ServerState, request: &Request, client: &Client) -> Result<Value, OAuthError> {
    let ServerState { behaviors, proxy, .. } = server;
    let grant_error = OAuthError(INVALID_GRANT, "The refresh token is unknown, used or another client's");
    let token = request.get_form_parameter("refresh_token").unwrap_or_default();
    let grant = proxy.refresh_tokens.get(&token).and_then(|record| proxy.grants.get(&record.grant_id));
    let grant =
        grant.filter(|grant| grant.client_id == client.id || behaviors.has(RefreshForAnyClient)).ok_or(grant_error)?;
    let scopes =
        request.get_form_parameter("scope").map(|list| split_scopes(&list)).filter(|scopes| !scopes.is_empty());
    let scopes = scopes.unwrap_or_else(|| grant.scopes.clone());
    OAuthError("invalid_scope", "A refresh cannot widen the scope")
        .fail_unless(scopes.iter().all(|scope| grant.scopes.contains(scope)) || behaviors.has(RefreshWidensScope))?;

    let has_resource = request.get_form_parameter("resource").is_some();
    OAuthError("invalid_target", "The resource is missing or unexpected").fail_unless(!if has_resource {
        behaviors.has(RefreshRejectsResource)
    } else {
        behaviors.has(RefreshNeedsResource)
    })?;

    let is_reused = proxy.refresh_tokens.get(&token).is_some_and(|record| record.first_used_at.is_some());
    if !consume_refresh_token(server, &token) {
        // Reuse means that the refresh token was stolen, so revoke the grant.
        proxy.grants.lock().remove(&grant.id);
        return Err(grant_error);
    }
    let refreshed_tokens = upstream_issuer::refresh_tokens(server, &grant.upstream_tokens).await;
    let refreshed_tokens =
        refreshed_tokens.ok_or(OAuthError(INVALID_GRANT, "The upstream authorization server has revoked the grant"))?;
    let audience = if behaviors.has(RefreshLosesAudience) { client.id.clone() } else { grant.audience };
    let grant = Grant { upstream_tokens: refreshed_tokens, audience, ..grant };
    *proxy.grants.lock().get_mut(&grant.id).ok_or(grant_error)? = grant.clone();
    if is_reused && behaviors.has(RefreshGraceWithoutRotation) {
        return Ok(build_token_response(server, &grant, &scopes, &scopes, None));
    }
    let next_token = if behaviors.has(RefreshNotRotated) { token } else { grants::issue_refresh_token(server, &grant) };
    Ok(build_token_response(server, &grant, &scopes, &scopes, Some(next_token)))
}

/// Marks `token` as used, and returns whether it was still valid.
fn consume_refresh_token(server: &ServerState, token: &str) -> bool {
    let behaviors = &server.behaviors;
    let mut tokens = server.proxy.refresh_tokens.lock();
    let Some(record) = tokens.get_mut(token) else { return false };
    let was_unused = record.first_used_at.is_none();
    let is_within_grace_period = record.first_used_at.get_or_insert_with(Instant::now).elapsed() < GRACE_PERIOD;
    let record = record.clone();
    let is_previous =
        !tokens.values().any(|other| other.grant_id == record.grant_id && other.generation > record.generation + 1);
    was_unused
        || (is_within_grace_period
            && behaviors.is_any_triggered([(RefreshGracePeriod, is_previous), (RefreshGraceWithoutRotation, true)]))
        || behaviors.has_any([RefreshNotRotated, OldRefreshTokenKept])
}

fn build_token_response(
    server: &ServerState,
    grant: &Grant,
    requested_scopes: &[String],
    scopes: &[String],
    refresh_token: Option<String>,
) -> Value {
    let behaviors = &server.behaviors;
    let is_terse = behaviors.has(TerseTokenReply);
    let omits_scope = (is_terse && requested_scopes == scopes) || behaviors.has(ChangedScopeUnreported);
    let fields = [
        (true, "access_token", json!(grants::issue_access_token(server, grant, scopes))),
        (!behaviors.has(NoTokenType), "token_type", json!(if is_terse { "bearer" } else { "Bearer" })),
        (!behaviors.has(NoExpiresIn), "expires_in", json!(grant.get_lifetime_seconds(server))),
        (!omits_scope, "scope", json!(scopes.join(" "))),
        (refresh_token.is_some(), "refresh_token", json!(refresh_token)),
    ];
    fields.into_iter().filter_map(|(is_present, name, value)| is_present.then_some((name, value))).collect()
}

fn build_error_response(behaviors: &BehaviorSet, error: OAuthError) -> Response {
    let mut response = error.into_response();
    let faulty_status = match error.0 {
        INVALID_GRANT => behaviors.select_value([
            (InvalidGrant401, StatusCode::UNAUTHORIZED),
            (InvalidGrant500, StatusCode::INTERNAL_SERVER_ERROR),
        ]),
        INVALID_CLIENT => behaviors.select_value([(InvalidClient400, StatusCode::BAD_REQUEST)]),
        _ => None,
    };
    if let Some(status) = faulty_status {
        *response.status_mut() = status;
    }
    if behaviors.has(TokenErrorsAsDetail) {
        *response.body_mut() = json!({ "detail": error.1 }).to_string().into();
    }
    response
}
