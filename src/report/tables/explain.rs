//! Tables of `explain`: each shader's peak, and where the pressure moved between two.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::stats::{introduce, occupancy, omitted};
use crate::report::pressure::{ShaderPressure, name};
use crate::results::{Explained, Explanation, Place};
use crate::table::{Cell, ColumnRole, Table, Tone, Weight};
use crate::words::counted;

/// How many lines a comparison shows.
const MOVES: usize = 12;
const METHOD: &str = "Live registers are counted in the IR of ACO, Mesa's compiler for AMD, before it schedules. \
    On another GPU or driver the counts differ, but the values that a line keeps alive are mostly the same: \
    change the largest holders, and check the result there with `vkarms stats` and `vkarms bench`.";

pub fn tables(record: &Explanation) -> Vec<Table> {
    let rows: Vec<_> = record.pipelines.iter().collect();
    let mut table = Table::over("Peaks", &rows);
    table.column(ColumnRole::Name, "shader", |found| name(&found.row));
    table.column(ColumnRole::Key, "target", |found| &found.row.target);
    table.column(ColumnRole::Answer, ">peak", |found| {
        Cell::count(found.pressure.peak.as_ref().map(|peak| peak.live))
    });
    table.column(ColumnRole::Answer, ">allocated", |found| Cell::count(found.row.registers));
    table.column(ColumnRole::Answer, ">occupancy", |found| occupancy(&found.row));
    table.column(ColumnRole::Detail, ">next step at", |found| Cell::count(found.register_limit));
    table.column(ColumnRole::Detail, "peak at", |found| {
        found
            .pressure
            .peak
            .as_ref()
            .map(|peak| peak.place.to_string())
            .unwrap_or_default()
    });
    table.column(ColumnRole::Extra, ">driver's peak", |found| Cell::count(found.driver_peak));
    table.column(ColumnRole::Extra, ">allocated with lines", |found| Cell::count(found.registers_with_lines));
    table.column(ColumnRole::Extra, "stage", |found| &found.row.stage);
    let mut peaks = Table { weight: Weight::Main, ..table.finish() };
    if let ([_], Some(_)) = (&rows[..], ShaderPressure::all(record).next()) {
        // All that it would say of one shader has been said.
        peaks = Table::default();
    }
    peaks.lead = record.targets.iter().map(introduce).collect();
    peaks.notes =
        super::stats::notes(&rows.iter().map(|found| (&found.row, name(&found.row))).collect::<Vec<_>>());
    peaks.notes.extend(omitted(&record.skipped, &record.includes));
    peaks.notes.extend(ShaderPressure::all(record).next().map(|_| METHOD.into()));
    [peaks].into_iter().chain(compared(record).map(|pair| moves(&pair))).collect()
}

pub fn compared(record: &Explanation) -> impl Iterator<Item = [ShaderPressure<'_>; 2]> {
    let shader = |index: usize| ShaderPressure::new(record, record.pipelines.get(index)?);
    record
        .compared
        .iter()
        .filter_map(move |&[old, new]| Some([shader(old)?, shader(new)?]))
}

/// One line, in the old shader and in the new.
#[derive(Default)]
struct LineChange<'a> {
    text: String,
    places: [Option<&'a Place>; 2],
    held: [u32; 2],
    live: [Option<u32>; 2],
}

impl LineChange<'_> {
    fn size(&self) -> (u32, u32) {
        let live = self.live[0].zip(self.live[1]).map_or(0, |(old, new)| old.abs_diff(new));
        (self.held[0].abs_diff(self.held[1]), live)
    }
}

