//! The mock issuer's state and access policy.

use std::sync::{Arc, OnceLock};

use http::StatusCode;
use parking_lot::Mutex;

use super::{
    directory::IssuerDirectory,
    request::{IssuerRequest, OAuthError},
    routes::IssuerRoutes,
    shapes::TokenShape,
    store::IssuerStore,
};
use crate::{
    jose::{KeySet, PendingKey, generate_secret, is_same_secret},
    mock::{
        address::{Address, is_loopback_url, parse_http_url},
        options::MockOptions,
    },
};

/// Names the user who is logged in at the authorization endpoint. Ignored without a valid `BYPASS_HEADER`.
pub const USER_HEADER: &str = "x-authproof-user";
pub const BYPASS_HEADER: &str = "x-authproof-pass";

/// Who may use the registration and authorization endpoints without the bypass secret.
#[derive(PartialEq)]
enum AccessPolicy {
    Anyone,
    /// Callers with a loopback `Host` header, which excludes web pages that use DNS rebinding.
    Loopback,
    /// Port forwarding and reverse proxies make remote callers look local, so the peer address is not trusted.
    Nobody,
}

/// The values that the token and authorization endpoints use when a request does not specify them.
pub struct GrantDefaults {
    pub audience: String,
    pub scopes: Vec<String>,
    pub lifetime_by_subject: std::collections::HashMap<String, u64>,
    pub rejects_token_requests: bool,
}

pub struct MockIssuer {
    pub options: MockOptions,
    pub directory: Mutex<IssuerDirectory>,
    pub shape: Mutex<TokenShape>,
    pub keys: KeySet,
    pub client_secret: String,
    /// The value of `BYPASS_HEADER` that exempts the tool's own requests from `access_policy`.
    pub bypass_secret: String,
    pub upstream_url: String,
    pub defaults: Mutex<GrantDefaults>,
    pub store: Mutex<IssuerStore>,
    /// The first client ID of its own with which the server redeemed a code or introspected a token.
    pub server_client_id: OnceLock<String>,
    access_policy: AccessPolicy,
}

/// The arguments of `MockIssuer::new` that do not come from the options.
pub struct IssuerComponents {
    pub local_routes: IssuerRoutes,
    pub key: PendingKey,
    pub client_secret: String,
    pub upstream_url: String,
}

impl MockIssuer {
    pub fn new(options: MockOptions, address: &Address, components: IssuerComponents) -> MockIssuer {
        let IssuerComponents { local_routes, key, client_secret, upstream_url } = components;
        let access_policy = match (options.open || options.is_explicit_interception(), address.is_exposed) {
            (true, _) => AccessPolicy::Anyone,
            (false, false) => AccessPolicy::Loopback,
            (false, true) => AccessPolicy::Nobody,
        };
        let defaults = GrantDefaults {
            audience: upstream_url.clone(),
            scopes: Vec::new(),
            lifetime_by_subject: Default::default(),
            rejects_token_requests: false,
        };
        MockIssuer {
            options,
            directory: Mutex::new(IssuerDirectory::new(local_routes)),
            shape: Mutex::default(),
            bypass_secret: generate_secret(),
            defaults: Mutex::new(defaults),
            store: Mutex::default(),
            keys: KeySet::new(key),
            server_client_id: OnceLock::new(),
            client_secret,
            upstream_url,
            access_policy,
        }
    }

    pub fn get_primary(&self) -> Arc<IssuerRoutes> {
        self.directory.lock().get_primary()
    }

    /// Signs later tokens with the algorithm of the primary issuer's profile, unless the user chose one.
    pub fn apply_primary_algorithm(&self) {
        self.keys
            .switch_algorithm(self.options.get_explicit_algorithm().unwrap_or(self.get_primary().profile.algorithm));
    }

    /// Whether `host` belongs to an impersonated issuer or to the chosen provider.
    pub fn impersonates_host(&self, host: &str) -> bool {
        let directory = self.directory.lock();
        host != directory.local.host && directory.list_confirmed().iter().any(|issuer| issuer.has_host(host))
    }

    fn has_bypass_secret(&self, request: &IssuerRequest) -> bool {
        request.header(BYPASS_HEADER).is_some_and(|secret| is_same_secret(secret, &self.bypass_secret))
    }

    pub(super) fn get_requested_user<'a>(&self, request: &'a IssuerRequest) -> Option<&'a str> {
        request.header(USER_HEADER).filter(|_| self.has_bypass_secret(request))
    }

    pub(super) fn check_access(&self, issuer_request: &IssuerRequest) -> Result<(), OAuthError> {
        let host_url = issuer_request.header("host").and_then(|host| parse_http_url(&format!("http://{host}")));
        // The intercepting proxy listens only on loopback.
        let is_allowed = issuer_request.is_proxied
            || self.access_policy == AccessPolicy::Anyone
            || self.access_policy == AccessPolicy::Loopback && host_url.is_some_and(|url| is_loopback_url(&url))
            || self.has_bypass_secret(issuer_request);
        let reason = "the mock issuer rejects callers that may be on other hosts, unless it is started with --open-lab";
        if is_allowed {
            Ok(())
        } else {
            Err(OAuthError::new("access_denied", reason).with_status(StatusCode::FORBIDDEN))
        }
    }
}
