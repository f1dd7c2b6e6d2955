//! What a verdict promises, on kernels that are wrong in ways that one checked run would miss.

use serde_json::{Value, json};

use crate::common::Expect;
use crate::{Project, each};

/// The body of a right kernel for [`Project::of_arms`].
pub const DOUBLE: &str = "o[i] = a[i] * 2;";
/// Counts in `runs` how often the kernel has run since its scratch was last poisoned. It keeps the count in the upper half
/// of a word, where a read is not taken for one of leftovers, so its scratch is not wiped before each sample.
pub const COUNTING: &str = "uint last = uint(halves[2 * i + 1]); uint runs = last >> 12 == 5 ? (last & 0xFFF) + 1 : 1; \
                            halves[2 * i + 1] = uint16_t(5 << 12 | runs);";

impl Project {
    pub fn faulty() -> Self {
        Self::copy_of("tests/inputs/verdicts")
    }

    /// One arm for each name and body, over an input `a`, an output `o` and scratch `s` of 256 elements.
    pub fn of_arms(arms: &[(&str, &str)]) -> Self {
        let project = Self::new(&[]);
        let mut file = String::from(
            r#"[buffers]
            a = { type = "u32", count = 256, fill = "random", range = [1, 100] }
            o = { type = "u32", count = 256, output = true }
            s = { type = "u32", count = 256 }
            "#,
        );
        for (name, body) in arms {
            let shader = format!(
                "#version 450
                #extension GL_KHR_shader_subgroup_basic : enable
                #extension GL_EXT_shader_16bit_storage : enable
                layout(local_size_x = 64) in;
                layout(binding = 0) readonly buffer A {{ uint a[]; }};
                layout(binding = 1) buffer O {{ uint o[]; }};
                layout(binding = 2) buffer S {{ uint s[]; }};
                layout(binding = 2) buffer Halves {{ uint16_t halves[]; }};
                void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"
            );
            project.write(&format!("{name}.comp"), shader);
            file += &format!(
                "[[arm]]\nname = '{name}'\npass = [{{ shader = '{name}.comp', bind = ['a', 'o', 's'], threads = 256 }}]\n"
            );
        }
        project.write("bench.toml", file);
        project
    }
}

pub fn timed(record: &Value) -> Vec<bool> {
    each(record, "p10_us").iter().map(|time| time != "null").collect()
}

#[track_caller]
pub fn assert_says(text: &Value, phrases: &[&str]) {
    let text = text.to_string();
    for phrase in phrases {
        assert!(text.contains(phrase), "no `{phrase}` in {text}");
    }
}

#[test]
fn each_result_says_what_checked_it() {
    let project =
        Project::of_arms(&[("first", DOUBLE), ("sum", "o[i] = a[i] + a[i];"), ("five", "o[i] = 5;")]);
    let record = project.run("bench bench.toml --json").exits(1).json();
    assert_eq!(each(&record, "verdict"), ["reference", "verified", "wrong"]);
    assert_eq!(each(&record, "checked_against"), ["null", "first", "first"]);
    assert_eq!(timed(&record), [true, true, false]);

    let lone = project.run("bench bench.toml --arms first --json").exits(0).json();
    assert_eq!(each(&lone, "verdict"), ["unchecked"]);
    assert_eq!(lone["results"][0].get("verified"), None);

    let project = project.edit("bench.toml", "output = true", "output = true, expect = 5");
    let record = project.run("verify bench.toml --json").exits(1).json();
    assert_eq!(each(&record, "verdict"), ["wrong", "wrong", "verified"]);
    assert_eq!(each(&record, "checked_against"), ["expect"; 3]);
}

#[test]
fn no_arm_takes_the_place_of_a_reference_that_cannot_run() {
    let project = Project::faulty();
    let record = project.run("bench reference_skipped.toml --json").exits(2).json();
    assert_eq!(record["results"], json!([]));
    assert_says(&record["errors"], &["five", "nothing checked it", "`double` cannot run"]);

    let project = project.edit("reference_skipped.toml", ", subgroup_size = 128", "").edit(
        "reference_skipped.toml",
        r#""double.comp", bind = ["a", "o"]"#,
        r#""spec_threads.hlsl", bind = ["o"]"#,
    );
    let record = project.run("bench reference_skipped.toml --json").exits(2).json();
    assert_eq!(record["results"], json!([]));
    assert_says(&record["errors"], &["spec_threads.hlsl", "`double` cannot run"]);
}

#[test]
fn a_wrong_reference_vouches_for_nothing_unless_the_file_names_another() {
    let project = Project::of_arms(&[("half", "if (i < 128) o[i] = a[i] * 2;"), ("whole", DOUBLE)]);
    let record = project.run("bench bench.toml --json").exits(1).json();
    assert_eq!((each(&record, "arm"), timed(&record)), (vec!["half".into()], vec![false]));
    assert_says(&record["skipped"], &["whole", "the reference `half` is wrong"]);

    let project = project.edit("bench.toml", "[buffers]", "reference = 'whole'\n[buffers]");
    let record = project.run("bench bench.toml --arms half --json").exits(1).json();
    assert_eq!([each(&record, "arm"), each(&record, "verdict")], [["whole", "half"], ["reference", "wrong"]]);

    let project = project.edit("bench.toml", "reference = 'whole'", "reference = 'hole'");
    project
        .run("bench bench.toml")
        .exits(2)
        .complains_of(&["bench.toml:1", "did you mean `whole`?"]);
}

