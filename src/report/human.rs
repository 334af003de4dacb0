//! Renders a run for a terminal: findings first, the conclusion last.

use super::{
    Options, exchange, messages,
    terminal::{INDENT, Style, TerminalWriter},
    untested,
};
use crate::{
    gate::{CheckStatus, StatusCounts, fails_run},
    model::{CheckResult, Outcome, Run, StepState},
};

const MAX_FAILURE_OBSERVATIONS: usize = 3;
const MAX_LISTED_NAMES: usize = 4;

pub fn render(run: &Run, options: &Options) -> String {
    let mut report = HumanReport { run, verbose: options.verbose, out: TerminalWriter::new(options.colour) };
    report.write_header();
    messages::get_sorted_findings(run).into_iter().for_each(|finding| report.write_finding(finding));
    if let Some(cause) = &run.halted {
        report.write_abort_reason(cause);
    } else {
        report.write_discovery();
        report.write_suites();
    }
    report.write_notes();
    report.write_operations();
    report.write_checks_without_verdict();
    report.write_footer();
    report.out.finish()
}

struct HumanReport<'a> {
    run: &'a Run,
    verbose: bool,
    out: TerminalWriter,
}

impl HumanReport<'_> {
    fn format_names(&self, names: &[impl AsRef<str>]) -> String {
        messages::format_list(names, if self.verbose { usize::MAX } else { MAX_LISTED_NAMES })
    }

    fn write_header(&mut self) {
        let Run { target, mode, revision, started_at, tool_version, .. } = self.run;
        let names: Vec<_> = target.name.iter().chain(&target.server).map(String::as_str).collect();
        let names = if names.is_empty() { String::new() } else { format!("  ({})", names.join(", ")) };
        let untested_suites =
            messages::format_untested_core(self.run).map(|text| format!("  {text}")).unwrap_or_default();
        self.out.write(Style::Bold, &target.url).write(Style::Plain, &names).write_line(&untested_suites);
        let revision = messages::format_revision(*revision);
        let metadata = format!("mcp-authproof {tool_version}, {mode} mode, MCP revision {revision}, {started_at}");
        self.out.write(Style::Faint, &metadata).write_line("");
    }

    fn write_abort_reason(&mut self, cause: &str) {
        self.out.start_paragraph().write(CheckStatus::Inconclusive, "Not tested: ").write_line(cause);
    }

    fn write_finding(&mut self, result: &CheckResult) {
        let (style, tag) = match result.accepted {
            Some(_) => (Style::Faint, format!("{} (accepted)", format_outcome(result.outcome))),
            None => (CheckStatus::from_result(result).into(), format_outcome(result.outcome)),
        };
        let tag = format!("{tag}  {}", messages::format_severity(result));
        self.out.start_paragraph().write(style, tag.trim_end()).write(Style::Bold, &format!("  {}  ", result.id));
        self.out.write_line(&result.summary);
        let lines = if self.verbose {
            messages::format_impact_line(result)
                .iter()
                .for_each(|(label, text)| self.out.write_labelled_line(label, text));
            self.write_evidence(result);
            messages::format_trailing_lines(result)
        } else if let Some(accepted) = &result.accepted {
            vec![("accepted", messages::format_acceptance(accepted))]
        } else if fails_run(result, self.run.strict) {
            messages::format_finding_lines(result, MAX_FAILURE_OBSERVATIONS)
        } else {
            let first = result.observations.iter().take(1).flat_map(messages::format_observation_lines);
            messages::format_impact_line(result)
                .into_iter()
                .chain(first)
                .chain(messages::format_trailing_lines(result))
                .collect()
        };
        lines.iter().for_each(|(label, text)| self.out.write_labelled_line(label, text));
    }

    fn write_evidence(&mut self, result: &CheckResult) {
        for observation in &result.observations {
            messages::format_observation_lines(observation)
                .iter()
                .for_each(|(label, text)| self.out.write_labelled_line(label, text));
            for exchange in &observation.exchanges {
                exchange::format_transcript(exchange).iter().for_each(|line| self.out.write_labelled_line("", line));
                self.out.write_labelled_line("repeat", &exchange::format_curl_command(exchange));
            }
        }
    }

    fn write_discovery(&mut self) {
        if !self.verbose || self.run.discovery.is_empty() {
            return;
        }
        self.out.write_heading("Discovery");
        for step in &self.run.discovery {
            let (status, state) = match step.state {
                StepState::Ok => (CheckStatus::Pass, "ok"),
                StepState::Broken => (CheckStatus::Fail, "broken"),
                StepState::NotReached => (CheckStatus::NotTested, "not reached"),
            };
            let url = step.url.as_ref().map(|url| format!(" ({url})")).unwrap_or_default();
            self.out
                .write(status, &format!("  {state:<13}"))
                .write_line(&format!("{}{url}: {}", step.title, step.detail));
        }
    }

    fn write_suites(&mut self) {
        self.out.start_paragraph();
        let suites = self.run.results.chunk_by(|a, b| a.suite == b.suite);
        let width = suites
            .clone()
            .map(|results| get_suite_status(&StatusCounts::from_results(results)).1.len())
            .max()
            .unwrap_or(0);
        for results in suites {
            let counts = StatusCounts::from_results(results);
            let (status, tag) = get_suite_status(&counts);
            self.out.write(status, &format!("{tag:<width$}"));
            self.out.write_line(&format!("  {:<22}{}", results[0].suite, messages::format_status_counts(&counts)));
            for result in results.iter().filter(|_| self.verbose) {
                self.out
                    .write(CheckStatus::from_result(result), &format!("{INDENT}{}", format_outcome(result.outcome)));
                self.out.write_line(&format!("  {}  {}", result.id, result.summary));
            }
        }
    }

    fn write_notes(&mut self) {
        let run = self.run;
        if !run.notes.is_empty() {
            self.out.write_heading("Notes");
            run.notes.iter().for_each(|note| self.out.write_line(&format!("  - {note}")));
        }
    }

    fn write_operations(&mut self) {
        let groups = messages::group_operations(self.run, self.verbose);
        if !groups.is_empty() {
            self.out.write_heading("Tools and resources");
        }
        for group in groups {
            let names = self.format_names(&group.names);
            self.out.write_line(&format!("  {}: {names}", group.label));
            self.out.write_line(&format!("{INDENT}{}", group.detail));
        }
        if !self.run.contacted_hosts.is_empty() {
            self.out.write_heading("Hosts that the server contacted");
            self.out.write_line(&format!("  - {}", self.run.contacted_hosts.join(", ")));
        }
    }

    fn write_checks_without_verdict(&mut self) {
        let groups = untested::group_by_reason(self.run);
        for section in groups.chunk_by(|a, b| a.status == b.status) {
            self.out.write_heading(match section[0].status {
                CheckStatus::Inconclusive => "Inconclusive",
                CheckStatus::NotTested => "Not tested",
                CheckStatus::Manual => "Manual review",
                _ if self.verbose => "Not applicable",
                _ => continue,
            });
            for group in section {
                let ids = self.format_names(&group.ids);
                self.out.write_line(&format!("  - {}", group.reason));
                self.out.write_labelled_line(if group.ids.len() == 1 { "check" } else { "checks" }, &ids);
                group.enable.iter().for_each(|hint| self.out.write_labelled_line("to test", hint));
            }
        }
    }

    fn write_footer(&mut self) {
        let run = self.run;
        self.out.start_paragraph();
        for entry in &run.stale_baseline {
            self.out
                .write(CheckStatus::Fail, "STALE")
                .write(Style::Bold, &format!(" {}  ", entry.id))
                .write_line(&entry.reason);
        }
        self.out.start_paragraph();
        if run.halted.is_none() {
            let seconds = run.duration_ms as f64 / 1000.0;
            self.out.write_line(&format!(
                "{} in {seconds:.2} s",
                messages::format_status_counts(&StatusCounts::from_results(&run.results))
            ));
        }
        let conclusion = messages::build_conclusion(run);
        self.out.write(conclusion.exit, &conclusion.word.to_uppercase()).write_line(&format!(
            ": {}{}.",
            conclusion.reason,
            conclusion.untested.map(|text| format!("; {text}")).unwrap_or_default()
        ));
        for gap in &run.gaps {
            self.out.write_line(&format!("  - {}", gap.reason));
            self.out.write_labelled_line("to fix", &gap.remedy);
        }
    }
}

