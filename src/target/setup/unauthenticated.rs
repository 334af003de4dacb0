//! Sends requests without a token in each protocol era, and records which ones the server accepts.

use futures_util::future::{join, join_all};

use super::client::ServerClient;
use crate::{
    http::Token,
    mcp::{HandshakeResult, ProtocolContext, RpcCall, is_rejection},
    model::Revision,
    target::{
        inventory::Inventory,
        stages::{Authentication, UnauthenticatedAttempt, UnauthenticatedResults},
    },
};

/// Sends the handshake of both eras, and returns the legacy result first.
pub async fn send_handshakes(client: &ServerClient, token: Option<&Token>) -> [(ProtocolContext, HandshakeResult); 2] {
    let send_handshake = |revision| async move {
        let requested_protocol = ProtocolContext::for_revision(revision);
        let handshake = client.mcp.open_session(&requested_protocol, token).await;
        (requested_protocol, handshake)
    };
    let legacy = async {
        let first =
            send_handshake(client.options.spec.unwrap_or(Revision::November2025).min(Revision::November2025)).await;
        // A server should respond with a version that it supports, but some reject a newer one instead.
        let is_version_error = first
            .1
            .response
            .rpc_response
            .get_error_message()
            .is_some_and(|error_message| error_message.to_lowercase().contains("version"));
        let second = if is_version_error { Some(send_handshake(Revision::June2025).await) } else { None };
        second.filter(|(_, handshake)| handshake.protocol.is_some()).unwrap_or(first)
    };
    join(legacy, send_handshake(Revision::July2026)).await.into()
}

pub async fn send_unauthenticated_requests(client: &ServerClient) -> UnauthenticatedResults {
    let mut results = UnauthenticatedResults::default();
    for (requested_protocol, handshake) in send_handshakes(client, None).await {
        results.attempts.push(UnauthenticatedAttempt {
            call: requested_protocol.build_handshake_call(),
            protocol: requested_protocol,
            response: handshake.response.clone(),
        });
        results.handshakes.extend(handshake.protocol.is_some().then_some(handshake));
    }
    let operation_attempts =
        join_all(results.handshakes.iter().map(|handshake| find_protected_operations(client, handshake))).await;
    results.attempts.extend(operation_attempts.into_iter().flatten());
    results
}

/// After a successful unauthenticated `handshake`, looks for an operation that requires a token.
async fn find_protected_operations(client: &ServerClient, handshake: &HandshakeResult) -> Vec<UnauthenticatedAttempt> {
    let Some(protocol) = &handshake.protocol else { return Vec::new() };
    let mut attempts =
        send_calls_without_token(client, protocol, RpcCall::build_side_effect_free_calls(&handshake.capabilities()))
            .await;
    // With `--intercept`, no tool is called until the server is known to use the proxy.
    if !attempts.iter().any(|attempt| is_rejection(&attempt.response)) && !client.options.is_isolated() {
        attempts.extend(call_listed_operations_without_token(client, handshake).await);
    }
    attempts
}

pub async fn call_listed_operations_without_token(
    client: &ServerClient,
    handshake: &HandshakeResult,
) -> Vec<UnauthenticatedAttempt> {
    let Some(protocol) = &handshake.protocol else { return Vec::new() };
    let inventory = Inventory::fetch(&client.mcp, &client.options, handshake, None).await;
    // User-specified tools may have side effects, so they are the last choice for a primary operation.
    let (user_specified, discovered): (Vec<_>, Vec<_>) =
        inventory.operations.into_iter().partition(|operation| operation.is_user_specified);
    send_calls_without_token(
        client,
        protocol,
        discovered.into_iter().chain(user_specified).map(|operation| operation.call).collect(),
    )
    .await
}

pub async fn send_calls_without_token(
    client: &ServerClient,
    protocol: &ProtocolContext,
    calls: Vec<RpcCall>,
) -> Vec<UnauthenticatedAttempt> {
    let send_call = |call: RpcCall| async move {
        UnauthenticatedAttempt {
            response: client.mcp.send_call(protocol, &call, None).await,
            protocol: protocol.clone(),
            call,
        }
    };
    // A public operation may return "not signed in" to an unauthenticated caller without being protected.
    let is_private = |call: &RpcCall| !client.options.is_public(call);
    join_all(calls.into_iter().filter(is_private).map(send_call)).await
}

/// Sends unauthenticated calls to the operations that are listed only with a token. Returns `None` if there are none.
pub async fn call_hidden_operations(
    client: &ServerClient,
    unauthenticated: &UnauthenticatedResults,
    authentication: &Authentication,
) -> Option<Vec<UnauthenticatedAttempt>> {
    let listed =
        Inventory::fetch(&client.mcp, &client.options, authentication.handshakes.first()?, Some(&authentication.token))
            .await
            .operations;
    let is_new = |call: &RpcCall| unauthenticated.attempts.iter().all(|attempt| attempt.call != *call);
    let hidden: Vec<_> = listed.into_iter().map(|operation| operation.call).filter(is_new).collect();
    let protocols = unauthenticated.handshakes.iter().filter_map(|handshake| handshake.protocol.as_ref());
    let attempts = join_all(protocols.map(|protocol| send_calls_without_token(client, protocol, hidden.clone()))).await;
    (!hidden.is_empty()).then(|| attempts.concat())
}
