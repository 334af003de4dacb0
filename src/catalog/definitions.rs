//! The definitions in `suites/*.toml`.

use std::sync::LazyLock;

use clap::ValueEnum;
use serde::Deserialize;

use super::{check_id::CheckId, source};
use crate::model::{Levels, Requirement, Revision, Severity, Source, Suite, TokenDefect};

pub struct Catalog {
    pub suites: Vec<SuiteEntry>,
    pub requirement_definitions: Vec<RequirementDefinition>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuiteEntry {
    pub about: String,
    /// The work that must precede the main phase if a check of this suite is selected.
    #[serde(default)]
    pub prerequisites: Vec<Prerequisite>,
    #[serde(rename = "check")]
    pub checks: Vec<CheckDefinition>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckDefinition {
    pub id: String,
    pub title: String,
    pub requirement: String,
    /// Overrides the requirement's levels, if this violation is less severe.
    levels: Option<Levels>,
    /// A check without a token defect is implemented by a function in `checks`.
    #[serde(rename = "token")]
    pub token_defect: Option<TokenDefect>,
    #[serde(default)]
    pub phase: Phase,
    /// Whether the check can show one of the worst faults. Under a rate limit, its requests precede the tool calls.
    #[serde(default, rename = "urgent")]
    pub is_urgent: bool,
    /// Whether the check depends on one session staying alive. Under a session limit, it runs alone.
    #[serde(default)]
    pub holds_session: bool,
    /// Check IDs. If one of those checks fails with the same causes, only that check is reported.
    #[serde(default)]
    pub same_cause_as: Vec<String>,
    /// The severity of a violation that does not demonstrate unauthorized access.
    pub severity: Severity,
    /// Whether a verdict of this check shows that its suite, a core suite, was tested.
    #[serde(default, rename = "core")]
    pub is_core: bool,
    /// The option with which the user requests this check. The run is incomplete if the check is then not tested.
    pub requested_by: Option<RequestOption>,
    /// What an attacker can do, or what a client experiences, if the check fails.
    pub impact: String,
    /// What the check sends.
    pub method: String,
    pub remedy: String,
}

/// When a check runs. Each phase ends before the next begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// Records the mock upstream's traffic, so no other check may run at the same time.
    Isolated,
    #[default]
    Main,
    /// May change the state of the MCP server or of the shared mock services.
    StateChanging,
    /// Evaluates the data recorded during the whole run.
    Final,
    /// Lets the valid token expire, so that no control can follow.
    AfterControls,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Prerequisite {
    /// Calls each permitted tool while no check runs, so that upstream traffic can be attributed to the calls.
    ToolCalls,
    /// Verifies that every request reaches a replica that knows the session.
    SessionAffinity,
}

/// An option of `run` whose purpose is to enable particular checks.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", prefix = "--")]
pub enum RequestOption {
    ProbeIssuer,
    ToolScope,
    ScopeImplies,
    SecondUserTokenEnv,
    ExpiredTokenEnv,
    ForeignTokenEnv,
    WaitForExpiry,
    ForgeHost,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequirementDefinition {
    pub id: String,
    pub text: String,
    pub levels: Levels,
    source: String,
    /// The reason that no check can verify this requirement.
    pub manual: Option<String>,
}

pub fn get_catalog() -> &'static Catalog {
    static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::load);
    &CATALOG
}

fn get_suite_toml(suite: Suite) -> &'static str {
    match suite {
        Suite::Challenge => include_str!("../../suites/challenge.toml"),
        Suite::Metadata => include_str!("../../suites/metadata.toml"),
        Suite::CanonicalUri => include_str!("../../suites/canonical-uri.toml"),
        Suite::Token => include_str!("../../suites/token.toml"),
        Suite::Audience => include_str!("../../suites/audience.toml"),
        Suite::Expiry => include_str!("../../suites/expiry.toml"),
        Suite::Scope => include_str!("../../suites/scope.toml"),
        Suite::Transport => include_str!("../../suites/transport.toml"),
        Suite::Passthrough => include_str!("../../suites/passthrough.toml"),
        Suite::AuthorizationServer => include_str!("../../suites/authorization-server.toml"),
        Suite::ConfusedDeputy => include_str!("../../suites/confused-deputy.toml"),
    }
}

