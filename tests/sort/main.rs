//! The sort suite, run as a user would.

#[path = "../common/mod.rs"]
mod common;
mod files;
mod long;

use std::process::Command;

use common::{Expect, Finished, subgroup_sizes, validated, vkarms};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const RADIX_ARMS: &str = "radix,radix-blelloch,radix-subgroup,radix-serial";
/// Every distribution but `empty`, which is one case whatever the count, and `moving`.
const DISTRIBUTIONS: usize = 10;

/// The results of a run in which every arm ran and was right.
fn all_verified(command: &mut Command) -> Vec<Value> {
    let record = command.arg("--json").exits(0).json();
    assert_eq!(record["skipped"], json!([]));
    common::assert_checked_inside(&record);
    let results = record["results"].as_array().unwrap().clone();
    assert!(results.iter().all(|result| result["verdict"] == "verified"));
    results
}

/// Runs an arm, which flags may follow, on a file.
fn run_on_file(name: &str, arm: &str, contents: impl AsRef<[u8]>, code: i32) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, contents).unwrap();
    vkarms(&format!("run sort --arm {arm} --json --input")).arg(path).exits(code)
}

fn run_on(arm: &str, contents: impl AsRef<[u8]>, code: i32) -> Finished {
    run_on_file("my keys.json", arm, contents, code)
}

/// Holds an arm against the standard library's stable sort, and not against the oracle.
fn assert_sorts(arm: &str, keys: Vec<u32>) {
    let output = run_on(arm, json!(keys).to_string(), 0).json();
    let mut order: Vec<_> = (0..keys.len()).collect();
    order.sort_by_key(|&position| keys[position]);
    assert!(output["keys"] == order.iter().map(|&position| keys[position]).collect::<Value>(), "{arm}");
    assert!(output["values"] == json!(arm.contains("--values").then_some(order)), "{arm}");
}

/// Verifies every arm on every distribution at every subgroup size.
fn assert_every_arm_sorts(counts: &str) {
    let cases = counts.split(',').count() * DISTRIBUTIONS + 1;
    for size in subgroup_sizes() {
        let results = all_verified(&mut validated(&format!("verify sort --count {counts}"), size));
        assert_eq!(results.len(), 7 * cases);
    }
}

#[test]
fn every_arm_is_right_on_the_shortest_lists() {
    assert_every_arm_sorts("0,1,2");
}

#[test]
fn every_arm_is_right_around_one_key_for_each_thread() {
    assert_every_arm_sorts("1011,1023,1024,1025");
}

#[test]
fn every_arm_is_right_on_the_longest_list_of_one_workgroup() {
    assert_every_arm_sorts("16384");
}

#[test]
fn the_unstable_scatter_loses_keys_and_its_trace_says_why() {
    let record = vkarms("verify sort --arms radix-unstable --count 1011 --distribution outlier-low --json")
        .exits(1)
        .json();
    let failure = record["results"][0]["failure"].as_str().unwrap();
    for phrase in ["of 1011 keys are lost behind the padding", "pass 1, scatter:", "not stable"] {
        assert!(failure.contains(phrase), "{failure}");
    }
}

#[test]
fn the_right_arms_trace_as_the_cpu_does_and_stop_when_asked() {
    for (option, passes) in [("--passes 3", 3.0), ("", 8.0)] {
        let arguments = format!(
            "verify sort --arms {RADIX_ARMS} --count 1011 --distribution outlier-low --trace {option}"
        );
        let results = all_verified(&mut validated(&arguments, 4));
        assert_eq!(
            results
                .iter()
                .map(|result| &result["metrics"]["passes_traced"])
                .collect::<Vec<_>>(),
            [passes; 4].each_ref()
        );
    }

    let output = vkarms("run sort --arm radix --count 100 --distribution reversed --passes 1 --json")
        .exits(0)
        .json();
    let mut keys: Vec<u32> = serde_json::from_value(output["unsorted"].clone()).unwrap();
    keys.sort_by_key(|key| key % 16);
    assert_eq!(output["keys"], json!(keys));
}

#[test]
fn duplicates_and_the_sentinel_are_ordinary_keys() {
    let keys = |count| {
        [u32::MAX, 0, 7, u32::MAX - 1, 1 << 31]
            .into_iter()
            .cycle()
            .take(count)
            .collect::<Vec<_>>()
    };
    for arm in RADIX_ARMS.split(',').chain(["bitonic"]) {
        assert_sorts(arm, keys(1500));
    }
    for count in [0, 3, 1500, 9001, 20_001] {
        for arm in ["fast", "fast --values", "onesweep --values", "radix-tiled --values"] {
            assert_sorts(arm, keys(count));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 10, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_keys_are_sorted(keys in prop::collection::vec(prop_oneof![any::<u32>(), 0..3_u32, u32::MAX - 2..], 0..24_000)) {
        for arm in ["fast", "fast --values", "onesweep-withheld --values"] {
            assert_sorts(arm, keys.clone());
        }
    }
}

#[test]
fn a_count_past_an_arms_limit_skips_it_with_the_reason() {
    let record = vkarms("verify sort --arms bitonic,fast --count 16385 --distribution random --json")
        .exits(0)
        .json();
    assert_eq!(record["results"][0]["arm"], "fast");
    assert!(record["skipped"][0]["message"].as_str().unwrap().contains("at most 16384 keys"));
    run_on("radix", json!(vec![1; 16_385]).to_string(), 2).complains_of(&["at most 16384 keys", "`fast`"]);
}

#[test]
fn bad_flags_name_the_cause() {
    for (arguments, phrase) in [
        ("sort --count 16777217", "at most 16777216 keys"),
        ("sort --count 9 --capacity 8", "there are 9 keys"),
        ("sort --capacity 16777217", "from that to 16777216"),
        ("sort --values --arms radix", "keys alone"),
        ("sort --arms onesweep-withheld", "add --values"),
        ("sort --morton-bits 30", "only for the lbvh suite"),
        ("lights --values", "only for the sort suite"),
        ("sort --passes 9", "from 1 to 8"),
        ("sort --frames 0", "at least one frame"),
        ("sort --frames 2 --distribution sorted", "--distribution moving"),
    ] {
        vkarms(&format!("verify {arguments}")).exits(2).complains_of(&[phrase]);
    }
}
