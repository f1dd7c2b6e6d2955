//! `--lift`: decides which dispatches are wanted, writes each as a bench file, and reports what became of it.
//!
//! A lift takes three requests from the layer. When a pipeline is created, [`Lifter::assign_row`] says which of its
//! calls are wanted. When such a call is recorded, [`Lifter::plan`] says what to copy. Once it has run,
//! [`Lifter::lift`] gets the copied bytes and writes the files.

mod buffers;
mod file;
mod folder;
mod images;
mod layout;
mod members;
mod planner;
mod push;
mod refusal;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use spirv::Capability;

use self::layout::LiftLayout;
use self::refusal::LiftRefusal;
use super::counters::count;
use super::modules::{CapturedShader, stage_of};
use super::observations::Observations;
use super::rows::PipelineRow;
use super::save;
use super::writing::FileNames;

use crate::layer::lifting::{CallDescription, CopyPlan, LiftOrder, LiftRequest};
use crate::layer::protocol::{Counter, PipelineDescription, RowAssignment};
use crate::plan::Stage;
use crate::results::{Capture, Lifted, Problem};
use crate::saving::OutputFolder;
use crate::words::listed;
use crate::{Error, Result, paths};

/// The name that stands for every compute pipeline.
const ALL: &str = "all";

/// One value of `--lift`.
struct WantedCall {
    /// The name of a pipeline, or [`ALL`].
    name: String,
    /// The number of the call, from 1.
    call: u64,
}

impl WantedCall {
    /// Parses `NAME` or `NAME#CALL`.
    fn parse(text: &str) -> Result<Self> {
        let numbered = text
            .rsplit_once('#')
            .filter(|(_, call)| call.trim().chars().all(|c| c.is_ascii_digit()));
        let (name, call) = numbered.unwrap_or((text, "1"));
        match call.trim().parse() {
            Ok(call @ 1..) if !name.trim().is_empty() => Ok(Self { name: name.trim().into(), call }),
            _ => Err(Error::Input(format!(
                "--lift `{text}`: write it as NAME, NAME#CALL with calls counted from 1, or {ALL}"
            ))),
        }
    }
}

/// Lifts the wanted dispatches of one capture.
pub struct Lifter {
    wanted: Vec<WantedCall>,
    /// The folder in which each lift gets a subfolder.
    folder: PathBuf,
    /// The most bytes of data to write in all.
    limit: u64,
    /// The bytes of data that have been written.
    written: u64,
    /// The outcome of each dispatch whose data has arrived, by row and call.
    done: BTreeMap<(u32, u64), Lifted>,
    /// The entries of `done` whose files could not be written.
    unwritten: BTreeSet<(u32, u64)>,
    /// The last reason why a dispatch got no copies, by row.
    refusals: HashMap<u32, LiftRefusal>,
    folder_names: FileNames,
}

fn is_compute(description: &PipelineDescription) -> bool {
    description.stages.first().and_then(stage_of) == Some(Stage::Compute)
}

impl Lifter {
    /// `wanted` holds the values of `--lift`, and `limit` is in bytes.
    pub fn new(wanted: &[String], folder: PathBuf, limit: u64) -> Result<Self> {
        // `--save` writes into the same folder, so no lift may take its names.
        let mut folder_names = FileNames::default();
        folder_names.take(save::MODULES);
        folder_names.take(save::LIST);
        Ok(Self {
            wanted: wanted.iter().map(|text| WantedCall::parse(text)).collect::<Result<_>>()?,
            folder,
            limit,
            written: 0,
            done: BTreeMap::new(),
            unwritten: BTreeSet::new(),
            refusals: HashMap::new(),
            folder_names,
        })
    }

    /// The most bytes to lift, or `None` if nothing is to be lifted.
    pub fn limit(&self) -> Option<u64> {
        (!self.wanted.is_empty()).then_some(self.limit)
    }

    /// The numbers of the wanted calls of the pipeline that has this name.
    fn wanted_calls(&self, name: &str) -> BTreeSet<u64> {
        let matching = self.wanted.iter().filter(|wanted| wanted.name == name || wanted.name == ALL);
        matching.map(|wanted| wanted.call).collect()
    }

