//! Checks the HTTP+SSE endpoints of revision 2024-11-05, which often remain unprotected next to the MCP endpoint.

use futures_util::future::join_all;
use http::Method;

use crate::{
    http::{Era, HttpResponse, RpcResponse, Token},
    mcp::{ProtocolContext, RpcCall, SessionStream, reached_handler},
    model::{Revision, Severity},
    target::{ServerContext, TargetOperation, repeat_control_requests},
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict},
};

struct LegacySseEndpoint<'a> {
    context: &'a ServerContext,
    protocol: ProtocolContext,
    post_url: String,
    stream: SessionStream,
}

impl<'a> LegacySseEndpoint<'a> {
    async fn open_stream(
        context: &'a ServerContext,
        path: &str,
        token: Option<&Token>,
    ) -> (HttpResponse, Option<Self>) {
        let protocol =
            ProtocolContext { version: "2024-11-05".into(), ..ProtocolContext::for_revision(Revision::June2025) };
        let url = format!("{}{path}", context.address().origin());
        let mut stream = SessionStream::open(
            &context.http,
            context
                .mcp
                .build_session_request(Method::GET, &protocol)
                .with_raw_url(url.clone())
                .with_label(format!("GET {path}"))
                .bearer(token),
        )
        .await;
        let response = stream.response.clone();
        let endpoint = stream.read_endpoint_url().await.and_then(|endpoint_url| {
            let post_url = String::from(url::Url::parse(&url).ok()?.join(&endpoint_url).ok()?);
            context.http.is_on_target(&post_url).then_some(Self { context, protocol, post_url, stream })
        });
        (response, endpoint)
    }

    /// Posts `call` and reads its JSON-RPC response from the event stream.
    async fn send_call(&mut self, call: &RpcCall, token: Option<&Token>) -> HttpResponse {
        let request = self
            .context
            .mcp
            .build_request(&self.protocol, call)
            .with_raw_url(self.post_url.clone())
            .with_label_suffix("over HTTP+SSE")
            .bearer(token);
        let id = request.rpc_id().unwrap_or_default();
        let mut response = self.context.http.send(request).await;
        if response.is_success() && response.rpc_response == RpcResponse::None {
            response.rpc_response = self.stream.read_response(id).await.unwrap_or_default();
        }
        response
    }
}

/// Sends the operation without a token over the HTTP+SSE routes at `path`, if there are any. Returns the responses to
/// the GET without a token and to the operation.
async fn send_unauthenticated_call(
    context: &ServerContext,
    operation: &TargetOperation,
    path: String,
) -> Option<(HttpResponse, HttpResponse)> {
    let (stream_response, mut endpoint) = LegacySseEndpoint::open_stream(context, &path, None).await;
    // The POST endpoint may be unprotected even if the stream is protected.
    let token = context
        .get_authentication()
        .ok()
        .filter(|_| stream_response.has_status(401))
        .map(|authentication| &authentication.token);
    if token.is_some() {
        endpoint = LegacySseEndpoint::open_stream(context, &path, token).await.1;
    }
    let mut endpoint = endpoint?;
    let handshake_call = endpoint.protocol.build_handshake_call();
    if operation.call.is_handshake() {
        return Some((stream_response, endpoint.send_call(&handshake_call, None).await));
    }
    endpoint.send_call(&handshake_call, token).await;
    Some((stream_response, endpoint.send_call(&operation.call, None).await))
}

pub async fn check_legacy_sse(context: &ServerContext) -> CheckOutput {
    let operations = context.get_primary_operations()?;
    let operation = operations.iter().find(|operation| operation.protocol.era == Era::Legacy).unwrap_or(&operations[0]);
    let path = context.address().path.trim_end_matches('/');
    let mut paths =
        vec!["/sse".to_owned(), format!("{}/sse", path.rsplit_once('/').unwrap_or_default().0), format!("{path}/sse")];
    paths.dedup();
    let responses: Vec<_> = join_all(paths.into_iter().map(|path| send_unauthenticated_call(context, operation, path)))
        .await
        .into_iter()
        .flatten()
        .collect();
    if responses.is_empty() {
        context.get_authentication()?;
        return Err(NoVerdict::not_applicable("The MCP server has no HTTP+SSE endpoints"));
    }
    let mut evidence = EvidenceCollector::default();
    for (stream_response, response) in responses {
        // Where the handshake needs no token, neither does the stream that carries it.
        if stream_response.is_success() && (operation.call.is_handshake() || !response.has_status(401)) {
            let summary = format!(
                "The MCP server opens an HTTP+SSE stream for {} without a token",
                stream_response.request.label
            );
            evidence.record_violation(summary, &stream_response, "401").with_cause(Cause::Independent).set_warn_only();
        }
        let is_accepted =
            response.has_result() || (reached_handler(&response) && !operation.call.names_existing_item());
        if let Some(violation) = evidence.assert_response(
            !is_accepted,
            "The MCP server accepts a request without a token on its legacy HTTP+SSE endpoint",
            &response,
            "401",
        ) {
            violation
                .with_severity(Severity::Critical)
                .with_cause(Cause::Independent)
                .with_control(&operation.unauthenticated_response);
        }
    }
    repeat_control_requests(context, [*operation], &mut evidence).await;
    evidence.build_verdict("The MCP server required a token on its legacy HTTP+SSE endpoints")
}
