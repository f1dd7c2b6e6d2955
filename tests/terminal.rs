//! What a person reads: lines that fit, each error once, and the answer last.

mod common;

use common::{Expect, input, vkarms};

const SWEEP: &str = "tests/inputs/reading/sweep.toml";

/// Its standard output, after checking that neither stream has a wider line.
#[track_caller]
fn within(columns: usize, arguments: &str, code: i32) -> String {
    let finished = vkarms(arguments).env("COLUMNS", columns.to_string()).exits(code);
    for line in finished.stdout.lines().chain(finished.stderr.lines()) {
        assert!(line.chars().count() <= columns, "{arguments}:\n{line}");
    }
    finished.stdout
}

/// What follows the last table, on one line.
fn answer(stdout: &str) -> String {
    stdout.trim_end().rsplit("\n\n").next().unwrap().replace('\n', " ")
}

#[test]
fn every_command_fits_80_columns() {
    within(80, "devices", 0);
    within(80, "arms", 0);
    within(80, "bench lights --resolution 64x64 --lights 0,8 --arms A2,M1 --iterations 2 --steps", 0);
    within(80, "bench tests/inputs/verdicts/first_run_only.toml --iterations 2", 1);
    within(80, "stats tests/inputs/stats/engine tests/inputs/shaders --target vega10,navi21", 2);
    within(80, "cross docs/examples/histogram/bench.toml --param n=1024 --iterations 2", 0);
    within(80, "tune tests/inputs/tune/spin/bench.toml --iterations 6", 0);
    within(80, "explain lights/assign_private.fix sort/radix.blelloch lbvh/keys", 0);
    within(80, "lowering lights/assign_sorted --target gfx1036", 0);
}

#[test]
fn a_sweep_of_14_defines_fits_and_keeps_each() {
    let file = std::fs::read_to_string(input("reading/sweep.toml")).unwrap();
    let defines = file.split_once("[arm.pass.defines]").unwrap().1.lines();
    let defines: Vec<_> = defines.filter_map(|line| Some(line.split_once(" = ")?.0)).collect();
    assert_eq!(defines.len(), 14);
    for columns in [80, 100] {
        let printed = within(columns, &format!("stats {SWEEP} --target gfx1036"), 0);
        assert!(defines.iter().all(|name| printed.matches(name).count() == 1), "{printed}");
        assert!(printed.contains("Every row has ALIGNED_ACCESS=1"), "{printed}");
    }
    let wide = vkarms(&format!("stats {SWEEP} --target gfx1036 --wide"))
        .env("COLUMNS", "80")
        .exits(0)
        .stdout;
    let heading = wide.lines().find(|line| line.starts_with("shader")).unwrap();
    assert!(defines.iter().chain(&["compile ms"]).all(|name| heading.contains(name)), "{heading}");
    assert!(within(80, &format!("bench {SWEEP} --iterations 1"), 0).contains("GFLOP/s"));
}

#[test]
fn the_first_run_is_short_and_says_what_each_arm_is() {
    let printed = within(100, "bench --iterations 1", 0);
    assert!(printed.lines().count() <= 60 && printed.contains("vkarms init"), "{printed}");
    let arms = vkarms("arms --json").exits(0).json();
    let main: Vec<_> = arms["arms"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|arm| arm["set"] == "default")
        .collect();
    assert!(main.len() > 10);
    for arm in main {
        let [name, idea] = ["name", "summary"].map(|field| arm[field].as_str().unwrap());
        // Long names for comparisons may wrap the end of an idea.
        assert!(printed.lines().any(|line| line.starts_with(name) && line.contains(&idea[..20])), "{name}");
    }
}

#[test]
fn a_wrong_arm_leads_the_answer_and_a_case_without_parameters_has_no_place() {
    let printed = within(300, "verify tests/inputs/verdicts/first_run_only.toml", 1);
    assert!(printed.contains("first_run_only (shaderc) is wrong: o["), "{printed}");
    assert!(answer(&printed).starts_with("first_run_only is WRONG. 2 arms ran in 1 case"), "{printed}");
}

#[test]
fn errors_lead_the_answer_by_name() {
    let printed = within(300, "verify tests/inputs/verdicts/reference_skipped.toml", 2);
    assert!(answer(&printed).starts_with("five had an error. No arm finished"), "{printed}");

    let folder = tempfile::tempdir().unwrap();
    for (name, body) in [("good.comp", ""), ("broken.comp", "no_such_name;")] {
        let source = format!("#version 450\nlayout(local_size_x = 64) in;\nvoid main() {{ {body} }}\n");
        std::fs::write(folder.path().join(name), source).unwrap();
    }
    for command in ["stats", "explain"] {
        let arguments = format!("{command} good.comp broken.comp --target navi21");
        let printed = vkarms(&arguments).current_dir(&folder).exits(2).stdout;
        assert!(answer(&printed).starts_with("broken.comp had an error. "), "{printed}");
    }
}

#[test]
fn stats_names_the_worst_shader_and_what_limits_it() {
    let printed = within(100, "stats tests/inputs/shaders/private_list.comp sort/bitonic --target navi21", 0);
    assert!(answer(&printed).contains("private_list.comp (1024 B of scratch"), "{printed}");
}

#[test]
fn an_error_that_every_variant_shares_is_said_once() {
    let folder = tempfile::tempdir().unwrap();
    let file = std::fs::read_to_string(input("reading/sweep.toml")).unwrap();
    std::fs::write(folder.path().join("a.toml"), file.replace("../verdicts/identical", "broken")).unwrap();
    let broken = "#version 450\nlayout(local_size_x = 1) in;\nvoid main() { no_such_name; }\n";
    std::fs::write(folder.path().join("broken.comp"), broken).unwrap();
    for command in ["bench a.toml", "stats a.toml --target vega10,navi21"] {
        let finished = vkarms(command).current_dir(&folder).exits(2);
        let both = finished.stdout + &finished.stderr;
        assert_eq!(both.matches("undeclared identifier").count(), 1, "{both}");
    }
}

#[test]
fn steps_tell_apart_the_passes_of_one_file() {
    let record = vkarms("bench tests/inputs/reading/passes.toml --steps --iterations 1 --json")
        .exits(0)
        .json();
    let steps = record["results"][0]["steps"].as_array().unwrap().iter();
    let names = steps.map(|step| step["name"].as_str().unwrap().rsplit('/').next().unwrap());
    assert_eq!(
        names.into_iter().collect::<Vec<_>>(),
        [
            "histogram.wgsl in_global",
            "histogram.wgsl in_shared",
            "identical.comp AXIS=0",
            "identical.comp AXIS=1"
        ]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_sets_the_width_and_gets_colour_unless_told_not_to() {
    let on_terminal = |no_color: &str| {
        let mut script = std::process::Command::new("script");
        script.args([
            "--quiet",
            "--return",
            "--command",
            r#"stty rows 24 cols 60; "$VKARMS" arms"#,
            "/dev/null",
        ]);
        script.envs([("VKARMS", env!("CARGO_BIN_EXE_vkarms")), ("TERM", "xterm"), ("NO_COLOR", no_color)]);
        script.env("SHELL", "/bin/sh").env_remove("COLUMNS").exits(0).stdout
    };
    let plain = on_terminal("1");
    assert!(plain.contains("A0fix") && plain.lines().all(|line| line.len() <= 60 && !line.contains('\x1b')));
    assert!(on_terminal("").contains("\x1b["));
    assert!(!vkarms("arms").exits(0).stdout.contains('\x1b'));
}
