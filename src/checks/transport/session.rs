//! Checks session ownership and termination.

use futures_util::future::join;
use http::Method;

use crate::{
    http::{Era, HttpResponse, Token},
    mcp::{ResponseClass, RpcCall, reached_handler, was_executed},
    model::Severity,
    target::{
        ServerContext, SessionMethodResults, TargetOperation, get_session_method_results, needs_token,
        open_disposable_session, send_in_session,
    },
    tokens::{acquire_renewed_token, acquire_second_user_token},
    verdict::{Cause, CheckOutput, EvidenceCollector, NoVerdict},
};

/// Returns an error if the 400 or 404 in `response` may be due to the end of `operation`'s session rather than to the
/// request. The engine then repeats the check alone.
async fn require_no_session_eviction(
    context: &ServerContext,
    operation: &TargetOperation,
    response: &HttpResponse,
) -> Result<(), NoVerdict> {
    if !response.may_be_session_error() || context.mcp.sessions.is_exclusive() {
        return Ok(());
    }
    let (token, ping) = (&context.get_authentication()?.token, RpcCall::without_params("ping"));
    if context.mcp.send_call(&operation.protocol, &ping, Some(token)).await.may_be_session_error() {
        context.mcp.sessions.record_limit();
        return Err(NoVerdict::for_session_limit());
    }
    Ok(())
}

pub async fn check_session_methods(context: &ServerContext) -> CheckOutput {
    let method_results = get_session_method_results(context).await?;
    let mut evidence = EvidenceCollector::default();
    for (method_responses, action) in
        [(&method_results.get, "open a session's stream"), (&method_results.delete, "end a session")]
    {
        for response in &method_responses.unauthorized_responses {
            if was_executed(response) {
                let cause = match response.request.token() {
                    None => Cause::AcceptedUnauthenticated { in_session: None },
                    Some(_) if needs_token(response, &method_responses.unauthorized_responses) => {
                        Cause::AcceptedInvalidToken(None)
                    }
                    // An invalid token is also accepted wherever a request without a token is.
                    Some(_) => Cause::Unspecified,
                };
                let has_unprotected_handshake = context.unauthenticated.get_protocol(Era::Legacy).is_some();
                let token_description = response.request.token().map_or("no token", |token| &token.view.description);
                evidence
                    .record_violation(
                        format!(
                            "The MCP server lets a caller that knows the session id {action} with {token_description}"
                        ),
                        response,
                        "401",
                    )
                    .with_severity(response.request.severity_if_accepted())
                    .with_cause(cause)
                    .set_warn_only_if(has_unprotected_handshake);
            } else if let Some(inconclusive_response) =
                [response].into_iter().chain(&method_responses.control).find(|response| response.is_inconclusive())
            {
                evidence.record_inconclusive(inconclusive_response);
            } else if method_responses.control.as_ref().map_or(response.has_status(401), was_executed) {
                evidence.record_pass_with_control(response, "401", method_responses.control.as_ref());
            }
        }
    }
    evidence.build_verdict_or(
        "The MCP server required a valid token for GET and DELETE on a session",
        NoVerdict::not_applicable("The MCP server supports neither GET nor DELETE"),
    )
}

pub async fn check_session_ended(context: &ServerContext) -> CheckOutput {
    let SessionMethodResults { delete, response_after_delete: after_delete, .. } =
        &*get_session_method_results(context).await?;
    if !delete.unauthorized_responses.iter().chain(&delete.control).any(was_executed) {
        return Err(NoVerdict::not_applicable("The MCP server does not let clients end a session"));
    }
    let mut evidence = EvidenceCollector::default();
    let summary = if reached_handler(after_delete) {
        "The MCP server still accepts a session id after DELETE".into()
    } else {
        format!("The MCP server responds to a request in an ended session with {}", after_delete.describe())
    };
    evidence.assert_response(after_delete.has_status(404), summary, after_delete, "404");
    evidence.build_verdict("The MCP server returned 404 for the ended session")
}

