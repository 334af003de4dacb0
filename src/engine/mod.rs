//! Selects, schedules and grades the checks. It emits events, and prints nothing.

mod control_failure;
mod coverage;
mod crash;
mod event;
mod execute;
mod interrupt;
mod launch;
mod offline;
mod redaction;
mod schedule;
mod server_run;

pub use event::{Event, ProgressCallback};
pub use execute::{execute_run, start_mock_services, test_server};
pub use interrupt::{RunError, run_interruptibly, run_on_one_thread};
pub use offline::issue_offline_token;
pub use server_run::get_utc_date;
