//! The tables of `explain`: each shader's peak of live registers, and where the pressure moved between two shaders.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexMap;

use super::stats::{StatsRow, describe_target, occupancy_cell, omitted_file_notes, shader_notes};
use crate::report::pressure::{ShaderPressure, shader_name, shader_title, shown_shaders, unchanged_pairs};
use crate::results::{Explained, Explanation, Line, Place};
use crate::table::{Cell, ColumnRole, Table, Tone, Weight};
use crate::words::counted;

/// How many changed lines a comparison shows.
const MAX_CHANGED_LINES: usize = 12;
const METHOD_NOTE: &str = "Live registers are counted in the IR of ACO, Mesa's compiler for AMD, before it schedules. \
    On another GPU or driver the counts differ, but the values that a line keeps alive are mostly the same: \
    change the largest holders, and check the result there with `vkarms stats` and `vkarms bench`.";

pub fn tables(record: &Explanation) -> Vec<Table> {
    let has_pressure = ShaderPressure::shown(record).next().is_some();
    // The diagnostics or the listing of a single shader say all that its row would, so only the sentences remain.
    let is_single = record.pipelines.len() == 1 && has_pressure;
    let shaders = shown_shaders(record);
    let mut peaks = if is_single { Table::default() } else { peaks_table(&shaders) };

    let named_rows: Vec<StatsRow> =
        shaders.iter().map(|shader| (&shader.row, shader_name(&shader.row))).collect();
    peaks.lead = record.targets.iter().map(describe_target).collect();
    peaks.notes = shader_notes(&named_rows);
    peaks.notes.extend(omitted_file_notes(&record.skipped, &record.includes));
    if has_pressure {
        peaks.notes.push(METHOD_NOTE.into());
    } else {
        peaks.title = "Registers and occupancy".into();
    }

    let mut tables = vec![peaks];
    tables.extend(super::machine_code::tables(shaders.iter().map(|shader| &shader.row)));
    tables.extend(compared_pairs(record).map(|[old, new]| changes_table(&old, &new)));
    tables
}

fn peaks_table(shaders: &[&Explained]) -> Table {
    let mut table = Table::over("Peaks", shaders);
    table.column(ColumnRole::Name, "shader", |shader| Cell {
        link: Some(shader_title(&shader.row)),
        ..shader_name(&shader.row).into()
    });
    table.column(ColumnRole::Key, "target", |shader| &shader.row.target);
    table.column(ColumnRole::Answer, ">peak", |shader| {
        Cell::count(shader.pressure.peak.as_ref().map(|peak| peak.live))
    });
    table.column(ColumnRole::Answer, ">allocated", |shader| Cell::count(shader.row.registers));
    table.column(ColumnRole::Answer, ">occupancy", |shader| occupancy_cell(&shader.row));
    table.column(ColumnRole::Detail, ">next step at", |shader| Cell::count(shader.register_limit));
    table.column(ColumnRole::Detail, "peak at", |shader| {
        place_cell(shader.pressure.peak.as_ref().map(|peak| &peak.place))
    });
    table.column(ColumnRole::Extra, ">driver's peak", |shader| Cell::count(shader.driver_peak));
    table.column(ColumnRole::Extra, ">allocated with lines", |shader| {
        Cell::count(shader.registers_with_lines)
    });
    table.column(ColumnRole::Extra, "stage", |shader| &shader.row.stage);
    Table { weight: Weight::Main, ..table.finish() }
}

fn place_cell(place: Option<&Place>) -> Cell {
    place.map(Place::to_string).unwrap_or_default().into()
}

/// The old and the new shader of each pair that is shown, if the live registers of both are known.
pub fn compared_pairs(record: &Explanation) -> impl Iterator<Item = [ShaderPressure<'_>; 2]> {
    let shader = |index: usize| ShaderPressure::new(record, record.pipelines.get(index)?);
    let unchanged = unchanged_pairs(record);
    record
        .compared
        .iter()
        .filter(move |pair| !unchanged.contains(*pair))
        .filter_map(move |&[old, new]| Some([shader(old)?, shader(new)?]))
}

/// The registers of one source line in one shader. The default stands for a line that the shader does not have.
#[derive(Clone, Copy, Default)]
struct LineRegisters<'a> {
    place: Option<&'a Place>,
    /// The registers that the line's values take at the peak.
    held: u32,
    /// The most registers that are live on the line, if it has code.
    live: Option<u32>,
}

/// One source line, in the old shader and in the new.
#[derive(Default)]
struct LineChange<'a> {
    text: String,
    old: LineRegisters<'a>,
    new: LineRegisters<'a>,
}

impl LineChange<'_> {
    /// The size of the change, for ranking: first in the registers held at the peak, and then in the live registers.
    fn size(&self) -> (u32, u32) {
        let live_change = self.old.live.zip(self.new.live).map_or(0, |(old, new)| old.abs_diff(new));
        (self.old.held.abs_diff(self.new.held), live_change)
    }
}

/// What makes a line the same in two shaders even if it was moved: its text without spaces, and the number of earlier
/// lines with that text.
type LineKey = (String, usize);

