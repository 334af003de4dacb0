//! `report` and `compare`, which read saved runs.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use clap::Args;

use super::{
    console,
    error::CliError,
    options::{FilteredOptions, OptionFilter},
    output::OutputWriter,
};
use crate::{
    config::{ConfigError, read_file},
    engine::Event,
    gate::{ComparisonBuilder, Exit, Grading},
    model::Revision,
    report::{load_into_comparison, load_run},
};

#[derive(Args)]
#[group(skip)]
pub struct ReportArguments {
    /// A run saved with --report json=FILE
    #[arg(value_name = "RUN.json")]
    run: PathBuf,
    #[command(flatten)]
    options: FilteredOptions<RenderOptionFilter>,
}

#[derive(Args)]
#[group(skip)]
pub struct CompareArguments {
    /// Saved runs, or directories of saved runs
    #[arg(value_name = "RUN.json", required = true)]
    runs: Vec<PathBuf>,
    /// Grade every run against this revision [default: the newest among them]
    #[arg(long, value_name = "REVISION")]
    spec: Option<Revision>,
    /// Treat two runs as runs of the same server, regardless of their names and URLs
    #[arg(long)]
    changes: bool,
    #[command(flatten)]
    options: FilteredOptions<RenderOptionFilter>,
}

struct RenderOptionFilter;

impl OptionFilter for RenderOptionFilter {
    const NAMES: &[&str] = &["format", "report", "verbose"];
}

pub fn render_saved_run(arguments: &ReportArguments) -> Result<(), CliError> {
    let run = read_file(&arguments.run, load_run)?;
    Event::ServerOutput(&run.server_output).format_diagnostics().iter().for_each(|line| console::print_stderr(line));
    OutputWriter::prepare_for_run(&arguments.options.to_settings()?, std::slice::from_ref(&arguments.run))?
        .write_run_reports(&run)
}

pub fn compare_saved_runs(arguments: &CompareArguments) -> Result<Exit, CliError> {
    let files = arguments.runs.iter().map(|path| list_run_files(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let output = OutputWriter::prepare_for_comparison(&arguments.options.to_settings()?, &files)?;
    if arguments.changes && files.len() != 2 {
        return Err(format!("--changes needs two runs, and got {}", files.len()).into());
    }
    let mut comparison_builder = ComparisonBuilder::default();
    for file in &files {
        read_file(file, |text| load_into_comparison(&mut comparison_builder, &file.display().to_string(), text))?;
    }
    let comparison =
        comparison_builder.finish(arguments.spec.map_or(Grading::Newest, Grading::Revision), arguments.changes);
    output.write_comparison_reports(&comparison)?;
    Ok(comparison.exit_code())
}

/// Returns the JSON files in `path`, sorted by name, if it is a directory, and otherwise `path` itself.
fn list_run_files(path: &Path) -> Result<Vec<PathBuf>, CliError> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<_> =
        entries.map_err(|source: io::Error| ConfigError::UnreadableFile { path: path.into(), source })?;
    files.retain(|file: &PathBuf| file.extension().is_some_and(|extension| extension == "json"));
    files.sort();
    if files.is_empty() { Err(format!("{} contains no saved run", path.display()).into()) } else { Ok(files) }
}
