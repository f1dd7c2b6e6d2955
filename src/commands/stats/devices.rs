//! The devices and offline targets that can be opened.

use serde::Serialize;

use crate::results::{Problem, Target};
use crate::worker::{Targets, pool};
use crate::{Progress, Result, vulkan};

/// The devices here, and the GPUs that can be compiled for without being here.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Devices {
    /// Live devices, in the order of the indices that `--device` takes.
    pub devices: Vec<crate::results::Device>,
    /// The same as targets of `stats`, and then the offline ones.
    pub targets: Vec<Target>,
    /// What could not be opened, and the remedy.
    pub unavailable: Vec<Problem>,
}

/// Opens every live device, and every offline target or those that `options` names.
pub fn devices(options: &Targets, progress: &dyn Progress) -> Result<Devices> {
    let mut record = Devices::default();
    let open =
        |targets: &Targets| Ok::<_, crate::Error>(pool::run(&[""; 0], targets, progress, |_, _| ())?.targets);
    let mut finished = Vec::new();
    match vulkan::devices() {
        Ok(devices) => record.devices = devices,
        Err(error) => record.unavailable.push(Problem::of_target("live".into(), error.to_string())),
    }
    for index in 0..record.devices.len() {
        let mut live = Targets { names: Vec::new(), ..options.clone() };
        live.device.device = Some(index.to_string());
        finished.extend(open(&live)?);
    }
    let mut offline = options.clone();
    offline.device.device = None;
    offline.names.extend(options.names.is_empty().then(|| "all".into()));
    finished.extend(open(&offline)?);
    for pool::FinishedTarget { name, target, .. } in finished {
        match target {
            Ok(target) => record.targets.push(target),
            Err(message) => record.unavailable.push(Problem::of_target(name, message)),
        }
    }
    if options.names.is_empty() {
        record
            .unavailable
            .extend(options.absent().into_iter().map(|(name, why)| Problem::of_target(name, why)));
    }
    Ok(record)
}
