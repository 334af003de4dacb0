//! The listen address of the mock services, and their advertised URLs.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use url::{Host, Url};

use super::{error::MockError, options::MockOptions};
use crate::syntax::uri::RawUri;

pub const ANY_LOOPBACK_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// A `--listen` address.
pub struct BindAddress {
    /// The host as it appears in the URLs of the mock services.
    host: String,
    pub socket: SocketAddr,
}

impl BindAddress {
    pub fn parse(text: Option<&str>) -> Result<BindAddress, MockError> {
        let text = text.unwrap_or("0");
        let build_error = |reason| MockError::invalid_setting("--listen", text, reason);
        let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
        let host = Host::parse(if host.is_empty() { "127.0.0.1" } else { host });
        let (Ok(host), Ok(port)) = (host, port.parse::<u16>()) else {
            return Err(build_error("expected a port or HOST:PORT, such as 9000, 0.0.0.0:9000 or [::1]:9000"));
        };
        let resolved = format!("{host}:{port}").to_socket_addrs().into_iter().flatten();
        // Clients that resolve a name to both families reach IPv4 more reliably.
        let socket =
            resolved.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| build_error("the host does not resolve"))?;
        let host = match socket.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.to_string(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => format!("[{}]", Ipv6Addr::LOCALHOST),
            _ => host.to_string(),
        };
        Ok(BindAddress { host, socket })
    }
}

#[derive(Clone)]
pub struct Address {
    /// The origin at which this machine reaches the mock services.
    pub local: String,
    /// The advertised base URL, without a trailing slash.
    pub base: String,
    /// The path of `base`, which a reverse proxy may or may not pass on.
    pub base_path: String,
    /// The host of `base`.
    pub host: String,
    pub issuer_path: String,
    /// Whether other hosts may be able to reach the mock services.
    pub is_exposed: bool,
    local_host: String,
}

impl Address {
    pub fn new(options: &MockOptions, listen: &BindAddress, port: u16) -> Result<Address, MockError> {
        let local = format!("{}://{}:{port}", get_scheme(options.https), listen.host);
        let base = options.advertise.as_deref().unwrap_or(&local).trim_end_matches('/').to_owned();
        let url = parse_base_url("--advertise", &base)?;
        Ok(Address {
            base_path: url.path().trim_end_matches('/').to_owned(),
            host: url.host_str().unwrap_or_default().to_owned(),
            issuer_path: normalize_issuer_path(options.issuer_path.as_deref().unwrap_or_default())?,
            is_exposed: !listen.socket.ip().is_loopback() || !is_loopback_url(&url),
            local_host: listen.host.clone(),
            local,
            base,
        })
    }

    pub fn issuer_url(&self) -> String {
        format!("{}{}", self.base, self.issuer_path)
    }

    /// Returns every host name that the TLS certificate must cover.
    pub fn list_host_names(&self) -> Vec<&str> {
        let mut names = vec![self.host.as_str(), &self.local_host, "127.0.0.1", "localhost", "[::1]"];
        names.sort_unstable();
        names.dedup();
        names
    }
}

fn normalize_issuer_path(path: &str) -> Result<String, MockError> {
    if !path.chars().all(|character| character.is_ascii_alphanumeric() || "/-._~".contains(character))
        || path.split('/').any(|segment| matches!(segment, "." | ".."))
    {
        return Err(MockError::invalid_setting("--issuer-path", path, "expected a plain path, such as /realms/main"));
    }
    Ok(if path.is_empty() || path.starts_with('/') { path.to_owned() } else { format!("/{path}") })
}

pub fn get_scheme(tls: bool) -> &'static str {
    if tls { "https" } else { "http" }
}

pub fn parse_http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Parses `text` as a URL to which paths can be appended. `setting` names the option in the error.
pub fn parse_base_url(setting: &'static str, text: &str) -> Result<Url, MockError> {
    parse_http_url(text)
        .filter(|url| text.contains("://") && url.username().is_empty() && url.password().is_none())
        .filter(|_| !text.contains(|c: char| c.is_whitespace() || c.is_control() || matches!(c, '?' | '#')))
        .ok_or_else(|| {
            MockError::invalid_setting(setting, text, "expected an http or https URL with no user, query or fragment")
        })
}

pub fn is_loopback_url(url: &Url) -> bool {
    RawUri::parse(url.as_str()).is_some_and(|uri| uri.is_loopback())
}

/// The host in lower case, with its port unless that is 80 or 443.
pub fn format_host(host: &str, port: Option<u16>) -> String {
    let host = host.to_ascii_lowercase();
    match port {
        None | Some(80 | 443) => host,
        Some(port) => format!("{host}:{port}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_address(listen: &str, advertise: Option<&str>) -> Result<Address, MockError> {
        let listen = BindAddress::parse(Some(listen))?;
        let options = MockOptions { advertise: advertise.map(String::from), ..MockOptions::default() };
        Address::new(&options, &listen, listen.socket.port())
    }

    #[test]
    fn derives_issuer_url_and_exposure_from_options() {
        for (listen, advertise, issuer, is_exposed) in [
            ("9000", None, "http://127.0.0.1:9000", false),
            (":9000", None, "http://127.0.0.1:9000", false),
            ("[::1]:9000", None, "http://[::1]:9000", false),
            ("0.0.0.0:9000", None, "http://127.0.0.1:9000", true),
            ("9000", Some("http://localhost:9000/"), "http://localhost:9000", false),
            ("9000", Some("https://mock.invalid/auth/"), "https://mock.invalid/auth", true),
        ] {
            let address = build_address(listen, advertise).unwrap();
            assert_eq!((address.issuer_url().as_str(), address.is_exposed), (issuer, is_exposed));
        }
    }

    #[test]
    fn invalid_address_error_names_option() {
        for listen in ["", "host", "::1:9000", "70000", "http://127.0.0.1:9000"] {
            assert!(build_address(listen, None).err().unwrap().to_string().starts_with("--listen"), "{listen}");
        }
        for advertise in ["mock:9000", "http:mock", "http://mock/?x", "http://u@mock", "http://mock/a b"] {
            assert!(
                build_address("1", Some(advertise)).err().unwrap().to_string().starts_with("--advertise"),
                "{advertise}"
            );
        }
    }
}
