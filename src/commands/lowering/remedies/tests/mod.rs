//! Tests of which loops and functions each remedy fits, and of the text that it writes.

mod meaning;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::results::{Guard, GuardKind, Place};
use crate::shader::compile::{SourceEditor, Wgsl, preprocess};

const ROOT: &str = "a.wgsl";
const MAIN: &str = "@compute @workgroup_size(8, N) fn main(@builtin(local_invocation_index) t: u32)";

/// Applies a remedy to a program of several files, each a name and a text, of which [`ROOT`] imports the others.
/// Returns the new text of the last file, or `None` if that has not changed.
///
/// Every line of the last file is taken to have a loop guard, and a clamp in the function `f`.
fn apply_to_files(remedy_name: &str, files: &[(&str, &str)]) -> Option<String> {
    let read = |name: &str, edit: SourceEditor| {
        let (path, text) = files.iter().find(|(path, _)| *path == name).unwrap();
        (PathBuf::from(path), edit(Path::new(path), (*text).into()))
    };
    let expand = |edit: SourceEditor| {
        let (root_path, root_text) = read(ROOT, edit);
        preprocess(&root_path, &root_text, &BTreeMap::new(), &|name, _| Ok(read(name, edit)))
    };

    let (path, text) = files[files.len() - 1];
    let mut guards = Vec::new();
    for line in 1..=text.lines().count() as u32 {
        for kind in [GuardKind::Loop, GuardKind::Clamp] {
            let place = Place { file: Some(path.into()), line: Some(line), function: Some("f".into()) };
            guards.push(Guard { kind, place, count: 1, executions: None, source: None });
        }
    }

    let remedy = REMEDIES.iter().find(|remedy| remedy.name == remedy_name).unwrap();
    let program = WgslProgram::read(expand, &guards).ok()?;
    let new_text = (remedy.rewrite)(&program).apply(Path::new(path), text);
    (new_text != text).then_some(new_text)
}

/// Applies a remedy to a program of one file.
fn apply(remedy_name: &str, text: &str) -> Option<String> {
    apply_to_files(remedy_name, &[(ROOT, text)])
}

/// Applies a remedy to the statements of a function that has the `u32` parameter `a` and the variable `n`, and returns
/// the new statements. `globals` are declared before the function, along with a few helpers.
fn apply_to_body(remedy_name: &str, globals: &str, body: &str) -> Option<String> {
    let helpers =
        "fn h(x: u32) {} fn some() -> u32 { return 1; } fn reset(p: ptr<function, u32>) { *p = 0; }";
    let head = format!("{globals}\n{helpers}\nfn f(a: u32, given: u32) {{ var n = given; ");
    let text = format!("{head}{body} }}");

    // No loop is changed in WGSL that does not compile, so a mistake in a test's input would look like a refusal.
    let expanded = preprocess(Path::new(ROOT), &text, &BTreeMap::new(), &|_, _| unreachable!()).unwrap();
    Wgsl::parse(&expanded).map(drop).unwrap();

    let new_text = apply(remedy_name, &text)?;
    Some(new_text.strip_prefix(&head)?.strip_suffix(" }")?.into())
}

#[test]
fn comments_definitions_and_layout_are_kept() {
    let old = "#define STEP 4 * 2\nfn f(n: u32) {\n\t// Before.\n\tfor (var i = 0u; /* why */ i < n; i += STEP) { // Beside.\n\
               #ifdef A\n\t\tg(i);\n#endif\n\t\t_ = i;\n\t}\n}\n";
    let new = "#define STEP 4 * 2\nfn f(n: u32) {\n\t// Before.\n\t/* why */\n\tvar next_i = 0u;\n\
               \tconst_assert countOneBits((STEP)) == 1 && (STEP) > 0;\n\
               \tfor (var left = select(0, (n - next_i - 1) / (STEP) + 1, next_i < n); left > 0u; left--) { // Beside.\n\
               \t\tlet i = next_i;\n\t\tnext_i += STEP;\n#ifdef A\n\t\tg(i);\n#endif\n\t\t_ = i;\n\t}\n}\n";
    assert_eq!(apply("count-down", old).unwrap(), new);
    assert_eq!(apply("count-down", &old.replace('\n', "\r\n")).unwrap(), new.replace('\n', "\r\n"));
    assert_eq!(apply("count-down", &old.replace("4 * 2", "4 * 3")), None);
}

