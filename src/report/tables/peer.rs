//! The table of a peer program's record: another library's times for the same job.

use crate::results::{Peer, PeerResult};
use crate::table::{Cell, Table};
use crate::words::peer_method;

pub fn tables(record: &Peer) -> Vec<Table> {
    let columns = ["case", "algorithm", "method", "output", ">p10 µs", ">p50 µs", ">p90 µs"];
    let mut table = Table::new(format!("Peer: {}", record.library), &columns);
    table
        .lead
        .push(format!("Measured on {}, {}, {}.", record.device, record.toolchain, record.date));
    let row = |result: &PeerResult| {
        vec![
            result.case.to_string().into(),
            result.arm.as_str().into(),
            result.method.as_str().into(),
            if result.is_wrong() { "WRONG" } else { "right" }.into(),
            Cell::figure(result.time.p10_us),
            Cell::figure(result.time.p50_us),
            Cell::figure(result.time.p90_us),
        ]
    };
    table.rows = record.results.iter().map(row).collect();
    table.notes = record.methods.iter().map(peer_method).collect();
    vec![table]
}
