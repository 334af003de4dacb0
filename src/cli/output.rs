//! Writes results to standard output, the report files and a new baseline.

use std::path::{Path, PathBuf};

use super::{console, error::CliError, files::OutputFile};
use crate::{
    config::{Settings, parse_baseline, read_baseline, read_text},
    engine::get_utc_date,
    gate::{self, Comparison, Exit, update_baseline},
    model::{Format, Run},
    report::{self, Options, RenderError},
};

pub struct OutputWriter {
    format: Format,
    reports: Vec<(Format, OutputFile)>,
    verbose: bool,
    /// The baseline file to write, and the text of the previous baseline, whose comments, reasons and dates are kept.
    new_baseline: Option<(OutputFile, Option<String>)>,
}

impl OutputWriter {
    /// Verifies, before the run, that every file can be written and is not one of `inputs` or of the inputs in
    /// `settings`. Then removes the reports of any earlier run.
    pub fn prepare_for_run(settings: &Settings, inputs: &[PathBuf]) -> Result<Self, CliError> {
        let inputs = [inputs, &settings.list_input_paths()].concat();
        let prepare_report =
            |report: &crate::config::ReportFile| Ok((report.format, OutputFile::prepare_path(&report.path)?));
        let reports: Vec<_> = settings.report.iter().map(prepare_report).collect::<Result<_, CliError>>()?;
        let baseline_file = settings.write_baseline.as_deref().map(OutputFile::prepare_path).transpose()?;
        let files: Vec<_> = reports.iter().map(|(_, file)| file).chain(&baseline_file).collect();
        for (index, file) in files.iter().enumerate() {
            let path = file.path.display();
            if files[..index].iter().any(|earlier_file| file.is_same_file(&earlier_file.path)) {
                return Err(format!("{path} would be written twice; give each output its own path").into());
            }
            // `--write-baseline` may overwrite the `--baseline` input.
            let is_rewritten = |input: &PathBuf| index == reports.len() && Some(input) == settings.baseline.as_ref();
            if inputs.iter().any(|input| file.is_same_file(input) && !is_rewritten(input)) {
                return Err(format!("{path} is an input of this command; give the output another path").into());
            }
        }
        let add_previous_text = |file: OutputFile| {
            let previous = [&file.path].into_iter().chain(&settings.baseline).find(|path| has_text(path));
            let text = previous.map(|path| read_baseline(path).and_then(|_| read_text(path))).transpose()?;
            Ok::<_, CliError>((file, text))
        };
        let new_baseline = baseline_file.map(add_previous_text).transpose()?;
        reports.iter().try_for_each(|(_, file)| file.remove_file())?;
        Ok(Self { format: settings.format.unwrap_or_default(), reports, verbose: settings.verbose, new_baseline })
    }

    pub fn prepare_for_comparison(settings: &Settings, inputs: &[PathBuf]) -> Result<Self, CliError> {
        let mut formats = settings.report.iter().map(|file| file.format).chain(settings.format);
        match formats.find(|format| matches!(format, Format::Junit | Format::Sarif)) {
            Some(format) => Err(RenderError::Unsupported(format).into()),
            None => Self::prepare_for_run(settings, inputs),
        }
    }

    /// Writes the requested baseline and reports for `run`, and returns its exit code.
    pub fn finish_run(&self, mut run: Run) -> Result<Exit, CliError> {
        if let Some(cause) = run.halted.as_ref().filter(|_| self.format != Format::Human) {
            console::print_stderr(cause);
        }
        let baseline_result = self.write_baseline(&mut run);
        self.write_run_reports(&run).and(baseline_result).map(|()| gate::exit(&run))
    }

    fn write_baseline(&self, run: &mut Run) -> Result<(), CliError> {
        let Some((file, previous)) = &self.new_baseline else { return Ok(()) };
        let path = &file.path;
        if run.halted.is_some() || run.control_failed {
            let cause = if run.control_failed {
                "a request with the valid token failed"
            } else {
                "the server could not be tested"
            };
            console::print_stderr(&format!("{} was not written, because {cause}", path.display()));
            return Ok(());
        }
        let text = update_baseline(previous.as_deref(), run)?;
        let baseline = parse_baseline(&text)?;
        file.write_text(&text)?;
        baseline.apply(run, get_utc_date());
        console::print_stderr(&format!("Wrote {}; add a reason to each entry", path.display()));
        Ok(())
    }

    pub fn write_run_reports(&self, run: &Run) -> Result<(), CliError> {
        self.write_reports(|format, options| report::render(run, format, options))
    }

    pub fn write_comparison_reports(&self, comparison: &Comparison) -> Result<(), CliError> {
        self.write_reports(|format, options| report::render_comparison(comparison, format, options))
    }

    /// Writes every report. A failure to write one does not prevent the others.
    fn write_reports(&self, render: impl Fn(Format, &Options) -> Result<String, RenderError>) -> Result<(), CliError> {
        let render = |format, colour| render(format, &Options { verbose: self.verbose, colour });
        let write_results: Vec<_> =
            self.reports.iter().map(|(format, file)| file.write_text(&render(*format, false)?)).collect();
        console::print_stdout(&render(self.format, console::is_colour_enabled())?)?;
        write_results.into_iter().collect()
    }
}

fn has_text(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0)
}
