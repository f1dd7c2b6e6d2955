//! A SPIR-V binary, checked for structure and indexed by id.

use std::collections::{HashMap, HashSet, VecDeque};

use rspirv::binary::{Consumer, ParseAction};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::{
    Capability, Decoration, ExecutionMode, ExecutionModel, MAGIC_NUMBER, Op, SourceLanguage,
};

use super::{newer, uses};
use crate::plan::Stage;
use crate::{Error, Result};

pub const HEADER_WORDS: usize = 5;
/// Where the header says how many ids there are.
pub const BOUND: usize = 3;
/// The numbers that Khronos gave dxc and slangc. A stripped module names no language, but still its generator.
const HLSL_GENERATORS: [u32; 2] = [14, 40];
/// The greatest id bound that SPIR-V allows.
const ID_LIMIT: u32 = 4_194_303;

pub fn invalid(why: impl std::fmt::Display) -> Error {
    Error::Input(format!("not valid SPIR-V: {why}; compile it again, or see what spirv-val says"))
}

/// The words of a binary of either byte order, in the host's.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, rest) = bytes.as_chunks();
    let read = match chunks.first() {
        Some(&magic) if u32::from_le_bytes(magic) == MAGIC_NUMBER => u32::from_le_bytes,
        Some(&magic) if u32::from_be_bytes(magic) == MAGIC_NUMBER => u32::from_be_bytes,
        _ => return Err(invalid("it does not start with the magic number")),
    };
    if !rest.is_empty() {
        return Err(invalid("it is truncated in the middle of a word"));
    }
    Ok(chunks.iter().copied().map(read).collect())
}

/// The words of each instruction after the header.
pub fn instructions(words: &[u32]) -> Result<Vec<&[u32]>> {
    let mut rest = words
        .get(HEADER_WORDS..)
        .ok_or_else(|| invalid("it is truncated in its header"))?;
    let mut instructions = Vec::new();
    while let Some(first) = rest.first() {
        let length = (first >> 16) as usize;
        if length == 0 {
            return Err(invalid(format!("word {} starts an empty instruction", words.len() - rest.len())));
        }
        instructions.push(rest.split_off(..length).ok_or_else(|| invalid("it is truncated"))?);
    }
    Ok(instructions)
}

/// The module with only the instructions that `keep` accepts, which may change their operands.
pub fn retained(words: &[u32], mut keep: impl FnMut(Op, &mut [u32]) -> bool) -> Result<Vec<u32>> {
    let instructions = instructions(words)?;
    let mut kept = words[..HEADER_WORDS].to_vec();
    for instruction in instructions {
        let start = kept.len();
        kept.extend(instruction);
        if opcode(instruction).is_some_and(|op| !keep(op, &mut kept[start + 1..])) {
            kept.truncate(start);
        }
    }
    Ok(kept)
}

pub fn opcode(instruction: &[u32]) -> Option<Op> {
    Op::from_u32(instruction[0] & 0xffff)
}

/// The string with which these operands start.
pub fn text(words: &[u32]) -> &[u8] {
    bytemuck::cast_slice(words)
        .split(|&byte: &u8| byte == 0)
        .next()
        .unwrap_or_default()
}

#[derive(Clone, Debug)]
pub struct EntryPoint {
    pub name: String,
    pub model: ExecutionModel,
    pub(super) function: u32,
    pub(super) interface: Vec<u32>,
}

impl EntryPoint {
    pub fn stage(&self) -> Option<Stage> {
        use ExecutionModel as Model;
        Some(match self.model {
            Model::Kernel => return None,
            Model::GLCompute => Stage::Compute,
            Model::Vertex => Stage::Vertex,
            Model::Fragment => Stage::Fragment,
            Model::Geometry => Stage::Geometry,
            Model::TessellationControl => Stage::TessellationControl,
            Model::TessellationEvaluation => Stage::TessellationEvaluation,
            Model::TaskEXT | Model::TaskNV => Stage::Task,
            Model::MeshEXT | Model::MeshNV => Stage::Mesh,
            Model::RayGenerationKHR => Stage::RayGeneration,
            Model::IntersectionKHR => Stage::Intersection,
            Model::AnyHitKHR => Stage::AnyHit,
            Model::ClosestHitKHR => Stage::ClosestHit,
            Model::MissKHR => Stage::Miss,
            Model::CallableKHR => Stage::Callable,
        })
    }
}

/// An id, or a member of a struct.
type DecorationTarget = (u32, Option<u32>);

