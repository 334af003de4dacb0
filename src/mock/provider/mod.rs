//! Provider profiles: the endpoints, token formats and responses of real identity providers, as data.

pub mod profile;
pub mod registry;
pub mod scopes;
pub mod template;
