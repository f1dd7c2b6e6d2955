//! A module as functions, blocks and instructions. It keeps each instruction's words, so one that is newer than
//! rspirv's grammar passes through unchanged.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use spirv::{Op, StorageClass};

use crate::plan::{Module, Stage};
use crate::shader::reflect::{self, Declarations};
use crate::{Error, Result};

pub fn malformed() -> Error {
    Error::Unsupported("its SPIR-V has a form that vkarms cannot instrument".into())
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    /// `Nop` if it is unknown.
    pub op: Op,
    pub words: &'a [u32],
    /// The type and the id of its result, or 0 for what it lacks.
    pub ty: u32,
    pub id: u32,
    /// The words after those.
    pub operands: &'a [u32],
    /// The number of its place in the module's trace, or 0.
    pub place: u32,
    pub grammar: &'static rspirv::grammar::Instruction<'static>,
}

impl<'a> Instruction<'a> {
    pub fn new(words: &'a [u32], place: u32) -> Self {
        let known = INSTRUCTION_TABLE.lookup_opcode(words[0] & 0xffff);
        let grammar = known.unwrap_or_else(|| INSTRUCTION_TABLE.get(Op::Nop));
        let mut instruction =
            Self { op: grammar.opcode, words, ty: 0, id: 0, operands: &words[1..], place, grammar };
        for operand in grammar.operands.iter().take(2) {
            let field = match operand.kind {
                OperandKind::IdResultType => &mut instruction.ty,
                OperandKind::IdResult => &mut instruction.id,
                _ => break,
            };
            *field = instruction.operands.split_off_first().copied().unwrap_or_default();
        }
        instruction
    }

    /// One that is missing reads as 0, which is no id.
    pub fn operand(&self, index: usize) -> u32 {
        self.operands.get(index).copied().unwrap_or_default()
    }

    /// The ids that it uses, up to its first operand of another kind. Of an unknown instruction, every word.
    pub fn inputs(&self) -> &'a [u32] {
        let kinds = self.grammar.operands.iter().map(|operand| operand.kind);
        let mut kinds =
            kinds.filter(|kind| !matches!(kind, OperandKind::IdResultType | OperandKind::IdResult));
        let is_literal = |kind| {
            use OperandKind::{IdMemorySemantics, IdRef, IdScope, LiteralExtInstInteger, PairIdRefIdRef};
            !matches!(kind, IdRef | IdScope | IdMemorySemantics | LiteralExtInstInteger | PairIdRefIdRef)
        };
        match (self.op, kinds.position(is_literal)) {
            (Op::ExtInst, _) => self.operands.get(2..).unwrap_or_default(),
            (_, Some(count)) => &self.operands[..count.min(self.operands.len())],
            (_, None) => self.operands,
        }
    }

    pub fn name(&self) -> String {
        match self.op {
            Op::Nop => format!("the instruction with opcode {}", self.words[0] & 0xffff),
            op => format!("Op{op:?}"),
        }
    }

    pub fn is_atomic(&self) -> bool {
        self.grammar.opname.starts_with("Atomic")
    }
}

pub struct BasicBlock<'a> {
    pub label: u32,
    /// The last one ends the block.
    pub instructions: Vec<Instruction<'a>>,
}

impl<'a> BasicBlock<'a> {
    pub fn end(&self) -> &Instruction<'a> {
        self.instructions.last().expect("a program has no empty block")
    }

    /// Its `OpLoopMerge` or `OpSelectionMerge`.
    pub fn merge(&self) -> Option<&Instruction<'a>> {
        self.instructions
            .iter()
            .rev()
            .nth(1)
            .filter(|one| matches!(one.op, Op::LoopMerge | Op::SelectionMerge))
    }
}

pub struct Function<'a> {
    /// Its `OpFunction`, and then its parameters.
    pub head: Vec<Instruction<'a>>,
    pub blocks: Vec<BasicBlock<'a>>,
}

impl<'a> Function<'a> {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn callees(&self) -> impl Iterator<Item = u32> {
        self.instructions()
            .filter(|one| one.op == Op::FunctionCall)
            .map(|call| call.operand(0))
    }
}

