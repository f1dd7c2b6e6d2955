//! Decides which columns of a table a terminal has room for, and how wide each is.

use textwrap::core::display_width;

use super::{ColumnRole, Table, printable};

/// The spaces between two columns.
pub const GAP: usize = 2;
/// Text may be wrapped down to this width to make room for another column.
const MIN_WRAPPED_WIDTH: usize = 24;
/// The name column may be wrapped down to this share of the line, to keep the table in one panel.
const MIN_NAME_SHARE: f64 = 0.35;
/// The name column may be wrapped only down to this share of the line to make room for a detail.
const MIN_NAME_SHARE_BESIDE_DETAILS: f64 = 0.6;

/// A column that is shown.
pub struct PanelColumn {
    /// The column's index in the table.
    pub index: usize,
    pub width: usize,
}

/// Columns that stand side by side.
pub type Panel = Vec<PanelColumn>;

/// The layout of a table on a terminal.
pub struct Fit {
    /// If the columns that must be shown are too wide for one line, the table continues in further panels.
    pub panels: Vec<Panel>,
    /// The indices of the columns that are not shown.
    pub left_out: Vec<usize>,
}

/// The widths that one column needs.
struct ColumnWidths {
    /// The narrowest that the column may become by wrapping.
    minimum: usize,
    /// The width at which no cell wraps.
    cells: usize,
    /// The width at which the heading does not wrap.
    heading: usize,
}

impl ColumnWidths {
    fn of(table: &Table, index: usize, room: usize) -> Self {
        let column = &table.columns[index];
        let heading = printable(&column.name);
        let longest_heading_word = heading.split(' ').map(display_width).max().unwrap_or(0);
        let cells = table
            .cells(index)
            .map(|cell| display_width(&printable(&cell.text)))
            .max()
            .unwrap_or(0);

        let wrapped_width = match column.role {
            ColumnRole::Name => MIN_WRAPPED_WIDTH.max((room as f64 * MIN_NAME_SHARE) as usize),
            _ => MIN_WRAPPED_WIDTH,
        };
        let minimum = cells.max(longest_heading_word).min(wrapped_width);
        Self { minimum, cells, heading: display_width(&heading) }
    }
}

/// Lays out a table in `room` characters. Names, answers and keys are always shown, and details where they fit. With
/// `shows_all`, every column is shown. `number_width` is the width of the row numbers, which link several panels.
pub fn fit(table: &Table, room: usize, number_width: usize, shows_all: bool) -> Fit {
    let widths: Vec<_> = (0..table.columns.len())
        .map(|index| ColumnWidths::of(table, index, room))
        .collect();
    let (required, optional): (Vec<_>, Vec<_>) =
        (0..widths.len()).partition(|&index| shows_all || table.columns[index].role <= ColumnRole::Key);

    if minimum_width(&required, &widths) <= room {
        fit_in_one_panel(table, required, &optional, &widths, room)
    } else {
        let room = room.saturating_sub(number_width + GAP);
        Fit { panels: split_into_panels(table, required, &widths, room), left_out: optional }
    }
}

/// The narrowest that these columns can be side by side.
fn minimum_width(columns: &[usize], widths: &[ColumnWidths]) -> usize {
    let with_gaps: usize = columns.iter().map(|&index| widths[index].minimum + GAP).sum();
    with_gaps.saturating_sub(GAP)
}

/// Adds to the `shown` columns each detail for which there is still room.
fn fit_in_one_panel(
    table: &Table,
    mut shown: Vec<usize>,
    optional: &[usize],
    widths: &[ColumnWidths],
    room: usize,
) -> Fit {
    let widest_name = (room as f64 * MIN_NAME_SHARE_BESIDE_DETAILS) as usize;
    let mut reserved_for_name = 0;
    for (column, width) in table.columns.iter().zip(widths) {
        if column.role == ColumnRole::Name {
            reserved_for_name += width.cells.min(widest_name).saturating_sub(width.minimum);
        }
    }

    let mut left_out = Vec::new();
    for &index in optional {
        let fits = minimum_width(&shown, widths) + reserved_for_name + GAP + widths[index].minimum <= room;
        if fits && table.columns[index].role == ColumnRole::Detail {
            shown.push(index);
        } else {
            left_out.push(index);
        }
    }
    shown.sort_unstable();
    Fit { panels: vec![assign_widths(&shown, widths, room)], left_out }
}

/// Fills one panel after another with these columns, the most important first.
fn split_into_panels(
    table: &Table,
    mut columns: Vec<usize>,
    widths: &[ColumnWidths],
    room: usize,
) -> Vec<Panel> {
    columns.sort_by_key(|&index| table.columns[index].role);
    let mut panels: Vec<Vec<usize>> = Vec::new();
    for index in columns {
        match panels.last_mut() {
            Some(panel) if minimum_width(panel, widths) + GAP + widths[index].minimum <= room => {
                panel.push(index);
            }
            _ => panels.push(vec![index]),
        }
    }
    panels.iter().map(|columns| assign_widths(columns, widths, room)).collect()
}

/// Gives each column its minimum width. The spare room goes, from the left, first to cells that would wrap and then
/// to headings that would.
fn assign_widths(columns: &[usize], widths: &[ColumnWidths], room: usize) -> Panel {
    let mut panel: Panel = columns
        .iter()
        .map(|&index| PanelColumn { index, width: widths[index].minimum })
        .collect();
    let mut spare = room.saturating_sub(minimum_width(columns, widths));
    let mut widen_towards = |wanted: fn(&ColumnWidths) -> usize| {
        for column in &mut panel {
            let extra = wanted(&widths[column.index]).saturating_sub(column.width).min(spare);
            column.width += extra;
            spare -= extra;
        }
    };
    widen_towards(|width| width.cells);
    widen_towards(|width| width.heading);
    panel
}
