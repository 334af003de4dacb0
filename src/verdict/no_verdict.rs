//! Why a check is skipped or inconclusive.

use super::evidence::{Evidence, MAX_TEXT_LENGTH, build_evidence};
use crate::{
    catalog::CheckId,
    http::{HttpResponse, TransportErrorKind},
    model::SkipKind,
    text::truncate_text,
};

/// The reason that a check has no verdict.
#[derive(Clone)]
pub struct NoVerdict {
    /// Absent when the check is inconclusive rather than skipped.
    pub skip: Option<SkipKind>,
    pub reason: String,
    pub hint: Option<String>,
    pub blocking_check_id: Option<CheckId>,
    pub evidence: Option<Box<Evidence>>,
}

impl NoVerdict {
    fn new(skip: Option<SkipKind>, reason: impl Into<String>) -> Self {
        Self { skip, reason: reason.into(), hint: None, blocking_check_id: None, evidence: None }
    }

    pub fn not_applicable(reason: impl Into<String>) -> Self {
        Self::new(Some(SkipKind::NotApplicable), reason)
    }

    pub fn not_tested(reason: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Some(SkipKind::NotTested), reason).with_hint(hint)
    }

    /// For a check whose deciding response came from the mock issuer.
    pub fn decided_by_mock() -> Self {
        Self::not_tested(
            "The authorization server leaves this to its upstream provider, which is the mock issuer in this run",
            "Audit the deployed server with --probe-issuer",
        )
    }

    pub fn manual(reason: impl Into<String>) -> Self {
        Self::new(Some(SkipKind::Manual), reason)
    }

    /// The engine makes this inconclusive unless the result of `blocking_check_id` explains it.
    pub fn blocked_by(blocking_check_id: CheckId, reason: impl Into<String>) -> Self {
        Self { blocking_check_id: Some(blocking_check_id), ..Self::new(Some(SkipKind::Dependent), reason) }
    }

    pub fn inconclusive(reason: impl Into<String>) -> Self {
        Self::new(None, reason)
    }

    pub fn for_session_limit() -> Self {
        Self::not_tested(
            "This check needs more sessions at once than the MCP server allows",
            "Raise the server's session limit",
        )
    }

    /// For a `response` that shows neither a pass nor a violation, such as a timeout.
    pub fn from_inconclusive_response(response: &HttpResponse) -> Self {
        if response.has_error_kind(TransportErrorKind::SessionLimit) {
            return Self::for_session_limit();
        }
        let reason = format!("{} got {}", response.request.describe(), response.describe());
        Self::inconclusive(truncate_text(&reason, MAX_TEXT_LENGTH)).with_evidence(response, "a response")
    }

    /// An empty `hint` means that nothing enables the check.
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()).filter(|hint| !hint.is_empty()), ..self }
    }

    pub fn with_evidence(self, response: &HttpResponse, expected: &str) -> Self {
        Self { evidence: Some(Box::new(build_evidence(response, expected))), ..self }
    }
}