/// Everything but the debug information.
pub struct SpirvProgram<'a> {
    pub module: &'a Module,
    pub declarations: Declarations,
    /// Capabilities, extensions, imports and the memory model.
    pub preamble: Vec<Instruction<'a>>,
    /// The module's entry point, and its execution modes.
    pub entry: Instruction<'a>,
    pub modes: Vec<Instruction<'a>>,
    pub decorations: Vec<Instruction<'a>>,
    /// Types, constants and variables.
    pub globals: Vec<Instruction<'a>>,
    pub functions: IndexMap<u32, Function<'a>>,
    /// The functions that the entry point can call, itself included.
    pub reachable: HashSet<u32>,
    definitions: HashMap<u32, Instruction<'a>>,
}

impl<'a> SpirvProgram<'a> {
    pub fn new(module: &'a Module) -> Result<Self> {
        let declarations = Declarations::new(module)?;
        let instructions = without_debugging(module)?;
        let is_wanted = |one: &&Instruction| {
            one.op == Op::EntryPoint
                && reflect::text(&one.operands[2..]) == module.reflection.entry.as_bytes()
                && is_of_stage(one.operand(0), module.reflection.stage)
        };
        let entry = *instructions.iter().find(is_wanted).ok_or_else(malformed)?;
        let mut program = Self {
            module,
            declarations,
            preamble: Vec::new(),
            entry,
            modes: Vec::new(),
            decorations: Vec::new(),
            globals: Vec::new(),
            functions: IndexMap::new(),
            reachable: HashSet::new(),
            definitions: instructions
                .iter()
                .filter(|one| one.id != 0)
                .map(|one| (one.id, *one))
                .collect(),
        };
        instructions.into_iter().try_for_each(|instruction| program.add(instruction))?;
        let blocks = program.functions.values().flat_map(|function| &function.blocks);
        if blocks.into_iter().any(|block| block.instructions.is_empty()) {
            return Err(malformed());
        }
        let mut pending = vec![program.main()];
        while let Some(id) = pending.pop() {
            if program.reachable.insert(id) {
                let function = program.functions.get(&id).filter(|function| !function.blocks.is_empty());
                pending.extend(function.ok_or_else(malformed)?.callees());
            }
        }
        program.drop_unused_workgroup_variables();
        Ok(program)
    }

    /// An optimiser would have dropped these, and they may count against the device's limit.
    fn drop_unused_workgroup_variables(&mut self) {
        let instructions = self
            .functions
            .values()
            .flat_map(Function::instructions)
            .chain(&self.decorations);
        let mut used: HashSet<u32> = instructions.flat_map(Instruction::inputs).copied().collect();
        used.extend(self.interface());
        let is_workgroups =
            |one: &Instruction| one.op == Op::Variable && one.operand(0) == StorageClass::Workgroup as u32;
        self.globals
            .retain(|global| !is_workgroups(global) || used.contains(&global.id));
    }

    fn add(&mut self, instruction: Instruction<'a>) -> Result<()> {
        let function = self.functions.last_mut().map(|(_, function)| function);
        match (instruction.op, function) {
            (Op::Function, _) => {
                self.functions
                    .insert(instruction.id, Function { head: vec![instruction], blocks: Vec::new() });
            }
            (Op::FunctionEnd | Op::EntryPoint, _) => {}
            (Op::FunctionParameter, Some(function)) => function.head.push(instruction),
            (Op::Label, Some(function)) => {
                function
                    .blocks
                    .push(BasicBlock { label: instruction.id, instructions: Vec::new() });
            }
            (_, Some(function)) => {
                function.blocks.last_mut().ok_or_else(malformed)?.instructions.push(instruction);
            }
            (Op::Capability | Op::Extension | Op::ExtInstImport | Op::MemoryModel, _) => {
                self.preamble.push(instruction);
            }
            (Op::ExecutionMode | Op::ExecutionModeId, _) => {
                if instruction.operand(0) == self.main() {
                    self.modes.push(instruction);
                }
            }
            (op, _) if op.is_annotation() || op == Op::DecorateId => {
                self.decorations.push(instruction);
            }
            _ => self.globals.push(instruction),
        }
        Ok(())
    }