#[derive(Debug, Default)]
pub struct ParsedModule {
    pub entry_points: Vec<EntryPoint>,
    pub(super) version: (u8, u8),
    /// Whether its source is HLSL or Slang, whose matrices have their rows as its columns.
    pub(super) is_like_hlsl: bool,
    pub(super) capabilities: Vec<Capability>,
    pub(super) extensions: Vec<String>,
    /// The function, the mode, and its literals or ids.
    pub(super) modes: Vec<(u32, ExecutionMode, Vec<u32>)>,
    /// Types, constants and global variables, in order of definition.
    pub(super) globals: indexmap::IndexMap<u32, Instruction>,
    /// The opcode and operands of each `OpSpecConstantOp`.
    pub(super) operations: HashMap<u32, Vec<u32>>,
    /// The functions that compare depth as they sample.
    pub(super) comparing: HashSet<u32>,
    /// The function, operation and result of each atomic that changes memory.
    pub(super) atomics: Vec<(u32, Op, u32)>,
    pub(super) uses: uses::HandleTracker,
    /// Whether it has anything that rspirv's grammar lacks.
    pub(super) has_unknown_parts: bool,
    /// Every operand of the instructions that could not be read. Any of them may be an id that is defined there.
    pub(super) unknown_words: HashSet<u32>,
    /// Those instructions, for each of which rspirv is shown an `OpNop`.
    unread: VecDeque<Vec<u32>>,
    names: HashMap<DecorationTarget, String>,
    decorations: HashMap<(DecorationTarget, Decoration), u32>,
    /// The ids that each function mentions.
    mentions: HashMap<u32, Vec<u32>>,
    open_function: Option<(u32, Vec<u32>)>,
    defined: Vec<u32>,
    referenced: Vec<u32>,
}

impl ParsedModule {
    pub fn new(words: &[u32]) -> Result<Self> {
        // Reading each instruction alone is slower, and few modules need it.
        Self::read(words, None).or_else(|_| Self::read(words, Some(newer::InstructionFilter::default())))
    }

    /// With a `reader`, it passes over what rspirv's grammar lacks.
    fn read(words: &[u32], mut reader: Option<newer::InstructionFilter>) -> Result<Self> {
        let mut parsed = Self { has_unknown_parts: reader.is_some(), ..Self::default() };
        let instructions = instructions(words)?;
        let mut kept = words[..HEADER_WORDS].to_vec();
        parsed.is_like_hlsl = HLSL_GENERATORS.contains(&(words[2] >> 16));
        for instruction in instructions {
            match (opcode(instruction), instruction) {
                // rspirv cannot read every operation, so it sees a value of the same type instead.
                (Some(Op::SpecConstantOp), [_, ty, id, operation @ ..]) => {
                    parsed.operations.insert(*id, operation.to_vec());
                    kept.extend([3 << 16 | Op::Undef as u32, *ty, *id]);
                }
                // Embedded source text need not be UTF-8.
                (Some(Op::String), [_, id, ..]) => parsed.defined.push(*id),
                (Some(Op::Source), &[_, language, ..]) => {
                    parsed.is_like_hlsl |=
                        [SourceLanguage::HLSL as u32, SourceLanguage::Slang as u32].contains(&language);
                }
                (Some(Op::Source | Op::SourceContinued | Op::Line | Op::Nop), _) => {}
                _ => match reader.as_mut().map(|reader| reader.known_part(instruction)) {
                    None => kept.extend(instruction),
                    Some(Some(known)) => kept.extend(known),
                    Some(None) => {
                        parsed.unread.push_back(instruction[1..].to_vec());
                        kept.push(1 << 16 | Op::Nop as u32);
                    }
                },
            }
        }
        rspirv::binary::parse_words(&kept, &mut parsed).map_err(invalid)?;
        parsed.check_ids(words[3])?;
        parsed.uses.finish();
        Ok(parsed)
    }

    /// A module cut between two instructions still parses, but refers to what was lost.
    fn check_ids(&mut self, bound: u32) -> Result<()> {
        if self.open_function.is_some() || self.mentions.is_empty() {
            return Err(invalid("it is truncated"));
        }
        let mut defined = vec![false; bound.min(ID_LIMIT) as usize];
        for id in std::mem::take(&mut self.defined) {
            match defined.get_mut(id as usize) {
                Some(seen @ false) => *seen = true,
                _ => return Err(invalid(format!("id {id} is defined twice, or is out of range"))),
            }
        }
        let referenced = std::mem::take(&mut self.referenced);
        let is_defined =
            |id: &u32| defined.get(*id as usize) == Some(&true) || self.unknown_words.contains(id);
        match referenced.into_iter().find(|id| !is_defined(id)) {
            Some(id) => Err(invalid(format!("id {id} is never defined, so it may be truncated"))),
            None => Ok(()),
        }
    }

    pub(super) fn global(&self, id: u32) -> Result<&Instruction> {
        self.globals
            .get(&id)
            .ok_or_else(|| invalid(format!("id {id} is not a type or constant")))
    }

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

