//! Gives each pipeline and render pass a row and a name.
//!
//! Pipelines that are the same in all but their handles share a row, so one that is made again for each frame has one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;

use crate::files::digest;
use crate::layer::protocol::{PassKey, PipelineDescription, ROW_LIMIT};
use crate::shader::tint;

/// Dawn starts a name with this, its device's number and a semicolon. Then come one of the prefixes and any label.
const DAWN_DEVICE: &str = "DawnDbg=";
const DAWN_PREFIXES: [&str; 3] = ["Dawn_ComputePipeline", "Dawn_RenderPipeline", "Dawn_ShaderModule"];

#[derive(Default)]
pub struct CaptureRows {
    all: Vec<CaptureRow>,
    /// By a digest of the description, and the debug name.
    pipelines: HashMap<(String, Option<String>), u32>,
    passes: HashMap<PassKey, u32>,
    /// How many pipelines have been created with each entry point.
    entries: HashMap<String, u64>,
    /// The greatest number that has had to be put after each debug name.
    suffixes: HashMap<String, u64>,
    taken: HashSet<String>,
}

enum CaptureRow {
    Pipeline(CapturedPipeline),
    Pass(CapturedPass),
}

struct CapturedPipeline {
    description: Arc<PipelineDescription>,
    /// `None` if every pipeline that it stood for has moved to another row.
    name: Option<String>,
    digest: String,
    members: u64,
}

pub struct CapturedPass {
    pub key: PassKey,
    pub pipelines: IndexSet<u32>,
}

fn label(name: &str) -> Option<String> {
    let name = name
        .strip_prefix(DAWN_DEVICE)
        .and_then(|rest| rest.split_once(';'))
        .map_or(name, |(_, rest)| rest);
    let bare = DAWN_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
    let name = bare.map_or(name, |rest| rest.strip_prefix('_').unwrap_or(rest)).trim();
    (!name.is_empty()).then(|| name.into())
}

impl CaptureRows {
    /// `None` past the limit. Until it has a debug name, it goes by a module's, or by its entry point and its order.
    pub fn create(&mut self, description: PipelineDescription) -> Option<u32> {
        let entry = description
            .stages
            .first()
            .map_or("pipeline", |stage| tint::plain_entry(&stage.entry))
            .to_owned();
        let order = *self.entries.entry(entry.clone()).and_modify(|count| *count += 1).or_insert(1);
        let PipelineDescription { device, stages, executables, uses_sets, .. } = &description;
        let digest = digest(serde_json::json!([device, stages, executables, uses_sets]).to_string());
        let label = description.label.as_deref().and_then(label);
        self.join(digest, description.into(), label.ok_or((entry, order)))
    }

    /// The row to which one of a row's pipelines moves.
    pub fn rename(&mut self, row: u32, name: &str, was_used: bool) -> Option<u32> {
        let Some(label) = label(name) else { return Some(row) };
        let CaptureRow::Pipeline(old) = self.all.get_mut(row as usize)? else { return None };
        old.members = old.members.saturating_sub(1);
        if let Some(name) = old.name.take_if(|_| old.members == 0 && !was_used) {
            self.taken.remove(&name);
        }
        let digest = old.digest.clone();
        let description = Arc::clone(&old.description);
        self.join(digest, description, Ok(label))
    }

    /// Adds a pipeline to its row. It has a debug name, or else an entry point and its order among those with the same.
    fn join(
        &mut self,
        digest: String,
        description: Arc<PipelineDescription>,
        called: Result<String, (String, u64)>,
    ) -> Option<u32> {
        let key = (digest.clone(), called.clone().ok());
        if !self.pipelines.contains_key(&key) {
            let number = self.add(CaptureRow::Pipeline(CapturedPipeline {
                description,
                name: None,
                digest,
                members: 0,
            }))?;
            self.pipelines.insert(key.clone(), number);
        }
        let number = self.pipelines[&key];
        let CaptureRow::Pipeline(row) = &mut self.all[number as usize] else { return None };
        row.members += 1;
        if row.name.is_none() {
            let (base, orders) = match called {
                Ok(label) => (label.clone(), [1, self.suffixes.get(&label).copied().unwrap_or(1)]),
                Err((entry, order)) => (entry, [order; 2]),
            };
            let spell = |order| if order == 1 { base.clone() } else { format!("{base}-{order}") };
            let order = [orders[0]]
                .into_iter()
                .chain(orders[1]..)
                .find(|&order| self.taken.insert(spell(order)))?;
            row.name = Some(spell(order));
            self.suffixes.extend((order > orders[0]).then_some((base, order)));
        }
        Some(number)
    }

    fn add(&mut self, row: CaptureRow) -> Option<u32> {
        (self.all.len() < ROW_LIMIT).then(|| {
            self.all.push(row);
            self.all.len() as u32 - 1
        })
    }

    pub fn pass(&mut self, key: PassKey, pipelines: Vec<u32>) -> Option<u32> {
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

    /// A pipeline's name and description, if it has not moved.
    pub fn get(&self, number: u32) -> Option<(&str, &PipelineDescription)> {
        let CaptureRow::Pipeline(row) = self.all.get(number as usize)? else { return None };
        Some((row.name.as_deref()?, &row.description))
    }

    /// In the order of creation.
    pub fn pipelines(&self) -> impl Iterator<Item = (u32, &str, &PipelineDescription)> {
        (0..self.all.len() as u32)
            .filter_map(|number| self.get(number).map(|(name, description)| (number, name, description)))
    }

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
        let names: Vec<_> = rows.pipelines().map(|(_, name, _)| name).collect();
        assert_eq!(names, ["main", "main-3", "blur", "blur-2", "main-6", "main-7", "dawn_entry_point"]);
    }

    #[test]
    fn a_pipeline_that_is_made_for_every_frame_takes_no_more_room() {
        let mut rows = CaptureRows::default();
        let numbers = HashSet::<_>::from_iter((0..1000).map(|_| create(&mut rows, "main", 0, Some("blur"))));
        assert_eq!((numbers.len(), rows.all.len(), rows.taken.len()), (1, 2, 1));
    }
}
