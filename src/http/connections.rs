//! Selects a connection and sends a request on it. Clients and the trust store are built on first use.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use http::{HeaderMap, HeaderValue, Version, header};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use reqwest::{Client, Proxy, Response};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::{
    TlsConnector,
    rustls::{
        self, ClientConfig,
        pki_types::{CertificateDer, ServerName},
    },
};
use url::Url;

use super::{
    address_filter::{AddressFilter, is_on_loopback},
    body::MAX_HEADER_BYTES,
    error::{TransportError, TransportErrorKind},
    request::HttpRequest,
    tls,
};
use crate::syntax::uri::RawUri;

pub const USER_AGENT: &str = concat!("mcp-authproof/", env!("CARGO_PKG_VERSION"));
/// Linux drops a loopback SYN while the accept queue is full, and retransmits it only after a second.
const LOOPBACK_CONNECT_TIMEOUT: Duration = Duration::from_millis(25);

/// The timeout for the HTTP/2 attempt when the server has already responded over HTTP/1.
const HTTP2_PROBE_TIMEOUT: Duration = Duration::from_secs(2);

/// HTTP/1.1 is preferred, as it is by the official MCP clients.
#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Http1,
    Http2,
}

pub enum Routing {
    Direct,
    /// The user's proxy, for every request.
    Proxy(Url),
    Intercepted(Interception),
}

/// The intercepting proxy, which impersonates some of the server's real hosts.
#[derive(Clone)]
pub struct Interception {
    pub proxy_url: Url,
    pub is_mocked: Arc<dyn Fn(&Url) -> bool + Send + Sync>,
    /// Whether a request for any other remote host fails, instead of being sent directly.
    pub blocks_other_hosts: bool,
}

