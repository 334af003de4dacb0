//! Shows the progress of a run. Without a terminal, only the waits for a rate limit are shown.

use std::{
    fmt::Write,
    sync::Arc,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use parking_lot::Mutex;

use super::console;
use crate::engine::Event;

const TICK_INTERVAL: Duration = Duration::from_millis(100);

/// The minimum interval between two lines about waits.
const WAIT_LINE_INTERVAL: Duration = Duration::from_secs(15);

/// A progress bar that is cleared when dropped.
pub struct Progress {
    bar: ProgressBar,
    /// The end of the latest wait for a rate limit, and whether that limit is `--rate-limit`.
    wait: Arc<Mutex<Option<(Instant, bool)>>>,
    wait_line_printed_at: Mutex<Option<Instant>>,
}

fn format_wait(duration: Duration, is_ceiling: bool) -> String {
    let limit = if is_ceiling { "--rate-limit" } else { "the server's rate limit" };
    format!("Waiting {} s for {limit}", duration.as_secs_f64().ceil())
}

impl Progress {
    pub fn new() -> Self {
        let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK_INTERVAL);
        }
        let progress = Self { bar, ..Self::hidden() };
        progress.set_template("{spinner} {msg}{wait}");
        progress
    }

    pub fn hidden() -> Self {
        Self { bar: ProgressBar::hidden(), wait: Arc::default(), wait_line_printed_at: Mutex::default() }
    }

    fn set_template(&self, template: &str) {
        let wait = self.wait.clone();
        let write_countdown = move |_: &ProgressState, writer: &mut dyn Write| {
            if let Some((ends_at, is_ceiling)) = wait.lock().filter(|(ends_at, _)| *ends_at > Instant::now()) {
                let _ = write!(writer, ". {}", format_wait(ends_at - Instant::now(), is_ceiling));
            }
        };
        self.bar.set_style(
            ProgressStyle::with_template(template).expect("a valid template").with_key("wait", write_countdown),
        );
    }

    fn show_wait(&self, duration: Duration, is_ceiling: bool) {
        *self.wait.lock() = Some((Instant::now() + duration, is_ceiling));
        let mut printed_at = self.wait_line_printed_at.lock();
        let is_due =
            duration >= WAIT_LINE_INTERVAL || printed_at.is_none_or(|time| time.elapsed() >= WAIT_LINE_INTERVAL);
        if self.bar.is_hidden() && is_due {
            *printed_at = Some(Instant::now());
            self.print_stderr(&format_wait(duration, is_ceiling));
        }
    }

    pub fn show_event(&self, event: Event) {
        match event {
            Event::Launching => self.bar.set_message("Waiting for the server to open its port"),
            Event::Attaching { issuer } => {
                self.print_stderr(&format!("Waiting for the server, which must trust {issuer}"))
            }
            Event::Discovering => self.bar.set_message("Discovering the server's authorization configuration"),
            Event::Checking { count } => self.start_counter(count, "checks"),
            Event::Checked { .. } => self.increment_counter(),
            Event::Waiting { duration, is_ceiling } => self.show_wait(duration, is_ceiling),
            Event::ToolErrors(_) | Event::ServerOutput(_) => {
                event.format_diagnostics().iter().for_each(|line| self.print_stderr(line));
            }
        }
    }

    pub fn start_counter(&self, total: usize, unit: &'static str) {
        self.set_template("{spinner} {bar:30} {pos}/{len} {msg}{wait}");
        self.bar.set_length(total as u64);
        self.bar.set_message(unit);
    }

    pub fn increment_counter(&self) {
        self.bar.inc(1);
    }

    pub fn print_stderr(&self, line: &str) {
        self.bar.suspend(|| console::print_stderr(line));
    }
}
