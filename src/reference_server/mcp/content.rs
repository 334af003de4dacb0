//! Two resources, a resource template and a prompt.

use serde_json::{Value, json};

use super::{
    call_context::CallContext,
    error::RpcError,
    resource_uris::{ABOUT_URI, NOTE_URI_PREFIX, RECENT_URI},
};
use crate::reference_server::upstream;

const PROMPT_NAME: &str = "review_notes";

pub fn list_resources() -> Value {
    json!({ "resources": [{ "uri": ABOUT_URI, "name": "about" }, { "uri": RECENT_URI, "name": "recent" }] })
}

pub fn list_templates() -> Value {
    json!({ "resourceTemplates": [{ "uriTemplate": format!("{NOTE_URI_PREFIX}{{id}}"), "name": "note" }] })
}

pub async fn read_resource(call: &CallContext<'_>) -> Result<Value, RpcError> {
    let uri = call.message.target().unwrap_or_default();
    let text = match (uri, uri.strip_prefix(NOTE_URI_PREFIX)) {
        (ABOUT_URI, _) => Ok("A notes server that exists to be tested.".into()),
        (RECENT_URI, _) => upstream::call_api(call, "/recent", &json!({})).await,
        (_, Some(id)) => upstream::call_api(call, "/note", &json!({ "id": id })).await,
        _ => return Err(RpcError::invalid_params("Unknown resource")),
    };
    Ok(json!({ "contents": [{ "uri": uri, "mimeType": "text/plain", "text": text.map_err(RpcError::internal)? }] }))
}

pub fn list_prompts() -> Value {
    json!({ "prompts": [{ "name": PROMPT_NAME, "arguments": [{ "name": "topic", "required": true }] }] })
}

pub fn get_prompt(call: &CallContext) -> Result<Value, RpcError> {
    if call.message.target() != Some(PROMPT_NAME) {
        return Err(RpcError::invalid_params("Unknown prompt"));
    }
    let topic = call.message.params()["arguments"]["topic"].as_str();
    let text = format!("Review my notes on {}.", topic.ok_or_else(|| RpcError::invalid_params("topic is required"))?);
    Ok(json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text } }] }))
}

pub async fn complete_argument(call: &CallContext<'_>) -> Result<Value, RpcError> {
    if call.message.params()["ref"]["name"] != PROMPT_NAME {
        return Err(RpcError::invalid_params("Nothing to complete"));
    }
    let topic = upstream::call_api(call, "/topics", &json!({})).await.map_err(RpcError::internal)?;
    Ok(json!({ "completion": { "values": [topic] } }))
}
