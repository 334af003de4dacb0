//! A token, and where a request carries it.

use std::sync::Arc;

use serde_json::Value;

use crate::model::{Severity, TokenView};

/// A valid or invalid bearer token. Only `view` is ever reported.
#[derive(Clone)]
pub struct Token {
    value: Arc<str>,
    pub view: Arc<TokenView>,
    /// Whether an issuer issued the token. Only such tokens are searched for in upstream requests, because forged
    /// and random tokens can resemble ordinary data.
    pub is_issued: bool,
    /// The severity if the server accepts this token where it must not. `None` if that shows no access.
    pub severity_if_accepted: Option<Severity>,
    /// Whether the issuer fails to introspect the token, so that a 503 is expected and shows no limit.
    pub causes_outage: bool,
}

impl Token {
    pub fn new(value: &str, view: TokenView, is_issued: bool) -> Self {
        let severity_if_accepted = Some(if is_issued { Severity::High } else { Severity::Critical });
        Self { value: value.into(), view: Arc::new(view), is_issued, severity_if_accepted, causes_outage: false }
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    pub fn claim(&self, name: &str) -> Option<&Value> {
        self.view.claims.as_ref()?.get(name)
    }

    pub fn with_description(&self, description: impl Into<String>) -> Self {
        let view = TokenView { description: description.into(), ..TokenView::clone(&self.view) };
        Self { view: Arc::new(view), ..self.clone() }
    }
}

/// Applied to each attempt of a request, so that a stored `HttpRequest` never contains the token's value.
#[derive(Clone)]
pub enum Credential {
    /// `Authorization: SCHEME TOKEN`.
    Header { scheme: &'static str, token: Token },
    /// `PARAMETER=TOKEN`, after any other query parameters.
    Query { parameter: &'static str, token: Token },
}

impl Credential {
    pub fn token(&self) -> &Token {
        let (Self::Header { token, .. } | Self::Query { token, .. }) = self;
        token
    }

    /// Adds `token_text`, the token's value or a placeholder for it, to `url` or `headers`.
    pub fn apply(&self, token_text: &str, url: &mut String, headers: &mut Vec<(String, String)>) {
        match self {
            Self::Header { scheme, .. } => headers.push(("Authorization".into(), format!("{scheme} {token_text}"))),
            Self::Query { parameter, .. } => {
                let separator = if url.contains('?') { '&' } else { '?' };
                *url += &format!("{separator}{parameter}={token_text}");
            }
        }
    }
}
