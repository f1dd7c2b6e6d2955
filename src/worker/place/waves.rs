//! Which subgroup sizes a device can be given. A GPU's pipelines ask for a size. lavapipe has one size for as long as
//! it runs, which follows from the width of the vectors that it is started with.

use super::{Wave, WorkerPlace, axes};
use crate::plan::Device;
use crate::worker::Launcher;
use crate::{Error, Result};

/// The sizes at which lavapipe computes correctly. At 32 it claims the size, and gets scans wrong.
const LAVAPIPE_SIZES: [u32; 3] = [4, 8, 16];
/// Sets the bits in one of lavapipe's vectors.
const WIDTH_VARIABLE: &str = "LP_NATIVE_VECTOR_WIDTH";
const BITS_PER_LANE: u32 = 32;

/// The subgroup sizes that `--wave all` stands for on a device. Its usual size comes first, since kernels are written for
/// that one, and the first place has the reference and the baseline.
fn offered_sizes(device: &Device) -> Vec<u32> {
    let usual = device.limits.subgroup_size;
    let [least, most] = device.limits.subgroup_sizes.unwrap_or([usual; 2]);
    let powers_of_two = (0..u32::BITS).map(|power| 1 << power);
    let mut sizes: Vec<u32> = if device.is_lavapipe() {
        LAVAPIPE_SIZES.into()
    } else {
        powers_of_two.filter(|size| (least..=most).contains(size)).collect()
    };
    sizes.sort_by_key(|&size| size != usual);
    sizes
}

/// The launcher that gives `device` this subgroup size, if the one that opened it did not.
pub fn relaunch_for(size: u32, device: &Device, launcher: &Launcher) -> Result<Option<Launcher>> {
    if !device.is_lavapipe() {
        return Ok(None);
    }
    if !LAVAPIPE_SIZES.contains(&size) {
        return Err(Error::Input(format!(
            "--wave is {size}, but lavapipe's subgroups have 4, 8 or 16 threads"
        )));
    }
    if device.limits.subgroup_size == size {
        return Ok(None);
    }
    let mut launcher = launcher.clone();
    launcher.environment.set(WIDTH_VARIABLE, (size * BITS_PER_LANE).to_string());
    Ok(Some(launcher))
}

impl WorkerPlace {
    /// Splits a place that asks for every subgroup size into one for each. `open` finds the place's device, or `None` if
    /// it fails. The place then stays whole, so that the failure is reported when it is opened for its work.
    pub(crate) fn split_by_wave(self, open: impl FnOnce(&Self) -> Option<Device>) -> Vec<Self> {
        if self.wave != Some(Wave::All) {
            return vec![self];
        }
        let sizes = open(&self).map(|device| offered_sizes(&device)).unwrap_or_default();
        if sizes.is_empty() {
            return vec![self];
        }
        let waves: Vec<Wave> = sizes.into_iter().map(Wave::Size).collect();
        axes::at_each_wave(&self, &waves)
    }
}
