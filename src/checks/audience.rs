//! The audience checks that cannot be declared as a token defect in the catalog.

use futures_util::future::join_all;
use serde_json::json;

use super::common::{
    headers::build_forwarded_host_headers,
    token_assertions::{assert_rejected, assert_variants_accepted, require_resource_audience},
};
use crate::{
    http::HttpRequest,
    syntax::uri::RawUri,
    target::{ServerContext, TokenAttempt},
    tokens::UNTRUSTED_HOST,
    verdict::{CheckOutput, EvidenceCollector},
};

list_checks! {
    "audience.array-with-server" => check_array_with_server;
    "audience.steered" => check_steered;
}

async fn check_array_with_server(context: &ServerContext) -> CheckOutput {
    let (operation, mock) = (context.get_first_primary_operation()?, require_resource_audience(context)?);
    let (server_audience, other_audience) =
        (&context.get_authentication()?.audience, format!("https://{UNTRUSTED_HOST}/api"));
    let mut tokens = Vec::new();
    for audience in
        [json!([server_audience]), json!([server_audience, other_audience]), json!([other_audience, server_audience])]
    {
        tokens.push(context.tokens().issue_token(format!("aud {audience}"), |jwt| mock.set_audience(jwt, audience))?);
    }
    let responses = join_all(tokens.iter().map(|token| operation.send_with_token(&context.mcp, token))).await;
    assert_variants_accepted(
        context,
        operation,
        responses,
        "The MCP server rejects a token whose aud array includes the server",
        "The MCP server accepted each aud array that includes the server",
    )
    .await
}

async fn check_steered(context: &ServerContext) -> CheckOutput {
    let (operation, mock) = (context.get_first_primary_operation()?, require_resource_audience(context)?);
    let server_audience = RawUri::parse_http(&context.get_authentication()?.audience).unwrap_or(context.endpoint());
    let audience = RawUri { host: UNTRUSTED_HOST, port: None, ..server_audience }.to_string();
    let token = &context.tokens().issue_token(format!("aud {audience:?}"), |jwt| mock.set_audience(jwt, audience))?;
    let host_headers =
        build_forwarded_host_headers(server_audience.scheme).into_iter().chain([("Host", UNTRUSTED_HOST.into())]);
    let send_with_header = |(name, value): (&'static str, String)| async move {
        let modify_request = |request: HttpRequest| {
            request
                .bearer(token)
                .header(name, &value)
                .header("X-Forwarded-Proto", server_audience.scheme)
                .with_label_suffix(format_args!("under {name}: {value}"))
        };
        TokenAttempt {
            response: operation.send_modified(&context.mcp, modify_request).await,
            operation: operation.clone(),
            is_malformed: false,
        }
    };
    let mut evidence = EvidenceCollector::default();
    assert_rejected(context, &join_all(host_headers.map(send_with_header)).await, &mut evidence).await;
    evidence.build_verdict("The MCP server did not accept another host's token with any spoofed host header")
}
