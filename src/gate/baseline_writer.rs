//! Writes a run's findings into a baseline, keeping the comments and the layout of the existing file.

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TomlError, Value};

use crate::model::{CheckResult, Outcome, Run};

const TEMPLATE: &str = "\
# Findings that do not fail a run of mcp-authproof, up to the stated severity. Each needs a reason and
# may have an expiry date: until = \"YYYY-MM-DD\". An entry fails the run once it expires or its check passes.

version = 1
";

/// Returns `previous`, or a new baseline, with an entry for each finding of `run` and none for a check that passed.
pub fn update_baseline(previous: Option<&str>, run: &Run) -> Result<String, TomlError> {
    let mut document: DocumentMut = previous.unwrap_or(TEMPLATE).parse()?;
    let previous_entries = document.remove("accept").and_then(|item| item.into_array_of_tables().ok());
    let mut entries = ArrayOfTables::new();
    // Comments that a blank line separates from a removed entry move to the next entry.
    let mut detached_comments = String::new();
    for mut entry in previous_entries.into_iter().flatten() {
        let result = entry.get("check").and_then(Item::as_str).and_then(|id| run.find_result(id));
        let prefix = entry.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or("\n").replace('\r', "");
        if result.is_some_and(|result| result.outcome == Outcome::Pass) {
            detached_comments += prefix.rfind("\n\n").map_or("", |index| &prefix[..=index]);
            continue;
        }
        entry.decor_mut().set_prefix(std::mem::take(&mut detached_comments) + &prefix);
        if let Some(finding) = result.filter(|result| result.outcome.is_finding()) {
            update_entry(&mut entry, finding);
        }
        entries.push(entry);
    }
    let is_listed = |id: &str| entries.iter().any(|entry| entry.get("check").and_then(Item::as_str) == Some(id));
    let new_findings = run.results.iter().filter(|result| result.outcome.is_finding() && !is_listed(&result.id));
    let new_entries: Vec<_> = new_findings.map(build_entry).collect();
    entries.extend(new_entries);
    document.insert("accept", Item::ArrayOfTables(entries));
    document.set_trailing(detached_comments + document.trailing().as_str().unwrap_or_default());
    Ok(document.to_string())
}

fn build_entry(finding: &CheckResult) -> Table {
    let mut entry = Table::from_iter([("check", finding.id.as_str())]);
    update_entry(&mut entry, finding);
    if finding.outcome == Outcome::Warn {
        set_value(&mut entry, "warning-only", true.into());
    }
    set_value(&mut entry, "reason", "Known when the baseline was written.".into());
    entry
}

fn update_entry(entry: &mut Table, finding: &CheckResult) {
    if let Some(severity) = finding.severity {
        set_value(entry, "severity", severity.to_string().into());
    }
    if finding.outcome == Outcome::Fail && entry.contains_key("warning-only") {
        set_value(entry, "warning-only", false.into());
    }
}

/// Keeps any comment on the line of `key`.
fn set_value(entry: &mut Table, key: &str, mut value: Value) {
    if let Some(previous) = entry.get(key).and_then(Item::as_value) {
        value.decor_mut().clone_from(previous.decor());
    }
    entry[key] = Item::Value(value);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        gate::test_fixtures::{build_result, build_run},
        model::Outcome::*,
    };

    #[test]
    fn keeps_comments_reasons_and_entries_without_a_verdict() {
        let previous = "# Team baseline\nversion = 1\n\n# Section\n\n# Fixed soon\n[[accept]]\ncheck = 'token.fixed'\nreason = 'x'\n\n\
            # Ticket 7\n[[accept]]\ncheck = 'token.open'\nseverity = 'low' # raised?\nreason = 'y'\nuntil = 2027-05-01\n\n\
            [[accept]]\ncheck = 'token.skipped'\nreason = 'z'\n# End\n";
        let expected = "# Team baseline\nversion = 1\n\n# Section\n\n\
            # Ticket 7\n[[accept]]\ncheck = 'token.open'\nseverity = \"medium\" # raised?\nreason = 'y'\nuntil = 2027-05-01\n\n\
            [[accept]]\ncheck = 'token.skipped'\nreason = 'z'\n\n\
            [[accept]]\ncheck = \"token.new\"\nseverity = \"low\"\nwarning-only = true\n\
            reason = \"Known when the baseline was written.\"\n# End\n";
        let run = build_run(vec![
            build_result("token.fixed", Pass),
            build_result("token.open", Fail),
            build_result("token.new", Warn),
        ]);
        assert_eq!(update_baseline(Some(previous), &run).unwrap(), expected);
        assert_eq!(update_baseline(Some(expected), &run).unwrap(), expected);
    }
}
