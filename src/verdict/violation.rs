//! One observed violation of a requirement.

use super::{
    cause::Cause,
    evidence::{Evidence, MAX_TEXT_LENGTH, add_control},
};
use crate::{
    catalog::CheckId,
    http::HttpResponse,
    model::{Levels, Severity},
    text::truncate_text,
};

#[derive(Clone)]
pub struct Violation {
    /// Overrides the catalog's severity, if the violation showed access.
    pub severity: Option<Severity>,
    /// Limits the outcome to a warning of low severity.
    pub is_warning_only: bool,
    /// Overrides the check's requirement levels.
    pub levels: Option<Levels>,
    /// The check whose impact and remedy describe this violation better than those of the check that found it.
    pub described_by: Option<CheckId>,
    pub summary: String,
    pub cause: Cause,
    pub evidence: Evidence,
}

impl Violation {
    /// Replaces the reported status with `actual`, the relevant part of the response.
    pub fn set_actual(&mut self, actual: impl AsRef<str>) -> &mut Self {
        self.evidence.observation.got = truncate_text(actual.as_ref(), MAX_TEXT_LENGTH);
        self
    }

    pub fn with_severity(&mut self, severity: impl Into<Option<Severity>>) -> &mut Self {
        self.severity = severity.into();
        self
    }

    pub fn set_warn_only(&mut self) -> &mut Self {
        self.is_warning_only = true;
        self
    }

    pub fn set_warn_only_if(&mut self, condition: bool) -> &mut Self {
        if condition { self.set_warn_only() } else { self }
    }

    pub fn with_cause(&mut self, cause: Cause) -> &mut Self {
        self.cause = cause;
        self
    }

    /// Adds the `control` exchange, which shows the server's response to a valid request.
    pub fn with_control<'a>(&mut self, control: impl Into<Option<&'a HttpResponse>>) -> &mut Self {
        add_control(&mut self.evidence.observation, control.into());
        self
    }
}
