//! The authorization endpoint: request validation.

use std::{sync::Arc, time::Instant};

use axum::{
    extract::State,
    http::{HeaderValue, header},
    response::Response,
};
use url::Url;

use super::{
    clients, consent,
    error::{INVALID_CLIENT, INVALID_REQUEST, OAuthError},
    login, page,
    pkce::CodeChallenge,
    redirects,
    scopes::{PROFILE, SCOPES, split_scopes},
    state::{AuthorizationRequest, Client, RedirectTarget},
};
use crate::reference_server::{
    auth::scopes::BASIC,
    behaviors::{BehaviorSet, IssuerFault::*, ProxyVariant::*},
    metadata,
    request::Request,
    server::ServerState,
};

pub async fn handle_authorization_request(State(server): State<Arc<ServerState>>, request: Request) -> Response {
    let mut response = process_request(&server, &request).await.unwrap_or_else(OAuthError::into_error_page);
    if server.behaviors.has(CorsOnAuthorization) {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    }
    response
}

/// Redirects an error to the client only if the redirect URI is registered for that client.
async fn process_request(server: &ServerState, request: &Request) -> Result<Response, OAuthError> {
    let behaviors = &server.behaviors;
    if behaviors.has(LoginFirst) {
        return Ok(page::render_login());
    }
    if let Some(login_page) = login::require_login(server, request) {
        return Ok(login_page);
    }
    let redirect_target = RedirectTarget::from_request(request)
        .ok_or(OAuthError(INVALID_REQUEST, "The redirect_uri is not an absolute URI"))?;
    let Some(client) =
        clients::find_client(server, &request.get_query_parameter("client_id").unwrap_or_default()).await
    else {
        let unknown_client_error = OAuthError(INVALID_CLIENT, "The client is unknown");
        return if behaviors.has(UnknownClientRedirected) {
            Ok(redirect_target.build_redirect(server, Err(unknown_client_error)))
        } else {
            Err(unknown_client_error)
        };
    };
    let is_allowed = redirects::is_allowed(behaviors, &client, &redirect_target.uri);
    match validate_request(server, request, client, redirect_target.clone()) {
        Ok(authorization) if is_allowed => Ok(consent::request_consent(server, request, authorization)),
        Err(error) if behaviors.has(ErrorsOnPage) => Err(error),
        Err(error) if is_allowed || behaviors.has(ErrorBeforeRedirectCheck) => {
            Ok(redirect_target.build_redirect(server, Err(error)))
        }
        _ => Err(OAuthError(INVALID_REQUEST, "The redirect_uri is not registered")),
    }
}

fn validate_request(
    server: &ServerState,
    request: &Request,
    client: Client,
    redirect_target: RedirectTarget,
) -> Result<AuthorizationRequest, OAuthError> {
    OAuthError("unsupported_response_type", "Only code is supported").fail_unless(
        request.get_query_parameter("response_type").as_deref() == Some("code")
            || (redirect_target.is_implicit && server.behaviors.has(ImplicitGrant)),
    )?;
    let is_url_safe = redirect_target.state.as_ref().is_none_or(|state| !state.contains([' ', '<']));
    OAuthError(INVALID_REQUEST, "The state is not URL-safe")
        .fail_unless(is_url_safe || !server.behaviors.has(PlainStateOnly))?;
    let requested_scopes = split_scopes(&request.get_query_parameter("scope").unwrap_or_default());
    Ok(AuthorizationRequest {
        challenge: CodeChallenge::from_request(&server.behaviors, request)?,
        scopes: select_granted_scopes(&server.behaviors, &requested_scopes)?,
        token_audience: resolve_audience(server, request.get_query_parameter("resource"))?,
        started_at: Instant::now(),
        requested_scopes,
        client,
        redirect_target,
    })
}

fn select_granted_scopes(behaviors: &BehaviorSet, requested: &[String]) -> Result<Vec<String>, OAuthError> {
    let is_requested = |scope: &&str| {
        requested.iter().any(|requested| requested == scope) || (requested.is_empty() && *scope == BASIC)
    };
    let supported_scopes = if behaviors.has(NarrowsScope) { &[BASIC][..] } else { &SCOPES };
    let mut scopes: Vec<_> = supported_scopes.iter().copied().filter(is_requested).collect();
    OAuthError("invalid_scope", "None of these scopes is offered").fail_unless(!scopes.is_empty())?;
    if behaviors.has(AddsDefaultScope) && !scopes.contains(&PROFILE) {
        scopes.push(PROFILE);
    }
    Ok(scopes.into_iter().map(String::from).collect())
}

/// Returns the audience of tokens requested for `resource` (RFC 8707).
pub fn resolve_audience(server: &ServerState, resource: Option<String>) -> Result<String, OAuthError> {
    let behaviors = &server.behaviors;
    let server_audience = metadata::get_audience(server);
    let Some(resource) = resource.filter(|_| !behaviors.has(ResourceIgnored)) else { return Ok(server_audience) };
    let parsed = Url::parse(&resource).ok().filter(|_| !behaviors.has(ResourceCaseSensitive));
    let matches_resource = |name: &String| *name == resource || (parsed.is_some() && Url::parse(name).ok() == parsed);
    if matches_resource(&server_audience) || matches_resource(&server.url) {
        Ok(server_audience)
    } else if behaviors.has(AnyResource) {
        Ok(resource)
    } else {
        Err(OAuthError("invalid_target", "The resource is not this server"))
    }
}
