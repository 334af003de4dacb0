//! Checks that CORS lets a browser-based client start authorization.

use std::sync::Arc;

use futures_util::future::{OptionFuture, join, join_all};
use http::Method;

use crate::{
    http::{HttpRequest, HttpResponse},
    target::{CorsResponses, ServerContext, TargetOperation},
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

/// The default origin of the MCP Inspector, the most common browser-based client.
const INSPECTOR_ORIGIN: &str = "http://localhost:6274";

fn allows_origin(response: &HttpResponse) -> bool {
    let request_origin =
        response.request.headers.iter().find(|(name, _)| name == "Origin").map(|(_, origin)| origin.as_str());
    response
        .header("access-control-allow-origin")
        .is_some_and(|allowed_origin| allowed_origin == "*" || Some(allowed_origin) == request_origin)
}

fn header_lists_value(response: &HttpResponse, header: &str, expected: &str) -> bool {
    response
        .header_values(header)
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .any(|name| name == "*" || name.eq_ignore_ascii_case(expected))
}

async fn send_cors_requests(
    context: &ServerContext,
    operation: &TargetOperation,
    origin: &str,
) -> Result<Option<CorsResponses>, NoVerdict> {
    let add_origin =
        |request: HttpRequest| request.header("Origin", origin).with_label_suffix(format_args!("from {origin}"));
    let preflight = HttpRequest::new(Method::OPTIONS, &context.options.url)
        .with_label("a preflight")
        .header("Access-Control-Request-Method", "POST")
        .header("Access-Control-Request-Headers", "authorization,content-type");
    let (preflight, unauthenticated) = join(
        context.http.send(add_origin(preflight)),
        context.mcp.send(add_origin(operation.build_request(&context.mcp))),
    )
    .await;
    if unauthenticated.is_inconclusive() {
        return Err(NoVerdict::from_inconclusive_response(&unauthenticated));
    }
    let is_cors_enabled = allows_origin(&preflight) || allows_origin(&unauthenticated);
    // CORS middleware that runs after authentication adds its headers only if the request has a valid token.
    let authentication = context.get_authentication().ok().filter(|_| !is_cors_enabled && preflight.has_status(401));
    let sessionless_operation = context.get_sessionless_operation()?;
    let authenticated_response = OptionFuture::from(authentication.map(|authentication| {
        sessionless_operation.send_modified(&context.mcp, |request| add_origin(request.bearer(&authentication.token)))
    }))
    .await;
    Ok((is_cors_enabled || authenticated_response.as_ref().is_some_and(allows_origin))
        .then_some(CorsResponses { preflight, unauthenticated }))
}

async fn get_cors_responses(context: &ServerContext) -> Result<Arc<Vec<CorsResponses>>, NoVerdict> {
    let operation = context.get_first_primary_operation()?;
    let collect_responses = || async {
        let origins = match context.options.allowed_origins.first() {
            Some(declared_origin) => vec![declared_origin.clone()],
            None => vec![INSPECTOR_ORIGIN.into(), context.endpoint().origin()],
        };
        let results = join_all(origins.iter().map(|origin| send_cors_requests(context, operation, origin))).await;
        results.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>, _>>().map(Arc::new)
    };
    Result::clone(&*context.shared.cors_responses.get_or_compute(collect_responses).await)
}

fn build_cors_disabled_reason() -> NoVerdict {
    NoVerdict::not_applicable("The MCP server does not enable CORS for the tested origins")
        .with_hint("Pass an origin that the MCP server allows with --allowed-origin")
}

pub async fn check_cors_exposed(context: &ServerContext) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for response in get_cors_responses(context)
        .await?
        .iter()
        .map(|cors_response| &cors_response.unauthenticated)
        .filter(|response| response.has_status(401))
    {
        let (is_readable, summary) = match allows_origin(response) {
            true => (
                header_lists_value(response, "access-control-expose-headers", "www-authenticate"),
                "The MCP server enables CORS, but does not expose WWW-Authenticate to scripts",
            ),
            false => (
                false,
                "The MCP server enables CORS, but its 401 response lacks a matching Access-Control-Allow-Origin, so scripts cannot read it",
            ),
        };
        evidence.assert_response(is_readable, summary, response, "the origin allowed and WWW-Authenticate exposed");
    }
    evidence.build_verdict_or("A browser client can read the challenge", build_cors_disabled_reason())
}

pub async fn check_cors_preflight(context: &ServerContext) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for response in get_cors_responses(context).await?.iter().map(|cors_response| &cors_response.preflight) {
        let (is_allowed, summary) = match response.is_success() && allows_origin(response) {
            true => (
                header_lists_value(response, "access-control-allow-headers", "authorization"),
                "The MCP server's preflight response does not allow the Authorization header",
            ),
            false => (false, "The MCP server enables CORS, but rejects the preflight request, which never has a token"),
        };
        evidence.assert_response(
            is_allowed,
            summary,
            response,
            "2xx that allows the origin and the Authorization header",
        );
    }
    evidence
        .build_verdict_or("The MCP server accepts the preflight request without a token", build_cors_disabled_reason())
}
