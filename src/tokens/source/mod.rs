//! Token sources: the mock issuer, the user, or the MCP server's own issuer.
pub mod additional;
pub mod client_credentials;
pub mod code_flow;
pub mod login;
pub mod rejected;
pub mod token_source;
pub mod user_provided;
