//! Makes the places of a command line: one for each combination of `--on`, `--device` and `--wave`.

use super::{Wave, WorkerPlace};
use crate::vulkan::DeviceOptions;

/// The values of the three flags.
pub struct PlaceAxes {
    pub on: Vec<WorkerPlace>,
    /// The text of `--device`, which may list several devices.
    pub devices: Option<String>,
    pub waves: Vec<Wave>,
}

impl PlaceAxes {
    /// Returns the places. A flag with only one value is no axis, and goes into `options` instead.
    pub fn into_places(self, options: &mut DeviceOptions) -> Vec<WorkerPlace> {
        let mut places = if self.on.is_empty() { vec![WorkerPlace::default()] } else { self.on };

        let devices = self.devices.as_deref().map(split_devices).unwrap_or_default();
        match devices[..] {
            [] => {}
            [device] => options.device = Some(device.into()),
            _ => places = places.iter().flat_map(|place| on_each_device(place, &devices)).collect(),
        }

        match self.waves[..] {
            [] => {}
            [Wave::Size(size)] => options.wave = Some(size),
            _ => places = places.iter().flat_map(|place| at_each_wave(place, &self.waves)).collect(),
        }
        places.retain(|place| *place != WorkerPlace::default());
        places
    }
}

fn on_each_device(place: &WorkerPlace, devices: &[&str]) -> Vec<WorkerPlace> {
    let on_device = |&device: &&str| {
        let part = if DeviceOptions::index_in(device).is_some() {
            format!("device{device}")
        } else {
            device.replace(|character: char| !character.is_alphanumeric(), "-")
        };
        WorkerPlace { device: Some(device.into()), ..place.named_after(&part) }
    };
    devices.iter().map(on_device).collect()
}

/// One place for each of these sizes. If `all` is among them, the place is split later, once its device is known.
pub fn at_each_wave(place: &WorkerPlace, waves: &[Wave]) -> Vec<WorkerPlace> {
    let mut places = Vec::new();
    for &wave in waves {
        let Wave::Size(size) = wave else { return vec![WorkerPlace { wave: Some(wave), ..place.clone() }] };
        places.push(WorkerPlace { wave: Some(wave), ..place.named_after(&format!("wave{size}")) });
    }
    places
}

/// Splits a list of devices at its commas. A comma in brackets is part of a name, as in `llvmpipe (LLVM 19, 256 bits)`.
fn split_devices(list: &str) -> Vec<&str> {
    let mut is_in_brackets = false;
    let names = list.split(|character| {
        is_in_brackets = character == '(' || (is_in_brackets && character != ')');
        character == ',' && !is_in_brackets
    });
    names.map(str::trim).filter(|name| !name.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(on: &[&str], devices: &str, waves: &[Wave]) -> (Vec<String>, DeviceOptions) {
        let on = on.iter().map(|text| text.parse().unwrap()).collect();
        let mut options = DeviceOptions::default();
        let places =
            PlaceAxes { on, devices: Some(devices.into()), waves: waves.into() }.into_places(&mut options);
        (places.into_iter().map(|place| place.name).collect(), options)
    }

    #[test]
    fn only_a_flag_with_several_values_is_an_axis() {
        let (places, options) = names(&[], "llvmpipe (LLVM 19, 256 bits)", &[Wave::Size(8)]);
        assert!(places.is_empty());
        assert_eq!(
            (options.device.as_deref(), options.wave),
            (Some("llvmpipe (LLVM 19, 256 bits)"), Some(8))
        );

        let (places, options) = names(&["a=", "b="], "0, 4090", &[Wave::Size(32), Wave::Size(64)]);
        assert_eq!(places[..3], ["a/device0/wave32", "a/device0/wave64", "a/4090/wave32"]);
        assert_eq!((places.len(), options.device, options.wave), (8, None, None));
    }
}
