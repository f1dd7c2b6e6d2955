//! The arms of many workgroups: pairs, long lists, and counts that only a buffer has.

use std::path::Path;

use crate::common::{Expect, subgroup_sizes, validated, vkarms};
use crate::{DISTRIBUTIONS, all_verified};

/// The tests beside `fast` itself take every distribution through these counts, with fewer runs of each.
#[test]
fn keys_and_pairs_are_sorted_on_both_sides_of_each_change() {
    for (flag, size) in [("", 4), ("--values", 8)] {
        let counts = "4096,4097,16384,16385,65536,65537";
        let arguments =
            format!("verify sort --arms fast --count {counts} --distribution random,low-entropy {flag}");
        assert_eq!(all_verified(&mut validated(&arguments, size)).len(), 6 * 2);
    }
}

#[test]
fn keys_alone_are_sorted_past_one_workgroups_capacity_on_every_distribution() {
    for size in subgroup_sizes() {
        let results = all_verified(&mut validated("verify sort --arms fast --count 4097,16385,65536", size));
        assert_eq!(results.len(), 3 * DISTRIBUTIONS + 1);
    }
}

#[test]
fn the_radix_sorts_are_right_at_the_ends_of_their_tiles_even_if_some_are_withheld() {
    let arguments = "verify sort --values --arms radix-tiled,onesweep,onesweep-withheld \
                     --count 0,1,2048,2049,3584,3585,50000 --distribution random,few-distinct";
    for (size, driver_threads) in [(4, "4"), (8, "1")] {
        let results = all_verified(validated(arguments, size).env("LP_NUM_THREADS", driver_threads));
        assert_eq!(results.len(), 3 * 7 * 2);
    }
}

/// A thread of the scan then has several tiles, and a workgroup that counts digits several shares.
#[test]
fn the_radix_sorts_are_right_when_their_loops_go_round() {
    for (arm, count) in [("radix-tiled", 270_001), ("onesweep", 1_050_001)] {
        all_verified(&mut vkarms(&format!("verify sort --arms {arm} --count {count} --distribution random")));
    }
}

#[test]
fn a_count_below_the_capacity_reads_and_writes_nothing_beyond() {
    for flags in ["--capacity 9001 --values", "--capacity 20001", "--capacity 70001 --values"] {
        let arguments = format!(
            "verify sort --arms fast,radix-tiled --count 0,9001 --distribution low-entropy --no-robust {flags}"
        );
        assert_eq!(all_verified(&mut validated(&arguments, 8)).len(), 4);
    }
}

/// Copies a folder of the checkout, with texts replaced in the files of these names.
fn copy_edited(folder: &str, to: &Path, edits: &[[&str; 3]]) {
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    std::fs::create_dir_all(to.join(folder)).unwrap();
    for name in std::fs::read_dir(&from).unwrap().map(|file| file.unwrap().file_name()) {
        let mut text = std::fs::read_to_string(from.join(&name)).unwrap();
        for [_, old, new] in edits.iter().filter(|[file, ..]| name == *file) {
            assert!(text.contains(old), "{name:?} lacks {old}");
            text = text.replace(old, new);
        }
        std::fs::write(to.join(folder).join(name), text).unwrap();
    }
}

#[test]
fn withholding_tiles_shows_a_broken_fallback_that_a_plain_run_misses() {
    let copy = tempfile::tempdir().unwrap();
    let planted = ["look_back.wgsl", "Walk(tile, walk.sum + count)", "Walk(tile, walk.sum)"];
    copy_edited("tools/webgpu/sort", copy.path(), &[planted]);
    let mut cross = vkarms(
        "cross sort --values --arms onesweep,onesweep-withheld --count 16000 --distribution random --untimed --json",
    );
    let record = cross
        .arg("--twins")
        .arg(copy.path().join("tools/webgpu"))
        .env("LP_NUM_THREADS", "1")
        .exits(1)
        .json();
    assert_eq!([&record["results"][0]["agree"], &record["results"][1]["agree"]], [true, false]);
}

