//! One kernel, or the files of one pipeline, on one target: the rows of each entry point, or why there are none.

use std::collections::HashSet;

use super::includes::Include;
use super::isa::IsaWriter;
use crate::Error;
use crate::plan::{LineTable, Module, SubgroupRequest};
use crate::results::Problem;
use crate::shader::{CompileRequest, CompileResult, Purpose};
use crate::worker::ShaderCompiler;
use crate::worker::pool::{InspectedRow, PoolThread};

pub struct StatsJob {
    /// One, unless they are linked.
    pub parts: Vec<StageSource>,
    /// If they make one pipeline together: the entry points to take from them, or none to take all.
    pub linked: Option<Vec<String>>,
    pub subgroups: SubgroupRequest,
    pub variant: Option<String>,
}

/// One file or built-in kernel.
pub struct StageSource {
    pub request: CompileRequest,
    pub relative_path: Option<String>,
}

#[derive(Default)]
pub struct JobResult {
    pub rows: Vec<InspectedRow>,
    pub skipped: Vec<Problem>,
    pub errors: Vec<Problem>,
    /// Its file, if that has no entry point and may be an include.
    pub include: Option<Include>,
    /// The command line's constants that the shader declares.
    pub applied: Vec<String>,
    /// Those of its modules, if they were built with lines.
    pub traces: Vec<LineTable>,
}

impl StatsJob {
    pub fn answer(&self, station: &mut PoolThread, representations: bool) -> JobResult {
        let built = self.build(&mut station.shaders, Purpose::Driver);
        self.inspect(station, built, representations)
    }

    /// The modules that compile, and an answer that has the others.
    pub fn build(&self, shaders: &mut ShaderCompiler, purpose: Purpose) -> (Vec<Module>, JobResult) {
        let mut answer = JobResult::default();
        (self.modules(shaders, purpose, &mut answer), answer)
    }

    /// Adds the rows of what was built.
    pub fn inspect(
        &self,
        station: &mut PoolThread,
        (modules, mut answer): (Vec<Module>, JobResult),
        representations: bool,
    ) -> JobResult {
        let target = station.target().map(|target| target.name.clone());
        answer.traces.extend(modules.iter().filter_map(|module| module.trace.clone()));
        let pipelines = match &self.linked {
            None => modules.into_iter().map(|module| vec![module]).collect(),
            Some(_) if answer.errors.is_empty() && !modules.is_empty() => vec![modules],
            Some(_) => Vec::new(),
        };
        for modules in pipelines {
            let entry = Some(modules[0].entry.clone()).filter(|_| self.linked.is_none());
            match station.inspect(modules, self.subgroups, Default::default(), representations) {
                Ok(rows) => answer.rows.extend(rows),
                Err(Error::Interrupted) => break,
                Err(error) => answer.errors.extend(self.omissions(entry, target.as_deref(), &error)),
            }
        }
        for (row, _) in &mut answer.rows {
            let part = self.parts.iter().find(|part| part.request.kernel.to_string() == row.name);
            (row.relative_path, row.variant) =
                (part.and_then(|part| part.relative_path.clone()), self.variant.clone());
        }
        answer
    }

    /// Writes an answer's representations into `isa`, if that is given, and lets go of them.
    pub fn save(&self, answer: &mut JobResult, isa: Option<&IsaWriter>) {
        if let Some(Err(error)) = isa.map(|isa| isa.save(&answer.rows)) {
            answer
                .errors
                .extend(self.omissions(None, Some(&answer.rows[0].0.target), &error));
        }
        answer.rows.iter_mut().for_each(|(_, texts)| *texts = Vec::new());
    }

    fn modules(&self, shaders: &mut ShaderCompiler, purpose: Purpose, answer: &mut JobResult) -> Vec<Module> {
        let wanted = self.linked.as_deref().unwrap_or_default();
        let mut modules = Vec::new();
        let mut found = HashSet::new();
        for part in &self.parts {
            let mut request = CompileRequest { purpose, ..part.request.clone() };
            if self.linked.is_some() {
                // A pipeline's constants need only be declared by one of its stages.
                request.shared_constants.append(&mut request.constants);
            }
            let built = shaders.build(&request);
            let built = built.unwrap_or_else(|error| CompileResult {
                entries: vec![(None, Err(error.into()))],
                applied: Vec::new(),
            });
            answer.applied.extend(built.applied);
            if built.entries.is_empty() {
                answer.include = Include::of(part);
            }
            for (entry, module) in built.entries {
                if !wanted.is_empty() && entry.as_ref().is_some_and(|entry| !wanted.contains(entry)) {
                    continue;
                }
                found.insert(entry.clone());
                let entry = entry.filter(|_| self.linked.is_none());
                match module.map_err(Error::from) {
                    Ok(module) => modules.push(module),
                    Err(Error::Interrupted) => return Vec::new(),
                    Err(error @ Error::Unsupported(_)) if request.in_folder => {
                        answer.skipped.extend(self.omissions(entry, None, &error));
                    }
                    Err(error) => answer.errors.extend(self.omissions(entry, None, &error)),
                }
            }
        }
        if self.linked.is_some() && answer.errors.is_empty() {
            let entries = wanted.iter().filter(|&entry| !found.contains(&Some(entry.clone())));
            let constants = self.parts[0]
                .request
                .constants
                .keys()
                .filter(|key| !answer.applied.contains(key));
            if let Some(unknown) = entries.chain(constants).next() {
                let error =
                    Error::Input(format!("{self}: none of them has an entry point or constant `{unknown}`"));
                answer.errors.extend(self.omissions(None, None, &error));
            }
        }
        modules
    }

    /// One for each part, since none of them has a row.
    fn omissions(&self, entry: Option<String>, target: Option<&str>, error: &Error) -> Vec<Problem> {
        let omission = |part: &StageSource| Problem {
            relative_path: part.relative_path.clone(),
            entry: entry.clone(),
            variant: self.variant.clone(),
            target: target.map(Into::into),
            ..Problem::of_file(&part.request.kernel, error)
        };
        self.parts.iter().map(omission).collect()
    }
}

impl std::fmt::Display for StatsJob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(
            &self
                .parts
                .iter()
                .map(|part| part.request.kernel.to_string())
                .collect::<Vec<_>>()
                .join(" + "),
        )
    }
}
