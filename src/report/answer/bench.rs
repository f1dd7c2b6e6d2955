//! Which arm is fastest, by how much, where, and whether the outputs are right.

use indexmap::{IndexMap, IndexSet};

use super::on;
use crate::report::races::{ArmEntry, SuiteResults, suites};
use crate::results::{Bench, MAX_ERROR, PSNR, Verdict};
use crate::table::figure;
use crate::words::sentence;
use crate::words::{counted, factor, listed, span, times};

/// The most winners that a sentence names one by one.
const WINNERS: usize = 3;

pub fn answers(record: &Bench) -> Vec<String> {
    let suites = suites(record);
    let answer = |suite: &SuiteResults| {
        let failed = record.failed_arms().filter(|arm| arm.suite == suite.name);
        let failed = listed(failed.map(|arm| &arm.name));
        let failed = (!failed.is_empty()).then(|| format!("{failed} had errors"));
        let clauses = [speed(suite, &on(&record.device))]
            .into_iter()
            .chain(check(suite))
            .chain(failed);
        let opening = if suites.len() > 1 { format!("{}: ", suite.name) } else { String::new() };
        opening + &sentence(clauses, &record.stopped)
    };
    suites.iter().map(answer).collect()
}

fn check(suite: &SuiteResults) -> Option<String> {
    let with = |verdict| suite.entries.iter().filter(move |entry| entry.result.verdict == verdict);
    let any = |verdict| with(verdict).next().is_some();
    let wrong: IndexSet<_> = with(Verdict::Wrong).map(ArmEntry::label).collect();
    let alone = suite.entries.iter().map(ArmEntry::label).collect::<IndexSet<_>>().len() == 1;
    Some(match wrong.len() {
        _ if suite.entries.is_empty() => return None,
        1.. => format!("{} {} WRONG", listed(&wrong), if wrong.len() > 1 { "are" } else { "is" }),
        _ if any(Verdict::Approximate) => approximations(suite),
        _ if let Some(why) =
            with(Verdict::Unchecked).find_map(|entry| entry.result.unchecked_because.as_ref()) =>
        {
            let cases =
                if with(Verdict::Unchecked).count() < suite.entries.len() { " in some cases" } else { "" };
            format!("the outputs are unchecked{cases}, since {why}")
        }
        _ if !any(Verdict::Verified) => "nothing checked its output".into(),
        _ if any(Verdict::Unchecked) => {
            "outputs match where several arms ran, and are unchecked elsewhere".into()
        }
        _ if any(Verdict::Reference) => "their outputs match".into(),
        _ if alone => "its output is verified".into(),
        _ => "every output is verified".into(),
    })
}

/// The arms that differ on purpose, with the worst that any of them does.
fn approximations(suite: &SuiteResults) -> String {
    let entries: Vec<_> = suite
        .entries
        .iter()
        .filter(|entry| entry.result.verdict == Verdict::Approximate)
        .collect();
    let figures = |ending: &'static str| {
        entries
            .iter()
            .flat_map(|entry| &entry.result.metrics)
            .filter(move |(name, _)| name.ends_with(ending))
            .map(|(_, value)| *value)
    };
    let worst = match figures(PSNR).min_by(f64::total_cmp) {
        Some(psnr) => format!("with a PSNR of {psnr:.1} dB or more"),
        None => format!("off by up to {}", figure(figures(MAX_ERROR).fold(0.0, f64::max))),
    };
    let names: IndexSet<_> = entries.iter().map(|entry| &entry.family).collect();
    let others = if suite.entries.iter().any(|entry| entry.result.verdict == Verdict::Verified) {
        ", and the rest is verified"
    } else {
        ""
    };
    format!("{} {} approximate, {worst}{others}", listed(&names), if names.len() > 1 { "are" } else { "is" })
}

/// One contender in one case: an arm at its best setting, or one setting of the only arm.
#[derive(Clone, Copy)]
struct Contender {
    /// Its time as a multiple of the baseline's.
    relative: f64,
    leads: bool,
}

/// A case in which several contenders were timed. The baseline is the first.
struct CaseRanking<'a> {
    place: String,
    entries: &'a [ArmEntry<'a>],
    standings: IndexMap<String, Contender>,
}

