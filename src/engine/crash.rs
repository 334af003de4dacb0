//! Finds the request that crashes a server, by repeating the candidates one at a time.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{
    http::{HttpRequest, HttpResponse},
    launcher::ServerProcess,
    target::{ServerContext, send_liveness_request},
};

/// How long to wait after a response before testing whether the server crashed.
const CRASH_DELAY: Duration = Duration::from_millis(25);
/// How long to wait for a restart, such as by the supervisor of a server that this run did not launch.
const RESTART_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Crash {
    /// The exchange that caused the crash.
    pub response: HttpResponse,
    /// Whether the server went down, and did not only close that one connection.
    pub is_server_down: bool,
}

/// Returns a request only if it has the same effect twice, each time alone and on a server that was responding.
pub async fn find_crash(context: &ServerContext, mut process: Option<&mut ServerProcess>) -> Option<Crash> {
    'candidates: for request in context.http.history.list_crash_candidates() {
        let mut crash = None;
        for _ in 0..2 {
            wait_until_up(context, process.as_deref_mut()).await?;
            crash = replay_request(context, &request).await;
            if crash.is_none() {
                continue 'candidates;
            }
        }
        return crash;
    }
    None
}

async fn replay_request(context: &ServerContext, request: &HttpRequest) -> Option<Crash> {
    let response = context.http.send(request.clone().without_retry()).await;
    sleep(CRASH_DELAY).await;
    let is_server_down = !is_up(context).await;
    // A gateway may drop a request for an unknown path or host, and a server one whose token it cannot introspect.
    let requires_status = request.url == context.options.url
        && !request.has_header("Host")
        && request.token().is_none_or(|token| !token.is_issued);
    (is_server_down || (requires_status && response.has_lost_connection()))
        .then_some(Crash { response, is_server_down })
}

async fn is_up(context: &ServerContext) -> bool {
    !send_liveness_request(context).await.is_inconclusive()
}

async fn wait_until_up(context: &ServerContext, process: Option<&mut ServerProcess>) -> Option<()> {
    if is_up(context).await {
        return Some(());
    }
    if let Some(process) = process {
        process.restart().await.ok()?;
    }
    let deadline = Instant::now() + RESTART_TIMEOUT;
    while !is_up(context).await {
        if Instant::now() > deadline {
            return None;
        }
        sleep(POLL_INTERVAL).await;
    }
    Some(())
}
