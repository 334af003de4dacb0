//! Finds coverage gaps: what the user expects to be tested and the run did not test. Each makes the run incomplete.

use std::collections::HashSet;

use crate::{
    catalog::{RequestOption, Selection, get_catalog},
    model::{CheckResult, CoverageGap, Mode, Outcome, Run, SkipKind, Suite},
    verdict::NoVerdict,
};

/// The facts about a run that its results do not show.
#[derive(Default)]
pub struct CoverageFacts {
    /// The checks that reached a verdict, including those whose finding is reported under its root cause.
    pub concluded_ids: HashSet<&'static str>,
    /// Why no valid token was accepted, if none was.
    pub authentication_failure: Option<NoVerdict>,
    /// The operations that were not called because of a limit.
    pub dropped_operations: Vec<String>,
    /// Each tool that `--call` names and that was not tested, with the reason.
    pub untested_named_tools: Vec<(String, String)>,
    /// The options that the user gave to request particular checks.
    pub given_options: Vec<RequestOption>,
}

pub fn find_untested_core_suites(mode: Mode, facts: &CoverageFacts) -> Vec<Suite> {
    let list_core_checks = || get_catalog().checks().filter(|check| check.is_core);
    let is_tested =
        |suite| list_core_checks().any(|check| check.suite() == suite && facts.concluded_ids.contains(&*check.id));
    let mut suites: Vec<_> = list_core_checks().map(|check| check.suite()).collect();
    suites.dedup();
    // An audit has no mock upstream to observe.
    suites.retain(|suite| !is_tested(*suite) && (mode != Mode::Audit || *suite != Suite::Passthrough));
    suites
}

pub fn find_coverage_gaps(run: &Run, selection: &Selection, facts: &CoverageFacts) -> Vec<CoverageGap> {
    let core_suites: Vec<_> = (run.untested_core_suites.iter().copied())
        .filter(|suite| selection.checks.iter().any(|check| check.is_core && check.suite() == *suite))
        .collect();
    let mut gaps = find_core_gaps(run, &core_suites, facts);
    let named_selections =
        selection.requested_names.iter().filter(|name| core_suites.iter().all(|suite| suite.to_string() != **name));
    gaps.extend(named_selections.filter_map(|name| find_selection_gap(run, name, facts)));
    gaps.extend(find_option_gaps(run, selection, facts));
    gaps.extend(facts.untested_named_tools.iter().map(build_call_gap));
    gaps.extend(find_limit_gap(selection, &facts.dropped_operations));
    if gaps.is_empty() && run.results.iter().all(|result| result.outcome == Outcome::Skip) {
        gaps.push(CoverageGap {
            reason: "No check reached a verdict".into(),
            remedy: find_hint(&run.results).unwrap_or_else(|| "Exclude fewer checks with --skip".into()),
        });
    }
    gaps
}

/// An inconclusive result makes the run incomplete by itself, and has its own message.
fn is_explained_by_inconclusive(run: &Run, result: &CheckResult) -> bool {
    let cause = result.cause.as_deref().and_then(|id| run.find_result(id));
    result.outcome == Outcome::Inconclusive || cause.is_some_and(|cause| cause.outcome == Outcome::Inconclusive)
}

/// Suites with the same hint share one gap.
fn find_core_gaps(run: &Run, suites: &[Suite], facts: &CoverageFacts) -> Vec<CoverageGap> {
    let mut suites_by_hint: Vec<(Option<String>, Vec<String>)> = Vec::new();
    for suite in suites {
        let is_core = |result: &&CheckResult| get_catalog().find_check(&result.id).is_some_and(|check| check.is_core);
        let results: Vec<_> = run.results.iter().filter(|result| result.suite == *suite).filter(is_core).collect();
        if results.iter().any(|result| is_explained_by_inconclusive(run, result)) {
            continue;
        }
        let hint = facts.authentication_failure.as_ref().and_then(|failure| failure.hint.clone());
        let hint = hint.or_else(|| find_hint(results));
        match suites_by_hint.iter_mut().find(|(existing_hint, _)| *existing_hint == hint) {
            Some((_, names)) => names.push(suite.to_string()),
            None => suites_by_hint.push((hint, vec![suite.to_string()])),
        }
    }
    let build_gap = |(hint, names): (Option<String>, Vec<String>)| {
        let skip_options = names.iter().map(|name| format!("--skip {name}")).collect::<Vec<_>>().join(" ");
        let cause = if facts.authentication_failure.is_some() { ", because the run had no valid token" } else { "" };
        CoverageGap {
            reason: match &names[..] {
                [name] => format!("The core suite {name} was not tested{cause}"),
                _ => format!("The core suites {} were not tested{cause}", names.join(", ")),
            },
            remedy: match hint {
                Some(hint) => format!("{hint}; or accept the coverage gap with {skip_options}"),
                None => format!("Accept the coverage gap with {skip_options}"),
            },
        }
    };
    suites_by_hint.into_iter().map(build_gap).collect()
}

