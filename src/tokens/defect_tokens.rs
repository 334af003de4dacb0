//! Builds the invalid tokens of a `TokenDefect`. Each differs from the valid token in exactly that defect.

use super::{
    forged_tokens::build_signature_tokens,
    invalid_token::{InvalidToken, InvalidTokenSet, OTHER_APPLICATION},
    mutation::{
        audience::{AudienceNames, build_audience_mutations, get_other_service_url},
        claims::{
            build_garbage_tokens, build_introspection_mutations, build_issuer_mutations, build_time_mutations,
            build_type_mutations,
        },
        edit::{Edit, Mutation},
    },
    source::{
        code_flow::find_code_flow_issuer,
        rejected::{acquire_other_audience_tokens, acquire_refresh_token, get_other_audience_token},
        token_source::TokenSource,
        user_provided::load_expired_token,
    },
    token::{issue_mock_token, issue_opaque_mock_token, parse_token},
    token_context::TokenContext,
};
use crate::{
    http::extract_strings,
    jose::{UnsignedJwt, generate_random_string, get_unix_time},
    mock::{Endpoint, MockServices, RequestHandler, UntrustedIssuer},
    model::{
        AudienceDefect, IntrospectionDefect, IssuerDefect, Severity, SignatureDefect, TimeDefect, TokenDefect,
        TokenTypeDefect,
    },
    verdict::NoVerdict,
};

/// The severity of accepting a token with `defect`, where it differs from `default`. There is none for a token that a
/// conforming issuer never gives to an attacker.
fn get_acceptance_severity(defect: TokenDefect, default: Option<Severity>) -> Option<Severity> {
    match defect {
        TokenDefect::Kind(TokenTypeDefect::Junk) => Some(Severity::Critical),
        TokenDefect::Signature(SignatureDefect::AlteredClaims) => Some(Severity::High),
        TokenDefect::Time(TimeDefect::NoExpiry | TimeDefect::UnreadableExpiry)
        | TokenDefect::Issuer(IssuerDefect::Absent)
        | TokenDefect::Kind(
            TokenTypeDefect::UnknownCritical | TokenTypeDefect::OtherPurpose | TokenTypeDefect::OutsideProfile,
        )
        | TokenDefect::Introspection(IntrospectionDefect::ActiveButExpired) => None,
        _ => default,
    }
}

/// `has_opaque_verifier` is whether the server introspects opaque tokens although it verifies JWTs locally.
pub async fn build_invalid_tokens(
    tokens: TokenContext<'_>,
    defect: TokenDefect,
    has_opaque_verifier: bool,
) -> Result<InvalidTokenSet, NoVerdict> {
    if tokens.oauth.discovery.requires_dpop() {
        return Err(NoVerdict::not_applicable("The MCP server accepts only DPoP-bound tokens"));
    }
    let mut token_set = match defect {
        TokenDefect::Signature(defect) => build_signature_tokens(tokens, defect).await?,
        _ => InvalidTokenSet {
            tokens: build_claim_tokens(tokens, defect, has_opaque_verifier).await?,
            requires_jwt_verifier: requires_jwt_verifier(defect),
        },
    };
    for InvalidToken { token, .. } in &mut token_set.tokens {
        token.severity_if_accepted = get_acceptance_severity(defect, token.severity_if_accepted);
    }
    Ok(token_set)
}

fn requires_jwt_verifier(defect: TokenDefect) -> bool {
    !matches!(
        defect,
        TokenDefect::Audience(_)
            | TokenDefect::Introspection(_)
            | TokenDefect::Time(TimeDefect::Expired | TimeDefect::NotYetValid)
            | TokenDefect::Kind(TokenTypeDefect::Junk | TokenTypeDefect::RefreshToken)
    )
}

