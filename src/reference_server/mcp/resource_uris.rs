//! The URIs of the resources and the resource template.

/// Makes no upstream request, and requires no token under `public-tools`.
pub const ABOUT_URI: &str = "notes://about";
pub const RECENT_URI: &str = "notes://recent";
pub const NOTE_URI_PREFIX: &str = "notes://note/";
