//! Snapshots of each command's help and of each report format. `INSTA_UPDATE=always` rewrites them.

use std::collections::HashSet;

use insta::assert_snapshot;
use mcp_authproof::model::Run;

use crate::TestDirectory;

const SAVED_RUNS: [(&str, &str); 2] = [
    ("release", include_str!("../../fixtures/release-0.1.0/run.json")),
    ("severities", include_str!("snapshots/run-with-severities.json")),
];

/// Writes each of `SAVED_RUNS` as `NAME.json`, with one result of each kind, to keep the snapshots short.
fn create_directory_with_runs() -> TestDirectory {
    let directory = TestDirectory::new();
    for (name, text) in SAVED_RUNS {
        let (mut run, mut kinds): (Run, _) = (serde_json::from_str(text).unwrap(), HashSet::new());
        run.results
            .retain(|result| kinds.insert((result.outcome, result.severity, result.skip.map(|kind| kind as u8))));
        run.results.iter_mut().for_each(|result| result.observations.truncate(1));
        run.requirements.retain(|requirement| run.results.iter().any(|result| result.requirement == requirement.id));
        directory.write(&format!("{name}.json"), &serde_json::to_string(&run).unwrap());
    }
    directory
}

fn remove_style_sheet(report: &str) -> String {
    regex::Regex::new("(?s)<style>.*</style>").unwrap().replace(report, "<style/>").into()
}

#[test]
fn help_matches_snapshot() {
    let directory = TestDirectory::new();
    for command in ["", "run", "demo", "list", "explain", "report", "compare", "serve", "token", "init", "completions"]
    {
        let help = directory.run(&format!("{command} --help")).assert_exit_code(0).stdout;
        assert_snapshot!(format!("help-{command}").trim_end_matches('-'), help.replace(".exe", ""));
    }
}

#[test]
fn report_matches_snapshot() {
    let directory = create_directory_with_runs();
    for (name, _) in SAVED_RUNS {
        for format in ["human", "json", "junit", "sarif", "markdown", "html"] {
            let report = directory.run(&format!("report {name}.json --format {format}")).assert_exit_code(0).stdout;
            assert_snapshot!(format!("report-{name}-{format}"), remove_style_sheet(&report));
        }
    }
}

#[test]
fn comparison_matches_snapshot() {
    let directory = create_directory_with_runs();
    for (name, options, exit_code) in [("servers", "", 0), ("changes", "--changes", 1)] {
        for format in ["human", "json", "markdown", "html"] {
            let output = directory.run(&format!("compare release.json severities.json --format {format} {options}"));
            let report = output.assert_exit_code(exit_code).stdout;
            assert_snapshot!(format!("compare-{name}-{format}"), remove_style_sheet(&report));
        }
    }
}
