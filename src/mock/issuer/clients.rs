//! The mock issuer's static client and its dynamically registered clients.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use http::StatusCode;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

use super::{
    records::{ClientAuthentication, MockClient},
    request::{IssuerRequest, OAuthError},
    state::MockIssuer,
};
use crate::{
    jose::{generate_random_string, is_same_secret},
    mock::{address::is_loopback_url, request_log::INVALID_CLIENT},
};

pub const CLIENT_ID: &str = "authproof-lab-client";
/// Masking a shorter secret would mask ordinary words.
const MIN_SECRET_LENGTH: usize = 8;

impl MockClient {
    pub fn is_public(&self) -> bool {
        self.authentication == ClientAuthentication::None
    }

    pub fn require_confidential(&self) -> Result<(), OAuthError> {
        if self.is_public() {
            Err(OAuthError::new(INVALID_CLIENT, "this request requires a confidential client"))
        } else {
            Ok(())
        }
    }

    pub fn may_redirect_to(&self, uri: &str) -> bool {
        let is_match = |registered: &String| {
            registered == uri
                || strip_loopback_port(registered).is_some_and(|url| Some(url) == strip_loopback_port(uri))
        };
        self.redirect_uris.as_ref().is_none_or(|uris| uris.iter().any(is_match))
    }
}

fn strip_loopback_port(uri: &str) -> Option<Url> {
    let mut url = Url::parse(uri).ok().filter(is_loopback_url)?;
    url.set_port(None).ok()?;
    Some(url)
}

impl MockIssuer {
    pub(super) fn find_client(&self, request: &IssuerRequest, id: &str) -> Option<MockClient> {
        let build_static_client =
            |authentication| MockClient { id: id.to_owned(), authentication, redirect_uris: None };
        match self.store.lock().clients.get(id) {
            Some(registered) => Some(registered.clone()),
            None if request.is_proxied || self.options.is_explicit_interception() => {
                Some(build_static_client(ClientAuthentication::Any))
            }
            None => {
                (id == CLIENT_ID).then(|| build_static_client(ClientAuthentication::Secret(self.client_secret.clone())))
            }
        }
    }

    /// Returns the client that sent `request`, using Basic or form authentication.
    pub(super) fn authenticate_client(&self, request: &IssuerRequest) -> Result<MockClient, OAuthError> {
        let (id, secret) = parse_basic_credentials(request).unwrap_or_else(|| {
            let parameter = |name| request.get(name).map(String::from);
            (parameter("client_id").unwrap_or(CLIENT_ID.into()), parameter("client_secret").unwrap_or_default())
        });
        let build_error = || OAuthError::new(INVALID_CLIENT, "the client is unknown, or its secret is wrong");
        let client = self.find_client(request, &id).ok_or_else(build_error)?;
        match &client.authentication {
            ClientAuthentication::Secret(expected) if !is_same_secret(&secret, expected) => return Err(build_error()),
            // This may be the server's real secret, and the server may print it.
            ClientAuthentication::Any if secret.len() >= MIN_SECRET_LENGTH => {
                let mut store = self.store.lock();
                if !store.secrets.contains(&secret) {
                    store.reserve_memory(request)?;
                    store.secrets.insert(secret);
                }
            }
            _ => {}
        }
        Ok(client)
    }

    /// Remembers `client` if it is the server's own registration with the real provider.
    pub(super) fn record_server_client(&self, request: &IssuerRequest, client: &MockClient) {
        if client.authentication == ClientAuthentication::Any && client.id != CLIENT_ID && !request.is_from_tool {
            self.server_client_id.get_or_init(|| client.id.clone());
        }
    }

    /// Dynamic client registration, RFC 7591.
    pub(super) fn handle_registration(&self, request: &IssuerRequest) -> Result<Response, OAuthError> {
        self.check_access(request)?;
        if request.json.is_empty() {
            return Err(OAuthError::new("invalid_client_metadata", "expected a JSON object of client metadata"));
        }
        let redirect_uris = (request.json.get("redirect_uris").map_or(Ok(Vec::new()), Vec::<String>::deserialize).ok())
            .filter(|uris| uris.iter().all(|uri| parse_redirect_url(uri).is_some()))
            .ok_or_else(|| {
                OAuthError::new("invalid_redirect_uri", "expected a list of absolute URIs without fragments")
            })?;
        let method = request.get("token_endpoint_auth_method").unwrap_or("client_secret_basic");

        let mut store = self.store.lock();
        store.reserve_memory(request)?;
        let id = format!("client-{}", generate_random_string(12));
        let mut response = request.json.clone();
        response.insert("client_id".into(), id.as_str().into());
        response.insert("token_endpoint_auth_method".into(), method.into());
        let authentication = if method == "none" {
            ClientAuthentication::None
        } else {
            let secret = store.create_secret();
            response.insert("client_secret".into(), secret.as_str().into());
            response.insert("client_secret_expires_at".into(), 0.into());
            ClientAuthentication::Secret(secret)
        };
        store.clients.insert(id.clone(), MockClient { id, authentication, redirect_uris: Some(redirect_uris) });
        Ok((StatusCode::CREATED, Json(response)).into_response())
    }
}

/// Parses `uri`, or returns `None` if it has a fragment or a scheme that can run scripts.
pub fn parse_redirect_url(uri: &str) -> Option<Url> {
    Url::parse(uri)
        .ok()
        .filter(|url| url.fragment().is_none() && !matches!(url.scheme(), "javascript" | "data" | "vbscript"))
}

fn parse_basic_credentials(request: &IssuerRequest) -> Option<(String, String)> {
    let pair = String::from_utf8(STANDARD.decode(request.credentials("Basic")?).ok()?).ok()?;
    let (id, secret) = pair.split_once(':')?;
    let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
    Some((decode(id), decode(secret)))
}
