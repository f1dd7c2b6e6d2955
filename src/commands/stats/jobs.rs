//! Compiles one job of `stats` for one target: first from source to SPIR-V modules, and then in the driver.

use std::collections::HashSet;
use std::fmt;

use super::archives::ArchivedPipeline;
use super::includes::PossibleInclude;
use super::isa::IsaWriter;
use crate::Error;
use crate::plan::{LineTable, Module, PipelineState, RecordedPipeline, SubgroupRequest};
use crate::results::Problem;
use crate::shader::{CompileRequest, CompileResult, Purpose};
use crate::worker::ShaderCompiler;
use crate::worker::pool::{InspectedRow, PoolThread};

/// One unit of work: a shader file or built-in kernel, or the files that make one pipeline together, with one compiler.
/// Or else one pipeline of an archive.
pub struct StatsJob {
    /// The files to compile. There is only one, unless they are linked.
    pub sources: Vec<StageSource>,
    /// If the sources are linked into one pipeline, the entry points to take from them, where an empty list takes all.
    /// With `None`, each entry point becomes a pipeline of its own.
    pub linked_entries: Option<Vec<String>>,
    pub subgroups: SubgroupRequest,
    /// The name of the variant, for a job that comes from a list of variants or a bench file.
    pub variant: Option<String>,
    /// The pipeline, for a job that comes from an archive. Such a job has no sources, and its hash as its variant.
    pub archived: Option<Box<ArchivedPipeline>>,
}

/// One file or built-in kernel, and how to compile it.
pub struct StageSource {
    pub request: CompileRequest,
    /// The file's path from the folder that holds all the command's paths. `None` for a built-in kernel.
    pub relative_path: Option<String>,
}

/// What came of one job on one target: the rows of each entry point, or the reasons why there are none.
#[derive(Default)]
pub struct JobResult {
    pub rows: Vec<InspectedRow>,
    pub skipped: Vec<Problem>,
    pub errors: Vec<Problem>,
    /// The job's file, if it has no entry point.
    pub possible_include: Option<PossibleInclude>,
    /// The names of the command line's constants that the shader declares.
    pub applied_constants: Vec<String>,
    /// The modules' line tables, if the modules were built with source lines.
    pub line_tables: Vec<LineTable>,
}

/// A job that has been compiled to SPIR-V, but has not been given to the driver yet.
#[derive(Default)]
pub struct BuiltJob {
    /// A module for each entry point that compiled.
    modules: Vec<Module>,
    /// The pipeline of an archive's job, and what it was read for.
    recorded: Option<(RecordedPipeline, Purpose)>,
    /// The result so far, with the problems of the other entry points.
    result: JobResult,
}

impl BuiltJob {
    /// Whether every entry point compiled.
    pub fn is_complete(&self) -> bool {
        self.result.errors.is_empty()
            && self.result.skipped.is_empty()
            && self.result.possible_include.is_none()
    }
}

impl StatsJob {
    /// Compiles the job for the thread's target. `keeps_representations` asks the driver for its internal
    /// representations too, such as the assembly.
    pub fn run(&self, thread: &mut PoolThread, keeps_representations: bool) -> JobResult {
        let built = self.build(&mut thread.shaders, Purpose::Driver);
        self.inspect(thread, built, keeps_representations)
    }

    /// Compiles the job's sources to SPIR-V, or reads its pipeline from its archive. This is the first half of
    /// [`Self::run`].
    pub fn build(&self, compiler: &mut ShaderCompiler, purpose: Purpose) -> BuiltJob {
        let Some(archived) = &self.archived else { return self.build_sources(compiler, purpose) };
        let mut built = BuiltJob::default();
        match archived.load() {
            Ok(pipeline) => built.recorded = Some((pipeline, purpose)),
            Err(error) => built.result.errors = archived.problems(None, &error),
        }
        built
    }

    fn build_sources(&self, compiler: &mut ShaderCompiler, purpose: Purpose) -> BuiltJob {
        let is_linked = self.linked_entries.is_some();
        let wanted_entries = self.linked_entries.as_deref().unwrap_or_default();
        let is_wanted = |entry: &String| wanted_entries.is_empty() || wanted_entries.contains(entry);

        let mut result = JobResult::default();
        let mut modules = Vec::new();
        let mut found_entries = HashSet::new();
        for source in &self.sources {
            let compiled = self.compile_source(source, compiler, purpose);
            result.applied_constants.extend(compiled.applied);
            if compiled.entries.is_empty() {
                result.possible_include = PossibleInclude::of(source);
            }

            // An error that concerns the whole file has no entry point.
            for (entry, module) in compiled.entries {
                if let Some(entry) = &entry {
                    if !is_wanted(entry) {
                        continue;
                    }
                    found_entries.insert(entry.clone());
                }
                // A linked pipeline fails as a whole.
                let failed_entry = if is_linked { None } else { entry.as_deref() };
                match module.map_err(Error::from) {
                    Ok(module) => modules.push(module),
                    Err(Error::Interrupted) => return BuiltJob { result, ..BuiltJob::default() },
                    Err(error @ Error::Unsupported(_)) if source.request.in_folder => {
                        result.skipped.extend(self.problems(failed_entry, None, &error));
                    }
                    Err(error) => result.errors.extend(self.problems(failed_entry, None, &error)),
                }
            }
        }

        if is_linked && result.errors.is_empty() {
            let missing_entries = wanted_entries.iter().filter(|&entry| !found_entries.contains(entry));
            let constants = self.sources[0].request.constants.keys();
            let missing_constants = constants.filter(|name| !result.applied_constants.contains(name));
            if let Some(unknown) = missing_entries.chain(missing_constants).next() {
                let error = Error::Input(format!(
                    "{self}: none of them has an entry point or constant `{unknown}`; check its spelling"
                ));
                result.errors.extend(self.problems(None, None, &error));
            }
        }
        BuiltJob { modules, recorded: None, result }
    }

