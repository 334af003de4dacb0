//! Extracts the bearer token from a request.

use axum::http::{Method, header::AUTHORIZATION};

use super::error::AuthError;
use crate::reference_server::{
    behaviors::{TokenFault::CaseSensitiveScheme, TransportFault::*, Variant},
    request::Request,
    server::ServerState,
};

pub fn extract_bearer_token(server: &ServerState, request: &Request) -> Result<String, AuthError> {
    let headers: Vec<_> = request.headers.get_all(AUTHORIZATION).iter().collect();
    let header = match headers[..] {
        [] => return extract_query_or_form_token(server, request).ok_or(AuthError::MissingCredentials),
        [header] => header.to_str().map_err(|_| AuthError::MalformedCredentials)?,
        _ => return Err(AuthError::MalformedCredentials),
    };
    let (scheme, token) = header.split_once(' ').ok_or(AuthError::MalformedCredentials)?;
    let is_bearer = if server.behaviors.has(CaseSensitiveScheme) {
        scheme == "Bearer"
    } else {
        scheme.eq_ignore_ascii_case("bearer")
    };
    let token = token.trim_start_matches(' ');
    if !is_bearer {
        Err(AuthError::MissingCredentials)
    } else if token.contains(char::is_whitespace) {
        Err(AuthError::MalformedCredentials)
    } else {
        Ok(token.into())
    }
}

fn extract_query_or_form_token(server: &ServerState, request: &Request) -> Option<String> {
    let query_parameter = server.behaviors.select_value([(QueryToken, "access_token"), (QueryTokenShortName, "token")]);
    let query_parameter = query_parameter.or(server
        .behaviors
        .is_any_triggered([(QueryTokenOnGet, request.method == Method::GET)])
        .then_some("access_token"));
    let get_form_token =
        || request.get_form_parameter("access_token").filter(|_| server.behaviors.has(Variant::FormToken));
    query_parameter.and_then(|name| request.get_query_parameter(name)).or_else(get_form_token)
}
