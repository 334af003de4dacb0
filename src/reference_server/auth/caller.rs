//! The identity that the authorization check assigns to a request.

pub struct Caller {
    pub user: Option<String>,
    pub token: Option<String>,
    /// `None` for an unauthenticated caller, to whom no scope restriction applies.
    pub scopes: Option<Vec<String>>,
}

impl Caller {
    /// A caller whose request was accepted without identifying a user.
    pub fn unauthenticated() -> Self {
        Self { user: None, token: None, scopes: None }
    }
}
