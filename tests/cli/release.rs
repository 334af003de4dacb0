//! The files and names of release 0.1.0 keep working.

use std::{collections::BTreeSet, fs};

use serde_json::Value;

use crate::TestDirectory;

const RELEASE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/release-0.1.0");

fn read_release_fixture(name: &str) -> String {
    fs::read_to_string(format!("{RELEASE_DIRECTORY}/{name}")).unwrap()
}

fn create_directory_with(name: &str) -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write(name, &read_release_fixture(name));
    directory
}

#[track_caller]
fn assert_names_exist(list_name: &str, output: &str) {
    let words: BTreeSet<_> = output.split([' ', '\n', ',', '"']).collect();
    let released = read_release_fixture(list_name);
    let missing: Vec<_> = released.lines().filter(|name| !words.contains(name)).collect();
    assert!(released.lines().count() > 50 && missing.is_empty(), "{list_name}: {missing:?}");
}

#[test]
fn saved_runs_round_trip_and_render_in_every_format() {
    for name in ["run.json", "halted-run.json"] {
        let directory = create_directory_with(name);
        let released: Value = serde_json::from_str(&read_release_fixture(name)).unwrap();
        assert_eq!(directory.run(&format!("report {name} --format json")).assert_exit_code(0).parse_json(), released);
        for format in ["human", "junit", "sarif", "markdown", "html"] {
            directory
                .run(&format!("report {name} --format {format}"))
                .assert_exit_code(0)
                .assert_output_contains("0.1.0");
        }
    }
    create_directory_with("halted-run.json")
        .run("report halted-run.json")
        .assert_output_contains("no module named server");
}

#[test]
fn saved_run_and_baseline_apply_to_a_new_run() {
    let directory = create_directory_with("baseline.toml");
    directory.write("old.json", &read_release_fixture("run.json"));
    let options = "--name notes --suite challenge --suite token --suite expiry --baseline baseline.toml";
    let faults = "--fault expired-token-500 --fault no-error-code";
    directory
        .run(&format!("run {options} --report json=new.json -- SELF reference-server {faults}"))
        .assert_exit_code(0)
        .assert_output_contains("Known when the baseline was written.");
    let changes = directory.run("compare old.json new.json --format json").parse_json()["changes"].take();
    let mut changed_ids = changes.as_array().unwrap().iter().map(|change| change["id"].as_str().unwrap());
    assert!(changed_ids.all(|id| !id.starts_with("expiry.") && !id.starts_with("challenge.")), "{changes}");
}

#[test]
fn settings_file_applies_every_key() {
    let directory = create_directory_with("authproof.toml");
    directory.write("authproof-baseline.toml", "version = 1\n");
    let run = directory.run("run --format json --startup-timeout 0.1 -- SELF list").assert_exit_code(3).parse_json();
    assert_eq!((&run["target"]["url"], &run["strict"]), (&"http://127.0.0.1:3000/mcp".into(), &true.into()));
    assert!(run["results"].as_array().unwrap().iter().all(|result| result["suite"] != "passthrough"));
    assert!(directory.path("authproof.xml").exists() && directory.path("authproof.html").exists());
    directory.run("run --target staging").assert_exit_code(2).assert_output_contains("STAGING_CLIENT_SECRET");
}

#[test]
fn key_file_signs_with_its_stored_keys_and_is_not_rewritten() {
    let directory = create_directory_with("keys.json");
    for algorithm in ["RS256", "ES256", "ES384", "EdDSA"] {
        directory
            .run(&format!("run --keys keys.json --algorithm {algorithm} --check token.good -- SELF reference-server"))
            .assert_exit_code(0);
    }
    let token = directory.run("token --keys keys.json --resource http://127.0.0.1:3000/mcp").assert_exit_code(0).stdout;
    assert_eq!(jsonwebtoken::decode_header(token.trim()).unwrap().kid.unwrap(), "XsZSC-I2fNqGEXmF");
    assert_eq!(directory.read("keys.json"), read_release_fixture("keys.json"));
}

#[test]
fn commands_and_options_still_exist() {
    let (directory, released) = (TestDirectory::new(), read_release_fixture("options.txt"));
    for command in released.lines().filter(|line| !line.contains(' ')) {
        let help = directory.run(&format!("{command} --help")).assert_exit_code(0).stdout;
        let declared: Vec<_> = help.lines().flat_map(|line| line.split_whitespace().take(2)).collect();
        for option in released.lines().filter_map(|line| line.strip_prefix(command)?.strip_prefix(' ')) {
            assert!(declared.contains(&option), "{command} {option}");
        }
    }
}

#[test]
fn check_requirement_and_fault_names_still_exist() {
    let directory = TestDirectory::new();
    assert_names_exist("check-ids.txt", &directory.run("list").stdout);
    assert_names_exist("fault-names.txt", &directory.run("demo --list-faults").stdout);
    assert_names_exist("requirement-ids.txt", &directory.run("demo --check token.good --format json").stdout);
}
