//! Every forwarded connection in these tests ends at a loopback server that the test started.

use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::timeout,
};

use super::*;
use crate::mock::{InterceptMode, RequestHandler};

const OK_RESPONSE: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 1\r\n\r\n7";

/// Mock services in default mode, whose inherited proxy is `listener`.
struct ForwardingContext {
    context: TestContext,
    listener: TcpListener,
}

impl ForwardingContext {
    async fn start(issuer: Option<&str>, no_proxy: &str) -> ForwardingContext {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy_url = format!("http://user:password@{}", listener.local_addr().unwrap());
        let variables = [("HTTP_PROXY", proxy_url.as_str()), ("https_proxy", &proxy_url), ("NO_PROXY", no_proxy)];
        let intercept =
            InterceptOptions { mode: InterceptMode::Default, issuer: issuer.map(String::from), endpoints: Vec::new() };
        let options = MockOptions {
            intercept: Some(intercept),
            inherited_environment: Some(variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into()),
            ..build_es256_options()
        };
        ForwardingContext { context: TestContext::start(options).await, listener }
    }

    async fn send_connect(&self, authority: &str) -> TcpStream {
        let mut client =
            TcpStream::connect(self.context.mock.proxy_url().unwrap().trim_start_matches("http://")).await.unwrap();
        client
            .write_all(format!("CONNECT {authority} HTTP/1.1\r\nhost: {authority}\r\n\r\n").as_bytes())
            .await
            .unwrap();
        client
    }

    async fn accept_connection(&self) -> TcpStream {
        timeout(Duration::from_secs(60), self.listener.accept()).await.unwrap().unwrap().0
    }

    /// Sends a GET to `url`, responds to it at `listener`, and returns the request head that arrived.
    async fn capture_forwarded_head(&self, url: &str) -> String {
        let respond = async {
            let mut stream = self.accept_connection().await;
            let head = read_head(&mut stream).await;
            stream.write_all(OK_RESPONSE).await.unwrap();
            head
        };
        let (response, head) = tokio::join!(self.context.send_get(url), respond);
        assert_eq!(response, (200, 7.into()));
        head
    }
}

async fn read_head(stream: &mut TcpStream) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap());
    }
    String::from_utf8(head).unwrap()
}

#[tokio::test]
async fn forwards_through_inherited_proxy_until_stopped() {
    let forwarding = ForwardingContext::start(None, "").await;
    let mock = &forwarding.context.mock;
    let head = forwarding.capture_forwarded_head("http://registry.invalid/a?b").await;
    assert!(
        head.starts_with("GET http://registry.invalid/a?b ") && head.contains("proxy-authorization: Basic "),
        "{head}"
    );

    let mut client = forwarding.send_connect("registry.invalid:443").await;
    let mut destination = forwarding.accept_connection().await;
    assert!(read_head(&mut destination).await.starts_with("CONNECT registry.invalid:443 "));
    destination.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
    assert!(read_head(&mut client).await.starts_with("HTTP/1.1 200"));
    client.write_u8(7).await.unwrap();
    assert_eq!(destination.read_u8().await.unwrap(), 7);
    assert!(mock.list_requests().iter().all(|entry| entry.handler == RequestHandler::Forwarded));
    assert_eq!((mock.request_counts(), mock.upstream().list_hosts()), Default::default());

    mock.stop_forwarding();
    assert!(client.read_u8().await.is_err() && destination.read_u8().await.is_err());
    for url in ["http://registry.invalid/a", "https://registry.invalid/a"] {
        assert_eq!(forwarding.context.send_get(url).await.1["name"], "example");
    }
    assert_eq!(mock.upstream().request_count(), 2);
}

#[tokio::test]
async fn loopback_is_forwarded_directly_even_after_stop() {
    let forwarding = ForwardingContext::start(None, "").await;
    forwarding.context.mock.stop_forwarding();
    let address = forwarding.listener.local_addr().unwrap();
    let head = forwarding.capture_forwarded_head(&format!("http://{address}/a")).await;
    assert!(head.starts_with("GET /a ") && !head.contains("proxy-authorization"), "{head}");

    let mut client = forwarding.send_connect(&address.to_string()).await;
    forwarding.accept_connection().await.write_u8(7).await.unwrap();
    read_head(&mut client).await;
    assert_eq!(client.read_u8().await.unwrap(), 7);
}

#[tokio::test]
async fn impersonated_hosts_are_neither_forwarded_nor_bypassed() {
    let ForwardingContext { context, .. } =
        &ForwardingContext::start(Some("https://id.corp.invalid"), ".corp.invalid,db.invalid").await;
    assert!(context.send_get("https://id.corp.invalid/jwks").await.1["keys"].is_array());
    let environment: HashMap<_, _> = context.mock.build_process_environment().into_iter().collect();
    assert_eq!(environment["no_proxy"], "db.invalid,localhost,127.0.0.1,::1");

    let google = ForwardingContext::start(Some("https://accounts.google.com"), "").await;
    assert_eq!(google.context.send_get("https://www.googleapis.com/drive/v3/files").await.1["name"], "example");
}

#[tokio::test]
async fn default_mode_keeps_local_issuer_client_secret_and_system_roots() {
    let ForwardingContext { context: TestContext { mock, .. }, .. } = &ForwardingContext::start(None, "").await;
    assert!(mock.issuer().starts_with("http://127.0.0.1:"));
    let form = [("grant_type", "client_credentials"), ("client_id", "other"), ("client_secret", "wrong")];
    let request = build_client_without_roots().build().unwrap().post(format!("{}/token", mock.issuer())).form(&form);
    assert_eq!(send_request(request).await.0, 401);

    let environment: HashMap<_, _> = mock.build_process_environment().into_iter().collect();
    let bundle = pem::parse_many(std::fs::read(&environment["SSL_CERT_FILE"]).unwrap()).unwrap();
    assert_eq!(bundle.len(), 1 + rustls_native_certs::load_native_certs().certs.len());
    assert!(
        environment["NODE_OPTIONS"].contains("proxy.cjs") && environment["JAVA_TOOL_OPTIONS"].contains("|127.*|[::1]")
    );

    mock.stop_forwarding();
    let later_bundle = pem::parse_many(std::fs::read(&environment["SSL_CERT_FILE"]).unwrap()).unwrap();
    assert_eq!(later_bundle.len(), if cfg!(target_os = "linux") { 1 } else { bundle.len() });
}