async fn build_claim_tokens(
    tokens: TokenContext<'_>,
    defect: TokenDefect,
    has_opaque_verifier: bool,
) -> Result<Vec<InvalidToken>, NoVerdict> {
    let (options, trusted_mock) = (tokens.oauth.options, tokens.get_trusted_mock_issuer());
    match (defect, tokens.source) {
        (TokenDefect::Kind(TokenTypeDefect::Junk), _) => Ok(build_garbage_tokens()),
        (TokenDefect::Kind(TokenTypeDefect::OutsideProfile), _) if !options.rfc9068 => {
            Err(NoVerdict::not_applicable("The MCP server is not declared to follow RFC 9068")
                .with_hint("Pass --rfc9068 if the MCP server follows RFC 9068"))
        }
        (TokenDefect::Audience(AudienceDefect::Absent | AudienceDefect::Empty), _) if options.dedicated_issuer => {
            Err(NoVerdict::not_applicable("The issuer is declared as dedicated to this MCP server"))
        }
        (TokenDefect::Kind(TokenTypeDefect::RefreshToken), TokenSource::CodeFlow(issuer)) => {
            Ok(vec![InvalidToken::from_token(acquire_refresh_token(tokens, issuer).await?)])
        }
        (TokenDefect::Audience(AudienceDefect::OtherService), TokenSource::CodeFlow(issuer))
            if options.credentials.other_audience_token.is_none() =>
        {
            acquire_other_audience_tokens(tokens, issuer, &get_other_service_url()).await
        }
        (TokenDefect::Audience(AudienceDefect::OtherService), TokenSource::Login)
            if options.credentials.other_audience_token.is_none()
                && options.credentials.account.is_some()
                && let Some(issuer) = find_code_flow_issuer(tokens.oauth)
                && tokens.oauth.http.is_on_target(&issuer.name) =>
        {
            acquire_other_audience_tokens(tokens, issuer, &get_other_service_url()).await
        }
        (TokenDefect::Audience(AudienceDefect::OtherService), _) if trusted_mock.is_err() => {
            Ok(vec![get_other_audience_token(tokens, &get_other_service_url()).await?])
        }
        (TokenDefect::Time(TimeDefect::Expired), TokenSource::CodeFlow(_))
            if options.credentials.expired_token.is_none() =>
        {
            Err(NoVerdict::not_tested(
                "The MCP server issues its own tokens, so none can be backdated; expiry.reused lets one expire",
                "",
            ))
        }
        (TokenDefect::Time(TimeDefect::Expired), _) if trusted_mock.is_err() => {
            Ok(vec![load_expired_token(tokens).await?])
        }
        (TokenDefect::Kind(TokenTypeDefect::IdToken), _) => Ok(vec![build_id_token(tokens)?]),
        (TokenDefect::Issuer(IssuerDefect::SelfHosted), _) => {
            let UntrustedIssuer { issuer, key, .. } = trusted_mock?.get_untrusted_issuer().await;
            let mut jwt = tokens.build_valid_jwt()?;
            jwt.set_claim("iss", issuer);
            jwt.header.insert("kid".into(), key.key_id().into());
            Ok(vec![InvalidToken::from_unissued("a token from an untrusted, caller-hosted issuer", &jwt.sign(&key))])
        }
        _ => {
            let is_opaque = has_opaque_verifier && matches!(defect, TokenDefect::Introspection(_));
            let mutations = build_mutations(tokens, defect, has_opaque_verifier)?;
            mutations.iter().map(|mutation| issue_mutated_token(tokens, mutation, is_opaque)).collect()
        }
    }
}

fn build_mutations(
    tokens: TokenContext<'_>,
    defect: TokenDefect,
    has_opaque_verifier: bool,
) -> Result<Vec<Mutation>, NoVerdict> {
    let (mock, valid) = (tokens.get_trusted_mock_issuer()?, tokens.get_valid_token()?);
    let mutations = match defect {
        TokenDefect::Audience(defect) => {
            let names = AudienceNames {
                server_audience: &valid.audience,
                endpoint: tokens.oauth.options.endpoint(),
                issuer: mock.issuer(),
                client_id: mock.get_server_client_id(),
                upstream_url: mock.upstream_url(),
                is_server_audience: &|name| tokens.oauth.is_server_audience(name, &valid.audience),
            };
            match mock.binds_tokens_by_application() {
                true => build_application_mutations(tokens, defect, names)?,
                false => build_audience_mutations(defect, &names),
            }
        }
        TokenDefect::Time(defect) => build_time_mutations(defect, get_unix_time()),
        TokenDefect::Issuer(defect) => build_issuer_mutations(defect, &mock.issuer()),
        TokenDefect::Kind(TokenTypeDefect::RefreshToken) if mock.binds_tokens_by_application() => {
            return Err(NoVerdict::not_applicable(
                "The provider does not validate its refresh tokens for a resource server",
            ));
        }
        TokenDefect::Kind(defect) => build_type_mutations(defect, &mock.issuer()),
        TokenDefect::Introspection(_) if !has_opaque_verifier && !mock.was_introspected(valid.token.value()) => {
            return Err(NoVerdict::not_applicable("The MCP server does not introspect tokens"));
        }
        TokenDefect::Introspection(IntrospectionDefect::NoActiveMember | IntrospectionDefect::ActiveButExpired)
            if !has_used_introspection(mock) =>
        {
            return Err(NoVerdict::not_applicable(
                "The MCP server validates tokens at a token-info endpoint, whose responses have no active field",
            ));
        }
        TokenDefect::Introspection(defect) => build_introspection_mutations(defect, get_unix_time()),
        TokenDefect::Signature(_) => Vec::new(),
    };
    if mutations.is_empty() {
        return Err(NoVerdict::not_applicable("No value of this kind differs from the valid token's"));
    }
    Ok(mutations)
}

