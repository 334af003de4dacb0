//! Transport-level and JSON-RPC errors.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

/// A transport-level error, returned before any operation runs.
pub struct TransportRejection {
    pub(super) status: StatusCode,
    pub(super) error: Value,
    pub(super) id: Value,
}

impl TransportRejection {
    pub(super) fn new(status: StatusCode, code: i32, message: &str) -> Self {
        Self { status, error: json!({ "code": code, "message": message }), id: Value::Null }
    }

    pub(super) fn bad_request(code: i32, message: &str) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }

    pub fn parse_error() -> Self {
        Self::bad_request(-32700, "The body is not JSON")
    }
}

impl IntoResponse for TransportRejection {
    fn into_response(self) -> Response {
        (self.status, Json(json!({ "jsonrpc": "2.0", "id": self.id, "error": self.error }))).into_response()
    }
}

pub const METHOD_NOT_FOUND: i32 = -32601;
pub struct RpcError {
    pub(super) code: i32,
    pub(super) message: String,
}

impl RpcError {
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self { code: -32602, message: message.into() }
    }

    pub fn internal(message: String) -> Self {
        Self { code: -32603, message }
    }
}
