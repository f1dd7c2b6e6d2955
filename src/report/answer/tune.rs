//! Which combination wins each case, by how much, and how far that can be trusted.

use super::{on, sentence};
use crate::report::races::take_apart;
use crate::report::table::figure;
use crate::report::tables::tune::place;
use crate::report::words::{counted, times};
use crate::results::{ArmResult, Best, CaseSearch, Fate, Tune, Verdict};

pub fn answers(record: &Tune) -> Vec<String> {
    let answer = |search: &CaseSearch| {
        let best = record.search.best.iter().find(|best| best.case == search.case);
        let result = best.and_then(|best| record.bench.results.get(best.result?));
        let mut clauses = match (best, result) {
            (Some(best), Some(result)) => confirmed(record, search, best, result),
            (Some(best), None) => {
                vec![format!("{} is the best so far, but was not timed again", label(&best.arm))]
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
            false => {
                search.reference_is_candidate.then(|| "they were checked only against one another".into())
            }
        });
        let place = place(record, &search.case);
        let opening = if place.is_empty() { place } else { format!("{place}: ") };
        opening + &sentence(clauses, &record.bench.stopped)
    };
    record.search.cases.iter().map(answer).collect()
}

/// Such as `tiled (tile=16 unroll=2)`.
fn label(arm: &str) -> String {
    let (base, settings) = take_apart(arm);
    let settings = Vec::from_iter(settings.iter().map(|(name, value)| format!("{name}={value}"))).join(" ");
    if settings.is_empty() { base.into() } else { format!("{base} ({settings})") }
}

fn confirmed(record: &Tune, search: &CaseSearch, best: &Best, result: &ArmResult) -> Vec<String> {
    let baseline = search.baseline.as_deref().unwrap_or_default();
    let name = if baseline.contains(':') { "the baseline" } else { baseline };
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
    let time = times(&Vec::from_iter(result.time.p10_us));
    let mut clauses = vec![format!("{} takes {time} {}{gain}", label(&best.arm), on(&record.bench.device))];
    let rows = || result.pipelines.iter().filter_map(|&row| record.bench.pipelines.get(row));
    let occupancy = rows().filter_map(|row| row.occupancy).min_by(f64::total_cmp);
    let occupancy = occupancy.map(|share| format!(" and a predicted occupancy of {:.0}%", share * 100.0));
    let registers = rows().filter_map(|row| row.registers).max();
    clauses
        .extend(registers.map(|count| format!("it has {count} registers{}", occupancy.unwrap_or_default())));
    let ties = best.ties.len() - usize::from(ties_baseline);
    clauses.extend((ties > 0).then(|| format!("it ties with {}", counted(ties, "other finalist"))));
    clauses.extend(
        (result.verdict == Some(Verdict::Approximate))
            .then(|| "it is approximate, and nothing bounds its error".into()),
    );
    clauses
}
