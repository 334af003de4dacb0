//! Removes the reports of an earlier run when this one fails to start, so that CI cannot publish them as new.
//!
//! The options or the settings file may be what is invalid, so both are read leniently here.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use same_file::Handle;

use super::files::{is_replaceable, is_same_file, resolve_path};
use crate::config::{DEFAULT_FILE, ReportFile, Settings, expand_home, read_valid_settings};

/// The files that existed at the requested report paths when the program started.
pub struct StaleReports(Vec<(PathBuf, Handle)>);

impl StaleReports {
    pub fn from_command_line() -> Self {
        let arguments: Vec<_> =
            env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
        let (mut reports, mut inputs) = (Vec::new(), Vec::new());
        let (mut config, mut target) = (PathBuf::from(DEFAULT_FILE), None);
        let mut remaining_arguments = arguments.iter().map(String::as_str);
        while let Some(argument) = remaining_arguments.next() {
            let (option, value) = argument.split_once('=').filter(|_| argument.starts_with("--")).unzip();
            match option.unwrap_or(argument) {
                "--" => inputs.extend(remaining_arguments.by_ref().map(PathBuf::from)),
                "--report" => reports.extend(
                    value.or_else(|| remaining_arguments.next()).and_then(|text| text.parse::<ReportFile>().ok()),
                ),
                "--config" => config = value.or_else(|| remaining_arguments.next()).map_or(config, PathBuf::from),
                "--target" => target = value.or_else(|| remaining_arguments.next()),
                _ => inputs.push(expand_home(Path::new(value.unwrap_or(argument)))),
            }
        }
        if arguments.first().is_some_and(|command| command == "run") {
            let mut top_level_settings = read_valid_settings(&config);
            let target_settings = target.and_then(|name| top_level_settings.target.remove(name));
            for layer in target_settings.iter().chain([&top_level_settings]) {
                inputs.extend(layer.list_input_paths().into_iter().chain(layer.write_baseline.clone()));
                let Settings { report, .. } = layer;
                if reports.is_empty() {
                    reports.clone_from(report);
                }
            }
        }
        let is_input = |path: &Path| {
            let is_in_directory = |input: &Path| {
                path.parent().is_some_and(|parent| input.canonicalize().is_ok_and(|input| input == parent))
            };
            let is_saved_run =
                path.extension().is_some_and(|extension| extension == "json") && arguments[0] == "compare";
            inputs
                .iter()
                .chain([&config])
                .any(|input| is_same_file(input, path) || (is_saved_run && is_in_directory(input)))
        };
        let paths = reports
            .iter()
            .filter(|report| is_replaceable(&report.path))
            .filter_map(|report| resolve_path(&report.path).ok());
        let files = paths.filter(|path| path.is_file() && !is_input(path));
        Self(files.filter_map(|path| Handle::from_path(&path).ok().map(|handle| (path, handle))).collect())
    }

    /// Removes the stale reports, except any file that this run has since replaced.
    pub fn remove_files(self) {
        for (path, stale_handle) in self.0 {
            if Handle::from_path(&path).is_ok_and(|current_handle| current_handle == stale_handle) {
                // The error that stopped the run is the one to report.
                let _ = fs::remove_file(path);
            }
        }
    }
}
