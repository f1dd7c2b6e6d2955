//! What `stats` and its workers say to each other: one line of JSON at a time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::plan::{Constants, Source};
use crate::results::Target;
use crate::shader::reflect::reflect;
use crate::shader::{Module, Toolchain};
use crate::vulkan::inspect::Inspection;

/// Starts each reply, since drivers and layers print to the same pipe.
pub const MARK: &str = "\u{1}vkarms ";

/// The first line that a worker reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// The version of the crate that asks, which must be the worker's.
    pub version: String,
    /// The offline target that the environment selects; `None` for a live device.
    pub offline: Option<String>,
    pub device: Option<String>,
    pub no_robust: bool,
    pub validate: bool,
    pub representations: bool,
}

/// Every later line.
#[derive(Debug, Serialize, Deserialize)]
pub struct Request<J> {
    pub job: J,
    /// The entry points that an earlier worker dealt with, or died of.
    pub skip: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub label: Label,
    pub work: Work,
    pub subgroup_size: Option<u32>,
}

/// What a job's rows and errors are called.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Label {
    pub path: String,
    pub relative_path: Option<String>,
    pub variant: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    Builtin(Toolchain),
    File(File),
    Ready(Ready),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct File {
    pub source: Source,
    pub toolchain: Toolchain,
    /// A variant's own, which the shader must declare.
    pub constants: Constants,
    /// The command line's, each of which applies wherever it is declared.
    pub shared_constants: Constants,
    /// The program and arguments of the user's preprocessor.
    pub preprocess: Vec<String>,
    /// Whether it was only found in a folder, and so may be no shader at all.
    pub in_folder: bool,
}

/// A module that was compiled by the asking process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ready {
    words: Vec<u32>,
    entry: String,
    compiler: String,
    options: String,
    defines: BTreeMap<String, String>,
    constants: Constants,
    specialization: Vec<(u32, Vec<u8>)>,
    workgroup: ([u32; 3], u64, bool),
    relies_on_robustness: bool,
}

impl From<&Module> for Ready {
    fn from(module: &Module) -> Self {
        let Module { words, reflection, compiler, options, defines, constants, .. } = module.clone();
        Self {
            words,
            compiler,
            options,
            defines,
            constants,
            workgroup: (
                reflection.workgroup_size,
                reflection.shared_bytes,
                reflection.default_workgroup_size,
            ),
            entry: reflection.entry,
            specialization: reflection.specialization,
            relies_on_robustness: module.relies_on_robustness,
        }
    }
}

impl Ready {
    pub fn module(&self, name: &str) -> Result<Module> {
        let Self { words, entry, compiler, options, defines, constants, specialization, .. } = self.clone();
        let mut reflection = reflect(&words, Some(&entry), &Constants::new())?;
        reflection.specialization = specialization;
        (reflection.workgroup_size, reflection.shared_bytes, reflection.default_workgroup_size) =
            self.workgroup;
        let (name, placements, relies_on_robustness) = (name.into(), Vec::new(), self.relies_on_robustness);
        Ok(Module {
            name,
            words,
            reflection,
            placements,
            compiler,
            options,
            defines,
            constants,
            relies_on_robustness,
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// The answer to [`Setup`].
    Opened(Result<Box<Target>, String>),
    /// The first answer to a request. An [`Outcome`] follows for each entry that is not skipped.
    Entries {
        entries: Vec<Option<String>>,
        /// The command line's constants that this shader declares.
        applied: Vec<String>,
    },
    Outcome(Outcome),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    Row(Box<Inspection>),
    /// A stage that is not compiled.
    Skipped(String),
    /// A fault in the shader, whatever the target.
    Invalid(String),
    /// What this target could not compile.
    Refused(String),
    /// What crashed a worker, or kept it past the timeout.
    Died(String),
    /// It is for this other offline target to compile.
    Deferred(String),
}