    /// Compiles every entry point of one source. If the compiler itself fails, that becomes an error of the whole file.
    fn compile_source(
        &self,
        source: &StageSource,
        compiler: &mut ShaderCompiler,
        purpose: Purpose,
    ) -> CompileResult {
        let mut request = CompileRequest { purpose, ..source.request.clone() };
        if self.linked_entries.is_some() {
            // Only one of a pipeline's stages needs to declare each of its constants.
            request.shared_constants.append(&mut request.constants);
        }
        compiler.build(&request).unwrap_or_else(|error| CompileResult {
            entries: vec![(None, Err(error.into()))],
            ..CompileResult::default()
        })
    }

    /// Has the driver compile the modules, and adds their rows to the result. This is the second half of [`Self::run`].
    pub fn inspect(
        &self,
        thread: &mut PoolThread,
        mut built: BuiltJob,
        keeps_representations: bool,
    ) -> JobResult {
        if let Some(archived) = &self.archived
            && let Some((pipeline, purpose)) = &built.recorded
        {
            archived.replay(
                thread,
                pipeline,
                *purpose == Purpose::Lines,
                keeps_representations,
                &mut built.result,
            );
        }
        self.inspect_with(thread, built, |thread, stages| {
            thread.inspect(stages, self.subgroups, PipelineState::default(), keeps_representations)
        })
    }

    /// Does what [`Self::inspect`] does, but has `rows_of` give the rows for the modules of each pipeline.
    pub fn inspect_with(
        &self,
        thread: &mut PoolThread,
        built: BuiltJob,
        mut rows_of: impl FnMut(&mut PoolThread, Vec<Module>) -> crate::Result<Vec<InspectedRow>>,
    ) -> JobResult {
        let BuiltJob { modules, mut result, .. } = built;
        let target = thread.target().map(|target| target.name.clone());
        result
            .line_tables
            .extend(modules.iter().filter_map(|module| module.line_table.clone()));

        let is_linked = self.linked_entries.is_some();
        let pipelines: Vec<Vec<Module>> = if !is_linked {
            modules.into_iter().map(|module| vec![module]).collect()
        } else if result.errors.is_empty() && !modules.is_empty() {
            vec![modules]
        } else {
            Vec::new()
        };
        for stages in pipelines {
            let entry = if is_linked { None } else { Some(stages[0].entry.clone()) };
            match rows_of(thread, stages) {
                Ok(rows) => result.rows.extend(rows),
                Err(Error::Interrupted) => break,
                Err(error) => {
                    result.errors.extend(self.problems(entry.as_deref(), target.as_deref(), &error));
                }
            }
        }
        self.name_rows(&mut result, target.as_deref());
        result
    }

    /// Gives each row of a result its relative path and variant, and lists any failure to disassemble it as an error.
    pub fn name_rows(&self, result: &mut JobResult, target: Option<&str>) {
        for (row, _) in &mut result.rows {
            let source = self.sources.iter().find(|source| source.request.kernel.to_string() == row.name);
            row.relative_path = source.and_then(|source| source.relative_path.clone());
            row.variant.clone_from(&self.variant);
            if let Some(archived) = &self.archived {
                archived.name_row(row);
            }
            // The shader keeps its row, so the problem names no file. All shaders with the same cause then share one.
            if let Some(message) = &row.listing_error {
                result
                    .errors
                    .push(Problem { target: target.map(Into::into), ..Problem::new(message) });
            }
        }
    }

    /// Saves the rows' internal representations if there is an `isa_writer`, and then frees them in any case.
    pub fn flush_representations(&self, result: &mut JobResult, isa_writer: Option<&IsaWriter>) {
        if let Some(writer) = isa_writer
            && let Err(error) = writer.save(&result.rows)
        {
            let (first_row, _) = &result.rows[0];
            result.errors.extend(self.problems(None, Some(&first_row.target), &error));
        }
        for (_, representations) in &mut result.rows {
            *representations = Vec::new();
        }
    }

    /// The record's entries for an error. Each of the job's sources gets one, since none of them will have a row.
    pub fn problems(&self, entry: Option<&str>, target: Option<&str>, error: &Error) -> Vec<Problem> {
        if let Some(archived) = &self.archived {
            return archived.problems(target, error);
        }
        let problem = |source: &StageSource| Problem {
            relative_path: source.relative_path.clone(),
            entry: entry.map(Into::into),
            variant: self.variant.clone(),
            target: target.map(Into::into),
            ..Problem::of_file(&source.request.kernel, error)
        };
        self.sources.iter().map(problem).collect()
    }
}

/// Shows the job's files, as in `sky.vert + sky.frag`.
impl fmt::Display for StatsJob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(archived) = &self.archived {
            return write!(formatter, "{} {}", archived.name(), self.variant.as_deref().unwrap_or_default());
        }
        let names: Vec<String> =
            self.sources.iter().map(|source| source.request.kernel.to_string()).collect();
        formatter.write_str(&names.join(" + "))
    }
}
