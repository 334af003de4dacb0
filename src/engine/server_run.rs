//! Tests one server and builds the resulting `Run`.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
    time::Instant,
};

use futures_util::future::{OptionFuture, join};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use parking_lot::Mutex;

use super::{
    control_failure::handle_control_failure,
    coverage::collect_coverage_facts,
    event::{Event, ProgressCallback, report_waits},
    redaction,
    schedule::run_checks,
};
use crate::{
    catalog::{CheckDefinition, get_catalog},
    checks::evaluate_setup_error,
    config::RunPlan,
    gate::{
        CoverageFacts, GradedCheck, Revisions, assign_root_causes, compute_url_digest, find_coverage_gaps,
        find_untested_core_suites, sort_by_severity,
    },
    http::{Era, HttpClient},
    launcher::ServerProcess,
    mock::MockServices,
    model::{CheckResult, Mode, RUN_SCHEMA, Revision, Run, Target},
    redact::Secrets,
    target::{
        ServerContext, SetupError, build_context, build_discovery_steps, get_negotiated_revision, get_newest_revision,
    },
    text::sanitize_text,
    tokens::{delete_registered_clients, describe_outbound_requests},
    verdict::NoVerdict,
};

pub struct ServerRun<'a> {
    plan: &'a RunPlan,
    url: String,
    mock: Option<Arc<MockServices>>,
    secrets: Arc<Secrets>,
    started_at: Timestamp,
    /// When the server became ready. The run's duration is measured from here.
    ready_at: OnceLock<Instant>,
    tool_errors: Mutex<Vec<String>>,
}

impl<'a> ServerRun<'a> {
    pub fn new(plan: &'a RunPlan, url: &str, mock: Option<Arc<MockServices>>) -> Self {
        let secrets = Arc::new(Secrets::default());
        plan.secrets.iter().for_each(|secret| secrets.add(secret));
        let other_urls = [&plan.settings.resource, &plan.settings.audience].into_iter().flatten().map(String::as_str);
        other_urls.chain([url]).for_each(|url| secrets.add_from_url(url));
        Self {
            plan,
            url: url.into(),
            mock,
            secrets,
            started_at: Timestamp::now(),
            ready_at: OnceLock::new(),
            tool_errors: Mutex::default(),
        }
    }

    /// Runs the selected checks. `process` is the server process, if this run launched it.
    pub async fn test_server(&self, process: Option<&mut ServerProcess>, on_event: ProgressCallback<'_>) -> Run {
        self.ready_at.get_or_init(Instant::now);
        on_event(Event::Discovering);
        let context = match self.set_up_context(on_event).await {
            Ok(context) => context,
            Err(error) => return self.build_aborted_run(error),
        };
        let mut outputs =
            report_waits(&context.http, on_event, run_checks(&context, &self.plan.selection, on_event)).await;
        let control_gap = handle_control_failure(&context, &mut outputs, process).await;
        // A launched server's sessions end when its process is stopped.
        let end_sessions = OptionFuture::from((self.plan.mode != Mode::Launch).then(|| context.mcp.end_sessions()));
        let (_, deletion_note) =
            report_waits(&context.http, on_event, join(end_sessions, delete_registered_clients(context.oauth()))).await;
        deletion_note.into_iter().for_each(|note| context.add_note(note));

        let revisions = match self.plan.settings.spec {
            Some(revision) => Revisions { run: Some(revision), ..Revisions::default() },
            None => Revisions {
                run: get_newest_revision(&context),
                legacy: get_negotiated_revision(&context, Era::Legacy),
                modern: get_negotiated_revision(&context, Era::Modern),
            },
        };
        let graded: Vec<_> =
            outputs.outputs.into_iter().map(|(check, output)| GradedCheck::new(check, output, revisions)).collect();
        let facts = collect_coverage_facts(&context, &self.plan.settings, &graded);
        let mut run = self.build_run(assign_root_causes(graded, facts.authentication_failure.as_ref()), revisions.run);
        *self.tool_errors.lock() = std::mem::take(&mut context.annotations.lock().tool_errors);
        record_server_details(&mut run, &context);
        run.untested_core_suites = find_untested_core_suites(run.mode, &facts);
        run.control_failed = control_gap.is_some()
            || facts.authentication_failure.as_ref().is_some_and(|failure| failure.skip.is_none());
        // The failed control is the cause of any other gap.
        run.gaps = control_gap.map_or_else(|| find_coverage_gaps(&run, &self.plan.selection, &facts), |gap| vec![gap]);
        run
    }

