//! `run`: tests one server, or many.

use std::{path::PathBuf, sync::Arc};

use clap::Args;

use super::{batch, console, error::CliError, output::OutputWriter, progress::Progress};
use crate::{
    config::{self, DEFAULT_FILE, RunPlan, Settings},
    engine::{self, run_interruptibly, run_on_one_thread},
    gate::Exit,
    model::Mode,
};

pub const EXAMPLES: &str = "\
Examples:
  Launch:  mcp-authproof run -- node server.js
  Attach:  mcp-authproof run http://127.0.0.1:3000/mcp --listen 127.0.0.1:9400
  Audit:   mcp-authproof run https://mcp.example.com/mcp --token-env TOKEN --skip audience --skip expiry";

#[derive(Args)]
pub struct Arguments {
    /// Read settings from this file [default: authproof.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Use the settings file's [target.NAME]
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    #[command(flatten)]
    options: Settings,
}

pub fn execute_run_command(arguments: Arguments) -> Result<Exit, CliError> {
    let inputs = [arguments.config.clone().unwrap_or(DEFAULT_FILE.into())];
    let mut plan = RunPlan::new(arguments.into_settings()?)?;
    if let Some(list) = plan.targets.take() {
        return batch::execute_batch(plan, list, &inputs);
    }
    plan.prompt_for_login = Arc::new(console::prompt_for_login);
    let output = OutputWriter::prepare_for_run(&plan.settings, &inputs)?;
    let run_future = async {
        // `--login` prints a URL, which a spinner would overwrite.
        let progress = if plan.settings.login { Progress::hidden() } else { Progress::new() };
        engine::execute_run(&plan, &|event| progress.show_event(event)).await
    };
    let run = if plan.mode == Mode::Audit { run_on_one_thread(run_future) } else { run_interruptibly(run_future) }?;
    output.finish_run(run)
}

impl Arguments {
    fn into_settings(self) -> Result<Settings, CliError> {
        let Self { config, target, options } = self;
        let settings = config::resolve_settings(options.clone(), config.as_deref(), target.as_deref())?;
        if settings.targets.is_some() {
            return Ok(settings);
        }
        // Ignore the file's batch settings, so that the same file also works for a single server.
        let Settings { out_dir, shard, resume, per_host, .. } = options;
        Ok(Settings { out_dir, shard, resume, per_host, ..settings })
    }
}
