//! Information for the report other than findings.

use crate::{http::HttpResponse, mcp::RpcCall, model::OperationCoverage};

#[derive(Default, Clone)]
pub struct RunAnnotations {
    pub notes: Vec<String>,
    pub operations: Vec<OperationCoverage>,
    /// The operations that were not called because of a limit.
    pub dropped_operations: Vec<String>,
    /// The error messages of tools, resources and prompts. They may hold user data, so no report includes them.
    pub tool_errors: Vec<String>,
    /// Each tool that was called without effect or result, with the reason.
    pub untested_tools: Vec<(String, String)>,
    /// The calls that timed out with the valid token. They are not sent with a valid token again.
    pub unresponsive_calls: Vec<RpcCall>,
}

impl RunAnnotations {
    pub fn record_tool_error(&mut self, response: &HttpResponse) {
        const MAX_TOOL_ERRORS: usize = 20;
        if let Some(message) =
            response.rpc_response.get_error_message().filter(|_| self.tool_errors.len() < MAX_TOOL_ERRORS)
        {
            self.tool_errors.push(format!("{}: {message}", response.request.label));
        }
    }

    pub fn add_note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
