//! Takes one guard out of Tint's output. Dawn's one toggle drops the clamps and the loop counters
//! together, so this is the only way to see what each costs.

use std::collections::{HashMap, HashSet};

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Op, Word};

use crate::shader::added::{ModuleIndex, ids};

/// Uses each index as it was before its clamp. Tint must have clamped every index, without its
/// range analysis: only then is the outermost minimum never the author's own.
pub fn clamps(module: &mut Module) {
    let survey = ModuleIndex::new(module);
    let unclamped = |clamp| Some((clamp, ids(survey.definition(clamp)?).nth(1)?));
    let replacements: HashMap<Word, Word> = survey.clamps().into_iter().filter_map(unclamped).collect();
    remove(module, &replacements.keys().copied().collect());
    for id in module
        .all_inst_iter_mut()
        .flat_map(|user| &mut user.operands)
        .filter_map(Operand::id_ref_any_mut)
    {
        *id = replacements.get(id).copied().unwrap_or(*id);
    }
    // What is left of a runtime array's limit: its length less one, its length, and a pointer to it.
    for opcode in [Op::ISub, Op::ArrayLength, Op::AccessChain] {
        let survey = ModuleIndex::new(module);
        let used: HashSet<Word> = survey.code().flat_map(ids).collect();
        let results = survey.all(opcode).filter_map(|instruction| instruction.result_id);
        let unused = results.filter(|id| !used.contains(id)).collect();
        remove(module, &unused);
    }
}

/// Removes each loop counter with all that is computed from it. Its exit is left behind a constant
/// condition, which every driver folds.
pub fn loop_counters(module: &mut Module) {
    let survey = ModuleIndex::new(module);
    let mut derived: HashSet<Word> = survey.loop_counters().into_iter().collect();
    let mut conditions = Vec::new();
    // An id is defined before it is used, so one pass finds them all.
    for instruction in survey.code() {
        if !ids(instruction).any(|id| derived.contains(&id)) {
            continue;
        } else if instruction.class.opcode == Op::All {
            conditions.push(Instruction::new(
                Op::ConstantFalse,
                instruction.result_type,
                instruction.result_id,
                Vec::new(),
            ));
        } else {
            derived.extend(instruction.result_id);
        }
    }
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        block
            .instructions
            .retain(|instruction| !ids(instruction).any(|id| derived.contains(&id)));
    }
    remove(module, &derived);
    module.types_global_values.extend(conditions);
}

/// Removes the definitions of these ids, with their names and decorations.
fn remove(module: &mut Module, unwanted: &HashSet<Word>) {
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        block
            .instructions
            .retain(|instruction| instruction.result_id.is_none_or(|id| !unwanted.contains(&id)));
    }
    for section in [&mut module.debug_names, &mut module.annotations] {
        section.retain(|instruction| !ids(instruction).any(|id| unwanted.contains(&id)));
    }
}
