//! The images and samplers of a lifted dispatch.

use std::ops::Range;

use ash::vk;

use super::planner::CopyPlanner;
use super::refusal::LiftRefusal;
use crate::layer::lifting::{self, ImageViewDescription, Transfer};
use crate::plan::{self, CompareOp, Coordinates, Filter, ImageUsage, Reduction, Sampler, TexelFormat, Wrap};

/// An image view that the shader reaches through one descriptor.
pub struct ImageUse {
    pub name: String,
    pub view: ImageViewDescription,
    pub format: TexelFormat,
    pub writes: bool,
}

/// An image as the bench file declares it.
pub struct LiftedImage {
    pub name: String,
    pub shape: plan::Image,
    /// Where each mip level is in the readback buffer, as copied before the dispatch.
    pub before: Vec<Range<u64>>,
    /// The same for the copy made after the dispatch, if the shader may write the image.
    pub after: Option<Vec<Range<u64>>>,
}

/// Whether a bench file can refer to `inner` as a part of `outer`.
fn contains(outer: &ImageViewDescription, inner: &ImageViewDescription) -> bool {
    let within =
        |outer: &Range<u32>, inner: &Range<u32>| outer.start <= inner.start && inner.end <= outer.end;
    (outer.image, outer.format, outer.layout) == (inner.image, inner.format, inner.layout)
        && within(&outer.mips, &inner.mips)
        && within(&outer.layers, &inner.layers)
}

/// Whether two views have a mip level of a layer in common.
fn overlap(a: &ImageViewDescription, b: &ImageViewDescription) -> bool {
    let meet = |a: &Range<u32>, b: &Range<u32>| a.start < b.end && b.start < a.end;
    a.image == b.image && meet(&a.mips, &b.mips) && meet(&a.layers, &b.layers)
}

/// Adds an image for each view that is not part of another, and plans its copies.
///
/// Returns the text by which the bench file refers to each use, such as `depth` or `depth[1:2, 0:1]`.
pub fn join(
    planner: &mut CopyPlanner,
    images: &mut Vec<LiftedImage>,
    uses: &[ImageUse],
) -> Result<Vec<String>, LiftRefusal> {
    // The largest views come first, so that each takes in the views that it contains.
    let mut order: Vec<_> = (0..uses.len()).collect();
    order
        .sort_by_key(|&index| std::cmp::Reverse(uses[index].view.mips.len() * uses[index].view.layers.len()));

    let mut references = vec![None; uses.len()];
    for outer in order {
        if references[outer].is_some() {
            continue;
        }
        let ImageUse { name, view, format, .. } = &uses[outer];
        let (parts, others): (Vec<_>, Vec<_>) =
            (0..uses.len()).partition(|&index| contains(view, &uses[index].view));
        let writes = parts.iter().any(|&index| uses[index].writes);
        let conflicts = |other: &ImageUse| overlap(view, &other.view) && (writes || other.writes);
        if others.iter().any(|&index| conflicts(&uses[index])) {
            return Err(LiftRefusal::OverlappingViews { name: name.clone() });
        }

        let name = add_image(planner, images, name, view, *format, writes);
        for index in parts {
            references[index] = Some(reference(&name, view, &uses[index].view));
        }
    }
    Ok(references.into_iter().flatten().collect())
}

/// The text that refers to `part` of the image called `name`, which is made from the view `whole`.
fn reference(name: &str, whole: &ImageViewDescription, part: &ImageViewDescription) -> String {
    if part.mips == whole.mips && part.layers == whole.layers {
        return name.into();
    }
    let slice = |part: &Range<u32>, whole: &Range<u32>| {
        format!("{}:{}", part.start - whole.start, part.end - whole.start)
    };
    format!("{name}[{}, {}]", slice(&part.mips, &whole.mips), slice(&part.layers, &whole.layers))
}

