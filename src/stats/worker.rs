//! The process in which compilers and a driver run, one module at a time.

use std::io::{BufRead, Write};
use std::sync::Arc;

use super::modules::outcome_of;
use super::protocol::{Job, MARK, Outcome, Reply, Request, Setup};
use crate::plan::Stage;
use crate::resources::hardware;
use crate::results::Target;
use crate::vulkan::DeviceOptions;
use crate::vulkan::context::Context;
use crate::vulkan::inspect::inspect;
use crate::{Error, Result};

/// Answers requests until its input ends.
pub fn serve(input: impl BufRead, mut output: impl Write) -> Result<()> {
    let broken = |error: &dyn std::fmt::Display| {
        Error::Input(format!("only `vkarms stats` talks to a worker: {error}"))
    };
    let mut send = |reply: Reply| {
        let line = serde_json::to_string(&reply).map_err(|error| broken(&error))?;
        output
            .write_all(format!("{MARK}{line}\n").as_bytes())
            .and_then(|()| output.flush())
            .map_err(|error| broken(&error))
    };
    let mut lines = input.lines().map_while(std::io::Result::ok);
    let setup: Setup =
        serde_json::from_str(&lines.next().unwrap_or_default()).map_err(|error| broken(&error))?;
    let (context, target) = match open(&setup) {
        Ok(opened) => opened,
        Err(error) => return send(Reply::Opened(Err(error.to_string()))),
    };
    send(Reply::Opened(Ok(target.clone().into())))?;
    for line in lines {
        let Request::<Job> { job, skip } = serde_json::from_str(&line).map_err(|error| broken(&error))?;
        let units = job.units();
        let entries = units.units.iter().map(|unit| unit.entry.clone()).collect();
        send(Reply::Entries { entries, applied: units.applied })?;
        for unit in units.units.iter().skip(skip) {
            send(Reply::Outcome(match (&unit.module, stand_in(&target)) {
                (Err(error), _) => outcome_of(error),
                (Ok(module), Some(chip)) if module.reflection.stage != Stage::Compute => {
                    Outcome::Deferred(chip.into())
                }
                (Ok(module), _) => {
                    match inspect(&context, module.clone(), job.subgroup_size, setup.representations) {
                        Ok(mut inspection) => {
                            unit.annotate(&mut inspection.row);
                            Outcome::Row(inspection.into())
                        }
                        Err(error) if error.to_string().contains(&module.name) => {
                            Outcome::Refused(error.to_string())
                        }
                        Err(error) => Outcome::Refused(format!("{}: {error}", module.name)),
                    }
                }
            }))?;
        }
    }
    Ok(())
}

/// RADV's null device has no entry for some chips in its table of PCI ids and render back ends, and
/// then divides by zero in every graphics pipeline. A chip with the same shader cores stands in.
fn stand_in(target: &Target) -> Option<&'static str> {
    let hardware = hardware::of(&target.device).filter(|_| target.offline && target.device.device_id == 0)?;
    let chips = ["vangogh", "navi10", "gfx1100", "vega10"];
    chips.into_iter().find(|&chip| hardware::chip(chip) == Some(hardware) && chip != target.name)
}

fn open(setup: &Setup) -> Result<(Arc<Context>, Target)> {
    let version = env!("CARGO_PKG_VERSION");
    if setup.version != version {
        return Err(Error::Environment(format!("the worker is vkarms {version}, not {}", setup.version)));
    }
    let options = DeviceOptions {
        device: setup.device.clone(),
        no_robust: setup.no_robust,
        validate: setup.validate,
        wave: None,
    };
    let context = Context::open(&options)?;
    let device = context.physical.info.clone();
    let target = Target {
        name: setup.offline.clone().unwrap_or_else(|| device.name.clone()),
        offline: setup.offline.is_some(),
        architecture: hardware::of(&device).map(|hardware| hardware.name.into()),
        lacks: context.features.lacks(),
        device,
    };
    Ok((context, target))
}
