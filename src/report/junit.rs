//! JUnit XML: a test case for each check, and one for each other cause of a non-zero exit code.

use std::{cmp::Reverse, time::Duration};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{RenderError, messages};
use crate::{
    gate::{CheckStatus, fails_run},
    model::{CheckResult, Outcome, Run},
    text::sanitize_text,
};

pub fn render(run: &Run) -> Result<String, RenderError> {
    let mut report = Report::new("mcp-authproof");
    report.set_time(Duration::from_millis(run.duration_ms));
    let run_level_cases = build_run_level_cases(run);
    if !run_level_cases.is_empty() || run.results.is_empty() {
        report.add_test_suite(build_test_suite(run, "run", run_level_cases));
    }
    let mut suites: Vec<_> = run.results.chunk_by(|a, b| a.suite == b.suite).map(Vec::from_iter).collect();
    suites.iter_mut().for_each(|results| results.sort_by_key(|result| Reverse(result.severity)));
    suites.sort_by_key(|results| Reverse(results[0].severity));
    for results in suites {
        let cases = results.iter().map(|result| build_test_case(run, result)).collect();
        report.add_test_suite(build_test_suite(run, &results[0].suite.to_string(), cases));
    }
    Ok(report.to_string()?)
}

fn build_test_suite(run: &Run, name: &str, mut cases: Vec<TestCase>) -> TestSuite {
    // CI systems identify a case by class and name, so the class includes the target name to avoid collisions.
    let class = sanitize_text(&format!("{}.{name}", run.target.name.as_deref().unwrap_or("mcp-authproof")));
    for case in &mut cases {
        case.set_classname(&class);
    }
    let mut suite = TestSuite::new(name);
    suite.add_properties(
        messages::get_run_metadata(run).map(|entry| (entry.key.to_owned(), sanitize_text(&entry.value))),
    );
    suite.add_test_cases(cases);
    suite
}

fn build_run_level_cases(run: &Run) -> Vec<TestCase> {
    let build_case = |name: &str, kind, message: &str, body: String| {
        let mut status = TestCaseStatus::non_success(kind);
        status.set_message(sanitize_text(message)).set_description(body);
        TestCase::new(sanitize_text(name), status)
    };

    let abort =
        run.halted.iter().map(|cause| build_case("run.started", NonSuccessKind::Error, cause, sanitize_text(cause)));
    let gaps = (1..).zip(&run.gaps).map(|(number, gap)| {
        build_case(&format!("run.gap-{number}"), NonSuccessKind::Error, &gap.reason, sanitize_text(&gap.remedy))
    });
    let stale = run.stale_baseline.iter().map(|entry| {
        build_case(
            &format!("baseline.{}", entry.id),
            NonSuccessKind::Failure,
            &entry.reason,
            sanitize_text(&entry.reason),
        )
    });
    abort.chain(gaps).chain(stale).collect()
}

fn build_test_case(run: &Run, result: &CheckResult) -> TestCase {
    let summary = result.severity.map_or(result.summary.clone(), |severity| format!("{severity}: {}", result.summary));
    let (mut status, message) = match (result.outcome, &result.accepted) {
        _ if fails_run(result, run.strict) => (TestCaseStatus::non_success(NonSuccessKind::Failure), summary),
        (Outcome::Inconclusive, _) if run.halted.is_some() => (TestCaseStatus::skipped(), summary),
        (Outcome::Inconclusive, _) => (TestCaseStatus::non_success(NonSuccessKind::Error), summary),
        (Outcome::Skip, _) => (TestCaseStatus::skipped(), format!("{}: {summary}", CheckStatus::from_result(result))),
        (_, Some(accepted)) => {
            (TestCaseStatus::skipped(), format!("accepted: {}", messages::format_acceptance(accepted)))
        }
        _ => (TestCaseStatus::success(), summary),
    };
    status.set_message(sanitize_text(&message)).set_description(format_details(result));
    let passes = matches!(status, TestCaseStatus::Success { .. });
    let mut case = TestCase::new(sanitize_text(&result.id), status);
    if passes {
        case.set_system_out(format_details(result));
    }
    case
}

fn format_details(result: &CheckResult) -> String {
    let mut labelled_lines = if result.outcome.is_finding() {
        messages::format_finding_lines(result, usize::MAX)
    } else {
        vec![("check", result.title.clone())]
    };
    labelled_lines.extend(result.enable.clone().map(|hint| ("to test", hint)));
    let grade = format!("{}  {}", result.outcome.to_string().to_uppercase(), messages::format_severity(result));
    let headline = format!("{}  {}  {}", grade.trim_end(), result.id, result.summary);
    let lines = [headline].into_iter().chain(labelled_lines.iter().map(|(label, text)| format!("{label:<10}{text}")));
    lines.map(|line| sanitize_text(&line)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        gate::test_fixtures::{
            build_gap, build_result, build_run, build_run_with_outcomes, build_stale_entry, with_acceptance,
        },
        model::Outcome::*,
    };

    /// Returns the name of the first child element of each test case.
    fn get_case_elements(run: &Run) -> Vec<String> {
        let xml = render(run).unwrap();
        let document = roxmltree::Document::parse(&xml).unwrap();
        let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
        cases.map(|case| case.first_element_child().unwrap().tag_name().name().to_owned()).collect()
    }

    #[test]
    fn maps_each_outcome_to_its_element() {
        let all = build_run_with_outcomes(&[Fail, Inconclusive, Skip, Warn, Pass]);
        assert_eq!(get_case_elements(&all), ["failure", "system-out", "error", "skipped", "system-out"]);
        assert_eq!(get_case_elements(&Run { strict: true, ..build_run_with_outcomes(&[Warn]) }), ["failure"]);
        assert_eq!(get_case_elements(&build_run(vec![with_acceptance(build_result("token.a", Fail))])), ["skipped"]);
    }

    #[test]
    fn run_level_errors_have_their_own_test_cases() {
        let run_with_errors =
            Run { gaps: vec![build_gap()], stale_baseline: vec![build_stale_entry()], ..build_run_with_outcomes(&[]) };
        assert_eq!(get_case_elements(&run_with_errors), ["error", "failure"]);
        assert_eq!(
            get_case_elements(&Run { halted: Some("down".into()), ..build_run_with_outcomes(&[Inconclusive]) }),
            ["error", "skipped"]
        );
    }
}
