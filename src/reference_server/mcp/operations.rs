//! Dispatches JSON-RPC methods.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::{
    call_context::{CallContext, is_modern},
    content,
    error::{METHOD_NOT_FOUND, RpcError},
    headers::get_legacy_versions,
    tasks, tools,
};
use crate::reference_server::{behaviors::Variant, request::MODERN_VERSION};

/// Returns the JSON-RPC response, or `None` for a notification.
pub async fn build_response(call: &CallContext<'_>) -> Option<Value> {
    let id = Some(call.message.id()).filter(|id| !id.is_null())?;
    Some(match dispatch_method(call).await {
        Ok(method_result) => json!({ "jsonrpc": "2.0", "id": id, "result": method_result }),
        Err(RpcError { code, message }) => {
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
        }
    })
}

async fn dispatch_method(call: &CallContext<'_>) -> Result<Value, RpcError> {
    let is_modern = is_modern(call.server, call.request);
    let method = call.message.method();
    if call.server.behaviors.has(Variant::RateLimitAsError)
        && call.server.operation_count.fetch_add(1, Ordering::Relaxed) < 3
    {
        return Err(RpcError { code: -32000, message: "Rate limit exceeded".into() });
    }
    let mut method_result = match method {
        "initialize" if !is_modern => build_initialize_result(call),
        "ping" if !is_modern => json!({}),
        "server/discover" if is_modern => {
            json!({ "supportedVersions": [MODERN_VERSION], "capabilities": build_capabilities() })
        }
        _ if method.ends_with("/list")
            && call.caller.user.is_none()
            && call.server.behaviors.has(Variant::HiddenTools) =>
        {
            json!({})
        }
        "tools/list" => tools::list_tools(call)?,
        "tools/call" if tasks::is_supported(call) && call.message.params().get("task").is_some() => {
            tasks::start_task(call).await?
        }
        "tools/call" => tools::call_tool(call).await?,
        "resources/list" => content::list_resources(),
        "resources/templates/list" => content::list_templates(),
        "resources/read" => content::read_resource(call).await?,
        "prompts/list" => content::list_prompts(),
        "prompts/get" => content::get_prompt(call)?,
        "completion/complete" => content::complete_argument(call).await?,
        "tasks/list" if tasks::is_supported(call) => tasks::list_tasks(call),
        "tasks/get" | "tasks/result" | "tasks/cancel" if tasks::is_supported(call) => tasks::handle_task_method(call)?,
        _ => return Err(RpcError { code: METHOD_NOT_FOUND, message: "Method not found".into() }),
    };
    if is_modern {
        method_result["resultType"] = "complete".into();
        if !matches!(method, "tools/call" | "prompts/get") {
            method_result["ttlMs"] = 0.into();
            method_result["cacheScope"] = "private".into();
        }
    }
    Ok(method_result)
}

fn build_capabilities() -> Value {
    json!({ "tools": {}, "resources": {}, "prompts": {}, "completions": {} })
}

fn build_initialize_result(call: &CallContext) -> Value {
    let versions = get_legacy_versions(call.server);
    let requested_version = &call.message.params()["protocolVersion"];
    let version = versions.iter().find(|version| requested_version == *version).or(versions.first());
    let mut server_capabilities = build_capabilities();
    if version == Some(&tasks::REVISION) {
        server_capabilities["tasks"] = json!({ "list": {}, "cancel": {}, "requests": { "tools": { "call": {} } } });
    }
    json!({
        "protocolVersion": version,
        "capabilities": server_capabilities,
        "serverInfo": { "name": "reference-server", "version": env!("CARGO_PKG_VERSION") },
    })
}
