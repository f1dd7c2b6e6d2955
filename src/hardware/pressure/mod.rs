//! Live vector registers by source line, from the IR of ACO, which is Mesa's compiler for AMD.

mod aco;
mod liveness;
mod origins;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

pub use self::aco::lacks_lines;
use self::aco::{AcoInstruction, SourceMark};
use self::liveness::Liveness;
use crate::plan::{LineTable, Place};
use crate::results::{Holder, Line, Peak, Pressure};

/// RADV's names for the IR, and for its own count of the peak.
pub const IR: &str = "ACO IR";
pub const DRIVER_PEAK: &str = "Pre-Sched VGPRs";
/// What ACO only keeps its books with, or means to do by its choice of registers.
const FREE: [&str; 11] = [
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

/// `traces` are those of the pipeline's modules. The error says what in the IR was not understood.
pub fn of(ir: &str, traces: &[LineTable]) -> Result<Pressure, String> {
    let program = aco::parse(ir)?;
    let liveness = Liveness::new(&program);
    let marks = origins::of_instructions(&program);
    let mut lines = HashMap::<Option<SourceMark>, Line>::new();
    // Of several moments with as many registers, the peak is the first at which a line makes a value.
    let mut highest = (0, false);
    let mut peak = (0, 0);
    for (number, block) in program.blocks.iter().enumerate().rev() {
        liveness.walk(number, |index, moment| {
            let instruction = &block.instructions[index];
            let line = lines.entry(marks[number][index]).or_default();
            line.live = line.live.max(moment.registers);
            let rank = (moment.registers, instruction.mark.is_some() && !instruction.results.is_empty());
            if rank >= highest {
                (highest, peak) = (rank, (number, index));
            }
        });
        for (instruction, mark) in block.instructions.iter().zip(&marks[number]) {
            count(instruction, lines.entry(*mark).or_default());
        }
    }
    let (live, _) = highest;
    let (block, index) = peak;
    let mut values = Vec::new();
    liveness.walk(block, |at, moment| {
        if (at, moment.registers) == (index, live) && values.is_empty() {
            values.extend(moment.values());
        }
    });

    let place = |mark: Option<SourceMark>| {
        let Some((name, number)) = mark else { return Ok(Place::default()) };
        // The driver's own code, such as a ray's traversal, may have lines of its own.
        let Some(trace) = traces.iter().find(|trace| trace.name == name) else { return Ok(Place::default()) };
        trace
            .place(number)
            .cloned()
            .ok_or_else(|| format!("it names a line, {number}, that it was not given"))
    };
    let made_by = origins::of_values(&program, &marks);
    let mut held = BTreeMap::<Place, u32>::new();
    for value in values {
        *held.entry(place(made_by[value])?).or_default() += program.values[value].registers;
    }
    let mut held: Vec<_> = held.into_iter().map(|(place, registers)| Holder { place, registers }).collect();
    held.sort_by_key(|holder| std::cmp::Reverse(holder.registers));
    let mut by_place = BTreeMap::<Place, Line>::new();
    for (mark, line) in lines.into_iter().filter(|(_, line)| line.instructions > 0 || line.live == live) {
        by_place.entry(place(mark)?).or_default().absorb(&line);
    }
    let peak = Peak { live, place: place(marks[block].get(index).copied().flatten())? };
    let lines = by_place.into_iter().map(|(place, line)| Line { place, ..line }).collect();
    Ok(Pressure { peak: Some(peak), held, lines })
}

fn count(instruction: &AcoInstruction, line: &mut Line) {
    let AcoInstruction { opcode, rest, .. } = instruction;
    let storage = rest
        .split_once("storage:")
        .and_then(|(_, after)| after.split(' ').next())
        .unwrap_or_default();
    line.instructions += u32::from(!FREE.contains(opcode));
    // Where shared memory has room, ACO spills there, by instructions that it uses for nothing else.
    line.spills += u32::from(storage == "vgpr_spill" || opcode.ends_with("_addtid_b32"));
    line.scalar_spills += u32::from(["p_spill", "p_reload"].contains(opcode));
    line.scratch += u32::from(storage == "scratch");
}
