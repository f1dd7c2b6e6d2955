//! Chooses the remedies that helped, and writes them as a unified diff of the author's files.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexSet;

use super::builds::{BuildConfig, CompiledKernel, SourceChange};
use super::remedies::{Rewrite, WgslProgram};
use super::timing::KernelBuilds;
use crate::measure::ties::is_decisive;
use crate::paths::{absolute, common_folder};
use crate::results::{Build, LoweredKernel, Patch, PatchBasis};
use crate::saving::{Inputs, OutputKind};
use crate::shader::Compiler;
use crate::shader::compile::TEXT_LIMIT;
use crate::{Error, Result, files};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub const KIND: OutputKind = OutputKind { name: "a patch from vkarms", recognises: is_patch };

/// Ours start with the first file's two names, where one from git has a line before those.
fn is_patch(bytes: &[u8]) -> bool {
    let text = files::decode(bytes);
    let mut lines = text.lines().map(|line| line.replacen('"', "", 1));
    ["--- a/", "+++ b/", "@@ "]
        .iter()
        .all(|start| lines.next().is_some_and(|line| line.starts_with(start)))
}

/// The edits to make, with the record of how they were chosen. Kernels may share files, so where two remedies would
/// change one loop, it gets the one that helped some kernel most. `on_gpu` says whether any times are a GPU's.
pub fn choose(studied: &[KernelBuilds], on_gpu: bool) -> (Rewrite, Patch) {
    let builds = || studied.iter().flat_map(|kernel| &kernel.builds).map(|built| &built.record);
    let basis = if on_gpu && builds().any(|build| build.to_default.is_some()) {
        PatchBasis::Time
    } else if builds().any(|build| code_bytes(build).is_some()) {
        PatchBasis::CodeSize
    } else {
        PatchBasis::Instructions
    };
    let mut helped = Vec::new();
    for kernel in studied {
        let Some(plain) = kernel.build(BuildConfig::from(Compiler::Tint)) else { continue };
        let builds = kernel.builds.iter().map(|built| built.record.clone()).collect();
        let record = LoweredKernel { builds, ..LoweredKernel::default() };
        let only_looks_smaller =
            |build: &Build| basis == PatchBasis::CodeSize && record.stops_unrolling_anywhere(build);
        let remedied = kernel.builds.iter().filter(|built| {
            matches!(built.way.change, Some(SourceChange::Remedy(_))) && !only_looks_smaller(&built.record)
        });
        helped.extend(remedied.filter_map(|built| Some((gain(basis, &built.record, &plain.record)?, built))));
    }
    helped.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut rewrite = Rewrite::default();
    let mut remedies = IndexSet::new();
    for (_, CompiledKernel { rewrite: own, record, .. }) in helped {
        remedies.extend(
            record
                .remedy
                .iter()
                .filter(|_| rewrite.merge(own))
                .map(|remedy| remedy.name.clone()),
        );
    }
    (rewrite, Patch { basis, remedies: remedies.into_iter().collect(), ..Patch::default() })
}

fn code_bytes(build: &Build) -> Option<u64> {
    build
        .pipelines
        .iter()
        .filter_map(|row| row.code_bytes)
        .reduce(u64::saturating_add)
}

/// A remedy's cost as a multiple of the plain build's, if it is right, takes a guard away and is shown to cost less.
fn gain(basis: PatchBasis, build: &Build, plain: &Build) -> Option<f64> {
    let factor = match basis {
        PatchBasis::Time => build.to_default.as_ref().filter(|ratio| is_decisive(ratio))?.value,
        PatchBasis::CodeSize => code_bytes(build)? as f64 / code_bytes(plain)? as f64,
        PatchBasis::Instructions => build.counts.instructions as f64 / plain.counts.instructions as f64,
    };
    let guards = |build: &Build| build.counts.loop_guards + build.counts.clamps;
    (factor < 1.0 && guards(build) < guards(plain) && !build.is_wrong()).then_some(factor)
}

/// Writes the diff, and notes in `patch` where it applies. With no edits the file is empty, so that no older one stays.
pub fn write(path: &Path, rewrite: &Rewrite, studied: &[KernelBuilds], patch: &mut Patch) -> Result<()> {
    let mut changed = BTreeMap::new();
    let mut read = Vec::new();
    for kernel in studied {
        for file in WgslProgram::read(|edit| kernel.subject.wgsl(edit), &[])?.files {
            let edited = rewrite.apply(&file.path, &file.written);
            read.push(file.path.clone());
            if edited == file.written {
                continue;
            }
            // `git apply` follows no link. A built-in kernel's file is known by its path in a checkout.
            let (real, mark) = match kernel.subject.recipe.kernel.source() {
                Some(_) => (
                    file.path.canonicalize().map_err(Error::io(&file.path))?,
                    mark_of(&file.path, &file.written)?,
                ),
                None => (absolute(&file.path), ""),
            };
            changed.insert(real, [&file.written, &edited].map(|text| format!("{mark}{text}")));
        }
    }
    KIND.check(path, &Inputs::new(read))?;
    let here = Path::new(".").canonicalize().map_err(Error::io(Path::new(".")))?;
    let is_here = changed.keys().all(|file| file.starts_with(&here));
    let folder = if is_here { here } else { common_folder(&changed.keys().cloned().collect::<Vec<_>>()) };
    let mut diff = String::new();
    let mut names = Vec::new();
    for (file, [old, new]) in &changed {
        let parts: Vec<_> = file
            .strip_prefix(&folder)
            .unwrap_or(file)
            .iter()
            .map(|part| part.to_string_lossy())
            .collect();
        let name = names.push_mut(parts.join("/"));
        let [from, to] = ["a", "b"].map(|side| header(&format!("{side}/{name}")));
        let lines = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        diff += &similar::TextDiff::configure()
            .newline_terminated(true)
            .diff_slices(&lines[0], &lines[1])
            .unified_diff()
            .header(&from, &to)
            .to_string();
    }
    KIND.write(path, diff)?;
    (patch.path, patch.files) = (Some(path.display().to_string()), names);
    let quote = |path: &Path| files::quote(&path.to_string_lossy());
    patch.command = (!changed.is_empty()).then(|| match is_here {
        true => format!("patch -p1 -i {}", quote(path)),
        false => format!("patch -p1 -d {} -i {}", quote(&folder), quote(&absolute(path))),
    });
    Ok(())
}

/// What a file has before its text. A diff is of bytes, so a file in another encoding cannot have one.
fn mark_of(path: &Path, text: &str) -> Result<&'static str> {
    let bytes = files::read(path, TEXT_LIMIT)?;
    let found = ["", BYTE_ORDER_MARK]
        .into_iter()
        .find(|mark| bytes.strip_prefix(mark.as_bytes()) == Some(text.as_bytes()));
    found.ok_or_else(|| {
        Error::Input("it is not UTF-8, so no patch would apply to it; save it as UTF-8".into())
            .about(path.display())
    })
}

/// A file's name as `patch` and `git apply` read it.
fn header(name: &str) -> String {
    if name.contains(|c: char| c.is_ascii_control() || "\"\\".contains(c)) {
        let escape = |c: char| {
            if c.is_ascii_control() || "\"\\".contains(c) { format!("\\{:03o}", c as u32) } else { c.into() }
        };
        format!("\"{}\"", name.chars().map(escape).collect::<String>())
    } else if name.contains(' ') {
        format!("{name}\t")
    } else {
        name.into()
    }
}
