//! Outcomes as reports show and count them.

use serde::Serialize;
use strum::Display;

use crate::model::{CheckResult, Outcome, SkipKind};

/// An `Outcome` with `Skip` split by `SkipKind`. Ordered worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum CheckStatus {
    Fail,
    Warn,
    Inconclusive,
    #[strum(serialize = "not tested")]
    NotTested,
    Manual,
    #[strum(serialize = "not applicable")]
    NotApplicable,
    Pass,
}

impl CheckStatus {
    pub fn from_result(result: &CheckResult) -> Self {
        Self::new(result.outcome, result.skip)
    }

    pub(super) fn new(outcome: Outcome, skip: Option<SkipKind>) -> Self {
        match (outcome, skip) {
            (Outcome::Fail, _) => Self::Fail,
            (Outcome::Warn, _) => Self::Warn,
            (Outcome::Inconclusive, _) => Self::Inconclusive,
            (Outcome::Pass, _) => Self::Pass,
            (Outcome::Skip, Some(SkipKind::NotApplicable)) => Self::NotApplicable,
            (Outcome::Skip, Some(SkipKind::Manual)) => Self::Manual,
            (Outcome::Skip, _) => Self::NotTested,
        }
    }

    pub fn is_finding(self) -> bool {
        matches!(self, Self::Fail | Self::Warn)
    }
}

/// The number of checks with each status. Each check is counted once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct StatusCounts {
    pub failed: usize,
    pub warned: usize,
    /// Findings that a baseline accepts.
    pub accepted: usize,
    pub passed: usize,
    pub inconclusive: usize,
    pub not_tested: usize,
    pub not_applicable: usize,
    pub manual: usize,
}

impl StatusCounts {
    pub fn from_results<'a>(results: impl IntoIterator<Item = &'a CheckResult>) -> Self {
        let mut counts = Self::default();
        for result in results {
            if result.accepted.is_some() && result.outcome.is_finding() {
                counts.accepted += 1;
            } else {
                counts.add(CheckStatus::from_result(result));
            }
        }
        counts
    }

    pub(super) fn add(&mut self, status: CheckStatus) {
        *match status {
            CheckStatus::Fail => &mut self.failed,
            CheckStatus::Warn => &mut self.warned,
            CheckStatus::Inconclusive => &mut self.inconclusive,
            CheckStatus::NotTested => &mut self.not_tested,
            CheckStatus::Manual => &mut self.manual,
            CheckStatus::NotApplicable => &mut self.not_applicable,
            CheckStatus::Pass => &mut self.passed,
        } += 1;
    }

    /// The number of checks that have a verdict.
    pub fn verdict_count(&self) -> usize {
        self.failed + self.warned + self.accepted + self.passed
    }

    /// The number of checks that would have a verdict in a complete run.
    pub fn applicable_count(&self) -> usize {
        self.verdict_count() + self.inconclusive + self.not_tested
    }
}