/// Adds an image with the mip levels and layers of a view, and plans its copies. Returns the name that it got.
fn add_image(
    planner: &mut CopyPlanner,
    images: &mut Vec<LiftedImage>,
    name: &str,
    view: &ImageViewDescription,
    format: TexelFormat,
    writes: bool,
) -> String {
    let size = view.size.map(|side| (side >> view.mips.start).max(1));
    let mips = view.mips.len() as u32;
    let layers = view.layers.len() as u32;
    let shape =
        plan::Image { format, dimensions: view.dimensions, size, mips, layers, usage: ImageUsage::default() };
    let mut format_aspects = view.aspects;
    if format.has_stencil {
        format_aspects |= vk::ImageAspectFlags::STENCIL.as_raw();
    }

    let transfer = |levels: &[Range<u64>]| Transfer::Image {
        view: view.clone(),
        destinations: levels.iter().map(|level| level.start).collect(),
        format_aspects,
    };

    let before = reserve_levels(planner, &shape);
    planner.copies.before.push(transfer(&before));
    let mut after = None;
    if writes {
        let levels = reserve_levels(planner, &shape);
        planner.copies.after.push(transfer(&levels));
        after = Some(levels);
    }

    let name = planner.take_name(name);
    images.push(LiftedImage { name: name.clone(), shape, before, after });
    name
}

/// Reserves a range of the readback buffer for each mip level of an image.
fn reserve_levels(planner: &mut CopyPlanner, shape: &plan::Image) -> Vec<Range<u64>> {
    let mut levels = Vec::new();
    for mip in 0..shape.mips {
        let texels = shape.texels_before(mip + 1) - shape.texels_before(mip);
        let bytes = texels * shape.format.texel_bytes;
        let offset = planner.reserve(bytes);
        levels.push(offset..offset + bytes);
    }
    levels
}

/// The closest sampler that a bench file can declare.
///
/// Also names a setting that this sampler lacks, if that may matter for one of `views`.
pub fn nearest_sampler(
    given: &lifting::SamplerDescription,
    views: &[&ImageViewDescription],
) -> (Sampler, Option<&'static str>) {
    use CompareOp::{Always, Equal, Greater, GreaterEqual, Less, LessEqual, Never, NotEqual};
    use vk::{BorderColor, SamplerAddressMode};
    let filter =
        |number| if number == vk::Filter::NEAREST.as_raw() { Filter::Nearest } else { Filter::Linear };
    let address = match (SamplerAddressMode::from_raw(given.address[0]), BorderColor::from_raw(given.border))
    {
        (SamplerAddressMode::REPEAT, _) => Some(Wrap::Repeat),
        (SamplerAddressMode::MIRRORED_REPEAT, _) => Some(Wrap::Mirror),
        (SamplerAddressMode::CLAMP_TO_EDGE, _) => Some(Wrap::Clamp),
        (
            SamplerAddressMode::CLAMP_TO_BORDER,
            BorderColor::FLOAT_TRANSPARENT_BLACK | BorderColor::INT_TRANSPARENT_BLACK,
        ) => Some(Wrap::Border),
        (
            SamplerAddressMode::CLAMP_TO_BORDER,
            BorderColor::FLOAT_OPAQUE_WHITE | BorderColor::INT_OPAQUE_WHITE,
        ) => Some(Wrap::WhiteBorder),
        _ => None,
    };
    // These two lists are in the order of `VkCompareOp` and of `VkSamplerReductionMode`.
    let comparisons = [Never, Less, Equal, LessEqual, Greater, NotEqual, GreaterEqual, Always];
    let reductions = [Reduction::Average, Reduction::Min, Reduction::Max];
    let sampler = Sampler {
        filter: filter(given.filters[0]),
        mip_filter: filter(given.mip_filter),
        address: address.unwrap_or_default(),
        compare: given.compare.and_then(|number| comparisons.get(number as usize).copied()),
        anisotropy: (given.anisotropy as u8).max(1),
        reduction: reductions.get(given.reduction as usize).copied().unwrap_or_default(),
        coordinates: if given.counts_texels { Coordinates::Texels } else { Coordinates::Normalised },
    };
    let axes = views.iter().map(|view| view.dimensions).max().unwrap_or(1);
    let last_level = views.iter().map(|view| view.mips.len() - 1).max().unwrap_or(0);
    let [mag_filter, min_filter] = given.filters;
    let [bias, min_lod, max_lod] = given.levels;
    let alters_levels = bias != 0.0 || min_lod > 0.0 || max_lod < last_level as f32;
    let lost_setting = if address.is_none() {
        Some("such border")
    } else if given.address[..axes].iter().any(|&mode| mode != given.address[0]) {
        Some("address mode for each axis")
    } else if mag_filter != min_filter {
        Some("second filter for minifying")
    } else if mag_filter > vk::Filter::LINEAR.as_raw() {
        Some("cubic filter")
    } else if last_level > 0 && !given.counts_texels && alters_levels {
        Some("bias or bounds for levels")
    } else {
        None
    };
    (sampler, lost_setting)
}
