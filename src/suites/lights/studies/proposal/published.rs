//! The counterpart of each of the proposal's tables, beside its figures for an RTX 4090.

use super::figures::{DeviceRuns, ProposalCase, RESOLUTIONS, at};
use crate::table::{Cell, Table};

/// An arm, a light count, and the published p10 in µs at each resolution, where there is one.
type PublishedRow = (&'static str, u64, [&'static str; 3]);

const NONE: [&str; 3] = [""; 3];

const ABLATIONS: &[PublishedRow] = &[
    ("A0", 0, ["4.1", "36.9", "236.5"]),
    ("A0-atomic", 0, ["3.1", "38.9", "220.2"]),
    ("A0-slice", 0, ["4.1", "38.9", "221.2"]),
    ("A0-frustum", 0, ["4.1", "34.8", "229.4"]),
    ("A0-array", 0, ["2.0", "4.1", "5.7"]),
    ("A0-bare", 0, ["1.0", "2.0", "3.1"]),
    ("floor", 0, ["1.0", "1.0", "2.0"]),
];

const BASELINE: &[PublishedRow] = &[
    ("A0", 0, ["4.1", "36.9", "236.5"]),
    ("A0", 16, ["11.3", "45.1", "232"]),
    ("A0", 1024, ["1170", "950 to 1490", "3810"]),
    ("A0", 4096, ["2900", "3860", "11650"]),
    ("A0fix", 1024, ["1030", "620 to 1420", "3490"]),
];

const PREPASS: &[PublishedRow] =
    &[("A2", 0, ["3.1"; 3]), ("A2", 16, NONE), ("A2", 1024, NONE), ("A2", 4096, ["8.2"; 3])];

const COOPERATIVE: &[PublishedRow] = &[
    ("A2", 0, ["5.1", "5.1", "6.1"]),
    ("A2", 16, ["9.2", "9.2", "10.2"]),
    ("A2", 1024, ["74.8", "56.3", "58.4"]),
    ("A2", 4096, ["303", "222", "239"]),
    ("A2", 16_384, NONE),
];

/// For A1 the proposal gives only a range over the resolutions.
const OTHERS: &[PublishedRow] = &[
    ("A1", 0, ["5 to 6"; 3]),
    ("A1", 1024, ["173 to 252"; 3]),
    ("A1", 4096, ["1300 to 2000"; 3]),
    ("A3", 0, NONE),
    ("A3", 1024, NONE),
    ("A3", 4096, ["935", "", ""]),
    ("UE", 0, NONE),
    ("UE", 1024, NONE),
    ("UE", 4096, NONE),
];

const LIGHT_CENTRIC: &[PublishedRow] = &[
    ("L1", 0, ["17.4", "17.4", "18.4"]),
    ("L1", 1024, ["31.7", "41.0", "77.8"]),
    ("L1", 4096, ["46.1", "85.0", "246"]),
    ("L1-nofix", 0, ["17.4", "17.4", "18.4"]),
    ("L1-nofix", 1024, ["31.7", "41.0", "77.8"]),
    ("L1-nofix", 4096, ["46.1", "85.0", "246"]),
];

const FILL: &[PublishedRow] = &[("L1", 1024, ["", "", "31"]), ("L1-atomicload", 1024, ["", "", "411"])];
const ALLOCATE: &[PublishedRow] = &[("L1", 1024, ["", "", "6"]), ("L1-atomicload", 1024, ["", "", "34"])];

