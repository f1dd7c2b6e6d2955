//! The vocabulary in which arms declare their plans.

use bytemuck::Pod;

use super::{
    Access, Binding, Capacity, Constants, Dispatch, Id, Init, Kernel, Plan, Resource, Shape, Size, Slot, Step,
};

impl Plan {
    pub fn add(&mut self, name: &str, shape: Shape, init: Init) -> Id {
        self.resources.push(Resource { name: name.into(), shape, init, output: false });
        Id(self.resources.len() - 1)
    }

    /// A buffer that starts with `data`. An empty one gets a zeroed element, so that it can be bound.
    pub fn input<T: Pod>(&mut self, name: &str, data: &[T]) -> Id {
        let bytes = (data.len().max(1) * size_of::<T>()).next_multiple_of(4) as u64;
        self.add(name, Shape::Buffer { bytes }, Init::Data(bytemuck::cast_slice(data).into()))
    }

    /// A poisoned buffer of `count` elements (at least one) for results between dispatches.
    pub fn scratch<T: Pod>(&mut self, name: &str, count: u64) -> Id {
        self.add(name, buffer_of::<T>(count), Init::Poison)
    }

    /// A buffer that starts as zero and is never cleared again: the arm keeps it fit for its next frame.
    pub fn zeroed<T: Pod>(&mut self, name: &str, count: u64) -> Id {
        self.add(name, buffer_of::<T>(count), Init::Zero)
    }

    /// A poisoned buffer that the oracle reads.
    pub fn output<T: Pod>(&mut self, name: &str, count: u64) -> Id {
        let id = self.scratch::<T>(name, count);
        self.read_back(id)
    }

    /// Hands any resource to the oracle.
    pub fn read_back(&mut self, id: Id) -> Id {
        self.resources[id.0].output = true;
        id
    }

    /// Declares that the arm leaves the number of entries it needed in `word` of `buffer`.
    pub fn capacity(&mut self, name: &str, available: u32, buffer: Id, word: u64) {
        self.capacities.push(Capacity { name: name.into(), available, buffer, word });
    }

    /// Starts a timed dispatch of a built-in kernel. Giving its size finishes it.
    pub fn pass(&mut self, kernel: &str) -> Pass<'_> {
        Pass { plan: self, dispatch: Dispatch::new(Kernel::Builtin(kernel.into())), timed: true }
    }
}

fn buffer_of<T>(count: u64) -> Shape {
    Shape::Buffer { bytes: (count.max(1) * size_of::<T>() as u64).next_multiple_of(4) }
}

impl Dispatch {
    /// One workgroup of `kernel`, with nothing bound.
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            constants: Constants::new(),
            bindings: Vec::new(),
            push_constants: Vec::new(),
            size: Size::Groups([1; 3]),
            subgroup_size: None,
            phase: None,
        }
    }
}

/// A dispatch under construction.
#[must_use = "a pass joins the plan when it is given its size"]
pub struct Pass<'a> {
    plan: &'a mut Plan,
    dispatch: Dispatch,
    timed: bool,
}

impl Pass<'_> {
    /// Binds a uniform block that holds `value`. Passes with equal values share one buffer.
    pub fn uniform<T: Pod>(self, name: &str, value: &T) -> Self {
        let data = bytemuck::bytes_of(value);
        let existing = self.plan.entries().find(|(_, resource)| {
            resource.name == name && matches!(&resource.init, Init::Data(held) if **held == *data)
        });
        let id = existing.map(|(id, _)| id).unwrap_or_else(|| {
            let shape = Shape::Buffer { bytes: data.len().next_multiple_of(16) as u64 };
            self.plan.add(name, shape, Init::Data(data.into()))
        });
        self.read(name, id)
    }

    pub fn read(self, name: &str, resource: Id) -> Self {
        self.bind(name, resource, Access::Read)
    }

    pub fn write(self, name: &str, resource: Id) -> Self {
        self.bind(name, resource, Access::Write)
    }

    fn bind(mut self, name: &str, resource: Id, access: Access) -> Self {
        let slot = Slot::Name(name.into());
        self.dispatch.bindings.push(Binding { slot, resource, sampler: None, access });
        self
    }

    /// Makes it run after a checked run, for the oracle, instead of being timed.
    pub fn in_inspection(mut self) -> Self {
        self.timed = false;
        self
    }

    pub fn threads(self, threads: [u32; 3]) {
        self.finish(Size::Threads(threads));
    }

    pub fn groups(self, groups: [u32; 3]) {
        self.finish(Size::Groups(groups));
    }

    /// A line of threads of any length; see [`Size::Folded`].
    pub fn folded(self, threads: u64) {
        self.finish(Size::Folded(threads));
    }

    pub fn indirect(self, buffer: Id, offset: u64) {
        self.finish(Size::Indirect { buffer, offset });
    }

    fn finish(mut self, size: Size) {
        self.dispatch.size = size;
        if self.timed {
            self.plan.timed.push(self.dispatch);
        } else {
            self.plan.inspect.push(Step::Dispatch(Box::new(self.dispatch)));
        }
    }
}
