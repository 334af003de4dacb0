//! An MCP client: JSON-RPC calls, sessions, listings and generated arguments.

mod arguments;
mod call;
mod classify;
mod client;
mod codec;
mod listed_operation;
mod protocol;
mod regex_example;
mod session_limit;
mod session_stream;
mod sessions;
#[cfg(test)]
mod tests;

pub use arguments::{PLACEHOLDER_ARGUMENT, expand_template, replace_placeholder};
pub use call::{NONEXISTENT_NAME, RpcCall};
pub use classify::{
    ResponseClass, classify_response, find_deciding_phrase, is_rejection, reached_handler, was_executed,
};
pub use client::McpClient;
pub use listed_operation::{ArgumentBudget, ListedOperation, Tool, parse_prompt, parse_resource, parse_template};
pub use protocol::{HandshakeResult, ProtocolContext, SESSION_HEADER, VERSION_HEADER};
pub use session_stream::SessionStream;
