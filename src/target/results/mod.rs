//! The results of the request sets that several checks read. The functions that send them are in `shared` and `checks`.
pub mod background_traffic;
pub mod operations;
pub mod scopes;
pub mod shared_results;
pub mod token_attempts;
pub mod tool_calls;
