//! The tables of totals: each figure summed over all rows, and over the rows that changed.

use indexmap::IndexMap;

use super::figures::{FigureId, FigureVerdict, shortened, uses_drivers_names};
use crate::report::{distinct, grouped};
use crate::results::{Better, Diff, StatisticTotal, Sums};
use crate::table::{Cell, ColumnRole, Table};
use crate::words::{counted, joined};

/// The widest that a list of statistics below the totals may be.
const MAX_NOTE_WIDTH: usize = 240;

/// One line of a table of totals.
#[derive(Clone)]
pub struct TotalLine<'a> {
    pub id: FigureId<'a>,
    pub sums: Sums,
    better: Better,
}

impl TotalLine<'_> {
    fn has_moved(&self) -> bool {
        self.sums.helped + self.sums.hurt > 0
    }

    /// Occupancy is shown as a mean, since a sum of fractions would mean nothing.
    fn is_mean(&self) -> bool {
        self.id == FigureId::Common("occupancy")
    }

    pub fn label(&self) -> String {
        if self.is_mean() { "mean occupancy".into() } else { self.id.label() }
    }

    /// The old sum, the new sum and the change, over all rows.
    pub fn cells(&self) -> [Cell; 3] {
        self.cells_over(self.sums.rows, self.sums.old, self.sums.new)
    }

    fn changed_cells(&self) -> [Cell; 3] {
        self.cells_over(self.sums.changed_rows, self.sums.changed_old, self.sums.changed_new)
    }

    fn cells_over(&self, rows: usize, old: f64, new: f64) -> [Cell; 3] {
        if rows == 0 {
            return [(); 3].map(|()| Cell::default());
        }
        let divisor = if self.is_mean() { rows as f64 } else { 1.0 };
        let is_hurt = (new > old) == (self.better == Better::Less);
        let verdict = if is_hurt { FigureVerdict::Hurt } else { FigureVerdict::Helped };
        let change = verdict.tone(self.id.change_cell(old / divisor, new / divisor));
        [self.id.value_cell(old / divisor), self.id.value_cell(new / divisor), change]
    }
}

/// The totals over all targets, with each figure under one name.
pub fn main_lines(diff: &Diff) -> Vec<TotalLine<'_>> {
    let mut lines = if uses_drivers_names(diff) { statistic_lines(&diff.statistics) } else { Vec::new() };
    for total in &diff.totals {
        // A figure gets a line of its own if it went another way than its statistic. Occupancy can, since RADV counts
        // a wave of 64 as two.
        let direction = |sums: &Sums| sums.new.total_cmp(&sums.old);
        let stands_for_it = |line: &TotalLine| {
            let agrees = direction(total).is_eq() || direction(total) == direction(&line.sums);
            line.id.common() == Some(total.name) && agrees
        };
        if !lines.iter().any(stands_for_it) {
            let better = if total.name == "occupancy" { Better::More } else { Better::Less };
            lines.push(TotalLine { id: FigureId::Common(total.name), sums: total.sums, better });
        }
    }
    // A run of arms is about their times.
    lines.sort_by_key(|line| line.id != FigureId::Common("p50_us"));
    lines
}

/// A line for each name, which sums the targets that have it.
fn statistic_lines<'a>(totals: impl IntoIterator<Item = &'a StatisticTotal>) -> Vec<TotalLine<'a>> {
    let mut lines = IndexMap::new();
    for total in totals {
        let id = FigureId::Statistic { name: &total.name, source_of: total.figure };
        let line = lines
            .entry(id)
            .or_insert(TotalLine { id, sums: Sums::default(), better: total.better });
        line.sums.add(total);
    }
    lines.into_values().collect()
}

