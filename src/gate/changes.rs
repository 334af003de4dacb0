//! What changed between two runs of one server.

use serde::Serialize;
use strum::{Display, VariantArray};

use super::{
    comparison_table::{ComparisonCell, ComparisonRow, RunSummary},
    status::CheckStatus,
};
use crate::{
    model::{Mode, Severity},
    text::compute_digest,
};

/// In the order that reports list them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, VariantArray, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    #[strum(serialize = "Newly failing")]
    NewlyFailing,
    #[strum(serialize = "More severe")]
    MoreSevere,
    #[strum(serialize = "No longer tested")]
    NoLongerTested,
    #[strum(serialize = "Newly warning")]
    NewlyWarning,
    #[strum(serialize = "Now only a warning")]
    #[serde(rename = "eased")]
    Downgraded,
    Fixed,
    #[strum(serialize = "Newly tested")]
    NewlyTested,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub id: String,
    pub title: String,
    pub kind: ChangeKind,
    pub before: CheckStatus,
    pub after: CheckStatus,
    pub severity_before: Option<Severity>,
    pub severity_after: Option<Severity>,
    /// The check's summary in the second run.
    pub summary: String,
    /// Whether the second run's baseline accepts the finding.
    pub accepted: bool,
    pub regression: bool,
}

pub(super) fn is_same_server(before: &RunSummary, after: &RunSummary) -> bool {
    match (&before.name, &after.name) {
        (Some(before), Some(after)) => before == after,
        _ => before.url_digest == after.url_digest,
    }
}

/// Hashes the normalized `url`, to identify a server across runs even if its URL is redacted.
pub fn compute_url_digest(url: &str, mode: Mode) -> String {
    compute_digest(&normalize_server_url(url, mode))
}

/// Returns `url` in a form that is stable across runs. In launch mode it drops the port, which is ephemeral.
pub fn normalize_server_url(url: &str, mode: Mode) -> String {
    let Ok(mut parsed) = url::Url::parse(url) else { return url.to_owned() };
    if mode == Mode::Launch {
        // `set_port` fails only for a URL without a host, which has no port to remove.
        parsed.set_port(None).ok();
    }
    parsed.into()
}

pub(super) fn find_changes(rows: &[ComparisonRow], strict: bool) -> Vec<Change> {
    let build_change = |row: &ComparisonRow| {
        let [before, after] = &row.cells[..] else { return None };
        let change_kind = classify_change(before, after)?;
        let cause = after.cause.as_deref().and_then(|cause| rows.iter().find(|row| row.id == cause));
        // A check that is blocked by a new, accepted finding is not a regression.
        let has_accepted_cause = cause.is_some_and(|row| row.cells[1].accepted && !row.cells[0].status.is_finding());
        let get_result_summary =
            || after.summary.as_deref().unwrap_or("The second run did not include this check.").into();
        Some(Change {
            id: row.id.clone(),
            title: row.title.clone(),
            kind: change_kind,
            before: before.status,
            after: after.status,
            severity_before: before.severity,
            severity_after: after.severity,
            summary: cause.map_or_else(get_result_summary, |cause| format!("Explained or blocked by {}", cause.id)),
            accepted: after.accepted,
            regression: match change_kind {
                ChangeKind::NewlyFailing | ChangeKind::MoreSevere => !after.accepted,
                ChangeKind::NewlyWarning => strict && !after.accepted,
                ChangeKind::NoLongerTested => !has_accepted_cause,
                ChangeKind::Downgraded | ChangeKind::Fixed | ChangeKind::NewlyTested => false,
            },
        })
    };
    let mut sorted_changes: Vec<_> = rows.iter().filter_map(build_change).collect();
    sorted_changes.sort_by_key(|change| std::cmp::Reverse(change.severity_after));
    sorted_changes
}

