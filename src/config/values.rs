//! Option values with a custom syntax, which is the same on the command line and in the settings file.

use std::{
    ffi::OsStr,
    fmt,
    marker::PhantomData,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use clap::{
    Arg, Command, ValueEnum,
    builder::{TypedValueParser, ValueParserFactory},
    error::ErrorKind,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{http::RateLimit, model::Format};

/// Lets serde read and write a value through its `FromStr` and `Display`.
macro_rules! impl_serde_via_string {
    ($($name:ty),+) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                String::deserialize(source)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, sink: S) -> Result<S::Ok, S::Error> {
                sink.collect_str(self)
            }
        }
    )+};
}

impl_serde_via_string!(KeyValue, ToolCall, ReportFile, Shard, RateLimit);

/// `NAME=VALUE`.
#[derive(Debug, Clone, PartialEq)]
pub struct KeyValue {
    pub name: String,
    pub value: String,
}

impl FromStr for KeyValue {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            Some((name, value)) if !name.is_empty() => Ok(Self { name: name.into(), value: value.into() }),
            _ => Err("expected NAME=VALUE".into()),
        }
    }
}

const RATE_UNITS: [(&[&str], u64); 3] =
    [(&["s", "sec", "second"], 1), (&["m", "min", "minute"], 60), (&["h", "hour"], 3600)];

impl FromStr for RateLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (count, unit) = text.split_once('/')?;
            let (_, seconds) = RATE_UNITS.iter().find(|(names, _)| names.contains(&&*unit.trim().to_lowercase()))?;
            Some(Self { request_count: count.trim().parse().ok()?, window: Duration::from_secs(*seconds) })
        };
        parse().ok_or_else(|| "expected a positive number of requests per s, m or h, such as 10/s".into())
    }
}

impl fmt::Display for RateLimit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (names, _) = RATE_UNITS.iter().find(|(_, seconds)| *seconds == self.window.as_secs()).ok_or(fmt::Error)?;
        write!(formatter, "{}/{}", self.request_count, names[0])
    }
}

pub fn to_tuples(pairs: &[KeyValue]) -> Vec<(String, String)> {
    pairs.iter().map(|pair| (pair.name.clone(), pair.value.clone())).collect()
}

/// A value parser that, unlike clap's own, does not quote an invalid value, which may be a secret.
#[derive(Clone)]
pub struct SecretSafeParser<T>(PhantomData<T>);

impl<T: FromStr<Err = String> + Clone + Send + Sync + 'static> TypedValueParser for SecretSafeParser<T> {
    type Value = T;

    fn parse_ref(&self, _: &Command, option: Option<&Arg>, value: &OsStr) -> Result<T, clap::Error> {
        let option = option.map(Arg::to_string).unwrap_or_default();
        let parsed = value.to_str().ok_or_else(|| "expected UTF-8".to_owned()).and_then(str::parse);
        parsed.map_err(|error| {
            clap::Error::raw(ErrorKind::InvalidValue, format!("invalid value for {option}: {error}\n"))
        })
    }
}

impl ValueParserFactory for KeyValue {
    type Parser = SecretSafeParser<Self>;

    fn value_parser() -> Self::Parser {
        SecretSafeParser(PhantomData)
    }
}

impl ValueParserFactory for ToolCall {
    type Parser = SecretSafeParser<Self>;

    fn value_parser() -> Self::Parser {
        SecretSafeParser(PhantomData)
    }
}

/// Expands a leading `~` in `path`. Shells do not expand it after `=`, and nothing expands it in a settings file.
pub fn expand_home(path: &Path) -> PathBuf {
    let relative_path = path.strip_prefix("~").ok();
    relative_path.and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or_else(|| path.into())
}

impl fmt::Display for KeyValue {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}={}", self.name, self.value)
    }
}

/// `TOOL` or `TOOL=JSON`.
#[derive(Debug, Clone, PartialEq)]
pub struct ToolCall {
    pub tool: String,
    /// Built from the tool's input schema when absent.
    pub arguments: Option<Map<String, Value>>,
}

impl FromStr for ToolCall {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((tool, json)) = text.split_once('=') else {
            return Ok(Self { tool: text.into(), arguments: None });
        };
        let arguments = serde_json::from_str(json)
            .map_err(|_| format!(r#"the arguments must be a JSON object, as in {tool}='{{"query":"x"}}'"#))?;
        Ok(Self { tool: tool.into(), arguments: Some(arguments) })
    }
}

impl fmt::Display for ToolCall {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.arguments {
            Some(arguments) => write!(formatter, "{}={}", self.tool, Value::from(arguments.clone())),
            None => formatter.write_str(&self.tool),
        }
    }
}

/// `FORMAT=PATH`.
#[derive(Debug, Clone, PartialEq)]
pub struct ReportFile {
    pub format: Format,
    pub path: PathBuf,
}

impl FromStr for ReportFile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let format_syntax_error = || {
            let formats: Vec<_> = Format::value_variants().iter().map(Format::to_string).collect();
            format!("expected FORMAT=PATH, where FORMAT is one of {}", formats.join(", "))
        };
        let (format, path) =
            text.split_once('=').filter(|(_, path)| !path.is_empty()).ok_or_else(format_syntax_error)?;
        Ok(Self {
            format: Format::from_str(format, true).map_err(|_| format_syntax_error())?,
            path: expand_home(Path::new(path)),
        })
    }
}

impl fmt::Display for ReportFile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}={}", self.format, self.path.display())
    }
}

/// `I/N`: shard `I` of `N`, counting from 1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }))
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or_else(|| "expected I/N with I from 1 to N, such as 2/4".into())
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

/// A positive number of seconds, at most a day.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(f64);

impl Seconds {
    const RANGE_ERROR: &str = "expected a number of seconds above 0 and at most 86400";

    pub fn to_duration(self) -> Duration {
        Duration::from_secs_f64(self.0)
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        (seconds > 0.0 && seconds <= 86_400.0).then_some(Self(seconds)).ok_or(Self::RANGE_ERROR)
    }
}

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<f64>().map_err(|_| Self::RANGE_ERROR)?.try_into()
    }
}
