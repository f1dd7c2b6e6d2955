//! Compiles the source that a module holds, to find out whether it can stand in for the module.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexSet;

use super::super::modules::CapturedShader;
use super::super::writing;
use crate::plan::reflection::{BlockLayout, Descriptor, Reflection, locations};
use crate::plan::{CompilerChoice, KernelSource, Language, ShaderFile, TargetEnv};
use crate::shader::compile::tokens;
use crate::shader::{Compile, CompileRequest, EmbeddedSource, Purpose, fingerprint};
use crate::words::listed;

/// A set and a binding number.
pub type Slot = [u32; 2];

/// Why a module's source cannot stand in for the module. The text completes "…, since".
#[derive(Debug, thiserror::Error)]
pub enum SourceObstacle {
    #[error("the source does not compile: {0}")]
    DoesNotCompile(String),
    #[error("the source tests {0}, and the module does not record the program's `defines`")]
    UnknownDefines(String),
    #[error("the module does not record the values of the source's overrides; give {0} in `constants`")]
    UnknownOverrides(String),
    #[error("the source has other {0} than the module, so the program compiled it with other options")]
    OtherInterface(&'static str),
    #[error("the source uses set {} binding {}, for which the module has no match", .0[0], .0[1])]
    UnmatchedBinding(Slot),
    #[error("the program renumbered the bindings, and the two stages now disagree on set {} binding {}", .0[0], .0[1])]
    ClashingBinding(Slot),
    #[error("the program's compiler negated the y of each position, which the source does not")]
    InvertedY,
}

/// A source that has the interface of its module.
#[derive(Default)]
pub struct SourceMatch {
    /// The module's slot for each slot of the source.
    pub slots: BTreeMap<Slot, Slot>,
    /// Why the source may still compute something else.
    pub obstacle: Option<SourceObstacle>,
}

/// Checks a stage's source, which has been written as `file`.
pub fn check(
    compiler: &mut dyn Compile,
    shader: &CapturedShader,
    source: &EmbeddedSource,
    file: ShaderFile,
) -> Result<SourceMatch, SourceObstacle> {
    let folder = format!("{}/", file.path.parent().unwrap_or(&file.path).display());
    let request = CompileRequest {
        kernel: KernelSource::File(file.clone()),
        constants: writing::named_constants(shader),
        purpose: Purpose::Interface,
        ..CompileRequest::default()
    };
    let compiled = compiler.module(&request).map_err(|error| {
        let message = error.to_string().replace(&folder, "");
        SourceObstacle::DoesNotCompile(message.lines().next().unwrap_or_default().into())
    })?;

    let mut obstacle = source.inverts_y.then_some(SourceObstacle::InvertedY);
    if source.language == Language::Wgsl {
        if !compiled.default_constants.is_empty() {
            obstacle = Some(SourceObstacle::UnknownOverrides(listed(compiled.default_constants.keys())));
        }
    } else if source.defines.is_none() {
        let open = open_macros(source);
        if !open.is_empty() && !gives_the_same_code(compiler, shader, file) {
            obstacle = Some(SourceObstacle::UnknownDefines(listed(open)));
        }
    }
    match compare_interfaces(&compiled.reflection, &shader.module.reflection) {
        Ok(slots) => Ok(SourceMatch { slots, obstacle }),
        // A missing value is the likely cause of the difference.
        Err(difference) => Err(obstacle.unwrap_or(difference)),
    }
}

/// The oldest version of Vulkan that takes a module's version of SPIR-V.
pub fn target_env(shader: &CapturedShader) -> Option<TargetEnv> {
    let (_, minor) = shader.module.reflection.version;
    TargetEnv::all().find(|target_env| target_env.spirv_minor() >= minor.into())
}

/// The macros that the source's conditions test, and that a flag of the compiler may have set.
///
/// A macro that the source itself defines is not among them, unless that definition is only a default.
fn open_macros(source: &EmbeddedSource) -> IndexSet<&str> {
    let mut tested = IndexSet::new();
    let mut settled = HashSet::from(["defined", "VULKAN"]);
    for text in source.texts.values() {
        let mut last_condition = Vec::new();
        for line in text.lines().filter(|line| line.trim_start().starts_with('#')) {
            match tokens(line).as_slice() {
                ["#", "if" | "ifdef" | "ifndef" | "elif", condition @ ..] => {
                    last_condition = condition.to_vec();
                    tested.extend(condition);
                }
                // An include guard is defined under its own test too, but has no value.
                ["#", "define", name, value @ ..] if value.is_empty() || !last_condition.contains(name) => {
                    settled.insert(*name);
                }
                _ => {}
            }
        }
    }
    tested.retain(|token: &&str| {
        let is_name = token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
        let is_built_in = token.starts_with("GL_") || token.starts_with("__");
        is_name && !is_built_in && !settled.contains(token)
    });
    tested
}

/// Whether the file compiles to the module's very code, with or without the optimiser.
fn gives_the_same_code(compiler: &mut dyn Compile, shader: &CapturedShader, file: ShaderFile) -> bool {
    let wanted = fingerprint(&shader.module.words).ok();
    [false, true].into_iter().any(|optimise| {
        let compiler_choice =
            CompilerChoice { compiler: None, target_env: target_env(shader), optimise: Some(optimise) };
        let kernel = KernelSource::File(ShaderFile { compiler_choice, ..file.clone() });
        // The module was compiled with debug information, which takes up ids.
        let request = CompileRequest { kernel, purpose: Purpose::Lines, ..CompileRequest::default() };
        compiler
            .module(&request)
            .is_ok_and(|module| fingerprint(&module.words).ok() == wanted)
    })
}

/// Fails unless a pass that suits the module also suits the source. Returns the module's slot for each of the source's.
fn compare_interfaces(
    source: &Reflection,
    module: &Reflection,
) -> Result<BTreeMap<Slot, Slot>, SourceObstacle> {
    let push_members = |reflection: &Reflection| {
        let members = reflection.push_constants.iter().flat_map(|block| &block.members);
        members
            .map(|member| (member.name.clone(), member.offset, member.components.clone()))
            .collect::<Vec<_>>()
    };
    let comparisons = [
        ("workgroups", source.workgroup_size == module.workgroup_size),
        ("push constants", push_members(source) == push_members(module)),
        ("inputs", locations(&source.inputs) == locations(&module.inputs)),
        ("outputs", locations(&source.outputs) == locations(&module.outputs)),
    ];
    if let Some((part, _)) = comparisons.into_iter().find(|(_, is_equal)| !is_equal) {
        return Err(SourceObstacle::OtherInterface(part));
    }

    let mut slots = BTreeMap::new();
    for wanted in source.used_descriptors() {
        let slot = wanted.set_and_binding();
        let found = counterpart(wanted, module).ok_or(SourceObstacle::UnmatchedBinding(slot))?;
        if wanted.block.as_ref().map(scalar_offsets) != found.block.as_ref().map(scalar_offsets) {
            return Err(SourceObstacle::OtherInterface("layouts of buffers"));
        }
        slots.insert(slot, found.set_and_binding());
    }
    if slots.len() < module.used_descriptors().len() {
        return Err(SourceObstacle::OtherInterface("bindings"));
    }
    Ok(slots)
}

/// The module's descriptor that stands for one of the source's. Names decide before numbers, since a program may
/// renumber the bindings as it compiles, as wgpu does.
fn counterpart<'a>(wanted: &Descriptor, module: &'a Reflection) -> Option<&'a Descriptor> {
    let is_alike =
        |other: &&Descriptor| other.used && other.kind == wanted.kind && other.count == wanted.count;
    let has_name = |other: &&Descriptor| other.name.is_some() && other.name == wanted.name;
    let has_slot = |other: &&Descriptor| other.set_and_binding() == wanted.set_and_binding();
    let alike = module.descriptors.iter().filter(is_alike);
    let candidates = alike.filter(|other| has_name(other) || has_slot(other));
    candidates.max_by_key(|other| (has_name(other), has_slot(other)))
}

/// The offset of each scalar in a block, counting the first element of each array of structs.
fn scalar_offsets(block: &BlockLayout) -> BTreeSet<u32> {
    let members = block.members.iter();
    members
        .flat_map(|member| {
            member
                .components
                .iter()
                .map(|component| member.offset.saturating_add(*component))
        })
        .collect()
}
