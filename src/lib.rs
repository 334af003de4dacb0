//! Tests the authorization of remote MCP servers.
//!
//! [`harness::Harness`] makes each check a `cargo test` case, or returns a [`model::Run`]. [`report::render`] renders
//! a run in any format, and [`gate::exit`] returns its exit code.

// Several modules have items that only `cli` uses. The default build reports unused code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]
// Proving that a check's future is `Send` visits each nested future, down to the socket.
#![recursion_limit = "256"]

mod catalog;
mod checks;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod engine;
pub mod gate;
pub mod harness;
mod http;
mod jose;
mod launcher;
mod mcp;
mod mock;
pub mod model;
mod oauth;
mod options;
#[cfg(test)]
mod property_testing;
mod redact;
#[cfg(feature = "cli")]
mod reference_server;
pub mod report;
mod syntax;
mod target;
mod text;
mod tokens;
mod verdict;

/// What this package's binary and integration tests need. It is not a supported API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        cli::{demo::test_reference_server, main},
        reference_server::{Behavior, ProxyVariant, ReferenceServer, Variant},
    };

    pub fn list_check_ids() -> impl Iterator<Item = String> {
        crate::catalog::get_catalog().checks().map(|check| check.id.to_string())
    }
}