/// A table with all of these lines.
pub fn full_table(title: String, lines: &[TotalLine]) -> Table {
    let mut table = Table::over(title, lines);
    table.column(ColumnRole::Name, "figure", TotalLine::label);
    for (index, name) in [">old", ">new", ">change"].into_iter().enumerate() {
        table.column(ColumnRole::Answer, name, |line| line.cells()[index].clone());
    }
    // If every row changed, these columns would repeat the last three.
    if lines.iter().any(|line| line.sums.changed_rows < line.sums.rows) {
        // A terminal would take a detail of one value out of a short table.
        let role = if lines.len() > 2 { ColumnRole::Detail } else { ColumnRole::Answer };
        table.column(role, ">changed old", |line| line.changed_cells()[0].clone());
        table.column(role, ">changed new", |line| line.changed_cells()[1].clone());
        table.column(ColumnRole::Answer, ">in changed", |line| line.changed_cells()[2].clone());
    }
    table.column(ColumnRole::Answer, ">helped", |line| Cell::count(Some(line.sums.helped as u64)));
    table.column(ColumnRole::Answer, ">hurt", |line| Cell::count(Some(line.sums.hurt as u64)));
    table.finish()
}

/// A table with at most `limit` of the lines that moved, and notes on the other figures. A figure that moved alike in
/// every row has had its sentence, and is left out.
pub fn summary_table(diff: &Diff, lines: &[TotalLine], limit: usize) -> Table {
    let mut moved: Vec<TotalLine> = lines.iter().filter(|line| line.sums.has_own_moves).cloned().collect();
    let moved_count = moved.len();
    if moved_count > limit {
        moved.sort_by_key(|line| line.id.common().is_none());
        moved.truncate(limit);
    }
    let mut table = full_table("Totals".into(), &moved);
    if limit == 0 || moved_count == 0 && diff.one_sided.is_empty() && diff.unsummed.is_empty() {
        return table;
    }

    let mut notes = Vec::new();
    if moved_count > limit {
        notes.push(format!("{} moved too.", counted(moved_count - limit, "more figure")));
    }
    let unchanged: Vec<String> =
        lines.iter().filter(|line| !line.has_moved()).map(TotalLine::label).collect();
    if !unchanged.is_empty() {
        notes.push(format!("Unchanged: {}.", shortened(&unchanged.join(", "), MAX_NOTE_WIDTH)));
    }
    notes.extend(statistic_notes(diff).iter().map(|note| shortened(note, MAX_NOTE_WIDTH)));
    if !uses_drivers_names(diff) && !diff.statistics.is_empty() {
        notes
            .push("These are in common units; --wide and the page have each driver's own statistics.".into());
    }
    // In one paragraph, the notes take the fewest lines.
    table.notes.extend((!notes.is_empty()).then(|| notes.join(" ")));
    table
}

/// Sentences on the statistics that have no line: those that only one side gives, and those that have no sum.
pub fn statistic_notes(diff: &Diff) -> Vec<String> {
    let mut notes = Vec::new();
    for (is_new, statistics) in grouped(&diff.one_sided, |statistic| statistic.is_new) {
        let mut items = Vec::new();
        for (name, of_targets) in grouped(statistics, |&statistic| &statistic.name) {
            let sum: Option<f64> = of_targets.iter().map(|statistic| statistic.sum).sum();
            let id = FigureId::Statistic { name, source_of: None };
            items.push(sum.map_or(id.label(), |sum| format!("{} ({})", id.label(), id.value_cell(sum).text)));
        }
        notes.push(format!(
            "Only the {} side has {}.",
            if is_new { "new" } else { "old" },
            joined(items, ", ")
        ));
    }
    for (name, of_targets) in grouped(&diff.unsummed, |statistic| &statistic.name) {
        let rows = of_targets.iter().map(|statistic| statistic.rows).sum();
        notes.push(format!("{name} differs in {}.", counted(rows, "row")));
    }
    notes
}

/// A table of the driver's own statistics for each target, unless the main table is just that.
pub fn tables_by_target(diff: &Diff) -> Vec<Table> {
    if uses_drivers_names(diff) && distinct(diff.statistics.iter().map(|total| &total.target)).len() == 1 {
        return Vec::new();
    }
    let by_target = grouped(&diff.statistics, |total| &total.target);
    by_target
        .into_iter()
        .map(|(target, totals)| full_table(format!("Totals on {target}"), &statistic_lines(totals)))
        .collect()
}
