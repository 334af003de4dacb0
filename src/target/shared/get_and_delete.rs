//! Sends GET and DELETE requests, which servers often authorize separately from POST.

use std::sync::Arc;

use futures_util::future::{join, join_all};
use http::Method;

use super::{secondary_operations::CORE_DEFECTS, token_attempts::get_token_attempts};
use crate::{
    http::{Era, HttpResponse, Token},
    mcp::{ResponseClass, SessionStream, reached_handler, was_executed},
    target::{
        context::ServerContext,
        results::token_attempts::{MethodResponses, SessionMethodResults, SessionlessResponses},
        target_operation::TargetOperation,
    },
    tokens::generate_random_token,
    verdict::NoVerdict,
};

/// Whether `responses` includes a 401 to a request without a token that has the same HTTP method as `response`.
pub fn needs_token(response: &HttpResponse, responses: &[HttpResponse]) -> bool {
    let is_same_method_without_token =
        |other: &&HttpResponse| other.request.method == response.request.method && other.request.token().is_none();
    responses.iter().filter(is_same_method_without_token).any(|anonymous| anonymous.has_status(401))
}

/// Returns a working operation, protected if possible, in a new session that the caller may terminate.
pub async fn open_disposable_session(context: &ServerContext) -> Result<TargetOperation, NoVerdict> {
    let authentication = context.require_protected_server()?;
    authentication.require_session()?;
    let is_usable = |operation: &&TargetOperation| {
        operation.protocol.session.is_some() && operation.control.as_ref().is_some_and(reached_handler)
    };
    let operation = context.operations.iter().filter(is_usable).min_by_key(|operation| !operation.is_primary);
    let operation = operation.ok_or_else(|| NoVerdict::inconclusive("No request in a session succeeded"))?;
    operation.open_new_session(&context.mcp, |request| request.bearer(&authentication.token)).await
}

pub async fn send_in_session(
    context: &ServerContext,
    method: &Method,
    operation: &TargetOperation,
    token: Option<&Token>,
) -> HttpResponse {
    context
        .http
        .send(
            context
                .mcp
                .build_session_request(method.clone(), &operation.protocol)
                .with_immediate_priority()
                .bearer(token),
        )
        .await
}

pub async fn get_session_method_results(context: &ServerContext) -> Result<Arc<SessionMethodResults>, NoVerdict> {
    context.require_protected_server()?.require_session()?;
    let is_exclusive = context.mcp.sessions.is_exclusive();
    let send_requests = || async {
        let delete_result = async {
            let (operation, delete) = send_method_attempts(context, Method::DELETE).await?;
            Ok((delete, operation.send_with_token(&context.mcp, &context.get_authentication()?.token).await))
        };
        let get = send_method_attempts(context, Method::GET);
        let (get, delete_result): (_, Result<_, NoVerdict>) = if is_exclusive {
            // Each step that opens a session may end the previous one.
            get_rejected_tokens(context).await;
            (get.await, delete_result.await)
        } else {
            join(get, delete_result).await
        };
        let ((_, get), (delete, response_after_delete)) = (get?, delete_result?);
        Ok(Arc::new(SessionMethodResults { get, delete, response_after_delete }))
    };
    context.shared.session_methods.get_or_init(is_exclusive, send_requests).await
}

async fn send_method_attempts(
    context: &ServerContext,
    method: Method,
) -> Result<(TargetOperation, MethodResponses), NoVerdict> {
    // Sent first and alone, so that termination of an unprotected session is not attributed to an invalid token.
    let anonymous = async {
        let operation = open_disposable_session(context).await?;
        Ok((send_in_session(context, &method, &operation, None).await, operation))
    };
    let (anonymous, invalid_tokens): (Result<_, NoVerdict>, _) = join(anonymous, get_rejected_tokens(context)).await;
    let (anonymous, operation) = anonymous?;
    let invalid_tokens =
        Vec::from_iter(invalid_tokens.iter().map(|token| send_in_session(context, &method, &operation, Some(token))));
    let unauthorized_responses = [anonymous].into_iter().chain(join_all(invalid_tokens).await).collect();
    let valid_token = &context.get_authentication()?.token;
    let control = match method {
        Method::GET => {
            let request = context.mcp.build_session_request(Method::GET, &operation.protocol).bearer(valid_token);
            SessionStream::try_open(&context.http, request).await.map(|stream| stream.response)
        }
        _ => Some(send_in_session(context, &method, &operation, Some(valid_token)).await),
    };
    let responses = MethodResponses { unauthorized_responses, control };
    // The session was evicted, unless one of these requests ended it. The engine then repeats the check alone.
    if method == Method::DELETE
        && responses.control.as_ref().is_some_and(HttpResponse::may_be_session_error)
        && !responses.unauthorized_responses.iter().any(was_executed)
    {
        context.mcp.sessions.record_limit();
    }
    Ok((operation, responses))
}

pub async fn get_sessionless_responses(context: &ServerContext) -> Result<Arc<SessionlessResponses>, NoVerdict> {
    let operation = context.get_first_primary_operation()?;
    let send_requests = || async {
        let legacy =
            context.get_authentication().ok().and_then(|authentication| authentication.get_protocol(Era::Legacy));
        let protocol = legacy.unwrap_or(&operation.protocol).without_session();
        let send = |method, token: Option<&Token>| {
            context.http.send(context.mcp.build_session_request(method, &protocol).bearer(token))
        };
        let random_token = generate_random_token();
        let send_pair = |method: Method| [None, Some(&random_token)].map(|token| send(method.clone(), token));
        let mut responses = join_all([Method::GET, Method::DELETE].into_iter().flat_map(send_pair)).await;
        // A server without sessions gets no in-session GET, so send the invalid tokens here.
        if legacy.is_some_and(|legacy| legacy.session.is_none()) && responses[1].has_status(401) {
            let invalid_tokens = get_rejected_tokens(context).await;
            responses.extend(
                join_all(Vec::from_iter(invalid_tokens.iter().map(|token| send(Method::GET, Some(token))))).await,
            );
        }
        SessionlessResponses(responses)
    };
    Ok(context.shared.sessionless_responses.get_or_compute(send_requests).await)
}

/// Returns one invalid token per `CORE_DEFECTS` entry, omitting those that POST did not reject.
async fn get_rejected_tokens(context: &ServerContext) -> Vec<Token> {
    let attempts = join_all(CORE_DEFECTS.map(|defect| get_token_attempts(context, defect))).await;
    let rejected = attempts.iter().flatten().filter(|attempts| {
        attempts.primary_attempts.iter().all(|attempt| attempt.classify_response() == ResponseClass::Rejected)
    });
    rejected.filter_map(|attempts| attempts.first_token().cloned()).collect()
}

/// Returns the GET and DELETE responses that accepted `token`, one of `get_rejected_tokens`, although the same
/// method gets 401 without a token.
pub async fn find_accepted_get_and_delete(context: &ServerContext, token: &Token) -> Vec<HttpResponse> {
    let (in_session, without_session) =
        join(get_session_method_results(context), get_sessionless_responses(context)).await;
    let in_session = in_session
        .iter()
        .flat_map(|results| [&results.get.unauthorized_responses, &results.delete.unauthorized_responses]);
    let has_token =
        |response: &HttpResponse| response.request.token().is_some_and(|sent| sent.value() == token.value());
    let find_accepted = |responses: &Vec<HttpResponse>| {
        responses
            .iter()
            .find(|response| has_token(response) && was_executed(response) && needs_token(response, responses))
            .cloned()
    };
    in_session.chain(without_session.iter().map(|sessionless| &sessionless.0)).filter_map(find_accepted).collect()
}
