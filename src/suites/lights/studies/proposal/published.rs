//! The counterpart of each of the proposal's tables, with the measured figures beside those that it published
//! for an RTX 4090.
//!
//! A published figure is kept as text, since some are ranges. It is empty where the proposal gives none.

use super::runs::{DeviceRuns, ProposalCase, RESOLUTIONS, plain_case};
use crate::table::{Cell, Table};

/// The proposal's times for one arm and one number of lights.
struct PublishedRow {
    arm: &'static str,
    lights: u64,
    /// The p10 in µs at each of [`RESOLUTIONS`].
    times: [&'static str; 3],
}

const fn row(arm: &'static str, lights: u64, times: [&'static str; 3]) -> PublishedRow {
    PublishedRow { arm, lights, times }
}

/// The times of a row that is measured here, but that the proposal does not have.
const UNPUBLISHED: [&str; 3] = [""; 3];

const ABLATIONS: &[PublishedRow] = &[
    row("A0", 0, ["4.1", "36.9", "236.5"]),
    row("A0-atomic", 0, ["3.1", "38.9", "220.2"]),
    row("A0-slice", 0, ["4.1", "38.9", "221.2"]),
    row("A0-frustum", 0, ["4.1", "34.8", "229.4"]),
    row("A0-array", 0, ["2.0", "4.1", "5.7"]),
    row("A0-bare", 0, ["1.0", "2.0", "3.1"]),
    row("floor", 0, ["1.0", "1.0", "2.0"]),
];

const BASELINE: &[PublishedRow] = &[
    row("A0", 0, ["4.1", "36.9", "236.5"]),
    row("A0", 16, ["11.3", "45.1", "232"]),
    row("A0", 1024, ["1170", "950 to 1490", "3810"]),
    row("A0", 4096, ["2900", "3860", "11650"]),
    row("A0fix", 1024, ["1030", "620 to 1420", "3490"]),
];

const PREPASS: &[PublishedRow] = &[
    row("A2", 0, ["3.1"; 3]),
    row("A2", 16, UNPUBLISHED),
    row("A2", 1024, UNPUBLISHED),
    row("A2", 4096, ["8.2"; 3]),
];

const COOPERATIVE: &[PublishedRow] = &[
    row("A2", 0, ["5.1", "5.1", "6.1"]),
    row("A2", 16, ["9.2", "9.2", "10.2"]),
    row("A2", 1024, ["74.8", "56.3", "58.4"]),
    row("A2", 4096, ["303", "222", "239"]),
    row("A2", 16_384, UNPUBLISHED),
];

/// For A1 the proposal gives only a range over the resolutions.
const OTHERS: &[PublishedRow] = &[
    row("A1", 0, ["5 to 6"; 3]),
    row("A1", 1024, ["173 to 252"; 3]),
    row("A1", 4096, ["1300 to 2000"; 3]),
    row("A3", 0, UNPUBLISHED),
    row("A3", 1024, UNPUBLISHED),
    row("A3", 4096, ["935", "", ""]),
    row("UE", 0, UNPUBLISHED),
    row("UE", 1024, UNPUBLISHED),
    row("UE", 4096, UNPUBLISHED),
];

const LIGHT_CENTRIC: &[PublishedRow] = &[
    row("L1", 0, ["17.4", "17.4", "18.4"]),
    row("L1", 1024, ["31.7", "41.0", "77.8"]),
    row("L1", 4096, ["46.1", "85.0", "246"]),
    row("L1-nofix", 0, ["17.4", "17.4", "18.4"]),
    row("L1-nofix", 1024, ["31.7", "41.0", "77.8"]),
    row("L1-nofix", 4096, ["46.1", "85.0", "246"]),
];

const FILL: &[PublishedRow] = &[row("L1", 1024, ["", "", "31"]), row("L1-atomicload", 1024, ["", "", "411"])];
const ALLOCATE: &[PublishedRow] =
    &[row("L1", 1024, ["", "", "6"]), row("L1-atomicload", 1024, ["", "", "34"])];

