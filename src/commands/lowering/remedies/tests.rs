use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::results::{Guard, GuardKind, Place};
use crate::shader::compile::{Edit, preprocess};

const ROOT: &str = "a.wgsl";
const MAIN: &str = "@compute @workgroup_size(8, N) fn main(@builtin(local_invocation_index) t: u32)";

/// The last of `files` after a remedy, were every line guarded. The first imports the others by their names.
fn after_in(name: &str, files: &[(&str, &str)]) -> Option<String> {
    let read = |name: &str, edit: Edit| {
        let (path, text) = files.iter().find(|(path, _)| *path == name).unwrap();
        (PathBuf::from(path), edit(Path::new(path), (*text).into()))
    };
    let expand = |edit: Edit| {
        preprocess(Path::new(ROOT), &read(ROOT, edit).1, &BTreeMap::new(), &|name, _| Ok(read(name, edit)))
    };
    let (path, text) = files[files.len() - 1];
    let guard = |(line, kind)| {
        let place = Place { file: Some(path.into()), line: Some(line), function: Some("f".into()) };
        Guard { kind, place, count: 1, source: None }
    };
    let guards = Vec::from_iter(
        (1..40).flat_map(|line| [(line, GuardKind::Loop), (line, GuardKind::Clamp)]).map(guard),
    );
    let remedy = REMEDIES.iter().find(|remedy| remedy.name == name).unwrap();
    let rewrite = (remedy.rewrite)(&Program::read(expand, &guards).ok()?);
    Some(rewrite.apply(Path::new(path), text)).filter(|new| new != text)
}

fn after(name: &str, text: &str) -> Option<String> {
    after_in(name, &[(ROOT, text)])
}

/// The same for statements in a function, with other declarations before it.
fn within(name: &str, globals: &str, body: &str) -> Option<String> {
    let head = format!("{globals}\nfn f(a: u32, n: u32) {{ ");
    Some(after(name, &format!("{head}{body} }}"))?.strip_prefix(&head)?.strip_suffix(" }")?.into())
}

#[test]
fn comments_definitions_and_layout_are_kept() {
    let old = "#define STEP 4 + 4\nfn f(n: u32) {\n\t// Before.\n\tfor (var i = 0u; /* why */ i < n; i += STEP) { // Beside.\n\
               #ifdef A\n\t\tg(i);\n#endif\n\t\th(i);\n\t}\n}\n";
    let new = "#define STEP 4 + 4\nfn f(n: u32) {\n\t// Before.\n\t/* why */\n\tvar next_i = 0u;\n\
               \tfor (var left = select(0, (n - next_i - 1) / (STEP) + 1, next_i < n); left > 0; left--) { // Beside.\n\
               \t\tlet i = next_i;\n\t\tnext_i += STEP;\n#ifdef A\n\t\tg(i);\n#endif\n\t\th(i);\n\t}\n}\n";
    assert_eq!(after("count-down", old).unwrap(), new);
    assert_eq!(after("count-down", &old.replace('\n', "\r\n")).unwrap(), new.replace('\n', "\r\n"));
}

#[test]
fn an_index_from_outside_is_stepped_last() {
    let wanted = "for (var left = max(n, i) - i; left > 0; left--) { g(i); i++; }";
    assert_eq!(within("count-down", "", "for (; i < n; i++) { g(i); }").unwrap(), wanted);
    assert_eq!(within("count-down", "", "for (; i < n; i++) { if g(i) { continue; } }"), None);
}

#[test]
fn new_names_hide_nothing() {
    let twice = within(
        "count-down",
        "const left = 1; const next_i = 2;",
        &"for (var i = a; i < n; i++) { g(left); }".repeat(2),
    );
    let twice = twice.unwrap();
    assert!(
        ["var next_i_ =", "var next_i_2 =", "var left_ =", "g(left)"].iter().all(|it| twice.contains(it)),
        "{twice}"
    );
}

