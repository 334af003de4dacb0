//! Writes runs and comparisons in each format, and reads a saved run back.

mod comparison;
mod exchange;
mod html;
mod human;
mod json;
mod junit;
mod markdown;
mod markdown_page;
mod messages;
mod options;
mod sarif;
mod terminal;
#[cfg(test)]
mod tests;
mod untested;

pub(crate) use comparison::render_comparison;
pub(crate) use json::{load_into_comparison, load_run};
pub use options::{Options, RenderError};

use crate::model::{Format, Run};

/// Renders `run` as a report in `format`.
pub fn render(run: &Run, format: Format, options: &Options) -> Result<String, RenderError> {
    match format {
        Format::Human => Ok(human::render(run, options)),
        Format::Json => json::to_pretty_json(run),
        Format::Junit => junit::render(run),
        Format::Sarif => json::to_pretty_json(&sarif::build_log(run)),
        Format::Markdown => Ok(markdown::render(run)),
        Format::Html => html::render(run),
    }
}
