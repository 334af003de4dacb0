//! What deriving further tokens from the valid token needs.

use serde_json::json;

use super::{
    oauth_context::OAuthContext,
    source::token_source::TokenSource,
    token::{TokenPurpose, TokenRequest, ValidToken, issue_mock_token},
};
use crate::{
    http::Token,
    jose::UnsignedJwt,
    mock::{IntrospectionBehavior, MockServices},
    verdict::NoVerdict,
};

#[derive(Clone, Copy)]
pub struct TokenContext<'a> {
    pub oauth: OAuthContext<'a>,
    pub source: &'a TokenSource,
    /// The error is the reason that a check that needs the valid token has no verdict.
    pub valid_token: &'a Result<ValidToken, NoVerdict>,
}

impl<'a> TokenContext<'a> {
    pub fn get_valid_token(&self) -> Result<&'a ValidToken, NoVerdict> {
        self.valid_token.as_ref().map_err(NoVerdict::clone)
    }

    /// Returns the mock services, if the MCP server accepts the mock issuer's tokens.
    pub fn get_trusted_mock_issuer(&self) -> Result<&'a MockServices, NoVerdict> {
        match self.source {
            TokenSource::MockIssuer(mock) => self.get_valid_token().map(|_| &**mock),
            _ => Err(self.build_mock_required_error()),
        }
    }

    /// Returns a hint on how to start a run that uses the mock issuer's tokens.
    pub fn get_mock_issuer_hint(&self) -> &'static str {
        match self.oauth.mock {
            // No option helps: the mock issuer is running, but the MCP server issues its own tokens.
            Some(_) => "",
            None => "Launch the server with `-- COMMAND`, or attach to it with --listen",
        }
    }

    pub fn build_mock_required_error(&self) -> NoVerdict {
        NoVerdict::not_tested(
            "The check needs a token that only the mock issuer can issue",
            self.get_mock_issuer_hint(),
        )
    }

    /// Builds a request for another token like the valid one.
    pub fn build_token_request(&self) -> Result<TokenRequest, NoVerdict> {
        let ValidToken { audience, scopes, .. } = self.get_valid_token()?;
        Ok(TokenRequest {
            purpose: TokenPurpose::Additional,
            ..TokenRequest::for_valid_token(audience, scopes.clone())
        })
    }

    /// Builds the header and claims of a new valid token.
    pub fn build_valid_jwt(&self) -> Result<UnsignedJwt, NoVerdict> {
        Ok(self.get_trusted_mock_issuer()?.build_jwt(&self.build_token_request()?.to_grant()))
    }

    pub fn issue_user_token(&self, description: &str, subject: &str) -> Result<Token, NoVerdict> {
        let mock = self.get_trusted_mock_issuer()?;
        self.issue_token(description, |jwt| mock.set_subject(jwt, subject))
    }

    /// Issues a token in which each claim that carries scopes is present and empty.
    pub fn issue_empty_scope_token(&self) -> Result<Token, NoVerdict> {
        let mock = self.get_trusted_mock_issuer()?;
        self.issue_token("an empty scope claim", |jwt| {
            let original_claims = jwt.claims.clone();
            mock.set_scopes(jwt, &[]);
            for (name, value) in original_claims {
                jwt.claims.entry(name).or_insert(if value.is_array() { json!([]) } else { json!("") });
            }
        })
    }

    /// Applies `edit` to a new valid token's header and claims, and has the mock issuer issue the result.
    pub fn issue_token(
        &self,
        description: impl Into<String>,
        edit: impl FnOnce(&mut UnsignedJwt),
    ) -> Result<Token, NoVerdict> {
        let (mock, mut jwt) = (self.get_trusted_mock_issuer()?, self.build_valid_jwt()?);
        edit(&mut jwt);
        Ok(issue_mock_token(mock, &jwt, IntrospectionBehavior::Accurate, description))
    }
}
