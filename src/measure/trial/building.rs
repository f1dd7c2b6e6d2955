//! The first part of a trial: from arms to plans, with their shaders and pipelines compiled on every core.

use std::sync::Arc;

use super::Trial;
use crate::measure::memory::Footprint;
use crate::measure::{Entrant, Role};
use crate::plan::{Module, Plan, Planning, Recipe};
use crate::shader::{self, Purpose, Request};
use crate::worker::{Order, Shaders};
use crate::{Error, Result};

impl Trial<'_, '_> {
    /// Refuses arms that cannot fit, in this many `copies`, and compiles the rest. It frees the pipelines that neither this
    /// trial nor the last one has needed.
    pub fn prepare(&mut self, shaders: &mut Shaders, entrants: &[Entrant], copies: u64) -> Result<()> {
        // Of the reserves, only the first is likely to run.
        let likely =
            entrants.iter().enumerate().filter(|(place, one)| *place == 0 || one.role != Role::Reserve);
        let likely = Vec::from_iter(likely.map(|(_, entrant)| entrant));
        let mut footprint = Footprint::default();
        for entrant in &likely {
            match self.workload.plan(&entrant.arm, &self.planning) {
                Ok(draft) => {
                    draft.validate(&self.rig.device().limits)?;
                    footprint.add(&draft, self.schedule.is_some() && !entrant.untimed);
                }
                Err(error @ Error::Input(_)) => return Err(error),
                Err(_) => {}
            }
        }
        footprint.check(self.rig.device(), copies + u64::from(self.rig.sanitizer.is_some()))?;
        let pipelines =
            Vec::from_iter(self.plans(shaders, &likely).into_iter().flatten().map(|plan| plan.pipelines));
        self.lone = pipelines.len() == 1 && !self.has_sequel;
        let progress = self.rig.progress;
        self.rig.executor.age();
        self.rig.executor.prepare(&pipelines.concat(), &|| !progress.cancelled());
        Ok(())
    }

    /// The plan of each of these arms, before any has overflowed.
    pub fn plans(&self, shaders: &mut Shaders, entrants: &[&Entrant]) -> Vec<Result<Plan>> {
        let orders = |entrant: &&Entrant| {
            let recipes = self.workload.plan(&entrant.arm, &self.planning).unwrap_or_default().pipelines;
            let own =
                recipes.iter().filter(|recipe| recipe.stages().all(|stage| entrant.swap(stage).is_none()));
            Vec::from_iter(own.map(|recipe| self.order(entrant, recipe, Purpose::Driver)))
        };
        shaders.prepare(entrants.iter().flat_map(orders));
        entrants.iter().map(|entrant| self.plan(shaders, entrant)).collect()
    }

    /// One arm's plan as it is before it is loaded, from shaders that are ready.
    pub fn plan(&self, shaders: &mut Shaders, entrant: &Entrant) -> Result<Plan> {
        self.build(shaders, entrant, &self.planning, Purpose::Driver)
    }

    pub(super) fn build(
        &self,
        shaders: &mut Shaders,
        entrant: &Entrant,
        planning: &Planning,
        purpose: Purpose,
    ) -> Result<Plan> {
        self.workload.plan(&entrant.arm, planning)?.build(|recipe| {
            let order = self.order(entrant, recipe, purpose);
            if recipe.stages().all(|stage| entrant.swap(stage).is_none()) {
                return shaders.pipeline(order);
            }
            let (requests, subgroups, state) = order;
            let module =
                |(stage, request)| entrant.swap(stage).cloned().map_or_else(|| shaders.module(request), Ok);
            let modules = recipe.stages().zip(&requests).map(module).collect::<Result<_>>()?;
            shader::pipeline(modules, subgroups, state).map(Arc::new)
        })
    }

    fn order(&self, entrant: &Entrant, recipe: &Recipe, purpose: Purpose) -> Order {
        let request = |stage| Request { purpose, ..Request::new(stage, entrant.toolchain) };
        (
            recipe.stages().map(request).collect(),
            recipe.subgroups.or_size(self.rig.wave),
            recipe.state.clone(),
        )
    }
}

impl Entrant {
    /// The module that runs in a stage's place, if any does.
    fn swap(&self, stage: &Recipe) -> Option<&Module> {
        self.swaps.iter().find(|(swapped, _)| swapped.is_code_of(stage)).map(|(_, module)| module)
    }
}
