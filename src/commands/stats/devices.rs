//! `vkarms devices`: lists the live devices and the offline targets, by trying to open each.

use serde::Serialize;

use crate::results::{Problem, Target};
use crate::worker::{Targets, pool};
use crate::{Progress, Result, vulkan};

/// The devices in this machine, and the offline targets that its drivers can compile for.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Devices {
    /// Live devices, in the order of the indices that `--device` takes.
    pub devices: Vec<crate::results::Device>,
    /// The live devices as targets of `stats`, and then the offline targets.
    pub targets: Vec<Target>,
    /// Each device or target that could not be opened, with the reason and the remedy.
    pub unavailable: Vec<Problem>,
}

/// Opens every live device. Also opens the offline targets that `options` names, or all of them if it names none.
pub fn devices(options: &Targets, progress: &dyn Progress) -> Result<Devices> {
    let mut record = Devices::default();
    match vulkan::devices() {
        Ok(devices) => record.devices = devices,
        Err(error) => record.unavailable.push(Problem::of_target("live".into(), error.to_string())),
    }
    for index in 0..record.devices.len() {
        let mut live = Targets { names: Vec::new(), ..options.clone() };
        live.device.device = Some(index.to_string());
        open_and_record(&live, progress, &mut record)?;
    }

    let wants_all_targets = options.names.is_empty();
    let mut offline = options.clone();
    offline.device.device = None;
    if wants_all_targets {
        offline.names.push("all".into());
    }
    open_and_record(&offline, progress, &mut record)?;

    // `all` leaves out the targets whose driver is not installed.
    if wants_all_targets {
        for (name, why) in options.absent() {
            record.unavailable.push(Problem::of_target(name, why));
        }
    }
    Ok(record)
}

/// Opens the targets, and lists each as available or unavailable.
fn open_and_record(targets: &Targets, progress: &dyn Progress, record: &mut Devices) -> Result<()> {
    let no_jobs: [&str; 0] = [];
    for pool::FinishedTarget { name, target, .. } in
        pool::run(&no_jobs, targets, progress, |_, _| ())?.targets
    {
        match target {
            Ok(target) => record.targets.push(target),
            Err(error) => record.unavailable.push(Problem::of_target(name, error.to_string())),
        }
    }
    Ok(())
}
