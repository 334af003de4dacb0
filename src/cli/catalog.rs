//! `list` and `explain`.

use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::{console, error::CliError};
use crate::{
    catalog::{CheckDefinition, Selection, get_catalog},
    model::{Level, Revision},
};

#[derive(Args)]
pub struct ListArguments {
    /// List only this suite (repeatable)
    #[arg(long, value_name = "NAME")]
    suite: Vec<String>,
    /// Show the requirement levels of this MCP revision [default: the newest]
    #[arg(long, value_name = "REVISION")]
    spec: Option<Revision>,
    #[arg(long, default_value = "human")]
    format: ListFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum ListFormat {
    Human,
    Json,
}

pub fn list_checks(arguments: &ListArguments) -> Result<(), CliError> {
    let checks = Selection::new(&arguments.suite, &[], &[])?.checks;
    let revision = arguments.spec.or(Revision::value_variants().last().copied());
    console::print_stdout(&match arguments.format {
        ListFormat::Human => render_table(&checks, revision),
        ListFormat::Json => {
            format!("{:#}\n", Value::from_iter(checks.iter().map(|check| build_check_json(check, revision))))
        }
    })
}

fn render_table(checks: &[&CheckDefinition], revision: Option<Revision>) -> String {
    let width = checks.iter().map(|check| check.id.len()).max().unwrap_or_default();
    let render_row = |check: &&CheckDefinition| {
        format!("  {:width$}  {:6}  {}\n", check.id, format_level(check, revision), check.title)
    };
    let suite = |checks: &[&CheckDefinition]| {
        let suite = checks[0].suite();
        format!(
            "{suite}: {}\n{}",
            get_catalog().get_suite(suite).about,
            checks.iter().map(render_row).collect::<String>()
        )
    };
    checks.chunk_by(|a, b| a.suite() == b.suite()).map(suite).collect::<Vec<_>>().join("\n")
}

fn build_check_json(check: &CheckDefinition, revision: Option<Revision>) -> Value {
    json!({
        "id": check.id,
        "suite": check.suite(),
        "title": check.title,
        "requirement": check.requirement,
        "level": check.levels().for_revision(revision),
        "levels": check.levels(),
        "source": check.get_requirement().source(revision),
        "method": check.method,
        "remedy": check.remedy,
    })
}

fn format_level(check: &CheckDefinition, revision: Option<Revision>) -> String {
    match check.levels().for_revision(revision) {
        Level::None => "-".into(),
        level => level.to_string(),
    }
}

pub fn explain_check(id: &str) -> Result<(), CliError> {
    let check = CheckDefinition::from_id(id)?;
    let (requirement, source) = (check.get_requirement(), check.get_requirement().source(None));
    let format_revision_level = |revision: &Revision| format!("{revision} {}", format_level(check, Some(*revision)));
    let mut lines = vec![
        ("method", check.method.clone()),
        ("rule", format!("{}: {}", requirement.id, requirement.text)),
        ("level", Revision::value_variants().iter().map(format_revision_level).collect::<Vec<_>>().join(", ")),
        ("source", format!("{} <{}>", source.label, source.url)),
        ("fix", check.remedy.clone()),
    ];
    if !check.same_cause_as.is_empty() {
        lines.push(("skipped", format!("when its finding is explained by {}", check.same_cause_as.join(" or "))));
    }
    let lines: String = lines.iter().map(|(label, text)| format!("  {label:8} {text}\n")).collect();
    console::print_stdout(&format!("{}  {}\n\n{lines}", check.id, check.title))
}
