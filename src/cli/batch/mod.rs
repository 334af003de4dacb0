//! `run --targets`: audits many servers concurrently, and compares them.

mod limits;
mod store;

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;

use tokio::task::JoinSet;

use self::{
    limits::ConcurrencyLimits,
    store::{RunStore, build_file_name},
};
use super::{
    console,
    error::{CliError, run_interruptibly},
    output::OutputWriter,
    progress::Progress,
};
use crate::{
    config::{ListedTarget, RunPlan, Shard, TargetList},
    engine,
    gate::{self, Comparison, ComparisonBuilder, Exit, Grading},
    model::{CoverageGap, Run},
};

struct BatchRun {
    plan: RunPlan,
    store: Option<RunStore>,
    limits: ConcurrencyLimits,
    results: Mutex<BatchResults>,
}

/// The summary data that is kept of each finished run.
#[derive(Default)]
struct BatchResults {
    comparison_builder: ComparisonBuilder,
    /// Each run's index in the target list and its exit code, in completion order.
    finished: Vec<(usize, Exit)>,
    resumed_count: usize,
    first_gap: Option<CoverageGap>,
}

pub fn execute_batch(plan: RunPlan, list: TargetList, inputs: &[PathBuf]) -> Result<Exit, CliError> {
    let output = OutputWriter::prepare_for_comparison(&plan.settings, inputs)?;
    let store = plan.settings.out_dir.as_deref().map(RunStore::open).transpose()?;
    list.notes.iter().for_each(|note| console::print_stderr(&format!("note: {note}")));
    let targets = select_shard(list.targets, plan.settings.shard);
    let (spec, limits) = (plan.settings.spec, ConcurrencyLimits::new(&targets, plan.settings.per_host));

    let results =
        run_interruptibly(Arc::new(BatchRun { plan, store, limits, results: Mutex::default() }).run_targets(targets))?;
    let summary = results.format_summary();
    // The exit code comes from each run's own outcomes, so the table must show those.
    let mut comparison = results.comparison_builder.finish(spec.map_or(Grading::AsRun, Grading::Revision), false);
    restore_list_order(&mut comparison, &results.finished);
    output.write_comparison_reports(&comparison)?;
    summary.iter().for_each(|line| console::print_stderr(line));
    Ok(results.finished.iter().map(|(_, exit)| *exit).fold(Exit::Passed, Exit::combine))
}

/// Selects every Nth target, so that adjacent targets, often on one host, are distributed across the shards.
fn select_shard(targets: Vec<ListedTarget>, shard: Option<Shard>) -> Vec<ListedTarget> {
    let Shard { index, count } = shard.unwrap_or(Shard { index: 1, count: 1 });
    targets.into_iter().skip(index - 1).step_by(count).collect()
}

impl BatchRun {
    async fn run_targets(self: Arc<Self>, targets: Vec<ListedTarget>) -> Result<BatchResults, CliError> {
        let progress = Progress::new();
        progress.start_counter(targets.len(), "targets");
        let mut tasks: JoinSet<_> =
            (0..).zip(targets).map(|(index, target)| self.clone().process_target(index, target)).collect();
        while let Some(task) = tasks.join_next().await {
            task.map_err(|error| error.to_string())??;
            progress.increment_counter();
        }
        Ok(std::mem::take(&mut *self.results.lock()))
    }

    async fn process_target(self: Arc<Self>, index: usize, target: ListedTarget) -> Result<(), CliError> {
        let _permits = self.limits.acquire_permits(&target.url).await;
        let saved_run = self.load_resumable_run(&target.url);
        let is_resumed = saved_run.is_some();
        let run = match saved_run {
            Some(run) => run,
            // Boxed, so that a task that is waiting for its permits allocates no memory for this future.
            None => Box::pin(self.test_target(&target)).await?,
        };
        let mut results = self.results.lock();
        results.finished.push((index, gate::exit(&run)));
        results.resumed_count += usize::from(is_resumed);
        results.first_gap = results.first_gap.take().or_else(|| run.gaps.first().cloned());
        results.comparison_builder.add_run(&build_file_name(&target.url), run);
        Ok(())
    }

    /// Returns the saved run for `url` with `--resume`, if it is complete and was made with the same options.
    fn load_resumable_run(&self, url: &str) -> Option<Run> {
        let run = self.store.as_ref().filter(|_| self.plan.settings.resume)?.load_saved_run(url)?;
        let is_reusable = gate::is_complete(&run) && run.options_digest.as_ref() == Some(&self.plan.options_digest);
        is_reusable.then_some(Run { strict: self.plan.settings.strict, ..run })
    }

    async fn test_target(&self, target: &ListedTarget) -> Result<Run, CliError> {
        let mut run = engine::test_server(&self.plan, &target.url, None, &|_| ()).await;
        run.target.name = target.name.clone();
        self.store.iter().try_for_each(|store| store.save_run(&target.url, &run))?;
        Ok(run)
    }
}

impl BatchResults {
    fn format_summary(&self) -> Vec<String> {
        let count_exits = |exit_code: Exit| self.finished.iter().filter(|(_, exit)| *exit == exit_code).count();
        let [passed, failed, incomplete] = [Exit::Passed, Exit::Failed, Exit::Incomplete].map(count_exits);
        let resumed_suffix = if self.resumed_count > 0 {
            format!("; {} reused from --out-dir", self.resumed_count)
        } else {
            String::new()
        };
        let gap = self.first_gap.iter().map(|gap| format!("{}. {}", gap.reason, gap.remedy));
        gap.chain([format!("Targets: {passed} passed, {failed} failed, {incomplete} incomplete{resumed_suffix}")])
            .collect()
    }
}

fn restore_list_order(comparison: &mut Comparison, finished: &[(usize, Exit)]) {
    fn reorder_columns<T>(columns: &mut Vec<T>, finished: &[(usize, Exit)]) {
        let mut indexed_columns: Vec<_> = finished.iter().zip(columns.drain(..)).collect();
        indexed_columns.sort_by_key(|((index, _), _)| *index);
        columns.extend(indexed_columns.into_iter().map(|(_, column)| column));
    }
    reorder_columns(&mut comparison.servers, finished);
    comparison.checks.iter_mut().for_each(|row| reorder_columns(&mut row.cells, finished));
    // Two targets are never two runs of the same server, even if their names match.
    comparison.changes = None;
}
