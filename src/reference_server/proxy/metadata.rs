//! The proxy's authorization server metadata (RFC 8414).

use std::sync::Arc;

use axum::{extract::State, http::header, response::IntoResponse};
use serde_json::{Value, json};

use super::{
    clients::AUTH_METHODS,
    paths::{
        AUTHORIZE_PATH, INTROSPECTION_PATH, JWKS_PATH, REGISTRATION_PATH, REVOCATION_PATH, TENANT_PATH, TOKEN_PATH,
    },
    scopes::SCOPES,
};
use crate::reference_server::{
    behaviors::{BehaviorSet, IssuerFault::*, ProxyVariant::*},
    server::ServerState,
};

pub fn get_metadata_path(behaviors: &BehaviorSet) -> String {
    let tenant = if behaviors.has(ProxyIssuerWithPath) { TENANT_PATH } else { "" };
    if behaviors.has(OidcMetadataOnly) {
        format!("{tenant}/.well-known/openid-configuration")
    } else {
        format!("/.well-known/oauth-authorization-server{tenant}")
    }
}

pub async fn serve_metadata(State(server): State<Arc<ServerState>>) -> impl IntoResponse {
    let media_type = if server.behaviors.has(IssuerMetadataAsText) { "text/plain" } else { "application/json" };
    ([(header::CONTENT_TYPE, media_type)], build_metadata(&server).to_string())
}

fn build_metadata(server: &ServerState) -> Value {
    let behaviors = &server.behaviors;
    let build_url = |endpoint_path| format!("{}{endpoint_path}", server.origin);
    let mut challenge_methods = vec![if behaviors.has(LowerCasePkceMethod) { "s256" } else { "S256" }];
    challenge_methods.extend(behaviors.has(PlainPkce).then_some("plain"));
    let mut grant_types = vec!["authorization_code"];
    grant_types.extend((!behaviors.has(NoRefreshTokens)).then_some("refresh_token"));

    grant_types.extend(behaviors.has(PasswordGrant).then_some("password"));
    let auth_methods = if behaviors.has(BasicOnly) { &AUTH_METHODS[..2] } else { &AUTH_METHODS };

    let mut metadata = json!({
        "issuer": server.get_issuer(),
        "authorization_endpoint": build_url(AUTHORIZE_PATH),
        "token_endpoint": build_url(TOKEN_PATH),
        "jwks_uri": build_url(JWKS_PATH),
        "scopes_supported": SCOPES,
        "grant_types_supported": grant_types,
        "token_endpoint_auth_methods_supported": auth_methods,
        "revocation_endpoint": build_url(REVOCATION_PATH),
    });
    let optional_fields = [
        (!behaviors.has(NoResponseTypes), "response_types_supported", json!(["code"])),
        (!behaviors.has(PkceUnadvertised), "code_challenge_methods_supported", json!(challenge_methods)),
        (!behaviors.has(DocumentsOnly), "registration_endpoint", json!(build_url(REGISTRATION_PATH))),
        (!behaviors.has(NoIntrospection), "introspection_endpoint", json!(build_url(INTROSPECTION_PATH))),
        (!behaviors.has(NoClientDocuments), "client_id_metadata_document_supported", json!(true)),
        (!behaviors.has_any([NoIss, IssUnadvertised]), "authorization_response_iss_parameter_supported", json!(true)),
        (behaviors.has(OidcMetadataOnly), "subject_types_supported", json!(["public"])),
        (behaviors.has(OidcMetadataOnly), "id_token_signing_alg_values_supported", json!(["RS256"])),
        (
            behaviors.has(InternalEndpoint),
            "device_authorization_endpoint",
            json!("http://notes.internal.invalid/device"),
        ),
    ];
    for (_, field, value) in optional_fields.into_iter().filter(|(is_present, ..)| *is_present) {
        metadata[field] = value;
    }
    metadata
}
