//! The errors of the mock services.

use std::{io, path::PathBuf};

use super::provider::registry::list_provider_names;
use crate::jose::KeyError;

#[derive(Debug, thiserror::Error)]
pub enum MockError {
    #[error("{setting} {value:?}: {reason}")]
    InvalidSetting { setting: &'static str, value: String, reason: &'static str },
    #[error("--intercept accepts any client, so keep the mock services on loopback or add --open-lab")]
    ExposedInterception,
    #[error("impersonating another issuer requires a launched server whose requests are intercepted")]
    InterceptionRequired,
    #[error("only the running mock issuer can verify an opaque token; request one from its token endpoint")]
    OfflineOpaqueToken,
    #[error("--provider {name:?}: expected one of {}", list_provider_names().join(", "))]
    UnknownProvider { name: String },
    #[error("the mock services cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("cannot use the key file {}: {cause}", path.display())]
    KeyFile { path: PathBuf, cause: KeyFileError },
    #[error("cannot write the CA certificate or the preload files of the mock services: {0}")]
    CaFile(io::Error),
    #[error("cannot create a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot configure TLS: {0}")]
    Tls(#[from] tokio_rustls::rustls::Error),
    #[error("cannot start the mock upstream: {0}")]
    Upstream(reqwest::Error),
}

impl MockError {
    pub(super) fn invalid_setting(setting: &'static str, value: &str, reason: &'static str) -> MockError {
        MockError::InvalidSetting { setting, value: value.to_owned(), reason }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum KeyFileError {
    /// Has no cause, because a parser's error message could quote a secret.
    #[error("the file is corrupt or is not a key file; choose another path, or delete it to get new keys")]
    Corrupt,
    #[error("format version {0} requires a newer mcp-authproof; upgrade, or choose another path")]
    UnsupportedVersion(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(transparent)]
    Certificate(#[from] rcgen::Error),
}
