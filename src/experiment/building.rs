//! The builder methods of [`Experiment`]. They only record keys and data: nothing is checked until the
//! experiment runs.

use serde::Serialize;

use super::array::{Array, Element, element_of, width_of};
use super::check::{Check, Judgement};
use super::description::{Arm, Data, Experiment};
use super::kernel::Kernel;
use super::keys;
use crate::paths::file_name;

impl Experiment {
    /// An empty experiment. Results and errors refer to it by `name`.
    pub fn new(name: &str) -> Self {
        Self { path: file_name(name).into(), ..Self::default() }.set("name", name)
    }

    /// Sets what a buffer or image holds before each run. If there is none of that name, a buffer is added.
    pub fn input(mut self, name: &str, contents: impl Into<Array>) -> Self {
        self.data_entry(name).contents = Some(contents.into());
        self
    }

    /// Declares an output buffer of `count` elements, all of which each arm must write. `count` may be an
    /// expression of parameters.
    pub fn output<T: Element>(mut self, name: &str, count: impl Serialize) -> Self {
        self.set_type_and_count::<T>(name, count);
        keys::set(&mut self.data_entry(name).keys, "output", true);
        self
    }

    /// Declares a buffer of `count` elements that the passes of an arm hand on to each other. It starts as
    /// poison.
    pub fn scratch<T: Element>(mut self, name: &str, count: impl Serialize) -> Self {
        self.set_type_and_count::<T>(name, count);
        self
    }

    /// Sets what an output must hold after each run. If there is no buffer or image of that name, a buffer is
    /// added. An [input](Self::input) of that name becomes an output too, for a kernel that works in place.
    pub fn expect(mut self, name: &str, expected: impl Into<Array>) -> Self {
        self.data_entry(name).expected = Some(expected.into());
        self
    }

    /// Has a closure judge an [output](Self::output), or an [input](Self::input) that the kernel changes in place. See
    /// [`Check`] for when it is called.
    pub fn check<T: Element, J: Judgement>(
        mut self,
        name: &str,
        check: impl Fn(&[T]) -> J + Send + Sync + 'static,
    ) -> Self {
        self.data_entry(name).check = Some(Check::new(check));
        self
    }

    /// Lets each element of an output be off by `absolute + relative * |right value|`. Without this, the
    /// output must be exact.
    pub fn tolerance(mut self, name: &str, absolute: f64, relative: f64) -> Self {
        let data = self.data_entry(name);
        keys::set(&mut data.keys, "tolerance", absolute);
        keys::set(&mut data.keys, "relative_tolerance", relative);
        self
    }

    /// Lets this many texels or elements of an output be beyond its tolerance, as the edges of a draw may be.
    pub fn outliers(mut self, name: &str, count: u64) -> Self {
        keys::set(&mut self.data_entry(name).keys, "outliers", count);
        self
    }

    /// Adds a buffer that is described by its keys. It replaces any buffer of that name.
    pub fn buffer(mut self, name: &str, buffer: Data) -> Self {
        self.buffers.insert(name.into(), buffer);
        self
    }

    /// Adds an image that is described by its keys. Give it data afterwards, with [`Self::input`] or
    /// [`Self::expect`].
    pub fn image(mut self, name: &str, image: Data) -> Self {
        self.images.insert(name.into(), image);
        self
    }

    /// Adds a block of uniforms, from a map or a `Serialize` struct that has the shader's names for its
    /// members.
    pub fn uniforms(mut self, name: &str, members: impl Serialize) -> Self {
        keys::set_within(&mut self.keys, "uniforms", name, members);
        self
    }

    /// Adds a parameter, with one value or a list of values to sweep.
    pub fn param(mut self, name: &str, values: impl Serialize) -> Self {
        keys::set_within(&mut self.keys, "params", name, values);
        self
    }

    /// Adds an arm of one [`Kernel`], or of a list of kernels that run in order.
    pub fn arm(mut self, name: &str, passes: impl IntoIterator<Item = Kernel>) -> Self {
        self.arms.push(Arm::new(name, passes));
        self
    }

    /// Sets any other top-level key of a bench file, such as `reference`, `where` or `bytes`.
    pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
        keys::set(&mut self.keys, key, value);
        self
    }

    /// The image of this name, or else the buffer, which is added if it is missing.
    fn data_entry(&mut self, name: &str) -> &mut Data {
        match self.images.get_mut(name) {
            Some(image) => image,
            None => self.buffers.entry(name.into()).or_default(),
        }
    }

    fn set_type_and_count<T: Element>(&mut self, name: &str, count: impl Serialize) {
        let data = self.data_entry(name);
        keys::set(&mut data.keys, "type", element_of::<T>().to_string());
        match width_of::<T>() {
            1 => keys::set(&mut data.keys, "count", count),
            width => keys::set(&mut data.keys, "shape", (count, width)),
        }
    }
}