impl CaseRanking<'_> {
    fn leaders(&self) -> impl Iterator<Item = &String> {
        self.standings
            .iter()
            .filter(|(_, standing)| standing.leads)
            .map(|(name, _)| name)
    }

    fn leads(&self, name: &str) -> bool {
        self.standings.get(name).is_some_and(|standing| standing.leads)
    }

    /// The fastest of those that lead, or of those that do not.
    fn fastest(&self, leads: bool) -> Option<(&String, f64)> {
        let chosen = self.standings.iter().filter(|(_, standing)| standing.leads == leads);
        chosen
            .map(|(name, standing)| (name, standing.relative))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

fn races<'a>(suite: &'a SuiteResults) -> Vec<CaseRanking<'a>> {
    let timed = suite.entries.iter().filter(|entry| entry.relative().is_some());
    let one_arm = timed.map(|entry| &entry.family).collect::<IndexSet<_>>().len() == 1;
    let race = |entries: &'a [ArmEntry<'a>]| {
        let mut standings: IndexMap<String, Contender> = IndexMap::new();
        for entry in entries {
            let Some(relative) = entry.relative() else { continue };
            let name = if one_arm { entry.label() } else { entry.family.clone() };
            let best = standings.entry(name).or_insert(Contender { relative, leads: false });
            *best = Contender { relative: best.relative.min(relative), leads: best.leads || entry.leads };
        }
        CaseRanking { place: suite.place(&entries[0].result.case), entries, standings }
    };
    suite.cases().map(race).filter(|race| race.standings.len() > 1).collect()
}

fn speed(suite: &SuiteResults, on: &str) -> String {
    let races = races(suite);
    let races: Vec<_> = races.iter().collect();
    let contenders: IndexSet<_> = races.iter().flat_map(|race| race.standings.keys()).collect();
    let mut ratios = suite.entries.iter().filter_map(|entry| entry.result.ratio.as_ref());
    let mut steady = contenders.clone();
    steady.retain(|name| races.iter().all(|race| race.leads(name)));
    match steady.len() {
        _ if races.is_empty() => unopposed(suite, on),
        _ if ratios.any(|ratio| ratio.interval.is_none()) => {
            format!("Ranking {} {on}, takes --iterations 6 or more", listed(contenders))
        }
        0 => format!("The fastest arm depends on the case {on}: {}", by_case(&races)),
        all if all == contenders.len() && all > WINNERS => format!("All {all} arms tie {on}"),
        all if all == contenders.len() => format!("{} tie {on}", listed(contenders)),
        winners => {
            let names = listed(steady.iter().map(|name| with_setting(name, &races)));
            let verb = if winners > 1 { "tie, and are" } else { "is" };
            let field = match contenders.len() > winners + 1 {
                true => format!("the fastest of {}, ", contenders.len()),
                false => String::new(),
            };
            format!("{names} {verb} {field}{} {on}{}", lead(&races), ties(&steady, &races))
        }
    }
}

/// Where no two arms were timed together.
fn unopposed(suite: &SuiteResults, on: &str) -> String {
    let timed = suite
        .entries
        .iter()
        .filter_map(|entry| Some((entry.label(), entry.result.time.p10_us?)));
    let (names, p10s): (IndexSet<_>, Vec<_>) = timed.unzip();
    let ran: IndexSet<_> = suite.entries.iter().map(ArmEntry::label).collect();
    match names.len() {
        0 if ran.is_empty() => format!("No arm finished {on}"),
        0 => format!("{} ran in {} {on}", counted(ran.len(), "arm"), counted(suite.cases().count(), "case")),
        1 => format!("{} takes {} {on}", names[0], times(&p10s)),
        _ => format!("{} take {} {on}, but in different cases", listed(names), times(&p10s)),
    }
}

