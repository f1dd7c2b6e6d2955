//! Lists an archive's pipelines, and identifies each by its content.
//!
//! Fossilize's own hashes cannot do that: they have 64 bits, differ between its versions, and are whatever the file
//! says. An object's digest here is the SHA-256 of its create info, with each reference replaced by that object's digest.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::error::{EntryError, EntryFault};
use super::{Archive, EntryReader, objects};
use crate::plan::{RecordedApplication, RecordedId, RecordedKind};
use crate::{Error, Progress, Result};

/// The most libraries in a chain in which each links the next.
pub const NESTING_LIMIT: usize = 16;

/// The SHA-256 of an object with all that it refers to.
pub type ContentDigest = [u8; 32];

/// One pipeline of an archive.
pub struct ListedPipeline {
    pub id: RecordedId,
    /// The program that created it, if the archive says.
    pub application: Option<Arc<RecordedApplication>>,
    /// Its digest, or the entry for whose sake it cannot be replayed.
    pub content: Result<ContentDigest, EntryError>,
}

impl Archive {
    /// Lists the pipelines whose hashes `is_wanted` accepts, in the file's order. This reads every entry that they
    /// refer to, on all cores.
    pub fn list(
        &self,
        is_wanted: impl Fn(RecordedId) -> bool,
        progress: &dyn Progress,
    ) -> Result<Vec<ListedPipeline>> {
        let ids = self.index.entries.keys().copied();
        let ids: Vec<RecordedId> = ids.filter(|&id| id.kind.is_pipeline() && is_wanted(id)).collect();
        let applications = ApplicationTable::read(self);
        let digests = DigestMemo::default();

        let list_one = |reader: &mut EntryReader, &id: &RecordedId| {
            if progress.cancelled() {
                return Err(Error::Interrupted);
            }
            Ok(match applications.of(id) {
                Ok(application) => {
                    ListedPipeline { id, application, content: digests.of_pipeline(reader, id) }
                }
                Err(error) => ListedPipeline { id, application: None, content: Err(error) },
            })
        };
        ids.par_iter().map_init(|| self.reader(), list_one).collect()
    }
}

/// What came of reading an application's entry.
type ReadApplication = Result<Option<Arc<RecordedApplication>>, EntryError>;

/// The programs that an archive was recorded from. There are several in an archive that was merged from others.
struct ApplicationTable {
    /// Each application by its hash, in the file's order.
    by_hash: indexmap::IndexMap<u64, ReadApplication>,
    /// The hash of the first application that is linked to each pipeline. It is empty if there is no choice.
    links: HashMap<RecordedId, u64>,
}

impl ApplicationTable {
    fn read(archive: &Archive) -> Self {
        let mut reader = archive.reader();
        let ids_of = |kind| archive.index.entries.keys().copied().filter(move |id| id.kind == kind);

        let mut by_hash = indexmap::IndexMap::new();
        for id in ids_of(RecordedKind::Application) {
            let application = reader.object(id).map(|(document, _)| objects::application(&document));
            by_hash.insert(id.hash, application.map(|application| application.map(Arc::new)));
        }

        let mut links = HashMap::new();
        if by_hash.len() > 1 {
            for id in ids_of(RecordedKind::ApplicationLink) {
                if let Ok((document, _)) = reader.object(id)
                    && let Some((object, application)) = objects::link(&document)
                    && object.kind.is_pipeline()
                {
                    links.entry(object).or_insert(application);
                }
            }
        }
        Self { by_hash, links }
    }

    /// A pipeline's application. It is unknown if the archive has none, or has several and does not say which.
    fn of(&self, pipeline: RecordedId) -> ReadApplication {
        let application = match self.by_hash.len() {
            1 => self.by_hash.values().next(),
            _ => self.links.get(&pipeline).and_then(|hash| self.by_hash.get(hash)),
        };
        application.cloned().unwrap_or(Ok(None))
    }
}

/// An object's digest, and the length of the longest chain of libraries below it.
#[derive(Clone, Copy)]
struct DigestedObject {
    digest: ContentDigest,
    nesting: usize,
}

/// The digests of the objects that something has referred to so far. All threads share them.
#[derive(Default)]
struct DigestMemo(Mutex<HashMap<RecordedId, Result<DigestedObject, EntryError>>>);

impl DigestMemo {
    fn of_pipeline(&self, reader: &mut EntryReader, id: RecordedId) -> Result<ContentDigest, EntryError> {
        match self.compute(reader, id, 0) {
            Ok(object) => Ok(object.digest),
            // Where the limit was met depends on what other threads had done, so the pipeline itself is named.
            Err(EntryError { fault: fault @ EntryFault::NestedTooDeeply(_), .. }) => {
                Err(EntryError { id, fault })
            }
            Err(error) => Err(error),
        }
    }

    /// The digest of an object that another refers to. `depth` counts the pipelines on the way to it.
    fn of(
        &self,
        reader: &mut EntryReader,
        id: RecordedId,
        depth: usize,
    ) -> Result<DigestedObject, EntryError> {
        if let Some(known) = self.0.lock().expect("no holder panics").get(&id) {
            return known.clone();
        }
        let result = self.compute(reader, id, depth);
        // Reached by a shorter way, the same library may be within the limit.
        if !matches!(result, Err(EntryError { fault: EntryFault::NestedTooDeeply(_), .. })) {
            self.0.lock().expect("no holder panics").insert(id, result.clone());
        }
        result
    }

    fn compute(
        &self,
        reader: &mut EntryReader,
        id: RecordedId,
        depth: usize,
    ) -> Result<DigestedObject, EntryError> {
        let too_deep = EntryError { id, fault: EntryFault::NestedTooDeeply(NESTING_LIMIT) };
        if id.kind == RecordedKind::Module {
            return Ok(DigestedObject { digest: Sha256::digest(reader.module(id.hash)?).into(), nesting: 0 });
        } else if id.kind.is_pipeline() && depth > NESTING_LIMIT {
            return Err(too_deep);
        }

        let (mut info, _) = reader.object(id)?;
        let mut nesting = 0;
        let mut failure = None;
        objects::visit_references(id.kind, &mut info, |other, reference| {
            if failure.is_some() {
                return;
            }
            match self.of(reader, other, depth + 1) {
                Ok(object) => {
                    *reference = BASE64_STANDARD.encode(object.digest).into();
                    if other.kind.is_pipeline() {
                        nesting = nesting.max(object.nesting + 1);
                    }
                }
                Err(error) => failure = Some(error),
            }
        });
        if let Some(error) = failure {
            return Err(error);
        } else if nesting > NESTING_LIMIT {
            return Err(too_deep);
        }

        info.sort_all_objects();
        let text = serde_json::to_vec(&info).expect("it came as JSON");
        let digest = Sha256::new().chain_update(id.kind.noun()).chain_update(text).finalize();
        Ok(DigestedObject { digest: digest.into(), nesting })
    }
}
