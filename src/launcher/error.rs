//! The reasons why a server cannot be started or reached.

use std::{io, net::SocketAddr, process::ExitStatus, time::Duration};

const STDIO_NOTE: &str = "OAuth does not apply to the stdio transport, so start the server with its HTTP transport";

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("no server command was given")]
    NoCommand,
    #[error("{0:?} is not an http or https URL")]
    InvalidUrl(String),
    #[error("cannot resolve {host}: {cause}")]
    Unresolved { host: String, cause: io::Error },
    #[error("cannot find a free port: {0}")]
    NoFreePort(io::Error),
    #[error(
        "another process already listens on {0}; stop it or choose another port, so that the right server is tested"
    )]
    PortInUse(SocketAddr),
    #[error(transparent)]
    UnknownPlaceholder(#[from] UnknownPlaceholder),
    #[error("cannot start {program:?}: {cause}")]
    CannotStart { program: String, cause: io::Error },
    #[error("the server exited before it opened its port ({0}){note}", note = format_stdio_note(.0))]
    Exited(ExitStatus),
    #[error(
        "the server did not listen on {address} within {startup_timeout:?}: make it listen on the port in PORT, pass its URL, \
        or increase --startup-timeout; {STDIO_NOTE}"
    )]
    StartupTimeout { address: String, startup_timeout: Duration },
    #[error(
        "no server accepted a connection at {address} within {startup_timeout:?}: start the server, or increase --startup-timeout"
    )]
    Unreachable { address: String, startup_timeout: Duration },
}

fn format_stdio_note(status: &ExitStatus) -> String {
    if status.success() { format!("; {STDIO_NOTE}") } else { String::new() }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{location} has the unknown placeholder {{{name}}}; {hint}. \
     To pass literal braces, export the variable or use a script"
)]
pub struct UnknownPlaceholder {
    pub location: String,
    pub name: String,
    pub hint: String,
}
