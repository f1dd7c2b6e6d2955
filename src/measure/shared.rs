//! The inputs and outputs that the arms of a case share.
//!
//! Where a buffer lies changes a kernel's time by a few percent, so arms that had their own copies would differ
//! even if they were the same. Sharing also makes a sweep's memory that of one arm.

use crate::Result;
use crate::files::MIB;
use crate::plan::{Draft, Executor, Inspection, Plan, PlanId, Resource, ResourceId};
use crate::shader::builtin;

/// A shared resource up to this size moves between rounds, since where it lies can favour one arm: on Hopper it
/// changes a one-workgroup sort's time by 11%. A larger one is spread over the whole memory system anyway.
pub const MOST_MOVED_BYTES: u64 = 64 * MIB;

/// Each shared resource is the only one of a loaded plan, from which arms borrow it.
#[derive(Default)]
pub struct SharedResources(Vec<SharedResource>);

struct SharedResource {
    resource: Resource,
    /// What one arm writes is never another's input, whatever they call it.
    written: bool,
    loaded: PlanId,
    /// Whether an arm has borrowed it since [`SharedResources::trim`].
    in_use: bool,
}

impl SharedResources {
    /// Loads a plan that borrows whatever it can. Returns the plan as it was loaded, and what the executor reports.
    pub fn load(
        &mut self,
        executor: &mut dyn Executor,
        id: PlanId,
        mut plan: Plan,
    ) -> Result<(Plan, Vec<Inspection>)> {
        for index in 0..plan.resources.len() {
            if plan.can_share(ResourceId(index)) {
                plan.resources[index].borrowed =
                    Some(self.holder(executor, &plan.resources[index], plan.writes(ResourceId(index)))?);
            }
        }
        plan.drop_contents(|resource| resource.borrowed.is_some());
        executor.load(id, &plan).map(|inspections| (plan, inspections))
    }

    fn holder(&mut self, executor: &mut dyn Executor, wanted: &Resource, written: bool) -> Result<PlanId> {
        let suits = |SharedResource { resource, written: is_written, .. }: &&mut SharedResource| {
            (&resource.name, resource.shape, *is_written) == (&wanted.name, wanted.shape, written)
                && resource.init == wanted.init
        };
        if let Some(holder) = self.0.iter_mut().find(suits) {
            holder.in_use = true;
            return Ok(holder.loaded);
        }
        let loaded = PlanId::unused();
        let draft = Draft { resources: vec![wanted.clone()], ..Draft::default() };
        executor.load(loaded, &builtin::plan(&draft)?)?;
        self.0
            .push(SharedResource { resource: wanted.clone(), written, loaded, in_use: true });
        Ok(loaded)
    }

    pub fn moving(&self) -> Vec<PlanId> {
        let small = self.0.iter().filter(|holder| holder.resource.shape.bytes() <= MOST_MOVED_BYTES);
        small.map(|holder| holder.loaded).collect()
    }

    /// Frees what no arm has borrowed since the last call, such as the uniforms of arms that are gone.
    pub fn trim(&mut self, executor: &mut dyn Executor) {
        let idle = self.0.extract_if(.., |holder| !std::mem::take(&mut holder.in_use));
        idle.for_each(|holder| executor.unload(holder.loaded));
    }

    pub fn release(&mut self, executor: &mut dyn Executor) {
        self.0.drain(..).for_each(|holder| executor.unload(holder.loaded));
    }
}
