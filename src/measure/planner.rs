//! From entrants to plans, with their shaders compiled on every core.

use std::sync::Arc;

use super::ArmBuild;
use crate::Result;
use crate::plan::{PipelineRecipe, Plan, PlanContext, Workload};
use crate::shader::{self, Compile, CompileRequest, Purpose};
use crate::worker::{PipelineOrder, ShaderCompiler};

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub workload: &'a dyn Workload,
    /// What arms may know.
    pub planning: &'a PlanContext,
    /// The subgroup size to require of a pipeline that requires none.
    pub wave: Option<u32>,
}

impl Planner<'_> {
    /// Compiles the shaders of these arms all at once, for the driver, and those of `guarded` for their hazards too.
    pub fn compile(self, shaders: &mut ShaderCompiler, entrants: &[&ArmBuild], guarded: &[&ArmBuild]) {
        let mut orders = Vec::new();
        for (entrants, purpose) in [(entrants, Purpose::Driver), (guarded, Purpose::Hazards)] {
            for entrant in entrants {
                let recipes =
                    self.workload.plan(&entrant.id.arm, self.planning).unwrap_or_default().pipelines;
                let unswapped = recipes.iter().filter(|recipe| !has_swap(entrant, recipe));
                orders.extend(unswapped.map(|recipe| self.order(entrant, recipe, purpose, 0)));
            }
        }
        shaders.prepare(orders);
    }

    /// An arm's plan with the modules that are to be instrumented.
    pub fn plan_for_hazards(self, shaders: &mut ShaderCompiler, entrant: &ArmBuild) -> Result<Plan> {
        self.workload.plan(&entrant.id.arm, self.planning)?.build(|recipe| {
            let [first, second] = [0, 1].map(|choice| self.order(entrant, recipe, Purpose::Hazards, choice));
            shaders.pipeline(first).or_else(|_| shaders.pipeline(second))
        })
    }

    pub fn plan(self, shaders: &mut ShaderCompiler, entrant: &ArmBuild) -> Result<Plan> {
        self.workload.plan(&entrant.id.arm, self.planning)?.build(|recipe| {
            let order = self.order(entrant, recipe, Purpose::Driver, 0);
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

    /// For hazards, `choice` picks among the compilers that can serve.
    fn order(
        self,
        entrant: &ArmBuild,
        recipe: &PipelineRecipe,
        purpose: Purpose,
        choice: usize,
    ) -> PipelineOrder {
        let request = |stage| {
            let mut request = CompileRequest { purpose, ..CompileRequest::new(stage, entrant.toolchain) };
            if purpose == Purpose::Hazards {
                let choices = request.toolchain.for_hazards();
                request.toolchain = choices[choice.min(choices.len() - 1)];
            }
            request
        };
        let requests = recipe.stages().map(request).collect();
        (requests, recipe.subgroups.or_size(self.wave), recipe.state.clone())
    }
}

fn has_swap(entrant: &ArmBuild, recipe: &PipelineRecipe) -> bool {
    recipe.stages().any(|stage| entrant.swap(stage).is_some())
}