    /// The id of the entry point's function.
    pub fn main(&self) -> u32 {
        self.entry.operand(1)
    }

    /// The variables that the entry point lists.
    pub fn interface(&self) -> &'a [u32] {
        let from_name = &self.entry.operands[2..];
        from_name.get(reflect::text(from_name).len() / 4 + 1..).unwrap_or_default()
    }

    pub fn reachable_functions(&self) -> impl Iterator<Item = (u32, &Function<'a>)> {
        let all = self.functions.iter().map(|(id, function)| (*id, function));
        all.filter(|(id, _)| self.reachable.contains(id))
    }

    pub fn definition(&self, id: u32) -> Option<&Instruction<'a>> {
        self.definitions.get(&id)
    }

    /// The type of a value, or 0.
    pub fn type_of(&self, id: u32) -> u32 {
        self.definition(id).map_or(0, |definition| definition.ty)
    }

    /// The storage class of a pointer, and the type that it points to. An untyped pointer has 0 for that.
    pub fn pointee(&self, pointer: u32) -> Option<(StorageClass, u32)> {
        let ty = self.definition(self.type_of(pointer))?;
        let is_pointer = matches!(ty.op, Op::TypePointer | Op::TypeUntypedPointerKHR);
        Some((StorageClass::from_u32(ty.operand(0)).filter(|_| is_pointer)?, ty.operand(1)))
    }

    pub fn is_compute(&self) -> bool {
        self.module.reflection.stage == Stage::Compute
    }

    /// The threads of a workgroup.
    pub fn threads(&self) -> u32 {
        self.module.reflection.workgroup_size.iter().product()
    }

    /// The labels that a block's last instruction can go to. A switch has its default first.
    pub fn targets(&self, end: &Instruction) -> Vec<u32> {
        match end.op {
            Op::Branch => vec![end.operand(0)],
            Op::BranchConditional => vec![end.operand(1), end.operand(2)],
            Op::Switch => [end.operand(1)]
                .into_iter()
                .chain(self.cases(end).map(|(_, label)| label))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The words of each of a switch's values, with its label.
    pub fn cases<'i>(&self, switch: &Instruction<'i>) -> impl Iterator<Item = (&'i [u32], u32)> + use<'i> {
        let bits = self.definition(self.type_of(switch.operand(0))).map_or(32, |ty| ty.operand(0));
        let width = if bits == 64 { 2 } else { 1 };
        let cases = switch.operands.get(2..).unwrap_or_default().chunks_exact(width + 1);
        cases.map(move |case| (&case[..width], case[width]))
    }
}

fn is_of_stage(model: u32, stage: Stage) -> bool {
    use spirv::ExecutionModel::{Fragment, GLCompute, Vertex};
    let known = [(Stage::Compute, GLCompute), (Stage::Vertex, Vertex), (Stage::Fragment, Fragment)];
    known.into_iter().any(|(known, its)| known == stage && its as u32 == model)
}

/// The module's instructions, each with its place, but for those that only describe the source.
fn without_debugging(module: &Module) -> Result<Vec<Instruction<'_>>> {
    let mut kept = Vec::new();
    let mut place = 0;
    let mut debugging_sets = HashSet::new();
    for words in reflect::instructions(&module.words)? {
        let instruction = Instruction::new(words, place);
        match instruction.op {
            Op::Line => place = instruction.operand(1),
            Op::NoLine => place = 0,
            Op::ExtInstImport if reflect::text(instruction.operands).starts_with(b"NonSemantic.") => {
                debugging_sets.insert(instruction.id);
            }
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR
                if debugging_sets.contains(&instruction.operand(0)) => {}
            Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension | Op::ModuleProcessed => {}
            Op::Name | Op::MemberName => {}
            _ => kept.push(instruction),
        }
    }
    Ok(kept)
}
