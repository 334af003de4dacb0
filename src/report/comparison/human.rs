//! Renders a comparison for a terminal.

use super::messages::*;
use crate::{
    gate::Comparison,
    report::{
        Options, messages,
        terminal::{INDENT, Style, TerminalWriter},
    },
    text::truncate_text,
};

const MAX_LABEL_CHARS: usize = 48;
const MAX_LISTED_NAMES: usize = 3;

pub fn render(comparison: &Comparison, options: &Options) -> String {
    let mut out = TerminalWriter::new(options.colour);
    out.write_line(&format_overview(comparison));
    // The server table explains a matrix's column numbers, so it comes first. A long one goes after the checks.
    if is_matrix(comparison) {
        write_server_table(&mut out, comparison);
    }
    if comparison.changes.is_none() || options.verbose {
        write_check_table(&mut out, comparison, options.verbose);
    }
    if !is_matrix(comparison) {
        write_server_table(&mut out, comparison);
    }
    for (kind, mut changes) in group_changes(comparison) {
        out.write_heading(&kind.to_string());
        changes.sort_by_key(|change| (std::cmp::Reverse(change.severity_after), &change.summary));
        for same_summary in changes.chunk_by(|a, b| a.summary == b.summary) {
            for change in same_summary {
                out.write(change.after, &format!("  {}", change.id))
                    .write_line(&format!("  {}", format_transition(change)));
            }
            out.write_line(&format!("{INDENT}{}", same_summary[0].summary));
        }
    }
    if let Some(caveat) = get_caveat(comparison) {
        out.start_paragraph().write_line(caveat);
    }
    if let Some(conclusion) = build_conclusion(comparison) {
        out.start_paragraph()
            .write(conclusion.exit, &conclusion.word.to_uppercase())
            .write_line(&format!(": {}.", conclusion.reason));
    }
    out.finish()
}

fn write_server_table(out: &mut TerminalWriter, comparison: &Comparison) {
    let mut rows = vec![SERVER_HEADINGS.map(String::from).to_vec()];
    rows.extend((1..).zip(&comparison.servers).map(|(number, server)| build_server_cells(number, server)));
    let get_column_width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(MAX_LABEL_CHARS);
    let widths: Vec<_> = (0..SERVER_HEADINGS.len()).map(get_column_width).collect();
    let align_row = |row: &[String]| -> String {
        row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}  ")).collect()
    };
    out.write_heading(align_row(&rows[0]).trim_end());
    for (row, server) in rows[1..].iter().zip(&comparison.servers) {
        out.write(Style::Plain, &align_row(row))
            .write(Style::Faint, &truncate_text(&format_server_details(server), 200))
            .write_line("");
    }
}

fn write_check_table(out: &mut TerminalWriter, comparison: &Comparison, verbose: bool) {
    let (groups, hidden_summary) = group_rows(comparison, verbose);
    let width = comparison
        .checks
        .iter()
        .map(|row| row.id.len() + format_severity_suffix(row.severity).len() + 2)
        .max()
        .unwrap_or(0)
        .clamp(20, 70);
    let is_matrix = is_matrix(comparison);
    for (heading, rows) in groups {
        let numbers: String =
            (1..=comparison.servers.len()).filter(|_| is_matrix).map(|number| format!("{number:<6}")).collect();
        out.write_heading(format!("{heading:<width$}{numbers}").trim_end());
        for row in rows {
            out.write(Style::Plain, &format!("{:<width$}", row.id.clone() + &format_severity_suffix(row.severity)));
            if is_matrix {
                for cell in &row.cells {
                    out.write(cell.status, &format!("{:<6}", get_status_mark(cell)));
                }
                out.write_line("");
                continue;
            }
            out.write_line(&messages::format_status_counts(&row.tally));
            let names = messages::format_list(
                &get_affected_servers(comparison, row),
                if verbose { usize::MAX } else { MAX_LISTED_NAMES },
            );
            if !names.is_empty() {
                out.write(Style::Faint, &format!("{INDENT}{names}")).write_line("");
            }
        }
    }
    out.start_paragraph();
    hidden_summary.iter().for_each(|hidden_summary| out.write_line(hidden_summary));
    if is_matrix {
        out.write(Style::Faint, LEGEND).write_line("");
    }
}
