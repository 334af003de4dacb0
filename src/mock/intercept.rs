//! The intercepting proxy: it forwards a connection while that is allowed, and otherwise terminates it.

use std::sync::Arc;

use axum::{
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{Method, StatusCode};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{
    address::format_host,
    certificates::CertificateAuthority,
    forward::Forwarder,
    http_server::{Handler, Servers},
    request_log::{LoggedRequest, RequestHandler, is_from_tool},
    router::Router,
};

const TLS_HANDSHAKE_RECORD_TYPE: u8 = 0x16;
const MAX_HOST_LENGTH: usize = 255;

#[derive(Clone)]
pub struct InterceptingProxy {
    pub router: Arc<Router>,
    pub authority: Arc<CertificateAuthority>,
    pub servers: Servers,
    /// `None` in `InterceptMode::Explicit`.
    pub forwarder: Option<Arc<Forwarder>>,
}

impl Handler for InterceptingProxy {
    async fn handle_request(&self, mut request: Request) -> Response {
        let Some(name) = request.uri().host().filter(|name| name.len() <= MAX_HOST_LENGTH).map(String::from) else {
            return (StatusCode::BAD_REQUEST, "this is a proxy: send CONNECT or an absolute URL\n").into_response();
        };
        let host = format_host(&name, request.uri().port_u16());
        let entry = LoggedRequest::new(&request, Some(&host));
        let is_connect = request.method() == Method::CONNECT;
        let is_tool_tunnel = is_connect && is_from_tool(request.headers());

        if let Some(forwarder) = self.forwarder.as_ref().filter(|forwarder| forwarder.may_forward(&name))
            && !is_tool_tunnel
            && !self.router.issuer.impersonates_host(&host)
        {
            let response = forwarder.forward_request(&name, request).await;
            return self.servers.log.record_response(entry, RequestHandler::Forwarded, response);
        }
        if !entry.is_from_tool {
            self.router.upstream.record_host(&host);
        }
        let intercepted_host = InterceptedHost { host, proxy: self.clone(), is_tool_tunnel };
        if !is_connect {
            return intercepted_host.handle_request(request).await;
        }
        self.servers.spawn(intercepted_host.serve_tunnel(name, hyper::upgrade::on(&mut request)));
        self.servers.log.record_response(entry, RequestHandler::Tunnel, StatusCode::OK.into_response())
    }
}

/// One host, as the server sees it through the proxy.
struct InterceptedHost {
    host: String,
    proxy: InterceptingProxy,
    is_tool_tunnel: bool,
}

impl InterceptedHost {
    async fn serve_tunnel(self, name: String, upgrade: OnUpgrade) {
        let Ok(tunnel) = upgrade.await else { return };
        let mut tunnel = BufReader::new(TokioIo::new(tunnel));
        // Node tunnels plain HTTP too.
        let tls = match tunnel.fill_buf().await {
            Ok([TLS_HANDSHAKE_RECORD_TYPE, ..]) => match self.proxy.authority.build_acceptor(&[&name]) {
                Ok(acceptor) => Some(acceptor),
                Err(_) => return self.proxy.servers.log.record_tls_failure(&self.host),
            },
            _ => None,
        };
        self.proxy.servers.clone().serve_connection(self.host.clone(), tunnel, tls, Arc::new(self)).await;
    }
}

impl Handler for InterceptedHost {
    async fn handle_request(&self, request: Request) -> Response {
        let entry = LoggedRequest::new(&request, Some(&self.host));
        // Plain HTTP has no tunnel that identifies the tool, and inside a tunnel the User-Agent may be forwarded.
        let is_from_tool = self.is_tool_tunnel || entry.is_from_tool && request.uri().host().is_some();
        let (handler, response) =
            self.proxy.router.route_proxied_request(&self.host, request, self.is_tool_tunnel).await;
        self.proxy.servers.log.record_response(LoggedRequest { is_from_tool, ..entry }, handler, response)
    }
}
