//! Verifies a JWT's header and signature against the issuer's keys.

use aws_lc_rs::{encoding::AsDer, rsa::PublicKeyComponents};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use jsonwebtoken::{
    Algorithm, DecodingKey, DecodingKeyKind,
    jwk::{Jwk, JwkSet},
};
use serde_json::Value;
use url::Url;

use super::error::{AuthError, require_token_condition};
use crate::reference_server::{
    behaviors::{TokenFault::*, Variant},
    server::{ServerState, fetch_json},
};

struct Jwt<'a> {
    header: Value,
    claims: Value,
    signing_input: &'a str,
    signature: &'a str,
}

impl<'a> Jwt<'a> {
    fn parse(token: &'a str) -> Option<Self> {
        let decode_object = |part| {
            serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok().filter(|json: &Value| json.is_object())
        };
        let (signing_input, signature) = token.rsplit_once('.')?;
        let (header, claims) = signing_input.split_once('.')?;
        Some(Self { header: decode_object(header)?, claims: decode_object(claims)?, signing_input, signature })
    }

    fn header(&self, name: &str) -> &str {
        self.header[name].as_str().unwrap_or_default()
    }

    fn is_signed_by(&self, key: &DecodingKey) -> bool {
        let algorithm = self.header("alg").parse::<Algorithm>().ok();
        algorithm.filter(|algorithm| key.family().algorithms().contains(algorithm)).is_some_and(|algorithm| {
            jsonwebtoken::crypto::verify(self.signature, self.signing_input.as_bytes(), key, algorithm).unwrap_or(false)
        })
    }

    fn find_key(&self, keys: &JwkSet) -> Option<DecodingKey> {
        DecodingKey::from_jwk(keys.find(self.header("kid"))?).ok()
    }
}

pub async fn verify_access_token(server: &ServerState, token: &str) -> Result<Value, AuthError> {
    let behaviors = &server.behaviors;
    let mut jwt = verify_signature(server, token).await?;
    require_token_condition(
        jwt.header.get("crit").is_none() || behaviors.has(CritIgnored),
        "The token has an unknown critical header",
    )?;
    let is_access_token = match jwt.header("typ").to_lowercase().as_str() {
        "at+jwt" | "application/at+jwt" => !behaviors.has(Variant::PlainJwtOnly),
        "jwt" | "" => behaviors.has(Variant::PlainJwt) || behaviors.has(ProfileUnchecked),
        _ => behaviors.has(TypIgnored),
    };
    let checks_token_use = behaviors.has(Variant::TokenUseClaim) && !behaviors.has(TokenUseIgnored);
    require_token_condition(
        is_access_token && (!checks_token_use || jwt.claims["token_use"] == "access"),
        "The token is not an access token",
    )?;
    if behaviors.has(KeysFromTokenIssuer) && fetch_token_issuer_key(server, &jwt).await.is_some() {
        jwt.claims["iss"] = server.config.issuer.as_str().into();
    }
    Ok(jwt.claims)
}

pub fn decode_unverified_claims(token: &str) -> Option<Value> {
    Jwt::parse(token).map(|jwt| jwt.claims)
}

pub async fn is_id_token(server: &ServerState, token: &str) -> bool {
    verify_signature(server, token).await.is_ok_and(|jwt| jwt.claims.get("nonce").is_some())
}

async fn verify_signature<'a>(server: &ServerState, token: &'a str) -> Result<Jwt<'a>, AuthError> {
    let jwt = Jwt::parse(token).ok_or(AuthError::InvalidToken("The token is not a JWT"))?;
    let fetch_keys =
        || async { fetch_json(server.http.get(&server.config.jwks_uri)).await.ok_or(AuthError::IssuerUnavailable) };
    let key = jwt.find_key(server.issuer_keys.get_or_try_init(fetch_keys).await?);

    let algorithm = jwt.header("alg");
    let is_asymmetric = algorithm.parse::<Algorithm>().is_ok() && !algorithm.starts_with("HS");
    let is_accepted = key.as_ref().is_some_and(|key| jwt.is_signed_by(key))
        || server.behaviors.is_any_triggered([
            (NoSignatureCheck, true),
            (AlgNone, algorithm == "none"),
            (AlgNoneOtherCase, algorithm != "none" && algorithm.eq_ignore_ascii_case("none")),
            (EmptySignatureAccepted, is_asymmetric && jwt.signature.is_empty()),
            (UnknownKeyAccepted, is_asymmetric && key.is_none()),
        ])
        || get_untrusted_key(server, &jwt, key.as_ref()).await.is_some_and(|key| jwt.is_signed_by(&key));
    require_token_condition(is_accepted, "The signature does not verify")?;
    Ok(jwt)
}

/// Returns the attacker-controlled key that an enabled fault also verifies signatures with.
async fn get_untrusted_key(
    server: &ServerState,
    jwt: &Jwt<'_>,
    issuer_key: Option<&DecodingKey>,
) -> Option<DecodingKey> {
    let behaviors = &server.behaviors;
    if behaviors.has(PublicKeyAsSecret) {
        DecodingKey::from_secret(encode_rsa_pem(issuer_key?)?.as_bytes()).ok()
    } else if behaviors.has(DevelopmentSecret) {
        DecodingKey::from_secret(b"secret").ok()
    } else if behaviors.has(EmbeddedKeyTrusted) {
        DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(jwt.header["jwk"].clone()).ok()?).ok()
    } else if behaviors.has(LinkedKeyTrusted) {
        jwt.find_key(&fetch_from_issuer_host(server, jwt.header("jku")).await?)
    } else if behaviors.has(KeysFromTokenIssuer) {
        fetch_token_issuer_key(server, jwt).await
    } else {
        None
    }
}

async fn fetch_token_issuer_key(server: &ServerState, jwt: &Jwt<'_>) -> Option<DecodingKey> {
    let discovery_url = format!("{}/.well-known/openid-configuration", jwt.claims["iss"].as_str()?);
    let metadata: Value = fetch_from_issuer_host(server, &discovery_url).await?;
    jwt.find_key(&fetch_from_issuer_host(server, metadata["jwks_uri"].as_str()?).await?)
}

/// Fetches `url` only if it is on the issuer's host, so that no fault lets a token cause requests to other hosts.
async fn fetch_from_issuer_host<T: serde::de::DeserializeOwned>(server: &ServerState, url: &str) -> Option<T> {
    let issuer = Url::parse(&server.config.issuer).ok()?;
    let url = Url::parse(url).ok().filter(|url| url.host() == issuer.host())?;
    fetch_json(server.http.get(url)).await
}

/// Encodes an RSA public key as the contents of a PEM file.
fn encode_rsa_pem(key: &DecodingKey) -> Option<String> {
    let DecodingKeyKind::RsaModulusExponent { n, e } = key.kind() else { return None };
    let der = PublicKeyComponents { n, e }.as_der().ok()?;
    let lines: Vec<_> = der.as_ref().chunks(48).map(|line| STANDARD.encode(line)).collect();
    Some(format!("-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n", lines.join("\n")))
}
