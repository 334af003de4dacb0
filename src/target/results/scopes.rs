//! Responses to tokens with insufficient scope.

use super::token_attempts::TokenAttempt;
use crate::{
    http::HttpResponse,
    mcp::{ResponseClass, reached_handler},
    target::target_operation::TargetOperation,
    tokens::get_claimed_scopes,
    verdict::NoVerdict,
};

pub struct ScopeOperations(pub Vec<TargetOperation>);

impl ScopeOperations {
    /// Returns the operations that accept the valid token.
    pub fn get_accepted_operations(&self) -> Vec<TargetOperation> {
        self.0.iter().filter(|operation| operation.control.as_ref().is_some_and(reached_handler)).cloned().collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ScopeDefect {
    None,
    Other,
    SimilarName,
}

pub struct InsufficientScopeAttempt {
    pub defect: ScopeDefect,
    /// The token has some of the required scopes, which may be sufficient.
    pub is_partial: bool,
    pub attempts: Result<Vec<TokenAttempt>, NoVerdict>,
}

pub struct InsufficientScopeAttempts(pub Vec<InsufficientScopeAttempt>);

impl InsufficientScopeAttempts {
    pub fn iter_token_attempts(&self) -> impl Iterator<Item = &TokenAttempt> {
        self.0.iter().flat_map(|scope_attempt| scope_attempt.attempts.iter().flatten())
    }

    pub fn has_rejection(&self, matches_operation: impl Fn(&TargetOperation) -> bool) -> bool {
        // A 401 for a token without any scope may only mean that the server requires the claim to be present.
        let has_scopeless_401 = |attempt: &TokenAttempt| {
            let claims = attempt.response.request.token().and_then(|token| token.view.claims.as_ref());
            attempt.response.has_status(401) && claims.is_some_and(|claims| get_claimed_scopes(claims).is_empty())
        };
        self.iter_token_attempts().filter(|attempt| !has_scopeless_401(attempt)).any(|attempt| {
            attempt.classify_response() == ResponseClass::Rejected && matches_operation(&attempt.operation)
        })
    }

    pub fn is_scope_required_for_handshake(&self, operation: &TargetOperation) -> bool {
        self.has_rejection(|other_operation| {
            other_operation.protocol.era == operation.protocol.era && other_operation.call.is_handshake()
        })
    }

    /// Whether the responses show that `operation` requires a scope: the server rejected some token for it, or
    /// rejected the handshake but never `tools/list` (or, if `operation` is a tool call, never `tools/call`).
    pub fn is_scope_required(&self, operation: &TargetOperation) -> bool {
        let is_never_rejected = |method: &str| {
            !self.has_rejection(|other_operation| {
                other_operation.protocol.era == operation.protocol.era && other_operation.call.method == method
            })
        };
        let is_scope_check_missing = is_never_rejected("tools/list")
            || (operation.call.method == "tools/call" && is_never_rejected("tools/call"));
        self.has_rejection(|other_operation| other_operation.call == operation.call)
            || (self.is_scope_required_for_handshake(operation) && is_scope_check_missing)
    }
}

/// The calls to each declared tool, with each of its scopes first omitted and then replaced by a similar name.
pub struct ToolScopeAttempts(pub Vec<Result<Vec<TokenAttempt>, NoVerdict>>);

/// The step-up authorization for one operation: each 403 response that named scopes, and the last response.
pub struct StepUpSequence {
    pub challenges: Vec<HttpResponse>,
    pub last_response: HttpResponse,
    pub scopes: Vec<String>,
}

pub struct StepUpSequences(pub Vec<Result<StepUpSequence, NoVerdict>>);
