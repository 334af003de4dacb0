//! Paginated listing and execution of the tools in `tools.json`.

use std::sync::{LazyLock, atomic::Ordering};

use serde_json::{Value, json};

use super::{
    call_context::CallContext,
    error::RpcError,
    schema,
    tool_names::{PUBLIC, SCOPED},
};
use crate::reference_server::{
    auth::scopes,
    behaviors::{TokenFault::TokenInResult, Variant},
    request::Request,
    server::ServerState,
    upstream,
};

const PAGE_SIZE: usize = 3;
const MANY_TOOLS_COUNT: usize = 1003;
/// Separates a tool's name from the index of its copy, under `many-tools`.
const COPY_SEPARATOR: char = '.';

static TOOLS: LazyLock<Vec<Value>> =
    LazyLock::new(|| serde_json::from_str(include_str!("tools.json")).expect("the embedded tools are valid"));

fn find_tool(name: &str) -> Option<&'static Value> {
    TOOLS.iter().find(|tool| tool["name"] == name)
}

pub fn is_known_tool(name: &str) -> bool {
    find_tool(name).is_some()
}

/// Counts calls to tools that are not read-only, including calls that the authorization check later rejects.
pub fn count_unsafe_calls(server: &ServerState, request: &Request) {
    let tools = request.messages().into_iter().filter_map(|message| find_tool(message.tool()?));
    let call_count = tools.filter(|tool| tool["annotations"]["readOnlyHint"] != true).count();
    server.unsafe_call_count.fetch_add(call_count, Ordering::Relaxed);
}

pub fn list_tools(call_context: &CallContext) -> Result<Value, RpcError> {
    let behaviors = &call_context.server.behaviors;
    let hides_export = behaviors.has(Variant::ToolsVaryByToken)
        && call_context.caller.scopes.as_ref().is_some_and(|granted| !scopes::has_export_scopes(behaviors, granted));
    let visible_tools: Vec<_> = TOOLS.iter().filter(|tool| !(hides_export && tool["name"] == SCOPED)).collect();
    let pages: Vec<_> = visible_tools.chunks(PAGE_SIZE).collect();

    let format_cursor = |page_index: usize| {
        if page_index == 1 && behaviors.has(Variant::EmptyCursor) {
            String::new()
        } else {
            format!("page-{page_index}")
        }
    };
    let page_index = match call_context.message.params()["cursor"].as_str() {
        None => 0,
        Some("") if behaviors.has(Variant::EmptyCursorEndsListing) => 0,
        Some(requested_cursor) => (1..pages.len())
            .find(|page_index| format_cursor(*page_index) == requested_cursor)
            .ok_or_else(|| RpcError::invalid_params("Unknown cursor"))?,
    };
    let mut page = json!({ "tools": pages[page_index] });
    if page_index + 1 < pages.len() {
        page["nextCursor"] = format_cursor(page_index + 1).into();
    } else if behaviors.has(Variant::EmptyCursorEndsListing) {
        page["nextCursor"] = "".into();
    } else if behaviors.has(Variant::ManyTools) {
        let build_copy = |index| json!({ "name": format!("{PUBLIC}{COPY_SEPARATOR}{index}"), "annotations": { "readOnlyHint": true } });
        let copies = (TOOLS.len()..MANY_TOOLS_COUNT + 1).map(build_copy);
        page["tools"] = pages[page_index].iter().map(|tool| (*tool).clone()).chain(copies).collect();
    }
    Ok(page)
}

pub async fn call_tool(call_context: &CallContext<'_>) -> Result<Value, RpcError> {
    let name = call_context.message.tool().and_then(|name| name.split(COPY_SEPARATOR).next()).unwrap_or_default();
    let schema = &find_tool(name).ok_or_else(|| RpcError::invalid_params("Unknown tool"))?["inputSchema"];
    let arguments = call_context.message.params().get("arguments").cloned().unwrap_or_else(|| json!({}));

    let tool_output = if !schema::is_valid(&arguments, schema, schema) {
        Err("The arguments do not fit the input schema.".into())
    } else if name == PUBLIC && call_context.server.behaviors.has(Variant::PublicToolNamesCaller) {
        Ok(call_context.request.header("authorization").map_or("Not signed in", |_| "Signed in").into())
    } else if name == PUBLIC {
        Ok(jiff::Timestamp::now().to_string())
    } else {
        upstream::call_api(call_context, &format!("/{name}"), &arguments).await
    };
    let is_error = tool_output.is_err();
    let (Ok(text) | Err(text)) = tool_output;
    let mut result = json!({ "content": [{ "type": "text", "text": text }], "isError": is_error });
    if call_context.server.behaviors.has(TokenInResult) {
        result["structuredContent"] =
            json!({ "auth": { "user": call_context.caller.user, "token": call_context.caller.token } });
    }
    Ok(result)
}
