//! Tests secondary operations, which may validate tokens differently from the primary operations.

use std::sync::Arc;

use futures_util::future::join_all;

use super::invalid_tokens::send_invalid_tokens;
use crate::{
    http::{HttpResponse, Token},
    mcp::{ResponseClass, RpcCall, is_rejection, reached_handler},
    model::{AudienceDefect, IssuerDefect, SignatureDefect, TimeDefect, TokenDefect, TokenTypeDefect},
    target::{
        context::ServerContext,
        inventory::Inventory,
        results::{operations::ListedTargetOperations, token_attempts::TokenAttempt},
        target_operation::{TargetOperation, build_target_operations},
    },
    tokens::InvalidToken,
    verdict::NoVerdict,
};

const FORGED_SIGNATURE: TokenDefect = TokenDefect::Signature(SignatureDefect::Foreign);
/// One defect for each token validation step. The first invalid token of each is also sent to the secondary
/// operations, and with GET and DELETE.
pub const CORE_DEFECTS: [TokenDefect; 5] = [
    TokenDefect::Kind(TokenTypeDefect::Junk),
    FORGED_SIGNATURE,
    TokenDefect::Time(TimeDefect::Expired),
    TokenDefect::Audience(AudienceDefect::OtherService),
    TokenDefect::Issuer(IssuerDefect::Foreign),
];
/// In addition to the user-specified tools.
const MAX_TOOLS: usize = 8;
/// The maximum number of other operations that get a control after accepting a forged token.
const MAX_ACCEPTING_OPERATIONS: usize = 8;
/// Replaces `MAX_TOOLS` if each tool has its own authorization check, since each check may have its own fault.
const MAX_INDIVIDUALLY_PROTECTED_TOOLS: usize = 100;

pub fn get_private_calls<'a>(
    context: &'a ServerContext,
    inventory: &'a Inventory,
) -> impl Iterator<Item = &'a RpcCall> {
    let calls = inventory.operations.iter().map(|operation| &operation.call);
    calls.filter(|call| !context.options.is_public(call))
}

pub async fn get_listed_operations(context: &ServerContext) -> Result<Arc<ListedTargetOperations>, NoVerdict> {
    let (authentication, inventory) = (context.get_authentication()?, get_inventory(context).await?);
    let max_tools = if context.get_first_primary_operation()?.call.names_existing_item() {
        MAX_INDIVIDUALLY_PROTECTED_TOOLS
    } else {
        MAX_TOOLS
    };
    let build_operations = || async {
        let get_calls_by_method = |method| {
            get_private_calls(context, &inventory)
                .filter(move |call| call.method == method && is_responsive(context, call))
        };
        let mut calls: Vec<_> =
            get_calls_by_method("tools/call").take(context.options.calls.len() + max_tools).cloned().collect();
        for method in ["resources/read", "prompts/get"] {
            // Templates come last, and have handlers of their own.
            let mut method_calls = get_calls_by_method(method);
            calls.extend([method_calls.next(), method_calls.last()].into_iter().flatten().cloned());
        }
        let in_each_era = authentication
            .protocols()
            .map(|protocol| build_target_operations(&context.mcp, protocol, calls.clone(), &authentication.token));
        ListedTargetOperations(join_all(in_each_era).await.concat())
    };
    Ok(context.shared.listed_operations.get_or_compute(build_operations).await)
}

/// Returns operations that accept unauthenticated requests although the server evidently intends to protect them.
pub async fn get_unprotected_operations(context: &ServerContext) -> Vec<TargetOperation> {
    let listed = get_listed_operations(context).await.ok();
    let operations: Vec<_> = context.operations.iter().chain(listed.iter().flat_map(|listed| &listed.0)).collect();
    let is_unprotected = |operation: &TargetOperation| {
        operation.control.is_some()
            && operation.classify_response(&operation.unauthenticated_response) == ResponseClass::Accepted
    };
    let mut unprotected = Vec::new();
    for protocol in context.get_authentication().into_iter().flat_map(|authentication| authentication.protocols()) {
        let (same_era, other_era): (Vec<&TargetOperation>, Vec<_>) =
            operations.iter().partition(|operation| operation.protocol.era == protocol.era);
        let calls: Vec<_> = same_era.iter().filter(|operation| operation.call.method == "tools/call").collect();
        let Some(call) = calls.last().filter(|_| calls.iter().all(|operation| is_unprotected(operation))) else {
            continue;
        };
        let is_protected_in_other_era = other_era
            .iter()
            .any(|operation| operation.call == call.call && is_rejection(&operation.unauthenticated_response));
        let is_only_handshake_protected =
            same_era.iter().all(|operation| operation.is_protected() == operation.call.is_handshake());
        // Public tools are plausible alongside protected resources, but not if `tools/list` is protected.
        let is_listing_protected =
            same_era.iter().any(|operation| operation.call.method == "tools/list" && operation.is_protected());
        if is_protected_in_other_era
            || is_only_handshake_protected
            || (is_listing_protected && call.call.names_existing_item())
        {
            unprotected.push(TargetOperation::clone(call));
        }
    }
    unprotected
}

