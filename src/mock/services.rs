//! The interface through which the rest of the tool uses the mock services.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::DropGuard;

use super::{
    address::{ANY_LOOPBACK_PORT, Address, parse_http_url},
    certificates::CertificateAuthority,
    endpoint::Endpoint,
    environment::ServerEnvironment,
    error::MockError,
    forward::Forwarder,
    guard::RestoreGuard,
    handlers::{ClientMetadataHandler, HostedClientMetadata, UntrustedIssuerHandler},
    http_server::{Listener, Servers},
    issuer::{
        clients::CLIENT_ID,
        detection::detect_route_by_url,
        routes::format_url_host,
        state::{BYPASS_HEADER, MockIssuer, USER_HEADER},
        store::UpstreamToken,
    },
    request_log::{LoggedRequest, RequestCounts},
    router::Router,
    upstream::recorder::MockUpstream,
};
use crate::jose::generate_random_string;

/// The mock issuer and the mock upstream. Their servers stop when this value is dropped.
pub struct MockServices {
    pub(super) address: Address,
    pub(super) issuer: Arc<MockIssuer>,
    pub(super) router: Arc<Router>,
    pub(super) untrusted_issuer: Arc<UntrustedIssuerHandler>,
    pub(super) authority: Arc<CertificateAuthority>,
    pub(super) proxy_authority: Arc<CertificateAuthority>,
    /// The certificates of both authorities.
    pub(super) ca_pem: String,
    pub(super) environment: ServerEnvironment,
    pub(super) proxy_url: Option<String>,
    pub(super) forwarder: Option<Arc<Forwarder>>,
    pub(super) client_metadata_origins: Mutex<Vec<String>>,
    /// The hosts for which `serves_url` has recognized a provider's endpoint by its path.
    pub(super) recognized_hosts: Mutex<HashSet<String>>,
    pub(super) servers: Servers,
    pub(super) _shutdown_guard: DropGuard,
}

/// Addresses, and the settings that make a server trust the mock issuer.
impl MockServices {
    /// The `iss` of the tokens that the mock issuer issues.
    pub fn issuer(&self) -> String {
        self.issuer.get_primary_builder().get_issuer_claim()
    }

    /// The name of the primary issuer's profile.
    pub fn provider_name(&self) -> &'static str {
        self.issuer.get_primary().profile.name
    }

    /// Makes the mock issuer impersonate `issuer` behind the intercepting proxy. The first issuer is the primary one.
    pub fn impersonate_issuer(&self, issuer: &str) -> Result<(), MockError> {
        self.issuer.impersonate_issuer(issuer)
    }

    /// Whether the mock issuer serves the metadata of the issuer `name`, which may be its own URL.
    pub fn is_impersonated(&self, name: &str) -> bool {
        self.issuer.directory.lock().list_all().any(|issuer| issuer.has_name(name))
    }

    /// Whether a mock service responds to the tool's request for `url`: it is on one of their origins, on a host of
    /// an impersonated issuer, or is a known provider's authorization endpoint. That endpoint's whole host is served
    /// from then on, because an HTTP client selects its proxy by origin.
    pub fn serves_url(&self, url: &str) -> bool {
        let Some(url) = parse_http_url(url) else { return false };
        let host = format_url_host(&url);
        let is_provider_login =
            || detect_route_by_url(&host, url.path()).is_some_and(|route| route.endpoint == Endpoint::Authorization);
        let is_detected = || self.issuer.directory.lock().find_detected_route(&host, url.path()).is_some();
        if self.list_origins().contains(&url.origin().ascii_serialization()) {
            return true;
        }
        if self.proxy_url.is_some() && (is_detected() || is_provider_login()) {
            self.recognized_hosts.lock().insert(host.clone());
        }
        self.proxy_url.is_some()
            && (self.issuer.impersonates_host(&host) || self.recognized_hosts.lock().contains(&host))
    }

    /// Call this when the server's port opens, in either `InterceptMode`. It closes the forwarded connections, and
    /// the mock services handle all later traffic except that to loopback.
    pub fn stop_forwarding(&self) {
        self.router.validation.lock().has_server_started = true;
        self.forwarder.iter().for_each(|forwarder| forwarder.stop());
        // After an error the whole bundle remains, which is only slower.
        let _ = self.environment.remove_system_roots();
    }

    /// Call this before the first tool runs. An API such as GitHub's `/user` serves both validation and tools: if the
    /// server has not presented a token there by now, later requests to it are upstream traffic.
    pub fn freeze_validation_endpoints(&self) {
        self.router.validation.lock().is_frozen = true;
    }

    #[cfg(test)]
    pub fn client_id(&self) -> &str {
        CLIENT_ID
    }

    /// The client ID that the server authenticated with at an impersonated issuer, or else `client_id()`.
    pub fn get_server_client_id(&self) -> &str {
        self.issuer.server_client_id.get().map_or(CLIENT_ID, String::as_str)
    }

    pub fn upstream_url(&self) -> String {
        self.issuer.upstream_url.clone()
    }

    /// Returns the origins of all listeners, under both their local and their advertised names.
    pub fn list_origins(&self) -> Vec<String> {
        let documents = self.client_metadata_origins.lock();
        let urls =
            [&self.address.local, &self.address.base, &self.issuer.upstream_url, &self.untrusted_issuer.routes.name];
        let urls = urls.into_iter().chain(&self.proxy_url).chain(documents.iter());
        let mut origins: Vec<_> =
            urls.filter_map(|url| Some(parse_http_url(url)?.origin().ascii_serialization())).collect();
        origins.sort();
        origins.dedup();
        origins
    }

    /// Converts the `advertised` URL to one that this machine can reach, since the advertised name may not resolve.
    pub fn to_local_url(&self, advertised: &str) -> Option<String> {
        let rest =
            advertised.strip_prefix(&self.address.base).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        Some(format!("{}{}{rest}", self.address.local, self.address.base_path))
    }

    /// Returns the header that bypasses the access policy. Send it only to the mock issuer.
    pub fn get_bypass_header(&self) -> (&'static str, String) {
        (BYPASS_HEADER, self.issuer.bypass_secret.clone())
    }

    /// Returns the header that logs `subject` in for one authorization request, which must also have the bypass header.
    pub fn get_user_header(&self, subject: &str) -> (&'static str, String) {
        (USER_HEADER, subject.to_owned())
    }

    fn issuer_has_tls(&self) -> bool {
        self.issuer.options.https || self.issuer.options.intercept.is_some()
    }

    /// The CA certificate, if any mock service uses TLS.
    pub fn ca_pem(&self) -> Option<String> {
        (self.issuer_has_tls() || !self.client_metadata_origins.lock().is_empty()).then(|| self.ca_pem.clone())
    }

    /// The CA certificate unconditionally, for a server that starts before a client ID metadata document is hosted.
    pub fn authority_pem(&self) -> &str {
        &self.ca_pem
    }

    /// The intercepting proxy.
    pub fn proxy_url(&self) -> Option<String> {
        self.proxy_url.clone()
    }

    /// Returns the values that configure a server, keyed by placeholder name.
    pub fn list_settings(&self) -> Vec<(&'static str, String)> {
        let routes = self.issuer.get_primary();
        let mut settings = vec![
            ("issuer", routes.name.clone()),
            ("jwks_uri", routes.get_url(Endpoint::Keys)),
            ("authorization_url", routes.get_url(Endpoint::Authorization)),
            ("token_url", routes.get_url(Endpoint::Token)),
            ("introspection_url", routes.get_url(Endpoint::Introspection)),
            ("client_id", CLIENT_ID.to_owned()),
            ("client_secret", self.issuer.client_secret.clone()),
            ("upstream_url", self.upstream_url()),
        ];
        settings.extend(self.issuer_has_tls().then(|| ("ca_file", self.environment.ca_file.display().to_string())));
        settings
    }

    /// The proxy and CA variables for a launched server.
    pub fn build_process_environment(&self) -> Vec<(String, String)> {
        self.environment.variables.clone()
    }

    /// Returns the client secrets, the bypass secret, and every token and code that the endpoints issued.
    pub fn list_secrets(&self) -> Vec<String> {
        let static_secrets = [&self.issuer.client_secret, &self.issuer.bypass_secret];
        static_secrets.into_iter().chain(&self.issuer.store.lock().secrets).cloned().collect()
    }
}

