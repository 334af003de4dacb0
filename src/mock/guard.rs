//! Temporary changes to the behavior of the mock services.

/// Reverts a change when dropped, including when the check that holds it returns early or is cancelled.
#[must_use = "the change is reverted when the guard is dropped"]
pub struct RestoreGuard<'a>(Option<Box<dyn FnOnce() + Send + Sync + 'a>>);

impl<'a> RestoreGuard<'a> {
    pub(super) fn new(restore: impl FnOnce() + Send + Sync + 'a) -> RestoreGuard<'a> {
        RestoreGuard(Some(Box::new(restore)))
    }
}

impl Drop for RestoreGuard<'_> {
    fn drop(&mut self) {
        if let Some(restore) = self.0.take() {
            restore();
        }
    }
}
