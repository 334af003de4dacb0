//! Interception of a launched server's outbound requests, and the diagnosis that is derived from them.

mod server;

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc::{self, Receiver},
    thread,
};

use serde_json::Value;
use server::{ServerOptions, test_launched_server};

use crate::{CommandOutput, TestDirectory};

/// Starts the proxy that represents the network. Returns its URL, and the request line of each connection to it.
fn start_inherited_proxy() -> (String, Receiver<String>) {
    let (listener, (sender, request_lines)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let _ = sender.send(head.into_iter().next().unwrap_or_default());
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{\"region\": \"eu\"}");
        }
    });
    (url, request_lines)
}

fn get_result<'a>(run: &'a Value, check_id: &str) -> &'a Value {
    run["results"].as_array().unwrap().iter().find(|result| result["id"] == check_id).unwrap()
}

#[test]
fn default_interception_detects_passthrough_to_a_hard_coded_api() {
    let (proxy_url, forwarded_requests) = start_inherited_proxy();
    let options = ServerOptions {
        startup_url: Some("http://registry.example.invalid/config"),
        profile_url: Some("https://api.example.invalid/v1/profile"),
        ..ServerOptions::default()
    };
    let output = test_launched_server(&TestDirectory::new(), "--suite passthrough --format json", &proxy_url, options);
    let run = output.assert_exit_code(1).parse_json();

    let summary = get_result(&run, "passthrough.caller-token")["summary"].as_str().unwrap();
    assert!(summary.contains("get_profile") && summary.contains("api.example.invalid"), "{summary}");
    assert!(!summary.contains("search_notes"), "{summary}");
    let request_lines: Vec<_> = forwarded_requests.try_iter().collect();
    assert_eq!(request_lines, ["GET http://registry.example.invalid/config HTTP/1.1"]);
}

#[test]
fn no_intercept_sets_no_proxy_variables() {
    let list_proxy_variables = |option: &str| {
        let directory = TestDirectory::new();
        let mut command = directory.build_command(&format!("run {option} -- /bin/sh -c"));
        command.arg("export -p > variables; exit 1").env_clear();
        CommandOutput::from_command(&mut command).assert_exit_code(3);
        let variables = directory.read("variables").to_uppercase();
        let names = [
            "HTTP_PROXY",
            "HTTPS_PROXY",
            "ALL_PROXY",
            "NODE_USE_ENV_PROXY",
            "NODE_OPTIONS",
            "PYTHONPATH",
            "JAVA_TOOL_OPTIONS",
            "SSL_CERT_FILE",
        ];
        names.map(|name| variables.contains(&format!(" {name}=")))
    };
    assert_eq!(list_proxy_variables(""), [true; 8]);
    assert_eq!(list_proxy_variables("--no-intercept"), [false; 8]);
}

#[test]
fn impersonates_every_listed_issuer() {
    let (proxy_url, forwarded_requests) = start_inherited_proxy();
    let issuers = &["https://first.example.invalid", "https://second.example.invalid/t2"];
    for option in ["", "--intercept --issuer https://first.example.invalid"] {
        let arguments = format!("--suite metadata --suite audience --format json {option}");
        let options = ServerOptions { issuers, ..ServerOptions::default() };
        let output = test_launched_server(&TestDirectory::new(), &arguments, &proxy_url, options);
        let run = output
            .assert_exit_code(0)
            .assert_output_contains("issued by https://second.example.invalid/t2")
            .parse_json();
        assert_eq!(get_result(&run, "audience.other-service")["outcome"], "pass");
        assert_eq!(get_result(&run, "metadata.issuer-resolves")["outcome"], "skip");
    }
    assert_eq!(forwarded_requests.try_recv().ok(), None);
}

#[test]
fn startup_crash_on_the_generic_response_suggests_a_working_stub() {
    let (directory, (proxy_url, forwarded_requests)) = (TestDirectory::new(), start_inherited_proxy());
    let options =
        ServerOptions { startup_url: Some("https://api.example.invalid/v1/config?v=2"), ..ServerOptions::default() };
    let run = || test_launched_server(&directory, "--intercept --check token.good --format json", &proxy_url, options);

    let output = run()
        .assert_exit_code(3)
        .assert_output_contains("GET api.example.invalid/v1/config; the mock upstream responded with 200");
    let halted_run = output.parse_json();
    let message = halted_run["halted"].as_str().unwrap();
    let stub = &message[message.find("upstream-reply = ").expect(message)..message.find("}]").expect(message) + 2];
    directory.write("authproof.toml", &stub.replace("'{}'", r#"'{"region": "eu"}'"#));
    run().assert_exit_code(0);
    assert_eq!(forwarded_requests.try_recv().ok(), None);
}
