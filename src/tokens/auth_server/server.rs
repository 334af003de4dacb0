//! An authorization server, and single requests to it.

use std::sync::Arc;

use url::Url;

use super::state::IssuerResults;
use crate::{
    catalog::CheckId,
    http::{HttpRequest, HttpResponse},
    jose::generate_random_string,
    oauth::{AuthorizationRequest, Client, FormParameters, IssuerMetadata, RegisteredClient},
    syntax::uri::RawUri,
    tokens::{
        invalid_token::UNTRUSTED_HOST,
        oauth_context::OAuthContext,
        token::{FIRST_USER, TokenPurpose, TokenRequest},
    },
    verdict::NoVerdict,
};

/// An authorization server to which the run may send requests other than metadata requests.
#[derive(Clone)]
pub struct AuthServer<'a> {
    pub oauth: OAuthContext<'a>,
    pub issuer: &'a IssuerMetadata,
    pub results: Arc<IssuerResults>,
    pub authorization_endpoint: Url,
    pub(super) token_endpoint: &'a str,
    /// Whether the browser follows redirects to any host, as `--login` requires.
    pub follows_any_host: bool,
    /// The user whose flows these are.
    pub user: &'static str,
    /// Whether the tokens of these flows are candidates for the valid token.
    pub replaces_valid_token: bool,
    /// Whether these flows acquire tokens for the MCP server, instead of testing the issuer.
    pub(super) is_token_source: bool,
    /// Whether a form that gets 403 from its own origin is submitted again without `Origin`, which no browser does.
    pub may_omit_origin: bool,
}

/// Returns the URL of a page on the untrusted host. It is never requested.
pub fn build_untrusted_page_url() -> Url {
    Url::parse(&format!("https://{UNTRUSTED_HOST}/")).expect("the untrusted host is a valid host name")
}

impl<'a> AuthServer<'a> {
    /// Returns an `AuthServer` for `issuer`, if the run may probe it and all its endpoints.
    pub fn for_probing(oauth: OAuthContext<'a>, issuer: &'a IssuerMetadata) -> Result<Self, NoVerdict> {
        // An issuer on the MCP server's host may still publish a real provider's endpoints.
        let endpoints = ["authorization_endpoint", "token_endpoint", "registration_endpoint"];
        let mut urls = endpoints.iter().filter_map(|field| issuer.get_endpoint(field)).chain([issuer.name.as_str()]);
        urls.try_for_each(|url| oauth.require_probe_permission(url))?;
        Self::new(oauth, issuer, false)
    }

    pub fn new(oauth: OAuthContext<'a>, issuer: &'a IssuerMetadata, follows_any_host: bool) -> Result<Self, NoVerdict> {
        let endpoint = |field| issuer.get_endpoint(field).filter(|url| RawUri::parse_http(url).is_some());
        let authorization_endpoint = endpoint("authorization_endpoint").and_then(|url| Url::parse(url).ok());
        let (authorization_endpoint, token_endpoint) =
            authorization_endpoint.zip(endpoint("token_endpoint")).ok_or_else(|| {
                if issuer.has_code_flow() {
                    let reason = "The issuer's metadata lacks a valid authorization_endpoint or token_endpoint";
                    NoVerdict::blocked_by(CheckId::AUTHORIZATION_SERVER_MEMBERS, reason)
                } else {
                    NoVerdict::not_applicable("The issuer does not support the authorization code flow")
                }
            })?;
        let results = oauth.state.results_by_issuer.lock().entry(issuer.name.clone()).or_default().clone();
        Ok(Self {
            oauth,
            results,
            issuer,
            authorization_endpoint,
            token_endpoint,
            follows_any_host,
            user: FIRST_USER,
            replaces_valid_token: false,
            is_token_source: false,
            may_omit_origin: false,
        })
    }

    pub fn for_token_request(self, token_request: &TokenRequest) -> Self {
        Self {
            user: token_request.subject,
            replaces_valid_token: token_request.purpose == TokenPurpose::Initial,
            is_token_source: true,
            may_omit_origin: true,
            ..self
        }
    }

    /// Sends `request`. Only a request to a mock service gets the bypass header and is rewritten to the local URL.
    pub async fn send_request(&self, mut request: HttpRequest) -> HttpResponse {
        let mock = self.oauth.mock.filter(|_| self.oauth.is_mock_url(&request.url));
        if let Some(mock) = mock {
            let (name, bypass_value) = mock.get_bypass_header();
            request.url = mock.to_local_url(&request.url).unwrap_or(request.url);
            request = request.header(name, bypass_value);
        }
        HttpResponse { is_from_mock: mock.is_some(), ..self.oauth.http.send(request).await }
    }

    pub fn resource(&self) -> &'a str {
        self.oauth.resource()
    }

    pub fn scopes(&self) -> Vec<String> {
        self.oauth.scopes.to_vec()
    }

    /// Builds a valid authorization request for the MCP server's resource and scopes.
    pub fn build_authorization_request(&self, registered: &RegisteredClient) -> AuthorizationRequest {
        let verifier = generate_random_string(32);
        self.oauth.http.secrets().add(&verifier);
        AuthorizationRequest::new(
            registered.client.clone(),
            &registered.redirect_uri,
            &generate_random_string(16),
            verifier,
        )
        .with_parameters("", |fields| fields.with("resource", self.resource()).with_scopes(&self.scopes()))
    }

    pub fn build_authorization_url(&self, request: &AuthorizationRequest) -> Url {
        request.build_url(&self.authorization_endpoint)
    }

    pub async fn send_token_request(
        &self,
        client: &Client,
        fields: &FormParameters,
        label: impl Into<String>,
    ) -> HttpResponse {
        self.send_request(client.build_form_request(self.token_endpoint, fields).with_label(label)).await
    }
}
