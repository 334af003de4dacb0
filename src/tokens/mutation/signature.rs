//! Replaces a JWT's signature, or the header parameters that select its key.

use base64::prelude::*;
use serde_json::Value;

use crate::{
    jose::{SigningKey, UnsignedJwt, generate_random_string},
    tokens::invalid_token::InvalidToken,
};

/// The JWT from which forged tokens are derived.
pub struct BaseToken {
    pub jwt: UnsignedJwt,
    pub signature: String,
}

impl BaseToken {
    pub fn with_header(&self, name: &str, value: impl Into<Value>) -> UnsignedJwt {
        let mut jwt = self.jwt.clone();
        jwt.header.insert(name.into(), value.into());
        jwt
    }

    /// Returns a copy with the `alg` and `kid` of `key`.
    pub fn for_key(&self, key: &SigningKey) -> UnsignedJwt {
        let mut jwt = self.with_header("alg", key.algorithm().to_string());
        jwt.header.insert("kid".into(), key.key_id().into());
        jwt
    }
}

pub fn append_signature(jwt: &UnsignedJwt, signature: &str) -> String {
    format!("{}.{signature}", jwt.signing_input())
}

/// A verifier may skip signature verification for an algorithm that it does not support.
pub fn build_other_algorithm_token(base_token: &BaseToken) -> InvalidToken {
    let other_algorithm = if base_token.jwt.header.get("alg") == Some(&"ES256".into()) { "EdDSA" } else { "ES256" };
    let token = append_signature(&base_token.with_header("alg", other_algorithm), &generate_random_string(64));
    InvalidToken::from_unissued(format!("alg {other_algorithm} and a random signature"), &token).into_malformed()
}

pub fn build_unsigned_tokens(base_token: &BaseToken) -> Vec<InvalidToken> {
    let build_with_algorithm = |algorithm: &str| {
        InvalidToken::from_unissued(
            format!("alg {algorithm}"),
            &append_signature(&base_token.with_header("alg", algorithm), ""),
        )
    };
    let mut jwt_without_algorithm = base_token.jwt.clone();
    jwt_without_algorithm.header.remove("alg");
    let mut tokens: Vec<_> = ["none", "None", "NONE", "nOnE"].map(build_with_algorithm).into();
    tokens.push(
        InvalidToken::from_unissued("no alg and no signature", &append_signature(&jwt_without_algorithm, ""))
            .into_malformed(),
    );
    tokens
}

pub fn build_missing_signature_tokens(BaseToken { jwt, signature }: &BaseToken) -> Vec<InvalidToken> {
    vec![
        InvalidToken::from_unissued("an empty signature", &append_signature(jwt, "")).into_malformed(),
        InvalidToken::from_unissued("no signature part", &jwt.signing_input()).into_malformed(),
        InvalidToken::from_unissued(
            "a truncated signature",
            &append_signature(jwt, signature.get(..8).unwrap_or("AAAA")),
        )
        .into_malformed(),
        InvalidToken::from_unissued("a signature of zeros", &append_signature(jwt, &"A".repeat(signature.len()))),
    ]
}

pub fn build_altered_opaque_tokens(valid_token: &str) -> Vec<InvalidToken> {
    // The last base64 character may contain unused bits, so the second to last is changed.
    let index = valid_token.floor_char_boundary(valid_token.len().saturating_sub(2));
    let (start, end) = valid_token.split_at(index);
    let mut rest = end.chars();
    let replacement = if rest.next().is_some_and(|old| old.eq_ignore_ascii_case(&'a')) { 'b' } else { 'a' };
    vec![
        InvalidToken::from_unissued(
            "the valid token with one character changed",
            &format!("{start}{replacement}{}", rest.as_str()),
        ),
        InvalidToken::from_unissued(
            "a truncated copy of the valid token",
            &valid_token[..valid_token.floor_char_boundary(valid_token.len() * 3 / 4)],
        ),
    ]
}

pub fn sign_with_untrusted_key(
    key: &SigningKey,
    base_token: &BaseToken,
    jwt: &UnsignedJwt,
    description: &str,
) -> InvalidToken {
    let token = if jwt.header.get("alg") == Some(&key.algorithm().to_string().into()) {
        jwt.sign(key)
    } else {
        // A verifier cannot distinguish random bytes from another key's signature. The leading zeros keep the value
        // below an RSA modulus.
        let length = base64::decoded_len_estimate(base_token.signature.len()).min(1024);
        let length = BASE64_URL_SAFE_NO_PAD.decode(&base_token.signature).map_or(length, |bytes| bytes.len());
        append_signature(jwt, &format!("AAAA{}", generate_random_string(length.saturating_sub(3))))
    };
    InvalidToken::from_unissued(description, &token)
}
