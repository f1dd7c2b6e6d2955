//! The clause of a `bench` summary that says which arm of a suite is fastest, by how much, and in which cases.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};

use crate::report::suite_results::{ArmEntry, SuiteResults};
use crate::words::{counted, factor, listed, span, times};

/// The most winners that a sentence names one by one.
const MAX_NAMED_WINNERS: usize = 3;

/// How one contender did in one case. A contender is an arm at its best setting or, if only one arm was timed, one
/// setting of that arm.
#[derive(Clone, Copy)]
struct Contender {
    /// Its time as a multiple of the baseline's.
    relative_time: f64,
    /// Whether it is the fastest, or ties with the fastest.
    leads: bool,
}

/// A case in which several contenders were timed.
struct CaseRanking<'a> {
    case_label: String,
    entries: &'a [ArmEntry<'a>],
    /// The contenders by name. The baseline is the first.
    contenders: IndexMap<String, Contender>,
}

impl CaseRanking<'_> {
    fn leaders(&self) -> impl Iterator<Item = &String> {
        self.contenders
            .iter()
            .filter(|(_, contender)| contender.leads)
            .map(|(name, _)| name)
    }

    fn is_leader(&self, name: &str) -> bool {
        self.contenders.get(name).is_some_and(|contender| contender.leads)
    }

    /// The relative time of the fastest leader.
    fn winning_time(&self) -> Option<f64> {
        let leaders = self.contenders.values().filter(|contender| contender.leads);
        leaders.map(|contender| contender.relative_time).min_by(f64::total_cmp)
    }

    /// The baseline's name and how many times slower it is than the winner, unless the baseline leads.
    fn baseline_lag(&self) -> Option<(&String, f64)> {
        let (name, baseline) = self.contenders.first()?;
        if baseline.leads {
            return None;
        }
        Some((name, baseline.relative_time / self.winning_time()?))
    }

    /// The name of the fastest contender that does not lead, and how many times slower it is than the winner.
    fn runner_up_lag(&self) -> Option<(&String, f64)> {
        let losers = self.contenders.iter().filter(|(_, contender)| !contender.leads);
        let (name, runner_up) =
            losers.min_by(|(_, a), (_, b)| a.relative_time.total_cmp(&b.relative_time))?;
        Some((name, runner_up.relative_time / self.winning_time()?))
    }
}

/// Describes the speed of a suite's arms. `on_device` is a phrase such as `on NVIDIA H200`.
pub fn describe(suite: &SuiteResults, on_device: &str) -> String {
    let rankings = rank_cases(suite);
    let rankings: Vec<&CaseRanking> = rankings.iter().collect();
    if rankings.is_empty() {
        return describe_unopposed(suite, on_device);
    }

    let contenders: IndexSet<&String> =
        rankings.iter().flat_map(|ranking| ranking.contenders.keys()).collect();
    let mut ratios = suite.entries.iter().filter_map(|entry| entry.result.ratio.as_ref());
    if ratios.any(|ratio| ratio.interval.is_none()) {
        return format!("Give --iterations 6 or more to rank {} {on_device}", listed(contenders));
    }

    // A winner leads in every case.
    let mut winners = contenders.clone();
    winners.retain(|name| rankings.iter().all(|ranking| ranking.is_leader(name)));
    if winners.is_empty() {
        return format!("The fastest arm depends on the case {on_device}: {}", describe_by_case(&rankings));
    }
    if winners.len() == contenders.len() {
        return if winners.len() > MAX_NAMED_WINNERS {
            format!("All {} arms tie {on_device}", winners.len())
        } else {
            format!("{} tie {on_device}", listed(contenders))
        };
    }

    let names = listed(winners.iter().map(|name| name_with_setting(name, &rankings)));
    let verb = if winners.len() > 1 { "tie, and are" } else { "is" };
    let has_several_losers = contenders.len() > winners.len() + 1;
    let rank =
        if has_several_losers { format!("the fastest of {}, ", contenders.len()) } else { String::new() };
    let lead = describe_lead(&rankings);
    let ties = describe_ties(&winners, &rankings);
    format!("{names} {verb} {rank}{lead} {on_device}{ties}")
}

/// Ranks each case that has several contenders.
fn rank_cases<'a>(suite: &'a SuiteResults) -> Vec<CaseRanking<'a>> {
    let timed = suite.entries.iter().filter(|entry| entry.is_timed());
    let timed_arms: IndexSet<_> = timed.map(|entry| &entry.family).collect();

    let mut rankings = Vec::new();
    for entries in suite.cases() {
        let mut contenders: IndexMap<String, Contender> = IndexMap::new();
        for entry in entries {
            let Some(relative_time) = entry.relative_time() else { continue };
            let name = if timed_arms.len() == 1 { entry.label() } else { entry.family.clone() };
            let best = contenders.entry(name).or_insert(Contender { relative_time, leads: false });
            best.relative_time = best.relative_time.min(relative_time);
            best.leads |= entry.leads;
        }
        if contenders.len() > 1 {
            let case_label = suite.case_label(&entries[0].result.case);
            rankings.push(CaseRanking { case_label, entries, contenders });
        }
    }
    rankings
}

