//! Compiles each kernel to SPIR-V in every configuration that makes a difference to it, and counts what each module
//! holds.

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::config::{BuildConfig, SourceChange};
use super::guards::find_guards;
use super::kernels::WgslKernel;
use super::remedies::{REMEDIES, Rewrite, WgslProgram};
use crate::plan::Module;
use crate::results::{Build, Counts, Guard, PATCH, Remedy, TimedIn};
use crate::shader::added::{self, ModuleIndex};
use crate::shader::{Compile, CompileRequest, Compiler};
use crate::worker::{Launcher, ShaderCompiler};
use crate::{Error, Progress, Result};

/// About how many of the configurations run Tint. Those take most of the time, since Dawn also has the driver compile
/// each of their modules.
const TINT_CONFIGS: usize = 8;

/// A kernel with all its builds.
pub struct KernelBuilds {
    pub kernel: WgslKernel,
    pub builds: Vec<CompiledKernel>,
    /// The arm and case in which the builds ran, once they have.
    pub timed_in: Option<TimedIn>,
    /// The threads that ran it there, once its guards have been counted.
    pub threads: Option<u64>,
}

impl KernelBuilds {
    pub fn new(kernel: WgslKernel, builds: Vec<CompiledKernel>) -> Self {
        Self { kernel, builds, timed_in: None, threads: None }
    }

    /// The kernel's build in this configuration, if it has one.
    pub fn build(&self, config: BuildConfig) -> Option<&CompiledKernel> {
        self.builds.iter().find(|build| build.config == config)
    }
}

/// One build: a kernel compiled in one configuration.
#[derive(Clone)]
pub struct CompiledKernel {
    pub config: BuildConfig,
    pub module: Module,
    /// The build's entry in the record, to which statistics and times are added later.
    pub record: Build,
    /// The edits that the configuration made to the source.
    pub rewrite: Rewrite,
    /// Where the guards are. They are found only for the plain Tint build.
    pub guards: Vec<Guard>,
    /// The same build with source lines, in which the guards were found.
    pub module_with_lines: Option<Module>,
}

impl CompiledKernel {
    fn new(config: BuildConfig, module: Module) -> Result<Self> {
        let record = Build {
            compiler: config.toolchain.to_string(),
            compiler_options: module.options.clone(),
            counts: count_contents(&module)?,
            ..Build::default()
        };
        Ok(Self {
            config,
            module,
            record,
            rewrite: Rewrite::default(),
            guards: Vec::new(),
            module_with_lines: None,
        })
    }
}

/// Compiles the kernels on all cores. Returns each kernel that has any build, with its builds in the order of
/// [`BuildConfig::all`], and the errors of the builds that failed.
pub fn compile_all(
    kernels: Vec<WgslKernel>,
    launcher: &Launcher,
    progress: &dyn Progress,
) -> (Vec<KernelBuilds>, Vec<Error>) {
    let mut kernels: Vec<KernelBuilds> = kernels
        .into_iter()
        .map(|kernel| KernelBuilds::new(kernel, Vec::new()))
        .collect();
    let configs = BuildConfig::all();
    let total = (kernels.len() * configs.len()) as u64;
    let pool = BuildPool { launcher, progress, started: AtomicU64::new(0), total };

    // The plain builds come first, since they decide which of the other configurations are worth compiling.
    let plain: Vec<BuildConfig> = configs.iter().copied().filter(|config| config.is_plain()).collect();
    let others: Vec<BuildConfig> = configs.iter().copied().filter(|config| !config.is_plain()).collect();
    let mut errors = Vec::new();
    for configs in [plain, others] {
        for (index, outcome) in pool.compile_in_parallel(&kernels, &configs) {
            match outcome {
                Ok(Some(build)) => kernels[index].builds.push(build),
                Ok(None) => {}
                Err(error) => errors.push(error),
            }
        }
    }

    kernels.retain(|kernel| !kernel.builds.is_empty());
    (kernels, errors)
}

/// A kernel's index, with what [`compile`] made of it in one configuration.
type BuildOutcome = (usize, Result<Option<CompiledKernel>>);

/// What the parallel compiles share.
struct BuildPool<'a> {
    launcher: &'a Launcher,
    progress: &'a dyn Progress,
    /// How many compiles have begun, out of `total`.
    started: AtomicU64,
    total: u64,
}

impl BuildPool<'_> {
    /// Compiles every kernel in each of these configurations. The outcomes are ordered by configuration, then by
    /// kernel.
    fn compile_in_parallel(&self, kernels: &[KernelBuilds], configs: &[BuildConfig]) -> Vec<BuildOutcome> {
        // A task keeps to one configuration, since Tint needs another process for each set of toggles. The kernels are
        // split among several tasks only if there are more cores than slow configurations.
        let tasks_per_config = rayon::current_num_threads().div_ceil(TINT_CONFIGS);
        let kernels_per_task = kernels.len().div_ceil(tasks_per_config).max(1);
        let indices: Vec<usize> = (0..kernels.len()).collect();
        let mut tasks = Vec::new();
        for &config in configs {
            tasks.extend(indices.chunks(kernels_per_task).map(|chunk| (config, chunk)));
        }

        tasks
            .into_par_iter()
            .with_max_len(1)
            .flat_map_iter(|(config, chunk)| self.compile_in_one_worker(kernels, chunk, config))
            .collect()
    }

    /// Compiles the kernels with these indices in one configuration, one after another.
    fn compile_in_one_worker(
        &self,
        kernels: &[KernelBuilds],
        indices: &[usize],
        config: BuildConfig,
    ) -> Vec<BuildOutcome> {
        let mut compiler = ShaderCompiler::new(self.launcher, self.progress);
        let mut outcomes = Vec::new();
        for &index in indices {
            if self.progress.cancelled() {
                break;
            }
            let started = self.started.fetch_add(1, Ordering::Relaxed);
            self.progress
                .advance(started, self.total, &format!("compiling {}", kernels[index].kernel.name));

            let outcome = compile(&mut compiler, &kernels[index], config);
            // Without Node.js or shaderc, the next kernel would fail in the same way.
            let is_tool_missing = matches!(outcome, Err(Error::Environment(_)));
            outcomes.push((index, outcome));
            if is_tool_missing {
                break;
            }
        }
        outcomes
    }
}

