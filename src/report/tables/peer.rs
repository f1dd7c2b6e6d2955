//! Tables of a peer program's times.

use crate::report::table::{Cell, Table, figure};
use crate::results::{Peer, PeerMethod, PeerResult};

pub fn tables(record: &Peer) -> Vec<Table> {
    let columns = ["case", "algorithm", "method", "output", ">p10 µs", ">p50 µs", ">p90 µs"];
    let mut table = Table::new(format!("Peer: {}", record.library), &columns);
    table.lead.push(format!("Measured on {}, {}, {}.", record.device, record.toolchain, record.date));
    let row = |result: &PeerResult| {
        vec![
            result.case.to_string().into(),
            result.arm.as_str().into(),
            result.method.as_str().into(),
            if result.verified { "right" } else { "WRONG" }.into(),
            Cell::figure(result.time.p10_us),
            Cell::figure(result.time.p50_us),
            Cell::figure(result.time.p90_us),
        ]
    };
    table.rows = record.results.iter().map(row).collect();
    table.notes = record.methods.iter().map(PeerMethod::explained).collect();
    vec![table]
}

impl PeerMethod {
    /// The method and its floor, as a table's note.
    pub(crate) fn explained(&self) -> String {
        let floor = self.floor.p10_us.map(|time| format!(" An empty kernel takes {} µs.", figure(time)));
        format!("{}: {}{}", self.name, self.description, floor.unwrap_or_default())
    }
}
