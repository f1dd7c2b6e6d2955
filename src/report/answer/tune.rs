//! The findings of `tune`: which combination wins each case, by how much, and how far that can be trusted.

use super::on_device;
use crate::report::tables::tune::case_label;
use crate::results::{Best, CaseSearch, Measurement, Tune, Verdict};
use crate::table::figure;
use crate::words::{counted, join_clauses, times};

/// One sentence for each case.
pub fn findings(record: &Tune) -> Vec<String> {
    record.search.cases.iter().map(|search| case_finding(record, search)).collect()
}

fn case_finding(record: &Tune, search: &CaseSearch) -> String {
    let mut clauses = match record.search.best.iter().find(|best| best.case == search.case) {
        Some(best) => describe_winner(record, search, best),
        None => vec![explain_missing_winner(record, search)],
    };

    let tried = search.trials.len() as u64;
    if tried > 0 {
        clauses.push(if tried < search.space {
            format!("{tried} of {} combinations were tried", search.space)
        } else {
            "every combination was tried".into()
        });
    }
    // A reference that is in doubt is among the summary's failures.
    if search.reference_is_candidate && !search.doubts_reference() {
        clauses.push("they were checked only against one another".into());
    }

    let sentence = join_clauses(&clauses);
    let label = case_label(record, &search.case);
    if label.is_empty() { sentence } else { format!("{label}: {sentence}") }
}

fn explain_missing_winner(record: &Tune, search: &CaseSearch) -> String {
    if let Some(reason) = &search.unchecked_because {
        format!("There is no winner, since nothing checked the candidates: {reason}")
    } else if search.trials.is_empty() {
        "Nothing was tried".into()
    } else {
        format!("No candidate is right {}", on_device(&record.bench.device))
    }
}

/// The winner's name with its parameters, such as `tiled (tile=16 unroll=2)`.
fn winner_label(search: &CaseSearch, best: &Best) -> String {
    match search.id_of(&best.arm) {
        Some(id) if !id.params.is_empty() => format!("{} ({})", id.name, id.params),
        _ => best.arm.clone(),
    }
}

/// The clauses on the winner: its time and gain, its registers and occupancy, and its ties.
fn describe_winner(record: &Tune, search: &CaseSearch, best: &Best) -> Vec<String> {
    let label = winner_label(search, best);
    let Some(result) = best.result.and_then(|index| record.bench.results.get(index)) else {
        return vec![format!("{label} is the best so far, but was not timed again")];
    };

    let time = times(result.time.p10_us.as_slice());
    let gain = describe_gain(search, best, result);
    let mut clauses = vec![format!("{label} takes {time} {}{gain}", on_device(&record.bench.device))];

    let pipelines: Vec<_> = result
        .pipelines
        .iter()
        .filter_map(|&index| record.bench.pipelines.get(index))
        .collect();
    if let Some(registers) = pipelines.iter().filter_map(|pipeline| pipeline.registers).max() {
        let mut clause = format!("it has {registers} registers");
        if let Some(occupancy) = pipelines
            .iter()
            .filter_map(|pipeline| pipeline.occupancy)
            .min_by(f64::total_cmp)
        {
            clause += &format!(" and a predicted occupancy of {:.0}%", occupancy * 100.0);
        }
        clauses.push(clause);
    }

    let tied_finalists = best.ties.len() - usize::from(ties_with_baseline(search, best));
    if tied_finalists > 0 {
        clauses.push(format!("it ties with {}", counted(tied_finalists, "other finalist")));
    }
    if result.verdict == Verdict::Approximate {
        clauses.push("it is approximate, and nothing bounds its error".into());
    }
    clauses
}

fn ties_with_baseline(search: &CaseSearch, best: &Best) -> bool {
    let baseline = search.baseline.as_deref().unwrap_or_default();
    best.ties.iter().any(|tie| tie == baseline)
}

/// Compares the winner with the baseline, in a phrase that starts with a comma.
fn describe_gain(search: &CaseSearch, best: &Best, result: &Measurement) -> String {
    let baseline = search.baseline.as_deref().unwrap_or_default();
    if best.arm == baseline {
        return ", and is the baseline: it wins, so nothing is gained".into();
    }

    let is_swept = search.id_of(baseline).is_some_and(|id| !id.params.is_empty());
    let baseline_name = if is_swept { "the baseline" } else { baseline };
    let Some(ratio) = result.ratio.as_ref().filter(|ratio| ratio.baseline == baseline) else {
        return format!(", and {baseline_name} has no time to set it against");
    };
    let Some([low_ratio, high_ratio]) = ratio.interval else {
        return ", but ranking takes --iterations 6 or more".into();
    };
    if ties_with_baseline(search, best) {
        return format!(", and ties with {baseline_name}, so nothing is gained");
    }

    // A speed-up is the reciprocal of a ratio of times, so the ends of the interval change places.
    let speedup = figure(1.0 / ratio.value);
    let low = figure(1.0 / high_ratio);
    let high = figure(1.0 / low_ratio);
    format!(", {speedup}× faster than {baseline_name} (95% interval {low} to {high})")
}
