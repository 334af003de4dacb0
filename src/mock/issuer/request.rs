//! A parsed request to the mock issuer, and the OAuth error response.

use std::{collections::HashMap, time::Duration};

use axum::{
    Extension, Json,
    body::{Body, Bytes},
    extract::Request,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, Method, StatusCode, header::WWW_AUTHENTICATE};
use serde_json::{Map, Value, json};
use tokio::time::timeout;
use url::form_urlencoded;

use crate::mock::{
    provider::profile::Profile,
    request_log::{INVALID_CLIENT, OAuthErrorCode, is_from_tool},
};

const MAX_BODY_BYTES: usize = 64 * 1024;
pub const INVALID_TOKEN: &str = "invalid_token";
const BODY_READ_TIMEOUT: Duration = Duration::from_secs(5);
/// The parameters in which providers accept the token to describe.
const TOKEN_PARAMETERS: [&str; 4] = ["token", "access_token", "id_token", "AccessToken"];

pub struct IssuerRequest {
    pub method: Method,
    pub path: String,
    /// The body, if it is a JSON object. Auth0 also accepts token requests as JSON.
    pub json: Map<String, Value>,
    /// The total size of the query, the body and the header values.
    pub size_bytes: usize,
    pub is_from_tool: bool,
    /// Whether the request arrived through the intercepting proxy.
    pub is_proxied: bool,
    /// Whether `was_introspected` reports the presented token.
    pub counts_as_introspection: bool,
    headers: HeaderMap,
    form: HashMap<String, String>,
    is_body_complete: bool,
}

impl IssuerRequest {
    /// Parses `request`, and returns it with its whole body still readable.
    pub async fn peek(request: Request) -> (Request, IssuerRequest) {
        let (head, body) = request.into_parts();
        let (mut chunks, mut prefix) = (body.into_data_stream().fuse(), Vec::new());
        let read_prefix = async {
            while prefix.len() <= MAX_BODY_BYTES {
                let Some(chunk) = chunks.next().await else { return Some(()) };
                prefix.extend(chunk.ok()?);
            }
            None
        };
        let is_body_complete = timeout(BODY_READ_TIMEOUT, read_prefix).await == Ok(Some(()));
        let body = if is_body_complete { prefix.as_slice() } else { &[] };
        let query = head.uri.query().unwrap_or_default().as_bytes();
        let parsed = IssuerRequest {
            method: head.method.clone(),
            path: head.uri.path().to_owned(),
            json: serde_json::from_slice(body).unwrap_or_default(),
            size_bytes: query.len() + body.len() + head.headers.values().map(|value| value.len()).sum::<usize>(),
            is_from_tool: is_from_tool(&head.headers),
            is_proxied: false,
            counts_as_introspection: !is_from_tool(&head.headers),
            headers: head.headers.clone(),
            form: form_urlencoded::parse(query)
                .chain(form_urlencoded::parse(body))
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            is_body_complete,
        };
        let body = Body::from_stream(stream::iter([Ok(Bytes::from(prefix))]).chain(chunks));
        (Request::from_parts(head, body), parsed)
    }

    pub fn require_complete_body(&self) -> Result<(), OAuthError> {
        let build_error = || {
            OAuthError::new("invalid_request", "the body is truncated or exceeds 64 KiB")
                .with_status(StatusCode::PAYLOAD_TOO_LARGE)
        };
        self.is_body_complete.then_some(()).ok_or_else(build_error)
    }

    /// A parameter from the query or the body. An empty one counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        let from_json = self.json.get(name).and_then(Value::as_str);
        from_json.or(self.form.get(name).map(String::as_str)).filter(|value| !value.is_empty())
    }

    pub fn require_parameter(&self, name: &str) -> Result<&str, OAuthError> {
        self.get(name).ok_or_else(|| OAuthError::new("invalid_request", format!("{name} is missing")))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Returns the credentials in the `Authorization` header, if it uses `scheme`.
    pub fn credentials(&self, scheme: &str) -> Option<&str> {
        let (actual_scheme, credentials) = self.header("authorization")?.split_once(' ')?;
        actual_scheme.eq_ignore_ascii_case(scheme).then(|| credentials.trim())
    }

    /// A parameter has precedence, because some providers use the header for the caller's own credential.
    pub fn find_presented_token(&self) -> Option<&str> {
        let from_header = || self.credentials("Bearer").or(self.credentials("token"));
        TOKEN_PARAMETERS.iter().find_map(|name| self.get(name)).or_else(from_header)
    }

    pub fn parse_scopes(&self, profile: &Profile) -> Option<Vec<String>> {
        Some(profile.scopes.parse_parameter(self.get("scope")?))
    }

    /// Returns the audience that this request names, by the rules of `profile`.
    pub fn find_audience(&self, profile: &Profile, client_id: &str) -> Option<String> {
        let from_scopes = profile.scopes.derive_audience(&self.parse_scopes(profile).unwrap_or_default(), client_id);
        from_scopes.or_else(|| profile.audience.parameters.iter().find_map(|name| self.get(name)).map(String::from))
    }
}

pub struct OAuthError {
    status: StatusCode,
    pub error: &'static str,
    pub description: String,
}

impl OAuthError {
    pub fn new(error: &'static str, description: impl Into<String>) -> OAuthError {
        OAuthError { status: StatusCode::BAD_REQUEST, error, description: description.into() }
    }

    pub fn with_status(self, status: StatusCode) -> OAuthError {
        OAuthError { status, ..self }
    }
}

impl IntoResponse for OAuthError {
    fn into_response(self) -> Response {
        let body = (
            Extension(OAuthErrorCode(self.error)),
            Json(json!({"error": self.error, "error_description": self.description})),
        );
        let challenge = match self.error {
            INVALID_CLIENT => r#"Basic realm="mock-issuer""#,
            INVALID_TOKEN => r#"Bearer error="invalid_token""#,
            _ => return (self.status, body).into_response(),
        };
        (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, challenge)], body).into_response()
    }
}
