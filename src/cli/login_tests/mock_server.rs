//! An MCP server that is its own authorization server, and records its requests.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    response::{Html, IntoResponse, Redirect, Response},
};
use http::{HeaderMap, Method, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use url::Url;

pub const ACCESS_TOKEN: &str = "access-8c1f0a7d5e3b";
pub const CODE: &str = "code-41d9e6b2c7a0";
pub const NO_FRAMING: [(&str, &str); 1] = [("x-frame-options", "DENY")];
/// A header that simulates the session of a user who is signed in and consents.
pub const SIGNED_IN: &str = "x-signed-in";

pub type LoginHandler = fn(&MockLoginServer, &HashMap<String, String>) -> Response;

#[derive(Clone, Copy, Default)]
pub struct LoginBehavior {
    /// Shown to anyone who is not signed in.
    pub page: Option<&'static str>,
    /// Builds the response to `POST /login`. By default, it is a redirect to the client.
    pub respond_to_login: Option<LoginHandler>,
    pub no_registration: bool,
    /// Whether only the latest access token is valid.
    pub revokes_previous_token: bool,
    /// Replaces a parameter of the redirect to the client.
    pub redirect_override: Option<(&'static str, &'static str)>,
}

#[derive(Clone)]
pub struct RecordedRequest {
    pub request_line: String,
    pub fields: HashMap<String, String>,
}

pub struct MockLoginServer {
    pub origin: String,
    behavior: LoginBehavior,
    requests: Mutex<Vec<RecordedRequest>>,
}

impl MockLoginServer {
    pub async fn start(behavior: LoginBehavior) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let server = Arc::new(Self { origin, behavior, requests: Mutex::default() });
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(handle_request).with_state(server.clone())).into_future(),
        );
        server
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.origin)
    }

    /// The requests with this method and path.
    pub fn requests(&self, request_line: &str) -> Vec<RecordedRequest> {
        self.requests.lock().iter().filter(|request| request.request_line == request_line).cloned().collect()
    }

    fn get_access_token(&self) -> String {
        let token_count = if self.behavior.revokes_previous_token { self.requests("POST /token").len() } else { 0 };
        format!("{ACCESS_TOKEN}-{token_count}")
    }

    fn log_in(&self, fields: &HashMap<String, String>) -> Response {
        match self.behavior.respond_to_login {
            Some(respond) => respond(self, fields),
            None => self.redirect_to_client(&self.requests("GET /authorize").last().unwrap().fields),
        }
    }

    fn build_metadata(&self) -> Value {
        let build_url = |path: &str| format!("{}{path}", self.origin);
        let mut metadata = json!({
            "issuer": self.origin,
            "authorization_endpoint": build_url("/authorize"),
            "token_endpoint": build_url("/token"),
            "response_types_supported": ["code"],
            "authorization_response_iss_parameter_supported": true,
        });
        if !self.behavior.no_registration {
            metadata["registration_endpoint"] = build_url("/register").into();
        }
        metadata
    }

    fn authorize(&self, fields: &HashMap<String, String>, headers: &HeaderMap) -> Response {
        if let Some(page) = self.behavior.page.filter(|_| !headers.contains_key(SIGNED_IN)) {
            return (NO_FRAMING, Html(page)).into_response();
        }
        self.redirect_to_client(fields)
    }

    fn redirect_to_client(&self, fields: &HashMap<String, String>) -> Response {
        let mut redirect_parameters =
            HashMap::from([("code", CODE), ("state", &fields["state"]), ("iss", &self.origin)]);
        redirect_parameters.extend(self.behavior.redirect_override);
        Redirect::to(Url::parse_with_params(&fields["redirect_uri"], redirect_parameters).unwrap().as_str())
            .into_response()
    }
}

fn handle_mcp_request(server: &MockLoginServer, headers: &HeaderMap, body: &str) -> Response {
    if headers.get("authorization").is_none_or(|value| *value != format!("Bearer {}", server.get_access_token())) {
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer scope=\"read\"")]).into_response();
    }
    let message: Value = serde_json::from_str(body).unwrap_or_default();
    let result = match message["method"].as_str() {
        Some("initialize") => json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}),
        Some("tools/list") => json!({"tools": []}),
        _ => return StatusCode::BAD_REQUEST.into_response(),
    };
    Json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result})).into_response()
}

async fn handle_request(
    State(server): State<Arc<MockLoginServer>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let fields: HashMap<_, _> =
        url::form_urlencoded::parse(uri.query().unwrap_or(&body).as_bytes()).into_owned().collect();
    let request_line = format!("{method} {}", uri.path());
    server.requests.lock().push(RecordedRequest { request_line: request_line.clone(), fields: fields.clone() });
    match request_line.as_str() {
        "POST /mcp" => handle_mcp_request(&server, &headers, &body),
        "POST /login" => server.log_in(&fields),
        "GET /.well-known/oauth-protected-resource/mcp" => {
            Json(json!({"resource": server.url(), "authorization_servers": [server.origin]})).into_response()
        }
        "GET /.well-known/oauth-authorization-server" => Json(server.build_metadata()).into_response(),
        "POST /register" => {
            let client_uri = format!("{}/register/client", server.origin);
            let client = json!({"client_id": "new", "registration_client_uri": client_uri, "registration_access_token": "manage-5a2e"});
            (StatusCode::CREATED, Json(client)).into_response()
        }
        "DELETE /register/client" => StatusCode::NO_CONTENT.into_response(),
        "GET /authorize" => server.authorize(&fields, &headers),
        "POST /token" => {
            let refresh_token = format!("refresh-{}", server.requests("POST /token").len());
            Json(json!({"access_token": server.get_access_token(), "token_type": "Bearer", "refresh_token": refresh_token}))
                .into_response()
        }
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}
