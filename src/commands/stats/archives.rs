//! Makes a job of each distinct pipeline in Fossilize archives, and runs such a job.

use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;

use super::jobs::{JobResult, StatsJob};
use crate::archive::{Archive, ContentDigest, EntryCache, ListedPipeline};
use crate::plan::{RecordedApplication, RecordedId, RecordedPipeline, SubgroupRequest};
use crate::results::{ApplicationSummary, ArchiveSummary, DuplicatePipeline, Pipeline, Problem};
use crate::worker::pool::PoolThread;
use crate::{Error, Progress, Result, files};

/// An archive that a run reads.
struct ArchiveSource {
    archive: Archive,
    relative_path: String,
    /// The cache that all the run's archives share.
    cache: Arc<EntryCache>,
}

impl ArchiveSource {
    fn name(&self) -> String {
        self.archive.path().display().to_string()
    }

    /// The record's entry for a problem of the archive, or of one of its pipelines. The message leaves the pipeline's
    /// hash to the field `variant`, so that pipelines which fail alike are reported together.
    fn problem(&self, pipeline: Option<RecordedId>, why: &str) -> Problem {
        let name = self.name();
        Problem {
            relative_path: Some(self.relative_path.clone()),
            variant: pipeline.map(RecordedId::hash_text),
            ..Problem::of_file(&name, format!("{name}: {why}"))
        }
    }
}

/// A pipeline's archive, and its name there.
struct PipelineOrigin {
    source: Arc<ArchiveSource>,
    id: RecordedId,
}

/// The pipeline that a job is to replay.
pub struct ArchivedPipeline {
    /// The first place in the run that has the pipeline, which names its rows.
    origin: PipelineOrigin,
    /// The other places that have it.
    duplicates: Vec<PipelineOrigin>,
    application: Option<Arc<RecordedApplication>>,
    content: ContentDigest,
}

impl ArchivedPipeline {
    /// The archive's path, as in a row's `name`.
    pub fn name(&self) -> String {
        self.origin.source.name()
    }

    pub fn relative_path(&self) -> &str {
        &self.origin.source.relative_path
    }

    /// The SHA-256 of all that the driver is given: the pipeline with its modules, layout and render pass, and its
    /// program's names and features. It covers none of the archive's own names and hashes.
    pub fn content_hash(&self) -> String {
        let application = serde_json::to_vec(&self.application).expect("its keys are strings");
        files::digest([&self.content[..], &application].concat())
    }

    /// Reads the pipeline from its archive.
    pub fn load(&self) -> Result<RecordedPipeline> {
        let PipelineOrigin { source, id } = &self.origin;
        let loaded = source.archive.load(*id, self.application.clone(), &source.cache);
        loaded.map_err(|error| Error::Input(error.to_string()))
    }

    /// Has the thread's target compile the pipeline, and adds its rows or the reason for having none to `result`.
    pub fn replay(
        &self,
        thread: &mut PoolThread,
        pipeline: &RecordedPipeline,
        wants_lines: bool,
        keeps_representations: bool,
        result: &mut JobResult,
    ) {
        let target = thread.target().map(|target| target.name.clone());
        match thread.replay(pipeline, wants_lines, keeps_representations) {
            Ok((rows, line_tables)) => {
                result.rows = rows;
                result.line_tables = line_tables;
            }
            Err(Error::Interrupted) => {}
            // An archive has whatever its program's own GPU could do, so it is no failure if the target can do less.
            Err(error @ Error::Unsupported(_)) => result.skipped = self.problems(target.as_deref(), &error),
            Err(error) => result.errors = self.problems(target.as_deref(), &error),
        }
    }

    /// Says in a row which archives have its pipeline.
    pub fn name_row(&self, row: &mut Pipeline) {
        let describe = |PipelineOrigin { source, id }: &PipelineOrigin| DuplicatePipeline {
            relative_path: source.relative_path.clone(),
            variant: id.hash_text(),
        };
        row.name = self.name();
        row.relative_path = Some(self.relative_path().into());
        row.duplicates = self.duplicates.iter().map(describe).collect();
    }

    /// The record's entries for an error: one for each place that has the pipeline.
    pub fn problems(&self, target: Option<&str>, error: &Error) -> Vec<Problem> {
        // The message for a crash or a time limit starts with the archive's name already.
        let message = error.to_string();
        let why = message.strip_prefix(&format!("{}: ", self.name())).unwrap_or(&message);
        let problem = |PipelineOrigin { source, id }: &PipelineOrigin| Problem {
            target: target.map(Into::into),
            ..source.problem(Some(*id), why)
        };
        std::iter::once(&self.origin).chain(&self.duplicates).map(problem).collect()
    }
}

/// What makes two pipelines identical. Their programs may have different names, but not different features.
#[derive(PartialEq, Eq, Hash)]
struct PipelineIdentity {
    content: ContentDigest,
    /// The index of its features in [`ArchiveLister::feature_sets`].
    features: usize,
}

/// Collects the jobs of a run's archives.
pub struct ArchiveLister<'a> {
    /// The values of `--pipeline`, each with whether a pipeline's hash has started with it.
    wanted_hashes: Vec<(String, bool)>,
    progress: &'a dyn Progress,
    cache: Arc<EntryCache>,
    /// The index of the job for each pipeline that has been met.
    job_indices: HashMap<PipelineIdentity, usize>,
    /// Each set of recorded features that has been met. `None` stands for an unknown set.
    feature_sets: IndexSet<Option<std::collections::BTreeMap<String, bool>>>,
    /// The relative paths of the archives that have been read.
    relative_paths: HashSet<String>,
    pub summaries: Vec<ArchiveSummary>,
    /// The damage that has been found.
    pub errors: Vec<Problem>,
}

