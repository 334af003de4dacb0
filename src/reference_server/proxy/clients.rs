//! Client lookup, by registered id or client ID metadata document, and client authentication.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use url::Url;

use super::{
    error::{INVALID_CLIENT, OAuthError},
    redirects,
    state::{Client, ClientKind},
};
use crate::reference_server::{
    behaviors::{
        IssuerFault::*,
        ProxyVariant::{BasicOnly, LoopbackDocumentsRefused},
    },
    request::Request,
    server::{ServerState, fetch_json},
};

pub const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];

pub async fn find_client(server: &ServerState, id: &str) -> Option<Client> {
    if server.behaviors.has(ThirdPartyClientIdAccepted) && id == server.config.client_id {
        return Some(Client {
            id: id.into(),
            name: id.into(),
            redirect_uris: Vec::new(),
            kind: ClientKind::Unregistered,
        });
    }
    match server.proxy.clients.get(id) {
        Some(registered) => Some(registered),
        None if server.behaviors.has(NoClientDocuments) || server.behaviors.has(LoopbackDocumentsRefused) => None,
        None => fetch_client_metadata(server, id).await,
    }
}

#[derive(Deserialize)]
struct ClientMetadataDocument {
    client_id: String,
    client_name: String,
    redirect_uris: Vec<String>,
}

/// Fetches only loopback URLs, because the reference server sends no requests to other machines.
async fn fetch_client_metadata(server: &ServerState, id: &str) -> Option<Client> {
    let url = Url::parse(id).ok().filter(|url| url.scheme() == "https" && redirects::is_loopback(url))?;
    let ClientMetadataDocument { client_id, client_name, mut redirect_uris } = fetch_json(server.http.get(url)).await?;
    redirect_uris.retain(|uri| redirects::is_registrable(&server.behaviors, uri));
    let client = Client { id: id.into(), name: client_name, redirect_uris, kind: ClientKind::MetadataDocument };
    (client_id == id || server.behaviors.has(DocumentIdUnchecked)).then_some(client)
}

/// Authenticates the client of a form POST. A public client sends only `client_id`.
pub async fn authenticate_client(server: &ServerState, request: &Request) -> Result<Client, OAuthError> {
    let client_error = OAuthError(INVALID_CLIENT, "The client is unknown, or its secret is wrong");
    let has_form_secret = request.get_form_parameter("client_secret").is_some();
    client_error.fail_unless(!has_form_secret || !server.behaviors.has(BasicOnly))?;
    client_error
        .fail_unless(request.get_form_parameter("client_id").is_some() || !server.behaviors.has(BasicNeedsClientId))?;
    let (id, secret) = match parse_basic_credentials(request) {
        Some((id, secret)) => (id, Some(secret)),
        None => {
            (request.get_form_parameter("client_id").ok_or(client_error)?, request.get_form_parameter("client_secret"))
        }
    };
    let is_unchecked = server.behaviors.is_any_triggered([
        (SecretUnchecked, true),
        (FormSecretUnchecked, has_form_secret),
        (SecretOptional, secret.is_none()),
        (SecretUncheckedOnRefresh, request.get_form_parameter("refresh_token").is_some()),
    ]);
    find_client(server, &id)
        .await
        .filter(|client| client.secret() == secret.as_deref() || is_unchecked)
        .ok_or(client_error)
}

fn parse_basic_credentials(request: &Request) -> Option<(String, String)> {
    let pair = String::from_utf8(STANDARD.decode(get_credentials(request, "Basic")?).ok()?).ok()?;
    pair.split_once(':').map(|(id, secret)| (id.into(), secret.into()))
}

pub fn get_credentials<'a>(request: &'a Request, scheme: &str) -> Option<&'a str> {
    let (request_scheme, value) = request.header("authorization")?.split_once(' ')?;
    request_scheme.eq_ignore_ascii_case(scheme).then_some(value)
}
