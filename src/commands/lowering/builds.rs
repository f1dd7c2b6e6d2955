//! Compiles each kernel every way that tells something about it.

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::remedies::REMEDIES;
use super::subjects::Subject;
use crate::plan::Module;
use crate::results::{Build, Counts, GUARDS, Remedy};
use crate::shader::added::{self, Survey};
use crate::shader::{Compiler, Guards, Request, Toolchain};
use crate::worker::{Launcher, Shaders};
use crate::{Error, Progress, Result};

/// About how many ways run Tint, which is what takes the time: Dawn has the driver compile each too.
const TINT_WAYS: usize = 8;

/// One way to compile a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Way {
    pub toolchain: Toolchain,
    /// An index into [`REMEDIES`].
    pub remedy: Option<usize>,
}

impl Way {
    /// Each compiler as it comes; then each guard off alone, and all off; then Tint's remedies.
    pub fn all() -> Vec<Self> {
        let mut toolchains =
            Vec::from([Compiler::Shaderc, Compiler::Tint, Compiler::Naga].map(Toolchain::from));
        for compiler in [Compiler::Tint, Compiler::Naga] {
            let singly = GUARDS.into_iter().filter_map(|name| Guards::default().without(name));
            toolchains
                .extend(singly.chain([Guards::NONE]).map(|guards| Toolchain { guards, ..compiler.into() }));
        }
        toolchains.push(Toolchain { clamped: true, ..Compiler::Tint.into() });
        let remedies =
            (0..REMEDIES.len()).map(|index| Self { toolchain: Compiler::Tint.into(), remedy: Some(index) });
        toolchains.into_iter().map(|toolchain| Self { toolchain, remedy: None }).chain(remedies).collect()
    }

    /// The same compiler with no switch or remedy.
    pub fn plain(self) -> Self {
        Self { toolchain: self.toolchain.compiler.into(), remedy: None }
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
pub struct Lowered {
    pub way: Way,
    pub module: Module,
    pub record: Build,
}

/// Each subject's builds in the order of [`Way::all`], and what went wrong.
pub fn compile_all(
    subjects: &[Subject],
    launcher: &Launcher,
    progress: &dyn Progress,
) -> (Vec<Vec<Lowered>>, Vec<Error>) {
    let mut builds: Vec<Vec<Lowered>> = subjects.iter().map(|_| Vec::new()).collect();
    let mut errors = Vec::new();
    let (plain, switched): (Vec<_>, Vec<_>) = Way::all().into_iter().partition(|way| *way == way.plain());
    // A task keeps to one way, since Tint needs another process for each set of toggles.
    let indices: Vec<_> = (0..subjects.len()).collect();
    let share = subjects.len().div_ceil(rayon::current_num_threads().div_ceil(TINT_WAYS)).max(1);
    let (done, total) = (AtomicU64::new(0), (subjects.len() * Way::all().len()) as u64);
    for ways in [plain, switched] {
        let run = |(way, share): (Way, &[usize])| {
            let (mut shaders, mut results) = (Shaders::new(launcher, progress), Vec::new());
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
        let tasks: Vec<_> =
            ways.iter().flat_map(|&way| indices.chunks(share).map(move |share| (way, share))).collect();
        for (index, result) in Vec::from_par_iter(tasks.into_par_iter().with_max_len(1).flat_map_iter(run)) {
            builds[index].extend(result.map_err(|error| errors.push(error)).ok().flatten());
        }
    }
    (builds, errors)
}

/// `None` where that way does not apply, or gives the same SPIR-V as the compiler's plain way.
fn compile(shaders: &mut Shaders, subject: &Subject, way: Way, done: &[Lowered]) -> Result<Option<Lowered>> {
    let plain = done.iter().find(|built| built.way == way.plain());
    if way != way.plain() && plain.is_none_or(|plain| !way.could_change(&plain.record.counts)) {
        return Ok(None);
    }
    let (toolchain, remedy) = (way.toolchain, way.remedy.map(|index| &REMEDIES[index]));
    let mut request = Request::new(&subject.recipe, toolchain);
    if toolchain.compiler == Compiler::Shaderc {
        let Some(glsl) = &subject.glsl else { return Ok(None) };
        (request.kernel, request.toolchain) = (glsl.clone(), toolchain);
    } else if let Some(remedy) = remedy {
        let Some(text) = (remedy.rewrite)(&subject.wgsl()?.text) else { return Ok(None) };
        request.rewritten = Some(text);
    }
    let module = shaders.module(&request).map_err(|error| match (error, remedy) {
        // The author's own text is sound, so a failure is no error of theirs.
        (Error::Input(why), Some(remedy)) => {
            Error::Unsupported(format!("remedy {} does not fit {}: {why}", remedy.name, subject.name))
        }
        (other, _) => other,
    })?;
    if plain.is_some_and(|plain| plain.module.words == module.words) {
        return Ok(None);
    }
    let record = Build {
        compiler: toolchain.to_string(),
        compiler_options: module.options.clone(),
        remedy: remedy.map(|remedy| Remedy { name: remedy.name.into(), advice: remedy.advice.into() }),
        counts: count(&module)?,
        ..Build::default()
    };
    Ok(Some(Lowered { way, module, record }))
}

fn count(module: &Module) -> Result<Counts> {
    let parsed = added::load(&module.words)?;
    let (survey, reflection) = (Survey::new(&parsed), &module.reflection);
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
