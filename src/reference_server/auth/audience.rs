//! Validates the `aud` claim against the server's audience.

use axum::http::Method;
use serde_json::Value;
use url::{Position::BeforePath, Url};

use crate::reference_server::{
    behaviors::{ClaimFault::*, TokenFault::RefreshTokenAccepted, Variant},
    mcp::tool_names,
    metadata,
    request::Request,
    server::{ENDPOINT, ServerState},
};

pub fn is_valid_audience(server: &ServerState, request: &Request, claims: &Value) -> bool {
    let behaviors = &server.behaviors;
    if behaviors.has_any([Variant::TokenInfo, Variant::TokenUseClaim]) {
        // An ID token names its application in `aud`.
        let application = claims.get("client_id").unwrap_or(&claims["aud"]);
        return *application == server.config.client_id || behaviors.has(NoApplicationCheck);
    }
    let audiences = match &claims["aud"] {
        Value::Array(_) if behaviors.has(AudienceStringOnly) => &[],
        Value::Array(list) if behaviors.has(FirstAudienceOnly) => list.get(..1).unwrap_or_default(),
        Value::Array(list) => list.as_slice(),
        single => std::slice::from_ref(single),
    };
    let expected_audience = get_expected_audience(server, request);
    let mut audiences = audiences.iter().filter_map(Value::as_str);
    audiences
        .any(|audience| audience == expected_audience || is_loose_match(server, claims, audience, &expected_audience))
        || (behaviors.has(AudienceFallsBackToClient)
            && ["azp", "client_id"].iter().any(|claim| claims[claim] == expected_audience))
        || is_check_skipped(server, request, claims)
}

fn get_expected_audience(server: &ServerState, request: &Request) -> String {
    let header_name =
        server.behaviors.select_value([(AudienceFromHost, "host"), (AudienceFromForwardedHost, "x-forwarded-host")]);
    match header_name.and_then(|name| request.header(name)) {
        Some(host) => format!("{}://{host}{ENDPOINT}", request.header("x-forwarded-proto").unwrap_or("http")),
        None => metadata::get_audience(server),
    }
}

fn is_check_skipped(server: &ServerState, request: &Request, claims: &Value) -> bool {
    let behaviors = &server.behaviors;
    let audience = claims.get("aud");
    let list = audience.and_then(Value::as_array);
    (behaviors.has(Variant::DedicatedIssuer) && audience.is_none())
        || (behaviors.has(RefreshTokenAccepted) && claims["token_type"] != "Bearer")
        || behaviors.is_any_triggered([
            (NoAudienceCheck, true),
            (NoAudienceCheckInSession, request.session_id().is_some()),
            (NoAudienceCheckInOneTool, request.message().tool() == Some(tool_names::REGIONAL)),
            (NoAudienceCheckOnGet, request.method == Method::GET),
            (NoAudienceCheckOnDelete, request.method == Method::DELETE),
            (NoAudienceCheckWhenOpaque, request.header("authorization").is_some_and(|token| !token.contains('.'))),
            (NoAudienceCheckInModernEra, request.is_modern()),
            (NoAudienceCheckInLegacyEra, !request.is_modern()),
            (AudienceOptional, audience.is_none()),
            (EmptyAudienceAccepted, list.is_some_and(Vec::is_empty)),
            (AudienceArrayUnchecked, list.is_some_and(|list| !list.is_empty())),
        ])
}

/// Whether an enabled behavior accepts `audience` although it differs from `expected_audience`.
fn is_loose_match(server: &ServerState, claims: &Value, audience: &str, expected_audience: &str) -> bool {
    let ServerState { behaviors, config, .. } = server;
    let urls = Url::parse(audience).ok().zip(Url::parse(expected_audience).ok());
    let compare_urls = |compare: fn(&Url, &Url) -> bool| {
        urls.as_ref().is_some_and(|(audience_url, expected_url)| compare(audience_url, expected_url))
    };
    let normalized_audience = audience.strip_suffix('/').unwrap_or(audience).replacen("HTTP", "http", 1);

    (behaviors.has(Variant::TolerantAudience)
        && (normalized_audience == expected_audience || normalized_audience == server.origin))
        || behaviors.is_any_triggered([
            (WildcardAudience, audience.strip_suffix('*').is_some_and(|prefix| expected_audience.starts_with(prefix))),
            (IssuerAsAudience, audience == config.issuer),
            (ClientIdAsAudience, audience == config.client_id || claims["client_id"] == audience),
            (UpstreamAsAudience, audience == config.upstream_url),
            (
                AudienceByOrigin,
                compare_urls(|audience_url, expected_url| audience_url.origin() == expected_url.origin()),
            ),
            (AudienceByPrefix, audience.starts_with(expected_audience)),
            (AudienceByPath, compare_urls(|audience_url, expected_url| audience_url.path() == expected_url.path())),
            (
                AudienceIgnoresPort,
                compare_urls(|audience_url, expected_url| {
                    audience_url.host() == expected_url.host()
                        && audience_url[BeforePath..] == expected_url[BeforePath..]
                }),
            ),
            (AudienceIgnoresQuery, audience.split(['?', '#']).next() == expected_audience.split('?').next()),
        ])
}
