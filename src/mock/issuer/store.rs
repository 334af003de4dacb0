//! The mock issuer's in-memory state, with a size limit.

use std::collections::{BTreeSet, HashMap, HashSet};

use aws_lc_rs::digest;
use http::StatusCode;

use super::{
    records::{AuthorizationCode, MockClient, TokenRecord, UserAuthorization},
    request::{IssuerRequest, OAuthError},
};
use crate::jose::generate_secret;

/// Enough for some thousands of registrations, authorizations and token requests.
const MAX_STORE_BYTES: usize = 16 << 20;
/// The estimated memory cost of a request in addition to its own size.
const REQUEST_OVERHEAD_BYTES: usize = 4096;
/// Request data is copied into a grant, a token's claims, the token and the lists of issued tokens.
const COPIES_PER_REQUEST: usize = 4;
const MAX_INTROSPECTED_TOKENS: usize = 100_000;

/// An access or refresh token that the token endpoint issued to a client.
#[derive(Clone, PartialEq, Eq)]
pub struct UpstreamToken {
    pub value: String,
    pub grant_type: String,
    /// Absent for client credentials.
    pub subject: Option<String>,
}

#[derive(Default)]
pub struct IssuerStore {
    pub tokens: HashMap<String, TokenRecord>,
    pub clients: HashMap<String, MockClient>,
    pub codes: HashMap<String, AuthorizationCode>,
    pub refresh_tokens: HashMap<String, UserAuthorization>,
    pub issued_tokens: Vec<UpstreamToken>,
    pub secrets: BTreeSet<String>,
    introspected: HashSet<Vec<u8>>,
    used_bytes: usize,
}

impl IssuerStore {
    /// Reserves memory for the data that `request` adds. Nothing is evicted, as an evicted secret would not be masked.
    pub fn reserve_memory(&mut self, request: &IssuerRequest) -> Result<(), OAuthError> {
        let used_bytes = self.used_bytes + REQUEST_OVERHEAD_BYTES + COPIES_PER_REQUEST * request.size_bytes;
        if used_bytes > MAX_STORE_BYTES {
            let reason = "the mock issuer's token store is full; restart the mock services";
            return Err(OAuthError::new("temporarily_unavailable", reason).with_status(StatusCode::SERVICE_UNAVAILABLE));
        }
        self.used_bytes = used_bytes;
        Ok(())
    }

    pub fn create_secret(&mut self) -> String {
        let secret = generate_secret();
        self.secrets.insert(secret.clone());
        secret
    }

    pub fn record_introspection(&mut self, token: &str) {
        if self.introspected.len() < MAX_INTROSPECTED_TOKENS {
            self.introspected.insert(hash_token(token));
        }
    }

    pub fn was_introspected(&self, token: &str) -> bool {
        self.introspected.contains(&hash_token(token))
    }
}

fn hash_token(token: &str) -> Vec<u8> {
    digest::digest(&digest::SHA256, token.as_bytes()).as_ref().to_vec()
}
