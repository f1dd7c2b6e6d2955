//! Compiles each kernel every way that tells something about it.

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::guards;
use super::remedies::{REMEDIES, Rewrite, WgslProgram};
use super::subjects::WgslKernel;
use crate::plan::Module;
use crate::results::{Build, Counts, GUARDS, Guard, PATCH, Remedy};
use crate::shader::added::{self, ModuleIndex};
use crate::shader::{Compile, CompileRequest, Compiler, Guards, Toolchain};
use crate::worker::{Launcher, ShaderCompiler};
use crate::{Error, Progress, Result};

/// About how many ways run Tint, which is what takes the time: Dawn has the driver compile each too.
const TINT_WAYS: usize = 8;

/// One way to compile a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuildConfig {
    pub toolchain: Toolchain,
    pub change: Option<SourceChange>,
}

/// What is done to the source first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceChange {
    /// An index into [`REMEDIES`].
    Remedy(usize),
    /// All the remedies that helped.
    Patch,
}

impl From<Compiler> for BuildConfig {
    fn from(compiler: Compiler) -> Self {
        Self { toolchain: compiler.into(), change: None }
    }
}

impl BuildConfig {
    /// Each compiler as it comes; then each guard off alone, and all off; then Tint's remedies.
    pub fn all() -> Vec<Self> {
        let mut toolchains =
            Vec::from([Compiler::Shaderc, Compiler::Tint, Compiler::Naga].map(Toolchain::from));
        for compiler in [Compiler::Tint, Compiler::Naga] {
            let singly = GUARDS.into_iter().filter_map(|name| Guards::default().without(name));
            toolchains.extend(
                singly
                    .chain([Guards::NONE])
                    .map(|guards| Toolchain { guards, ..compiler.into() }),
            );
        }
        toolchains.push(Toolchain { clamped: true, ..Compiler::Tint.into() });
        let remedies = (0..REMEDIES.len()).map(|index| Self::after(SourceChange::Remedy(index)));
        toolchains
            .into_iter()
            .map(|toolchain| Self { toolchain, change: None })
            .chain(remedies)
            .collect()
    }

    pub fn after(change: SourceChange) -> Self {
        Self { toolchain: Compiler::Tint.into(), change: Some(change) }
    }

    /// The same compiler with no switch or remedy.
    pub fn plain(self) -> Self {
        self.toolchain.compiler.into()
    }

    /// Whether it could change a module that holds `counts`. Others are not worth compiling.
    fn could_change(self, counts: &Counts) -> bool {
        let Guards { bounds, loops, zeroing, division } = self.toolchain.guards;
        self.toolchain.guards == Guards::default()
            // naga also clamps texel coordinates, which are not counted.
            || (!bounds && (counts.clamps > 0 || self.toolchain.compiler == Compiler::Naga))
            || (!loops && counts.loop_guards > 0)
            || (!zeroing && counts.zeroed_shared_bytes > 0)
            || (!division && counts.division_guards > 0)
    }
}

/// A subject compiled one way.
#[derive(Clone)]
pub struct CompiledKernel {
    pub way: BuildConfig,
    pub module: Module,
    pub record: Build,
    /// The edits that its change made.
    pub rewrite: Rewrite,
    /// Only Tint's plain way has them.
    pub guards: Vec<Guard>,
}

/// Each subject's builds in the order of [`BuildConfig::all`], and what went wrong.
pub fn compile_all(
    subjects: &[WgslKernel],
    launcher: &Launcher,
    progress: &dyn Progress,
) -> (Vec<Vec<CompiledKernel>>, Vec<Error>) {
    let mut builds: Vec<Vec<CompiledKernel>> = subjects.iter().map(|_| Vec::new()).collect();
    let mut errors = Vec::new();
    let (plain, switched): (Vec<_>, Vec<_>) =
        BuildConfig::all().into_iter().partition(|way| *way == way.plain());
    // A task keeps to one way, since Tint needs another process for each set of toggles.
    let indices: Vec<_> = (0..subjects.len()).collect();
    let share = subjects.len().div_ceil(rayon::current_num_threads().div_ceil(TINT_WAYS)).max(1);
    let done = AtomicU64::new(0);
    let total = (subjects.len() * BuildConfig::all().len()) as u64;
    for ways in [plain, switched] {
        let run = |(way, share): (BuildConfig, &[usize])| {
            let mut shaders = ShaderCompiler::new(launcher, progress);
            let mut results = Vec::new();
            for &index in share.iter().take_while(|_| !progress.cancelled()) {
                let subject = &subjects[index];
                progress.advance(
                    done.fetch_add(1, Ordering::Relaxed),
                    total,
                    &format!("compiling {}", subject.name),
                );
                results.push((index, compile(&mut shaders, subject, way, &builds[index])));
                // Without node or shaderc, the next kernel would fail alike.
                if matches!(results.last(), Some((_, Err(Error::Environment(_))))) {
                    break;
                }
            }
            results
        };
        let tasks: Vec<_> = ways
            .iter()
            .flat_map(|&way| indices.chunks(share).map(move |share| (way, share)))
            .collect();
        for (index, result) in Vec::from_par_iter(tasks.into_par_iter().with_max_len(1).flat_map_iter(run)) {
            builds[index].extend(result.map_err(|error| errors.push(error)).ok().flatten());
        }
    }
    (builds, errors)
}

