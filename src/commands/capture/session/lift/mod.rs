//! Which dispatches are to be lifted, and what became of each.

mod buffers;
mod file;
mod folder;
mod images;
mod layout;
mod members;
mod push;
mod room;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use spirv::Capability;

use self::layout::LiftLayout;
use self::room::LiftRefusal;
use super::modules::{CapturedShader, stage_of};
use super::save;
use super::seen::Observations;
use super::tallies::count;
use super::writing::FileNames;
use crate::files::MIB;
use crate::layer::protocol::{CopyPlan, Counter, DispatchDescription, PipelineDescription, RowAssignment};
use crate::plan::Stage;
use crate::results::{Capture, Lifted, Problem};
use crate::saving::OutputFolder;
use crate::words::listed;
use crate::{Error, Result, paths};

/// The name that stands for every compute pipeline.
const ALL: &str = "all";

pub struct Lifter {
    /// Each name, with a call from 1.
    wishes: Vec<(String, u64)>,
    folder: PathBuf,
    /// The most bytes to write, and those written.
    limit: u64,
    written: u64,
    /// By row and call.
    done: BTreeMap<(u32, u64), Lifted>,
    /// Those of them whose files could not be written.
    unwritten: BTreeSet<(u32, u64)>,
    /// The last reason why a row's dispatch got no copies.
    refusals: HashMap<u32, LiftRefusal>,
    folders: FileNames,
}

fn is_compute(description: &PipelineDescription) -> bool {
    description.stages.first().and_then(stage_of) == Some(Stage::Compute)
}

fn wish(text: &String) -> Result<(String, u64)> {
    let numbered = text
        .rsplit_once('#')
        .filter(|(_, call)| call.trim().chars().all(|c| c.is_ascii_digit()));
    let (name, call) = numbered.unwrap_or((text, "1"));
    match call.trim().parse() {
        Ok(call @ 1..) if !name.trim().is_empty() => Ok((name.trim().into(), call)),
        _ => Err(Error::Input(format!(
            "--lift `{text}`: write it as NAME, NAME#CALL with calls counted from 1, or {ALL}"
        ))),
    }
}

impl Lifter {
    pub fn new(wishes: &[String], folder: PathBuf, limit: u64) -> Result<Self> {
        // `--save` writes into the same folder.
        let mut folders = FileNames::default();
        folders.take(save::MODULES);
        folders.take(save::LIST);
        Ok(Self {
            wishes: wishes.iter().map(wish).collect::<Result<_>>()?,
            folder,
            limit,
            written: 0,
            done: BTreeMap::new(),
            unwritten: BTreeSet::new(),
            refusals: HashMap::new(),
            folders,
        })
    }

    /// `None` if nothing is to be lifted.
    pub fn limit(&self) -> Option<u64> {
        (!self.wishes.is_empty()).then_some(self.limit)
    }

    fn calls(&self, name: &str) -> BTreeSet<u64> {
        self.wishes
            .iter()
            .filter(|(wanted, _)| wanted == name || wanted == ALL)
            .map(|&(_, call)| call)
            .collect()
    }

    /// What the layer has to know of a row.
    pub fn row(&mut self, seen: &Observations, number: u32) -> RowAssignment {
        let found = seen.rows.get(number).filter(|(_, description)| is_compute(description));
        let wanted: Vec<_> = found.into_iter().flat_map(|(name, _)| self.calls(name)).collect();
        let shader =
            (!wanted.is_empty()).then(|| shader(seen, number).map_err(|why| self.refuse(number, why)).ok());
        let Some(reflection) = shader.flatten().map(|shader| shader.module.reflection) else {
            return RowAssignment { number, ..RowAssignment::default() };
        };
        let bindings = reflection.used_descriptors().iter().map(|one| [one.set, one.binding]).collect();
        let uses_addresses = reflection.capabilities.contains(&Capability::PhysicalStorageBufferAddresses);
        RowAssignment { number, wanted, bindings, uses_addresses }
    }

    pub fn refuse(&mut self, row: u32, why: LiftRefusal) {
        self.refusals.insert(row, why);
    }

    pub fn plan(&mut self, seen: &Observations, dispatch: &DispatchDescription) -> Option<CopyPlan> {
        let layout = shader(seen, dispatch.row).and_then(|shader| LiftLayout::new(&shader, dispatch));
        let copies =
            layout.and_then(|layout| self.check_room(layout.room.copies.bytes).map(|()| layout.room.copies));
        copies.map_err(|why| self.refuse(dispatch.row, why)).ok()
    }

    fn check_room(&self, bytes: u64) -> Result<(), LiftRefusal> {
        if self.written + bytes <= self.limit {
            return Ok(());
        }
        let needed = bytes.div_ceil(MIB);
        let limit = self.limit / MIB;
        let others = if bytes <= self.limit { "lift it alone, or " } else { "" };
        Err(format!(
            "its {needed} MiB of data would pass the limit of {limit} MiB; {others}raise --lift-limit"
        ))
    }

