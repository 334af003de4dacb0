//! Replaces output files atomically, and keeps them from overwriting an input or each other.

use std::{
    fs::{self, File, OpenOptions, Permissions},
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::error::CliError;

const MAX_SYMLINK_DEPTH: usize = 40;

pub struct OutputFile {
    /// The path as the user specified it.
    pub path: PathBuf,
    /// The regular file that `path` resolves to. `None` for a pipe or a device, which is written directly.
    resolved_path: Option<PathBuf>,
    /// The permissions of the existing file, if there is one.
    permissions: Option<Permissions>,
}

impl OutputFile {
    /// Creates the parent directory of `path` and verifies that the file is writable, without modifying it.
    pub fn prepare_path(path: &Path) -> Result<Self, CliError> {
        let try_prepare = || {
            if !is_replaceable(path) {
                return Ok(Self { path: path.into(), resolved_path: None, permissions: None });
            }
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let resolved_path = resolve_path(path)?;
            let permissions = fs::metadata(&resolved_path).ok().map(|metadata| metadata.permissions());
            if permissions.is_some() {
                OpenOptions::new().append(true).open(&resolved_path)?;
            }
            create_temporary_file(&resolved_path)?;
            Ok(Self { path: path.into(), resolved_path: Some(resolved_path), permissions })
        };
        try_prepare().map_err(|error| CliError::from_write_error(path, error))
    }

    pub fn is_same_file(&self, other: &Path) -> bool {
        self.resolved_path.as_ref().is_some_and(|path| is_same_file(path, other))
    }

    pub fn remove_file(&self) -> Result<(), CliError> {
        match self.resolved_path.as_ref().map_or(Ok(()), fs::remove_file) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(CliError::from_write_error(&self.path, error)),
            _ => Ok(()),
        }
    }

    /// Writes `text`. A regular file is replaced atomically.
    pub fn write_text(&self, text: &str) -> Result<(), CliError> {
        let try_write = || {
            let Some(path) = &self.resolved_path else {
                return OpenOptions::new().append(true).open(&self.path)?.write_all(text.as_bytes());
            };
            let mut file = create_temporary_file(path)?;
            self.permissions.iter().try_for_each(|permissions| file.as_file().set_permissions(permissions.clone()))?;
            file.write_all(text.as_bytes())?;
            // A full disk may be reported only on sync, which must happen before an existing file is replaced.
            if path.exists() {
                file.as_file().sync_data()?;
            }
            Ok(file.persist(path).map(drop)?)
        };
        try_write().map_err(|error| CliError::from_write_error(&self.path, error))
    }
}

/// Whether `path` may be replaced by renaming. Not so `/dev/stdout`, even if it resolves to a redirected regular file.
pub fn is_replaceable(path: &Path) -> bool {
    let is_descriptor =
        path.parent().is_some_and(|parent| parent == "/dev" || parent.ends_with("fd") && parent.is_absolute());
    !is_descriptor && fs::metadata(path).ok().is_none_or(|metadata| metadata.is_file() || metadata.is_dir())
}

/// The canonical path of a file that may not exist yet, after following symbolic links.
pub fn resolve_path(path: &Path) -> io::Result<PathBuf> {
    let follow_link = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let path = std::iter::successors(Some(std::path::absolute(path)?), follow_link).take(MAX_SYMLINK_DEPTH).last();
    match path.as_ref().and_then(|path| path.parent().zip(path.file_name())) {
        Some((directory, name)) => Ok(directory.canonicalize()?.join(name)),
        None => Err(io::ErrorKind::IsADirectory.into()),
    }
}

/// Whether `left` and `right` resolve to the same file, which need not exist yet.
pub fn is_same_file(left: &Path, right: &Path) -> bool {
    // `same_file::is_same_file` opens both paths, and opening a pipe would block.
    (left.is_file() && right.is_file() && same_file::is_same_file(left, right).unwrap_or(false))
        || resolve_path(left).is_ok_and(|left| resolve_path(right).is_ok_and(|right| left == right))
}

fn create_temporary_file(destination: &Path) -> io::Result<tempfile::NamedTempFile> {
    // `File::create_new` applies the default permissions; a temporary file is otherwise private to its owner.
    tempfile::Builder::new().make_in(destination.parent().unwrap_or(Path::new(".")), |path| File::create_new(path))
}
