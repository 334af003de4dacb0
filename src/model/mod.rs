//! The types that every other module shares: ids, outcomes, token defects, evidence and the saved run.

mod evidence;
mod ids;
mod run;
mod token_defect;
mod token_format;

pub use evidence::*;
pub use ids::*;
pub use run::*;
pub(crate) use token_defect::*;
pub(crate) use token_format::*;
