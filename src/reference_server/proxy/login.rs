//! A login page in front of the authorization endpoint and the consent form.

use std::sync::Arc;

use axum::{
    extract::State,
    http::{
        StatusCode,
        header::{SET_COOKIE, X_FRAME_OPTIONS},
    },
    response::{IntoResponse, Redirect, Response},
};
use minijinja::HtmlEscape;

use super::{
    cookies, page,
    paths::{AUTHORIZE_PATH, LOGIN_PATH},
};
use crate::reference_server::{
    behaviors::ProxyVariant::*, random::generate_random_id, request::Request, server::ServerState,
};

const CSRF_COOKIE: &str = "login-form";
const LOGIN_COOKIE: &str = "login-session";

/// Returns the login page if the server has one and the browser is not logged in.
pub fn require_login(server: &ServerState, request: &Request) -> Option<Response> {
    let session_id = cookies::read_cookie(&server.behaviors, request, LOGIN_COOKIE);
    if !server.behaviors.has_any([LoginPage, TwoStepLogin, OneTokenPerUser])
        || session_id.is_some_and(|id| server.proxy.login_sessions.get(&id).is_some())
    {
        return None;
    }
    let csrf_token = generate_random_id();
    let page = render_form(server, request.uri.query().unwrap_or_default(), &csrf_token, None);
    Some(cookies::set_cookie(&server.behaviors, CSRF_COOKIE, &csrf_token, page))
}

/// `username` is the result of the first of two steps.
fn render_form(server: &ServerState, query: &str, csrf_token: &str, username: Option<&str>) -> Response {
    const USERNAME_INPUT: &str = r#"<input type="email" name="email">"#;
    const PASSWORD_INPUT: &str = r#"<input type="password" name="password"><input type="checkbox" name="remember">"#;
    let inputs = match username {
        Some(username) => {
            format!(r#"<input type="hidden" name="email" value="{}">{PASSWORD_INPUT}"#, HtmlEscape(username))
        }
        None if server.behaviors.has(TwoStepLogin) => USERNAME_INPUT.into(),
        None => format!("{USERNAME_INPUT}{PASSWORD_INPUT}"),
    };
    let form = format!(
        r#"<form method="post" action="{LOGIN_PATH}"><input type="hidden" name="csrf_token" value="{}">
<input type="hidden" name="next" value="{}">{inputs}<button>Continue</button></form>"#,
        HtmlEscape(csrf_token),
        HtmlEscape(query)
    );
    ([(X_FRAME_OPTIONS, "DENY")], page::render_html("", &form)).into_response()
}

pub async fn handle_login(State(server): State<Arc<ServerState>>, request: Request) -> Response {
    let [csrf_token, query, username] =
        ["csrf_token", "next", "email"].map(|name| request.get_form_parameter(name).unwrap_or_default());
    if cookies::read_cookie(&server.behaviors, &request, CSRF_COOKIE).as_ref() != Some(&csrf_token) {
        return StatusCode::FORBIDDEN.into_response();
    }
    let Some(password) = request.get_form_parameter("password") else {
        return render_form(&server, &query, &csrf_token, Some(&username));
    };
    if server.proxy.passwords.get(&username) != Some(password) {
        return (StatusCode::UNAUTHORIZED, render_form(&server, &query, &csrf_token, None)).into_response();
    }
    let session_id = generate_random_id();
    // Without SameSite, a forged consent form is sent with the login, so only the form's own protection stops it.
    let cookie =
        format!("{}={session_id}; Path=/; HttpOnly", cookies::get_cookie_name(&server.behaviors, LOGIN_COOKIE));
    server.proxy.login_sessions.insert(session_id, username);
    ([(SET_COOKIE, cookie)], Redirect::to(&format!("{AUTHORIZE_PATH}?{query}"))).into_response()
}
