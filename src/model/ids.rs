//! The closed sets of names that appear in options and in saved runs.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use strum::{Display, EnumCount};

/// A group of checks. Declaration order is catalog order.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display, ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Suite {
    Challenge,
    Metadata,
    CanonicalUri,
    Token,
    Audience,
    Expiry,
    Scope,
    Transport,
    Passthrough,
    AuthorizationServer,
    ConfusedDeputy,
}

/// A revision of the MCP specification, oldest first.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    ValueEnum,
    Serialize,
    Deserialize,
    JsonSchema,
    EnumCount,
)]
pub enum Revision {
    #[serde(rename = "2025-06-18")]
    #[strum(serialize = "2025-06-18")]
    #[value(name = "2025-06-18")]
    June2025,
    #[serde(rename = "2025-11-25")]
    #[strum(serialize = "2025-11-25")]
    #[value(name = "2025-11-25")]
    November2025,
    #[serde(rename = "2026-07-28")]
    #[strum(serialize = "2026-07-28")]
    #[value(name = "2026-07-28")]
    July2026,
}

/// A requirement level, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Level {
    /// The revision has no such requirement.
    None,
    May,
    /// Not a requirement, but ignoring it is known to break real clients.
    Advice,
    Should,
    Must,
}

/// A requirement's level in each revision, oldest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Levels(pub [Level; Revision::COUNT]);

impl Levels {
    /// Returns the level in `revision`. For `None`, differing levels yield the highest one, capped at `Should`.
    pub fn for_revision(self, revision: Option<Revision>) -> Level {
        let highest = self.0.into_iter().fold(Level::None, Level::max);
        match revision {
            Some(revision) => self.0[revision as usize],
            None if self.0.iter().all(|level| *level == highest) => highest,
            None => highest.min(Level::Should),
        }
    }

    /// Deserializes the levels that any version of the tool saved. A revision that the writer did not know gets the
    /// last saved level; the level of a revision that this version does not know is dropped.
    pub(super) fn deserialize_any_length<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = Vec::<Level>::deserialize(deserializer)?;
        Ok(Self(std::array::from_fn(|index| saved.get(index).or(saved.last()).copied().unwrap_or(Level::None))))
    }
}

/// How the server was started and where its tokens came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    /// The tool started the mock services, then the server.
    Launch,
    /// The tool started the mock services, which a separately started server trusts.
    Attach,
    /// No mock services: tokens, if any, came from the user or from the real issuer.
    Audit,
}

/// The result of a check, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    /// A MUST is violated, or access was gained.
    Fail,
    /// The check should have been testable but reached no verdict.
    Inconclusive,
    /// A SHOULD is violated, or the behaviour is known to break real clients.
    Warn,
    /// Does not apply, or this mode cannot test it.
    Skip,
    /// The server met the requirement.
    Pass,
}

impl Outcome {
    /// Whether the check reached a verdict about the server.
    pub fn has_verdict(self) -> bool {
        matches!(self, Self::Pass | Self::Warn | Self::Fail)
    }

    pub fn is_finding(self) -> bool {
        matches!(self, Self::Warn | Self::Fail)
    }
}

/// The severity of a finding, lowest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Severity {
    /// A formal defect, or advice that was not followed.
    Low,
    /// A required defence is missing, or conforming clients cannot connect or recover. No access was shown.
    Medium,
    /// Access or a secret was obtained with a real credential that must not grant it.
    High,
    /// An operation ran for a caller with no token, or with a token that anyone can forge.
    Critical,
}

impl Severity {
    /// Whether the finding fails the run at any requirement level and in any revision.
    pub fn always_fails(self) -> bool {
        self >= Self::High
    }
}

/// Why a check was skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SkipKind {
    /// The requirement does not apply to this server.
    NotApplicable,
    /// This run could not test it; `enable` says how to enable the check.
    NotTested,
    /// Another check's finding explains or blocks it; `cause` names that check.
    Dependent,
    /// It requires manual review.
    Manual,
}

/// A report format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Display, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    #[default]
    Human,
    Json,
    Junit,
    Sarif,
    Markdown,
    Html,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn revision_dependent_level_is_capped_at_should_for_unknown_revision() {
        let relaxed = Levels([Level::Must, Level::May, Level::May]);
        assert_eq!(relaxed.for_revision(Some(Revision::June2025)), Level::Must);
        assert_eq!(relaxed.for_revision(Some(Revision::July2026)), Level::May);
        assert_eq!(relaxed.for_revision(None), Level::Should);
        assert_eq!(Levels([Level::Must; 3]).for_revision(None), Level::Must);
    }
}