#[test]
fn the_reference_is_its_arms_first_combination_that_can_run() {
    let project = Project::faulty()
        .edit("reference_skipped.toml", "[buffers]", "params.lanes = [128, 8]\n[buffers]")
        .edit("reference_skipped.toml", "= 128 }", "= 'lanes' }");
    for arms in ["", "--arms five"] {
        let record = project
            .run(&format!("bench reference_skipped.toml {arms} --json"))
            .exits(1)
            .json();
        assert_eq!(each(&record, "arm"), ["double:lanes=8", "five"]);
        assert_eq!(each(&record, "checked_against"), ["null", "double:lanes=8"]);
    }
}

#[test]
fn an_arm_that_works_only_on_fresh_scratch_is_wrong() {
    let record = Project::faulty().run("bench first_run_only.toml --json").exits(1).json();
    assert_eq!(
        (each(&record, "verdict"), timed(&record)),
        (vec!["reference".into(), "wrong".into()], vec![true, false])
    );
    assert_says(&record["results"][1]["failure"], &["what its earlier runs left"]);
}

#[test]
fn an_arm_that_tires_while_it_is_timed_loses_its_time() {
    let tiring = format!("{COUNTING} if (runs < 10) {DOUBLE}");
    let project = Project::of_arms(&[("steady", DOUBLE), ("tiring", &tiring)]);
    project.run("verify bench.toml").exits(0);
    let record = project.run("bench bench.toml --iterations 20 --json").exits(1).json();
    assert_eq!(timed(&record), [true, false]);
    assert_says(&record["results"][1]["failure"], &["after timing", "never written"]);

    // As the reference, it takes with it those that it vouched for.
    let project = project.edit("bench.toml", "[buffers]", "reference = 'tiring'\n[buffers]");
    let record = project.run("bench bench.toml --iterations 20 --json").exits(1).json();
    assert_eq!((each(&record, "arm"), timed(&record)), (vec!["tiring".into()], vec![false]));
}

#[test]
fn an_output_that_depends_on_the_poison_read_what_nobody_wrote() {
    // Both are right under the first poison, and the second under any but zero.
    for body in
        ["o[i] = a[i] * 2 + (s[i] >> 31 ^ 1); s[i] = ~0;", "o[i] = a[i] * 2 * min(s[i], 1); s[i] = 1;"]
    {
        for arms in [&[("right", DOUBLE), ("reader", body)][..], &[("reader", body)]] {
            let record = Project::of_arms(arms).run("verify bench.toml --json").exits(1).json();
            assert_says(&record["results"][arms.len() - 1]["failure"], &["memory that nobody wrote"]);
        }
    }
}

/// A lost update needs two cores to collide, which a busy machine may not let happen in every run.
#[test]
fn a_lost_update_is_caught() {
    let record = Project::faulty().run("bench race.toml --json").exits(1).json();
    assert_eq!(timed(&record), [true, false]);
    assert_says(&record["results"][1]["failure"], &["a race on `o` at count_racy.comp:7"]);
}

