//! Gathers one pipeline with all that it refers to.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::error::{EntryError, EntryFault};
use super::{Archive, EntryReader, objects};
use crate::files::{self, MIB};
use crate::plan::{RecordedApplication, RecordedId, RecordedKind, RecordedModule, RecordedPipeline};
use crate::recent::SizedCache;

/// The most SPIR-V in one pipeline and its libraries.
const CODE_LIMIT: u64 = 256 * MIB;
/// The most JSON in one pipeline and all that it refers to.
const STATE_LIMIT: u64 = 16 * MIB;
/// About how many times its length JSON takes in memory, once it is parsed.
const PARSED_JSON_GROWTH: usize = 12;

/// An entry that has been read.
#[derive(Clone)]
enum LoadedEntry {
    Module(RecordedModule),
    Object { info: Arc<Value>, references: Arc<[RecordedId]>, text_length: usize },
}

/// The modules, layouts and so on that were read lately, from any archive. Most serve several pipelines.
#[derive(Default)]
pub struct EntryCache(Mutex<SizedCache<(PathBuf, RecordedId), LoadedEntry>>);

impl EntryCache {
    fn get_or_read(&self, reader: &mut EntryReader, id: RecordedId) -> Result<LoadedEntry, EntryError> {
        let key = (reader.archive.path.clone(), id);
        if let Some(entry) = self.0.lock().expect("no holder panics").get(&key) {
            return Ok(entry.clone());
        }
        let entry = read_entry(reader, id)?;
        let bytes = match &entry {
            LoadedEntry::Module(module) => module.length,
            LoadedEntry::Object { text_length, .. } => text_length * PARSED_JSON_GROWTH,
        };
        self.0.lock().expect("no holder panics").insert(key, entry.clone(), bytes);
        Ok(entry)
    }
}

fn read_entry(reader: &mut EntryReader, id: RecordedId) -> Result<LoadedEntry, EntryError> {
    if id.kind == RecordedKind::Module {
        let code = reader.module(id.hash)?;
        let digest = files::digest(&code);
        return Ok(LoadedEntry::Module(RecordedModule {
            hash: id.hash,
            digest,
            length: code.len(),
            code: code.into(),
        }));
    }
    let (mut info, text_length) = reader.object(id)?;
    let mut references = Vec::new();
    objects::visit_references(id.kind, &mut info, |other, _| references.push(other));
    Ok(LoadedEntry::Object { info: Arc::new(info), references: references.into(), text_length })
}

/// What is left to do for a pipeline.
enum LoadingStep {
    Read(RecordedId),
    /// All that this object refers to has been added.
    Add(RecordedId, Arc<Value>),
}

impl Archive {
    /// Reads a pipeline that [`Self::list`] gave.
    pub fn load(
        &self,
        id: RecordedId,
        application: Option<Arc<RecordedApplication>>,
        cache: &EntryCache,
    ) -> Result<RecordedPipeline, EntryError> {
        let archive = self.path.display().to_string();
        let mut pipeline =
            RecordedPipeline { archive, application, objects: Vec::new(), modules: Vec::new() };
        let mut reader = self.reader();
        let mut seen = HashSet::new();
        let mut code_bytes = 0;
        let mut state_bytes = 0;

        let mut steps = vec![LoadingStep::Read(id)];
        while let Some(step) = steps.pop() {
            let next = match step {
                LoadingStep::Read(next) if seen.insert(next) => next,
                LoadingStep::Read(_) => continue,
                LoadingStep::Add(object, info) => {
                    pipeline.objects.push((object, info));
                    continue;
                }
            };
            // The pipeline's own entry is needed only once, so it would crowd the others out of the cache.
            let entry =
                if next == id { read_entry(&mut reader, id) } else { cache.get_or_read(&mut reader, next) };
            match entry? {
                LoadedEntry::Module(module) => {
                    code_bytes += module.length as u64;
                    pipeline.modules.push(module);
                }
                LoadedEntry::Object { info, references, text_length } => {
                    state_bytes += text_length as u64;
                    steps.push(LoadingStep::Add(next, info));
                    steps.extend(references.iter().rev().copied().map(LoadingStep::Read));
                }
            }

            for (what, bytes, limit) in
                [("SPIR-V", code_bytes, CODE_LIMIT), ("state", state_bytes, STATE_LIMIT)]
            {
                if bytes > limit {
                    return Err(EntryError { id, fault: EntryFault::NeedsTooMuch { what, limit } });
                }
            }
        }
        Ok(pipeline)
    }
}
