//! The protected resource metadata: its location, its content, and the resource and audience identifiers.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use super::{
    auth::scopes,
    behaviors::{BehaviorSet, ChallengeFault::*, MetadataFault::*, TransportFault::PlainHttp, Variant},
    request::Request,
    server::{ENDPOINT, ServerState, get_endpoint_query},
};

pub const URN: &str = "urn:example:notes";
pub const PLAIN_HTTP_URL: &str = "http://notes.invalid/mcp";
pub const NOT_FOUND_PATH: &str = "/gone/resource-metadata";

const WELL_KNOWN_ROOT_PATH: &str = "/.well-known/oauth-protected-resource";
pub const WELL_KNOWN_ENDPOINT_PATH: &str = "/.well-known/oauth-protected-resource/mcp";
const MOUNTED_PATH: &str = "/mcp/.well-known/oauth-protected-resource";
pub const CUSTOM_PATH: &str = "/docs/resource.json";
pub const ISSUER_METADATA_PATH: &str = "/.well-known/oauth-authorization-server";
pub const SECOND_ISSUER_PATH: &str = "/partner";

pub fn get_metadata_path(behaviors: &BehaviorSet) -> &'static str {
    if behaviors.has_any([Variant::RootMetadata, Variant::RootMetadataNamesEndpoint]) {
        WELL_KNOWN_ROOT_PATH
    } else if behaviors.has(Variant::PointerOnly) || behaviors.has(StaleWellKnown) {
        CUSTOM_PATH
    } else if behaviors.has(MetadataUnderMountPath) {
        MOUNTED_PATH
    } else {
        WELL_KNOWN_ENDPOINT_PATH
    }
}

/// Returns the challenge's `resource_metadata` URL, or `None` under `no-pointer`.
pub fn get_metadata_url(server: &ServerState, request: &Request) -> Option<String> {
    let behaviors = &server.behaviors;
    let origin = if behaviors.has(RelativePointer) {
        String::new()
    } else if behaviors.has(Variant::PointerToOtherHost) {
        server.origin.replace("127.0.0.1", "localhost")
    } else {
        get_public_origin(server, request)
    };
    let path = behaviors
        .select_value([(DeadPointer, NOT_FOUND_PATH), (PointerToIssuerMetadata, ISSUER_METADATA_PATH)])
        .unwrap_or(get_metadata_path(behaviors));
    (!behaviors.has(Variant::NoPointer)).then(|| format!("{origin}{path}"))
}

fn get_public_origin(server: &ServerState, request: &Request) -> String {
    let forwarded_host = request.header("x-forwarded-host").filter(|_| server.behaviors.has(UrlsFromForwardedHost));
    forwarded_host.map_or_else(|| server.origin.clone(), |host| format!("http://{host}"))
}

/// Returns the metadata's `resource` value.
fn get_resource(server: &ServerState, origin: &str) -> String {
    let behaviors = &server.behaviors;
    let url = format!("{origin}{ENDPOINT}{}", get_endpoint_query(&server.behaviors));
    let faulty_resource = behaviors.select_value([
        (RelativeResource, ENDPOINT.into()),
        (InternalResource, format!("http://notes.internal.invalid:8080{ENDPOINT}")),
        (ResourceFragment, format!("{url}#notes")),
        (ResourceQuery, format!("{url}?version=2")),
        (ResourceTrailingSlash, format!("{url}/")),
        (OriginTrailingSlash, format!("{origin}/")),
        (UpperCaseResource, url.replacen("http", "HTTP", 1)),
        (OtherMountResource, format!("{origin}/billing")),
        (OriginAsResource, origin.into()),
    ]);
    match faulty_resource {
        Some(resource_uri) => resource_uri,
        None if behaviors.has(PlainHttp) => PLAIN_HTTP_URL.into(),
        None if behaviors.has(Variant::RootMetadata) => origin.into(),
        None => url,
    }
}

/// Returns the `aud` value that the server expects.
pub fn get_audience(server: &ServerState) -> String {
    if server.behaviors.has(Variant::UrnAudience) {
        URN.into()
    } else if server.behaviors.has_any([AudienceDiffersFromResource, RelativeResource]) {
        server.url.clone()
    } else {
        get_resource(server, &server.origin)
    }
}