    /// `bytes` are those of its copies.
    pub fn lift(&mut self, seen: &Observations, dispatch: &DispatchDescription, call: u64, bytes: &[u8]) {
        let Some((name, description)) = seen.rows.get(dispatch.row) else { return };
        let mut lifted = Lifted { name: name.into(), call, ..Lifted::default() };
        let is_robust = description.stages[0].is_robust;
        let flags = [(!is_robust, " --no-robust"), (dispatch.on_compute_queue, " --queue compute")];
        let flags: String = flags
            .into_iter()
            .filter_map(|(applies, flag)| applies.then_some(flag))
            .collect();
        let mut write = || {
            let shader = shader(seen, dispatch.row)?;
            let layout = LiftLayout::new(&shader, dispatch)?;
            self.check_room(layout.room.copies.bytes)?;
            let origin = file::LiftOrigin { name, call, stage: &description.stages[0], flags: &flags };
            let bench = file::LiftedFiles::new(&origin, &shader, dispatch, &layout, bytes)?;
            let files = bench.files();
            let path = folder::write(self.free_folder(name, call, &files), &files).map_err(|error| {
                self.unwritten.insert((dispatch.row, call));
                format!("its files could not be written ({error})")
            })?;
            self.written += layout.room.copies.bytes;
            Ok((path.display().to_string(), bench.notices))
        };
        match write() {
            Ok((path, notices)) => {
                lifted.command =
                    Some(format!("vkarms bench {}{flags}", paths::as_quoted_argument(path.as_ref())));
                (lifted.path, lifted.notices) = (Some(path), notices);
            }
            Err(why) => lifted.reason = Some(why),
        }
        self.done.insert((dispatch.row, call), lifted);
    }

    /// One that holds nothing that the user has worked on. A pipeline's first wanted call gets its plain name.
    fn free_folder(&mut self, name: &str, call: u64, files: &[(&str, &[u8])]) -> OutputFolder {
        let name =
            if self.calls(name).first() == Some(&call) { name.into() } else { format!("{name}.call{call}") };
        loop {
            let path = self.folder.join(self.folders.take(&name));
            if let Some(folder) = folder::open_if_free(&path, files) {
                return folder;
            }
        }
    }

    /// A dispatch that was not lifted is an error if it was asked for by name, or if writing it failed.
    pub fn finish(mut self, record: &mut Capture, seen: &Observations, tallies: &[u64]) {
        for (number, name, _) in seen.rows.pipelines().filter(|(.., description)| is_compute(description)) {
            let [made, timed] = [Counter::Calls, Counter::Timed].map(|which| count(tallies, number, which));
            for call in self.calls(name) {
                let is_named = self.wishes.contains(&(name.into(), call));
                let reason = match self.refusals.get(&number) {
                    _ if made < call && !is_named => continue,
                    _ if made == 0 => "it was never dispatched".into(),
                    _ if made < call => format!("its last call was number {made}"),
                    Some(why) => why.clone(),
                    None if timed < call => "the program ended before it was seen to finish".into(),
                    None => "it was recorded before anything showed that it would be that call; try an earlier one".into(),
                };
                let missed = || Lifted { name: name.into(), call, reason: Some(reason), ..Lifted::default() };
                let lifted = record.lifted.push_mut(self.done.remove(&(number, call)).unwrap_or_else(missed));
                let is_error = is_named || self.unwritten.contains(&(number, call));
                let failure = lifted.reason.as_ref().filter(|_| is_error);
                let message = failure.map(|why| format!("--lift {name}#{call}: not lifted, since {why}"));
                record.errors.extend(message.map(Problem::new));
            }
        }
        let places =
            HashMap::<_, _>::from_iter(record.pipelines.iter().map(|one| one.row.name.clone()).zip(0..));
        record.lifted.sort_by_key(|lifted| places.get(&lifted.name));
        let compute = record.pipelines.iter().filter(|one| one.row.stage == Stage::Compute.name());
        let known = Some(listed(compute.map(|one| &one.row.name))).filter(|known| !known.is_empty());
        let known = known.map_or("the program has none".into(), |known| format!("the program's are {known}"));
        let unknown = self
            .wishes
            .iter()
            .filter(|(name, _)| name != ALL && record.lifted.iter().all(|one| one.name != *name));
        for (name, _) in unknown {
            let message = format!("--lift {name}: no compute pipeline has that name; {known}");
            record.envelope.errors.push(Problem::new(message));
        }
    }
}

fn shader(seen: &Observations, row: u32) -> Result<CapturedShader, LiftRefusal> {
    let (name, description) = seen.rows.get(row).ok_or("it was renamed")?;
    if !description.uses_sets {
        return Err(
            "it takes its descriptors from a buffer or heap, whose bytes only the driver can read".into()
        );
    }
    seen.modules
        .shader(name, &description.stages[0])
        .map_err(|error| error.to_string())
}
