//! Tokens that the MCP server must reject.

use super::token::parse_token;
use crate::{http::Token, jose::generate_random_string, verdict::NoVerdict};

/// The host of untrusted issuers, audiences and origins. The `.invalid` domain never resolves.
pub const UNTRUSTED_HOST: &str = "elsewhere.invalid";

/// Exceeds any permitted clock leeway.
pub const BEYOND_LEEWAY_SECONDS: i64 = 15 * 60;

#[derive(Clone)]
pub struct InvalidToken {
    pub token: Token,
    /// Whether the token fails to parse in the format that it resembles.
    pub is_malformed: bool,
    /// A second defect of a token that the mock issuer did not issue. If set, only acceptance is conclusive.
    pub second_defect: Option<NoVerdict>,
}

pub struct InvalidTokenSet {
    pub tokens: Vec<InvalidToken>,
    /// Whether only a server that verifies the JWT itself can detect the defect.
    pub requires_jwt_verifier: bool,
}

impl InvalidToken {
    pub fn from_token(token: Token) -> Self {
        Self { token, is_malformed: false, second_defect: None }
    }

    /// Wraps a `value` that no issuer produced.
    pub fn from_unissued(description: impl Into<String>, value: &str) -> Self {
        Self::from_token(parse_token(value, description, false))
    }

    pub fn into_malformed(self) -> Self {
        Self { is_malformed: true, ..self }
    }
}

pub fn generate_random_token() -> Token {
    InvalidToken::from_unissued("a random token", &generate_random_string(24)).token
}

/// The client ID of an application other than the MCP server.
pub const OTHER_APPLICATION: &str = "0f3a0f3a-0000-4000-8000-00000000beef";
