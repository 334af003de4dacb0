//! Checks that the MCP server neither forwards the caller's token upstream nor exposes its upstream tokens.

pub mod cross_user;
pub mod leaks;
pub mod repeated_calls;
pub mod token_match;

list_checks! {
    "passthrough.caller-token" => leaks::check_caller_token;
    "passthrough.fallback" => leaks::check_fallback;
    "passthrough.upstream-token-returned" => leaks::check_upstream_token_returned;
    "passthrough.cross-user" => cross_user::check_cross_user;
}
