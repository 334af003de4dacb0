//! Runs against servers with rate limits, and with the user's own ceilings.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    CommandOutput, TestDirectory,
    misbehaving_servers::server::{ISSUER_METADATA_PATH, IncomingRequest, TOKEN, start_server},
};

const SECOND: Duration = Duration::from_secs(1);

/// A fixed window that starts with its first request.
struct FixedWindow {
    limit: usize,
    duration: Duration,
    state: Mutex<(Instant, usize)>,
    rejected_count: AtomicUsize,
}

impl FixedWindow {
    fn new(limit: usize, duration: Duration) -> Arc<Self> {
        Arc::new(Self { limit, duration, state: Mutex::new((Instant::now(), 0)), rejected_count: 0.into() })
    }

    /// Counts a request. Returns how many more are allowed, or `None` if this one is not.
    fn count_request(&self) -> Option<usize> {
        let (mut state, now) = (self.state.lock().unwrap(), Instant::now());
        *state = if state.0 > now { (state.0, state.1 + 1) } else { (now + self.duration, 1) };
        self.rejected_count.fetch_add((state.1 > self.limit).into(), SeqCst);
        self.limit.checked_sub(state.1)
    }

    /// Responds normally or with 429, and reports the window in a `RateLimit` header.
    fn respond(&self, request: &mut IncomingRequest) -> std::io::Result<()> {
        let (remaining, reset) = (self.count_request(), self.duration.as_secs());
        request.extra_headers =
            format!("RateLimit: limit={}, remaining={}, reset={reset}\r\n", self.limit, remaining.unwrap_or(0));
        if remaining.is_some() { request.respond_normally() } else { request.write_head(429, "") }
    }
}

fn run_audit(url: &str, options: &str) -> CommandOutput {
    let directory = TestDirectory::new();
    let line = format!("run {url} --token-env TOKEN --format json {options}");
    CommandOutput::from_command(directory.build_command(&line).env("TOKEN", TOKEN))
}

fn list_outcomes(output: &CommandOutput) -> Vec<[Value; 2]> {
    let run = output.parse_json();
    run["results"].as_array().unwrap().iter().map(|result| [result["id"].clone(), result["outcome"].clone()]).collect()
}

fn assert_same_outcomes_as_without_limit(output: &CommandOutput, options: &str) {
    let expected = run_audit(&start_server(IncomingRequest::respond_normally), options);
    assert_eq!(list_outcomes(output), list_outcomes(&expected), "{}", output.stdout);
}

#[test]
fn sends_nothing_into_a_closed_window_and_shows_the_wait() {
    let window = FixedWindow::new(40, SECOND);
    let server_window = window.clone();
    let output = run_audit(&start_server(move |request| server_window.respond(request)), "");
    assert_same_outcomes_as_without_limit(&output, "");
    assert_eq!(window.rejected_count.load(SeqCst), 0);
    assert!(output.stderr.contains("Waiting 1 s for the server's rate limit"), "{}", output.stderr);
}

#[test]
fn waits_for_each_kind_of_unannounced_limit() {
    for (status, headers) in [(429, "Retry-After: 1\r\n"), (429, ""), (503, "Content-Type: text/html\r\n"), (200, "")] {
        let window = FixedWindow::new(if status == 200 { 4 } else { 20 }, SECOND);
        let server_window = window.clone();
        let url = start_server(move |request| {
            let is_counted = status != 200 || request.is_authorized();
            let error =
                json!({"id": request.message["id"], "error": {"code": -32000, "message": "Rate limit exceeded"}});
            match status {
                _ if !is_counted || server_window.count_request().is_some() => request.respond_normally(),
                200 => request.write_json(200, "", &error),
                _ => request.write_head(status, headers),
            }
        });
        assert_same_outcomes_as_without_limit(&run_audit(&url, "--suite token"), "--suite token");
        assert!(window.rejected_count.load(SeqCst) > 0, "{status} {headers}");
    }
}

#[test]
fn hourly_limit_on_one_path_does_not_stop_the_others() {
    let url = start_server(|request| match request.path.as_str() {
        ISSUER_METADATA_PATH => request.write_head(429, "Retry-After: 3600\r\n"),
        _ => request.respond_normally(),
    });
    run_audit(&url, "--check token.junk").assert_exit_code(0);
}

#[test]
fn does_not_wait_for_a_503_that_only_one_request_gets() {
    let rejected_count = Arc::new(AtomicUsize::new(0));
    let server_count = rejected_count.clone();
    let url = start_server(move |request| {
        if !request.head.contains("authorization: Basic") {
            return request.respond_normally();
        }
        server_count.fetch_add(1, SeqCst);
        request.write_head(503, "Retry-After: 60\r\n")
    });
    let output = run_audit(&url, "--check token.junk --check token.other-schemes");
    assert!(list_outcomes(&output).contains(&[json!("token.junk"), json!("pass")]), "{}", output.stdout);
    assert!((1..=3).contains(&rejected_count.load(SeqCst)) && !output.stderr.contains("Waiting"), "{}", output.stderr);
}

#[test]
fn limit_that_cannot_be_waited_out_gives_one_message() {
    let window = FixedWindow::new(30, SECOND * 900);
    let server_window = window.clone();
    let output = run_audit(&start_server(move |request| server_window.respond(request)), "").assert_exit_code(3);
    let gaps = output.parse_json()["gaps"].take();
    assert_eq!(gaps.as_array().unwrap().len(), 1, "{gaps}");
    assert!(gaps[0]["reason"].as_str().unwrap().contains("rate limit resets in 900 s"), "{gaps}");
    assert!(gaps[0]["remedy"].as_str().unwrap().starts_with("Raise the server's rate limit"), "{gaps}");
    assert_eq!(window.rejected_count.load(SeqCst), 0);
}

#[test]
fn ceilings_hold_for_every_request() {
    const MAX_REQUESTS_PER_SECOND: usize = 25;
    let (arrivals, counts) = (Arc::new(Mutex::new(Vec::new())), Arc::new([0, 0].map(AtomicUsize::new)));
    let (server_arrivals, server_counts) = (arrivals.clone(), counts.clone());
    let url = start_server(move |request| {
        let [active_count, max_active_count] = &*server_counts;
        server_arrivals.lock().unwrap().push(Instant::now());
        max_active_count.fetch_max(active_count.fetch_add(1, SeqCst) + 1, SeqCst);
        sleep(Duration::from_millis(if request.is_authorized() { 200 } else { 10 }));
        active_count.fetch_sub(1, SeqCst);
        request.respond_normally()
    });
    let output = run_audit(&url, &format!("--suite token --concurrency 2 --rate-limit {MAX_REQUESTS_PER_SECOND}/s"));
    assert_same_outcomes_as_without_limit(&output, "--suite token");
    let arrivals = arrivals.lock().unwrap();
    assert!(arrivals.len() > MAX_REQUESTS_PER_SECOND);
    assert!(arrivals.iter().zip(&arrivals[MAX_REQUESTS_PER_SECOND..]).all(|(first, last)| *last - *first >= SECOND));
    assert_eq!(counts[1].load(SeqCst), 2);
}

#[test]
fn follow_up_request_does_not_deadlock_with_one_request_at_a_time() {
    let line =
        "run --suite passthrough --concurrency 1 --rate-limit 200/s -- SELF reference-server --fault pings-mid-call";
    TestDirectory::new().run(line).assert_exit_code(0);
}
