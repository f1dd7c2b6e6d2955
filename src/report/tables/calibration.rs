//! The tables of `calibrate`: a device's fixed costs, and its resident workgroups as measured and as predicted.

use crate::results::Calibration;
use crate::table::{Cell, Table};

pub fn tables(record: &Calibration) -> Vec<Table> {
    let mut tables = vec![costs_table(record)];
    if !record.residency.is_empty() {
        tables.push(residency_table(record));
    }
    tables
}

fn costs_table(record: &Calibration) -> Table {
    let mut costs = Table::new("Fixed costs", &["quantity", ">measured", "unit"]);
    costs
        .lead
        .push(format!("{}. Times are 10th percentiles, with warm caches.", record.device));
    if record.device.is_cpu() {
        costs.lead.push(super::CPU_CAVEAT.into());
    }
    for (quantity, value, unit) in [
        ("timer step", record.timer_step_ns, "ns"),
        ("one tiny dispatch", record.dispatch_us, "µs"),
        ("each further dependent dispatch", record.further_dispatch_us, "µs"),
        ("bandwidth, read plus written", record.bandwidth_gb_per_s, "GB/s"),
    ] {
        costs.rows.push(vec![quantity.into(), Cell::figure(value), unit.into()]);
    }
    costs.notes.extend(record.skipped.iter().map(ToString::to_string));
    costs
}

fn residency_table(record: &Calibration) -> Table {
    let columns = ["limited by", ">threads", ">registers", ">shared B", ">predicted", ">measured", "agrees"];
    let mut table = Table::new("Resident workgroups on one SM", &columns);
    let mut agreed = 0;
    for case in &record.residency {
        let agreement = match case.predicted {
            None => "",
            Some(predicted) if predicted == case.measured => {
                agreed += 1;
                "yes"
            }
            Some(_) => "NO",
        };
        table.rows.push(vec![
            case.limiter.map(|limiter| limiter.to_string()).unwrap_or_default().into(),
            Cell::count(case.pipeline.threads),
            Cell::count(case.pipeline.registers),
            Cell::count(case.pipeline.shared_bytes),
            Cell::count(case.predicted),
            Cell::count(Some(case.measured)),
            agreement.into(),
        ]);
    }

    let cases = record.residency.len();
    let sms = record.sms.unwrap_or(0);
    table.lead.push(match &record.architecture {
        Some(name) => {
            format!("The {name} model equals the peak measured over {sms} SMs in {agreed} of {cases} cases.")
        }
        None => format!("This GPU has no occupancy model; these are the peaks measured over {sms} SMs."),
    });
    table
}