#[test]
fn a_sort_that_is_right_but_for_the_order_of_equal_keys_is_rejected() {
    let copy = tempfile::tempdir().unwrap();
    copy_edited(
        "tools/webgpu/sort",
        copy.path(),
        &[["rank.wgsl", "other < thread % OWN", "other > thread % OWN"]],
    );
    let mut cross =
        vkarms("cross sort --values --arms fast --count 999 --distribution few-distinct --untimed --json");
    let record = cross.arg("--twins").arg(copy.path().join("tools/webgpu")).exits(1).json();
    assert!(
        record["results"][0]["dawn"]["failure"]
            .as_str()
            .unwrap()
            .contains("the sort is not stable"),
        "{record}"
    );
}

/// Runs the manual's bench file after these edits, with each value equal to its key's position, and holds it to a
/// stable sort of the keys that it was given.
fn assert_example_sorts(shape: &str, key_bits: u32, of_sort: &[[&str; 3]], of_team: &[[&str; 3]]) {
    let copy = tempfile::tempdir().unwrap();
    let keys: Vec<_> = (0..30_001_u32)
        .map(|at| (at % 9973).wrapping_mul(0x9E37_79B1) >> (32 - key_bits))
        .collect();
    std::fs::write(copy.path().join("keys.bin"), bytemuck::cast_slice(&keys)).unwrap();
    let random = r#"{ type = "u32", count = "n", fill = "random" }"#;
    let given = [
        [
            "bench.toml",
            &format!("unsorted = {random}"),
            "unsorted = { type = 'u32', file = '../../../keys.bin' }",
        ],
        ["bench.toml", random, "{ type = 'u32', count = 'n', fill = 'sequence' }"],
    ];
    copy_edited("docs/examples/sort", copy.path(), &given);
    copy_edited("glsl/sort", copy.path(), of_sort);
    copy_edited("glsl/lights", copy.path(), of_team);
    let arguments =
        format!("verify docs/examples/sort/bench.toml -p n=30001 -p patience=16 {shape} --save-outputs out");
    validated(&arguments, 8).current_dir(&copy).exits(0);

    let mut order: Vec<_> = (0..keys.len() as u32).collect();
    order.sort_by_key(|&position| keys[position as usize]);
    let mut saved = walkdir::WalkDir::new(&copy).into_iter().flatten();
    let values = std::fs::read(saved.find(|file| file.file_name() == "values.npy").unwrap().path()).unwrap();
    assert!(npyz::NpyFile::new(&*values).unwrap().into_vec::<u32>().unwrap() == order, "{shape}");
}

#[test]
fn the_manuals_dispatches_sort_in_other_shapes() {
    assert_example_sorts("-p threads=384 -p per_thread=2 -p window=1", 32, &[], &[]);
    assert_example_sorts("-p threads=512 -p per_thread=6 -p window=8", 32, &[], &[]);
}

/// There half of the threads have no bin.
#[test]
fn the_fallback_is_right_in_the_wide_shape() {
    let withheld = ["look_back.glsl", "#ifdef WITHHOLD", "#if 1"];
    assert_example_sorts("-p threads=512 -p per_thread=11 -p window=4", 32, &[withheld], &[]);
}

/// Lavapipe has no subgroups of 32 or 64, so teams shrink instead, and the digits too, or the rows would not fit.
#[test]
fn onesweep_is_right_when_a_team_is_a_whole_subgroup_or_part_of_one() {
    for team in ["WIDEST_TEAM = 8", "WIDEST_TEAM = 4"] {
        let digits = ["constants.glsl", "DIGIT_BITS = 8", "DIGIT_BITS = 4"];
        let shape = "-p threads=256 -p per_thread=4 -p window=4";
        assert_example_sorts(shape, 16, &[digits], &[["team.glsl", "WIDEST_TEAM = 32", team]]);
    }
}
