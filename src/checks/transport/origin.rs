//! Checks `Origin` validation, which protects the MCP server from cross-origin pages and DNS rebinding.

use std::sync::Arc;

use futures_util::future::{join_all, join3};
use http::Method;

use crate::{
    catalog::CheckId,
    http::{HttpRequest, HttpResponse, TransportErrorKind},
    mcp::{ResponseClass, was_executed},
    syntax::uri::RawUri,
    target::{OriginAttempts, ServerContext, TargetOperation, TokenAttempt, repeat_control_requests},
    tokens::UNTRUSTED_HOST,
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

fn build_untrusted_origins(context: &ServerContext) -> Vec<String> {
    let mut origins =
        vec![format!("https://{UNTRUSTED_HOST}"), "null".into(), format!("http://localhost.{UNTRUSTED_HOST}")];
    let declared_origins = context.options.allowed_origins.iter().filter_map(|origin| RawUri::parse(origin));
    for trusted_uri in
        declared_origins.take(3).chain([context.endpoint()]).filter(|trusted_uri| !trusted_uri.host.starts_with('['))
    {
        origins.push(format!("{}://{}.{UNTRUSTED_HOST}", trusted_uri.scheme, trusted_uri.host));

        // A prefix makes a valid host only of a domain name, not of an IP address.
        origins.extend(
            trusted_uri
                .host
                .ends_with(char::is_alphabetic)
                .then(|| format!("{}://not{}", trusted_uri.scheme, trusted_uri.address())),
        );
    }
    origins.retain(|origin| !context.options.allowed_origins.contains(origin));
    origins
}

async fn get_origin_attempts(context: &ServerContext) -> Result<Arc<OriginAttempts>, NoVerdict> {
    let (operations, sessionless_operation, token) = (
        context.get_primary_operations()?,
        [context.get_sessionless_operation()?],
        &context.get_authentication()?.token,
    );
    let send_requests = || async {
        let send_with_origin = |origin: String, operation: TargetOperation| async move {
            let modify_request = |request: HttpRequest| {
                request.bearer(token).header("Origin", &origin).with_label_suffix(format_args!("from Origin {origin}"))
            };
            let response = operation.send_modified(&context.mcp, modify_request).await;
            (origin, TokenAttempt { operation, response, is_malformed: false })
        };
        let mut attempts = Vec::new();
        for (index, origin) in build_untrusted_origins(context).into_iter().enumerate() {
            let operations = if index == 0 { &operations[..] } else { &sessionless_operation };
            attempts.extend(operations.iter().map(|operation| send_with_origin(origin.clone(), (*operation).clone())));
        }
        OriginAttempts(join_all(attempts).await)
    };
    Ok(context.shared.origin_attempts.get_or_compute(send_requests).await)
}

/// Sends a GET with an untrusted `Origin`, and returns the response if it opened a stream.
async fn open_stream_with_untrusted_origin(context: &ServerContext) -> Option<HttpResponse> {
    let (authentication, origin) = (context.require_protected_server().ok()?, format!("https://{UNTRUSTED_HOST}"));
    let request = context
        .mcp
        .build_session_request(Method::GET, authentication.require_session().ok()?)
        .bearer(&authentication.token);
    let request = request.header("Origin", &origin).with_label_suffix(format!("from Origin {origin}"));
    context.mcp.try_open_stream(request).await.map(|stream| stream.response).filter(was_executed)
}

/// Sends an `Origin` that matches an untrusted `Host`, as a page does after DNS rebinding. Loopback servers only.
async fn send_dns_rebinding_request(context: &ServerContext) -> Option<TokenAttempt> {
    let (operation, authentication, address) =
        (context.get_sessionless_operation().ok()?, context.get_authentication().ok()?, context.address());
    if !context.endpoint().is_loopback() {
        return None;
    }
    let rebinding_uri = RawUri { host: "rebound.invalid", ..address };
    let modify_request = |request: HttpRequest| {
        let request = request
            .bearer(&authentication.token)
            .header("Host", rebinding_uri.address())
            .header("Origin", rebinding_uri.origin());
        request.with_label_suffix(format_args!("with Host and Origin {}", rebinding_uri.address()))
    };
    Some(TokenAttempt {
        response: operation.send_modified(&context.mcp, modify_request).await,
        operation: operation.clone(),
        is_malformed: false,
    })
}

pub async fn check_origin(context: &ServerContext) -> CheckOutput {
    let (attempts, stream, rebinding_attempt) = join3(
        get_origin_attempts(context),
        open_stream_with_untrusted_origin(context),
        send_dns_rebinding_request(context),
    )
    .await;
    let attempts = attempts?;
    // A public server may accept every origin by design, unlike a loopback server or one with an origin allowlist.
    let must_reject = context.endpoint().is_loopback() || !context.options.allowed_origins.is_empty();
    let mut evidence = EvidenceCollector::default();
    for (origin, token_attempt) in &attempts.0 {
        let summary = format!("The MCP server accepts a request from the untrusted origin {origin}");
        if let Some(violation) = evidence.assert_response(
            token_attempt.classify_response() != ResponseClass::Accepted,
            summary,
            &token_attempt.response,
            "403",
        ) {
            violation.set_warn_only_if(!must_reject || origin == "null");
        }
    }
    // A gateway may close the connection for an unknown host.
    if let Some(attempt) =
        rebinding_attempt.filter(|attempt| !attempt.response.has_error_kind(TransportErrorKind::Disconnected))
    {
        let summary =
            "The MCP server accepts any Origin that agrees with Host, which DNS rebinding allows a page to send";
        evidence.assert_response(
            attempt.classify_response() != ResponseClass::Accepted,
            summary,
            &attempt.response,
            "403",
        );
    }
    if let Some(stream) = stream {
        evidence
            .record_violation("The MCP server opens an event stream for an untrusted origin", &stream, "403")
            .set_warn_only_if(!must_reject);
    }
    repeat_control_requests(
        context,
        attempts.0.iter().map(|(_, token_attempt)| &token_attempt.operation).collect::<Vec<_>>(),
        &mut evidence,
    )
    .await;
    evidence
        .build_verdict("The MCP server rejected each untrusted origin, and accepted the same request without Origin")
}

pub async fn check_origin_status(context: &ServerContext) -> CheckOutput {
    let mut evidence = EvidenceCollector::default();
    for (origin, attempt) in get_origin_attempts(context)
        .await?
        .0
        .iter()
        .filter(|(_, attempt)| attempt.classify_response() == ResponseClass::Rejected)
    {
        let summary = format!(
            "The MCP server rejects an untrusted origin with status {}",
            attempt.response.status.unwrap_or_default()
        );
        if let Some(violation) =
            evidence.assert_response(attempt.response.has_status(403), summary, &attempt.response, "403")
        {
            violation.set_warn_only_if(origin == "null");
        }
    }
    evidence.build_verdict_or(
        "The MCP server returned 403 for each rejected origin",
        NoVerdict::blocked_by(CheckId::TRANSPORT_ORIGIN, "The MCP server rejected no origin"),
    )
}
