//! Which columns a terminal has room for, and how wide each is.

use textwrap::core::display_width;

use super::{ColumnRole, Table, printable};

/// The spaces between two columns.
pub const GAP: usize = 2;
/// Text may wrap down to this width to make room for another column.
const WRAPPED: usize = 24;
/// A name wraps only if it takes more than this share of the line: to keep a table in one panel, or for a detail.
const NAME_SHARE: f64 = 0.35;
const NAME_SHARE_BEFORE_DETAILS: f64 = 0.6;

/// Columns that stand side by side, each with its width.
pub type Panel = Vec<(usize, usize)>;

pub struct Fit {
    /// If the columns that must be shown are too many for one line, the table goes on in further panels.
    pub panels: Vec<Panel>,
    pub left_out: Vec<usize>,
}

/// The widths that a column can bear, that its cells need, and that its heading needs.
struct ColumnWidths {
    least: usize,
    cells: usize,
    heading: usize,
}

impl ColumnWidths {
    fn of(table: &Table, index: usize, room: usize) -> Self {
        let column = &table.columns[index];
        let heading = printable(&column.name);
        let cells = table
            .cells(index)
            .map(|cell| display_width(&printable(&cell.text)))
            .max()
            .unwrap_or(0);
        let bearable = match column.role {
            ColumnRole::Name => WRAPPED.max((room as f64 * NAME_SHARE) as usize),
            _ => WRAPPED,
        };
        let words = heading.split(' ').map(display_width).max().unwrap_or(0);
        Self { least: cells.max(words).min(bearable), cells, heading: display_width(&heading) }
    }
}

/// `numbers` is the width of the row numbers, which join several panels.
pub fn fit(table: &Table, room: usize, numbers: usize, everything: bool) -> Fit {
    let spans: Vec<_> = (0..table.columns.len())
        .map(|index| ColumnWidths::of(table, index, room))
        .collect();
    let needed = |columns: &[usize]| {
        columns
            .iter()
            .map(|&index| spans[index].least + GAP)
            .sum::<usize>()
            .saturating_sub(GAP)
    };
    let (mut shown, optional): (Vec<_>, Vec<_>) =
        (0..spans.len()).partition(|&index| everything || table.columns[index].role <= ColumnRole::Key);
    let mut left_out = Vec::new();
    if needed(&shown) <= room {
        let names = spans
            .iter()
            .zip(&table.columns)
            .filter(|(_, column)| column.role == ColumnRole::Name);
        let widest = (room as f64 * NAME_SHARE_BEFORE_DETAILS) as usize;
        let reserved: usize = names.map(|(span, _)| span.cells.min(widest).saturating_sub(span.least)).sum();
        for index in optional {
            let fits = needed(&shown) + reserved + GAP + spans[index].least <= room;
            let is_wanted = fits && table.columns[index].role == ColumnRole::Detail;
            if is_wanted { &mut shown } else { &mut left_out }.push(index);
        }
        shown.sort_unstable();
        return Fit { panels: vec![share_out(&shown, &spans, room)], left_out };
    }
    let room = room.saturating_sub(numbers + GAP);
    shown.sort_by_key(|&index| table.columns[index].role);
    let mut panels: Vec<Vec<usize>> = Vec::new();
    for index in shown {
        match panels.last_mut() {
            Some(panel) if needed(panel) + GAP + spans[index].least <= room => panel.push(index),
            _ => panels.push(vec![index]),
        }
    }
    let panels = panels.iter().map(|columns| share_out(columns, &spans, room)).collect();
    Fit { panels, left_out: optional }
}

/// Gives each column its least, then the spare room to those whose cells would wrap, and then to the headings.
fn share_out(columns: &[usize], spans: &[ColumnWidths], room: usize) -> Panel {
    let mut panel: Vec<_> = columns.iter().map(|&index| (index, spans[index].least)).collect();
    let mut spare = (room + GAP).saturating_sub(panel.iter().map(|(_, width)| width + GAP).sum());
    for wish in [|span: &ColumnWidths| span.cells, |span: &ColumnWidths| span.heading] {
        for (index, width) in &mut panel {
            let more = wish(&spans[*index]).saturating_sub(*width).min(spare);
            (*width, spare) = (*width + more, spare - more);
        }
    }
    panel
}
