//! Serializes and parses saved runs.

use serde::Serialize;
use serde_json::Value;

use super::RenderError;
use crate::{
    gate::ComparisonBuilder,
    model::{RUN_SCHEMA, Run},
    text::{map_strings, sanitize_text, truncate_text},
};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum LoadError {
    #[error("the file is empty or truncated")]
    Truncated,
    #[error("not a saved run; `run --report json=FILE` writes one (the file is not JSON: {0})")]
    NotJson(String),
    #[error("not a saved run; `run --report json=FILE` writes one")]
    NotARun,
    #[error("the file has schema {0}, but this mcp-authproof reads schema {RUN_SCHEMA}; upgrade mcp-authproof")]
    NewerSchema(u64),
    #[error("the saved run is invalid: {0}")]
    Invalid(String),
}

impl From<serde_json::Error> for LoadError {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(sanitize_text(&truncate_text(&error.to_string(), 200)))
    }
}

pub(super) fn to_pretty_json(value: &impl Serialize) -> Result<String, RenderError> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

/// Parses a saved run and sanitizes its strings, because the file is untrusted.
pub fn load_run(text: &str) -> Result<Run, LoadError> {
    let mut value = serde_json::to_value(parse_run(text)?)?;
    map_strings(&mut value, &sanitize_text);
    Ok(serde_json::from_value(value)?)
}

/// Adds a saved run to `builder`. Faster than `load_run`: evidence is dropped without being sanitized.
pub fn load_into_comparison(builder: &mut ComparisonBuilder, file: &str, text: &str) -> Result<(), LoadError> {
    parse_run(text).map(|run| builder.add_run(file, run))
}

fn parse_run(text: &str) -> Result<Run, LoadError> {
    let error = match serde_json::from_str::<Run>(text) {
        Ok(run) if run.schema == RUN_SCHEMA => return Ok(run),
        other => other.err(),
    };
    let value: Value = serde_json::from_str(text).map_err(|error| match error.is_eof() {
        true => LoadError::Truncated,
        false => LoadError::NotJson(error.to_string()),
    })?;
    let is_comparison = value.get("servers").is_some();
    Err(match (value.get("schema").and_then(Value::as_u64), error) {
        _ if is_comparison => LoadError::NotARun,
        (Some(schema), _) if schema > u64::from(RUN_SCHEMA) => LoadError::NewerSchema(schema),
        (Some(_), Some(error)) => error.into(),
        _ => LoadError::NotARun,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        gate::test_fixtures::{build_comparison, build_run_with_outcomes, with_target_name},
        model::{
            Level::{self, May, Must, Should},
            Outcome::*,
        },
    };

    #[test]
    fn saved_run_round_trips() {
        let run = build_run_with_outcomes(&[Fail, Warn, Skip, Inconclusive, Pass]);
        assert_eq!(load_run(&to_pretty_json(&run).unwrap()), Ok(run));
    }

    #[test]
    fn loaded_run_is_sanitized() {
        let run = Run { notes: vec!["a\x1b[2J\nb".into()], ..build_run_with_outcomes(&[]) };
        assert_eq!(load_run(&to_pretty_json(&run).unwrap()).unwrap().notes, [r"a\u{1b}[2J\nb"]);
    }

    #[test]
    fn run_loaded_into_comparison_is_sanitized() {
        let run = Run { halted: Some("x".into()), ..with_target_name("x", build_run_with_outcomes(&[Fail])) };
        let mut text = to_pretty_json(&run).unwrap();
        for word in ["\"x", "token.check", "Rejects", "The outcome", "http", "1.2.3", "2027"] {
            text = text.replace(word, &format!("{word}\u{202e}"));
        }
        let mut builder = ComparisonBuilder::default();
        builder.add_run("a", run);
        load_into_comparison(&mut builder, "b\u{202e}", &text).unwrap();
        let comparison = to_pretty_json(&builder.finish(crate::gate::Grading::Newest, true)).unwrap();
        assert!(comparison.contains("u{202e}") && !comparison.contains('\u{202e}'), "{comparison}");
    }

    #[test]
    fn rejects_other_files_with_the_cause() {
        let comparison = to_pretty_json(&build_comparison(vec![build_run_with_outcomes(&[Pass])])).unwrap();
        assert_eq!(load_run(""), Err(LoadError::Truncated));
        assert_eq!(load_run(r#"{"schema": 1, "resu"#), Err(LoadError::Truncated));
        assert_eq!(load_run("[]"), Err(LoadError::NotARun));
        assert_eq!(load_run(&comparison), Err(LoadError::NotARun));
        assert_eq!(load_run(r#"{"schema": 2}"#), Err(LoadError::NewerSchema(2)));
        assert!(matches!(load_run("<testsuites/>"), Err(LoadError::NotJson(_))));
        assert!(matches!(load_run(r#"{"schema": 1}"#), Err(LoadError::Invalid(_))));
    }

    #[test]
    fn loads_levels_for_any_number_of_revisions() {
        let load_levels = |levels: &[Level]| {
            let mut saved = serde_json::to_value(build_run_with_outcomes(&[Fail])).unwrap();
            saved["results"][0]["levels"] = serde_json::json!(levels);
            load_run(&saved.to_string()).unwrap().results[0].levels.0
        };
        assert_eq!(load_levels(&[May, Should, Must, May]), [May, Should, Must]);
        assert_eq!(load_levels(&[May, Should]), [May, Should, Should]);
        assert_eq!(load_levels(&[]), [Level::None; 3]);
    }

    #[test]
    fn published_schema_is_up_to_date() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/reports/run.schema.json");
        let schema = to_pretty_json(&schemars::schema_for!(Run)).unwrap();
        if std::env::var_os("UPDATE_GENERATED").is_some() {
            std::fs::write(path, &schema).unwrap();
        }
        let published = std::fs::read_to_string(path).unwrap();
        assert!(published.lines().eq(schema.lines()), "run the tests with UPDATE_GENERATED=1");
    }
}
