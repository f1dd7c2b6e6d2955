//! One case on both paths: a trial on each, and a row that joins them for each arm.

use super::Options;

use crate::measure::estimate::summarise;
use crate::measure::{Entrant, Findings, Lineup, Outcome, Rig, Role, Schedule, Trial};
use crate::plan::Outputs;
use crate::results::{Cross, CrossResult, PathResult, Verdict, add_new};
use crate::worker::Shaders;
use crate::{Error, Result, dawn};

pub struct Paths<'a> {
    pub native: Rig<'a>,
    /// `None` if Dawn could not start.
    pub dawn: Option<Rig<'a>>,
    pub shaders: Shaders<'a>,
    pub options: &'a Options,
    pub schedule: Option<Schedule>,
    /// On each path.
    pub subgroup_sizes: [Option<u32>; 2],
    pub record: Cross,
}

/// What Dawn has to say of one native entrant.
#[derive(Default)]
struct Counterpart {
    /// Why WebGPU can never run it.
    exemption: Option<String>,
    /// Its place among Dawn's findings.
    place: Option<usize>,
    difference: Option<String>,
}

impl Paths<'_> {
    pub fn case(&mut self, lineup: &Lineup, status: &dyn Fn(&str)) -> Result<()> {
        let (workload, errors) = (&*lineup.workload, &mut self.record.errors);
        let mut native = Trial::new(&mut self.native, workload, self.schedule.as_ref());
        let usable = self.dawn.as_mut().filter(|rig| rig.executor.is_usable());
        let mut dawn = usable.map(|rig| Trial::new(rig, workload, self.schedule.as_ref()));
        // Both paths run one plan, made for what both can do.
        match (&mut dawn, self.record.dawn.as_ref().and_then(|adapter| adapter.same_device)) {
            (Some(dawn), Some(false)) => dawn.planning = native.planning.clone(),
            (Some(dawn), _) => native.planning = dawn.planning.clone(),
            (None, _) => {}
        }

        let (entrants, mut counterparts) =
            (lineup.entrants(&self.options.selection.toolchains(), &native.planning), Vec::new());
        status("compiling");
        native.prepare(&mut self.shaders, &entrants.concat(), 1 + u64::from(dawn.is_some()))?;
        for builds in entrants {
            let arm = builds[0].arm.clone();
            status(&format!("checking {arm}"));
            let exemption = dawn::exemption(&workload.plan(&arm, &native.planning).unwrap_or_default());
            let mut twin: Option<(usize, Option<Outputs>)> = None;
            for entrant in builds {
                // An exempt arm is still checked, since it may be the reference.
                let entrant = Entrant { untimed: exemption.is_some(), ..entrant };
                let Some((_, ours)) = native.add(&mut self.shaders, entrant.clone())? else { continue };
                if let Some(trial) = dawn
                    .as_mut()
                    .filter(|_| exemption.is_none() && native.can_vouch() && ours.is_some() && twin.is_none())
                {
                    trial.reference.clone_from(&native.reference);
                    let added = trial.add(&mut self.shaders, Entrant { role: Role::Rival, ..entrant });
                    twin = survive(added, errors, lineup)?.flatten();
                }
                let both = ours.as_ref().zip(twin.as_ref().and_then(|(_, theirs)| theirs.as_ref()));
                counterparts.push(Counterpart {
                    exemption: exemption.clone(),
                    place: twin.as_ref().map(|(place, _)| *place),
                    difference: both
                        .and_then(|(ours, theirs)| Some(workload.compare(&arm, ours, theirs).err()?.0)),
                });
            }
        }
        status("timing");
        let native = native.finish()?;
        let dawn =
            survive(dawn.map(Trial::finish).transpose(), errors, lineup)?.flatten().unwrap_or_default();
        self.add_case(lineup, &native, &dawn, counterparts);
        Ok(())
    }

    fn add_case(
        &mut self,
        lineup: &Lineup,
        native: &Findings,
        dawn: &Findings,
        counterparts: Vec<Counterpart>,
    ) {
        let (workload, record) = (&*lineup.workload, &mut self.record);
        add_new(&mut record.warnings, workload.notices());
        for (path, findings) in [("natively", native), ("in Dawn", dawn)] {
            record.warnings.extend(
                findings.warnings.iter().map(|warning| format!("{}, {path}: {warning}", lineup.name())),
            );
            add_new(&mut record.errors, findings.unsaved.iter().map(|(_, error)| error.to_string()));
            for (entrant, outcome) in &findings.arms {
                let trouble = match outcome {
                    Outcome::Ran(_) => continue,
                    Outcome::Skipped(why) if path == "natively" => {
                        record.skipped.push(entrant.omitted(workload, why));
                        continue;
                    }
                    Outcome::Skipped(why) => why.clone(),
                    Outcome::Failed(error) => error.to_string(),
                };
                add_new(
                    &mut record.errors,
                    [format!("{} {}, {path}: {trouble}", workload.suite(), entrant.arm)],
                );
            }
        }
        for (place, ((entrant, outcome), counterpart)) in native.arms.iter().zip(counterparts).enumerate() {
            let Some((ran, mut ours)) = outcome.ran().zip(path_result(native, place, self.subgroup_sizes[0]))
            else {
                continue;
            };
            record.skipped.extend(counterpart.exemption.iter().map(|why| entrant.omitted(workload, why)));
            if counterpart.exemption.is_some() && ours.verified {
                continue;
            }
            add_new(&mut record.pipelines, ran.rows.clone());
            let theirs = counterpart.place.and_then(|place| path_result(dawn, place, self.subgroup_sizes[1]));
            if theirs.is_some() && ours.verdict == Some(Verdict::Unchecked) && ran.unchecked_because.is_none()
            {
                ours.verdict = Some(Verdict::Reference);
            }
            let same = theirs.as_ref().map(|theirs| theirs.verified && counterpart.difference.is_none());
            let agree = if ours.verified { same } else { Some(false) };
            record.results.push(CrossResult {
                suite: workload.suite().into(),
                arm: entrant.arm.clone(),
                compiler: ran.compiler(),
                case: workload.case(),
                agree,
                difference: counterpart.difference,
                reproduce: (agree == Some(false)).then(|| self.options.reproduce(workload, entrant)),
                native: ours,
                dawn: theirs,
            });
        }
    }
}

