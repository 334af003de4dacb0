//! Builds and starts the mock services from their options.

use std::{net::SocketAddr, sync::Arc};

use tokio_util::sync::DropGuard;

use super::{
    address::{ANY_LOOPBACK_PORT, Address, BindAddress, get_scheme},
    certificates::CertificateAuthority,
    environment::{EnvironmentInputs, ServerEnvironment},
    error::MockError,
    forward::Forwarder,
    handlers::{MainHandler, UPSTREAM_PATH, UntrustedIssuerHandler},
    http_server::{Listener, Servers},
    intercept::InterceptingProxy,
    issuer::{
        impersonation::{find_chosen_profile, find_initial_issuer},
        routes::IssuerRoutes,
        state::{IssuerComponents, MockIssuer},
    },
    key_file::MockKeys,
    options::MockOptions,
    provider::registry::{get_generic_profile, select_profile_for_issuer},
    router::Router,
    services::MockServices,
    upstream::recorder::MockUpstream,
};
use crate::jose::{KeySet, PendingKey};

/// The values that `start` and `new_offline` compute differently.
struct ServiceUrls {
    address: Address,
    upstream: MockUpstream,
    upstream_url: String,
    untrusted_issuer_url: String,
    proxy_url: Option<String>,
}

impl MockServices {
    /// Starts every server. Keys may still be generated in the background; their first use waits for them.
    pub async fn start(options: MockOptions) -> Result<MockServices, MockError> {
        let listen = BindAddress::parse(options.listen.as_deref())?;
        let main_listener = Listener::bind(listen.socket).await?;
        let address = Address::new(&options, &listen, main_listener.port)?;
        let intercepts = options.intercept.is_some();
        if options.is_explicit_interception() && address.is_exposed && !options.open {
            return Err(MockError::ExposedInterception);
        }
        let untrusted_listener = Listener::bind(SocketAddr::new(listen.socket.ip(), 0)).await?;
        let proxy = bind_loopback_if(intercepts).await?;
        // A server that is started separately must know the upstream's URL in advance.
        let upstream_listener = bind_loopback_if(options.listen.is_none()).await?;

        let (servers, shutdown_guard) = Servers::new();
        let impersonates = options.intercept.as_ref().is_some_and(|intercept| intercept.issuer.is_some());
        let untrusted_has_tls = options.https || options.is_explicit_interception() || impersonates;
        let service_urls = ServiceUrls {
            upstream: MockUpstream::start(&options.stubs, &servers).await?,
            upstream_url: upstream_listener
                .as_ref()
                .map_or_else(|| format_shared_upstream_url(&address), format_loopback_url),
            untrusted_issuer_url: build_untrusted_issuer_url(
                &address,
                get_scheme(untrusted_has_tls),
                untrusted_listener.port,
            ),
            proxy_url: proxy.as_ref().map(format_loopback_url),
            address,
        };
        let mock = MockServices::from_components(options, service_urls, servers, shutdown_guard)?;
        mock.issuer.keys.active_key().generate_in_background();
        mock.untrusted_issuer.keys.active_key().generate_in_background();

        let build_acceptor = |is_enabled: bool| {
            is_enabled.then(|| mock.authority.build_acceptor(&mock.address.list_host_names())).transpose()
        };
        let (servers, router) = (&mock.servers, &mock.router);
        let handler =
            MainHandler { base_path: mock.address.base_path.clone(), router: router.clone(), log: servers.log.clone() };
        servers.serve(main_listener, build_acceptor(mock.issuer.options.https)?, Arc::new(handler));
        servers.serve(untrusted_listener, build_acceptor(untrusted_has_tls)?, mock.untrusted_issuer.clone());
        if let Some(listener) = upstream_listener {
            servers.serve(listener, None, router.upstream.clone());
        }
        if let Some(listener) = proxy {
            let handler = InterceptingProxy {
                router: router.clone(),
                authority: mock.proxy_authority.clone(),
                servers: servers.clone(),
                forwarder: mock.forwarder.clone(),
            };
            servers.serve(listener, None, Arc::new(handler));
        }
        Ok(mock)
    }

    /// Creates an instance without listeners that issues tokens for a running instance with the same `options`.
    ///
    /// The untrusted issuer is not served, and the running instance introspects these tokens as `Accurate`.
    pub fn new_offline(options: MockOptions) -> Result<MockServices, MockError> {
        let listen = BindAddress::parse(options.listen.as_deref())?;
        let address = Address::new(&options, &listen, listen.socket.port())?;
        let service_urls = ServiceUrls {
            upstream: MockUpstream::new_offline(),
            upstream_url: format_shared_upstream_url(&address),
            untrusted_issuer_url: "https://untrusted-issuer.invalid".to_owned(),
            proxy_url: None,
            address,
        };
        let (servers, shutdown_guard) = Servers::new();
        let mock = MockServices::from_components(options, service_urls, servers, shutdown_guard)?;
        if mock.is_opaque() { Err(MockError::OfflineOpaqueToken) } else { Ok(mock) }
    }

