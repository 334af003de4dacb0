//! Runs the binary against each server in fixtures/real-servers.toml. Start it with fixtures/run, which installs them.

mod audit;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    fs,
    net::TcpListener,
    path::Path,
    process::{Command, ExitCode},
    sync::LazyLock,
};

use libtest_mimic::{Arguments, Failed, Trial};
use mcp_authproof::model::{Outcome, Run, Suite};
use serde::Deserialize;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
const LEAK_CHECK: &str = "passthrough.caller-token";

const SUITES_WITH_TOKEN: [Suite; 5] =
    [Suite::Token, Suite::Audience, Suite::Expiry, Suite::Transport, Suite::Passthrough];

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let text = fs::read_to_string(Path::new(FIXTURES).join("real-servers.toml")).expect("the table is readable");
    toml::from_str(&text).unwrap_or_else(|error| panic!("real-servers.toml: {error}"))
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    findings: BTreeMap<String, ExpectedFindings>,
    server: Vec<TestCase>,
}

/// Check ids, by the outcome that they must have.
type ExpectedFindings = BTreeMap<Outcome, Vec<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct TestCase {
    name: String,
    command: Vec<String>,
    #[serde(default)]
    options: Vec<String>,
    exit: i32,
    #[serde(default)]
    findings: Vec<String>,
    leak: Option<Leak>,

    #[serde(default)]
    calls_nothing: bool,
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    is_complete: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Leak {
    tool: String,
    host: String,
}

fn main() -> ExitCode {
    let tests = TABLE.server.iter().map(|case| {
        let unavailable = case.optional && !Path::new(FIXTURES).join(&case.command[0]).exists();
        Trial::test(&case.name, || case.run_test()).with_ignored_flag(unavailable)
    });
    libtest_mimic::run(&Arguments::from_args(), tests.chain(audit::build_tests()).collect()).exit_code()
}

impl TestCase {
    fn run_test(&self) -> Result<(), Failed> {
        let call_log = tempfile::NamedTempFile::new()?;
        // Receives whatever default interception forwards during startup, so that no real host does.
        let inherited_proxy = TcpListener::bind("127.0.0.1:0")?;
        inherited_proxy.set_nonblocking(true)?;
        let proxy_url = format!("http://{}", inherited_proxy.local_addr()?);
        let output = Command::new(env!("CARGO_BIN_EXE_mcp-authproof"))
            .current_dir(FIXTURES)
            .env("CALL_LOG", call_log.path())
            .envs(["http_proxy", "https_proxy"].map(|name| (name, &proxy_url)))
            .envs(["NO_PROXY", "no_proxy"].map(|name| (name, "127.0.0.1")))
            .args(["run", "--format", "json"])
            .args(&self.options)
            .arg("--")
            .args(&self.command)
            .output()?;
        let run: Run = serde_json::from_slice(&output.stdout)
            .map_err(|error| format!("{error}: {}", String::from_utf8_lossy(&output.stderr)))?;

        let diagnostics = String::from_utf8_lossy(&output.stderr);
        self.check_results(&run).map_err(|error| format!("{}\n{diagnostics}", error.message().unwrap_or_default()))?;
        self.check_leak(&run)?;
        self.check_coverage(&run)?;
        assert_equal("a connection was forwarded", inherited_proxy.accept().is_ok(), false)?;
        // search_notes sends GET. delete_notes, which is not read-only, must never run.
        let expected_calls = BTreeSet::from_iter((!self.calls_nothing).then_some("GET"));
        assert_equal("upstream calls", fs::read_to_string(call_log)?.lines().collect(), expected_calls)?;
        assert_equal("exit code", output.status.code(), Some(self.exit))
    }

    fn check_results(&self, run: &Run) -> Result<(), Failed> {
        assert_equal("abort reason", &run.halted, &None)?;
        let mut missing = self.collect_expected_findings()?;
        let mut differences = Vec::new();
        for result in run.results.iter().filter(|result| !matches!(result.outcome, Outcome::Pass | Outcome::Skip)) {
            if !missing.remove(&(result.outcome, result.id.as_str())) {
                differences.push(format!("unexpected {} of {}: {}", result.outcome, result.id, result.summary));
            }
        }
        differences.extend(missing.iter().map(|(outcome, id)| format!("missing {outcome} of {id}")));
        if differences.is_empty() { Ok(()) } else { Err(differences.join("\n").into()) }
    }

    fn collect_expected_findings(&self) -> Result<BTreeSet<(Outcome, &'static str)>, Failed> {
        let mut expected = BTreeSet::from_iter(self.leak.as_ref().map(|_| (Outcome::Fail, LEAK_CHECK)));
        for name in &self.findings {
            for (outcome, ids) in TABLE.findings.get(name).ok_or(format!("there is no findings.{name}"))? {
                expected.extend(ids.iter().map(|id| (*outcome, id.as_str())));
            }
        }
        Ok(expected)
    }

    fn check_coverage(&self, run: &Run) -> Result<(), Failed> {
        if !self.is_complete {
            return Ok(());
        }
        let has_verdict = |suite: &Suite| {
            run.results
                .iter()
                .any(|result| result.suite == *suite && matches!(result.outcome, Outcome::Pass | Outcome::Fail))
        };
        let untested_suites = SUITES_WITH_TOKEN.into_iter().filter(|suite| !has_verdict(suite)).collect();
        assert_equal("suites without a verdict", untested_suites, Vec::new())?;
        assert_equal("coverage gaps", run.gaps.iter().map(|gap| &gap.reason).collect(), Vec::new())
    }

    fn check_leak(&self, run: &Run) -> Result<(), Failed> {
        let Some(Leak { tool, host }) = &self.leak else { return Ok(()) };
        let summary = &run.results.iter().find(|result| result.id == LEAK_CHECK).ok_or("no leak check ran")?.summary;
        if summary.contains(tool) && summary.contains(host) {
            Ok(())
        } else {
            Err(format!("the finding's summary does not contain {tool} and {host}: {summary}").into())
        }
    }
}

fn assert_equal<T: PartialEq + Debug>(description: &str, actual: T, expected: T) -> Result<(), Failed> {
    if actual == expected { Ok(()) } else { Err(format!("{description}: {actual:?}, expected {expected:?}").into()) }
}
