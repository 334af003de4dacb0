//! The kinds of endpoint that the mock issuer serves.

pub const TOKEN_EXCHANGE_GRANT: &str = "urn:ietf:params:oauth:grant-type:token-exchange";

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Endpoint {
    Metadata,
    Keys,
    /// The public keys as PEM, by key ID.
    PemKeys,
    Authorization,
    Token,
    Introspection,
    Registration,
    Revocation,
    Userinfo,
    /// A provider's own endpoint that describes the presented token or its user.
    TokenInfo,
    /// A fixed JSON document.
    Document,
}

impl Endpoint {
    /// Whether the response tells the caller if a token is active.
    pub fn validates_token(self) -> bool {
        matches!(self, Endpoint::Introspection | Endpoint::TokenInfo | Endpoint::Userinfo)
    }
}
