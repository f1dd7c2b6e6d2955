//! Gathers one pipeline with all that it refers to.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::error::{EntryError, EntryFault};
use super::{Archive, EntryReader, PipelineContent, create_info, objects};
use crate::files::{self, MIB};
use crate::plan::{
    RecordedApplication, RecordedId, RecordedKind, RecordedModule, RecordedObject, RecordedPipeline,
};
use crate::recent::SizedCache;

/// The most SPIR-V in one pipeline and its libraries.
const CODE_LIMIT: u64 = 256 * MIB;
/// The most JSON in one pipeline and all that it refers to.
const STATE_LIMIT: u64 = 16 * MIB;

/// An entry that has been read.
#[derive(Clone)]
enum LoadedEntry {
    Module(RecordedModule),
    /// An object, and those that it names.
    Object(RecordedObject, Arc<[RecordedId]>),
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
            LoadedEntry::Object(object, _) => object.length,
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
    let object = read_object(reader, id)?;
    let mut references = Vec::new();
    objects::visit_references(id.kind, &mut create_info(id, &object.json)?, |other, _| {
        references.push(other);
    });
    Ok(LoadedEntry::Object(object, references.into()))
}

fn read_object(reader: &mut EntryReader, id: RecordedId) -> Result<RecordedObject, EntryError> {
    let json = reader.json(id)?;
    Ok(RecordedObject { id, length: json.len(), json: json.into() })
}

/// What is left to do for a pipeline.
enum LoadingStep {
    Read(RecordedId),
    /// All that this object refers to has been added.
    Add(RecordedObject),
}

impl Archive {
    /// Reads a pipeline that [`Self::list`] gave.
    pub fn load(
        &self,
        id: RecordedId,
        content: &PipelineContent,
        application: Option<Arc<RecordedApplication>>,
        cache: &EntryCache,
    ) -> Result<RecordedPipeline, EntryError> {
        let archive = self.path.display().to_string();
        let mut pipeline =
            RecordedPipeline { archive, application, objects: Vec::new(), modules: Vec::new() };
        let mut reader = self.reader();
        let own = read_object(&mut reader, id)?;
        let mut seen = HashSet::from([id]);
        let mut code_bytes = 0;
        let mut state_bytes = own.length as u64;

        let mut steps = vec![LoadingStep::Add(own)];
        steps.extend(content.references.iter().rev().copied().map(LoadingStep::Read));
        while let Some(step) = steps.pop() {
            let next = match step {
                LoadingStep::Read(next) if seen.insert(next) => next,
                LoadingStep::Read(_) => continue,
                LoadingStep::Add(object) => {
                    pipeline.objects.push(object);
                    continue;
                }
            };
            match cache.get_or_read(&mut reader, next)? {
                LoadedEntry::Module(module) => {
                    code_bytes += module.length as u64;
                    pipeline.modules.push(module);
                }
                LoadedEntry::Object(object, references) => {
                    state_bytes += object.length as u64;
                    steps.push(LoadingStep::Add(object));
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
