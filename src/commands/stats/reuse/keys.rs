//! The keys by which two runs of `stats` know that they would get the same rows.
//!
//! A key covers whole structs with a few fields blanked, and does not pick fields. So a field that is added later makes
//! rows differ until someone decides otherwise.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::commands::stats::StatsJob;
use crate::commands::stats::archives::ArchivedPipeline;
use crate::files;
use crate::plan::{KernelSource, Module};
use crate::results::{Pipeline, Target};
use crate::shader::{CompileRequest, Purpose, build_id};
use crate::vulkan::DeviceOptions;
use crate::worker::{ShaderCompiler, Targets};

/// How many hexadecimal digits of a SHA-256 a key has.
const KEY_DIGITS: usize = 32;
/// The endings of drivers' variables that name a folder, whose files can change while the variable does not.
const FOLDER_VARIABLES: [&str; 2] = ["_READ_PATH", "_CONFIGDIR"];

fn key_of(parts: &impl Serialize) -> String {
    let json = serde_json::to_vec(parts).expect("no map in a key has keys that JSON lacks");
    files::digest(json)[..KEY_DIGITS].into()
}

/// What all the targets of a run have in common.
pub struct RunKey {
    /// The key of the build of vkarms, which adapts modules and derives figures from the driver's statistics.
    pub program: String,
    /// The key of the files that steer a driver: Mesa's settings, and the user's own shim.
    driver_files: String,
}

impl RunKey {
    /// Returns `None` if the workers' program cannot be read.
    pub fn new(options: &Targets) -> Option<Self> {
        let worker = which::which(options.launcher().ok()?.program?).ok()?;
        let home_settings = dirs::home_dir().map(|home| home.join(".drirc"));
        let driver_files = [Some(PathBuf::from("/etc/drirc")), home_settings, options.shim.clone()];
        let build_of = |path: Option<&Path>| build_id::of_file(path?);
        Some(Self {
            program: key_of(&(env!("CARGO_PKG_VERSION"), build_id::of_file(&worker)?)),
            driver_files: key_of(&driver_files.map(|path| build_of(path.as_deref()))),
        })
    }

    /// The key of a target, with its driver's build and variables, and the options that it was opened with.
    pub fn driver(&self, target: &Target, options: &DeviceOptions) -> Option<String> {
        if why_no_driver_key(target).is_some() {
            return None;
        }
        // It does not matter how the user named the place, or picked the device.
        let target = Target { on: None, ..target.clone() };
        let options = DeviceOptions { device: None, ..options.clone() };
        Some(key_of(&(&self.program, &self.driver_files, target, options)))
    }
}

/// Why nothing can tell whether a target's driver is the same as in another run, if that is so.
pub fn why_no_driver_key(target: &Target) -> Option<String> {
    let device = &target.device;
    // Mesa's drivers for GPUs derive the UUID from their build id, but lavapipe's is only its version.
    let has_uuid = device
        .pipeline_cache_uuid
        .as_ref()
        .is_some_and(|uuid| uuid.contains(|digit| digit != '0'));
    if !has_uuid || device.is_cpu() || device.variables.is_none() {
        return Some("its driver does not tell its builds apart".into());
    }
    let mut names = device.variables.iter().flatten().map(|(name, _)| name);
    let name = names.find(|name| FOLDER_VARIABLES.iter().any(|ending| name.ends_with(ending)))?;
    Some(format!("the files in {name} may have changed"))
}

/// The key of a job's sources and settings, on the driver with the key `driver`. Finding it compiles nothing.
pub fn of_sources(job: &StatsJob, driver: &str, compiler: &mut ShaderCompiler) -> Option<String> {
    let mut digests = Vec::new();
    for source in &job.sources {
        let request = CompileRequest { purpose: Purpose::Digest, ..source.request.clone() };
        digests.push(compiler.build(&request).ok()?.digest?);
    }
    if digests.is_empty() {
        return None;
    }
    Some(key_of(&(driver, digests, &job.linked_entries, job.subgroups)))
}

/// The key of a pipeline of these modules, on the driver with the key `driver`.
pub fn of_pipeline(job: &StatsJob, driver: &str, modules: &[Module]) -> String {
    let mut stages = Vec::new();
    for module in modules {
        let mut blanked = Module { words: Vec::new(), ..module.clone() };
        if !module.kernel.is_built_in() {
            blanked.kernel = KernelSource::default();
            blanked.options.clear();
            blanked.defines.clear();
        }
        stages.push((module.hash(), blanked));
    }
    key_of(&(driver, stages, job.subgroups))
}

/// The key of a pipeline from an archive, on the driver with the key `driver`.
pub fn of_archived(pipeline: &ArchivedPipeline, driver: &str) -> String {
    key_of(&(driver, pipeline.content_hash()))
}

/// Gives a copied row what [`of_pipeline`] leaves out of a module's key.
pub fn relabel(row: &mut Pipeline, module: &Module) {
    row.name = module.kernel.to_string();
    row.compiler_options.clone_from(&module.options);
    row.defines.clone_from(&module.defines);
}

/// The digest of a row, without the names that each run gives it anew.
pub fn of_row(row: &Pipeline) -> String {
    key_of(&Pipeline {
        name: String::new(),
        relative_path: None,
        variant: None,
        duplicates: Vec::new(),
        on: None,
        ..row.clone()
    })
}
