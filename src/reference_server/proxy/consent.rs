//! Obtains the user's consent for each client before redirecting to the upstream authorization server.

use std::sync::Arc;

use axum::{
    extract::State,
    response::{IntoResponse, Redirect, Response},
};

use super::{
    cookies::{self, FORM_COOKIE, SESSION_COOKIE, get_session_id},
    error::{INVALID_REQUEST, OAuthError},
    login,
    page::{self, APPROVE, CSRF_TOKEN, DECISION, DENY, REQUEST_ID},
    paths::CONSENT_PATH,
    state::{AuthorizationRequest, Client},
    upstream_issuer,
};
use crate::reference_server::{
    behaviors::{
        ConfusedDeputyFault::*,
        IssuerFault::{Approval307, FormRejectsOrigin, RedirectFromForm},
        ProxyVariant::*,
    },
    random::generate_random_id,
    request::Request,
    server::ServerState,
};

const UNKNOWN_REQUEST: OAuthError = OAuthError(INVALID_REQUEST, "The request is unknown, answered or too old");

pub fn request_consent(server: &ServerState, request: &Request, authorization: AuthorizationRequest) -> Response {
    let behaviors = &server.behaviors;
    let id = generate_random_id();
    let is_prompt_none = request.get_query_parameter("prompt").as_deref() == Some("none");
    if has_recorded_consent(server, request, &authorization.client)
        || behaviors.is_any_triggered([
            (NoConsent, true),
            (PromptNoneSkipsConsent, is_prompt_none),
            (SecretSkipsConsent, authorization.client.secret().is_some()),
        ])
    {
        return approve_request(server, request, &id, authorization, |url| Redirect::to(url).into_response());
    }
    server.proxy.pending_consents.insert(&id, authorization.clone());
    if behaviors.has(ConsentOnOwnUrl) {
        Redirect::to(&format!("{CONSENT_PATH}?{REQUEST_ID}={id}")).into_response()
    } else {
        render_consent_page(server, request, &id, &authorization)
    }
}

/// Serves the consent page at a separate URL, and handles the deny link.
pub async fn handle_consent_get(State(server): State<Arc<ServerState>>, request: Request) -> Response {
    let id = request.get_query_parameter(REQUEST_ID).unwrap_or_default();
    match server.proxy.pending_consents.get(&id).filter(AuthorizationRequest::is_unexpired) {
        None => UNKNOWN_REQUEST.into_error_page(),
        Some(authorization) if request.get_query_parameter(DECISION).as_deref() == Some(DENY) => {
            deny_request(&server, &id, &authorization)
        }
        Some(authorization) => render_consent_page(&server, &request, &id, &authorization),
    }
}

pub async fn handle_consent_post(State(server): State<Arc<ServerState>>, request: Request) -> Response {
    let behaviors = &server.behaviors;
    if behaviors.has(FormRejectsOrigin) && request.header("origin").is_some() {
        return axum::http::StatusCode::FORBIDDEN.into_response();
    }
    if login::require_login(&server, &request).is_some() {
        return OAuthError(INVALID_REQUEST, "The browser is not logged in").into_error_page();
    }
    let id = request.get_form_parameter(REQUEST_ID).unwrap_or_default();
    let Some(mut authorization) = server.proxy.pending_consents.get(&id).filter(AuthorizationRequest::is_unexpired)
    else {
        return UNKNOWN_REQUEST.into_error_page();
    };
    if !passes_csrf_check(&server, &request, &id) {
        return OAuthError(INVALID_REQUEST, "The form was not shown in this browser").into_error_page();
    }
    authorization
        .redirect_target
        .replace_uri(request.get_form_parameter("redirect_uri").filter(|_| behaviors.has(RedirectFromForm)));
    let is_approved = request.get_form_parameter(DECISION).as_deref() == Some(APPROVE)
        || request.get_form_parameter(APPROVE).is_some();
    if is_approved || behaviors.has(DenialIgnored) {
        return approve_request(&server, &request, &id, authorization, |url| build_form_redirect(&server, url));
    }
    let denial = deny_request(&server, &id, &authorization);
    if behaviors.has(DenialRemembered) {
        return cookies::set_cookie(
            behaviors,
            SESSION_COOKIE,
            &record_consent(&server, &request, &authorization.client),
            denial,
        );
    }
    denial
}

