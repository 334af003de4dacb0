//! The proxy as a client of the upstream authorization server: redirect, callback and token requests.

use std::sync::Arc;

use axum::{extract::State, response::Response};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use url::form_urlencoded::Serializer;

use super::{
    cookies,
    error::{INVALID_REQUEST, OAuthError},
    grants,
    paths::CALLBACK_PATH,
    pkce::compute_s256,
    state::{AuthorizationRequest, UpstreamFlow, UpstreamTokens},
};
use crate::reference_server::{
    behaviors::{ConfusedDeputyFault::*, ProxyVariant::SignedState},
    random::generate_random_id,
    request::Request,
    server::ServerState,
};

/// Stores an approved request, and returns the upstream authorization URL for it.
pub fn start_flow(
    server: &ServerState,
    request_id: &str,
    session: &str,
    authorization: AuthorizationRequest,
) -> String {
    let ServerState { behaviors, config, .. } = server;
    let predictable_state = behaviors.select_value([
        (StateBeforeConsent, Some(request_id.to_owned())),
        (ClientStateForwarded, authorization.redirect_target.state.clone()),
    ]);
    let state = predictable_state.flatten().unwrap_or_else(generate_random_id);
    let verifier = (!behaviors.has(NoThirdPartyPkce)).then(|| generate_random_id() + &generate_random_id());
    let mut scopes = authorization.scopes.clone();
    scopes.extend(behaviors.has(PageOmitsScope).then(|| "contacts:write".into()));

    let mut query = Serializer::new(String::new());
    query.extend_pairs([
        ("response_type", "code"),
        ("client_id", &config.client_id),
        ("redirect_uri", &get_callback_url(server)),
        ("scope", &scopes.join(" ")),
        ("resource", &config.upstream_url),
        ("state", &encode_state(server, &state, &authorization.redirect_target.uri)),
    ]);
    if let Some(verifier) = &verifier {
        query.append_pair("code_challenge", &compute_s256(verifier)).append_pair("code_challenge_method", "S256");
    }
    server.proxy.flows.insert(state, UpstreamFlow { authorization, session: session.into(), verifier });
    format!("{}?{}", config.authorization_url, query.finish())
}

/// Returns `flow_id`, or `FLOW_ID.REDIRECT_URI.SIGNATURE` if the state holds the redirect URI.
fn encode_state(server: &ServerState, flow_id: &str, redirect_uri: &str) -> String {
    if !server.behaviors.has(SignedState) && !server.behaviors.has(RedirectFromState) {
        return flow_id.into();
    }
    let payload = format!("{flow_id}.{}", URL_SAFE_NO_PAD.encode(redirect_uri));
    format!("{payload}.{}", server.proxy.signer.compute_hmac(&payload))
}

/// Returns the flow id in `state`, and its redirect URI if it has one.
fn decode_state(server: &ServerState, state: &str) -> Option<(String, Option<String>)> {
    let [flow_id, encoded_uri, _] = state.split('.').collect::<Vec<_>>()[..] else { return Some((state.into(), None)) };
    let uri = String::from_utf8(URL_SAFE_NO_PAD.decode(encoded_uri).ok()?).ok()?;
    let is_trusted = server.behaviors.has(RedirectFromState) || encode_state(server, flow_id, &uri) == state;
    is_trusted.then(|| (flow_id.into(), Some(uri)))
}

pub async fn handle_callback(State(server): State<Arc<ServerState>>, request: Request) -> Response {
    let Some(flow) = take_flow(&server, &request) else {
        return OAuthError(INVALID_REQUEST, "This browser has approved no such request").into_error_page();
    };
    let code = redeem_upstream_code(&server, &request, &flow).await;
    let code = code.map(|(user, tokens)| grants::issue_code(&server, flow.authorization.clone(), user, tokens));
    flow.authorization.redirect_target.build_redirect(
        &server,
        code.ok_or(OAuthError("access_denied", "The upstream authorization server issued no token")),
    )
}

/// Removes and returns the flow identified by `state`, only for the browser session that approved it.
fn take_flow(server: &ServerState, request: &Request) -> Option<UpstreamFlow> {
    let behaviors = &server.behaviors;
    let session = cookies::get_session_id(server, request);
    let is_same_session = |flow: &UpstreamFlow| Some(&flow.session) == session.as_ref();
    let mut flows = server.proxy.flows.lock();

    let (mut state, redirect_uri) = match request.get_query_parameter("state") {
        Some(state) => decode_state(server, &state).map(|(flow_id, uri)| (Some(flow_id), uri))?,
        None => (None, None),
    };
    if behaviors.is_any_triggered([(StateIgnored, true), (StateOptional, state.is_none())]) {
        state = flows.iter().find(|(_, flow)| is_same_session(flow)).map(|(state, _)| state.clone());
    }
    let state = state?;
    let is_check_skipped =
        behaviors.is_any_triggered([(CallbackUnbound, true), (CallbackTakesAnySession, session.is_some())]);
    let flow = flows
        .get(&state)
        .filter(|flow| flow.authorization.is_unexpired() && (is_same_session(flow) || is_check_skipped))?;
    let mut flow = if behaviors.has(StateReusable) { flow.clone() } else { flows.remove(&state)? };
    flow.authorization.redirect_target.replace_uri(redirect_uri);
    Some(flow)
}

/// Redeems the upstream authorization code. Returns the user, obtained by introspection, and the tokens.
async fn redeem_upstream_code(
    server: &ServerState,
    request: &Request,
    flow: &UpstreamFlow,
) -> Option<(String, UpstreamTokens)> {
    let (code, redirect_uri) = (request.get_query_parameter("code")?, get_callback_url(server));
    let mut form = vec![("grant_type", "authorization_code"), ("code", &code), ("redirect_uri", &redirect_uri)];
    form.extend(flow.verifier.as_deref().map(|verifier| ("code_verifier", verifier)));
    let tokens = request_tokens(server, &form).await?;
    let claims = server.post_to_issuer(&server.config.introspection_url, &[("token", &tokens.access_token)]).await?;
    Some((claims["sub"].as_str()?.into(), tokens))
}

pub async fn refresh_tokens(server: &ServerState, tokens: &UpstreamTokens) -> Option<UpstreamTokens> {
    request_tokens(server, &[("grant_type", "refresh_token"), ("refresh_token", &tokens.refresh_token)]).await
}

async fn request_tokens(server: &ServerState, form: &[(&str, &str)]) -> Option<UpstreamTokens> {
    serde_json::from_value(server.post_to_issuer(&server.config.token_url, form).await?).ok()
}

fn get_callback_url(server: &ServerState) -> String {
    format!("{}{CALLBACK_PATH}", server.origin)
}
