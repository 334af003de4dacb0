//! The reference server's optional behaviors: faults, grouped by topic, and conformant variants.

mod access;
mod behavior;
mod discovery;
mod proxy;
mod requirements;
mod set;
mod token;
mod variant;

pub use access::{LeakFault, ScopeFault, TransportFault};
pub use behavior::Behavior;
pub use discovery::{ChallengeFault, MetadataFault};
pub use proxy::{ConfusedDeputyFault, IssuerFault, ProxyVariant};
pub use set::BehaviorSet;
pub use token::{ClaimFault, TokenFault};
pub use variant::Variant;
