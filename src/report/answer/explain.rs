//! The finding of `explain`: where the registers of the worst shader go, or how they changed between two shaders.

use crate::report::pressure::{ShaderPressure, shader_name, unchanged_pairs};
use crate::report::tables::explain::compared_pairs;
use crate::results::Explanation;
use crate::table::Cell;
use crate::words::counted;

pub fn finding(record: &Explanation) -> String {
    let pairs: Vec<_> = compared_pairs(record).collect();
    let unchanged = unchanged_pairs(record).len();
    let total = pairs.len() + unchanged;
    let most_changed = pairs.iter().max_by_key(|[old, new]| old.peak.live.abs_diff(new.peak.live));
    if let Some([old, new]) = most_changed {
        let change = describe_change(old, new);
        return match pairs.len() {
            _ if total == 1 => format!("From {change}."),
            1 => format!("Of {total} pairs, one changed, from {change}."),
            count => format!("Of {total} pairs, {count} changed. The greatest change is from {change}."),
        };
    }
    if unchanged > 0 {
        return format!("Of {total} pairs, none changed.");
    }

    let shaders: Vec<_> = ShaderPressure::shown(record).collect();
    let worst = shaders.iter().min_by(|a, b| a.worst_first(b));
    let Some(worst) = worst else {
        return "No shader was explained.".into();
    };
    match shaders.len() {
        1 => format!("{} {}.", worst.title(), describe_peak(worst)),
        count => format!("The worst of {count} is {}, which {}.", worst.title(), describe_peak(worst)),
    }
}

/// Gives a shader's peak, the line that holds most registers there, its allocation and its next step of occupancy.
fn describe_peak(shader: &ShaderPressure) -> String {
    let explained = shader.explained;
    let mut text = format!("peaks at {}", counted(shader.peak.live as usize, "live register"));
    if let Some(largest) = explained.pressure.held.iter().find(|holder| holder.place.file.is_some()) {
        text += &format!(", {} of them from {}", largest.registers, largest.place);
    }

    text += &format!("; it is allocated {}", explained.row.registers.unwrap_or(0));
    if explained.register_limit.is_some()
        && let Some(next_step) = &explained.row.next_step
    {
        text += &format!(", and {next_step}");
    }
    text
}

/// Names two shaders, and says how the peak, the allocation and the occupancy changed between them.
fn describe_change(old: &ShaderPressure, new: &ShaderPressure) -> String {
    let change_of = |cell: fn(&ShaderPressure) -> Cell| {
        let before = cell(old).text;
        let after = cell(new).text;
        if before == after { format!("stays at {before}") } else { format!("goes from {before} to {after}") }
    };

    let peak = change_of(|shader| Cell::count(Some(shader.peak.live)));
    let allocation = change_of(|shader| Cell::count(shader.explained.row.registers));
    let mut text = format!(
        "{} to {}: the peak {peak}, the allocation {allocation}",
        shader_name(&old.explained.row),
        new.title()
    );
    if old.explained.row.occupancy.is_some() {
        let occupancy = change_of(|shader| Cell::percent(shader.explained.row.occupancy));
        text += &format!(", and occupancy {occupancy}");
    }
    text
}
