//! Renders a comparison in each format.

mod html;
mod human;
mod markdown;
mod messages;

use serde::Serialize;

use super::{
    json::to_pretty_json,
    options::{Options, RenderError},
};
use crate::{gate::Comparison, model::Format};

const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct ComparisonDocument<'a> {
    schema: u32,
    tool_version: &'a str,
    #[serde(flatten)]
    comparison: &'a Comparison,
}

pub fn render_comparison(comparison: &Comparison, format: Format, options: &Options) -> Result<String, RenderError> {
    match format {
        Format::Human => Ok(human::render(comparison, options)),
        Format::Json => {
            to_pretty_json(&ComparisonDocument { schema: SCHEMA, tool_version: messages::TOOL_VERSION, comparison })
        }
        Format::Markdown => Ok(markdown::render(comparison, options)),
        Format::Html => html::render(comparison),
        Format::Junit | Format::Sarif => Err(RenderError::Unsupported(format)),
    }
}
