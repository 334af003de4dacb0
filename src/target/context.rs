//! What a check receives: the results of setup, and the state that checks share.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    annotations::RunAnnotations,
    control_log::ControlLog,
    results::shared_results::SharedResults,
    stages::{Authentication, UnauthenticatedResults},
    target_operation::TargetOperation,
};
use crate::{
    catalog::CheckId,
    http::HttpClient,
    mcp::{HandshakeResult, McpClient},
    mock::MockServices,
    oauth::{Discovery, DocumentFetcher},
    options::ServerOptions,
    syntax::uri::RawUri,
    tokens::{OAuthContext, OAuthState, TokenContext, TokenSource, ValidToken},
    verdict::NoVerdict,
};

pub struct ServerContext {
    pub options: ServerOptions,
    pub http: Arc<HttpClient>,
    pub mcp: McpClient,
    pub mock: Option<Arc<MockServices>>,
    pub documents: DocumentFetcher,
    pub unauthenticated: UnauthenticatedResults,
    pub discovery: Discovery,
    pub token_source: TokenSource,
    /// The valid token and its handshakes, or the diagnosis of why there is none.
    pub(super) authentication: Result<Authentication, NoVerdict>,
    /// The error is the reason that a check that needs the valid token has no verdict.
    pub(super) valid_token: Result<ValidToken, NoVerdict>,
    /// The valid token's scopes, or those of the first token request.
    pub(super) scopes: Vec<String>,
    /// Every operation that was sent both with and without the valid token.
    pub operations: Vec<TargetOperation>,
    /// How many requests the mock upstream had received before any listed operation was called.
    pub idle_upstream_request_count: usize,
    pub controls: ControlLog,
    pub shared: SharedResults,
    pub annotations: Mutex<RunAnnotations>,
    pub(super) oauth_state: OAuthState,
}

impl ServerContext {
    pub fn endpoint(&self) -> RawUri<'_> {
        self.options.endpoint()
    }

    pub fn address(&self) -> RawUri<'_> {
        self.options.address()
    }

    pub fn oauth(&self) -> OAuthContext<'_> {
        OAuthContext {
            options: &self.options,
            http: &self.http,
            mock: self.mock.as_deref(),
            documents: &self.documents,
            discovery: &self.discovery,
            state: &self.oauth_state,
            scopes: &self.scopes,
        }
    }

    pub fn tokens(&self) -> TokenContext<'_> {
        TokenContext { oauth: self.oauth(), source: &self.token_source, valid_token: &self.valid_token }
    }

    pub fn get_authentication(&self) -> Result<&Authentication, NoVerdict> {
        self.tokens().get_valid_token()?;
        self.get_authentication_or_diagnosis()
    }

    /// Like `get_authentication`, but the error is the full diagnosis instead of a reference to `token.good`.
    pub fn get_authentication_or_diagnosis(&self) -> Result<&Authentication, NoVerdict> {
        self.authentication.as_ref().map_err(NoVerdict::clone)
    }

    /// Like `get_authentication`, but also returns an error if the server has no protected operation.
    pub fn require_protected_server(&self) -> Result<&Authentication, NoVerdict> {
        self.get_primary_operations()?;
        self.get_authentication()
    }

    /// Returns the operations that invalid tokens are sent to.
    pub fn get_primary_operations(&self) -> Result<Vec<&TargetOperation>, NoVerdict> {
        let operations: Vec<_> = self.operations.iter().filter(|operation| operation.is_primary).collect();
        if operations.is_empty() {
            return Err(NoVerdict::blocked_by(
                CheckId::CHALLENGE_ANONYMOUS,
                "No operation was found that rejects an unauthenticated request",
            ));
        }
        Ok(operations)
    }

    pub fn get_first_primary_operation(&self) -> Result<&TargetOperation, NoVerdict> {
        Ok(self.get_primary_operations()?[0])
    }

    /// Returns a primary operation that opens no session, or else the first. Sessions are expensive for the server.
    pub fn get_sessionless_operation(&self) -> Result<&TargetOperation, NoVerdict> {
        let operations = self.get_primary_operations()?;
        Ok(operations
            .iter()
            .find(|operation| !operation.call.is_handshake() && !operation.needs_session_per_token)
            .unwrap_or(&operations[0]))
    }

    /// Every handshake that succeeded, with or without a token.
    pub fn handshakes(&self) -> impl Iterator<Item = &HandshakeResult> {
        self.authentication
            .iter()
            .flat_map(|authentication| &authentication.handshakes)
            .chain(&self.unauthenticated.handshakes)
    }

    pub fn add_note(&self, note: impl Into<String>) {
        self.annotations.lock().add_note(note.into());
    }
}
