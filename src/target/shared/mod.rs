//! The request sets that several checks read. Each is sent once per run.

pub mod caller;
pub mod controls;
pub mod get_and_delete;
pub mod insufficient_scope;
pub mod invalid_tokens;
pub mod rejections;
pub mod scope_attempts;
pub mod secondary_operations;
pub mod token_attempts;
pub mod tool_calls;
