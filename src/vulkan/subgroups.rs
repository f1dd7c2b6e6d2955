//! Chooses the subgroup flags and the required subgroup size of a compute pipeline.
//!
//! With no flag, a driver may run subgroups narrower than `gl_SubgroupSize` says, as Intel's and Adreno's do. So a
//! module that uses subgroups asks for full ones if the width of its workgroup allows that. Otherwise it allows a
//! varying size, which makes `gl_SubgroupSize` the true size.

use ash::vk::PipelineShaderStageCreateFlags;

use super::context::Context;
use crate::plan::reflection::Reflection;
use crate::plan::{Stage, SubgroupRequest};
use crate::{Error, Result};

const NO_FLAGS: PipelineShaderStageCreateFlags = PipelineShaderStageCreateFlags::empty();
const FULL: PipelineShaderStageCreateFlags = PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
const VARYING: PipelineShaderStageCreateFlags = PipelineShaderStageCreateFlags::ALLOW_VARYING_SUBGROUP_SIZE;

/// What a device lets a compute pipeline ask for.
#[derive(Clone, Copy)]
pub struct SubgroupSupport {
    /// The device's default subgroup size.
    usual: u32,
    /// The least and greatest size that the driver may choose.
    range: [u32; 2],
    /// Whether a pipeline can require a size in that range.
    can_require: bool,
    /// The most subgroups that a workgroup may have when a size is required.
    most_subgroups: u32,
    /// Whether a pipeline can allow a varying size.
    can_vary: bool,
    /// Whether a pipeline can require full subgroups.
    can_fill: bool,
}

impl SubgroupSupport {
    pub fn of(Context { physical, features, .. }: &Context) -> Self {
        let limits = &physical.info.limits;
        let can_vary = features.has("SubgroupSizeControl.subgroupSizeControl");
        Self {
            usual: limits.subgroup_size,
            range: physical.subgroup_range.unwrap_or([limits.subgroup_size; 2]),
            can_require: can_vary && limits.subgroup_sizes.is_some(),
            most_subgroups: physical.max_subgroups,
            can_vary,
            can_fill: features.has("SubgroupSizeControl.computeFullSubgroups"),
        }
    }

    /// The least and greatest size that a pipeline can count on.
    fn sizes(&self) -> [u32; 2] {
        if self.can_require { self.range } else { [self.usual; 2] }
    }
}

/// What a compute pipeline is created with, and the subgroup size that follows from it.
#[derive(Debug, PartialEq)]
pub struct SubgroupSettings {
    pub flags: PipelineShaderStageCreateFlags,
    /// The size that the pipeline requires. `None` if none was asked for, or if the device has only one.
    pub required: Option<u32>,
    /// The size that its subgroups will have, unless that is left to the driver.
    pub size: Option<u32>,
}

impl SubgroupSettings {
    /// Chooses the settings that give a module what it wants, or fails if the device cannot.
    pub fn new(support: &SubgroupSupport, module: &Reflection, wanted: SubgroupRequest) -> Result<Self> {
        if module.stage != Stage::Compute {
            return Ok(Self { flags: NO_FLAGS, required: None, size: Some(support.usual) });
        }

        let width = module.workgroup_size[0];
        let [smallest, largest] = support.range;
        // From SPIR-V 1.6 on, a driver may choose any of its sizes without being allowed to.
        let may_vary = module.version >= (1, 6) || wanted.varying == Some(true);
        let size_if_unset = if may_vary { largest } else { support.usual };

        // A pass that insists on full subgroups gets narrower ones, if only those divide its width.
        let mut size = wanted.size;
        if wanted.full == Some(true) && !width.is_multiple_of(size_if_unset) {
            let narrower = 1 << width.trailing_zeros();
            let [least, most] = support.sizes();
            if size.is_none() && (least..=most).contains(&narrower) {
                size = Some(narrower);
            }
        }

        let required = match size {
            Some(size) => required_size(support, module, size)?,
            None => None,
        };

        let lanes = size.unwrap_or(size_if_unset);
        let can_be_full = support.can_fill && width.is_multiple_of(lanes);
        if wanted.full == Some(true) && !can_be_full {
            let cause = if support.can_fill {
                format!("its workgroups are {width} wide, and a subgroup has {lanes} threads")
            } else {
                "this device cannot promise them".into()
            };
            return Err(Error::Unsupported(format!("it asks for full subgroups, but {cause}")));
        }

        // Unless told otherwise, a module that uses subgroups asks for full ones, or else for a varying size.
        let is_full = wanted.full.unwrap_or(module.uses_subgroups() && can_be_full);
        let wants_varying = wanted.varying.unwrap_or(module.uses_subgroups() && !is_full);
        // A size that is required cannot vary, and nor can any on a device with no control over sizes.
        let is_varying = wants_varying && size.is_none() && support.can_vary;
        let mut flags = NO_FLAGS;
        if is_full {
            flags |= FULL;
        }

        if is_varying {
            flags |= VARYING;
        }

        let driver_chooses = is_varying && smallest != largest;
        let size = if driver_chooses { None } else { Some(size.unwrap_or(support.usual)) };
        Ok(Self { flags, required, size })
    }

