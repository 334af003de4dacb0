//! The progress and diagnostic events of a run.

use std::time::Duration;

use tokio::time::Instant;

use crate::http::{HttpClient, PauseCause};

/// A shorter wait for a rate limit is not reported.
const MIN_REPORTED_WAIT: Duration = Duration::from_millis(500);

/// A progress or diagnostic event of a run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Event<'a> {
    Launching,
    /// The mock services are running, and the run is waiting for the user's server.
    Attaching {
        issuer: &'a str,
    },
    Discovering,
    Checking {
        count: usize,
    },
    Checked {
        id: &'static str,
    },
    /// Requests are waiting for a rate limit, which is the user's own if `is_ceiling` is set.
    Waiting {
        duration: Duration,
        is_ceiling: bool,
    },
    /// The redacted error messages of the tools, resources and prompts that were called.
    ToolErrors(&'a [String]),
    /// The last output lines of a launched server, redacted, if the server could not be tested.
    ServerOutput(&'a [String]),
}

impl Event<'_> {
    /// Returns the lines to print to standard error for this event.
    pub fn format_diagnostics(&self) -> Vec<String> {
        let (heading, lines) = match self {
            Self::ToolErrors(lines @ [_, ..]) => ("Errors from tools, resources and prompts:", lines),
            Self::ServerOutput(lines @ [_, ..]) => ("The server's last output:", lines),
            _ => return Vec::new(),
        };
        [heading.into()].into_iter().chain(lines.iter().map(|line| format!("  | {line}"))).collect()
    }
}

pub type ProgressCallback<'a> = &'a (dyn Fn(Event) + Sync);

/// Runs `future`, and emits `Event::Waiting` whenever the requests of `http` start to wait for a rate limit.
pub async fn report_waits<T>(http: &HttpClient, on_event: ProgressCallback<'_>, future: impl Future<Output = T>) -> T {
    let (mut pauses, mut future) = (http.pauses.subscribe(), Box::pin(future));
    let mut reported_until = Instant::now();
    loop {
        tokio::select! {
            output = &mut future => return output,
            Ok(()) = pauses.changed() => {}
        }
        let (pause, now) = (*pauses.borrow_and_update(), Instant::now());
        if let Some(pause) = pause.filter(|pause| pause.ends_at - reported_until.max(now) >= MIN_REPORTED_WAIT) {
            on_event(Event::Waiting { duration: pause.ends_at - now, is_ceiling: pause.cause == PauseCause::Ceiling });
            reported_until = pause.ends_at;
        }
    }
}
