//! An unsigned JWT whose header and claims can be modified freely.

use aws_lc_rs::hmac;
use serde_json::{Map, Value};

use super::{
    encoding::{decode_base64url, encode_base64url},
    signing_key::SigningKey,
};

/// The subject, audience and scopes of a token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    pub subject: String,
    pub audience: String,
    pub scopes: Vec<String>,
}

/// A JWT's header and claims. Signing alters neither, so `alg` need not match the key.
#[derive(Debug, Clone, PartialEq)]
pub struct UnsignedJwt {
    pub header: Map<String, Value>,
    pub claims: Map<String, Value>,
}

impl UnsignedJwt {
    /// Reads a three-part JWT without checking its signature.
    pub fn parse(jwt: &str) -> Option<UnsignedJwt> {
        let decode_object = |part| serde_json::from_slice(&decode_base64url(part)?).ok();
        match jwt.splitn(4, '.').collect::<Vec<_>>()[..] {
            [header, claims, _] => Some(UnsignedJwt { header: decode_object(header)?, claims: decode_object(claims)? }),
            _ => None,
        }
    }

    /// The encoded header and claims, joined by a dot.
    pub fn signing_input(&self) -> String {
        [&self.header, &self.claims].map(|part| encode_base64url(Value::Object(part.clone()).to_string())).join(".")
    }

    pub fn sign(&self, key: &SigningKey) -> String {
        self.sign_with(|input| key.sign(input))
    }

    /// Signs with HMAC-SHA256 (HS256).
    pub fn sign_hmac(&self, secret: &[u8]) -> String {
        self.sign_with(|input| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), input))
    }

    fn sign_with<S: AsRef<[u8]>>(&self, sign: impl FnOnce(&[u8]) -> S) -> String {
        let input = self.signing_input();
        format!("{input}.{}", encode_base64url(sign(input.as_bytes())))
    }
}

/// The current time as a JWT NumericDate.
pub fn get_unix_time() -> i64 {
    jiff::Timestamp::now().as_second()
}
