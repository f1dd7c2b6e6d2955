//! Removes the memory layouts that naga puts on workgroup memory.
//!
//! naga gives every array and struct an explicit layout, which Vulkan forbids in workgroup memory
//! (VUID-StandaloneSpirv-None-10684). This module gives workgroup memory *bare* duplicates of those types, which have
//! no layout.

use std::collections::HashMap;

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, StorageClass, Word};

use crate::shader::reflect::BOUND;
use crate::{Error, Result};

/// The same module with no layout in workgroup memory. In the code, only loads and stores of a whole array or struct
/// there change: they copy the value part by part between the two types.
pub fn without_workgroup_layouts(words: &[u32]) -> Result<Vec<u32>> {
    let mut module = rspirv::dr::load_words(words)
        .map_err(|error| Error::Environment(format!("naga's SPIR-V cannot be read: {error}")))?;
    let mut types = DuplicateTypes { next_id: words[BOUND], ..DuplicateTypes::default() };
    for instruction in std::mem::take(&mut module.types_global_values) {
        types.declare(instruction);
    }

    // Each pointer whose pointee became a bare type.
    let mut changed_pointers = HashMap::new();
    for instruction in module.all_inst_iter().chain(&types.globals) {
        if let Some(id) = instruction.result_id
            && let Some(pointee) = types.changed_pointee(instruction)
        {
            changed_pointers.insert(id, pointee);
        }
    }

    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for instruction in std::mem::take(&mut block.instructions) {
            let pointer = instruction.operands.first().and_then(Operand::id_ref_any);
            match pointer.and_then(|pointer| changed_pointers.get(&pointer)) {
                Some(&pointee) => types.rewrite_access(instruction, pointee, &mut block.instructions),
                None => block.instructions.push(instruction),
            }
        }
    }

    module.types_global_values = types.globals;
    let mut rewritten = module.assemble();
    rewritten[..BOUND].copy_from_slice(&words[..BOUND]);
    rewritten[BOUND] = types.next_id;
    Ok(rewritten)
}

/// One of naga's types, and its duplicate with no layout.
#[derive(Clone, Copy)]
struct DuplicatedType {
    original: Word,
    bare: Word,
}

/// A module's types, constants and global variables, with the bare duplicates added among them.
#[derive(Default)]
struct DuplicateTypes {
    next_id: Word,
    globals: Vec<Instruction>,
    /// Where each id is in `globals`.
    index_by_id: HashMap<Word, usize>,
    bare_by_original: HashMap<Word, Word>,
    /// The pointee of each workgroup pointer type that was changed.
    changed_pointees: HashMap<Word, DuplicatedType>,
}

impl DuplicateTypes {
    fn new_id(&mut self) -> Word {
        self.next_id += 1;
        self.next_id - 1
    }

    fn global(&self, id: Word) -> &Instruction {
        &self.globals[self.index_by_id[&id]]
    }

    /// What an instruction's result points to, if the result is a pointer whose type was changed.
    fn changed_pointee(&self, instruction: &Instruction) -> Option<DuplicatedType> {
        self.changed_pointees.get(&instruction.result_type?).copied()
    }

    /// Appends a global instruction. A workgroup pointer type, or a workgroup variable's initialiser, is first made bare.
    fn declare(&mut self, mut instruction: Instruction) {
        if let [Operand::StorageClass(StorageClass::Workgroup), Operand::IdRef(id)] = instruction.operands[..]
        {
            if instruction.class.opcode == Op::TypePointer {
                let bare = self.bare_type(id);
                if bare != id
                    && let Some(pointer_type) = instruction.result_id
                {
                    self.changed_pointees
                        .insert(pointer_type, DuplicatedType { original: id, bare });
                }
                instruction.operands[1] = Operand::IdRef(bare);
            } else if let Some(pointee) = self.changed_pointee(&instruction) {
                // The only initialiser that a workgroup variable can have is zero.
                let zero = self.new_id();
                self.declare(Instruction::new(Op::ConstantNull, Some(pointee.bare), Some(zero), Vec::new()));
                instruction.operands[1] = Operand::IdRef(zero);
            }
        }

        if let Some(id) = instruction.result_id {
            self.index_by_id.insert(id, self.globals.len());
        }
        self.globals.push(instruction);
    }

    /// The bare duplicate of an array or struct type, which is declared if it is new. Any other id is returned as it is.
    fn bare_type(&mut self, original: Word) -> Word {
        if let Some(&bare) = self.bare_by_original.get(&original) {
            return bare;
        }
        let mut duplicate = self.global(original).clone();
        if !matches!(duplicate.class.opcode, Op::TypeArray | Op::TypeStruct) {
            return original;
        }

        for part in duplicate.operands.iter_mut().filter_map(Operand::id_ref_any_mut) {
            *part = self.bare_type(*part);
        }
        let bare = self.new_id();
        duplicate.result_id = Some(bare);
        self.declare(duplicate);
        self.bare_by_original.insert(original, bare);
        bare
    }

    /// The type of each element of an array, or of each member of a struct.
    fn part_types(&self, ty: Word) -> Vec<Word> {
        let declaration = self.global(ty);
        let ids: Vec<_> = declaration.operands.iter().filter_map(Operand::id_ref_any).collect();
        if declaration.class.opcode == Op::TypeArray {
            let length = self.global(ids[1]).operands[0].unwrap_literal_bit32();
            return vec![ids[0]; length as usize];
        }
        ids
    }

    /// Emits an instruction whose first operand points to a bare type, converting the value if it is a load or a store.
    fn rewrite_access(
        &mut self,
        mut instruction: Instruction,
        pointee: DuplicatedType,
        out: &mut Vec<Instruction>,
    ) {
        let DuplicatedType { original, bare } = pointee;
        match instruction.class.opcode {
            Op::Load => {
                let loaded = self.new_id();
                let result = instruction.result_id.replace(loaded);
                instruction.result_type = Some(bare);
                out.push(instruction);
                self.convert(loaded, bare, original, result, out);
            }
            Op::Store => {
                let value = instruction.operands[1].unwrap_id_ref();
                let converted = self.convert(value, original, bare, None, out);
                instruction.operands[1] = Operand::IdRef(converted);
                out.push(instruction);
            }
            _ => out.push(instruction),
        }
    }

    /// Emits a part-by-part copy of `value` from type `from` to type `to`, and returns the copy's id. That id is
    /// `result`, if one is given.
    fn convert(
        &mut self,
        value: Word,
        from: Word,
        to: Word,
        result: Option<Word>,
        out: &mut Vec<Instruction>,
    ) -> Word {
        if from == to {
            return value;
        }

        let mut parts = Vec::new();
        let part_types = self.part_types(from).into_iter().zip(self.part_types(to));
        for (index, (part_from, part_to)) in (0..).zip(part_types) {
            let part = self.new_id();
            let operands = vec![Operand::IdRef(value), Operand::LiteralBit32(index)];
            out.push(Instruction::new(Op::CompositeExtract, Some(part_from), Some(part), operands));
            let converted = self.convert(part, part_from, part_to, None, out);
            parts.push(Operand::IdRef(converted));
        }

        let result = result.unwrap_or_else(|| self.new_id());
        out.push(Instruction::new(Op::CompositeConstruct, Some(to), Some(result), parts));
        result
    }
}
