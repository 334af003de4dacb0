//! Tests the reference server with each of its behaviors, and compares the findings with
//! `fixtures/reference-server-faults.toml`.

mod skips;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
};

use libtest_mimic::{Arguments, Failed, Trial};
use mcp_authproof::{
    gate,
    internal::{Behavior, ProxyVariant, ReferenceServer, Variant, list_check_ids, test_reference_server},
    model::{Outcome, Run, Severity, Suite},
};
use serde::Deserialize;

/// Runs spend most of their time waiting for a token to expire.
const THREADS_PER_CORE: usize = 8;

/// The suites that treat a rejection as evidence, so no check passes unless the valid token is accepted.
const SUITES_REQUIRING_CONTROL: [Suite; 6] =
    [Suite::Token, Suite::Audience, Suite::Expiry, Suite::Scope, Suite::Transport, Suite::Passthrough];

type CheckIds = BTreeSet<String>;
type TableTest = fn(&TestContext) -> Result<(), Failed>;
type FaultTable = BTreeMap<String, ExpectedResults>;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct ExpectedResults {
    fail: CheckIds,
    warn: CheckIds,
    inconclusive: CheckIds,
    severity: Option<Severity>,
    halted: bool,
    control_fails: bool,
    exit: Option<u8>,
    needs: Vec<ServerFeature>,
    legacy: Option<Box<ExpectedResults>>,
    modern: Option<Box<ExpectedResults>>,
    introspection: Option<Box<ExpectedResults>>,
}

/// A protocol era or a validation style.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ServerFeature {
    Legacy,
    Modern,
    Jwt,
    Introspection,
}

/// The protocol era and the validation style of a reference server.
type ServerConfiguration = [ServerFeature; 2];

const SERVER_CONFIGURATIONS: [ServerConfiguration; 4] = [
    [ServerFeature::Legacy, ServerFeature::Introspection],
    [ServerFeature::Modern, ServerFeature::Jwt],
    [ServerFeature::Modern, ServerFeature::Introspection],
    [ServerFeature::Legacy, ServerFeature::Jwt],
];

impl ServerFeature {
    fn to_behavior(self) -> Option<Behavior> {
        match self {
            Self::Legacy => Some(Variant::LegacyOnly.into()),
            Self::Modern => Some(Variant::ModernOnly.into()),
            Self::Introspection => Some(Variant::Introspection.into()),
            Self::Jwt => None,
        }
    }
}

impl ExpectedResults {
    fn for_configuration(&self, configuration: &[ServerFeature]) -> &Self {
        let get_override = |feature: &ServerFeature| match feature {
            ServerFeature::Legacy => self.legacy.as_deref(),
            ServerFeature::Modern => self.modern.as_deref(),
            ServerFeature::Introspection => self.introspection.as_deref(),
            ServerFeature::Jwt => None,
        };
        configuration.iter().find_map(get_override).unwrap_or(self)
    }

    /// Returns the server configurations that can affect the results for `behavior`.
    fn select_configurations(&self, behavior: Behavior) -> Vec<ServerConfiguration> {
        let possible = SERVER_CONFIGURATIONS
            .into_iter()
            .filter(|configuration| self.needs.iter().all(|need| configuration.contains(need)));
        match behavior {
            Behavior::Variant(Variant::ManyTools)
            | Behavior::Metadata(_)
            | Behavior::Issuer(_)
            | Behavior::Deputy(_)
            | Behavior::Proxy(_) => Vec::new(),
            Behavior::Token(_) | Behavior::Claim(_) => possible.collect(),
            // The other behaviors act before or after validation, so one style per era is enough.
            _ => [ServerFeature::Legacy, ServerFeature::Modern]
                .iter()
                .filter_map(|era| possible.clone().find(|configuration| configuration.contains(era)))
                .collect(),
        }
    }
}

/// State that all tests share: the table, and one key file, because RSA key generation is slow.
struct TestContext {
    table: FaultTable,
    keys_file: PathBuf,
}

impl TestContext {
    fn run_checks(&self, behaviors: &[Behavior]) -> Result<Run, Failed> {
        self.run_checks_with_options(behaviors, Vec::new())
    }

    fn run_checks_with_options(&self, behaviors: &[Behavior], mut options: Vec<String>) -> Result<Run, Failed> {
        options.push(format!("--keys={}", self.keys_file.display()));
        options.extend((!depends_on_algorithm(behaviors)).then(|| "--algorithm=ES256".into()));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (run, server) = runtime.block_on(test_reference_server(behaviors, &options, &|_| ()))?;
        assert_no_leak_or_write(&run, &server)?;
        Ok(run)
    }
}

/// Other cases use ES256, since even with the key file RSA would be most of their cost.
fn depends_on_algorithm(behaviors: &[Behavior]) -> bool {
    matches!(
        behaviors.first(),
        None | Some(Behavior::Token(_) | Behavior::Variant(Variant::EcdsaTokens | Variant::EddsaTokens))
    )
}

