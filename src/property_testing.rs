//! The configuration and strategies that property tests share.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

/// Uses a fixed seed, so that every test run generates the same `cases` inputs.
pub fn build_config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Generates concatenations of at most `max_count` of `fragments`.
pub fn concat_fragments(fragments: &'static [&'static str], max_count: usize) -> impl Strategy<Value = String> {
    vec(select(fragments), 0..=max_count).prop_map(|selected| selected.concat())
}
