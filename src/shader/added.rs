//! Finds in SPIR-V the guards that a WGSL compiler adds: index clamps, loop counters, checked divisions and zeroing.

use std::collections::{BTreeSet, HashMap, HashSet};

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{GlslStd450Op, Op, StorageClass, Word};

use crate::results::GuardKind;
use crate::{Error, Result};

/// What Tint and naga call the counter that bounds a loop.
const LOOP_COUNTER_NAMES: [&str; 2] = ["tint_loop_idx", "loop_bound"];
/// The starts of the names that Tint and naga give their checked division and remainder functions.
const DIVISION_PREFIXES: [&str; 4] = ["tint_div_", "tint_mod_", "naga_div", "naga_mod"];

/// Parses SPIR-V into rspirv's data representation.
pub fn load(words: &[u32]) -> Result<dr::Module> {
    dr::load_words(words).map_err(|error| Error::Input(format!("cannot read its SPIR-V: {error}")))
}

/// The ids among an instruction's operands.
pub fn ids(instruction: &Instruction) -> impl Iterator<Item = Word> {
    instruction.operands.iter().filter_map(Operand::id_ref_any)
}

fn is_unsigned_minimum(instruction: &Instruction) -> bool {
    let minimum = Operand::LiteralExtInstInteger(GlslStd450Op::UMin as u32);
    instruction.class.opcode == Op::ExtInst && instruction.operands.contains(&minimum)
}

/// Where a guard stands in a module. A clamp may also be the author's own `min`, which looks the same.
#[derive(Clone, Copy, Debug)]
pub struct GuardSite {
    pub kind: GuardKind,
    /// The number of the `OpLine` in force there.
    pub line: Option<u32>,
    /// The label of the block that runs the guard. For a loop, that is the block that tests the counter.
    pub block: Word,
    /// Whether it is a minimum whose result is used as an index.
    pub is_index: bool,
}

/// A module, indexed by id.
pub struct ModuleIndex<'a> {
    module: &'a dr::Module,
    definitions: HashMap<Word, &'a Instruction>,
    names: HashMap<Word, &'a str>,
}

