//! Parses a SPIR-V binary, checks its structure, and indexes it by id. The rest of reflection reads only this index.

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::IndexMap;
use rspirv::binary::{Consumer, ParseAction};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::{Capability, Decoration, ExecutionMode, ExecutionModel, Op, SourceLanguage};

use super::binary::{BOUND, GENERATOR, HEADER_WORDS, instructions, invalid_spirv, opcode};
use super::newer::InstructionFilter;
use super::uses::HandleTracker;
use crate::Result;
use crate::plan::Stage;

/// The numbers that Khronos gave dxc and slangc. A stripped module names no language, but still names its generator.
const HLSL_GENERATORS: [u32; 2] = [14, 40];
/// The greatest id bound that SPIR-V allows.
const ID_LIMIT: u32 = 4_194_303;

/// One `OpEntryPoint`.
#[derive(Clone, Debug)]
pub struct EntryPoint {
    pub name: String,
    pub model: ExecutionModel,
    /// The id of its function.
    pub(super) function: u32,
    /// The ids of the global variables that it lists.
    pub(super) interface: Vec<u32>,
}

impl EntryPoint {
    /// The entry point's stage, or `None` for an OpenCL kernel.
    pub fn stage(&self) -> Option<Stage> {
        Some(match self.model {
            ExecutionModel::Kernel => return None,
            ExecutionModel::GLCompute => Stage::Compute,
            ExecutionModel::Vertex => Stage::Vertex,
            ExecutionModel::Fragment => Stage::Fragment,
            ExecutionModel::Geometry => Stage::Geometry,
            ExecutionModel::TessellationControl => Stage::TessellationControl,
            ExecutionModel::TessellationEvaluation => Stage::TessellationEvaluation,
            ExecutionModel::TaskEXT | ExecutionModel::TaskNV => Stage::Task,
            ExecutionModel::MeshEXT | ExecutionModel::MeshNV => Stage::Mesh,
            ExecutionModel::RayGenerationKHR => Stage::RayGeneration,
            ExecutionModel::IntersectionKHR => Stage::Intersection,
            ExecutionModel::AnyHitKHR => Stage::AnyHit,
            ExecutionModel::ClosestHitKHR => Stage::ClosestHit,
            ExecutionModel::MissKHR => Stage::Miss,
            ExecutionModel::CallableKHR => Stage::Callable,
        })
    }
}

/// One `OpExecutionMode` or `OpExecutionModeId`.
#[derive(Debug)]
pub(super) struct DeclaredMode {
    /// The id of the entry point's function.
    pub function: u32,
    pub mode: ExecutionMode,
    /// The mode's literals or ids.
    pub operands: Vec<u32>,
}

/// An atomic instruction that changes memory and has a result.
#[derive(Debug)]
pub(super) struct AtomicUpdate {
    /// The id of the function that it is in.
    pub function: u32,
    pub op: Op,
    pub result: u32,
}

/// What a name or decoration applies to: an id, and perhaps the index of a member of that struct.
type DecorationTarget = (u32, Option<u32>);

/// A module's declarations by id, and a summary of what each function does. The code itself is not kept.
#[derive(Debug, Default)]
pub struct ParsedModule {
    pub entry_points: Vec<EntryPoint>,
    /// The major and minor version of SPIR-V.
    pub(super) version: (u8, u8),
    /// Whether the source is HLSL or Slang, where a matrix's rows are SPIR-V's columns.
    pub(super) is_like_hlsl: bool,
    pub(super) capabilities: Vec<Capability>,
    pub(super) extensions: Vec<String>,
    pub(super) modes: Vec<DeclaredMode>,
    /// The types, constants and global variables, in order of definition.
    pub(super) globals: IndexMap<u32, Instruction>,
    /// The opcode and operands of each `OpSpecConstantOp`.
    pub(super) spec_constant_ops: HashMap<u32, Vec<u32>>,
    /// The functions that compare depth as they sample.
    pub(super) depth_comparing_functions: HashSet<u32>,
    pub(super) atomic_updates: Vec<AtomicUpdate>,
    pub(super) handles: HandleTracker,
    /// Whether the module has anything that rspirv's grammar lacks.
    pub(super) has_unknown_parts: bool,
    /// Every operand of the instructions that could not be read. Any of them may be an id that is defined there.
    pub(super) unknown_words: HashSet<u32>,
    names: HashMap<DecorationTarget, String>,
    /// The first operand of each decoration, or 0 if it has none.
    decorations: HashMap<(DecorationTarget, Decoration), u32>,
    /// The ids that each function mentions.
    mentions: HashMap<u32, Vec<u32>>,

    // The remaining fields are used only while parsing.
    /// The operands of the instructions that could not be read, in order. rspirv is shown an `OpNop` for each.
    unreadable: VecDeque<Vec<u32>>,
    /// The function that is being parsed, and the ids that it has mentioned so far.
    open_function: Option<(u32, Vec<u32>)>,
    defined_ids: Vec<u32>,
    referenced_ids: Vec<u32>,
}