/// How far these races' leaders are ahead: of the baseline, or else of the next best.
fn lead(races: &[&CaseRanking]) -> String {
    let behind_baseline = |race: &&CaseRanking| {
        let (name, baseline) = race.standings.first().filter(|(_, baseline)| !baseline.leads)?;
        Some((name.clone(), baseline.relative / race.fastest(true)?.1))
    };
    let behind_next = |race: &&CaseRanking| {
        let (name, relative) = race.fastest(false)?;
        Some((name.clone(), relative / race.fastest(true)?.1))
    };
    let (mut rivals, mut factors): (IndexSet<_>, Vec<_>) = races.iter().filter_map(behind_baseline).unzip();
    if rivals.is_empty() {
        (rivals, factors) = races.iter().filter_map(behind_next).unzip();
    }
    let is_swept = |rival: &String| {
        races[0]
            .entries
            .iter()
            .any(|entry| entry.family == *rival && !entry.setting.is_empty())
    };
    let rival = match rivals.first().filter(|_| rivals.len() == 1) {
        Some(rival) if is_swept(rival) => format!("{rival} at its best setting"),
        Some(rival) => rival.clone(),
        None => "the next best".into(),
    };
    format!("{}× faster than {rival}", span(factors, factor))
}

/// The cases in which others keep up with the winners.
fn ties(winners: &IndexSet<&String>, races: &[&CaseRanking]) -> String {
    let tied: Vec<_> = races
        .iter()
        .copied()
        .filter(|race| race.leaders().count() > winners.len())
        .collect();
    let others = tied
        .iter()
        .flat_map(|race| race.leaders())
        .filter(|name| !winners.contains(name));
    let verb = if winners.len() > 1 { "tie" } else { "ties" };
    if tied.is_empty() {
        String::new()
    } else {
        format!(", but {verb} with {} {}", listed(others), place(&tied))
    }
}

/// A winning arm, with the setting that wins if it has several.
fn with_setting(name: &str, races: &[&CaseRanking]) -> String {
    let mut settings: IndexMap<&str, usize> = IndexMap::new();
    let entries = races.iter().flat_map(|race| race.entries);
    for entry in entries.filter(|entry| entry.family == name && !entry.setting.is_empty()) {
        *settings.entry(&entry.setting).or_default() += usize::from(entry.leads);
    }
    let steady = settings
        .iter()
        .filter(|(_, wins)| **wins == races.len())
        .map(|(setting, _)| *setting);
    match steady.into_iter().collect::<Vec<_>>()[..] {
        ref steady if steady.len() == settings.len() => name.into(),
        [only] => format!("{name} ({only})"),
        _ => format!("{name} at its best setting"),
    }
}

/// Each winner with its cases, and then the ties.
fn by_case(races: &[&CaseRanking]) -> String {
    let mut wins = IndexMap::<&String, Vec<&CaseRanking>>::new();
    let mut tied = Vec::new();
    for &race in races {
        match race.leaders().collect::<Vec<_>>()[..] {
            [winner] => wins.entry(winner).or_default().push(race),
            _ => tied.push(race),
        }
    }
    wins.sort_by_key(|_, won| std::cmp::Reverse(won.len()));
    let others = wins.split_off(wins.len().min(WINNERS)).into_values().flatten().count();
    let won = |(name, won): (&&String, &Vec<&CaseRanking>)| format!("{name} {} ({})", place(won), lead(won));
    let mut parts: Vec<_> = wins.iter().map(won).collect();
    parts.extend((others > 0).then(|| format!("others in {}", counted(others, "case"))));
    let mut shares = IndexMap::<&String, usize>::new();
    tied.iter()
        .flat_map(|race| race.leaders())
        .for_each(|name| *shares.entry(name).or_default() += 1);
    shares.sort_by_key(|_, share| std::cmp::Reverse(*share));
    parts.extend((!tied.is_empty()).then(|| format!("a tie {} ({})", place(&tied), listed(shares.keys()))));
    parts.join(", ")
}

