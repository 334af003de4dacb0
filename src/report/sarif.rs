//! SARIF 2.1.0, as GitHub code scanning reads it.

use std::collections::BTreeMap;

use serde_json::json;
use serde_sarif::sarif::{
    self, ArtifactLocation, Invocation, Location, LogicalLocation, Message, MultiformatMessageString, Notification,
    PhysicalLocation, PropertyBag, Region, ReportingDescriptor, ResultLevel, Sarif, Tool, ToolComponent,
};

use super::{messages, untested};
use crate::{
    gate::{CheckStatus, is_complete, normalize_server_url},
    model::{CheckResult, Outcome, Run, Severity},
    text::{compute_digest, truncate_text},
};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const STALE_RULE: &str = "baseline.stale-entry";

/// Code scanning requires a repository file for each result. A server has none, so the settings file is used.
const PLACEHOLDER_FILE: &str = "authproof.toml";

/// Code scanning limits a description to 1,024 characters, and escaping can double the length.
const MAX_HEADLINE_CHARS: usize = 500;

pub fn build_log(run: &Run) -> Sarif {
    // Code scanning opens an alert for a suppressed result too, so accepted findings are notifications.
    let findings: Vec<_> =
        messages::get_sorted_findings(run).into_iter().filter(|finding| finding.accepted.is_none()).collect();
    let mut rules: Vec<_> = findings.iter().map(|finding| build_rule(finding)).collect();
    let mut results: Vec<_> = findings.iter().map(|result| build_finding_result(run, result)).collect();
    if !run.stale_baseline.is_empty() {
        let description = "A baseline entry is stale";
        rules.push(build_descriptor(
            STALE_RULE,
            description,
            description,
            "Remove the entry, or set a later `until` date.",
        ));
    }
    results.extend(run.stale_baseline.iter().map(|entry| {
        let (identity, text) = (format!("{STALE_RULE}/{}", entry.id), format!("{}: {}", entry.id, entry.reason));
        build_result(run, STALE_RULE, &identity, ResultLevel::Error, &text)
    }));
    let metadata = messages::get_run_metadata(run).map(|entry| (entry.key.into(), entry.value.into()));
    let driver = ToolComponent::builder().name("mcp-authproof").version(&run.tool_version).rules(rules).build();
    let sarif_run = sarif::Run::builder()
        .tool(Tool::builder().driver(driver).build())
        .invocations([build_invocation(run)])
        .results(results)
        .properties(PropertyBag { tags: None, additional_properties: metadata.collect() });
    Sarif::builder().schema(SCHEMA).version(sarif::Version::V2_1_0.to_string()).runs([sarif_run.build()]).build()
}

/// Code scanning shows `headline` as the title of an alert.
fn build_descriptor(id: &str, headline: &str, description: &str, help: &str) -> ReportingDescriptor {
    let build_text = |text: &str| MultiformatMessageString::builder().text(text).build();
    ReportingDescriptor::builder()
        .id(id)
        .short_description(build_text(&escape_text(&truncate_text(headline, MAX_HEADLINE_CHARS))))
        .full_description(build_text(description))
        .help(build_text(help))
        .build()
}

fn build_rule(result: &CheckResult) -> ReportingDescriptor {
    let score = match result.severity {
        Some(Severity::Critical) => "9.5",
        Some(Severity::High) => "8.0",
        Some(Severity::Medium) => "5.5",
        None if result.outcome == Outcome::Fail => "5.5",
        Some(Severity::Low) | None => "3.0",
    };
    let properties = PropertyBag {
        tags: Some(vec!["security".into(), result.suite.to_string()]),
        additional_properties: [
            ("security-severity".into(), score.into()),
            ("severity".into(), json!(result.severity)),
        ]
        .into(),
    };
    let description = format!("Check: {}. {}", result.title, messages::format_rule(result));
    ReportingDescriptor {
        help_uri: messages::get_source_url(&result.source),
        properties: Some(properties),
        ..build_descriptor(&result.id, &result.summary, &description, &result.remedy)
    }
}

fn build_finding_result(run: &Run, finding: &CheckResult) -> sarif::Result {
    let lines = (finding.severity.map(|severity| ("severity", severity.to_string())).into_iter())
        .chain(messages::format_impact_line(finding))
        .chain(finding.observations.iter().flat_map(messages::format_observation_lines))
        .chain(messages::format_exceeded_baseline(finding).map(|text| ("baseline", text)));
    let text = lines.fold(finding.summary.clone(), |text, (label, line)| format!("{text}\n{label}: {line}"));
    let level = if finding.outcome == Outcome::Fail || run.strict { ResultLevel::Error } else { ResultLevel::Warning };
    build_result(run, &finding.id, &finding.id, level, &text)
}

