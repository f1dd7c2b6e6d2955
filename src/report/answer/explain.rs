//! Where the registers of the worst shader go, or what a change did to them.

use super::stats::failures;
use crate::report::pressure::{ShaderPressure, name};
use crate::report::tables::explain::compared;
use crate::results::Explanation;
use crate::table::Cell;
use crate::words::sentence;

pub fn answer(record: &Explanation) -> String {
    let pairs: Vec<_> = compared(record).collect();
    let widest = pairs.iter().max_by_key(|[old, new]| old.peak.live.abs_diff(new.peak.live));
    let shaders: Vec<_> = ShaderPressure::all(record).collect();
    // Registers first, since they are what the lines explain.
    let worst = shaders.iter().min_by(|a, b| {
        let order = b.is_held_back().cmp(&a.is_held_back());
        order
            .then(a.found.row.worst_first(&b.found.row))
            .then(b.peak.live.cmp(&a.peak.live))
    });
    let finding = match (widest, worst) {
        (Some(pair), _) if pairs.len() == 1 => format!("From {}", moved(pair)),
        (Some(pair), _) => format!("Of {} pairs, the greatest change is from {}", pairs.len(), moved(pair)),
        (_, Some(shader)) if shaders.len() == 1 => format!("{} {}", shader.title(), peaks(shader)),
        (_, Some(shader)) => {
            format!("The worst of {} is {}, which {}", shaders.len(), shader.title(), peaks(shader))
        }
        _ => "No shader was explained".into(),
    };
    sentence([finding].into_iter().chain(failures(&record.errors)), &record.stopped)
}

fn peaks(ShaderPressure { found, peak, .. }: &ShaderPressure) -> String {
    let largest = found.pressure.held.iter().find(|holder| holder.place.file.is_some());
    let largest = largest.map(|holder| format!(", {} of them from {}", holder.registers, holder.place));
    let step = found
        .register_limit
        .and(found.row.next_step.as_ref())
        .map(|step| format!(", and {step}"));
    format!(
        "peaks at {} live registers{}; it is allocated {}{}",
        peak.live,
        largest.unwrap_or_default(),
        found.row.registers.unwrap_or(0),
        step.unwrap_or_default()
    )
}

fn moved(pair: &[ShaderPressure; 2]) -> String {
    let change = |cell: fn(&ShaderPressure) -> Cell| match pair.each_ref().map(|shader| cell(shader).text) {
        [old, new] if old == new => format!("stays at {old}"),
        [old, new] => format!("goes from {old} to {new}"),
    };
    let occupancy = pair[0]
        .found
        .row
        .occupancy
        .map(|_| change(|shader| Cell::percent(shader.found.row.occupancy)));
    format!(
        "{} to {}: the peak {}, the allocation {}{}",
        name(&pair[0].found.row),
        pair[1].title(),
        change(|shader| Cell::count(Some(shader.peak.live))),
        change(|shader| Cell::count(shader.found.row.registers)),
        occupancy.map(|change| format!(", and occupancy {change}")).unwrap_or_default()
    )
}
