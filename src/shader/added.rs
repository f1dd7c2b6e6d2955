//! Finds in SPIR-V the code that a WGSL compiler adds.

use std::collections::{BTreeSet, HashMap, HashSet};

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{GlslStd450Op, Op, StorageClass, Word};

use crate::results::GuardKind;
use crate::{Error, Result};

/// What Tint and naga call the counter that bounds a loop.
const LOOP_COUNTERS: [&str; 2] = ["tint_loop_idx", "loop_bound"];
/// How the names of their checked division and remainder functions start.
const DIVISIONS: [&str; 4] = ["tint_div_", "tint_mod_", "naga_div", "naga_mod"];

pub fn load(words: &[u32]) -> Result<dr::Module> {
    dr::load_words(words).map_err(|error| Error::Input(format!("cannot read its SPIR-V: {error}")))
}

/// The ids among an instruction's operands.
pub fn ids(instruction: &Instruction) -> impl Iterator<Item = Word> {
    instruction.operands.iter().filter_map(Operand::id_ref_any)
}

fn is_minimum(instruction: &Instruction) -> bool {
    let minimum = Operand::LiteralExtInstInteger(GlslStd450Op::UMin as u32);
    instruction.class.opcode == Op::ExtInst && instruction.operands.contains(&minimum)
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

    pub fn definition(&self, id: Word) -> Option<&'a Instruction> {
        self.definitions.get(&id).copied()
    }

    pub fn name(&self, id: Word) -> Option<&'a str> {
        self.names.get(&id).copied()
    }

    /// The type that a pointer points to.
    pub fn pointee(&self, pointer: &Instruction) -> Option<&'a Instruction> {
        self.definition(ids(self.definition(pointer.result_type?)?).next()?)
    }

    /// Every instruction inside a function.
    pub fn code(&self) -> impl Iterator<Item = &'a Instruction> {
        self.module
            .functions
            .iter()
            .flat_map(|function| &function.blocks)
            .flat_map(|block| &block.instructions)
    }

    pub fn all(&self, opcode: Op) -> impl Iterator<Item = &'a Instruction> {
        self.code().filter(move |instruction| instruction.class.opcode == opcode)
    }

    /// Each unsigned minimum whose result is an index.
    pub fn clamps(&self) -> BTreeSet<Word> {
        // Tint reads a uniform buffer as an array of vectors. There a clamped index becomes part of
        // a byte offset, which may pass through a function's parameter.
        let mut pending = Vec::new();
        for instruction in self.code() {
            match instruction.class.opcode {
                Op::AccessChain => {
                    let pointer = instruction.result_type.and_then(|ty| self.definition(ty));
                    let uniform =
                        pointer.is_some_and(|ty| ty.operands.contains(&StorageClass::Uniform.into()));
                    pending.extend(ids(instruction).skip(1).map(|index| (index, uniform)));
                }
                Op::VectorExtractDynamic | Op::VectorInsertDynamic => {
                    pending.extend(ids(instruction).last().map(|index| (index, false)));
                }
                _ => {}
            }
        }
        let arguments = self.arguments();
        let mut clamps = BTreeSet::new();
        let mut seen = HashSet::new();
        while let Some((id, offset)) = pending.pop() {
            let Some(definition) = self.definition(id).filter(|_| seen.insert((id, offset))) else {
                continue;
            };
            match definition.class.opcode {
                _ if is_minimum(definition) => drop(clamps.insert(id)),
                Op::IAdd | Op::IMul | Op::UDiv | Op::ShiftRightLogical if offset => {
                    pending.extend(ids(definition).map(|part| (part, true)));
                }
                Op::FunctionParameter if offset => {
                    pending.extend(arguments.get(&id).into_iter().flatten().map(|&part| (part, true)));
                }
                _ => {}
            }
        }
        clamps
    }

    /// What the calls pass for each parameter.
    fn arguments(&self) -> HashMap<Word, Vec<Word>> {
        let functions: HashMap<_, _> = self
            .module
            .functions
            .iter()
            .map(|function| (function.def_id(), function))
            .collect();
        let mut arguments = HashMap::<_, Vec<_>>::new();
        for call in self.all(Op::FunctionCall) {
            let parameters = functions
                .get(&ids(call).next())
                .into_iter()
                .flat_map(|function| &function.parameters);
            for (parameter, argument) in
                parameters.filter_map(|parameter| parameter.result_id).zip(ids(call).skip(1))
            {
                arguments.entry(parameter).or_default().push(argument);
            }
        }
        arguments
    }

    pub fn loops(&self) -> usize {
        self.all(Op::LoopMerge).count()
    }

    /// The variables that count a loop's iterations down, so that it must end.
    pub fn loop_counters(&self) -> Vec<Word> {
        let counts = |id: &Word| self.name(*id).is_some_and(|name| LOOP_COUNTERS.contains(&name));
        self.all(Op::Variable)
            .filter_map(|variable| variable.result_id)
            .filter(counts)
            .collect()
    }

    /// The divisions and remainders that check their divisor.
    pub fn checked_divisions(&self) -> usize {
        self.all(Op::FunctionCall).filter(|call| self.is_checked_division(call)).count()
    }

    fn is_checked_division(&self, call: &Instruction) -> bool {
        let name = ids(call).next().and_then(|function| self.name(function)).unwrap_or_default();
        DIVISIONS.iter().any(|start| name.starts_with(start))
    }

    /// Each loop counter, checked division and unsigned minimum, with the `OpLine` under which it stands.
    pub fn guards_by_line(&self) -> Vec<(Option<u32>, GuardKind)> {
        let mut counters = HashSet::<_>::from_iter(self.loop_counters());
        let mut line = None;
        let guard = |instruction: &Instruction| {
            let kind = match (instruction.class.opcode, &instruction.operands[..]) {
                (Op::Line, [_, Operand::LiteralBit32(number), _]) => return line.replace(*number).and(None),
                (Op::NoLine, _) => return line.take().and(None),
                // A counter is declared at the top of its function, but first set where its loop starts.
                (Op::Store, [Operand::IdRef(variable), ..]) if counters.remove(variable) => GuardKind::Loop,
                (Op::FunctionCall, _) if self.is_checked_division(instruction) => GuardKind::Division,
                _ if is_minimum(instruction) => GuardKind::Clamp,
                _ => return None,
            };
            Some((line, kind))
        };
        self.code().filter_map(guard).collect()
    }

    /// The arrays that each thread sets to zero.
    pub fn zeroed_private_arrays(&self) -> usize {
        let is_null = |id| self.definition(id).is_some_and(|value| value.class.opcode == Op::ConstantNull);
        let zeroed = |instruction: &'a Instruction| match instruction.class.opcode {
            Op::Variable if ids(instruction).any(is_null) => Some(instruction),
            Op::Store if ids(instruction).nth(1).is_some_and(is_null) => {
                self.definition(ids(instruction).next()?)
            }
            _ => None,
        };
        let is_private_array = |variable: &&Instruction| {
            matches!(
                variable.operands.first(),
                Some(Operand::StorageClass(StorageClass::Function | StorageClass::Private))
            ) && self.pointee(variable).is_some_and(|ty| ty.class.opcode == Op::TypeArray)
        };
        let variables = self.module.all_inst_iter().filter_map(zeroed).filter(is_private_array);
        variables.map(|variable| variable.result_id).collect::<HashSet<_>>().len()
    }

    pub fn atomics(&self) -> usize {
        self.code()
            .filter(|instruction| instruction.class.opname.starts_with("Atomic"))
            .count()
    }
}
