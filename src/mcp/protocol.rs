//! The protocol version and session that a handshake establishes.

use serde_json::{Value, json};

use super::call::RpcCall;
use crate::{
    http::{Era, HttpResponse},
    model::Revision,
    text::truncate_text,
};

pub const SESSION_HEADER: &str = "Mcp-Session-Id";

pub const VERSION_HEADER: &str = "MCP-Protocol-Version";

/// The era, protocol version and session in which requests are sent.
#[derive(Debug, Clone, PartialEq)]
pub struct ProtocolContext {
    pub era: Era,
    pub version: String,
    pub session: Option<String>,
}

impl ProtocolContext {
    /// Returns the context for `revision` before any handshake.
    pub fn for_revision(revision: Revision) -> Self {
        let era = if revision >= Revision::July2026 { Era::Modern } else { Era::Legacy };
        Self { era, version: revision.to_string(), session: None }
    }

    pub fn without_session(&self) -> Self {
        Self { session: None, ..self.clone() }
    }

    /// `initialize` or `server/discover`.
    pub fn build_handshake_call(&self) -> RpcCall {
        match self.era {
            Era::Legacy => RpcCall::new(
                "initialize",
                json!({"protocolVersion": self.version, "capabilities": {}, "clientInfo": build_client_info()}),
            ),
            Era::Modern => RpcCall::without_params("server/discover"),
        }
    }
}

pub fn build_client_info() -> Value {
    json!({"name": "mcp-authproof", "version": env!("CARGO_PKG_VERSION")})
}

/// The response to a handshake request, and the negotiated protocol if the handshake succeeded.
#[derive(Clone)]
pub struct HandshakeResult {
    pub response: HttpResponse,
    pub protocol: Option<ProtocolContext>,
}

impl HandshakeResult {
    pub fn capabilities(&self) -> Value {
        self.response.result()["capabilities"].clone()
    }

    /// Returns the name and version from the server's `serverInfo`.
    pub fn format_server_info(&self) -> Option<String> {
        let result = self.response.result();
        let info = result.get("serverInfo").unwrap_or(&result["_meta"]["io.modelcontextprotocol/serverInfo"]);
        let name_and_version = format!("{} {}", info["name"].as_str()?, info["version"].as_str().unwrap_or_default());
        Some(truncate_text(name_and_version.trim(), 100))
    }
}

/// Returns the protocol context that a successful `initialize` response establishes.
pub fn parse_negotiated_protocol(response: &HttpResponse) -> Option<ProtocolContext> {
    if !response.has_result() || !response.request.is_handshake || response.request.era != Some(Era::Legacy) {
        return None;
    }
    let version = truncate_text(response.result()["protocolVersion"].as_str()?, 40);
    Some(ProtocolContext { era: Era::Legacy, version, session: response.header(SESSION_HEADER).map(String::from) })
}

impl HttpResponse {
    /// An unknown session should get 404, but many servers return 400.
    pub fn may_be_session_error(&self) -> bool {
        self.request.has_header(SESSION_HEADER)
            && matches!(self.status, Some(400 | 404))
            && self.rpc_response.error_code() != Some(-32601)
    }
}
