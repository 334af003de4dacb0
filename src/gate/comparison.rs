//! A comparison of runs, with one row per check and one column per run.

use std::{cmp::Reverse, collections::HashMap};

use serde::Serialize;

use super::{
    changes::{Change, ChangeKind, compute_url_digest, find_changes, is_same_server},
    comparison_table::{ComparisonCell, ComparisonRow, RunSummary},
    exit_code::Exit,
    status::StatusCounts,
};
use crate::{
    model::{Mode, Revision, Run},
    text::sanitize_text,
};

/// Which revision a comparison grades violations by.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Grading {
    /// The revision of the MCP exchange that showed the violation, or else the newest among the runs.
    Newest,
    Revision(Revision),
    /// Each run keeps its own outcomes.
    AsRun,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The revision that runs are graded against; absent when each keeps its own outcomes.
    pub revision: Option<Revision>,
    pub servers: Vec<RunSummary>,
    /// Sorted with differing rows first, then by descending severity.
    pub checks: Vec<ComparisonRow>,
    /// For two runs of one server, what changed from the first to the second.
    pub changes: Option<Vec<Change>>,
}

impl Comparison {
    pub fn exit_code(&self) -> Exit {
        match &self.changes {
            Some(changes) if changes.iter().any(|change| change.regression) => Exit::Failed,
            // Two runs without any verdict cannot show that nothing regressed.
            Some(_) if self.servers.iter().all(|server| server.tally.verdict_count() == 0) => Exit::Incomplete,
            _ => Exit::Passed,
        }
    }

    pub fn filter_changes(&self, kind: ChangeKind) -> impl Iterator<Item = &Change> {
        self.changes.iter().flatten().filter(move |change| change.kind == kind)
    }
}

/// Compares `runs`, each paired with its file name.
#[cfg(test)]
pub fn compare_runs(runs: Vec<(String, Run)>, revision: Option<Revision>) -> Comparison {
    let mut builder = ComparisonBuilder::default();
    runs.into_iter().for_each(|(file, run)| builder.add_run(&file, run));
    builder.finish(revision.map_or(Grading::Newest, Grading::Revision), false)
}

/// Takes runs one at a time and keeps only their outcomes, to limit memory use for thousands of runs.
/// Sanitizes all text that it keeps.
#[derive(Default)]
pub struct ComparisonBuilder {
    servers: Vec<RunSummary>,
    rows: Vec<ComparisonRow>,
    row_index_by_id: HashMap<String, usize>,
}

impl ComparisonBuilder {
    pub fn add_run(&mut self, file: &str, run: Run) {
        let column = self.servers.len();
        let accepted = run.results.iter().filter(|result| result.accepted.is_some());
        let accepted = accepted.map(|result| sanitize_text(&result.id)).collect();
        for result in run.results {
            let cell = ComparisonCell::new(&result, column < 2);
            let index = *self.row_index_by_id.entry(result.id).or_insert_with_key(|id| {
                let (id, suite, title) = (sanitize_text(id), result.suite, sanitize_text(&result.title));
                self.rows.push(ComparisonRow {
                    id,
                    suite,
                    title,
                    differs: false,
                    severity: None,
                    tally: StatusCounts::default(),
                    cells: Vec::new(),
                });
                self.rows.len() - 1
            });
            let cells = &mut self.rows[index].cells;
            cells.resize(column, ComparisonCell::NOT_SELECTED);
            cells.push(cell);
        }
        let (file, url, name) =
            (sanitize_text(file), sanitize_text(&run.target.url), run.target.name.as_deref().map(sanitize_text));
        // A launched server's URL has an ephemeral port, so the file name is the better label.
        let fallback_label = if run.mode == Mode::Launch { &file } else { &url };
        self.servers.push(RunSummary {
            label: name.as_ref().unwrap_or(fallback_label).clone(),
            file,
            name,
            url,
            url_digest: run
                .target
                .url_digest
                .as_deref()
                .map_or_else(|| compute_url_digest(&run.target.url, run.mode), sanitize_text),
            software: run.target.server.as_deref().map(sanitize_text),
            mode: run.mode,
            started_at: sanitize_text(&run.started_at),
            tool_version: sanitize_text(&run.tool_version),
            revision: run.revision,
            strict: run.strict,
            halted: run.halted.as_deref().map(sanitize_text),
            accepted,
            tally: StatusCounts::default(),
        });
    }

