//! The launched commands are shell scripts; the test itself listens on their port.

use std::{io::Read, net::TcpListener, time::Duration};

use super::{LaunchError, LaunchOptions, ServerProcess, wait_for_port};

const SHORT_TIMEOUT: Duration = Duration::from_millis(100);

fn build_launch_options(script_text: &str) -> LaunchOptions {
    LaunchOptions {
        command: ["sh", "-c", script_text].map(String::from).into(),
        url: None,
        env: vec![("USER_VALUE".into(), "{issuer}/keys".into())],
        settings: vec![("issuer", "http://mock".into())],
        mock_environment: vec![("USER_VALUE".into(), "overridden".into()), ("FROM_MOCK".into(), "yes".into())],
        startup_timeout: Duration::from_secs(60),
    }
}

fn bind_listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    (listener, url)
}

#[tokio::test]
async fn captures_output_of_server_that_exits_early() {
    let script_text = r#"port=shell; echo "$USER_VALUE $FROM_MOCK $AUTHPROOF_ISSUER ${port} {resource}" >&2; test $PORT = {port} && exit 7"#;
    let mut server = ServerProcess::spawn(build_launch_options(script_text)).unwrap();
    let error = server.wait_until_ready().await.unwrap_err();
    assert!(matches!(error, LaunchError::Exited(status) if status.code() == Some(7)), "{error}");
    assert!(!error.to_string().contains("stdio"));
    assert_eq!(server.output(), [format!("http://mock/keys yes http://mock shell {}", server.url())]);
}

#[tokio::test]
async fn startup_errors_mention_stdio() {
    let timeout_error =
        ServerProcess::spawn(LaunchOptions { startup_timeout: SHORT_TIMEOUT, ..build_launch_options("cat") })
            .unwrap()
            .wait_until_ready()
            .await
            .unwrap_err();
    let exit_error = ServerProcess::spawn(build_launch_options("true")).unwrap().wait_until_ready().await.unwrap_err();
    assert!(matches!((&timeout_error, &exit_error), (LaunchError::StartupTimeout { .. }, LaunchError::Exited(_))));
    assert!(timeout_error.to_string().contains("stdio") && exit_error.to_string().contains("stdio"));
}

#[tokio::test]
async fn spawn_rejects_used_port_invalid_url_and_missing_command() {
    let (_listener, url) = bind_listener();
    let get_spawn_error = |launch| ServerProcess::spawn(launch).err().unwrap();
    assert!(matches!(
        get_spawn_error(LaunchOptions { url: Some(url), ..build_launch_options("true") }),
        LaunchError::PortInUse(_)
    ));
    assert!(matches!(
        get_spawn_error(LaunchOptions { url: Some("localhost:1".into()), ..build_launch_options("true") }),
        LaunchError::InvalidUrl(_)
    ));
    assert!(matches!(
        get_spawn_error(LaunchOptions { command: vec!["./absent".into()], ..build_launch_options("") }),
        LaunchError::CannotStart { .. }
    ));
}

#[tokio::test]
async fn waits_for_port_after_wrapper_exits() {
    let mut server = ServerProcess::spawn(build_launch_options("sleep 600 >/dev/null 2>&1 &")).unwrap();
    while server.exit_status().is_none() {
        tokio::task::yield_now().await;
    }
    let _port = TcpListener::bind(url::Url::parse(server.url()).unwrap().authority()).unwrap();
    server.wait_until_ready().await.unwrap();
}

#[tokio::test]
async fn stop_and_drop_terminate_descendants() {
    for calls_stop in [true, false] {
        let directory = tempfile::tempdir().unwrap();
        let pipe = directory.path().join("pipe");
        assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        let script_text = format!("trap '' TERM; (sleep 30; echo survived) > '{}' & wait", pipe.display());
        let mut server = ServerProcess::spawn(build_launch_options(&script_text)).unwrap();
        // `open` blocks until the grandchild opens the FIFO; `read` blocks until it exits.
        let mut pipe = std::fs::File::open(pipe).unwrap();
        if calls_stop {
            server.stop().await;
        } else {
            drop(server);
        }
        assert_eq!(pipe.read(&mut [0; 16]).unwrap(), 0);
    }
}

#[tokio::test]
async fn wait_for_port_succeeds_only_for_listening_port() {
    let (_listener, url) = bind_listener();
    wait_for_port(&url, Duration::from_secs(60)).await.unwrap();

    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    assert!(matches!(wait_for_port(&url, SHORT_TIMEOUT).await, Err(LaunchError::Unreachable { .. })));
}
