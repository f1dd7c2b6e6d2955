//! The table of what each light test admits.

use crate::report::table::{Cell, Table};
use crate::results::{Admitted, Tightness};

pub fn tables(record: &Tightness) -> Vec<Table> {
    let columns =
        ["case", "test", ">point pairs", ">spot pairs", ">pairs", ">x exact", ">lights per pixel", ">missed"];
    let mut table = Table::new("Pairs of a light and a cell that each test admits", &columns);
    table.lead.push("Counted on the CPU with Format A's cap; medians over the seeds of a case.".into());
    let cases: Vec<_> = record.results.chunk_by(|a, b| a.case == b.case).collect();
    let whole = |pairs: f64| Cell::number(Some(pairs), |pairs| format!("{pairs:.0}"));
    let row = |row: &Admitted| {
        vec![
            if cases.len() > 1 { row.case.to_string().into() } else { Cell::default() },
            row.test.as_str().into(),
            whole(row.point_pairs),
            whole(row.spot_pairs),
            whole(row.pairs),
            Cell::figure(row.times_exact),
            Cell::figure(row.lights_per_pixel),
            Cell::count(Some(row.missed_pairs)),
        ]
    };
    table.rows = record.results.iter().map(row).collect();
    table.drop_empty_columns(&[]);
    if let [only] = cases[..] {
        table.lead.push(only[0].case.to_string());
    }
    let tests = cases.first().copied().unwrap_or_default();
    table.notes.extend(tests.iter().map(|row| format!("{}: {}.", row.test, row.description)));
    table.notes.push(
        "Sampling can miss a graze, so the exact count of spots is a lower bound. Lights per pixel is over a ground \
         plane below the camera. Missed counts lit pairs that a test rejects."
            .into(),
    );
    vec![table]
}