const FORMAT_B: &[PublishedRow] = &[
    ("Z1", 0, ["", "8.2", "7.2"]),
    ("Z1", 1024, ["", "29.7", "39.9"]),
    ("Z1", 4096, ["", "65.5", "93.2"]),
    ("Z2", 0, NONE),
    ("Z2", 1024, ["", "41.0", "87.0"]),
    ("Z2", 4096, ["", "115", "302"]),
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

pub fn tables(figures: &DeviceRuns) -> Vec<Table> {
    let whole = |title, rows, note| times(title, rows, note, |arm, at| figures.time(arm, at));
    let part = |title, rows, prefix, note| times(title, rows, note, |arm, at| figures.steps(arm, at, prefix));
    let unsized_lesson =
        "The proposal names no case for these; its 819,000 threads are those of 4K with 1,024 lights.";
    vec![
        part(
            "§1.1 An empty frame, term by term",
            ABLATIONS,
            "lights/assign",
            "The main dispatch alone, as the proposal timed it.",
        ),
        whole(
            "§1.2 The shipped pass",
            BASELINE,
            "Here the time includes a dispatch that clears the list's allocator. The proposal does not say how a full cell \
             evicts an id; here it rescans its list, which A0 pays for throughout the last slice.",
        ),
        part(
            "§3.0 The prepass",
            PREPASS,
            "lights/prepass",
            "The sum of three dispatches, each between timestamps of its own.",
        ),
        whole("§3.1 A2, cooperative", COOPERATIVE, ""),
        whole(
            "§3.2 and §3.3 A1, A3 and Unreal's scheme",
            OTHERS,
            "The proposal describes UE but did not time it.",
        ),
        whole(
            "§3.4 L1, light-centric",
            LIGHT_CENTRIC,
            "The proposal's L1 has no fix-up, so L1-nofix is its like.",
        ),
        part("§3.4 Atomic loads in L1's fill", FILL, "lights/pairs_fill", unsized_lesson),
        part("§3.4 Atomic loads in L1's allocation", ALLOCATE, "lights/pairs_allocate", ""),
        whole("§3.5 Format B", FORMAT_B, ""),
        tightness(figures),
        resources(figures),
    ]
}

/// A table whose every measured column is followed by the published one.
fn side_by_side(title: &str, leading: &[&str], measured: &[&str], source: &str) -> Table {
    let pairs = measured.iter().flat_map(|name| [format!(">{name}"), format!(">{source}")]);
    Table::new(title, &leading.iter().map(|&name| name.into()).chain(pairs).collect::<Vec<_>>())
}

/// Adds a row, if anything in it was measured.
fn push<const N: usize>(table: &mut Table, mut row: Vec<Cell>, measured: [Cell; N], published: [&str; N]) {
    if measured.iter().any(|cell| cell.value.is_some()) {
        let quoted = |text: &str| Cell {
            order: text.split([' ', '%']).next().and_then(|first| first.parse().ok()),
            ..text.into()
        };
        row.extend(
            measured
                .into_iter()
                .zip(published)
                .flat_map(|(here, there)| [here, quoted(there)]),
        );
        table.rows.push(row);
    }
}

fn times(
    title: &str,
    rows: &[PublishedRow],
    note: &str,
    time: impl Fn(&str, ProposalCase) -> Option<f64>,
) -> Table {
    let mut table = side_by_side(&format!("{title} (µs)"), &["arm", ">lights"], &RESOLUTIONS, "RTX 4090");
    for &(arm, lights, published) in rows {
        let measured = RESOLUTIONS.map(|resolution| Cell::figure(time(arm, at(resolution, lights))));
        push(&mut table, vec![arm.into(), Cell::count(Some(lights))], measured, published);
    }
    table.notes.extend((!note.is_empty()).then(|| note.into()));
    table
}

fn resources(figures: &DeviceRuns) -> Table {
    let measured = ["registers", "scratch B", "shared B", "occupancy"];
    let mut table =
        side_by_side("§6 What the driver made of the kernels", &["kernel"], &measured, "RTX 4090");
    for &(kernel, published) in RESOURCES {
        let Some(pipeline) = figures.pipeline(kernel) else { continue };
        let [registers, scratch, shared] =
            [pipeline.registers, pipeline.scratch_bytes, pipeline.shared_bytes].map(Cell::count);
        push(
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

fn tightness(figures: &DeviceRuns) -> Table {
    let measured = ["point pairs", "spot pairs", "x exact", "lights per pixel"];
    let mut table =
        side_by_side("§4 Tightness at 1898x982 with 1,024 lights", &["test"], &measured, "proposal");
    let mut pairs = Vec::new();
    for &(test, published) in TIGHTNESS {
        let Some(row) = figures.admitted(test) else { continue };
        let measured = [Some(row.point_pairs), Some(row.spot_pairs), row.times_exact, row.lights_per_pixel];
        push(&mut table, vec![test.into()], measured.map(Cell::figure), published);
        pairs.push(row.pairs);
    }
    let order =
        if pairs.is_sorted_by(|a, b| a > b) { "in the same order as" } else { "in another order than" };
    table.notes.push(format!(
        "By their pairs the tests rank {order} in the proposal. It counted one scene whose random numbers are unknown, \
         and does not say where its ground plane lies, so lights per pixel compare only within a column."
    ));
    table
}
