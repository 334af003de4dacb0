//! The proxy's cookies.

use axum::{
    http::header::SET_COOKIE,
    response::{AppendHeaders, IntoResponse, Response},
};

use crate::reference_server::{
    behaviors::{BehaviorSet, ConfusedDeputyFault::*, ProxyVariant::*, Variant},
    request::Request,
    server::ServerState,
};

/// Set with the consent page, to bind the form to the browser.
pub const FORM_COOKIE: &str = "consent-form";
/// Set on approval, to bind the callback and any stored consent to the browser.
pub const SESSION_COOKIE: &str = "consent-session";

fn is_secure(behaviors: &BehaviorSet) -> bool {
    behaviors.has(Variant::Tls) && !behaviors.has(CookiesWithoutSecure)
}

pub fn get_cookie_name(behaviors: &BehaviorSet, name: &str) -> String {
    if is_secure(behaviors) && !behaviors.has(CookiesWithoutHostPrefix) {
        format!("__Host-{name}")
    } else {
        name.into()
    }
}

pub fn read_cookie(behaviors: &BehaviorSet, request: &Request, name: &str) -> Option<String> {
    let name = get_cookie_name(behaviors, name);
    let mut pairs = request.header("cookie")?.split(';').filter_map(|pair| pair.trim().split_once('='));
    let (_, value) = pairs.find(|(cookie_name, _)| *cookie_name == name)?;
    // A browser returns the quotes with the value.
    let value = if behaviors.has(QuotedCookies) { value.strip_prefix('"')?.strip_suffix('"')? } else { value };
    Some(value.into())
}

pub fn set_cookie(behaviors: &BehaviorSet, name: &str, value: &str, response: Response) -> Response {
    let quote = if behaviors.has(QuotedCookies) { "\"" } else { "" };
    let mut cookie = format!("{}={quote}{value}{quote}; Path=/", get_cookie_name(behaviors, name));
    let attributes = [
        (is_secure(behaviors), "; Secure"),
        (!behaviors.has(CookiesWithoutHttpOnly), "; HttpOnly"),
        (!behaviors.has(CookiesWithoutSameSite), "; SameSite=Lax"),
    ];
    cookie.extend(attributes.into_iter().filter_map(|(is_set, attribute)| is_set.then_some(attribute)));
    let language = behaviors.has(LanguageCookie).then(|| "language=en; Path=/".to_owned());
    (AppendHeaders(language.into_iter().chain([cookie]).map(|cookie| (SET_COOKIE, cookie))), response).into_response()
}
/// Returns the id in the session cookie, if the proxy has that session.
pub fn get_session_id(server: &ServerState, request: &Request) -> Option<String> {
    read_cookie(&server.behaviors, request, SESSION_COOKIE)
        .filter(|session_id| server.proxy.sessions.lock().contains_key(session_id))
}