/// The mock services as the server's issuer, upstream authorization server and upstream API.
impl MockServices {
    pub fn request_counts(&self) -> RequestCounts {
        self.servers.log.counts()
    }

    /// Returns the requests that reached the mock services, in the order of their responses: the first 500 and the
    /// most recent, up to 10,000 in total.
    pub fn list_requests(&self) -> Vec<LoggedRequest> {
        self.servers.log.list_requests()
    }

    /// The token endpoint rejects every grant until the guard is dropped.
    pub fn reject_token_requests(&self) -> RestoreGuard<'_> {
        self.issuer.defaults.lock().rejects_token_requests = true;
        RestoreGuard::new(|| self.issuer.defaults.lock().rejects_token_requests = false)
    }

    pub fn was_introspected(&self, token: &str) -> bool {
        self.issuer.store.lock().was_introspected(token)
    }

    pub fn upstream_tokens(&self) -> Vec<UpstreamToken> {
        self.issuer.store.lock().issued_tokens.clone()
    }

    /// Sets the lifetime of the tokens that the token endpoint subsequently issues for `subject`.
    pub fn set_token_lifetime(&self, subject: &str, seconds: u64) {
        self.issuer.defaults.lock().lifetime_by_subject.insert(subject.into(), seconds);
    }

    /// The audience and scopes of code-flow tokens whose request names none.
    pub fn set_default_grant(&self, audience: &str, scopes: &[String]) {
        let mut defaults = self.issuer.defaults.lock();
        defaults.audience = audience.to_owned();
        defaults.scopes = scopes.to_vec();
    }

    /// Serves `build_document(url)` at a new https URL on loopback.
    pub async fn host_client_metadata(
        &self,
        build_document: impl FnOnce(&str) -> Value,
    ) -> Result<HostedClientMetadata, MockError> {
        let listener = Listener::bind(ANY_LOOPBACK_PORT).await?;
        let origin = format!("https://127.0.0.1:{}", listener.port);
        // Servers cache documents by URL, and a later run may get the same port.
        let path = format!("/clients/{}.json", generate_random_string(9));
        let hosted = HostedClientMetadata { url: format!("{origin}{path}"), fetched: Arc::default() };
        let handler =
            ClientMetadataHandler { path, document: build_document(&hosted.url), fetched: hosted.fetched.clone() };
        self.servers.serve(listener, Some(self.authority.build_acceptor(&["127.0.0.1"])?), Arc::new(handler));
        self.client_metadata_origins.lock().push(origin);
        Ok(hosted)
    }

    pub fn upstream(&self) -> &MockUpstream {
        &self.router.upstream
    }
}