/// Builds a kernel in one configuration. Returns `None` if the configuration does not apply to the kernel, or if it
/// gives the same SPIR-V as the compiler's plain build.
fn compile(
    compiler: &mut ShaderCompiler,
    so_far: &KernelBuilds,
    config: BuildConfig,
) -> Result<Option<CompiledKernel>> {
    let kernel = &so_far.kernel;
    if config.is_plain() {
        return compile_unchanged(compiler, kernel, config);
    }
    let Some(plain) = so_far.build(config.to_plain()) else { return Ok(None) };
    if !config.could_change(&plain.record.counts) {
        return Ok(None);
    }

    let build = if let Some(SourceChange::Remedy(index)) = config.change {
        let rule = &REMEDIES[index];
        let program = WgslProgram::read(|edit| kernel.expand(edit), &plain.guards)?;
        let remedy = Remedy { name: rule.name.into(), advice: rule.advice.into() };
        compile_rewritten(compiler, kernel, config, remedy, (rule.rewrite)(&program))?
    } else {
        compile_unchanged(compiler, kernel, config)?
    };
    Ok(build.filter(|build| build.module.words != plain.module.words))
}

/// Builds a kernel from the files as a patch would leave them. Returns `None` if that gives the same SPIR-V as `plain`.
pub fn compile_patched(
    compiler: &mut ShaderCompiler,
    kernel: &WgslKernel,
    plain: &CompiledKernel,
    rewrite: &Rewrite,
) -> Result<Option<CompiledKernel>> {
    let config = BuildConfig::tint_after(SourceChange::Patch);
    let remedy = Remedy {
        name: PATCH.into(),
        advice: "all that --patch wrote, measured again in a run of its own".into(),
    };
    let build = compile_rewritten(compiler, kernel, config, remedy, rewrite.clone())?;
    Ok(build.filter(|build| build.module.words != plain.module.words))
}

/// Builds a kernel's source as it is. shaderc compiles the GLSL twin, so it gives `None` for a kernel without one.
fn compile_unchanged(
    compiler: &mut ShaderCompiler,
    kernel: &WgslKernel,
    config: BuildConfig,
) -> Result<Option<CompiledKernel>> {
    let mut request = CompileRequest::new(&kernel.recipe, config.toolchain);
    if config.toolchain.compiler == Compiler::Shaderc {
        let Some(glsl) = &kernel.glsl else { return Ok(None) };
        request.kernel = glsl.clone();
        request.toolchain = config.toolchain;
    }

    let mut build = CompiledKernel::new(config, compiler.module(&request)?)?;
    if config == BuildConfig::plain(Compiler::Tint) {
        (build.guards, build.module_with_lines) = find_guards(compiler, &request, &build.record.counts);
    }
    Ok(Some(build))
}

/// Builds a kernel with a remedy's edits made to its source. Returns `None` if there are no edits.
fn compile_rewritten(
    compiler: &mut ShaderCompiler,
    kernel: &WgslKernel,
    config: BuildConfig,
    remedy: Remedy,
    rewrite: Rewrite,
) -> Result<Option<CompiledKernel>> {
    if rewrite.is_empty() {
        return Ok(None);
    }
    let compiled = kernel.expand(&|path, text| rewrite.apply(path, &text)).and_then(|wgsl| {
        let request = CompileRequest::new(&kernel.recipe, config.toolchain);
        compiler.module(&CompileRequest { rewritten: Some(wgsl.text), ..request })
    });
    let module = match compiled {
        // The author's own text compiles, so the mistake is the remedy's, and the build is only skipped.
        Err(Error::Input(why)) => {
            return Err(Error::Unsupported(format!(
                "remedy {} does not fit {}: {why}",
                remedy.name, kernel.name
            )));
        }
        other => other?,
    };

    let mut build = CompiledKernel { rewrite, ..CompiledKernel::new(config, module)? };
    build.record.remedy = Some(remedy);
    Ok(Some(build))
}

/// Counts the instructions, guards and atomics in a module's SPIR-V.
fn count_contents(module: &Module) -> Result<Counts> {
    let parsed = added::load(&module.words)?;
    let index = ModuleIndex::new(&parsed);
    let reflection = &module.reflection;
    Ok(Counts {
        instructions: index.code().count() as u64,
        clamps: index.clamps().len() as u64,
        loops: index.count_loops() as u64,
        loop_guards: index.loop_counters().len() as u64,
        zeroed_shared_bytes: if reflection.zeroes_shared_memory { reflection.shared_bytes } else { 0 },
        zeroed_private_arrays: index.count_zeroed_private_arrays() as u64,
        division_guards: index.count_checked_divisions() as u64,
        atomics: index.count_atomics() as u64,
    })
}
