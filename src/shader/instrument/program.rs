//! Parses a module into functions, blocks and instructions. Each instruction keeps its words, so one that is
//! newer than rspirv's grammar passes through unchanged.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use spirv::{ExecutionModel, Op, StorageClass};

use crate::plan::{Module, Stage};
use crate::shader::reflect::{self, Declarations};
use crate::{Error, Result};

/// The error for a module that cannot be instrumented. Its arm is then listed as unchecked.
pub fn malformed() -> Error {
    Error::Unsupported("its SPIR-V has a form that vkarms cannot instrument".into())
}

/// One SPIR-V instruction.
#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    /// The opcode, or `Nop` if rspirv does not know it.
    pub op: Op,
    /// The whole instruction, from its first word.
    pub words: &'a [u32],
    /// The type of the result, or 0 if there is none.
    pub ty: u32,
    /// The id of the result, or 0 if there is none.
    pub id: u32,
    /// The words after the result's type and id.
    pub operands: &'a [u32],
    /// The number of the instruction's place in the module's line table, or 0.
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

    /// One of the operands. A missing operand reads as 0, which is no id.
    pub fn operand(&self, index: usize) -> u32 {
        self.operands.get(index).copied().unwrap_or_default()
    }

    /// The ids that the instruction uses, up to its first operand of another kind. For an unknown
    /// instruction, this is every word.
    pub fn inputs(&self) -> &'a [u32] {
        let kinds = self.grammar.operands.iter().map(|operand| operand.kind);
        let mut kinds =
            kinds.filter(|kind| !matches!(kind, OperandKind::IdResultType | OperandKind::IdResult));
        let is_literal = |kind| {
            use OperandKind::{IdMemorySemantics, IdRef, IdScope, LiteralExtInstInteger, PairIdRefIdRef};
            !matches!(kind, IdRef | IdScope | IdMemorySemantics | LiteralExtInstInteger | PairIdRefIdRef)
        };
        if self.op == Op::ExtInst {
            // The first two operands name the instruction set and the instruction.
            return self.operands.get(2..).unwrap_or_default();
        }
        match kinds.position(is_literal) {
            Some(count) => &self.operands[..count.min(self.operands.len())],
            None => self.operands,
        }
    }

    /// The instruction's name for a message, such as `OpLoad`.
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

/// A basic block of a function.
pub struct BasicBlock<'a> {
    pub label: u32,
    /// The instructions after the label. The last is the terminator.
    pub instructions: Vec<Instruction<'a>>,
}

impl<'a> BasicBlock<'a> {
    /// The branch or return that ends the block.
    pub fn terminator(&self) -> &Instruction<'a> {
        self.instructions.last().expect("a program has no empty block")
    }

    /// The block's `OpLoopMerge` or `OpSelectionMerge`, if it is the header of a construct.
    pub fn merge(&self) -> Option<&Instruction<'a>> {
        self.instructions
            .iter()
            .rev()
            .nth(1)
            .filter(|instruction| matches!(instruction.op, Op::LoopMerge | Op::SelectionMerge))
    }
}

/// A function of the module.
pub struct Function<'a> {
    /// The `OpFunction`, and then the parameters.
    pub head: Vec<Instruction<'a>>,
    pub blocks: Vec<BasicBlock<'a>>,
}

impl<'a> Function<'a> {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    /// The id of the function that each call goes to.
    pub fn callees(&self) -> impl Iterator<Item = u32> {
        self.instructions()
            .filter(|instruction| instruction.op == Op::FunctionCall)
            .map(|call| call.operand(0))
    }
}

/// A parsed module, with everything but its debug information.
pub struct SpirvProgram<'a> {
    pub module: &'a Module,
    pub declarations: Declarations,
    /// Capabilities, extensions, imports and the memory model.
    pub preamble: Vec<Instruction<'a>>,
    /// The `OpEntryPoint` that is instrumented. Any others are dropped.
    pub entry: Instruction<'a>,
    /// The execution modes of that entry point.
    pub modes: Vec<Instruction<'a>>,
    pub decorations: Vec<Instruction<'a>>,
    /// Types, constants and global variables.
    pub globals: Vec<Instruction<'a>>,
    pub functions: IndexMap<u32, Function<'a>>,
    /// The functions that the entry point can call, itself included.
    pub reachable: HashSet<u32>,
    /// The instruction that defines each id.
    definitions: HashMap<u32, Instruction<'a>>,
}

impl<'a> SpirvProgram<'a> {
    pub fn new(module: &'a Module) -> Result<Self> {
        let declarations = Declarations::new(module)?;
        let instructions = without_debug_info(module)?;
        let is_wanted_entry = |instruction: &&Instruction| {
            instruction.op == Op::EntryPoint
                && reflect::literal_string(&instruction.operands[2..]) == module.reflection.entry.as_bytes()
                && is_of_stage(instruction.operand(0), module.reflection.stage)
        };
        let entry = *instructions.iter().find(is_wanted_entry).ok_or_else(malformed)?;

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
                .filter(|instruction| instruction.id != 0)
                .map(|instruction| (instruction.id, *instruction))
                .collect(),
        };
        for instruction in instructions {
            program.add(instruction)?;
        }