#[test]
fn an_output_that_changes_from_run_to_run_has_a_race_unless_it_is_a_lone_arms_floats() {
    // The clock stands for the order of threads. As floats, these are all between 1 and 2.
    let body = "o[i] = 0x3F800000 | clock2x32ARB().x & 0x7FFFFF;";
    let project = Project::of_arms(&[("varying", body), ("other", "o[i] = 0x3F800000;")]).edit(
        "varying.comp",
        "GL_KHR_shader_subgroup_basic",
        "GL_ARB_shader_clock",
    );
    let lone = "verify bench.toml --arms varying --json";
    assert_says(&project.run(lone).exits(1).json()["results"][0]["failure"], &["so it has a race"]);

    let project = project.edit("bench.toml", r#"o = { type = "u32""#, r#"o = { type = "f32""#);
    let record = project.run(lone).exits(0).json();
    assert_eq!(each(&record, "verdict"), ["unchecked"]);
    assert_says(&record["warnings"], &["arm varying", "floats vary from run to run"]);
    let record = project.run("verify bench.toml --json").exits(1).json();
    assert_says(&record["results"][0]["failure"], &["has a race", "tolerance"]);

    let project = project.edit("bench.toml", "output = true", "output = true, tolerance = 1");
    assert_eq!(project.run("verify bench.toml --json").exits(0).json()["warnings"], json!([]));
}

#[test]
fn a_lone_arm_that_is_mostly_not_finite_is_warned_of() {
    let project = Project::of_arms(&[("infinite", "o[i] = i < 200 ? 0x7F800000 : a[i];")]).edit(
        "bench.toml",
        r#"o = { type = "u32""#,
        r#"o = { type = "f32""#,
    );
    let record = project.run("verify bench.toml --json").exits(0).json();
    assert_says(&record["warnings"], &["arm infinite", "NaN or infinite"]);
}

#[test]
fn a_write_past_the_end_is_named_with_its_index_and_can_be_accepted() {
    let project = Project::faulty();
    let record = project.run("bench past_the_end.toml --sanitize --json").exits(1).json();
    assert_eq!((timed(&record), &record["conditions"]["sanitized"]), (vec![true, false], &json!(true)));
    assert_says(
        &record["results"][1]["hazards"][0]["label"],
        &["writes `o[", "the length is 256", "255 others"],
    );

    let project =
        project.edit("past_the_end.toml", "name = \"past_the_end\"", "name = 'p'\naccept = ['bounds']");
    assert_eq!(timed(&project.run("bench past_the_end.toml --json").exits(0).json()), [true, true]);
}

#[test]
fn a_workgroup_size_that_is_set_by_name_counts() {
    let record = Project::faulty().run("verify numgroups.toml --json").exits(0).json();
    assert_eq!([each(&record, "arm"), each(&record, "verdict")], [["x:bs=64", "x:bs=256"], ["verified"; 2]]);
    assert_says(&record["skipped"], &["x:bs=2048", "2048 threads in a workgroup"]);
}

#[test]
fn records_that_nearly_tie_may_come_in_either_order() {
    let project = Project::faulty();
    let record = project.run("verify order_tol.toml --json").exits(0).json();
    assert_eq!(each(&record, "verdict"), ["reference", "verified"]);
    project
        .edit("order_tol.toml", "0x40e00000u", "0x40a00000u")
        .run("verify order_tol.toml")
        .exits(1);
}

#[test]
fn an_arm_gains_nothing_from_what_another_left_in_their_buffers() {
    let idle = "if (a[i] == 0) o[i] = 0;";
    let project = Project::of_arms(&[("right", DOUBLE), ("idle", idle), ("again", DOUBLE)]);
    let record = project.run("bench bench.toml --json").exits(1).json();
    assert_eq!(each(&record, "verdict"), ["reference", "wrong", "verified"]);

    // Nor does it lose by one that writes over their input.
    let project =
        Project::of_arms(&[("right", DOUBLE), ("messy", "o[i] = a[i] * 2; a[i] = 0;"), ("again", DOUBLE)])
            .edit("messy.comp", "readonly ", "");
    let record = project.run("bench bench.toml --json").exits(0).json();
    assert_eq!(timed(&record), [true; 3]);
}

#[test]
fn identical_arms_have_one_hash_and_an_interval_each() {
    let project = Project::faulty();
    let record = project.run("bench identical.toml -p n=65536 --json").exits(0).json();
    assert_eq!(timed(&record), [true; 8]);
    assert!((1..8).all(|arm| record["results"][arm]["ratio"]["interval"].is_array()));
    let hash =
        |record: &Value, row: usize| record["pipelines"][row]["module_hash"].as_str().unwrap().to_owned();
    assert!((1..8).all(|row| hash(&record, row) == hash(&record, 0)));

    let other = project
        .edit("identical.comp", "2.0", "3.0")
        .run("verify identical.toml -p n=1024 --json")
        .exits(0)
        .json();
    assert_ne!(hash(&other, 0), hash(&record, 0));
}

#[test]
fn full_subgroups_are_asked_for_where_they_are_used_and_fit() {
    let lanes = "o[i] = a[i] * 2 * min(gl_SubgroupSize, 1);";
    let project = Project::of_arms(&[
        ("plain", DOUBLE),
        ("lanes", lanes),
        ("narrow", lanes),
        ("asks", DOUBLE),
        ("unfit", lanes),
    ])
    .edit("narrow.comp", "= 64", "= 4")
    .edit("unfit.comp", "= 64", "= 2")
    .edit("bench.toml", "'asks.comp'", "'asks.comp', full_subgroups = true")
    .edit("bench.toml", "'unfit.comp'", "'unfit.comp', full_subgroups = true");
    let record = project.run("verify bench.toml --json").exits(0).json();
    let asked = record["pipelines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["full_subgroups"] == true);
    assert_eq!(asked.into_iter().collect::<Vec<_>>(), [false, true, false, true]);
    assert_says(&record["skipped"], &["unfit", "asks for full subgroups", "2 wide"]);
}

#[test]
fn a_queue_that_the_device_lacks_is_refused() {
    let project = Project::of_arms(&[("right", DOUBLE)]);
    assert_eq!(project.run("verify bench.toml --json").exits(0).json()["device"]["queue"], "graphics");
    project
        .run("verify bench.toml --queue compute")
        .exits(2)
        .complains_of(&["--queue"]);
}
