//! A built-in kernel's source as one file.

use std::collections::HashSet;
use std::path::Path;

use super::builtin::EmbeddedGlsl;
use crate::node::RunnerFiles;
use crate::{Error, Result};

/// `SUITE/FILE.comp` or `SUITE/FILE.wgsl`, with each include in its first place. Comments and conditions stay.
pub fn joined(name: &str) -> Result<String> {
    let mut whole = String::new();
    append(name, &mut HashSet::new(), &mut whole)?;
    Ok(whole)
}

fn read(name: &str) -> Option<String> {
    let file = if name.ends_with(".wgsl") { RunnerFiles::get(name) } else { EmbeddedGlsl::get(name) };
    file.map(|file| String::from_utf8_lossy(&file.data).into_owned())
}

fn append(name: &str, seen: &mut HashSet<String>, whole: &mut String) -> Result<()> {
    if !seen.insert(name.into()) {
        return Ok(());
    }
    let text = read(name).ok_or_else(|| Error::Environment(format!("no built-in source `{name}`")))?;
    let guard = Path::new(name)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_uppercase()
        .replace('.', "_");
    let opening = format!("#ifndef {guard}");
    let definition = format!("#define {guard}");
    let body = if text.contains(&opening) { text.trim_end().trim_end_matches("#endif") } else { &text };
    for line in body.lines() {
        let is_needless = [&*opening, &*definition].contains(&line)
            || line.contains("GL_GOOGLE_include_directive")
            || line.starts_with("// @variant")
            || (line.is_empty() && whole.ends_with("\n\n"));
        match line
            .strip_prefix("#include ")
            .or(line.strip_prefix("#import "))
            .map(|rest| rest.trim_matches('"'))
        {
            Some(included) => {
                let beside = name.rsplit_once('/').map(|(folder, _)| format!("{folder}/{included}"));
                whole.extend((!whole.ends_with("\n\n")).then_some('\n'));
                append(
                    &beside.filter(|beside| read(beside).is_some()).unwrap_or(included.into()),
                    seen,
                    whole,
                )?;
            }
            None if is_needless => {}
            None => whole.extend([line, "\n"]),
        }
    }
    Ok(())
}
