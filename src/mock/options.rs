//! The options of the mock services.

use std::{collections::BTreeMap, path::PathBuf};

use crate::model::{Algorithm, ScopeClaim, StubResponse, TokenFormat};

#[derive(Debug, Clone, Default)]
pub struct MockOptions {
    /// `host:port`, or `:port` or `port` on 127.0.0.1. A free loopback port when absent.
    pub listen: Option<String>,
    /// The base URL at which the server reaches the mock services, if that is not the `listen` address.
    pub advertise: Option<String>,
    /// The file that persists keys between runs. If `None`, keys are generated for each run.
    pub keys_file: Option<PathBuf>,
    pub https: bool,
    /// Register and authorize any caller, even when other hosts can reach the mock issuer.
    pub open: bool,
    pub issuer_path: Option<String>,
    /// The primary issuer's profile, from `list_provider_names`. If `None`, the issuer's URL selects it.
    pub provider: Option<String>,
    /// The audience of every token that a user authorizes, regardless of the request and the profile.
    pub audience: Option<String>,
    /// Each value that differs from its default overrides the profile.
    pub token_format: TokenFormat,
    /// `token_format.algorithm` overrides the profile even if it is the default.
    pub is_algorithm_explicit: bool,
    /// `token_format.scope_claim` overrides the profile even if it is the default.
    pub is_scope_claim_explicit: bool,
    pub stubs: Vec<StubResponse>,
    pub intercept: Option<InterceptOptions>,
    /// The environment in which to look up the inherited proxy and CA variables. This process's own if `None`.
    pub inherited_environment: Option<BTreeMap<String, String>>,
}

impl MockOptions {
    pub(super) fn get_explicit_algorithm(&self) -> Option<Algorithm> {
        Some(self.token_format.algorithm).filter(|value| self.is_algorithm_explicit || *value != Algorithm::default())
    }

    pub(super) fn get_explicit_scope_claim(&self) -> Option<ScopeClaim> {
        Some(self.token_format.scope_claim)
            .filter(|value| self.is_scope_claim_explicit || *value != ScopeClaim::default())
    }

    pub(super) fn is_explicit_interception(&self) -> bool {
        self.intercept.as_ref().is_some_and(|intercept| intercept.mode == InterceptMode::Explicit)
    }

    pub(super) fn get_inherited_variable(&self, name: &str) -> Option<String> {
        let value = self
            .inherited_environment
            .as_ref()
            .map_or_else(|| std::env::var(name).ok(), |variables| variables.get(name).cloned());
        value.filter(|value| !value.is_empty())
    }
}

#[derive(Debug, Clone, Default)]
pub struct InterceptOptions {
    pub mode: InterceptMode,
    /// The real issuer to impersonate, if it is known before the server starts.
    pub issuer: Option<String>,
    /// The name of an endpoint of the primary issuer, with a path on the issuer's host or a URL.
    pub endpoints: Vec<(String, String)>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum InterceptMode {
    /// `--intercept`: nothing is forwarded, and only loopback bypasses the proxy.
    #[default]
    Explicit,
    /// Launch mode without `--intercept`: traffic is forwarded until `MockServices::stop_forwarding`, and the
    /// inherited `NO_PROXY` also bypasses the proxy.
    Default,
}
