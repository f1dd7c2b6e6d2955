//! Chooses the remedies that helped, and writes them as a unified diff of the author's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::builds::{CompiledKernel, KernelBuilds};
use super::config::{BuildConfig, SourceChange};
use super::remedies::{Rewrite, WgslProgram};
use crate::measure::ties::is_decisive;
use crate::paths::{absolute, common_folder};
use crate::results::{Build, LoweredKernel, Patch, PatchBasis};
use crate::saving::{Inputs, OutputKind};
use crate::shader::Compiler;
use crate::shader::compile::TEXT_LIMIT;
use crate::{Error, Result, files};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The kind of file that `--patch` writes, and so the only kind that it may replace.
pub const PATCH_FILE: OutputKind = OutputKind { name: "a patch from vkarms", recognises: is_our_patch };

/// Whether a file looks like a patch from vkarms. Such a patch starts with the first file's two names, whereas one from
/// git has a line before those.
fn is_our_patch(bytes: &[u8]) -> bool {
    let text = files::decode(bytes);
    // A name may be quoted, as in `--- "a/…"`.
    let mut lines = text.lines().map(|line| line.replacen('"', "", 1));
    ["--- a/", "+++ b/", "@@ "]
        .iter()
        .all(|start| lines.next().is_some_and(|line| line.starts_with(start)))
}

/// Chooses the edits for the patch, and returns them with the record of the choice. `is_gpu` says whether the builds'
/// times, if they have any, come from a GPU.
///
/// Two remedies may fit one loop, even in two kernels, which can share files. The loop then gets the remedy that helped
/// some kernel most.
pub fn choose(kernels: &[KernelBuilds], is_gpu: bool) -> (Rewrite, Patch) {
    let basis = best_basis(kernels, is_gpu);
    let mut helpful: Vec<(f64, &CompiledKernel)> =
        kernels.iter().flat_map(|kernel| helpful_remedies(kernel, basis)).collect();
    helpful.sort_by(|(left_cost, _), (right_cost, _)| left_cost.total_cmp(right_cost));

    let mut rewrite = Rewrite::default();
    let mut remedies = IndexSet::new();
    for (_, build) in helpful {
        let Some(remedy) = &build.record.remedy else { continue };
        let has_added_edits = rewrite.merge(&build.rewrite);
        if has_added_edits {
            remedies.insert(remedy.name.clone());
        }
    }
    (rewrite, Patch { basis, remedies: remedies.into_iter().collect(), ..Patch::default() })
}

/// The best measure of a remedy that the run has: time on a GPU, or else code size, or else SPIR-V instructions.
fn best_basis(kernels: &[KernelBuilds], is_gpu: bool) -> PatchBasis {
    let builds = || kernels.iter().flat_map(|kernel| &kernel.builds).map(|build| &build.record);
    if is_gpu && builds().any(|build| build.to_default.is_some()) {
        PatchBasis::Time
    } else if builds().any(|build| code_bytes(build).is_some()) {
        PatchBasis::CodeSize
    } else {
        PatchBasis::Instructions
    }
}

/// The builds of a kernel whose remedy helped, each with its cost as a multiple of the plain build's.
fn helpful_remedies(kernel: &KernelBuilds, basis: PatchBasis) -> Vec<(f64, &CompiledKernel)> {
    let Some(plain) = kernel.build(BuildConfig::plain(Compiler::Tint)) else { return Vec::new() };
    let builds = kernel.builds.iter().map(|build| build.record.clone()).collect();
    let lowered = LoweredKernel { builds, ..LoweredKernel::default() };

    let mut helpful = Vec::new();
    for build in &kernel.builds {
        if !matches!(build.config.change, Some(SourceChange::Remedy(_))) {
            continue;
        }
        // Code that is smaller because the driver has stopped unrolling a loop is no gain.
        if basis == PatchBasis::CodeSize && lowered.stops_unrolling_anywhere(&build.record) {
            continue;
        }
        let removes_a_guard = guard_count(&build.record) < guard_count(&plain.record);
        if let Some(cost) = relative_cost(basis, &build.record, &plain.record)
            && cost < 1.0
            && removes_a_guard
            && !build.record.is_wrong()
        {
            helpful.push((cost, build));
        }
    }
    helpful
}

/// A build's cost as a multiple of the plain build's. Returns `None` if that is unknown, or if their times tie.
fn relative_cost(basis: PatchBasis, build: &Build, plain: &Build) -> Option<f64> {
    Some(match basis {
        PatchBasis::Time => build.to_default.as_ref().filter(|ratio| is_decisive(ratio))?.value,
        PatchBasis::CodeSize => code_bytes(build)? as f64 / code_bytes(plain)? as f64,
        PatchBasis::Instructions => build.counts.instructions as f64 / plain.counts.instructions as f64,
    })
}

/// The guards of the kinds that a remedy can remove.
fn guard_count(build: &Build) -> u64 {
    build.counts.loop_guards + build.counts.clamps
}

/// The size of a build's machine code, summed over the targets that report one.
fn code_bytes(build: &Build) -> Option<u64> {
    build
        .pipelines
        .iter()
        .filter_map(|row| row.code_bytes)
        .reduce(u64::saturating_add)
}

