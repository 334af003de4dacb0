//! The saved run: everything that any report needs. Its JSON form is a stored format, so fields are
//! only ever added, each with a default.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    evidence::Observation,
    ids::{Level, Levels, Mode, Outcome, Revision, Severity, SkipKind, Suite},
};

pub const RUN_SCHEMA: u32 = 1;

/// One run of mcp-authproof against one server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// The format's version.
    pub schema: u32,
    /// The core suites that reached no verdict, including those that the user left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untested_core_suites: Vec<Suite>,
    /// The ids of the checks that failed or warned, most severe first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
    pub tool_version: String,
    /// RFC 3339, in UTC.
    pub started_at: String,
    /// Measured from when the server was ready.
    pub duration_ms: u64,
    pub target: Target,
    pub mode: Mode,
    /// The revision graded against; absent if it could not be detected.
    pub revision: Option<Revision>,
    /// Whether warnings fail the run.
    #[serde(default)]
    pub strict: bool,
    /// Why the run aborted before testing. Every result is then inconclusive for this reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub halted: Option<String>,
    /// Whether a request with the valid token failed. No baseline is written from such a run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub control_failed: bool,
    /// A hash of the tool's version and of the options that affect results. `--resume` compares it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options_digest: Option<String>,
    /// Coverage gaps, which make the run incomplete even without inconclusive results.
    #[serde(default)]
    pub gaps: Vec<CoverageGap>,
    /// Informational messages that are not findings.
    #[serde(default)]
    pub notes: Vec<String>,
    /// The steps of authorization discovery, as a client performs them.
    #[serde(default)]
    pub discovery: Vec<DiscoveryStep>,
    /// The selected checks, in catalog order.
    pub results: Vec<CheckResult>,
    /// The coverage of each tool and resource by the `passthrough` suite.
    #[serde(default)]
    pub operations: Vec<OperationCoverage>,
    /// The hosts that an intercepted server tried to reach.
    #[serde(default)]
    pub contacted_hosts: Vec<String>,
    /// The last lines that a launched server printed. Only release 0.1.0 saved them.
    #[serde(default)]
    pub server_output: Vec<String>,
    /// Baseline entries that have expired or whose check passes. Each fails the run.
    #[serde(default)]
    pub stale_baseline: Vec<StaleEntry>,
    /// Every requirement in the catalog, whether or not this run tested it.
    #[serde(default)]
    pub requirements: Vec<Requirement>,
}

impl Run {
    pub fn find_result(&self, check_id: &str) -> Option<&CheckResult> {
        self.results.iter().find(|result| result.id == check_id)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    /// The URL tested, with secrets redacted.
    pub url: String,
    /// A hash that identifies the URL, present if part of `url` is redacted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url_digest: Option<String>,
    /// The name that the user gave the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The name and version that the server reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The protocol versions of the server's responses.
    #[serde(default)]
    pub protocol_versions: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    pub id: String,
    pub suite: Suite,
    pub outcome: Outcome,
    /// Present on each failure and warning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    /// What an attacker can do, or what a client experiences. Present on each failure and warning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<String>,
    pub title: String,
    /// One sentence: what passed, what was violated, or why there is no verdict.
    pub summary: String,
    /// The id of its entry in `requirements`.
    pub requirement: String,
    /// The level that it was graded by.
    pub level: Level,
    /// The requirement's level in each revision, oldest first.
    #[serde(deserialize_with = "Levels::deserialize_any_length")]
    #[schemars(with = "Vec<Level>")]
    pub levels: Levels,
    /// The revision of the MCP exchange that showed the violation, if `level` was taken from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    /// Whether the finding fails at any level, as `critical` and `high` ones do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub decisive: bool,
    pub source: Source,
    pub remedy: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip: Option<SkipKind>,
    /// A hint on how to get a verdict for a skipped or inconclusive check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enable: Option<String>,
    /// The check whose result explains this one's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// For a finding, each violation; for a pass, a sample of the evidence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observations: Vec<Observation>,
    /// Present when a baseline accepts this finding, which then does not fail the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Acceptance>,
    /// Present when the baseline has an entry that does not accept this finding: the highest severity that it accepts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exceeded_baseline_severity: Option<Severity>,
}

/// The specification section that defines a requirement.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub label: String,
    pub url: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    pub id: String,
    pub text: String,
    pub level: Level,
    pub source: Source,
    /// How many checks the catalog has for it; a run with fewer results has not tested all of it.
    pub checks: usize,
    /// Why it requires manual review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manual: Option<String>,
}

/// Something that was not tested and that makes the run incomplete.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CoverageGap {
    pub reason: String,
    /// The option that closes the gap.
    pub remedy: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DiscoveryStep {
    pub title: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    pub state: StepState,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StepState {
    Ok,
    Broken,
    NotReached,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OperationCoverage {
    /// Such as `tool search` or `resource file:///a`.
    pub name: String,
    pub state: Coverage,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Coverage {
    /// Called, and the mock upstream received a request for the call.
    Observed,
    /// Called, but the mock upstream received no request, so token passthrough could not be tested.
    Unobserved,
    NotExercised,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Acceptance {
    pub reason: String,
    /// The last day on which the entry is valid, as YYYY-MM-DD.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
    /// The severity that the entry was written for, if it states one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StaleEntry {
    pub id: String,
    pub reason: String,
}
