//! An inbound request with a fully buffered body.

use axum::{
    body::Bytes,
    extract::{FromRequest, rejection::BytesRejection},
    http::{HeaderMap, Method, Uri},
};
use serde_json::Value;

pub const MODERN_VERSION: &str = "2026-07-28";

pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Null when the body is not JSON.
    pub json: Value,
}

impl<S: Send + Sync> FromRequest<S> for Request {
    type Rejection = BytesRejection;

    async fn from_request(request: axum::extract::Request, state: &S) -> Result<Self, BytesRejection> {
        let (method, uri, headers) = (request.method().clone(), request.uri().clone(), request.headers().clone());
        let body = Bytes::from_request(request, state).await?;
        Ok(Self { method, uri, headers, json: serde_json::from_slice(&body).unwrap_or_default(), body })
    }
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn get_query_parameter(&self, name: &str) -> Option<String> {
        find_parameter(self.uri.query()?.as_bytes(), name)
    }

    pub fn get_form_parameter(&self, name: &str) -> Option<String> {
        self.header("content-type").filter(|media_type| media_type.starts_with("application/x-www-form-urlencoded"))?;
        find_parameter(&self.body, name)
    }

    pub fn session_id(&self) -> Option<&str> {
        self.header("mcp-session-id")
    }

    /// The protocol version in the `_meta` of a 2026-07-28 request.
    pub fn body_version(&self) -> Option<&str> {
        self.json["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()
    }

    pub fn is_modern(&self) -> bool {
        self.header("mcp-protocol-version") == Some(MODERN_VERSION) || self.body_version().is_some()
    }

    /// The messages of a batch, or the body as a single message.
    pub fn messages(&self) -> Vec<Message<'_>> {
        match &self.json {
            Value::Array(batch) if !batch.is_empty() => batch.iter().map(Message).collect(),
            single => vec![Message(single)],
        }
    }

    pub fn message(&self) -> Message<'_> {
        Message(&self.json)
    }
}

fn find_parameter(encoded: &[u8], name: &str) -> Option<String> {
    url::form_urlencoded::parse(encoded).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// A JSON-RPC message. Accessors return null or an empty string for a missing field.
#[derive(Clone, Copy)]
pub struct Message<'a>(&'a Value);

impl<'a> Message<'a> {
    pub fn id(self) -> &'a Value {
        &self.0["id"]
    }

    pub fn method(self) -> &'a str {
        self.0["method"].as_str().unwrap_or_default()
    }

    pub fn params(self) -> &'a Value {
        &self.0["params"]
    }

    /// The tool name, prompt name or resource URI in `params`.
    pub fn target(self) -> Option<&'a str> {
        match self.method() {
            "tools/call" | "prompts/get" => self.params()["name"].as_str(),
            "resources/read" => self.params()["uri"].as_str(),
            _ => None,
        }
    }

    pub fn tool(self) -> Option<&'a str> {
        self.target().filter(|_| self.method() == "tools/call")
    }
}
