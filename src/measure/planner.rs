//! From entrants to plans, with their shaders compiled on every core.

use std::sync::Arc;

use super::Entrant;
use crate::Result;
use crate::plan::{Plan, Planning, Recipe, Workload};
use crate::shader::{self, Compile, Purpose, Request};
use crate::worker::{Order, Shaders};

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub workload: &'a dyn Workload,
    /// What arms may know.
    pub planning: &'a Planning,
    /// The subgroup size to require of a pipeline that requires none.
    pub wave: Option<u32>,
}

impl Planner<'_> {
    /// The plan of each of these, with all their shaders compiled at once.
    pub fn plans(self, shaders: &mut Shaders, entrants: &[&Entrant]) -> Vec<Result<Plan>> {
        let mut orders = Vec::new();
        for entrant in entrants {
            let recipes = self.workload.plan(&entrant.id.arm, self.planning).unwrap_or_default().pipelines;
            let unswapped = recipes.iter().filter(|recipe| !has_swap(entrant, recipe));
            orders.extend(unswapped.map(|recipe| self.order(entrant, recipe, Purpose::Driver)));
        }
        shaders.prepare(orders);
        entrants.iter().map(|entrant| self.plan(shaders, entrant, Purpose::Driver)).collect()
    }

    pub fn plan(self, shaders: &mut Shaders, entrant: &Entrant, purpose: Purpose) -> Result<Plan> {
        self.workload.plan(&entrant.id.arm, self.planning)?.build(|recipe| {
            let order = self.order(entrant, recipe, purpose);
            if !has_swap(entrant, recipe) {
                return shaders.pipeline(order);
            }
            let (requests, subgroups, state) = order;
            let mut modules = Vec::new();
            for (stage, request) in recipe.stages().zip(&requests) {
                modules.push(match entrant.swap(stage) {
                    Some(module) => module.clone(),
                    None => shaders.module(request)?,
                });
            }
            shader::pipeline(modules, subgroups, state).map(Arc::new)
        })
    }

    fn order(self, entrant: &Entrant, recipe: &Recipe, purpose: Purpose) -> Order {
        let request = |stage| Request { purpose, ..Request::new(stage, entrant.toolchain) };
        let requests = recipe.stages().map(request).collect();
        (requests, recipe.subgroups.or_size(self.wave), recipe.state.clone())
    }
}

fn has_swap(entrant: &Entrant, recipe: &Recipe) -> bool {
    recipe.stages().any(|stage| entrant.swap(stage).is_some())
}
