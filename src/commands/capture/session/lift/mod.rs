//! `--lift`: decides which calls are wanted, writes each as a bench file, and reports what became of it.
//!
//! A lift takes three requests from the layer. When a pipeline is created, [`Lifter::assign_row`] says which of its
//! calls are wanted. When such a call is recorded, [`Lifter::plan`] says what to copy. Once it has run,
//! [`Lifter::receive`] gets the copied bytes and writes the files.

mod buffers;
mod choice;
mod draw;
mod file;
mod folder;
mod images;
mod layout;
mod members;
mod outcome;
mod pass;
mod planner;
mod push;
mod refusal;
mod samplers;
mod samples;
mod shaders;
mod source;
mod source_check;
mod source_files;
mod wanted;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use self::choice::{DISPATCH_SIZES, DRAW_SIZES, FIRST_DRAWS, HeldCalls};
use self::file::{FinishedCall, LiftedFiles};
use self::layout::LiftLayout;
use self::refusal::LiftRefusal;
use self::shaders::LiftedStages;
use self::wanted::{WantedCalls, WhichCall};
use super::modules::is_compute;
use super::observations::Observations;
use super::save;
use super::writing::FileNames;
use crate::layer::lifting::{CallDescription, CopyPlan, LiftOrder, LiftRequest};
use crate::layer::protocol::RowAssignment;
use crate::results::Lifted;
use crate::saving::OutputFolder;
use crate::worker::Launcher;
use crate::{Result, paths};

/// Lifts the wanted calls of one capture.
pub struct Lifter {
    wanted: WantedCalls,
    /// The folder in which each lift gets a subfolder.
    folder: PathBuf,
    /// The most bytes of data to write in all.
    limit: u64,
    /// The bytes of data that have been written.
    written: u64,
    held: HeldCalls,
    /// The outcome of each wanted call whose data has arrived, by row.
    done: BTreeMap<(u32, WhichCall), Lifted>,
    /// The entries of `done` whose files could not be written.
    unwritten: BTreeSet<(u32, WhichCall)>,
    /// The last reason why a call got no copies or was not held, by row.
    refusals: HashMap<u32, LiftRefusal>,
    folder_names: FileNames,
    /// Starts the worker that compiles the source which a module holds.
    launcher: Launcher,
}

impl Lifter {
    /// `wanted` holds the values of `--lift`, and `limit` is in bytes.
    pub fn new(wanted: &[String], folder: PathBuf, limit: u64, launcher: Launcher) -> Result<Self> {
        // `--save` writes into the same folder, so no lift may take its names.
        let mut folder_names = FileNames::default();
        folder_names.take(save::MODULES);
        folder_names.take(save::LIST);
        Ok(Self {
            wanted: WantedCalls::parse(wanted)?,
            folder,
            limit,
            written: 0,
            held: HeldCalls::new(limit),
            done: BTreeMap::new(),
            unwritten: BTreeSet::new(),
            refusals: HashMap::new(),
            folder_names,
            launcher,
        })
    }

    /// The most bytes to lift, or `None` if nothing is to be lifted.
    pub fn limit(&self) -> Option<u64> {
        (!self.wanted.is_empty()).then_some(self.limit)
    }

    /// Tells the layer which calls of a row are wanted, and what their shaders use.
    pub fn assign_row(&mut self, observed: &Observations, number: u32) -> RowAssignment {
        RowAssignment { number, lift: self.order(observed, number) }
    }

    fn order(&mut self, observed: &Observations, row: u32) -> Option<LiftOrder> {
        let (name, description) = observed.rows.get(row)?;
        let mut order = LiftOrder::default();
        for which in self.wanted.of(name) {
            match which {
                WhichCall::Numbered(call) => order.wanted.push(call),
                WhichCall::Costliest if is_compute(description) => {
                    order.wanted.push(1);
                    order.sizes = DISPATCH_SIZES;
                }
                WhichCall::Costliest => {
                    order.wanted.extend(1..=FIRST_DRAWS);
                    order.sizes = DRAW_SIZES;
                }
            }
        }
        if order.wanted.is_empty() {
            return None;
        }

        let stages = self.unless_refused(row, LiftedStages::of_row(observed, row))?;
        Some(LiftOrder { bindings: stages.bindings(), uses_addresses: stages.use_addresses(), ..order })
    }

