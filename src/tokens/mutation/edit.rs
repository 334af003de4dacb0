//! The description of an invalid token, as changes to a valid token's header and claims.

use serde_json::Value;

use crate::{
    jose::{UnsignedJwt, get_unix_time},
    mock::IntrospectionBehavior,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    SetClaim(&'static str, Value),
    RemoveClaim(&'static str),
    SetHeader(&'static str, Value),
    RemoveHeader(&'static str),
    SetExpiry(i64),
    /// Sets `aud`, and each claim that the provider copies it to.
    SetAudience(Value),
    /// Makes the token one that was issued to another client, in each claim that the provider uses for that.
    SetApplication(&'static str),
}

pub struct Mutation {
    pub description: String,
    pub edits: Vec<Edit>,
    pub introspection: IntrospectionBehavior,
    /// Whether the token fails to parse in the format that it resembles.
    pub is_malformed: bool,
    /// Whether accepting the token shows no access.
    pub is_warning_only: bool,
}

impl Mutation {
    pub fn new(description: impl Into<String>, edits: impl Into<Vec<Edit>>) -> Self {
        let introspection = IntrospectionBehavior::Accurate;
        Self {
            description: description.into(),
            edits: edits.into(),
            introspection,
            is_malformed: false,
            is_warning_only: false,
        }
    }

    /// For a defect that a real issuer's introspection response would never confirm or expose.
    pub fn new_inactive(description: impl Into<String>, edits: impl Into<Vec<Edit>>) -> Self {
        Self { introspection: IntrospectionBehavior::Inactive, ..Self::new(description, edits) }
    }

    pub fn into_malformed(self) -> Self {
        Self { is_malformed: true, ..self }
    }
}

impl UnsignedJwt {
    pub fn set_claim(&mut self, claim: &str, value: impl Into<Value>) {
        self.claims.insert(claim.into(), value.into());
    }

    /// Sets `exp` to `time`, and `iat` to an earlier time so that the claims stay consistent.
    pub fn set_expiry(&mut self, time: i64) {
        self.set_claim("iat", time.min(get_unix_time()) - 60);
        self.set_claim("exp", time);
    }
}
