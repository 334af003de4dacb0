//! Assertions and helpers that several suites use.
pub mod encoded_values;
pub mod headers;
pub mod issuers;
pub mod metadata;
pub mod predictability;
pub mod token_assertions;
