//! Edits to a module that let a driver compile it. None of them changes its arithmetic.

use std::collections::{BTreeMap, HashSet};

use rspirv::spirv::{Decoration, ExecutionMode, Op};

use super::reflect;
use crate::Result;
use crate::plan::Module;

/// The extension for maximal reconvergence.
pub const RECONVERGENCE: &str = "SPV_KHR_maximal_reconvergence";
/// The extension that debug information needs to describe a type that points to itself.
pub const FORWARD_REFERENCES: &str = "SPV_KHR_relaxed_extended_instruction";

/// Moves each descriptor to a free binding if it shares its own with a descriptor of an incompatible type, as happens
/// with HLSL's `t0` and `u0` and with descriptor heaps. Returns whether any was moved.
pub fn separate_clashes(modules: &mut [Module]) -> Result<bool> {
    let descriptors = modules.iter().flat_map(|module| &module.reflection.descriptors);
    let mut highest_binding = descriptors.map(|descriptor| descriptor.binding).max().unwrap_or(0);
    let mut first_kinds = BTreeMap::new();
    let mut moved_any = false;
    for module in modules {
        let mut new_bindings = BTreeMap::new();
        for descriptor in module.reflection.descriptors.iter().filter(|descriptor| descriptor.used) {
            let first_kind = *first_kinds.entry(descriptor.set_and_binding()).or_insert(descriptor.kind);
            if first_kind.common(descriptor.kind).is_none() {
                highest_binding = highest_binding.saturating_add(1);
                new_bindings.insert(descriptor.id, highest_binding);
            }
        }
        moved_any |= !new_bindings.is_empty();
        renumber_bindings(module, &new_bindings)?;
    }
    Ok(moved_any)
}

/// Gives each descriptor the binding number that its source declared. Tint numbers each stage's bindings anew, so two
/// stages of a pipeline would disagree.
pub fn restore_bindings(module: &mut Module) -> Result<()> {
    let mut new_bindings = BTreeMap::new();
    for descriptor in &module.reflection.descriptors {
        let actual = Some(descriptor.set_and_binding());
        let Some(placement) = module.placements.iter().find(|placement| placement.actual == actual) else {
            continue;
        };
        let [_, declared_binding] = placement.declared;
        if declared_binding != descriptor.binding {
            new_bindings.insert(descriptor.id, declared_binding);
        }
    }

    for placement in &mut module.placements {
        if placement.actual.is_some() {
            placement.actual = Some(placement.declared);
        }
    }
    renumber_bindings(module, &new_bindings)
}

/// Changes bindings in both the SPIR-V and the reflection. `new_bindings` has the new number by the variable's id.
fn renumber_bindings(module: &mut Module, new_bindings: &BTreeMap<u32, u32>) -> Result<()> {
    if new_bindings.is_empty() {
        return Ok(());
    }

    let descriptors = &mut module.reflection.descriptors;
    for descriptor in descriptors.iter_mut() {
        if let Some(&new_binding) = new_bindings.get(&descriptor.id) {
            descriptor.binding = new_binding;
        }
    }
    descriptors.sort_by_key(|descriptor| descriptor.set_and_binding());

    edit_instructions(module, |op, operands| {
        if let (Op::Decorate, [id, decoration, binding]) = (op, operands)
            && *decoration == Decoration::Binding as u32
            && let Some(&new_binding) = new_bindings.get(id)
        {
            *binding = new_binding;
        }
        true
    })
}

/// Removes the execution mode and the extension for maximal reconvergence. Returns whether any module had them.
pub fn remove_reconvergence(modules: &mut [Module]) -> Result<bool> {
    let mode = ExecutionMode::MaximallyReconvergesKHR as u32;
    let mut removed_any = false;
    for module in modules {
        if remove_extension(module, RECONVERGENCE)? {
            removed_any = true;
            edit_instructions(module, |op, operands| {
                op != Op::ExecutionMode || operands.get(1) != Some(&mode)
            })?;
        }
    }
    Ok(removed_any)
}

/// Removes debug information only where it would stop a driver. Elsewhere it stays, for the driver's listings.
/// `has_forward_references` says whether the device has [`FORWARD_REFERENCES`].
pub fn remove_troublesome_debugging(module: &mut Module, has_forward_references: bool) -> Result<()> {
    // Mesa crashes on a copy between two structs that have different names.
    let instructions = reflect::instructions(&module.words)?;
    if instructions
        .iter()
        .any(|instruction| reflect::opcode(instruction) == Some(Op::CopyLogical))
    {
        edit_instructions(module, |op, _| !matches!(op, Op::Name | Op::MemberName))?;
    }

    if !has_forward_references && remove_extension(module, FORWARD_REFERENCES)? {
        // Only other non-semantic instructions may use the result of one, so they all go together.
        let mut removed_sets = HashSet::new();
        edit_instructions(module, |op, operands| match (op, &*operands) {
            (Op::ExtInstImport, [id, name @ ..])
                if reflect::literal_string(name).starts_with(b"NonSemantic.") =>
            {
                removed_sets.insert(*id);
                false
            }
            (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, [_, _, set, ..]) => !removed_sets.contains(set),
            _ => true,
        })?;
        remove_extension(module, "SPV_KHR_non_semantic_info")?;
    }
    Ok(())
}

/// Removes an `OpExtension`, and returns whether the module had it.
fn remove_extension(module: &mut Module, name: &str) -> Result<bool> {
    let is_declared = module.reflection.extensions.iter().any(|declared| declared == name);
    if is_declared {
        module.reflection.extensions.retain(|declared| declared != name);
        edit_instructions(module, |op, operands| {
            op != Op::Extension || reflect::literal_string(operands) != name.as_bytes()
        })?;
    }
    Ok(is_declared)
}

/// Keeps only the instructions that `keep` accepts. It may also change their operands.
fn edit_instructions(module: &mut Module, keep: impl FnMut(Op, &mut [u32]) -> bool) -> Result<()> {
    module.words = reflect::retain_instructions(&module.words, keep)?;
    Ok(())
}
