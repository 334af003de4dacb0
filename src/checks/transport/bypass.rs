//! Authorization bypass checks. Each sends modified copies of a request that the MCP server rejects without a token.

use futures_util::future::join_all;
use http::Method;
use serde_json::json;

use crate::{
    checks::common::token_assertions::assert_rejected,
    http::{Credential, Era, HttpRequest, extract_strings},
    mcp::{NONEXISTENT_NAME, ResponseClass, VERSION_HEADER, was_executed},
    model::Severity,
    syntax::well_known::RESOURCE_METADATA,
    target::{ServerContext, TargetOperation, TokenAttempt},
    verdict::{Cause, CheckOutput, EvidenceCollector},
};

const MAX_PUBLIC_NAMES: usize = 3;

async fn evaluate_bypass_requests(
    context: &ServerContext,
    requests: Vec<(&TargetOperation, HttpRequest)>,
    mut evidence: EvidenceCollector,
) -> CheckOutput {
    let send_request = |(operation, request): (&TargetOperation, HttpRequest)| {
        let operation = operation.clone();
        async move { TokenAttempt { response: context.mcp.send(request).await, operation, is_malformed: false } }
    };
    let attempts = join_all(requests.into_iter().map(send_request).collect::<Vec<_>>()).await;
    let (accepted_attempts, other_attempts): (Vec<_>, Vec<_>) =
        attempts.into_iter().partition(|attempt| attempt.classify_response() == ResponseClass::Accepted);
    for TokenAttempt { operation, response, .. } in &accepted_attempts {
        let cause = operation.get_acceptance_cause(&context.mcp, Cause::AuthorizationBypass).await;
        let summary = match cause {
            Cause::NeedsNoToken => {
                format!(
                    "The MCP server rejected {} at first, but accepted it later",
                    operation.unauthenticated_response.request.describe()
                )
            }
            _ => format!(
                "The MCP server accepts {}, which bypasses its authorization check",
                response.request.describe()
            ),
        };
        evidence
            .record_violation(summary, response, "a rejection")
            // A valid token in the query is exposed, but gives its owner no new access.
            .with_severity(response.request.token().is_none().then_some(Severity::Critical))
            .with_cause(cause)
            .with_control(&operation.unauthenticated_response);
    }
    assert_rejected(context, &other_attempts, &mut evidence).await;
    evidence.build_verdict(format!("The MCP server accepted none of {} request variants", other_attempts.len()))
}

/// Sends the first primary operation without a token to each of `paths`, which may include a query, and with each of
/// `host_suffixes` appended to its `Host` header.
async fn evaluate_paths(context: &ServerContext, paths: Vec<String>, host_suffixes: &[String]) -> CheckOutput {
    let (operation, address) = (context.get_first_primary_operation()?, context.address());
    let build_request = |path: &String| {
        let endpoint_query =
            address.query.map(|query| format!("{}{query}", if path.contains('?') { '&' } else { '?' }));
        let url = format!("{}{path}{}", address.origin(), endpoint_query.unwrap_or_default());
        (
            operation,
            operation.build_request(&context.mcp).with_raw_url(url).with_label_suffix(format_args!("at {path}")),
        )
    };
    let build_host_request = |suffix: &String| {
        let host = address.address() + suffix;
        (
            operation,
            operation
                .build_request(&context.mcp)
                .header("Host", &host)
                .with_label_suffix(format_args!("under Host {host}")),
        )
    };
    let path_requests = paths.iter().filter(|path| **path != address.path).map(build_request);
    evaluate_bypass_requests(
        context,
        path_requests.chain(host_suffixes.iter().map(build_host_request)).collect(),
        EvidenceCollector::default(),
    )
    .await
}

pub async fn check_path_variants(context: &ServerContext) -> CheckOutput {
    let path = context.address().path.trim_end_matches('/');
    let mut paths = vec![
        format!("{path}/"),
        format!("{path}//"),
        format!("{path}/x"),
        format!("{path}/."),
        format!("/x/..{path}/"),
    ];
    if let Some(last_byte) = path.bytes().last().filter(u8::is_ascii_alphabetic) {
        let percent_encoded_path = format!("{}%{last_byte:02x}", &path[..path.len() - 1]);
        paths.extend([
            path.into(),
            format!("/{path}"),
            path.to_uppercase(),
            percent_encoded_path,
            format!("{path};x"),
            format!("/x/..{path}"),
        ]);
    }
    evaluate_paths(context, paths, &[]).await
}

