//! Misbehaving servers. Each must produce a specific message, exit code 1 or 3, and sanitized reports.

pub mod server;

use std::{
    io::{self, Read, Write},
    iter::repeat,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

use flate2::{Compression, read::GzEncoder};
use serde_json::{Value, json};
use server::{ISSUER_METADATA_PATH, IncomingRequest, RESOURCE_METADATA_PATH, TOKEN, start_server};

use crate::{CommandOutput, TestDirectory};

type FaultHandler = fn(&mut IncomingRequest) -> io::Result<()>;
type RequestFilter = fn(&IncomingRequest) -> bool;

const JSON: &str = "Content-Type: application/json\r\n";
const FORMATS: [&str; 5] = ["json", "junit", "sarif", "markdown", "html"];

/// Each filter selects the requests that the `FaultHandler` handles instead of `respond_normally`.
const REQUEST_FILTERS: [(&str, RequestFilter); 5] = [
    ("everywhere", |_| true),
    ("metadata", |request| request.path == RESOURCE_METADATA_PATH),
    ("issuer", |request| request.path == ISSUER_METADATA_PATH),
    ("invalid token", |request| request.head.contains("authorization: ") && !request.is_authorized()),
    ("valid token", IncomingRequest::is_authorized),
];

/// Audits the server at `url`. Returns the exit code, and stdout, stderr and all reports as one string.
fn run_audit(url: &str, options: &str) -> (i32, String) {
    let directory = TestDirectory::new();
    let reports = FORMATS.map(|format| format!("--report {format}={format}")).join(" ");
    let line = format!(
        "run {url} --verbose --timeout 2 --token-env TOKEN --call search --skip audience --skip expiry {reports} {options}"
    );
    let output = CommandOutput::from_command(directory.build_command(&line).env("TOKEN", TOKEN));
    let [saved, junit, sarif, markdown, html] = FORMATS.map(|format| directory.read(format));
    roxmltree::Document::parse(&junit).unwrap();
    for json in [&saved, &sarif] {
        serde_json::from_str::<Value>(json).unwrap();
    }
    assert!(!html.contains("<script>"));
    let mut events = pulldown_cmark::Parser::new(&markdown);
    assert!(!events.any(|event| matches!(event, pulldown_cmark::Event::InlineHtml(tag) if tag.contains("script"))));

    let all_output = [output.stdout, output.stderr, saved, junit, sarif, markdown, html].join("\n");
    assert!(
        !all_output.contains(TOKEN) && !all_output.contains("##[") && !all_output.contains(['\x1b', '\0', '\u{202e}'])
    );
    assert!(!all_output.lines().any(|line| line.trim_start().starts_with("::")));
    (output.exit_code, all_output)
}

#[track_caller]
fn assert_run_not_passed(location: &str, (code, all_output): (i32, String), cause: &str) {
    let summary: String = all_output.chars().take(3000).collect();
    assert!(
        matches!(code, 1 | 3) && all_output.contains(cause),
        "{location}: expected exit 1 or 3 and {cause:?}, got exit {code}:\n{summary}"
    );
}

fn assert_reported_for_each_filter(cause: &str, fault_handler: FaultHandler) {
    assert_causes_reported([cause; REQUEST_FILTERS.len()], fault_handler);
}

/// `causes` has the expected message for each of `REQUEST_FILTERS`.
fn assert_causes_reported(causes: [&str; REQUEST_FILTERS.len()], fault_handler: FaultHandler) {
    thread::scope(|scope| {
        for ((name, matches_request), cause) in REQUEST_FILTERS.into_iter().zip(causes) {
            let url = start_server(move |request| {
                if matches_request(request) { fault_handler(request) } else { request.respond_normally() }
            });
            scope.spawn(move || assert_run_not_passed(name, run_audit(&url, ""), cause));
        }
    });
}

fn write_forever(request: &mut IncomingRequest, chunk: &[u8], delay: Duration) -> io::Result<()> {
    repeat(chunk).try_for_each(|chunk| request.stream.write_all(chunk).map(|()| thread::sleep(delay)))
}

#[test]
fn correct_server_exits_0() {
    let (code, all_output) = run_audit(&start_server(IncomingRequest::respond_normally), "");
    assert_eq!(code, 0, "{all_output}");
}

#[test]
fn reports_timeout_for_missing_response() {
    assert_reported_for_each_filter("timed out after 2s (--timeout)", |request| {
        request.stream.read(&mut [0]).map(drop)
    });
}

#[test]
fn reports_timeout_for_slow_body() {
    assert_reported_for_each_filter("timed out after 2s (--timeout)", |request| {
        request.write_head(200, JSON)?;
        write_forever(request, b" ", Duration::from_millis(100))
    });
}

#[test]
fn tool_that_blocks_the_server_is_the_last_one_called() {
    static EVENT_LOOP: parking_lot::RwLock<()> = parking_lot::RwLock::new(());
    static CALL_COUNT: AtomicUsize = AtomicUsize::new(0);
    let url = start_server(|request| {
        drop(EVENT_LOOP.read());
        let tool_name = request.message["params"]["name"].as_str().unwrap_or_default();
        if request.is_authorized_call("tools/list") {
            let build_tool = |name| json!({"name": name, "inputSchema": {}, "annotations": {"readOnlyHint": true}});
            return request.write_result(json!({"tools": (["query_a", "query_b"].map(build_tool))}));
        } else if request.is_authorized_call("tools/call") && tool_name.starts_with("query_") {
            let _guard = EVENT_LOOP.write();
            CALL_COUNT.fetch_add(1, Ordering::Relaxed);
            thread::sleep(Duration::from_secs(6));
        }
        request.respond_normally()
    });
    let directory = TestDirectory::new();
    let suites = "--check token.junk --check passthrough.caller-token";
    let line = format!("run {url} --listen 127.0.0.1:0 --timeout 2 --token-env TOKEN {suites} --report json=run.json");
    CommandOutput::from_command(directory.build_command(&line).env("TOKEN", TOKEN)).assert_exit_code(3);
    let run: Value = serde_json::from_str(&directory.read("run.json")).unwrap();
    let get_outcome =
        |id: &str| &run["results"].as_array().unwrap().iter().find(|result| result["id"] == id).unwrap()["outcome"];
    assert_eq!(CALL_COUNT.load(Ordering::Relaxed), 1);
    assert_eq!(get_outcome("token.junk"), "pass");
    assert_eq!(get_outcome("passthrough.caller-token"), "inconclusive");
}

#[test]
fn reports_connection_closed_mid_body() {
    assert_reported_for_each_filter("the connection was lost", |request| {
        request.write_head(200, "Content-Length: 9\r\n")
    });
}

#[test]
fn reports_non_http_response() {
    assert_reported_for_each_filter("not HTTP", |request| request.stream.write_all(b"SSH-2.0-x\r\n"));
}

#[test]
fn reports_size_limit_for_endless_body() {
    assert_reported_for_each_filter("the response body exceeds the limit", |request| {
        request.write_head(200, JSON)?;
        write_forever(request, &[b' '; 65_536], Duration::ZERO)
    });
}

#[test]
fn reports_endless_event_stream() {
    let (event_limit, not_json) = ("the stream sent more than", "200 with text/event-stream");
    assert_causes_reported([event_limit, not_json, not_json, event_limit, event_limit], |request| {
        request.write_head(200, "Content-Type: text/event-stream\r\n")?;
        write_forever(request, &b"data: 1\n\n".repeat(1000), Duration::ZERO)
    });
}

#[test]
fn reports_oversized_headers() {
    assert_reported_for_each_filter("headers exceed the limit", |request| {
        request.write_head(200, &format!("X: {}\r\n", "x".repeat(99_000)))
    });
}

#[test]
fn reports_compression_bomb() {
    static BOMB: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut member = Vec::new();
        GzEncoder::new(io::repeat(b' ').take(1 << 20), Compression::fast()).read_to_end(&mut member).unwrap();
        member.repeat(1000)
    });
    assert_reported_for_each_filter("the response body is compressed", |request| {
        request.write_head(200, &format!("{JSON}Content-Encoding: gzip\r\n"))?;
        request.stream.write_all(&BOMB)
    });
}

