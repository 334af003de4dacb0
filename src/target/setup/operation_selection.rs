//! Sends a candidate valid token to the side-effect-free operations, and selects the primary operations.

use futures_util::future::{join, join_all};

use super::{client::ServerClient, unauthenticated::send_handshakes};
use crate::{
    http::{Era, Token},
    mcp::{HandshakeResult, ProtocolContext, RpcCall, is_rejection, reached_handler},
    target::{
        stages::{OperationSet, UnauthenticatedAttempt, UnauthenticatedResults},
        target_operation::{TargetOperation, build_target_operations},
    },
};

/// The maximum number of listed operations that get a control during the search for a primary operation.
const MAX_LISTED_OPERATIONS: usize = 5;

pub async fn select_operations(
    client: &ServerClient,
    unauthenticated: &UnauthenticatedResults,
    token: &Token,
) -> OperationSet {
    let eras = send_handshakes(client, Some(token)).await.map(|(_, handshake)| handshake);
    let mut responses: Vec<_> = eras.iter().map(|handshake| handshake.response.clone()).collect();
    let handshake: Vec<_> = eras.into_iter().filter(|handshake| handshake.protocol.is_some()).collect();
    let mut operations =
        join_all(handshake.iter().map(|handshake| build_era_operations(client, unauthenticated, handshake, token)))
            .await
            .concat();
    // The first primary operation must not depend on a session that the valid token opened.
    operations.sort_by_key(TargetOperation::is_in_session);
    responses.extend(operations.iter().filter_map(|operation| operation.control.clone()));
    OperationSet { handshakes: handshake, operations, responses }
}

async fn build_era_operations(
    client: &ServerClient,
    unauthenticated: &UnauthenticatedResults,
    handshake: &HandshakeResult,
    token: &Token,
) -> Vec<TargetOperation> {
    let Some(protocol) = &handshake.protocol else { return Vec::new() };
    let Some(handshake_attempt) = unauthenticated.get_handshake_attempt(protocol.era) else {
        return Vec::new();
    };
    let build_inner_operations = || async {
        match unauthenticated.get_protocol(protocol.era) {
            Some(_) => build_operations_after_public_handshake(client, unauthenticated, protocol, token).await,
            None => {
                build_target_operations(
                    &client.mcp,
                    protocol,
                    RpcCall::build_side_effect_free_calls(&handshake.capabilities()),
                    token,
                )
                .await
            }
        }
    };
    let control = async {
        match protocol.session {
            // Some servers allow only one session, so their handshake cannot be a primary operation.
            Some(_) => client.mcp.send_call(&handshake_attempt.protocol, &handshake_attempt.call, Some(token)).await,
            None => handshake.response.clone(),
        }
    };
    let was_limited = client.mcp.sessions.is_limited();
    let (mut operations, control) = join(build_inner_operations(), control).await;
    // The second handshake may have evicted the session, which would explain the rejections without a token.
    if protocol.session.is_some() && !was_limited && client.mcp.sessions.is_limited() {
        operations = build_inner_operations().await;
    }
    let mut handshake_operation = TargetOperation::new(
        handshake_attempt.protocol.clone(),
        handshake_attempt.call.clone(),
        handshake_attempt.response.clone(),
        Some(control),
    );
    let inner_primary =
        operations.iter_mut().find(|operation| operation.is_protected()).map(|operation| operation.is_primary = true);
    handshake_operation.is_primary =
        handshake_operation.is_protected() && (protocol.era == Era::Legacy || inner_primary.is_none());
    if let Some(primary) = operations.iter().find(|operation| operation.is_primary && operation.needs_session_per_token)
    {
        let in_session = build_target_operations(&client.mcp, protocol, vec![primary.call.clone()], token).await;
        operations.extend(in_session.into_iter().map(|mut operation| {
            operation.is_primary = operation.is_protected() && operation.unauthenticated_response.has_status(401);
            operation
        }));
    }
    operations.insert(0, handshake_operation);
    operations
}

async fn build_operations_after_public_handshake(
    client: &ServerClient,
    unauthenticated: &UnauthenticatedResults,
    protocol: &ProtocolContext,
    token: &Token,
) -> Vec<TargetOperation> {
    let attempts = unauthenticated
        .attempts
        .iter()
        .filter(|attempt| attempt.protocol.era == protocol.era && !attempt.call.is_handshake());
    let (listed, side_effect_free): (Vec<_>, Vec<_>) = attempts.partition(|attempt| attempt.call.names_existing_item());
    let without_result = listed.into_iter().filter(|attempt| !attempt.response.has_result());
    let (rejected, failed): (Vec<_>, Vec<_>) = without_result.partition(|attempt| is_rejection(&attempt.response));
    let operation = |attempt: &UnauthenticatedAttempt| {
        let UnauthenticatedAttempt { protocol: unauthenticated_protocol, call, response } = attempt.clone();
        async move {
            let control = client.mcp.send_call(protocol, &call, Some(token)).await;
            let mut operation = TargetOperation::new(unauthenticated_protocol, call, response, Some(control));
            operation.needs_session_per_token = protocol.session.is_some();
            operation
        }
    };
    join_all(
        side_effect_free
            .into_iter()
            .chain(rejected.into_iter().chain(failed).take(MAX_LISTED_OPERATIONS))
            .map(operation),
    )
    .await
}

/// Without a valid token, the primary operation of each era is the first that rejected an unauthenticated request.
pub fn build_operations_without_control(unauthenticated: &UnauthenticatedResults) -> Vec<TargetOperation> {
    let attempts = &unauthenticated.attempts;
    let mut operations: Vec<_> = attempts
        .iter()
        .cloned()
        .map(|UnauthenticatedAttempt { protocol, call, response }| TargetOperation::new(protocol, call, response, None))
        .collect();
    // If no response is an acceptance or a recognizable rejection, treat errors as rejections with a wrong status.
    let has_only_unexplained_errors =
        attempts.iter().all(|attempt| !reached_handler(&attempt.response) && !is_rejection(&attempt.response));
    for era in [Era::Legacy, Era::Modern] {
        let is_rejecting = |operation: &TargetOperation| {
            operation.is_protected()
                || (has_only_unexplained_errors && !operation.unauthenticated_response.is_inconclusive())
        };
        if let Some(operation) =
            operations.iter_mut().find(|operation| operation.protocol.era == era && is_rejecting(operation))
        {
            (operation.is_primary, operation.needs_session_per_token) = (true, operation.protocol.session.is_some());
        }
    }
    operations
}
