//! The vocabulary in which arms declare their plans.

use bytemuck::Pod;

use super::{
    Access, Binding, BindingSlot, Capacity, DispatchSize, Draft, Init, KernelSource, Pass, PassKind,
    PipelineRecipe, Resource, ResourceId, ResourceShape, Step,
};

impl Default for Draft {
    fn default() -> Self {
        let (resources, pipelines, setup, reset, timed, inspect, capacities) = Default::default();
        Self { resources, pipelines, setup, reset, timed, inspect, capacities }
    }
}

impl Draft {
    pub fn add(&mut self, name: &str, shape: ResourceShape, init: Init) -> ResourceId {
        self.resources
            .push(Resource { name: name.into(), shape, init, output: false, borrowed: None });
        ResourceId(self.resources.len() - 1)
    }

    /// A buffer that starts with `data`. An empty one gets a zeroed element, so that it can be bound.
    pub fn input<T: Pod>(&mut self, name: &str, data: &[T]) -> ResourceId {
        let bytes = (data.len().max(1) * size_of::<T>()).next_multiple_of(4) as u64;
        self.add(
            name,
            ResourceShape::Buffer { bytes },
            Init::Data(bytemuck::cast_slice(data).to_vec().into()),
        )
    }

    /// A uniform block that holds `value`. Equal values share one buffer.
    pub fn uniform<T: Pod>(&mut self, name: &str, value: &T) -> ResourceId {
        let data = bytemuck::bytes_of(value);
        let existing = self.entries().find(|(_, resource)| {
            resource.name == name && matches!(&resource.init, Init::Data(held) if **held == *data)
        });
        existing.map(|(id, _)| id).unwrap_or_else(|| {
            let shape = ResourceShape::Buffer { bytes: data.len().next_multiple_of(16) as u64 };
            self.add(name, shape, Init::Data(data.to_vec().into()))
        })
    }

    /// A poisoned buffer of `count` elements (at least one) for results between dispatches.
    pub fn scratch<T: Pod>(&mut self, name: &str, count: u64) -> ResourceId {
        self.add(name, buffer_of::<T>(count), Init::Poison)
    }

    /// A buffer that starts as zero and is never cleared again: the arm keeps it fit for its next frame.
    pub fn zeroed<T: Pod>(&mut self, name: &str, count: u64) -> ResourceId {
        self.add(name, buffer_of::<T>(count), Init::Zero)
    }

    /// A poisoned buffer that the oracle reads.
    pub fn output<T: Pod>(&mut self, name: &str, count: u64) -> ResourceId {
        let id = self.scratch::<T>(name, count);
        self.read_back(id)
    }

    /// Hands any resource to the oracle.
    pub fn read_back(&mut self, id: ResourceId) -> ResourceId {
        self.resources[id.0].output = true;
        id
    }

    /// Declares that the arm leaves the number of entries it needed in `word` of `buffer`.
    pub fn capacity(&mut self, name: &str, available: u32, buffer: ResourceId, word: u64) {
        self.capacities.push(Capacity { name: name.into(), available, buffer, word });
    }

    /// The index of a recipe among the pipelines, to which it is added if it is new.
    pub fn recipe(&mut self, recipe: PipelineRecipe) -> usize {
        self.pipelines.iter().position(|known| *known == recipe).unwrap_or_else(|| {
            self.pipelines.push(recipe);
            self.pipelines.len() - 1
        })
    }

    /// Starts a timed dispatch of a built-in kernel. Giving its size finishes it.
    pub fn pass(&mut self, kernel: &str) -> PassBuilder<'_> {
        self.pass_of(KernelSource::Builtin(kernel.into()).into())
    }

    /// The same for any compute shader.
    pub fn pass_of(&mut self, recipe: PipelineRecipe) -> PassBuilder<'_> {
        let pipeline = self.recipe(recipe);
        PassBuilder { plan: self, pipeline, bindings: Vec::new(), timed: true }
    }
}

fn buffer_of<T>(count: u64) -> ResourceShape {
    ResourceShape::Buffer { bytes: (count.max(1) * size_of::<T>() as u64).next_multiple_of(4) }
}

/// A dispatch under construction.
#[must_use = "a pass joins the plan when it is given its size"]
pub struct PassBuilder<'a> {
    plan: &'a mut Draft,
    pipeline: usize,
    bindings: Vec<Binding>,
    timed: bool,
}

impl PassBuilder<'_> {
    pub fn uniform<T: Pod>(self, name: &str, value: &T) -> Self {
        let id = self.plan.uniform(name, value);
        self.read(name, id)
    }

    pub fn read(self, name: &str, resource: ResourceId) -> Self {
        self.bind(name, resource, Access::Read)
    }

    pub fn write(self, name: &str, resource: ResourceId) -> Self {
        self.bind(name, resource, Access::Write)
    }

    pub fn bind(mut self, name: &str, resource: ResourceId, access: Access) -> Self {
        let slot = BindingSlot::Name(name.into());
        let view = self.plan.whole(resource);
        self.bindings.push(Binding { slot, view, sampler: None, texels: None, access });
        self
    }

    /// Makes it run after a checked run, for the oracle, instead of being timed.
    pub fn in_inspection(mut self) -> Self {
        self.timed = false;
        self
    }

    pub fn threads(self, threads: [u32; 3]) {
        self.finish(PassKind::Dispatch(DispatchSize::Threads(threads)));
    }

    pub fn groups(self, groups: [u32; 3]) {
        self.finish(PassKind::Dispatch(DispatchSize::Groups(groups)));
    }

    /// A line of threads of any length; see [`DispatchSize::Folded`].
    pub fn folded(self, threads: u64) {
        self.finish(PassKind::Dispatch(DispatchSize::Folded(threads)));
    }

    pub fn indirect(self, buffer: ResourceId, offset: u64) {
        self.finish(PassKind::IndirectDispatch { buffer, offset });
    }

    fn finish(self, kind: PassKind) {
        let Self { plan, pipeline, bindings, timed } = self;
        let (push_constants, addresses, phase) = Default::default();
        let pass = Pass { pipeline, kind, bindings, push_constants, addresses, phase };
        if timed { plan.timed.push(pass) } else { plan.inspect.push(Step::Pass(Box::new(pass))) }
    }
}