/// Returns a gap if the suite or check `name` was selected explicitly and all of its checks were skipped.
fn find_selection_gap(run: &Run, name: &str, facts: &CoverageFacts) -> Option<CoverageGap> {
    let results: Vec<_> =
        run.results.iter().filter(|result| result.id == name || result.suite.to_string() == name).collect();
    let is_covered_by_passthrough = name == Suite::ConfusedDeputy.to_string()
        && run.results.iter().any(|result| result.suite == Suite::Passthrough && result.outcome.has_verdict());
    let is_tested =
        |result: &&CheckResult| result.outcome != Outcome::Skip || facts.concluded_ids.contains(&*result.id);
    if is_covered_by_passthrough || results.iter().any(is_tested) {
        return None;
    }
    Some(CoverageGap {
        reason: format!("{name} was selected by name, but was not tested"),
        remedy: find_hint(results).unwrap_or_else(|| format!("Remove {name} from --suite and --check")),
    })
}

/// Returns a gap for each applicable check that an option requested and that was not tested.
fn find_option_gaps(run: &Run, selection: &Selection, facts: &CoverageFacts) -> Vec<CoverageGap> {
    let unconcluded_checks = selection.checks.iter().filter(|check| !facts.concluded_ids.contains(&*check.id));
    let gaps = unconcluded_checks.filter_map(|check| {
        let option = check.requested_by.filter(|option| facts.given_options.contains(option))?;
        let result = run.find_result(&check.id).filter(|result| !is_explained_by_inconclusive(run, result))?;
        let hint = find_hint([result]).map_or("Remove".into(), |hint| format!("{hint}; or remove"));
        matches!(result.skip, Some(SkipKind::NotTested | SkipKind::Dependent)).then(|| CoverageGap {
            reason: format!("{option} requests {}, which was not tested: {}", check.id, result.summary),
            remedy: format!("{hint} {option}"),
        })
    });
    gaps.collect()
}

fn build_call_gap((tool, detail): &(String, String)) -> CoverageGap {
    CoverageGap {
        reason: format!("The tool {tool}, named by --call, was not tested: {detail}"),
        remedy: "Check the tool name, and pass its arguments with --call TOOL=JSON".into(),
    }
}

fn find_limit_gap(selection: &Selection, dropped_operations: &[String]) -> Option<CoverageGap> {
    let first_operation = dropped_operations.first().filter(|_| selection.checks.iter().any(|check| check.is_core))?;
    Some(CoverageGap {
        reason: format!(
            "The MCP server lists more operations than the limit per run: {} were not tested, starting with the {first_operation}",
            dropped_operations.len()
        ),
        remedy: "Name the remaining tools with --call, or pass --no-auto-calls to test only the tools that you name"
            .into(),
    })
}

/// Joins up to `MAX_HINTS` distinct hints on how to let the skipped checks in `results` reach a verdict.
fn find_hint<'a>(results: impl IntoIterator<Item = &'a CheckResult>) -> Option<String> {
    const MAX_HINTS: usize = 3;
    let format_cause_hint = |result: &CheckResult| result.cause.as_ref().map(|cause| format!("Fix {cause} first"));
    let mut hints: Vec<String> = Vec::new();
    for mut hint in results.into_iter().filter_map(|result| result.enable.clone().or_else(|| format_cause_hint(result)))
    {
        if hints.len() < MAX_HINTS && !hints.iter().any(|existing_hint| existing_hint.eq_ignore_ascii_case(&hint)) {
            hint.get_mut(..usize::from(!hints.is_empty())).into_iter().for_each(str::make_ascii_lowercase);
            hints.push(hint);
        }
    }
    (!hints.is_empty()).then(|| hints.join("; or "))
}
