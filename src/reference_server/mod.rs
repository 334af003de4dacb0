//! The reference MCP server: conformant by default, with optional faults and conformant variants.
//!
//! It imports nothing from the rest of the crate, so that it is an independent test of the checks.

mod auth;
mod behaviors;
mod browser;
mod challenge;
mod config;
mod limits;
mod listener;
mod mcp;
mod metadata;
mod metadata_routes;
mod proxy;
mod random;
mod request;
mod routes;
mod run_options;
mod server;
mod shared_map;
mod tls;
mod upstream;

use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, atomic::Ordering},
};

use behaviors::BehaviorSet;
pub use behaviors::{Behavior, ProxyVariant, Variant};
pub use config::ServerConfig;
pub use run_options::build_run_options;
use server::ServerState;
use tokio::{net::TcpListener, task::JoinHandle};

/// A running reference server on the loopback interface. Stops when dropped.
pub struct ReferenceServer {
    server: Arc<ServerState>,
    ca_pem: Option<String>,
    listener: JoinHandle<()>,
}

impl ReferenceServer {
    /// Adds an account that the login page accepts.
    pub fn add_account(&self, username: &str, password: &str) {
        self.server.proxy.add_account(username, password);
    }

    /// Starts the server. A `port` of 0 selects any free port.
    pub async fn start(config: ServerConfig, behaviors: &[Behavior], port: u16) -> io::Result<Self> {
        let behaviors = BehaviorSet::new(behaviors);
        let identity = behaviors.has(Variant::Tls).then(|| tls::TlsIdentity::new(&behaviors));
        let (acceptor, ca_pem) =
            identity.transpose().map_err(io::Error::other)?.map(|tls| (tls.acceptor, tls.ca_pem)).unzip();

        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let scheme = if acceptor.is_some() { "https" } else { "http" };
        let origin = format!("{scheme}://{}", socket.local_addr()?);
        let server = Arc::new(ServerState::new(config, behaviors, origin).map_err(io::Error::other)?);
        let listener = tokio::spawn(listener::accept_connections(socket, acceptor, server.clone()));
        Ok(Self { server, ca_pem, listener })
    }

    pub async fn wait_for_crash(&self) {
        self.server.crash.notified().await;
    }

    /// The URL of the MCP endpoint.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// The number of calls, including rejected ones, to tools that are not marked read-only.
    pub fn unsafe_call_count(&self) -> usize {
        self.server.unsafe_call_count.load(Ordering::Relaxed)
    }

    /// Returns the client secret and every token and code accepted, received or issued. No report may contain them.
    pub fn collect_secrets(&self) -> Vec<String> {
        let ServerState { config, verified_claims, upstream_tokens, .. } = &*self.server;
        let mut secrets = vec![config.client_secret.clone()];
        secrets.extend(verified_claims.lock().keys().cloned());
        secrets.extend(upstream_tokens.lock().values().cloned());
        secrets.extend(self.server.proxy.collect_secrets());
        secrets
    }

    /// The CA certificate that clients must trust, if the server uses https.
    pub fn ca_pem(&self) -> Option<String> {
        self.ca_pem.clone()
    }
}

impl Drop for ReferenceServer {
    fn drop(&mut self) {
        self.listener.abort();
    }
}
