//! The mock upstream's responses: the user's stubs, or a small default JSON object.

use std::net::TcpListener;

use axum::response::{IntoResponse, Response};
use http::{HeaderValue, Method, StatusCode, header::CONTENT_TYPE};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use reqwest::{Client, redirect::Policy};
use serde_json::json;
use wiremock::{
    Mock, MockServer, ResponseTemplate,
    matchers::{any, header_regex, method, path_regex},
};

use crate::{
    mock::{address::ANY_LOOPBACK_PORT, error::MockError, http_server::Servers},
    model::StubResponse,
};

const HOST_HEADER: &str = "x-forwarded-host";
/// Marks the response to a request that matches no stub.
const DEFAULT_RESPONSE_HEADER: &str = "x-default-response";

pub struct StubResponses {
    client: Client,
    origin: String,
}

impl StubResponses {
    pub async fn start(stubs: &[StubResponse], servers: &Servers) -> Result<StubResponses, MockError> {
        let mocks = stubs.iter().map(build_mock).collect::<Result<Vec<_>, _>>()?;
        let listener = TcpListener::bind(ANY_LOOPBACK_PORT)
            .map_err(|cause| MockError::Listen { address: ANY_LOOPBACK_PORT.to_string(), cause })?;
        let server = MockServer::builder().listener(listener).disable_request_recording().start().await;
        let default_body = json!({"id": "1", "name": "example", "ok": true, "data": [], "items": [], "results": []});
        // The first mock that matches wins.
        for mock in mocks {
            server.register(mock).await;
        }
        server
            .register(Mock::given(any()).respond_with(
                ResponseTemplate::new(200).insert_header(DEFAULT_RESPONSE_HEADER, "true").set_body_json(default_body),
            ))
            .await;

        let origin = server.uri();
        servers.spawn(async move {
            let _server_guard = server;
            std::future::pending().await
        });
        let client = Client::builder().no_proxy().redirect(Policy::none()).tls_certs_only([]).build();
        Ok(StubResponses { client: client.map_err(MockError::Upstream)?, origin })
    }

    async fn send_request(&self, host: &str, method: Method, path: &str) -> reqwest::Result<reqwest::Response> {
        let url = format!("{}/{}", self.origin, normalize_encoding(path.trim_start_matches('/')));
        self.client.request(method, url).header(HOST_HEADER, host).send().await
    }

    pub async fn has_match(&self, host: &str, method: Method, path: &str) -> bool {
        let is_stub = |response: reqwest::Response| !response.headers().contains_key(DEFAULT_RESPONSE_HEADER);
        method != Method::CONNECT && self.send_request(host, method, path).await.is_ok_and(is_stub)
    }

    pub async fn fetch_response(&self, host: &str, method: Method, path: &str) -> Response {
        // wiremock cannot handle CONNECT.
        if method == Method::CONNECT {
            return StatusCode::METHOD_NOT_ALLOWED.into_response();
        }
        let relay = async {
            let response = self.send_request(host, method, path).await?;
            let content_type = response.headers().get(CONTENT_TYPE).cloned().map(|value| [(CONTENT_TYPE, value)]);
            reqwest::Result::Ok((response.status(), content_type, response.bytes().await?))
        };
        relay.await.map_err(|_| StatusCode::BAD_GATEWAY).into_response()
    }
}

fn build_mock(stub: &StubResponse) -> Result<Mock, MockError> {
    let build_error = |reason| Err(MockError::invalid_setting("upstream-reply", &stub.path, reason));
    let status = stub.status.unwrap_or(200);
    let content_type = stub.content_type.as_deref().unwrap_or("application/json");
    if !stub.path.starts_with(['/', '*']) || stub.path.contains('?') {
        return build_error("the path must start with / and have no query");
    }
    if !(200..600).contains(&status) {
        return build_error("the status must be from 200 to 599");
    }
    if HeaderValue::from_str(content_type).is_err() {
        return build_error("the content type is not a valid header value");
    }
    let template = ResponseTemplate::new(status).set_body_raw(stub.body.as_bytes(), content_type);
    let (path, end_anchor) = stub.path.strip_suffix('*').map_or((stub.path.as_str(), "$"), |prefix| (prefix, ""));
    let mut mock = Mock::given(path_regex(format!("^{}{end_anchor}", regex::escape(&normalize_encoding(path)))));
    if let Some(host) = &stub.host {
        mock = mock.and(header_regex(HOST_HEADER, &format!(r"(?i)^{}(:\d+)?$", regex::escape(host))));
    }
    if let Some(name) = &stub.method {
        let Ok(name) = name.to_uppercase().parse::<Method>() else { return build_error("the method is invalid") };
        mock = mock.and(method(name));
    }
    Ok(mock.respond_with(template))
}

/// Re-encodes `path`, so that a stub matches whichever characters the client chose to percent-encode.
fn normalize_encoding(path: &str) -> String {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.');
    percent_encode(&percent_decode_str(path).collect::<Vec<_>>(), ENCODED).to_string()
}
