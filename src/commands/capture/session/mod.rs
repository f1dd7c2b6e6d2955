//! The command's side of a capture. A [`Session`] answers the layer's requests and keeps what they tell. Once the
//! program has ended, it fills in the record.

mod built_modules;
mod counters;
mod lift;
mod modules;
mod naming;
mod observations;
mod passes;
mod record;
mod rows;
mod save;
mod timing;
mod writing;

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Value, json};

use self::lift::Lifter;
use self::modules::{ModuleStore, stage_of};
use self::naming::PipelineNamer;
use self::observations::Observations;
use self::rows::CaptureRows;
use self::timing::DeviceLogs;
use super::options::Options;
use crate::layer::install;
use crate::layer::protocol::{LayerRequest, LayerSettings, PipelineDescription, ROW_LIMIT, RowAssignment};
use crate::plan::{Device, Stage};
use crate::results::{Capture, Problem};
use crate::saving::OutputFolder;
use crate::worker::Launcher;
use crate::{Result, files};

/// Where lifted calls go without `--save`.
const DEFAULT_FOLDER: &str = "captured";

/// All that is known about one captured program and its child processes.
pub struct Session {
    /// Whether any process has loaded the layer.
    has_started: bool,
    /// The folder of `--save`.
    save: Option<PathBuf>,
    whole_passes: bool,
    observed: Observations,
    namer: PipelineNamer,
    lifter: Lifter,
    logs: DeviceLogs,
    warnings: IndexSet<String>,
}

impl Session {
    /// Checks the options and the output folder, so that a mistake shows before the program runs.
    ///
    /// `scratch` is a folder that lasts as long as the session.
    pub fn new(options: &Options, scratch: &Path) -> Result<Self> {
        let folder = options.save.clone().unwrap_or(DEFAULT_FOLDER.into());
        let limit = u64::from(options.lift_limit) * files::MIB;
        let launcher = Launcher::new(options.worker.clone(), None)?;
        let lifter = Lifter::new(&options.lift, folder.clone(), limit, launcher)?;
        if options.save.is_some() || !options.lift.is_empty() {
            OutputFolder::open(&folder)?.check_writable()?;
        }
        let observed = Observations {
            devices: Vec::new(),
            modules: ModuleStore::new(scratch),
            rows: CaptureRows::default(),
        };
        Ok(Self {
            has_started: false,
            save: options.save.clone(),
            whole_passes: options.whole_passes,
            observed,
            namer: PipelineNamer::new(&options.names)?,
            lifter,
            logs: DeviceLogs::new(scratch, options.frame_ends_at.clone(), options.timeline),
            warnings: IndexSet::new(),
        })
    }

    /// Handles one request from the layer, and returns the reply. `bytes` are those that followed the request.
    pub fn answer(&mut self, request: LayerRequest, bytes: Vec<u8>) -> Value {
        match request {
            LayerRequest::Start => {
                self.has_started = true;
                json!(LayerSettings { lift_limit: self.lifter.limit(), whole_passes: self.whole_passes })
            }
            LayerRequest::Device(device) => json!(self.add_device(*device)),
            LayerRequest::NewLog { device } => reply_or_warn(self.logs.create(device), &mut self.warnings),
            LayerRequest::TakeLog { log, is_last } => {
                reply_or_warn(self.logs.take(log, is_last), &mut self.warnings)
            }
            LayerRequest::Module => reply_or_warn(self.observed.modules.add(&bytes), &mut self.warnings),
            LayerRequest::Pipeline(description) => json!(self.add_pipeline(description)),
            LayerRequest::Name { row, name, was_used } => {
                let number = self.observed.rows.rename(row, &name, was_used);
                json!(self.assign_row(number))
            }
            LayerRequest::Pass { key, pipelines } => json!(self.observed.rows.add_pass(key, pipelines)),
            LayerRequest::Lift(request) => json!(self.lifter.answer(&self.observed, request, &bytes)),
            LayerRequest::Warning(warning) => {
                self.warnings.insert(warning);
                Value::Null
            }
        }
    }

    /// Does the work that a request has left, and that its reply did not have to wait for.
    pub fn catch_up(&mut self) {
        let rows = &self.observed.rows;
        self.logs.follow(&|row, name| rows.get(row).is_some_and(|(own, _)| own == name));
    }

    /// Returns a device's number. Devices with equal descriptions share a number.
    fn add_device(&mut self, device: Device) -> usize {
        let devices = &mut self.observed.devices;
        if let Some(number) = devices.iter().position(|known| *known == device) {
            return number;
        }
        devices.push(device);
        devices.len() - 1
    }

    fn add_pipeline(&mut self, mut description: PipelineDescription) -> Option<RowAssignment> {
        // A program may list the stages of a graphics pipeline in any order.
        description
            .stages
            .sort_by_key(|stage| Stage::GRAPHICS.iter().position(|&kind| Some(kind) == stage_of(stage)));
        description.label = self.namer.name(&self.observed.modules, &description);
        let number = self.observed.rows.create(description);
        self.assign_row(number)
    }

    /// Builds the reply that gives a pipeline its row. `number` is `None` if the rows have run out.
    fn assign_row(&mut self, number: Option<u32>) -> Option<RowAssignment> {
        let Some(number) = number else {
            self.warnings.insert(format!(
                "the program has over {ROW_LIMIT} pipelines, names and passes, and the later ones are left out"
            ));
            return None;
        };
        Some(self.lifter.assign_row(&self.observed, number))
    }

    /// Fills in the record once the program has ended, and saves its modules if `--save` was given.
    pub fn finish(mut self, record: &mut Capture, counters: &[u64]) {
        if !self.has_started {
            let problem = layer_never_loaded(record);
            record.errors.push(problem);
            return;
        }

        if let Err(error) = self.logs.take_the_rest() {
            record.errors.push(Problem::new(error));
        }
        self.catch_up();
        record.warnings = self.warnings.into_iter().collect();
        record.warnings.extend(self.namer.warnings());
        record::fill(record, &self.observed, &self.logs, counters);
        self.lifter.finish(record, &self.observed, counters);

        let Some(folder) = self.save else { return };
        match save::save(&folder, &self.observed) {
            Ok(list) => {
                if !list.ends_with(save::LIST) {
                    let kept = list.with_file_name(save::LIST);
                    record.warnings.push(format!(
                        "{} is kept, since it is not as vkarms wrote it; the new list is {}",
                        kept.display(),
                        list.display()
                    ));
                }
                record.variants = Some(list.display().to_string());
            }
            Err(error) => record.errors.push(Problem::new(error)),
        }
    }
}

/// The reply to a request that may fail. A failure becomes a warning, and the layer goes on without what it asked for.
fn reply_or_warn(result: Result<impl Serialize>, warnings: &mut IndexSet<String>) -> Value {
    json!(result.map_err(|error| warnings.insert(error.to_string())).ok())
}

/// The error for a program in which no process loaded the layer.
fn layer_never_loaded(record: &Capture) -> Problem {
    let program = record.program_name();
    Problem::new(match install::check_loader() {
        Err(cause) => format!("{program} ran without the layer, since {cause}"),
        Ok(()) => format!(
            "{program} never used Vulkan, so there is nothing to show; if it should have, see that it has a driver, \
             is built for this processor, keeps its environment, and can load libraries from TMPDIR"
        ),
    })
}
