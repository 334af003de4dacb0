//! Forwards a launched server's traffic to its real destination while the server starts, for `npx` and `uv`.

use std::{io, time::Duration};

use axum::{
    body::Body,
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{
    Method, StatusCode, Uri,
    header::{HOST, PROXY_AUTHORIZATION},
};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::{client::proxy::matcher::Matcher, rt::TokioIo};
use tokio::{io::copy_bidirectional, net::TcpStream, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{
    http_server::{Servers, Stream},
    options::MockOptions,
};
use crate::syntax::uri::RawUri;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Forwarder {
    servers: Servers,
    /// Cancelled when forwarding stops.
    startup: CancellationToken,
    inherited_proxies: Matcher,
}

impl Forwarder {
    pub fn new(servers: &Servers, options: &MockOptions) -> Forwarder {
        let read_variable = |name: &str| {
            let value = options.get_inherited_variable(&name.to_lowercase());
            value.or_else(|| options.get_inherited_variable(name)).unwrap_or_default()
        };
        let inherited_proxies = Matcher::builder()
            .all(read_variable("ALL_PROXY"))
            .http(read_variable("HTTP_PROXY"))
            .https(read_variable("HTTPS_PROXY"))
            .no(read_variable("NO_PROXY"))
            .build_lossy();
        Forwarder { servers: servers.clone(), startup: CancellationToken::new(), inherited_proxies }
    }

    /// Closes the forwarded connections, except those to loopback.
    pub fn stop(&self) {
        self.startup.cancel();
    }

    /// Loopback is always forwarded, for a client that ignores `NO_PROXY`.
    pub fn may_forward(&self, host_name: &str) -> bool {
        !self.startup.is_cancelled() || is_loopback_host(host_name)
    }

    pub async fn forward_request(&self, host_name: &str, request: Request) -> Response {
        let is_loopback = is_loopback_host(host_name);
        let lifetime = if is_loopback { CancellationToken::new() } else { self.startup.clone() };
        let result = lifetime.run_until_cancelled(self.relay_request(request, is_loopback, &lifetime)).await;
        result.unwrap_or(Err(io::ErrorKind::ConnectionAborted.into())).unwrap_or_else(|error| {
            (StatusCode::BAD_GATEWAY, format!("mcp-authproof cannot forward to {host_name}: {error}\n")).into_response()
        })
    }

    async fn relay_request(
        &self,
        mut request: Request,
        is_loopback: bool,
        lifetime: &CancellationToken,
    ) -> io::Result<Response> {
        let is_connect = request.method() == Method::CONNECT;
        let authority = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let is_tls = request.uri().port_u16() != Some(80) && is_connect || request.uri().scheme_str() == Some("https");
        let destination: Uri =
            format!("{}://{authority}", if is_tls { "https" } else { "http" }).parse().map_err(io::Error::other)?;
        let proxy = self.inherited_proxies.intercept(&destination).filter(|_| !is_loopback);
        let next_hop = proxy.as_ref().map_or(&destination, |proxy| proxy.uri());
        if next_hop.scheme_str() != Some("http") && (proxy.is_some() || !is_connect) {
            return Err(io::Error::other(
                "only an http:// proxy and CONNECT for TLS are supported; pass --no-intercept",
            ));
        }
        let stream = connect_to(next_hop).await?;
        let client_upgrade = hyper::upgrade::on(&mut request);
        if is_connect && proxy.is_none() {
            return Ok(self.open_tunnel(client_upgrade, stream, lifetime));
        }

        let headers = request.headers_mut();
        headers.remove("proxy-connection");
        headers.remove(PROXY_AUTHORIZATION);
        headers.extend(proxy.as_ref().and_then(|proxy| Some((PROXY_AUTHORIZATION, proxy.basic_auth()?.clone()))));
        headers.entry(HOST).or_insert(authority.parse().map_err(io::Error::other)?);
        if proxy.is_none() {
            *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
        }
        let response = self.send_request(stream, request, lifetime).await.map_err(io::Error::other)?;
        if is_connect && response.status().is_success() {
            let tunnel = hyper::upgrade::on(response).await.map_err(io::Error::other)?;
            return Ok(self.open_tunnel(client_upgrade, TokioIo::new(tunnel), lifetime));
        }
        Ok(response.map(Body::new))
    }

    async fn send_request(
        &self,
        stream: TcpStream,
        request: Request,
        lifetime: &CancellationToken,
    ) -> hyper::Result<http::Response<Incoming>> {
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        self.spawn_until_cancelled(lifetime, connection.with_upgrades());
        sender.send_request(request).await
    }

    fn open_tunnel(
        &self,
        client: hyper::upgrade::OnUpgrade,
        mut destination: impl Stream,
        lifetime: &CancellationToken,
    ) -> Response {
        self.spawn_until_cancelled(lifetime, async move {
            copy_bidirectional(&mut TokioIo::new(client.await.ok()?), &mut destination).await.ok()
        });
        StatusCode::OK.into_response()
    }

    fn spawn_until_cancelled(&self, lifetime: &CancellationToken, task: impl Future + Send + 'static) {
        let task = lifetime.clone().run_until_cancelled_owned(async move { _ = task.await });
        self.servers.spawn(async move { _ = task.await });
    }
}

async fn connect_to(uri: &Uri) -> io::Result<TcpStream> {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
    let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect((host, port))).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

fn is_loopback_host(host_name: &str) -> bool {
    RawUri::parse(&format!("http://{host_name}")).is_some_and(|uri| uri.is_loopback())
}
