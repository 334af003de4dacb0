//! Why a command did not complete.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::{
    config::ConfigError,
    engine::{self, RunError},
    gate::BaselineError,
    report::RenderError,
};

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Baseline(#[from] BaselineError),
    #[error(transparent)]
    BaselineSyntax(#[from] toml_edit::TomlError),
    #[error(transparent)]
    Render(#[from] RenderError),
    #[error("cannot write {path}: {source}")]
    WriteFile { path: PathBuf, source: io::Error },
    #[error("cannot write to standard output: {0}")]
    WriteStdout(io::Error),
    #[error("{0}")]
    Usage(String),
    #[error("the command was interrupted")]
    Interrupted,
}

impl CliError {
    pub fn from_write_error(path: &Path, source: io::Error) -> Self {
        Self::WriteFile { path: path.into(), source }
    }
}

impl From<String> for CliError {
    fn from(message: String) -> Self {
        Self::Usage(message)
    }
}

impl From<RunError> for CliError {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Usage(message) => Self::Usage(message),
            RunError::Interrupted => Self::Interrupted,
        }
    }
}

impl From<CliError> for RunError {
    fn from(error: CliError) -> Self {
        if matches!(error, CliError::Interrupted) { Self::Interrupted } else { Self::Usage(error.to_string()) }
    }
}

/// Runs `future` until it completes or a signal arrives.
pub fn run_interruptibly<T>(future: impl Future<Output = Result<T, CliError>>) -> Result<T, CliError> {
    engine::run_interruptibly(async { Ok(future.await) })?
}
