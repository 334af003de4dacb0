//! Protected resource metadata from each URL that clients try, and authorization server metadata.

use serde_json::Value;

use crate::{
    http::{FetchResult, HttpResponse, extract_strings},
    syntax::uri::{RawUri, UriMatch},
};

pub const CLIENT_METADATA_SUPPORTED_FIELD: &str = "client_id_metadata_document_supported";
pub const MAX_ISSUERS: usize = 10;
const MAX_METADATA_URLS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MetadataSource {
    Challenge,
    Path,
    Root,
}

/// The result of requesting protected resource metadata from one URL.
#[derive(Clone)]
pub struct ResourceMetadata {
    pub source: MetadataSource,
    pub fetched: FetchResult,
    /// Null unless the response is protected resource metadata.
    pub json: Value,
}

/// One entry of `authorization_servers`.
#[derive(Clone)]
pub struct IssuerMetadata {
    pub name: String,
    /// In the order that clients try, RFC 8414's URL first.
    pub attempts: Vec<FetchResult>,
    /// The index in `attempts` of the first response that contains metadata.
    pub metadata_index: Option<usize>,
    /// Null if none was found.
    pub metadata: Value,
}

#[derive(Default)]
pub struct Discovery {
    /// In the order that clients try.
    pub documents: Vec<ResourceMetadata>,
    /// The first `MAX_ISSUERS` entries of `authorization_servers` or, without any document, the server's own origin.
    pub issuers: Vec<IssuerMetadata>,
}

pub fn parse_json_with_any_field(response: &HttpResponse, identifying_fields: &[&str]) -> Value {
    let json = if response.is_success() { response.json() } else { Value::Null };
    if identifying_fields.iter().any(|field| json.get(field).is_some()) { json } else { Value::Null }
}

impl ResourceMetadata {
    pub fn from_fetch_result(source: MetadataSource, fetched: FetchResult) -> Self {
        Self {
            source,
            json: parse_json_with_any_field(&fetched.response, &["resource", "authorization_servers"]),
            fetched,
        }
    }

    pub fn is_found(&self) -> bool {
        !self.json.is_null()
    }

    pub fn response(&self) -> &HttpResponse {
        &self.fetched.response
    }

    pub fn resource(&self) -> Option<&str> {
        self.json["resource"].as_str()
    }

    /// Describes why the response is not protected resource metadata.
    pub fn format_error(&self) -> String {
        let response = self.response();
        let detail = match response.status {
            Some(401 | 403) => ", so the URL requires authentication",
            _ if response.is_redirect() => ", after too many redirects",
            _ if !response.is_success() || response.transport_error.is_some() => "",
            _ if response.json().get("issuer").is_some() => ", which is authorization server metadata",
            _ if response.json().is_object() => ", which has neither resource nor authorization_servers",
            _ => ", which is not a JSON object",
        };
        format!("{}{detail}", response.describe())
    }
}

impl IssuerMetadata {
    pub fn metadata_fetch(&self) -> Option<&FetchResult> {
        self.attempts.get(self.metadata_index?)
    }

    /// Under RFC 8414, `grant_types_supported` includes `authorization_code` by default.
    pub fn has_code_flow(&self) -> bool {
        self.may_support("grant_types_supported", "authorization_code")
    }

    pub fn supports_client_metadata_documents(&self) -> bool {
        self.metadata[CLIENT_METADATA_SUPPORTED_FIELD] == true
    }

    /// Whether the metadata array `field` contains `value` or is absent.
    pub fn may_support(&self, field: &str, value: &str) -> bool {
        self.metadata[field].as_array().is_none_or(|values| values.contains(&value.into()))
    }

    pub fn get_endpoint(&self, field: &str) -> Option<&str> {
        self.metadata[field].as_str()
    }
}

impl Discovery {
    /// The document that a client would use: the first one found.
    pub fn primary(&self) -> Option<&ResourceMetadata> {
        self.documents.iter().find(|document| document.is_found())
    }

    fn get_field(&self, name: &str) -> &Value {
        self.primary().map_or(&Value::Null, |document| &document.json[name])
    }

    pub fn resource(&self) -> Option<&str> {
        self.get_field("resource").as_str()
    }

    /// Returns the advertised resource if it matches `endpoint`. Otherwise a real issuer's token for another server
    /// would be sent to this one.
    pub fn get_resource_for(&self, endpoint: &RawUri) -> Option<&str> {
        let matches_endpoint =
            |uri: RawUri| uri.match_endpoint(endpoint) != UriMatch::Different || uri.is_equivalent_to(endpoint);
        self.resource().filter(|resource| RawUri::parse(resource).is_some_and(matches_endpoint))
    }

    pub fn scopes(&self) -> Vec<String> {
        extract_strings(self.get_field("scopes_supported"))
            .iter()
            .flat_map(|scope| scope.split_whitespace())
            .map(String::from)
            .collect()
    }

    pub fn listed_issuers(&self) -> Vec<String> {
        extract_strings(self.get_field("authorization_servers"))
    }

    pub fn requires_dpop(&self) -> bool {
        self.get_field("dpop_bound_access_tokens_required") == true
    }
}

/// Returns the distinct `resource_metadata` values in `responses`, each with a response that contains it.
pub fn get_metadata_urls<'a>(responses: impl Iterator<Item = &'a HttpResponse>) -> Vec<(String, &'a HttpResponse)> {
    let mut metadata_urls: Vec<(String, &HttpResponse)> = Vec::new();
    for response in responses {
        for metadata_url in response.challenge().get_bearer_values("resource_metadata") {
            if metadata_urls.len() < MAX_METADATA_URLS && metadata_urls.iter().all(|(known, _)| known != metadata_url) {
                metadata_urls.push((metadata_url.into(), response));
            }
        }
    }
    metadata_urls
}
