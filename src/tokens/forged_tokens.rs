//! Builds tokens with forged signatures. They need no private key of the issuer, so they also work in audit mode.

use serde_json::{Value, json};

use super::{
    invalid_token::{InvalidToken, InvalidTokenSet},
    mutation::signature::{
        BaseToken, append_signature, build_altered_opaque_tokens, build_missing_signature_tokens,
        build_other_algorithm_token, build_unsigned_tokens, sign_with_untrusted_key,
    },
    token_context::TokenContext,
};
use crate::{
    jose::{SigningKey, UnsignedJwt, generate_random_string, get_unix_time, list_public_key_encodings},
    model::{Algorithm, SignatureDefect},
    verdict::NoVerdict,
};

pub async fn build_signature_tokens(
    tokens: TokenContext<'_>,
    defect: SignatureDefect,
) -> Result<InvalidTokenSet, NoVerdict> {
    let valid_token = tokens.get_valid_token().ok().map(|valid| valid.token.value());
    if let (SignatureDefect::AlteredClaims, Some(opaque)) =
        (defect, valid_token.filter(|valid_token| UnsignedJwt::parse(valid_token).is_none()))
    {
        return Ok(InvalidTokenSet { tokens: build_altered_opaque_tokens(opaque), requires_jwt_verifier: false });
    }
    let base_token = get_base_token(tokens, valid_token).await;
    let forged_tokens = match defect {
        SignatureDefect::Foreign => vec![
            sign_with_untrusted_key(
                &get_untrusted_key(tokens).await?,
                &base_token,
                &base_token.jwt,
                "an untrusted key's signature",
            ),
            build_other_algorithm_token(&base_token),
        ],
        SignatureDefect::Unsigned => build_unsigned_tokens(&base_token),
        SignatureDefect::Empty => build_missing_signature_tokens(&base_token),
        SignatureDefect::PublicKeyAsSecret => sign_with_public_key_as_secret(tokens, &base_token).await?,
        SignatureDefect::GuessableSecret => {
            let jwt = base_token.with_header("alg", "HS256");
            let sign_with_secret = |secret: &str| {
                InvalidToken::from_unissued(format!("HS256 keyed by {secret:?}"), &jwt.sign_hmac(secret.as_bytes()))
            };
            ["secret", "", "changeme", "your-secret-key", "your-256-bit-secret"].map(sign_with_secret).into()
        }
        SignatureDefect::UnknownKeyId => {
            let mut jwt = base_token.with_header("kid", get_untrusted_key(tokens).await?.key_id());
            let unknown_key_token = sign_with_untrusted_key(
                &get_untrusted_key(tokens).await?,
                &base_token,
                &jwt,
                "an untrusted key and an unknown kid",
            );
            jwt.header.remove("kid");
            vec![
                unknown_key_token,
                sign_with_untrusted_key(
                    &get_untrusted_key(tokens).await?,
                    &base_token,
                    &jwt,
                    "an untrusted key and no kid",
                ),
            ]
        }
        SignatureDefect::EmbeddedKey => {
            let key = get_untrusted_key(tokens).await?;
            let mut jwt = base_token.for_key(&key);
            jwt.header.insert("jwk".into(), key.jwk());
            vec![InvalidToken::from_unissued("a token that embeds its signing key in jwk", &jwt.sign(&key))]
        }
        SignatureDefect::LinkedKey => {
            let untrusted_issuer =
                tokens.oauth.mock.ok_or_else(|| tokens.build_mock_required_error())?.get_untrusted_issuer().await;
            let mut jwt = base_token.for_key(&untrusted_issuer.key);
            jwt.header.insert("jku".into(), untrusted_issuer.jwks_url.into());
            vec![InvalidToken::from_unissued(
                "a token whose jku points to an untrusted JWKS",
                &jwt.sign(&untrusted_issuer.key),
            )]
        }
        SignatureDefect::AlteredClaims => {
            tokens.get_valid_token()?;
            let alter_claim = |claim: &str, value: Value| {
                let mut jwt = base_token.jwt.clone();
                jwt.set_claim(claim, value);
                InvalidToken::from_unissued(
                    format!("the valid token with its {claim} altered"),
                    &append_signature(&jwt, &base_token.signature),
                )
            };
            vec![alter_claim("exp", json!(get_unix_time() + 30 * 86_400)), alter_claim("sub", json!("someone-else"))]
        }
    };
    Ok(InvalidTokenSet { tokens: forged_tokens, requires_jwt_verifier: true })
}

/// Returns `valid_token` if it is a JWT, or else a JWT built from the server's metadata.
async fn get_base_token(tokens: TokenContext<'_>, valid_token: Option<&str>) -> BaseToken {
    if let Some((jwt, (_, signature))) =
        valid_token.and_then(|valid_token| UnsignedJwt::parse(valid_token).zip(valid_token.rsplit_once('.')))
    {
        return BaseToken { jwt, signature: signature.into() };
    }
    let jwks = tokens.oauth.fetch_jwks().await.unwrap_or_default();
    let header = json!({"alg": "RS256", "typ": "at+jwt", "kid": jwks["keys"][0]["kid"].as_str().unwrap_or("1")});
    let claims = json!({
        "iss": tokens.oauth.discovery.issuers.first().map(|issuer| &issuer.name),
        "aud": tokens.oauth.discovery.resource().unwrap_or(tokens.oauth.options.public_url()),
        "sub": "mcp-authproof",
        "client_id": "mcp-authproof",
        "scope": tokens.oauth.scopes.join(" "),
        "iat": get_unix_time() - 60,
        "exp": get_unix_time() + 600,
    });
    let to_fields = |value: Value| serde_json::from_value(value).unwrap_or_default();
    BaseToken {
        jwt: UnsignedJwt { header: to_fields(header), claims: to_fields(claims) },
        signature: generate_random_string(256),
    }
}

/// Without mock services, generates a P-256 key: RSA key generation would take longer than the rest of the audit.
async fn get_untrusted_key(tokens: TokenContext<'_>) -> Result<SigningKey, NoVerdict> {
    if let Some(mock) = tokens.oauth.mock {
        return Ok(mock.get_untrusted_issuer().await.key);
    }
    let key = SigningKey::generate(Algorithm::ES256);
    key.map_err(|error| NoVerdict::inconclusive(error.to_string()))
}

async fn sign_with_public_key_as_secret(
    tokens: TokenContext<'_>,
    base_token: &BaseToken,
) -> Result<Vec<InvalidToken>, NoVerdict> {
    let keys = match tokens.get_trusted_mock_issuer() {
        Ok(mock) => vec![mock.signing_key().jwk()],
        Err(_) => tokens.oauth.fetch_jwks().await.and_then(|keys| keys["keys"].as_array().cloned()).unwrap_or_default(),
    };
    let key = keys.iter().find(|key| key.get("kid") == base_token.jwt.header.get("kid")).or(keys.first());
    let forms = key.map(list_public_key_encodings).filter(|forms| !forms.is_empty());
    let forms = forms.ok_or_else(|| NoVerdict::not_applicable("The issuer publishes no RSA or EC key"))?;
    let jwt = base_token.with_header("alg", "HS256");
    Ok(forms
        .iter()
        .map(|(form, secret)| {
            InvalidToken::from_unissued(format!("HS256 keyed by the public key as {form}"), &jwt.sign_hmac(secret))
        })
        .collect())
}
