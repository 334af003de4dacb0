//! A request to send.

use std::{sync::Arc, time::Duration};

use http::Method;
use serde_json::Value;

use super::{
    credential::{Credential, Token},
    rpc::RpcCodec,
};
use crate::{model::Severity, syntax::uri::RawUri};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    /// Up to 2025-11-25: a handshake and an optional session.
    Legacy,
    /// From 2026-07-28: every request is stateless.
    Modern,
}

/// How the response body is read.
#[derive(Clone, Copy)]
pub enum BodyMode {
    /// A small body. For an event stream, only the headers are read.
    Document,
    /// The JSON-RPC response to request `id`, from a JSON body or an event stream.
    RpcResponse { id: u64, keep_full_body: bool, codec: &'static dyn RpcCodec },
}

#[derive(Clone)]
pub struct HttpRequest {
    pub method: Method,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub credential: Option<Credential>,
    /// The request's name in reports, such as `tools/list inside a session`.
    pub label: String,
    /// The protocol era, for an MCP request.
    pub era: Option<Era>,
    /// Whether even an error in the response may hold the user's data.
    pub returns_user_data: bool,
    pub is_handshake: bool,
    pub body_mode: BodyMode,
    pub verbatim_path: bool,
    pub is_retryable: bool,
    pub needs_new_connection: bool,
    pub has_immediate_priority: bool,
    /// A shorter timeout that a correct server may reach, so that it does not count toward the timeout limit.
    pub expected_timeout: Option<Duration>,
    /// Whether a 429 or 503 may mean that the run has too many sessions, which a retry cannot change.
    pub may_exceed_session_limit: bool,
    pub rpc_method: Option<&'static str>,
    /// The tool, resource or prompt that the request names.
    pub item_name: Option<Arc<str>>,
}

impl HttpRequest {
    pub fn new(method: Method, url: impl Into<String>) -> Self {
        let url = url.into();
        Self {
            label: format!("{method} {url}"),
            method,
            url,
            headers: Vec::new(),
            body: String::new(),
            credential: None,
            era: None,
            returns_user_data: false,
            is_handshake: false,
            body_mode: BodyMode::Document,
            verbatim_path: false,
            is_retryable: true,
            needs_new_connection: false,
            has_immediate_priority: false,
            expected_timeout: None,
            may_exceed_session_limit: false,
            rpc_method: None,
            item_name: None,
        }
    }

    pub fn get(url: impl Into<String>) -> Self {
        Self::new(Method::GET, url)
    }

    pub fn post_json(url: impl Into<String>, body: &Value) -> Self {
        Self { body: body.to_string(), ..Self::new(Method::POST, url) }.header("Content-Type", "application/json")
    }

    pub fn post_form<N: AsRef<str>, V: AsRef<str>>(url: impl Into<String>, fields: &[(N, V)]) -> Self {
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Self { body, ..Self::new(Method::POST, url) }
            .header("Content-Type", "application/x-www-form-urlencoded")
            .without_retry()
    }

    /// Sets a header, replacing any of that name.
    pub fn header(self, name: &str, value: impl Into<String>) -> Self {
        self.without_header(name).append_header(name, value)
    }

    pub fn append_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn without_header(mut self, name: &str) -> Self {
        self.headers.retain(|(header_name, _)| !header_name.eq_ignore_ascii_case(name));
        self
    }

    /// Sends `token` as `Authorization: Bearer`; `None` leaves the request unauthenticated.
    pub fn bearer<'a>(self, token: impl Into<Option<&'a Token>>) -> Self {
        match token.into() {
            Some(token) => self.with_credential(Credential::Header { scheme: "Bearer", token: token.clone() }),
            None => self,
        }
    }

    pub fn with_credential(self, credential: Credential) -> Self {
        Self { credential: Some(credential), ..self }
    }

    pub fn token(&self) -> Option<&Token> {
        self.credential.as_ref().map(Credential::token)
    }

    /// Returns the URL and the headers, with `format_token(token)` where the credential belongs.
    pub fn apply_credential(&self, format_token: impl Fn(&Token) -> &str) -> (String, Vec<(String, String)>) {
        let (mut url, mut headers) = (self.url.clone(), self.headers.clone());
        if let Some(credential) = &self.credential {
            credential.apply(format_token(credential.token()), &mut url, &mut headers);
        }
        (url, headers)
    }

    pub fn with_label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    /// Appends `suffix`, which describes how this request differs from the default one, to the label.
    pub fn with_label_suffix(self, suffix: impl std::fmt::Display) -> Self {
        Self { label: format!("{} {suffix}", self.label), ..self }
    }

    /// Sets `url`, whose path is sent exactly as written, including dot segments.
    pub fn with_raw_url(self, url: String) -> Self {
        let raw_path = RawUri::parse(&url).map(|uri| uri.path);
        let verbatim_path =
            url::Url::parse(&url).is_ok_and(|parsed| raw_path.is_some_and(|path| path != parsed.path()));
        Self { url, verbatim_path, ..self }
    }

    /// Disables the retry after a lost connection, for a request that may have side effects.
    pub fn without_retry(self) -> Self {
        Self { is_retryable: false, ..self }
    }

    /// Sends the request at most once: on a new connection, so that no response can be blamed on an earlier request.
    pub fn at_most_once(self) -> Self {
        Self { needs_new_connection: true, ..self.without_retry() }
    }

    /// Bypasses the queue, for a request that is time-critical or that other requests depend on.
    pub fn with_immediate_priority(self) -> Self {
        Self { has_immediate_priority: true, ..self }
    }

    /// Retains the whole JSON-RPC response body, which is truncated by default.
    pub fn with_full_response_body(mut self) -> Self {
        if let BodyMode::RpcResponse { keep_full_body, .. } = &mut self.body_mode {
            *keep_full_body = true;
        }
        self
    }

    pub fn has_header(&self, name: &str) -> bool {
        self.headers.iter().any(|(header_name, _)| header_name.eq_ignore_ascii_case(name))
    }

    /// The severity if the server accepts this request although it must not.
    pub fn severity_if_accepted(&self) -> Option<Severity> {
        self.token().map_or(Some(Severity::Critical), |token| token.severity_if_accepted)
    }

    pub fn causes_outage(&self) -> bool {
        self.token().is_some_and(|token| token.causes_outage)
    }

    pub fn rpc_id(&self) -> Option<u64> {
        match self.body_mode {
            BodyMode::RpcResponse { id, .. } => Some(id),
            BodyMode::Document => None,
        }
    }

    /// The label, and the token if there is one: `tools/list with no aud`.
    pub fn describe(&self) -> String {
        match self.token() {
            Some(token) => format!("{} with {}", self.label, token.view.description),
            None if self.era.is_some() && !self.has_header("Authorization") => format!("{} with no token", self.label),
            None => self.label.clone(),
        }
    }
}
