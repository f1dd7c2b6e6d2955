//! What NVIDIA's machine code is made of, for `explain` and `stats --isa`: the mix of instructions, the widths of loads
//! and stores, spills, and the listing.

use std::collections::BTreeSet;

use crate::report::grouped;
use crate::report::pressure::{shader_name, shown_shaders};
use crate::results::{AccessDirection, Document, InstructionClass, InstructionMix, Pipeline};
use crate::table::terminal::Screen;
use crate::table::{Cell, ColumnRole, Table, TableBuilder, Tone, Weight, printable};
use crate::words::joined;

const MIX_NOTE: &str =
    "Each instruction is counted once, where it stands in the code, however often it runs.";
const WIDTHS_NOTE: &str = "\"3 × 16 B\" is three instructions that each move 16 bytes for a thread.";
const SPILLS_NOTE: &str = "The driver does not report spills, so these are estimates. An access to local memory at a \
    fixed address counts as a spill. So does shared memory that the shader does not declare.";
const LISTING_HINT: &str = "`explain --wide` prints the listing, and `--isa FOLDER` saves it.";

/// A shader whose instructions were counted.
struct CountedShader<'a> {
    row: &'a Pipeline,
    mix: &'a InstructionMix,
}

/// The tables for those of the rows whose instructions were counted. There are none if there is no such row.
pub fn tables<'a>(rows: impl IntoIterator<Item = &'a Pipeline>) -> Vec<Table> {
    let mut shaders = Vec::new();
    for row in rows {
        if let Some(mix) = &row.instruction_mix {
            shaders.push(CountedShader { row, mix });
        }
    }
    if shaders.is_empty() {
        return Vec::new();
    }

    let mut tables = vec![mix_table(&shaders)];
    shaders.retain(|shader| !shader.mix.accesses.is_empty());
    if !shaders.is_empty() {
        tables.push(widths_table(&shaders));
    }
    shaders
        .retain(|shader| shader.mix.count(InstructionClass::Local) > 0 || shader.mix.registers_in_shared > 0);
    if !shaders.is_empty() {
        tables.push(spills_table(&shaders));
    }
    tables
}

/// Starts a table with the columns that say which shader a row is.
fn table_of<'a, 's>(title: &str, shaders: &'a [CountedShader<'s>]) -> TableBuilder<'a, CountedShader<'s>> {
    let mut table = Table::over(title, shaders);
    table.column(ColumnRole::Name, "shader", |shader| shader_name(shader.row));
    let by_name = grouped(shaders, |shader| shader_name(shader.row));
    if by_name.len() < shaders.len() {
        table.column(ColumnRole::Key, "stage", |shader| &shader.row.stage);
    }
    table
}

fn mix_table(shaders: &[CountedShader]) -> Table {
    let title = format!("Instructions in NVIDIA's machine code, for {}", shaders[0].mix.architecture);
    let mut table = table_of(&title, shaders);
    table.column(ColumnRole::Answer, ">all", |shader| Cell::count(Some(shader.mix.total())));
    let classes: BTreeSet<_> = shaders.iter().flat_map(|shader| shader.mix.classes.keys()).collect();
    for &class in classes {
        table.column(ColumnRole::Answer, &format!(">{class}"), |shader| {
            let count = shader.mix.count(class);
            Cell::count(Some(count)).toned(Tone::Poor, class == InstructionClass::Local && count > 0)
        });
    }
    Table { weight: Weight::Main, notes: vec![format!("{MIX_NOTE} {LISTING_HINT}")], ..table.finish() }
}

fn widths_table(shaders: &[CountedShader]) -> Table {
    let mut table = table_of("Loads and stores, by width", shaders);
    for memory in [InstructionClass::Global, InstructionClass::Shared, InstructionClass::Local] {
        for (direction, noun) in [(AccessDirection::Load, "loads"), (AccessDirection::Store, "stores")] {
            table.column(ColumnRole::Answer, &format!("{memory} {noun}"), |shader| {
                widths_cell(shader.mix, memory, direction)
            });
        }
    }

    Table { notes: vec![WIDTHS_NOTE.into()], ..table.finish() }
}

fn spills_table(shaders: &[CountedShader]) -> Table {
    let cost_cell = |count: u64| Cell::count(Some(count)).toned(Tone::Poor, count > 0);
    let mut table = table_of("Spills and scratch", shaders);
    table.column(ColumnRole::Answer, ">spill instructions", |shader| cost_cell(shader.mix.spills));
    table.column(ColumnRole::Answer, ">array instructions", |shader| {
        cost_cell(shader.mix.count(InstructionClass::Local).saturating_sub(shader.mix.spills))
    });
    table.column(ColumnRole::Answer, ">scratch B", |shader| Cell::count(shader.row.scratch_bytes));
    table.column(ColumnRole::Answer, ">registers in shared memory", |shader| {
        cost_cell(shader.mix.registers_in_shared)
    });
    Table { notes: vec![SPILLS_NOTE.into()], ..table.finish() }
}

/// Such as `10 × 4 B, 1 × 16 B`, or nothing if there is no such access.
fn widths_cell(mix: &InstructionMix, memory: InstructionClass, direction: AccessDirection) -> Cell {
    let widths = mix.accesses_to(memory, direction);
    let text = joined(widths.map(|accesses| format!("{} × {} B", accesses.count, accesses.bytes)), ", ");
    let count = mix.count_accesses(memory, direction);
    Cell::ordered(text, count as f64).toned(Tone::Poor, memory == InstructionClass::Local && count > 0)
}

/// The listings of NVIDIA's machine code in a record of `explain`, which a terminal shows only with `--wide`.
pub fn render_listings(document: &Document, screen: Screen) -> String {
    let mut text = String::new();
    let Document::Explain(record) = document else { return text };
    for shader in shown_shaders(record) {
        let is_wanted = screen.wide && shader.row.instruction_mix.is_some();
        let Some(listing) = shader.machine_code.as_ref().filter(|_| is_wanted) else { continue };

        let title = format!("The machine code of {} on {}", shader_name(&shader.row), shader.row.target);
        text += &screen.emphasis(&printable(&title));
        for line in listing.lines().filter(|line| !line.trim().is_empty()) {
            text += &printable(&line.trim().replace('\t', " "));
            text.push('\n');
        }
        text.push('\n');
    }
    text
}
