//! The redirect that returns an authorization code or an error to the client.

use axum::response::{IntoResponse, Redirect, Response};
use url::{Url, form_urlencoded::byte_serialize};

use super::{error::OAuthError, state::RedirectTarget};
use crate::reference_server::{behaviors::IssuerFault::*, request::Request, server::ServerState};

impl RedirectTarget {
    pub fn from_request(request: &Request) -> Option<Self> {
        let uri = request.get_query_parameter("redirect_uri")?;
        Some(Self {
            url: Url::parse(&uri).ok()?,
            uri,
            state: request.get_query_parameter("state"),
            is_implicit: request.get_query_parameter("response_type").is_some_and(|name| name == "token"),
        })
    }

    /// Replaces the redirect URI with `uri`, if that is a URL.
    pub fn replace_uri(&mut self, uri: Option<String>) {
        if let Some((url, uri)) = uri.and_then(|uri| Some((Url::parse(&uri).ok()?, uri))) {
            (self.url, self.uri) = (url, uri);
        }
    }

    /// Redirects to the client with the authorization code or error in `result`.
    pub fn build_redirect(&self, server: &ServerState, result: Result<String, OAuthError>) -> Response {
        let behaviors = &server.behaviors;
        let url_encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let mut query: Vec<_> = self.url.query().map(String::from).into_iter().collect();
        query.push(match &result {
            Ok(token) if self.is_implicit => format!("access_token={token}"),
            Ok(code) => format!("code={code}"),
            Err(OAuthError(error, description)) => {
                format!("error={error}&error_description={}", url_encode(description))
            }
        });
        if !behaviors.is_any_triggered([(NoIss, true), (NoIssOnErrors, result.is_err())]) {
            let slash = if behaviors.has(IssTrailingSlash) { "/" } else { "" };
            query.push(format!("iss={}", url_encode(&(server.get_issuer() + slash))));
        }
        if let Some(state) = self.state.as_ref().filter(|_| result.is_ok() || !behaviors.has(NoStateOnErrors)) {
            query.push(format!(
                "state={}",
                if behaviors.has(StateUnencoded) { state.clone() } else { url_encode(state) }
            ));
        }
        let mut url = self.url.clone();
        if self.is_implicit && result.is_ok() {
            url.set_fragment(Some(&query.join("&")));
        } else {
            url.set_query(Some(&query.join("&")));
        }
        Redirect::to(url.as_str()).into_response()
    }
}
