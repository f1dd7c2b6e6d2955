//! Gives each pipeline and render pass a row and a name.
//!
//! Pipelines that differ only in their handles share a row, so a pipeline that is created anew for each frame has
//! one row.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;

use crate::files::digest;
use crate::layer::protocol::{PassKey, PipelineDescription, ROW_LIMIT};
use crate::shader::tint;

/// Dawn starts a debug name with this, its device's number and a semicolon. One of [`DAWN_PREFIXES`] follows, and
/// then any label, as in `DawnDbg=1;Dawn_ShaderModule_blur`.
const DAWN_DEVICE: &str = "DawnDbg=";
const DAWN_PREFIXES: [&str; 3] = ["Dawn_ComputePipeline", "Dawn_RenderPipeline", "Dawn_ShaderModule"];

/// All the rows of a capture. A row's number is its index.
#[derive(Default)]
pub struct CaptureRows {
    all: Vec<CaptureRow>,
    /// The row of each pipeline, by the digest of its description and by its debug name.
    pipelines: HashMap<(String, Option<String>), u32>,
    passes: HashMap<PassKey, u32>,
    /// How many pipelines have been created with each entry point.
    entries: HashMap<String, u64>,
    names: RowNames,
}

/// Gives out the names of pipelines' rows, no two of them the same.
#[derive(Default)]
struct RowNames {
    taken: HashSet<String>,
    /// The suffix at which the last search for a free name ended, such as 3 for `blur` after `blur-3`.
    last_suffixes: HashMap<String, u64>,
}

impl RowNames {
    /// Takes the name that `source` suggests, or else a free one with a greater suffix.
    fn take(&mut self, source: NameSource) -> String {
        let (base, preferred) = match &source {
            NameSource::DebugName(name) => (name, 1),
            NameSource::EntryPoint { entry, position } => (entry, *position),
        };
        let name = with_suffix(base, preferred);
        if self.taken.insert(name.clone()) {
            return name;
        }

        // Resuming the last search keeps this fast when thousands of pipelines have one debug name.
        let mut suffix = match source {
            NameSource::DebugName(_) => self.last_suffixes.get(base).copied().unwrap_or(1),
            NameSource::EntryPoint { .. } => preferred,
        };
        while !self.taken.insert(with_suffix(base, suffix)) {
            suffix += 1;
        }
        self.last_suffixes.insert(base.clone(), suffix);
        with_suffix(base, suffix)
    }
}

enum CaptureRow {
    Pipeline(CapturedPipeline),
    Pass(CapturedPass),
}

struct CapturedPipeline {
    description: Arc<PipelineDescription>,
    /// `None` if all the row's pipelines have been renamed, and so have moved to other rows.
    name: Option<String>,
    digest: String,
    /// How many pipelines have joined the row and not left it.
    members: u64,
}

/// What a pipeline's row is to be named after.
enum NameSource {
    DebugName(String),
    /// Its entry point, and its position among the pipelines that were created with that entry point, from 1.
    EntryPoint {
        entry: String,
        position: u64,
    },
}

/// A pipeline's row, as [`CaptureRows::pipelines`] lists it.
pub struct PipelineRow<'a> {
    pub number: u32,
    pub name: &'a str,
    pub description: &'a PipelineDescription,
}

/// The row of a render pass.
pub struct CapturedPass {
    pub key: PassKey,
    /// The rows of the pipelines that have drawn in it.
    pub pipelines: IndexSet<u32>,
}

/// Strips what Dawn adds to a debug name. Returns `None` if nothing is left.
pub fn plain_debug_name(mut name: &str) -> Option<String> {
    if let Some(rest) = name.strip_prefix(DAWN_DEVICE)
        && let Some((_device, rest)) = rest.split_once(';')
    {
        name = rest;
    }
    if let Some(rest) = DAWN_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)) {
        name = rest.strip_prefix('_').unwrap_or(rest);
    }
    let name = name.trim();
    (!name.is_empty()).then(|| name.into())
}

/// A name with its suffix: `blur` for 1, and then `blur-2` and so on.
fn with_suffix(base: &str, suffix: u64) -> String {
    if suffix == 1 { base.into() } else { format!("{base}-{suffix}") }
}

impl CaptureRows {
    /// Returns the row of a new pipeline, or `None` if the rows have run out.
    ///
    /// Until the pipeline gets a debug name, it goes by the `label` that its modules give it, or else by its entry point.
    pub fn create(&mut self, description: PipelineDescription) -> Option<u32> {
        let entry = description
            .stages
            .first()
            .map_or("pipeline", |stage| tint::plain_entry(&stage.entry))
            .to_owned();
        let count = self.entries.entry(entry.clone()).or_default();
        *count += 1;
        let source = match description.label.as_deref().and_then(plain_debug_name) {
            Some(name) => NameSource::DebugName(name),
            None => NameSource::EntryPoint { entry, position: *count },
        };

        let PipelineDescription { device, stages, executables, uses_sets, .. } = &description;
        let digest = digest(serde_json::json!([device, stages, executables, uses_sets]).to_string());
        self.join(digest, description.into(), source)
    }

