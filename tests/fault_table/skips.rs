//! Pins the checks that each case skips. With the findings in the fault table, this fixes which checks pass.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use libtest_mimic::Failed;
use mcp_authproof::model::{Outcome, Run};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/reference-server-skips.toml");
const HEADER: &str = "\
# The suites and checks that each case of reference-server-faults.toml skips. Any other check without a finding passes.
# `UPDATE_GENERATED=1 cargo test --test fault_table` rewrites the cases that it runs. Review the difference.

";

type Names = BTreeSet<String>;

#[derive(Default, Deserialize, Serialize)]
struct SkipsFile {
    group: Vec<Group>,
}

#[derive(Deserialize, Serialize)]
struct Group {
    skip: Names,
    cases: Names,
}

pub struct PinnedSkips {
    skips_by_case: Mutex<BTreeMap<String, Names>>,
    is_updating: bool,
}

impl PinnedSkips {
    pub fn load() -> Self {
        let file: SkipsFile = toml::from_str(&fs::read_to_string(PATH).unwrap()).unwrap();
        let pairs =
            file.group.iter().flat_map(|group| group.cases.iter().map(|case| (case.clone(), group.skip.clone())));
        Self { skips_by_case: Mutex::new(pairs.collect()), is_updating: std::env::var_os("UPDATE_GENERATED").is_some() }
    }

    pub fn assert_unchanged(&self, case: &str, run: &Run) -> Result<(), Failed> {
        let actual = list_skips(run);
        let expected = self.skips_by_case.lock().insert(case.into(), actual.clone()).unwrap_or_default();
        if self.is_updating || actual == expected {
            return Ok(());
        }
        Err(format!("newly skipped: {:?}; no longer skipped: {:?}", &actual - &expected, &expected - &actual).into())
    }

    pub fn save_if_updating(&self) {
        if !self.is_updating {
            return;
        }
        let mut cases_by_skips = BTreeMap::<Names, Names>::new();
        for (case, skips) in self.skips_by_case.lock().iter() {
            cases_by_skips.entry(skips.clone()).or_default().insert(case.clone());
        }
        let group = cases_by_skips.into_iter().map(|(skip, cases)| Group { skip, cases }).collect();
        fs::write(PATH, HEADER.to_owned() + &toml::to_string_pretty(&SkipsFile { group }).unwrap()).unwrap();
    }
}

/// The ids of the skipped checks, or the name of a suite in place of its ids if all of them were skipped.
fn list_skips(run: &Run) -> Names {
    let is_suite_skipped =
        |suite| run.results.iter().filter(|result| result.suite == suite).all(|result| result.outcome == Outcome::Skip);
    let skipped = run.results.iter().filter(|result| result.outcome == Outcome::Skip);
    skipped
        .map(|result| if is_suite_skipped(result.suite) { result.suite.to_string() } else { result.id.clone() })
        .collect()
}
