//! The format of the files in `providers/`, which docs/providers.md describes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::scopes::{ListFormat, ScopeRules};
use crate::{mock::endpoint::Endpoint, model::Algorithm};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Profile {
    #[serde(skip)]
    pub name: &'static str,
    /// Patterns of the issuer URLs that select this profile, without a trailing slash.
    pub issuers: Vec<String>,
    /// A template of the issuer URL, for when only the provider's name or one of its `hosts` is known.
    pub default_issuer: Option<String>,
    pub hosts: Vec<String>,
    pub algorithm: Algorithm,
    pub access_token: TokenTemplate,
    pub id_token_claims: Map<String, Value>,
    pub opaque_token: Option<OpaqueFormat>,
    pub scopes: ScopeRules,
    pub audience: AudienceRules,
    pub token_response: TokenResponseRules,
    #[serde(rename = "shape")]
    pub shapes: Vec<TokenTemplate>,
    #[serde(rename = "endpoint")]
    pub endpoints: Vec<EndpointDefinition>,
}

impl Profile {
    pub fn find_definition(&self, kind: Endpoint) -> Option<&EndpointDefinition> {
        self.endpoints.iter().find(|definition| definition.kind == kind)
    }
}

/// An access token's format, or the changes that make another legal format from it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct TokenTemplate {
    pub description: String,
    pub opaque: Option<bool>,
    pub binds_by_application: Option<bool>,
    pub header: Map<String, Value>,
    pub claims: Map<String, Value>,
    pub remove: Vec<String>,
    pub scope_claims: Option<BTreeMap<String, ListFormat>>,
}

impl TokenTemplate {
    pub fn with_changes(mut self, changes: &TokenTemplate) -> TokenTemplate {
        self.opaque = changes.opaque.or(self.opaque);
        self.binds_by_application = changes.binds_by_application.or(self.binds_by_application);
        self.scope_claims = changes.scope_claims.clone().or(self.scope_claims);
        self.header.extend(changes.header.clone());
        self.claims.extend(changes.claims.clone());
        self.claims.retain(|name, _| !changes.remove.contains(name));
        self
    }

    pub fn list_scope_claims(&self) -> BTreeMap<String, ListFormat> {
        self.scope_claims.clone().unwrap_or_else(|| [("scope".to_owned(), ListFormat::String)].into())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpaqueFormat {
    pub prefix: String,
    /// The number of hexadecimal digits after `prefix`.
    pub length: usize,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AudienceRules {
    /// The request parameters that set the audience, in order of precedence.
    pub parameters: Vec<String>,
    pub default: Option<String>,
    /// No response of the provider shows an audience, so `--audience` cannot add one.
    pub is_ignored: bool,
}

impl Default for AudienceRules {
    fn default() -> AudienceRules {
        AudienceRules { parameters: vec!["resource".into(), "audience".into()], default: None, is_ignored: false }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct TokenResponseRules {
    pub fields: Map<String, Value>,
    pub omit: Vec<String>,
    /// The response is form-encoded unless the request accepts JSON.
    pub is_form_by_default: bool,
    pub error_status: Option<u16>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct EndpointDefinition {
    pub kind: Endpoint,
    /// The metadata publishes the first.
    pub urls: Vec<String>,
    /// The endpoint is also an ordinary API, so a request to it may be token passthrough.
    #[serde(default)]
    pub is_api: bool,
    #[serde(default)]
    pub required_headers: BTreeMap<String, String>,
    /// A token that was issued to another client than the caller gets `error`.
    #[serde(default)]
    pub requires_own_token: bool,
    #[serde(default)]
    pub headers: Map<String, Value>,
    #[serde(default)]
    pub body: Value,
    /// The claims that an introspection response does not contain.
    #[serde(default)]
    pub omit: Vec<String>,
    pub error: Option<ErrorResponse>,
    pub expired_error: Option<ErrorResponse>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ErrorResponse {
    pub status: u16,
    /// A string is sent as text, and any other value as JSON.
    pub body: Value,
}
