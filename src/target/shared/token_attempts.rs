//! Sends each defect's invalid tokens to the primary and secondary operations.

use std::sync::Arc;

use futures_util::future::join;

use super::{
    invalid_tokens::{build_tokens_in_each_format, send_invalid_tokens},
    secondary_operations::send_to_secondary_operations,
};
use crate::{
    http::Token,
    jose::UnsignedJwt,
    mock::MockServices,
    model::{
        IntrospectionDefect, Mode,
        SignatureDefect::{EmbeddedKey, LinkedKey},
        TokenDefect,
    },
    target::{
        context::ServerContext,
        results::token_attempts::{TokenAttempt, TokenAttempts},
    },
    tokens::{InvalidToken, InvalidTokenSet},
    verdict::NoVerdict,
};

/// Returns the attempts for `defect`, which are sent once and shared between checks.
pub async fn get_token_attempts(context: &ServerContext, defect: TokenDefect) -> Result<Arc<TokenAttempts>, NoVerdict> {
    let send_tokens = || async {
        context.get_primary_operations()?;
        let token_set = get_invalid_tokens(context, defect).await?;
        let (invalid_tokens, is_jwt_specific) = (&token_set.tokens, token_set.requires_jwt_verifier);
        let secondary_attempts = async {
            match is_jwt_specific && is_introspection_only(context) {
                true => Vec::new(),
                false => send_to_secondary_operations(context, defect, &invalid_tokens[0]).await,
            }
        };
        let (primary_attempts, secondary_attempts) =
            join(get_primary_attempts(context, defect), secondary_attempts).await;
        let primary_attempts = primary_attempts?;
        let has_second_defect = invalid_tokens[0].second_defect.is_some();
        let uses_token_supplied_key = matches!(defect, TokenDefect::Signature(EmbeddedKey | LinkedKey));
        let not_applicable_reason = (invalid_tokens[0].second_defect.clone())
            .or_else(|| get_jwt_skip_reason(context, invalid_tokens).filter(|_| is_jwt_specific))
            .or_else(|| get_algorithm_skip_reason(context, invalid_tokens).filter(|_| uses_token_supplied_key));
        Ok(Arc::new(TokenAttempts { primary_attempts, secondary_attempts, not_applicable_reason, has_second_defect }))
    };
    context.shared.token_attempts.get_or_init(defect, send_tokens).await
}

/// Returns the part of `get_token_attempts` that needs few requests and no call with a valid token.
pub async fn get_primary_attempts(
    context: &ServerContext,
    defect: TokenDefect,
) -> Result<Vec<TokenAttempt>, NoVerdict> {
    let send_tokens = || async {
        let (operations, token_set) = (context.get_primary_operations()?, get_invalid_tokens(context, defect).await?);
        Ok(if token_set.requires_jwt_verifier && is_introspection_only(context) {
            // One token is enough to show whether the server accepts a JWT without introspecting it.
            send_invalid_tokens(context, &token_set.tokens[..1], &operations[..1]).await
        } else {
            send_invalid_tokens(context, &token_set.tokens, &operations).await
        })
    };
    context.shared.primary_attempts.get_or_init(defect, send_tokens).await
}

async fn get_invalid_tokens(context: &ServerContext, defect: TokenDefect) -> Result<Arc<InvalidTokenSet>, NoVerdict> {
    let build_tokens = || async {
        let mut token_set = build_tokens_in_each_format(context, defect).await?;
        let causes_outage = defect == TokenDefect::Introspection(IntrospectionDefect::Outage);
        token_set.tokens.iter_mut().for_each(|invalid_token| invalid_token.token.causes_outage = causes_outage);
        Ok(Arc::new(token_set))
    };
    context.shared.invalid_tokens.get_or_init(defect, build_tokens).await
}

/// Whether a server that this run started has introspected tokens and never fetched a key.
fn is_introspection_only(context: &ServerContext) -> bool {
    let request_counts = context.tokens().get_trusted_mock_issuer().map(MockServices::request_counts);
    context.options.mode == Mode::Launch
        && request_counts
            .is_ok_and(|request_counts| request_counts.introspections > 0 && request_counts.key_fetches == 0)
}

fn get_jwt_skip_reason(context: &ServerContext, invalid_tokens: &[InvalidToken]) -> Option<NoVerdict> {
    let was_introspected = |invalid_token: &InvalidToken| {
        context.mock.as_ref().is_some_and(|mock| mock.was_introspected(invalid_token.token.value()))
    };
    if context
        .get_authentication()
        .is_ok_and(|authentication| UnsignedJwt::parse(authentication.token.value()).is_none())
    {
        Some(NoVerdict::not_applicable("The MCP server's tokens are not JWTs"))
    } else {
        invalid_tokens
            .first()
            .is_some_and(was_introspected)
            .then(|| NoVerdict::not_applicable("The MCP server delegates this validation to token introspection"))
    }
}

/// A server that pins its algorithm rejects a forged token with another `alg`, whichever keys it trusts.
fn get_algorithm_skip_reason(context: &ServerContext, invalid_tokens: &[InvalidToken]) -> Option<NoVerdict> {
    let get_algorithm = |token: &Token| token.view.header.as_ref().map(|header| header["alg"].clone());
    let (valid_algorithm, forged_algorithm) =
        (get_algorithm(&context.get_authentication().ok()?.token)?, get_algorithm(&invalid_tokens.first()?.token)?);
    let reason = format!(
        "The forged token uses alg {forged_algorithm} and the valid token uses {valid_algorithm}, so the MCP server may have rejected the algorithm and not the key"
    );
    (valid_algorithm != forged_algorithm)
        .then(|| NoVerdict::not_tested(reason, context.tokens().get_mock_issuer_hint()))
}