const FORMAT_B: &[PublishedRow] = &[
    row("Z1", 0, ["", "8.2", "7.2"]),
    row("Z1", 1024, ["", "29.7", "39.9"]),
    row("Z1", 4096, ["", "65.5", "93.2"]),
    row("Z2", 0, UNPUBLISHED),
    row("Z2", 1024, ["", "41.0", "87.0"]),
    row("Z2", 4096, ["", "115", "302"]),
];

/// A kernel, and its published registers, scratch, shared memory and occupancy.
const RESOURCES: &[(&str, [&str; 4])] = &[
    ("lights/assign_private", ["72", "1024", "1792", "58%"]),
    ("lights/assign_private.fix", ["72", "1024", "1792", "58%"]),
    ("lights/assign_private.array", ["80", "0", "0", "50%"]),
    ("lights/assign_sorted", ["46", "0", "0", "83%"]),
    ("lights/assign_cooperative", ["48", "0", "520", "83%"]),
    ("lights/assign_coarse", ["48", "0", "528", "83%"]),
    ("lights/pairs_test", ["36", "0", "", "100%"]),
    ("lights/depth_sort", ["25", "0", "16384", "83%"]),
    ("lights/depth_scatter", ["21", "0", "0", "100%"]),
    ("lights/depth_ballot", ["16", "0", "0", "100%"]),
];

/// A test, and its published point pairs, spot pairs, multiple of the exact pairs and lights per pixel.
const TIGHTNESS: &[(&str, [&str; 4])] = &[
    ("A0", ["", "", "5.1", "32.3"]),
    ("A0fix", ["131096", "203369", "3.0", "31.4"]),
    ("UE", ["145327", "71023", "1.9", "18.7"]),
    ("A1", ["131096", "53837", "1.66", "19.1"]),
    ("A2-cone", ["131096", "39361", "1.53", "17.3"]),
    ("exact", ["99143", "12555", "1", "10.3"]),
];

pub fn tables(runs: &DeviceRuns) -> Vec<Table> {
    let whole_arm = |title, rows, note| time_table(title, rows, note, |arm, case| runs.time(arm, case));
    // This times only the dispatches whose kernel's name starts with `prefix`.
    let some_steps = |title, rows, prefix, note| {
        time_table(title, rows, note, |arm, case| runs.step_time(arm, case, prefix))
    };
    let case_note =
        "The proposal names no case for these; its 819,000 threads are those of 4K with 1,024 lights.";
    vec![
        some_steps(
            "§1.1 An empty frame, term by term",
            ABLATIONS,
            "lights/assign",
            "The main dispatch alone, as the proposal timed it.",
        ),
        whole_arm(
            "§1.2 The shipped pass",
            BASELINE,
            "Here the time includes a dispatch that clears the list's allocator. The proposal does not say how a full cell \
             evicts an id; here it rescans its list, which A0 pays for throughout the last slice.",
        ),
        some_steps(
            "§3.0 The prepass",
            PREPASS,
            "lights/prepass",
            "The sum of three dispatches, each between timestamps of its own.",
        ),
        whole_arm("§3.1 A2, cooperative", COOPERATIVE, ""),
        whole_arm(
            "§3.2 and §3.3 A1, A3 and Unreal's scheme",
            OTHERS,
            "The proposal describes UE but did not time it.",
        ),
        whole_arm(
            "§3.4 L1, light-centric",
            LIGHT_CENTRIC,
            "The proposal's L1 has no fix-up, so L1-nofix is its like.",
        ),
        some_steps("§3.4 Atomic loads in L1's fill", FILL, "lights/pairs_fill", case_note),
        some_steps("§3.4 Atomic loads in L1's allocation", ALLOCATE, "lights/pairs_allocate", ""),
        whole_arm("§3.5 Format B", FORMAT_B, ""),
        tightness_table(runs),
        resource_table(runs),
    ]
}

