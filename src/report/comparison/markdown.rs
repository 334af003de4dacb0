//! Renders a comparison as Markdown, for a pull request or a documentation page.

use super::messages::*;
use crate::{
    gate::{Change, Comparison, ComparisonCell, ComparisonRow},
    report::{
        Options,
        markdown_page::{MarkdownPage, escape_markdown, format_code_span},
        messages,
    },
};

const MAX_LISTED_NAMES: usize = 3;

pub fn render(comparison: &Comparison, options: &Options) -> String {
    let mut page = MarkdownPage::default();
    match build_conclusion(comparison) {
        Some(conclusion) => page.write_conclusion(&conclusion),
        None => page.write_line("## MCP authorization: comparison"),
    }
    page.write_block(&format_overview(comparison));
    get_caveat(comparison).iter().for_each(|caveat| page.write_block(caveat));
    for (kind, changes) in group_changes(comparison) {
        let format_change = |change: &Change| {
            format!(
                "{} ({}): {}",
                format_code_span(&change.id),
                format_transition(change),
                escape_markdown(&change.summary)
            )
        };
        page.write_list(&kind.to_string(), changes.into_iter().map(format_change));
    }
    // The server table precedes a matrix. A long one goes last, where the page may be truncated.
    if is_matrix(comparison) {
        write_server_table(&mut page, comparison);
    }
    if comparison.changes.is_none() || options.verbose {
        write_check_table(&mut page, comparison, options.verbose);
    }
    if !is_matrix(comparison) {
        write_server_table(&mut page, comparison);
    }
    page.finish()
}

fn write_server_table(page: &mut MarkdownPage, comparison: &Comparison) {
    let rows = (1..).zip(&comparison.servers).map(|(number, server)| {
        let mut cells = build_server_cells(number, server);
        cells[1] = format_code_span(&server.label);
        cells.push(escape_markdown(&format_server_details(server)));
        cells
    });
    page.write_block("### Runs");
    page.write_table(&[&SERVER_HEADINGS[..], &["Details"]].concat(), rows);
}

fn write_check_table(page: &mut MarkdownPage, comparison: &Comparison, verbose: bool) {
    let is_matrix = is_matrix(comparison);
    let mut headings = vec!["Check".to_owned()];
    if is_matrix {
        headings.extend(comparison.servers.iter().map(|server| format_code_span(&server.label)));
    } else {
        headings.extend(["Servers".into(), "With a finding".into()]);
    }
    let cells = |row: &ComparisonRow| {
        let mut cells = vec![format_code_span(&row.id) + &format_severity_suffix(row.severity)];
        if is_matrix {
            cells.extend(row.cells.iter().map(format_emphasized_mark));
        } else {
            let names: Vec<_> = get_affected_servers(comparison, row).into_iter().map(format_code_span).collect();
            cells.extend([messages::format_status_counts(&row.tally), messages::format_list(&names, MAX_LISTED_NAMES)]);
        }
        cells
    };
    let (groups, hidden_summary) = group_rows(comparison, verbose);
    for (heading, rows) in groups {
        page.write_block(&format!("### {heading}"));
        page.write_table(&headings, rows.into_iter().map(cells));
    }
    hidden_summary.iter().for_each(|hidden_summary| page.write_block(hidden_summary));
    if is_matrix {
        page.write_block(&format!("Key: {LEGEND}"));
    }
}

fn format_emphasized_mark(cell: &ComparisonCell) -> String {
    let mark = get_status_mark(cell).replace('*', r"\*");
    if cell.status.is_finding() { format!("**{mark}**") } else { mark }
}
