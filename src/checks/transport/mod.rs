//! Checks that every route to the MCP server's operations is protected, and that sessions do not bypass authorization.

pub mod anonymous;
pub mod bypass;
pub mod legacy_sse;
pub mod origin;
pub mod protocol;
pub mod session;
pub mod session_id;
pub mod side_effects;
pub mod task;
pub mod tls;

list_checks! {
    "transport.https" => tls::check_https;
    "transport.certificate" => tls::check_certificate;
    "transport.open-listings" => anonymous::check_open_listings;
    "transport.anonymous-calls" => anonymous::check_anonymous_calls;
    "transport.session-is-no-credential" => anonymous::check_session_is_no_credential;
    "transport.session-methods" => session::check_session_methods;
    "transport.session-owner" => session::check_session_owner;
    "transport.session-survives-refresh" => session::check_session_survives_refresh;
    "transport.session-ended" => session::check_session_ended;
    "transport.session-id-random" => session_id::check_session_id_random;
    "transport.session-id-characters" => session_id::check_session_id_characters;
    "transport.task-owner" => task::check_task_owner;
    "transport.origin" => origin::check_origin;
    "transport.origin-status" => origin::check_origin_status;
    "transport.protocol-version" => protocol::check_protocol_version;
    "transport.mirrored-headers" => protocol::check_mirrored_headers;
    "transport.refusal-has-no-effect" => side_effects::check_refusal_has_no_effect;
    "transport.query-token" => bypass::check_query_token;
    "transport.path-variants" => bypass::check_path_variants;
    "transport.well-known-bypass" => bypass::check_well_known_bypass;
    "transport.batch" => bypass::check_batch;
    "transport.local-caller" => bypass::check_local_caller;
    "transport.header-disagreement" => bypass::check_header_disagreement;
    "transport.legacy-sse" => legacy_sse::check_legacy_sse;
}