fn build_result(run: &Run, rule_id: &str, identity: &str, level: ResultLevel, text: &str) -> sarif::Result {
    let server = run.target.name.clone().unwrap_or_else(|| normalize_server_url(&run.target.url, run.mode));
    let server_key = run.target.url_digest.as_ref().filter(|_| run.target.name.is_none()).unwrap_or(&server);
    let fingerprint = compute_digest(&format!("{identity} {server_key}"));
    let file = PhysicalLocation::builder()
        .artifact_location(ArtifactLocation::builder().uri(PLACEHOLDER_FILE).build())
        .region(Region::builder().start_line(1).build());
    let resource = LogicalLocation::builder().name(server).fully_qualified_name(&run.target.url).kind("resource");
    sarif::Result::builder()
        .rule_id(rule_id)
        .level(level)
        .message(build_message(text))
        .locations([Location::builder().physical_location(file.build()).logical_locations([resource.build()]).build()])
        .partial_fingerprints(BTreeMap::from([("primaryLocationLineHash".to_owned(), format!("{fingerprint}:1"))]))
        .build()
}

fn build_invocation(run: &Run) -> Invocation {
    let notification = |level: ResultLevel, text: &str| {
        Notification::builder().level(json!(level)).message(build_message(text)).build()
    };
    let abort = run.halted.iter().map(|cause| notification(ResultLevel::Error, cause));
    let gaps = run.gaps.iter().map(|gap| notification(ResultLevel::Error, &messages::format_gap(gap)));
    let no_verdict_notifications = untested::group_by_reason(run)
        .into_iter()
        .filter(|group| group.status != CheckStatus::NotApplicable)
        .map(|group| {
            let level = if group.status == CheckStatus::Inconclusive { ResultLevel::Error } else { ResultLevel::Note };
            let hint = group.enable.map(|hint| format!(" {hint}")).unwrap_or_default();
            notification(level, &format!("{} ({}): {}{hint}", group.status, group.ids.join(", "), group.reason))
        });
    let coverage = messages::format_untested_core(run).map(|text| notification(ResultLevel::Warning, &text));
    let accepted = messages::get_sorted_findings(run).into_iter().filter_map(|finding| {
        let reason = messages::format_acceptance(finding.accepted.as_ref()?);
        Some(notification(ResultLevel::Note, &format!("The baseline accepts {}: {reason}", finding.id)))
    });
    let notifications: Vec<_> =
        coverage.into_iter().chain(abort).chain(gaps).chain(no_verdict_notifications).chain(accepted).collect();
    let conclusion = messages::build_conclusion(run);
    Invocation::builder()
        .execution_successful(is_complete(run))
        .start_time_utc(&run.started_at)
        .exit_code(conclusion.exit as i64)
        .exit_code_description(format!("{}: {}", conclusion.word, conclusion.reason))
        .tool_execution_notifications(notifications)
        .build()
}

fn build_message(text: &str) -> Message {
    Message::builder().text(escape_text(text)).build()
}

/// Even in plain text, SARIF reads `[text](url)` as a link and `{0}` as a placeholder.
fn escape_text(text: &str) -> String {
    text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        gate::test_fixtures::{self, build_gap, build_run_with_outcomes, build_stale_entry, with_acceptance},
        model::Outcome::*,
    };
    use serde_json::Value;

    fn build_sarif_run(run: &Run) -> Value {
        json!(build_log(run))["runs"][0].take()
    }

    #[test]
    fn findings_and_stale_entries_are_results_with_rules() {
        let mut run = Run { stale_baseline: vec![build_stale_entry()], ..build_run_with_outcomes(&[Warn, Pass, Fail]) };
        run.results.push(with_acceptance(test_fixtures::build_result("token.known", Fail)));
        let sarif = build_sarif_run(&run);
        let results = sarif["results"].as_array().unwrap();
        let levels: Vec<_> = results.iter().map(|result| &result["level"]).collect();
        assert_eq!(levels, ["error", "warning", "error"]);
        let notification = &sarif["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"];
        assert_eq!(notification, "The baseline accepts token.known: Planned for March (until 2027-03-31)");
        for (index, result) in results.iter().enumerate() {
            assert_eq!(result["ruleId"], sarif["tool"]["driver"]["rules"][index]["id"]);
        }
    }

    #[test]
    fn incomplete_run_is_not_a_successful_execution() {
        let is_successful = |run: Run| build_sarif_run(&run)["invocations"][0]["executionSuccessful"] == true;
        assert!(is_successful(build_run_with_outcomes(&[Fail, Skip])));
        assert!(!is_successful(build_run_with_outcomes(&[Fail, Inconclusive])));
        assert!(!is_successful(Run { gaps: vec![build_gap()], ..build_run_with_outcomes(&[Pass]) }));
        assert!(!is_successful(Run { halted: Some("down".into()), ..build_run_with_outcomes(&[Inconclusive]) }));
    }

    #[test]
    fn fingerprint_ignores_port_but_not_path() {
        let fingerprint = |url: &str| {
            let mut run = build_run_with_outcomes(&[Fail]);
            run.target.url = url.into();
            build_sarif_run(&run)["results"][0]["partialFingerprints"].take()
        };
        assert_eq!(fingerprint("http://localhost:1/mcp"), fingerprint("http://localhost:2/mcp"));
        assert_ne!(fingerprint("http://localhost:1/mcp"), fingerprint("http://localhost:1/other"));
    }

    #[test]
    fn escapes_links_and_placeholders() {
        assert_eq!(escape_text(r"\[a](b) {0}"), r"\\\[a\](b) {{0}}");
    }
}