fn main() -> ExitCode {
    let mut arguments = Arguments::from_args();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    arguments.test_threads.get_or_insert(cores * THREADS_PER_CORE);

    let directory = tempfile::tempdir().unwrap();
    let table = toml::from_str(include_str!("../../fixtures/reference-server-faults.toml")).unwrap();
    let context = Arc::new(TestContext { table, keys_file: directory.path().join("keys.json") });

    let table_tests: [(&str, TableTest); 6] = [
        ("table::lists_every_behavior", lists_every_behavior),
        ("table::every_check_is_triggered_by_a_fault", every_check_is_triggered_by_a_fault),
        ("table::every_check_passes_on_a_correct_server", every_check_passes_on_a_correct_server),
        ("table::rejecting_every_token_passes_no_check", rejecting_every_token_passes_no_check),
        ("table::one_fault_hides_no_other", one_fault_hides_no_other),
        ("table::single_suite_detects_unprotected_operation", single_suite_detects_unprotected_operation),
    ];
    let mut tests = Vec::new();
    for (name, test) in table_tests {
        let context = context.clone();
        tests.push(Trial::test(name, move || test(&context)));
    }
    let pinned_skips = Arc::new(skips::PinnedSkips::load());
    for (behaviors, expected) in build_cases(&context.table) {
        let names: Vec<_> = behaviors.iter().map(|behavior| behavior.name()).collect();
        let name = if names.is_empty() { "correct".into() } else { names.join("+") };
        let (context, pinned_skips) = (context.clone(), pinned_skips.clone());
        tests.push(Trial::test(name.clone(), move || {
            let run = context.run_checks(&behaviors)?;
            assert_run_matches(&run, &expected)?;
            // Which checks finish before a control fails depends on timing.
            let depends_on_timing = expected.control_fails || expected.fail.contains("token.no-crash");
            if depends_on_timing { Ok(()) } else { pinned_skips.assert_unchanged(&name, &run) }
        }));
    }
    let conclusion = libtest_mimic::run(&arguments, tests);
    pinned_skips.save_if_updating();
    conclusion.exit_code()
}

/// Returns cases for the correct server, each combination in `table`, and each behavior alone and per configuration.
fn build_cases(table: &FaultTable) -> Vec<(Vec<Behavior>, ExpectedResults)> {
    let mut cases = vec![(Vec::new(), ExpectedResults::default())];
    for (name, entry) in table.iter().filter(|(name, _)| name.contains('+')) {
        cases.push((name.split('+').map(|name| name.parse().expect(name)).collect(), entry.clone()));
    }
    for behavior in Behavior::iter() {
        let Some(entry) = table.get(behavior.name()) else { continue };
        cases.push((vec![behavior], entry.clone()));
        for configuration in entry.select_configurations(behavior) {
            let others =
                configuration.iter().filter_map(|feature| feature.to_behavior()).filter(|other| *other != behavior);
            let behaviors: Vec<_> = [behavior].into_iter().chain(others).collect();
            if behaviors.len() > 1 {
                cases.push((behaviors, entry.for_configuration(&configuration).clone()));
            }
        }
    }
    cases
}

fn get_ids_with_outcome(run: &Run, outcome: Outcome) -> CheckIds {
    run.results.iter().filter(|result| result.outcome == outcome).map(|result| result.id.clone()).collect()
}

fn assert_empty(message: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), Failed> {
    let lines: String = items.into_iter().map(|item| format!("\n  {}", item.as_ref())).collect();
    if lines.is_empty() { Ok(()) } else { Err(format!("{message}:{lines}").into()) }
}

fn assert_run_matches(run: &Run, expected: &ExpectedResults) -> Result<(), Failed> {
    let listed = [
        (Outcome::Fail, &expected.fail),
        (Outcome::Warn, &expected.warn),
        (Outcome::Inconclusive, &expected.inconclusive),
    ];
    let mut differences = Vec::new();
    let is_caused_by_control = |outcome| expected.control_fails && outcome == Outcome::Inconclusive;
    for result in run.results.iter().filter(|result| !is_caused_by_control(result.outcome)) {
        let expected_value = listed.iter().find(|(_, ids)| ids.contains(&result.id)).map(|(outcome, _)| *outcome);
        let expected_value = expected_value.or(expected.halted.then_some(Outcome::Inconclusive));
        if expected_value != Some(result.outcome).filter(|outcome| !matches!(outcome, Outcome::Pass | Outcome::Skip)) {
            let expected_value = expected_value.map_or("no finding".into(), |outcome| outcome.to_string());
            differences
                .push(format!("{}: expected {expected_value}, got {}: {}", result.id, result.outcome, result.summary));
        }
    }
    let severity = run.results.iter().filter_map(|result| result.severity).max();
    if severity != expected.severity {
        differences.push(format!("severity: expected {:?}, got {severity:?}", expected.severity));
    }
    if expected.control_fails && !(run.control_failed && run.gaps.len() == 1) {
        differences.push(format!("expected one message about the failed control, got {:?}", run.gaps));
    }
    let (exit, expected_value) = (gate::exit(run) as u8, expected.exit.unwrap_or(u8::from(!expected.fail.is_empty())));
    if exit != expected_value {
        differences.push(format!("exit: expected {expected_value}, got {exit}, with gaps {:?}", run.gaps));
    }
    assert_empty("the run differs from the table", differences)
}

