//! Reads `authproof.toml`. Error messages name lines and keys, and never a value, which could be a secret.

use std::{any::TypeId, mem, num::NonZeroUsize, path::Path};

use clap::{Args, Command, builder::PossibleValue};

use serde_path_to_error::Segment;
use toml::{
    Spanned,
    de::{DeArray, DeString, DeTable, DeValue},
};

use super::{
    error::ConfigError,
    settings::{Settings, SettingsMap},
    text_file::{read_file, read_text},
    values::{KeyValue, ReportFile, Seconds, Shard, ToolCall, expand_home},
};
use crate::text::{suggest_name, truncate_text};

/// The settings file that `init` writes.
pub const SETTINGS_TEMPLATE: &str = include_str!("starter.toml");

/// The keys whose values are lists of `NAME=VALUE`, which may also be written as tables.
const KEY_VALUE_LIST_KEYS: [&str; 8] =
    ["env", "claim", "token-param", "header-env", "tool-scope", "scope-implies", "issuer-endpoint", "report"];

/// Settings keys that are also plausible names of a claim, a token parameter, a tool or a scope.
const AMBIGUOUS_KEYS: [&str; 11] =
    ["name", "scope", "audience", "resource", "issuer", "url", "login", "check", "call", "report", "env"];

struct ParseError {
    offset: usize,
    message: String,
}

pub(super) fn load_settings(path: &Path) -> Result<Settings, ConfigError> {
    let mut settings = read_file(path, parse_settings_file)?;
    resolve_relative_paths(&mut settings, path.parent().unwrap_or(Path::new("")));
    Ok(settings)
}

/// Returns the valid settings in the file at `path`, ignoring any errors.
pub fn read_valid_settings(path: &Path) -> Settings {
    fn retain_valid_keys(table: &mut DeTable, text: &str, defaults: &SettingsMap) {
        if let Some(DeValue::Table(targets)) = table.get_mut("target").map(Spanned::get_mut) {
            for (_, target) in targets.iter_mut() {
                if let DeValue::Table(settings) = target.get_mut() {
                    retain_valid_keys(settings, text, defaults);
                }
            }
        }
        let is_valid = |entry: &(_, _)| {
            let single_entry_table = Spanned::new(0..0, DeTable::from_iter([Clone::clone(entry)]));
            deserialize_settings(single_entry_table, text, defaults).is_ok()
        };
        *table = mem::take(table).into_iter().filter(is_valid).collect();
    }
    // A pipe can be read only once.
    let text = path.is_file().then(|| read_text(path).ok()).flatten().unwrap_or_default();
    let (mut table, _) = DeTable::parse_recoverable(&text);
    let defaults = Settings::build_default_map();
    retain_valid_keys(table.get_mut(), &text, &defaults);
    let mut settings = deserialize_settings(table, &text, &defaults).unwrap_or_default();
    resolve_relative_paths(&mut settings, path.parent().unwrap_or(Path::new("")));
    settings
}

pub(super) fn parse_settings_file(text: &str) -> Result<Settings, String> {
    let table = DeTable::parse(text).map_err(|error| build_syntax_error(text, &error));
    table.and_then(|table| deserialize_settings(table, text, &Settings::build_default_map())).map_err(|parse_error| {
        let line = 1 + text.bytes().take(parse_error.offset).filter(|byte| *byte == b'\n').count();
        format!("line {line}: {}", parse_error.message)
    })
}

fn deserialize_settings(
    mut table: Spanned<DeTable>,
    text: &str,
    defaults: &SettingsMap,
) -> Result<Settings, ParseError> {
    normalize_and_validate_table(table.get_mut(), text, defaults, true)?;
    serde_path_to_error::deserialize(toml::Deserializer::from(table)).map_err(|error| {
        let keys = error.path().iter().filter_map(|segment| match segment {
            Segment::Map { key } => Some(key.as_str()),
            _ => None,
        });
        let key = match keys.collect::<Vec<_>>()[..] {
            ["target", _, key, ..] | [key, ..] => key,
            [] => "target",
        };
        // serde's own message would quote the value.
        let message = format!("`{key}` takes {}", describe_expected_value(key, defaults));
        ParseError { offset: error.inner().span().map_or(0, |span| span.start), message }
    })
}

