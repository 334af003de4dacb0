//! The `WWW-Authenticate` grammar and the URI rules, as pure functions on raw strings.

pub mod challenge;
pub mod uri;
pub mod well_known;
