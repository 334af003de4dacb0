//! Sends tokens that lack a scope of the server or of a declared tool.

use std::sync::Arc;

use futures_util::future::{join, join_all};

use super::{
    invalid_tokens::issue_opaque_copy,
    scope_attempts::{get_scope_operations, send_to_operations},
    secondary_operations::get_inventory,
};
use crate::{
    http::{HttpResponse, Token, extract_strings},
    mcp::{ResponseClass, reached_handler},
    target::{
        context::ServerContext,
        results::{
            scopes::{InsufficientScopeAttempt, InsufficientScopeAttempts, ScopeDefect, ToolScopeAttempts},
            token_attempts::TokenAttempt,
        },
        target_operation::TargetOperation,
    },
    tokens::{TokenSource, acquire_token_with_scopes, extend_scopes},
    verdict::NoVerdict,
};

/// Acquires a token with `scopes`. The flag is true if it was granted a required or an unrequested scope.
/// Returns an error if the token was granted all required scopes, or has roles that may replace them.
async fn acquire_reduced_scope_token(context: &ServerContext, scopes: &[String]) -> Result<(Token, bool), NoVerdict> {
    let (token, granted) = acquire_token_with_scopes(context.tokens(), scopes).await?;
    let required_scopes = &context.get_authentication()?.scopes;
    if required_scopes.iter().all(|scope| granted.contains(scope)) {
        return Err(NoVerdict::not_tested(
            "The authorization server did not issue a token with fewer scopes",
            context.tokens().get_mock_issuer_hint(),
        ));
    }
    let has_roles = ["roles", "permissions"]
        .iter()
        .filter_map(|name| token.claim(name))
        .any(|list| !extract_strings(list).is_empty());
    if has_roles && !matches!(context.token_source, TokenSource::MockIssuer(_)) {
        return Err(NoVerdict::not_tested(
            "The authorization server's tokens contain roles, which may be used in place of scopes",
            context.tokens().get_mock_issuer_hint(),
        ));
    }
    Ok((token, granted.iter().any(|scope| !scopes.contains(scope) || required_scopes.contains(scope))))
}

pub async fn get_insufficient_scope_attempts(
    context: &ServerContext,
) -> Result<Arc<InsufficientScopeAttempts>, NoVerdict> {
    let valid_token_scopes = &context.require_protected_server()?.scopes;
    if valid_token_scopes.is_empty() {
        return Err(NoVerdict::not_applicable("The MCP server advertises no scopes")
            .with_hint("If the server requires scopes, name them with --scope"));
    }
    let operations = get_scope_operations(context).await?.get_accepted_operations();
    let send_attempts = || async {
        let map_scopes = |transform_scope: &dyn Fn(&str) -> String| {
            valid_token_scopes
                .iter()
                .map(|scope| transform_scope(scope))
                .filter(|scope| !scope.is_empty() && !valid_token_scopes.contains(scope))
                .collect()
        };
        let mut variants: Vec<(ScopeDefect, Vec<String>)> = vec![
            (ScopeDefect::None, Vec::new()),
            (ScopeDefect::Other, vec!["unrelated".into()]),
            (ScopeDefect::SimilarName, map_scopes(&|scope| format!("{scope}x"))),
        ];
        if let TokenSource::MockIssuer(_) = context.token_source {
            variants.push((ScopeDefect::SimilarName, map_scopes(&|scope| format!("x{scope}"))));
            variants.push((
                ScopeDefect::SimilarName,
                map_scopes(&|scope| scope[..scope.floor_char_boundary(scope.len() - 1)].into()),
            ));
        } else {
            // A real issuer may grant only scopes that it knows.
            let advertised_scope = context
                .discovery
                .scopes()
                .into_iter()
                .find(|scope| !valid_token_scopes.contains(scope) && scope != "offline_access");
            variants.extend(
                advertised_scope.or(valid_token_scopes.get(1).cloned()).map(|scope| (ScopeDefect::Other, vec![scope])),
            );
        }
        let operations = &operations;
        let send_variant = |(defect, scopes): (ScopeDefect, Vec<String>)| async move {
            let is_advertised_scope = scopes.iter().any(|scope| context.discovery.scopes().contains(scope));
            match acquire_reduced_scope_token(context, &scopes).await {
                Ok((token, is_partial)) => InsufficientScopeAttempt {
                    defect,
                    is_partial: is_partial || is_advertised_scope,
                    attempts: Ok(send_to_operations(context, operations, &token).await),
                },
                Err(reason) => InsufficientScopeAttempt { defect, is_partial: false, attempts: Err(reason) },
            }
        };
        let mut scope_attempts = join_all(variants.into_iter().map(send_variant)).await;
        if let Ok(empty_scope_token) = context.tokens().issue_empty_scope_token() {
            for token in issue_opaque_copy(context, &empty_scope_token).await.into_iter().chain([empty_scope_token]) {
                scope_attempts.push(InsufficientScopeAttempt {
                    defect: ScopeDefect::None,
                    is_partial: false,
                    attempts: Ok(send_to_operations(context, operations, &token).await),
                });
            }
        }
        InsufficientScopeAttempts(scope_attempts)
    };
    Ok(context.shared.insufficient_scope_attempts.get_or_compute(send_attempts).await)
}

