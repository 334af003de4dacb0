//! Checks that a request without a valid token gets 401 and a challenge that lets the client start authorization.

pub mod cors;
pub mod header;
pub mod status;

list_checks! {
    "challenge.anonymous" => status::check_anonymous;
    "challenge.bad-token" => status::check_bad_token;
    "challenge.get-and-delete" => status::check_get_and_delete;
    "challenge.malformed-credentials" => status::check_malformed_credentials;
    "challenge.header" => header::check_header;
    "challenge.bearer" => header::check_bearer;
    "challenge.grammar" => header::check_grammar;
    "challenge.characters" => header::check_characters;
    "challenge.pointer" => header::check_pointer;
    "challenge.pointer-works" => header::check_pointer_works;
    "challenge.no-error-when-anonymous" => header::check_no_error_when_anonymous;
    "challenge.invalid-token-error" => header::check_invalid_token_error;
    "challenge.scope" => header::check_scope;
    "challenge.cors-exposed" => cors::check_cors_exposed;
    "challenge.cors-preflight" => cors::check_cors_preflight;
}
