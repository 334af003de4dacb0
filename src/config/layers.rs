//! Merges the layers of settings: a named target overrides the settings file, and the options override both.

use std::{collections::BTreeMap, mem, path::Path};

use super::{error::ConfigError, file, settings::Settings, values::expand_home};
use crate::{
    syntax::uri::RawUri,
    text::{sanitize_text, suggest_name},
};

pub const DEFAULT_FILE: &str = "authproof.toml";

/// The keys that are not specific to a server. Any other key, including one added later, applies only to the server
/// that it was set for.
const SERVER_INDEPENDENT_KEYS: [&str; 19] = [
    "suite",
    "check",
    "skip",
    "spec",
    "format",
    "report",
    "verbose",
    "strict",
    "timeout",
    "startup-timeout",
    "rate-limit",
    "concurrency",
    "no-auto-calls",
    "ca-cert",
    "proxy",
    "out-dir",
    "shard",
    "resume",
    "per-host",
];

/// Groups of alternative keys. A layer that sets one key of a group replaces the whole group.
const ALTERNATIVE_KEY_GROUPS: [&[&str]; 5] = [
    &["suite", "check"],
    &["command", "listen"],
    &["url", "targets"],
    &["token-env", "login"],
    &["intercept", "no-intercept"],
];

#[derive(Debug, thiserror::Error)]
enum MergeError {
    #[error("there is no [target.{name}]; {hint}")]
    UnknownTarget { name: String, hint: String },
    #[error("the file has only named targets; choose one with --target: {0}")]
    NoTargetSelected(String),
    #[error("the settings cannot be combined with the options: {0}")]
    Serialization(#[from] serde_json::Error),
}

/// Merges the settings of a run, in increasing precedence: `file`, its `[target.NAME]`, then `options`.
pub fn resolve_settings(
    mut options: Settings,
    file: Option<&Path>,
    target: Option<&str>,
) -> Result<Settings, ConfigError> {
    options.paths_mut().for_each(|path| *path = expand_home(path));
    match (file.or(Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists())), target) {
        (Some(path), _) => merge_layers(file::load_settings(path)?, target, options).map_err(|error| {
            ConfigError::InvalidContent { path: path.into(), message: sanitize_text(&error.to_string()) }
        }),
        (None, Some(_)) => Err(ConfigError::InvalidOptions(format!(
            "--target needs --config FILE or ./{DEFAULT_FILE}; `init` writes one"
        ))),
        (None, None) => Ok(options),
    }
}

fn merge_layers(mut settings: Settings, target: Option<&str>, options: Settings) -> Result<Settings, MergeError> {
    let mut targets = mem::take(&mut settings.target);
    if let Some(name) = target {
        let mut target_settings = targets.remove(name).ok_or_else(|| build_unknown_target_error(name, &targets))?;
        target_settings.name.get_or_insert_with(|| name.into());
        settings = overlay_settings(settings, target_settings, true)?;
    }
    // In a file with named targets, the top-level keys apply to those targets, and not to an arbitrary URL.
    let is_for_any_url = target.is_some() || targets.is_empty();
    let settings = overlay_settings(settings, options, is_for_any_url)?;

    let has_server = settings.url.is_some()
        || settings.targets.is_some()
        || settings.listen.is_some()
        || !settings.command.is_empty();
    if !has_server && target.is_none() && !targets.is_empty() {
        return Err(MergeError::NoTargetSelected(format_target_names(&targets)));
    }
    Ok(settings)
}

/// Overrides `lower` with `upper`. `is_for_any_url` is whether a `lower` without a URL applies to the URL of `upper`.
fn overlay_settings(lower: Settings, upper: Settings, is_for_any_url: bool) -> Result<Settings, MergeError> {
    let is_another_server = match (&lower.url, &upper.url) {
        _ if upper.targets.is_some() => true,
        (Some(lower), Some(upper)) => lower != upper,
        // A command without a URL starts a server on this machine.
        (None, Some(url)) if !lower.command.is_empty() => !RawUri::parse(url).is_some_and(|uri| uri.is_loopback()),
        (None, Some(_)) => lower.targets.is_some() || !is_for_any_url,
        (_, None) => false,
    };
    let defaults = Settings::build_default_map();
    let mut overrides = upper.to_map()?;
    overrides.retain(|key, value| defaults.get(key) != Some(value));

    let is_replaced = |key: &str| {
        ALTERNATIVE_KEY_GROUPS
            .iter()
            .any(|keys| keys.contains(&key) && keys.iter().any(|key| overrides.contains_key(*key)))
    };
    let mut merged = lower.to_map()?;
    merged
        .retain(|key, _| !is_replaced(key) && (!is_another_server || SERVER_INDEPENDENT_KEYS.contains(&key.as_str())));
    merged.extend(overrides);
    Ok(serde_json::from_value(merged.into())?)
}

