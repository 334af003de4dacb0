//! One cell for each request set that several checks read.

use std::sync::Arc;

use super::{
    operations::{CorsResponses, ListedTargetOperations, OriginAttempts, UnauthenticatedCalls},
    scopes::{InsufficientScopeAttempts, ScopeOperations, StepUpSequences, ToolScopeAttempts},
    token_attempts::{RejectionResponses, SessionMethodResults, SessionlessResponses, TokenAttempt, TokenAttempts},
    tool_calls::{RepeatedCallResults, ToolCallResults},
};
use crate::{
    http::{AsyncCache, SharedResult},
    model::TokenDefect,
    target::inventory::Inventory,
    tokens::InvalidTokenSet,
    verdict::NoVerdict,
};

#[derive(Default)]
pub struct SharedResults {
    pub token_attempts: AsyncCache<TokenDefect, Result<Arc<TokenAttempts>, NoVerdict>>,
    pub invalid_tokens: AsyncCache<TokenDefect, Result<Arc<InvalidTokenSet>, NoVerdict>>,
    pub primary_attempts: AsyncCache<TokenDefect, Result<Vec<TokenAttempt>, NoVerdict>>,
    pub has_opaque_verifier: SharedResult<bool>,
    pub inventory: SharedResult<Inventory>,
    pub listed_operations: SharedResult<ListedTargetOperations>,
    /// Keyed by `Sessions::is_exclusive`, since other checks may have ended the sessions of the concurrent attempt.
    pub session_methods: AsyncCache<bool, Result<Arc<SessionMethodResults>, NoVerdict>>,
    pub sessionless_responses: SharedResult<SessionlessResponses>,
    pub rejections: SharedResult<RejectionResponses>,
    pub cors_responses: SharedResult<Result<Arc<Vec<CorsResponses>>, NoVerdict>>,
    pub origin_attempts: SharedResult<OriginAttempts>,
    pub unauthenticated_calls: SharedResult<UnauthenticatedCalls>,
    pub scope_operations: SharedResult<ScopeOperations>,
    pub insufficient_scope_attempts: SharedResult<InsufficientScopeAttempts>,
    pub tool_scope_attempts: SharedResult<ToolScopeAttempts>,
    pub step_up_sequences: SharedResult<StepUpSequences>,
    pub tool_calls: SharedResult<Result<Arc<ToolCallResults>, NoVerdict>>,
    pub repeated_calls: SharedResult<RepeatedCallResults>,
}
