//! Validates the request headers of the Streamable HTTP transport.

use axum::http::StatusCode;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::{error::TransportRejection, tool_names};
use crate::reference_server::{
    behaviors::{TransportFault::*, Variant},
    request::{MODERN_VERSION, Request},
    server::ServerState,
};

const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;

/// Returns the supported revisions that use the `initialize` handshake, newest first.
pub fn get_legacy_versions(server: &ServerState) -> &'static [&'static str] {
    let restricted_versions =
        server.behaviors.select_value([(Variant::ModernOnly, &[][..]), (Variant::Only20250618, &["2025-06-18"])]);
    restricted_versions.unwrap_or(&["2025-11-25", "2025-06-18"])
}

pub fn validate_accept_header(request: &Request) -> Result<(), TransportRejection> {
    let accept = request.header("accept").unwrap_or_default();
    if accept.contains("application/json") && accept.contains("text/event-stream") {
        return Ok(());
    }
    Err(TransportRejection::new(StatusCode::NOT_ACCEPTABLE, -32000, "Accept must list JSON and event streams"))
}

pub fn validate_protocol_version(server: &ServerState, request: &Request) -> Result<(), TransportRejection> {
    let behaviors = &server.behaviors;
    let legacy = get_legacy_versions(server);
    let requested = request.header("mcp-protocol-version").or(request.body_version());
    let is_supported = match requested {
        Some(MODERN_VERSION) => !behaviors.has(Variant::LegacyOnly),
        Some(version) => {
            legacy.contains(&version) || (behaviors.has(AnyProtocolVersion) && !version.starts_with("2025"))
        }
        None => !legacy.is_empty(),
    };
    if is_supported {
        return Ok(());
    }
    if behaviors.has(Variant::LegacyOnly) {
        return Err(TransportRejection::bad_request(-32000, "Unsupported protocol version"));
    }
    let mut rejection = TransportRejection::bad_request(UNSUPPORTED_VERSION, "Unsupported protocol version");
    rejection.error["data"] = json!({ "supported": [MODERN_VERSION], "requested": requested });
    Err(rejection)
}

/// Validates that the headers that mirror body fields in a 2026-07-28 request match the body.
pub fn validate_mirrored_headers(server: &ServerState, request: &Request) -> Result<(), TransportRejection> {
    let behaviors = &server.behaviors;
    let message = request.message();
    let has_capabilities = message.params()["_meta"].get("io.modelcontextprotocol/clientCapabilities").is_some();
    if request.body_version().is_none() || !has_capabilities {
        return Err(TransportRejection::bad_request(
            -32602,
            "_meta must give the protocol version and client capabilities",
        ));
    }

    let mut mirrored_headers =
        vec![("mcp-protocol-version", request.body_version().filter(|_| !behaviors.has(BodyVersionUnchecked)))];
    if !behaviors.has_any([MirroredHeadersUnchecked, GuardTrustsMcpMethod]) {
        mirrored_headers.push(("mcp-method", Some(message.method())));
        if !behaviors.has_any([McpNameUnchecked, GuardTrustsMcpName]) {
            mirrored_headers.push(("mcp-name", message.target()));
        }
    }
    if message.tool() == Some(tool_names::REGIONAL) && !behaviors.has(McpParamUnchecked) {
        mirrored_headers.push(("mcp-param-region", message.params()["arguments"]["region"].as_str()));
    }
    let is_mismatch = |(name, body_value): &(&str, Option<&str>)| {
        body_value.is_some() && request.header(name).and_then(decode_header_value).as_deref() != *body_value
    };
    match mirrored_headers.into_iter().find(is_mismatch) {
        Some((name, _)) => {
            Err(TransportRejection::bad_request(HEADER_MISMATCH, &format!("{name} does not match the body")))
        }
        None => Ok(()),
    }
}

fn decode_header_value(value: &str) -> Option<String> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.into()),
    }
}
