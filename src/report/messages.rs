//! Messages that several report formats share.

use serde::Serialize;

use crate::{
    gate::{DEFAULT_BASELINE_SEVERITY, Exit, StatusCounts, exit, fails_run, sort_by_severity},
    model::{
        Acceptance, CheckResult, Coverage, CoverageGap, Level, Observation, OperationCoverage, Revision, Run, Source,
    },
};

/// The overall result, shown at the start or the end of a report.
#[derive(Serialize)]
pub struct RunConclusion {
    pub exit: Exit,
    pub word: &'static str,
    pub reason: String,
    pub untested: Option<String>,
}

/// Names the core suites that reached no verdict, if there are any.
pub fn format_untested_core(run: &Run) -> Option<String> {
    let names: Vec<_> = run.untested_core_suites.iter().map(ToString::to_string).collect();
    (!names.is_empty()).then(|| format!("core suites not tested: {}", names.join(", ")))
}

pub fn build_conclusion(run: &Run) -> RunConclusion {
    let (exit, counts) = (exit(run), StatusCounts::from_results(&run.results));
    let failing_count = run.results.iter().filter(|result| fails_run(result, run.strict)).count();
    let mut reasons = Vec::new();
    let mut add_reason = |count: usize, singular: &str, plural: &str| {
        if count > 0 {
            reasons.push(format_count(count, singular, plural));
        }
    };
    add_reason(counts.failed, "check failed", "checks failed");
    add_reason(failing_count - counts.failed, "warning fails under --strict", "warnings fail under --strict");
    add_reason(run.stale_baseline.len(), "baseline entry is stale", "baseline entries are stale");
    if run.halted.is_some() {
        reasons.push("the server could not be tested".into());
    } else {
        add_reason(counts.inconclusive, "check was inconclusive", "checks were inconclusive");
        add_reason(run.gaps.len(), "coverage gap remains", "coverage gaps remain");
    }
    if reasons.is_empty() {
        let tested = format_count(counts.verdict_count(), "check", "checks");
        reasons.push(match counts.accepted {
            0 => format!("no failure in the {tested} with a verdict"),
            accepted => {
                format!(
                    "no new failure in {tested}; the baseline accepts {}",
                    format_count(accepted, "finding", "findings")
                )
            }
        });
    }
    let word = match exit {
        Exit::Passed => "Passed",
        Exit::Failed => "Failed",
        Exit::Usage | Exit::Incomplete => "Incomplete",
    };
    RunConclusion { exit, word, reason: reasons.join(", "), untested: format_untested_core(run) }
}

pub fn format_gap(gap: &CoverageGap) -> String {
    format!("{}. {}", gap.reason.trim_end_matches('.'), gap.remedy)
}

pub fn format_count(count: usize, singular: &str, plural: &str) -> String {
    format!("{count} {}", if count == 1 { singular } else { plural })
}

/// Returns text such as `2 failed, 40 passed`.
pub fn format_status_counts(counts: &StatusCounts) -> String {
    let parts = [
        (counts.failed, "failed"),
        (counts.warned, "warned"),
        (counts.accepted, "accepted"),
        (counts.passed, "passed"),
        (counts.inconclusive, "inconclusive"),
        (counts.not_tested, "not tested"),
        (counts.not_applicable, "not applicable"),
        (counts.manual, "manual"),
    ];
    let parts: Vec<_> =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
    if parts.is_empty() { "no checks".into() } else { parts.join(", ") }
}

#[derive(Serialize)]
pub struct MetadataEntry {
    /// The property name in JUnit and SARIF, which is part of those formats.
    pub key: &'static str,
    pub label: &'static str,
    pub value: String,
}

/// Returns the target, mode, revision, start time and tool version of `run`.
pub fn get_run_metadata(run: &Run) -> impl Iterator<Item = MetadataEntry> {
    let entries = [
        ("coverage", "Coverage", format_untested_core(run)),
        ("target", "Target", Some(run.target.url.clone())),
        ("name", "Name", run.target.name.clone()),
        ("server", "Server", run.target.server.clone()),
        ("mode", "Mode", Some(format!("{}{}", run.mode, if run.strict { ", strict" } else { "" }))),
        ("revision", "Revision", Some(format_revision(run.revision))),
        ("time", "Time", Some(run.started_at.clone())),
        ("tool", "Tool", Some(format!("mcp-authproof {}", run.tool_version))),
    ];
    entries.into_iter().filter_map(|(key, label, value)| Some(MetadataEntry { key, label, value: value? }))
}

pub fn format_revision(revision: Option<Revision>) -> String {
    revision.map_or("unknown".into(), |revision| revision.to_string())
}

/// Returns the findings by descending severity, with those that a baseline accepts last.
pub fn get_sorted_findings(run: &Run) -> Vec<&CheckResult> {
    let mut findings = sort_by_severity(&run.results);
    findings.sort_by_key(|result| result.accepted.is_some());
    findings
}

/// The severity, or nothing for a run that was saved without one.
pub fn format_severity(result: &CheckResult) -> String {
    result.severity.map(|severity| severity.to_string()).unwrap_or_default()
}