/// Opens a disposable session. If the handshake needs no token, sends a protected request to bind it to the user.
async fn open_user_bound_session(context: &ServerContext) -> Result<TargetOperation, NoVerdict> {
    let operation = open_disposable_session(context).await?;
    if context.unauthenticated.get_protocol(Era::Legacy).is_some() {
        operation.send_with_token(&context.mcp, &context.get_authentication()?.token).await;
    }
    Ok(operation)
}

/// Sends a request with `token`, another valid token, in the first user's session.
async fn send_in_session_with_other_token(
    context: &ServerContext,
    token: impl Future<Output = Result<Token, NoVerdict>>,
) -> Result<(TargetOperation, Token, HttpResponse), NoVerdict> {
    context.require_protected_server()?.require_session()?;
    let (token, operation) = join(token, open_user_bound_session(context)).await;
    let (token, operation) = (token?, operation?);
    let response = operation.send_with_token(&context.mcp, &token).await;
    require_no_session_eviction(context, &operation, &response).await?;
    Ok((operation, token, response))
}

/// A rejection of `token` counts only if it is accepted in a new session, which may end the session of `operation`.
async fn send_control_in_new_session(
    context: &ServerContext,
    operation: &TargetOperation,
    token: &Token,
) -> Result<HttpResponse, NoVerdict> {
    let control =
        context.mcp.send_in_new_session(&operation.protocol, &operation.call, |request| request.bearer(token)).await;
    match operation.classify_response(&control) {
        ResponseClass::Accepted => Ok(control),
        ResponseClass::Inconclusive => Err(NoVerdict::from_inconclusive_response(&control)),
        _ => {
            let reason = format!("The MCP server rejects {} even in a new session", token.view.description);
            let hint = "If the server has only one user, --skip this check; otherwise pass --second-user-token-env";
            Err(NoVerdict::inconclusive(reason).with_hint(hint).with_evidence(&control, "200 and a result"))
        }
    }
}

pub async fn check_session_owner(context: &ServerContext) -> CheckOutput {
    let (operation, token, response) =
        send_in_session_with_other_token(context, acquire_second_user_token(context.tokens())).await?;
    let mut evidence = EvidenceCollector::default();
    match operation.classify_response(&response) {
        ResponseClass::Accepted => {
            let cause = operation.get_acceptance_cause(&context.mcp, Cause::Independent).await;
            evidence
                .record_violation("The MCP server lets one user use another user's session", &response, "403 or 404")
                .with_severity(Severity::High)
                .with_cause(cause);
        }
        ResponseClass::Inconclusive => evidence.record_inconclusive(&response),
        _ => {}
    }
    let is_rejected = operation.classify_response(&response) == ResponseClass::Rejected;
    for method in [Method::GET, Method::DELETE].iter().filter(|_| is_rejected) {
        let response = send_in_session(context, method, &operation, Some(&token)).await;
        if was_executed(&response) {
            // transport.session-methods is the root cause if the method needs no token at all.
            evidence
                .record_violation(
                    format!("The MCP server accepts {method} for another user's session"),
                    &response,
                    "403 or 404",
                )
                .with_severity(Severity::High);
        }
    }
    if is_rejected {
        let control = send_control_in_new_session(context, &operation, &token).await?;
        evidence.record_pass_with_control(&response, "403 or 404", Some(&control));
    }
    evidence.build_verdict("The MCP server rejected a second user's token in the first user's session")
}

pub async fn check_session_survives_refresh(context: &ServerContext) -> CheckOutput {
    let (operation, token, response) =
        send_in_session_with_other_token(context, acquire_renewed_token(context.tokens())).await?;
    let control = match operation.classify_response(&response) {
        ResponseClass::Accepted => None,
        _ => Some(send_control_in_new_session(context, &operation, &token).await?),
    };
    let mut evidence = EvidenceCollector::default();
    let summary = "The MCP server rejects a user's refreshed token in that user's existing session";
    if let Some(violation) = evidence.assert_response(
        operation.classify_response(&response) == ResponseClass::Accepted,
        summary,
        &response,
        "200 and a result",
    ) {
        violation.with_control(control.as_ref());
    }
    evidence.build_verdict("The MCP server accepted the user's refreshed token in the existing session")
}
