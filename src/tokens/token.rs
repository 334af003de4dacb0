//! Token requests, and the conversion of token strings to `Token`.

use serde_json::Value;

use crate::{
    http::{HttpResponse, Token, extract_strings},
    jose::{Grant, UnsignedJwt},
    mock::{IntrospectionBehavior, MockServices},
    model::TokenView,
};

pub const FIRST_USER: &str = "first-user";

pub const SECOND_USER: &str = "second-user";

/// The properties of a token to acquire.
#[derive(Clone)]
pub struct TokenRequest {
    pub description: String,
    pub subject: &'static str,
    pub audience: String,
    pub scopes: Vec<String>,
    pub purpose: TokenPurpose,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TokenPurpose {
    /// A candidate for the run's valid token. Parameters that the tool inferred may be dropped to get one.
    Initial,
    /// Another token for the valid token's audience.
    Additional,
    OtherResource,
}

pub struct AcquiredToken {
    pub token: Token,
    /// The granted scopes, if they can be determined.
    pub scopes: Option<Vec<String>>,
}

impl TokenRequest {
    pub fn for_valid_token(audience: &str, scopes: Vec<String>) -> Self {
        Self {
            description: "a valid token".into(),
            subject: FIRST_USER,
            audience: audience.into(),
            scopes,
            purpose: TokenPurpose::Initial,
        }
    }

    /// Returns the requested scopes, or `None` if there are none, in which case the issuer grants its default.
    pub fn get_explicit_scopes(&self) -> Option<Vec<String>> {
        Some(self.scopes.clone()).filter(|scopes| !scopes.is_empty())
    }

    pub fn to_grant(&self) -> Grant {
        Grant { subject: self.subject.into(), audience: self.audience.clone(), scopes: self.scopes.clone() }
    }
}

/// The token that the MCP server accepted, and what it was requested for.
#[derive(Clone)]
pub struct ValidToken {
    pub token: Token,
    pub audience: String,
    pub scopes: Vec<String>,
}

/// Wraps `value` in a `Token`, with its decoded header and claims if it is a JWT.
pub fn parse_token(value: &str, description: impl Into<String>, is_issued: bool) -> Token {
    let (header, claims) = UnsignedJwt::parse(value).map(|jwt| (jwt.header.into(), jwt.claims.into())).unzip();
    Token::new(value, TokenView { description: description.into(), header, claims }, is_issued)
}

/// Issues `jwt` with the mock issuer. The token's view includes the claims even if the token is opaque.
pub fn issue_mock_token(
    mock: &MockServices,
    jwt: &UnsignedJwt,
    behavior: IntrospectionBehavior,
    description: impl Into<String>,
) -> Token {
    let header = (!mock.is_opaque()).then(|| jwt.header.clone().into());
    let view = TokenView { description: description.into(), header, claims: Some(jwt.claims.clone().into()) };
    Token::new(&mock.issue_token(jwt, behavior), view, true)
}

/// Returns the scopes in the `scope` and `scp` claims.
pub fn get_claimed_scopes(claims: &Value) -> Vec<String> {
    let lists = ["scope", "scp"].iter().flat_map(|claim| extract_strings(&claims[claim]));
    lists.flat_map(|list| list.split_whitespace().map(String::from).collect::<Vec<_>>()).collect()
}

/// Appends the `additional_scopes` that are not yet in `scopes`, and returns whether any were added.
pub fn extend_scopes(scopes: &mut Vec<String>, additional_scopes: impl IntoIterator<Item = String>) -> bool {
    /// More scopes would not fit in a header.
    const MAX_SCOPES: usize = 100;
    let initial_count = scopes.len();
    for scope in additional_scopes {
        if scopes.len() < MAX_SCOPES && !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
    scopes.len() > initial_count
}

impl HttpResponse {
    pub fn get_access_token(&self) -> Option<Token> {
        let body = self.json();
        let value = body["access_token"].as_str().filter(|value| self.is_success() && !value.is_empty())?;
        Some(parse_token(value, "a token from the code flow", true))
    }

    pub fn get_refresh_token(&self) -> Option<String> {
        self.json()["refresh_token"].as_str().filter(|value| !value.is_empty()).map(String::from)
    }
}

/// Like `issue_mock_token`, but the token is opaque whatever the configured format.
pub fn issue_opaque_mock_token(
    mock: &MockServices,
    jwt: &UnsignedJwt,
    behavior: IntrospectionBehavior,
    description: &str,
) -> Token {
    let view = TokenView {
        description: format!("{description} (opaque)"),
        header: None,
        claims: Some(jwt.claims.clone().into()),
    };
    Token::new(&mock.issue_opaque_token(jwt, behavior), view, true)
}