    /// A decoration's first operand, or 0 if it has none.
    pub(super) fn decoration(&self, id: u32, member: Option<u32>, which: Decoration) -> Option<u32> {
        self.decorations.get(&((id, member), which)).copied()
    }

    /// Whether a type is a struct none of whose members may be written.
    pub(super) fn is_read_only(&self, id: u32) -> bool {
        let members = self.globals.get(&id).filter(|ty| ty.class.opcode == Op::TypeStruct);
        let members = members.map_or(0, |ty| ty.operands.len() as u32);
        members > 0
            && (0..members).all(|member| self.decoration(id, Some(member), Decoration::NonWritable).is_some())
    }

    /// Every id that a function or its callees mention.
    pub(super) fn reachable(&self, function: u32) -> HashSet<u32> {
        let mut seen = HashSet::from([function]);
        let mut pending = vec![function];
        while let Some(id) = pending.pop() {
            pending.extend(self.mentions.get(&id).into_iter().flatten().filter(|&&id| seen.insert(id)));
        }
        seen
    }

    fn take_declaration(&mut self, instruction: Instruction) {
        use Operand::{IdRef, LiteralBit32, LiteralString};
        self.uses.declare(&instruction);
        match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::Capability, [Operand::Capability(capability)]) => self.capabilities.push(*capability),
            (Op::Extension, [LiteralString(name)]) => self.extensions.push(name.clone()),
            (_, [Operand::ExecutionModel(model), IdRef(function), LiteralString(name), rest @ ..]) => {
                let name = name.clone();
                let interface = rest.iter().filter_map(word).collect();
                self.entry_points
                    .push(EntryPoint { name, model: *model, function: *function, interface });
            }
            (_, [IdRef(function), Operand::ExecutionMode(mode), rest @ ..]) => {
                self.modes.push((*function, *mode, rest.iter().filter_map(word).collect()));
            }
            (Op::Name, [IdRef(id), LiteralString(name)]) => {
                self.names.insert((*id, None), name.clone());
            }
            (Op::MemberName, [IdRef(id), LiteralBit32(member), LiteralString(name)]) => {
                self.names.insert((*id, Some(*member)), name.clone());
            }
            (Op::Decorate, [IdRef(id), Operand::Decoration(which), rest @ ..]) => {
                self.decorations
                    .insert(((*id, None), *which), rest.first().and_then(word).unwrap_or(0));
            }
            (_, [IdRef(id), LiteralBit32(member), Operand::Decoration(which), rest @ ..]) => {
                let value = rest.first().and_then(word).unwrap_or(0);
                self.decorations.insert(((*id, Some(*member)), *which), value);
            }
            _ => self.globals.extend(instruction.result_id.map(|id| (id, instruction))),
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
        let ids = || instruction.operands.iter().filter_map(Operand::id_ref_any);
        self.defined.extend(instruction.result_id);
        // Stripping tools leave names behind, which drivers ignore.
        if !matches!(instruction.class.opcode, Op::Name | Op::MemberName) {
            self.referenced.extend(ids().chain(instruction.result_type));
        }
        match (instruction.class.opcode, &mut self.open_function) {
            (Op::Nop, open_function) => {
                let operands = self.unread.pop_front().unwrap_or_default();
                // Whatever it may name counts as used, so that no binding is left out of the layout.
                if let Some((_, mentions)) = open_function {
                    mentions.extend(&operands);
                }
                self.unknown_words.extend(operands);
            }
            (Op::Function, None) => self.open_function = instruction.result_id.map(|id| (id, Vec::new())),
            (Op::FunctionEnd, _) => self.mentions.extend(self.open_function.take()),
            (_, Some((function, mentions))) => {
                mentions.extend(ids());
                self.uses.step(*function, &instruction);
                let op = instruction.class.opcode;
                let name = instruction.class.opname;
                let result = instruction
                    .result_id
                    .filter(|_| name.starts_with("Atomic") && op != Op::AtomicLoad);
                self.atomics.extend(result.map(|result| (*function, op, result)));
                self.comparing
                    .extend(instruction.class.opname.contains("Dref").then_some(*function));
            }
            (_, None) => self.take_declaration(instruction),
        }
        ParseAction::Continue
    }
}

/// An operand as the word that encodes it, for the kinds that reflection reads.
fn word(operand: &Operand) -> Option<u32> {
    match *operand {
        Operand::IdRef(word) | Operand::LiteralBit32(word) => Some(word),
        Operand::BuiltIn(which) => Some(which as u32),
        Operand::StorageClass(class) => Some(class as u32),
        Operand::Dim(dimension) => Some(dimension as u32),
        _ => None,
    }
}

pub(super) fn operand(instruction: &Instruction, index: usize) -> Result<u32> {
    let malformed = || invalid(format!("an Op{} stands where it cannot", instruction.class.opname));
    instruction.operands.get(index).and_then(word).ok_or_else(malformed)
}