/// An empty table with the `leading` columns, and then each `measured` column followed by a column of published
/// figures that is headed `source`.
fn side_by_side(title: &str, leading: &[&str], measured: &[&str], source: &str) -> Table {
    let mut columns: Vec<String> = leading.iter().map(|&name| name.into()).collect();
    for name in measured {
        columns.extend([format!(">{name}"), format!(">{source}")]);
    }
    Table::new(title, &columns)
}

/// Adds a row to a [`side_by_side`] table, unless nothing in it was measured.
fn push_if_measured<const N: usize>(
    table: &mut Table,
    leading: Vec<Cell>,
    measured: [Cell; N],
    published: [&str; N],
) {
    if measured.iter().all(|cell| cell.value.is_none()) {
        return;
    }
    let mut cells = leading;
    for (measured_cell, published_text) in measured.into_iter().zip(published) {
        cells.extend([measured_cell, published_cell(published_text)]);
    }
    table.rows.push(cells);
}

/// A published figure, which sorts by its first number: 950 for "950 to 1490", and 58 for "58%".
fn published_cell(text: &str) -> Cell {
    let first_number = text.split([' ', '%']).next().and_then(|first| first.parse().ok());
    Cell { order: first_number, ..text.into() }
}

/// A table of times at each resolution. `time` looks up the measured time of an arm in a case, and `note` may
/// be empty.
fn time_table(
    title: &str,
    rows: &[PublishedRow],
    note: &str,
    time: impl Fn(&str, ProposalCase) -> Option<f64>,
) -> Table {
    let mut table = side_by_side(&format!("{title} (µs)"), &["arm", ">lights"], &RESOLUTIONS, "RTX 4090");
    for &PublishedRow { arm, lights, times } in rows {
        let measured = RESOLUTIONS.map(|resolution| Cell::figure(time(arm, plain_case(resolution, lights))));
        push_if_measured(&mut table, vec![arm.into(), Cell::count(Some(lights))], measured, times);
    }
    if !note.is_empty() {
        table.notes.push(note.into());
    }
    table
}

fn resource_table(runs: &DeviceRuns) -> Table {
    let measured = ["registers", "scratch B", "shared B", "occupancy"];
    let mut table =
        side_by_side("§6 What the driver made of the kernels", &["kernel"], &measured, "RTX 4090");
    for &(kernel, published) in RESOURCES {
        let Some(pipeline) = runs.pipeline(kernel) else { continue };
        let [registers, scratch, shared] =
            [pipeline.registers, pipeline.scratch_bytes, pipeline.shared_bytes].map(Cell::count);
        push_if_measured(
            &mut table,
            vec![kernel.into()],
            [registers, scratch, shared, Cell::percent(pipeline.occupancy)],
            published,
        );
    }
    table
        .notes
        .push("Occupancy is predicted from the other three, for each device's own architecture.".into());
    table
}

fn tightness_table(runs: &DeviceRuns) -> Table {
    let measured = ["point pairs", "spot pairs", "x exact", "lights per pixel"];
    let mut table =
        side_by_side("§4 Tightness at 1898x982 with 1,024 lights", &["test"], &measured, "proposal");
    let mut pairs = Vec::new();
    for &(test, published) in TIGHTNESS {
        let Some(admitted) = runs.admitted(test) else { continue };
        let measured = [
            Some(admitted.point_pairs),
            Some(admitted.spot_pairs),
            admitted.times_exact,
            admitted.lights_per_pixel,
        ];
        push_if_measured(&mut table, vec![test.into()], measured.map(Cell::figure), published);
        pairs.push(admitted.pairs);
    }

    // `TIGHTNESS` lists the tests from the most pairs to the fewest, as the proposal found them.
    let order = if pairs.is_sorted_by(|earlier, later| earlier > later) {
        "in the same order as"
    } else {
        "in another order than"
    };
    table.notes.push(format!(
        "By their pairs the tests rank {order} in the proposal. It counted one scene whose random numbers are unknown, \
         and does not say where its ground plane lies, so lights per pixel compare only within a column."
    ));
    table
}
