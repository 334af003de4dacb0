//! Tests of the mock services, from the perspective of a server under test.

pub mod attach;
pub mod detection;
pub mod forward;
pub mod intercept;
pub mod issuer;
pub mod providers;
pub mod tokens;
pub mod upstream;

use std::collections::HashMap;

use crate::{
    jose::{Grant, UnsignedJwt, verify_signature},
    mock::{InterceptOptions, IntrospectionBehavior, MockOptions, MockServices},
    model::{Algorithm, TokenFormat},
};
use reqwest::{Certificate, Client, ClientBuilder, Proxy, RequestBuilder, redirect::Policy};
use serde_json::Value;

const CALLBACK: &str = "http://127.0.0.1:1/callback";

/// Uses ES256, whose keys are fast to generate.
fn build_es256_options() -> MockOptions {
    MockOptions {
        token_format: TokenFormat { algorithm: Algorithm::ES256, ..TokenFormat::default() },
        ..MockOptions::default()
    }
}

fn build_impersonation_options(issuer: Option<&str>) -> MockOptions {
    let intercept = InterceptOptions { issuer: issuer.map(String::from), ..InterceptOptions::default() };
    MockOptions { intercept: Some(intercept), ..build_es256_options() }
}

fn build_grant() -> Grant {
    Grant { subject: "alice".into(), audience: "https://mcp.invalid".into(), scopes: vec!["a".into(), "b".into()] }
}

fn build_client_without_roots() -> ClientBuilder {
    Client::builder().no_proxy().redirect(Policy::none()).tls_certs_only([])
}

fn build_client_for(mock: &MockServices) -> ClientBuilder {
    let builder = build_client_without_roots()
        .tls_certs_only(Certificate::from_pem_bundle(mock.ca_pem().unwrap_or_default().as_bytes()).unwrap());
    mock.proxy_url().into_iter().fold(builder, |builder, url| builder.proxy(Proxy::all(url).unwrap()))
}

async fn send_request(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

async fn read_redirect_parameters(request: RequestBuilder) -> HashMap<String, String> {
    let response = request.send().await.unwrap();
    url::Url::parse(response.headers()["location"].to_str().unwrap()).unwrap().query_pairs().into_owned().collect()
}

fn parse_claims(token: &Value) -> Value {
    UnsignedJwt::parse(token.as_str().unwrap()).unwrap().claims.into()
}

/// Mock services, and an HTTP client configured like a server under test.
struct TestContext {
    mock: MockServices,
    http: Client,
}

impl TestContext {
    async fn start(options: MockOptions) -> TestContext {
        let mock = MockServices::start(options).await.unwrap();
        TestContext { http: build_client_for(&mock).build().unwrap(), mock }
    }

    fn issue_valid_token(&self) -> String {
        self.mock.issue_token(&self.mock.build_jwt(&build_grant()), IntrospectionBehavior::Accurate)
    }

    async fn send_with_token(&self, url: &str, token: &str) -> (u16, Value) {
        send_request(self.http.get(url).bearer_auth(token)).await
    }

    /// Runs the code flow as the client `application`, and returns the token request for the caller to send.
    async fn build_code_redemption(
        &self,
        authorization_url: &str,
        token_url: &str,
        parameters: &[(&str, &str)],
    ) -> RequestBuilder {
        let query = [("response_type", "code"), ("client_id", "application"), ("redirect_uri", CALLBACK)];
        let redirect = read_redirect_parameters(self.http.get(authorization_url).query(&query).query(parameters)).await;
        let form = [("grant_type", "authorization_code"), ("code", &redirect["code"])];
        self.http.post(token_url).basic_auth("application", Some("application-secret")).form(&form)
    }

    fn get_setting(&self, name: &str) -> String {
        self.mock.list_settings().into_iter().find(|(known, _)| *known == name).unwrap().1
    }

    /// Returns the URL in `setting` with the local address, so that the advertised host is never contacted.
    fn get_url(&self, setting: &str) -> String {
        let url = self.get_setting(setting);
        self.mock.to_local_url(&url).unwrap_or(url)
    }

    async fn send_get(&self, url: impl AsRef<str>) -> (u16, Value) {
        send_request(self.http.get(url.as_ref())).await
    }

    fn build_client_request(&self, setting: &str, form: &[(&str, &str)]) -> RequestBuilder {
        self.http
            .post(self.get_url(setting))
            .basic_auth(self.mock.client_id(), Some(self.get_setting("client_secret")))
            .form(form)
    }

    async fn request_token(&self, form: &[(&str, &str)]) -> Value {
        send_request(self.build_client_request("token_url", form)).await.1
    }

    async fn introspect(&self, token: &str) -> Value {
        send_request(self.build_client_request("introspection_url", &[("token", token)])).await.1
    }

    fn build_authorization_request(&self, client_id: &str, extra_parameters: &[(&str, &str)]) -> RequestBuilder {
        let default_parameters = [("response_type", "code"), ("client_id", client_id), ("redirect_uri", CALLBACK)];
        self.http
            .get(self.get_url("authorization_url"))
            .query(&HashMap::<_, _>::from_iter(default_parameters.iter().chain(extra_parameters).copied()))
    }

    /// Returns the query parameters of the redirect, without following it.
    async fn authorize(&self, client_id: &str, extra_parameters: &[(&str, &str)]) -> HashMap<String, String> {
        read_redirect_parameters(self.build_authorization_request(client_id, extra_parameters)).await
    }

    fn build_registration_request(&self) -> RequestBuilder {
        let metadata = serde_json::json!({"redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"});
        self.http.post(format!("{}/register", self.get_url("issuer"))).json(&metadata)
    }
}
