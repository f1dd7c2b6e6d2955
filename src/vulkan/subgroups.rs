//! What a pipeline tells the driver about its subgroups.
//!
//! With no flag, a driver may run subgroups narrower than `gl_SubgroupSize` says, as Intel's and Adreno's do. So a
//! module that uses subgroups asks for full ones where its width allows that, and elsewhere for their true size.

use ash::vk::PipelineShaderStageCreateFlags as Flags;

use super::context::Context;
use crate::plan::reflection::Reflection;
use crate::plan::{Stage, SubgroupRequest};
use crate::{Error, Result};

/// What a device lets a compute pipeline ask for.
#[derive(Clone, Copy)]
pub struct SubgroupSupport {
    usual: u32,
    /// The least and greatest size that it may choose.
    range: [u32; 2],
    /// Whether a pipeline can require one of those, and the most subgroups that a workgroup may then have.
    can_require: bool,
    most_subgroups: u32,
    can_vary: bool,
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

#[derive(Debug, PartialEq)]
pub struct SubgroupSettings {
    pub flags: Flags,
    /// The size to put in the pipeline, if the device has a choice.
    pub required: Option<u32>,
    /// The size that it will have, unless that is left to the driver.
    pub size: Option<u32>,
}

impl SubgroupSettings {
    pub fn new(offer: &SubgroupSupport, module: &Reflection, wanted: SubgroupRequest) -> Result<Self> {
        if module.stage != Stage::Compute {
            return Ok(Self { flags: Flags::empty(), required: None, size: Some(offer.usual) });
        }
        let width = module.workgroup_size[0];
        let [least, most] = offer.sizes();
        // From SPIR-V 1.6 on, a driver may choose any of its sizes without being told so.
        let varies_anyway = module.version >= (1, 6);
        let unasked =
            if varies_anyway || wanted.varying == Some(true) { offer.range[1] } else { offer.usual };
        // A pass that insists on full subgroups gets narrower ones, if only those divide its width.
        let narrower = (wanted.full == Some(true) && !width.is_multiple_of(unasked))
            .then(|| 1 << width.trailing_zeros());
        let size = wanted.size.or(narrower.filter(|size| (least..=most).contains(size)));
        let required = size.map(|size| require(offer, module, size)).transpose()?.flatten();

        let lanes = size.unwrap_or(unasked);
        let obstacle = if !offer.can_fill {
            Some("this device cannot promise them".into())
        } else {
            (!width.is_multiple_of(lanes))
                .then(|| format!("its workgroups are {width} wide, and a subgroup has {lanes} threads"))
        };
        let mut flags = match (wanted.full, obstacle) {
            (Some(true), Some(why)) => {
                return Err(Error::Unsupported(format!("it asks for full subgroups, but {why}")));
            }
            (Some(true), None) => Flags::REQUIRE_FULL_SUBGROUPS,
            _ if !module.uses_subgroups() => Flags::empty(),
            (None, None) => Flags::REQUIRE_FULL_SUBGROUPS,
            _ if size.is_none() && offer.can_vary => Flags::ALLOW_VARYING_SUBGROUP_SIZE,
            _ => Flags::empty(),
        };
        match wanted.varying {
            Some(false) => flags &= !Flags::ALLOW_VARYING_SUBGROUP_SIZE,
            // A size that is required cannot vary, and nor can any on a device with no control over them.
            Some(true) if size.is_none() && offer.can_vary => flags |= Flags::ALLOW_VARYING_SUBGROUP_SIZE,
            _ => {}
        }
        let varies = flags.contains(Flags::ALLOW_VARYING_SUBGROUP_SIZE) && offer.range[0] != offer.range[1];
        Ok(Self { flags, required, size: size.or((!varies).then_some(offer.usual)) })
    }

    pub fn is_full(&self) -> bool {
        self.flags.contains(Flags::REQUIRE_FULL_SUBGROUPS)
    }
}

fn require(offer: &SubgroupSupport, module: &Reflection, size: u32) -> Result<Option<u32>> {
    let [least, most] = offer.sizes();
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
    if least != most && threads.div_ceil(size) > offer.most_subgroups {
        return Err(Error::Unsupported(format!(
            "it would have more than {} subgroups of {size}",
            offer.most_subgroups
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
    const FULL: Flags = Flags::REQUIRE_FULL_SUBGROUPS;
    const VARYING: Flags = Flags::ALLOW_VARYING_SUBGROUP_SIZE;

    fn demand(
        offer: SubgroupSupport,
        kernel: &str,
        width: Option<u32>,
        wanted: SubgroupRequest,
    ) -> Result<(Flags, Option<u32>, Option<u32>)> {
        let mut module = builtin::module(kernel).unwrap().reflection;
        module.workgroup_size[0] = width.unwrap_or(module.workgroup_size[0]);
        SubgroupSettings::new(&offer, &module, wanted)
            .map(|demand| (demand.flags, demand.required, demand.size))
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
        for offer in [
            INTEL,
            SubgroupSupport { usual: 64, range: [32, 64], ..INTEL },
            SubgroupSupport { usual: 128, range: [64, 128], ..INTEL },
        ] {
            for kernel in &kernels {
                assert_eq!(
                    demand(offer, kernel, None, SubgroupRequest::default()).unwrap(),
                    (FULL, None, Some(offer.usual)),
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
                let (flags, ..) = demand(INTEL, kernel, Some(64), wanted).unwrap();
                assert_eq!((flags.contains(FULL), flags.contains(VARYING)), (full, varying), "{kernel}");
            }
        }
    }

    #[test]
    fn a_module_asks_for_the_most_that_its_width_allows() {
        let old =
            SubgroupSupport { range: [32; 2], can_require: false, can_vary: false, can_fill: false, ..INTEL };
        for (offer, kernel, width, size, full, wanted) in [
            (INTEL, "harness/lanes", 4, None, None, (VARYING, None, None)),
            (INTEL, "harness/lanes", 48, Some(16), None, (FULL, Some(16), Some(16))),
            (INTEL, "harness/lanes", 4, Some(16), None, (Flags::empty(), Some(16), Some(16))),
            (INTEL, "harness/lanes", 64, None, Some(false), (VARYING, None, None)),
            (INTEL, "harness/lanes", 48, None, Some(true), (FULL, Some(16), Some(16))),
            (INTEL, "harness/touch", 64, None, None, (Flags::empty(), None, Some(32))),
            (INTEL, "harness/touch", 64, None, Some(true), (FULL, None, Some(32))),
            (old, "harness/lanes", 64, None, None, (Flags::empty(), None, Some(32))),
        ] {
            assert_eq!(
                demand(
                    offer,
                    kernel,
                    Some(width),
                    SubgroupRequest { size, full, ..SubgroupRequest::default() }
                )
                .unwrap(),
                wanted,
                "{kernel} {width}"
            );
        }
        for (offer, width, why) in [(INTEL, 4, "are 4 wide"), (old, 64, "cannot promise")] {
            let refusal = demand(
                offer,
                "harness/lanes",
                Some(width),
                SubgroupRequest { full: Some(true), ..SubgroupRequest::default() },
            );
            assert!(matches!(refusal, Err(Error::Unsupported(text)) if text.contains(why)));
        }
    }
}
