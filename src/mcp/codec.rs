//! Extracts the JSON-RPC response from a response body.

use serde_json::{Value, json};

use super::classify::starts_like_rejection;
use crate::{
    http::{JsonError, RPC_JSON_LIMIT, RpcCodec, RpcResponse, looks_like_json},
    text::truncate_text,
};

const MAX_MESSAGE_LENGTH: usize = 300;

pub struct McpCodec;

impl RpcCodec for McpCodec {
    fn parse_response(&self, text: &str, id: u64) -> Result<RpcResponse, JsonError> {
        if !looks_like_json(text) {
            return Ok(RpcResponse::None);
        }
        Ok(match RPC_JSON_LIMIT.parse(text)? {
            // A subscription has no result until it ends; its acknowledgment shows that it was accepted.
            message if message["method"] == "notifications/subscriptions/acknowledged" => RpcResponse::Result,
            Value::Array(batch) => {
                batch.iter().find(|message| message["id"] == id).map(classify_message).unwrap_or_default()
            }
            // An error about the whole request has no id.
            message if message["id"] == id || message["result"].is_null() => classify_message(&message),
            _ => RpcResponse::None,
        })
    }

    fn build_reply(&self, text: &str) -> Option<String> {
        let message = RPC_JSON_LIMIT.parse(text).ok()?;
        let (id, method) = (message.get("id")?, message["method"].as_str()?);
        let response = match method {
            "ping" => json!({"jsonrpc": "2.0", "id": id, "result": {}}),
            _ => json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}}),
        };
        Some(response.to_string())
    }
}

fn classify_message(message: &Value) -> RpcResponse {
    let text = |value: &Value| truncate_text(value.as_str().unwrap_or_default(), MAX_MESSAGE_LENGTH);
    let (result, error) = (&message["result"], &message["error"]);
    match error["code"].as_i64() {
        Some(code) => RpcResponse::Error { code, message: text(&error["message"]) },
        None if result["isError"] == true || is_rejection_text(&result["content"]) => {
            RpcResponse::ToolError(text(&result["content"][0]["text"]))
        }
        None if result.is_object() => RpcResponse::Result,
        None => RpcResponse::None,
    }
}

fn is_rejection_text(content: &Value) -> bool {
    let only_text = content[0]["text"].as_str().filter(|text| text.len() <= MAX_MESSAGE_LENGTH && content[1].is_null());
    only_text.is_some_and(starts_like_rejection)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, id: u64) -> RpcResponse {
        McpCodec.parse_response(text, id).unwrap_or_default()
    }

    #[test]
    fn ignores_messages_that_do_not_match_request_id() {
        assert_eq!(parse(r#"{"id":7,"result":{}}"#, 7), RpcResponse::Result);
        assert_eq!(parse(r#"[{"id":6,"error":{"code":1}},{"id":7,"result":{}}]"#, 7), RpcResponse::Result);
        for other in [
            r#"{"id":6,"result":{}}"#,
            r#"{"result":"ok"}"#,
            r#"{"error":"invalid_token"}"#,
            r#"{"method":"ping"}"#,
            "<html>",
        ] {
            assert_eq!(parse(other, 7), RpcResponse::None, "{other}");
        }
    }

    #[test]
    fn parses_rejection_text_as_tool_error() {
        let parse_result = |texts: &[&str]| {
            let content: Vec<_> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
            parse(&json!({"id": 7, "result": {"content": content}}).to_string(), 7)
        };
        for rejection in ["Error: Unauthorized", r#"{"error": "insufficient_scope"}"#, "You are not logged in."] {
            assert_eq!(parse_result(&[rejection]), RpcResponse::ToolError(rejection.into()));
        }
        let article = format!("Forbidden City: {}", "a palace. ".repeat(40));
        for data in [&["Authenticated as ann"][..], &[&article], &["Access denied", "and a second note"], &[]] {
            assert_eq!(parse_result(data), RpcResponse::Result, "{data:?}");
        }
    }

    #[test]
    fn parses_tool_errors_and_rpc_errors() {
        let tool_error = r#"{"id":7,"result":{"isError":true,"content":[{"text":"no"}]}}"#;
        assert_eq!(parse(tool_error, 7), RpcResponse::ToolError("no".into()));
        assert_eq!(parse(r#"{"id":null,"error":{"code":-32000}}"#, 7).error_code(), Some(-32000));
    }
}
