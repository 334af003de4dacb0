//! The proxy's HTML pages and their security headers.

use axum::{
    http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, X_FRAME_OPTIONS},
    response::{AppendHeaders, Html, IntoResponse, Response},
};
use minijinja::HtmlEscape;
use serde_json::json;
use url::Url;

use super::{
    paths::CONSENT_PATH,
    state::{AuthorizationRequest, ClientKind},
};
use crate::reference_server::{
    behaviors::{BehaviorSet, ConfusedDeputyFault::*, IssuerFault::DocumentHostHidden, ProxyVariant::*},
    server::ServerState,
};

pub const REQUEST_ID: &str = "request";
pub const CSRF_TOKEN: &str = "csrf_token";
pub const DECISION: &str = "decision";
pub const APPROVE: &str = "approve";
pub const DENY: &str = "deny";

pub fn render_consent(
    server: &ServerState,
    authorization: &AuthorizationRequest,
    id: &str,
    csrf_token: &str,
) -> Response {
    let behaviors = &server.behaviors;
    let mut body = render_request_details(behaviors, authorization) + &render_controls(behaviors, id, csrf_token);
    if behaviors.has(ScriptedConsent) {
        let markup = json!(body).to_string().replace('<', "\\u003c");
        body = format!(r#"<div id="app"></div><script>document.getElementById("app").innerHTML = {markup}</script>"#);
    }

    let content_security_policy = build_content_security_policy(server, authorization);
    let mut headers = vec![(CACHE_CONTROL, "no-store".to_owned())];
    let mut head = String::new();
    if behaviors.has(CspInMetaTag) {
        head = format!(
            r#"<meta http-equiv="Content-Security-Policy" content="{}">"#,
            HtmlEscape(&content_security_policy)
        );
    } else {
        headers.push((CONTENT_SECURITY_POLICY, content_security_policy));
    }
    if !behaviors.has(FrameAncestorsOnly) && !behaviors.has_any([Frameable, FrameAncestorsInMetaTag]) {
        headers.push((X_FRAME_OPTIONS, "DENY".into()));
    }
    (AppendHeaders(headers), render_html(&head, &body)).into_response()
}

/// Renders a login form for which no valid credentials exist.
pub fn render_login() -> Response {
    let form = r#"<form method="post"><input name="user"><input type="password" name="password">
<button>Sign in</button></form>"#;
    ([(X_FRAME_OPTIONS, "DENY")], render_html("", form)).into_response()
}

pub fn render_meta_refresh(url: &str) -> Response {
    let head = format!(r#"<meta http-equiv="refresh" content="0; url={}">"#, HtmlEscape(url));
    ([(X_FRAME_OPTIONS, "DENY")], render_html(&head, "<p>One moment.</p>")).into_response()
}

pub fn render_html(head: &str, body: &str) -> Html<String> {
    Html(format!("<!doctype html>\n<html><head><title>Example notes</title>{head}</head>\n<body>{body}</body></html>"))
}

/// Renders the client name, the scopes and the redirect URI.
fn render_request_details(behaviors: &BehaviorSet, authorization: &AuthorizationRequest) -> String {
    let AuthorizationRequest { client, redirect_target, scopes, .. } = authorization;
    let name = if behaviors.has(PageOmitsName) { &client.id } else { &client.name };
    let render_name = |fault| if behaviors.has(fault) { name.clone() } else { HtmlEscape(name).to_string() };
    let (heading, tooltip) = (render_name(NameUnescaped), render_name(NameUnescapedInAttribute));
    let scopes = if behaviors.has(ScopesInWords) { "see and use your notes".into() } else { scopes.join(", ") };
    let mut text = format!("<h1 title=\"{tooltip}\">{heading}</h1>\n<p>This application asks for: {scopes}</p>\n");

    let is_hidden = behaviors.has(PageOmitsRedirect)
        || (behaviors.has(DocumentHostHidden) && client.kind == ClientKind::MetadataDocument);
    if !is_hidden {
        let target =
            redirect_target.url.host_str().filter(|_| behaviors.has(PageShowsOnlyHost)).unwrap_or(&redirect_target.uri);
        let target = if behaviors.has(RedirectUnescaped) { target.into() } else { HtmlEscape(target).to_string() };
        text += &format!("<p>Your answer goes to <code>{target}</code></p>\n");
    }
    if behaviors.has(StateUnescaped) {
        text += &format!(r#"<input type="hidden" value="{}">"#, redirect_target.state.as_deref().unwrap_or_default());
    }
    text
}

fn render_controls(behaviors: &BehaviorSet, id: &str, csrf_token: &str) -> String {
    let render_hidden_input = |name, value| format!(r#"<input type="hidden" name="{name}" value="{value}">"#);
    let mut fields = render_hidden_input(REQUEST_ID, id);
    if !behaviors.has(OriginCheckedForm) {
        fields += &render_hidden_input(CSRF_TOKEN, csrf_token);
    }
    let action = if behaviors.has(ConsentOnOwnUrl) { "" } else { CONSENT_PATH };
    let render_form =
        |controls_html: String| format!(r#"<form method="post" action="{action}">{fields}{controls_html}</form>"#);
    let render_button = |decision, label| {
        if behaviors.has(SeparateForms) {
            render_form(format!("{}<button>{label}</button>", render_hidden_input(DECISION, decision)))
        } else if behaviors.has(InputButtons) {
            format!(r#"<input type="submit" name="{decision}" value="{label}">"#)
        } else if behaviors.has(DenyLink) && decision == DENY {
            format!(r#"<a href="{CONSENT_PATH}?{REQUEST_ID}={id}&amp;{DECISION}={DENY}">{label}</a>"#)
        } else {
            format!(r#"<button name="{DECISION}" value="{decision}">{label}</button>"#)
        }
    };

    let (approve_label, deny_label) =
        if behaviors.has(TranslatedButtons) { ("Zulassen", "Ablehnen") } else { ("Allow", "Don't allow") };
    let mut buttons = [render_button(APPROVE, approve_label), render_button(DENY, deny_label)];
    if behaviors.has_any([DenyButtonFirst, SeparateForms, TranslatedButtons]) {
        buttons.reverse();
    }
    if behaviors.has(SeparateForms) { buttons.concat() } else { render_form(buttons.concat()) }
}

fn build_content_security_policy(server: &ServerState, authorization: &AuthorizationRequest) -> String {
    let behaviors = &server.behaviors;
    let mut directives = String::from("base-uri 'none'");
    if !behaviors.has(Frameable) && (!behaviors.has(CspInMetaTag) || behaviors.has(FrameAncestorsInMetaTag)) {
        directives +=
            if behaviors.has(FrameAncestorsWildcard) { "; frame-ancestors *" } else { "; frame-ancestors 'none'" };
    }
    let get_origin = |url: &str| Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
    let (upstream_origin, client_origin) =
        (get_origin(&server.config.authorization_url), get_origin(&authorization.redirect_target.uri));
    let complete_sources =
        behaviors.has(FormActionListsRedirects).then(|| format!(" {upstream_origin} {client_origin}"));
    let partial_sources = behaviors
        .select_value([(FormActionSelf, String::new()), (FormActionOmitsClient, format!(" {upstream_origin}"))]);
    directives.extend(partial_sources.or(complete_sources).map(|sources| format!("; form-action 'self'{sources}")));
    directives
}
