//! The names of the tools that behaviors refer to.

/// Makes no upstream request, and requires no token under `public-tools`.
pub const PUBLIC: &str = "server_time";
/// Has a free-text argument.
pub const SEARCH: &str = "search_notes";
/// Requires scopes in addition to the basic scope.
pub const SCOPED: &str = "export_notes";
/// Mirrors an argument in a header.
pub const REGIONAL: &str = "count_notes";
/// The last tool of the last page.
pub const LAST: &str = "find_author";