pub fn build_no_scope_required_reason() -> NoVerdict {
    NoVerdict::not_tested(
        "No tested operation requires a scope",
        "Declare a tool's scopes with --tool-scope, and allow the call with --call",
    )
}

/// Returns the scopes assumed for every request: those in the 401 challenge, or else those of the valid token.
pub fn get_base_scopes(context: &ServerContext) -> Result<Vec<String>, NoVerdict> {
    let challenge_scopes = context.unauthenticated.get_challenge_scopes();
    Ok(if challenge_scopes.is_empty() { context.get_authentication()?.scopes.clone() } else { challenge_scopes })
}

/// Returns `scopes` without `excluded_scopes` and without any scope that is declared to imply one of them.
pub fn exclude_scopes(context: &ServerContext, scopes: &[String], excluded_scopes: &[String]) -> Vec<String> {
    let mut excluded_scopes = excluded_scopes.to_vec();
    let find_broader_scopes = |excluded_scopes: &[String]| {
        let implying_scopes = context
            .options
            .scope_hierarchy
            .iter()
            .filter(|(_, narrower)| narrower.iter().any(|scope| excluded_scopes.contains(scope)));
        implying_scopes.map(|(broad, _)| broad.clone()).collect::<Vec<_>>()
    };
    while let additional_scopes = find_broader_scopes(&excluded_scopes)
        && extend_scopes(&mut excluded_scopes, additional_scopes)
    {}
    scopes.iter().filter(|scope| !excluded_scopes.contains(scope)).cloned().collect()
}

pub async fn send_with_exact_scopes(
    context: &ServerContext,
    operations: &[TargetOperation],
    scopes: &[String],
) -> Result<Vec<TokenAttempt>, NoVerdict> {
    let (token, mut granted) = acquire_token_with_scopes(context.tokens(), scopes).await?;
    granted.retain(|scope| scope != "offline_access");
    if granted.iter().any(|scope| !scopes.contains(scope)) || scopes.iter().any(|scope| !granted.contains(scope)) {
        return Err(NoVerdict::not_tested(
            "The authorization server did not grant exactly the requested scopes",
            context.tokens().get_mock_issuer_hint(),
        ));
    }
    Ok(send_to_operations(context, operations, &token).await)
}

