//! Repeats requests with the valid token, since a rejection is evidence only while that token works.

use futures_util::future::join_all;
use tokio::time::Instant;

use crate::{
    http::{HttpRequest, HttpResponse},
    mcp::{ResponseClass, RpcCall},
    target::{context::ServerContext, target_operation::TargetOperation},
    verdict::{EvidenceCollector, NoVerdict, Rejections},
};

/// With two replicas, this many requests all reach the one that has the session once in 256 runs.
const SESSION_PING_COUNT: usize = 8;

/// Verifies that the server still accepts a valid token, which makes earlier rejections conclusive.
/// Concurrent callers share one request.
pub async fn repeat_control_request(context: &ServerContext, operation: &TargetOperation) -> Result<(), NoVerdict> {
    let authentication = context.get_authentication()?;
    let requested_at = Instant::now();
    context.http.wait_until_idle().await;
    let mut latest = operation.latest_control.lock().await;
    let (sent_at, response) = match &*latest {
        Some(control) if control.0 >= requested_at => control,
        _ => {
            // Lets other ready tasks record their `requested_at` first, so that they can share this request.
            tokio::task::yield_now().await;
            // Use a new token, since the server may have cached its validation of the first.
            let new_token =
                context.tokens().issue_token("a valid token", |_| ()).ok().filter(|_| !operation.is_in_session());
            let sent = Instant::now();
            latest.insert((
                sent,
                operation.send_with_token(&context.mcp, new_token.as_ref().unwrap_or(&authentication.token)).await,
            ))
        }
    };
    if operation.classify_response(response) == ResponseClass::Accepted {
        context.controls.record_success(*sent_at);
        return Ok(());
    }
    // The engine replaces this result with one message for the whole run.
    context.controls.record_failure(response);
    Err(NoVerdict::from_inconclusive_response(response))
}

/// Repeats the control request once for each distinct operation.
pub async fn repeat_control_requests<'a>(
    context: &ServerContext,
    operations: impl IntoIterator<Item = &'a TargetOperation>,
    evidence: &mut EvidenceCollector,
) {
    let mut distinct: Vec<&TargetOperation> = Vec::new();
    for operation in operations {
        if distinct.iter().all(|known| (&known.protocol, &known.call) != (&operation.protocol, &operation.call)) {
            distinct.push(operation);
        }
    }
    for no_verdict in join_all(distinct.into_iter().map(|operation| repeat_control_request(context, operation)))
        .await
        .into_iter()
        .filter_map(Result::err)
    {
        evidence.record_no_verdict(no_verdict);
    }
}

/// Sends a control, unless one that was sent after all of `rejections` has succeeded.
pub async fn verify_control_after(context: &ServerContext, rejections: Rejections) {
    if rejections.latest <= context.controls.latest_success() {
        return;
    }
    if let (Ok(_), Ok(operations)) = (context.get_authentication(), context.get_primary_operations()) {
        // Outside a session, an error cannot be mistaken for a lost session.
        let sessionless = operations.iter().filter(|operation| !operation.is_in_session());
        let operation = sessionless.min_by_key(|operation| operation.call.is_handshake()).unwrap_or(&operations[0]);
        // `repeat_control_request` records the outcome in `context.controls`.
        let _ = repeat_control_request(context, operation).await;
    } else if rejections.has_lost_connection {
        let response = send_liveness_request(context).await;
        if response.has_lost_connection() {
            context.controls.record_failure(&response);
        }
    }
}

/// Repeats the first request of the run, which the server is known to respond to.
pub async fn send_liveness_request(context: &ServerContext) -> HttpResponse {
    context.http.send(HttpRequest::clone(&context.unauthenticated.attempts[0].response.request)).await
}

/// Records a failure if the valid token's session is unknown to the server and then known again, as it is behind
/// a load balancer whose replicas share no sessions. An evicted session stays unknown.
pub async fn verify_session_affinity(context: &ServerContext) {
    let Ok(authentication) = context.get_authentication() else { return };
    let Ok(session) = authentication.require_session() else { return };
    let send_pings = || {
        let build_ping = || {
            context
                .mcp
                .build_request(session, &RpcCall::without_params("ping"))
                .bearer(&authentication.token)
                .with_immediate_priority()
        };
        join_all([(); SESSION_PING_COUNT].map(|()| context.http.send(build_ping())))
    };
    let Some(lost) = send_pings().await.into_iter().find(HttpResponse::may_be_session_error) else { return };
    if send_pings().await.iter().any(HttpResponse::is_success) {
        context.controls.record_failure(&lost);
    }
}
