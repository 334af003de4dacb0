//! Selects the checks that a run includes.

use clap::ValueEnum;

use super::definitions::{CheckDefinition, Prerequisite, get_catalog};
use crate::{
    model::Suite,
    text::{sanitize_text, suggest_name},
};

#[derive(Debug, Clone)]
pub struct Selection {
    /// In catalog order.
    pub checks: Vec<&'static CheckDefinition>,
    /// The suite names and check IDs that the user requested and did not also skip.
    pub requested_names: Vec<String>,
}

impl Selection {
    pub fn new(suites: &[String], checks: &[String], skipped: &[String]) -> Result<Self, String> {
        let mut requested_names: Vec<String> = suites.iter().chain(checks).cloned().collect();
        requested_names.iter().chain(skipped).try_for_each(|name| validate_name(name))?;

        let mut included_names = requested_names.clone();
        // A proxy that passes tokens through is also a confused deputy.
        if included_names.contains(&Suite::ConfusedDeputy.to_string()) {
            included_names.push(Suite::Passthrough.to_string());
        }
        let matches_any = |names: &[String], check: &CheckDefinition| names.iter().any(|name| check.matches_name(name));
        let checks: Vec<_> = get_catalog()
            .checks()
            .filter(|check| {
                (included_names.is_empty() || matches_any(&included_names, check)) && !matches_any(skipped, check)
            })
            .collect();
        if checks.is_empty() {
            return Err("--skip leaves no check to run".into());
        }
        requested_names.retain(|name| checks.iter().any(|check| check.matches_name(name)));
        Ok(Self { checks, requested_names })
    }

    pub fn has_prerequisite(&self, prerequisite: Prerequisite) -> bool {
        self.checks.iter().any(|check| get_catalog().get_suite(check.suite()).prerequisites.contains(&prerequisite))
    }
}

impl CheckDefinition {
    /// Whether `name` is this check's id or its suite.
    pub fn matches_name(&self, name: &str) -> bool {
        self.id.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Returns the check with this `id`, or an error message with a suggestion.
    pub fn from_id(id: &str) -> Result<&'static Self, String> {
        validate_name(id)?;
        get_catalog().find_check(id).ok_or_else(|| format!("`{id}` is a suite; `mcp-authproof list` shows its checks"))
    }
}

fn validate_name(name: &str) -> Result<(), String> {
    if get_catalog().checks().any(|check| check.matches_name(name)) {
        return Ok(());
    }
    let suites: Vec<_> = Suite::value_variants().iter().map(Suite::to_string).collect();
    let known_names = suites.iter().chain(get_catalog().checks().map(|check| &check.id)).map(String::as_str);
    let hint = match suggest_name(name, known_names) {
        _ if name.contains(',') => "repeat the option for each name".into(),
        Some(suggestion) => format!("did you mean `{suggestion}`?"),
        None => format!("the suites are {}", suites.join(", ")),
    };
    Err(format!("no suite or check is named `{}`; {hint}", sanitize_text(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_selection(suites: &[&str], skipped: &[&str]) -> Result<Selection, String> {
        let to_strings = |names: &[&str]| names.iter().map(ToString::to_string).collect::<Vec<_>>();
        Selection::new(&to_strings(suites), &[], &to_strings(skipped))
    }

    #[test]
    fn excludes_skipped_check_from_suite() {
        let selection = build_selection(&["expiry"], &["expiry.reused"]).unwrap();
        let includes = |name| selection.checks.iter().any(|check| check.matches_name(name));
        assert!(includes("expiry.expired") && !includes("expiry.reused") && !includes("token"));
    }

    #[test]
    fn suggests_name_for_typo() {
        assert!(build_selection(&["audiance"], &[]).unwrap_err().contains("`audience`"));
    }

    #[test]
    fn rejects_skipping_all_checks() {
        assert!(build_selection(&["token"], &["token"]).is_err());
    }
}
