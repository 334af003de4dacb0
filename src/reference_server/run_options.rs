//! The `run` options that each behavior requires.

use serde_json::json;

use super::{
    auth::{claims, scopes},
    behaviors::{Behavior, BehaviorSet, TransportFault::PlainHttp, Variant},
    browser,
    mcp::{resource_uris, tool_names},
    metadata,
};

/// Returns the `run` options that describe a reference server with the `selected` behaviors.
pub fn build_run_options(selected: &[Behavior]) -> Vec<String> {
    let behaviors = BehaviorSet::new(selected);
    let mut options = vec![format!("--allowed-origin={}", browser::WEB_APP_ORIGIN)];
    if !behaviors.has_any([Variant::PlainJwt, Variant::Introspection]) {
        options.push("--rfc9068".into());
    }
    if !behaviors.has(Variant::NoScopes) {
        options.push(format!("--tool-scope={}={}", tool_names::SCOPED, scopes::EXPORT.join(" ")));
        options.push(format!("--scope-implies={}={} {}", scopes::ADMIN, scopes::BASIC, scopes::EXPORT.join(" ")));
    }
    if behaviors.has(PlainHttp) {
        options.push(format!("--resource={}", metadata::PLAIN_HTTP_URL));
    }
    let variant_options = [
        (Variant::OpaqueTokens, "--opaque-tokens".into()),
        (Variant::EcdsaTokens, "--algorithm=ES256".into()),
        (Variant::EddsaTokens, "--algorithm=EdDSA".into()),
        (Variant::ScpClaim, "--scope-claim=scp".into()),
        (Variant::ScpArray, "--scope-claim=scp-array".into()),
        (Variant::TokenInfo, "--provider=gitlab".into()),
        (Variant::PermissionsClaim, "--provider=auth0".into()),
        (Variant::DeclaredPermissionsClaim, format!("--claim=permissions={}", json!(scopes::list_basic_and_export()))),
        (Variant::TokenUseClaim, "--provider=cognito".into()),
        (Variant::DeclaredTokenUseClaim, "--claim=token_use=access".into()),
        (Variant::IssuerWithPath, "--issuer-path=/realms/notes".into()),
        (Variant::TenantClaim, format!("--claim=tenant={}", claims::TENANT)),
        (Variant::UrnAudience, format!("--audience={}", metadata::URN)),
        (Variant::DedicatedIssuer, "--dedicated-issuer".into()),
        (Variant::PublicTools, format!("--public={}", tool_names::PUBLIC)),
        (Variant::PublicTools, format!("--public={}", resource_uris::ABOUT_URI)),
    ];
    options
        .extend(variant_options.into_iter().filter(|(variant, _)| behaviors.has(*variant)).map(|(_, option)| option));
    options
}
