//! The images of a lifted call.

use std::ops::Range;

use ash::vk;

use super::planner::CopyPlanner;
use super::refusal::LiftRefusal;
use super::samples;
use crate::layer::lifting::{ImageViewDescription, SampleTransfer, Transfer};
use crate::plan::{self, Swizzle, TexelFormat};

/// An image view that the shader reaches through one descriptor, or that a draw has as an attachment.
pub struct ImageUse {
    pub name: String,
    pub view: ImageViewDescription,
    pub format: TexelFormat,
    pub writes: bool,
    /// For a depth attachment, the view of its stencil if the draw tests that.
    pub stencil: Option<ImageViewDescription>,
}

/// An image as the bench file declares it.
pub struct LiftedImage {
    pub name: String,
    pub shape: plan::Image,
    /// Where each mip level is in the readback buffer, as copied before the call.
    pub before: Vec<Range<u64>>,
    /// The same for the copy made after the call, if the shader may write the image.
    pub after: Option<Vec<Range<u64>>>,
    /// The place of its stencil before the call, if a draw tests that.
    stencil: Option<Vec<Range<u64>>>,
}

/// Whether a bench file can refer to `inner` as a part of `outer`.
fn contains(outer: &ImageViewDescription, inner: &ImageViewDescription) -> bool {
    let within =
        |outer: &Range<u32>, inner: &Range<u32>| outer.start <= inner.start && inner.end <= outer.end;
    (outer.image, outer.format, outer.layout) == (inner.image, inner.format, inner.layout)
        && swizzle(outer) == swizzle(inner)
        && within(&outer.mips, &inner.mips)
        && within(&outer.layers, &inner.layers)
}

fn swizzle(view: &ImageViewDescription) -> Swizzle {
    // `VkComponentSwizzle` counts identity, zero, one, and then the four channels.
    let letter =
        |(&number, own): (&i32, char)| [own, '0', '1', 'r', 'g', 'b', 'a'].get(number as usize).copied();
    let letters: String = view.swizzle.iter().zip("rgba".chars()).filter_map(letter).collect();
    letters.try_into().unwrap_or_default()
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
        let conflicts = |other: &ImageUse| view.overlaps(&other.view) && (writes || other.writes);
        if others.iter().any(|&index| conflicts(&uses[index])) {
            return Err(LiftRefusal::OverlappingViews { name: name.clone() });
        }

        let stencil = parts.iter().find_map(|&index| uses[index].stencil.as_ref());
        let image = plan_image(planner, name, view, *format, writes, stencil)?;
        let name = image.name.clone();
        images.push(image);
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

/// Makes an image of the mip levels and layers of a view, and plans its copies.
fn plan_image(
    planner: &mut CopyPlanner,
    name: &str,
    view: &ImageViewDescription,
    format: TexelFormat,
    writes: bool,
    stencil: Option<&ImageViewDescription>,
) -> Result<LiftedImage, LiftRefusal> {
    let size = view.size.map(|side| (side >> view.mips.start).max(1));
    let mips = view.mips.len() as u32;
    let layers = view.layers.len() as u32;
    let shape = plan::Image {
        mips,
        layers,
        samples: view.samples,
        swizzle: swizzle(view),
        ..plan::Image::new(format, view.dimensions, size)
    };
    let (before, transfer) = plan_copy(planner, view, &shape)?;
    planner.copies.before.push(transfer);
    let mut after = None;
    if writes {
        let (levels, transfer) = plan_copy(planner, view, &shape)?;
        planner.copies.after.push(transfer);
        after = Some(levels);
    }

    let mut image = LiftedImage { name: planner.take_name(name), shape, before, after, stencil: None };
    if let Some(view) = stencil {
        let (levels, transfer) = plan_copy(planner, view, &stencil_shape(shape))?;
        planner.copies.before.push(transfer);
        image.stencil = Some(levels);
    }
    Ok(image)
}

/// The shape of an image's stencil alone.
fn stencil_shape(shape: plan::Image) -> plan::Image {
    plan::Image { format: TexelFormat::from_name("stencil8").expect("Vulkan has it"), ..shape }
}

/// Reserves a range of the readback buffer for each mip level of a view. Returns those, and the transfer that fills them.
fn plan_copy(
    planner: &mut CopyPlanner,
    view: &ImageViewDescription,
    shape: &plan::Image,
) -> Result<(Vec<Range<u64>>, Transfer), LiftRefusal> {
    let view = view.clone();
    let mut format_aspects = view.aspects;
    if shape.format.has_stencil {
        format_aspects = (vk::ImageAspectFlags::DEPTH | vk::ImageAspectFlags::STENCIL).as_raw();
    }
    let mut reserve = |bytes| {
        let offset = planner.reserve(bytes);
        offset..offset + bytes
    };

    if shape.samples == 1 {
        let levels: Vec<_> = (0..shape.mips).map(|mip| reserve(shape.level_bytes(mip))).collect();
        let destinations = levels.iter().map(|level| level.start).collect();
        return Ok((levels, Transfer::Image { view, destinations, format_aspects }));
    }
    let bytes = samples::stored_bytes(shape);
    let level = reserve(bytes);
    let shader = samples::shader(shape.format, planner.is_for_lavapipe).map_err(LiftRefusal::Shader)?;
    let transfer = SampleTransfer { view, format_aspects, destination: level.start, bytes, shader };
    Ok((vec![level], Transfer::Samples(transfer)))
}

impl LiftedImage {
    /// The image's contents, as a bench file takes them, from its `before` or its `after` in the readback buffer.
    pub fn contents(&self, levels: &[Range<u64>], copied: &[u8]) -> Vec<u8> {
        read(self.shape, levels, copied)
    }

    pub fn stencil(&self, copied: &[u8]) -> Option<Vec<u8>> {
        Some(read(stencil_shape(self.shape), self.stencil.as_ref()?, copied))
    }
}

fn read(shape: plan::Image, levels: &[Range<u64>], copied: &[u8]) -> Vec<u8> {
    let levels: Vec<_> = levels
        .iter()
        .map(|level| &copied[level.start as usize..level.end as usize])
        .collect();
    if shape.samples == 1 { levels.concat() } else { samples::texels(shape.format, levels[0]) }
}
