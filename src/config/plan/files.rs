//! Reads the files that the settings refer to.

use std::path::Path;

use tokio_rustls::rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::{
    catalog::get_catalog,
    config::{
        error::ConfigError,
        text_file::{read_file, read_text},
    },
    gate::{Baseline, BaselineError},
};

pub fn read_baseline(path: &Path) -> Result<Baseline, ConfigError> {
    read_file(path, parse_baseline)
}

pub fn parse_baseline(text: &str) -> Result<Baseline, BaselineError> {
    Baseline::parse(text, &Vec::from_iter(get_catalog().checks().map(|check| check.id.as_str())))
}

pub(super) fn read_root_certificates(path: &Path) -> Result<String, String> {
    let format_invalid_pem_error = || format!("--ca-cert {} contains no valid PEM certificate", path.display());
    let pem = read_text(path).map_err(|error| format!("--ca-cert needs a PEM file: {error}"))?;
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|_| format_invalid_pem_error())?;
    let (usable_count, _) = RootCertStore::empty().add_parsable_certificates(certificates);
    if usable_count == 0 { Err(format_invalid_pem_error()) } else { Ok(pem) }
}
