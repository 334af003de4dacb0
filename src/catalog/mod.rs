//! The checks and the requirements that they cite, embedded from `suites/` at build time.

mod check_id;
mod definitions;
mod selection;
mod source;

pub use check_id::CheckId;
pub use definitions::{CheckDefinition, Phase, Prerequisite, RequestOption, get_catalog};
pub use selection::Selection;

#[cfg(test)]
pub use definitions::RequirementDefinition;
