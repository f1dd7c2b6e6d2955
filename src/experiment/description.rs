//! What an experiment is made of.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Serialize;

use super::array::Array;
use super::check::Check;
use super::kernel::Kernel;
use super::keys::{self, Keys};
use crate::bench::Timing;
use crate::{DeviceOptions, Toolchain};

/// Inputs, the arms that compete on them, what their outputs are held against, and how they are timed.
///
/// An output is held against expected values, a closure or both. With neither, it is held against the first arm's.
///
/// **Shaders are compiled and run in this process**, unless [`Self::worker`] is set. A shader that crashes its compiler
/// or the driver then ends the process. One that never ends fails the run after [`Self::timeout`], and goes on running.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Experiment {
    /// The bench file that it was loaded from, or else its name. Relative paths start beside it.
    pub path: PathBuf,
    /// Its buffers, by name.
    pub buffers: IndexMap<String, Data>,
    /// Its images, by name.
    pub images: IndexMap<String, Data>,
    /// Its arms. The first is the baseline, unless one is the reference.
    pub arms: Vec<Arm>,
    /// The other keys of a bench file, such as `params`, `uniforms` and `reference`.
    pub keys: Keys,
    /// How [`Self::bench`] times the arms.
    pub timing: Timing,
    /// Where it runs.
    pub device: DeviceOptions,
    /// What compiles WGSL. Each arm runs once for each. Default: naga.
    pub compilers: Vec<Toolchain>,
    /// The seed of data that is filled at random. Default: 1.
    pub seed: Option<u64>,
    /// Whether races are sought in every workgroup, and not only in a sample.
    pub sanitize: bool,
    /// The seconds that one run may take, and with a worker one compile. Default: 120.
    pub timeout: Option<f64>,
    /// The `vkarms` program, of this crate's version. With it, shaders are compiled and run in child processes, and a
    /// crash or a hang costs only that arm. Checks still run in this process.
    pub worker: Option<PathBuf>,
}

/// A buffer or an image: one entry of a bench file's `[buffers]` or `[images]`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Data {
    /// Its keys, such as `count`, `fill` and `tolerance`.
    pub keys: Keys,
    /// What it holds before an arm runs, in place of `file` or `fill`.
    pub contents: Option<Array>,
    /// What it must hold afterwards, in place of `expect`.
    pub expected: Option<Array>,
    /// What must be true of it afterwards.
    pub check: Option<Check>,
}

impl Data {
    /// One with no keys yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Any key of a buffer or image.
    pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
        keys::set(&mut self.keys, key, value);
        self
    }
}

/// One way to do the job: one `[[arm]]` of a bench file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Arm {
    /// What results call it.
    pub name: String,
    /// They run in order, and all are inside its time.
    pub passes: Vec<Kernel>,
    /// Its other keys: `accept`, `approximate` and `where`.
    pub keys: Keys,
}

impl Arm {
    /// `passes` is one [`Kernel`], or a list of them.
    pub fn new(name: &str, passes: impl IntoIterator<Item = Kernel>) -> Self {
        Self { name: name.into(), passes: passes.into_iter().collect(), keys: Keys::new() }
    }
}
