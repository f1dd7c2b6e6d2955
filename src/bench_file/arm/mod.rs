//! Turns one arm, for one combination of the parameters, into a draft plan that is checked against its shaders and
//! the device's limits.
//!
//! For each pass, `interfaces` compiles and reflects the shaders. A [`PassAssembler`] then fills in the bindings, the
//! push constants, and the dispatch or draw. `store` keeps the resources that the arm's passes share.

mod bindings;
mod block;
mod compatibility;
mod dispatch;
mod draw;
mod interfaces;
mod push;
mod raster;
mod samples;
mod slots;
mod store;
mod targets;
mod vertices;

use std::rc::Rc;

use toml::Spanned;

pub use self::interfaces::InterfaceCache;
use self::interfaces::{PassInterfaces, ShaderInterface};
use self::store::{DataKind, ResourceStore};
use super::reader::DataReader;
use super::schema::{ArmSchema, BenchScope, Pass};
use crate::Result;
use crate::data::BenchArray;
use crate::error::ErrorRecord;
use crate::plan::reflection::Reflection;
use crate::plan::{self, AddressPatch, Draft, PassKind, PipelineRecipe, ResourceView, Stage};
use crate::toml_file::file::{SpannedValue, part_of};
use crate::toml_file::formula::{ParameterValues, is_variable};

/// The most passes in one arm, counting each repeat.
const PASS_LIMIT: usize = 4096;

/// The plan of one variant in one case.
pub struct ArmDraft {
    pub plan: Draft,
    /// Describes the first pass whose threads were rounded up to whole workgroups. If the output is wrong, a missing
    /// bounds check in that pass is a likely cause.
    pub surplus_threads: Option<String>,
}

/// Builds an arm's plan. `shared` are the inputs and outputs, which every arm of the case has.
///
/// The outer error is a mistake in the file, or a misfit of these parameters. The inner error is a failure of a
/// compiler itself, such as a crash.
pub fn build(
    scope: BenchScope,
    arm: &ArmSchema,
    shared: &[Rc<BenchArray>],
    reader: &mut DataReader,
    interfaces: &mut InterfaceCache,
) -> Result<Result<ArmDraft, ErrorRecord>> {
    let mut store = ResourceStore::new(scope, reader, shared);
    let mut surplus_threads = None;
    for pass in &arm.pass {
        let passes_left = PASS_LIMIT.saturating_sub(store.plan.timed.len());
        for params in params_of_repeats(scope, pass, passes_left)? {
            let scope = BenchScope { params: &params, ..scope };
            let PassInterfaces { recipe, stages } = match interfaces.of_pass(scope, pass)? {
                Ok(found) => found,
                Err(failure) => return Ok(Err(failure)),
            };
            let assembler = PassAssembler {
                scope,
                pass,
                stages: &stages,
                store: &mut store,
                surplus_threads: &mut surplus_threads,
                addresses: Vec::new(),
                recipe,
            };
            assembler.add_to_plan()?;
        }
    }
    Ok(Ok(ArmDraft { plan: store.finish(arm)?, surplus_threads }))
}

/// The recipe of the shaders of each pass of an arm, once for each repeat.
pub fn recipes(scope: BenchScope, arm: &ArmSchema) -> Result<Vec<PipelineRecipe>> {
    let mut recipes = Vec::new();
    for pass in &arm.pass {
        let passes_left = PASS_LIMIT.saturating_sub(recipes.len());
        for params in &params_of_repeats(scope, pass, passes_left)? {
            recipes.push(pass.recipe(BenchScope { params, ..scope })?);
        }
    }
    Ok(recipes)
}

