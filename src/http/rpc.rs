//! What the client needs to know about JSON-RPC, to stop reading a stream at the response.

use super::json::JsonError;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum RpcResponse {
    /// The body contains no JSON-RPC response to the request.
    #[default]
    None,
    Result,
    /// A result with `isError` or with only a short rejection message. Holds the start of its text.
    ToolError(String),
    Error {
        code: i64,
        message: String,
    },
}

impl RpcResponse {
    pub fn error_code(&self) -> Option<i64> {
        match self {
            Self::Error { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Returns the message of a tool error or a JSON-RPC error.
    pub fn get_error_message(&self) -> Option<&str> {
        match self {
            Self::ToolError(message) | Self::Error { message, .. } => Some(message),
            _ => None,
        }
    }
}

/// Interprets the messages of the protocol that runs over HTTP.
pub trait RpcCodec: Sync {
    /// Parses the response to request `id` from `text`, which is one message or a batch. Fails for JSON that cannot be
    /// parsed, since that may hide a result.
    fn parse_response(&self, text: &str, id: u64) -> Result<RpcResponse, JsonError>;

    /// Builds the client's response if `text` is a request from the server, since a handler may be blocked on it.
    fn build_reply(&self, text: &str) -> Option<String>;
}
