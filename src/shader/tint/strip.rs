//! Takes one kind of guard out of Tint's output.
//!
//! Dawn's one toggle drops the clamps and the loop counters together, so this is the only way to see what each costs.

use std::collections::{HashMap, HashSet};

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Op, Word};

use crate::shader::added::{ModuleIndex, ids};

/// Removes the clamps, so that each index is used as it was before its clamp. Tint must have clamped every index,
/// without its range analysis: only then is the outermost minimum never the author's own.
pub fn remove_clamps(module: &mut Module) {
    let index = ModuleIndex::new(module);
    // A minimum's ids are its instruction set, the index, and the limit.
    let with_unclamped = |clamp| Some((clamp, ids(index.definition(clamp)?).nth(1)?));
    let unclamped: HashMap<Word, Word> = index.clamps().into_iter().filter_map(with_unclamped).collect();
    remove_definitions(module, &unclamped.keys().copied().collect());

    let operands = module.all_inst_iter_mut().flat_map(|instruction| &mut instruction.operands);
    for id in operands.filter_map(Operand::id_ref_any_mut) {
        if let Some(&replacement) = unclamped.get(id) {
            *id = replacement;
        }
    }

    // Remove what is left of a runtime array's limit: its length less one, its length, and a pointer to it.
    for opcode in [Op::ISub, Op::ArrayLength, Op::AccessChain] {
        let index = ModuleIndex::new(module);
        let used: HashSet<Word> = index.code().flat_map(ids).collect();
        let results = index.with_opcode(opcode).filter_map(|instruction| instruction.result_id);
        let unused = results.filter(|id| !used.contains(id)).collect();
        remove_definitions(module, &unused);
    }
}

/// Removes each loop counter, with all that is computed from it. The counter's exit from the loop stays, behind a
/// constant condition that every driver folds.
pub fn remove_loop_counters(module: &mut Module) {
    let index = ModuleIndex::new(module);
    let mut derived: HashSet<Word> = index.loop_counters().into_iter().collect();
    let mut constant_conditions = Vec::new();
    // An id is defined before it is used, so one pass finds them all.
    for instruction in index.code() {
        if !ids(instruction).any(|id| derived.contains(&id)) {
            continue;
        }
        let &Instruction { result_type, result_id, .. } = instruction;
        if instruction.class.opcode == Op::All {
            // This tests whether the counter has run out.
            constant_conditions.push(Instruction::new(Op::ConstantFalse, result_type, result_id, Vec::new()));
        } else if let Some(id) = result_id {
            derived.insert(id);
        }
    }

    retain_code(module, |instruction| !ids(instruction).any(|id| derived.contains(&id)));
    remove_definitions(module, &derived);
    module.types_global_values.extend(constant_conditions);
}

/// Removes from the functions the instructions that define these ids, with their names and decorations.
fn remove_definitions(module: &mut Module, unwanted: &HashSet<Word>) {
    retain_code(module, |instruction| instruction.result_id.is_none_or(|id| !unwanted.contains(&id)));
    for section in [&mut module.debug_names, &mut module.annotations] {
        section.retain(|instruction| !ids(instruction).any(|id| unwanted.contains(&id)));
    }
}

/// Keeps in the functions only the instructions that `keep` accepts.
fn retain_code(module: &mut Module, keep: impl Fn(&Instruction) -> bool) {
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        block.instructions.retain(&keep);
    }
}
