//! The columns, rows and cells of a comparison.

use clap::ValueEnum;
use serde::Serialize;
use strum::EnumCount;

use super::{
    severity::{get_outcome_for_revision, is_violation},
    status::{CheckStatus, StatusCounts},
};
use crate::{
    model::{CheckResult, Mode, Outcome, Revision, Severity, SkipKind, Suite},
    text::sanitize_text,
};

/// One column of a comparison.
#[derive(Debug, Serialize)]
pub struct RunSummary {
    pub label: String,
    pub file: String,
    pub name: Option<String>,
    pub url: String,
    /// Identifies the server's URL even if `url` is redacted.
    pub url_digest: String,
    /// The name and version that the server reports.
    pub software: Option<String>,
    pub mode: Mode,
    pub started_at: String,
    pub tool_version: String,
    /// The revision that the run itself was graded against.
    pub revision: Option<Revision>,
    pub strict: bool,
    pub halted: Option<String>,
    /// The checks whose findings its baseline accepts.
    pub accepted: Vec<String>,
    /// Counts every row; a check that the run omitted is not tested. Accepted findings count as failed or warned.
    pub tally: StatusCounts,
}

/// The outcomes of one check in every run.
#[derive(Debug, Serialize)]
pub struct ComparisonRow {
    pub id: String,
    pub suite: Suite,
    pub title: String,
    pub differs: bool,
    /// The highest among the servers.
    pub severity: Option<Severity>,
    pub tally: StatusCounts,
    /// One per run, in the order of `Comparison::servers`.
    #[serde(rename = "outcomes")]
    pub cells: Vec<ComparisonCell>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct ComparisonCell {
    pub status: CheckStatus,
    /// The violation's outcome in each revision, oldest first. `None` without a violation.
    #[serde(skip)]
    violation_outcomes: Option<[Outcome; Revision::COUNT]>,
    #[serde(skip)]
    pub(super) has_exchange_revision: bool,
    #[serde(skip)]
    pub severity: Option<Severity>,
    #[serde(skip)]
    pub accepted: bool,
    /// The check whose result explains or blocks this one, in the first two runs only.
    #[serde(skip)]
    pub(super) cause: Option<Box<str>>,
    /// The result's summary, in the first two runs only: changes quote it.
    #[serde(skip)]
    pub(super) summary: Option<Box<str>>,
}

impl ComparisonCell {
    pub(super) const NOT_SELECTED: Self = Self {
        status: CheckStatus::NotTested,
        violation_outcomes: None,
        has_exchange_revision: false,
        severity: None,
        accepted: false,
        cause: None,
        summary: None,
    };

    pub(super) fn new(result: &CheckResult, keep_summary: bool) -> Self {
        let grade = |index: usize| get_outcome_for_revision(result, Revision::value_variants()[index]);
        Self {
            status: CheckStatus::from_result(result),
            violation_outcomes: is_violation(result).then(|| std::array::from_fn(grade)),
            has_exchange_revision: result.revision.is_some(),
            severity: result.severity,
            accepted: result.accepted.is_some(),
            cause: result.cause.as_deref().filter(|_| keep_summary).map(|cause| sanitize_text(cause).into()),
            summary: keep_summary.then(|| sanitize_text(&result.summary).into()),
        }
    }

    pub(super) fn regrade(&mut self, revision: Revision) {
        if let Some(outcomes) = self.violation_outcomes {
            self.status = CheckStatus::new(outcomes[revision as usize], Some(SkipKind::NotApplicable));
            self.severity.take_if(|_| !self.status.is_finding());
        }
    }

    pub(super) fn was_tested(&self) -> bool {
        self.status == CheckStatus::Pass || self.violation_outcomes.is_some()
    }
}
