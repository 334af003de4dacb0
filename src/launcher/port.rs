//! Detects whether a server listens at a URL's host and port.

use std::{
    fmt, io,
    net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs},
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    net::{TcpStream, lookup_host},
    time::{sleep, timeout},
};
use url::Url;

use super::error::LaunchError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Port forwarders such as Docker's accept a connection, then close it within this time if the backend is down.
const FORWARDER_CLOSE_TIMEOUT: Duration = Duration::from_millis(15);
const REMOTE_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A URL's host and port.
pub struct ListenAddress {
    host: String,
    port: u16,
}

impl ListenAddress {
    pub fn from_url(url: &str) -> Result<ListenAddress, LaunchError> {
        Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .and_then(|url| {
                Some(ListenAddress { host: url.host_str()?.to_owned(), port: url.port_or_known_default()? })
            })
            .ok_or_else(|| LaunchError::InvalidUrl(url.to_owned()))
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Resolves the host and port to socket addresses. Fails if any of them is in use.
    pub fn resolve_unused_addresses(&self) -> Result<Vec<SocketAddr>, LaunchError> {
        let addresses: Vec<_> = (self.to_string().to_socket_addrs())
            .map_err(|cause| LaunchError::Unresolved { host: self.host.clone(), cause })?
            .collect();
        match addresses.iter().find(|address| std::net::TcpStream::connect_timeout(address, CONNECT_TIMEOUT).is_ok()) {
            Some(used_address) => Err(LaunchError::PortInUse(*used_address)),
            None => Ok(addresses),
        }
    }
}

impl fmt::Display for ListenAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

pub fn find_free_port() -> io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

pub async fn is_serving(addresses: &[SocketAddr]) -> bool {
    let attempts: FuturesUnordered<_> = addresses.iter().copied().map(keeps_connection_open).collect();
    attempts.any(std::future::ready).await
}

async fn keeps_connection_open(address: SocketAddr) -> bool {
    let Ok(Ok(stream)) = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await else { return false };
    // Polling a closed local port can connect a socket to itself.
    let is_distinct_socket = stream.local_addr().is_ok_and(|local| local != address);
    is_distinct_socket && !matches!(timeout(FORWARDER_CLOSE_TIMEOUT, stream.peek(&mut [0])).await, Ok(Ok(0) | Err(_)))
}

/// Waits up to `startup_timeout` for an externally started server to accept connections at `url`.
pub async fn wait_for_port(url: &str, startup_timeout: Duration) -> Result<(), LaunchError> {
    let address = ListenAddress::from_url(url)?.to_string();
    let port_opened = async {
        // A container's host name resolves only after the container starts.
        let resolve = || async { lookup_host(&address).await.into_iter().flatten().collect::<Vec<_>>() };
        while !is_serving(&resolve().await).await {
            sleep(REMOTE_POLL_INTERVAL).await;
        }
    };
    timeout(startup_timeout, port_opened).await.map_err(|_| LaunchError::Unreachable { address, startup_timeout })
}
