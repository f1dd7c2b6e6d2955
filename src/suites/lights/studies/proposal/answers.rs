//! The tables that answer the questions which the proposal left unmeasured.

use super::runs::{DeviceRuns, ProposalCase, RESOLUTIONS, percent, plain_case};
use crate::results::Measurement;
use crate::table::{Cell, Table, figure};
use crate::words::{change, span};

/// The proposal's arms for Format A, among which the best is sought once shading is counted.
const FORMAT_A_ARMS: [&str; 5] = ["A1", "A2", "A2-cone", "A3", "L1"];
/// The proposal's arms for Format B.
const FORMAT_B_ARMS: [&str; 2] = ["Z1", "Z2"];

/// The share of time by which an arm must lead to count as ahead.
const MIN_LEAD: f64 = 0.03;

/// A change to an arm, whose cost is measured by timing the arm without it and with it.
struct ArmRefinement {
    name: &'static str,
    without: &'static str,
    with: &'static str,
}

const REFINEMENTS: [ArmRefinement; 5] = [
    ArmRefinement { name: "lazy sphere", without: "A2", with: "A2-lazy" },
    ArmRefinement { name: "cone plane", without: "A2", with: "A2-cone" },
    ArmRefinement { name: "atomic per thread", without: "A2", with: "A2-atomic" },
    ArmRefinement { name: "L1's fix-up", without: "L1-nofix", with: "L1" },
    ArmRefinement { name: "atomic loads", without: "L1", with: "L1-atomicload" },
];

pub fn tables(runs: &DeviceRuns) -> Vec<Table> {
    vec![format_table(runs), crossover_table(runs), refinement_table(runs)]
}

/// Every resolution with every number of lights that was timed.
fn all_cases(runs: &DeviceRuns) -> Vec<ProposalCase> {
    let counts = runs.light_counts();
    RESOLUTIONS
        .iter()
        .flat_map(|resolution| counts.iter().map(|&lights| plain_case(resolution, lights)))
        .collect()
}

fn with_shading(case: ProposalCase) -> ProposalCase {
    ProposalCase { shade: true, ..case }
}

/// The p10 in µs of the phase `build` or `shade`.
fn phase_time(result: &Measurement, name: &str) -> Option<f64> {
    result.phases.iter().find(|phase| phase.name == name)?.time.p10_us
}

/// The fastest of `arms` at building and shading together, with that p10 in µs.
fn fastest_with_shading<'a>(
    runs: &DeviceRuns<'a>,
    arms: &[&str],
    case: ProposalCase,
) -> Option<(&'a Measurement, f64)> {
    // Asking for each arm together with A2 keeps all of them in one run.
    arms.iter()
        .filter_map(|arm| runs.results_from_one_run([arm, "A2"], with_shading(case)))
        .filter_map(|[result, _]| Some((result, result.time.p10_us?)))
        .min_by(|(_, left), (_, right)| left.total_cmp(right))
}

/// An arm's name, and its time to build, to shade and to do both.
fn shaded_cells(result: &Measurement) -> [Cell; 4] {
    [
        result.arm.as_str().into(),
        Cell::figure(phase_time(result, "build")),
        Cell::figure(phase_time(result, "shade")),
        Cell::figure(result.time.p10_us),
    ]
}

/// The best arm of each format in each case, once shading is counted.
fn format_table(runs: &DeviceRuns) -> Table {
    let columns = [
        "resolution",
        ">lights",
        "best A",
        ">build",
        ">shade",
        ">both",
        "best B",
        ">build",
        ">shade",
        ">both",
        "winner",
    ];
    let mut table = Table::new("Does Format A or B win once shading is counted?", &columns);

    let mut ratios = Vec::new();
    for case in all_cases(runs) {
        let Some((best_a, time_a)) = fastest_with_shading(runs, &FORMAT_A_ARMS, case) else { continue };
        let Some((best_b, time_b)) = fastest_with_shading(runs, &FORMAT_B_ARMS, case) else { continue };
        let winner = if time_b < time_a { "B" } else { "A" };
        let mut row = vec![case.resolution.into(), Cell::count(Some(case.lights))];
        row.extend(shaded_cells(best_a));
        row.extend(shaded_cells(best_b));
        row.push(winner.into());
        table.rows.push(row);
        ratios.push(time_b / time_a);
    }

    table.lead.push(format!(
        "Format B wins {} of these {} cases. Its build and shading together take {} times as long as Format A's.",
        ratios.iter().filter(|&&ratio| ratio < 1.0).count(),
        ratios.len(),
        span(ratios.iter().copied(), figure)
    ));
    table.notes.push(
        "The best of the proposal's arms for each format, in µs. The shading is one diffuse term over a ground plane; \
         a dearer one would favour the format that lists fewer lights for a pixel."
            .into(),
    );
    table
}

/// For each resolution, the number of lights at which one arm overtakes another.
fn crossover_table(runs: &DeviceRuns) -> Table {
    let mut table = Table::new(
        "When does L1 overtake A2, and Z2 overtake Z1?",
        &["resolution", "L1 and A2", "Z2 and Z1"],
    );
    for resolution in RESOLUTIONS {
        let format_a = describe_crossover("L1", &leads_by_light_count(runs, "L1", "A2", resolution));
        let format_b = describe_crossover("Z2", &leads_by_light_count(runs, "Z2", "Z1", resolution));
        if !format_a.is_empty() || !format_b.is_empty() {
            table.rows.push(vec![resolution.into(), format_a.into(), format_b.into()]);
        }
    }
    table.notes.push(format!("Ahead means by at least {}.", percent(MIN_LEAD)));
    table
}