/// Returns the protected operations that are not primary.
pub async fn get_secondary_operations(context: &ServerContext) -> Vec<TargetOperation> {
    let listed = get_listed_operations(context).await.ok();
    let primary_operations = context.get_primary_operations().unwrap_or_default();
    let mut operations: Vec<TargetOperation> = Vec::new();
    for operation in context.operations.iter().chain(listed.iter().flat_map(|listed| &listed.0)) {
        let is_same_call = |known: &TargetOperation| known.is_same_call(operation);
        if operation.control.is_some()
            && operation.is_protected()
            && !primary_operations.iter().copied().chain(&operations).any(is_same_call)
        {
            operations.push(operation.clone());
        }
    }
    operations
}

/// Whether the rejection in `response` is caused by the token. If the handshake needs no token, it may be caused
/// by session ownership instead.
pub fn is_token_rejection(context: &ServerContext, operation: &TargetOperation, response: &HttpResponse) -> bool {
    let may_be_session_error =
        operation.is_in_session() && context.unauthenticated.get_protocol(operation.protocol.era).is_some();
    is_rejection(&operation.unauthenticated_response)
        && !(may_be_session_error && matches!(response.status, Some(400 | 403 | 404)))
}

/// Sends `token` to each listed operation that is not yet a target operation. Returns the protected ones that
/// accepted it, and at most one unprotected operation.
async fn find_accepting_operations(context: &ServerContext, token: &Token) -> Result<Vec<TargetOperation>, NoVerdict> {
    let (authentication, inventory, listed) =
        (context.get_authentication()?, get_inventory(context).await?, get_listed_operations(context).await?);
    let Some(protocol) = authentication.protocols().next() else { return Ok(Vec::new()) };
    let remaining_calls =
        get_private_calls(context, &inventory).filter(|call| listed.0.iter().all(|operation| operation.call != **call));
    let get_call_if_accepted = async |call: &RpcCall| {
        reached_handler(&context.mcp.send_call(protocol, call, Some(token)).await).then(|| call.clone())
    };
    let calls = join_all(remaining_calls.map(get_call_if_accepted).collect::<Vec<_>>())
        .await
        .into_iter()
        .flatten()
        .take(MAX_ACCEPTING_OPERATIONS);
    let mut operations = build_target_operations(&context.mcp, protocol, calls.collect(), &authentication.token).await;
    // An operation that needs no token accepts a forged one too.
    let unprotected =
        listed.0.iter().chain(&operations).find(|operation| operation.unauthenticated_response.has_result()).cloned();
    operations.retain(TargetOperation::is_protected);
    operations.extend(unprotected);
    Ok(operations)
}

/// Sends `invalid_token` to the secondary and unprotected operations, and returns the conclusive attempts.
pub async fn send_to_secondary_operations(
    context: &ServerContext,
    defect: TokenDefect,
    invalid_token: &InvalidToken,
) -> Vec<TokenAttempt> {
    let mut operations = get_unprotected_operations(context).await;
    if CORE_DEFECTS.contains(&defect) {
        // A listing is less sensitive, so it gets only the forged token, which every verifier must reject.
        let should_test =
            |operation: &TargetOperation| operation.call.item_name().is_some() || defect == FORGED_SIGNATURE;
        operations.extend(get_secondary_operations(context).await.into_iter().filter(should_test));
    }
    if defect == FORGED_SIGNATURE {
        operations.extend(find_accepting_operations(context, &invalid_token.token).await.unwrap_or_default());
    }
    let mut attempts =
        send_invalid_tokens(context, std::slice::from_ref(invalid_token), &Vec::from_iter(&operations)).await;
    attempts.retain(|attempt| match attempt.classify_response() {
        ResponseClass::Accepted => true,
        ResponseClass::Rejected => is_token_rejection(context, &attempt.operation, &attempt.response),
        ResponseClass::UnrelatedError | ResponseClass::Inconclusive => false,
    });
    attempts
}

/// Returns the inventory as listed with the valid token.
pub async fn get_inventory(context: &ServerContext) -> Result<Arc<Inventory>, NoVerdict> {
    let authentication = context.get_authentication()?;
    let fetch_inventory = || async {
        let inventory = Inventory::fetch(
            &context.mcp,
            &context.options,
            &authentication.handshakes[0],
            Some(&authentication.token),
        )
        .await;
        context.annotations.lock().dropped_operations.clone_from(&inventory.dropped);
        inventory
    };
    Ok(context.shared.inventory.get_or_compute(fetch_inventory).await)
}

pub fn is_responsive(context: &ServerContext, call: &RpcCall) -> bool {
    !context.annotations.lock().unresponsive_calls.contains(call)
}