#[test]
fn reports_deeply_nested_json() {
    assert_reported_for_each_filter("the JSON body cannot be parsed", |request| {
        request.write_head(200, JSON)?;
        request.stream.write_all(&[b'['; 250_000])
    });
}

#[test]
fn reports_redirect_loop() {
    let redirect = "307 to /";
    assert_causes_reported(["/mcp redirects to itself", redirect, redirect, redirect, redirect], |request| {
        request.write_head(307, &format!("Location: {}\r\n", request.path))
    });
}

#[test]
fn does_not_send_token_to_redirect_target() {
    let request_count = Arc::new(AtomicUsize::new(0));
    let counter = request_count.clone();
    let redirect_target = start_server(move |_| Ok(_ = counter.fetch_add(1, Ordering::Relaxed)));
    let url = start_server(move |request| match request.is_authorized() {
        true => request.write_head(307, &format!("Location: {redirect_target}\r\n")),
        false => request.respond_normally(),
    });
    assert_run_not_passed("endpoint", run_audit(&url, ""), "307 to http://127.0.0.1");
    assert_eq!(request_count.load(Ordering::Relaxed), 0);
}

#[test]
fn reports_too_many_authorization_servers() {
    let url = start_server(|request| {
        let issuers: Vec<_> = (0..5000).map(|number| format!("{}/{number}", request.origin)).collect();
        let document = json!({"resource": format!("{}/mcp", request.origin), "authorization_servers": issuers});
        match request.path.strip_prefix(ISSUER_METADATA_PATH) {
            Some(path) => request.write_json(200, "", &json!({"issuer": format!("{}{path}", request.origin)})),
            None if request.path == RESOURCE_METADATA_PATH => request.write_json(200, "", &document),
            None => request.respond_normally(),
        }
    });
    assert_run_not_passed("metadata", run_audit(&url, ""), "lists 5000 authorization servers");
}