    pub fn is_full(&self) -> bool {
        self.flags.contains(FULL)
    }
}

/// Checks that the device can run a module at this subgroup size. Returns the size to require in the pipeline, or
/// `None` if the device has no other.
pub fn required_size(support: &SubgroupSupport, module: &Reflection, size: u32) -> Result<Option<u32>> {
    let [least, most] = support.sizes();
    if !size.is_power_of_two() || !(least..=most).contains(&size) {
        let offered = if least == most {
            format!("only {least}")
        } else {
            format!("powers of two from {least} to {most}")
        };
        return Err(Error::Unsupported(format!(
            "subgroup size {size} was asked for; this device has {offered}"
        )));
    }

    let threads = module.workgroup_size.into_iter().fold(1, u32::saturating_mul);
    if least != most && threads.div_ceil(size) > support.most_subgroups {
        return Err(Error::Unsupported(format!(
            "it would have more than {} subgroups of {size}",
            support.most_subgroups
        )));
    }
    Ok((least != most).then_some(size))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shader::builtin;

    const INTEL: SubgroupSupport = SubgroupSupport {
        usual: 32,
        range: [8, 32],
        can_require: true,
        most_subgroups: 64,
        can_vary: true,
        can_fill: true,
    };

    fn settings(
        support: SubgroupSupport,
        kernel: &str,
        width: Option<u32>,
        wanted: SubgroupRequest,
    ) -> Result<(PipelineShaderStageCreateFlags, Option<u32>, Option<u32>)> {
        let mut module = builtin::module(kernel).unwrap().reflection;
        module.workgroup_size[0] = width.unwrap_or(module.workgroup_size[0]);
        SubgroupSettings::new(&support, &module, wanted)
            .map(|settings| (settings.flags, settings.required, settings.size))
    }

    #[test]
    fn every_build_of_m1_gets_full_subgroups_on_any_device() {
        let names = builtin::names().into_iter();
        let kernels: Vec<_> = names
            .filter(|name| {
                ["lights/mask_cells", "lights/mask_spread", "lights/mask_lines"]
                    .iter()
                    .any(|start| name.starts_with(start))
            })
            .collect();
        assert!(kernels.len() >= 7);
        for support in [
            INTEL,
            SubgroupSupport { usual: 64, range: [32, 64], ..INTEL },
            SubgroupSupport { usual: 128, range: [64, 128], ..INTEL },
        ] {
            for kernel in &kernels {
                assert_eq!(
                    settings(support, kernel, None, SubgroupRequest::default()).unwrap(),
                    (FULL, None, Some(support.usual)),
                    "{kernel}"
                );
            }
        }
    }

    #[test]
    fn both_flags_can_be_given_as_a_program_gave_them() {
        for (full, varying) in [(false, false), (false, true), (true, false), (true, true)] {
            let wanted =
                SubgroupRequest { full: Some(full), varying: Some(varying), ..SubgroupRequest::default() };
            for kernel in ["harness/lanes", "harness/touch"] {
                let (flags, ..) = settings(INTEL, kernel, Some(64), wanted).unwrap();
                assert_eq!((flags.contains(FULL), flags.contains(VARYING)), (full, varying), "{kernel}");
            }
        }
    }

    #[test]
    fn a_module_asks_for_the_most_that_its_width_allows() {
        let old =
            SubgroupSupport { range: [32; 2], can_require: false, can_vary: false, can_fill: false, ..INTEL };
        for (support, kernel, width, size, full, wanted) in [
            (INTEL, "harness/lanes", 4, None, None, (VARYING, None, None)),
            (INTEL, "harness/lanes", 48, Some(16), None, (FULL, Some(16), Some(16))),
            (INTEL, "harness/lanes", 4, Some(16), None, (NO_FLAGS, Some(16), Some(16))),
            (INTEL, "harness/lanes", 64, None, Some(false), (VARYING, None, None)),
            (INTEL, "harness/lanes", 48, None, Some(true), (FULL, Some(16), Some(16))),
            (INTEL, "harness/touch", 64, None, None, (NO_FLAGS, None, Some(32))),
            (INTEL, "harness/touch", 64, None, Some(true), (FULL, None, Some(32))),
            (old, "harness/lanes", 64, None, None, (NO_FLAGS, None, Some(32))),
        ] {
            assert_eq!(
                settings(
                    support,
                    kernel,
                    Some(width),
                    SubgroupRequest { size, full, ..SubgroupRequest::default() }
                )
                .unwrap(),
                wanted,
                "{kernel} {width}"
            );
        }

        for (support, width, why) in [(INTEL, 4, "are 4 wide"), (old, 64, "cannot promise")] {
            let refusal = settings(
                support,
                "harness/lanes",
                Some(width),
                SubgroupRequest { full: Some(true), ..SubgroupRequest::default() },
            );
            assert!(matches!(refusal, Err(Error::Unsupported(text)) if text.contains(why)));
        }
    }
}
