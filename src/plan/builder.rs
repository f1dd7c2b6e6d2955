//! The methods with which an arm builds its [`Draft`]: adding resources, and then passes that bind them.

use bytemuck::Pod;

use super::{
    Access, Binding, BindingSlot, Capacity, DispatchSize, Draft, Init, KernelSource, Pass, PassKind,
    PipelineRecipe, Resource, ResourceId, ResourceShape, Step,
};

impl Default for Draft {
    fn default() -> Self {
        Self {
            resources: Vec::new(),
            pipelines: Vec::new(),
            setup: Vec::new(),
            reset: Vec::new(),
            timed: Vec::new(),
            inspect: Vec::new(),
            capacities: Vec::new(),
        }
    }
}

impl Draft {
    /// Adds a resource of any kind.
    pub fn add(&mut self, name: &str, shape: ResourceShape, init: Init) -> ResourceId {
        self.resources
            .push(Resource { name: name.into(), shape, init, output: false, borrowed: None });
        ResourceId(self.resources.len() - 1)
    }

    /// Adds a buffer that starts with `data`. If that is empty, the buffer gets one zeroed element, so that it can be bound.
    pub fn input<T: Pod>(&mut self, name: &str, data: &[T]) -> ResourceId {
        let bytes: Vec<u8> = bytemuck::cast_slice(data).to_vec();
        self.add(name, buffer_of::<T>(data.len() as u64), Init::Data(bytes.into()))
    }

    /// Adds a uniform block that holds `value`. Blocks with equal names and values share one buffer.
    pub fn uniform<T: Pod>(&mut self, name: &str, value: &T) -> ResourceId {
        let data = bytemuck::bytes_of(value);
        let is_same = |resource: &Resource| {
            resource.name == name && matches!(&resource.init, Init::Data(contents) if **contents == *data)
        };
        if let Some(index) = self.resources.iter().position(is_same) {
            return ResourceId(index);
        }

        let shape = ResourceShape::Buffer { bytes: data.len().next_multiple_of(16) as u64 };
        self.add(name, shape, Init::Data(data.to_vec().into()))
    }

    /// Adds a poisoned buffer of `count` elements, or at least one, for results between dispatches.
    pub fn scratch<T: Pod>(&mut self, name: &str, count: u64) -> ResourceId {
        self.add(name, buffer_of::<T>(count), Init::Poison)
    }

    /// Adds a buffer that starts as zero and is never cleared again. The arm must leave it fit for its next frame.
    pub fn zeroed<T: Pod>(&mut self, name: &str, count: u64) -> ResourceId {
        self.add(name, buffer_of::<T>(count), Init::Zero)
    }

    /// Adds a poisoned buffer that the oracle reads.
    pub fn output<T: Pod>(&mut self, name: &str, count: u64) -> ResourceId {
        let id = self.scratch::<T>(name, count);
        self.read_back(id)
    }

    /// Makes any resource an output, which the oracle reads. Returns the same id.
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
        if let Some(index) = self.pipelines.iter().position(|known| *known == recipe) {
            return index;
        }
        self.pipelines.push(recipe);
        self.pipelines.len() - 1
    }

    /// Starts a timed dispatch of a built-in kernel. Giving its size finishes it.
    pub fn pass(&mut self, kernel: &str) -> PassBuilder<'_> {
        self.pass_of(KernelSource::Builtin(kernel.into()).into())
    }

    /// Starts a timed dispatch of any compute shader. Giving its size finishes it.
    pub fn pass_of(&mut self, recipe: PipelineRecipe) -> PassBuilder<'_> {
        let pipeline = self.recipe(recipe);
        PassBuilder { plan: self, pipeline, bindings: Vec::new(), is_timed: true }
    }
}

/// The shape of a buffer of `count` elements, or at least one, rounded up to whole words.
fn buffer_of<T>(count: u64) -> ResourceShape {
    ResourceShape::Buffer { bytes: (count.max(1) * size_of::<T>() as u64).next_multiple_of(4) }
}

/// A dispatch under construction.
#[must_use = "a pass joins the plan when it is given its size"]
pub struct PassBuilder<'a> {
    plan: &'a mut Draft,
    pipeline: usize,
    bindings: Vec<Binding>,
    is_timed: bool,
}

impl PassBuilder<'_> {
    /// Binds a uniform block that holds `value`.
    pub fn uniform<T: Pod>(self, name: &str, value: &T) -> Self {
        let id = self.plan.uniform(name, value);
        self.read(name, id)
    }

    /// Binds a resource that the kernel only reads.
    pub fn read(self, name: &str, resource: ResourceId) -> Self {
        self.bind(name, resource, Access::Read)
    }

    /// Binds a resource that the kernel writes, and may also read.
    pub fn write(self, name: &str, resource: ResourceId) -> Self {
        self.bind(name, resource, Access::Write)
    }

    /// Binds the whole of a resource to the kernel's variable called `name`.
    pub fn bind(mut self, name: &str, resource: ResourceId, access: Access) -> Self {
        let slot = BindingSlot::Name(name.into());
        let view = self.plan.whole_view(resource);
        self.bindings.push(Binding { slot, view, sampler: None, texels: None, access });
        self
    }

    /// Makes the pass run after a checked run, for the oracle, instead of being timed.
    pub fn in_inspection(mut self) -> Self {
        self.is_timed = false;
        self
    }

    /// Finishes the pass with enough workgroups to cover this many threads on each axis.
    pub fn threads(self, threads: [u32; 3]) {
        self.finish(PassKind::Dispatch(DispatchSize::Threads(threads)));
    }

    /// Finishes the pass with this many workgroups on each axis.
    pub fn groups(self, groups: [u32; 3]) {
        self.finish(PassKind::Dispatch(DispatchSize::Groups(groups)));
    }

    /// Finishes the pass with a line of threads of any length; see [`DispatchSize::Folded`].
    pub fn folded(self, threads: u64) {
        self.finish(PassKind::Dispatch(DispatchSize::Folded(threads)));
    }

    /// Finishes the pass with a size that the device reads from `buffer`, at this byte offset.
    pub fn indirect(self, buffer: ResourceId, offset: u64) {
        self.finish(PassKind::IndirectDispatch { buffer, offset });
    }

    fn finish(self, kind: PassKind) {
        let pass = Pass {
            pipeline: self.pipeline,
            kind,
            bindings: self.bindings,
            push_constants: Vec::new(),
            addresses: Vec::new(),
            phase: None,
        };
        if self.is_timed {
            self.plan.timed.push(pass);
        } else {
            self.plan.inspect.push(Step::Pass(Box::new(pass)));
        }
    }
}