impl ParsedModule {
    /// Parses a module. What is newer than rspirv's grammar is skipped, but a damaged module is refused.
    pub fn new(words: &[u32]) -> Result<Self> {
        // The filter parses each instruction alone, which is slower, and few modules need it.
        Self::parse(words, None).or_else(|_| Self::parse(words, Some(InstructionFilter::default())))
    }

    /// Parses a module. A `filter` takes out what rspirv's grammar lacks.
    fn parse(words: &[u32], mut filter: Option<InstructionFilter>) -> Result<Self> {
        let instructions = instructions(words)?;
        let mut parsed = Self {
            has_unknown_parts: filter.is_some(),
            is_like_hlsl: HLSL_GENERATORS.contains(&(words[GENERATOR] >> 16)),
            ..Self::default()
        };

        // This copy of the module has only what rspirv can parse.
        let mut readable = words[..HEADER_WORDS].to_vec();
        for instruction in instructions {
            match (opcode(instruction), instruction) {
                // rspirv cannot read every operation, so it sees an undefined value of the same type instead.
                (Some(Op::SpecConstantOp), [_, ty, id, operation @ ..]) => {
                    parsed.spec_constant_ops.insert(*id, operation.to_vec());
                    readable.extend([(3 << 16) | Op::Undef as u32, *ty, *id]);
                }
                // Embedded source text need not be UTF-8.
                (Some(Op::String), [_, id, ..]) => parsed.defined_ids.push(*id),
                (Some(Op::Source), &[_, language, ..]) => {
                    parsed.is_like_hlsl |=
                        [SourceLanguage::HLSL as u32, SourceLanguage::Slang as u32].contains(&language);
                }
                (Some(Op::Source | Op::SourceContinued | Op::Line | Op::Nop), _) => {}
                _ => match &mut filter {
                    None => readable.extend(instruction),
                    Some(filter) => {
                        if let Some(known_part) = filter.known_part(instruction) {
                            readable.extend(known_part);
                        } else {
                            parsed.unreadable.push_back(instruction[1..].to_vec());
                            readable.push((1 << 16) | Op::Nop as u32);
                        }
                    }
                },
            }
        }

        rspirv::binary::parse_words(&readable, &mut parsed).map_err(invalid_spirv)?;
        parsed.check_ids(words[BOUND])?;
        parsed.handles.finish();
        Ok(parsed)
    }

    /// Checks that each id is defined exactly once. A module that was cut between two instructions still parses, but
    /// refers to what was lost.
    fn check_ids(&mut self, bound: u32) -> Result<()> {
        if self.open_function.is_some() || self.mentions.is_empty() {
            return Err(invalid_spirv("it is truncated"));
        }

        let mut is_defined = vec![false; bound.min(ID_LIMIT) as usize];
        for id in std::mem::take(&mut self.defined_ids) {
            if is_defined.get(id as usize) != Some(&false) {
                return Err(invalid_spirv(format!("id {id} is defined twice, or is out of range")));
            }
            is_defined[id as usize] = true;
        }

        for id in std::mem::take(&mut self.referenced_ids) {
            if is_defined.get(id as usize) != Some(&true) && !self.unknown_words.contains(&id) {
                return Err(invalid_spirv(format!("id {id} is never defined, so it may be truncated")));
            }
        }
        Ok(())
    }

    /// The instruction that defines a type, constant or global variable.
    pub(super) fn global(&self, id: u32) -> Result<&Instruction> {
        self.globals
            .get(&id)
            .ok_or_else(|| invalid_spirv(format!("id {id} is not a type or constant")))
    }

    /// The debug name of an id, or of a member of that struct, unless it is empty.
    pub(super) fn name(&self, id: u32, member: Option<u32>) -> Option<&str> {
        self.names
            .get(&(id, member))
            .map(String::as_str)
            .filter(|name| !name.is_empty())
    }

    /// The debug name of an entry point's function.
    pub fn function_name(&self, entry: &EntryPoint) -> Option<&str> {
        self.name(entry.function, None)
    }

