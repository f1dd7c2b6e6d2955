//! Which combination wins each case, by how much, and how far that can be trusted.

use super::on;
use crate::report::tables::tune::place;
use crate::results::{Best, CaseSearch, Fate, Measurement, Tune, Verdict};
use crate::table::figure;
use crate::words::sentence;
use crate::words::{counted, times};

pub fn answers(record: &Tune) -> Vec<String> {
    let answer = |search: &CaseSearch| {
        let best = record.search.best.iter().find(|best| best.case == search.case);
        let result = best.and_then(|best| record.bench.results.get(best.result?));
        let mut clauses = match (best, result) {
            (Some(best), Some(result)) => confirmed(record, search, best, result),
            (Some(best), None) => {
                vec![format!("{} is the best so far, but was not timed again", label(search, best))]
            }
            _ if let Some(why) = &search.unchecked_because => {
                vec![format!("There is no winner, since nothing checked the candidates: {why}")]
            }
            _ if search.trials.is_empty() => vec!["Nothing was tried".into()],
            _ => vec![format!("No candidate is right {}", on(&record.bench.device))],
        };
        clauses.extend(match (search.trials.len() as u64, search.space) {
            (0, _) => None,
            (tried, space) if tried < space => Some(format!("{tried} of {space} combinations were tried")),
            _ => Some("every combination was tried".into()),
        });
        let wrong = search.with(Fate::Wrong).count();
        clauses
            .extend((wrong > 0).then(|| format!("{wrong} {} WRONG", if wrong > 1 { "are" } else { "is" })));
        clauses.extend(match search.doubts_reference() {
            true => Some(
                "most differ from the reference, which is itself a candidate and may be the wrong one".into(),
            ),
            false => search
                .reference_is_candidate
                .then(|| "they were checked only against one another".into()),
        });
        let place = place(record, &search.case);
        let opening = if place.is_empty() { place } else { format!("{place}: ") };
        opening + &sentence(clauses, &record.bench.stopped)
    };
    record.search.cases.iter().map(answer).collect()
}

/// Such as `tiled (tile=16 unroll=2)`.
fn label(search: &CaseSearch, best: &Best) -> String {
    match search.id_of(&best.arm).filter(|id| !id.params.is_empty()) {
        Some(id) => format!("{} ({})", id.name, id.params),
        None => best.arm.clone(),
    }
}

fn confirmed(record: &Tune, search: &CaseSearch, best: &Best, result: &Measurement) -> Vec<String> {
    let baseline = search.baseline.as_deref().unwrap_or_default();
    let is_swept = search.id_of(baseline).is_some_and(|id| !id.params.is_empty());
    let name = if is_swept { "the baseline" } else { baseline };
    let ties_baseline = best.ties.iter().any(|tie| tie == baseline);
    let gain = match result.ratio.as_ref().filter(|ratio| ratio.baseline == baseline) {
        _ if best.arm == baseline => ", and is the baseline: it wins, so nothing is gained".into(),
        None => format!(", and {name} has no time to set it against"),
        Some(ratio) => match ratio.interval {
            None => ", but ranking takes --iterations 6 or more".into(),
            Some(_) if ties_baseline => format!(", and ties with {name}, so nothing is gained"),
            Some(ends) => {
                let [gain, low, high] = [ratio.value, ends[1], ends[0]].map(|ratio| figure(1.0 / ratio));
                format!(", {gain}× faster than {name} (95% interval {low} to {high})")
            }
        },
    };
    let time = times(&result.time.p10_us.into_iter().collect::<Vec<_>>());
    let mut clauses =
        vec![format!("{} takes {time} {}{gain}", label(search, best), on(&record.bench.device))];
    let rows = || result.pipelines.iter().filter_map(|&row| record.bench.pipelines.get(row));
    let occupancy = rows().filter_map(|row| row.occupancy).min_by(f64::total_cmp);
    let occupancy = occupancy.map(|share| format!(" and a predicted occupancy of {:.0}%", share * 100.0));
    let registers = rows().filter_map(|row| row.registers).max();
    clauses
        .extend(registers.map(|count| format!("it has {count} registers{}", occupancy.unwrap_or_default())));
    let ties = best.ties.len() - usize::from(ties_baseline);
    clauses.extend((ties > 0).then(|| format!("it ties with {}", counted(ties, "other finalist"))));
    clauses.extend(
        (result.verdict == Verdict::Approximate)
            .then(|| "it is approximate, and nothing bounds its error".into()),
    );
    clauses
}
