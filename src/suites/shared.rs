//! Constants that stand once, for the host and the kernels of both languages. A test writes them to the suite's
//! `constants.glsl` and `constants.wgsl`: after a change, run `UPDATE=1 tools/test --lib constants`.

/// Names the suite, and declares each in Rust. Its value must be an expression in all three languages.
macro_rules! shared {
    ($suite:literal; $($(#[doc = $doc:literal])+ $name:ident: $type:ident = $value:expr;)*) => {
        $($(#[doc = $doc])+ pub const $name: $type = $value;)*

        #[test]
        fn both_languages_have_the_hosts_constants() {
            $crate::suites::shared::assert_written(
                $suite,
                &[$((&[$($doc),+], [stringify!($name), stringify!($type), stringify!($value)])),*],
            );
        }
    };
}
pub(super) use shared;

/// Each constant is the lines of its comment, and then its name, type and value.
#[cfg(test)]
pub fn assert_written(suite: &str, constants: &[(&[&str], [&str; 3])]) {
    let mut glsl = String::new();
    let mut wgsl = String::new();
    for (comment, [name, kind, value]) in constants {
        let comment: String = comment.iter().map(|line| format!("//{line}\n")).collect();
        let [in_glsl, in_wgsl] = if kind.starts_with('f') { ["float", "f32"] } else { ["uint", "u32"] };
        glsl += &format!("{comment}const {in_glsl} {name} = {value};\n");
        wgsl += &format!("{comment}const {name}: {in_wgsl} = {value};\n");
    }
    let head = format!(
        "// The constants that the kernels share with the host. Generated from src/suites/{suite}/constants.rs.\n"
    );
    for (path, text) in [
        (
            format!("glsl/{suite}/constants.glsl"),
            format!("{head}#ifndef CONSTANTS_GLSL\n#define CONSTANTS_GLSL\n\n{glsl}\n#endif\n"),
        ),
        (format!("tools/webgpu/{suite}/constants.wgsl"), format!("{head}\n{wgsl}")),
    ] {
        let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        let committed = std::fs::read_to_string(path).unwrap();
        assert!(committed.lines().eq(text.lines()), "run UPDATE=1 tools/test --lib constants");
    }
}
