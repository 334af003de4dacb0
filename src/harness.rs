//! Makes each check a `cargo test` and nextest case.
//!
//! In a test target with `harness = false`:
//!
//! ```no_run
//! use mcp_authproof::harness::Harness;
//!
//! fn main() -> std::process::ExitCode {
//!     Harness::new(["--scope", "notes:read", "--", "target/debug/my-server"]).ignore(["passthrough"]).main()
//! }
//! ```

use std::{env, ffi::OsString, process::ExitCode, sync::Arc};

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::{
    catalog::{CheckDefinition, Selection},
    config::{RunPlan, Settings, parse_settings},
    engine::{self, RunError, run_interruptibly},
    gate::fails_run,
    model::{CheckResult, Format, Outcome, Run},
    report::{self, Options},
};

/// The case that fails for errors outside any one check: an aborted run, a coverage gap or a stale baseline entry.
const WHOLE_RUN_CASE_NAME: &str = "run.complete";

/// A run of mcp-authproof, described by the arguments of its `run` command. No settings file is read.
pub struct Harness {
    arguments: Vec<OsString>,
    ignored: Vec<String>,
}

impl Harness {
    pub fn new(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { arguments: arguments.into_iter().map(Into::into).collect(), ignored: Vec::new() }
    }

    /// Marks suites or checks as `#[ignore]` would: they are listed, and run only with `--ignored`.
    #[must_use]
    pub fn ignore(mut self, suites_or_ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ignored.extend(suites_or_ids.into_iter().map(Into::into));
        self
    }

    /// Runs every check that is not ignored, for a caller that evaluates the result itself.
    pub async fn run(&self) -> Result<Run, String> {
        engine::execute_run(&self.build_plan_without(self.ignored.iter())?, &print_diagnostics).await
    }

    /// Acts as the test binary's `main`.
    pub fn main(self) -> ExitCode {
        // nextest sees only a process's exit code, so there a case that ends as ignored would show as passed.
        let can_skip = env::var_os("NEXTEST").is_none();
        let arguments = Arguments::from_args();
        match self.build_test_cases(&arguments, can_skip) {
            Ok(test_cases) => libtest_mimic::run(&arguments, test_cases).exit_code(),
            Err(error) => error.into_exit_code(|message| eprintln!("{message}")),
        }
    }

    /// Builds the test cases. One run covers exactly the checks whose cases this process will execute.
    fn build_test_cases(&self, arguments: &Arguments, can_skip: bool) -> Result<Vec<Trial>, RunError> {
        let settings = self.build_settings()?;
        let checks = Selection::new(&settings.suite, &settings.check, &settings.skip)?.checks;
        // Rejects an unknown name, which would otherwise ignore nothing.
        Selection::new(&self.ignored, &[], &[])?;
        let is_ignored = |check: &CheckDefinition| self.ignored.iter().any(|name| check.matches_name(name));
        let mut cases: Vec<_> = checks.iter().map(|check| (check.id.as_str(), is_ignored(check))).collect();
        cases.push((WHOLE_RUN_CASE_NAME, false));

        let will_execute = |name: &str, ignored: bool| {
            let case = Trial::test(name, || Ok(())).with_ignored_flag(ignored);
            !(arguments.list || arguments.is_filtered_out(&case) || arguments.is_ignored(&case))
        };
        let is_needed = |check: &CheckDefinition| {
            will_execute(&check.id, is_ignored(check))
                || (will_execute(WHOLE_RUN_CASE_NAME, false) && !is_ignored(check))
        };
        let unneeded: Vec<_> = checks.iter().filter(|check| !is_needed(check)).map(|check| &check.id).collect();
        let mut run = None;
        if unneeded.len() < checks.len() {
            run = Some(Arc::new(run_interruptibly(engine::execute_run(
                &self.build_plan_without(unneeded)?,
                &print_diagnostics,
            ))?));
        }
        let build_test_case = |(name, ignored): (&'static str, bool)| {
            let run = run.clone();
            Trial::ignorable_test(name, move || {
                evaluate_case(run.as_deref().ok_or("every check is ignored")?, name, can_skip)
            })
            .with_ignored_flag(ignored)
        };
        Ok(cases.into_iter().map(build_test_case).collect())
    }

    fn build_settings(&self) -> Result<Settings, String> {
        let settings = parse_settings(&self.arguments).map_err(|error| error.to_string())?;
        let has_output_options =
            settings.format.is_some() || !settings.report.is_empty() || settings.write_baseline.is_some();
        if has_output_options || settings.login || settings.targets.is_some() {
            return Err(
                "--format, --report, --write-baseline, --login and --targets are supported only on the command line"
                    .into(),
            );
        }
        Ok(settings)
    }

