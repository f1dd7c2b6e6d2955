//! The images and samplers of a lifted dispatch.

use std::ops::Range;

use ash::vk;

use super::room::{CopyPlanner, LiftRefusal};
use crate::layer::protocol::{self, ImageViewDescription, Transfer};
use crate::plan::{self, CompareOp, Coordinates, Filter, Reduction, Sampler, TexelFormat, Wrap};

/// One descriptor.
pub struct ImageUse {
    pub name: String,
    pub view: ImageViewDescription,
    pub format: TexelFormat,
    pub writes: bool,
}

pub struct LiftedImage {
    pub name: String,
    pub shape: plan::Image,
    /// Where each of its levels is among the copies. The second are there if it can be written.
    pub before: Vec<Range<u64>>,
    pub after: Option<Vec<Range<u64>>>,
}

/// Whether one view can be named as a part of another.
fn holds(outer: &ImageViewDescription, inner: &ImageViewDescription) -> bool {
    let within =
        |outer: &Range<u32>, inner: &Range<u32>| outer.start <= inner.start && inner.end <= outer.end;
    (outer.image, outer.format, outer.layout) == (inner.image, inner.format, inner.layout)
        && within(&outer.mips, &inner.mips)
        && within(&outer.layers, &inner.layers)
}

fn overlap(a: &ImageViewDescription, b: &ImageViewDescription) -> bool {
    let meet = |a: &Range<u32>, b: &Range<u32>| a.start < b.end && b.start < a.end;
    a.image == b.image && meet(&a.mips, &b.mips) && meet(&a.layers, &b.layers)
}

/// Adds an image and its copies for each view that is no part of another. Returns how each use is named.
pub fn join(
    room: &mut CopyPlanner,
    images: &mut Vec<LiftedImage>,
    uses: &[ImageUse],
) -> Result<Vec<String>, LiftRefusal> {
    let mut order: Vec<_> = (0..uses.len()).collect();
    let mut references = vec![None; uses.len()];
    order
        .sort_by_key(|&index| std::cmp::Reverse(uses[index].view.mips.len() * uses[index].view.layers.len()));
    for outer in order {
        let ImageUse { name, view, format, .. } = &uses[outer];
        if references[outer].is_some() {
            continue;
        }
        let (parts, others): (Vec<_>, Vec<_>) =
            (0..uses.len()).partition(|&index| holds(view, &uses[index].view));
        let writes = parts.iter().any(|&index| uses[index].writes);
        if others
            .iter()
            .any(|&index| overlap(view, &uses[index].view) && (writes || uses[index].writes))
        {
            return Err(format!(
                "`{name}` is written, and is also seen through a view that a bench file cannot tie to it"
            ));
        }
        let name = add(room, images, name, view, *format, writes);
        for index in parts {
            let part = |own: &Range<u32>, of: &Range<u32>| {
                format!("{}:{}", own.start - of.start, own.end - of.start)
            };
            let ImageViewDescription { mips, layers, .. } = &uses[index].view;
            references[index] = Some(match (mips, layers) == (&view.mips, &view.layers) {
                true => name.clone(),
                false => format!("{name}[{}, {}]", part(mips, &view.mips), part(layers, &view.layers)),
            });
        }
    }
    Ok(references.into_iter().flatten().collect())
}

fn add(
    room: &mut CopyPlanner,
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
        plan::Image { format, dimensions: view.dimensions, size, mips, layers, usage: Default::default() };
    let aspects = view.aspects | if format.has_stencil { vk::ImageAspectFlags::STENCIL.as_raw() } else { 0 };
    let mut levels = || {
        (0..mips)
            .map(|mip| {
                let bytes = (shape.texels_before(mip + 1) - shape.texels_before(mip)) * format.texel_bytes;
                let place = room.reserve(bytes);
                place..place + bytes
            })
            .collect::<Vec<_>>()
    };
    let before = levels();
    let after = writes.then(levels);
    let transfer = |levels: &Vec<Range<u64>>| {
        Transfer::Image(view.clone(), levels.iter().map(|level| level.start).collect(), aspects)
    };
    room.copies.before.push(transfer(&before));
    room.copies.after.extend(after.as_ref().map(transfer));
    let name = room.name(name);
    images.push(LiftedImage { name: name.clone(), shape, before, after });
    name
}

/// The nearest sampler of a bench file, and a setting that it lacks and that may matter to one of these views.
pub fn sampler(
    given: &protocol::SamplerDescription,
    views: &[&ImageViewDescription],
) -> (Sampler, Option<&'static str>) {
    use CompareOp::{Always, Equal, Greater, GreaterEqual, Less, LessEqual, Never, NotEqual};
    use vk::{BorderColor as Colour, SamplerAddressMode as Mode};
    let filter =
        |number| if number == vk::Filter::NEAREST.as_raw() { Filter::Nearest } else { Filter::Linear };
    let address = match (Mode::from_raw(given.address[0]), Colour::from_raw(given.border)) {
        (Mode::REPEAT, _) => Some(Wrap::Repeat),
        (Mode::MIRRORED_REPEAT, _) => Some(Wrap::Mirror),
        (Mode::CLAMP_TO_EDGE, _) => Some(Wrap::Clamp),
        (Mode::CLAMP_TO_BORDER, Colour::FLOAT_TRANSPARENT_BLACK | Colour::INT_TRANSPARENT_BLACK) => {
            Some(Wrap::Border)
        }
        (Mode::CLAMP_TO_BORDER, Colour::FLOAT_OPAQUE_WHITE | Colour::INT_OPAQUE_WHITE) => {
            Some(Wrap::WhiteBorder)
        }
        _ => None,
    };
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
    let [bias, least, most] = given.levels;
    let lost = [
        (address.is_none(), "such border"),
        (given.address[..axes].iter().any(|&mode| mode != given.address[0]), "address mode for each axis"),
        (given.filters[0] != given.filters[1], "second filter for minifying"),
        (given.filters[0] > vk::Filter::LINEAR.as_raw(), "cubic filter"),
        (
            last_level > 0
                && !given.counts_texels
                && (bias != 0.0 || least > 0.0 || most < last_level as f32),
            "bias or bounds for levels",
        ),
    ];
    (sampler, lost.into_iter().find_map(|(applies, what)| applies.then_some(what)))
}
