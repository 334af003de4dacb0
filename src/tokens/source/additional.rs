//! Acquires valid tokens after the first: renewed, with other scopes, short-lived, or another user's.

use super::{
    code_flow::{acquire_grant, find_code_flow_issuer},
    token_source::{TokenSource, acquire_token},
    user_provided::verify_second_user_token,
};
use crate::{
    http::Token,
    jose::get_unix_time,
    tokens::{
        auth_server::{
            flow_evidence::{describe_login_failure, get_account_options},
            state::{LoginStatus, TokenGrant},
        },
        token::{AcquiredToken, SECOND_USER, TokenRequest, parse_token},
        token_context::TokenContext,
    },
    verdict::NoVerdict,
};

/// The mock issuer gives this user's tokens a short lifetime.
const SHORT_LIVED_USER: &str = "short-lived-user";

/// Acquires a token after the first. An issuer may legitimately reject the request, so an error is "not tested".
pub async fn acquire_additional_token(
    tokens: TokenContext<'_>,
    token_request: &TokenRequest,
) -> Result<AcquiredToken, NoVerdict> {
    if let TokenSource::UserProvided(_) = tokens.source {
        return Err(NoVerdict::not_tested(
            "The check needs a second token",
            "Pass client credentials, or launch the server with `-- COMMAND`",
        ));
    }
    if tokens.oauth.state.revokes_previous_token() && token_request.subject != SECOND_USER {
        let hint = match tokens.oauth.options.credentials.account {
            Some(_) => "Configure the issuer to allow several tokens per user",
            None => "Pass a test account with --username-env and --password-env",
        };
        return Err(NoVerdict::not_tested("Requesting another token could revoke the valid token", hint));
    }
    acquire_token(tokens.oauth, tokens.source, token_request).await.map_err(|reason| NoVerdict {
        evidence: reason.evidence,
        ..find_login_failure(tokens, token_request.subject).unwrap_or_else(|| {
            NoVerdict::not_tested(
                format!("The issuer did not issue {}", token_request.description),
                tokens.get_mock_issuer_hint(),
            )
        })
    })
}

fn find_login_failure(tokens: TokenContext<'_>, user: &str) -> Option<NoVerdict> {
    let LoginStatus::Failed(failure) = tokens.oauth.state.get_account_state(user).get_status() else { return None };
    Some(describe_login_failure(&failure, user))
}

/// The user gave the second account for this purpose, so any error is inconclusive.
async fn acquire_second_account_token(
    tokens: TokenContext<'_>,
    token_request: &TokenRequest,
) -> Result<Token, NoVerdict> {
    let credentials = &tokens.oauth.options.credentials;
    let build_error = |cause: &str| {
        NoVerdict::inconclusive(format!("The second account could not be used: {cause}")).with_hint(format!(
            "Check {}, or replace them with --second-user-token-env",
            get_account_options(SECOND_USER)
        ))
    };
    let [first_username, second_username] = [&credentials.account, &credentials.second_account]
        .map(|account| account.as_ref().map(|account| account.username.to_lowercase()));
    if first_username == second_username {
        return Err(build_error("it has the same user name as the first"));
    }
    let acquired = match (tokens.source, find_code_flow_issuer(tokens.oauth)) {
        (TokenSource::CodeFlow(_) | TokenSource::Login, _) => {
            acquire_token(tokens.oauth, tokens.source, token_request).await
        }
        (_, Some(issuer)) => {
            acquire_token(tokens.oauth, &TokenSource::CodeFlow(Box::new(issuer.clone())), token_request).await
        }
        (_, None) => return Err(build_error("no listed issuer lets the run register a client")),
    };
    let acquired = acquired.map_err(|reason| NoVerdict {
        evidence: reason.evidence,
        ..find_login_failure(tokens, SECOND_USER).unwrap_or_else(|| build_error("its code flow returned no token"))
    })?;
    verify_second_user_token(tokens, acquired.token).await
}

