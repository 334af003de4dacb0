//! Responses to invalid tokens and to requests without a token.

use crate::{
    http::{HttpResponse, Token},
    mcp::ResponseClass,
    target::target_operation::TargetOperation,
    verdict::NoVerdict,
};

#[derive(Clone)]
pub struct TokenAttempt {
    pub operation: TargetOperation,
    pub response: HttpResponse,
    pub is_malformed: bool,
}

impl TokenAttempt {
    pub fn classify_response(&self) -> ResponseClass {
        self.operation.classify_response(&self.response)
    }
}

pub struct TokenAttempts {
    pub primary_attempts: Vec<TokenAttempt>,
    /// The attempts with the first invalid token at the secondary operations.
    pub secondary_attempts: Vec<TokenAttempt>,
    /// The reason that a rejection would not show compliance with the requirement.
    pub not_applicable_reason: Option<NoVerdict>,
    pub has_second_defect: bool,
}

impl TokenAttempts {
    pub fn first_token(&self) -> Option<&Token> {
        self.primary_attempts.first()?.response.request.token()
    }
}

pub struct RejectionResponses {
    /// The responses of the primary operations to requests without a token.
    pub unauthenticated: Vec<HttpResponse>,
    /// Attempts with a random token and with a signature by an untrusted key, which can be sent to any server.
    pub unverifiable_tokens: Vec<TokenAttempt>,
    /// Attempts with an expired token and with an other-audience token, if those are available.
    pub invalid_claim_tokens: Vec<TokenAttempt>,
    /// The responses to GET and DELETE outside a session.
    pub get_and_delete: Vec<HttpResponse>,
    pub malformed_headers: Vec<TokenAttempt>,
    pub other_schemes: Vec<TokenAttempt>,
}

impl RejectionResponses {
    pub fn iter_invalid_token_attempts(&self) -> impl Iterator<Item = &TokenAttempt> {
        self.unverifiable_tokens.iter().chain(&self.invalid_claim_tokens)
    }

    pub fn iter_responses(&self) -> impl Iterator<Item = &HttpResponse> {
        let attempts = self.iter_invalid_token_attempts().chain(&self.malformed_headers).chain(&self.other_schemes);
        self.unauthenticated.iter().chain(attempts.map(|attempt| &attempt.response)).chain(&self.get_and_delete)
    }

    pub fn iter_unauthorized_responses(&self) -> impl Iterator<Item = &HttpResponse> {
        self.iter_responses().filter(|response| response.has_status(401) && !response.is_inconclusive())
    }
}

/// Responses to one HTTP method in a live session: with no token, with invalid tokens, then with the valid token.
pub struct MethodResponses {
    pub unauthorized_responses: Vec<HttpResponse>,
    /// `None` if the server sent no response headers within `STREAM_HEADER_TIMEOUT`.
    pub control: Option<HttpResponse>,
}

pub struct SessionMethodResults {
    pub get: MethodResponses,
    pub delete: MethodResponses,
    pub response_after_delete: HttpResponse,
}

/// Responses to GET and DELETE outside any session, with no token and with invalid tokens.
pub struct SessionlessResponses(pub Vec<HttpResponse>);