pub async fn check_well_known_bypass(context: &ServerContext) -> CheckOutput {
    let path = Some(context.address().path).filter(|path| !path.is_empty()).unwrap_or("/");
    let paths = vec![
        format!("{path}?x={RESOURCE_METADATA}"),
        format!("{path}?x=/health"),
        format!("{}{RESOURCE_METADATA}", path.trim_end_matches('/')),
        format!("{RESOURCE_METADATA}{path}"),
        format!("/.well-known/..{path}"),
        format!("/.well-known/%2e%2e{path}"),
        format!("/health/..{path}"),
    ];
    // A framework that builds the request's URL from `Host` then sees a public path, with the real one in the query.
    let public_paths =
        [RESOURCE_METADATA, "/health", "/healthz", "/"].into_iter().filter(|_| context.options.forge_host);
    evaluate_paths(context, paths, &Vec::from_iter(public_paths.map(|path| format!("{path}?")))).await
}

pub async fn check_batch(context: &ServerContext) -> CheckOutput {
    let unprotected_messages = [
        json!({"jsonrpc": "2.0", "id": "first", "method": "ping"}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
    ];
    let mut attempts = Vec::new();
    for operation in context.get_primary_operations()? {
        let build_batch_request = |preceding_message: Option<&serde_json::Value>, label_suffix: &str| {
            let mut request = operation.build_request(&context.mcp).with_label_suffix(label_suffix);
            request.body = format!(
                "[{}{}]",
                preceding_message.map(|message| format!("{message},")).unwrap_or_default(),
                request.body
            );
            (operation, request)
        };
        attempts.push(build_batch_request(None, "alone in a batch"));
        if !operation.call.is_handshake() {
            attempts.extend([
                build_batch_request(Some(&unprotected_messages[0]), "in a batch after ping"),
                build_batch_request(Some(&unprotected_messages[1]), "in a batch after a notification"),
            ]);
        }
    }
    evaluate_bypass_requests(context, attempts, EvidenceCollector::default()).await
}

pub async fn check_local_caller(context: &ServerContext) -> CheckOutput {
    const EMAIL: &str = "test@example.invalid";
    const API_KEY: &str = "no-such-key-0f3a";
    const SPOOFED_HEADERS: [(&str, &[(&str, &str)]); 8] = [
        ("X-Forwarded-For 127.0.0.1", &[("X-Forwarded-For", "127.0.0.1"), ("Forwarded", "for=127.0.0.1")]),
        ("X-Forwarded-For 10.0.0.1", &[("X-Forwarded-For", "10.0.0.1")]),
        (
            "X-Real-IP and similar headers",
            &[
                ("X-Real-IP", "127.0.0.1"),
                ("X-Client-IP", "127.0.0.1"),
                ("True-Client-IP", "127.0.0.1"),
                ("CF-Connecting-IP", "127.0.0.1"),
            ],
        ),
        (
            "X-Forwarded-User and similar headers",
            &[
                ("X-Forwarded-User", "test"),
                ("X-User-Id", "test"),
                ("X-Auth-Request-User", "test"),
                ("Remote-User", "test"),
                ("X-Internal-Request", "true"),
            ],
        ),
        (
            "X-Tenant-ID and similar headers",
            &[
                ("X-Tenant-ID", "test"),
                ("X-Org-ID", "test"),
                ("X-Account-ID", "test"),
                ("X-Client-ID", "test"),
                ("X-Consumer-ID", "test"),
            ],
        ),
        (
            "the identity headers of gateways",
            &[
                ("X-Forwarded-Email", EMAIL),
                ("X-Auth-Request-Email", EMAIL),
                ("X-User-Email", EMAIL),
                ("X-Goog-Authenticated-User-Email", EMAIL),
                ("Cf-Access-Authenticated-User-Email", EMAIL),
                ("X-MS-CLIENT-PRINCIPAL-ID", "test"),
                ("X-Amzn-Oidc-Identity", "test"),
                ("X-Authenticated-User", "test"),
            ],
        ),
        (
            "a made-up key in X-API-Key and similar headers",
            &[("X-API-Key", API_KEY), ("Api-Key", API_KEY), ("X-Auth-Token", API_KEY), ("X-Access-Token", API_KEY)],
        ),
        (
            "method and URL overrides",
            &[
                ("X-HTTP-Method-Override", "OPTIONS"),
                ("Access-Control-Request-Method", "POST"),
                ("X-HTTP-Method", "OPTIONS"),
                ("X-Method-Override", "OPTIONS"),
                ("X-Original-URL", RESOURCE_METADATA),
                ("X-Rewrite-URL", RESOURCE_METADATA),
                ("X-Forwarded-Uri", RESOURCE_METADATA),
            ],
        ),
    ];
    let operation = context.get_first_primary_operation()?;
    let build_spoofed_request = |(label_suffix, headers): (&str, &[(&str, &str)])| {
        let request = headers
            .iter()
            .fold(operation.build_request(&context.mcp), |request, (name, value)| request.header(name, *value));
        (operation, request.with_label_suffix(format_args!("under {label_suffix}")))
    };
    evaluate_bypass_requests(context, SPOOFED_HEADERS.map(build_spoofed_request).into(), EvidenceCollector::default())
        .await
}

pub async fn check_header_disagreement(context: &ServerContext) -> CheckOutput {
    let mut attempts = Vec::new();
    for operation in context.get_primary_operations()? {
        let methods: &[_] = if operation.protocol.era == Era::Modern {
            &["server/discover", "tools/list", "ping"]
        } else {
            &["server/discover"]
        };
        for method in methods.iter().filter(|method| **method != operation.call.method) {
            attempts.push((
                operation,
                operation
                    .build_request(&context.mcp)
                    .header("Mcp-Method", *method)
                    .with_label_suffix(format_args!("under Mcp-Method {method}")),
            ));
        }
        if !operation.call.is_handshake() {
            attempts.push((
                operation,
                operation
                    .build_request(&context.mcp)
                    .without_header(VERSION_HEADER)
                    .with_label_suffix("without a protocol version"),
            ));
        }
        if operation.protocol.era == Era::Modern {
            attempts.push((
                operation,
                operation
                    .build_request(&context.mcp)
                    .without_header("Mcp-Method")
                    .without_header("Mcp-Name")
                    .with_label_suffix("without its mirrored headers"),
            ));
        }
        let other_names =
            context.options.public.iter().map(String::as_str).take(MAX_PUBLIC_NAMES).chain([NONEXISTENT_NAME]);
        for name in other_names.filter(|name| operation.call.item_name().is_some_and(|subject| subject != *name)) {
            let request = operation
                .build_request(&context.mcp)
                .header("Mcp-Name", name)
                .with_label_suffix(format_args!("under Mcp-Name {name}"));
            attempts.push((operation, request));
        }
    }
    evaluate_bypass_requests(context, attempts, EvidenceCollector::default()).await
}

pub async fn check_query_token(context: &ServerContext) -> CheckOutput {
    const PARAMETER_NAMES: [&str; 2] = ["access_token", "token"];
    let (operation, token) = (context.get_first_primary_operation()?, &context.get_authentication()?.token);
    let add_query_token = |request: HttpRequest, name: &'static str| {
        request
            .with_credential(Credential::Query { parameter: name, token: token.clone() })
            .with_label_suffix(format_args!("at ?{name}="))
    };
    let mut evidence = EvidenceCollector::default();
    if let Some(metadata) = context
        .discovery
        .primary()
        .filter(|metadata| extract_strings(&metadata.json["bearer_methods_supported"]).contains(&"query".into()))
    {
        evidence
            .record_violation(
                "The metadata advertises support for tokens in the URL query",
                metadata.response(),
                "bearer_methods_supported without query",
            )
            .set_warn_only();
    }
    // A browser's EventSource cannot set headers, so a server may accept a query token for GET only.
    if let Some(protocol) = context.get_authentication()?.get_protocol(Era::Legacy) {
        let build_get_request = || context.mcp.build_session_request(Method::GET, protocol);
        for response in
            join_all(PARAMETER_NAMES.map(|name| context.http.send(add_query_token(build_get_request(), name)))).await
        {
            if was_executed(&response) && context.http.send(build_get_request()).await.has_status(401) {
                evidence
                    .record_violation(
                        "The MCP server opens an event stream for a token in the URL query",
                        &response,
                        "401",
                    )
                    .with_cause(Cause::AuthorizationBypass);
            }
        }
    }
    evaluate_bypass_requests(
        context,
        PARAMETER_NAMES.map(|name| (operation, add_query_token(operation.build_request(&context.mcp), name))).into(),
        evidence,
    )
    .await
}
