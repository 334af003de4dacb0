//! The MCP server under test. `setup` builds a `ServerContext`, and `shared` sends the requests that several checks read.
mod annotations;
mod context;
mod control_log;
mod discovery_steps;
mod inventory;
mod results;
mod revisions;
mod setup;
mod shared;
mod stages;
mod target_operation;

pub use context::ServerContext;
pub use control_log::{ControlFailure, ControlFailureKind};
pub use discovery_steps::build_discovery_steps;
pub use results::operations::{CorsResponses, OriginAttempts, UnauthenticatedCall, UnauthenticatedCalls};
pub use results::scopes::{ScopeDefect, StepUpSequence, StepUpSequences};
pub use results::token_attempts::{RejectionResponses, SessionMethodResults, TokenAttempt, TokenAttempts};
pub use results::tool_calls::{
    CallResult, CrossUserRounds, RepeatedCallResults, Round, ToolCallResults, format_request_count,
};
pub use revisions::{get_negotiated_revision, get_newest_revision};
pub use setup::error::SetupError;
pub use setup::pipeline::build_context;
pub use shared::caller::Caller;
pub use shared::controls::{
    repeat_control_request, repeat_control_requests, send_liveness_request, verify_control_after,
    verify_session_affinity,
};
pub use shared::get_and_delete::{
    find_accepted_get_and_delete, get_session_method_results, needs_token, open_disposable_session, send_in_session,
};
pub use shared::insufficient_scope::{
    build_no_scope_required_reason, build_tool_operations, exclude_scopes, get_base_scopes,
    get_insufficient_scope_attempts, get_scope_rejections, get_tool_scope_attempts, send_with_exact_scopes,
};
pub use shared::invalid_tokens::has_opaque_verifier;
pub use shared::rejections::get_rejection_responses;
pub use shared::scope_attempts::{get_scope_operations, send_to_operations};
pub use shared::secondary_operations::{
    CORE_DEFECTS, get_inventory, get_private_calls, get_secondary_operations, get_unprotected_operations,
    is_token_rejection,
};
pub use shared::token_attempts::{get_primary_attempts, get_token_attempts};
pub use shared::tool_calls::{
    build_no_traffic_reason, call_tools, format_call_names, require_mock_upstream, select_calls_to_repeat,
};
pub use target_operation::TargetOperation;