impl Catalog {
    fn load() -> Self {
        #[derive(Deserialize)]
        struct RequirementsFile {
            requirement: Vec<RequirementDefinition>,
        }
        let requirements_file: RequirementsFile = toml::from_str(include_str!("../../suites/requirements.toml"))
            .expect("the embedded requirements are valid");
        let suite = |suite: &Suite| toml::from_str(get_suite_toml(*suite)).expect("the embedded suites are valid");
        Self {
            suites: Suite::value_variants().iter().map(suite).collect(),
            requirement_definitions: requirements_file.requirement,
        }
    }

    pub fn get_suite(&self, suite: Suite) -> &SuiteEntry {
        &self.suites[suite as usize]
    }

    pub fn checks(&self) -> impl Iterator<Item = &CheckDefinition> {
        self.suites.iter().flat_map(|suite| &suite.checks)
    }

    pub fn find_check(&self, id: &str) -> Option<&CheckDefinition> {
        self.checks().find(|check| check.id == id)
    }

    pub fn build_requirements(&self, revision: Option<Revision>) -> Vec<Requirement> {
        let describe = |definition: &RequirementDefinition| Requirement {
            id: definition.id.clone(),
            text: definition.text.clone(),
            level: definition.levels.for_revision(revision),
            source: definition.source(revision),
            checks: self.checks().filter(|check| check.requirement == definition.id).count(),
            manual: definition.manual.clone(),
        };
        self.requirement_definitions.iter().map(describe).collect()
    }
}

impl CheckDefinition {
    pub fn check_id(&'static self) -> CheckId {
        CheckId(&self.id)
    }

    pub fn suite(&self) -> Suite {
        let (name, _) = self.id.split_once('.').unwrap_or_default();
        Suite::from_str(name, false).expect("an embedded check ID starts with its suite name")
    }

    pub fn get_requirement(&self) -> &'static RequirementDefinition {
        get_catalog()
            .requirement_definitions
            .iter()
            .find(|definition| definition.id == self.requirement)
            .expect("an embedded check cites a requirement")
    }

    pub fn levels(&self) -> Levels {
        self.levels.unwrap_or_else(|| self.get_requirement().levels)
    }
}

impl RequirementDefinition {
    /// Returns a link to the requirement in `revision`, or in the nearest revision that contains it.
    pub fn source(&self, revision: Option<Revision>) -> Source {
        source::build_source_link(&self.source, revision.unwrap_or(Revision::July2026))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_check_id_constant_is_in_the_catalog() {
        for id in CheckId::ALL {
            assert!(get_catalog().find_check(id.as_str()).is_some(), "{id:?}");
        }
    }

    #[test]
    fn check_ids_are_unique_and_match_their_suite() {
        let mut seen = HashSet::new();
        for suite in Suite::value_variants() {
            for check in &get_catalog().get_suite(*suite).checks {
                assert_eq!(check.suite(), *suite);
                assert!(seen.insert(&check.id), "{} is listed twice", check.id);
            }
        }
    }

    #[test]
    fn every_check_cites_a_section_of_a_known_document() {
        const KNOWN_DOCUMENTS: [&str; 11] = [
            "oauth",
            "cors",
            "practices",
            "tasks",
            "mrtr",
            "sessions",
            "transports",
            "discovery",
            "registration",
            "security",
            "authorization",
        ];
        for check in get_catalog().checks() {
            for revision in Revision::value_variants() {
                let source = check.get_requirement().source(Some(*revision));
                let (document, section) = check.get_requirement().source.split_once('#').expect(&check.id);
                let is_known_document = document.starts_with("rfc") || KNOWN_DOCUMENTS.contains(&document);
                assert!(is_known_document && !section.is_empty(), "{}: {}", check.id, source.url);
            }
        }
    }

    #[test]
    fn causes_exist_and_form_no_cycle() {
        fn visit_causes(id: &str, path: &mut Vec<String>) {
            assert!(!path.iter().any(|seen| seen == id), "cycle: {path:?}");
            path.push(id.into());
            let check = get_catalog().find_check(id).unwrap_or_else(|| panic!("unknown cause: {path:?}"));
            check.same_cause_as.iter().for_each(|cause| visit_causes(cause, path));
            path.pop();
        }
        get_catalog().checks().for_each(|check| visit_causes(&check.id, &mut Vec::new()));
    }
}
