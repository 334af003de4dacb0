//! Acquires real tokens that the MCP server must reject: those for another audience, and refresh tokens.

use super::{
    additional::acquire_additional_token,
    code_flow::{acquire_grant, run_code_flow},
    token_source::TokenSource,
    user_provided::{build_token_option_error, detect_other_defect, get_claims, is_for_this_server, verify_user_token},
};
use crate::{
    http::{Token, extract_strings},
    jose::get_unix_time,
    mock::IntrospectionBehavior,
    oauth::IssuerMetadata,
    tokens::{
        invalid_token::{InvalidToken, OTHER_APPLICATION},
        token::{TokenPurpose, TokenRequest, issue_mock_token, parse_token},
        token_context::TokenContext,
    },
    verdict::NoVerdict,
};

/// Returns tokens that a server with its own issuer must reject: one requested for `other_resource`, unless the
/// issuer rejects the request, and the upstream provider's tokens for this application and for another.
pub async fn acquire_other_audience_tokens(
    tokens: TokenContext<'_>,
    issuer: &IssuerMetadata,
    other_resource: &str,
) -> Result<Vec<InvalidToken>, NoVerdict> {
    let request = TokenRequest {
        audience: other_resource.into(),
        purpose: TokenPurpose::OtherResource,
        ..tokens.build_token_request()?
    };
    let (flow, token_response) = run_code_flow(tokens.oauth, issuer, &request).await?;
    if let Some(reason) = flow.get_blocking_reason().or(token_response
        .as_ref()
        .filter(|response| response.is_inconclusive())
        .map(NoVerdict::from_inconclusive_response))
    {
        return Err(reason);
    }
    let mut issued_tokens = Vec::from_iter(token_response.and_then(|response| response.get_access_token()));
    for token in &mut issued_tokens {
        *token = token.with_description(format!("a token that was requested for {other_resource}"));
    }
    if issued_tokens.is_empty() {
        // The rejection counts only if the same flow succeeds for this server's resource.
        acquire_grant(tokens.oauth, issuer, &tokens.build_token_request()?).await?;
    }
    if let Some(mock) = tokens.oauth.mock {
        for (client_id, owner) in
            [(OTHER_APPLICATION, "another application"), (mock.get_server_client_id(), "the proxy")]
        {
            let mut claims =
                mock.build_jwt(&TokenRequest { audience: mock.upstream_url(), ..request.clone() }.to_grant());
            mock.set_application(&mut claims, client_id);
            let description = format!("a token that the upstream provider issued to {owner}");
            issued_tokens.push(issue_mock_token(mock, &claims, IntrospectionBehavior::Accurate, description));
        }
    }
    Ok(issued_tokens.into_iter().map(InvalidToken::from_token).collect())
}

/// Acquires a real refresh token from the MCP server's own `issuer`.
pub async fn acquire_refresh_token(tokens: TokenContext<'_>, issuer: &IssuerMetadata) -> Result<Token, NoVerdict> {
    let response = acquire_grant(tokens.oauth, issuer, &tokens.build_token_request()?).await?.response;
    let value = response
        .get_refresh_token()
        .ok_or_else(|| NoVerdict::not_applicable("The issuer does not issue refresh tokens"))?;
    Ok(parse_token(&value, "a refresh token", true))
}

/// An issuer may ignore `resource`, so the `aud` claim must confirm that the token is for another audience.
async fn acquire_other_audience_token(tokens: TokenContext<'_>, audience: &str) -> Result<InvalidToken, NoVerdict> {
    if let TokenSource::UserProvided(_) = tokens.source {
        return Err(NoVerdict::not_tested("The check needs a token for another service", ""));
    }
    let token_request = TokenRequest {
        description: "a token for another resource".into(),
        audience: audience.into(),
        purpose: TokenPurpose::OtherResource,
        ..tokens.build_token_request()?
    };
    let token = acquire_additional_token(tokens, &token_request).await?.token;
    let claims = get_claims(tokens, &token).await;
    let claims =
        claims.ok_or_else(|| NoVerdict::not_tested("The audience of the issuer's tokens cannot be determined", ""))?;
    if extract_strings(&claims["aud"]).is_empty() || is_for_this_server(tokens, &claims)? {
        return Err(NoVerdict::not_tested("The issuer ignored the request for another resource", ""));
    }
    let build_no_verdict = |defect_description: &str| {
        let reason =
            format!("The issuer's token for another resource {defect_description}, so its rejection is inconclusive");
        NoVerdict::not_tested(reason, "Use --foreign-token-env to pass a token with this MCP server's scopes")
    };
    Ok(detect_other_defect(tokens, token.with_description(format!("aud {}", claims["aud"])), &claims, build_no_verdict)
        .await)
}

pub async fn get_other_audience_token(
    tokens: TokenContext<'_>,
    other_service: &str,
) -> Result<InvalidToken, NoVerdict> {
    const OPTION: &str = "--foreign-token-env";
    tokens.get_valid_token()?;
    let Some(provided_token) = &tokens.oauth.options.credentials.other_audience_token else {
        return acquire_other_audience_token(tokens, other_service)
            .await
            .map_err(|reason| reason.with_hint(format!("Pass {OPTION}")));
    };
    let token = parse_token(provided_token, "a token for another service", true);
    let claims = verify_user_token(tokens, &token, OPTION).await?;
    if claims["exp"].as_f64().is_some_and(|exp| exp as i64 <= get_unix_time()) {
        Err(build_token_option_error(OPTION, "has expired"))
    } else if extract_strings(&claims["aud"]).is_empty() {
        Err(build_token_option_error(OPTION, "has no audience"))
    } else if is_for_this_server(tokens, &claims)? {
        Err(build_token_option_error(OPTION, "shares an audience with the valid token"))
    } else {
        let token = token.with_description(format!("aud {}", claims["aud"]));
        Ok(detect_other_defect(tokens, token, &claims, |defect_description| {
            build_token_option_error(OPTION, defect_description)
        })
        .await)
    }
}
