//! The reference server's routes, and the request pipeline of its MCP endpoint.

use std::sync::{Arc, atomic::Ordering};

use axum::{
    Router,
    extract::State,
    http::{Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Redirect, Response},
    routing::{any, get},
};
use percent_encoding::percent_decode_str;

use super::{
    auth::{self, caller::Caller, error::AuthError},
    behaviors::{TokenFault::*, TransportFault::*, Variant},
    browser, challenge,
    mcp::{self, error::TransportRejection, legacy_sse, tools},
    metadata_routes, proxy,
    request::Request,
    server::{ENDPOINT, ServerState},
    upstream,
};

/// The zero-based indexes of the requests that `brief-rate-limit` rejects.
const RATE_LIMITED_INDEXES: [usize; 3] = [1, 40, 41];
const MAX_INVALID_TOKENS: usize = 10;

pub fn build_router(server: &Arc<ServerState>) -> Router {
    Router::new()
        .route(ENDPOINT, any(handle_mcp_request))
        .route("/health", get("ok"))
        .merge(metadata_routes::build_routes(server))
        .merge(legacy_sse::build_routes(server))
        .fallback(handle_unknown_path)
        .layer(middleware::from_fn_with_state(server.clone(), browser::apply_cors))
        .merge(proxy::build_routes(server))
        .layer(middleware::from_fn_with_state(server.clone(), apply_gateway_rules))
        .with_state(server.clone())
}

async fn handle_mcp_request(State(server): State<Arc<ServerState>>, request: Request) -> Response {
    tools::count_unsafe_calls(&server, &request);
    let needs_slash = request.uri.path() == ENDPOINT;
    if needs_slash && server.behaviors.has(Variant::EndpointRedirect) {
        return Redirect::temporary(&format!("{ENDPOINT}/")).into_response();
    }
    let lockout_status = server
        .behaviors
        .select_value([(Variant::Lockout403, StatusCode::FORBIDDEN), (Variant::Lockout401, StatusCode::UNAUTHORIZED)]);
    if let Some(status) =
        lockout_status.filter(|_| server.invalid_token_count.load(Ordering::Relaxed) >= MAX_INVALID_TOKENS)
    {
        return status.into_response();
    }
    let token = request.header("authorization").unwrap_or_default();
    if server.behaviors.has(CrashesOnMalformedToken) && token.split('.').count() == 3 && !token.contains("eyJ") {
        server.crash.notify_waiters();
        return std::future::pending().await;
    }
    if server.behaviors.has(Variant::Early405) && request.method != Method::POST {
        return mcp::build_method_not_allowed();
    }
    if server.behaviors.has(Variant::BodyParsedFirst) && request.method == Method::POST && request.json.is_null() {
        return TransportRejection::parse_error().into_response();
    }
    if let Some(tool) =
        request.message().tool().filter(|tool| tools::is_known_tool(tool) && server.behaviors.has(Variant::AuditLog))
    {
        upstream::send_audit_log(&server, tool).await;
    }
    let origin_rejection = browser::reject_untrusted_origin(&server, &request);
    let auth_result = auth::authorize_request(&server, &request).await;
    match (origin_rejection, auth_result) {
        (Some(_), Err(auth_error)) if server.behaviors.has(Variant::OriginAfterToken) => {
            reject_request(&server, &request, auth_error).await
        }
        (Some(forbidden), _) => forbidden,
        (None, Err(auth_error)) => reject_request(&server, &request, auth_error).await,
        (None, Ok(_)) if needs_slash && server.behaviors.has(Variant::EndpointRedirectAfterToken) => {
            Redirect::temporary(&format!("{ENDPOINT}/")).into_response()
        }
        (None, Ok(caller)) => mcp::handle_request(&server, &request, &caller).await,
    }
}

async fn reject_request(server: &ServerState, request: &Request, auth_error: AuthError) -> Response {
    server.invalid_token_count.fetch_add(auth_error.is_invalid_token().into(), Ordering::Relaxed);
    let mut response = challenge::build_rejection(server, request, &auth_error);
    let falls_through = request.method == Method::POST
        && request.message().method() != "subscriptions/listen"
        && response.status() == StatusCode::UNAUTHORIZED;
    if falls_through && server.behaviors.has_any([RefusalCarriesResult, RefusedCallRuns]) {
        let handler_response = mcp::handle_request(server, request, &Caller::unauthenticated()).await;
        if server.behaviors.has(RefusalCarriesResult) {
            *response.body_mut() = handler_response.into_body();
        }
    }
    response
}

/// Returns 404 for variants of the endpoint path, unless an enabled behavior routes or redirects them.
async fn handle_unknown_path(State(server): State<Arc<ServerState>>, request: Request) -> Response {
    let path = request.uri.path();
    let has_extra_slash = path.strip_suffix('/') == Some(ENDPOINT);
    if server.behaviors.is_any_triggered([
        (TrailingSlashUnguarded, has_extra_slash),
        (PathCaseUnguarded, path.eq_ignore_ascii_case(ENDPOINT)),
        (EscapedPathUnguarded, percent_decode_str(path).decode_utf8_lossy() == ENDPOINT),
    ]) {
        mcp::handle_request(&server, &request, &Caller::unauthenticated()).await
    } else if has_extra_slash
        && server.behaviors.has_any([Variant::EndpointRedirect, Variant::EndpointRedirectAfterToken])
    {
        handle_mcp_request(State(server), request).await
    } else if has_extra_slash && server.behaviors.has(Variant::SlashRedirect) {
        Redirect::temporary(&server.url).into_response()
    } else {
        StatusCode::NOT_FOUND.into_response()
    }
}

/// Simulates a reverse proxy's rate limit and `Host` validation.
async fn apply_gateway_rules(
    State(server): State<Arc<ServerState>>,
    request: axum::extract::Request,
    next: Next,
) -> Response {
    let request_index = server.request_count.fetch_add(1, Ordering::Relaxed);
    if server.behaviors.has(Variant::BriefRateLimit) && RATE_LIMITED_INDEXES.contains(&request_index) {
        return (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "1")]).into_response();
    }
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    if server.behaviors.has(Variant::HostCheck) && !server.origin.ends_with(&format!("://{host}")) {
        return StatusCode::MISDIRECTED_REQUEST.into_response();
    }
    server.rate_limiter.apply_limits(&server.behaviors, request, next).await
}
