//! Table tests of response classification, from the bytes that a server sends.

use serde_json::json;

use super::{
    classify::{ResponseClass, classify_response, find_deciding_phrase},
    codec::McpCodec,
};
use crate::http::{HttpRequest, HttpResponse, RpcCodec};

const RESULT: &str = r#"{"id":1,"result":{"content":[]}}"#;

fn build_error(code: i64, message: &str) -> String {
    json!({"id": 1, "error": {"code": code, "message": message}}).to_string()
}

fn build_tool_result(text: &str, is_error: bool) -> String {
    json!({"id": 1, "result": {"isError": is_error, "content": [{"type": "text", "text": text}]}}).to_string()
}

fn build_response(method: &'static str, status: u16, body: &str) -> HttpResponse {
    let request = HttpRequest { rpc_method: Some(method), ..HttpRequest::get("http://127.0.0.1/mcp") };
    let rpc_response = McpCodec.parse_response(body, 1).unwrap_or_default();
    HttpResponse {
        status: Some(status),
        body: body.into(),
        rpc_response,
        ..HttpResponse::pending(request.into(), true)
    }
}

#[test]
fn classifies_responses_without_a_control() {
    let cases = [
        ("tools/list", 200, RESULT.into(), ResponseClass::Accepted),
        ("tools/list", 401, String::new(), ResponseClass::Rejected),
        ("tools/list", 401, RESULT.into(), ResponseClass::Rejected),
        ("tools/list", 302, String::new(), ResponseClass::Rejected),
        ("tools/list", 500, build_error(-32603, "Internal error"), ResponseClass::Rejected),
        ("tools/list", 429, String::new(), ResponseClass::Inconclusive),
        ("tools/list", 503, "Unauthorized".into(), ResponseClass::Inconclusive),
        ("tools/list", 200, build_error(-32000, "Rate limit exceeded"), ResponseClass::Inconclusive),
        ("tools/list", 400, build_error(-32022, "Unsupported protocol version"), ResponseClass::UnrelatedError),
        ("tools/list", 200, build_error(-32601, "Method not found"), ResponseClass::UnrelatedError),
        ("tools/call", 200, build_error(-32602, "Unknown tool"), ResponseClass::Accepted),
        ("tools/call", 200, build_tool_result("No such note", true), ResponseClass::Accepted),
        ("tools/call", 200, build_tool_result("Bad credentials", true), ResponseClass::Rejected),
        ("tools/call", 200, build_tool_result("Authenticated as ann", false), ResponseClass::Accepted),
    ];
    for (method, status, body, expected) in cases {
        assert_eq!(
            classify_response(&build_response(method, status, &body), None),
            expected,
            "{method} {status} {body}"
        );
    }
}

#[test]
fn detects_a_rejection_phrase_in_every_kind_of_body() {
    for (text, phrase) in [("Permission denied", "permission denied"), ("insufficient_scope", "insufficient scope")] {
        for body in [build_error(-32000, text), build_tool_result(text, true), build_tool_result(text, false)] {
            let response = build_response("tools/call", 200, &body);
            assert_eq!(find_deciding_phrase(&response), Some(phrase), "{body}");
            assert_eq!(classify_response(&response, None), ResponseClass::Rejected, "{body}");
        }
    }
    assert_eq!(find_deciding_phrase(&build_response("tools/call", 403, "Permission denied")), None);
}

#[test]
fn classifies_an_error_by_comparison_with_the_control() {
    let control = build_response("tools/call", 200, &build_tool_result("Note 17 not found", true));
    let cases = [
        (200, build_tool_result("Note 42 not found", true), ResponseClass::Accepted),
        (200, RESULT.into(), ResponseClass::Accepted),
        (200, build_tool_result("Nope", true), ResponseClass::Rejected),
        (400, build_tool_result("Note 17 not found", true), ResponseClass::Rejected),
        (504, String::new(), ResponseClass::Inconclusive),
    ];
    for (status, body, expected) in cases {
        assert_eq!(classify_response(&build_response("tools/call", status, &body), Some(&control)), expected, "{body}");
    }
}