    /// With `force_changes`, two runs are treated as runs of one server regardless of their names and URLs.
    pub fn finish(self, grading: Grading, force_changes: bool) -> Comparison {
        let Self { mut servers, mut rows, .. } = self;
        let revision = match grading {
            Grading::Newest => servers.iter().filter_map(|server| server.revision).max(),
            Grading::Revision(revision) => Some(revision),
            Grading::AsRun => None,
        };
        for row in &mut rows {
            row.cells.resize(servers.len(), ComparisonCell::NOT_SELECTED);
            for (cell, server) in row.cells.iter_mut().zip(&mut servers) {
                if let Some(revision) = revision.filter(|_| grading != Grading::Newest || !cell.has_exchange_revision) {
                    cell.regrade(revision);
                }
                row.severity = row.severity.max(cell.severity);
                row.tally.add(cell.status);
                server.tally.add(cell.status);
            }
            // Ignore aborted runs: they differ on every check, which would hide the real differences.
            let mut tested_cells = row.cells.iter().zip(&servers).filter(|(_, server)| server.halted.is_none());
            let first_status = tested_cells.next().map(|(cell, _)| cell.status);
            row.differs = tested_cells.any(|(cell, _)| Some(cell.status) != first_status);
        }
        rows.sort_by_key(|row| (!row.differs, Reverse((row.severity, row.tally.failed, row.tally.warned)), row.suite));
        disambiguate_labels(&mut servers);
        let changes = match &servers[..] {
            [before, after] if force_changes || is_same_server(before, after) => {
                Some(find_changes(&rows, after.strict))
            }
            _ => None,
        };
        Comparison { revision, servers, checks: rows, changes }
    }
}

fn disambiguate_labels(servers: &mut [RunSummary]) {
    let mut label_counts = HashMap::<String, usize>::new();
    for server in &*servers {
        *label_counts.entry(server.label.clone()).or_default() += 1;
    }
    for server in servers.iter_mut().filter(|server| label_counts[&server.label] > 1) {
        server.label.clone_from(&server.file);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        gate::CheckStatus,
        gate::test_fixtures::{
            build_comparison, build_result, build_run, build_run_with_outcomes, with_acceptance, with_target_name,
        },
        model::{CheckResult, Level, Levels, Outcome::*},
    };

    #[test]
    fn sorts_differences_first_and_counts_omitted_checks() {
        let comparison = build_comparison(vec![
            with_target_name("full", build_run_with_outcomes(&[Pass, Pass, Fail])),
            with_target_name("thin", build_run_with_outcomes(&[Pass])),
        ]);
        let ids: Vec<_> = comparison.checks.iter().map(|row| (row.id.as_str(), row.differs)).collect();
        assert_eq!(ids, [("token.check-2", true), ("token.check-1", true), ("token.check-0", false)]);
        let partial_counts = comparison.servers[1].tally;
        assert_eq!((partial_counts.verdict_count(), partial_counts.applicable_count()), (1, 3));
        assert_eq!(comparison.exit_code(), Exit::Passed);
    }

    #[test]
    fn every_run_is_graded_against_one_revision() {
        let violation =
            CheckResult { levels: Levels([Level::Must, Level::May, Level::May]), ..build_result("token.a", Fail) };
        let old = Run { revision: Some(Revision::June2025), ..build_run(vec![violation]) };
        let runs = || vec![("old".into(), old.clone()), ("new".into(), build_run(vec![]))];
        assert_eq!(compare_runs(runs(), None).checks[0].cells[0].status, CheckStatus::NotApplicable);
        assert_eq!(compare_runs(runs(), Some(Revision::June2025)).checks[0].cells[0].status, CheckStatus::Fail);
    }

    #[test]
    fn baseline_does_not_reduce_failure_count() {
        assert_eq!(
            build_comparison(vec![build_run(vec![with_acceptance(build_result("token.a", Fail))])]).servers[0]
                .tally
                .failed,
            1
        );
    }

    #[test]
    fn runs_with_one_name_are_labelled_by_their_files() {
        let comparison = build_comparison(vec![
            with_target_name("a", build_run_with_outcomes(&[])),
            with_target_name("a", build_run_with_outcomes(&[])),
            with_target_name("b", build_run_with_outcomes(&[])),
        ]);
        let labels: Vec<_> = comparison.servers.iter().map(|server| &server.label).collect();
        assert_eq!(labels, ["0.json", "1.json", "b"]);
    }
}
