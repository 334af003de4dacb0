//! The proxy's clients, flows, grants and tokens.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{pkce::CodeChallenge, signer::Signer};
use crate::reference_server::shared_map::SharedMap;

#[derive(Default)]
pub struct ProxyState {
    pub(super) signer: Signer,
    pub(super) clients: SharedMap<Client>,
    /// The password of each user name.
    pub(super) passwords: SharedMap<String>,
    /// The user name of each login cookie.
    pub(super) login_sessions: SharedMap<String>,
    /// Requests awaiting the user's consent, keyed by the request id in the consent form.
    pub(super) pending_consents: SharedMap<AuthorizationRequest>,
    /// The clients that each browser has approved, keyed by session cookie.
    pub(super) sessions: SharedMap<Vec<Client>>,
    /// Approved requests awaiting the upstream callback, keyed by the `state` sent upstream.
    pub(super) flows: SharedMap<UpstreamFlow>,
    pub(super) codes: SharedMap<AuthorizationCode>,
    pub(super) grants: SharedMap<Grant>,
    pub(super) access_tokens: SharedMap<AccessToken>,
    pub(super) refresh_tokens: SharedMap<RefreshToken>,
}

impl ProxyState {
    pub fn add_account(&self, username: &str, password: &str) {
        self.passwords.insert(username, password.to_owned());
    }
    pub fn collect_secrets(&self) -> Vec<String> {
        let mut secrets: Vec<_> = self.codes.lock().keys().cloned().collect();
        secrets.extend(self.access_tokens.lock().keys().cloned());
        secrets.extend(self.passwords.lock().values().cloned());
        secrets.extend(self.refresh_tokens.lock().keys().cloned());
        secrets.extend(self.grants.lock().values().map(|grant| grant.upstream_tokens.access_token.clone()));
        secrets
    }
}

#[derive(Clone)]
pub struct Client {
    pub id: String,
    pub name: String,
    pub redirect_uris: Vec<String>,
    pub kind: ClientKind,
}

#[derive(Clone, PartialEq)]
pub enum ClientKind {
    Registered {
        secret: Option<String>,
        /// The registration access token, which authorizes deleting the registration (RFC 7592).
        management_token: String,
    },
    MetadataDocument,
    /// Uses the proxy's client id at the upstream authorization server. Only accepted under a fault.
    Unregistered,
}

impl Client {
    pub fn secret(&self) -> Option<&str> {
        match &self.kind {
            ClientKind::Registered { secret, .. } => secret.as_deref(),
            ClientKind::MetadataDocument | ClientKind::Unregistered => None,
        }
    }
}

/// The maximum time from the authorization request to the redemption of its code.
const FLOW_LIFETIME: Duration = Duration::from_secs(600);
/// A validated authorization request.
#[derive(Clone)]
pub struct AuthorizationRequest {
    pub client: Client,
    pub redirect_target: RedirectTarget,
    pub challenge: CodeChallenge,
    pub requested_scopes: Vec<String>,
    pub scopes: Vec<String>,
    pub token_audience: String,
    pub(super) started_at: Instant,
}

impl AuthorizationRequest {
    pub fn is_unexpired(&self) -> bool {
        self.started_at.elapsed() < FLOW_LIFETIME
    }
}

/// The client's redirect URI and `state`.
#[derive(Clone)]
pub struct RedirectTarget {
    /// The `redirect_uri` parameter, not normalized.
    pub uri: String,
    pub url: Url,
    pub state: Option<String>,
    /// Whether the client requested a token instead of a code.
    pub is_implicit: bool,
}

#[derive(Clone)]
pub struct UpstreamFlow {
    pub(super) authorization: AuthorizationRequest,
    /// The session id of the browser that approved the request.
    pub(super) session: String,
    pub(super) verifier: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct UpstreamTokens {
    pub access_token: String,
    pub refresh_token: String,
    pub expires_in: u64,
}

#[derive(Clone)]
pub struct Grant {
    pub id: String,
    pub client_id: String,
    pub user: String,
    pub audience: String,
    pub scopes: Vec<String>,
    pub upstream_tokens: UpstreamTokens,
}

#[derive(Clone)]
pub struct AuthorizationCode {
    pub grant_id: String,
    pub authorization: AuthorizationRequest,
    pub is_used: bool,
}

#[derive(Clone)]
pub struct AccessToken {
    pub(super) grant_id: String,
    pub(super) token_claims: Value,
}

#[derive(Clone)]
pub struct RefreshToken {
    pub grant_id: String,
    pub first_used_at: Option<Instant>,
    /// The number of refresh tokens issued for the grant before this one.
    pub generation: usize,
}
