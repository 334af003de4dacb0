//! A provider's conventions for writing scopes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ListFormat {
    /// Space-separated.
    String,
    Array,
}

impl ListFormat {
    pub fn from_value(value: &Value) -> ListFormat {
        if value.is_array() { ListFormat::Array } else { ListFormat::String }
    }

    pub fn format_list(self, items: &[String]) -> Value {
        match self {
            ListFormat::String => items.join(" ").into(),
            ListFormat::Array => items.into(),
        }
    }
}

/// Returns the items of a space-separated string or of an array of strings.
pub fn parse_list(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => text.split_whitespace().map(String::from).collect(),
        Value::Array(items) => items.iter().filter_map(Value::as_str).map(String::from).collect(),
        _ => Vec::new(),
    }
}

/// The audience of a token whose scopes have the form `RESOURCE/NAME`.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ResourcePrefix {
    Uri,
    ApplicationId,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ScopeRules {
    /// Separates scopes in the token response, and is accepted in requests in addition to a space.
    separator: Option<char>,
    aliases: BTreeMap<String, String>,
    resource_prefix: Option<ResourcePrefix>,
}

impl ScopeRules {
    fn separator(&self) -> char {
        self.separator.unwrap_or(' ')
    }

    pub fn parse_parameter(&self, text: &str) -> Vec<String> {
        let names = text.split_whitespace().flat_map(|part| part.split_terminator(self.separator()));
        names.map(|name| self.resolve_alias(name).to_owned()).collect()
    }

    pub fn format_parameter(&self, scopes: &[String]) -> String {
        scopes.join(&self.separator().to_string())
    }

    /// Converts requested `scopes` to the names that a token contains.
    pub fn to_claim_values(&self, scopes: &[String]) -> Vec<String> {
        let convert = |scope| self.split_resource(scope).map_or(self.resolve_alias(scope), |(_, name)| name).to_owned();
        scopes.iter().map(String::as_str).map(convert).collect()
    }

    /// Returns the audience that the prefix of `scopes` names, if the provider has that convention.
    pub fn derive_audience(&self, scopes: &[String], client_id: &str) -> Option<String> {
        let resource = self.find_resource(scopes)?;
        Some(match self.resource_prefix? {
            ResourcePrefix::ApplicationId if resource.starts_with("api://") => self.derive_api_id(scopes, client_id),
            _ => resource.to_owned(),
        })
    }

    /// The GUID in a scope of the form `api://GUID/NAME`, or else `client_id`: one application is often both.
    pub fn derive_api_id(&self, scopes: &[String], client_id: &str) -> String {
        let is_guid = |name: &&str| name.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
        let name = self.find_resource(scopes).and_then(|resource| resource.strip_prefix("api://"));
        name.filter(is_guid).unwrap_or(client_id).to_owned()
    }

    fn find_resource<'a>(&self, scopes: &'a [String]) -> Option<&'a str> {
        scopes.iter().find_map(|scope| Some(self.split_resource(scope)?.0))
    }

    fn split_resource<'a>(&self, scope: &'a str) -> Option<(&'a str, &'a str)> {
        self.resource_prefix.and(scope.rsplit_once('/')).filter(|(resource, _)| resource.contains("://"))
    }

    fn resolve_alias<'a>(&'a self, scope: &'a str) -> &'a str {
        self.aliases.get(scope).map_or(scope, String::as_str)
    }
}