/// Acquires another valid token for the same user, as a refresh would.
pub async fn acquire_renewed_token(tokens: TokenContext<'_>) -> Result<Token, NoVerdict> {
    let token = acquire_additional_token(
        tokens,
        &TokenRequest { description: "a second token of the same user".into(), ..tokens.build_token_request()? },
    )
    .await?
    .token;
    if token.value() == tokens.get_valid_token()?.token.value() {
        return Err(NoVerdict::not_tested("The issuer returned the same token again", tokens.get_mock_issuer_hint()));
    }
    Ok(token)
}

/// Requests a token with `scopes`. Returns the token and its granted scopes.
pub async fn acquire_token_with_scopes(
    tokens: TokenContext<'_>,
    scopes: &[String],
) -> Result<(Token, Vec<String>), NoVerdict> {
    let describe_scopes = |scopes: &[String]| {
        if scopes.is_empty() { "no scope".into() } else { format!("scope {:?}", scopes.join(" ")) }
    };
    let description = format!("a token with {}", describe_scopes(scopes));
    let acquired = acquire_additional_token(
        tokens,
        &TokenRequest { description, scopes: scopes.into(), ..tokens.build_token_request()? },
    )
    .await?;
    let build_unknown_scopes_error =
        || NoVerdict::not_tested("The issuer does not report the granted scopes", tokens.get_mock_issuer_hint());
    let granted_scopes = acquired.scopes.ok_or_else(build_unknown_scopes_error)?;
    Ok((acquired.token.with_description(describe_scopes(&granted_scopes)), granted_scopes))
}

pub async fn acquire_second_user_token(tokens: TokenContext<'_>) -> Result<Token, NoVerdict> {
    let description = "another user's valid token";
    let credentials = &tokens.oauth.options.credentials;
    let build_request = || {
        Ok::<_, NoVerdict>(TokenRequest {
            description: description.into(),
            subject: SECOND_USER,
            ..tokens.build_token_request()?
        })
    };
    let hint = match credentials.account {
        Some(_) => format!("Pass {}", get_account_options(SECOND_USER)),
        None => "Pass --second-user-token-env".into(),
    };
    match (&credentials.second_user_token, tokens.source) {
        (Some(provided_token), _) => {
            verify_second_user_token(tokens, parse_token(provided_token, description, true)).await
        }
        (None, TokenSource::MockIssuer(_)) => tokens.issue_user_token(description, SECOND_USER),
        _ if credentials.second_account.is_some() => {
            Box::pin(acquire_second_account_token(tokens, &build_request()?)).await
        }
        (None, TokenSource::CodeFlow(_)) => Ok(acquire_additional_token(tokens, &build_request()?)
            .await
            .map_err(|reason| reason.with_hint(hint))?
            .token),
        _ => tokens.get_valid_token().and(Err(NoVerdict::not_tested("The check needs a second user", hint))),
    }
}

/// Acquires a token while the mock issuer grants `lifetime_seconds`, since a proxy's tokens usually last as long as
/// the upstream ones. Returns the token and its expiry time, or `None` if the issuer sets its own lifetime.
pub async fn acquire_short_lived_token(tokens: TokenContext<'_>, lifetime_seconds: u64) -> Option<(Token, i64)> {
    let (TokenSource::CodeFlow(issuer), Some(mock)) = (tokens.source, tokens.oauth.mock) else { return None };
    mock.set_token_lifetime(SHORT_LIVED_USER, lifetime_seconds);
    let request = TokenRequest { subject: SHORT_LIVED_USER, ..tokens.build_token_request().ok()? };
    let TokenGrant { token, response, .. } = acquire_grant(tokens.oauth, issuer, &request).await.ok()?;
    let stated_expiry =
        response.json()["expires_in"].as_f64().map(|seconds| get_unix_time().saturating_add(seconds as i64 + 1));
    let expiry = token.claim("exp").and_then(|exp| exp.as_f64()).map(|exp| exp as i64).or(stated_expiry)?;
    (expiry <= get_unix_time().saturating_add_unsigned(lifetime_seconds + 1)).then_some((token, expiry))
}