fn classify_change(before: &ComparisonCell, after: &ComparisonCell) -> Option<ChangeKind> {
    match (before.status, after.status) {
        _ if before.was_tested() && !after.was_tested() => Some(ChangeKind::NoLongerTested),
        (CheckStatus::Warn, CheckStatus::Fail) => Some(ChangeKind::NewlyFailing),
        _ if before.severity.is_some() && after.severity > before.severity => Some(ChangeKind::MoreSevere),
        (before_status, after_status) if before_status == after_status => None,
        (_, CheckStatus::Fail) => Some(ChangeKind::NewlyFailing),
        (CheckStatus::Fail, CheckStatus::Warn) => Some(ChangeKind::Downgraded),
        (_, CheckStatus::Warn) => Some(ChangeKind::NewlyWarning),
        (before_status, CheckStatus::Pass) if before_status.is_finding() => Some(ChangeKind::Fixed),
        (_, CheckStatus::Pass) if !before.was_tested() => Some(ChangeKind::NewlyTested),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::{ChangeKind::*, *};
    use crate::{
        gate::{
            comparison::ComparisonBuilder,
            exit_code::Exit,
            test_fixtures::{
                build_comparison, build_result, build_run, build_run_with_outcomes, with_acceptance, with_target_name,
            },
        },
        model::{CheckResult, Outcome::*, Run, Target},
    };

    #[test]
    fn classifies_each_change_and_sets_exit_code() {
        let cases = [
            (Pass, Fail, Some(NewlyFailing), Exit::Failed),
            (Skip, Fail, Some(NewlyFailing), Exit::Failed),
            (Fail, Skip, Some(NoLongerTested), Exit::Failed),
            (Pass, Inconclusive, Some(NoLongerTested), Exit::Failed),
            (Pass, Warn, Some(NewlyWarning), Exit::Passed),
            (Fail, Warn, Some(Downgraded), Exit::Passed),
            (Fail, Pass, Some(Fixed), Exit::Passed),
            (Skip, Pass, Some(NewlyTested), Exit::Passed),
            (Fail, Fail, None, Exit::Passed),
            (Inconclusive, Inconclusive, None, Exit::Incomplete),
        ];
        for (before, after, expected_kind, expected_exit) in cases {
            let comparison =
                build_comparison(vec![build_run_with_outcomes(&[before]), build_run_with_outcomes(&[after])]);
            let actual_kind = comparison.changes.as_ref().unwrap().first().map(|change| change.kind);
            assert_eq!((actual_kind, comparison.exit_code()), (expected_kind, expected_exit), "{before} to {after}");
        }
    }

    #[test]
    fn severity_increase_is_a_regression() {
        let build_failed_run = |severity| build_run(vec![CheckResult { severity, ..build_result("token.a", Fail) }]);
        let compare_exit =
            |before, after| build_comparison(vec![build_failed_run(before), build_failed_run(after)]).exit_code();
        assert_eq!(compare_exit(Some(Severity::Medium), Some(Severity::High)), Exit::Failed);
        assert_eq!(compare_exit(Some(Severity::High), Some(Severity::Medium)), Exit::Passed);
        assert_eq!(compare_exit(None, Some(Severity::High)), Exit::Passed);
    }

    #[test]
    fn applies_selection_strictness_and_baseline_of_second_run() {
        let get_exit_code = |after| build_comparison(vec![build_run_with_outcomes(&[Pass]), after]).exit_code();
        assert_eq!(get_exit_code(build_run_with_outcomes(&[])), Exit::Failed);
        assert_eq!(get_exit_code(Run { strict: true, ..build_run_with_outcomes(&[Warn]) }), Exit::Failed);
        assert_eq!(get_exit_code(build_run(vec![with_acceptance(build_result("token.check-0", Fail))])), Exit::Passed);
    }

    #[test]
    fn dependent_check_regresses_unless_its_cause_is_accepted() {
        let dependent_result =
            CheckResult { cause: Some("token.check-0".into()), ..build_result("token.check-1", Skip) };
        let get_exit_code = |cause| {
            build_comparison(vec![
                build_run_with_outcomes(&[Pass, Pass]),
                build_run(vec![cause, dependent_result.clone()]),
            ])
            .exit_code()
        };
        assert_eq!(get_exit_code(with_acceptance(build_result("token.check-0", Fail))), Exit::Passed);
        assert_eq!(get_exit_code(build_result("token.check-0", Warn)), Exit::Failed);
    }

    #[test]
    fn identifies_server_by_name_then_by_url() {
        let build_run_on_port = |port: u16, mode| {
            let target = Target { url: format!("http://127.0.0.1:{port}/mcp"), ..Target::default() };
            Run { target, mode, ..build_run_with_outcomes(&[Pass]) }
        };
        let has_changes = |a, b| build_comparison(vec![a, b]).changes.is_some();
        assert!(has_changes(build_run_on_port(1, Mode::Launch), build_run_on_port(2, Mode::Launch)));
        assert!(!has_changes(build_run_on_port(1, Mode::Audit), build_run_on_port(2, Mode::Audit)));
        assert!(has_changes(
            with_target_name("a", build_run_on_port(1, Mode::Audit)),
            with_target_name("a", build_run_on_port(2, Mode::Audit))
        ));
        assert!(!has_changes(
            with_target_name("a", build_run_on_port(1, Mode::Launch)),
            with_target_name("b", build_run_on_port(1, Mode::Launch))
        ));

        let mut builder = ComparisonBuilder::default();
        builder.add_run("a", build_run_on_port(1, Mode::Audit));
        builder.add_run("b", build_run_on_port(2, Mode::Audit));
        assert!(builder.finish(crate::gate::Grading::Newest, true).changes.is_some());
    }
}
