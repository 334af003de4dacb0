//! Prevents server-supplied URLs from reaching private addresses that the user did not allow.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use futures_util::future::BoxFuture;
use url::{Host, Url};

use super::error::{TransportError, TransportErrorKind};
use crate::syntax::uri::RawUri;

type Lookup = fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>>;

#[derive(Clone)]
pub struct AddressFilter {
    /// Hosts that the user specified. They are allowed at any port and any resolved address.
    allowed_hosts: Arc<[String]>,
    loopback_allowed: bool,
    lookup: Lookup,
}

fn lookup_with_system_resolver(host: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
    Box::pin(async move { Ok(tokio::net::lookup_host((host, 0)).await?.map(|address| address.ip()).collect()) })
}

fn normalize_host(host: &str) -> String {
    host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase()
}

fn is_localhost(name: &str) -> bool {
    name == "localhost" || name.ends_with(".localhost")
}

pub fn is_on_loopback(url: &Url) -> bool {
    // A connection to the unspecified address also reaches this machine.
    let is_unspecified =
        normalize_host(url.host_str().unwrap_or_default()).parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified());
    is_unspecified || RawUri::parse(url.as_str()).is_some_and(|uri| uri.is_loopback())
}

impl AddressFilter {
    pub fn new<'a>(target: &'a Url, allowed_hosts: impl IntoIterator<Item = &'a str>) -> Self {
        let allowed_hosts = allowed_hosts.into_iter().chain(target.host_str()).map(normalize_host).collect();
        Self { allowed_hosts, loopback_allowed: is_on_loopback(target), lookup: lookup_with_system_resolver }
    }

    /// Returns a copy of the filter that also allows `host`.
    pub fn with_allowed_host(&self, host: &str) -> Self {
        Self {
            allowed_hosts: self.allowed_hosts.iter().cloned().chain([normalize_host(host)]).collect(),
            ..self.clone()
        }
    }

    /// Checks a `url` whose host is an IP address. Domain names are checked during resolution instead, so that DNS
    /// rebinding cannot change the address between check and use.
    pub fn check_url(&self, url: &Url) -> Result<(), TransportError> {
        match url.host() {
            Some(Host::Ipv4(address)) => self.check_address(&address.to_string(), address.into()),
            Some(Host::Ipv6(address)) => self.check_address(&address.to_string(), address.into()),
            _ => Ok(()),
        }
    }

    pub async fn resolve_host(&self, host: &str) -> Result<Vec<IpAddr>, TransportError> {
        let host = normalize_host(host);
        let build_resolve_error = |reason: &dyn std::fmt::Display| {
            TransportErrorKind::Unreachable.with_message(format!("{host} does not resolve: {reason}"))
        };
        let addresses = if is_localhost(&host) {
            vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        } else if host.ends_with(".invalid") {
            return Err(build_resolve_error(&"the .invalid domain is reserved"));
        } else {
            (self.lookup)(host.clone()).await.map_err(|error| build_resolve_error(&error))?
        };
        addresses.iter().try_for_each(|address| self.check_address(&host, *address))?;
        Ok(addresses)
    }

    fn check_address(&self, host: &str, address: IpAddr) -> Result<(), TransportError> {
        let is_allowed = self.allowed_hosts.iter().any(|is_allowed| is_allowed == host);
        if is_allowed || is_public(address) || (self.loopback_allowed && address.to_canonical().is_loopback()) {
            return Ok(());
        }
        Err(TransportErrorKind::Forbidden
            .with_message(format!("not fetched, because {host} is a private address (--allow-host {host} permits it)")))
    }
}

impl reqwest::dns::Resolve for AddressFilter {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let filter = self.clone();
        Box::pin(async move {
            let addresses = filter.resolve_host(name.as_str()).await?;
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as reqwest::dns::Addrs)
        })
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let reserved =
                matches!(v4.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..]);
            // Azure serves its host agent from this one public address.
            let host_agent = v4 == Ipv4Addr::new(168, 63, 129, 16);
            !(reserved
                || host_agent
                || v4.is_private()
                || v4.is_loopback()
                || v4.is_link_local()
                || v4.is_documentation())
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [0x2001, 0 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Resolves `10_0_0_1+8_8_8_8.test` to the addresses in the name, so that no DNS query is sent.
    fn lookup_from_name(host: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
        let addresses =
            host.trim_end_matches(".test").split('+').map(|ip| ip.replace('_', ".").parse().unwrap()).collect();
        Box::pin(async { Ok(addresses) })
    }

    fn build_filter(target: &str, allowed_hosts: &[&str]) -> AddressFilter {
        AddressFilter {
            lookup: lookup_from_name,
            ..AddressFilter::new(&target.parse().unwrap(), allowed_hosts.iter().copied())
        }
    }

    #[test]
    fn rejects_private_addresses_in_every_notation() {
        let filter = build_filter("https://mcp.test", &[]);
        let allows = |host: &str| filter.check_url(&format!("http://{host}/").parse().unwrap()).is_ok();
        let private = [
            "10.0.0.1",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.169.254",
            "100.100.100.200",
            "127.0.0.1",
            "0.0.0.0",
            "2130706433",
            "0x7f.1",
            "224.0.0.1",
            "[::1]",
            "[::]",
            "[fe80::1]",
            "[fd00:ec2::254]",
            "[::ffff:10.0.0.1]",
            "[64:ff9b::a00:1]",
            "[2002:a9fe:a9fe::]",
        ];
        assert_eq!(private.into_iter().find(|host| allows(host)), None);
        assert!(["8.8.8.8", "172.32.0.1", "[2606:4700::1]", "[64:ff9b::808:808]"].into_iter().all(allows));
    }

    #[tokio::test]
    async fn rejects_host_if_any_resolved_address_is_private() {
        let filter = build_filter("https://10_0_0_9.test", &["10_0_0_2.test"]);
        for allowed in ["8_8_8_8.test", "10_0_0_9.test", "10_0_0_2.TEST."] {
            assert!(filter.resolve_host(allowed).await.is_ok(), "{allowed}");
        }
        for rejected in ["10_0_0_1.test", "8_8_8_8+10_0_0_1.test", "localhost"] {
            assert_eq!(
                filter.resolve_host(rejected).await.unwrap_err().kind,
                TransportErrorKind::Forbidden,
                "{rejected}"
            );
        }
        assert_eq!(filter.resolve_host("x.invalid").await.unwrap_err().kind, TransportErrorKind::Unreachable);
    }

    #[tokio::test]
    async fn loopback_target_allows_no_other_private_addresses() {
        let filter = build_filter("http://localhost:3000", &[]);
        assert!(filter.resolve_host("127_0_0_2.test").await.is_ok());
        assert!(filter.resolve_host("169_254_169_254.test").await.is_err());
    }
}
