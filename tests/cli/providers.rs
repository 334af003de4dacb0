//! Provider profiles and token shapes, against the reference server.

use crate::TestDirectory;

#[test]
fn unknown_provider_lists_the_names() {
    let output = TestDirectory::new().run("run --provider unknown -- SELF reference-server").assert_exit_code(2);
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/providers")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert!(output.stderr.contains(name), "expected {name} in {}", output.stderr);
    }
}

#[test]
fn reports_the_accepted_token_shape() {
    TestDirectory::new()
        .run("run --suite audience -- SELF reference-server --fault plain-jwt-only")
        .assert_exit_code(0)
        .assert_output_contains("typ JWT");
}