    /// Tells the layer which calls of a row are wanted, and what their shader uses.
    pub fn assign_row(&mut self, observed: &Observations, number: u32) -> RowAssignment {
        let nothing_wanted = RowAssignment { number, ..RowAssignment::default() };
        let wanted: Vec<u64> = match observed.rows.get(number) {
            Some((name, description)) if is_compute(description) => {
                self.wanted_calls(name).into_iter().collect()
            }
            _ => Vec::new(),
        };
        if wanted.is_empty() {
            return nothing_wanted;
        }

        let reflection = match compute_shader(observed, number) {
            Ok(shader) => shader.module.reflection,
            Err(refusal) => {
                self.refusals.insert(number, refusal);
                return nothing_wanted;
            }
        };
        let bindings = reflection
            .used_descriptors()
            .iter()
            .map(|descriptor| [descriptor.set, descriptor.binding])
            .collect();
        let uses_addresses = reflection.capabilities.contains(&Capability::PhysicalStorageBufferAddresses);
        RowAssignment { number, lift: Some(LiftOrder { wanted, sizes: 0, bindings, uses_addresses }) }
    }

    /// Handles one of the layer's requests. Only a request for a plan has a reply.
    pub fn answer(
        &mut self,
        observed: &Observations,
        request: LiftRequest,
        bytes: &[u8],
    ) -> Option<CopyPlan> {
        match request {
            LiftRequest::Plan(description) => return self.plan(observed, &description),
            LiftRequest::Refusal { row, reason } => _ = self.refusals.insert(row, LiftRefusal::Layer(reason)),
            LiftRequest::Copied { description, call } => self.lift(observed, &description, call, bytes),
        }
        None
    }

    /// Tells the layer what to copy around a dispatch. If the dispatch cannot be lifted, the reason is kept for the
    /// end.
    pub fn plan(&mut self, observed: &Observations, dispatch: &CallDescription) -> Option<CopyPlan> {
        match self.lay_out(observed, dispatch) {
            Ok((_, layout)) => Some(layout.planner.copies),
            Err(refusal) => {
                self.refusals.insert(dispatch.row, refusal);
                None
            }
        }
    }

    /// Reflects a dispatch's shader and works out its bench file's layout, whose data must fit within the limit.
    fn lay_out(
        &self,
        observed: &Observations,
        dispatch: &CallDescription,
    ) -> Result<(CapturedShader, LiftLayout), LiftRefusal> {
        let shader = compute_shader(observed, dispatch.row)?;
        let layout = LiftLayout::new(&shader, dispatch)?;
        let bytes = layout.planner.copies.bytes;
        if self.written + bytes > self.limit {
            return Err(LiftRefusal::OverLimit { bytes, limit: self.limit });
        }
        Ok((shader, layout))
    }

    /// Writes the bench file of a dispatch that ran as this call of its row. `copied` holds the bytes of its
    /// copies.
    pub fn lift(&mut self, observed: &Observations, dispatch: &CallDescription, call: u64, copied: &[u8]) {
        let Some((name, description)) = observed.rows.get(dispatch.row) else { return };
        let stage = &description.stages[0];
        let mut flags = String::new();
        if !stage.is_robust {
            flags += " --no-robust";
        }

        if dispatch.on_compute_queue {
            flags += " --queue compute";
        }

        let origin = file::LiftOrigin { name, call, stage, flags: &flags };
        let mut lifted = Lifted { name: name.into(), call, ..Lifted::default() };
        match self.write(observed, dispatch, &origin, copied) {
            Ok((path, notices)) => {
                lifted.command =
                    Some(format!("vkarms bench {}{flags}", paths::as_quoted_argument(path.as_ref())));
                lifted.path = Some(path);
                lifted.notices = notices;
            }
            Err(refusal) => {
                if matches!(refusal, LiftRefusal::Unwritable(_)) {
                    self.unwritten.insert((dispatch.row, call));
                }
                lifted.reason = Some(refusal.to_string());
            }
        }
        self.done.insert((dispatch.row, call), lifted);
    }

    /// Writes a lift's files. Returns the path of its bench file, and the notices about it.
    fn write(
        &mut self,
        observed: &Observations,
        dispatch: &CallDescription,
        origin: &file::LiftOrigin,
        copied: &[u8],
    ) -> Result<(String, Vec<String>), LiftRefusal> {
        let (shader, layout) = self.lay_out(observed, dispatch)?;
        let bench = file::LiftedFiles::new(origin, &shader, dispatch, &layout, copied)?;
        let files = bench.files();
        let folder = self.free_folder(origin.name, origin.call, &files);
        let path = folder::write(folder, &files).map_err(LiftRefusal::Unwritable)?;
        self.written += layout.planner.copies.bytes;
        Ok((path.display().to_string(), bench.notices))
    }

