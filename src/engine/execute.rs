//! Starts a run in each mode.

use std::sync::Arc;

use super::{
    event::{Event, ProgressCallback},
    launch::launch_and_test,
    server_run::ServerRun,
};
use crate::{
    config::{RunPlan, build_mock_options},
    launcher::wait_for_port,
    mock::MockServices,
    model::{Mode, Run},
    target::SetupError,
};

/// Starts the mock services, launches the server or waits for it, tests it and stops both. `Err` is a usage error;
/// a server that cannot be tested yields a `Run` with `halted` set.
pub async fn execute_run(plan: &RunPlan, on_event: ProgressCallback<'_>) -> Result<Run, String> {
    let require_url = || plan.settings.url.as_deref().ok_or("the URL of one MCP server is required");
    match plan.mode {
        Mode::Audit => Ok(test_server(plan, require_url()?, None, on_event).await),
        Mode::Attach => Ok(attach_and_test(plan, require_url()?, start_mock_services(plan).await?, on_event).await),
        Mode::Launch => launch_and_test(plan, start_mock_services(plan).await?, on_event).await,
    }
}

pub async fn start_mock_services(plan: &RunPlan) -> Result<Arc<MockServices>, String> {
    MockServices::start(build_mock_options(&plan.settings)).await.map(Arc::new).map_err(|error| error.to_string())
}

/// Tests the server that is already listening at `url`.
pub async fn test_server(
    plan: &RunPlan,
    url: &str,
    mock: Option<Arc<MockServices>>,
    on_event: ProgressCallback<'_>,
) -> Run {
    let server_run = ServerRun::new(plan, url, mock);
    server_run.finish(server_run.test_server(None, on_event).await, &[], on_event)
}

async fn attach_and_test(plan: &RunPlan, url: &str, mock: Arc<MockServices>, on_event: ProgressCallback<'_>) -> Run {
    on_event(Event::Attaching { issuer: &mock.issuer() });
    let server_run = ServerRun::new(plan, url, Some(mock));
    // With `--proxy`, the server's port may not be directly reachable.
    let port_result = match plan.settings.proxy {
        Some(_) => Ok(()),
        None => wait_for_port(url, plan.settings.get_startup_timeout()).await,
    };
    let run = match port_result {
        Ok(()) => server_run.test_server(None, on_event).await,
        Err(error) => server_run.build_aborted_run(SetupError::from(error.to_string())),
    };
    server_run.finish(run, &[], on_event)
}
