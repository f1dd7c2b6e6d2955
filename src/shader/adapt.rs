//! Edits that let a driver compile a module for its statistics, and change none of its arithmetic.

use std::collections::BTreeMap;

use rspirv::spirv::{Decoration, ExecutionMode, Op};

use super::reflect;
use crate::Result;
use crate::plan::Module;

pub const RECONVERGENCE: &str = "SPV_KHR_maximal_reconvergence";

/// Moves a descriptor to a free binding where its type cannot share with another's, as happens with
/// HLSL's `t0` and `u0` and with descriptor heaps. Says whether any was moved.
pub fn separate_clashes(module: &mut Module) -> Result<bool> {
    let descriptors = &mut module.reflection.descriptors;
    let mut free = descriptors.iter().map(|descriptor| descriptor.binding).max().unwrap_or(0);
    let (mut kinds, mut moved) = (BTreeMap::new(), BTreeMap::new());
    for descriptor in descriptors.iter_mut().filter(|descriptor| descriptor.used) {
        let first = *kinds.entry((descriptor.set, descriptor.binding)).or_insert(descriptor.kind);
        if first.common(descriptor.kind).is_none() {
            free = free.saturating_add(1);
            descriptor.binding = free;
            moved.insert(descriptor.id, free);
        }
    }
    if moved.is_empty() {
        return Ok(false);
    }
    descriptors.sort_by_key(|descriptor| (descriptor.set, descriptor.binding));
    let mut words = module.words[..reflect::HEADER_WORDS].to_vec();
    for instruction in reflect::instructions(&module.words)? {
        match (reflect::opcode(instruction), instruction) {
            (Some(Op::Decorate), &[head, id, which, binding]) if which == Decoration::Binding as u32 => {
                words.extend([head, id, which, moved.get(&id).copied().unwrap_or(binding)]);
            }
            _ => words.extend(instruction),
        }
    }
    module.words = words;
    Ok(true)
}

/// Removes Tint's reconvergence mode, and says whether it was there.
pub fn remove_reconvergence(module: &mut Module) -> Result<bool> {
    if !module.reflection.extensions.iter().any(|name| name == RECONVERGENCE) {
        return Ok(false);
    }
    let mut words = module.words[..reflect::HEADER_WORDS].to_vec();
    for instruction in reflect::instructions(&module.words)? {
        let name = || bytemuck::cast_slice(&instruction[1..]).split(|&byte: &u8| byte == 0).next();
        match (reflect::opcode(instruction), instruction) {
            (Some(Op::Extension), _) if name() == Some(RECONVERGENCE.as_bytes()) => {}
            (Some(Op::ExecutionMode), [_, _, mode])
                if *mode == ExecutionMode::MaximallyReconvergesKHR as u32 => {}
            _ => words.extend(instruction),
        }
    }
    module.words = words;
    module.reflection.extensions.retain(|name| name != RECONVERGENCE);
    Ok(true)
}
