//! Turns one arm, at one point of the sweep, into a plan that is checked against the device.

mod bindings;
mod block;
mod dispatch;
mod draw;
mod interfaces;
mod slots;
mod store;
mod vertices;

use std::rc::Rc;

use toml::Spanned;

pub use self::interfaces::InterfaceCache;
use self::interfaces::ShaderInterface;
use self::store::ResourceStore;
use super::reader::DataReader;
use super::schema::{ArmSchema, BenchScope, Pass};
use crate::data::BenchArray;
use crate::error::ErrorRecord;
use crate::plan::reflection::Reflection;
use crate::plan::{self, AddressPatch, Draft, PassKind, PipelineRecipe, Stage};
use crate::toml_file::file::{SpannedValue, part_of};
use crate::toml_file::formula::{ParameterValues, is_variable};
use crate::{Error, Result};

/// The most passes in one arm, with their repeats.
const PASS_LIMIT: usize = 4096;

pub struct ArmDraft {
    pub plan: Draft,
    /// The first pass that runs more threads than it asks for, as a likely cause of a wrong output.
    pub surplus: Option<String>,
}

/// Fails for what is wrong with the file, or as [`BenchScope::unfit`] does. The inner failure is a compiler's own.
/// `shared` are the arrays that every arm of the case has.
pub fn build(
    scope: BenchScope,
    arm: &ArmSchema,
    shared: &[Rc<BenchArray>],
    reader: &mut DataReader,
    interfaces: &mut InterfaceCache,
) -> Result<Result<ArmDraft, ErrorRecord>> {
    let mut store = ResourceStore::new(scope, reader, shared);
    let mut surplus = None;
    for pass in &arm.pass {
        for point in repeats(scope, pass, PASS_LIMIT.saturating_sub(store.plan.timed.len()))? {
            let scope = BenchScope { point: &point, ..scope };
            let (recipe, stages) = match interfaces.of(scope, pass)? {
                Ok(found) => found,
                Err(fault) => return Ok(Err(fault)),
            };
            let store = &mut store;
            let surplus = &mut surplus;
            let addresses = Vec::new();
            PassAssembler { scope, pass, stages: &stages, store, surplus, addresses, recipe }.add()?;
        }
    }
    Ok(Ok(ArmDraft { plan: store.finish(arm)?, surplus }))
}

/// The shaders of each time that a pass of the arm runs.
pub fn recipes(scope: BenchScope, arm: &ArmSchema) -> Result<Vec<PipelineRecipe>> {
    let mut recipes = Vec::new();
    for pass in &arm.pass {
        for point in &repeats(scope, pass, PASS_LIMIT.saturating_sub(recipes.len()))? {
            recipes.push(pass.recipe(BenchScope { point, ..scope })?);
        }
    }
    Ok(recipes)
}

/// The parameters of each time that a pass runs.
fn repeats(scope: BenchScope, pass: &Pass, room: usize) -> Result<Vec<ParameterValues>> {
    let Some(repeat) = &pass.repeat else { return Ok(vec![scope.point.clone()]) };
    let remedy = "give `repeat` a count, or one new name with a count, [start, end] or [start, end, step]";
    let (index, bounds) = match repeat.get_ref().as_table().map(Vec::from_iter).as_deref() {
        None => (None, repeat.clone()),
        Some(&[(name, bounds)])
            if is_variable(name) && !scope.file.schema.params.contains_key(name.as_str()) =>
        {
            (Some(name), part_of(repeat, bounds.clone()))
        }
        Some(_) => return Err(scope.error(repeat, remedy)),
    };
    let (start, end, step) = match scope.integers(&bounds, i64::MIN)?[..] {
        [count] => (0, count, 1),
        [start, end] => (start, end, 1),
        [start, end, step] if step != 0 => (start, end, step),
        _ => return Err(scope.error(repeat, remedy)),
    };
    let values = std::iter::successors(Some(start), |value| value.checked_add(step));
    let values: Vec<_> = values
        .take_while(|value| end.cmp(value) == step.cmp(&0))
        .take(room + 1)
        .collect();
    if values.len() > room {
        return Err(
            scope.unfit(repeat, format!("an arm may have {PASS_LIMIT} passes; repeat it fewer times"))
        );
    }
    let point = |value: i64| {
        scope
            .point
            .clone()
            .into_iter()
            .chain(index.map(|name| (name.clone(), value.into())))
            .collect()
    };
    Ok(values.into_iter().map(point).collect())
}

/// One pass on its way into the plan.
struct PassAssembler<'p, 'a, 'r> {
    scope: BenchScope<'p>,
    pass: &'p Pass,
    /// What each of the recipe's stages declares.
    stages: &'p [Rc<ShaderInterface>],
    store: &'p mut ResourceStore<'a, 'r>,
    surplus: &'p mut Option<String>,
    addresses: Vec<AddressPatch>,
    recipe: PipelineRecipe,
}

impl<'p> PassAssembler<'p, '_, '_> {
    fn add(mut self) -> Result<()> {
        let bindings = self.bindings()?;
        let push_constants = self.push_constants()?;
        self.check_reads()?;
        self.check_comparisons(&bindings)?;
        let kind = if self.pass.is_draw() { PassKind::Draw(self.draw()?.into()) } else { self.dispatch()? };
        let pipeline = self.store.plan.recipe(self.recipe);
        let phase = self.pass.phase.clone();
        self.store.push(plan::Pass {
            pipeline,
            kind,
            bindings,
            push_constants,
            addresses: self.addresses,
            phase,
        });
        Ok(())
    }

    fn stage(&self, stage: Stage) -> Option<&'p Reflection> {
        self.stages
            .iter()
            .map(|one| &one.reflection)
            .find(|reflection| reflection.stage == stage)
    }

    /// The part of a buffer or image that a value names.
    fn view(&mut self, value: &SpannedValue, is_image: bool) -> Result<(plan::ResourceView, Rc<BenchArray>)> {
        let text = value
            .get_ref()
            .as_str()
            .ok_or_else(|| self.scope.error(value, "give a name in quotes"))?;
        let reference = self.scope.file.reference(text);
        if reference.sampler.is_some() {
            return Err(self.scope.error(value, "give one name here, without `+`"));
        }
        self.store.view(self.scope, value, &reference, is_image)
    }

    /// Refuses to read what nothing has filled or written.
    fn check_written<T>(
        &self,
        place: &Spanned<T>,
        view: &plan::ResourceView,
        reader: &str,
    ) -> Result<(), Error> {
        if !self.store.is_blank(view) {
            return Ok(());
        }
        let name = &self.store.plan.resource(view.resource).name;
        let part = if self.store.is_blank(&self.store.plan.whole(view.resource)) { "" } else { "a part of " };
        Err(self.scope.error(
            place,
            format!(
                "{reader} reads {part}`{name}`, which no earlier pass writes; give it a `fill` or a `file`"
            ),
        ))
    }
}
