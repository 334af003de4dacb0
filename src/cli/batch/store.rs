//! The output directory of a batch run, with one saved run per target.

use std::path::{Path, PathBuf};

use crate::{
    cli::{error::CliError, files::OutputFile},
    config::read_file,
    model::{Format, Run},
    report::{self, Options, load_run},
    syntax::uri::RawUri,
    text::compute_digest,
};

const MAX_HOST_LENGTH: usize = 80;

pub struct RunStore(PathBuf);

impl RunStore {
    pub fn open(directory: &Path) -> Result<Self, CliError> {
        OutputFile::prepare_path(&directory.join("run.json")).map(|_| Self(directory.into()))
    }

    pub fn load_saved_run(&self, url: &str) -> Option<Run> {
        read_file(&self.0.join(build_file_name(url)), load_run).ok()
    }

    /// Writes atomically, so that a killed batch run leaves no partial file.
    pub fn save_run(&self, url: &str, run: &Run) -> Result<(), CliError> {
        let path = self.0.join(build_file_name(url));
        let json = report::render(run, Format::Json, &Options::default())?;
        OutputFile::prepare_path(&path)?.write_text(&json)
    }
}

/// The name depends only on `url`, so that shards and resumed batch runs agree on it. The path and the query can
/// contain a secret, so only their digest is used.
pub fn build_file_name(url: &str) -> String {
    let address = RawUri::parse(url).map(|uri| uri.address().to_ascii_lowercase()).unwrap_or_default();
    let sanitize_character = |character: char| if character.is_ascii_alphanumeric() { character } else { '-' };
    let host: String = address.chars().map(sanitize_character).take(MAX_HOST_LENGTH).collect();
    let digest = compute_digest(url);
    format!("{}-{digest}.json", host.trim_start_matches('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_are_unique_per_url_and_reveal_only_the_host() {
        let urls =
            ["https://h.test/s/hunter2", "https://h.test/s/Hunter2", "https://h.test/s?hunter2", "http://h.test"];
        let names: std::collections::HashSet<_> = urls.map(build_file_name).into();
        assert_eq!(names.len(), urls.len());
        assert!(names.iter().all(|name| name.starts_with("h-test-") && !name.contains("unter")), "{names:?}");
        assert!(build_file_name("http://[::1]:80/../..").starts_with("1--80-"));
    }
}
