//! Turns check outputs into results: outcomes, root causes, withdrawals and coverage gaps.

pub mod coverage_gaps;
pub mod graded_check;
pub mod root_cause;
#[cfg(test)]
mod tests;
pub mod withdrawal;