impl Interception {
    fn select_proxy(&self, url: &Url) -> Option<&Url> {
        (!is_on_loopback(url) && (self.is_mocked)(url)).then_some(&self.proxy_url)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum TransportKind {
    Loopback,
    Plain,
    Tls,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ConnectionReuse {
    Pooled,
    /// A new connection for this request only.
    Never,
}

type LazyClient = OnceLock<Result<Client, TransportError>>;

pub struct Connections {
    address_filter: AddressFilter,
    routing: Routing,
    extra_roots: Vec<CertificateDer<'static>>,
    tls_config: OnceLock<Result<ClientConfig, TransportError>>,
    /// Indexed by `Protocol`, `ConnectionReuse` and `TransportKind`.
    clients: [[[LazyClient; 3]; 2]; 2],
    protocol_by_origin: Mutex<HashMap<url::Origin, Protocol>>,
}

impl Connections {
    pub fn new(address_filter: AddressFilter, routing: Routing, extra_roots: Vec<CertificateDer<'static>>) -> Self {
        Self {
            address_filter,
            routing,
            extra_roots,
            tls_config: OnceLock::new(),
            clients: Default::default(),
            protocol_by_origin: Mutex::default(),
        }
    }

    /// `raw_url` is `url` before parsing resolved its dot segments.
    pub async fn send_request(
        &self,
        request: &HttpRequest,
        raw_url: &str,
        url: &Url,
        headers: HeaderMap,
        reuse: ConnectionReuse,
    ) -> Result<Response, TransportError> {
        self.check_destination(url, self.routing.select_proxy(url).is_some()).await?;
        let send =
            |protocol, headers| Box::pin(self.send_with_protocol(protocol, request, raw_url, url, headers, reuse));
        let known_protocol = self.protocol_by_origin.lock().get(&url.origin()).copied();
        if let Some(protocol) = known_protocol.or((!request.is_retryable).then_some(Protocol::Http1)) {
            return send(protocol, headers).await;
        }
        let mut outcome = (Protocol::Http1, send(Protocol::Http1, headers.clone()).await);
        if may_require_http2(&outcome.1) {
            let timeout = if outcome.1.is_ok() { HTTP2_PROBE_TIMEOUT } else { Duration::MAX };
            if let Ok(Ok(response)) = tokio::time::timeout(timeout, send(Protocol::Http2, headers)).await {
                outcome = (Protocol::Http2, Ok(response));
            }
        }
        if outcome.1.is_ok() {
            self.protocol_by_origin.lock().entry(url.origin()).or_insert(outcome.0);
        }
        outcome.1
    }

    async fn send_with_protocol(
        &self,
        protocol: Protocol,
        request: &HttpRequest,
        raw_url: &str,
        url: &Url,
        headers: HeaderMap,
        reuse: ConnectionReuse,
    ) -> Result<Response, TransportError> {
        let proxy = self.routing.select_proxy(url);
        let sets_authority = protocol == Protocol::Http2 && headers.contains_key(header::HOST);
        if (request.verbatim_path || sets_authority) && proxy.is_none() {
            return self.send_verbatim(protocol, request, raw_url, url, headers).await;
        }
        let transport_kind = match proxy {
            _ if url.scheme() == "https" => TransportKind::Tls,
            Some(proxy) if proxy.scheme() == "https" => TransportKind::Tls,
            None if cfg!(target_os = "linux") && is_on_loopback(url) => TransportKind::Loopback,
            _ => TransportKind::Plain,
        };
        let client = self.clients[protocol as usize][reuse as usize][transport_kind as usize]
            .get_or_init(|| self.build_client(protocol, transport_kind, reuse))
            .clone()?;
        loop {
            let mut outgoing = client.request(request.method.clone(), url.clone()).headers(headers.clone());
            if !request.body.is_empty() {
                outgoing = outgoing.body(request.body.clone());
            }
            match outgoing.send().await {
                Err(error) if transport_kind == TransportKind::Loopback && error.is_connect() && error.is_timeout() => {
                }
                result => {
                    return result.map_err(|error| self.routing.add_proxy_context(TransportError::from_error(error)));
                }
            }
        }
    }

    async fn check_destination(&self, url: &Url, proxied: bool) -> Result<(), TransportError> {
        match (&self.routing, url.domain()) {
            (Routing::Intercepted(_), _) if proxied => Ok(()),
            (Routing::Intercepted(Interception { blocks_other_hosts: true, .. }), _) if !is_on_loopback(url) => {
                let host = url.host_str().unwrap_or_default();
                Err(TransportErrorKind::Forbidden.with_message(format!("not fetched, because --intercept contacts no real host; if {host} is the server's public name, pass --resource")))
            }
            // The proxy may resolve names that fail locally, so reject only those that resolve to private addresses.
            (_, Some(name)) if proxied => match self.address_filter.resolve_host(name).await {
                Err(transport_error) if transport_error.kind == TransportErrorKind::Forbidden => Err(transport_error),
                _ => Ok(()),
            },
            _ => self.address_filter.check_url(url),
        }
    }

    fn build_client(
        &self,
        protocol: Protocol,
        transport_kind: TransportKind,
        reuse: ConnectionReuse,
    ) -> Result<Client, TransportError> {
        // Allow a private proxy host in the resolver only, so that server-supplied URLs still cannot reach it.
        let resolver = match &self.routing {
            Routing::Direct => self.address_filter.clone(),
            Routing::Proxy(proxy) | Routing::Intercepted(Interception { proxy_url: proxy, .. }) => {
                self.address_filter.with_allowed_host(proxy.host_str().unwrap_or_default())
            }
        };
        let mut builder = Client::builder()
            // Also sent with CONNECT, where the intercepting proxy uses it to identify the tool's tunnels.
            .user_agent(USER_AGENT)
            .no_proxy()
            .no_decompression()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_max_idle_per_host(if reuse == ConnectionReuse::Pooled { usize::MAX } else { 0 })
            .dns_resolver(resolver);
        builder = match transport_kind {
            TransportKind::Loopback => builder.tls_certs_only([]).connect_timeout(LOOPBACK_CONNECT_TIMEOUT),
            TransportKind::Plain => builder.tls_certs_only([]),
            TransportKind::Tls => builder.tls_backend_preconfigured(self.get_tls_config(protocol)?).tls_info(true),
        };
        builder = match protocol {
            Protocol::Http1 => builder.http1_only(),
            Protocol::Http2 => builder.http2_prior_knowledge().http2_max_header_list_size(MAX_HEADER_BYTES as u32),
        };
        builder = match &self.routing {
            Routing::Direct => builder,
            Routing::Proxy(proxy) => builder.proxy(Proxy::all(proxy.clone()).map_err(TransportError::from_error)?),
            Routing::Intercepted(interception) => {
                let interception = interception.clone();
                builder.proxy(Proxy::custom(move |url| interception.select_proxy(url).cloned()))
            }
        };
        builder.build().map_err(TransportError::from_error)
    }

    fn get_tls_config(&self, protocol: Protocol) -> Result<ClientConfig, TransportError> {
        // The runs of a batch share one copy of the system's roots.
        static SYSTEM_ONLY: OnceLock<Result<ClientConfig, TransportError>> = OnceLock::new();
        let slot = if self.extra_roots.is_empty() { &SYSTEM_ONLY } else { &self.tls_config };
        let build_no_roots_error = |error: rustls::Error| {
            TransportErrorKind::Unreachable
                .with_message(format!("no trusted CA certificates were found; pass --ca-cert ({error})"))
        };
        let mut config =
            slot.get_or_init(|| tls::build_client_config(&self.extra_roots).map_err(build_no_roots_error)).clone()?;
        config.alpn_protocols = vec![if protocol == Protocol::Http2 { "h2" } else { "http/1.1" }.into()];
        Ok(config)
    }

    /// reqwest resolves dot segments and takes `:authority` from the URL, so a request that must preserve its path or
    /// its `Host` header is sent on a dedicated connection.
    async fn send_verbatim(
        &self,
        protocol: Protocol,
        request: &HttpRequest,
        raw_url: &str,
        url: &Url,
        mut headers: HeaderMap,
    ) -> Result<Response, TransportError> {
        let raw = RawUri::parse(raw_url).ok_or_else(|| TransportErrorKind::InvalidUrl.with_message("invalid URL"))?;
        let target = raw.query.map_or(raw.path.into(), |query| format!("{}?{query}", raw.path));
        let authority = headers.remove(header::HOST).and_then(|host| host.to_str().ok().map(String::from));
        let authority = authority.unwrap_or_else(|| raw.address());
        let target = match protocol {
            Protocol::Http1 => {
                headers.insert(header::HOST, HeaderValue::try_from(authority).map_err(TransportError::from_error)?);
                target
            }
            Protocol::Http2 => format!("{}://{authority}{target}", url.scheme()),
        };
        let outgoing = http::Request::builder().method(&request.method).uri(target).body(request.body.clone());
        let mut outgoing = outgoing.map_err(TransportError::from_error)?;
        *outgoing.headers_mut() = headers;

        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let port = url.port_or_known_default().unwrap_or_default();
        let addresses: Vec<_> =
            self.address_filter.resolve_host(host).await?.into_iter().map(|ip| SocketAddr::new(ip, port)).collect();
        let stream = loop {
            let connect_timeout =
                if cfg!(target_os = "linux") && is_on_loopback(url) { LOOPBACK_CONNECT_TIMEOUT } else { Duration::MAX };
            if let Ok(connected) = tokio::time::timeout(connect_timeout, TcpStream::connect(&addresses[..])).await {
                break connected.map_err(TransportError::from_error)?;
            }
        };
        if url.scheme() != "https" {
            return send_single_request(protocol, stream, outgoing).await;
        }
        let name = ServerName::try_from(host.to_owned()).map_err(TransportError::from_error)?;
        let stream = TlsConnector::from(Arc::new(self.get_tls_config(protocol)?)).connect(name, stream).await;
        send_single_request(protocol, stream.map_err(TransportError::from_error)?, outgoing).await
    }
}

impl Routing {
    fn add_proxy_context(&self, transport_error: TransportError) -> TransportError {
        match (self, transport_error.kind) {
            (Self::Proxy(_), TransportErrorKind::Unreachable) => {
                transport_error.kind.with_message(format!("through --proxy, {transport_error}"))
            }
            _ => transport_error,
        }
    }

    fn select_proxy(&self, url: &Url) -> Option<&Url> {
        match self {
            Self::Proxy(proxy) => Some(proxy),
            Self::Intercepted(interception) => interception.select_proxy(url),
            Self::Direct => None,
        }
    }
}

/// Whether `outcome` is how HTTP/2-only servers react to HTTP/1.1: a TLS alert, HTTP/2 frames, a closed connection
/// or an error status.
fn may_require_http2(outcome: &Result<Response, TransportError>) -> bool {
    match outcome {
        Ok(response) => match response.status().as_u16() {
            426 | 505 => true,
            400 => response.headers().get(header::CONNECTION).is_some_and(|value| value == "close"),
            403 => response.version() == Version::HTTP_10,
            _ => false,
        },
        Err(transport_error) => {
            matches!(transport_error.kind, TransportErrorKind::Unreadable | TransportErrorKind::Disconnected)
        }
    }
}

async fn send_single_request(
    protocol: Protocol,
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: http::Request<String>,
) -> Result<Response, TransportError> {
    let stream = TokioIo::new(stream);
    let response = match protocol {
        Protocol::Http1 => {
            let (mut sender, connection) = http1::handshake(stream).await.map_err(TransportError::from_error)?;
            tokio::spawn(connection);
            sender.send_request(request).await
        }
        Protocol::Http2 => {
            let (mut sender, connection) =
                http2::handshake(TokioExecutor::new(), stream).await.map_err(TransportError::from_error)?;
            tokio::spawn(connection);
            sender.send_request(request).await
        }
    };
    Ok(response.map_err(TransportError::from_error)?.map(reqwest::Body::wrap).into())
}