/// The whole contents of a file, before and after the patch.
struct ChangedFile {
    old: String,
    new: String,
}

/// Writes the diff to `path`, and notes in `patch` which files it changes and how to apply it.
///
/// With no edits the file is written empty, so that an older patch does not stay there.
pub fn write(path: &Path, rewrite: &Rewrite, kernels: &[KernelBuilds], patch: &mut Patch) -> Result<()> {
    let (changed, sources) = apply_to_sources(rewrite, kernels)?;
    PATCH_FILE.check(path, &Inputs::new(sources))?;

    // The diff names its files from the working folder, unless some of them lie outside it.
    let working_folder = Path::new(".").canonicalize().map_err(Error::io(Path::new(".")))?;
    let changed_paths: Vec<PathBuf> = changed.keys().cloned().collect();
    let applies_here = changed_paths.iter().all(|file| file.starts_with(&working_folder));
    let base = if applies_here { working_folder } else { common_folder(&changed_paths) };

    let mut diff = String::new();
    let mut names = Vec::new();
    for (file, contents) in &changed {
        let relative_path = file.strip_prefix(&base).unwrap_or(file);
        let components: Vec<_> = relative_path.iter().map(|component| component.to_string_lossy()).collect();
        let name = components.join("/");
        diff += &unified_diff(&name, contents);
        names.push(name);
    }
    PATCH_FILE.write(path, diff)?;

    let quote = |path: &Path| files::quote(&path.to_string_lossy());
    patch.path = Some(path.display().to_string());
    patch.files = names;
    patch.command = if changed.is_empty() {
        None
    } else if applies_here {
        Some(format!("patch -p1 -i {}", quote(path)))
    } else {
        Some(format!("patch -p1 -d {} -i {}", quote(&base), quote(&absolute(path))))
    };
    Ok(())
}

/// Makes the edits in memory. Returns the files that change, by their absolute paths, and the paths of all the kernels'
/// source files.
fn apply_to_sources(
    rewrite: &Rewrite,
    kernels: &[KernelBuilds],
) -> Result<(BTreeMap<PathBuf, ChangedFile>, Vec<PathBuf>)> {
    let mut changed = BTreeMap::new();
    let mut sources = Vec::new();
    for KernelBuilds { kernel, .. } in kernels {
        let is_built_in = kernel.recipe.kernel.source().is_none();
        for file in WgslProgram::read(|edit| kernel.expand(edit), &[])?.files {
            sources.push(file.path.clone());
            let edited = rewrite.apply(&file.path, &file.written);
            if edited == file.written {
                continue;
            }

            // A built-in kernel's file is not on the disk, and is known by its path in a checkout. The path of a user's
            // file is resolved, since `git apply` follows no symbolic link.
            let (path, prefix) = if is_built_in {
                (absolute(&file.path), "")
            } else {
                let real_path = file.path.canonicalize().map_err(Error::io(&file.path))?;
                (real_path, byte_order_mark_of(&file.path, &file.written)?)
            };
            changed.insert(
                path,
                ChangedFile { old: format!("{prefix}{}", file.written), new: format!("{prefix}{edited}") },
            );
        }
    }
    Ok((changed, sources))
}

/// The byte order mark that a file has before its decoded `text`, or "" if it has none.
///
/// Fails if the file is not UTF-8. A diff must match the file's bytes, so no diff of the decoded text would apply.
fn byte_order_mark_of(path: &Path, text: &str) -> Result<&'static str> {
    let bytes = files::read(path, TEXT_LIMIT)?;
    for mark in ["", BYTE_ORDER_MARK] {
        if bytes.strip_prefix(mark.as_bytes()) == Some(text.as_bytes()) {
            return Ok(mark);
        }
    }
    Err(Error::Input("it is not UTF-8, so no patch would apply to it; save it as UTF-8".into())
        .about(path.display()))
}

/// The part of the diff for the file with this name.
fn unified_diff(name: &str, contents: &ChangedFile) -> String {
    let old_lines: Vec<&str> = contents.old.split_inclusive('\n').collect();
    let new_lines: Vec<&str> = contents.new.split_inclusive('\n').collect();
    similar::TextDiff::configure()
        .newline_terminated(true)
        .diff_slices(&old_lines, &new_lines)
        .unified_diff()
        .header(&name_in_header(&format!("a/{name}")), &name_in_header(&format!("b/{name}")))
        .to_string()
}

/// A file's name as `patch` and `git apply` expect it in a diff's header. A name with special characters is quoted,
/// with those characters in octal. A name with spaces ends with a tab.
fn name_in_header(name: &str) -> String {
    let needs_escape =
        |character: char| character.is_ascii_control() || character == '"' || character == '\\';
    if name.contains(needs_escape) {
        let mut escaped = String::new();
        for character in name.chars() {
            if needs_escape(character) {
                escaped += &format!("\\{:03o}", character as u32);
            } else {
                escaped.push(character);
            }
        }
        format!("\"{escaped}\"")
    } else if name.contains(' ') {
        format!("{name}\t")
    } else {
        name.into()
    }
}
