//! A process and its descendants, as a process group on Unix and a job on Windows.

use std::{io, process::ExitStatus};

#[cfg(unix)]
use nix::{
    errno::Errno,
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::Command;

use super::output::OutputBuffer;

pub struct ProcessGroup {
    child: Box<dyn ChildWrapper>,
    /// Stored at spawn time, because `child.id()` returns `None` after the child exits.
    #[cfg(unix)]
    id: Pid,
    is_killed: bool,
}

impl ProcessGroup {
    pub fn capture_output(&mut self) -> OutputBuffer {
        let mut output = OutputBuffer::default();
        output.capture_pipe(self.child.stdout().take());
        output.capture_pipe(self.child.stderr().take());
        output
    }

    pub fn poll_leader_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub fn is_killed(&self) -> bool {
        self.is_killed
    }

    /// Kills at most once, because the OS may reuse the group ID afterwards.
    pub fn kill(&mut self) {
        if !std::mem::replace(&mut self.is_killed, true) {
            // This fails if the group has already exited.
            let _ = self.child.start_kill();
        }
    }
}

#[cfg(unix)]
impl ProcessGroup {
    pub fn spawn(command: Command) -> io::Result<ProcessGroup> {
        let child = CommandWrap::from(command).wrap(process_wrap::tokio::ProcessGroup::leader()).spawn()?;
        let id = child.id().ok_or_else(|| io::Error::other("the process has no ID"))?;
        Ok(ProcessGroup { child, id: Pid::from_raw(id.cast_signed()), is_killed: false })
    }

    pub fn terminate(&mut self) {
        let _ = killpg(self.id, Signal::SIGTERM);
    }

    pub fn is_empty(&self) -> bool {
        killpg(self.id, None) == Err(Errno::ESRCH)
    }
}

#[cfg(windows)]
impl ProcessGroup {
    pub fn spawn(command: Command) -> io::Result<ProcessGroup> {
        let child = CommandWrap::from(command).wrap(process_wrap::tokio::JobObject).spawn()?;
        Ok(ProcessGroup { child, is_killed: false })
    }

    /// Windows has no graceful termination for a job.
    pub fn terminate(&mut self) {
        self.kill();
    }

    /// Always false: the job's processes cannot be counted here, so callers rely on the startup timeout.
    pub fn is_empty(&self) -> bool {
        false
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
    }
}
