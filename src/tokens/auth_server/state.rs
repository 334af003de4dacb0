//! What a run keeps between its requests to authorization servers.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, atomic::AtomicBool},
};

use parking_lot::Mutex;

use crate::{
    http::{HttpRequest, HttpResponse, SharedResult, Token},
    oauth::{AuthorizationFlow, Browser, LoginFailure, RegisteredClient},
    tokens::token::SECOND_USER,
    verdict::NoVerdict,
};

/// The result of a new client's first authorization flow.
pub struct ControlFlowResult {
    pub client: RegisteredClient,
    pub flow: AuthorizationFlow,
    /// `None` if the flow returned no authorization code.
    pub token_response: Option<HttpResponse>,
}

/// A successful token response, and the authorization flow that preceded it.
#[derive(Clone)]
pub struct TokenGrant {
    pub flow: AuthorizationFlow,
    pub response: HttpResponse,
    pub token: Token,
}

/// No check uses this client, so no check can cause the revocation of the valid token.
pub struct TokenSourceClient {
    pub registered: Result<RegisteredClient, NoVerdict>,
    pub scopes: Vec<String>,
}

/// State from the first login that is reused to acquire further tokens.
pub struct LoginSession {
    pub client: RegisteredClient,
    /// The latest refresh token, if the user was prompted. If `None`, the authorization flow is repeated.
    pub refresh_token: Option<String>,
}

#[derive(Clone, Default)]
pub enum LoginStatus {
    #[default]
    Untried,
    Accepted,
    /// The account is not submitted again.
    Failed(LoginFailure),
}

/// The use of one test account.
#[derive(Default)]
pub struct AccountState {
    pub status: Mutex<LoginStatus>,
    /// Held during a login, so that concurrent flows learn of a rejection before they submit the password.
    pub login_lock: tokio::sync::Mutex<()>,
    /// Stays logged in. It runs one flow at a time, because an issuer may store the pending request in the session.
    pub browser: tokio::sync::Mutex<Browser>,
}

impl AccountState {
    pub fn get_status(&self) -> LoginStatus {
        self.status.lock().clone()
    }
}

/// A grant and the response to its first, successful refresh.
#[derive(Clone)]
pub struct RefreshResult {
    pub grant: TokenGrant,
    pub first_refresh_token: String,
    pub response: HttpResponse,
}

/// The result of redeeming a code twice. Uses a dedicated client, because a replay may revoke all of its tokens.
pub struct CodeReplayResult {
    pub first_grant: TokenGrant,
    /// Whether the MCP server accepted the access token before the replay, and its response. Set only for an opaque
    /// access token without a refresh token.
    pub attempt_before_replay: Option<Result<(bool, HttpResponse), NoVerdict>>,
    pub replay_response: HttpResponse,
}

type SharedControlFlow = SharedResult<Result<Arc<ControlFlowResult>, NoVerdict>>;

/// The flows and clients of one issuer that several checks read.
#[derive(Default)]
pub struct IssuerResults {
    /// Whether the issuer rejected a user of the mock issuer other than the first.
    pub requires_first_user: AtomicBool,
    pub native_control: SharedControlFlow,
    pub second_control: SharedControlFlow,
    pub confidential_client: SharedResult<Result<RegisteredClient, NoVerdict>>,
    pub confidential_control: SharedControlFlow,
    pub token_source_client: SharedResult<TokenSourceClient>,
    pub first_refresh: SharedResult<Result<RefreshResult, NoVerdict>>,
    pub code_replay: SharedResult<Result<CodeReplayResult, NoVerdict>>,
    /// A flow that should produce a code and one that should produce an error. Each `state` has reserved characters.
    pub response_flows: SharedResult<[AuthorizationFlow; 2]>,
    /// The flow of a client with a valid client ID metadata document, and whether the document was fetched.
    pub metadata_document_flow: SharedResult<Result<(Arc<ControlFlowResult>, bool), NoVerdict>>,
}

#[derive(Default)]
pub struct OAuthState {
    pub results_by_issuer: Mutex<HashMap<String, Arc<IssuerResults>>>,
    /// One entry per registered client: its deletion request, or `None` if it cannot be deleted.
    pub deletion_requests: Mutex<Vec<Option<HttpRequest>>>,
    pub login_session: tokio::sync::Mutex<Option<LoginSession>>,
    accounts: [AccountState; 2],
    /// Whether a further token for the first user revokes the previous one. Unset if that was not determined.
    pub new_token_revokes_previous: OnceLock<bool>,
    /// Serializes the issuer checks that act as one account, so that none revokes a token that another is using.
    pub issuer_check_lock: tokio::sync::Mutex<()>,
}

impl OAuthState {
    pub fn get_account_state(&self, user: &str) -> &AccountState {
        &self.accounts[usize::from(user == SECOND_USER)]
    }

    pub fn has_login_failure(&self) -> bool {
        self.accounts.iter().any(|account| matches!(account.get_status(), LoginStatus::Failed(_)))
    }

    pub fn revokes_previous_token(&self) -> bool {
        self.new_token_revokes_previous.get() == Some(&true)
    }
}
