//! The state shared by all handlers of the reference server.

use std::{
    sync::atomic::AtomicUsize,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use axum::http::StatusCode;
use jsonwebtoken::jwk::JwkSet;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{OnceCell, mpsc::UnboundedSender};

use super::{
    behaviors::{BehaviorSet, ConfusedDeputyFault, ProxyVariant, Variant},
    config::ServerConfig,
    limits::RateLimiter,
    mcp::records::{Session, Task},
    proxy::{paths::get_issuer_path, state::ProxyState},
    random::generate_random_id,
    shared_map::SharedMap,
};

pub const ENDPOINT: &str = "/mcp";

pub fn get_endpoint_query(behaviors: &BehaviorSet) -> &'static str {
    if behaviors.has(Variant::TenantInQuery) { "?tenant=a" } else { "" }
}

pub struct ServerState {
    pub config: ServerConfig,
    pub behaviors: BehaviorSet,
    pub origin: String,
    pub url: String,
    pub http: reqwest::Client,
    /// The static API key, for the behaviors that use one.
    pub api_key: String,
    pub proxy: ProxyState,
    pub issuer_keys: OnceCell<JwkSet>,
    pub verified_claims: SharedMap<Value>,
    pub upstream_tokens: SharedMap<String>,
    /// Locked during a token exchange.
    pub exchange_lock: tokio::sync::Mutex<()>,
    pub cached_searches: SharedMap<()>,
    pub sessions: SharedMap<Session>,
    pub pings: SharedMap<tokio::sync::watch::Sender<()>>,
    pub tasks: SharedMap<Task>,
    pub sse_streams: SharedMap<UnboundedSender<Value>>,
    pub rate_limiter: RateLimiter,
    pub request_count: AtomicUsize,
    pub operation_count: AtomicUsize,
    pub opened_session_count: AtomicUsize,
    pub unsafe_call_count: AtomicUsize,
    pub invalid_token_count: AtomicUsize,
    /// Notified when a fault simulates a crash.
    pub crash: tokio::sync::Notify,
}

impl ServerState {
    pub fn new(config: ServerConfig, behaviors: BehaviorSet, origin: String) -> reqwest::Result<Self> {
        let ca_certificate =
            config.ca_pem.as_ref().map(|pem| reqwest::Certificate::from_pem(pem.as_bytes())).transpose()?;
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .tls_certs_only(ca_certificate)
            .timeout(Duration::from_secs(10))
            .build()?;
        Ok(Self {
            config,
            url: format!("{origin}{ENDPOINT}{}", get_endpoint_query(&behaviors)),
            behaviors,
            origin,
            http,
            api_key: generate_random_id(),
            proxy: ProxyState::default(),
            issuer_keys: OnceCell::new(),
            verified_claims: SharedMap::default(),
            upstream_tokens: SharedMap::default(),
            exchange_lock: Default::default(),
            cached_searches: SharedMap::default(),
            sessions: SharedMap::default(),
            pings: SharedMap::default(),
            tasks: SharedMap::default(),
            sse_streams: SharedMap::default(),
            rate_limiter: RateLimiter::default(),
            request_count: AtomicUsize::new(0),
            operation_count: AtomicUsize::new(0),
            opened_session_count: AtomicUsize::new(0),
            unsafe_call_count: AtomicUsize::new(0),
            invalid_token_count: AtomicUsize::new(0),
            crash: Default::default(),
        })
    }

    pub fn issues_tokens(&self) -> bool {
        self.behaviors.has(ProxyVariant::Proxy) && !self.behaviors.has(ConfusedDeputyFault::ForwardsRedirectUri)
    }

    /// Returns the issuer that the server lists in its metadata.
    pub fn get_issuer(&self) -> String {
        if self.behaviors.has(ProxyVariant::Proxy) {
            format!("{}{}", self.origin, get_issuer_path(&self.behaviors))
        } else {
            self.config.issuer.clone()
        }
    }

    /// Posts `form` to the issuer endpoint `url`, authenticated with the server's client credentials.
    pub async fn post_to_issuer(&self, url: &str, form: &[(&str, &str)]) -> Option<Value> {
        fetch_json(self.http.post(url).basic_auth(&self.config.client_id, Some(&self.config.client_secret)).form(form))
            .await
    }
}

/// Sends `request`. Returns the body if the status is 200 and the body deserializes as `T`.
pub async fn fetch_json<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> Option<T> {
    request.send().await.ok().filter(|response| response.status() == StatusCode::OK)?.json().await.ok()
}

pub fn get_time_since_epoch() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
