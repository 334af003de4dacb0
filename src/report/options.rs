//! The options and errors of rendering.

use crate::model::Format;

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Show every check, and the HTTP exchanges of each finding.
    pub verbose: bool,
    /// Only the human format has colour. Setting this enables the `colored` crate for the whole process.
    pub colour: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error("a comparison has no {0} form; choose human, markdown, html or json")]
    Unsupported(Format),
    #[error("cannot write JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("cannot write JUnit: {0}")]
    Junit(#[from] quick_junit::SerializeError),
    #[error("cannot write HTML: {0}")]
    Html(#[from] minijinja::Error),
}
