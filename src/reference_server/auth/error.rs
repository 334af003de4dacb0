//! The reasons for which the authorization check rejects a request.

#[derive(Debug, PartialEq)]
pub enum AuthError {
    /// The request has no credentials, or uses a scheme other than `Bearer`.
    MissingCredentials,
    MalformedCredentials,
    InvalidToken(&'static str),
    ExpiredToken,
    /// Contains the scopes to list in the challenge.
    InsufficientScope(Vec<&'static str>),
    IssuerUnavailable,
}

impl AuthError {
    pub fn is_invalid_token(&self) -> bool {
        matches!(self, Self::InvalidToken(_) | Self::ExpiredToken)
    }

    pub fn description(&self) -> &'static str {
        match self {
            Self::MissingCredentials => "Sign in first",
            Self::MalformedCredentials => "The Authorization header is malformed",
            Self::InvalidToken(reason) => reason,
            Self::ExpiredToken => "The token has expired",
            Self::InsufficientScope(_) => "The token lacks a scope",
            Self::IssuerUnavailable => "The token cannot be checked at the moment",
        }
    }
}

/// Returns `AuthError::InvalidToken` with `error_description` if `condition` is false.
pub fn require_token_condition(condition: bool, error_description: &'static str) -> Result<(), AuthError> {
    condition.then_some(()).ok_or(AuthError::InvalidToken(error_description))
}
