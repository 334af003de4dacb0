use std::{collections::BTreeMap, fs};

use crate::{TestDirectory, start_disconnecting_server};

fn read_saved_runs(directory: &TestDirectory, name: &str) -> BTreeMap<String, String> {
    let names =
        fs::read_dir(directory.path(name)).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.map(|file| (file.clone(), directory.read(&format!("{name}/{file}")))).collect()
}

#[test]
fn batch_run_saves_resumes_and_shards() {
    let directory = TestDirectory::new();
    let (_mock, variables) = directory.start_mock_services("--listen 127.0.0.1:0");
    let (_protected_server, protected_url) = directory.start_reference_server(&variables, "");
    let (_unprotected_server, unprotected_url) = directory.start_reference_server(&variables, "--fault open");
    let urls = [protected_url, unprotected_url, format!("{}/hunter2", start_disconnecting_server())];
    directory.write("list", &format!("\u{feff}# ours\r\n{}\r\n", urls.join("\r\n\r\n")));
    let run_batch = |options: &str| directory.run(&format!("run --targets list --check challenge.anonymous {options}"));

    let output = run_batch("--out-dir runs --format json")
        .assert_exit_code(1)
        .assert_output_contains("1 passed, 1 failed, 1 incomplete");
    let comparison = output.parse_json();
    assert!(comparison["servers"].as_array().unwrap().iter().map(|server| &server["url"]).eq(&urls));
    assert_eq!(comparison["checks"][0]["outcomes"], serde_json::json!(["pass", "fail", "inconclusive"]));
    let first_runs = read_saved_runs(&directory, "runs");
    assert!(
        first_runs.len() == 3 && first_runs.keys().all(|name| name.ends_with(".json") && !name.contains("hunter2"))
    );

    let get_file_name = |server: usize| comparison["servers"][server]["file"].as_str().unwrap();
    directory.write(&format!("runs/{}", get_file_name(0)), "{\"schema\": 1, \"cut");
    run_batch("--out-dir runs --resume")
        .assert_exit_code(1)
        .assert_output_contains("1 passed, 1 failed, 1 incomplete; 1 reused");
    assert_eq!(read_saved_runs(&directory, "runs")[get_file_name(1)], first_runs[get_file_name(1)]);
    for changed_option in ["--check token.junk", "--spec 2025-06-18", "--forge-host"] {
        assert!(
            !run_batch(&format!("--out-dir runs --resume {changed_option}")).stderr.contains("reused"),
            "{changed_option}"
        );
    }

    run_batch("--out-dir shards --shard 1/2").assert_exit_code(3);
    assert_eq!(read_saved_runs(&directory, "shards").len(), 2);
    run_batch("--out-dir shards --shard 2/2").assert_exit_code(1);
    assert!(read_saved_runs(&directory, "shards").keys().eq(first_runs.keys()));
    directory.run("compare shards").assert_exit_code(0).assert_output_contains("challenge.anonymous");
}

#[tokio::test]
async fn resume_repeats_a_run_that_a_rate_limit_left_inconclusive() {
    use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

    let (directory, server) = (TestDirectory::new(), MockServer::start().await);
    let rate_limit = ResponseTemplate::new(429).insert_header("retry-after", "3600");
    Mock::given(matchers::method("POST")).respond_with(ResponseTemplate::new(401)).mount(&server).await;
    let limited = Mock::given(matchers::method("GET")).respond_with(rate_limit).mount_as_scoped(&server).await;
    directory.write("list", &format!("{}/mcp", server.uri()));
    let resume = || directory.run("run --targets list --check metadata.discoverable --out-dir runs --resume");
    resume().assert_exit_code(3);
    drop(limited);
    resume().assert_exit_code(1);
    resume().assert_exit_code(1).assert_output_contains("1 reused");
}