    fn build_plan_without<'a>(&self, skipped_names: impl IntoIterator<Item = &'a String>) -> Result<RunPlan, String> {
        let mut settings = self.build_settings()?;
        settings.skip.extend(skipped_names.into_iter().cloned());
        RunPlan::new(settings).map_err(|error| error.to_string())
    }
}

fn print_diagnostics(event: engine::Event) {
    event.format_diagnostics().iter().for_each(|line| eprintln!("{line}"));
}

fn evaluate_case(run: &Run, name: &str, can_skip: bool) -> Result<Completion, Failed> {
    let Some(result) = run.results.iter().find(|result| result.id == name) else {
        let is_complete = run.halted.is_none() && run.gaps.is_empty() && run.stale_baseline.is_empty();
        return if is_complete { Ok(Completion::Completed) } else { Err(render_run(run).into()) };
    };
    let skip_case = |reason: &str| match can_skip {
        true => Ok(Completion::ignored_with(reason)),
        false => Err(format!("{reason}\nnextest would show this as passed; pass \"{name}\" to Harness::ignore").into()),
    };
    match (result.outcome, &result.accepted) {
        (_, Some(acceptance)) => skip_case(&format!("Accepted by the baseline: {}", acceptance.reason)),
        (Outcome::Skip, _) => skip_case(&result.summary),
        (Outcome::Pass, _) => Ok(Completion::Completed),
        (Outcome::Warn, _) if !fails_run(result, run.strict) => {
            eprintln!("warning: {name}: {}", result.summary);
            Ok(Completion::Completed)
        }
        _ => Err(render_run(&narrow_run_to_result(run, result)).into()),
    }
}

fn narrow_run_to_result(run: &Run, result: &CheckResult) -> Run {
    let (gaps, notes, stale_baseline, operations) = Default::default();
    Run { results: vec![result.clone()], gaps, notes, stale_baseline, operations, ..run.clone() }
}

fn render_run(run: &Run) -> String {
    report::render(run, Format::Human, &Options::default()).unwrap_or_else(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::test_fixtures::{build_gap, build_result, build_run, with_acceptance};

    #[test]
    fn only_a_pass_or_a_non_strict_warning_is_reported_as_passed() {
        let get_case_status = |result: CheckResult, strict, can_skip| match evaluate_case(
            &Run { strict, ..build_run(vec![result]) },
            "token.junk",
            can_skip,
        ) {
            Ok(Completion::Completed) => "passed",
            Ok(Completion::Ignored { .. }) => "ignored",
            Err(_) => "failed",
        };
        let build_result = |outcome| build_result("token.junk", outcome);
        for (result, under_cargo, under_nextest, when_strict) in [
            (build_result(Outcome::Pass), "passed", "passed", "passed"),
            (build_result(Outcome::Warn), "passed", "passed", "failed"),
            (build_result(Outcome::Fail), "failed", "failed", "failed"),
            (build_result(Outcome::Inconclusive), "failed", "failed", "failed"),
            (build_result(Outcome::Skip), "ignored", "failed", "ignored"),
            (with_acceptance(build_result(Outcome::Fail)), "ignored", "failed", "ignored"),
        ] {
            assert_eq!(get_case_status(result.clone(), false, true), under_cargo);
            assert_eq!(get_case_status(result.clone(), false, false), under_nextest);
            assert_eq!(get_case_status(result, true, true), when_strict);
        }
    }

    #[test]
    fn coverage_gap_fails_the_whole_run_case() {
        let complete = build_run(vec![build_result("token.junk", Outcome::Pass)]);
        assert!(evaluate_case(&complete, WHOLE_RUN_CASE_NAME, true).is_ok());
        assert!(evaluate_case(&Run { gaps: vec![build_gap()], ..complete }, WHOLE_RUN_CASE_NAME, true).is_err());
    }

    #[test]
    fn listing_starts_no_server_and_rejects_an_unknown_name() {
        let list_arguments = Arguments { list: true, ..Arguments::default() };
        let list_cases = |ignored| {
            Harness::new(["--suite=expiry", "--", "no-such-program"])
                .ignore([ignored])
                .build_test_cases(&list_arguments, true)
        };
        let test_cases = list_cases("expiry.expired").ok().unwrap();
        let ignored: Vec<_> =
            test_cases.iter().filter(|test_case| test_case.has_ignored_flag()).map(Trial::name).collect();
        assert_eq!(ignored, ["expiry.expired"]);
        assert_eq!(test_cases.last().unwrap().name(), WHOLE_RUN_CASE_NAME);
        assert!(list_cases("expiry.expird").is_err());
    }
}