/// Each number of lights at which both arms were timed, in ascending order, with whether `arm` is ahead of `rival`.
fn leads_by_light_count(
    runs: &DeviceRuns,
    arm: &str,
    rival: &str,
    resolution: &'static str,
) -> Vec<(u64, bool)> {
    let mut leads = Vec::new();
    for lights in runs.light_counts() {
        if let Some([time, rival_time]) = runs.times([arm, rival], plain_case(resolution, lights)) {
            leads.push((lights, time < rival_time * (1.0 - MIN_LEAD)));
        }
    }
    leads
}

/// Puts into words where an arm is ahead, given what [`leads_by_light_count`] returns. With no data, the text
/// is empty.
fn describe_crossover(arm: &str, leads: &[(u64, bool)]) -> String {
    let (Some((least, _)), Some((most, _))) = (leads.first(), leads.last()) else { return String::new() };
    let Some(last_behind) = leads.iter().rposition(|(_, is_ahead)| !is_ahead) else {
        return format!("{arm} is ahead throughout, from {least} to {most} lights");
    };
    let Some(first_ahead) = leads.iter().position(|(_, is_ahead)| *is_ahead) else {
        return format!("{arm} is never ahead, from {least} to {most} lights");
    };

    if first_ahead > last_behind {
        let (before, _) = leads[last_behind];
        let (after, _) = leads[first_ahead];
        return format!("{arm} overtakes between {before} and {after} lights");
    }
    let counts_ahead: Vec<String> = leads
        .iter()
        .filter(|(_, is_ahead)| *is_ahead)
        .map(|(lights, _)| lights.to_string())
        .collect();
    format!("{arm} is ahead only at {} lights, of {least} to {most}", counts_ahead.join(", "))
}

/// For each case, the change in time that each refinement makes.
fn refinement_table(runs: &DeviceRuns) -> Table {
    let mut names: Vec<&str> = REFINEMENTS.iter().map(|refinement| refinement.name).collect();
    names.extend(["cone plane, shaded", "visible bits"]);
    let mut columns = vec!["resolution".to_owned(), ">lights".to_owned()];
    columns.extend(names.iter().map(|name| format!(">{name}")));
    let mut table = Table::new("What does each refinement cost or save?", &columns);

    let mut ratios_by_case = Vec::new();
    for case in all_cases(runs) {
        let Some(ratios) = refinement_ratios(runs, case) else { continue };
        let mut row = vec![case.resolution.into(), Cell::count(Some(case.lights))];
        row.extend(ratios.iter().map(|&ratio| Cell::number(ratio, change)));
        table.rows.push(row);
        ratios_by_case.push(ratios);
    }

    let mut summaries = Vec::new();
    for (column, name) in names.iter().enumerate() {
        let ratios: Vec<f64> = ratios_by_case.iter().filter_map(|ratios| ratios[column]).collect();
        if !ratios.is_empty() {
            summaries.push(format!("{name}, {}", span(ratios, change)));
        }
    }
    table
        .lead
        .push(format!("The change in an arm's time: {}.", summaries.join("; ")));
    table.notes.push(
        "Atomic loads and the fix-up change L1, and the others A2. The shaded column counts build and shading \
         together. Visible bits compares two cases, so its samples are not interleaved."
            .into(),
    );
    table
}

/// One row of ratios of the time with a change to the time without it: for each of [`REFINEMENTS`], then for the cone
/// plane with shading, and then for the visible set as a mask. It is `None` if none of [`REFINEMENTS`] was timed.
fn refinement_ratios(runs: &DeviceRuns, case: ProposalCase) -> Option<Vec<Option<f64>>> {
    let ratio = |without, with, case| runs.times([without, with], case).map(|[before, after]| after / before);
    let mut ratios: Vec<Option<f64>> = REFINEMENTS
        .iter()
        .map(|refinement| ratio(refinement.without, refinement.with, case))
        .collect();
    if ratios.iter().all(Option::is_none) {
        return None;
    }

    ratios.push(ratio("A2", "A2-cone", with_shading(case)));
    let from_mask = runs.time("A2", ProposalCase { visible: "bits", ..case });
    let from_list = runs.time("A2", case);
    ratios.push(from_mask.zip(from_list).map(|(mask, list)| mask / list));
    Some(ratios)
}

#[cfg(test)]
mod tests {
    use super::describe_crossover;

    #[test]
    fn a_crossover_is_claimed_only_where_there_is_one() {
        let words = |is_ahead: [bool; 3]| {
            let leads: Vec<_> = [0, 16, 1024].into_iter().zip(is_ahead).collect();
            describe_crossover("L1", &leads)
        };
        assert_eq!(words([false, false, true]), "L1 overtakes between 16 and 1024 lights");
        assert_eq!(words([false, true, false]), "L1 is ahead only at 16 lights, of 0 to 1024");
        assert_eq!(words([true, false, true]), "L1 is ahead only at 0, 1024 lights, of 0 to 1024");
        assert_eq!(words([false; 3]), "L1 is never ahead, from 0 to 1024 lights");
        assert_eq!(words([true; 3]), "L1 is ahead throughout, from 0 to 1024 lights");
    }
}
