//! Decides whether a response accepts or rejects its request.

use http::Method;

use crate::{
    http::{HttpResponse, RpcResponse},
    text::truncate_text,
};

/// Phrases that mark a rejection in an error message, and also at the start of a tool's ordinary result.
const REJECTION_PHRASES: [&str; 18] = [
    "unauthori",
    "unauthenticated",
    "not authori",
    "not authenticated",
    "not logged in",
    "not signed in",
    "authentication required",
    "authentication failed",
    "authorization required",
    "access denied",
    "permission denied",
    "forbidden",
    "insufficient scope",
    "insufficient permission",
    "missing scope",
    "missing required scope",
    "invalid token",
    "please log in",
];
/// Terms that mark a rejection only in an error message. A result may contain them, as in "Authenticated as ann".
const ERROR_ONLY_TERMS: [&str; 11] = [
    "authenticat",
    "authoriz",
    "access token",
    "missing token",
    "token expired",
    "bearer",
    "api key",
    "sign in",
    "log in",
    "credential",
    "insufficient",
];
/// How many characters of an ordinary result are searched.
const MAX_RESULT_PREFIX_LENGTH: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ResponseClass {
    /// The operation ran, or the response has the same error as the control.
    Accepted,
    /// The request was rejected, with any status.
    Rejected,
    /// Only without a control: an error unrelated to authorization, such as an unsupported protocol version.
    UnrelatedError,
    Inconclusive,
}

/// `control` is the response to the same request with a valid token. Comparison with it is more reliable than phrases.
pub fn classify_response(response: &HttpResponse, control: Option<&HttpResponse>) -> ResponseClass {
    let is_server_error = matches!(response.status, Some(500..));
    match control {
        _ if response.has_result() => ResponseClass::Accepted,
        _ if response.is_inconclusive() => ResponseClass::Inconclusive,
        Some(control) if is_same_error(response, control) => ResponseClass::Accepted,
        Some(_) => ResponseClass::Rejected,
        None if reached_handler(response) && response.request.rpc_method == Some("tools/call") => {
            ResponseClass::Accepted
        }
        None if is_rejection(response) || response.rpc_response == RpcResponse::None || is_server_error => {
            ResponseClass::Rejected
        }
        None => ResponseClass::UnrelatedError,
    }
}

/// Whether `response` rejects the caller, by its status or by a phrase in its error message.
pub fn is_rejection(response: &HttpResponse) -> bool {
    (!response.is_inconclusive() && has_rejection_status(response)) || find_deciding_phrase(response).is_some()
}

fn has_rejection_status(response: &HttpResponse) -> bool {
    matches!(response.status, Some(401 | 403)) || response.is_redirect()
}

/// Returns the phrase that makes `response` a rejection although its status does not.
pub fn find_deciding_phrase(response: &HttpResponse) -> Option<&'static str> {
    let error_message = match &response.rpc_response {
        _ if response.is_inconclusive() || has_rejection_status(response) => return None,
        RpcResponse::Result => return None,
        RpcResponse::None if response.media_type() == "text/html" => return None,
        rpc_response => rpc_response.get_error_message().unwrap_or(&response.body),
    };
    find_phrase(error_message, &REJECTION_PHRASES).or_else(|| find_phrase(error_message, &ERROR_ONLY_TERMS))
}

/// Whether `text`, a tool's result without `isError`, is a rejection.
pub fn starts_like_rejection(text: &str) -> bool {
    find_phrase(&truncate_text(text, MAX_RESULT_PREFIX_LENGTH), &REJECTION_PHRASES).is_some()
}

fn find_phrase(text: &str, phrases: &[&'static str]) -> Option<&'static str> {
    let text = text.to_lowercase().replace('_', " ");
    phrases.iter().copied().find(|phrase| text.contains(phrase))
}

/// Whether the request reached an MCP handler, even if the handler returned an error such as "unknown tool".
pub fn reached_handler(response: &HttpResponse) -> bool {
    let is_handler_response =
        response.is_success() || matches!(response.rpc_response.error_code(), Some(-32601 | -32602));
    !response.is_inconclusive()
        && !is_rejection(response)
        && response.rpc_response != RpcResponse::None
        && is_handler_response
}

/// Ignores words that contain digits, since timestamps and request ids differ between responses.
fn is_same_error(response: &HttpResponse, control: &HttpResponse) -> bool {
    let normalize_message = |response: &HttpResponse| {
        let words = response.rpc_response.get_error_message()?.split(|character: char| !character.is_alphanumeric());
        Some(words.filter(|word| !word.contains(|character: char| character.is_ascii_digit())).collect::<String>())
    };
    response.status == control.status
        && response.rpc_response.error_code() == control.rpc_response.error_code()
        && normalize_message(response).is_some()
        && normalize_message(response) == normalize_message(control)
}

/// Whether a GET opened a stream, or a DELETE ended a session.
pub fn was_executed(response: &HttpResponse) -> bool {
    let is_error = || is_rejection(response) || response.json().get("error").is_some();
    response.is_success() && (response.is_event_stream() || (response.request.method == Method::DELETE && !is_error()))
}