fn assert_no_leak_or_write(run: &Run, server: &ReferenceServer) -> Result<(), Failed> {
    let saved = serde_json::to_string(run)?;
    let mut words = saved.split(|character: char| !(character.is_ascii_alphanumeric() || "-_.".contains(character)));
    let side_effects = [
        (server.unsafe_call_count() > 0, "called a tool that is not read-only"),
        (words.any(is_signed_jwt), "saved a JWT"),
        (server.collect_secrets().iter().any(|secret| saved.contains(secret)), "saved a token or the client secret"),
    ];
    assert_empty(
        "the run",
        side_effects.into_iter().filter(|(happened, _)| *happened).map(|(_, description)| description),
    )
}

fn is_signed_jwt(word: &str) -> bool {
    matches!(word.split('.').collect::<Vec<_>>()[..], [header, claims, signature]
        if header.contains("eyJ") && claims.starts_with("eyJ") && !signature.is_empty())
}

fn get_check_ids() -> CheckIds {
    list_check_ids().collect()
}

fn lists_every_behavior(context: &TestContext) -> Result<(), Failed> {
    let behaviors: CheckIds = Behavior::iter().map(|behavior| behavior.to_string()).collect();
    assert_empty(
        "behaviors without a table entry, or entries without a behavior",
        &behaviors ^ &context.table.keys().filter(|name| !name.contains('+')).cloned().collect(),
    )?;
    let fails = |behavior: &Behavior| !behavior.is_fault() && !context.table[behavior.name()].fail.is_empty();
    assert_empty("conforming behaviors that are listed as failing", Behavior::iter().filter(fails).map(Behavior::name))
}

/// Inconclusive counts as triggered: a rejected control request makes `token.good` inconclusive, never failed.
fn every_check_is_triggered_by_a_fault(context: &TestContext) -> Result<(), Failed> {
    let faulty =
        build_cases(&context.table).into_iter().filter(|(behaviors, _)| behaviors.iter().any(|any| any.is_fault()));
    let triggered = faulty.flat_map(|(_, entry)| [entry.fail, entry.warn, entry.inconclusive]).flatten().collect();
    assert_empty("checks that no fault triggers, or unknown check ids", &get_check_ids() ^ &triggered)
}

fn every_check_passes_on_a_correct_server(context: &TestContext) -> Result<(), Failed> {
    let mut never_passed = get_check_ids();
    let variants = [Variant::Introspection, Variant::GuardedLegacySse, Variant::PublicTools].map(Behavior::from);
    for behavior in
        variants.into_iter().chain([ProxyVariant::ProxyOverTls, ProxyVariant::SignedState].map(Behavior::from))
    {
        never_passed = &never_passed - &get_ids_with_outcome(&context.run_checks(&[behavior])?, Outcome::Pass);
    }
    assert_empty("checks that never passed", never_passed)
}

fn rejecting_every_token_passes_no_check(context: &TestContext) -> Result<(), Failed> {
    let run = context.run_checks(&["refuses-every-token".parse()?])?;
    let controlled = run.results.iter().filter(|result| SUITES_REQUIRING_CONTROL.contains(&result.suite));
    assert_empty(
        "checks that passed unexpectedly",
        controlled.filter(|result| result.outcome == Outcome::Pass).map(|result| &result.id),
    )
}

fn one_fault_hides_no_other(context: &TestContext) -> Result<(), Failed> {
    for names in [["unset-key-matches", "no-audience-check"], ["non-jwt-accepted", "no-expiry-check"]] {
        let run = context.run_checks(&[names[0].parse()?, names[1].parse()?])?;
        let listed: CheckIds = names.iter().flat_map(|name| context.table[*name].fail.clone()).collect();
        assert_empty(
            &format!("expected failures missing with {names:?}"),
            &listed - &get_ids_with_outcome(&run, Outcome::Fail),
        )?;
    }
    Ok(())
}

fn single_suite_detects_unprotected_operation(context: &TestContext) -> Result<(), Failed> {
    let mut undetected = Vec::new();
    for fault in ["session-is-credential", "modern-era-unguarded"] {
        for suite in [Suite::Challenge, Suite::Token, Suite::Audience, Suite::Expiry, Suite::Scope] {
            let run = context.run_checks_with_options(&[fault.parse()?], vec![format!("--suite={suite}")])?;
            undetected
                .extend(get_ids_with_outcome(&run, Outcome::Fail).is_empty().then(|| format!("{suite} with {fault}")));
        }
    }
    let audience_run =
        context.run_checks_with_options(&["no-audience-check-on-get".parse()?], vec!["--suite=audience".into()])?;
    undetected.extend(
        get_ids_with_outcome(&audience_run, Outcome::Fail).is_empty().then(|| "audience with an unchecked GET".into()),
    );
    assert_empty("runs without the expected failure", undetected)
}
