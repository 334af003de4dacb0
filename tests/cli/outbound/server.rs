//! A small MCP server that runs in the test process, with the environment that launch mode gave to a shell.

use std::{collections::HashMap, fs, net::TcpListener, process::Command, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};
use tokio::{runtime, sync::oneshot};

use crate::{CommandOutput, TestDirectory};

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource/mcp";
/// Publishes its environment, and exits with the code that the test writes.
const LAUNCH_SCRIPT: &str = "env > environment; read code < exit-code; exit $code";

#[derive(Clone, Copy, Default)]
pub struct ServerOptions {
    /// Listed in place of the mock issuer. Tokens are introspected at the last one, and must name it in `iss`.
    pub issuers: &'static [&'static str],
    /// Fetched before the port opens. The server exits with code 1 unless the response has `region`.
    pub startup_url: Option<&'static str>,
    /// The tool `get_profile` sends the caller's token to this URL.
    pub profile_url: Option<&'static str>,
}

struct Server {
    options: ServerOptions,
    environment: HashMap<String, String>,
    http: reqwest::Client,
}

/// Runs `run ARGUMENTS` against a server with `options`. `inherited_proxy` receives whatever the run forwards.
pub fn test_launched_server(
    directory: &TestDirectory,
    arguments: &str,
    inherited_proxy: &str,
    options: ServerOptions,
) -> CommandOutput {
    let pipes = ["environment", "exit-code"].map(|name| directory.path(name));
    assert!(Command::new("mkfifo").args(&pipes).status().unwrap().success());
    let mut command = directory.build_command(&format!("run {arguments} -- sh -c"));
    for (name, value) in [("HTTP_PROXY", inherited_proxy), ("HTTPS_PROXY", inherited_proxy), ("NO_PROXY", "127.0.0.1")]
    {
        command.env(name, value).env(name.to_lowercase(), value);
    }
    let (_shutdown_sender, shutdown) = oneshot::channel::<()>();
    let [environment_pipe, exit_code_pipe] = pipes.clone();
    std::thread::spawn(move || {
        let server = Server::new(options, &fs::read_to_string(environment_pipe).unwrap());
        runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            match server.load_configuration().await {
                Some(()) => server.serve_requests(shutdown).await,
                None => fs::write(exit_code_pipe, "1\n").unwrap(),
            }
        });
    });
    let output = CommandOutput::from_command(command.arg(LAUNCH_SCRIPT));
    pipes.iter().for_each(|pipe| fs::remove_file(pipe).unwrap());
    output
}

impl Server {
    fn new(options: ServerOptions, environment: &str) -> Self {
        let environment: HashMap<String, String> = environment
            .lines()
            .filter_map(|line| line.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let proxy = reqwest::Proxy::all(&environment["HTTPS_PROXY"]).unwrap();
        let ca_pem = fs::read(&environment["AUTHPROOF_CA_FILE"]).unwrap();
        let http = reqwest::Client::builder()
            .proxy(proxy.no_proxy(reqwest::NoProxy::from_string(&environment["NO_PROXY"])))
            .tls_certs_only(reqwest::Certificate::from_pem_bundle(&ca_pem).unwrap());
        Self { options, environment, http: http.build().unwrap() }
    }

    fn get_setting(&self, name: &str) -> &str {
        &self.environment[&format!("AUTHPROOF_{name}")]
    }

    async fn load_configuration(&self) -> Option<()> {
        let Some(url) = self.options.startup_url else { return Some(()) };
        self.http.get(url).send().await.ok()?.json::<Value>().await.ok()?.get("region").map(drop)
    }

    async fn serve_requests(self, shutdown: oneshot::Receiver<()>) {
        let listener = TcpListener::bind(format!("127.0.0.1:{}", self.get_setting("PORT"))).unwrap();
        listener.set_nonblocking(true).unwrap();
        let issuers = match self.options.issuers {
            [] => json!([self.get_setting("ISSUER")]),
            issuers => json!(issuers),
        };
        let metadata = json!({"resource": self.get_setting("RESOURCE"), "authorization_servers": issuers});
        let router = Router::new().route(METADATA_PATH, get(Json(metadata))).route("/mcp", post(handle_message));
        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router.with_state(Arc::new(self)))
            .with_graceful_shutdown(async { drop(shutdown.await) })
            .await
            .unwrap();
    }

    async fn validate_token<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        let token = headers.get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")?;
        let (issuer, url) = match self.options.issuers.last() {
            Some(issuer) => (*issuer, format!("{issuer}/introspect")),
            None => (self.get_setting("ISSUER"), self.get_setting("INTROSPECTION_URL").into()),
        };
        let request =
            self.http.post(url).basic_auth(self.get_setting("CLIENT_ID"), Some(self.get_setting("CLIENT_SECRET")));
        let claims: Value = request.form(&[("token", token)]).send().await.ok()?.json().await.ok()?;
        (claims["active"] == true && claims["iss"] == issuer && claims["aud"] == self.get_setting("RESOURCE"))
            .then_some(token)
    }

    async fn call_tool(&self, name: &Value, caller_token: &str) -> Value {
        let request = match self.options.profile_url.filter(|_| name == "get_profile") {
            Some(url) => self.http.get(url).bearer_auth(caller_token),
            None => self.http.get(format!("{}/notes", self.get_setting("UPSTREAM_URL"))).bearer_auth("own-api-key"),
        };
        json!({"content": [], "isError": request.send().await.is_err()})
    }
}

async fn handle_message(State(server): State<Arc<Server>>, headers: HeaderMap, body: String) -> Response {
    let Some(token) = server.validate_token(&headers).await else {
        let origin = server.get_setting("RESOURCE").trim_end_matches("/mcp");
        let challenge = format!("Bearer resource_metadata=\"{origin}{METADATA_PATH}\"");
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, challenge)]).into_response();
    };
    let message: Value = serde_json::from_str(&body).unwrap_or_default();
    let describe_tool =
        |name| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
    let is_modern = headers.get("mcp-protocol-version").is_some_and(|version| version == "2026-07-28");
    let result = match message["method"].as_str().filter(|_| !is_modern) {
        Some("initialize") => json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}),
        Some("notifications/initialized") => return StatusCode::ACCEPTED.into_response(),
        Some("tools/list") => json!({"tools": (["search_notes", "get_profile"].map(describe_tool))}),
        Some("tools/call") => server.call_tool(&message["params"]["name"], token).await,
        _ => return StatusCode::BAD_REQUEST.into_response(),
    };
    Json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result})).into_response()
}
