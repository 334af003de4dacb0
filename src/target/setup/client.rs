//! The clients and run-wide state with which the setup stages reach the server.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{
    http::HttpClient,
    mcp::McpClient,
    mock::MockServices,
    oauth::{Discovery, DocumentFetcher},
    options::ServerOptions,
    target::annotations::RunAnnotations,
    tokens::{OAuthContext, OAuthState},
};

pub struct ServerClient {
    pub options: ServerOptions,
    pub http: Arc<HttpClient>,
    pub mcp: McpClient,
    pub mock: Option<Arc<MockServices>>,
    pub documents: DocumentFetcher,
    pub oauth_state: OAuthState,
    pub annotations: Mutex<RunAnnotations>,
}

impl ServerClient {
    pub fn new(options: ServerOptions, http: Arc<HttpClient>, mock: Option<Arc<MockServices>>) -> Self {
        let rewriting_mock = mock.clone();
        Self {
            mcp: McpClient::new(http.clone(), &options.url),
            documents: DocumentFetcher::new(
                http.clone(),
                Box::new(move |url| rewriting_mock.as_ref()?.to_local_url(url)),
            ),
            options,
            http,
            mock,
            oauth_state: OAuthState::default(),
            annotations: Mutex::default(),
        }
    }

    /// Returns a client for the endpoint at `url`. The resource stays the URL that the user gave.
    pub fn with_endpoint(self, url: String) -> Self {
        self.annotations.lock().add_note(format!("The endpoint redirects to {url}, which was tested instead"));
        let resource = Some(self.options.public_url().into());
        Self {
            mcp: McpClient::new(self.http.clone(), &url),
            options: ServerOptions { url, resource, ..self.options },
            ..self
        }
    }

    pub fn oauth<'a>(&'a self, discovery: &'a Discovery, scopes: &'a [String]) -> OAuthContext<'a> {
        OAuthContext {
            options: &self.options,
            http: &self.http,
            mock: self.mock.as_deref(),
            documents: &self.documents,
            discovery,
            state: &self.oauth_state,
            scopes,
        }
    }
}
