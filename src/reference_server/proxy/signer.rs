//! The proxy's signing and HMAC keys, generated at startup.

use aws_lc_rs::{
    hmac,
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::reference_server::random::generate_random_id;

pub struct Signer {
    key_id: String,
    key: EcdsaKeyPair,
    hmac_key: hmac::Key,
}

impl Default for Signer {
    fn default() -> Self {
        Self {
            key_id: generate_random_id(),
            key: EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).expect("P-256 keys can be generated"),
            hmac_key: hmac::Key::new(hmac::HMAC_SHA256, generate_random_id().as_bytes()),
        }
    }
}

impl Signer {
    pub fn sign_jwt(&self, media_type: &str, claims: &Value) -> String {
        let header = json!({ "alg": "ES256", "typ": media_type, "kid": self.key_id });
        let signing_input = [&header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature =
            self.key.sign(&SystemRandom::new(), signing_input.as_bytes()).expect("P-256 signing cannot fail");
        format!("{signing_input}.{}", URL_SAFE_NO_PAD.encode(signature))
    }

    pub fn build_jwks(&self) -> Value {
        // An uncompressed point is a marker byte and two coordinates.
        let (x, y) = self.key.public_key().as_ref()[1..].split_at(32);
        let [x, y] = [x, y].map(|coordinate| URL_SAFE_NO_PAD.encode(coordinate));
        json!({ "keys": [{ "kty": "EC", "crv": "P-256", "alg": "ES256", "kid": self.key_id, "x": x, "y": y }] })
    }

    /// Returns the base64url-encoded HMAC-SHA256 of `text`.
    pub fn compute_hmac(&self, text: &str) -> String {
        URL_SAFE_NO_PAD.encode(hmac::sign(&self.hmac_key, text.as_bytes()))
    }
}
