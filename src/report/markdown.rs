//! Renders a run for a pull request or a job summary. The most important sections come first, because the end may be
//! truncated.

use super::{
    exchange,
    markdown_page::{MarkdownPage, escape_markdown, format_code_block, format_code_span},
    messages, untested,
};
use crate::{
    gate::{CheckStatus, StatusCounts},
    model::{CheckResult, Run},
};

const MAX_OBSERVATIONS: usize = 3;
const MAX_LISTED_NAMES: usize = 8;

pub fn render(run: &Run) -> String {
    let mut page = MarkdownPage::default();
    page.write_conclusion(&messages::build_conclusion(run));
    let (names, values): (Vec<_>, Vec<_>) =
        messages::get_run_metadata(run).map(|entry| (entry.label, escape_markdown(&entry.value))).unzip();
    page.write_table(&names, [values]);
    if let Some(cause) = &run.halted {
        page.write_block(&format!("**Not tested:** {}", escape_markdown(cause)));
    }
    page.write_list(
        "Coverage gaps",
        run.gaps.iter().map(|gap| format!("**Untested:** {}", escape_markdown(&messages::format_gap(gap)))),
    );
    let stale = run
        .stale_baseline
        .iter()
        .map(|entry| format!("{}: {}", format_code_span(&entry.id), escape_markdown(&entry.reason)));
    page.write_list("Stale baseline entries", stale);

    let findings = messages::get_sorted_findings(run);
    if !findings.is_empty() {
        page.write_block("### Findings");
        page.write_table(
            &["Outcome", "Severity", "Check", "Summary"],
            findings.iter().map(|finding| build_finding_row(finding)),
        );
    }
    if run.halted.is_none() {
        write_suites(&mut page, run);
    }
    write_run_details(&mut page, run);
    if !findings.is_empty() {
        page.write_block("### Evidence and fixes");
    }
    findings.iter().for_each(|finding| page.write_block(format_finding_details(finding).trim_end()));
    page.finish()
}

fn build_finding_row(result: &CheckResult) -> Vec<String> {
    let (id, summary) = (format_code_span(&result.id), escape_markdown(&result.summary));
    match &result.accepted {
        Some(accepted) => {
            let reason = escape_markdown(&messages::format_acceptance(accepted));
            vec![
                format!("{}, accepted", result.outcome),
                messages::format_severity(result),
                id,
                format!("{summary} **Accepted:** {reason}"),
            ]
        }
        None => vec![format!("**{}**", result.outcome), messages::format_severity(result), id, summary],
    }
}

fn write_suites(page: &mut MarkdownPage, run: &Run) {
    let build_row =
        |name: String, results| vec![name, messages::format_status_counts(&StatusCounts::from_results(results))];
    let suite_rows =
        run.results.chunk_by(|a, b| a.suite == b.suite).map(|results| build_row(results[0].suite.to_string(), results));
    page.write_block("### Suites");
    page.write_table(&["Suite", "Checks"], suite_rows.chain([build_row("**all**".into(), &run.results)]));
}

fn write_run_details(page: &mut MarkdownPage, run: &Run) {
    let format_names = |names: &[&str]| {
        messages::format_list(&names.iter().map(|name| format_code_span(name)).collect::<Vec<_>>(), MAX_LISTED_NAMES)
    };
    let groups = untested::group_by_reason(run).into_iter().filter(|group| group.status != CheckStatus::NotApplicable);
    let no_verdict_items = groups.map(|group| {
        let hint = group.enable.map(|hint| format!(" To test: {}", escape_markdown(hint))).unwrap_or_default();
        format!(
            "**{}:** {}.{hint} ({})",
            group.status,
            escape_markdown(group.reason.trim_end_matches('.')),
            format_names(&group.ids)
        )
    });
    page.write_list("Without a verdict", no_verdict_items);
    let operations = messages::group_operations(run, false).into_iter();
    let operations = operations.map(|group| {
        format!("**{}:** {} ({})", group.label, escape_markdown(group.detail), format_names(&group.names))
    });
    page.write_list("Tools and resources", operations);
    page.write_list("Notes", run.notes.iter().map(|note| format!("**Note:** {}", escape_markdown(note))));
    page.write_list("Hosts that the server contacted", run.contacted_hosts.iter().map(|host| format_code_span(host)));
}

fn format_finding_details(result: &CheckResult) -> String {
    let source = escape_markdown(&result.source.label);
    let source = match messages::get_source_url(&result.source) {
        // A backtick in the URL could pair with another one in the line and form a code span.
        Some(url) => format!("[{source}](<{}>)", url.replace('`', "%60").replace('\\', "%5C")),
        None => source,
    };
    let observations = result.observations.iter().take(MAX_OBSERVATIONS);
    let mut lines: Vec<_> = observations
        .flat_map(messages::format_observation_lines)
        .map(|(label, text)| format!("{label:<9}{text}"))
        .collect();
    let first_exchange = result.observations.iter().flat_map(|observation| &observation.exchanges).next();
    lines.extend(first_exchange.map(|exchange| format!("repeat   {}", exchange::format_curl_command(exchange))));
    let evidence = if lines.is_empty() { String::new() } else { format_code_block(lines) + "\n\n" };
    let format_item = |label: &str, text: Option<String>| {
        text.map(|text| format!("- **{label}:** {}\n", escape_markdown(&text))).unwrap_or_default()
    };
    let impact = format_item("Impact", result.impact.clone());
    let baseline = format_item("Baseline", messages::format_exceeded_baseline(result));
    let grade = format!("{} {}", result.outcome.to_string().to_uppercase(), messages::format_severity(result));
    format!(
        "#### {} {}: {}\n\n{impact}\n<details><summary>Evidence</summary>\n\n{evidence}</details>\n\n- **Rule:** {}, {source}\n- **Fix:** {}\n{baseline}",
        grade.trim_end(),
        format_code_span(&result.id),
        escape_markdown(&result.summary),
        messages::format_level(result),
        escape_markdown(&result.remedy),
    )
}