fn render_consent_page(
    server: &ServerState,
    request: &Request,
    id: &str,
    authorization: &AuthorizationRequest,
) -> Response {
    let behaviors = &server.behaviors;
    let browser_id = cookies::read_cookie(behaviors, request, FORM_COOKIE).unwrap_or_else(generate_random_id);
    let page = page::render_consent(server, authorization, id, &compute_csrf_token(server, id, &browser_id));
    let page = cookies::set_cookie(behaviors, FORM_COOKIE, &browser_id, page);
    if behaviors.has(StateBeforeConsent) {
        return approve_before_consent(server, request, id, authorization, page);
    }
    page
}

fn approve_before_consent(
    server: &ServerState,
    request: &Request,
    id: &str,
    authorization: &AuthorizationRequest,
    page: Response,
) -> Response {
    let session_id = record_consent(server, request, &authorization.client);
    upstream_issuer::start_flow(server, id, &session_id, authorization.clone());
    cookies::set_cookie(&server.behaviors, SESSION_COOKIE, &session_id, page)
}

fn approve_request(
    server: &ServerState,
    request: &Request,
    id: &str,
    authorization: AuthorizationRequest,
    build_redirect: impl FnOnce(&str) -> Response,
) -> Response {
    server.proxy.pending_consents.lock().remove(id);
    let session_id = record_consent(server, request, &authorization.client);
    let url = upstream_issuer::start_flow(server, id, &session_id, authorization);
    cookies::set_cookie(&server.behaviors, SESSION_COOKIE, &session_id, build_redirect(&url))
}

fn deny_request(server: &ServerState, id: &str, authorization: &AuthorizationRequest) -> Response {
    server.proxy.pending_consents.lock().remove(id);
    authorization.redirect_target.build_redirect(server, Err(OAuthError("access_denied", "The user said no")))
}

fn build_form_redirect(server: &ServerState, url: &str) -> Response {
    if server.behaviors.has(RefreshAfterApproval) {
        page::render_meta_refresh(url)
    } else if server.behaviors.has(Approval307) {
        Redirect::temporary(url).into_response()
    } else {
        Redirect::to(url).into_response()
    }
}

fn compute_csrf_token(server: &ServerState, id: &str, browser_id: &str) -> String {
    let browser_id = if server.behaviors.has(CsrfTokenUnbound) { "" } else { browser_id };
    server.proxy.signer.compute_hmac(&format!("{id} {browser_id}"))
}

fn passes_csrf_check(server: &ServerState, request: &Request, id: &str) -> bool {
    let behaviors = &server.behaviors;
    if behaviors.has(OriginCheckedForm) {
        return request.header("origin") == Some(&server.origin);
    }
    let browser_id = cookies::read_cookie(behaviors, request, FORM_COOKIE).unwrap_or_default();
    let has_cookie = !browser_id.is_empty() || behaviors.has(CsrfTokenUnbound);
    (has_cookie && request.get_form_parameter(CSRF_TOKEN) == Some(compute_csrf_token(server, id, &browser_id)))
        || behaviors.is_any_triggered([
            (NoCsrfCheck, true),
            (CsrfCookieOptional, browser_id.is_empty()),
            (CsrfFieldOptional, request.get_form_parameter(CSRF_TOKEN).is_none()),
        ])
}

/// Records `client` as approved in the browser's session, creating one if necessary. Returns the session id.
fn record_consent(server: &ServerState, request: &Request, client: &Client) -> String {
    let session_id = get_session_id(server, request).unwrap_or_else(generate_random_id);
    server.proxy.sessions.lock().entry(session_id.clone()).or_default().push(client.clone());
    session_id
}

fn has_recorded_consent(server: &ServerState, request: &Request, client: &Client) -> bool {
    let behaviors = &server.behaviors;
    let approved = get_session_id(server, request).and_then(|session_id| server.proxy.sessions.get(&session_id));
    let matches_client = |approved: &Client| {
        approved.id == client.id
            || behaviors.is_any_triggered([
                (ConsentPerBrowser, true),
                (ConsentByClientName, approved.name == client.name),
                (ConsentByRedirectUri, approved.redirect_uris == client.redirect_uris),
            ])
    };
    behaviors.has(RememberedConsent) && approved.unwrap_or_default().iter().any(matches_client)
}
