//! Edits that let a driver compile a module, and change none of its arithmetic.

use std::collections::{BTreeMap, HashSet};

use rspirv::spirv::{Decoration, ExecutionMode, Op};

use super::reflect::{self, text};
use crate::Result;
use crate::plan::Module;

pub const RECONVERGENCE: &str = "SPV_KHR_maximal_reconvergence";
/// Debug information needs this extension to describe a type that points to itself.
pub const FORWARD_REFERENCES: &str = "SPV_KHR_relaxed_extended_instruction";

/// Moves a descriptor to a free binding where its type cannot share with another's, as happens with
/// HLSL's `t0` and `u0` and with descriptor heaps. Says whether any was moved.
pub fn separate_clashes(modules: &mut [Module]) -> Result<bool> {
    let all = modules.iter().flat_map(|module| &module.reflection.descriptors);
    let mut free = all.map(|descriptor| descriptor.binding).max().unwrap_or(0);
    let mut kinds = BTreeMap::new();
    let mut any = false;
    for module in modules {
        let mut moved = BTreeMap::new();
        for descriptor in module.reflection.descriptors.iter().filter(|descriptor| descriptor.used) {
            let first = *kinds.entry((descriptor.set, descriptor.binding)).or_insert(descriptor.kind);
            if first.common(descriptor.kind).is_none() {
                free = free.saturating_add(1);
                moved.insert(descriptor.id, free);
            }
        }
        any |= !moved.is_empty();
        renumber(module, &moved)?;
    }
    Ok(any)
}

/// Gives each descriptor the number that its source did. Tint numbers each stage's anew, so two stages would disagree.
pub fn restore_bindings(module: &mut Module) -> Result<()> {
    let mut moved = BTreeMap::new();
    for descriptor in &module.reflection.descriptors {
        let actual = Some([descriptor.set, descriptor.binding]);
        let placement = module.placements.iter().find(|placement| placement.actual == actual);
        let declared = placement
            .map(|placement| placement.declared[1])
            .filter(|&number| number != descriptor.binding);
        moved.extend(declared.map(|number| (descriptor.id, number)));
    }
    for placement in &mut module.placements {
        placement.actual = placement.actual.and(Some(placement.declared));
    }
    renumber(module, &moved)
}

/// `moved` has the new binding of each variable that is to have one.
fn renumber(module: &mut Module, moved: &BTreeMap<u32, u32>) -> Result<()> {
    if moved.is_empty() {
        return Ok(());
    }
    let descriptors = &mut module.reflection.descriptors;
    for descriptor in descriptors.iter_mut() {
        descriptor.binding = moved.get(&descriptor.id).copied().unwrap_or(descriptor.binding);
    }
    descriptors.sort_by_key(|descriptor| (descriptor.set, descriptor.binding));
    retain(module, |op, operands| {
        if let (Op::Decorate, [id, which, binding]) = (op, operands)
            && *which == Decoration::Binding as u32
        {
            *binding = moved.get(id).copied().unwrap_or(*binding);
        }
        true
    })
}

/// Removes the mode of maximal reconvergence, and says whether it was there.
pub fn remove_reconvergence(modules: &mut [Module]) -> Result<bool> {
    let mut any = false;
    for module in modules {
        if remove_extension(module, RECONVERGENCE)? {
            any = true;
            let mode = ExecutionMode::MaximallyReconvergesKHR as u32;
            retain(module, |op, operands| op != Op::ExecutionMode || operands.get(1) != Some(&mode))?;
        }
    }
    Ok(any)
}

/// Removes debug information only where it would stop a driver. Elsewhere it stays, for the driver's listings.
pub fn remove_troublesome_debugging(module: &mut Module, has_forward_references: bool) -> Result<()> {
    // Mesa crashes on a copy between two structs that have different names.
    if reflect::instructions(&module.words)?
        .into_iter()
        .any(|one| reflect::opcode(one) == Some(Op::CopyLogical))
    {
        retain(module, |op, _| !matches!(op, Op::Name | Op::MemberName))?;
    }
    if !has_forward_references && remove_extension(module, FORWARD_REFERENCES)? {
        // Only other non-semantic instructions may use the result of one, so they all go together.
        let mut sets = HashSet::new();
        retain(module, |op, operands| match (op, &*operands) {
            (Op::ExtInstImport, [id, name @ ..]) if text(name).starts_with(b"NonSemantic.") => {
                !sets.insert(*id)
            }
            (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, [_, _, set, ..]) => !sets.contains(set),
            _ => true,
        })?;
        remove_extension(module, "SPV_KHR_non_semantic_info")?;
    }
    Ok(())
}

/// Says whether it was declared.
fn remove_extension(module: &mut Module, name: &str) -> Result<bool> {
    let is_declared = module.reflection.extensions.iter().any(|declared| declared == name);
    if is_declared {
        module.reflection.extensions.retain(|declared| declared != name);
        retain(module, |op, operands| op != Op::Extension || text(operands) != name.as_bytes())?;
    }
    Ok(is_declared)
}

fn retain(module: &mut Module, keep: impl FnMut(Op, &mut [u32]) -> bool) -> Result<()> {
    module.words = reflect::retained(&module.words, keep)?;
    Ok(())
}