/// Every line of a shader that has code or holds registers at the peak.
fn keyed_lines<'a>(shader: &ShaderPressure<'a>) -> Vec<(LineKey, LineRegisters<'a>)> {
    let pressure = &shader.explained.pressure;
    let mut lines: IndexMap<&Place, LineRegisters> = IndexMap::new();
    for line in &pressure.lines {
        lines.entry(&line.place).or_default().live = Some(line.live);
    }
    for holder in &pressure.held {
        lines.entry(&holder.place).or_default().held = holder.registers;
    }

    let mut occurrences: HashMap<String, usize> = HashMap::new();
    let mut keyed = Vec::new();
    for (place, registers) in lines {
        let source = shader.source_excerpt(place);
        let text = if source.is_empty() { place.to_string() } else { source.split_whitespace().collect() };
        let earlier = occurrences.entry(text.clone()).or_default();
        keyed.push(((text, *earlier), LineRegisters { place: Some(place), ..registers }));
        *earlier += 1;
    }
    keyed
}

/// The lines whose registers differ between two shaders, with the greatest change first.
fn changed_lines<'a>(old: &ShaderPressure<'a>, new: &ShaderPressure<'a>) -> Vec<LineChange<'a>> {
    let mut matched: IndexMap<LineKey, LineChange> = IndexMap::new();
    for (key, registers) in keyed_lines(old) {
        matched.entry(key).or_default().old = registers;
    }
    for (key, registers) in keyed_lines(new) {
        matched.entry(key).or_default().new = registers;
    }

    let mut changes: Vec<_> = matched.into_values().filter(|change| change.size() != (0, 0)).collect();
    for change in &mut changes {
        if let Some(place) = change.new.place {
            change.text = new.source_excerpt(place);
        } else if let Some(place) = change.old.place {
            change.text = old.source_excerpt(place);
        }
    }
    changes.sort_by_key(|change| Reverse(change.size()));
    changes
}

fn changes_table(old: &ShaderPressure, new: &ShaderPressure) -> Table {
    let changes = changed_lines(old, new);
    let (shown, others) = changes.split_at(MAX_CHANGED_LINES.min(changes.len()));

    let title =
        format!("Where the pressure moved, from {} to {}", shader_name(&old.explained.row), new.title());
    let mut table = Table::over(title, shown);
    table.column(ColumnRole::Name, "line", |line| place_cell(line.new.place.or(line.old.place)));
    table.column(ColumnRole::Answer, ">holds at the peak", |line| {
        change_cell(Some(line.old.held), Some(line.new.held))
    });
    table.column(ColumnRole::Answer, ">live", |line| change_cell(line.old.live, line.new.live));
    table.column(ColumnRole::Answer, "source", |line| &line.text);
    table.column(ColumnRole::Extra, "old line", |line| place_cell(line.old.place));

    let mut table = Table { weight: Weight::Main, ..table.finish() };
    table.lead.push(format!(
        "The peak was {} at {}, and is {} at {}.",
        old.peak.live, old.peak.place, new.peak.live, new.peak.place
    ));
    if changes.is_empty() {
        table.notes.push("No line's registers changed.".into());
    }
    if !others.is_empty() {
        table
            .notes
            .push(format!("{} changed less.", counted(others.len(), "other line")));
    }
    table
}

/// Two counts of registers, such as `12 → 8`. A count that is missing is shown as a dash.
fn change_cell(old: Option<u32>, new: Option<u32>) -> Cell {
    let text = |count: Option<u32>| count.map_or("–".into(), |count| count.to_string());
    let growth = f64::from(new.unwrap_or(0)) - f64::from(old.unwrap_or(0));
    Cell::ordered(format!("{} → {}", text(old), text(new)), growth)
        .toned(Tone::Good, growth < 0.0)
        .toned(Tone::Poor, growth > 0.0)
}

/// A row for each line of each shader.
pub fn csv_table(record: &Explanation) -> Table {
    let mut rows: Vec<(&Explained, &Line)> = Vec::new();
    for shader in &record.pipelines {
        rows.extend(shader.pressure.lines.iter().map(|line| (shader, line)));
    }
    let held = |shader: &Explained, place: &Place| {
        let holder = shader.pressure.held.iter().find(|holder| holder.place == *place);
        holder.map_or(0, |holder| holder.registers)
    };

    let mut table = Table::over("", &rows);
    table.column(ColumnRole::Name, "name", |(shader, _)| &shader.row.name);
    table.column(ColumnRole::Key, "entry", |(shader, _)| &shader.row.entry);
    table.column(ColumnRole::Key, "variant", |(shader, _)| shader.row.variant.clone().unwrap_or_default());
    table.column(ColumnRole::Key, "compiler", |(shader, _)| &shader.row.compiler);
    table.column(ColumnRole::Key, "target", |(shader, _)| &shader.row.target);
    table.column(ColumnRole::Key, "file", |(_, line)| line.place.file.clone().unwrap_or_default());
    table.column(ColumnRole::Key, ">line", |(_, line)| Cell::count(line.place.line));
    table.column(ColumnRole::Key, "function", |(_, line)| line.place.function.clone().unwrap_or_default());
    table.column(ColumnRole::Answer, ">live", |(_, line)| Cell::count(Some(line.live)));
    table.column(ColumnRole::Answer, ">held", |(shader, line)| Cell::count(Some(held(shader, &line.place))));
    table.column(ColumnRole::Answer, ">instructions", |(_, line)| Cell::count(Some(line.instructions)));
    table.column(ColumnRole::Answer, ">spills", |(_, line)| Cell::count(Some(line.spills)));
    table.column(ColumnRole::Answer, ">scalar_spills", |(_, line)| Cell::count(Some(line.scalar_spills)));
    table.column(ColumnRole::Answer, ">scratch", |(_, line)| Cell::count(Some(line.scratch)));
    table.finish()
}
