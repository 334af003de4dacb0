//! The settings of a run, and the settings file.

mod error;
mod file;
mod layers;
mod plan;
mod settings;
mod targets;
mod text_file;
mod values;

pub use error::ConfigError;
pub use file::{SETTINGS_TEMPLATE, read_valid_settings};
pub use layers::{DEFAULT_FILE, resolve_settings};
pub use plan::files::{parse_baseline, read_baseline};
pub use plan::{RunPlan, build_mock_options, parse_settings};
pub use settings::Settings;
pub use targets::{ListedTarget, TargetList};
pub use text_file::{read_file, read_text};
pub use values::{ReportFile, Shard, expand_home, to_tuples};
