//! Bad bench files exit 2 with the file, the line and the remedy, before anything runs.

use crate::Project;
use crate::common::Expect;

/// Makes each edit to a fresh copy of `folder`'s bench file, and expects that line and those words.
#[track_caller]
fn refuses(folder: &str, edits: &[(&str, &str, u32, &str)]) {
    for (from, to, line, words) in edits {
        let finished = Project::copy_of(folder)
            .edit("bench.toml", from, to)
            .run("bench bench.toml")
            .exits(2);
        finished.complains_of(&[&format!("bench.toml:{line}: "), words]);
        assert_eq!(finished.stdout, "");
    }
}

#[test]
fn mistakes_in_the_sample() {
    refuses(
        "tests/inputs/block_sum",
        &[
            ("output =", "ouptut =", 7, "unknown key `ouptut`; did you mean `output`?"),
            ("output =", "result =", 7, "unknown key `result`; use one of `type`,"),
            ("[[arm]]", "[arm]", 14, "write [[arm]]"),
            ("[params]", "[params", 2, "expected `]`"),
            (r#""values", "sums""#, r#""valuse", "sums""#, 12, "did you mean `values`?"),
            (r#", "sums"]"#, "]", 12, "`sums` (set 0 binding 1), which is not bound"),
            (r#"["values", "sums"]"#, r#"{ value = "values" }"#, 12, "no binding named `value`"),
            (r#"["values", "sums"]"#, r#"["values", "values"]"#, 11, "never writes the output `sums`"),
            (r#", fill = "random""#, "", 12, "which no earlier pass writes; give it a `fill`"),
            (r#""random""#, r#""randon""#, 6, "unknown fill `randon`"),
            (r#""random""#, "-1", 6, "u32 cannot hold -1"),
            (r#"fill = "random""#, r#"file = "none.npy""#, 6, "none.npy"),
            (r#"fill = "random""#, r#"fill = "random", range = [5, 5]"#, 6, "low < high"),
            ("1048576", "1000", 7, "3.90625, with n = 1000"),
            ("1048576", "1099511627776", 6, "this device binds at most"),
            (r#"threads = "n" "#, r#"threads = "n * n" "#, 16, "workgroups in x, but this device allows"),
            (r#", threads = "n" "#, "", 16, "exactly one of `threads`"),
            (r#"count = "n""#, r#"count = "m""#, 6, "`m` is not under [params]"),
            ("tree.comp", "three.comp", 16, "three.comp"),
            (r#"name = "tree""#, r#"name = "Serial""#, 15, "name of an earlier arm"),
        ],
    );
}

#[test]
fn mistakes_in_blocks_and_images() {
    refuses(
        "docs/examples/transpose",
        &[
            (r#"push = { n = "n" }, "#, "", 14, "member `n` of the `push` constants"),
            (r#"{ n = "n" }"#, r#"{ n = "-n" }"#, 14, "`n` is u32, which cannot hold -512"),
            (r#"{ n = "n" }"#, r#"{ n = [1, 2] }"#, 14, "1 components, not 2"),
        ],
    );
    refuses(
        "docs/examples/histogram",
        &[("count = 256", "count = 255", 15, "declared as 1024 bytes, but `bins` has only 1020")],
    );
    refuses(
        "docs/examples/blur",
        &[
            ("photo + smooth", "photo", 28, "use \"IMAGE + SAMPLER\""),
            ("rgba16float", "rgba32float", 22, "declared as rgba16f, but `rows` is rgba32float"),
            ("1024", "100000", 8, "on a side"),
        ],
    );
}

#[test]
fn mistakes_on_the_command_line() {
    let project = Project::sample();
    project
        .run("bench bench.toml --param m=1")
        .exits(2)
        .complains_of(&["has no parameter `m`", "`n`"]);
    project
        .run("bench bench.toml --param n=1k")
        .exits(2)
        .complains_of(&["\"1k\" is not a value like 65536"]);
    project.run("bench none.toml").exits(2).complains_of(&["none.toml"]);
}
