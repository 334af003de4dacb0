//! The token format and stub responses with which the mock services imitate a real provider.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::Display;

#[derive(Debug, Clone, Default)]
pub struct TokenFormat {
    pub algorithm: Algorithm,
    /// Issue random strings that require introspection, instead of JWTs.
    pub opaque: bool,
    pub scope_claim: ScopeClaim,
    /// Added to every token; these replace standard claims of the same name.
    pub extra_claims: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Display, ValueEnum, Serialize, Deserialize)]
#[value(rename_all = "verbatim")]
pub enum Algorithm {
    #[default]
    RS256,
    RS384,
    RS512,
    PS256,
    ES256,
    ES384,
    EdDSA,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ScopeClaim {
    /// `scope`, a space-separated string
    #[default]
    Scope,
    /// `scp`, a space-separated string, as Entra ID writes it
    Scp,
    /// `scp`, an array, as Okta writes it
    ScpArray,
}

/// A fixed response of the mock upstream, for servers that need a realistic response to continue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct StubResponse {
    /// Any host when absent.
    pub host: Option<String>,
    /// Any method when absent.
    pub method: Option<String>,
    /// The whole path, or a prefix followed by `*`.
    pub path: String,
    /// 200 when absent.
    pub status: Option<u16>,
    /// `application/json` when absent.
    pub content_type: Option<String>,
    #[serde(default)]
    pub body: String,
}
