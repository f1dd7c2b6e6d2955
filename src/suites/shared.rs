//! Constants that are defined once, for the host and for the kernels in both GLSL and WGSL. A test writes them to
//! the suite's `constants.glsl` and `constants.wgsl`: after a change, run `UPDATE=1 tools/test --lib constants`.

/// Declares a suite's constants in Rust, with a test that the kernels' copies are current.
///
/// It takes the suite's name and then the constants. Each value must be an expression in all three languages, and
/// each doc comment is copied into the generated files.
macro_rules! shared_constants {
    ($suite:literal; $($(#[doc = $doc:literal])+ $name:ident: $type:ident = $value:expr;)*) => {
        $($(#[doc = $doc])+ pub const $name: $type = $value;)*

        #[test]
        fn both_languages_have_the_hosts_constants() {
            use $crate::suites::shared::{SharedConstant, assert_files_are_current};

            let constants = [$(SharedConstant {
                comment_lines: &[$($doc),+],
                name: stringify!($name),
                rust_type: stringify!($type),
                value: stringify!($value),
            }),*];
            assert_files_are_current($suite, &constants);
        }
    };
}
pub(super) use shared_constants;

/// The source text of one constant, as `shared_constants!` was given it.
#[cfg(test)]
pub struct SharedConstant {
    pub comment_lines: &'static [&'static str],
    pub name: &'static str,
    pub rust_type: &'static str,
    pub value: &'static str,
}

/// Asserts that a suite's `constants.glsl` and `constants.wgsl` declare exactly these constants.
#[cfg(test)]
pub fn assert_files_are_current(suite: &str, constants: &[SharedConstant]) {
    let mut glsl = String::new();
    let mut wgsl = String::new();
    for SharedConstant { comment_lines, name, rust_type, value } in constants {
        let comment: String = comment_lines.iter().map(|line| format!("//{line}\n")).collect();
        let is_float = rust_type.starts_with('f');
        let glsl_type = if is_float { "float" } else { "uint" };
        let wgsl_type = if is_float { "f32" } else { "u32" };
        glsl += &format!("{comment}const {glsl_type} {name} = {value};\n");
        wgsl += &format!("{comment}const {name}: {wgsl_type} = {value};\n");
    }

    let head = format!(
        "// The constants that the kernels share with the host. Generated from src/suites/{suite}/constants.rs.\n"
    );
    assert_file_holds(
        &format!("glsl/{suite}/constants.glsl"),
        &format!("{head}#ifndef CONSTANTS_GLSL\n#define CONSTANTS_GLSL\n\n{glsl}\n#endif\n"),
    );
    assert_file_holds(&format!("tools/webgpu/{suite}/constants.wgsl"), &format!("{head}\n{wgsl}"));
}

/// Asserts that a file of the repository holds `text`. If `UPDATE` is set, it writes the file first.
#[cfg(test)]
fn assert_file_holds(path: &str, text: &str) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    let committed = std::fs::read_to_string(path).unwrap();
    assert!(committed.lines().eq(text.lines()), "run UPDATE=1 tools/test --lib constants");
}