fn place(races: &[&CaseRanking]) -> String {
    match races {
        [only] => format!("at {}", only.place),
        _ => format!("in {} cases", races.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::estimate::{paired_ratio, summarise};
    use crate::results::{ArmId, Case, Identity, Measurement};

    /// The answer for arms with these times in each case. A time of 0 stands for a wrong output.
    fn answer(arms: &[(&str, &[f64])]) -> String {
        let plain: Vec<_> = arms.iter().map(|&(name, times)| (ArmId::plain(name), times)).collect();
        answer_for(&plain)
    }

    fn answer_for(arms: &[(ArmId, &[f64])]) -> String {
        let mut record = Bench::default();
        record.device.name = "GPU".into();
        let samples = |time: f64, arm| {
            (0..27)
                .map(|i| time * (1.0 + ((i + arm) % 4) as f64 / 500.0))
                .collect::<Vec<_>>()
        };
        for case in 0..arms[0].1.len() {
            for (place, (id, times)) in arms.iter().enumerate() {
                let verified = times[case] > 0.0;
                let samples_us = if verified { samples(times[case], place) } else { Vec::new() };
                let verdict = match place {
                    0 => Verdict::Reference,
                    _ if verified => Verdict::Verified,
                    _ => Verdict::Wrong,
                };
                let axes = Case::default().with("n", case).with("fixed", 1);
                record.results.push(Measurement {
                    identity: Identity {
                        arm: id.arm.clone(),
                        name: id.name.clone(),
                        params: id.params.clone(),
                        case: axes,
                        ..Identity::default()
                    },
                    ratio: paired_ratio(&samples_us, &samples(arms[0].1[case], 0), "", 0.0)
                        .filter(|_| place > 0),
                    time: summarise(&samples_us),
                    verdict,
                    samples_us,
                    ..Measurement::default()
                });
            }
        }
        answers(&record).concat()
    }

    #[test]
    fn a_winner_is_named_with_its_lead_its_device_and_its_check() {
        assert_eq!(
            answer(&[("serial", &[38.0, 86.0]), ("tree", &[10.0, 10.0])]),
            "tree is 3.8 to 8.6× faster than serial on GPU; their outputs match."
        );
        let ahead = answer(&[("old", &[10.0]), ("a", &[30.0]), ("b", &[15.0]), ("bad", &[0.0])]);
        assert_eq!(ahead, "old is the fastest of 3, 1.50× faster than b on GPU; bad is WRONG.");
    }

    #[test]
    fn arms_that_cannot_be_told_apart_tie() {
        let same = answer(&[("a", &[10.0, 20.0]), ("b", &[10.05, 20.0]), ("c", &[10.0, 19.9])]);
        assert_eq!(same, "a, b and c tie on GPU; their outputs match.");
        let two = answer(&[("old", &[30.0]), ("a", &[10.0]), ("b", &[10.0])]);
        assert!(two.starts_with("a and b tie, and are 3.0× faster than old on GPU;"), "{two}");
        let once = answer(&[("old", &[10.0, 50.0]), ("new", &[10.0, 10.0])]);
        assert!(once.starts_with("new is 5.0× faster than old on GPU, but ties with old at n=0;"), "{once}");
    }

    #[test]
    fn no_arm_wins_overall_that_loses_somewhere() {
        let split = answer(&[("a", &[10.0, 40.0, 60.0, 9.0]), ("b", &[20.0, 10.0, 10.0, 9.0])]);
        let parts = "b in 2 cases (4.0 to 6.0× faster than a), a at n=0 (2.0× faster than b), a tie at n=3 (a and b);";
        assert!(
            split.starts_with("The fastest arm depends on the case on GPU: ") && split.contains(parts),
            "{split}"
        );
    }

    #[test]
    fn a_sweep_names_the_setting_that_wins() {
        let id = |name: &str, t: u32| {
            let params = Case::default().with("fixed", 1).with("t", t);
            ArmId { arm: format!("{name}:fixed=1:t={t}"), name: name.into(), params }
        };
        let swept = |second: &[f64]| {
            answer_for(&[
                (ArmId::plain("old"), &[40.0, 40.0]),
                (id("new", 8), &[10.0, 20.0]),
                (id("new", 16), second),
            ])
        };
        assert!(swept(&[5.0, 8.0]).starts_with("new (t=16) is 5.0 to 8.0× faster than old"));
        assert!(swept(&[30.0, 8.0]).starts_with("new at its best setting is 4.0 to 5.0× faster than old"));
        let alone = answer_for(&[(id("k", 8), &[20.0]), (id("k", 16), &[10.0])]);
        assert!(alone.starts_with("k (t=16) is 2.0× faster than k (t=8)"), "{alone}");
        assert!(answer(&[("k", &[2500.0])]).ends_with("takes 2.50 ms on GPU; nothing checked its output."));
    }
}
