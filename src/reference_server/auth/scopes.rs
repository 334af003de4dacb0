//! The scopes that each operation requires, and their enforcement.

use serde_json::Value;

use super::error::AuthError;
use crate::reference_server::{
    behaviors::{BehaviorSet, ScopeFault::*, Variant},
    mcp::tool_names,
    request::Request,
    server::ServerState,
};

/// Required for every request.
pub const BASIC: &str = "notes:read";
/// The export tool requires both of these in addition to `BASIC`.
pub const EXPORT: [&str; 2] = ["notes:export", "notes:history"];
/// Implies all other scopes.
pub const ADMIN: &str = "notes:admin";
pub const WILDCARD: &str = "*";

pub fn list_basic_and_export() -> Vec<&'static str> {
    [&[BASIC][..], &EXPORT].concat()
}

pub fn get_granted_scopes(server: &ServerState, claims: &Value) -> Vec<String> {
    let claim = server.behaviors.select_value([
        (Variant::ScpClaim, "scp"),
        (Variant::ScpArray, "scp"),
        (Variant::PermissionsClaim, "permissions"),
        (Variant::DeclaredPermissionsClaim, "permissions"),
    ]);
    match &claims[claim.unwrap_or("scope")] {
        Value::String(list) => list.split_whitespace().map(String::from).collect(),
        Value::Array(list) => list.iter().filter_map(Value::as_str).map(String::from).collect(),
        _ => Vec::new(),
    }
}

pub fn validate_scopes(server: &ServerState, request: &Request, granted_scopes: &[String]) -> Result<(), AuthError> {
    let behaviors = &server.behaviors;
    let is_exempt = behaviors.has(Variant::ScopelessTool) && request.message().tool() == Some(tool_names::PUBLIC);
    if is_exempt
        || behaviors.has(Variant::NoScopes)
        || behaviors.is_any_triggered([(NoScopeCheck, true), (ScopeOptional, granted_scopes.is_empty())])
    {
        return Ok(());
    }
    let mut required_scopes = Vec::new();
    if !behaviors.is_any_triggered([
        (NoScopeCheckInSession, request.session_id().is_some()),
        (AnyScopeAccepted, !granted_scopes.is_empty()),
    ]) {
        required_scopes.push(BASIC);
    }
    let calls_export_tool = request.messages().iter().any(|message| message.tool() == Some(tool_names::SCOPED));
    if calls_export_tool && !has_export_scopes(behaviors, granted_scopes) {
        required_scopes.extend(EXPORT);
    }

    let missing_scopes: Vec<_> =
        required_scopes.iter().copied().filter(|scope| !has_scope(behaviors, granted_scopes, scope)).collect();
    let Some(&first_missing) = missing_scopes.first() else { return Ok(()) };
    let incomplete_scopes =
        behaviors.select_value([(ScopeRefusalNamesTooLittle, vec![BASIC]), (ScopesOneByOne, vec![first_missing])]);
    Err(AuthError::InsufficientScope(incomplete_scopes.unwrap_or(if behaviors.has(Variant::OnlyMissingScopes) {
        missing_scopes
    } else {
        required_scopes
    })))
}

pub fn has_export_scopes(behaviors: &BehaviorSet, granted_scopes: &[String]) -> bool {
    let granted_count = EXPORT.iter().filter(|scope| has_scope(behaviors, granted_scopes, scope)).count();
    granted_count == EXPORT.len()
        || behaviors.is_any_triggered([(NoToolScopes, true), (AnyToolScope, granted_count > 0)])
}

fn has_scope(behaviors: &BehaviorSet, granted_scopes: &[String], required_scope: &str) -> bool {
    granted_scopes.iter().any(|scope| {
        scope == required_scope
            || (scope == ADMIN && !behaviors.has(NoScopeHierarchy))
            || (scope == WILDCARD && behaviors.has(Variant::CatchAllScope))
            || (scope.starts_with(required_scope) && required_scope != BASIC && behaviors.has(ToolScopeByPrefix))
            || (scope.contains(required_scope) && behaviors.has(ScopeBySubstring))
    })
}
