//! Register pressure by source line, for `explain`: how many vector registers are live at each line, and which lines
//! made the values that are live at the peak.
//!
//! The input is the IR of ACO, which is Mesa's compiler for AMD. `aco` parses the IR, `liveness` finds the live values
//! at each instruction, and `origins` attributes instructions and values to source lines.

mod aco;
mod error;
mod liveness;
mod origins;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

pub use self::aco::lacks_lines;
use self::aco::{AcoInstruction, AcoProgram, SourceMark, ValueId};
pub use self::error::AcoError;
use self::liveness::Liveness;
use crate::plan::{LineTable, Place};
use crate::results::{Holder, Line, Peak, Pressure};

/// The name of the internal representation in which RADV gives ACO's IR.
pub const IR_NAME: &str = "ACO IR";
/// The name of the statistic in which RADV gives its own count of the peak.
pub const DRIVER_PEAK_STATISTIC: &str = "Pre-Sched VGPRs";
/// The pseudo-instructions that are not counted as instructions. ACO uses them for bookkeeping, or expects register
/// allocation to make them needless.
const FREE_OPCODES: [&str; 11] = [
    "p_startpgm",
    "p_logical_start",
    "p_logical_end",
    "p_phi",
    "p_linear_phi",
    "p_branch",
    "p_create_vector",
    "p_split_vector",
    "p_extract_vector",
    "p_start_linear_vgpr",
    "p_end_linear_vgpr",
];

/// The instruction at which the most registers are live.
#[derive(Clone, Copy, Default)]
struct PeakInstruction {
    block: usize,
    /// The instruction's index in its block.
    index: usize,
    registers: u32,
    /// Whether the instruction has a source line of its own, and defines a value.
    defines_source_value: bool,
}

impl PeakInstruction {
    /// Orders the possible peaks. Among those with as many registers, one that defines a value of the source wins.
    fn rank(self) -> (u32, bool) {
        (self.registers, self.defines_source_value)
    }
}

/// Works out the register pressure in ACO's IR. `line_tables` come from the pipeline's modules, and translate the IR's
/// line numbers into places in the source.
pub fn analyse(ir: &str, line_tables: &[LineTable]) -> Result<Pressure, AcoError> {
    let program = aco::parse(ir)?;
    let liveness = Liveness::new(&program);
    let marks = origins::instruction_marks(&program);
    let (lines_by_mark, peak) = measure_lines(&program, &liveness, &marks);

    let value_marks = origins::value_marks(&program, &marks);
    let mut registers_by_place = BTreeMap::<Place, u32>::new();
    for value in values_at_peak(&liveness, peak) {
        let place = place_of(value_marks[value], line_tables)?;
        *registers_by_place.entry(place).or_default() += program.values[value].registers;
    }
    let mut held: Vec<Holder> = registers_by_place
        .into_iter()
        .map(|(place, registers)| Holder { place, registers })
        .collect();
    held.sort_by_key(|holder| Reverse(holder.registers));

    let mut lines_by_place = BTreeMap::<Place, Line>::new();
    for (mark, line) in lines_by_mark {
        if line.instructions > 0 || line.live == peak.registers {
            lines_by_place.entry(place_of(mark, line_tables)?).or_default().absorb(&line);
        }
    }
    add_instructions(&mut lines_by_place, &program, &marks, line_tables)?;
    let lines = lines_by_place.into_iter().map(|(place, line)| Line { place, ..line }).collect();

    let peak_mark = marks[peak.block].get(peak.index).copied().flatten();
    let peak = Peak { live: peak.registers, place: place_of(peak_mark, line_tables)? };
    Ok(Pressure { peak: Some(peak), held, lines })
}

/// Counts the instructions and the most live registers of each marked line, and finds the program's peak.
fn measure_lines<'a>(
    program: &AcoProgram<'a>,
    liveness: &Liveness,
    marks: &[Vec<Option<SourceMark<'a>>>],
) -> (HashMap<Option<SourceMark<'a>>, Line>, PeakInstruction) {
    let mut lines = HashMap::<Option<SourceMark>, Line>::new();
    let mut peak = PeakInstruction::default();
    // The walk goes backwards, so among instructions of equal rank the first in the program becomes the peak.
    for (block_index, block) in program.blocks.iter().enumerate().rev() {
        liveness.walk_backwards(block_index, |index, live| {
            let line = lines.entry(marks[block_index][index]).or_default();
            line.live = line.live.max(live.registers);

            let instruction = &block.instructions[index];
            let here = PeakInstruction {
                block: block_index,
                index,
                registers: live.registers,
                defines_source_value: instruction.mark.is_some() && !instruction.results.is_empty(),
            };
            if here.rank() >= peak.rank() {
                peak = here;
            }
        });
        for (instruction, mark) in block.instructions.iter().zip(&marks[block_index]) {
            count_instruction(instruction, lines.entry(*mark).or_default());
        }
    }
    (lines, peak)
}

/// Gives each line the text of the instructions that were counted for it, in the program's order.
fn add_instructions(
    lines: &mut BTreeMap<Place, Line>,
    program: &AcoProgram,
    marks: &[Vec<Option<SourceMark>>],
    line_tables: &[LineTable],
) -> Result<(), AcoError> {
    let instructions = program.blocks.iter().flat_map(|block| &block.instructions);
    for (instruction, &mark) in instructions.zip(marks.iter().flatten()) {
        if !FREE_OPCODES.contains(&instruction.opcode) {
            let line = lines.entry(place_of(mark, line_tables)?).or_default();
            line.ir.push(instruction.text.into());
        }
    }
    Ok(())
}

/// The values that are in registers at the peak.
fn values_at_peak(liveness: &Liveness, peak: PeakInstruction) -> Vec<ValueId> {
    let mut values = Vec::new();
    liveness.walk_backwards(peak.block, |index, live| {
        // The walk visits an instruction twice, and both visits may have the peak's count.
        if index == peak.index && live.registers == peak.registers && values.is_empty() {
            values.extend(live.values());
        }
    });
    values
}

/// The place in the source that a mark stands for. Code that has no such place gets the default one.
fn place_of(mark: Option<SourceMark>, line_tables: &[LineTable]) -> Result<Place, AcoError> {
    let Some(SourceMark { file, line }) = mark else { return Ok(Place::default()) };
    // The driver's own code, such as a ray's traversal, may have marks that no line table knows.
    let Some(table) = line_tables.iter().find(|table| table.name == file) else {
        return Ok(Place::default());
    };
    table.place(line).cloned().ok_or(AcoError::UnknownSourceLine { line })
}

/// Adds one instruction to its line's counts of instructions, spills and scratch accesses.
fn count_instruction(instruction: &AcoInstruction, line: &mut Line) {
    let opcode = instruction.opcode;
    let storage = instruction.storage_class().unwrap_or_default();
    if !FREE_OPCODES.contains(&opcode) {
        line.instructions += 1;
    }
    // If shared memory has room, ACO spills there, with `addtid` instructions that it uses for nothing else.
    if storage == "vgpr_spill" || opcode.ends_with("_addtid_b32") {
        line.spills += 1;
    }
    if opcode == "p_spill" || opcode == "p_reload" {
        line.scalar_spills += 1;
    }
    if storage == "scratch" {
        line.scratch += 1;
    }
}