/// The parameters for each time that a pass runs. If `repeat` names an index, that is added to them.
fn params_of_repeats(scope: BenchScope, pass: &Pass, passes_left: usize) -> Result<Vec<ParameterValues>> {
    let Some(repeat) = &pass.repeat else { return Ok(vec![scope.params.clone()]) };
    let malformed = || {
        scope.error(
            repeat,
            "give `repeat` a count, or one new name with a count, [start, end] or [start, end, step]",
        )
    };

    let (index_name, bounds) = match repeat.get_ref() {
        toml::Value::Table(table) => {
            let (name, bounds) = table.iter().next().ok_or_else(malformed)?;
            let is_new_name = is_variable(name) && !scope.file.schema.params.contains_key(name.as_str());
            if table.len() > 1 || !is_new_name {
                return Err(malformed());
            }
            (Some(name), part_of(repeat, bounds.clone()))
        }
        _ => (None, repeat.clone()),
    };
    let (start, end, step) = match scope.integers(&bounds, i64::MIN)?[..] {
        [count] => (0, count, 1),
        [start, end] => (start, end, 1),
        [start, end, step] if step != 0 => (start, end, step),
        _ => return Err(malformed()),
    };

    let is_before_end = |&index: &i64| if step > 0 { index < end } else { index > end };
    let steps = std::iter::successors(Some(start), |index| index.checked_add(step));
    let indices: Vec<i64> = steps.take_while(is_before_end).take(passes_left + 1).collect();
    if indices.len() > passes_left {
        let problem = format!("an arm may have {PASS_LIMIT} passes; repeat it fewer times");
        return Err(scope.misfit(repeat, problem));
    }

    let mut repeats = Vec::new();
    for index in indices {
        let mut params = scope.params.clone();
        if let Some(name) = index_name {
            params.insert(name.clone(), index.into());
        }
        repeats.push(params);
    }
    Ok(repeats)
}

/// Adds one repeat of one pass to an arm's plan. The submodules have most of its methods.
struct PassAssembler<'p, 'a, 'r> {
    scope: BenchScope<'p>,
    pass: &'p Pass,
    /// What each stage declares. The stage in `shader` is first, and any further vertex stage is second.
    stages: &'p [Rc<ShaderInterface>],
    store: &'p mut ResourceStore<'a, 'r>,
    /// Becomes [`ArmDraft::surplus_threads`].
    surplus_threads: &'p mut Option<String>,
    /// The places in the pass's blocks where the executor is to write buffers' addresses.
    addresses: Vec<AddressPatch>,
    recipe: PipelineRecipe,
}

impl<'p> PassAssembler<'p, '_, '_> {
    fn add_to_plan(mut self) -> Result<()> {
        let bindings = self.bindings()?;
        let push_constants = self.push_constants()?;
        self.check_reads()?;
        self.check_depth_comparison(&bindings)?;
        let kind = if self.pass.is_draw() { PassKind::Draw(self.draw()?.into()) } else { self.dispatch()? };

        let pipeline = self.store.plan.recipe(self.recipe);
        let phase = self.pass.phase.clone();
        self.store.push_pass(plan::Pass {
            pipeline,
            kind,
            bindings,
            push_constants,
            addresses: self.addresses,
            phase,
        });
        Ok(())
    }

    /// The reflection of the pass's shader for a stage, if it has one.
    fn reflection(&self, stage: Stage) -> Option<&'p Reflection> {
        self.stages
            .iter()
            .map(|interface| &interface.reflection)
            .find(|reflection| reflection.stage == stage)
    }

    /// The part of a buffer or image that a value such as `"pyramid[2]"` names, and the array that it is part of.
    fn view(&mut self, value: &SpannedValue, kind: DataKind) -> Result<(ResourceView, Rc<BenchArray>)> {
        let Some(text) = value.get_ref().as_str() else {
            return Err(self.scope.error(value, "give a name in quotes"));
        };
        let resource = self.scope.file.parse_ref(text);
        if resource.sampler.is_some() {
            return Err(self.scope.error(value, "give one name here, without `+`"));
        }
        self.store.view(self.scope, value, &resource, kind)
    }

    /// Refuses to read a view that nothing has filled or written. `reader` is what the message says reads it.
    fn check_initialised<T>(&self, place: &Spanned<T>, view: &ResourceView, reader: &str) -> Result<()> {
        if !self.store.is_uninitialised(view) {
            return Ok(());
        }
        let name = &self.store.plan.resource(view.resource).name;
        let whole = self.store.plan.whole_view(view.resource);
        let part = if self.store.is_uninitialised(&whole) { "" } else { "a part of " };
        let problem = format!("{reader} reads {part}`{name}`, which no earlier pass writes");
        Err(self.scope.error(place, format!("{problem}; give it a `fill` or a `file`")))
    }
}
