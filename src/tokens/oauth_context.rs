//! What requests to authorization servers need. It is available before the run has a valid token.

use serde_json::Value;
use url::Url;

use super::auth_server::state::OAuthState;
use crate::{
    http::HttpClient,
    mock::MockServices,
    model::Mode,
    oauth::{Discovery, DocumentFetcher, IssuerMetadata, parse_json_with_any_field},
    options::ServerOptions,
    syntax::uri::RawUri,
    verdict::NoVerdict,
};

#[derive(Clone, Copy)]
pub struct OAuthContext<'a> {
    pub options: &'a ServerOptions,
    pub http: &'a HttpClient,
    pub mock: Option<&'a MockServices>,
    pub documents: &'a DocumentFetcher,
    pub discovery: &'a Discovery,
    pub state: &'a OAuthState,
    /// The valid token's scopes, or those that the first token request names.
    pub scopes: &'a [String],
}

impl<'a> OAuthContext<'a> {
    /// The `resource` that a client requests tokens for.
    pub fn resource(&self) -> &'a str {
        self.discovery.get_resource_for(&self.options.endpoint()).unwrap_or(self.options.public_url())
    }

    pub fn is_mock_issuer(&self, issuer: &IssuerMetadata) -> bool {
        self.mock.is_some_and(|mock| mock.is_impersonated(&issuer.name))
    }

    /// Whether the mock issuer serves the metadata of `issuer` only because the server lists it.
    pub fn is_impersonated_on_demand(&self, issuer: &IssuerMetadata) -> bool {
        let is_named = self
            .options
            .issuer
            .as_ref()
            .is_some_and(|name| name.trim_end_matches('/') == issuer.name.trim_end_matches('/'));
        self.is_mock_issuer(issuer)
            && !is_named
            && self.mock.is_some_and(|mock| !is_on_any_origin(&issuer.name, &mock.list_origins()))
    }

    pub fn require_probe_permission(&self, url: &str) -> Result<(), NoVerdict> {
        if self.options.probe_issuer || (self.options.mode != Mode::Audit && self.is_target_or_local(url)) {
            return Ok(());
        }
        Err(NoVerdict::not_tested(
            "The check needs to register a client at the authorization server",
            "Pass --probe-issuer if you are authorized to test that server",
        ))
    }

    pub fn is_target_or_local(&self, url: &str) -> bool {
        let is_loopback = |url: Url| RawUri::parse(url.as_str()).is_some_and(|uri| uri.is_loopback());
        self.http.is_on_target(url) || self.is_mock_url(url) || Url::parse(url).is_ok_and(is_loopback)
    }

    /// Whether a mock service responds to a request for `url`.
    pub fn is_mock_url(&self, url: &str) -> bool {
        self.mock.is_some_and(|mock| mock.serves_url(url))
    }

    /// Whether `audience` is equivalent to one of the MCP server's identifiers, or to the bare origin of one.
    pub fn is_server_audience(&self, audience: &str, accepted_audience: &str) -> bool {
        let names = [accepted_audience, self.options.public_url(), &self.options.url]
            .into_iter()
            .chain(self.discovery.resource());
        names.into_iter().any(|name| match (RawUri::parse(audience), RawUri::parse(name)) {
            (Some(uri), Some(name)) => {
                uri.is_equivalent_to(&name)
                    || uri.is_equivalent_to(&RawUri { path: "", query: None, fragment: None, ..name })
            }
            _ => audience == name,
        })
    }

    /// Fetches the JWKS of the `--issuer` issuer, or else of the first one listed.
    pub async fn fetch_jwks(&self) -> Option<Value> {
        let configured_issuer =
            async { Some(self.documents.fetch_issuer_metadata(self.options.issuer.as_ref()?).await) }.await;
        let keys = self
            .documents
            .fetch_document(configured_issuer.as_ref().or(self.discovery.issuers.first())?.get_endpoint("jwks_uri")?)
            .await;
        Some(parse_json_with_any_field(&keys.response, &["keys"])).filter(|keys| !keys.is_null())
    }
}

fn is_on_any_origin(url: &str, origins: &[String]) -> bool {
    Url::parse(url).is_ok_and(|url| origins.contains(&url.origin().ascii_serialization()))
}
