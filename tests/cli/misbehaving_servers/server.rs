//! A minimal MCP server on raw sockets, so that a test can replace any response with arbitrary bytes.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use serde_json::{Value, json};

pub const TOKEN: &str = "good-3f9a1c7e5b2d8046";
pub const RESOURCE_METADATA_PATH: &str = "/.well-known/oauth-protected-resource/mcp";
pub const ISSUER_METADATA_PATH: &str = "/.well-known/oauth-authorization-server";

pub struct IncomingRequest {
    pub origin: String,
    pub path: String,
    pub head: String,
    pub message: Value,
    pub stream: TcpStream,
    /// Added to every response. Each line must end in CRLF.
    pub extra_headers: String,
}

impl IncomingRequest {
    fn read(stream: TcpStream) -> io::Result<Self> {
        let (mut reader, mut head, mut body) = (BufReader::new(&stream), String::new(), Vec::new());
        while reader.read_line(&mut head)? > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        reader.take(length.unwrap_or(0)).read_to_end(&mut body)?;
        Ok(Self {
            origin: format!("http://{}", stream.local_addr()?),
            path: head.split(' ').nth(1).unwrap_or_default().into(),
            message: serde_json::from_slice(&body).unwrap_or_default(),
            head,
            stream,
            extra_headers: String::new(),
        })
    }

    pub fn is_authorized(&self) -> bool {
        self.head.to_lowercase().contains(&format!("authorization: bearer {TOKEN}\r"))
    }

    pub fn is_authorized_call(&self, method: &str) -> bool {
        self.is_authorized() && self.message["method"] == method
    }

    /// Each line of `headers` must end in CRLF. The body is everything written before the connection closes.
    pub fn write_head(&mut self, status: u16, headers: &str) -> io::Result<()> {
        self.stream.write_all(
            format!("HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}{}\r\n", self.extra_headers).as_bytes(),
        )
    }

    pub fn write_json(&mut self, status: u16, headers: &str, body: &Value) -> io::Result<()> {
        self.write_head(status, &format!("Content-Type: application/json\r\n{headers}"))?;
        self.stream.write_all(body.to_string().as_bytes())
    }

    pub fn write_result(&mut self, result: Value) -> io::Result<()> {
        self.write_json(200, "", &json!({"jsonrpc": "2.0", "id": self.message["id"], "result": result}))
    }

    pub fn respond_normally(&mut self) -> io::Result<()> {
        let origin = self.origin.clone();
        match (self.path.as_str(), self.message["method"].as_str()) {
            (RESOURCE_METADATA_PATH, _) => {
                self.write_json(200, "", &json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}))
            }
            (ISSUER_METADATA_PATH, _) => self.write_json(
                200,
                "",
                &json!({"issuer": origin, "token_endpoint": origin, "response_types_supported": [], "grant_types_supported": []}),
            ),
            ("/mcp", _) if !self.is_authorized() => {
                self.write_head(401, &format!("WWW-Authenticate: Bearer resource_metadata=\"{origin}{RESOURCE_METADATA_PATH}\"\r\n"))
            }
            ("/mcp", _) if self.head.contains("\norigin: ") => self.write_head(403, ""),
            ("/mcp", _) if self.head.contains("version: 1999") => self.write_head(400, ""),
            ("/mcp", Some("initialize")) => self.write_result(json!({"protocolVersion": "2025-11-25", "capabilities": {}})),
            ("/mcp", Some("tools/list")) => self.write_result(json!({"tools": []})),
            ("/mcp", Some("tools/call")) => self.write_result(json!({"content": []})),
            _ => self.write_head(404, ""),
        }
    }
}

/// Serves until the test process exits. Returns the MCP endpoint's URL.
pub fn start_server(respond: impl Fn(&mut IncomingRequest) -> io::Result<()> + Send + Sync + 'static) -> String {
    let (listener, respond) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(respond));
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let respond = respond.clone();
            thread::spawn(move || respond(&mut IncomingRequest::read(stream)?));
        }
    });
    url
}
