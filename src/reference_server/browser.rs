//! `Origin` validation and CORS.

use std::sync::Arc;

use axum::{
    extract::State,
    http::{HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::{
    behaviors::{ChallengeFault::*, TransportFault::*, Variant},
    request::Request,
    server::ServerState,
};

/// The only allowed origin other than the server's own.
pub const WEB_APP_ORIGIN: &str = "https://app.notes.invalid";

const MCP_HEADERS: &str = "Content-Type, Mcp-Session-Id, MCP-Protocol-Version, Mcp-Method, Mcp-Name, Mcp-Param-Region";

fn is_allowed_origin(server: &ServerState, origin: &HeaderValue) -> bool {
    let allowed = [WEB_APP_ORIGIN, &server.origin];
    allowed.iter().any(|allowed| origin == allowed)
        || server.behaviors.is_any_triggered([
            (NoOriginCheck, true),
            (OriginByPrefix, allowed.iter().any(|allowed| origin.as_bytes().starts_with(allowed.as_bytes()))),
            (NullOriginAccepted, origin == "null"),
        ])
}

pub fn reject_untrusted_origin(server: &ServerState, request: &Request) -> Option<Response> {
    let is_checked = request.method == Method::POST || !server.behaviors.has(OriginCheckedOnlyOnPost);
    let host_origin = request.header("host").map(|host| format!("http://{host}"));
    let is_same_origin =
        server.behaviors.has(OriginComparedWithHost) && request.header("origin") == host_origin.as_deref();
    request
        .headers
        .get(header::ORIGIN)
        .filter(|origin| is_checked && !is_same_origin && !is_allowed_origin(server, origin))?;
    let status = if server.behaviors.has(OriginRefusal400) { StatusCode::BAD_REQUEST } else { StatusCode::FORBIDDEN };
    Some((status, "Origin not allowed").into_response())
}

pub async fn apply_cors(
    State(server): State<Arc<ServerState>>,
    request: axum::extract::Request,
    next: Next,
) -> Response {
    let behaviors = &server.behaviors;
    let origin = request.headers().get(header::ORIGIN).filter(|origin| is_allowed_origin(&server, origin)).cloned();
    let Some(origin) = origin.filter(|_| !behaviors.has(Variant::NoCors)) else {
        return next.run(request).await;
    };
    let mut response = if request.method() == Method::OPTIONS && !behaviors.has(PreflightNeedsToken) {
        build_preflight_response(&server)
    } else {
        next.run(request).await
    };
    if behaviors.has(CorsMissingOnRefusals) && response.status() == StatusCode::UNAUTHORIZED {
        return response;
    }
    let exposed_headers =
        if behaviors.has(CorsHidesChallenge) { "Mcp-Session-Id" } else { "Mcp-Session-Id, WWW-Authenticate" };
    response.headers_mut().extend([
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
        (header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(exposed_headers)),
        (header::VARY, HeaderValue::from_static("Origin")),
    ]);
    response
}

fn build_preflight_response(server: &ServerState) -> Response {
    let authorization = if server.behaviors.has(PreflightOmitsAuthorization) { "" } else { "Authorization, " };
    let allowed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE".into()),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, format!("{authorization}{MCP_HEADERS}")),
    ];
    (StatusCode::NO_CONTENT, allowed).into_response()
}
