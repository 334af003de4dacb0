//! Withdraws the results that a failed control could explain, and states the cause once.

use tokio::time::Instant;

use crate::{
    http::{LimitError, TransportErrorKind},
    model::{CoverageGap, Severity},
    target::{ControlFailure, ControlFailureKind},
    verdict::{CheckOutput, NoVerdict, Rejections, Verdict},
};

/// Collects the error responses that `output` is based on.
pub fn collect_rejections(output: &CheckOutput) -> Rejections {
    let mut rejections = Rejections::default();
    match output {
        Ok(Verdict::Passed { pass_evidence: proof, .. }) => rejections.extend(proof.rejections),
        Ok(Verdict::Violated(violations)) => {
            violations.iter().for_each(|violation| rejections.extend(violation.evidence.rejections));
        }
        Err(reason) => reason.evidence.iter().for_each(|evidence| rejections.extend(evidence.rejections)),
    }
    rejections
}

/// Replaces `output` with `replacement` if it is based on a response received after `since` that a control failure of
/// `kind` could explain. Returns whether it was replaced. Violations that show unauthorized access are always kept.
pub fn withdraw_output(
    output: &mut CheckOutput,
    kind: ControlFailureKind,
    since: Instant,
    replacement: &NoVerdict,
) -> bool {
    let is_recent = |rejections: Rejections| rejections.latest > Some(since);
    let rejections = collect_rejections(output);
    let is_withdrawn = match output {
        Ok(Verdict::Violated(violations)) => {
            violations.retain(|violation| {
                let rejections = violation.evidence.rejections;
                let is_explained = kind == ControlFailureKind::Rejected || rejections.has_session_error;
                let shows_access = !violation.is_warning_only && violation.severity.is_some_and(Severity::always_fails);
                shows_access || !is_recent(rejections) || !is_explained
            });
            violations.is_empty()
        }
        _ => is_recent(rejections) && (kind != ControlFailureKind::SessionLost || rejections.has_session_error),
    };
    if is_withdrawn {
        *output = Err(replacement.clone());
    }
    is_withdrawn
}

pub fn describe_limit_error(error: LimitError) -> CoverageGap {
    let remedy = "Raise the server's rate limit for this IP address to at least 100 requests a minute";
    CoverageGap {
        reason: format!("The run stopped early, because {error}"),
        remedy: match error {
            LimitError::DistantReset { delay, max_wait } => {
                format!(
                    "{remedy}; or raise --timeout by a factor of {} to wait for each reset",
                    (delay.as_secs_f64() / max_wait.as_secs_f64()).floor() + 1.0
                )
            }
            _ => format!("{remedy}; or raise --timeout, which sets how long the run waits"),
        },
    }
}

pub fn describe_control_failure(ControlFailure { kind, response }: &ControlFailure) -> CoverageGap {
    let exchange = format!("{} returned {}", response.request.describe(), response.describe());
    let (reason, remedy) = match kind {
        ControlFailureKind::Rejected => (
            "The MCP server stopped accepting the valid token during the run",
            "Disable any lockout after invalid tokens for this IP address, and use a token that does not expire during the run",
        ),
        ControlFailureKind::NoResponse if response.has_error_kind(TransportErrorKind::SessionLimit) => (
            "The MCP server reached its session limit during the run",
            "Raise the server's session limit to at least 100, or let DELETE end a session",
        ),
        ControlFailureKind::NoResponse if response.is_rate_limit() || response.has_status(503) => (
            "The MCP server was still rate limiting or unavailable when the retry timeout expired",
            "Raise the rate limit for this IP address, or raise --timeout, which sets how long the run retries",
        ),
        ControlFailureKind::NoResponse => (
            "The MCP server stopped responding during the run",
            "Check the server's log; if it is only slow, raise --timeout",
        ),
        ControlFailureKind::SessionLost => (
            "The MCP server lost an active session, which happens when replicas do not share sessions",
            "Test one replica, share sessions between replicas, or route each Mcp-Session-Id to one replica",
        ),
    };
    CoverageGap { reason: format!("{reason}: {exchange}"), remedy: remedy.into() }
}
