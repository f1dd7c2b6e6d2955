//! What the proposal left unmeasured.

use super::figures::{DeviceRuns, ProposalCase, RESOLUTIONS, at, percent};
use crate::results::Measurement;
use crate::table::{Cell, Table, figure};
use crate::words::{change, span};

/// The proposal's arms that were shaded from, by format.
const FORMAT_A: [&str; 5] = ["A1", "A2", "A2-cone", "A3", "L1"];
const FORMAT_B: [&str; 2] = ["Z1", "Z2"];

/// The share of time by which an arm must lead to count as ahead.
const LEAD: f64 = 0.03;

/// A change to an arm: what it is, the arm without it, and the arm with it.
const REFINEMENTS: [(&str, &str, &str); 5] = [
    ("lazy sphere", "A2", "A2-lazy"),
    ("cone plane", "A2", "A2-cone"),
    ("atomic per thread", "A2", "A2-atomic"),
    ("L1's fix-up", "L1-nofix", "L1"),
    ("atomic loads", "L1", "L1-atomicload"),
];

pub fn tables(figures: &DeviceRuns) -> Vec<Table> {
    vec![formats(figures), crossovers(figures), refinements(figures)]
}

/// Every resolution with every light count that was timed.
fn cases(figures: &DeviceRuns) -> Vec<ProposalCase> {
    let counts = figures.light_counts();
    RESOLUTIONS
        .iter()
        .flat_map(|resolution| counts.iter().map(|&lights| at(resolution, lights)))
        .collect()
}

fn shaded(case: ProposalCase) -> ProposalCase {
    ProposalCase { shade: true, ..case }
}

fn phase(result: &Measurement, name: &str) -> Option<f64> {
    result.phases.iter().find(|phase| phase.name == name)?.time.p10_us
}

fn formats(figures: &DeviceRuns) -> Table {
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
    for case in cases(figures) {
        // Asking for each arm together with A2 keeps all of them in one run.
        let best = |arms: &[&str]| {
            let results = arms.iter().filter_map(|arm| figures.together([arm, "A2"], shaded(case)));
            results
                .filter_map(|[result, _]| Some((result, result.time.p10_us?)))
                .min_by(|a, b| a.1.total_cmp(&b.1))
        };
        let (Some(a), Some(b)) = (best(&FORMAT_A), best(&FORMAT_B)) else { continue };
        let mut row = vec![case.resolution.into(), Cell::count(Some(case.lights))];
        for (result, both) in [a, b] {
            row.push(result.arm.as_str().into());
            row.extend([phase(result, "build"), phase(result, "shade"), Some(both)].map(Cell::figure));
        }
        row.push(if b.1 < a.1 { "B" } else { "A" }.into());
        table.rows.push(row);
        ratios.push(b.1 / a.1);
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

fn crossovers(figures: &DeviceRuns) -> Table {
    let mut table = Table::new(
        "When does L1 overtake A2, and Z2 overtake Z1?",
        &["resolution", "L1 and A2", "Z2 and Z1"],
    );
    for resolution in RESOLUTIONS {
        let answers = [["L1", "A2"], ["Z2", "Z1"]].map(|arms| {
            let race = |lights| {
                figures
                    .times(arms, at(resolution, lights))
                    .map(|[new, old]| (lights, new < old * (1.0 - LEAD)))
            };
            overtakes(arms[0], &figures.light_counts().into_iter().filter_map(race).collect::<Vec<_>>())
        });
        if answers.iter().any(|answer| !answer.is_empty()) {
            table
                .rows
                .push([resolution.to_owned()].into_iter().chain(answers).map(Cell::from).collect());
        }
    }
    table.notes.push(format!("Ahead means by at least {}.", percent(LEAD)));
    table
}

/// Puts into words where an arm is ahead, given ascending light counts and whether it is at each.
fn overtakes(arm: &str, races: &[(u64, bool)]) -> String {
    let (Some((least, _)), Some((most, _))) = (races.first(), races.last()) else { return String::new() };
    let ahead: Vec<_> = races
        .iter()
        .filter(|(_, ahead)| *ahead)
        .map(|(lights, _)| lights.to_string())
        .collect();
    match races.iter().rposition(|(_, ahead)| !ahead) {
        None => format!("{arm} is ahead throughout, from {least} to {most} lights"),
        Some(_) if ahead.is_empty() => format!("{arm} is never ahead, from {least} to {most} lights"),
        Some(behind) if behind + 1 + ahead.len() == races.len() => {
            format!("{arm} overtakes between {} and {} lights", races[behind].0, races[behind + 1].0)
        }
        Some(_) => format!("{arm} is ahead only at {} lights, of {least} to {most}", ahead.join(", ")),
    }
}

fn refinements(figures: &DeviceRuns) -> Table {
    let names = REFINEMENTS
        .map(|(name, ..)| name)
        .into_iter()
        .chain(["cone plane, shaded", "visible bits"]);
    let columns: Vec<_> = ["resolution".into(), ">lights".into()]
        .into_iter()
        .chain(names.clone().map(|name| format!(">{name}")))
        .collect();
    let mut table = Table::new("What does each refinement cost or save?", &columns);
    let mut rows = Vec::new();
    for case in cases(figures) {
        let ratio = |without, with, case| figures.times([without, with], case).map(|[old, new]| new / old);
        let mut ratios: Vec<_> = REFINEMENTS
            .iter()
            .map(|&(_, without, with)| ratio(without, with, case))
            .collect();
        ratios.push(ratio("A2", "A2-cone", shaded(case)));
        let bits = figures.time("A2", ProposalCase { visible: "bits", ..case });
        ratios.push(bits.zip(figures.time("A2", case)).map(|(bits, list)| bits / list));
        if ratios[..REFINEMENTS.len()].iter().any(Option::is_some) {
            let cells = ratios.iter().map(|&ratio| Cell::number(ratio, change));
            table.rows.push(
                [case.resolution.into(), Cell::count(Some(case.lights))]
                    .into_iter()
                    .chain(cells)
                    .collect(),
            );
            rows.push(ratios);
        }
    }
    let summaries = names.enumerate().filter_map(|(column, name)| {
        let ratios: Vec<_> = rows.iter().filter_map(|ratios| ratios[column]).collect();
        (!ratios.is_empty()).then(|| format!("{name}, {}", span(ratios, change)))
    });
    table
        .lead
        .push(format!("The change in an arm's time: {}.", summaries.collect::<Vec<_>>().join("; ")));
    table.notes.push(
        "Atomic loads and the fix-up change L1, and the others A2. The shaded column counts build and shading \
         together. Visible bits compares two cases, so its samples are not interleaved."
            .into(),
    );
    table
}

#[cfg(test)]
mod tests {
    use super::overtakes;

    #[test]
    fn a_crossover_is_claimed_only_where_there_is_one() {
        let words =
            |ahead: [bool; 3]| overtakes("L1", &[0, 16, 1024].into_iter().zip(ahead).collect::<Vec<_>>());
        assert_eq!(words([false, false, true]), "L1 overtakes between 16 and 1024 lights");
        assert_eq!(words([false, true, false]), "L1 is ahead only at 16 lights, of 0 to 1024");
        assert_eq!(words([true, false, true]), "L1 is ahead only at 0, 1024 lights, of 0 to 1024");
        assert_eq!(words([false; 3]), "L1 is never ahead, from 0 to 1024 lights");
        assert_eq!(words([true; 3]), "L1 is ahead throughout, from 0 to 1024 lights");
    }
}
