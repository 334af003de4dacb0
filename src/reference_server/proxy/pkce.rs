//! PKCE (RFC 7636).

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use super::error::{INVALID_REQUEST, OAuthError};
use crate::reference_server::{
    behaviors::{BehaviorSet, IssuerFault::*},
    request::Request,
};

#[derive(Clone)]
pub enum CodeChallenge {
    Hashed(String),
    Plain(String),
    Absent,
}

impl CodeChallenge {
    pub fn from_request(behaviors: &BehaviorSet, request: &Request) -> Result<Self, OAuthError> {
        let Some(challenge) = request.get_query_parameter("code_challenge").filter(|challenge| !challenge.is_empty())
        else {
            return behaviors
                .has(PkceOptional)
                .then_some(Self::Absent)
                .ok_or(OAuthError(INVALID_REQUEST, "PKCE is required"));
        };
        match request.get_query_parameter("code_challenge_method").as_deref() {
            Some("S256") => Ok(Self::Hashed(challenge)),
            Some("plain") | None if behaviors.has(PlainPkce) => Ok(Self::Plain(challenge)),
            _ if behaviors.has(UnknownMethodAsPlain) => Ok(Self::Plain(challenge)),
            _ => Err(OAuthError(INVALID_REQUEST, "The code_challenge_method is not supported")),
        }
    }

    pub fn matches_verifier(&self, behaviors: &BehaviorSet, verifier: &str) -> bool {
        let padding = if behaviors.has(PaddedPkceHash) { "=" } else { "" };
        let is_match = match self {
            Self::Hashed(challenge) => {
                *challenge == compute_s256(verifier) + padding
                    || (challenge == verifier && behaviors.has(ChallengeAsVerifier))
            }
            Self::Plain(challenge) => challenge == verifier,
            Self::Absent => true,
        };
        is_match || behaviors.is_any_triggered([(VerifierUnchecked, true), (VerifierOptional, verifier.is_empty())])
    }
}

pub fn compute_s256(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))
}
