//! Shows a record of `tightness` as a table, and as a sentence that sums it up.

use super::record::{Admitted, Tightness};
use crate::table::{Cell, Table};
use crate::words::{factor, join_clauses, listed, span};

pub fn tables(record: &Tightness) -> Vec<Table> {
    let columns =
        ["case", "test", ">point pairs", ">spot pairs", ">pairs", ">x exact", ">lights per pixel", ">missed"];
    let mut table = Table::new("Pairs of a light and a cell that each test admits", &columns);
    table
        .lead
        .push("Counted on the CPU with Format A's cap; medians over the seeds of a case.".into());

    let cases: Vec<_> = record.results.chunk_by(|left, right| left.case == right.case).collect();
    let whole_number = |pairs: f64| Cell::number(Some(pairs), |pairs| format!("{pairs:.0}"));
    let cells_of = |row: &Admitted| {
        vec![
            if cases.len() > 1 { row.case.to_string().into() } else { Cell::default() },
            row.test.as_str().into(),
            whole_number(row.point_pairs),
            whole_number(row.spot_pairs),
            whole_number(row.pairs),
            Cell::figure(row.times_exact),
            Cell::figure(row.lights_per_pixel),
            Cell::count(Some(row.missed_pairs)),
        ]
    };
    table.rows = record.results.iter().map(cells_of).collect();
    table.drop_empty_columns(&[]);

    if let [only_case] = cases[..] {
        table.lead.push(only_case[0].case.to_string());
    }
    // Every case has the same tests.
    let tests = cases.first().copied().unwrap_or_default();
    table
        .notes
        .extend(tests.iter().map(|row| format!("{}: {}.", row.test, row.description)));
    table.notes.push(
        "Sampling can miss a graze, so the exact count of spots is a lower bound. Lights per pixel is over a ground \
         plane below the camera. Missed counts lit pairs that a test rejects."
            .into(),
    );
    vec![table]
}

/// The sentence that says how many times the exact pairs the tests admit, and whether any misses a lit pair.
pub fn answer(record: &Tightness) -> String {
    let tests = record.results.iter().filter(|row| row.test != Admitted::EXACT);
    let multiples: Vec<_> = tests.filter_map(|row| row.times_exact).collect();
    let admitted = if multiples.is_empty() {
        "No light reaches a cell".into()
    } else {
        format!("The tests admit {} times the exact pairs", span(multiples, factor))
    };

    let faulty_tests = listed(record.results.iter().filter(|row| row.missed_pairs > 0).map(|row| &row.test));
    let missed = if faulty_tests.is_empty() {
        "none misses a lit pair".into()
    } else {
        format!("lit pairs are MISSED by {faulty_tests}")
    };
    join_clauses(&[admitted, missed])
}