/// Lines are matched by their text, and like lines by their order, so that one that was moved is still the same.
fn moves(pair: &[ShaderPressure; 2]) -> Table {
    let mut moves = IndexMap::<_, LineChange>::new();
    for (side, shader) in pair.iter().enumerate() {
        let pressure = &shader.explained.pressure;
        let mut places =
            IndexMap::<_, _>::from_iter(pressure.lines.iter().map(|it| (&it.place, (0, Some(it.live)))));
        pressure
            .held
            .iter()
            .for_each(|holder| places.entry(&holder.place).or_default().0 = holder.registers);
        let mut seen = HashMap::<String, usize>::new();
        for (place, (held, live)) in places {
            let text = shader.quote(place);
            let words = if text.is_empty() { place.to_string() } else { text.split_whitespace().collect() };
            let count = *seen.entry(words.clone()).and_modify(|count| *count += 1).or_default();
            let one = moves.entry((words, count)).or_default();
            (one.text, one.places[side], one.held[side], one.live[side]) = (text, Some(place), held, live);
        }
    }
    let mut moves: Vec<_> = moves.into_values().filter(|one| one.size() != (0, 0)).collect();
    moves.sort_by_key(|one| std::cmp::Reverse(one.size()));
    let more = moves.split_off(MOVES.min(moves.len())).len();

    let [old, new] = pair;
    let mut table = Table::over(
        format!("Where the pressure moved, from {} to {}", name(&old.explained.row), new.title()),
        &moves,
    );
    let arrow = |[old, new]: [Option<u32>; 2]| {
        let [before, after] = [old, new].map(|count| count.map_or("–".into(), |count| count.to_string()));
        let by = f64::from(new.unwrap_or(0)) - f64::from(old.unwrap_or(0));
        Cell::ordered(format!("{before} → {after}"), by)
            .toned(Tone::Good, by < 0.0)
            .toned(Tone::Poor, by > 0.0)
    };
    table.column(ColumnRole::Name, "line", |one| {
        one.places[1].or(one.places[0]).map(Place::to_string).unwrap_or_default()
    });
    table.column(ColumnRole::Answer, ">holds at the peak", |one| arrow(one.held.map(Some)));
    table.column(ColumnRole::Answer, ">live", |one| arrow(one.live));
    table.column(ColumnRole::Answer, "source", |one| &one.text);
    table
        .column(ColumnRole::Extra, "old line", |one| one.places[0].map(Place::to_string).unwrap_or_default());
    let mut table = Table { weight: Weight::Main, ..table.finish() };
    let [from, to] = [old.peak, new.peak].map(|peak| format!("{} at {}", peak.live, peak.place));
    table.lead.push(format!("The peak was {from}, and is {to}."));
    table
        .notes
        .extend(moves.is_empty().then(|| "No line's registers changed.".into()));
    table
        .notes
        .extend((more > 0).then(|| format!("{} changed less.", counted(more, "other line"))));
    table
}

/// A row for each line of each shader, for a spreadsheet.
pub fn flat(record: &Explanation) -> Table {
    let rows = record
        .pipelines
        .iter()
        .flat_map(|found| found.pressure.lines.iter().map(move |line| (found, line)));
    let rows: Vec<_> = rows.into_iter().collect();
    let held = |found: &Explained, place: &Place| {
        found
            .pressure
            .held
            .iter()
            .find(|holder| holder.place == *place)
            .map_or(0, |holder| holder.registers)
    };
    let mut table = Table::over("", &rows);
    table.column(ColumnRole::Name, "name", |(found, _)| &found.row.name);
    table.column(ColumnRole::Key, "entry", |(found, _)| &found.row.entry);
    table.column(ColumnRole::Key, "variant", |(found, _)| found.row.variant.clone().unwrap_or_default());
    table.column(ColumnRole::Key, "compiler", |(found, _)| &found.row.compiler);
    table.column(ColumnRole::Key, "target", |(found, _)| &found.row.target);
    table.column(ColumnRole::Key, "file", |(_, line)| line.place.file.clone().unwrap_or_default());
    table.column(ColumnRole::Key, ">line", |(_, line)| Cell::count(line.place.line));
    table.column(ColumnRole::Key, "function", |(_, line)| line.place.function.clone().unwrap_or_default());
    table.column(ColumnRole::Answer, ">live", |(_, line)| Cell::count(Some(line.live)));
    table.column(ColumnRole::Answer, ">held", |(found, line)| Cell::count(Some(held(found, &line.place))));
    table.column(ColumnRole::Answer, ">instructions", |(_, line)| Cell::count(Some(line.instructions)));
    table.column(ColumnRole::Answer, ">spills", |(_, line)| Cell::count(Some(line.spills)));
    table.column(ColumnRole::Answer, ">scalar_spills", |(_, line)| Cell::count(Some(line.scalar_spills)));
    table.column(ColumnRole::Answer, ">scratch", |(_, line)| Cell::count(Some(line.scratch)));
    table.finish()
}