#[test]
fn sanitizes_markup_and_commands_in_every_string() {
    const IN_HEADERS: &str = "<script>alert(1)</script>]]> ``` ##[error]x \u{202e}\u{ffff}";
    let text = format!("{IN_HEADERS}\0\x1b[2J\n::error::x\r\n{TOKEN}");
    let url = start_server(move |request| {
        let error = json!({"id": request.message["id"], "error": {"code": -32602, "message": text}});
        let origin = request.origin.clone();
        if request.path == RESOURCE_METADATA_PATH {
            let lists = json!([origin, text]);
            request.write_json(
                200,
                "",
                &json!({"resource": text, "authorization_servers": lists, "scopes_supported": lists}),
            )
        } else if request.path == ISSUER_METADATA_PATH {
            request.write_json(200, "", &json!({"issuer": text, "token_endpoint": text, &text: text}))
        } else if request.is_authorized_call("initialize") {
            request
                .write_result(json!({"protocolVersion": "2025-11-25", "serverInfo": {"name": text, "version": text}}))
        } else if request.is_authorized_call("tools/list") {
            request.write_result(json!({"tools": [{"name": text}]}))
        } else {
            let status = if request.is_authorized() { 200 } else { 401 };
            request.write_json(status, &format!("WWW-Authenticate: Bearer error=\"{IN_HEADERS}\"\r\n"), &error)
        }
    });
    assert_run_not_passed("everywhere", run_audit(&url, ""), "alert(1)");
}

#[test]
fn persistent_rate_limit_is_inconclusive() {
    let url = start_server(|request| match request.head.contains("authorization: ") && !request.is_authorized() {
        true => request.write_head(429, "Retry-After: 3600\r\n"),
        false => request.respond_normally(),
    });
    let (code, all_output) = run_audit(&url, "--check token.junk");
    assert!(code == 3 && all_output.contains("rate limit resets in 3600 s"), "{all_output}");
}

#[test]
fn reports_page_limit_for_endless_listing() {
    let url = start_server(|request| match request.is_authorized_call("tools/list") {
        true => request.write_result(json!({"tools": [], "nextCursor": "more"})),
        false => request.respond_normally(),
    });
    assert_run_not_passed(
        "listing",
        run_audit(&url, "--listen 127.0.0.1:0 --suite passthrough"),
        "exceeds the limit of 500 pages",
    );
}

#[test]
fn reports_size_limit_for_generated_arguments() {
    let url = start_server(|request| {
        if !request.is_authorized_call("tools/list") {
            return request.respond_normally();
        }
        let build_array_schema = |items| json!({"type": "array", "minItems": 20, "items": items});
        let schema = json!({"required": ["a"], "properties": {"a": build_array_schema(build_array_schema(json!({"minLength": 256})))}});
        let build_tool =
            |n| json!({"name": format!("t{n}"), "annotations": {"readOnlyHint": true}, "inputSchema": schema});
        request.write_result(json!({"tools": Vec::from_iter((0..300).map(build_tool))}))
    });
    assert_run_not_passed("listing", run_audit(&url, "--listen 127.0.0.1:0 --suite passthrough"), "8 MiB of arguments");
}
