//! What programs and scripts written for a released vkarms rely on. Add to these tests, but never change them.

mod api;
#[path = "../common/mod.rs"]
mod common;

use common::{Expect, input, vkarms};
use vkarms::bench::{self, Selection, Timing};
use vkarms::suites::sort::Distribution;
use vkarms::{Error, calibrate, cross, stats};

/// Each line is a command and its flags. One that ends in `=` takes a value.
const FLAGS: &str = include_str!("flags.txt");

#[test]
fn every_flag_is_still_taken() {
    for line in FLAGS.lines() {
        let mut words = line.split(' ');
        let command = words.next().unwrap();
        let help = vkarms(command).arg("-h").exits(0).stdout;
        for word in words {
            let flag = word.trim_end_matches('=');
            let mentions = |line: &&str| {
                let names = line.trim_start().split("  ").next().unwrap();
                names.starts_with('-') && names.split([',', ' ']).any(|name| name == flag)
                    || line.contains(&format!("{flag}]"))
            };
            let entry = help.lines().find(mentions).unwrap_or_else(|| panic!("`{command}` lost {flag}"));
            let is_alias = entry.contains(&format!("{flag}]"));
            assert!(is_alias || entry.contains('<') == word.ends_with('='), "`{command}` changed {entry}");
        }
    }
}

fn sample() -> Selection {
    let mut selection = Selection::default();
    selection.suite = Some(input("block_sum/bench.toml").display().to_string());
    selection.file.params = vec!["n=16384".into()];
    selection
}

/// None of these is told where the `vkarms` program is.
#[test]
fn the_library_runs_arms_by_itself() {
    let mut timing = Timing::default();
    timing.iterations = Some(6);
    let record = bench::bench(&sample(), &timing, &()).unwrap();
    assert!(record.all_verified() && record.stopped.is_none());
    let [serial, tree] = &record.results[..] else { panic!("{record:?}") };
    assert_eq!([&*serial.compiler, &*tree.compiler], ["naga", "shaderc"]);
    assert!(serial.verified && serial.ratio.is_none() && tree.samples_us.len() == 6);
    assert_eq!(tree.ratio.as_ref().unwrap().baseline, "serial");
    assert_eq!(record.pipelines[tree.pipelines[0]].threads, Some(256));
    assert!(bench::verify(&sample(), &()).unwrap().all_verified());

    let mut options = cross::Options::default();
    (options.selection, options.untimed) = (sample(), true);
    assert!(cross::cross(&options, &()).unwrap().all_agree());

    let mut selection = Selection::default();
    (selection.suite, selection.arms) = (Some("sort".into()), vec!["fast".into()]);
    (selection.cases.sort.count, selection.cases.sort.distribution) = (vec![5], vec![Distribution::Random]);
    let output = bench::run(&selection).unwrap();
    assert!(output.verified && output.fields["keys"].as_array().unwrap().len() == 5);

    assert!(calibrate::calibrate(&Default::default(), &()).unwrap().dispatch_us.is_some());
}

#[test]
fn stats_takes_the_program_as_its_worker() {
    let mut options = stats::Options::default();
    options.paths = vec![input("shaders/private_list.comp")];
    options.targets.names = vec!["navi21".into()];
    options.targets.worker = Some(env!("CARGO_BIN_EXE_vkarms").into());
    assert_eq!(stats::stats(&options, &()).unwrap().pipelines[0].scratch_bytes, Some(1024));
}

#[test]
fn mistakes_are_input_errors() {
    let mut selection = sample();
    selection.arms = vec!["tere".into()];
    assert!(matches!(bench::verify(&selection, &()), Err(Error::Input(_))));
}
