//! Checks that the MCP server validates the headers that gateways use for routing and authorization against the body.

use futures_util::future::{join, join_all};

use crate::{
    http::{Era, HttpRequest},
    mcp::{ProtocolContext, RpcCall, VERSION_HEADER},
    model::Revision,
    target::{ServerContext, get_inventory},
    verdict::{CheckOutput, EvidenceCollector, NoVerdict},
};

const UNSUPPORTED_VERSION: i64 = -32022;
const HEADER_MISMATCH: i64 = -32020;

pub async fn check_protocol_version(context: &ServerContext) -> CheckOutput {
    let authentication = context.require_protected_server()?;
    let mut requests = Vec::new();
    for protocol in authentication.protocols().filter(|protocol| protocol.version >= Revision::June2025.to_string()) {
        let unsupported_version = if protocol.era == Era::Modern { "2099-01-01" } else { "1999-01-01" };
        let request = context.mcp.build_request(
            &ProtocolContext { version: unsupported_version.into(), ..protocol.clone() },
            &RpcCall::without_params("tools/list"),
        );
        requests.push(async move {
            (
                protocol.era,
                context
                    .mcp
                    .send(
                        request
                            .bearer(&authentication.token)
                            .with_label(format!("tools/list as version {unsupported_version}")),
                    )
                    .await,
            )
        });
    }
    let mut evidence = EvidenceCollector::default();
    for (era, response) in join_all(requests).await {
        let lists_versions = response.rpc_response.error_code() == Some(UNSUPPORTED_VERSION)
            && response.json()["error"]["data"]["supported"].is_array();
        let expected = if era == Era::Modern { "400 with error -32022 and the supported versions" } else { "400" };
        let summary =
            format!("The MCP server responds to an unsupported protocol version with {}", response.describe());
        evidence.assert_response(
            response.has_status(400) && (era == Era::Legacy || lists_versions),
            summary,
            &response,
            expected,
        );
    }
    evidence.build_verdict_or(
        "The MCP server rejected an unsupported protocol version with 400",
        NoVerdict::not_applicable("The MCP server's protocol revision has no MCP-Protocol-Version header"),
    )
}

/// A value of the same JSON type as `value` that differs from it.
fn build_other_value(value: &str) -> String {
    match (value.parse::<bool>(), value.parse::<i64>()) {
        (Ok(flag), _) => (!flag).to_string(),
        (_, Ok(number)) => (number ^ 1).to_string(),
        _ => "other-value-0f3a".into(),
    }
}

pub async fn check_mirrored_headers(context: &ServerContext) -> CheckOutput {
    let authentication = context.require_protected_server()?;
    let protocol = authentication
        .get_protocol(Era::Modern)
        .ok_or_else(|| NoVerdict::not_applicable("The MCP server does not support revision 2026-07-28"))?;
    let build_request = |call: RpcCall| context.mcp.build_request(protocol, &call).bearer(&authentication.token);
    let mut requests = vec![
        build_request(RpcCall::without_params("tools/list"))
            .without_header("Mcp-Method")
            .with_label_suffix("without Mcp-Method"),
        build_request(RpcCall::without_params("tools/list"))
            .header("Mcp-Method", "prompts/list")
            .with_label_suffix("under Mcp-Method prompts/list"),
        build_request(RpcCall::for_unknown_tool()).without_header("Mcp-Name").with_label_suffix("without Mcp-Name"),
        build_request(RpcCall::for_unknown_tool())
            .header("Mcp-Name", "no-such-name-either")
            .with_label_suffix("under another Mcp-Name"),
    ];
    let inventory = get_inventory(context).await?;
    let calls = inventory
        .operations
        .iter()
        .flat_map(|operation| [&operation.call].into_iter().chain(&operation.call_with_optional_arguments));
    if let Some(call) = calls.into_iter().find(|call| !call.header_arguments.is_empty()) {
        let (name, value) = &call.header_arguments[0];
        let header = format!("Mcp-Param-{name}");
        requests.push(
            build_request(call.clone())
                .header(&header, build_other_value(value))
                .with_label_suffix(format_args!("under another {header}")),
        );
        requests.push(
            build_request(call.clone()).without_header(&header).with_label_suffix(format_args!("without {header}")),
        );
    }
    let other_version = Revision::November2025.to_string();
    let other_version_request = context.mcp.build_request(
        &ProtocolContext { version: other_version.clone(), ..protocol.clone() },
        &RpcCall::without_params("tools/list"),
    );
    let version_mismatch =
        other_version_request.bearer(&authentication.token).header(VERSION_HEADER, &protocol.version).with_label(
            format!("tools/list with {VERSION_HEADER} {} and version {other_version} in its body", protocol.version),
        );
    let send_request = |build_request: HttpRequest| context.mcp.send(build_request);
    let (responses, version_response) =
        join(join_all(requests.into_iter().map(send_request).collect::<Vec<_>>()), send_request(version_mismatch))
            .await;
    let mut evidence = EvidenceCollector::default();
    // The server may detect the unsupported version before the mismatch.
    let summary =
        format!("The MCP server returns {1} for {0}", version_response.request.label, version_response.describe());
    evidence.assert_response(version_response.has_status(400), summary, &version_response, "400 with error -32020");
    for response in responses {
        // A gateway may reject the request without a JSON-RPC error.
        let is_rejected =
            response.has_status(400) && response.rpc_response.error_code().is_none_or(|code| code == HEADER_MISMATCH);
        evidence.assert_response(
            is_rejected,
            format!("The MCP server returns {1} for {0}", response.request.label, response.describe()),
            &response,
            "400 with error -32020",
        );
    }
    evidence.build_verdict("The MCP server rejected each missing or mismatched header with 400")
}
