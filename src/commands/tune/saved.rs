//! Saving a search as it goes, and taking one up again if it is of the same kernel on the same device.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Tuner;
use super::batch::digest;
use crate::bench_file::Tuned;
use crate::measure::{Role, Trial};
use crate::results::{CaseSearch, Conditions, Document, Fate, Tune};
use crate::{Error, Progress, Result};

const SAVE_EVERY: Duration = Duration::from_secs(5);
/// Or so seldom that saving takes this share of the time.
const SAVING_SHARE: f64 = 0.02;
/// The most saved candidates of a case that are built again to see whether they have changed.
const WITNESSES: usize = 64;

pub struct Checkpoint {
    pub path: Option<PathBuf>,
    due: Instant,
}

impl Checkpoint {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, due: Instant::now() + SAVE_EVERY }
    }
}

pub fn read(path: &Path) -> Result<Tune> {
    match Document::load(path)? {
        Document::Tune(saved) => Ok(saved),
        _ => Err(Error::Input(format!(
            "{}: it holds no search; give a file from `vkarms tune -o FILE.json`",
            path.display()
        ))),
    }
}

impl Tuner<'_> {
    pub fn save_if_due(&mut self) {
        if Instant::now() >= self.checkpoint.due {
            self.save();
        }
    }

    /// A failure costs only the checkpoints, so the search goes on.
    pub fn save(&mut self) {
        let has_tried = self.record.search.cases.iter().any(|case| !case.trials.is_empty());
        let Some(path) = self.checkpoint.path.as_ref().filter(|_| has_tried) else { return };
        let (start, mut record) = (Instant::now(), self.so_far());
        record.bench.stopped = Some("saved while the search was under way".into());
        if let Err(error) = Document::Tune(record).save(path) {
            self.clock.notice(&format!("warning: the search cannot be saved as it goes: {error}"));
            self.checkpoint.path = None;
        }
        self.checkpoint.due = Instant::now() + SAVE_EVERY.max(start.elapsed().div_f64(SAVING_SHARE));
    }

    pub fn resume(&mut self, saved: Tune, path: &Path) -> Result<()> {
        let refuse = |problem: String| {
            Error::Input(format!("{}: {problem}, or start anew without --resume", path.display()))
        };
        let (then, now) = (&saved.bench, &self.record.bench);
        if then.device.to_string() != now.device.to_string() {
            let (then, now) = (&then.device, &now.device);
            return Err(refuse(format!("it was searched on another device: {then}, not {now}; go on there")));
        } else if let Some(flag) = differing_flag(&then.conditions, &now.conditions) {
            return Err(refuse(format!("it was searched with another {flag}; give the same")));
        }
        for search in saved.search.cases.into_iter().filter(|search| !search.trials.is_empty()) {
            let Some(case) = self.record.search.cases.iter().position(|own| own.case == search.case) else {
                let (suite, case) = (&saved.search.suite, &search.case);
                return Err(refuse(format!(
                    "it is of another kernel or case, {suite} {case}; give the same file and -p"
                )));
            };
            if let Some(problem) = self.difference(case, &search)? {
                return Err(refuse(problem));
            }
            let own = &mut self.record.search.cases[case];
            *own = CaseSearch { space: own.space, ..search };
        }
        Ok(())
    }

    /// What keeps a saved case from being the present one, with its remedy. Lists of values may have grown since.
    fn difference(&mut self, case: usize, saved: &CaseSearch) -> Result<Option<String>> {
        let (space, limits) = (&self.spaces[case], self.rig.device().limits.clone());
        // Between them, the witnesses have each value of each parameter, and so most of what `#if` can choose.
        let (mut covered, mut witnesses) = (HashSet::new(), Vec::<(Tuned, _)>::new());
        for attempt in &saved.trials {
            let Some(tuned) = self.file.named(&attempt.arm).ok().filter(|tuned| space.find(tuned).is_some())
            else {
                let remedy = "give the same file, --arms and -p";
                return Ok(Some(format!(
                    "it is of another kernel or space, since {} is no candidate here; {remedy}",
                    attempt.arm
                )));
            };
            // A compiler that crashed or hung may not do so every time.
            let values = tuned.levels.iter().copied().enumerate().map(Some).chain([None]);
            let is_built = attempt.digest.is_some();
            let news = values.filter(|&value| {
                attempt.fate != Fate::Failed && covered.insert((tuned.arm, is_built, value))
            });
            if news.count() > 0 && witnesses.len() < WITNESSES {
                witnesses.push((tuned, &attempt.digest));
            }
        }
        let (arms, digests): (Vec<_>, Vec<_>) = witnesses.into_iter().unzip();
        let workload = space.stage(self.selection.cases.seed, &limits)?.cast(&arms, &mut self.shaders)?;
        let entrants = Vec::from_iter(arms.iter().map(|tuned| self.entrant(tuned, Role::Rival)));
        let plans =
            Trial::new(&mut self.rig, &workload, None).plans(&mut self.shaders, &Vec::from_iter(&entrants));
        if self.clock.is_interrupted() {
            return Err(Error::Interrupted);
        }
        let changed = plans.into_iter().map(digest).zip(digests).position(|(now, then)| now != *then);
        Ok(match changed {
            _ if saved.inputs != Some(workload.digest()) => {
                Some("it was searched on other data or tolerances; give the same file and --seed".into())
            }
            Some(place) => Some(format!(
                "it is of another kernel, since the code or passes of {} have changed; give the same shaders and --compiler",
                arms[place].name
            )),
            None => None,
        })
    }
}

fn differing_flag(then: &Conditions, now: &Conditions) -> Option<&'static str> {
    let flags = [
        ("--cache", then.cache != now.cache),
        ("--wave", then.subgroup_size != now.subgroup_size),
        ("--no-robust", then.robust_buffer_access != now.robust_buffer_access),
    ];
    flags.into_iter().find_map(|(flag, differs)| differs.then_some(flag))
}
