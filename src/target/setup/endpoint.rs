//! Verifies that the URL is a running Streamable HTTP endpoint.

use std::time::Duration;

use http::Method;
use tokio::time::{Instant, sleep};

use super::{client::ServerClient, error::SetupError};
use crate::{
    http::{HttpResponse, RpcResponse, TransportErrorKind},
    mcp::{McpClient, ProtocolContext, SessionStream, is_rejection},
    model::Revision,
    target::{context::ServerContext, stages::UnauthenticatedResults},
};

/// Waits up to `startup_timeout`. A container's port or gateway responds before the server behind it is ready.
pub async fn wait_until_ready(client: &ServerClient) {
    let deadline = Instant::now() + client.options.startup_timeout;
    let protocol = ProtocolContext::for_revision(Revision::July2026);
    while Instant::now() < deadline {
        let response = client.mcp.send_call(&protocol, &protocol.build_handshake_call(), None).await;
        let is_down = response.transport_error.as_ref().is_some_and(|failure| {
            matches!(failure.kind, TransportErrorKind::Unreachable | TransportErrorKind::Disconnected)
        });
        if !is_down && !matches!(response.status, Some(502..=504)) {
            return;
        }
        sleep(Duration::from_millis(100)).await;
    }
}

pub fn require_response(client: &ServerClient, unauthenticated: &UnauthenticatedResults) -> Result<(), SetupError> {
    let (response, url) = (&unauthenticated.attempts[0].response, &client.options.url);
    let strip_scheme = |url: &str| url.split_once("://").map(|(_, rest)| rest.trim_end_matches('/').to_owned());
    if response.location().is_some_and(|redirect_url| redirect_url.as_str() == url) {
        return Err(format!("{url} redirects to itself; check the redirect rules of the server and its gateway").into());
    }
    if let Some(redirect_url) =
        response.location().filter(|redirect_url| strip_scheme(redirect_url.as_str()) == strip_scheme(url))
    {
        return Err(
            format!("{url} redirects to {redirect_url} with a status or an origin that clients do not follow with a token; test that URL instead").into()
        );
    }
    if !unauthenticated.attempts.iter().all(|attempt| attempt.response.is_inconclusive()) {
        return Ok(());
    }
    let is_certificate_error =
        response.transport_error.as_ref().is_some_and(|failure| failure.kind == TransportErrorKind::Certificate);
    let reason = match (&response.transport_error, response.status) {
        (Some(failure), None) => format!("No response from {url}: {failure}"),
        _ => format!("No usable response from {url}: {}", response.describe()),
    };
    Err(SetupError { reason, certificate_failure: is_certificate_error.then(|| response.clone().into()) })
}

pub async fn require_mcp_endpoint(context: &ServerContext) -> Result<(), SetupError> {
    let first = &context.unauthenticated.attempts[0].response;
    let is_mcp_response =
        |response: &HttpResponse| is_rejection(response) || response.rpc_response == RpcResponse::Result;
    let is_wrong_path = matches!(first.status, Some(404 | 405));
    let is_recognised = context.unauthenticated.rejections().next().is_some()
        || !context.unauthenticated.handshakes.is_empty()
        || context.authentication.is_ok();
    if is_recognised || (context.discovery.primary().is_some() && !is_wrong_path && !is_mcp_response(first)) {
        return Ok(());
    }
    let request = context.mcp.build_session_request(Method::GET, &ProtocolContext::for_revision(Revision::June2025));
    let url = &context.options.url;
    Err(SetupError::from(match SessionStream::open(&context.http, request).await.read_endpoint_url().await {
        Some(_) => format!(
            "{url} uses the deprecated HTTP+SSE transport, and opened a stream without a token; only Streamable HTTP is tested"
        ),
        None => format!("{url} is not an MCP endpoint: initialize got {}; check the URL's path", first.describe()),
    }))
}

/// Returns the URL that a handshake was redirected to, if clients would use it as the endpoint.
pub async fn find_endpoint_redirect(client: &ServerClient) -> Option<String> {
    let url = client.mcp.take_redirect().filter(|url| client.http.is_on_target(url))?;
    let protocol = ProtocolContext::for_revision(Revision::July2026);
    let response =
        McpClient::new(client.http.clone(), &url).send_call(&protocol, &protocol.build_handshake_call(), None).await;
    let strip_slash = |url: &str| url.replace("/?", "?").trim_end_matches('/').to_owned();
    // A redirect to a login page is a rejection, not a new endpoint.
    let is_endpoint = strip_slash(&url) == strip_slash(&client.options.url)
        || response.has_status(401)
        || response.rpc_response != RpcResponse::None;
    is_endpoint.then_some(url)
}
