//! naga gives every array and struct a memory layout, which Vulkan forbids in workgroup memory
//! (VUID-StandaloneSpirv-None-10684). This gives workgroup memory twins of those types without one.

use std::collections::HashMap;

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, StorageClass, Word};

use crate::{Error, Result};

/// The same module with no layout in workgroup memory. Only whole loads and stores of an array or
/// struct there change: they copy it part by part between the two types.
pub fn without_workgroup_layouts(words: &[u32]) -> Result<Vec<u32>> {
    let mut module = rspirv::dr::load_words(words)
        .map_err(|error| Error::Environment(format!("naga's SPIR-V cannot be read: {error}")))?;
    let mut twins = DuplicateTypes { bound: words[3], ..DuplicateTypes::default() };
    for instruction in std::mem::take(&mut module.types_global_values) {
        twins.declare(instruction);
    }
    let result_types = module
        .all_inst_iter()
        .chain(&twins.globals)
        .filter_map(|i| i.result_id.zip(i.result_type));
    let pointees: HashMap<_, _> = result_types
        .filter_map(|(id, ty)| Some((id, *twins.pointees.get(&ty)?)))
        .collect();
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for instruction in std::mem::take(&mut block.instructions) {
            let pointer = instruction.operands.first().and_then(Operand::id_ref_any);
            match pointer.and_then(|pointer| pointees.get(&pointer)) {
                Some(&types) => twins.access(instruction, types, &mut block.instructions),
                None => block.instructions.push(instruction),
            }
        }
    }
    module.types_global_values = twins.globals;
    let mut fixed = module.assemble();
    fixed[..3].copy_from_slice(&words[..3]);
    fixed[3] = twins.bound;
    Ok(fixed)
}

#[derive(Default)]
struct DuplicateTypes {
    /// The next free id.
    bound: Word,
    globals: Vec<Instruction>,
    /// Where each id is in `globals`.
    places: HashMap<Word, usize>,
    twins: HashMap<Word, Word>,
    /// For each workgroup pointer type that changed, naga's type and its twin.
    pointees: HashMap<Word, [Word; 2]>,
}

impl DuplicateTypes {
    fn id(&mut self) -> Word {
        self.bound += 1;
        self.bound - 1
    }

    fn global(&self, id: Word) -> &Instruction {
        &self.globals[self.places[&id]]
    }

    fn declare(&mut self, mut instruction: Instruction) {
        if let [Operand::StorageClass(StorageClass::Workgroup), Operand::IdRef(id)] =
            &mut instruction.operands[..]
        {
            if instruction.class.opcode == Op::TypePointer {
                let types = [*id, self.twin(*id)];
                self.pointees
                    .extend(instruction.result_id.zip((types[0] != types[1]).then_some(types)));
                *id = types[1];
            } else if let Some(&[_, twin]) = instruction.result_type.and_then(|ty| self.pointees.get(&ty)) {
                // A variable there can only start as zero.
                *id = self.id();
                self.declare(Instruction::new(Op::ConstantNull, Some(twin), Some(*id), Vec::new()));
            }
        }
        self.places.extend(instruction.result_id.map(|id| (id, self.globals.len())));
        self.globals.push(instruction);
    }

    /// The twin of an array or struct; anything else is its own.
    fn twin(&mut self, id: Word) -> Word {
        if let Some(&twin) = self.twins.get(&id) {
            return twin;
        }
        let mut copy = self.global(id).clone();
        if !matches!(copy.class.opcode, Op::TypeArray | Op::TypeStruct) {
            return id;
        }
        copy.operands
            .iter_mut()
            .filter_map(Operand::id_ref_any_mut)
            .for_each(|part| *part = self.twin(*part));
        let twin = *copy.result_id.insert(self.id());
        self.declare(copy);
        self.twins.insert(id, twin);
        twin
    }

    /// The type of each element or member.
    fn parts(&self, ty: Word) -> Vec<Word> {
        let declared = self.global(ty);
        let ids: Vec<_> = declared.operands.iter().filter_map(Operand::id_ref_any).collect();
        match declared.class.opcode {
            Op::TypeArray => vec![ids[0]; self.global(ids[1]).operands[0].unwrap_literal_bit32() as usize],
            _ => ids,
        }
    }

    /// Emits an instruction whose first operand points at a twin.
    fn access(&mut self, mut instruction: Instruction, [ours, twin]: [Word; 2], out: &mut Vec<Instruction>) {
        match instruction.class.opcode {
            Op::Load => {
                let loaded = self.id();
                let result = instruction.result_id.replace(loaded);
                instruction.result_type = Some(twin);
                out.push(instruction);
                self.convert(loaded, [twin, ours], result, out);
            }
            Op::Store => {
                let value = self.convert(instruction.operands[1].unwrap_id_ref(), [ours, twin], None, out);
                instruction.operands[1] = Operand::IdRef(value);
                out.push(instruction);
            }
            _ => out.push(instruction),
        }
    }

    fn convert(
        &mut self,
        value: Word,
        [from, to]: [Word; 2],
        result: Option<Word>,
        out: &mut Vec<Instruction>,
    ) -> Word {
        if from == to {
            return value;
        }
        let mut parts = Vec::new();
        for (index, (from, to)) in (0..).zip(self.parts(from).into_iter().zip(self.parts(to))) {
            let part = self.id();
            let operands = vec![Operand::IdRef(value), Operand::LiteralBit32(index)];
            out.push(Instruction::new(Op::CompositeExtract, Some(from), Some(part), operands));
            parts.push(Operand::IdRef(self.convert(part, [from, to], None, out)));
        }
        let result = result.unwrap_or_else(|| self.id());
        out.push(Instruction::new(Op::CompositeConstruct, Some(to), Some(result), parts));
        result
    }
}
