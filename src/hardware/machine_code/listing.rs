//! Reads the text that `nvdisasm` prints, and counts the instructions in it.
//!
//! ```text
//!     .headerflags    @"EF_CUDA_64BIT_ADDRESS EF_CUDA_SM90 EF_CUDA_VIRTUAL_SM(EF_CUDA_SM90)"
//!         /*0000*/                   S2R R0, SR_TID.X ;
//!         /*0010*/              @!P0 LDG.E.128.CONSTANT R4, [R3.U32+UR4], !P1 ;
//! ```

use std::collections::BTreeMap;

use super::opcodes;
use crate::results::{InstructionClass, InstructionMix, MemoryAccesses, Pipeline};

/// The length of every instruction, from Volta on.
const INSTRUCTION_BYTES: u64 = 16;
/// The number of Volta's instruction set.
const OLDEST_ARCHITECTURE: u32 = 70;

/// Why a listing could not be counted. Each message follows "cannot read what nvdisasm printed:".
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListingError {
    #[error("it names no instruction set")]
    NoArchitecture,
    #[error("the code is for SM{0}, and vkarms knows only SM{OLDEST_ARCHITECTURE} and later")]
    OldArchitecture(u32),
    #[error("it has {listed} instructions for {code_bytes} bytes of code")]
    WrongLength { listed: u64, code_bytes: u64 },
}

/// One line of a listing.
struct ListedInstruction<'a> {
    /// Its offset in the code, in bytes. Branches name their targets by it.
    address: u64,
    /// The condition under which it runs, such as `@!P0`. It is empty if there is none.
    predicate: &'a str,
    /// The opcode with its modifiers, such as `LDG.E.128`.
    opcode: &'a str,
    operands: &'a str,
}

impl<'a> ListedInstruction<'a> {
    /// Returns `None` for a line that holds no instruction.
    fn parse(line: &'a str) -> Option<Self> {
        let (address, text) = line.trim().strip_prefix("/*")?.split_once("*/")?;
        let address = u64::from_str_radix(address, 16).ok()?;
        let text = text.trim_end_matches(';').trim();

        let (predicate, text) = if text.starts_with('@') { text.split_once(' ')? } else { ("", text) };
        let text = text.trim_start();
        let (opcode, operands) = text.split_once(' ').unwrap_or((text, ""));
        let is_opcode = opcode.starts_with(|first: char| first.is_ascii_uppercase());
        is_opcode.then_some(Self { address, predicate, opcode, operands: operands.trim() })
    }

    fn class(&self) -> InstructionClass {
        opcodes::class_of(self.opcode, self.operands)
    }

    /// Whether it is like `STL [0x1b0], R9`, and unlike `STL [R6], R7` and `STL.128 [0x10], RZ`.
    fn looks_like_spill(&self) -> bool {
        let has_fixed_address = self.operands.contains("[0x") || self.operands.contains("[RZ]");
        self.class() == InstructionClass::Local && has_fixed_address && !self.operands.ends_with(", RZ")
    }

    fn branches_to_itself(&self) -> bool {
        self.opcode == "BRA" && self.predicate.is_empty() && self.operands == format!("{:#x}", self.address)
    }
}

/// Removes what the compiler puts after the last instruction that can run: a branch to itself, and then `NOP`s.
fn without_padding(mut instructions: Vec<ListedInstruction>) -> Vec<ListedInstruction> {
    while instructions.last().is_some_and(|last| last.opcode == "NOP") {
        instructions.pop();
    }
    instructions.pop_if(|last| last.branches_to_itself());
    instructions
}

/// Counts the instructions in the listing of a program that has `code_bytes` of code.
pub fn count_instructions(listing: &str, code_bytes: u64) -> Result<InstructionMix, ListingError> {
    let architecture = architecture(listing).ok_or(ListingError::NoArchitecture)?;
    if architecture < OLDEST_ARCHITECTURE {
        return Err(ListingError::OldArchitecture(architecture));
    }
    let instructions: Vec<_> = listing.lines().filter_map(ListedInstruction::parse).collect();
    let listed = instructions.len() as u64;
    if listed == 0 || listed * INSTRUCTION_BYTES > code_bytes {
        return Err(ListingError::WrongLength { listed, code_bytes });
    }

    let mut classes = BTreeMap::new();
    // nvdisasm leaves out the instructions that NVIDIA has not published, such as those of ray queries.
    let left_out = code_bytes / INSTRUCTION_BYTES - listed;
    if left_out > 0 {
        classes.insert(InstructionClass::Other, left_out);
    }

    let mut access_counts = BTreeMap::new();
    let mut spills = 0;
    for instruction in without_padding(instructions) {
        spills += u64::from(instruction.looks_like_spill());
        let class = instruction.class();
        *classes.entry(class).or_default() += 1;
        if let Some((direction, bytes)) = opcodes::access_of(instruction.opcode) {
            *access_counts.entry((class, direction, bytes)).or_default() += 1;
        }
    }
    let accesses = access_counts
        .into_iter()
        .map(|((memory, direction, bytes), count)| MemoryAccesses { memory, direction, bytes, count })
        .collect();
    let architecture = format!("SM{architecture}");
    Ok(InstructionMix { architecture, classes, accesses, spills, registers_in_shared: 0 })
}

/// The registers of each thread that the compiler seems to have spilled to shared memory. It adds a word for each
/// register and thread to what the shader declares, so any other surplus is not taken for spills.
pub fn registers_in_shared(row: &Pipeline) -> Option<u64> {
    let surplus = row.shared_bytes?.checked_sub(row.declared_shared_bytes?)?;
    let bytes_per_register = 4 * u64::from(row.threads?);
    (surplus.checked_rem(bytes_per_register)? == 0).then(|| surplus / bytes_per_register)
}

/// The number of the instruction set that a listing's header names: 90 for `EF_CUDA_SM90` or `.target sm_90a`.
fn architecture(listing: &str) -> Option<u32> {
    let (_, rest) = listing.split_once("EF_CUDA_SM").or_else(|| listing.split_once("sm_"))?;
    rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}
