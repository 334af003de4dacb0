//! Checks that the MCP server enforces scopes, and that its rejections name the required scopes.

pub mod declared;
pub mod enforcement;
pub mod insufficient_scope;

list_checks! {
    "scope.none" => enforcement::check_none;
    "scope.other" => enforcement::check_other;
    "scope.look-alike" => enforcement::check_look_alike;
    "scope.per-tool" => declared::check_per_tool;
    "scope.hierarchy" => declared::check_hierarchy;
    "scope.status" => insufficient_scope::check_status;
    "scope.error" => insufficient_scope::check_error;
    "scope.names-scope" => insufficient_scope::check_names_scope;
    "scope.pointer" => insufficient_scope::check_pointer;
    "scope.step-up" => insufficient_scope::check_step_up;
    "scope.one-challenge" => insufficient_scope::check_one_challenge;
}
