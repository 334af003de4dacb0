//! Why the settings of a run, or a file that they name, cannot be used.

use std::{io, path::PathBuf};

/// Each message is one line for the user, and contains no secret.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    Arguments(#[from] clap::Error),
    /// An invalid value, or an invalid combination of options.
    #[error("{0}")]
    InvalidOptions(String),
    #[error("{path} cannot be read: {source}")]
    UnreadableFile { path: PathBuf, source: io::Error },
    #[error("{path} is larger than the limit of {max_mib} MiB")]
    OversizedFile { path: PathBuf, max_mib: u64 },
    #[error("{0} is not UTF-8 text; save it as UTF-8")]
    InvalidEncoding(PathBuf),
    #[error("{path}: {message}")]
    InvalidContent { path: PathBuf, message: String },
}