impl<'a> ArchiveLister<'a> {
    /// `wanted_hashes` has the starts of the hashes of the pipelines to take. With none, all are taken.
    pub fn new(wanted_hashes: &[String], progress: &'a dyn Progress) -> Self {
        Self {
            wanted_hashes: wanted_hashes.iter().map(|start| (start.to_ascii_lowercase(), false)).collect(),
            progress,
            cache: Arc::default(),
            job_indices: HashMap::new(),
            feature_sets: IndexSet::new(),
            relative_paths: HashSet::new(),
            summaries: Vec::new(),
            errors: Vec::new(),
        }
    }

    /// Adds a job for each of an archive's pipelines that `jobs` does not have yet.
    pub fn add(&mut self, path: &Path, relative_path: String, jobs: &mut Vec<StatsJob>) -> Result<()> {
        if !self.relative_paths.insert(relative_path.clone()) {
            return Ok(());
        }
        self.progress.advance(0, 0, &format!("reading {}", path.display()));
        let (archive, listed) = match self.read(path) {
            Ok(read) => read,
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => {
                let problem = Problem::of_file(path.display(), error);
                self.errors.push(Problem { relative_path: Some(relative_path), ..problem });
                return Ok(());
            }
        };
        let source = Arc::new(ArchiveSource { archive, relative_path, cache: Arc::clone(&self.cache) });
        if let Some(why) = describe_damage(source.archive.damaged_ranges()) {
            self.errors.push(source.problem(None, &why));
        }

        let mut summary = summarise(&source, &listed);
        for ListedPipeline { id, application, content } in listed {
            for (start, was_found) in &mut self.wanted_hashes {
                *was_found |= id.hash_text().starts_with(&*start);
            }
            let content = match content {
                Ok(content) => content,
                Err(error) => {
                    self.errors.push(source.problem(Some(id), &error.to_string()));
                    continue;
                }
            };
            let origin = PipelineOrigin { source: Arc::clone(&source), id };
            if !self.add_job(ArchivedPipeline { origin, duplicates: Vec::new(), application, content }, jobs)
            {
                summary.duplicates += 1;
            }
        }
        self.summaries.push(summary);
        Ok(())
    }

    fn read(&self, path: &Path) -> Result<(Archive, Vec<ListedPipeline>)> {
        let is_wanted = |id: RecordedId| {
            let mut starts = self.wanted_hashes.iter();
            self.wanted_hashes.is_empty() || starts.any(|(start, _)| id.hash_text().starts_with(start))
        };
        let archive = Archive::open(path)?;
        let listed = archive.list(is_wanted, self.progress)?;
        Ok((archive, listed))
    }

    /// Adds a job for a pipeline and returns true, or else tells the job of an identical pipeline about this one.
    fn add_job(&mut self, pipeline: ArchivedPipeline, jobs: &mut Vec<StatsJob>) -> bool {
        let features = pipeline.application.as_ref().map(|application| application.features.clone());
        let (features, _) = self.feature_sets.insert_full(features);
        match self.job_indices.entry(PipelineIdentity { content: pipeline.content, features }) {
            Entry::Occupied(index) => {
                let first = jobs[*index.get()].archived.as_mut().expect("only archives' jobs are indexed");
                first.duplicates.push(pipeline.origin);
                false
            }
            Entry::Vacant(vacant) => {
                vacant.insert(jobs.len());
                jobs.push(StatsJob {
                    sources: Vec::new(),
                    linked_entries: None,
                    subgroups: SubgroupRequest::default(),
                    variant: Some(pipeline.origin.id.hash_text()),
                    archived: Some(Box::new(pipeline)),
                });
                true
            }
        }
    }

    /// Refuses a value of `--pipeline` that chose nothing.
    pub fn check_wanted_hashes(&self) -> Result<()> {
        let Some((start, _)) = self.wanted_hashes.iter().find(|(_, was_found)| !was_found) else {
            return Ok(());
        };
        Err(Error::Input(format!(
            "--pipeline {start}: no archive here has a pipeline whose hash starts so; `vkarms stats` lists the hashes"
        )))
    }
}

/// An archive's summary, before its duplicates are counted.
fn summarise(source: &ArchiveSource, listed: &[ListedPipeline]) -> ArchiveSummary {
    let applications: IndexSet<&Arc<RecordedApplication>> =
        listed.iter().filter_map(|pipeline| pipeline.application.as_ref()).collect();
    let describe = |application: &Arc<RecordedApplication>| ApplicationSummary {
        name: application.name.clone(),
        engine: application.engine.clone(),
        features: application.enabled_features().map(Into::into).collect(),
    };
    ArchiveSummary {
        path: source.name(),
        relative_path: source.relative_path.clone(),
        applications: applications.into_iter().map(describe).collect(),
        pipelines: listed.len(),
        duplicates: 0,
        cut_off: source.archive.is_cut_off(),
    }
}

/// Says where an archive has bytes that belong to no entry, if it has any.
fn describe_damage(ranges: &[std::ops::Range<u64>]) -> Option<String> {
    let first = ranges.first()?;
    let bytes: u64 = ranges.iter().map(|range| range.end - range.start).sum();
    let places = match ranges.len() {
        1 => format!("from byte {} on", first.start),
        count => format!("in {count} places, the first at byte {}", first.start),
    };
    Some(format!(
        "an entry's header is damaged, so {bytes} bytes were passed over {places}, with whatever they held; \
         copy or record the archive again"
    ))
}
