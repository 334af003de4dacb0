//! Renders a comparison as one HTML page.

use serde_json::{Value, json};

use super::messages::*;
use crate::{
    gate::{Comparison, ComparisonRow},
    report::{
        html::{build_counts_context, render_template},
        messages,
        options::RenderError,
    },
};

const MAX_LISTED_NAMES: usize = 100;

pub fn render(comparison: &Comparison) -> Result<String, RenderError> {
    let servers = (1..).zip(&comparison.servers).map(|(number, server)| {
        let (cells, details) = (build_server_cells(number, server), format_server_details(server));
        json!({ "label": server.label, "cells": cells, "details": details, "tally": build_counts_context(&server.tally) })
    });
    let changes = group_changes(comparison).map(|(kind, changes)| (kind.to_string(), changes));
    let groups = group_rows(comparison, true).0.into_iter();
    let groups = groups.map(|(heading, rows)| {
        (heading, rows.iter().map(|row| build_row_context(comparison, row)).collect::<Vec<_>>())
    });
    let context = json!({
        "conclusion": build_conclusion(comparison),
        "overview": format_overview(comparison),
        "caveat": get_caveat(comparison),
        "headings": SERVER_HEADINGS,
        "servers": servers.collect::<Vec<_>>(),
        "changes": changes.collect::<Vec<_>>(),
        "is_matrix": is_matrix(comparison),
        "groups": groups.collect::<Vec<_>>(),
        "legend": LEGEND,
    });
    render_template("comparison.html", &context)
}

fn build_row_context(comparison: &Comparison, row: &ComparisonRow) -> Value {
    let mut row_context = json!({ "id": row.id, "title": row.title, "severity": row.severity });
    if is_matrix(comparison) {
        row_context["cells"] = row.cells.iter().map(|cell| json!([cell.status, get_status_mark(cell)])).collect();
    } else {
        row_context["tally"] = build_counts_context(&row.tally);
        row_context["affected"] =
            messages::format_list(&get_affected_servers(comparison, row), MAX_LISTED_NAMES).into();
    }
    row_context
}
