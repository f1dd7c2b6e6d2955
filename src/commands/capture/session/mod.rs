//! All that the layer has told of one program, and the answers that it needs.

mod lift;
mod modules;
mod passes;
mod record;
mod rows;
mod save;
mod seen;
mod tallies;
mod writing;

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::{Value, json};

use self::lift::Lifter;
use self::modules::{ModuleStore, stage_of};
use self::rows::CaptureRows;
use self::seen::Observations;
use super::options::Options;
use crate::layer::install;
use crate::layer::protocol::{LayerRequest, LayerSettings, ROW_LIMIT, RowAssignment};
use crate::plan::Stage;
use crate::results::{Capture, Problem};
use crate::saving::OutputFolder;
use crate::{Result, files};

/// Where lifted dispatches go without `--save`.
const DEFAULT_FOLDER: &str = "captured";

pub struct Session {
    /// Whether any process has loaded the layer.
    has_started: bool,
    save: Option<PathBuf>,
    seen: Observations,
    lifter: Lifter,
    warnings: IndexSet<String>,
}

impl Session {
    /// Refuses what could not be done afterwards. `scratch` is a folder that lasts as long as the session.
    pub fn new(options: &Options, scratch: &Path) -> Result<Self> {
        let folder = options.save.clone().unwrap_or(DEFAULT_FOLDER.into());
        let lifter = Lifter::new(&options.lift, folder.clone(), u64::from(options.lift_limit) * files::MIB)?;
        if options.save.is_some() || !options.lift.is_empty() {
            OutputFolder::open(&folder)?.check_writable()?;
        }
        let seen = Observations {
            devices: Vec::new(),
            modules: ModuleStore::new(scratch),
            rows: CaptureRows::default(),
        };
        Ok(Self { has_started: false, save: options.save.clone(), seen, lifter, warnings: IndexSet::new() })
    }

    pub fn answer(&mut self, request: LayerRequest, bytes: Vec<u8>) -> Value {
        let Observations { devices, modules, rows } = &mut self.seen;
        match request {
            LayerRequest::Start => {
                self.has_started = true;
                json!(LayerSettings { lift_limit: self.lifter.limit() })
            }
            LayerRequest::Device(device) => {
                let device = *device;
                let known = devices.iter().position(|known| *known == device);
                devices.extend(known.is_none().then_some(device));
                json!(known.unwrap_or(devices.len() - 1))
            }
            LayerRequest::Module => {
                json!(
                    modules
                        .add(&bytes)
                        .map_err(|error| self.warnings.insert(error.to_string()))
                        .ok()
                )
            }
            LayerRequest::Pipeline(mut description) => {
                description.stages.sort_by_key(|stage| {
                    Stage::GRAPHICS.iter().position(|&one| Some(one) == stage_of(stage))
                });
                description.label = modules.name_before_tint(&description).or(description.label);
                let number = rows.create(description);
                json!(self.row(number))
            }
            LayerRequest::Name { row, name, was_used } => {
                let number = rows.rename(row, &name, was_used);
                json!(self.row(number))
            }
            LayerRequest::Pass { key, pipelines } => json!(rows.pass(key, pipelines)),
            LayerRequest::Plan(dispatch) => json!(self.lifter.plan(&self.seen, &dispatch)),
            LayerRequest::Refusal(row, why) => json!(self.lifter.refuse(row, why)),
            LayerRequest::Lifted(dispatch, call) => {
                json!(self.lifter.lift(&self.seen, &dispatch, call, &bytes))
            }
            LayerRequest::Warning(warning) => {
                self.warnings.insert(warning);
                Value::Null
            }
        }
    }

    fn row(&mut self, number: Option<u32>) -> Option<RowAssignment> {
        if number.is_none() {
            self.warnings.insert(format!("the program has over {ROW_LIMIT} pipelines, names and passes, and the later ones are left out"));
        }
        Some(self.lifter.row(&self.seen, number?))
    }

    /// `tallies` are the layer's counters.
    pub fn finish(self, record: &mut Capture, tallies: &[u64]) {
        if !self.has_started {
            if let Some(why) = install::old_loader() {
                let message = format!("{} ran without the layer, since {why}", record.program_name());
                record.errors.push(Problem::new(message));
                return;
            }
            let message = format!(
                "{} never used Vulkan, so there is nothing to show; if it should have, see that it has a driver, is built for \
                 this processor, keeps its environment, and can load libraries from TMPDIR",
                record.program_name()
            );
            record.errors.push(Problem::new(message));
            return;
        }
        record::fill(record, &self.seen, tallies);
        record.warnings = self.warnings.into_iter().collect();
        self.lifter.finish(record, &self.seen, tallies);
        match self.save.map(|folder| save::save(&folder, &self.seen)) {
            Some(Ok(list)) => {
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
            Some(Err(error)) => record.errors.push(Problem::new(error)),
            None => {}
        }
    }
}
