//! The records that the mock issuer stores.

use std::time::Instant;

use serde_json::{Map, Value};

use crate::jose::{Grant, get_unix_time};

/// What a user authorized a client to do. Each authorization code and refresh token refers to one.
#[derive(Clone)]
pub struct UserAuthorization {
    pub client_id: String,
    pub grant: Grant,
    pub nonce: Option<String>,
}

pub struct AuthorizationCode {
    pub authorization: UserAuthorization,
    pub redirect_uri: String,
    pub challenge: Option<String>,
    pub issued_at: Instant,
}

/// How the introspection, token-info and userinfo endpoints respond for one token.
///
/// The last two have no `active` field, so they respond to `InactiveWithClaims` and `WithoutActive` with the
/// provider's error. Where their response has no expiry time, `Active` is the same as `Accurate`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IntrospectionBehavior {
    /// Active with the token's claims, regardless of `aud`, unless a numeric `exp` is past or `nbf` is in the future.
    Accurate,
    /// Active, regardless of `exp` and `nbf`.
    Active,
    /// `{"active": false}`
    Inactive,
    InactiveWithClaims,
    /// The claims, with no `active`.
    WithoutActive,
    /// This status, with an error body.
    Fails(u16),
    NotJson,
    Disconnects,
}

#[derive(Clone)]
pub struct TokenRecord {
    pub claims: Map<String, Value>,
    pub introspection: IntrospectionBehavior,
    pub is_id_token: bool,
}

impl TokenRecord {
    pub fn new(claims: Map<String, Value>, introspection: IntrospectionBehavior) -> TokenRecord {
        TokenRecord { claims, introspection, is_id_token: false }
    }

    pub fn is_expired(&self) -> bool {
        self.get_seconds_until("exp").is_some_and(|seconds| seconds <= 0.0)
    }

    pub fn is_active(&self) -> bool {
        match self.introspection {
            IntrospectionBehavior::Accurate => {
                !self.is_expired() && self.get_seconds_until("nbf").is_none_or(|seconds| seconds <= 0.0)
            }
            other => other == IntrospectionBehavior::Active,
        }
    }

    fn get_seconds_until(&self, claim: &str) -> Option<f64> {
        Some(self.claims.get(claim)?.as_f64()? - get_unix_time() as f64)
    }
}

#[derive(Clone)]
pub struct MockClient {
    pub id: String,
    pub authentication: ClientAuthentication,
    /// `None` for a static client, which may use any URI, because a proxy's callback is not known in advance.
    pub redirect_uris: Option<Vec<String>>,
}

#[derive(Clone, PartialEq)]
pub enum ClientAuthentication {
    None,
    Secret(String),
    /// Any secret is accepted, because an intercepted server uses its real credentials.
    Any,
}