pub fn build_resource_metadata(server: &ServerState, request: &Request) -> Value {
    let behaviors = &server.behaviors;
    let issuers = get_listed_issuers(server);
    let scopes = get_supported_scopes(behaviors);
    let mut metadata = json!({
        "resource": get_resource(server, &get_public_origin(server, request)),
        "resource_name": "Example notes",
        "authorization_servers": issuers,
        "scopes_supported": scopes,
        "bearer_methods_supported": ["header"],
        "resource_signing_alg_values_supported": ["ES256"],
    });

    let replaced_fields = [
        (behaviors.has(EmptyAuthorizationServers), "authorization_servers", json!([])),
        (behaviors.has(AuthorizationServersAsString), "authorization_servers", json!(issuers.first())),
        (behaviors.has(AuthorizationServersAsObjects), "authorization_servers", json!([{ "issuer": issuers.first() }])),
        (behaviors.has(ScopesAsString), "scopes_supported", json!(scopes.join(" "))),
        (behaviors.has(NullMembers), "resource_documentation", Value::Null),
        (behaviors.has(EmptyLists), "authorization_details_types_supported", json!([])),
        (behaviors.has(SigningAlgorithmNone), "resource_signing_alg_values_supported", json!(["ES256", "none"])),
        (
            behaviors.has(UnsignedSignedMetadata),
            "signed_metadata",
            json!(build_unsigned_jwt(&json!({ "iss": server.origin }))),
        ),
        (behaviors.has(AdvertisesQueryTokens), "bearer_methods_supported", json!(["header", "query"])),
        (
            behaviors.has(StaleWellKnown) && request.uri.path() == WELL_KNOWN_ENDPOINT_PATH,
            "resource",
            json!(format!("{}/v1", server.origin)),
        ),
        (behaviors.has(Variant::FormToken), "bearer_methods_supported", json!(["header", "body"])),
        (behaviors.has(Variant::DpopOnly), "dpop_bound_access_tokens_required", json!(true)),
        (behaviors.has(Variant::UnusualMetadata), "x_vendor", json!({ "plan": null, "regions": [] })),
    ];
    for (_, field, value) in replaced_fields.into_iter().filter(|(is_enabled, ..)| *is_enabled) {
        metadata[field] = value;
    }

    let omitted_fields = [
        (behaviors.has(NoResource), "resource"),
        (behaviors.has(NoResourceName), "resource_name"),
        (behaviors.has(NoAuthorizationServers), "authorization_servers"),
        (behaviors.has_any([Variant::NoScopes, Variant::ScopesOnlyIn403]), "scopes_supported"),
        (behaviors.has(Variant::UnusualMetadata), "bearer_methods_supported"),
    ];
    if let Some(fields) = metadata.as_object_mut() {
        fields.retain(|field, _| !omitted_fields.contains(&(true, field)));
    }
    metadata
}

fn get_listed_issuers(server: &ServerState) -> Vec<String> {
    let ServerState { behaviors, config, origin, .. } = server;
    let faulty_issuer = behaviors.select_value([
        (DeadIssuer, format!("{origin}/old-issuer")),
        (TokenEndpointAsIssuer, config.token_url.clone()),
        (IssuerTrailingSlash, format!("{}/", server.get_issuer())),
    ]);
    let mut issuers = vec![faulty_issuer.unwrap_or_else(|| server.get_issuer())];
    issuers.extend(behaviors.has(Variant::SeveralIssuers).then(|| format!("{origin}{SECOND_ISSUER_PATH}")));
    issuers
}

fn get_supported_scopes(behaviors: &BehaviorSet) -> Vec<&'static str> {
    if behaviors.has(Variant::UnlistedScopes) {
        return vec!["profile"];
    }
    let mut supported = scopes::list_basic_and_export();
    supported.extend(behaviors.has(Variant::CatchAllScope).then_some(scopes::WILDCARD));
    supported.extend(behaviors.has(OfflineAccess).then_some("offline_access"));
    supported
}

fn build_unsigned_jwt(claims: &Value) -> String {
    format!("{}.{}.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#), URL_SAFE_NO_PAD.encode(claims.to_string()))
}
