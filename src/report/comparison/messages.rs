//! The messages and tables that the formats of a comparison share.

use strum::VariantArray;

use crate::{
    gate::{Change, ChangeKind, CheckStatus, Comparison, ComparisonCell, ComparisonRow, Exit, RunSummary},
    model::Severity,
    report::messages::{RunConclusion, format_count},
};

pub const TOOL_VERSION: &str = env!("CARGO_PKG_VERSION");

/// With more servers than this, a check gets counts and names instead of one column per server.
const MAX_MATRIX_COLUMNS: usize = 16;

pub const SERVER_HEADINGS: [&str; 7] = ["#", "Server", "Mode", "Failed", "Warned", "Passed", "Coverage"];

pub fn is_matrix(comparison: &Comparison) -> bool {
    comparison.servers.len() <= MAX_MATRIX_COLUMNS
}

/// Returns `None` unless `comparison` is of two runs of one server.
pub fn build_conclusion(comparison: &Comparison) -> Option<RunConclusion> {
    comparison.changes.as_ref()?;
    let counts = group_changes(comparison)
        .map(|(kind, changes)| format!("{} {}", changes.len(), kind.to_string().to_lowercase()));
    let reason = Some(counts.collect::<Vec<_>>().join(", ")).filter(|counts| !counts.is_empty());
    let exit = comparison.exit_code();
    let (word, default_reason) = match exit {
        Exit::Passed => ("No regression", "nothing changed"),
        Exit::Failed => ("Regressed", ""),
        Exit::Usage | Exit::Incomplete => ("Incomplete", "neither run has a verdict for any check"),
    };
    Some(RunConclusion { exit, word, reason: reason.unwrap_or(default_reason.into()), untested: None })
}

pub fn group_changes(comparison: &Comparison) -> impl Iterator<Item = (ChangeKind, Vec<&Change>)> {
    let groups = ChangeKind::VARIANTS.iter().map(|kind| (*kind, comparison.filter_changes(*kind).collect::<Vec<_>>()));
    groups.filter(|(_, changes)| !changes.is_empty())
}

pub fn format_severity_suffix(severity: Option<Severity>) -> String {
    severity.map(|severity| format!(" ({severity})")).unwrap_or_default()
}

pub fn format_transition(change: &Change) -> String {
    let [before, after] = [change.severity_before, change.severity_after].map(format_severity_suffix);
    format!("{}{before} to {}{after}{}", change.before, change.after, if change.accepted { ", accepted" } else { "" })
}

pub fn format_overview(comparison: &Comparison) -> String {
    format!(
        "{}, {}, {} with differences. Graded against {} by mcp-authproof {TOOL_VERSION}.",
        format_count(comparison.servers.len(), "run", "runs"),
        format_count(comparison.checks.len(), "check", "checks"),
        comparison.checks.iter().filter(|row| row.differs).count(),
        comparison
            .revision
            .map_or("each server's own MCP revision".into(), |revision| format!("MCP revision {revision}")),
    )
}

/// Returns a warning if the comparison could be misread.
pub fn get_caveat(comparison: &Comparison) -> Option<&'static str> {
    match (&comparison.servers[..], &comparison.changes) {
        (servers, None) if servers.iter().any(|server| server.halted.is_some()) => {
            Some("A server that could not be tested does not count as a difference.")
        }
        ([_, _], None) => Some("The two runs are of different servers, so nothing counts as a regression."),
        ([before, after], Some(_)) if before.started_at > after.started_at => {
            Some("The second run is older than the first. Changes are listed from the first to the second.")
        }
        _ => None,
    }
}

fn format_coverage(server: &RunSummary) -> String {
    format!("{} of {}", server.tally.verdict_count(), server.tally.applicable_count())
}

/// Returns the cells under `SERVER_HEADINGS`. An aborted run shows `-`, since zero failures would be misleading.
pub fn build_server_cells(number: usize, server: &RunSummary) -> Vec<String> {
    let count = |count: usize| if server.halted.is_some() { "-".into() } else { count.to_string() };
    let counts = [server.tally.failed, server.tally.warned, server.tally.passed].map(count);
    let leading_cells = [number.to_string(), server.label.clone(), server.mode.to_string()];
    leading_cells.into_iter().chain(counts).chain([format_coverage(server)]).collect()
}

pub fn format_server_details(server: &RunSummary) -> String {
    let mut details: Vec<_> = [&server.url].into_iter().filter(|url| **url != server.label).cloned().collect();
    details.extend(server.software.clone());
    details.push(server.started_at.clone());
    details.extend((server.tool_version != TOOL_VERSION).then(|| format!("mcp-authproof {}", server.tool_version)));
    details.extend((!server.accepted.is_empty()).then(|| format!("{} accepted by a baseline", server.accepted.len())));
    details.extend(server.halted.as_ref().map(|cause| format!("not tested: {cause}")));
    details.join(", ")
}

/// Whether `row` has a difference or a finding, and is therefore shown by default.
fn is_notable(row: &ComparisonRow) -> bool {
    row.differs || row.tally.failed + row.tally.warned > 0
}

/// Returns the rows to show under each heading, and a summary of the hidden rows.
pub fn group_rows(
    comparison: &Comparison,
    include_all: bool,
) -> (Vec<(&'static str, Vec<&ComparisonRow>)>, Option<String>) {
    let (shown, hidden): (Vec<_>, Vec<_>) = comparison.checks.iter().partition(|row| include_all || is_notable(row));
    let (different, identical) = shown.into_iter().partition(|row| row.differs);
    let mut groups = vec![("Different outcomes", different), ("Identical outcomes", identical)];
    groups.retain(|(_, rows): &(_, Vec<_>)| !rows.is_empty());
    let passed = hidden.iter().filter(|row| row.tally.passed > 0).count();
    let hidden_summary = (!hidden.is_empty()).then(|| {
        let checks = format_count(hidden.len(), "other check", "other checks");
        format!("The runs agree on {checks}: {passed} passed, {} without a verdict.", hidden.len() - passed)
    });
    (groups, hidden_summary)
}

pub const LEGEND: &str = "* accepted by a baseline, ? inconclusive, - not tested, n/a not applicable. \
    Coverage is the number of applicable checks that have a verdict.";

pub fn get_status_mark(cell: &ComparisonCell) -> &'static str {
    match cell.status {
        CheckStatus::Fail if cell.accepted => "FAIL*",
        CheckStatus::Fail => "FAIL",
        CheckStatus::Warn if cell.accepted => "warn*",
        CheckStatus::Warn => "warn",
        CheckStatus::Inconclusive => "?",
        CheckStatus::NotTested | CheckStatus::Manual => "-",
        CheckStatus::NotApplicable => "n/a",
        CheckStatus::Pass => "pass",
    }
}

/// Returns the labels of the servers with a finding in `row`, failures first.
pub fn get_affected_servers<'a>(comparison: &'a Comparison, row: &ComparisonRow) -> Vec<&'a str> {
    let mut servers: Vec<_> =
        row.cells.iter().zip(&comparison.servers).filter(|(cell, _)| cell.status.is_finding()).collect();
    servers.sort_by_key(|(cell, _)| cell.status);
    servers.into_iter().map(|(_, server)| server.label.as_str()).collect()
}
