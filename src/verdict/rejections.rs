//! Summarizes the error responses behind a result, so that a failed control can withdraw it.

use tokio::time::Instant;

use crate::http::{HttpResponse, RpcResponse};

/// The error responses that a result depends on.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rejections {
    /// When the last one was received from the target.
    pub latest: Option<Instant>,
    /// Whether one may mean that the server did not know the session.
    pub has_session_error: bool,
    pub has_lost_connection: bool,
}

impl Rejections {
    pub fn from_response(response: &HttpResponse) -> Self {
        let is_error = response.transport_error.is_some()
            || matches!(response.status, Some(400..))
            || matches!(response.rpc_response, RpcResponse::Error { .. } | RpcResponse::ToolError(_))
            || (response.request.era.is_some() && response.is_redirect());
        if !is_error || !response.is_from_target {
            return Self::default();
        }
        Self {
            latest: Some(response.received_at),
            has_session_error: response.may_be_session_error(),
            has_lost_connection: response.has_lost_connection(),
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.latest = self.latest.max(other.latest);
        self.has_session_error |= other.has_session_error;
        self.has_lost_connection |= other.has_lost_connection;
    }
}