/// `None` where that way does not apply, or gives the same SPIR-V as the compiler's plain way.
fn compile(
    shaders: &mut ShaderCompiler,
    subject: &WgslKernel,
    way: BuildConfig,
    done: &[CompiledKernel],
) -> Result<Option<CompiledKernel>> {
    let plain = done.iter().find(|built| built.way == way.plain());
    if way != way.plain() && plain.is_none_or(|plain| !way.could_change(&plain.record.counts)) {
        return Ok(None);
    }
    if let (Some(SourceChange::Remedy(index)), Some(plain)) = (way.change, plain) {
        let remedy = &REMEDIES[index];
        let rewrite = (remedy.rewrite)(&WgslProgram::read(|edit| subject.wgsl(edit), &plain.guards)?);
        let remedy = Remedy { name: remedy.name.into(), advice: remedy.advice.into() };
        return changed(shaders, subject, plain, (way, remedy), rewrite);
    }
    let mut request = CompileRequest::new(&subject.recipe, way.toolchain);
    if way.toolchain.compiler == Compiler::Shaderc {
        let Some(glsl) = &subject.glsl else { return Ok(None) };
        (request.kernel, request.toolchain) = (glsl.clone(), way.toolchain);
    }
    let mut built = CompiledKernel::new(way, shaders.module(&request)?)?;
    if way == Compiler::Tint.into() {
        built.guards = guards::find(shaders, &request, &built.record.counts);
    }
    Ok(Some(built).filter(|built| plain.is_none_or(|plain| plain.module.words != built.module.words)))
}

/// A subject with a patch of these remedies, unless that leaves it as `plain` is.
pub fn patched(
    shaders: &mut ShaderCompiler,
    subject: &WgslKernel,
    plain: &CompiledKernel,
    rewrite: &Rewrite,
) -> Result<Option<CompiledKernel>> {
    let remedy = Remedy {
        name: PATCH.into(),
        advice: "all that --patch wrote, measured again in a run of its own".into(),
    };
    changed(shaders, subject, plain, (BuildConfig::after(SourceChange::Patch), remedy), rewrite.clone())
}

fn changed(
    shaders: &mut ShaderCompiler,
    subject: &WgslKernel,
    plain: &CompiledKernel,
    (way, remedy): (BuildConfig, Remedy),
    rewrite: Rewrite,
) -> Result<Option<CompiledKernel>> {
    if rewrite.is_empty() {
        return Ok(None);
    }
    let module = subject.wgsl(&|path, text| rewrite.apply(path, &text)).and_then(|wgsl| {
        shaders.module(&CompileRequest {
            rewritten: Some(wgsl.text),
            ..CompileRequest::new(&subject.recipe, way.toolchain)
        })
    });
    let module = module.map_err(|error| match error {
        // The author's own text is sound, so a failure is no error of theirs.
        Error::Input(why) => {
            Error::Unsupported(format!("remedy {} does not fit {}: {why}", remedy.name, subject.name))
        }
        other => other,
    })?;
    let mut built = CompiledKernel { rewrite, ..CompiledKernel::new(way, module)? };
    built.record.remedy = Some(remedy);
    Ok(Some(built).filter(|built| built.module.words != plain.module.words))
}

impl CompiledKernel {
    fn new(way: BuildConfig, module: Module) -> Result<Self> {
        let compiler = way.toolchain.to_string();
        let compiler_options = module.options.clone();
        let record = Build { compiler, compiler_options, counts: count(&module)?, ..Build::default() };
        Ok(Self { way, module, record, rewrite: Rewrite::default(), guards: Vec::new() })
    }
}

fn count(module: &Module) -> Result<Counts> {
    let parsed = added::load(&module.words)?;
    let survey = ModuleIndex::new(&parsed);
    let reflection = &module.reflection;
    Ok(Counts {
        instructions: survey.code().count() as u64,
        clamps: survey.clamps().len() as u64,
        loops: survey.loops() as u64,
        loop_guards: survey.loop_counters().len() as u64,
        zeroed_shared_bytes: if reflection.zeroes_shared_memory { reflection.shared_bytes } else { 0 },
        zeroed_private_arrays: survey.zeroed_private_arrays() as u64,
        division_guards: survey.checked_divisions() as u64,
        atomics: survey.atomics() as u64,
    })
}
