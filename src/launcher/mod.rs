//! Starts the server under test, waits for its port to open, and terminates it with its child processes.

mod error;
mod group;
mod output;
mod port;
mod process;
#[cfg(all(test, unix))]
mod tests;
mod variables;

pub use error::LaunchError;
pub use port::wait_for_port;
pub use process::{LaunchOptions, ServerProcess};
pub use variables::build_environment;
