//! Builds a `ServerContext` in stages. Each stage takes the values of earlier stages and returns its own.
pub mod authentication;
pub mod client;
pub mod diagnosis;
pub mod discovery;
pub mod endpoint;
pub mod error;
pub mod interception;
pub mod operation_selection;
pub mod pipeline;
pub mod token_shapes;
pub mod unauthenticated;