#[test]
fn an_index_from_outside_is_stepped_last() {
    let wanted = "var i = a; for (var left = max(n, i) - i; left > 0u; left--) { h(i); i++; }";
    assert_eq!(apply_to_body("count-down", "", "var i = a; for (; i < n; i++) { h(i); }").unwrap(), wanted);
    assert_eq!(
        apply_to_body("count-down", "", "var i = a; for (; i < n; i++) { if i == 2 { continue; } }"),
        None
    );
}

#[test]
fn new_names_hide_nothing_and_use_nothing_hidden() {
    let one_loop = "for (var i = a; i < n; i++) { h(left); }";
    let twice =
        apply_to_body("count-down", "const left = 1; const next_i = 2;", &one_loop.repeat(2)).unwrap();
    assert!(
        ["var next_i_ =", "var next_i_2 =", "var left_ =", "h(left)"]
            .iter()
            .all(|fragment| twice.contains(fragment)),
        "{twice}"
    );
    let own_max = "const left = 1; fn max(a: u32, b: u32) -> u32 { return a; }";
    assert_eq!(apply_to_body("count-down", own_max, one_loop), None);
    assert!(apply_to_body("count-down", "const left = 1; struct Box { max: u32 }", one_loop).is_some());
}

#[test]
fn trips_are_counted_only_where_the_body_cannot_change_them() {
    let counted = |globals, before: &str, bound: &str, body: &str| {
        apply_to_body(
            "count-down",
            globals,
            &format!("{before} for (var i = a; i < {bound}; i++) {{ {body} }}"),
        )
        .is_some()
    };
    let private = "var<private> m: u32; fn g() { m = 0; }";
    let storage = "@group(0) @binding(0) var<storage, read_write,> data: array<u32>;";
    assert!(counted("", "", "min(n, 4u)", "h(i);") && counted(private, "", "m", "n += i;"));
    assert!(counted(storage, "", "arrayLength(&data)", "data[i] = 0;"));
    for body in [
        "n -= 1;",
        "h(0); i += 2;",
        "reset(&n);",
        "reset(&(n));",
        "*&n = 0;",
        "(n) = 0;",
        "if a == 2 { n = 0; }",
        "\n#ifdef A\nn = 0;\n#endif\n",
        "for (n = 0; a < 1;) {}",
    ] {
        assert!(!counted("", "", "n", body), "{body}");
    }
    for bound in ["n && a == 1", "some()", "n - i"] {
        assert!(!counted("", "", bound, "h(0);"), "{bound}");
    }
    assert!(!counted(private, "", "m", "g();") && !counted(storage, "", "data[0]", "storageBarrier();"));
    assert!(!counted(
        "var<workgroup> m: u32; var<workgroup> k: u32;",
        "",
        "m",
        "_ = workgroupUniformLoad(&k);"
    ));
    assert!(
        !counted("", "let p = &n;", "n", "*p = 0;")
            && !counted("", "let p = (&n); let q = p;", "*q", "n = 0;")
    );
    assert!(!counted("#define LIMIT n", "", "LIMIT", "n = 0;"));
    assert_eq!(
        apply_to_body("count-down", "", "let y = f32(n); for (var x = y / 3; x < y; x += 1) { }"),
        None
    );
}

#[test]
fn a_loop_whose_index_could_wrap_and_still_end_is_left() {
    let counted = |head: &str, body: &str| {
        apply_to_body(
            "count-down",
            "const EIGHT = 2 * 4; override OWN = 8u;",
            &format!("for ({head}) {{ {body} }}"),
        )
        .is_some()
    };
    let leaves = "if i == 5 { break; }";
    for head in ["var i = a; i < n; i += EIGHT", "var i = a; i <= n; i++", "var i = 2u; i < n; i *= 2"] {
        assert!(counted(head, "") && !counted(head, leaves), "{head}");
    }
    assert!(counted("var i = a; i < n; i++", leaves));
    for step in ["i += 3", "i += a", "i += OWN", "i *= 2"] {
        assert!(!counted(&format!("var i = a; i < n; {step}"), ""), "{step}");
    }
}

