//! What a check observed.

use super::rejections::Rejections;
use crate::{
    http::{Era, HttpResponse},
    mcp::find_deciding_phrase,
    model::Observation,
    text::truncate_text,
};

pub const MAX_TEXT_LENGTH: usize = 500;

/// An observation, with the facts that grading needs.
#[derive(Clone, Default)]
pub struct Evidence {
    pub observation: Observation,
    /// The status of the response, if there was one.
    pub status: Option<u16>,
    /// The protocol era of the request, if it was an MCP request.
    pub era: Option<Era>,
    pub rejections: Rejections,
    pub is_from_mock: bool,
}

pub fn build_evidence(response: &HttpResponse, expected: &str) -> Evidence {
    let deciding_phrase = find_deciding_phrase(response).filter(|_| response.request.era.is_some());
    let phrase_note =
        deciding_phrase.map(|phrase| format!(", classified as a rejection because it contains {phrase:?}"));
    let observation = Observation {
        sent: truncate_text(&response.request.describe(), MAX_TEXT_LENGTH),
        got: response.describe() + &phrase_note.unwrap_or_default(),
        expected: truncate_text(expected, MAX_TEXT_LENGTH),
        control: None,
        exchanges: vec![response.to_exchange()],
    };
    Evidence {
        observation,
        status: response.status,
        era: response.request.era,
        rejections: Rejections::from_response(response),
        is_from_mock: response.is_from_mock,
    }
}

pub fn add_control(observation: &mut Observation, control: Option<&HttpResponse>) {
    if let Some(control) = control {
        let description = format!("{}: {}", control.request.describe(), control.describe());
        observation.control = Some(truncate_text(&description, MAX_TEXT_LENGTH));
        observation.exchanges.push(control.to_exchange());
    }
}
