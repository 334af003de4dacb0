//! Persists the keys of the mock services between runs, for servers that cache them.
//!
//! The file holds every kind of key from the start, so it is written once and never changed.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{
    address::BindAddress,
    certificates::CertificateAuthority,
    error::{KeyFileError, MockError},
};
use crate::{
    jose::{KeyKind, PendingKey, SigningKey, encode_pem, generate_secret},
    model::Algorithm,
};

const FORMAT_VERSION: u64 = 1;

/// The private keys and the client secret of the mock services.
pub struct MockKeys {
    pub signing_key: PendingKey,
    pub client_secret: String,
    pub authority: CertificateAuthority,
}

#[derive(Deserialize)]
struct KeyFileVersion {
    version: u64,
}

/// Keys and the certificate are PEM.
#[derive(Serialize, Deserialize)]
struct KeyFileContents {
    version: u64,
    client_secret: String,
    signing_keys: BTreeMap<KeyKind, String>,
    ca_key: String,
    ca_certificate: String,
}

impl MockKeys {
    /// Generates keys for a single run.
    pub fn generate(algorithm: Algorithm) -> Result<MockKeys, MockError> {
        Ok(MockKeys {
            signing_key: PendingKey::new(algorithm),
            client_secret: generate_secret(),
            authority: CertificateAuthority::generate()?,
        })
    }

    /// Loads the keys from `path`, creating the file if it does not exist.
    pub fn load_or_create(path: &Path, algorithm: Algorithm) -> Result<MockKeys, MockError> {
        let open = || -> Result<MockKeys, KeyFileError> {
            if !path.try_exists()? {
                create_key_file(path)?;
            }
            parse_key_file(&fs::read(path)?, algorithm)
        };
        open().map_err(|cause| MockError::KeyFile { path: path.to_owned(), cause })
    }
}

fn parse_key_file(bytes: &[u8], algorithm: Algorithm) -> Result<MockKeys, KeyFileError> {
    let KeyFileVersion { version } = serde_json::from_slice(bytes).map_err(|_| KeyFileError::Corrupt)?;
    if version > FORMAT_VERSION {
        return Err(KeyFileError::UnsupportedVersion(version));
    }
    let load = |stored: KeyFileContents| {
        let pkcs8 = pem::parse(stored.signing_keys.get(&KeyKind::from_algorithm(algorithm))?).ok()?;
        Some(MockKeys {
            signing_key: PendingKey::from_key(SigningKey::from_pkcs8(algorithm, pkcs8.contents()).ok()?),
            client_secret: Some(stored.client_secret).filter(|secret| !secret.is_empty())?,
            authority: CertificateAuthority::load(&stored.ca_key, &stored.ca_certificate).ok()?,
        })
    };
    serde_json::from_slice(bytes).ok().and_then(load).ok_or(KeyFileError::Corrupt)
}

fn create_key_file(path: &Path) -> Result<(), KeyFileError> {
    let authority = CertificateAuthority::generate()?;
    let generate = |kind: KeyKind| Ok((kind, encode_pem("PRIVATE KEY", &kind.generate()?)));
    let stored = KeyFileContents {
        version: FORMAT_VERSION,
        client_secret: generate_secret(),
        signing_keys: KeyKind::ALL.into_iter().map(generate).collect::<Result<_, KeyFileError>>()?,
        ca_key: authority.key_pem(),
        ca_certificate: authority.pem().to_owned(),
    };
    match write_temporary_file(path, &serde_json::to_vec_pretty(&stored).map_err(io::Error::from)?)?
        .persist_noclobber(path)
    {
        // When two runs race, both use the file that was created first.
        Err(persist_error) if persist_error.error.kind() != ErrorKind::AlreadyExists => Err(persist_error.error.into()),
        _ => Ok(()),
    }
}

/// Writes `contents` to an owner-only temporary file in the directory of `path`, ready for an atomic rename.
pub fn write_temporary_file(path: &Path, contents: &[u8]) -> io::Result<NamedTempFile> {
    let path = std::path::absolute(path)?;
    let directory = path.parent().unwrap_or(&path);
    fs::create_dir_all(directory)?;
    let mut file = NamedTempFile::new_in(directory)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Returns the per-user key file for the `listen` address. The path depends only on the port number.
pub fn get_default_keys_file(listen: &str) -> Option<PathBuf> {
    let port = BindAddress::parse(Some(listen)).ok()?.socket.port();
    Some(get_state_directory()?.join("mcp-authproof").join(format!("keys-{port}.json")))
}

/// `XDG_STATE_HOME` or `~/.local/state`. Windows has no state directory, and uses `LOCALAPPDATA`.
fn get_state_directory() -> Option<PathBuf> {
    let strategy = etcetera::choose_base_strategy().ok()?;
    Some(strategy.state_dir().unwrap_or_else(|| strategy.cache_dir()))
}
