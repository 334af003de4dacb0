//! Registers test clients on demand (RFC 7591), and deletes them at the end of the run (RFC 7592).

use futures_util::future::join_all;
use http::Method;
use serde_json::{Value, json};

use super::server::AuthServer;
use crate::{
    catalog::CheckId,
    http::{HttpRequest, HttpResponse},
    mock::HostedClientMetadata,
    oauth::{Browser, Client, RegisteredClient, describe_error},
    syntax::uri::RawUri,
    tokens::{invalid_token::UNTRUSTED_HOST, oauth_context::OAuthContext, token::extend_scopes},
    verdict::NoVerdict,
};

pub const CLIENT_NAME: &str = "Authproof Test Client";
/// Nothing listens here. The browser recognizes test redirect URIs by `REDIRECT_PATH_PREFIX` and never requests them.
pub const LOOPBACK_REDIRECT_URI: &str = "http://127.0.0.1:47615/mcp-authproof/callback";
pub const LOOPBACK_PORT: &str = ":47615";
pub const REDIRECT_PATH_PREFIX: &str = "/mcp-authproof/";

/// Builds an HTTPS redirect URI on the subdomain `label` of `UNTRUSTED_HOST`, which never resolves.
pub fn build_untrusted_redirect_uri(label: &str) -> String {
    format!("https://{label}.{UNTRUSTED_HOST}{REDIRECT_PATH_PREFIX}callback")
}

