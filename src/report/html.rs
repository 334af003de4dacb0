//! Renders a run as one self-contained HTML page, without scripts or external resources.

use minijinja::{Environment, HtmlEscape, UndefinedBehavior, Value, value::Serde};
use serde_json::json;

use super::{RenderError, exchange, messages, untested};
use crate::{
    gate::{CheckStatus, ChecklistItem, StatusCounts, build_checklist},
    model::{CheckResult, Observation, Run},
};

const TEMPLATES: [(&str, &str); 5] = [
    ("page.html", include_str!("../../reports/templates/page.html")),
    ("style.css", include_str!("../../reports/templates/style.css")),
    ("parts.html", include_str!("../../reports/templates/parts.html")),
    ("run.html", include_str!("../../reports/templates/run.html")),
    ("comparison.html", include_str!("../../reports/templates/comparison.html")),
];

pub fn render(run: &Run) -> Result<String, RenderError> {
    let suites = run.results.chunk_by(|a, b| a.suite == b.suite).map(|results| {
        let checks: Vec<_> = results.iter().map(|result| build_check_context(result, !result.outcome.is_finding())).collect();
        json!({ "name": results[0].suite, "tally": build_counts_context(&StatusCounts::from_results(results)), "checks": checks })
    });
    let checklist = build_checklist(run);
    let states =
        [CheckStatus::Fail, CheckStatus::Pass, CheckStatus::NotTested, CheckStatus::NotApplicable, CheckStatus::Manual];
    let count_items = |state| checklist.iter().filter(|item| item.state == state).count();
    let context = json!({
        "subject": run.target.name.as_ref().unwrap_or(&run.target.url),
        "conclusion": messages::build_conclusion(run),
        "metadata": Vec::from_iter(messages::get_run_metadata(run)),
        "tally": build_counts_context(&StatusCounts::from_results(&run.results)),
        "halted": run.halted,
        "gaps": run.gaps,
        "stale": run.stale_baseline,

        "discovery": run.discovery,
        "findings": messages::get_sorted_findings(run).into_iter().map(|result| build_check_context(result, true)).collect::<Vec<_>>(),
        "untested": untested::group_by_reason(run),
        "notes": run.notes,
        "operations": messages::group_operations(run, true),
        "hosts": run.contacted_hosts,
        "checklist": checklist.iter().map(build_requirement_context).collect::<Vec<_>>(),
        "checklist_counts": states.map(|state| (state, count_items(state))),
        "suites": suites.collect::<Vec<_>>(),
    });
    render_template("run.html", &context)
}

pub fn render_template(template: &str, context: &serde_json::Value) -> Result<String, RenderError> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_syntax(minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.add_filter("prose", escape_html_text);
    environment.add_filter("sentence", |text: &str| messages::capitalize_first(text) + ".");
    for (name, source) in TEMPLATES {
        environment.add_template(name, source)?;
    }
    Ok(environment.get_template(template)?.render(Serde(context))? + "\n")
}

/// HTML-escapes `text`, and wraps spans between backticks in `<code>`.
fn escape_html_text(text: &str) -> Value {
    let spans = messages::split_code_spans(text).map(|(is_code, span)| match is_code {
        true => format!("<code>{}</code>", HtmlEscape(span)),
        false => HtmlEscape(span).to_string(),
    });
    Value::from_safe_string(spans.collect())
}

/// Returns `counts` as text and as the segments of a bar chart.
pub fn build_counts_context(counts: &StatusCounts) -> serde_json::Value {
    let parts = [
        (CheckStatus::Fail, counts.failed),
        (CheckStatus::Warn, counts.warned + counts.accepted),
        (CheckStatus::Pass, counts.passed),
        (CheckStatus::Inconclusive, counts.inconclusive),
        (CheckStatus::NotTested, counts.not_tested),
    ];
    json!({ "text": messages::format_status_counts(counts), "parts": parts })
}

fn build_check_context(result: &CheckResult, with_evidence: bool) -> serde_json::Value {
    json!({
        "id": result.id,
        "title": result.title,
        "is_finding": result.outcome.is_finding(),
        "summary": result.summary,
        "status": CheckStatus::from_result(result),
        "severity": result.severity,
        "impact": result.impact,
        "exceeded_baseline": messages::format_exceeded_baseline(result),
        "accepted": result.accepted.as_ref().map(messages::format_acceptance),
        "requirement": result.requirement,
        "level": messages::format_level(result),
        "source": { "label": result.source.label, "link": messages::get_source_url(&result.source) },
        "remedy": result.remedy,
        "observations": result.observations.iter().filter(|_| with_evidence).map(build_observation_context).collect::<Vec<_>>(),
    })
}

fn build_observation_context(observation: &Observation) -> serde_json::Value {
    let exchanges = observation.exchanges.iter();
    let exchanges = exchanges.map(|http_exchange| json!({ "lines": exchange::format_transcript(http_exchange), "curl": exchange::format_curl_command(http_exchange) }));
    json!({ "lines": messages::format_observation_lines(observation), "exchanges": exchanges.collect::<Vec<_>>() })
}

fn build_requirement_context(item: &ChecklistItem) -> serde_json::Value {
    let ChecklistItem { requirement, state, results } = item;
    let findings = results.iter().filter(|result| result.outcome.is_finding());
    json!({
        "id": requirement.id,
        "text": requirement.text,
        "level": requirement.level.to_string(),
        "source": { "label": requirement.source.label, "link": messages::get_source_url(&requirement.source) },
        "manual": requirement.manual,
        "state": state,
        "checks": requirement.checks,
        "passed": StatusCounts::from_results(results.iter().copied()).passed,
        "findings": findings.map(|result| &result.id).collect::<Vec<_>>(),
    })
}
