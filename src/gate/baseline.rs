//! The baseline of accepted findings. The file is a stored format: keys are only ever added.

use std::collections::HashSet;

use jiff::civil::Date;
use serde::{Deserialize, Deserializer, de::Error as _};
use toml::Spanned;

use crate::{
    model::{Acceptance, CheckResult, Outcome, Run, Severity, StaleEntry},
    text::{sanitize_text, suggest_name, truncate_text},
};

const VERSION: u32 = 1;

/// The highest severity that an entry without `severity` accepts.
pub const DEFAULT_BASELINE_SEVERITY: Severity = Severity::Medium;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BaselineError {
    #[error("a baseline must start with version = {VERSION}, unquoted; --write-baseline creates one")]
    MissingVersion,
    #[error("this mcp-authproof reads baseline version {VERSION}, not {0}")]
    UnsupportedVersion(i64),
    #[error("line {line}: {message}")]
    InvalidLine { line: usize, message: String },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Baseline {
    entries: Vec<BaselineEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BaselineFile {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(default)]
    accept: Vec<Spanned<BaselineEntry>>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct BaselineEntry {
    check: String,
    reason: String,
    severity: Option<Severity>,
    #[serde(default, deserialize_with = "deserialize_date")]
    until: Option<Date>,
    /// Keeps an accepted warning from hiding a later failure of the same check.
    #[serde(default)]
    warning_only: bool,
}

impl Baseline {
    pub fn parse(text: &str, known_ids: &[&str]) -> Result<Self, BaselineError> {
        let build_error_at = |offset: usize, message: &str| {
            let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            BaselineError::InvalidLine { line, message: sanitize_text(&truncate_text(message, 300)) }
        };
        let convert_toml_error =
            |error: toml::de::Error| build_error_at(error.span().map_or(0, |span| span.start), error.message());

        // Check `version` first: a newer format may have keys that this version rejects.
        match text.parse::<toml::Table>().map_err(convert_toml_error)?.get("version").and_then(toml::Value::as_integer)
        {
            Some(version) if version == i64::from(VERSION) => {}
            Some(version) => return Err(BaselineError::UnsupportedVersion(version)),
            None => return Err(BaselineError::MissingVersion),
        }
        let file: BaselineFile = toml::from_str(text).map_err(convert_toml_error)?;
        let mut seen_ids = HashSet::new();
        for entry in &file.accept {
            entry
                .get_ref()
                .validate(known_ids, &mut seen_ids)
                .map_err(|message| build_error_at(entry.span().start, &message))?;
        }
        Ok(Self { entries: file.accept.into_iter().map(Spanned::into_inner).collect() })
    }

    /// Marks the accepted findings in `run` and fills `run.stale_baseline`.
    pub fn apply(&self, run: &mut Run, today: Date) {
        run.stale_baseline.clear();
        run.results.iter_mut().for_each(|result| (result.accepted, result.exceeded_baseline_severity) = (None, None));
        for entry in &self.entries {
            let result = run.results.iter_mut().find(|result| result.id == entry.check);
            let mut mark_stale = |reason| run.stale_baseline.push(StaleEntry { id: entry.check.clone(), reason });
            match (result, entry.until) {
                (Some(result), _) if result.outcome == Outcome::Pass => {
                    mark_stale("The check now passes; remove its entry from the baseline.".into());
                }
                (_, Some(until)) if until < today => {
                    mark_stale(format!(
                        "The baseline entry expired on {until}; fix the finding, or set a later `until` date."
                    ));
                }
                (Some(result), until) if entry.accepts_result(result) => {
                    let until = until.map(|date| date.to_string());
                    result.accepted =
                        Some(Acceptance { reason: sanitize_text(&entry.reason), until, severity: entry.severity });
                }
                (Some(result), _) if result.severity > Some(entry.max_severity()) => {
                    result.exceeded_baseline_severity = Some(entry.max_severity());
                }
                _ => {}
            }
        }
    }
}

impl BaselineEntry {
    fn max_severity(&self) -> Severity {
        self.severity.unwrap_or(DEFAULT_BASELINE_SEVERITY)
    }

    fn accepts_result(&self, result: &CheckResult) -> bool {
        let accepts_outcome =
            result.outcome == Outcome::Warn || (result.outcome == Outcome::Fail && !self.warning_only);
        accepts_outcome && result.severity <= Some(self.max_severity())
    }

    fn validate<'a>(&'a self, known_ids: &[&str], seen_ids: &mut HashSet<&'a str>) -> Result<(), String> {
        let check = self.check.as_str();
        if !known_ids.contains(&check) {
            return Err(match suggest_name(check, known_ids.iter().copied()) {
                Some(id) => format!("there is no check `{check}`; did you mean `{id}`?"),
                None => format!("there is no check `{check}`; `mcp-authproof list` shows the ids"),
            });
        }
        if !seen_ids.insert(check) {
            return Err(format!("`{check}` is listed twice; keep one entry"));
        }
        if self.reason.trim().is_empty() {
            return Err(format!("`{check}` needs a reason"));
        }
        Ok(())
    }
}

/// Deserializes a TOML date or a quoted YYYY-MM-DD string.
fn deserialize_date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        toml::Value::Datetime(date) => date.to_string(),
        _ => String::new(),
    };
    text.trim().parse().map(Some).map_err(|_| D::Error::custom("`until` must be a date, written YYYY-MM-DD"))
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;
    use crate::{
        gate::{
            exit_code::{Exit, exit},
            test_fixtures::{build_result, build_run},
        },
        model::Outcome::*,
    };

    const CHECK_IDS: &[&str] = &["token.junk", "token.unsigned", "audience.absent"];
    const BASELINE_TEXT: &str = "version = 1\n[[accept]]\ncheck = 'token.junk'\nreason = 'Next sprint'\n";

    fn get_exit_code(extra_keys: &str, id: &str, outcome: Outcome) -> Exit {
        let mut run = build_run(vec![build_result(id, outcome)]);
        Baseline::parse(&format!("{BASELINE_TEXT}{extra_keys}"), CHECK_IDS).unwrap().apply(&mut run, date(2027, 3, 1));
        exit(&run)
    }

    #[test]
    fn entry_accepts_only_the_finding_of_its_check() {
        assert_eq!(get_exit_code("", "token.junk", Fail), Exit::Passed);
        assert_eq!(get_exit_code("", "token.unsigned", Fail), Exit::Failed);
        assert_eq!(get_exit_code("", "token.junk", Inconclusive), Exit::Incomplete);
        assert_eq!(get_exit_code("warning-only = true", "token.junk", Fail), Exit::Failed);
    }

    #[test]
    fn entry_is_stale_only_after_pass_or_expiry() {
        assert_eq!(get_exit_code("", "token.junk", Pass), Exit::Failed);
        assert_eq!(get_exit_code("", "token.junk", Skip), Exit::Passed);
        assert_eq!(get_exit_code("", "token.unsigned", Pass), Exit::Passed);
        assert_eq!(get_exit_code("until = 2027-03-01", "token.junk", Fail), Exit::Passed);
        assert_eq!(get_exit_code("until = '2027-02-28'", "token.junk", Warn), Exit::Failed);
    }

    #[test]
    fn parse_errors_include_line_number() {
        let get_parse_error = |text: &str| Baseline::parse(text, CHECK_IDS).unwrap_err().to_string();
        assert!(get_parse_error(&BASELINE_TEXT.replace("junk", "junck")).contains("did you mean `token.junk`"));
        assert_eq!(get_parse_error(&BASELINE_TEXT.replace("Next sprint", " ")), "line 2: `token.junk` needs a reason");
        assert!(
            get_parse_error(&format!("{BASELINE_TEXT}until = '01/02/2027'"))
                .starts_with("line 5: `until` must be a date")
        );
        assert!(
            get_parse_error(&format!("{BASELINE_TEXT}{}", &BASELINE_TEXT[12..]))
                .starts_with("line 5: `token.junk` is listed twice")
        );
        assert_eq!(Baseline::parse("version = 2\nnew = true", CHECK_IDS), Err(BaselineError::UnsupportedVersion(2)));
        assert_eq!(Baseline::parse("", CHECK_IDS), Err(BaselineError::MissingVersion));
    }

    #[test]
    fn entry_accepts_findings_up_to_its_severity() {
        let apply = |extra_keys: &str, severity| {
            let mut run = build_run(vec![CheckResult { severity: Some(severity), ..build_result("token.junk", Fail) }]);
            Baseline::parse(&format!("{BASELINE_TEXT}{extra_keys}"), CHECK_IDS)
                .unwrap()
                .apply(&mut run, date(2027, 3, 1));
            (exit(&run), run.results[0].exceeded_baseline_severity)
        };
        assert_eq!(apply("", Severity::Medium), (Exit::Passed, None));
        assert_eq!(apply("", Severity::High), (Exit::Failed, Some(Severity::Medium)));
        assert_eq!(apply("severity = 'high'", Severity::High), (Exit::Passed, None));
        assert_eq!(apply("severity = 'high'", Severity::Critical), (Exit::Failed, Some(Severity::High)));
    }

    #[test]
    fn written_baseline_makes_its_run_exit_0() {
        let results = vec![build_result("token.junk", Fail), build_result("token.unsigned", Warn)];
        let mut run = Run { strict: true, ..build_run(results) };
        Baseline::parse(&crate::gate::update_baseline(None, &run).unwrap(), CHECK_IDS)
            .unwrap()
            .apply(&mut run, date(2027, 3, 1));
        assert_eq!(exit(&run), Exit::Passed);
    }
}
