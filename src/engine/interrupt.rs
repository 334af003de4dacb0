//! Runs a future, and cancels it on an interrupt or termination signal.

use std::{io, process::ExitCode};

use tokio::runtime::Builder;

use crate::gate::Exit;

/// The exit code that a shell reports for Ctrl-C.
const INTERRUPTED_EXIT_CODE: u8 = 130;

/// Why a command did not complete.
pub enum RunError {
    /// A usage error, with a one-line message for the user.
    Usage(String),
    Interrupted,
}

impl RunError {
    /// Returns the exit code, and passes the message of a usage error to `print_error`.
    pub fn into_exit_code(self, print_error: impl Fn(&str)) -> ExitCode {
        let Self::Usage(message) = self else { return INTERRUPTED_EXIT_CODE.into() };
        print_error(&format!("error: {message}"));
        Exit::Usage.into()
    }
}

impl From<String> for RunError {
    fn from(message: String) -> Self {
        Self::Usage(message)
    }
}

/// Runs `future` until it completes or a signal arrives. Dropping `future` kills any server that it launched.
pub fn run_interruptibly<T>(future: impl Future<Output = Result<T, String>>) -> Result<T, RunError> {
    run_on_runtime(Builder::new_multi_thread(), future)
}

/// Like `run_interruptibly`, but faster when `future` only waits on one server, since no response crosses threads.
pub fn run_on_one_thread<T>(future: impl Future<Output = Result<T, String>>) -> Result<T, RunError> {
    run_on_runtime(Builder::new_current_thread(), future)
}

fn run_on_runtime<T>(mut runtime: Builder, future: impl Future<Output = Result<T, String>>) -> Result<T, RunError> {
    let runtime = runtime.enable_all().build().map_err(|error| format!("cannot start the async runtime: {error}"))?;
    let result = runtime.block_on(async {
        let interrupt_signal = listen_for_interrupt().map_err(|error| format!("cannot listen for signals: {error}"))?;
        tokio::select! {
            biased;
            () = interrupt_signal => Err(RunError::Interrupted),
            result = Box::pin(future) => result.map_err(RunError::Usage),
        }
    });
    // A DNS lookup or key generation may still be running, and its result is not needed.
    runtime.shutdown_background();
    result
}

/// Registers the signal handlers immediately, so that a signal that arrives before the first poll is not lost.
#[cfg(unix)]
fn listen_for_interrupt() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

#[cfg(windows)]
fn listen_for_interrupt() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_c, ctrl_close};

    let (mut interrupt, mut close) = (ctrl_c()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = close.recv() => {}
        }
    })
}