pub fn format_impact_line(result: &CheckResult) -> Option<(&'static str, String)> {
    result.impact.clone().map(|impact| ("impact", impact))
}

/// Explains that the severity of `result` exceeds the limit of its baseline entry, if it does.
pub fn format_exceeded_baseline(result: &CheckResult) -> Option<String> {
    let (limit, severity) = result.exceeded_baseline_severity.zip(result.severity)?;
    Some(format!(
        "The baseline entry accepts findings up to {limit}, and this one is {severity}. \
         Fix it, or renew the entry with --write-baseline FILE or `severity = \"{severity}\"`"
    ))
}

pub fn format_observation_lines(observation: &Observation) -> Vec<(&'static str, String)> {
    let response = match observation.expected.as_str() {
        "" => observation.got.clone(),
        expected => format!("{}; expected {expected}", observation.got),
    };
    let lines = [
        ("request", observation.sent.clone()),
        ("response", response),
        ("control", observation.control.clone().unwrap_or_default()),
    ];
    lines.into_iter().filter(|(_, text)| !text.is_empty()).collect()
}

pub fn format_rule(result: &CheckResult) -> String {
    let link = get_source_url(&result.source).map(|url| format!(" <{url}>")).unwrap_or_default();
    format!("{}, {}{link}", format_level(result), result.source.label)
}

/// Returns the requirement level, with an explanation if the finding fails although the level is not MUST.
pub fn format_level(result: &CheckResult) -> String {
    match result.level {
        level if result.decisive && level != Level::Must => {
            format!("{level} (access was gained, which fails at any level)")
        }
        level => level.to_string(),
    }
}

/// Returns `source.url` if it is HTTP(S). Reports link to no other URL. Spaces and angle brackets are percent-encoded.
pub fn get_source_url(source: &Source) -> Option<String> {
    url::Url::parse(&source.url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).map(String::from)
}

pub fn format_acceptance(acceptance: &Acceptance) -> String {
    let until = acceptance.until.as_ref().map(|until| format!(" (until {until})")).unwrap_or_default();
    let renewal = match acceptance.severity {
        Some(_) => String::new(),
        None => format!(
            " (the entry has no severity and accepts up to {DEFAULT_BASELINE_SEVERITY}; renew it with --write-baseline)"
        ),
    };
    format!("{}{until}{renewal}", acceptance.reason)
}

/// Formats a finding as labelled lines, with at most `max_observations` observations.
pub fn format_finding_lines(result: &CheckResult, max_observations: usize) -> Vec<(&'static str, String)> {
    let mut lines = Vec::from_iter(format_impact_line(result));
    lines.extend(result.observations.iter().take(max_observations).flat_map(format_observation_lines));
    if result.observations.len() > max_observations {
        lines.push(("", format!("and {} more; --verbose shows all", result.observations.len() - max_observations)));
    }
    lines.extend(format_trailing_lines(result));
    lines
}

pub fn format_trailing_lines(result: &CheckResult) -> Vec<(&'static str, String)> {
    let mut lines = vec![("rule", format_rule(result)), ("fix", result.remedy.clone())];
    lines.extend(result.accepted.as_ref().map(|accepted| ("accepted", format_acceptance(accepted))));
    lines.extend(format_exceeded_baseline(result).map(|text| ("baseline", text)));
    lines
}

/// Operations that share a state and an explanation.
#[derive(Serialize)]
pub struct OperationGroup<'a> {
    pub state: Coverage,
    pub label: &'static str,
    pub detail: &'a str,
    pub names: Vec<&'a str>,
}

/// Groups the operations of `run`. Omits those with `Coverage::Observed` unless `with_observed` is set.
pub fn group_operations(run: &Run, with_observed: bool) -> Vec<OperationGroup<'_>> {
    let mut operations: Vec<&OperationCoverage> =
        run.operations.iter().filter(|operation| with_observed || operation.state != Coverage::Observed).collect();
    operations.sort_by_key(|operation| (operation.state as u8, &operation.detail));
    let groups = operations.chunk_by(|a, b| (a.state, &a.detail) == (b.state, &b.detail)).map(|group| OperationGroup {
        state: group[0].state,
        label: match group[0].state {
            Coverage::Observed => "observed",
            Coverage::Unobserved => "unobserved",
            Coverage::NotExercised => "not called",
        },
        detail: &group[0].detail,
        names: group.iter().map(|operation| operation.name.as_str()).collect(),
    });
    groups.collect()
}

/// Joins at most `limit` of `names`, as in `a, b and 3 more`.
pub fn format_list(names: &[impl AsRef<str>], limit: usize) -> String {
    let shown: Vec<_> = names.iter().take(limit).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        omitted_count => format!("{} and {omitted_count} more", shown.join(", ")),
    }
}

/// Splits `text` at backticks into `(is_code, span)` pairs. With an odd number of backticks it is not split.
pub fn split_code_spans(text: &str) -> impl Iterator<Item = (bool, &str)> {
    let parts = if text.matches('`').count().is_multiple_of(2) { usize::MAX } else { 1 };
    [false, true].into_iter().cycle().zip(text.splitn(parts, '`'))
}

pub fn capitalize_first(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
