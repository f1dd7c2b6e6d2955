//! The plain data that an experiment is made of. `building` has its builder methods, and `running` runs it.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Serialize;

use super::array::Array;
use super::check::Check;
use super::kernel::Kernel;
use super::keys::{self, Keys};
use crate::bench::Timing;
use crate::{DeviceOptions, Toolchain};

/// Inputs, the arms that compete on them, what their outputs are compared with, and how they are timed.
///
/// An output is checked against expected values, by a closure, or both. With neither, it is compared with the first
/// arm's output.
///
/// **Shaders are compiled and run in this process**, unless [`Self::worker`] is set. A shader that crashes its compiler
/// or the driver then ends the process. A shader that never ends fails the run after [`Self::timeout`], and keeps
/// running.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Experiment {
    /// The bench file that the experiment was loaded from, or else its name. Relative paths start in this
    /// path's folder.
    pub path: PathBuf,
    /// The buffers, by name.
    pub buffers: IndexMap<String, Data>,
    /// The images, by name.
    pub images: IndexMap<String, Data>,
    /// The arms. The first is the baseline, unless the key `reference` names another.
    pub arms: Vec<Arm>,
    /// The other keys of a bench file, such as `params`, `uniforms` and `reference`.
    pub keys: Keys,
    /// How [`Self::bench`] times the arms.
    pub timing: Timing,
    /// The device to run on.
    pub device: DeviceOptions,
    /// The places at which each arm runs. Each has a worker, which without [`Self::worker`] is the `vkarms` on the PATH.
    /// Default: one, with this process's environment.
    pub places: Vec<crate::WorkerPlace>,
    /// The compilers for WGSL. Each arm runs once for each compiler. Default: naga.
    pub compilers: Vec<Toolchain>,
    /// The seed of data that is filled at random. Default: 1.
    pub seed: Option<u64>,
    /// Whether races are sought in every workgroup, and not only in a sample.
    pub sanitize: bool,
    /// The seconds that one run may take. With a worker, this also limits each compile. Default: 120.
    pub timeout: Option<f64>,
    /// The `vkarms` program, of this crate's version. With it, shaders are compiled and run in child processes, and a
    /// crash or a hang costs only that arm. Checks still run in this process.
    pub worker: Option<PathBuf>,
    /// Whether the experiment was read from a file, which may not name a compiler by its path without leave.
    pub(super) is_loaded: bool,
}

/// A buffer or an image: one entry of a bench file's `[buffers]` or `[images]`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Data {
    /// The entry's keys, such as `count`, `fill` and `tolerance`.
    pub keys: Keys,
    /// The contents before an arm runs, in place of `file` or `fill`.
    pub contents: Option<Array>,
    /// The contents that an arm must leave, in place of `expect`.
    pub expected: Option<Array>,
    /// A closure that judges the contents that an arm leaves.
    pub check: Option<Check>,
}

impl Data {
    /// An entry with no keys yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets any key of a buffer or image.
    pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
        keys::set(&mut self.keys, key, value);
        self
    }
}

/// One way to do the job: one `[[arm]]` of a bench file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Arm {
    /// The arm's name in results.
    pub name: String,
    /// The passes, which run in order and all count towards the arm's time.
    pub passes: Vec<Kernel>,
    /// The arm's other keys: `accept`, `approximate` and `where`.
    pub keys: Keys,
}

impl Arm {
    /// An arm with no other keys. `passes` is one [`Kernel`], or a list of them.
    pub fn new(name: &str, passes: impl IntoIterator<Item = Kernel>) -> Self {
        Self { name: name.into(), passes: passes.into_iter().collect(), keys: Keys::new() }
    }
}