#[test]
fn trips_are_counted_only_where_the_body_cannot_change_them() {
    let counted = |globals, before: &str, bound: &str, body: &str| {
        within("count-down", globals, &format!("{before} for (var i = a; i < {bound}; i++) {{ {body} }}"))
            .is_some()
    };
    let (shared, storage) =
        ("var<private> m: u32; fn g() { m = 0; }", "var<storage, read_write> data: array<u32>;");
    assert!(counted("", "", "min(n, 4u)", "g(i);") && counted(shared, "", "m", "h(i);"));
    assert!(counted(storage, "", "arrayLength(&data)", "data[i] = 0;"));
    for body in [
        "n -= 1;",
        "g(); i += 2;",
        "g(&n);",
        "if g() { n = 0; }",
        "\n#ifdef A\nn = 0;\n#endif\n",
        "for (n = 0;;) {}",
    ] {
        assert!(!counted("", "", "n", body), "{body}");
    }
    for bound in ["n && g()", "g()", "atomicLoad(&n)", "n - i", "n == b"] {
        assert!(!counted("", "", bound, "h();"), "{bound}");
    }
    assert!(!counted(shared, "", "m", "g();") && !counted(storage, "", "data[0]", "storageBarrier();"));
    assert!(
        !counted("", "let p = &n;", "n", "*p = 0;") && !counted("#define LIMIT n", "", "LIMIT", "n = 0;")
    );
    assert_eq!(within("count-down", "", "for (var x = 0.0; x < y; x += 0.5) { }"), None);
}

#[test]
fn any_other_loop_gets_a_count_and_a_second_exit() {
    let counted = "for (var trip = 0u; trip < 0x7fffffff; trip++) {";
    for (old, new) in [
        (
            "for (var i = a; i < g(n); i += 1u) { g(i); }",
            "for (var i = a; i < 0x7fffffff; i++) { if !(i < g(n)) { break; } g(i); }",
        ),
        ("while m != 0 { g(); }", "COUNTED if !(m != 0) { break; } g(); }"),
        ("loop { g(); }", "COUNTED g(); }"),
        ("while true { g(); }", "COUNTED g(); }"),
        (
            "for (var i = a; i < n;) { i += g(); continue; }",
            "var i = a; COUNTED if !(i < n) { break; } i += g(); continue; }",
        ),
        (
            "for (var i = a; i < n; i += 64) { g(); }",
            "var i = a; COUNTED if !(i < n) { break; } g(); i += 64; }",
        ),
        (
            "for (var i = a; i < n; i += i) { continue; }",
            "var next_i = a; COUNTED let i = next_i; if !(i < n) { break; } next_i += next_i; continue; }",
        ),
    ] {
        assert_eq!(within("constant-bounds", "", old).unwrap(), new.replace("COUNTED", counted));
    }
}

#[test]
fn loops_that_need_no_guard_or_cannot_be_moved_are_left() {
    for body in [
        "for (var i = 0u; i < 2u * N; i++) { g(); }",
        "for (var i = 0u; i < n; i += g()) { continue; }",
        "loop { continuing { break if g(); } }",
        "@if(A) while n > 0 { }",
        "while\n#ifdef A\na\n#else\nn\n#endif\n> 0 { }",
    ] {
        assert_eq!(within("constant-bounds", "const N = 4;", body), None, "{body}");
    }
}

#[test]
fn a_parameter_is_bounded_only_if_it_is_always_the_thread() {
    let helper = "fn f(a: ptr<function, u32>, t: u32) { }";
    let wanted = "fn f(a: ptr<function, u32>, t_in: u32) { let t = min(t_in, u32(8) * u32(N) - 1); }";
    let bounded =
        |rest: &str| after("bounded-thread", &format!("{helper} {rest}")).map(|new| new.replace(rest, ""));
    assert_eq!(bounded(&format!("fn e(t: u32) {{ f(p, t); }} {MAIN} {{ e(t); }}")).unwrap().trim(), wanted);
    for body in ["f(p, t + 64);", "f(p, t); e(99);", "{ let t = 99; f(p, t); }"] {
        assert_eq!(bounded(&format!("fn e(t: u32) {{ f(p, t); }} {MAIN} {{ {body} }}")), None, "{body}");
    }
    let imported = |size| {
        let root = format!("#import b\n{} {{ f(p, t); }}", MAIN.replace("8, N", size));
        after_in("bounded-thread", &[(ROOT, &root), ("b.wgsl", helper)]).is_some()
    };
    assert!(imported("N") && !imported("64"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Default::default() })]
    #[test]
    fn no_remedy_loses_a_comment(
        text in r"(for \(var i = a;|for \(;| i < n;| i\+\+\)| i \*= 2\)|while n|loop| \{| \}| /\*é\*/| //é\n|\n|g\(\);){0,24}",
        remedy in 0..REMEDIES.len(),
    ) {
        let old = format!("fn f(t: u32) {{ {text} }} {MAIN} {{ f(t); }}");
        let new = after(REMEDIES[remedy].name, &old).unwrap_or(old.clone());
        prop_assert_eq!(new.matches('é').count(), old.matches('é').count());
    }
}
