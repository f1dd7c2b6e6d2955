//! Where a program's GPU time goes.

use super::on;
use super::stats::limits;
use crate::results::Capture;
use crate::table::Cell;
use crate::words::sentence;
use crate::words::{counted, times};

pub fn answer(record: &Capture) -> String {
    let program = record.program_name();
    let written = record.lifted.iter().filter(|one| one.path.is_some()).count();
    let lifted = match record.lifted.len() {
        0 => None,
        1 if written == 1 => Some("1 dispatch was lifted".into()),
        asked => Some(format!("{written} of {asked} dispatches were lifted")),
    };
    let ending = match (record.exit_code, record.signal) {
        (Some(code), _) => format!("{program} exited with code {code}"),
        (_, Some(signal)) => format!("{program} was ended by signal {signal}"),
        _ => format!("{program} was still running"),
    };
    sentence([finding(record)].into_iter().chain(lifted).chain([ending]), &None)
}

fn finding(record: &Capture) -> String {
    let pipelines = counted(record.whole_pipelines().count(), "pipeline");
    let total = record.total_us();
    let Some(place) = record.targets.first().map(|target| on(&target.device)) else {
        return "No pipeline was created".into();
    };
    let own = record
        .pipelines
        .iter()
        .map(|one| (&one.row.name, Some(&one.row), one.cost.total_us));
    let all = own.chain(record.passes.iter().map(|pass| (&pass.name, None, pass.cost.total_us)));
    let timed = all.filter_map(|(name, row, time)| Some((name, row, time.filter(|&time| time > 0.0)?)));
    let Some((name, row, time)) = timed.min_by(|a, b| b.2.total_cmp(&a.2)) else {
        return format!("Of {pipelines} {place}, none has a time");
    };
    let row = row.filter(|row| row.stage == "compute" && row.registers.is_some());
    let limits = row.map(|row| format!(" ({})", limits(row))).unwrap_or_default();
    let share = Cell::percent(Some(time / total)).text;
    format!("With {pipelines} {place}, the costliest is {name}{limits}, at {share} of {}", times(&[total]))
}