impl AuthServer<'_> {
    /// Builds valid metadata for a public client.
    pub fn build_client_metadata(&self, redirect_uri: &str) -> Value {
        let refresh_grant =
            Some("refresh_token").filter(|grant| self.issuer.may_support("grant_types_supported", grant));
        let is_web = RawUri::parse(redirect_uri).is_some_and(|uri| uri.is_https());
        json!({
            "client_name": CLIENT_NAME,
            "redirect_uris": [redirect_uri],
            "grant_types": (["authorization_code"].into_iter().chain(refresh_grant).collect::<Vec<_>>()),
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
            "application_type": if is_web { "web" } else { "native" },
        })
    }

    /// Sends one registration request without retries, and returns the response regardless of its status.
    pub async fn send_registration_request(
        &self,
        metadata: &Value,
        label: impl Into<String>,
    ) -> Result<HttpResponse, NoVerdict> {
        let endpoint = self.issuer.get_endpoint("registration_endpoint").ok_or_else(build_no_registration_error)?;
        let request = HttpRequest::post_json(endpoint, metadata).header("Accept", "application/json");
        let response = self.send_request(request.without_retry().with_label(label)).await;
        if response.is_success() {
            self.oauth.state.deletion_requests.lock().push(build_deletion_request(endpoint, &response.json()));
        }
        Ok(response)
    }

    pub async fn register_client(&self, redirect_uri: &str) -> Result<RegisteredClient, NoVerdict> {
        self.register_with_metadata(self.build_client_metadata(redirect_uri), &self.scopes()).await
    }

    /// Registers a client for `scopes` and all scopes that the MCP server advertises. After a 400, retries with what
    /// an issuer may require: no scope, a client secret, or an HTTPS redirect URI.
    pub async fn register_with_metadata(
        &self,
        metadata: Value,
        scopes: &[String],
    ) -> Result<RegisteredClient, NoVerdict> {
        const LABEL: &str = "a client registration request";
        let with_field = |field: &str, value: &str| {
            let mut changed = metadata.clone();
            changed[field] = value.into();
            changed
        };
        let mut scopes = scopes.to_vec();
        extend_scopes(&mut scopes, self.oauth.discovery.scopes());
        let mut attempts = vec![metadata.clone()];
        if !scopes.is_empty() {
            attempts.insert(0, with_field("scope", &scopes.join(" ")));
        }
        if self.issuer.get_endpoint("registration_endpoint").is_none()
            && self.issuer.supports_client_metadata_documents()
        {
            return self.register_by_metadata_document(attempts.remove(0)).await;
        }
        if !self.issuer.may_support("token_endpoint_auth_methods_supported", "none") {
            attempts.push(with_field("token_endpoint_auth_method", self.get_secret_auth_method()));
        }
        if metadata["redirect_uris"][0] == LOOPBACK_REDIRECT_URI {
            let mut web_metadata = attempts[0].clone();
            (web_metadata["redirect_uris"], web_metadata["application_type"]) =
                (json!([build_untrusted_redirect_uri("client")]), "web".into());
            attempts.push(web_metadata);
        }
        let (mut sent_metadata, mut response) =
            (&attempts[0], self.send_registration_request(&attempts[0], LABEL).await?);
        for attempt in &attempts[1..] {
            if response.has_status(400) {
                (sent_metadata, response) = (attempt, self.send_registration_request(attempt, LABEL).await?);
            }
        }
        self.parse_registration_response(response, sent_metadata["redirect_uris"][0].as_str().unwrap_or_default())
    }

    /// Hosts `metadata` as a client ID metadata document whose `client_id` is its URL followed by `id_suffix`.
    pub async fn host_client_metadata(
        &self,
        mut metadata: Value,
        id_suffix: &str,
    ) -> Result<(RegisteredClient, HostedClientMetadata), NoVerdict> {
        let build_no_host_error =
            || NoVerdict::manual("The check needs a client ID metadata document at a URL that the issuer can fetch");
        let redirect_uri = metadata["redirect_uris"][0].as_str().unwrap_or_default().to_owned();
        let document = self.oauth.mock.ok_or_else(build_no_host_error)?.host_client_metadata(|url| {
            metadata["client_id"] = format!("{url}{id_suffix}").into();
            metadata
        });
        let document = document.await.map_err(|error| NoVerdict::inconclusive(error.to_string()))?;
        Ok((RegisteredClient::from_id(&document.url, &redirect_uri), document))
    }

    /// Identifies a client by a client ID metadata document, for an issuer without dynamic client registration.
    async fn register_by_metadata_document(&self, metadata: Value) -> Result<RegisteredClient, NoVerdict> {
        let (client, document) =
            self.host_client_metadata(metadata, "").await.map_err(|_| build_no_registration_error())?;
        self.start_flow(self.build_authorization_request(&client), Browser::default()).await;
        if document.was_fetched() { Ok(client) } else { Err(build_no_registration_error()) }
    }

    /// Returns the `token_endpoint_auth_method` for a confidential client of this issuer.
    pub fn get_secret_auth_method(&self) -> &'static str {
        let is_secret_in_form = Client::new(String::new(), None, &self.issuer.metadata).secret_in_form;
        if is_secret_in_form { "client_secret_post" } else { "client_secret_basic" }
    }

    fn parse_registration_response(
        &self,
        response: HttpResponse,
        redirect_uri: &str,
    ) -> Result<RegisteredClient, NoVerdict> {
        let body = response.json();
        let Some(id) = body["client_id"].as_str().filter(|_| response.is_success()) else {
            let reason = format!("The issuer did not register the client: {}", describe_error(&response));
            return Err(match response.status {
                _ if response.is_inconclusive() => NoVerdict::from_inconclusive_response(&response),
                // The issuer's policy may restrict which clients and redirect URIs it registers.
                Some(400 | 401 | 403) => {
                    NoVerdict::not_tested(reason, "Test a deployment with open client registration")
                }
                _ => NoVerdict::blocked_by(CheckId::AUTHORIZATION_SERVER_REGISTRATION_REPLY, reason),
            }
            .with_evidence(&response, "201 and a client_id"));
        };
        let method = body["token_endpoint_auth_method"].as_str();
        let secret = body["client_secret"].as_str().filter(|secret| !secret.is_empty() && method != Some("none"));
        let secret_in_form = method.unwrap_or(self.get_secret_auth_method()) == "client_secret_post";
        let client = Client { id: id.into(), secret: secret.map(String::from), secret_in_form };
        Ok(RegisteredClient { client, redirect_uri: redirect_uri.into(), response: Some(response) })
    }
}

fn build_no_registration_error() -> NoVerdict {
    NoVerdict::not_tested(
        "The issuer does not support client registration",
        "Test a deployment with dynamic client registration enabled",
    )
}

fn build_deletion_request(endpoint: &str, registration: &Value) -> Option<HttpRequest> {
    let url = registration["registration_client_uri"].as_str()?;
    let is_same_origin = RawUri::parse_http(url)?.has_same_origin(&RawUri::parse_http(endpoint)?);
    let token = registration["registration_access_token"].as_str().filter(|_| is_same_origin)?;
    Some(HttpRequest::new(Method::DELETE, url).header("Authorization", format!("Bearer {token}")))
}

/// Deletes the clients that the run registered, and returns a note if any remain.
pub async fn delete_registered_clients(oauth: OAuthContext<'_>) -> Option<String> {
    let deletions = std::mem::take(&mut *oauth.state.deletion_requests.lock());
    let registered_count = deletions.len();
    let responses = join_all(deletions.into_iter().flatten().map(|request| oauth.http.send(request))).await;
    let remaining_count = registered_count - responses.iter().filter(|response| response.is_success()).count();
    (remaining_count > 0).then(|| format!(
            "Could not delete {remaining_count} of the clients that this run registered at the authorization server as {CLIENT_NAME:?}"))
}
