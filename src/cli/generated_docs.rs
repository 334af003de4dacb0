//! Checks that the pages generated from the catalog are up to date. `UPDATE_GENERATED=1` rewrites them.

use std::{env, fs, path::Path};

use crate::{
    catalog::{CheckDefinition, RequirementDefinition, get_catalog},
    model::{Level, Levels, Revision, Suite},
};
use clap::ValueEnum;

const NOTICE: &str = "<!-- Generated from suites/ by `UPDATE_GENERATED=1 cargo test --lib generated_docs`. -->";

fn assert_page_up_to_date(page: &str, title: &str, body: &str) {
    let revisions: Vec<_> = Revision::value_variants().iter().map(Revision::to_string).collect();
    let text = format!(
        "{NOTICE}\n\n# {title}\n\n\
         A violated MUST fails. A violated SHOULD warns, as does ADVICE, which is not required but affects real clients.\n\
         Where levels differ, they are listed in the order {}.\n{body}",
        revisions.join(", ")
    );
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page);
    if env::var_os("UPDATE_GENERATED").is_some() {
        fs::write(&path, &text).unwrap();
    }
    let published = fs::read_to_string(path).unwrap();
    assert!(published.lines().eq(text.lines()), "run the tests with UPDATE_GENERATED=1");
}

fn format_levels(Levels(levels): Levels) -> String {
    let names = levels.map(|level| if level == Level::None { "-".into() } else { level.to_string() });
    if levels.iter().all(|level| *level == levels[0]) { names[0].clone() } else { names.join(", ") }
}

fn format_row(cells: &[&str]) -> String {
    format!("| {} |\n", cells.iter().map(|cell| cell.replace('|', "\\|")).collect::<Vec<_>>().join(" | "))
}

fn format_table(headings: &[&str], rows: impl Iterator<Item = String>) -> String {
    format!("\n{}{}|\n{}", format_row(headings), "|---".repeat(headings.len()), rows.collect::<String>())
}

fn format_link(rule: &RequirementDefinition) -> String {
    format!("[{}]({})", rule.id, rule.source(None).url)
}

#[test]
fn checks_page_is_up_to_date() {
    let check = |check: &CheckDefinition| {
        let (name, rule) = (format!("`{}`<br>{}", check.id, check.title), format_link(check.get_requirement()));
        format_row(&[&name, &format!("{} {rule}", format_levels(check.levels())), &check.method, &check.remedy])
    };
    let format_section = |suite: &Suite| {
        let entry = get_catalog().get_suite(*suite);
        let checks = format_table(&["Check", "Rule", "Method", "Fix"], entry.checks.iter().map(check));
        format!("\n## {suite}\n\n{}\n{checks}", entry.about)
    };
    assert_page_up_to_date(
        "checks.md",
        "Checks",
        &Suite::value_variants().iter().map(format_section).collect::<String>(),
    );
}

#[test]
fn requirements_page_is_up_to_date_and_covers_every_requirement() {
    let rule = |rule: &RequirementDefinition| {
        let checks = get_catalog().checks().filter(|check| check.requirement == rule.id);
        let manual = rule.manual.iter().map(|reason| format!("Manual: {reason}"));
        let coverage: Vec<_> = checks.map(|check| format!("`{}`", check.id)).chain(manual).collect();
        assert!(!coverage.is_empty(), "{} has neither a check nor a `manual` reason", rule.id);
        format_row(&[&format_link(rule), &rule.text, &format_levels(rule.levels), &coverage.join(", ")])
    };
    let rules = format_table(
        &["Rule", "Requirement", "Level", "Checks"],
        get_catalog().requirement_definitions.iter().map(rule),
    );
    assert_page_up_to_date("requirements.md", "Requirements", &rules);
}
