//! The sessions and tasks that the server stores.

use serde_json::Value;

#[derive(Clone)]
pub struct Session {
    /// `None` if an unauthenticated caller opened the session. The first authenticated user then becomes the owner.
    pub(super) owner: Option<String>,
    pub(super) index: usize,
}

#[derive(Clone)]
pub struct Task {
    pub(super) owner: Option<String>,
    /// The result of `tasks/get`. The status is `working` until `tasks/result` or `tasks/cancel` is called.
    pub(super) state: Value,
    pub(super) result: Value,
}
