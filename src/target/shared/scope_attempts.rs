//! Sends a valid token to each operation to determine where its scopes are sufficient.

use std::sync::Arc;

use futures_util::future::{OptionFuture, join, join_all};

use super::secondary_operations::get_listed_operations;
use crate::{
    http::{Era, HttpResponse, Token},
    mcp::ResponseClass,
    target::{
        context::ServerContext,
        results::{scopes::ScopeOperations, token_attempts::TokenAttempt},
        target_operation::TargetOperation,
    },
    verdict::NoVerdict,
};

/// Returns the primary operations and the protected listed operations of each era, without duplicates.
pub async fn get_scope_operations(context: &ServerContext) -> Result<Arc<ScopeOperations>, NoVerdict> {
    let (primary_operations, listed_operations) =
        (context.get_primary_operations()?, get_listed_operations(context).await?);
    let collect_operations = || async {
        let protected_operations = listed_operations.0.iter().filter(|operation| {
            operation.classify_response(&operation.unauthenticated_response) == ResponseClass::Rejected
        });
        let mut operations: Vec<TargetOperation> = Vec::new();
        for operation in primary_operations.into_iter().chain(protected_operations).cloned() {
            if !operations.iter().any(|known| known.is_same_call(&operation)) {
                operations.push(operation);
            }
        }
        ScopeOperations(operations)
    };
    Ok(context.shared.scope_operations.get_or_compute(collect_operations).await)
}

/// Sends `token` to each of `operations` in a session opened with `token`, so that session ownership cannot cause
/// a rejection. If that handshake is rejected, uses the valid token's session.
pub async fn send_to_operations(
    context: &ServerContext,
    operations: &[TargetOperation],
    token: &Token,
) -> Vec<TokenAttempt> {
    let filter_by_era = |era| operations.iter().filter(|operation| operation.protocol.era == era).cloned().collect();
    let (legacy, modern) = join(
        send_to_era_operations(context, filter_by_era(Era::Legacy), token),
        send_to_era_operations(context, filter_by_era(Era::Modern), token),
    )
    .await;
    [legacy, modern].concat()
}

async fn send_to_era_operations(
    context: &ServerContext,
    operations: Vec<TargetOperation>,
    token: &Token,
) -> Vec<TokenAttempt> {
    let session_operation = operations.iter().find(|operation| operation.protocol.session.is_some());
    let handshake = OptionFuture::from(
        session_operation.map(|operation| context.mcp.open_session(&operation.protocol, Some(token))),
    )
    .await;
    let valid_token_session =
        context.get_authentication().ok().and_then(|authentication| authentication.require_session().ok());
    let session = handshake.as_ref().and_then(|handshake| handshake.protocol.as_ref().or(valid_token_session));
    let rejected_handshake =
        handshake.as_ref().filter(|handshake| handshake.protocol.is_none()).map(|handshake| &handshake.response);
    let send_to_operation = |operation: TargetOperation| {
        let handshake = handshake.as_ref();
        async move {
            let response: HttpResponse = match (handshake, session) {
                (Some(handshake), _) if operation.call.is_handshake() => handshake.response.clone(),
                (Some(handshake), None) => handshake.response.clone(),
                _ => context.mcp.send_call(session.unwrap_or(&operation.protocol), &operation.call, Some(token)).await,
            };
            // A rejection in the valid token's session may be about ownership, so report the handshake's rejection.
            let response = rejected_handshake
                .filter(|_| operation.classify_response(&response) == ResponseClass::Rejected)
                .cloned()
                .unwrap_or(response);
            TokenAttempt { operation, response, is_malformed: false }
        }
    };
    join_all(operations.iter().cloned().map(send_to_operation)).await
}
