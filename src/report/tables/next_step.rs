//! Says why a row of `stats` has no next step of occupancy, where an empty cell would leave the reader to guess.

use crate::plan::Stage;
use crate::results::{Limiter, Pipeline, Stats};
use crate::table::{Cell, Table, Tone};

/// The heading of the column that has each row's next step.
pub const COLUMN: &str = "next step";

/// Writes the reason into each empty cell of the column of next steps. `table` has a row for each of the record's
/// pipelines.
pub fn explain_empty_cells(table: &mut Table, record: &Stats) {
    let Some(column) = table.columns.iter().position(|column| column.name == COLUMN) else { return };
    for (cells, row) in table.rows.iter_mut().zip(&record.pipelines) {
        if row.next_step.is_none() {
            cells[column] = Cell::from(reason(row)).toned(Tone::Muted, true);
        }
    }
}

fn reason(row: &Pipeline) -> &'static str {
    // A driver runs a mesh shader in workgroups of its own choosing, as it does every stage that declares none.
    let has_own_workgroups = row.threads.is_some() && row.stage != Stage::Mesh.name();
    if row.occupancy == Some(1.0) {
        "none: occupancy is full"
    } else if row.registers.is_none() && row.raw.is_empty() {
        "unknown: the driver gives no statistics"
    } else if row.registers.is_none() {
        "unknown: the driver counts no registers"
    } else if row.limiter.is_none() {
        "unknown: no occupancy model for this GPU"
    } else if row.limiter == Some(Limiter::SharedMemory) && !has_own_workgroups {
        "none: the driver sets this stage's shared memory"
    } else {
        "none: no one change raises occupancy"
    }
}
