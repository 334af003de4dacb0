//! One issuer's URL and profile, and the mapping from host and path to its endpoints.

use std::sync::Arc;

use serde_json::{Value, json};
use url::Url;

use crate::{
    mock::{
        address::{format_host, parse_base_url, parse_http_url},
        endpoint::{Endpoint, TOKEN_EXCHANGE_GRANT},
        error::MockError,
        provider::{
            profile::{EndpointDefinition, Profile},
            registry::get_generic_profile,
            template::{Variables, matches_pattern},
        },
    },
    model::Algorithm,
};

pub const METADATA_PATHS: [&str; 2] = ["/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"];
/// The `{tenant}` of an issuer URL that has no path.
const DEFAULT_TENANT: &str = "common";

/// The endpoint that a request is for.
#[derive(Clone)]
pub struct Route {
    pub issuer: Arc<IssuerRoutes>,
    pub endpoint: Endpoint,
    /// `None` for the metadata at its standard paths.
    pub definition: Option<&'static EndpointDefinition>,
}

/// Which of an issuer's locations to search.
#[derive(Clone, Copy, PartialEq)]
pub enum RouteSet {
    /// The metadata, the user's locations and the profile's.
    Specific,
    /// The generic profile's paths on the issuer's host.
    Fallback,
}

struct Location {
    host_pattern: String,
    path_pattern: String,
    definition: &'static EndpointDefinition,
    set: RouteSet,
    /// The URL for the metadata, if this location may be published.
    published_url: Option<String>,
}

pub struct IssuerRoutes {
    pub name: String,
    pub host: String,
    pub profile: &'static Profile,
    pub variables: Variables,
    /// The issuer's path, and the same path after a reverse proxy has stripped its prefix.
    base_paths: Vec<String>,
    locations: Vec<Location>,
}

impl IssuerRoutes {
    /// `custom_endpoints` holds the values of `--issuer-endpoint`.
    pub fn new(
        name: &str,
        profile: &'static Profile,
        custom_endpoints: &[(String, String)],
    ) -> Result<Self, MockError> {
        Self::build(name, None, profile, custom_endpoints)
    }

    /// An issuer on a port of the mock services. It serves the paths of `profile`, but publishes the generic ones.
    pub fn new_local(
        name: &str,
        issuer_path: &str,
        profile: &'static Profile,
        custom_endpoints: &[(String, String)],
    ) -> Result<Self, MockError> {
        Self::build(name, Some(issuer_path), profile, custom_endpoints)
    }

    fn build(
        name: &str,
        local_path: Option<&str>,
        profile: &'static Profile,
        custom_endpoints: &[(String, String)],
    ) -> Result<Self, MockError> {
        let url = parse_base_url("the issuer", name)?;
        let mut routes = IssuerRoutes {
            name: name.to_owned(),
            host: format_url_host(&url),
            profile,
            variables: build_url_variables(&url).with("issuer", name.trim_end_matches('/')),
            base_paths: [url.path()].into_iter().chain(local_path).map(normalize_path).collect(),
            locations: Vec::new(),
        };
        for (kind, location) in custom_endpoints {
            let (kind, url) = parse_custom_endpoint(&url, kind, location)?;
            let definition = routes.get_definition(kind).expect("the generic profile defines each custom endpoint");
            routes.add_location(url.as_str(), definition, RouteSet::Specific, true);
        }
        for (profile, set) in [(profile, RouteSet::Specific), (get_generic_profile(), RouteSet::Fallback)] {
            for definition in &profile.endpoints {
                // The generic revocation endpoint is not published, because the real issuer may have none.
                let is_published = match set {
                    RouteSet::Specific => local_path.is_none() && !std::ptr::eq(profile, get_generic_profile()),
                    RouteSet::Fallback => definition.kind != Endpoint::Revocation,
                };
                definition
                    .urls
                    .iter()
                    .for_each(|template| routes.add_location(template, definition, set, is_published));
            }
        }
        Ok(routes)
    }

