//! Limits the total memory of a run's responses, since one check may retain a thousand of them.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::error::{TransportError, TransportErrorKind};

const MAX_RETAINED_BYTES: usize = 24 * 1024 * 1024;
/// Headers or a body up to this size are not counted, so that small responses are always read.
pub const SMALL_BODY_BYTES: usize = 4 * 1024;

pub struct MemoryBudget(Arc<Semaphore>);

/// Released when the last clone of its response is dropped.
pub type MemoryPermit = Option<Arc<OwnedSemaphorePermit>>;

impl Default for MemoryBudget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_RETAINED_BYTES)))
    }
}

impl MemoryBudget {
    pub fn reserve_bytes(&self, bytes: usize) -> Result<MemoryPermit, TransportError> {
        if bytes <= SMALL_BODY_BYTES {
            return Ok(None);
        }
        let permit = u32::try_from(bytes).ok().and_then(|bytes| self.0.clone().try_acquire_many_owned(bytes).ok());
        permit.map(|permit| Some(Arc::new(permit))).ok_or_else(|| {
            let limit_mib = MAX_RETAINED_BYTES >> 20;
            TransportErrorKind::Unreadable
                .with_message(format!("the run's large responses exceed the total limit of {limit_mib} MiB"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropping_permit_frees_budget_and_small_bodies_are_not_counted() {
        let budget = MemoryBudget::default();
        let full_permit = budget.reserve_bytes(MAX_RETAINED_BYTES).unwrap();
        assert!(budget.reserve_bytes(SMALL_BODY_BYTES).is_ok() && budget.reserve_bytes(SMALL_BODY_BYTES + 1).is_err());
        drop(full_permit);
        assert!(budget.reserve_bytes(SMALL_BODY_BYTES + 1).is_ok());
    }
}
