//! Verifies signatures with an issuer's public keys, and encodes those keys.

use aws_lc_rs::{
    encoding::AsDer,
    signature::{self, ParsedPublicKey, RsaPublicKeyComponents, VerificationAlgorithm},
};
use jsonwebtoken::{Algorithm, DecodingKey, jwk::Jwk};
use serde::Deserialize;
use serde_json::Value;

use super::{
    encoding::{decode_base64url, encode_pem},
    jwt::UnsignedJwt,
};

/// Whether an asymmetric key in `jwks` verifies the signature of `jwt`. Claims and `kid` are ignored.
pub fn verify_signature(jwt: &str, jwks: &Value) -> bool {
    let algorithm = UnsignedJwt::parse(jwt).and_then(|parsed| Algorithm::deserialize(parsed.header.get("alg")?).ok());
    let (Some(algorithm), Some((message, signature))) = (algorithm, jwt.rsplit_once('.')) else { return false };
    (jwks["keys"].as_array().into_iter().flatten())
        .filter(|jwk| jwk["kty"] != "oct")
        .filter_map(|jwk| DecodingKey::from_jwk(&Jwk::deserialize(jwk).ok()?).ok())
        .filter(|key| key.family() == algorithm.family())
        .any(|key| jsonwebtoken::crypto::verify(signature, message.as_bytes(), &key, algorithm).unwrap_or(false))
}

/// Returns the named encodings of `jwk` that a verifier with algorithm confusion might use as an HMAC secret.
pub fn list_public_key_encodings(jwk: &Value) -> Vec<(&'static str, Vec<u8>)> {
    let mut encodings = Vec::new();
    if let Some(der) = encode_public_der(jwk) {
        let pem = encode_pem("PUBLIC KEY", &der);
        let trimmed = pem.trim_end().into();
        encodings.extend([("PEM", pem.into_bytes()), ("PEM without its last newline", trimmed), ("DER", der)]);
    }
    encodings.push(("JWK", jwk.to_string().into_bytes()));
    encodings
}

/// The key as a SubjectPublicKeyInfo.
fn encode_public_der(jwk: &Value) -> Option<Vec<u8>> {
    let decode_field = |name: &str| decode_base64url(jwk[name].as_str()?.trim_end_matches('='));
    let build_point = || Some([vec![4], decode_field("x")?, decode_field("y")?].concat());
    let encode_curve_key =
        |curve: &'static dyn VerificationAlgorithm, bytes| ParsedPublicKey::new(curve, bytes).ok()?.as_der().ok();
    let der = match (jwk["kty"].as_str()?, jwk["crv"].as_str()) {
        ("RSA", _) => {
            // Some issuers publish the modulus with a sign byte.
            let n = decode_field("n")?.into_iter().skip_while(|&byte| byte == 0).collect();
            RsaPublicKeyComponents { n, e: decode_field("e")? }.as_der().ok()
        }
        ("EC", Some("P-256")) => encode_curve_key(&signature::ECDSA_P256_SHA256_FIXED, build_point()?),
        ("EC", Some("P-384")) => encode_curve_key(&signature::ECDSA_P384_SHA384_FIXED, build_point()?),
        ("EC", Some("P-521")) => encode_curve_key(&signature::ECDSA_P521_SHA512_FIXED, build_point()?),
        ("OKP", Some("Ed25519")) => encode_curve_key(&signature::ED25519, decode_field("x")?),
        _ => None,
    };
    Some(der?.as_ref().to_vec())
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;
    use serde_json::{Map, json};

    use super::*;
    use crate::{
        jose::{encoding::encode_base64url, signing_key::SigningKey},
        model,
    };

    fn build_jwt(algorithm: &str) -> UnsignedJwt {
        UnsignedJwt { header: Map::from_iter([("alg".into(), algorithm.into())]), claims: Map::new() }
    }

    #[test]
    fn public_key_verifies_signature_for_every_algorithm() {
        let other_key = SigningKey::generate(model::Algorithm::ES256).unwrap();
        for &algorithm in model::Algorithm::value_variants() {
            let key = SigningKey::generate(algorithm).unwrap();
            let jwt = build_jwt(&algorithm.to_string()).sign(&key);
            assert!(verify_signature(&jwt, &json!({"keys": [7, other_key.jwk(), key.jwk()]})), "{algorithm}");
            assert!(!verify_signature(&jwt, &other_key.jwks()), "{algorithm}");
            assert!(!verify_signature(&jwt.replacen(".e30.", ".eyJhIjoxfQ.", 1), &key.jwks()), "{algorithm}");
            assert_eq!(list_public_key_encodings(&key.jwk())[0].1, key.public_pem().as_bytes(), "{algorithm}");
        }
    }

    #[test]
    fn shared_secrets_and_missing_signatures_never_verify() {
        let key = SigningKey::generate(model::Algorithm::ES256).unwrap();
        for (_, secret) in list_public_key_encodings(&key.jwk()) {
            let jwt = build_jwt("HS256").sign_hmac(&secret);
            assert!(!verify_signature(
                &jwt,
                &json!({"keys": [key.jwk(), {"kty": "oct", "k": encode_base64url(&secret)}]})
            ));
            let (message, signature) = jwt.rsplit_once('.').unwrap();
            let hmac_key = DecodingKey::from_secret(&secret).unwrap();
            assert!(jsonwebtoken::crypto::verify(signature, message.as_bytes(), &hmac_key, Algorithm::HS256).unwrap());
        }
        assert!(!verify_signature(&format!("{}.", build_jwt("none").signing_input()), &key.jwks()));
    }

    #[test]
    fn invalid_jwk_has_only_json_encoding() {
        for jwk in [
            json!(null),
            json!({"kty": "RSA", "n": "", "e": ""}),
            json!({"kty": "EC", "crv": "P-256", "x": "AA", "y": "AA"}),
        ] {
            assert_eq!(list_public_key_encodings(&jwk), [("JWK", jwk.to_string().into_bytes())]);
            assert!(!verify_signature(&format!("{}.AA", build_jwt("RS256").signing_input()), &json!({"keys": [jwk]})));
        }
    }
}