fn format_outcome(outcome: Outcome) -> String {
    outcome.to_string().to_uppercase()
}

/// A suite passes only if all its applicable checks were tested.
fn get_suite_status(counts: &StatusCounts) -> (CheckStatus, &'static str) {
    match counts {
        StatusCounts { failed: 1.., .. } => (CheckStatus::Fail, "FAIL"),
        StatusCounts { inconclusive: 1.., .. } => (CheckStatus::Inconclusive, "INCONCLUSIVE"),
        StatusCounts { warned: 1.., .. } => (CheckStatus::Warn, "WARN"),
        StatusCounts { accepted: 1.., .. } => (CheckStatus::Warn, "ACCEPTED"),
        StatusCounts { passed: 0, .. } => (CheckStatus::NotTested, "SKIP"),
        StatusCounts { not_tested: 1.., .. } => (CheckStatus::NotTested, "PARTIAL"),
        _ => (CheckStatus::Pass, "PASS"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        gate::test_fixtures::{build_gap, build_observation, build_result, build_run, build_run_with_outcomes},
        model::Outcome::*,
    };

    fn render_plain(run: &Run) -> String {
        render(run, &Options::default())
    }

    #[test]
    fn renders_finding_details_then_conclusion() {
        let expected = "\
http://127.0.0.1:3000/mcp
mcp-authproof 1.2.3, launch mode, MCP revision 2026-07-28, 2027-01-02T03:04:05Z

FAIL  medium  token.check-1  The outcome is fail.
      impact    Anyone can call tools.
      request   tools/list with an invalid token
      response  200 and a result; expected 401
      control   the same request with a valid token: 200
      rule      MUST, Token Handling <https://spec.example/authorization#token-handling>
      fix       Verify the token.

FAIL  token                 1 failed, 1 passed, 2 not tested

Not tested
  - The outcome is skip.
      checks    token.check-2, token.check-3
      to test   Pass --token-env.

1 failed, 1 passed, 2 not tested in 1.20 s
FAILED: 1 check failed, 1 coverage gap remains.
  - The upstream saw no call.
      to fix    Pass --skip passthrough.
";
        assert_eq!(
            render_plain(&Run { gaps: vec![build_gap()], ..build_run_with_outcomes(&[Pass, Fail, Skip, Skip]) }),
            expected
        );
    }

    #[test]
    fn aborted_run_shows_its_cause_once() {
        let halted = Some("The server exited.".into());
        let text = render_plain(&Run { halted, ..build_run_with_outcomes(&[Inconclusive; 50]) });
        assert!(text.contains("Not tested: The server exited.\n"), "{text}");
        assert!(!text.contains("token.check"), "{text}");
    }

    #[test]
    fn groups_checks_with_same_cause() {
        let build_blocked_result =
            |id: &str| CheckResult { cause: Some("token.a".into()), summary: id.into(), ..build_result(id, Skip) };
        let text = render_plain(&build_run(vec![
            build_result("token.a", Fail),
            build_blocked_result("token.b"),
            build_blocked_result("token.c"),
        ]));
        assert!(text.contains("checks    token.b, token.c\n"), "{text}");
    }

    #[test]
    fn verbose_shows_every_observation_with_its_exchange() {
        let run = build_run(vec![CheckResult {
            observations: vec![build_observation(); 5],
            ..build_result("token.a", Fail)
        }]);
        assert_eq!(render_plain(&run).matches("request   ").count(), 3);
        assert!(render_plain(&run).contains("and 2 more"));
        assert_eq!(render(&run, &Options { verbose: true, colour: false }).matches("curl -i").count(), 5);
    }

    #[test]
    fn colour_option_emits_ansi_codes() {
        assert!(
            render(&build_run_with_outcomes(&[Fail]), &Options { verbose: false, colour: true })
                .contains("\x1b[1;31mFAIL  medium\x1b[0m")
        );
    }
}
