//! The mock upstream API behind the server under test.

pub mod capture;
pub mod recorder;
pub mod stubs;
