//! Turns a program's sampler into a bench file's.

use ash::vk::{self, BorderColor, SamplerAddressMode};

use crate::layer::lifting::SamplerDescription;
use crate::plan::{Addressing, CompareOp, Coordinates, Filter, Reduction, Sampler, Wrap};

/// No image has a mip level beyond this, so a greater bound on the level is none.
const LAST_LEVEL: f32 = 31.0;

/// In the order of `VkCompareOp`.
pub const COMPARISONS: [CompareOp; 8] = {
    use CompareOp::{Always, Equal, Greater, GreaterEqual, Less, LessEqual, Never, NotEqual};
    [Never, Less, Equal, LessEqual, Greater, NotEqual, GreaterEqual, Always]
};

fn filter(number: i32) -> Filter {
    if number == vk::Filter::NEAREST.as_raw() { Filter::Nearest } else { Filter::Linear }
}

/// Returns `None` for a border of a custom colour.
fn wrap(mode: i32, border: i32) -> Option<Wrap> {
    Some(match (SamplerAddressMode::from_raw(mode), BorderColor::from_raw(border)) {
        (SamplerAddressMode::REPEAT, _) => Wrap::Repeat,
        (SamplerAddressMode::MIRRORED_REPEAT, _) => Wrap::Mirror,
        (SamplerAddressMode::MIRROR_CLAMP_TO_EDGE, _) => Wrap::MirrorOnce,
        (SamplerAddressMode::CLAMP_TO_EDGE, _) => Wrap::Clamp,
        (_, BorderColor::FLOAT_TRANSPARENT_BLACK | BorderColor::INT_TRANSPARENT_BLACK) => Wrap::Border,
        (_, BorderColor::FLOAT_OPAQUE_BLACK | BorderColor::INT_OPAQUE_BLACK) => Wrap::BlackBorder,
        (_, BorderColor::FLOAT_OPAQUE_WHITE | BorderColor::INT_OPAQUE_WHITE) => Wrap::WhiteBorder,
        _ => return None,
    })
}

/// The closest sampler that a bench file can declare, and any setting that this sampler lacks.
pub fn nearest(given: &SamplerDescription) -> (Sampler, Option<&'static str>) {
    // In the order of `VkSamplerReductionMode`.
    let reductions = [Reduction::Average, Reduction::Min, Reduction::Max];
    let [mag_filter, min_filter] = given.filters;
    let [lod_bias, min_lod, max_lod] = given.levels;
    let modes = given.address.map(|mode| wrap(mode, given.border));
    let sampler = Sampler {
        filter: filter(mag_filter),
        min_filter: (min_filter != mag_filter).then(|| filter(min_filter)),
        mip_filter: filter(given.mip_filter),
        address: Addressing(modes.map(|mode| mode.unwrap_or(Wrap::Border))),
        lod_bias,
        // A negative level is read as level 0.
        min_lod: min_lod.max(0.0),
        max_lod: (max_lod < LAST_LEVEL && !given.counts_texels).then_some(max_lod.max(0.0)),
        compare: given.compare.and_then(|number| COMPARISONS.get(number as usize).copied()),
        anisotropy: (given.anisotropy as u8).max(1),
        reduction: reductions.get(given.reduction as usize).copied().unwrap_or_default(),
        coordinates: if given.counts_texels { Coordinates::Texels } else { Coordinates::Normalised },
    };
    let lost_setting = if modes.contains(&None) {
        Some("such border")
    } else if mag_filter.max(min_filter) > vk::Filter::LINEAR.as_raw() {
        Some("cubic filter")
    } else {
        None
    };
    (sampler, lost_setting)
}