/// Records trouble on Dawn's side instead of passing it on, so that the native run goes on.
fn survive<T>(outcome: Result<T>, errors: &mut Vec<String>, lineup: &Lineup) -> Result<Option<T>> {
    match outcome {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        other => {
            Ok(other.map_err(|error| add_new(errors, [format!("{}, in Dawn: {error}", lineup.name())])).ok())
        }
    }
}

fn path_result(findings: &Findings, place: usize, subgroup_size: Option<u32>) -> Option<PathResult> {
    let ran = findings.arms.get(place)?.1.ran()?;
    // A size that the arm requires, or that its driver reports, is surer than the probe's.
    let using = ran.plan.pipelines.iter().find(|pipeline| pipeline.module().reflection.uses_subgroups());
    let row = using
        .and_then(|pipeline| ran.rows.iter().find(|row| row.module_hash == Some(pipeline.module().hash())));
    let subgroup_size = row.map_or(subgroup_size, |row| row.subgroup_size);
    Some(PathResult {
        verified: ran.finding.is_ok(),
        verdict: Some(ran.verdict),
        checked_against: ran.checked_against.clone(),
        subgroup_size,
        failure: ran.failure(),
        time: summarise(ran.samples()),
        floor_us: summarise(&findings.floor_us).p10_us.filter(|_| !ran.samples().is_empty()),
        ratio: findings.ratio(place, |entrant, _| entrant.arm.clone()),
        samples_us: ran.samples().into(),
        standing: None,
    })
}