    fn from_components(
        options: MockOptions,
        service_urls: ServiceUrls,
        servers: Servers,
        shutdown_guard: DropGuard,
    ) -> Result<MockServices, MockError> {
        let ServiceUrls { address, upstream, upstream_url, untrusted_issuer_url, proxy_url } = service_urls;
        let issuer = build_issuer(options, &address, upstream_url);
        let (issuer, stored_authority) = issuer.map(|(issuer, authority)| (Arc::new(issuer), Arc::new(authority)))?;
        let options = &issuer.options;
        // The intercepting CA signs for any host, so its key must never be stored on disk.
        let has_separate_authority = proxy_url.is_some() && options.keys_file.is_some();
        let proxy_authority =
            if has_separate_authority { Arc::new(CertificateAuthority::generate()?) } else { stored_authority.clone() };
        let authority = if options.is_explicit_interception() { proxy_authority.clone() } else { stored_authority };
        let mut certificates = vec![authority.pem(), proxy_authority.pem()];
        certificates.dedup();
        let ca_pem = certificates.concat();

        let primary = issuer.get_primary();
        let impersonated_hosts =
            primary.list_host_patterns().filter(|host| proxy_url.is_some() && issuer.impersonates_host(host));
        let environment = ServerEnvironment::write(&EnvironmentInputs {
            options,
            listener_ca_pem: authority.pem(),
            ca_pem: &ca_pem,
            proxy_url: proxy_url.as_deref(),
            mock_host: &address.host,
            impersonated_hosts: impersonated_hosts.cloned().collect(),
        });
        let forwards = proxy_url.is_some() && !options.is_explicit_interception();
        Ok(MockServices {
            environment: environment.map_err(MockError::CaFile)?,
            forwarder: forwards.then(|| Arc::new(Forwarder::new(&servers, options))),
            router: Arc::new(Router {
                issuer: issuer.clone(),
                upstream: Arc::new(upstream),
                validation: Default::default(),
            }),
            untrusted_issuer: Arc::new(UntrustedIssuerHandler {
                routes: Arc::new(IssuerRoutes::new(&untrusted_issuer_url, get_generic_profile(), &[])?),
                keys: KeySet::new(PendingKey::new(issuer.keys.active_key().algorithm())),
            }),
            client_metadata_origins: Default::default(),
            recognized_hosts: Default::default(),
            _shutdown_guard: shutdown_guard,
            issuer,
            authority,
            proxy_authority,
            ca_pem,
            proxy_url,
            servers,
            address,
        })
    }
}

/// Returns the mock issuer, and the CA that was loaded or generated with its keys.
fn build_issuer(
    options: MockOptions,
    address: &Address,
    upstream_url: String,
) -> Result<(MockIssuer, CertificateAuthority), MockError> {
    let chosen_profile = find_chosen_profile(&options)?;
    let initial_issuer = find_initial_issuer(&options, chosen_profile);
    let local_profile = chosen_profile.unwrap_or(get_generic_profile());
    let primary_profile =
        chosen_profile.or(initial_issuer.as_deref().map(select_profile_for_issuer)).unwrap_or(local_profile);
    let algorithm = options.get_explicit_algorithm().unwrap_or(primary_profile.algorithm);
    let custom_endpoints = options.intercept.as_ref().map_or(&[][..], |intercept| &intercept.endpoints);
    let local_routes =
        IssuerRoutes::new_local(&address.issuer_url(), &address.issuer_path, local_profile, custom_endpoints)?;
    let MockKeys { signing_key: key, client_secret, authority } = match &options.keys_file {
        Some(path) => MockKeys::load_or_create(path, algorithm)?,
        None => MockKeys::generate(algorithm)?,
    };
    let issuer = MockIssuer::new(options, address, IssuerComponents { local_routes, key, client_secret, upstream_url });
    if let Some(name) = initial_issuer {
        issuer.impersonate_issuer(&name)?;
    }
    Ok((issuer, authority))
}

async fn bind_loopback_if(is_enabled: bool) -> Result<Option<Listener>, MockError> {
    if is_enabled { Listener::bind(ANY_LOOPBACK_PORT).await.map(Some) } else { Ok(None) }
}

fn format_loopback_url(listener: &Listener) -> String {
    format!("http://127.0.0.1:{}", listener.port)
}

fn format_shared_upstream_url(address: &Address) -> String {
    format!("{}{UPSTREAM_PATH}", address.base)
}

/// Returns an issuer URL that fails even a prefix comparison with the trusted one, on the same host if possible.
fn build_untrusted_issuer_url(address: &Address, scheme: &str, port: u16) -> String {
    let trusted = address.issuer_url();
    let format_url = |host: &str| format!("{scheme}://{host}:{port}");
    let is_unrelated = |name: &String| !name.starts_with(&trusted) && !trusted.starts_with(name);
    [format_url(&address.host), format_url("127.0.0.1")]
        .into_iter()
        .find(is_unrelated)
        .unwrap_or_else(|| format_url("localhost"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untrusted_issuer_url_never_extends_trusted_url() {
        for (trusted, expected) in [
            ("http://mock:9000", "http://mock:40001"),
            ("http://mock", "http://127.0.0.1:40001"),
            ("http://127.0.0.1:4000", "http://localhost:40001"),
        ] {
            let options = MockOptions { advertise: Some(trusted.into()), ..MockOptions::default() };
            let address = Address::new(&options, &BindAddress::parse(None).unwrap(), 1).unwrap();
            assert_eq!(build_untrusted_issuer_url(&address, "http", 40001), expected);
        }
    }
}