fn issue_mutated_token(
    tokens: TokenContext<'_>,
    mutation: &Mutation,
    is_opaque: bool,
) -> Result<InvalidToken, NoVerdict> {
    let (mock, mut jwt) = (tokens.get_trusted_mock_issuer()?, tokens.build_valid_jwt()?);
    apply_mutation(mutation, mock, &mut jwt);
    let mut token = match is_opaque {
        true => issue_opaque_mock_token(mock, &jwt, mutation.introspection, &mutation.description),
        false => issue_mock_token(mock, &jwt, mutation.introspection, &mutation.description),
    };
    token.severity_if_accepted.take_if(|_| mutation.is_warning_only);
    Ok(InvalidToken { is_malformed: mutation.is_malformed, ..InvalidToken::from_token(token) })
}

fn apply_mutation(mutation: &Mutation, mock: &MockServices, jwt: &mut UnsignedJwt) {
    for edit in mutation.edits.iter().cloned() {
        match edit {
            Edit::SetClaim(name, value) => jwt.set_claim(name, value),
            Edit::RemoveClaim(name) => drop(jwt.claims.remove(name)),
            Edit::SetHeader(name, value) => drop(jwt.header.insert(name.into(), value)),
            Edit::RemoveHeader(name) => drop(jwt.header.remove(name)),
            Edit::SetExpiry(time) => jwt.set_expiry(time),
            Edit::SetAudience(audience) => mock.set_audience(jwt, audience),
            Edit::SetApplication(client_id) => mock.set_application(jwt, client_id),
        }
    }
}

fn build_id_token(tokens: TokenContext<'_>) -> Result<InvalidToken, NoVerdict> {
    let (mock, grant) = (tokens.get_trusted_mock_issuer()?, tokens.build_token_request()?.to_grant());
    let mut jwt = mock.build_id_token(&grant);
    jwt.set_claim("nonce", generate_random_string(9));
    // Where both kinds of token name the application, the absence of scopes may be all that distinguishes them.
    if !mock.binds_tokens_by_application() {
        mock.set_scopes(&mut jwt, &grant.scopes);
    }
    Ok(InvalidToken::from_token(parse_token(&mock.issue_id_token(&jwt), "an ID token", true)))
}

/// Builds the audience mutations for a provider whose tokens name an application instead of a resource.
fn build_application_mutations(
    tokens: TokenContext<'_>,
    defect: AudienceDefect,
    names: AudienceNames,
) -> Result<Vec<Mutation>, NoVerdict> {
    let (mock, valid_jwt) = (tokens.get_trusted_mock_issuer()?, tokens.build_valid_jwt()?);
    let mut other_jwt = valid_jwt.clone();
    mock.set_application(&mut other_jwt, OTHER_APPLICATION);
    let mut mutations = Vec::new();
    if defect == AudienceDefect::OtherService {
        mutations.push(Mutation::new(
            "a token that was issued to another application",
            [Edit::SetApplication(OTHER_APPLICATION)],
        ));
    }
    // A server may check any of the claims that name the application, unless `aud` in a JWT does.
    let audience = valid_jwt
        .claims
        .get("aud")
        .filter(|audience| !mock.is_opaque() && Some(*audience) != other_jwt.claims.get("aud"));
    if let Some(audience) =
        audience.and_then(|audience| extract_strings(audience).pop()).filter(|_| defect != AudienceDefect::ClientId)
    {
        mutations.extend(build_audience_mutations(defect, &AudienceNames { server_audience: &audience, ..names }));
    }
    if mutations.is_empty() {
        return Err(NoVerdict::not_applicable(format!(
            "Tokens of the provider {} name an application instead of a resource",
            mock.provider_name()
        )));
    }
    Ok(mutations)
}

fn has_used_introspection(mock: &MockServices) -> bool {
    mock.list_requests().iter().any(|request| request.handler == RequestHandler::Issuer(Endpoint::Introspection))
}