    async fn set_up_context(&self, on_event: ProgressCallback<'_>) -> Result<ServerContext, SetupError> {
        let http = HttpClient::new(self.plan.build_http_options(&self.url, self.mock.as_ref()), self.secrets.clone())?;
        let (http, options) = (Arc::new(http), self.plan.build_server_options(&self.url));
        report_waits(&http, on_event, build_context(options, http.clone(), self.mock.clone())).await
    }

    pub fn build_aborted_run(&self, error: SetupError) -> Run {
        let revision = self.plan.settings.spec;
        let build_result = |check: &&'static CheckDefinition| {
            let output =
                evaluate_setup_error(check, &error).unwrap_or_else(|| Err(NoVerdict::inconclusive(&error.reason)));
            GradedCheck::new(check, output, Revisions { run: revision, ..Revisions::default() }).result
        };
        let results = self.plan.selection.checks.iter().map(build_result).collect();
        Run { halted: Some(error.reason), ..self.build_run(results, revision) }
    }

    /// Applies the baseline and redacts `run`. Every run must pass through here before the engine returns it.
    /// `server_output` and the tool errors are redacted and emitted as events, and are not stored in the run.
    pub fn finish(&self, mut run: Run, server_output: &[String], on_event: ProgressCallback<'_>) -> Run {
        run.duration_ms =
            self.ready_at.get().map(Instant::elapsed).unwrap_or_default().as_millis().try_into().unwrap_or(u64::MAX);
        if let Some(mock) = &self.mock {
            mock.list_secrets().iter().for_each(|secret| self.secrets.add(secret));
            run.contacted_hosts = mock.upstream().list_hosts();
            if run.halted.is_some() || run.control_failed {
                run.notes.extend(describe_outbound_requests(&mock.list_requests()));
            }
        }
        if let Some(baseline) = &self.plan.baseline {
            baseline.apply(&mut run, get_utc_date());
        }
        let redactor = self.secrets.build_redactor();
        let redact_lines = |lines: &[String]| {
            Vec::from_iter(lines.iter().map(|line| sanitize_text(&redactor.redact_output_line(line))))
        };
        on_event(Event::ToolErrors(&redact_lines(&self.tool_errors.lock())));
        on_event(Event::ServerOutput(&redact_lines(server_output)));
        redaction::redact_run(&mut run, redactor);
        run.target.url_digest = (run.target.url != self.url).then(|| compute_url_digest(&self.url, run.mode));
        run
    }

    fn build_run(&self, results: Vec<CheckResult>, revision: Option<Revision>) -> Run {
        Run {
            schema: RUN_SCHEMA,
            untested_core_suites: find_untested_core_suites(self.plan.mode, &CoverageFacts::default()),
            findings: sort_by_severity(&results).iter().map(|result| result.id.clone()).collect(),
            control_failed: false,
            options_digest: Some(self.plan.options_digest.clone()),
            tool_version: env!("CARGO_PKG_VERSION").into(),
            started_at: format!("{:.0}", self.started_at),
            duration_ms: 0,
            target: Target { url: self.url.clone(), name: self.plan.settings.name.clone(), ..Target::default() },
            mode: self.plan.mode,
            revision,
            strict: self.plan.settings.strict,
            halted: None,
            gaps: Vec::new(),
            notes: Vec::new(),
            discovery: Vec::new(),
            results,
            operations: Vec::new(),
            contacted_hosts: Vec::new(),
            server_output: Vec::new(),
            stale_baseline: Vec::new(),
            requirements: get_catalog().build_requirements(revision),
        }
    }
}

/// Returns the current date in UTC, so that a baseline entry expires at the same time on every machine.
pub fn get_utc_date() -> Date {
    TimeZone::UTC.to_datetime(Timestamp::now()).date()
}

fn record_server_details(run: &mut Run, context: &ServerContext) {
    let versions: BTreeSet<_> =
        context.handshakes().filter_map(|handshake| Some(&handshake.protocol.as_ref()?.version)).collect();
    let oldest_known = Revision::June2025.to_string();
    if run.revision.is_none() {
        context.add_note("The MCP server's revision could not be determined, so a requirement that differs between revisions only warns; set the revision with --spec");
    } else if let Some(newest) = versions.last().filter(|newest| ***newest < oldest_known) {
        context.add_note(format!(
            "The MCP server uses revision {newest}, which is older than {oldest_known}, the oldest supported revision"
        ));
    }
    run.target.server = context.handshakes().find_map(|handshake| handshake.format_server_info());
    run.target.protocol_versions = versions.into_iter().cloned().collect();
    run.discovery = build_discovery_steps(context);
    let annotations = std::mem::take(&mut *context.annotations.lock());
    (run.notes, run.operations) = (annotations.notes, annotations.operations);
}