/// Rejects unknown and misplaced keys in `table`, and converts shorthand values to their canonical form.
fn normalize_and_validate_table(
    table: &mut DeTable,
    text: &str,
    defaults: &SettingsMap,
    is_top_level: bool,
) -> Result<(), ParseError> {
    for (key, value) in table.iter_mut() {
        let name: &str = key.get_ref();
        let build_error = |message: String| ParseError { offset: key.span().start, message };
        match (name, value.get_mut()) {
            ("target", DeValue::Table(targets)) if is_top_level => {
                for (_, target) in targets.iter_mut() {
                    let DeValue::Table(settings) = target.get_mut() else {
                        return Err(build_error("a target needs a name, as in [target.staging]".into()));
                    };
                    normalize_and_validate_table(settings, text, defaults, false)?;
                }
            }
            ("target", _) => return Err(build_error("write each target as a separate table: [target.NAME]".into())),
            ("command", DeValue::String(_)) => {
                return Err(build_error(r#"`command` takes a list of arguments, as in ["node", "server.js"]"#.into()));
            }
            _ => {
                let default =
                    defaults.get(name).ok_or_else(|| build_error(format_unknown_key_error(name, defaults)))?;
                reject_misplaced_keys(name, value, text, defaults)?;
                normalize_value(value, default.is_array(), KEY_VALUE_LIST_KEYS.contains(&name));
            }
        }
    }
    Ok(())
}

/// A key that follows a `[table]` header belongs to that table, although its author may have meant it as a setting.
fn reject_misplaced_keys(
    name: &str,
    value: &Spanned<DeValue>,
    text: &str,
    defaults: &SettingsMap,
) -> Result<(), ParseError> {
    let has_header = text.get(value.span()).is_some_and(|source| source.starts_with('['));
    let Some(table) = value.get_ref().as_table().filter(|_| has_header) else { return Ok(()) };
    for (key, value) in table {
        let key_name: &str = key.get_ref();
        let is_ambiguous = name != "env" && AMBIGUOUS_KEYS.contains(&key_name) && value.get_ref().is_str();
        if defaults.contains_key(key_name) && !is_ambiguous {
            let message = format!(
                "`{key_name}` is a setting, but it follows the [{name}] header and so belongs to that table; \
                 move it above [{name}], or write {name} = {{ {key_name} = \"…\" }} if it does belong there"
            );
            return Err(ParseError { offset: key.span().start, message });
        }
    }
    Ok(())
}

/// Converts a string to a list if `is_list`, a table to `NAME=VALUE` strings if `has_pairs`, and a date to a string.
fn normalize_value(value: &mut Spanned<DeValue>, is_list: bool, has_pairs: bool) {
    let span = value.span();
    let value = value.get_mut();
    *value = match mem::replace(value, DeValue::Boolean(false)) {
        DeValue::Datetime(date) => DeValue::String(date.to_string().into()),
        text @ DeValue::String(_) if is_list => DeValue::Array(DeArray::from_iter([Spanned::new(span, text)])),
        DeValue::Table(table) if has_pairs => {
            DeValue::Array(table.into_iter().map(convert_entry_to_key_value).collect())
        }
        other => other,
    };
}

fn convert_entry_to_key_value<'a>(
    (name, value): (Spanned<DeString<'a>>, Spanned<DeValue<'a>>),
) -> Spanned<DeValue<'a>> {
    let text = match value.get_ref() {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => number.to_string(),
        DeValue::Float(number) => number.to_string(),
        DeValue::Boolean(flag) => flag.to_string(),
        // Returned unchanged, so that deserialization rejects it with its line number.
        _ => return value,
    };
    Spanned::new(value.span(), DeValue::String(format!("{}={text}", name.get_ref()).into()))
}

fn format_unknown_key_error(name: &str, defaults: &SettingsMap) -> String {
    let hint = match suggest_name(&name.to_lowercase().replace('_', "-"), defaults.keys().map(String::as_str)) {
        Some(key) => format!("did you mean `{key}`?"),
        None => "the keys are the long options of `mcp-authproof run --help`".into(),
    };
    format!("unknown key `{}`; {hint}", truncate_text(name, 30))
}

fn build_syntax_error(text: &str, error: &toml::de::Error) -> ParseError {
    let offset = error.span().map_or(0, |span| span.start);
    let start = text.get(..offset).and_then(|before| before.rfind('\n')).map_or(0, |newline| newline + 1);
    let hint = match text[start..].lines().next().unwrap_or_default() {
        line if line.contains('\\') => "; put text with backslashes in 'single quotes'",
        line if !line.is_ascii() => "; check for a curly quote or a no-break space",
        _ => "",
    };
    ParseError { offset, message: format!("not valid TOML: {}{hint}", error.message()) }
}

