//! The checks that are implemented in code, one module per suite.

/// Registers a suite's checks as `"suite.id" => function;`.
macro_rules! list_checks {
    ($($id:literal => $function:path;)*) => {
        pub const CHECKS: &[$crate::checks::check::Check] =
            &[$($crate::checks::check::Check { id: $id, run: |context| Box::pin($function(context)) }),*];
    };
}

mod audience;
mod authorization_server;
mod canonical_uri;
mod challenge;
mod check;
mod common;
mod confused_deputy;
mod expiry;
mod metadata;
mod passthrough;
mod registry;
mod scope;
mod token;
mod token_defect;
mod transport;

pub use registry::{build_crash_reason, evaluate_crash, evaluate_setup_error, run_check};
