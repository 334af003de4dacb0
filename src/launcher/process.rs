//! The process of the server under test, from spawn to termination.

use std::{
    net::SocketAddr,
    process::{ExitStatus, Stdio},
    time::{Duration, Instant},
};

use tokio::{
    process::Command,
    time::{sleep, timeout},
};

use super::{
    error::LaunchError,
    group::ProcessGroup,
    output::OutputBuffer,
    port,
    variables::{self, build_environment},
};

const POLL_INTERVAL: Duration = Duration::from_millis(5);
const OUTPUT_DRAIN_TIMEOUT: Duration = Duration::from_millis(200);
/// The time between SIGTERM and SIGKILL, in which the server can stop its own children.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);
/// The maximum time for killed processes to release the port.
const PORT_RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct LaunchOptions {
    pub command: Vec<String>,
    /// Defaults to a free loopback port and the path `/mcp`.
    pub url: Option<String>,
    /// The user's environment variables, which override all others. Placeholders in their values are substituted.
    pub env: Vec<(String, String)>,
    /// The settings of the mock services. Each becomes an environment variable and a placeholder.
    pub settings: Vec<(&'static str, String)>,
    /// The proxy and CA variables. `NODE_OPTIONS`, `JAVA_TOOL_OPTIONS` and `PYTHONPATH` are prepended to the user's.
    pub mock_environment: Vec<(String, String)>,
    /// The maximum time for the server to open its port.
    pub startup_timeout: Duration,
}

/// A running server. Dropping it terminates its whole process group.
pub struct ServerProcess {
    options: LaunchOptions,
    group: ProcessGroup,
    output: OutputBuffer,
    url: String,
    listen_address: port::ListenAddress,
    addresses: Vec<SocketAddr>,
    startup_timeout: Duration,
}

impl ServerProcess {
    /// Must be called inside a tokio runtime.
    pub fn spawn(options: LaunchOptions) -> Result<ServerProcess, LaunchError> {
        let (program, arguments) = options.command.split_first().ok_or(LaunchError::NoCommand)?;
        let url = match options.url.clone() {
            Some(url) => url,
            None => format!("http://127.0.0.1:{}/mcp", port::find_free_port().map_err(LaunchError::NoFreePort)?),
        };
        let listen_address = port::ListenAddress::from_url(&url)?;
        let addresses = listen_address.resolve_unused_addresses()?;

        let placeholders = variables::build_placeholders(&options.settings, Some(&url));
        variables::validate_placeholders(&options.command, &options.env, &placeholders)?;
        let substitute = |text: &String| variables::substitute_placeholders(text, &placeholders);
        let user_variables: Vec<_> =
            options.env.iter().map(|(name, value)| (name.clone(), substitute(value))).collect();
        let mut command = Command::new(substitute(program));
        command
            .args(arguments.iter().map(substitute))
            .envs(options.mock_environment.clone())
            .envs(build_environment(&options.settings, Some(&url)))
            .envs(user_variables.clone())
            .envs(variables::merge_list_variables(&options.mock_environment, &user_variables))
            // Keep stdin open, because some development servers exit on EOF.
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut group = ProcessGroup::spawn(command)
            .map_err(|cause| LaunchError::CannotStart { program: program.clone(), cause })?;
        let output = group.capture_output();
        Ok(ServerProcess {
            group,
            output,
            url,
            listen_address,
            addresses,
            startup_timeout: options.startup_timeout,
            options,
        })
    }

    /// Starts the command again at the same URL, and waits until it is ready.
    pub async fn restart(&mut self) -> Result<(), LaunchError> {
        self.stop().await;
        *self = Self::spawn(LaunchOptions { url: Some(self.url.clone()), ..self.options.clone() })?;
        self.wait_until_ready().await
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Waits until the port accepts connections.
    pub async fn wait_until_ready(&mut self) -> Result<(), LaunchError> {
        if timeout(self.startup_timeout, self.poll_port()).await == Ok(true) {
            return Ok(());
        }
        let Some(status) = self.exit_status() else {
            return Err(LaunchError::StartupTimeout {
                address: self.listen_address.to_string(),
                startup_timeout: self.startup_timeout,
            });
        };
        // The last output lines explain the exit, and may still be buffered in the pipes.
        let _ = timeout(OUTPUT_DRAIN_TIMEOUT, self.output.wait_until_closed()).await;
        Err(LaunchError::Exited(status))
    }

    async fn poll_port(&mut self) -> bool {
        loop {
            // A wrapper may exit 0 and leave the server running.
            if self.exit_status().is_some_and(|status| !status.success() || self.group.is_empty()) {
                return false;
            }
            if port::is_serving(&self.addresses).await {
                return true;
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Returns the exit status of the launched command, or `None` if it is still running.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.group.poll_leader_status()
    }

    /// The last lines of standard output and standard error, not yet redacted.
    pub fn output(&self) -> Vec<String> {
        self.output.lines()
    }

    /// Sends SIGTERM, kills remaining processes after `SHUTDOWN_TIMEOUT`, and waits until the port is released.
    pub async fn stop(&mut self) {
        if self.group.is_killed() {
            return;
        }
        self.group.terminate();
        let shutdown_deadline = Instant::now() + SHUTDOWN_TIMEOUT;
        while !self.has_shut_down() && Instant::now() < shutdown_deadline {
            sleep(POLL_INTERVAL).await;
        }
        self.group.kill();
        let _ = timeout(PORT_RELEASE_TIMEOUT, self.wait_for_exit()).await;
    }

    /// Without an init process that reaps orphans, the group never becomes empty, but its pipes still close.
    fn has_shut_down(&mut self) -> bool {
        self.exit_status().is_some() && (self.group.is_empty() || self.output.is_closed())
    }

    async fn wait_for_exit(&mut self) {
        while self.exit_status().is_none() || port::is_serving(&self.addresses).await {
            sleep(POLL_INTERVAL).await;
        }
    }
}

/// An interrupt drops the server without `stop`.
impl Drop for ServerProcess {
    fn drop(&mut self) {
        if self.group.is_killed() {
            return;
        }
        self.group.terminate();
        let shutdown_deadline = Instant::now() + SHUTDOWN_TIMEOUT;
        while !self.has_shut_down() && Instant::now() < shutdown_deadline {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}