    /// Moves one of a row's pipelines to the row for its new debug name, and returns that row.
    ///
    /// The old row gives up its name if it has no pipelines left, unless it `was_used` and so has calls to show.
    pub fn rename(&mut self, row: u32, name: &str, was_used: bool) -> Option<u32> {
        let Some(new_name) = plain_debug_name(name) else { return Some(row) };
        let CaptureRow::Pipeline(old) = self.all.get_mut(row as usize)? else { return None };
        old.members = old.members.saturating_sub(1);
        if old.members == 0
            && !was_used
            && let Some(old_name) = old.name.take()
        {
            self.names.taken.remove(&old_name);
        }

        let digest = old.digest.clone();
        let description = Arc::clone(&old.description);
        self.join(digest, description, NameSource::DebugName(new_name))
    }

    /// Adds a pipeline to its row, and returns the row's number. It creates and names the row if that is needed.
    fn join(
        &mut self,
        digest: String,
        description: Arc<PipelineDescription>,
        source: NameSource,
    ) -> Option<u32> {
        let debug_name = match &source {
            NameSource::DebugName(name) => Some(name.clone()),
            NameSource::EntryPoint { .. } => None,
        };
        let key = (digest.clone(), debug_name);
        if !self.pipelines.contains_key(&key) {
            let row = CapturedPipeline { description, name: None, digest, members: 0 };
            let number = self.add(CaptureRow::Pipeline(row))?;
            self.pipelines.insert(key.clone(), number);
        }

        let number = self.pipelines[&key];
        let CaptureRow::Pipeline(row) = &mut self.all[number as usize] else { return None };
        row.members += 1;
        if row.name.is_none() {
            row.name = Some(self.names.take(source));
        }
        Some(number)
    }

    /// Appends a row and returns its number, unless the rows have run out.
    fn add(&mut self, row: CaptureRow) -> Option<u32> {
        if self.all.len() >= ROW_LIMIT {
            return None;
        }
        self.all.push(row);
        Some(self.all.len() as u32 - 1)
    }

    /// Returns the row of a render pass, and notes that these pipelines have drawn in it.
    pub fn add_pass(&mut self, key: PassKey, pipelines: Vec<u32>) -> Option<u32> {
        if !self.passes.contains_key(&key) {
            let number =
                self.add(CaptureRow::Pass(CapturedPass { key: key.clone(), pipelines: IndexSet::new() }))?;
            self.passes.insert(key.clone(), number);
        }
        let number = self.passes[&key];
        if let CaptureRow::Pass(pass) = &mut self.all[number as usize] {
            pass.pipelines.extend(pipelines);
        }
        Some(number)
    }

    /// The name and description of a pipeline's row, unless all its pipelines have moved to other rows.
    pub fn get(&self, number: u32) -> Option<(&str, &PipelineDescription)> {
        let CaptureRow::Pipeline(row) = self.all.get(number as usize)? else { return None };
        Some((row.name.as_deref()?, &row.description))
    }

    /// The pipelines' rows that have a name, in the order of their creation.
    pub fn pipelines(&self) -> impl Iterator<Item = PipelineRow<'_>> {
        (0..self.all.len() as u32).filter_map(|number| {
            let (name, description) = self.get(number)?;
            Some(PipelineRow { number, name, description })
        })
    }

    /// The render passes' rows, with their numbers.
    pub fn passes(&self) -> impl Iterator<Item = (u32, &CapturedPass)> {
        (0..).zip(&self.all).filter_map(|(number, row)| {
            if let CaptureRow::Pass(pass) = row { Some((number, pass)) } else { None }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layer::protocol::StageDescription;

    fn create(rows: &mut CaptureRows, entry: &str, module: u32, name: Option<&str>) -> u32 {
        let stage =
            StageDescription { entry: entry.into(), module: Some(module), ..StageDescription::default() };
        let number = rows
            .create(PipelineDescription { stages: vec![stage], ..PipelineDescription::default() })
            .unwrap();
        name.map_or(number, |name| rows.rename(number, name, false).unwrap())
    }

    #[test]
    fn names_follow_debug_names_and_else_the_order_of_creation() {
        let mut rows = CaptureRows::default();
        for (entry, module, name) in [
            ("main", 0, None),
            ("main", 0, None),
            ("main", 1, Some("Dawn_ComputePipeline")),
            ("blur", 2, Some("blur")),
            ("main", 3, Some("DawnDbg=1;Dawn_ShaderModule_blur")),
            ("main", 4, Some("main-6")),
            ("main", 5, None),
            ("dawn_entry_point_6874747073", 6, None),
        ] {
            create(&mut rows, entry, module, name);
        }
        let names: Vec<_> = rows.pipelines().map(|row| row.name).collect();
        assert_eq!(names, ["main", "main-3", "blur", "blur-2", "main-6", "main-7", "dawn_entry_point"]);
    }

    #[test]
    fn a_pipeline_that_is_made_for_every_frame_takes_no_more_room() {
        let mut rows = CaptureRows::default();
        let numbers: HashSet<_> = (0..1000).map(|_| create(&mut rows, "main", 0, Some("blur"))).collect();
        assert_eq!((numbers.len(), rows.all.len(), rows.names.taken.len()), (1, 2, 1));
    }
}
