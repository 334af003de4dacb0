//! Checks of the authorization servers listed in the protected resource metadata, except the mock issuer.

pub mod client_metadata;
pub mod codes;
pub mod metadata;
pub mod pages;
pub mod redirects;
pub mod refresh;
pub mod registration;
pub mod resource;
pub mod responses;
pub mod token_requests;
pub mod tokens;

list_checks! {
    "authorization-server.rfc8414" => metadata::check_rfc8414;
    "authorization-server.members" => metadata::check_members;
    "authorization-server.https" => metadata::check_https;
    "authorization-server.s256-advertised" => metadata::check_s256_advertised;
    "authorization-server.registration-offered" => metadata::check_registration_offered;
    "authorization-server.documents-offered" => metadata::check_documents_offered;
    "authorization-server.registration-reply" => registration::check_registration_reply;
    "authorization-server.unsafe-redirect" => registration::check_unsafe_redirect;
    "authorization-server.code-flow" => codes::check_code_flow;
    "authorization-server.pkce-required" => codes::check_pkce_required;
    "authorization-server.pkce-verified" => codes::check_pkce_verified;
    "authorization-server.code-once" => codes::check_code_once;
    "authorization-server.code-client" => codes::check_code_client;
    "authorization-server.replay-revokes" => codes::check_replay_revokes;
    "authorization-server.redirect-exact" => redirects::check_redirect_exact;
    "authorization-server.redirect-on-error" => redirects::check_redirect_on_error;
    "authorization-server.redirect-unknown-client" => redirects::check_redirect_unknown_client;
    "authorization-server.loopback-port" => redirects::check_loopback_port;
    "authorization-server.state" => responses::check_state;
    "authorization-server.iss-sent" => responses::check_iss_sent;
    "authorization-server.iss-consistent" => responses::check_iss_consistent;
    "authorization-server.document-checked" => client_metadata::check_document_checked;
    "authorization-server.document-host-shown" => client_metadata::check_document_host_shown;
    "authorization-server.resource" => resource::check_resource;
    "authorization-server.resource-case" => resource::check_resource_case;
    "authorization-server.token-reply" => tokens::check_token_reply;
    "authorization-server.token-errors" => tokens::check_token_errors;
    "authorization-server.token-lifetime" => tokens::check_token_lifetime;
    "authorization-server.refresh-rotation" => refresh::check_refresh_rotation;
    "authorization-server.refresh-bound" => refresh::check_refresh_bound;
    "authorization-server.browser-safety" => pages::check_browser_safety;
    "authorization-server.token-profile" => tokens::check_token_profile;
    "authorization-server.introspection" => tokens::check_introspection;
}
