//! Runs the HTTP servers of the mock services until their shutdown guard is dropped.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{body::Body, extract::Request, response::Response};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    error::MockError,
    request_log::{CloseConnection, RequestLog},
};

/// Longer than the idle timeout of clients, so that no connection is closed just as a request is sent.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(20);
const MAX_HEADERS: usize = 500;

/// An HTTP request handler.
pub trait Handler: Send + Sync + 'static {
    fn handle_request(&self, request: Request) -> impl Future<Output = Response> + Send;
}

pub struct Listener {
    socket: TcpListener,
    pub port: u16,
}

impl Listener {
    pub async fn bind(address: SocketAddr) -> Result<Listener, MockError> {
        let build_error = |cause| MockError::Listen { address: address.to_string(), cause };
        let socket = TcpListener::bind(address).await.map_err(build_error)?;
        Ok(Listener { port: socket.local_addr().map_err(build_error)?.port(), socket })
    }
}

#[derive(Clone)]
pub struct Servers {
    shutdown: CancellationToken,
    pub log: Arc<RequestLog>,
}

impl Servers {
    /// Dropping the guard ends every task of these servers.
    pub fn new() -> (Servers, DropGuard) {
        let shutdown = CancellationToken::new();
        (Servers { shutdown: shutdown.clone(), log: Arc::default() }, shutdown.drop_guard())
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(task));
    }

    pub fn serve(&self, listener: Listener, tls: Option<TlsAcceptor>, handler: Arc<impl Handler>) {
        let servers = self.clone();
        let host = listener.socket.local_addr().map(|address| address.to_string()).unwrap_or_default();
        self.spawn(async move {
            loop {
                let Ok((stream, _)) = listener.socket.accept().await else {
                    sleep(ACCEPT_RETRY_DELAY).await;
                    continue;
                };
                let _ = stream.set_nodelay(true);
                servers.spawn(servers.clone().serve_connection(host.clone(), stream, tls.clone(), handler.clone()));
            }
        });
    }

    pub async fn serve_connection(
        self,
        host: String,
        stream: impl Stream,
        tls: Option<TlsAcceptor>,
        handler: Arc<impl Handler>,
    ) {
        let Some(tls) = tls else { return serve_http(stream, handler).await };
        match timeout(IDLE_TIMEOUT, tls.accept(stream)).await {
            Ok(Ok(stream)) => serve_http(stream, handler).await,
            _ => self.log.record_tls_failure(&host),
        }
    }
}

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

async fn serve_http(stream: impl Stream, handler: Arc<impl Handler>) {
    let service = service_fn(move |request: http::Request<Incoming>| {
        let handler = handler.clone();
        async move {
            let response = handler.handle_request(request.map(Body::new)).await;
            match response.extensions().get::<CloseConnection>() {
                Some(CloseConnection) => Err(io::Error::from(io::ErrorKind::ConnectionAborted)),
                None => Ok(response),
            }
        }
    });
    let mut http = http1::Builder::new();
    // With half-close, a request is still handled if its sender does not wait for the response.
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_headers(MAX_HEADERS).half_close(true);
    // Connection errors, such as a peer that disconnects, are ignored.
    let _ = http.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
}
