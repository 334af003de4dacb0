//! Evaluates a run: exit code, baseline, requirement checklist and comparison with other runs.
//! Everything here is a pure function of the model.

mod baseline;
mod baseline_writer;
mod changes;
mod checklist;
mod comparison;
mod comparison_table;
mod exit_code;
mod grading;
mod severity;
mod status;
#[cfg(test)]
pub(crate) mod test_fixtures;

pub(crate) use baseline::{Baseline, BaselineError, DEFAULT_BASELINE_SEVERITY};
pub(crate) use baseline_writer::update_baseline;
pub(crate) use changes::{Change, ChangeKind, compute_url_digest, normalize_server_url};
pub(crate) use checklist::{ChecklistItem, build_checklist};
pub(crate) use comparison::{Comparison, ComparisonBuilder, Grading};
pub(crate) use comparison_table::{ComparisonCell, ComparisonRow, RunSummary};
pub use exit_code::{Exit, exit};
pub(crate) use exit_code::{fails_run, is_complete};
pub(crate) use grading::coverage_gaps::{CoverageFacts, find_coverage_gaps, find_untested_core_suites};
pub(crate) use grading::graded_check::{GradedCheck, Revisions};
pub(crate) use grading::root_cause::assign_root_causes;
pub(crate) use grading::withdrawal::{
    collect_rejections, describe_control_failure, describe_limit_error, withdraw_output,
};
pub(crate) use severity::sort_by_severity;
pub(crate) use status::{CheckStatus, StatusCounts};
