//! Accepts connections, with or without TLS.

use std::{sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::{http1, http2};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::JoinSet,
    time::Instant,
};
use tokio_rustls::TlsAcceptor;

use super::{behaviors::Variant, routes, server::ServerState};

/// After a crash, connections are closed for this long, as if a supervisor were restarting the process.
const RESTART_DELAY: Duration = Duration::from_millis(300);

/// Owns the connection tasks, so that aborting this task also closes open streams.
pub async fn accept_connections(mut socket: TcpListener, tls: Option<TlsAcceptor>, server: Arc<ServerState>) {
    let (router, is_http2) = (routes::build_router(&server), server.behaviors.has(Variant::Http2Only));
    let (mut connections, mut restart_time) = (JoinSet::new(), Instant::now());
    let mut crash = Box::pin(server.crash.notified());
    loop {
        let (stream, _) = tokio::select! {
            accepted = axum::serve::Listener::accept(&mut socket) => accepted,
            () = &mut crash => {
                (crash, restart_time) = (Box::pin(server.crash.notified()), Instant::now() + RESTART_DELAY);
                connections.abort_all();
                continue;
            }
        };
        if Instant::now() < restart_time {
            continue;
        }
        while connections.try_join_next().is_some() {}
        let (tls, router) = (tls.clone(), router.clone());
        connections.spawn(async move {
            stream.set_nodelay(true).ok()?;
            match tls {
                Some(tls) => serve_connection(tls.accept(stream).await.ok()?, router, is_http2).await,
                None => serve_connection(stream, router, is_http2).await,
            }
        });
    }
}

async fn serve_connection(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router, is_http2: bool) -> Option<()> {
    let (stream, service) = (TokioIo::new(stream), TowerToHyperService::new(router));
    if is_http2 {
        http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await.ok()
    } else {
        http1::Builder::new().serve_connection(stream, service).await.ok()
    }
}
