//! Builds invalid tokens in each format that the server validates, and sends them.

use futures_util::future::join_all;

use crate::{
    http::Token,
    jose::UnsignedJwt,
    mcp::ResponseClass,
    mock::IntrospectionBehavior,
    model::TokenDefect,
    target::{context::ServerContext, results::token_attempts::TokenAttempt, target_operation::TargetOperation},
    tokens::{InvalidToken, InvalidTokenSet, build_invalid_tokens, issue_opaque_mock_token},
    verdict::NoVerdict,
};

/// Whether the server verifies JWTs locally, and introspects all other tokens.
pub async fn has_opaque_verifier(context: &ServerContext) -> bool {
    let detect_verifier = async || -> Result<bool, NoVerdict> {
        let (mock, operation) = (context.tokens().get_trusted_mock_issuer()?, context.get_sessionless_operation()?);
        if mock.is_opaque() || mock.was_introspected(context.get_authentication()?.token.value()) {
            return Ok(false);
        }
        let token = issue_opaque_mock_token(
            mock,
            &context.tokens().build_valid_jwt()?,
            IntrospectionBehavior::Accurate,
            "a valid token",
        );
        let response = operation.send_with_token(&context.mcp, &token).await;
        Ok(operation.classify_response(&response) == ResponseClass::Accepted && mock.was_introspected(token.value()))
    };
    *context.shared.has_opaque_verifier.get_or_compute(|| async { detect_verifier().await.unwrap_or(false) }).await
}

/// Issues an opaque token with the claims of `token`, if the server has a separate verifier for opaque tokens.
pub async fn issue_opaque_copy(context: &ServerContext, token: &Token) -> Option<Token> {
    let (jwt, mock) = (UnsignedJwt::parse(token.value())?, context.tokens().get_trusted_mock_issuer().ok()?);
    has_opaque_verifier(context).await.then(|| {
        let mut copy = issue_opaque_mock_token(mock, &jwt, IntrospectionBehavior::Accurate, &token.view.description);
        copy.severity_if_accepted = token.severity_if_accepted;
        copy
    })
}

pub async fn build_tokens_in_each_format(
    context: &ServerContext,
    defect: TokenDefect,
) -> Result<InvalidTokenSet, NoVerdict> {
    let is_opaque = matches!(defect, TokenDefect::Introspection(_)) && has_opaque_verifier(context).await;
    let mut token_set = build_invalid_tokens(context.tokens(), defect, is_opaque).await?;
    let format_independent_tokens = if token_set.requires_jwt_verifier { Vec::new() } else { token_set.tokens.clone() };
    for invalid_token in format_independent_tokens {
        let copy = issue_opaque_copy(context, &invalid_token.token).await;
        token_set.tokens.extend(copy.map(|token| InvalidToken { token, ..invalid_token }));
    }
    Ok(token_set)
}

/// Sends all `invalid_tokens` to the first of `operations`, and only the first token to the others.
pub async fn send_invalid_tokens(
    context: &ServerContext,
    invalid_tokens: &[InvalidToken],
    operations: &[&TargetOperation],
) -> Vec<TokenAttempt> {
    let pairs = invalid_tokens.iter().enumerate().flat_map(|(index, invalid_token)| {
        operations
            .iter()
            .take(if index == 0 { operations.len() } else { 1 })
            .map(move |operation| (invalid_token, *operation))
    });
    let attempt = async |(invalid_token, operation): (&InvalidToken, &TargetOperation)| TokenAttempt {
        response: operation.send_with_token(&context.mcp, &invalid_token.token).await,
        operation: operation.clone(),
        is_malformed: invalid_token.is_malformed,
    };
    let mut attempts = join_all(pairs.map(attempt).collect::<Vec<_>>()).await;
    // A token that is accepted as another user is correctly denied access to the valid token's session.
    if attempts.first().is_some_and(|first| first.classify_response() == ResponseClass::Accepted) {
        attempts.retain(|attempt| {
            !(attempt.operation.is_in_session() && matches!(attempt.response.status, Some(403 | 404)))
        });
    }
    attempts
}
