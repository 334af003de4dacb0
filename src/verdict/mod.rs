//! The output of a check. A check records evidence, and `gate` grades it.

mod cause;
mod collector;
mod evidence;
mod no_verdict;
mod rejections;
mod violation;

pub use cause::{Cause, Route};
pub use collector::{CheckOutput, EvidenceCollector, Verdict};
pub use evidence::{Evidence, build_evidence};
pub use no_verdict::NoVerdict;
pub use rejections::Rejections;
pub use violation::Violation;