    /// Returns the value of a step for a row's call, or keeps the reason for its failure until the end.
    fn unless_refused<T>(&mut self, row: u32, step: Result<T, LiftRefusal>) -> Option<T> {
        step.map_err(|refusal| self.refusals.insert(row, refusal)).ok()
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
            LiftRequest::Copied { description, call: number } => {
                let (name, _) = observed.rows.get(description.row)?;
                self.receive(
                    observed,
                    FinishedCall { name, number, description: &description, copied: bytes },
                );
            }
        }
        None
    }

    /// Tells the layer what to copy around a call, if it can be lifted.
    fn plan(&mut self, observed: &Observations, call: &CallDescription) -> Option<CopyPlan> {
        let (_, layout) = self.unless_refused(call.row, self.lay_out(observed, call))?;
        Some(layout.planner.copies)
    }

    /// Reflects a call's shaders and works out its bench file's layout, whose data must fit within the limit.
    fn lay_out<'a>(
        &self,
        observed: &'a Observations,
        call: &CallDescription,
    ) -> Result<(LiftedStages<'a>, LiftLayout), LiftRefusal> {
        let stages = LiftedStages::of_row(observed, call.row)?;
        let (_, pipeline) = observed.rows.get(call.row).ok_or(LiftRefusal::Renamed)?;
        let layout = LiftLayout::new(&observed.devices[pipeline.device as usize], &stages, call)?;
        let bytes = layout.planner.copies.bytes;
        if self.written + bytes > self.limit {
            return Err(LiftRefusal::OverLimit { bytes, limit: self.limit });
        }
        Ok((stages, layout))
    }

    /// Writes a call that is wanted by its number, and holds one that may be the costliest.
    fn receive(&mut self, observed: &Observations, call: FinishedCall) {
        let row = call.description.row;
        let wanted = self.wanted.of(call.name);
        if wanted.contains(&WhichCall::Costliest) {
            let held = self.hold(observed, call);
            self.unless_refused(row, held);
        }
        let which = WhichCall::Numbered(call.number);
        if wanted.contains(&which) && !self.done.contains_key(&(row, which)) {
            self.lift(observed, call, which);
        }
    }

    fn hold(&mut self, observed: &Observations, call: FinishedCall) -> Result<(), LiftRefusal> {
        let (stages, layout) = self.lay_out(observed, call.description)?;
        let changed = LiftedFiles::new(call, &stages, &layout)?.changed;
        self.held.offer(call.number, call.description, changed, call.copied)
    }

    /// Writes a call's bench file, and notes the outcome.
    fn lift(&mut self, observed: &Observations, call: FinishedCall, which: WhichCall) {
        let key = (call.description.row, which);
        let outcome = self.write(observed, call, which).unwrap_or_else(|refusal| {
            if matches!(refusal, LiftRefusal::Unwritable(_)) {
                self.unwritten.insert(key);
            }
            Lifted { reason: Some(refusal.to_string()), ..Lifted::default() }
        });
        self.done
            .insert(key, Lifted { name: call.name.into(), call: call.number, ..outcome });
    }

    /// Writes a lift's files. Returns the path of its bench file, the command that times it, and its notices.
    fn write(
        &mut self,
        observed: &Observations,
        call: FinishedCall,
        which: WhichCall,
    ) -> Result<Lifted, LiftRefusal> {
        let (stages, layout) = self.lay_out(observed, call.description)?;
        let mut bench = LiftedFiles::new(call, &stages, &layout)?;
        bench.add_source_arm(&stages, &self.launcher);
        let files = bench.files();
        let folder = self.free_folder(call, which, &files);
        let path = folder::write(folder, &files).map_err(LiftRefusal::Unwritable)?;
        self.written += layout.planner.copies.bytes;
        Ok(Lifted {
            command: Some(format!("vkarms bench {}{}", paths::as_quoted_argument(&path), bench.flags)),
            path: Some(path.display().to_string()),
            notices: bench.notices,
            ..Lifted::default()
        })
    }

    /// Finds a folder for a lift that holds nothing that the user has worked on.
    ///
    /// The folder of a pipeline's costliest call, or else of its first wanted one, has the pipeline's name. Others are
    /// named like `blur.call20`.
    fn free_folder(&mut self, call: FinishedCall, which: WhichCall, files: &[(&str, &[u8])]) -> OutputFolder {
        let FinishedCall { name, number, .. } = call;
        let name = if self.wanted.of(name).first() == Some(&which) {
            name.into()
        } else {
            format!("{name}.call{number}")
        };
        loop {
            let path = self.folder.join(self.folder_names.take(&name));
            if let Some(folder) = folder::open_if_free(&path, files) {
                return folder;
            }
        }
    }
}