        let mut blocks = program.functions.values().flat_map(|function| &function.blocks);
        if blocks.any(|block| block.instructions.is_empty()) {
            return Err(malformed());
        }
        program.find_reachable_functions()?;
        program.drop_unused_workgroup_variables();
        Ok(program)
    }

    /// Follows the calls from the entry point. Fails if one goes to a function that has no body.
    fn find_reachable_functions(&mut self) -> Result<()> {
        let mut pending = vec![self.main()];
        while let Some(id) = pending.pop() {
            if self.reachable.insert(id) {
                let function = self.functions.get(&id).filter(|function| !function.blocks.is_empty());
                pending.extend(function.ok_or_else(malformed)?.callees());
            }
        }
        Ok(())
    }

    /// Drops the workgroup variables that nothing uses. An optimiser would have dropped them, and they may
    /// count against the device's limit.
    fn drop_unused_workgroup_variables(&mut self) {
        let instructions = self
            .functions
            .values()
            .flat_map(Function::instructions)
            .chain(&self.decorations);
        let mut used: HashSet<u32> = instructions.flat_map(Instruction::inputs).copied().collect();
        used.extend(self.interface());
        let is_workgroup_variable = |instruction: &Instruction| {
            instruction.op == Op::Variable && instruction.operand(0) == StorageClass::Workgroup as u32
        };
        self.globals
            .retain(|global| !is_workgroup_variable(global) || used.contains(&global.id));
    }

    /// Puts the next instruction of the module into its section, or into the function that is being read.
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
        from_name
            .get(reflect::literal_string(from_name).len() / 4 + 1..)
            .unwrap_or_default()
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

    /// The storage class of a pointer value, and the type that it points to, which is 0 for an untyped
    /// pointer. `None` if the value is no pointer.
    pub fn pointee(&self, pointer: u32) -> Option<(StorageClass, u32)> {
        let ty = self.definition(self.type_of(pointer))?;
        if !matches!(ty.op, Op::TypePointer | Op::TypeUntypedPointerKHR) {
            return None;
        }
        Some((StorageClass::from_u32(ty.operand(0))?, ty.operand(1)))
    }

    pub fn is_compute(&self) -> bool {
        self.module.reflection.stage == Stage::Compute
    }

    /// The number of threads in a workgroup.
    pub fn threads(&self) -> u32 {
        self.module.reflection.workgroup_size.iter().product()
    }

    /// The labels that a block's terminator can go to. A switch has its default first.
    pub fn targets(&self, terminator: &Instruction) -> Vec<u32> {
        match terminator.op {
            Op::Branch => vec![terminator.operand(0)],
            Op::BranchConditional => vec![terminator.operand(1), terminator.operand(2)],
            Op::Switch => {
                let mut labels = vec![terminator.operand(1)];
                labels.extend(self.cases(terminator).map(|(_, label)| label));
                labels
            }
            _ => Vec::new(),
        }
    }

    /// The cases of a switch: the words of each value, with its label.
    pub fn cases<'i>(&self, switch: &Instruction<'i>) -> impl Iterator<Item = (&'i [u32], u32)> + use<'i> {
        let bits = self.definition(self.type_of(switch.operand(0))).map_or(32, |ty| ty.operand(0));
        let width = if bits == 64 { 2 } else { 1 };
        let cases = switch.operands.get(2..).unwrap_or_default().chunks_exact(width + 1);
        cases.map(move |case| (&case[..width], case[width]))
    }
}

/// Whether an entry point's execution model is that of this stage.
fn is_of_stage(model: u32, stage: Stage) -> bool {
    let wanted = match stage {
        Stage::Compute => ExecutionModel::GLCompute,
        Stage::Vertex => ExecutionModel::Vertex,
        Stage::Fragment => ExecutionModel::Fragment,
        _ => return false,
    };
    model == wanted as u32
}

/// The module's instructions, each with its place in the source, without those that only describe the source.
fn without_debug_info(module: &Module) -> Result<Vec<Instruction<'_>>> {
    let mut kept = Vec::new();
    let mut place = 0;
    let mut debugging_sets = HashSet::new();
    for words in reflect::instructions(&module.words)? {
        let instruction = Instruction::new(words, place);
        match instruction.op {
            Op::Line => place = instruction.operand(1),
            Op::NoLine => place = 0,
            Op::ExtInstImport
                if reflect::literal_string(instruction.operands).starts_with(b"NonSemantic.") =>
            {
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
