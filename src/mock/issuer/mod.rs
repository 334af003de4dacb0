//! The mock issuer: an OAuth authorization server.

pub mod authorize;
pub mod claims;
pub mod clients;
pub mod detection;
pub mod directory;
pub mod dispatch;
pub mod impersonation;
pub mod introspect;
pub mod issue;
pub mod records;
pub mod request;
pub mod routes;
pub mod shapes;
pub mod state;
pub mod store;
pub mod token;
