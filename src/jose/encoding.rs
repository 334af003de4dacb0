//! Text encodings for keys, tokens and secrets.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

pub fn encode_base64url(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn decode_base64url(text: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(text).ok()
}

pub fn encode_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

/// Returns `byte_count` random bytes, encoded as base64url.
pub fn generate_random_string(byte_count: usize) -> String {
    encode_base64url(generate_random_bytes(byte_count))
}

pub fn generate_hex_string(digit_count: usize) -> String {
    hex::encode(generate_random_bytes(digit_count))[..digit_count].to_owned()
}

fn generate_random_bytes(byte_count: usize) -> Vec<u8> {
    let mut random = vec![0; byte_count];
    aws_lc_rs::rand::fill(&mut random).expect("the system has a source of randomness");
    random
}

/// The secret never starts with a dash, so a command line cannot parse it as an option.
pub fn generate_secret() -> String {
    format!("s{}", generate_random_string(32))
}

pub fn is_same_secret(actual: &str, expected: &str) -> bool {
    aws_lc_rs::constant_time::verify_slices_are_equal(actual.as_bytes(), expected.as_bytes()).is_ok()
}