/// Describes a suite in which no two arms were timed in the same case.
fn describe_unopposed(suite: &SuiteResults, on_device: &str) -> String {
    let timed = suite
        .entries
        .iter()
        .filter_map(|entry| Some((entry.label(), entry.result.time.p10_us?)));
    let (timed_arms, p10s): (IndexSet<_>, Vec<_>) = timed.unzip();
    let all_arms: IndexSet<_> = suite.entries.iter().map(ArmEntry::label).collect();

    match timed_arms.len() {
        0 if all_arms.is_empty() => format!("No arm finished {on_device}"),
        0 => {
            let cases = counted(suite.cases().count(), "case");
            format!("{} ran in {cases} {on_device}", counted(all_arms.len(), "arm"))
        }
        1 => format!("{} takes {} {on_device}", timed_arms[0], times(&p10s)),
        _ => format!("{} take {} {on_device}, but in different cases", listed(timed_arms), times(&p10s)),
    }
}

/// Says how far the leaders of these cases are ahead of the baseline, such as `3.8 to 8.6× faster than serial`.
/// If the baseline leads in all of them, the comparison is with the runner-up.
fn describe_lead(rankings: &[&CaseRanking]) -> String {
    let mut lags: Vec<_> = rankings.iter().filter_map(|ranking| ranking.baseline_lag()).collect();
    if lags.is_empty() {
        lags = rankings.iter().filter_map(|ranking| ranking.runner_up_lag()).collect();
    }
    let (rivals, factors): (IndexSet<&String>, Vec<f64>) = lags.into_iter().unzip();

    let rival = if rivals.len() == 1 {
        let name = rivals[0];
        let is_swept = rankings[0]
            .entries
            .iter()
            .any(|entry| entry.family == *name && !entry.setting.is_empty());
        if is_swept { format!("{name} at its best setting") } else { name.clone() }
    } else {
        "the next best".into()
    };
    format!("{}× faster than {rival}", span(factors, factor))
}

/// Names the cases in which other contenders tie with the winners, such as `, but ties with old at n=0`.
fn describe_ties(winners: &IndexSet<&String>, rankings: &[&CaseRanking]) -> String {
    let mut tied = rankings.to_vec();
    tied.retain(|ranking| ranking.leaders().count() > winners.len());
    if tied.is_empty() {
        return String::new();
    }

    let others = tied
        .iter()
        .flat_map(|ranking| ranking.leaders())
        .filter(|name| !winners.contains(name));
    let verb = if winners.len() > 1 { "tie" } else { "ties" };
    format!(", but {verb} with {} {}", listed(others), name_cases(&tied))
}

/// A winning arm's name, with the setting that wins if only some of its settings do.
fn name_with_setting(name: &str, rankings: &[&CaseRanking]) -> String {
    let mut wins_by_setting: IndexMap<&str, usize> = IndexMap::new();
    for entry in rankings.iter().flat_map(|ranking| ranking.entries) {
        if entry.family == name && !entry.setting.is_empty() {
            *wins_by_setting.entry(&entry.setting).or_default() += usize::from(entry.leads);
        }
    }

    let always_winning: Vec<&str> = wins_by_setting
        .iter()
        .filter(|(_, wins)| **wins == rankings.len())
        .map(|(setting, _)| *setting)
        .collect();
    if always_winning.len() == wins_by_setting.len() {
        name.into()
    } else if let [setting] = always_winning[..] {
        format!("{name} ({setting})")
    } else {
        format!("{name} at its best setting")
    }
}

/// Lists each contender that wins some case, with its cases and its lead, and then the cases that are tied.
fn describe_by_case(rankings: &[&CaseRanking]) -> String {
    let mut wins: IndexMap<&String, Vec<&CaseRanking>> = IndexMap::new();
    let mut tied = Vec::new();
    for &ranking in rankings {
        let leaders: Vec<_> = ranking.leaders().collect();
        match leaders[..] {
            [winner] => wins.entry(winner).or_default().push(ranking),
            _ => tied.push(ranking),
        }
    }
    wins.sort_by_key(|_, won| Reverse(won.len()));

    let mut parts = Vec::new();
    for (name, won) in wins.iter().take(MAX_NAMED_WINNERS) {
        parts.push(format!("{name} {} ({})", name_cases(won), describe_lead(won)));
    }
    let won_by_others: usize = wins.values().skip(MAX_NAMED_WINNERS).map(Vec::len).sum();
    if won_by_others > 0 {
        parts.push(format!("others in {}", counted(won_by_others, "case")));
    }

    if !tied.is_empty() {
        let mut tie_counts: IndexMap<&String, usize> = IndexMap::new();
        for name in tied.iter().flat_map(|ranking| ranking.leaders()) {
            *tie_counts.entry(name).or_default() += 1;
        }
        tie_counts.sort_by_key(|_, count| Reverse(*count));
        parts.push(format!("a tie {} ({})", name_cases(&tied), listed(tie_counts.keys())));
    }
    parts.join(", ")
}

/// Names one case, as in `at n=0`, or counts several, as in `in 3 cases`.
fn name_cases(rankings: &[&CaseRanking]) -> String {
    match rankings {
        [only] => format!("at {}", only.case_label),
        _ => format!("in {} cases", rankings.len()),
    }
}