#[test]
fn a_bound_that_changes_gets_a_second_exit() {
    for (old, new) in [
        (
            "for (var i = a; i < n; i += 1u) { n--; }",
            "for (var i = a; i < 0xffffffffu; i++) { if !(i < n) { break; } n--; }",
        ),
        (
            "for (var i = -4; i < i32(a) && n > 0; i++) { n--; }",
            "for (var i = -4; i < 0x7fffffffi; i++) { if !(i < i32(a) && n > 0) { break; } n--; }",
        ),
    ] {
        assert_eq!(apply_to_body("constant-bounds", "", old).unwrap(), new);
    }
}

#[test]
fn loops_that_need_no_guard_or_may_pass_any_constant_are_left() {
    for body in [
        "for (var i = 0u; i < 2u * N; i++) { h(i); }",
        "for (var i = a; i <= n; i++) { h(i); }",
        "for (var i = a; i != n; i++) { h(i); }",
        "for (var i = a; i < n || n == 1; i++) { h(i); }",
        "for (var i = a; i < some(); i++) { h(i); }",
        "for (var i = a; i < n; i += 2) { h(i); }",
        "while n > 0 { n--; }",
        "loop { if n == 0 { break; } n--; }",
        "for (var i = a; i <\n#ifdef A\na\n#else\nn\n#endif\n; i++) { }",
    ] {
        assert_eq!(apply_to_body("constant-bounds", "const N = 4;", body), None, "{body}");
    }
}

#[test]
fn a_parameter_is_bounded_only_if_it_is_always_the_thread() {
    let helper = "fn f(a: ptr<function, u32>, t: u32) { }";
    let wanted = "fn f(a: ptr<function, u32>, t_in: u32) { let t = min(t_in, u32(8) * u32(N) - 1); }";
    let bounded =
        |rest: &str| apply("bounded-thread", &format!("{helper} {rest}")).map(|new| new.replace(rest, ""));
    assert_eq!(
        bounded(&format!("fn e(t: u32) {{ f(p, t); }} {MAIN} {{ e(t); }}"))
            .unwrap()
            .trim(),
        wanted
    );
    for body in [
        "f(p, t + 64);",
        "f(p, t); e(99);",
        "{ let t = 99; f(p, t); }",
        "f(p, t);\n#ifdef A\nf(p, 99);\n#endif\n",
    ] {
        assert_eq!(bounded(&format!("fn e(t: u32) {{ f(p, t); }} {MAIN} {{ {body} }}")), None, "{body}");
    }
    assert_eq!(
        bounded(&format!("@fragment fn paint(@location(0) t: u32) {{ f(p, t); }} {MAIN} {{ f(p, t); }}")),
        None
    );
    assert_eq!(apply("bounded-thread", &format!("fn f(N: u32, t: u32) {{ }} {MAIN} {{ f(1, t); }}")), None);
    let root = format!("#import b\n{MAIN} {{ f(p, t); }}");
    assert_eq!(apply_to_files("bounded-thread", &[(ROOT, &root), ("b.wgsl", helper)]), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Default::default() })]
    #[test]
    fn no_remedy_loses_a_comment(
        parts in prop::collection::vec(r"( | /\*é\*/| //é\n|\n){0,2}", 9),
        remedy in 0..REMEDIES.len(),
    ) {
        let words = ["for", "(var i = t;", "i <", "n;", "i++", ")", "{", "_ = i;", "}"];
        let text: String = words.iter().zip(&parts).flat_map(|(word, gap)| [word, gap.as_str()]).collect();
        let old = format!("const N = 1; fn f(t: u32, n: u32) {{ {text} }} {MAIN} {{ f(t, 9); }}");
        let new = apply(REMEDIES[remedy].name, &old).unwrap();
        prop_assert_eq!(new.matches('é').count(), old.matches('é').count());
    }
}
