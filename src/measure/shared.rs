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
pub const MAX_RELOCATED_BYTES: u64 = 64 * MIB;

/// The shared resources that are on the device. Each is the only resource of a loaded plan, from which arms
/// borrow it.
#[derive(Default)]
pub struct SharedResources(Vec<SharedResource>);

struct SharedResource {
    resource: Resource,
    /// Whether arms write the resource. One arm's output is never another's input, even if both have the same
    /// name.
    is_written: bool,
    /// The plan that lends the resource.
    loaded: PlanId,
    /// Whether an arm has borrowed it since [`SharedResources::trim`].
    in_use: bool,
}

impl SharedResources {
    /// Loads a plan, which borrows every resource that can be shared. Returns the plan as it was loaded, and
    /// what the executor reports of its pipelines.
    pub fn load(
        &mut self,
        executor: &mut dyn Executor,
        id: PlanId,
        mut plan: Plan,
    ) -> Result<(Plan, Vec<Inspection>)> {
        for index in 0..plan.resources.len() {
            let resource = ResourceId(index);
            if plan.can_share(resource) {
                let lender = self.find_or_load(executor, &plan.resources[index], plan.writes(resource))?;
                plan.resources[index].borrowed = Some(lender);
            }
        }
        plan.drop_contents(|resource| resource.borrowed.is_some());
        let inspections = executor.load(id, &plan)?;
        Ok((plan, inspections))
    }

    /// Returns the plan that lends a resource like `wanted`, and loads one if there is none yet.
    fn find_or_load(
        &mut self,
        executor: &mut dyn Executor,
        wanted: &Resource,
        is_written: bool,
    ) -> Result<PlanId> {
        let is_match = |shared: &SharedResource| {
            shared.resource.name == wanted.name
                && shared.resource.shape == wanted.shape
                && shared.is_written == is_written
                && shared.resource.init == wanted.init
        };
        if let Some(shared) = self.0.iter_mut().find(|shared| is_match(shared)) {
            shared.in_use = true;
            return Ok(shared.loaded);
        }

        let loaded = PlanId::new_unique();
        let draft = Draft { resources: vec![wanted.clone()], ..Draft::default() };
        executor.load(loaded, &builtin::plan(&draft)?)?;
        self.0
            .push(SharedResource { resource: wanted.clone(), is_written, loaded, in_use: true });
        Ok(loaded)
    }

    /// The lending plans whose resources are small enough to move between rounds.
    pub fn relocated_plans(&self) -> Vec<PlanId> {
        let small = self
            .0
            .iter()
            .filter(|shared| shared.resource.shape.bytes() <= MAX_RELOCATED_BYTES);
        small.map(|shared| shared.loaded).collect()
    }

    /// Frees what no arm has borrowed since the last call, such as the uniforms of arms that are gone.
    pub fn trim(&mut self, executor: &mut dyn Executor) {
        for idle in self.0.extract_if(.., |shared| !shared.in_use) {
            executor.unload(idle.loaded);
        }
        for shared in &mut self.0 {
            shared.in_use = false;
        }
    }

    /// Frees every shared resource.
    pub fn release(&mut self, executor: &mut dyn Executor) {
        for shared in self.0.drain(..) {
            executor.unload(shared.loaded);
        }
    }
}