impl<'a> ModuleIndex<'a> {
    pub fn new(module: &'a dr::Module) -> Self {
        let name = |instruction: &'a Instruction| match &instruction.operands[..] {
            [Operand::IdRef(id), Operand::LiteralString(name)] => Some((*id, name.as_str())),
            _ => None,
        };
        Self {
            module,
            definitions: module
                .all_inst_iter()
                .filter_map(|defining| Some((defining.result_id?, defining)))
                .collect(),
            names: module.debug_names.iter().filter_map(name).collect(),
        }
    }

    /// The instruction whose result is `id`.
    pub fn definition(&self, id: Word) -> Option<&'a Instruction> {
        self.definitions.get(&id).copied()
    }

    /// The debug name of `id`.
    pub fn name(&self, id: Word) -> Option<&'a str> {
        self.names.get(&id).copied()
    }

    /// The type that a variable or other pointer points to.
    pub fn pointee(&self, pointer: &Instruction) -> Option<&'a Instruction> {
        let pointer_type = self.definition(pointer.result_type?)?;
        self.definition(ids(pointer_type).next()?)
    }

    /// Every instruction inside a function.
    pub fn code(&self) -> impl Iterator<Item = &'a Instruction> {
        self.module
            .functions
            .iter()
            .flat_map(|function| &function.blocks)
            .flat_map(|block| &block.instructions)
    }

    /// Every instruction with this opcode inside a function.
    pub fn with_opcode(&self, opcode: Op) -> impl Iterator<Item = &'a Instruction> {
        self.code().filter(move |instruction| instruction.class.opcode == opcode)
    }

    /// The ids of the index clamps: each unsigned minimum whose result is used as an index.
    pub fn clamps(&self) -> BTreeSet<Word> {
        // The indices to trace back, each with whether it leads into a uniform buffer.
        let mut pending = Vec::new();
        for instruction in self.code() {
            match instruction.class.opcode {
                Op::AccessChain => {
                    let pointer_type = instruction.result_type.and_then(|ty| self.definition(ty));
                    let is_uniform =
                        pointer_type.is_some_and(|ty| ty.operands.contains(&StorageClass::Uniform.into()));
                    pending.extend(ids(instruction).skip(1).map(|index| (index, is_uniform)));
                }
                Op::VectorExtractDynamic | Op::VectorInsertDynamic => {
                    if let Some(index) = ids(instruction).last() {
                        pending.push((index, false));
                    }
                }
                _ => {}
            }
        }

        let arguments = self.arguments_by_parameter();
        let mut clamps = BTreeSet::new();
        let mut seen = HashSet::new();
        while let Some((id, is_uniform)) = pending.pop() {
            let Some(definition) = self.definition(id) else { continue };
            if !seen.insert((id, is_uniform)) {
                continue;
            }
            if is_unsigned_minimum(definition) {
                clamps.insert(id);
            } else if is_uniform {
                // Tint reads a uniform buffer as an array of vectors. There a clamped index becomes part of a byte offset,
                // which may pass through a function's parameter.
                match definition.class.opcode {
                    Op::IAdd | Op::IMul | Op::UDiv | Op::ShiftRightLogical => {
                        pending.extend(ids(definition).map(|operand| (operand, true)));
                    }
                    Op::FunctionParameter if let Some(passed) = arguments.get(&id) => {
                        pending.extend(passed.iter().map(|&argument| (argument, true)));
                    }
                    _ => {}
                }
            }
        }
        clamps
    }

    /// The ids that the module's calls pass for each function parameter.
    fn arguments_by_parameter(&self) -> HashMap<Word, Vec<Word>> {
        let functions: HashMap<_, _> = self
            .module
            .functions
            .iter()
            .map(|function| (function.def_id(), function))
            .collect();
        let mut arguments = HashMap::<_, Vec<_>>::new();
        for call in self.with_opcode(Op::FunctionCall) {
            let mut operands = ids(call);
            let Some(callee) = functions.get(&operands.next()) else { continue };
            let parameters = callee.parameters.iter().filter_map(|parameter| parameter.result_id);
            for (parameter, argument) in parameters.zip(operands) {
                arguments.entry(parameter).or_default().push(argument);
            }
        }
        arguments
    }

    /// The number of loops.
    pub fn count_loops(&self) -> usize {
        self.with_opcode(Op::LoopMerge).count()
    }

    /// The variables that count a loop's iterations down, so that it must end.
    pub fn loop_counters(&self) -> Vec<Word> {
        let is_counter = |id: &Word| self.name(*id).is_some_and(|name| LOOP_COUNTER_NAMES.contains(&name));
        self.with_opcode(Op::Variable)
            .filter_map(|variable| variable.result_id)
            .filter(is_counter)
            .collect()
    }

    /// The number of divisions and remainders that check their divisor.
    pub fn count_checked_divisions(&self) -> usize {
        self.with_opcode(Op::FunctionCall)
            .filter(|call| self.is_checked_division(call))
            .count()
    }

    fn is_checked_division(&self, call: &Instruction) -> bool {
        let name = ids(call).next().and_then(|function| self.name(function)).unwrap_or_default();
        DIVISION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    }

    /// Each loop counter, checked division and unsigned minimum.
    pub fn guard_sites(&self) -> Vec<GuardSite> {
        let mut unset_counters: HashSet<Word> = self.loop_counters().into_iter().collect();
        let clamps = self.clamps();
        let mut sites = Vec::new();
        let mut line = None;
        for (block, instruction) in self.code_by_block() {
            let site = |kind| GuardSite { kind, line, block, is_index: false };
            match (instruction.class.opcode, &instruction.operands[..]) {
                (Op::Line, [_, Operand::LiteralBit32(number), _]) => line = Some(*number),
                (Op::NoLine, _) => line = None,
                // A counter is declared at the top of its function, but first set where its loop starts.
                (Op::Store, [Operand::IdRef(variable), ..]) if unset_counters.contains(variable) => {
                    unset_counters.remove(variable);
                    let block = self.block_that_tests(*variable).unwrap_or(block);
                    sites.push(GuardSite { block, ..site(GuardKind::Loop) });
                }
                (Op::FunctionCall, _) if self.is_checked_division(instruction) => {
                    sites.push(site(GuardKind::Division));
                }
                _ if is_unsigned_minimum(instruction) => {
                    let is_index = instruction.result_id.is_some_and(|id| clamps.contains(&id));
                    sites.push(GuardSite { is_index, ..site(GuardKind::Clamp) });
                }
                _ => {}
            }
        }
        sites
    }

    /// Every instruction inside a function, after the label of its block.
    fn code_by_block(&self) -> impl Iterator<Item = (Word, &'a Instruction)> {
        let blocks = self.module.functions.iter().flat_map(|function| &function.blocks);
        blocks.flat_map(|block| {
            let label = block.label_id().unwrap_or_default();
            block.instructions.iter().map(move |instruction| (label, instruction))
        })
    }

    /// The label of the block that tests whether a loop's counter has run out. That is the counter's first load.
    fn block_that_tests(&self, counter: Word) -> Option<Word> {
        let (block, _) = self.code_by_block().find(|(_, instruction)| {
            instruction.class.opcode == Op::Load && ids(instruction).next() == Some(counter)
        })?;
        Some(block)
    }

    /// The label of the first block of the first entry point, which each thread runs once.
    pub fn entry_block(&self) -> Option<Word> {
        let entry = ids(self.module.entry_points.first()?).next();
        let function = self.module.functions.iter().find(|function| function.def_id() == entry)?;
        function.blocks.first()?.label_id()
    }

    /// The number of private or local arrays that are set to zero, by an initialiser or by a store.
    pub fn count_zeroed_private_arrays(&self) -> usize {
        let is_null = |id| self.definition(id).is_some_and(|value| value.class.opcode == Op::ConstantNull);
        let zeroed_variable = |instruction: &'a Instruction| match instruction.class.opcode {
            Op::Variable if ids(instruction).any(is_null) => Some(instruction),
            Op::Store if ids(instruction).nth(1).is_some_and(is_null) => {
                self.definition(ids(instruction).next()?)
            }
            _ => None,
        };
        let is_private_array = |variable: &&Instruction| {
            let is_private = matches!(
                variable.operands.first(),
                Some(Operand::StorageClass(StorageClass::Function | StorageClass::Private))
            );
            is_private && self.pointee(variable).is_some_and(|ty| ty.class.opcode == Op::TypeArray)
        };
        let variables = self.module.all_inst_iter().filter_map(zeroed_variable).filter(is_private_array);
        let distinct: HashSet<_> = variables.map(|variable| variable.result_id).collect();
        distinct.len()
    }

    /// The number of atomic instructions.
    pub fn count_atomics(&self) -> usize {
        self.code()
            .filter(|instruction| instruction.class.opname.starts_with("Atomic"))
            .count()
    }
}
