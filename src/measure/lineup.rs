//! Which arms a case has, and in which order they are tried.

use std::collections::HashSet;

use crate::plan::{Module, Planning, Recipe, Workload};
use crate::results::SkippedArm;
use crate::shader::Toolchain;
use crate::{Error, Progress, Result};

/// One case, and the arms to run on it.
pub struct Lineup {
    pub workload: Box<dyn Workload>,
    /// The arms that were chosen, in order.
    pub arms: Vec<String>,
    /// Each combination of the arm that leads, chosen or not. The first that can run is the reference.
    pub references: Vec<String>,
}

/// One arm, built one way.
#[derive(Clone, Debug, Default)]
pub struct Entrant {
    pub arm: String,
    pub role: Role,
    pub toolchain: Toolchain,
    /// Modules that run in some recipes' places.
    pub swaps: Vec<(Recipe, Module)>,
    pub untimed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Rival,
    /// The reference, unless an earlier one is.
    Candidate,
    /// The same, but it was not chosen, so it runs only as the reference.
    Reserve,
}

impl Entrant {
    /// Its entry in a record, if it has no result.
    pub fn omitted(&self, workload: &dyn Workload, why: impl ToString) -> SkippedArm {
        let (suite, compiler) = (workload.suite().into(), self.toolchain.to_string());
        SkippedArm { suite, arm: self.arm.clone(), compiler, case: workload.case(), message: why.to_string() }
    }
}

impl Lineup {
    /// The suite and the case, for messages.
    pub fn name(&self) -> String {
        format!("{} {}", self.workload.suite(), self.workload.case()).trim_end().into()
    }

    /// Each arm, under each toolchain that gives it different code: a user's GLSL is the same under all.
    pub fn entrants(&self, toolchains: &[Toolchain], planning: &Planning) -> Vec<Vec<Entrant>> {
        let (mut rivals, mut order) = (self.arms.clone(), Vec::new());
        for arm in &self.references {
            let chosen = rivals.iter().position(|rival| rival == arm).map(|place| rivals.remove(place));
            order.push((arm.clone(), if chosen.is_some() { Role::Candidate } else { Role::Reserve }));
        }
        order.extend(rivals.into_iter().map(|arm| (arm, Role::Rival)));
        let builds = |(arm, role): (String, Role)| {
            let (mut toolchains, mut seen) = (toolchains.to_vec(), HashSet::new());
            if toolchains.len() > 1
                && let Ok(draft) = self.workload.plan(&arm, planning)
            {
                let compilers = |toolchain: &Toolchain| {
                    let stages = draft.pipelines.iter().flat_map(Recipe::stages);
                    Vec::from_iter(stages.map(|stage| toolchain.for_kernel(&stage.kernel)))
                };
                toolchains.retain(|toolchain| seen.insert(compilers(toolchain)));
            }
            let entrant = |toolchain| Entrant { arm: arm.clone(), role, toolchain, ..Entrant::default() };
            toolchains.into_iter().map(entrant).collect()
        };
        order.into_iter().map(builds).collect()
    }
}

/// Has `run` do each case, and tell what it is doing. The first error ends that, and comes with its case's name.
pub fn each_case(
    lineups: Vec<Lineup>,
    progress: &dyn Progress,
    mut run: impl FnMut(&Lineup, &dyn Fn(&str)) -> Result<()>,
) -> Result<(), (String, Error)> {
    let total = lineups.len() as u64;
    (0..).zip(lineups).try_for_each(|(done, lineup)| {
        let name = lineup.name();
        run(&lineup, &|doing| progress.advance(done, total, &format!("{name}: {doing}")))
            .map_err(|error| (name, error))
    })
}

/// The arm of that name, or all the arms of a sweep: `tiled` stands for `tiled:tile=8` and its kin.
pub fn arms_called(known: &[&str], name: &str) -> Vec<String> {
    let name = name.trim().to_lowercase();
    let stem = |arm: &str| arm.split(':').next().unwrap_or(arm).to_lowercase();
    known
        .iter()
        .copied()
        .filter(|arm| arm.to_lowercase() == name || stem(arm) == name)
        .map(Into::into)
        .collect()
}
