//! Launch mode: starts the server process, tests it and stops it.

use std::{process::ExitStatus, sync::Arc, time::Duration};

use super::{
    event::{Event, ProgressCallback},
    server_run::ServerRun,
};
use crate::{
    config::{RunPlan, to_tuples},
    launcher::{LaunchError, LaunchOptions, ServerProcess, wait_for_port},
    mock::MockServices,
    model::{CoverageGap, Run},
    target::SetupError,
    tokens::{Diagnosis, diagnose_outbound_requests},
};

/// How long to wait for the server's port to accept a connection after the server command has exited.
const LIVENESS_TIMEOUT: Duration = Duration::from_millis(250);

pub async fn launch_and_test(
    plan: &RunPlan,
    mock: Arc<MockServices>,
    on_event: ProgressCallback<'_>,
) -> Result<Run, String> {
    let settings = &plan.settings;
    on_event(Event::Launching);
    let mut server = ServerProcess::spawn(LaunchOptions {
        command: settings.command.clone(),
        url: settings.url.clone(),
        env: to_tuples(&settings.env),
        settings: mock.list_settings(),
        mock_environment: mock.build_process_environment(),
        startup_timeout: settings.get_startup_timeout(),
    })
    .map_err(|error| error.to_string())?;

    let server_run = ServerRun::new(plan, server.url(), Some(mock.clone()));
    let (mut run, unexpected_exit) = match server.wait_until_ready().await {
        Ok(()) => {
            mock.stop_forwarding();
            (server_run.test_server(Some(&mut server), on_event).await, get_unexpected_exit(&mut server).await)
        }
        Err(error) => (server_run.build_aborted_run(build_startup_error(&error, plan, &mock)), None),
    };
    run.gaps.extend(unexpected_exit.filter(|_| !run.control_failed).map(|status| CoverageGap {
        reason: format!("The MCP server exited during the run ({status})"),
        remedy:
            "Read the server's last output on standard error; use --skip to exclude a check that terminates it".into(),
    }));
    let is_output_useful = run.halted.is_some() || unexpected_exit.is_some() || run.control_failed;
    let output = if is_output_useful { server.output() } else { Vec::new() };
    server.stop().await;
    Ok(server_run.finish(run, &output, on_event))
}

async fn get_unexpected_exit(server: &mut ServerProcess) -> Option<ExitStatus> {
    let status = server.exit_status()?;
    // A wrapper may exit 0 and leave the server running.
    let is_still_listening = status.success() && wait_for_port(server.url(), LIVENESS_TIMEOUT).await.is_ok();
    (!is_still_listening).then_some(status)
}

fn build_startup_error(error: &LaunchError, plan: &RunPlan, mock: &MockServices) -> SetupError {
    let diagnosis = diagnose_outbound_requests(&mock.list_requests(), &plan.build_server_options(""));
    match diagnosis {
        Some(Diagnosis { cause, remedy }) => format!("{error}. During startup, {cause}. {remedy}").into(),
        None => error.to_string().into(),
    }
}
