//! An OAuth client's requests to an authorization server.

use std::ops::Deref;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::*;
use serde_json::Value;
use url::Url;

use crate::http::{HttpClient, HttpRequest, HttpResponse};

#[derive(Clone)]
pub struct Client {
    pub id: String,
    pub secret: Option<String>,
    /// Whether the secret goes in the form rather than in a Basic header.
    pub secret_in_form: bool,
}

impl Client {
    /// Selects the client authentication method from the authorization server's `metadata`.
    pub fn new(id: String, secret: Option<String>, metadata: &Value) -> Self {
        let methods = metadata["token_endpoint_auth_methods_supported"].as_array();
        let is_supported = |method: &str| methods.is_some_and(|methods| methods.contains(&method.into()));
        Self { id, secret, secret_in_form: is_supported("client_secret_post") && !is_supported("client_secret_basic") }
    }

    /// Builds a form POST to `endpoint` with `fields` and this client's credentials.
    pub fn build_form_request(&self, endpoint: &str, fields: &[(String, String)]) -> HttpRequest {
        let mut fields = fields.to_vec();
        let basic = self.secret.as_ref().filter(|_| !self.secret_in_form);
        if basic.is_none() {
            fields.push(("client_id".into(), self.id.clone()));
            fields.extend(self.secret.clone().map(|secret| ("client_secret".into(), secret)));
        }
        let request = HttpRequest::post_form(endpoint, &fields).header("Accept", "application/json");
        let url_encode = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        match basic {
            Some(secret) => request.header(
                "Authorization",
                format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", url_encode(&self.id), url_encode(secret)))),
            ),
            None => request,
        }
    }

    /// Retries with the other authentication method after 401 or `invalid_client`, because the metadata lists the
    /// methods that the server supports, not the one that this client was registered with.
    pub async fn post_with_auth_fallback(
        &self,
        http: &HttpClient,
        endpoint: &str,
        fields: &[(String, String)],
    ) -> HttpResponse {
        let response = http.send(self.build_form_request(endpoint, fields)).await;
        if self.secret.is_none() || !(response.has_status(401) || response.json()["error"] == "invalid_client") {
            return response;
        }
        http.send(Self { secret_in_form: !self.secret_in_form, ..self.clone() }.build_form_request(endpoint, fields))
            .await
    }
}

/// The parameters of a query or a form, in order.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FormParameters(Vec<(String, String)>);

impl FormParameters {
    pub fn from_query(url: &Url) -> Self {
        url.query_pairs().collect()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Sets a parameter, replacing any of that name.
    pub fn with(self, name: &str, value: impl Into<String>) -> Self {
        let mut fields = self.without(name);
        fields.0.push((name.into(), value.into()));
        fields
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.retain(|(key, _)| key != name);
        self
    }

    /// Sets `scope`, or removes it if `scopes` is empty.
    pub fn with_scopes(self, scopes: &[String]) -> Self {
        if scopes.is_empty() { self.without("scope") } else { self.with("scope", scopes.join(" ")) }
    }

    /// Returns `url` with its query replaced by these parameters.
    pub fn to_url_with_query(&self, url: &Url) -> Url {
        let mut url = url.clone();
        url.query_pairs_mut().clear().extend_pairs(&self.0);
        url
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for FormParameters {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl Deref for FormParameters {
    type Target = [(String, String)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// An authorization request, and the state that its client needs to redeem the code.
#[derive(Clone)]
pub struct AuthorizationRequest {
    pub client: Client,
    pub verifier: String,
    pub parameters: FormParameters,
    /// How the request differs from the default request, for reports.
    pub label_suffix: String,
}

impl AuthorizationRequest {
    pub fn new(client: Client, redirect_uri: &str, state: &str, verifier: String) -> Self {
        let parameters = FormParameters::from_iter([
            ("response_type", "code"),
            ("client_id", &client.id),
            ("redirect_uri", redirect_uri),
            ("state", state),
            ("code_challenge", &compute_s256_challenge(&verifier)),
            ("code_challenge_method", "S256"),
        ]);
        Self { client, verifier, parameters, label_suffix: String::new() }
    }

    /// Applies `modify_parameters`. `label_suffix` describes the change, such as `with no state`.
    pub fn with_parameters(
        self,
        label_suffix: impl Into<String>,
        modify_parameters: impl FnOnce(FormParameters) -> FormParameters,
    ) -> Self {
        Self { parameters: modify_parameters(self.parameters), label_suffix: label_suffix.into(), ..self }
    }

    pub fn parameter(&self, name: &str) -> &str {
        self.parameters.get(name).unwrap_or_default()
    }

    /// Appends the parameters to the existing query of `endpoint`.
    pub fn build_url(&self, endpoint: &Url) -> Url {
        let mut url = endpoint.clone();
        url.query_pairs_mut().extend_pairs(self.parameters.iter());
        url
    }

    /// Builds the token request parameters that redeem `code`.
    pub fn build_code_exchange_form(&self, code: &str) -> FormParameters {
        let grant_parameters =
            [("grant_type", "authorization_code"), ("code", code), ("code_verifier", &self.verifier)];
        grant_parameters.into_iter().chain(self.select_parameters(&["redirect_uri", "resource"])).collect()
    }

    /// Builds the token request parameters that redeem `refresh_token`.
    pub fn build_refresh_form(&self, refresh_token: &str) -> FormParameters {
        let grant_parameters = [("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
        grant_parameters.into_iter().chain(self.select_parameters(&["resource"])).collect()
    }

    fn select_parameters<'a>(&'a self, names: &'a [&'a str]) -> impl Iterator<Item = (&'a str, &'a str)> {
        names.iter().filter_map(|name| Some((*name, self.parameters.get(name)?)))
    }
}

fn compute_s256_challenge(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))
}

#[derive(Clone)]
pub struct RegisteredClient {
    pub client: Client,
    pub redirect_uri: String,
    /// The registration response, or `None` if this run did not register the client.
    pub response: Option<HttpResponse>,
}

impl RegisteredClient {
    /// Creates a client without a secret or a registration response.
    pub fn from_id(id: &str, redirect_uri: &str) -> Self {
        Self { client: Client::new(id.into(), None, &Value::Null), redirect_uri: redirect_uri.into(), response: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn url_has_pkce_challenge_and_preserves_endpoint_query() {
        let client = Client::new("c".into(), None, &Value::Null);
        let request = AuthorizationRequest::new(
            client,
            "http://127.0.0.1/cb",
            "a&b",
            "checker-verifier-0123456789-abcdefghijklmno".into(),
        );
        let query =
            FormParameters::from_query(&request.build_url(&"https://as.test/authorize?policy=p".parse().unwrap()));
        assert_eq!(query.get("code_challenge"), Some("hI79Jk-s-wfr4tXzjGAZ8hhQeFSdhD7yPBOJezjocdY"));
        assert_eq!((query.get("policy"), query.get("state")), (Some("p"), Some("a&b")));
    }
}
