//! JWTs, signing keys and public keys.

mod encoding;
mod jwt;
mod key_set;
mod public_key;
mod signing_key;

pub use encoding::{
    encode_base64url, encode_pem, generate_hex_string, generate_random_string, generate_secret, is_same_secret,
};
pub use jwt::{Grant, UnsignedJwt, get_unix_time};
pub use key_set::KeySet;
pub use public_key::{list_public_key_encodings, verify_signature};
pub use signing_key::{KeyError, KeyKind, PendingKey, SigningKey};