/// Describes the values of the setting `key`, from the type of its command-line option.
fn describe_expected_value(key: &str, defaults: &SettingsMap) -> String {
    let command = Settings::augment_args(Command::default());
    let Some(option) = command.get_arguments().find(|option| option.get_id().as_str().replace('_', "-") == key) else {
        // `upstream-reply` is the only setting without an option.
        return "tables with a `path`, and optionally `host`, `method`, `content-type`, `body` and a numeric `status`"
            .into();
    };
    let descriptions = [
        (TypeId::of::<bool>(), "true or false, without quotes"),
        (TypeId::of::<Seconds>(), "a number of seconds above 0 and at most 86400, without quotes"),
        (TypeId::of::<NonZeroUsize>(), "a positive integer, without quotes"),
        (TypeId::of::<KeyValue>(), r#"a list of "NAME=VALUE" strings, or a table"#),
        (TypeId::of::<ReportFile>(), r#"a list of "FORMAT=PATH" strings, as in ["junit=auth.xml"]"#),
        (TypeId::of::<Shard>(), r#""I/N" with I from 1 to N, such as "2/4""#),
        (TypeId::of::<ToolCall>(), r#"a tool and a JSON object, as in 'search={"query":"x"}'"#),
    ];
    let choices = option.get_possible_values();
    match descriptions.iter().find(|(type_id, _)| option.get_value_parser().type_id() == *type_id) {
        Some((_, description)) => (*description).into(),
        None if !choices.is_empty() => {
            format!("one of {}", Vec::from_iter(choices.iter().map(PossibleValue::get_name)).join(", "))
        }
        None if defaults[key].is_array() => r#"a list of strings, as in ["a", "b"]"#.into(),
        None => "a quoted string".into(),
    }
}

fn resolve_relative_paths(settings: &mut Settings, directory: &Path) {
    settings.paths_mut().for_each(|path| *path = directory.join(expand_home(path)));
    settings.target.values_mut().for_each(|settings| resolve_relative_paths(settings, directory));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn template_parses_unchanged_and_with_any_example_uncommented() {
        assert_eq!(parse_settings_file(SETTINGS_TEMPLATE), Ok(Settings::default()));
        // Explanations start with "# "; examples have no space.
        let uncomment_examples = |text: &str| text.replace("\n#", "\n").replace("\n ", "\n# ");
        let examples: Vec<_> =
            SETTINGS_TEMPLATE.split("\n\n").map(uncomment_examples).filter(|text| text.contains(" = ")).collect();
        assert!(examples.len() > 5);
        for example in examples {
            assert_ne!(parse_settings_file(&example).unwrap(), Settings::default(), "{example}");
        }
        assert!(parse_settings_file(&uncomment_examples(SETTINGS_TEMPLATE)).unwrap().target.contains_key("staging"));
    }

    #[test]
    fn shorthand_values_equal_their_canonical_forms() {
        let cases = [
            ("skip = 'passthrough'", "skip = ['passthrough']"),
            ("spec = 2025-06-18", "spec = '2025-06-18'"),
            ("timeout = 5", "timeout = 5.0"),
            ("[env]\nA = 'b=c'\nN = 3", "env = ['A=b=c', 'N=3']"),
            ("[target.a]\nreport = { junit = 'a.xml' }", "target.a.report = ['junit=a.xml']"),
        ];
        for (shorthand, canonical) in cases {
            assert_eq!(parse_settings_file(shorthand).unwrap(), parse_settings_file(canonical).unwrap());
        }
    }

    #[test]
    fn error_has_line_number_and_hint_but_not_the_value() {
        let cases = [
            ("token_env = 'hunter2'", "did you mean `token-env`?"),
            ("client-secret = 'hunter2'", "did you mean `client-secret-env`?"),
            ("target.a.strickt = 'hunter2'", "did you mean `strict`?"),
            ("strict = 'hunter2'", "true or false"),
            ("strict = 'expected hunter2'", "true or false"),
            ("timeout = 'hunter2'", "number of seconds"),
            ("timeout = 0", "above 0"),
            ("per-host = 0", "positive integer"),
            ("url = ['hunter2']", "quoted string"),
            ("spec = 'hunter2'", "2025-06-18"),
            ("env = ['hunter2']", "NAME=VALUE"),
            ("call = ['expected hunter2=x']", "JSON object"),
            ("command = 'node hunter2'", "list of arguments"),
            ("upstream-reply = [{ body = 'hunter2' }]", "tables with a `path`"),
            ("target.a.shard = 'hunter2'", "`shard` takes \"I/N\""),
            ("suite = [1]", "list of strings"),
            ("target = 'hunter2'", "[target.NAME]"),
            ("target.url = 'hunter2'", "needs a name"),
            ("url = hunter2", "quote"),
            ("url = “hunter2”", "curly quote"),
            (r#"keys = "C:\hunter2""#, "single quotes"),
        ];
        for (line, expected_hint) in cases {
            let error = parse_settings_file(&format!("# settings\r\n\r\n{line}\r\n")).unwrap_err();
            assert!(error.starts_with("line 3: ") && error.contains(expected_hint), "{line}: {error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn rejects_a_setting_below_a_table_header() {
        for table in ["env", "claim", "target.a.env"] {
            let error = parse_settings_file(&format!("[{table}]\nA = 'b'\nstrict = true")).unwrap_err();
            assert!(error.starts_with("line 3: `strict` is a setting"), "{error}");
        }
        for text in ["env = { timeout = '5' }", "[token-param]\naudience = 'a'", "[env]\nTIMEOUT = 5"] {
            assert!(parse_settings_file(text).is_ok(), "{text}");
        }
    }

    #[test]
    fn paths_are_relative_to_the_file() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("authproof.toml");
        std::fs::write(&path, "baseline = 'known.toml'\n[target.a]\nreport = 'junit=out/a.xml'").unwrap();
        let settings = load_settings(&path).unwrap();
        assert_eq!(settings.baseline.unwrap(), directory.path().join("known.toml"));
        assert_eq!(settings.target["a"].report[0].path, directory.path().join("out/a.xml"));
    }
}