/// Returns the target operations for `tool`, and the scopes of their control token: base scopes and `required_scopes`.
pub async fn build_tool_operations(
    context: &ServerContext,
    tool: &str,
    required_scopes: &[String],
) -> Result<(Vec<TargetOperation>, Vec<String>), NoVerdict> {
    let (authentication, inventory) = (context.get_authentication()?, get_inventory(context).await?);
    let listed_operation = inventory.operations.iter().find(|listed_operation| {
        listed_operation.call.method == "tools/call" && listed_operation.call.item_name() == Some(tool)
    });
    let build_not_permitted_reason = || {
        NoVerdict::inconclusive(format!("The tool {tool} is not listed as read-only, so it was not called"))
            .with_hint(format!("Allow the call with --call {tool}"))
    };
    let call = &listed_operation.ok_or_else(build_not_permitted_reason)?.call;
    let mut sufficient_scopes = get_base_scopes(context)?;
    extend_scopes(&mut sufficient_scopes, required_scopes.iter().cloned());
    let placeholder = &context.get_first_primary_operation()?.unauthenticated_response;
    let operations: Vec<_> = authentication
        .protocols()
        .map(|protocol| TargetOperation::new(protocol.clone(), call.clone(), placeholder.clone(), None))
        .collect();
    let mut operations_with_control = Vec::new();
    for TokenAttempt { mut operation, response, .. } in
        send_with_exact_scopes(context, &operations, &sufficient_scopes).await?
    {
        if !reached_handler(&response) {
            return Err(NoVerdict::inconclusive(format!(
                "The MCP server rejects the tool {tool} even with the scopes declared for it"
            ))
            .with_hint("Check --tool-scope")
            .with_evidence(&response, "the tool to run"));
        }
        operation.control = Some(response);
        operations_with_control.push(operation);
    }
    Ok((operations_with_control, sufficient_scopes))
}

pub async fn get_tool_scope_attempts(context: &ServerContext) -> Arc<ToolScopeAttempts> {
    let send_tool_attempts = |(tool, required_scopes): (String, Vec<String>)| async move {
        let (operations, sufficient_scopes) = build_tool_operations(context, &tool, &required_scopes).await?;
        let mut attempts = Vec::new();
        for scope in required_scopes {
            let mut scopes = exclude_scopes(context, &sufficient_scopes, std::slice::from_ref(&scope));
            let missing_scope_attempts = send_with_exact_scopes(context, &operations, &scopes).await?;
            if context.tokens().get_trusted_mock_issuer().is_ok()
                && missing_scope_attempts.iter().all(|attempt| attempt.classify_response() == ResponseClass::Rejected)
            {
                scopes.push(format!("{scope}x"));
                attempts.extend(send_with_exact_scopes(context, &operations, &scopes).await?);
            }
            attempts.extend(missing_scope_attempts);
        }
        Ok(attempts)
    };
    context
        .shared
        .tool_scope_attempts
        .get_or_compute(|| async {
            ToolScopeAttempts(join_all(context.options.tool_scopes.iter().cloned().map(send_tool_attempts)).await)
        })
        .await
}

/// Returns every response that rejected a valid token for insufficient scope.
pub async fn get_scope_rejections(context: &ServerContext) -> Result<Vec<HttpResponse>, NoVerdict> {
    let scope_operations = get_scope_operations(context).await?;
    let (server_attempts, tool_attempts) =
        join(get_insufficient_scope_attempts(context), get_tool_scope_attempts(context)).await;
    let attempts = server_attempts
        .iter()
        .flat_map(|scope_attempts| scope_attempts.iter_token_attempts())
        .chain(tool_attempts.0.iter().flatten().flatten());
    let mut responses: Vec<_> = attempts
        .filter(|attempt| attempt.classify_response() == ResponseClass::Rejected)
        .map(|attempt| attempt.response.clone())
        .collect();
    responses.extend(
        scope_operations
            .0
            .iter()
            .filter_map(|operation| operation.control.clone())
            .filter(|control| !control.challenge().scopes().is_empty() && control.has_status(403)),
    );
    match server_attempts {
        _ if !responses.is_empty() => Ok(responses),
        Err(reason) => Err(reason),
        Ok(scope_attempts) => Err(scope_attempts
            .0
            .iter()
            .find_map(|scope_attempt| scope_attempt.attempts.clone().err())
            .unwrap_or_else(build_no_scope_required_reason)),
    }
}
