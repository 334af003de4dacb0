//! Builds the response for an `AuthError`: status, challenge and body.

use axum::{
    Json,
    http::{HeaderValue, Method, StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use serde_json::json;

use super::{
    auth::{error::AuthError, scopes},
    behaviors::{
        BehaviorSet, ChallengeFault::*, ClaimFault::ExpiredToken500, ScopeFault::*, TokenFault::TokenInError, Variant,
    },
    metadata,
    request::Request,
    server::ServerState,
};

type Parameters = Vec<(&'static str, String)>;

pub fn build_rejection(server: &ServerState, request: &Request, auth_error: &AuthError) -> Response {
    let behaviors = &server.behaviors;
    if matches!(auth_error, AuthError::MissingCredentials) && behaviors.has(AnonymousRedirect) {
        return Redirect::to("/login").into_response();
    }
    if matches!(auth_error, AuthError::InsufficientScope(_))
        && behaviors.has(ScopeRefusalAsText)
        && request.message().tool().is_some()
    {
        let result = json!({ "content": [{ "type": "text", "text": "Error: insufficient scope" }] });
        return Json(json!({ "jsonrpc": "2.0", "id": request.message().id(), "result": result })).into_response();
    }
    let returns_200 =
        behaviors.has(CallsRefuseAsErrors) && auth_error.is_invalid_token() && request.message().tool().is_some();
    let status_code = if returns_200 { StatusCode::OK } else { get_status(behaviors, auth_error) };
    let mut response = (status_code, build_body(behaviors, request, auth_error, status_code)).into_response();
    if status_code.is_client_error() && !is_challenge_omitted(behaviors, request, auth_error) {
        let name =
            if behaviors.has(RenamedChallenge) { "x-amzn-remapped-www-authenticate" } else { "www-authenticate" };
        for line in build_challenge_lines(server, request, auth_error) {
            if let Ok(line) = HeaderValue::from_bytes(line.as_bytes()) {
                response.headers_mut().append(name, line);
            }
        }
    }
    response
}

fn get_status(behaviors: &BehaviorSet, auth_error: &AuthError) -> StatusCode {
    use StatusCode as Code;
    match auth_error {
        AuthError::MissingCredentials => behaviors
            .select_value([(Anonymous403, Code::FORBIDDEN), (Anonymous200, Code::OK)])
            .unwrap_or(Code::UNAUTHORIZED),
        AuthError::MalformedCredentials if behaviors.has(Variant::MalformedCredentials401) => Code::UNAUTHORIZED,
        AuthError::MalformedCredentials => behaviors
            .select_value([
                (MalformedCredentials500, Code::INTERNAL_SERVER_ERROR),
                (MalformedCredentials403, Code::FORBIDDEN),
            ])
            .unwrap_or(Code::BAD_REQUEST),
        AuthError::ExpiredToken if behaviors.has(ExpiredToken500) => Code::INTERNAL_SERVER_ERROR,
        AuthError::InvalidToken(_) | AuthError::ExpiredToken => behaviors
            .select_value([
                (BadToken500, Code::INTERNAL_SERVER_ERROR),
                (BadToken403, Code::FORBIDDEN),
                (BadToken200, Code::OK),
            ])
            .unwrap_or(Code::UNAUTHORIZED),
        AuthError::InsufficientScope(_) => behaviors
            .select_value([(ScopeRefusal401, Code::UNAUTHORIZED), (ScopeRefusal200, Code::OK)])
            .unwrap_or(Code::FORBIDDEN),
        AuthError::IssuerUnavailable => Code::SERVICE_UNAVAILABLE,
    }
}

fn build_body(behaviors: &BehaviorSet, request: &Request, auth_error: &AuthError, status_code: StatusCode) -> Response {
    let mut message = auth_error.description().to_owned();
    if let Some(credentials) = request.header("authorization").filter(|_| behaviors.has(TokenInError)) {
        message = format!("{message}: {credentials}");
    }
    if status_code == StatusCode::OK {
        let error = json!({ "code": -32001, "message": message });
        Json(json!({ "jsonrpc": "2.0", "id": request.message().id(), "error": error })).into_response()
    } else if behaviors.has(Variant::EmptyRefusals) {
        ().into_response()
    } else if behaviors.has(Variant::HtmlRefusals) {
        Html("<!doctype html><title>Access denied</title><h1>Access denied</h1>").into_response()
    } else {
        ([(header::CACHE_CONTROL, "no-store")], Json(json!({ "message": message }))).into_response()
    }
}

fn is_challenge_omitted(behaviors: &BehaviorSet, request: &Request, auth_error: &AuthError) -> bool {
    match auth_error {
        AuthError::InsufficientScope(_) => behaviors.has(ScopeRefusalWithoutChallenge),
        _ => behaviors.is_any_triggered([
            (NoChallenge, true),
            (StaticKey, true),
            (NoChallengeForBadToken, auth_error.is_invalid_token()),
            (NoChallengeOnGet, request.method != Method::POST),
        ]),
    }
}

fn build_challenge_lines(server: &ServerState, request: &Request, auth_error: &AuthError) -> Vec<String> {
    let behaviors = &server.behaviors;
    let replacement = behaviors.select_value([(BasicChallenge, r#"Basic realm="notes""#), (BareBearer, "Bearer")]);
    if let Some(line) = replacement.filter(|_| !matches!(auth_error, AuthError::InsufficientScope(_))) {
        return vec![line.into()];
    }
    let challenge = format_challenge(behaviors, auth_error, build_parameters(server, request, auth_error));
    if behaviors.has(Variant::SeveralChallenges) {
        vec![format!(r#"Negotiate YWI=, Basic realm="staff, Bearer or not", {challenge}"#)]
    } else if behaviors.has(Variant::SeveralChallengeLines) {
        vec![r#"DPoP algs="ES256""#.into(), challenge]
    } else if behaviors.has(TwoPointers) {
        vec![format!(r#"Bearer resource_metadata="{}{}""#, server.origin, metadata::NOT_FOUND_PATH), challenge]
    } else {
        vec![challenge]
    }
}

fn build_parameters(server: &ServerState, request: &Request, auth_error: &AuthError) -> Parameters {
    let behaviors = &server.behaviors;
    let error = get_error_code(behaviors, auth_error);
    let metadata_url = metadata::get_metadata_url(server, request).filter(|_| match auth_error {
        AuthError::InsufficientScope(_) => !behaviors.has(ScopeRefusalWithoutPointer),
        _ => !(behaviors.has(NoPointerForBadToken) && auth_error.is_invalid_token()),
    });
    let optional_parameters = [
        ("realm", (!behaviors.has(Variant::UnusualChallenge)).then(|| "notes".into())),
        ("realm", behaviors.has(RepeatedParameter).then(|| "gateway".into())),
        ("error", error.map(String::from)),
        ("error_description", error.map(|_| get_error_description(behaviors, auth_error))),
        ("scope", get_challenge_scope(behaviors, auth_error)),
        ("resource_metadata", metadata_url),
    ];
    optional_parameters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn get_error_code(behaviors: &BehaviorSet, auth_error: &AuthError) -> Option<&'static str> {
    match auth_error {
        AuthError::MissingCredentials => behaviors.has(ErrorWhenAnonymous).then_some("invalid_token"),
        AuthError::MalformedCredentials => Some("invalid_request"),
        AuthError::InvalidToken(_) | AuthError::ExpiredToken => behaviors
            .select_value([(NoErrorCode, None), (WrongErrorCode, Some("unauthorized"))])
            .unwrap_or(Some("invalid_token")),
        AuthError::InsufficientScope(_) if behaviors.has(ScopeRefusalWrongError) => Some("invalid_token"),
        AuthError::InsufficientScope(_) => Some("insufficient_scope"),
        AuthError::IssuerUnavailable => None,
    }
}

fn get_error_description(behaviors: &BehaviorSet, auth_error: &AuthError) -> String {
    let faulty_description = behaviors.select_value([
        (UnescapedQuotes, r#"unexpected "aud" claim value"#),
        (EscapedQuotes, r#"unexpected \"aud\" claim value"#),
        (NonAsciiDescription, "Token refused – sign in again"),
    ]);
    faulty_description.filter(|_| auth_error.is_invalid_token()).unwrap_or(auth_error.description()).into()
}

fn get_challenge_scope(behaviors: &BehaviorSet, auth_error: &AuthError) -> Option<String> {
    match auth_error {
        AuthError::InsufficientScope(_) if behaviors.has(ScopeRefusalWithoutScope) => None,
        AuthError::InsufficientScope(required_scopes) => Some(required_scopes.join(" ")),
        _ if behaviors.has_any([Variant::NoScopes, Variant::ScopesOnlyInMetadata, Variant::ScopesOnlyIn403]) => None,
        _ if behaviors.has(EmptyChallengeScope) => Some(String::new()),
        _ => Some(scopes::BASIC.into()),
    }
}

fn format_challenge(behaviors: &BehaviorSet, auth_error: &AuthError, mut challenge_parameters: Parameters) -> String {
    let is_unusual = behaviors.has(Variant::UnusualChallenge);
    if is_unusual {
        challenge_parameters.push(("x_scope", "tenant=7, scope=none".into()));
        challenge_parameters.reverse();
    }
    let equals = if behaviors.has(SpacesAroundEquals) { " = " } else { "=" };
    let is_scope_error = matches!(auth_error, AuthError::InsufficientScope(_));
    let is_metadata_url_unquoted =
        behaviors.is_any_triggered([(UnquotedPointer, true), (UnquotedPointerInScopeRefusal, is_scope_error)]);
    let format_parameter = |(name, value): (&str, String)| {
        let is_unquoted = (is_unusual && name == "error") || (is_metadata_url_unquoted && name == "resource_metadata");
        let quote = if is_unquoted { "" } else { "\"" };
        let name = if is_unusual { name.to_uppercase() } else { name.into() };
        format!("{name}{equals}{quote}{value}{quote}")
    };
    let scheme = behaviors
        .select_value([(Variant::DpopOnly, "DPoP"), (Variant::UnusualChallenge, "bEARER")])
        .unwrap_or("Bearer");
    let separator = if behaviors.has(MissingCommas) { " " } else { ", " };
    format!("{scheme} {}", challenge_parameters.into_iter().map(format_parameter).collect::<Vec<_>>().join(separator))
}