    fn add_location(
        &mut self,
        template: &str,
        definition: &'static EndpointDefinition,
        set: RouteSet,
        is_published: bool,
    ) {
        let text = self.variables.render_text(template).unwrap_or_default();
        let (host_pattern, paths, url) = match parse_http_url(&text) {
            Some(url) => (format_url_host(&url), vec![url.path().to_owned()], text),
            None => {
                // Entra ID's endpoints are siblings of the issuer's last path segment, not children of it.
                let roots = self.base_paths.iter().flat_map(|path| [path, path.trim_end_matches("/v2.0")]);
                let mut paths: Vec<_> = roots.chain([""]).map(|root| format!("{root}{text}")).collect();
                paths.dedup();
                (self.host.clone(), paths, format!("{}{text}", self.name.trim_end_matches('/')))
            }
        };
        self.locations.extend(paths.iter().map(|path| Location {
            host_pattern: host_pattern.clone(),
            path_pattern: normalize_path(path),
            definition,
            set,
            published_url: is_published.then(|| url.clone()),
        }));
    }

    /// The profile's first definition of `kind` that is not an ordinary API, or else the generic one.
    pub fn get_definition(&self, kind: Endpoint) -> Option<&'static EndpointDefinition> {
        let own = self.profile.find_definition(kind).filter(|definition| !definition.is_api);
        own.or(get_generic_profile().find_definition(kind))
    }

    /// Whether `name` is this issuer's URL, with or without a trailing slash.
    pub fn has_name(&self, name: &str) -> bool {
        self.name.trim_end_matches('/') == name.trim_end_matches('/')
    }

    /// Whether `host` belongs to this issuer or to its provider.
    pub fn has_host(&self, host: &str) -> bool {
        self.list_host_patterns().any(|pattern| matches_pattern(pattern, host))
    }

    pub fn list_host_patterns(&self) -> impl Iterator<Item = &String> {
        self.locations.iter().map(|location| &location.host_pattern).chain(&self.profile.hosts)
    }

    /// Returns the published URL of `endpoint`, or an empty string if there is none.
    pub fn get_url(&self, endpoint: Endpoint) -> String {
        let mut locations = self.locations.iter().filter(|location| location.definition.kind == endpoint);
        locations.find_map(|location| location.published_url.clone()).unwrap_or_default()
    }

    /// `host` is `None` for a request to a port of the mock services, which serves the paths of every host.
    pub fn find_route(self: &Arc<Self>, set: RouteSet, host: Option<&str>, path: &str) -> Option<Route> {
        let path = normalize_path(path);
        let is_metadata = |base_path: &String| {
            let mut remainders =
                METADATA_PATHS.iter().flat_map(|known| [path.strip_prefix(known), path.strip_suffix(known)]);
            remainders.any(|remainder| remainder == Some(base_path))
        };
        if host.is_none_or(|host| host == self.host) && self.base_paths.iter().any(is_metadata) {
            return Some(Route { issuer: self.clone(), endpoint: Endpoint::Metadata, definition: None });
        }
        let Location { definition, .. } = self.locations.iter().find(|location| {
            location.set == set
                && host.is_none_or(|host| matches_pattern(&location.host_pattern, host))
                && matches_pattern(&location.path_pattern, &path)
        })?;
        Some(Route { issuer: self.clone(), endpoint: definition.kind, definition: Some(definition) })
    }

    pub fn find_local_route(self: &Arc<Self>, path: &str) -> Option<Route> {
        [RouteSet::Specific, RouteSet::Fallback].into_iter().find_map(|set| self.find_route(set, None, path))
    }

    /// One document for both RFC 8414 and OpenID Connect discovery.
    pub fn build_metadata(&self, algorithm: Algorithm) -> Value {
        let mut metadata = json!({
            "issuer": self.name,
            "jwks_uri": self.get_url(Endpoint::Keys),
            "authorization_endpoint": self.get_url(Endpoint::Authorization),
            "token_endpoint": self.get_url(Endpoint::Token),
            "introspection_endpoint": self.get_url(Endpoint::Introspection),
            "registration_endpoint": self.get_url(Endpoint::Registration),
            "userinfo_endpoint": self.get_url(Endpoint::Userinfo),
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials", TOKEN_EXCHANGE_GRANT],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post", "none"],
            "introspection_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"],
            "authorization_response_iss_parameter_supported": true,
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": [algorithm],
        });
        if let Some(url) = Some(self.get_url(Endpoint::Revocation)).filter(|url| !url.is_empty()) {
            metadata["revocation_endpoint"] = url.into();
        }
        metadata
    }
}

/// Returns `{origin}`, and `{tenant}`, which is the first path segment of `url`.
pub fn build_url_variables(url: &Url) -> Variables {
    let tenant = url.path().split('/').find(|segment| !segment.is_empty()).unwrap_or(DEFAULT_TENANT);
    Variables::default().with("origin", url.origin().ascii_serialization()).with("tenant", tenant)
}