    /// If an id, or a member of that struct, has the decoration: its first operand, or 0 if it has no operands.
    pub(super) fn decoration(&self, id: u32, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&((id, member), decoration)).copied()
    }

    /// Whether a type is a struct none of whose members may be written.
    pub(super) fn is_read_only(&self, id: u32) -> bool {
        let Some(ty) = self.globals.get(&id).filter(|ty| ty.class.opcode == Op::TypeStruct) else {
            return false;
        };
        let member_count = ty.operands.len() as u32;
        let is_non_writable = |member| self.decoration(id, Some(member), Decoration::NonWritable).is_some();
        member_count > 0 && (0..member_count).all(is_non_writable)
    }

    /// A function's id, and every id that the function or its callees mention.
    pub(super) fn reachable(&self, function: u32) -> HashSet<u32> {
        let mut seen = HashSet::from([function]);
        let mut pending = vec![function];
        while let Some(id) = pending.pop() {
            let Some(mentions) = self.mentions.get(&id) else { continue };
            for &mentioned in mentions {
                if seen.insert(mentioned) {
                    pending.push(mentioned);
                }
            }
        }
        seen
    }

    /// Indexes an instruction that stands outside the functions.
    fn add_declaration(&mut self, instruction: Instruction) {
        use Operand::{IdRef, LiteralBit32, LiteralString};
        let all_words = |operands: &[Operand]| operands.iter().filter_map(operand_word).collect();
        let first_word = |operands: &[Operand]| operands.first().and_then(operand_word).unwrap_or(0);

        self.handles.add_declaration(&instruction);
        match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::Capability, [Operand::Capability(capability)]) => self.capabilities.push(*capability),
            (Op::Extension, [LiteralString(name)]) => self.extensions.push(name.clone()),
            (_, [Operand::ExecutionModel(model), IdRef(function), LiteralString(name), interface @ ..]) => {
                self.entry_points.push(EntryPoint {
                    name: name.clone(),
                    model: *model,
                    function: *function,
                    interface: all_words(interface),
                });
            }
            (_, [IdRef(function), Operand::ExecutionMode(mode), rest @ ..]) => {
                self.modes
                    .push(DeclaredMode { function: *function, mode: *mode, operands: all_words(rest) });
            }
            (Op::Name, [IdRef(id), LiteralString(name)]) => {
                self.names.insert((*id, None), name.clone());
            }
            (Op::MemberName, [IdRef(id), LiteralBit32(member), LiteralString(name)]) => {
                self.names.insert((*id, Some(*member)), name.clone());
            }
            (Op::Decorate, [IdRef(id), Operand::Decoration(decoration), rest @ ..]) => {
                self.decorations.insert(((*id, None), *decoration), first_word(rest));
            }
            (_, [IdRef(id), LiteralBit32(member), Operand::Decoration(decoration), rest @ ..]) => {
                self.decorations.insert(((*id, Some(*member)), *decoration), first_word(rest));
            }
            _ => {
                if let Some(id) = instruction.result_id {
                    self.globals.insert(id, instruction);
                }
            }
        }
    }

    /// Notes what an instruction inside a function does with handles, atomics and depth comparisons.
    fn add_code(&mut self, function: u32, instruction: &Instruction) {
        self.handles.add_code(function, instruction);
        let op = instruction.class.opcode;
        let name = instruction.class.opname;
        if name.starts_with("Atomic")
            && op != Op::AtomicLoad
            && let Some(result) = instruction.result_id
        {
            self.atomic_updates.push(AtomicUpdate { function, op, result });
        }
        if name.contains("Dref") {
            self.depth_comparing_functions.insert(function);
        }
    }
}

impl Consumer for ParsedModule {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, header: ModuleHeader) -> ParseAction {
        self.version = header.version();
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        let op = instruction.class.opcode;
        if let Some(id) = instruction.result_id {
            self.defined_ids.push(id);
        }
        // Stripping tools leave behind names of ids that are gone, which drivers ignore.
        if !matches!(op, Op::Name | Op::MemberName) {
            self.referenced_ids.extend(operand_ids(&instruction));
            if let Some(ty) = instruction.result_type {
                self.referenced_ids.push(ty);
            }
        }

        match (op, &mut self.open_function) {
            (Op::Nop, open_function) => {
                let operands = self.unreadable.pop_front().unwrap_or_default();
                // Whatever an unreadable instruction may name counts as used, so that no binding is left out of the
                // layout.
                if let Some((_, mentions)) = open_function {
                    mentions.extend(&operands);
                }
                self.unknown_words.extend(operands);
            }
            (Op::Function, None) => self.open_function = instruction.result_id.map(|id| (id, Vec::new())),
            (Op::FunctionEnd, open_function) => {
                if let Some((function, mentions)) = open_function.take() {
                    self.mentions.insert(function, mentions);
                }
            }
            (_, Some((function, mentions))) => {
                mentions.extend(operand_ids(&instruction));
                let function = *function;
                self.add_code(function, &instruction);
            }
            (_, None) => self.add_declaration(instruction),
        }
        ParseAction::Continue
    }
}

/// The ids among an instruction's operands.
pub(super) fn operand_ids(instruction: &Instruction) -> impl Iterator<Item = u32> {
    instruction.operands.iter().filter_map(Operand::id_ref_any)
}

/// An operand as the word that encodes it, for the kinds of operand that reflection reads.
fn operand_word(operand: &Operand) -> Option<u32> {
    match *operand {
        Operand::IdRef(word) | Operand::LiteralBit32(word) => Some(word),
        Operand::BuiltIn(built_in) => Some(built_in as u32),
        Operand::StorageClass(class) => Some(class as u32),
        Operand::Dim(dimension) => Some(dimension as u32),
        _ => None,
    }
}

/// The word of an instruction's operand, counted after its result. An error means that the instruction is not of the
/// kind that the caller had a right to expect.
pub(super) fn operand(instruction: &Instruction, index: usize) -> Result<u32> {
    let misplaced = || invalid_spirv(format!("an Op{} stands where it cannot", instruction.class.opname));
    instruction.operands.get(index).and_then(operand_word).ok_or_else(misplaced)
}