    /// Finds a folder for a lift that holds nothing that the user has worked on.
    ///
    /// The folder of a pipeline's first wanted call has the pipeline's name. Later ones are named like
    /// `blur.call20`.
    fn free_folder(&mut self, name: &str, call: u64, files: &[(&str, &[u8])]) -> OutputFolder {
        let name = if self.wanted_calls(name).first() == Some(&call) {
            name.into()
        } else {
            format!("{name}.call{call}")
        };
        loop {
            let path = self.folder.join(self.folder_names.take(&name));
            if let Some(folder) = folder::open_if_free(&path, files) {
                return folder;
            }
        }
    }

    /// Lists every wanted dispatch in the record, with the reason for each that was not lifted.
    ///
    /// A dispatch that was not lifted is an error if it was asked for by name, or if writing its files failed.
    pub fn finish(mut self, record: &mut Capture, observed: &Observations, counters: &[u64]) {
        for PipelineRow { number, name, description } in observed.rows.pipelines() {
            if !is_compute(description) {
                continue;
            }
            for call in self.wanted_calls(name) {
                let is_named = self.wanted.iter().any(|wanted| wanted.name == name && wanted.call == call);
                if !is_named && count(counters, number, Counter::Calls) < call {
                    continue;
                }

                let lifted = self.done.remove(&(number, call)).unwrap_or_else(|| {
                    let reason = self.why_no_data_arrived(counters, number, call);
                    Lifted { name: name.into(), call, reason: Some(reason), ..Lifted::default() }
                });
                if let Some(reason) = &lifted.reason
                    && (is_named || self.unwritten.contains(&(number, call)))
                {
                    record
                        .errors
                        .push(Problem::new(format!("--lift {name}#{call}: not lifted, since {reason}")));
                }
                record.lifted.push(lifted);
            }
        }

        // List the lifts in the order of the table of pipelines.
        let names = record.pipelines.iter().map(|pipeline| pipeline.row.name.clone());
        let positions: HashMap<String, usize> = names.zip(0..).collect();
        record.lifted.sort_by_key(|lifted| positions.get(&lifted.name));
        self.report_unknown_names(record);
    }

    /// Explains why the layer sent no data for a wanted call. The text completes "not lifted, since …".
    fn why_no_data_arrived(&self, counters: &[u64], row: u32, call: u64) -> String {
        let submitted = count(counters, row, Counter::Calls);
        if submitted == 0 {
            "it was never dispatched".into()
        } else if submitted < call {
            format!("its last call was number {submitted}")
        } else if let Some(refusal) = self.refusals.get(&row) {
            refusal.to_string()
        } else if count(counters, row, Counter::Timed) < call {
            "the program ended before it was seen to finish".into()
        } else {
            "it was recorded before anything showed that it would be that call; try an earlier one".into()
        }
    }

    /// Adds an error for each value of `--lift` that names no compute pipeline.
    fn report_unknown_names(&self, record: &mut Capture) {
        let compute = record
            .pipelines
            .iter()
            .filter(|pipeline| pipeline.row.stage == Stage::Compute.name());
        let names = listed(compute.map(|pipeline| &pipeline.row.name));
        let hint = if names.is_empty() {
            "the program has none".into()
        } else {
            format!("the program's are {names}")
        };
        for WantedCall { name, .. } in &self.wanted {
            if name != ALL && record.lifted.iter().all(|lifted| lifted.name != *name) {
                let message = format!("--lift {name}: no compute pipeline has that name; {hint}");
                record.envelope.errors.push(Problem::new(message));
            }
        }
    }
}

/// Reflects the shader of a compute pipeline's row.
fn compute_shader(observed: &Observations, row: u32) -> Result<CapturedShader, LiftRefusal> {
    let (name, description) = observed.rows.get(row).ok_or(LiftRefusal::Renamed)?;
    if !description.uses_sets {
        return Err(LiftRefusal::NoDescriptorSets);
    }
    observed
        .modules
        .shader(name, &description.stages[0])
        .map_err(LiftRefusal::Shader)
}
