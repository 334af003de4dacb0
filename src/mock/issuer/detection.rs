//! Recognizes a request to an issuer that nobody named, by its URL or by its shape.

use std::sync::Arc;

use http::Method;

use super::{
    request::IssuerRequest,
    routes::{IssuerRoutes, METADATA_PATHS, Route, RouteSet, build_url_variables, get_default_issuer, normalize_path},
};
use crate::mock::{
    address::parse_http_url,
    endpoint::Endpoint,
    provider::{
        profile::Profile,
        registry::{list_provider_profiles, matches_issuer, select_profile_for_issuer},
        template::matches_pattern,
    },
};

const MAX_ISSUER_SEGMENTS: usize = 4;
/// A path that contains one of these belongs to an issuer rather than to an ordinary API.
const ISSUER_PATH_WORDS: [&str; 5] = ["oauth", "oidc", "openid", ".well-known", "/connect/"];
const TOKEN_INFO_SUFFIXES: [&str; 4] = ["/tokeninfo", "/token/info", "/token_info", "/token-info"];

/// Returns the route to a new issuer if the URL is a known provider's endpoint, or any issuer's metadata.
pub fn detect_route_by_url(host: &str, path: &str) -> Option<Route> {
    let path = normalize_path(path);
    let find_route = |name: &str, profile| {
        Arc::new(IssuerRoutes::new(name, profile, &[]).ok()?).find_route(RouteSet::Specific, Some(host), &path)
    };
    let provider_route = list_provider_profiles().iter().find_map(|profile| {
        list_candidate_issuers(profile, host, &path).iter().find_map(|name| find_route(name, profile))
    });
    provider_route.or_else(|| {
        let issuer_path =
            METADATA_PATHS.iter().find_map(|known| path.strip_suffix(known).or(path.strip_prefix(known)))?;
        let name = format!("https://{host}{issuer_path}");
        find_route(&name, select_profile_for_issuer(&name))
    })
}

fn list_candidate_issuers(profile: &Profile, host: &str, path: &str) -> Vec<String> {
    let mut names = Vec::new();
    if profile.hosts.iter().any(|pattern| matches_pattern(pattern, host)) {
        // On an API host, the first path segment is not a tenant.
        let is_api_host = profile
            .endpoints
            .iter()
            .filter(|endpoint| endpoint.is_api)
            .flat_map(|endpoint| &endpoint.urls)
            .any(|url| url.starts_with(&format!("https://{host}/")));
        let render_issuer = || {
            let url = parse_http_url(&format!("https://{host}{path}"))?;
            build_url_variables(&url).render_text(profile.default_issuer.as_ref()?)
        };
        names.extend(if is_api_host { get_default_issuer(profile) } else { render_issuer() });
    }
    let prefixes = path.match_indices('/').take(MAX_ISSUER_SEGMENTS).map(|(end, _)| &path[..end]);
    names.extend(prefixes.map(|prefix| format!("https://{host}{prefix}")).filter(|name| matches_issuer(profile, name)));
    names
}

/// Returns the kind of endpoint that `request` has the shape of, and whether an ordinary API could have that shape.
pub fn detect_endpoint_by_shape(request: &IssuerRequest) -> Option<(Endpoint, bool)> {
    let path = normalize_path(&request.path).to_ascii_lowercase();
    let last_segment = path.rsplit('/').next().unwrap_or_default();
    let is_issuer_path = ISSUER_PATH_WORDS.iter().any(|word| path.contains(word));
    let has_parameters = |names: &[&str]| names.iter().all(|name| request.get(name).is_some());
    let (is_get, is_post) = (request.method == Method::GET, request.method == Method::POST);
    let is_key_set = last_segment.contains("jwks") || is_issuer_path && matches!(last_segment, "keys" | "certs");

    Some(if is_post && has_parameters(&["grant_type"]) && request.credentials("Bearer").is_none() {
        (Endpoint::Token, false)
    } else if is_post && has_parameters(&["token"]) && last_segment.starts_with("introspect") {
        (Endpoint::Introspection, false)
    } else if is_get && has_parameters(&["response_type", "client_id", "redirect_uri"]) {
        (Endpoint::Authorization, false)
    } else if is_get && is_key_set && request.find_presented_token().is_none() {
        (Endpoint::Keys, false)
    } else if TOKEN_INFO_SUFFIXES.iter().any(|suffix| path.ends_with(suffix)) {
        // An API for other kinds of token, such as a currency's, has these paths too.
        (Endpoint::TokenInfo, !is_issuer_path)
    } else if last_segment == "userinfo" {
        (Endpoint::Userinfo, !is_issuer_path)
    } else {
        return None;
    })
    .filter(|(endpoint, _)| !endpoint.validates_token() || request.find_presented_token().is_some())
}