fn build_unknown_target_error(name: &str, targets: &BTreeMap<String, Settings>) -> MergeError {
    let hint = match suggest_name(name, targets.keys().map(String::as_str)) {
        Some(suggestion) => format!("did you mean `{suggestion}`?"),
        None if targets.is_empty() => "the file has no named targets".into(),
        None => format!("the file's targets are {}", format_target_names(targets)),
    };
    MergeError::UnknownTarget { name: name.into(), hint }
}

fn format_target_names(targets: &BTreeMap<String, Settings>) -> String {
    targets.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SERVER_SPECIFIC_SETTINGS: &str = "token-env = 'T'\nheader-env = 'X-Key=K'\ncall = 'delete'\nstrict = true\n";

    /// Both `file` and `options` are in TOML.
    fn parse_and_merge(file: &str, target: Option<&str>, options: &str) -> Result<Settings, String> {
        merge_layers(parse_layer(file), target, parse_layer(options)).map_err(|error| error.to_string())
    }

    fn parse_layer(text: &str) -> Settings {
        file::parse_settings_file(text).unwrap()
    }

    #[test]
    fn options_override_the_target_which_overrides_the_file() {
        let file = "timeout = 1\nscope = 'a'\nstrict = true\nsuite = 'token'\n[target.t]\ntimeout = 2\nscope = 'b'";
        let expected = "name = 't'\ntimeout = 2\nscope = 'c'\nstrict = true\ncheck = 'token.junk'";
        assert_eq!(parse_and_merge(file, Some("t"), "scope = 'c'\ncheck = 'token.junk'"), Ok(parse_layer(expected)));
    }

    #[test]
    fn other_server_inherits_no_server_specific_settings() {
        let files = [
            format!("{SERVER_SPECIFIC_SETTINGS}url = 'https://a.test/mcp'\ncommand = ['node']"),
            format!("{SERVER_SPECIFIC_SETTINGS}command = ['node']"),
            format!("{SERVER_SPECIFIC_SETTINGS}targets = 'mine.txt'"),
            format!("{SERVER_SPECIFIC_SETTINGS}[target.a]\nurl = 'https://a.test/mcp'"),
        ];
        for file in &files {
            for options in ["url = 'https://b.test/mcp'", "targets = 'list.txt'"] {
                assert_eq!(
                    parse_and_merge(file, None, options),
                    Ok(Settings { strict: true, ..parse_layer(options) }),
                    "{file}"
                );
            }
        }
        let other_server = parse_and_merge(&files[3], Some("a"), "url = 'https://b.test/mcp'").unwrap();
        assert_eq!((other_server.token_env, other_server.name), (None, None));
    }

    #[test]
    fn a_named_target_does_not_inherit_from_another_url() {
        let file =
            format!("{SERVER_SPECIFIC_SETTINGS}url = 'http://localhost/mcp'\n[target.a]\nurl = 'https://a.test/mcp'");
        let expected = "name = 'a'\nstrict = true\nurl = 'https://a.test/mcp'";
        assert_eq!(parse_and_merge(&file, Some("a"), ""), Ok(parse_layer(expected)));
        let file = format!("{SERVER_SPECIFIC_SETTINGS}command = ['node']\n[target.a]\nurl = 'https://a.test/mcp'");
        assert_eq!(parse_and_merge(&file, Some("a"), ""), Ok(parse_layer(expected)));
    }

    #[test]
    fn the_same_server_keeps_its_settings() {
        let url = "url = 'http://127.0.0.1:3000/mcp'";
        let expected = parse_layer(&format!("{SERVER_SPECIFIC_SETTINGS}command = ['node']\n{url}"));
        assert_eq!(
            parse_and_merge(&format!("{SERVER_SPECIFIC_SETTINGS}command = ['node']\n{url}"), None, url).unwrap(),
            expected
        );
        assert_eq!(
            parse_and_merge(&format!("{SERVER_SPECIFIC_SETTINGS}command = ['node']"), None, url).unwrap(),
            expected
        );
        assert!(
            parse_and_merge(SERVER_SPECIFIC_SETTINGS, None, "url = 'https://a.test/mcp'").unwrap().token_env.is_some()
        );
    }

    #[test]
    fn missing_or_unknown_target_error_lists_target_names() {
        let file = "[target.staging]\nurl = 'https://a.test/mcp'";
        assert!(parse_and_merge(file, Some("stagin"), "").unwrap_err().contains("did you mean `staging`?"));
        assert!(parse_and_merge(file, None, "").unwrap_err().ends_with("--target: staging"));
    }

    #[test]
    fn key_constants_name_existing_settings() {
        let keys = Settings::build_default_map();
        for key in SERVER_INDEPENDENT_KEYS.iter().chain(ALTERNATIVE_KEY_GROUPS.iter().copied().flatten()) {
            assert!(keys.contains_key(*key), "{key}");
        }
    }
}
