//! An OAuth error, as JSON for a client or as a page for the user.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use serde_json::json;

/// The error code and its description.
#[derive(Clone, Copy)]
pub struct OAuthError(pub &'static str, pub &'static str);

pub const INVALID_CLIENT: &str = "invalid_client";
pub const INVALID_GRANT: &str = "invalid_grant";
pub const INVALID_REQUEST: &str = "invalid_request";

impl OAuthError {
    pub fn fail_unless(self, condition: bool) -> Result<(), Self> {
        if condition { Ok(()) } else { Err(self) }
    }

    pub fn into_error_page(self) -> Response {
        let page = format!("<!doctype html><title>Cannot sign in</title><p>{}: {}</p>", self.0, self.1);
        (StatusCode::BAD_REQUEST, [(header::X_FRAME_OPTIONS, "DENY")], Html(page)).into_response()
    }
}

impl IntoResponse for OAuthError {
    fn into_response(self) -> Response {
        let body = Json(json!({ "error": self.0, "error_description": self.1 }));
        if self.0 == INVALID_CLIENT {
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, r#"Basic realm="notes""#)], body).into_response()
        } else {
            (StatusCode::BAD_REQUEST, body).into_response()
        }
    }
}
