//! Joins a built-in kernel's source and its includes into one file, which a user can copy and edit.

use std::collections::HashSet;
use std::path::Path;

use super::builtin::EmbeddedGlsl;
use crate::node::RunnerFiles;
use crate::{Error, Result};

/// The text of `SUITE/FILE.comp` or `SUITE/FILE.wgsl`, with each included file in place of the first directive that
/// names it. Comments and conditions stay.
pub fn join_includes(name: &str) -> Result<String> {
    let mut out = String::new();
    append_file(name, &mut HashSet::new(), &mut out)?;
    Ok(out)
}

fn read_embedded(name: &str) -> Option<String> {
    let file = if name.ends_with(".wgsl") { RunnerFiles::get(name) } else { EmbeddedGlsl::get(name) };
    file.map(|file| String::from_utf8_lossy(&file.data).into_owned())
}

/// Appends a file to `out`, unless it is among those `seen`. Its include guard and `@variant` lines are left out.
fn append_file(name: &str, seen: &mut HashSet<String>, out: &mut String) -> Result<()> {
    if !seen.insert(name.into()) {
        return Ok(());
    }
    let text =
        read_embedded(name).ok_or_else(|| Error::Environment(format!("no built-in source `{name}`")))?;

    // The include guard of `scan.glsl` is `SCAN_GLSL`.
    let file_name = Path::new(name).file_name().unwrap_or_default().to_string_lossy();
    let guard = file_name.to_uppercase().replace('.', "_");
    let guard_test = format!("#ifndef {guard}");
    let guard_definition = format!("#define {guard}");
    let body = if text.contains(&guard_test) { text.trim_end().trim_end_matches("#endif") } else { &text };

    for line in body.lines() {
        let follows_blank_line = out.ends_with("\n\n");
        if let Some(quoted) = line.strip_prefix("#include ").or(line.strip_prefix("#import ")) {
            if !follows_blank_line {
                out.push('\n');
            }
            append_file(&resolve_include(quoted.trim_matches('"'), name), seen, out)?;
            continue;
        }

        let is_needless = line == guard_test
            || line == guard_definition
            || line.contains("GL_GOOGLE_include_directive")
            || line.starts_with("// @variant")
            || (line.is_empty() && follows_blank_line);
        if !is_needless {
            out.push_str(line);
            out.push('\n');
        }
    }
    Ok(())
}

/// The embedded name of an included file: beside `includer` if there is such a file, and else from the top folder.
fn resolve_include(included: &str, includer: &str) -> String {
    if let Some((folder, _)) = includer.rsplit_once('/') {
        let beside = format!("{folder}/{included}");
        if read_embedded(&beside).is_some() {
            return beside;
        }
    }
    included.into()
}