/// Returns the issuer URL of a provider that has only one, or whose default tenant accepts any user.
pub fn get_default_issuer(profile: &Profile) -> Option<String> {
    Variables::default().with("tenant", DEFAULT_TENANT).render_text(profile.default_issuer.as_ref()?)
}

fn parse_custom_endpoint(issuer: &Url, name: &str, location: &str) -> Result<(Endpoint, Url), MockError> {
    use Endpoint::{Authorization, Introspection, Keys, Token, TokenInfo, Userinfo};
    let endpoint = [Keys, Token, Introspection, Authorization, Userinfo, TokenInfo]
        .into_iter()
        .find(|kind| kind.to_string() == name);
    let reason = "expected keys, token, introspection, authorization, userinfo or token-info";
    let endpoint = endpoint.ok_or_else(|| MockError::invalid_setting("--issuer-endpoint", name, reason))?;
    let url = if location.starts_with('/') { issuer.join(location).ok() } else { parse_http_url(location) };
    let reason = "expected a path that starts with /, or an http or https URL";
    Ok((endpoint, url.ok_or_else(|| MockError::invalid_setting("--issuer-endpoint", location, reason))?))
}

pub fn format_url_host(url: &Url) -> String {
    format_host(url.host_str().unwrap_or_default(), url.port())
}

/// Removes doubled and trailing slashes, which result from appending a path to an issuer that ends in a slash.
pub fn normalize_path(path: &str) -> String {
    path.split('/').filter(|segment| !segment.is_empty()).flat_map(|segment| ["/", segment]).collect()
}

#[cfg(test)]
mod tests {
    use super::{Endpoint::*, *};

    fn find_endpoint(routes: &Arc<IssuerRoutes>, host: &str, path: &str) -> Option<Endpoint> {
        routes.find_route(RouteSet::Specific, Some(host), path).map(|route| route.endpoint)
    }

    #[test]
    fn generic_profile_serves_provider_specific_paths() {
        for (base_path, path, expected) in [
            ("/", "//.well-known/openid-configuration", Some(Metadata)),
            ("/t/x/", "/.well-known/oauth-authorization-server/t/x", Some(Metadata)),
            ("/t/x", "/t/x/.well-known/openid-configuration", Some(Metadata)),
            ("/t/x", "/.well-known/openid-configuration", None),
            ("/oauth2/default", "/oauth2/default/v1/keys", Some(Keys)),
            ("/realms/r", "/realms/r/protocol/openid-connect/token/introspect", Some(Introspection)),
            ("/tenant/v2.0", "/tenant/discovery/v2.0/keys", Some(Keys)),
            ("/tenant/v2.0", "/tenant/oauth2/v2.0/token", Some(Token)),
            ("/pool", "/pool/.well-known/jwks.json", Some(Keys)),
            ("/user_management/c", "/sso/jwks/c", Some(Keys)),
            ("/auth/v1", "/auth/v1/user", Some(Userinfo)),
            ("/auth/v1", "/rest/v1/token", None),
            ("", "/api/v2/users", None),
        ] {
            let name = format!("https://id.invalid{base_path}");
            let routes = Arc::new(IssuerRoutes::new(&name, get_generic_profile(), &[]).unwrap());
            assert_eq!(find_endpoint(&routes, "id.invalid", path), expected, "{base_path} {path}");
            assert_eq!(find_endpoint(&routes, "api.invalid", path), None);
        }
    }

    #[test]
    fn custom_endpoint_locations_override_defaults() {
        let custom_endpoints = [("keys", "https://keys.invalid:8443/certs"), ("token", "/t")]
            .map(|(name, location)| (name.into(), location.into()));
        let build_routes = |endpoints| IssuerRoutes::new("https://id.invalid/x", get_generic_profile(), endpoints);
        let routes = Arc::new(build_routes(&custom_endpoints).unwrap());
        assert_eq!(find_endpoint(&routes, "keys.invalid:8443", "/certs"), Some(Keys));
        assert_eq!(find_endpoint(&routes, "id.invalid", "/certs"), None);
        assert_eq!(routes.get_url(Token), "https://id.invalid/t");
        assert!(IssuerRoutes::new("https://id.invalid", routes.profile, &[("jwks".into(), "/k".into())]).is_err());
    }
}
