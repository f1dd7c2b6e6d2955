//! Works out what a lifted call's bench file declares and binds, and which copies get the contents.
//!
//! The layout follows from the shaders and the call alone. So it is not kept between planning the copies and
//! receiving their bytes, but worked out both times.

use std::ops::Range;

use ash::vk;
use indexmap::IndexMap;
use toml::Table;

use super::buffers::{self, BufferUse, LiftedBuffer};
use super::draw::geometry::LiftedGeometry;
use super::draw::targets::DrawTargets;
use super::draw::{self, LiftedDraw};
use super::images::{self, LiftedImage};
use super::members::MemberList;
use super::planner::CopyPlanner;
use super::refusal::{DescriptorObstacle, LiftRefusal};
use super::shaders::LiftedStages;
use super::{push, samplers};
use crate::layer::lifting::{
    BufferSpan, CallDescription, CallWork, DescriptorContents, GroupCount, SamplerDescription,
};
use crate::plan::reflection::{Descriptor, DescriptorKind};
use crate::plan::{Device, Sampler, TexelFormat};

/// The resources and bindings of one lifted call, without their contents.
#[derive(Default)]
pub struct LiftLayout {
    pub planner: CopyPlanner,
    pub buffers: Vec<LiftedBuffer>,
    pub images: Vec<LiftedImage>,
    pub samplers: Vec<(String, Sampler)>,
    /// Each inline uniform block's name and bytes.
    pub inline: Vec<(String, Vec<u8>)>,
    /// The references for each binding's descriptors, by `SET.BINDING`.
    pub bind: IndexMap<String, Vec<String>>,
    /// The push constants of each stage.
    pub push: Vec<Table>,
    /// For an indirect dispatch, the place of its workgroup counts in the readback buffer.
    pub counts_at: Option<Range<usize>>,
    pub draw: Option<LiftedDraw>,
    /// Warnings about ways in which the bench file differs from the program.
    pub notices: Vec<String>,
}

/// What one descriptor refers to, before the buffers and images that overlap have been joined.
enum PendingDescriptor {
    /// An index into [`DescriptorUses::buffers`].
    Buffer(usize),
    /// An index into [`DescriptorUses::images`], and the name of its sampler if it has one.
    Image(usize, Option<String>),
    /// A sampler or an inline uniform block, which has its name already.
    Name(String),
}

/// Every range of a buffer and every image view that the shaders reach.
#[derive(Default)]
struct DescriptorUses {
    buffers: Vec<BufferUse>,
    images: Vec<images::ImageUse>,
}

impl LiftLayout {
    pub fn new(device: &Device, stages: &LiftedStages, call: &CallDescription) -> Result<Self, LiftRefusal> {
        let mut layout = Self::default();
        layout.planner.is_for_lavapipe = device.is_lavapipe();
        let mut uses = DescriptorUses::default();
        let draw = match &call.work {
            CallWork::Draw(draw) => Some((draw, DrawTargets::gather(stages, draw, &mut uses.images)?)),
            CallWork::Dispatch(_) => None,
        };
        let pending = layout.gather_all(&mut uses, stages, call)?;
        let constants: Vec<_> = stages
            .0
            .iter()
            .map(|stage| push::read(&stage.shader.module.reflection, call, &mut uses.buffers))
            .collect();

        let buffers = buffers::join(&mut layout.planner, &mut layout.buffers, &uses.buffers)?;
        let images = images::join(&mut layout.planner, &mut layout.images, &uses.images)?;
        let reference = |element| match element {
            PendingDescriptor::Buffer(index) => buffers[index].clone(),
            PendingDescriptor::Image(index, None) => images[index].clone(),
            PendingDescriptor::Image(index, Some(sampler)) => format!("{} + {sampler}", images[index]),
            PendingDescriptor::Name(name) => name,
        };
        for (key, elements) in pending {
            layout.bind.insert(key, elements.into_iter().map(reference).collect());
        }
        for of_stage in constants {
            layout
                .push
                .push(of_stage.into_iter().map(|constant| constant.into_entry(&buffers)).collect());
        }

        if let Some((draw, targets)) = draw {
            let keys = draw::keys(draw, &targets, &uses.images, &images, &mut layout.notices)?;
            let geometry = LiftedGeometry::new(&mut layout.planner, &mut layout.buffers, stages, draw)?;
            layout.draw = Some(LiftedDraw { keys, geometry });
        }
        if let CallWork::Dispatch(GroupCount::Indirect(span)) = call.work {
            layout.counts_at = Some(layout.planner.copy_before(span));
        }

        if layout.planner.copies.after.is_empty() {
            return Err(LiftRefusal::NoOutputs);
        }
        Ok(layout)
    }

    /// Gathers every descriptor that the stages use. Returns those of each binding, by `SET.BINDING`.
    fn gather_all(
        &mut self,
        uses: &mut DescriptorUses,
        stages: &LiftedStages,
        call: &CallDescription,
    ) -> Result<Vec<(String, Vec<PendingDescriptor>)>, LiftRefusal> {
        let mut pending = Vec::new();
        for (slot, bound) in &call.bound {
            let [set, binding] = *slot;
            let aliases: Vec<_> =
                stages.descriptors().filter(|alias| alias.set_and_binding() == *slot).collect();
            // The program may bind more descriptors than the shader declares. An array with no length takes them all.
            let lengths = aliases
                .iter()
                .map(|alias| alias.count.map_or(usize::MAX, |count| count as usize));
            let length = lengths.max().unwrap_or(0);

            let mut elements = Vec::new();
            for contents in bound.iter().take(length) {
                let element = self.gather(uses, call, &aliases, contents);
                elements.push(element.map_err(|obstacle| LiftRefusal::Binding { set, binding, obstacle })?);
            }
            pending.push((format!("{set}.{binding}"), elements));
        }
        Ok(pending)
    }

    /// Adds one descriptor to `uses`, or to the layout itself if it cannot overlap another.
    ///
    /// `aliases` are the shader's variables at the descriptor's binding.
    fn gather(
        &mut self,
        uses: &mut DescriptorUses,
        call: &CallDescription,
        aliases: &[&Descriptor],
        contents: &DescriptorContents,
    ) -> Result<PendingDescriptor, DescriptorObstacle> {
        let first = aliases[0];
        let kind = aliases.iter().try_fold(first.kind, |kind, other| kind.common(other.kind));
        let name =
            source_name(first).map_or_else(|| format!("set{}_{}", first.set, first.binding), Into::into);
        let writes = aliases.iter().any(|alias| alias.writable);

        match (kind, contents) {
            (
                Some(DescriptorKind::Sampler),
                DescriptorContents::Sampler(sampler) | DescriptorContents::Image(_, Some(sampler)),
            ) => Ok(PendingDescriptor::Name(self.add_sampler(sampler, &name))),
            (
                Some(
                    DescriptorKind::SampledImage
                    | DescriptorKind::StorageImage
                    | DescriptorKind::CombinedImageSampler,
                ),
                DescriptorContents::Image(view, sampler),
            ) => {
                let sampler_name = match sampler {
                    Some(sampler) if kind == Some(DescriptorKind::CombinedImageSampler) => {
                        Some(self.add_sampler(sampler, &format!("{name}_sampler")))
                    }
                    _ => None,
                };
                let format = texel_format(view.format)?;
                let mut view = view.clone();
                if kind == Some(DescriptorKind::StorageImage) {
                    // A shader reaches only the first mip level of a storage image.
                    view.mips.end = view.mips.start + 1;
                } else if format.is_depth() && call.on_compute_queue {
                    return Err(DescriptorObstacle::DepthOnComputeQueue);
                }
                uses.images.push(images::ImageUse { name, view, format, writes, stencil: None });
                Ok(PendingDescriptor::Image(uses.images.len() - 1, sampler_name))
            }
            (_, DescriptorContents::Buffer(span) | DescriptorContents::Texels(span, _)) => {
                let mut usage = buffer_use(name, *span, writes, aliases);
                if let DescriptorContents::Texels(_, format) = contents {
                    usage.format = Some(texel_format(*format)?);
                }
                uses.buffers.push(usage);
                Ok(PendingDescriptor::Buffer(uses.buffers.len() - 1))
            }
            (_, DescriptorContents::Inline(bytes)) => {
                let name = self.planner.take_name(&name);
                self.inline.push((name.clone(), bytes.clone()));
                Ok(PendingDescriptor::Name(name))
            }
            _ => Err(DescriptorObstacle::WrongKind),
        }
    }

    /// Adds a sampler with a name like `name`, and returns the name that it got.
    fn add_sampler(&mut self, description: &SamplerDescription, name: &str) -> String {
        let (sampler, lost_setting) = samplers::nearest(description);
        if let Some(setting) = lost_setting {
            self.notices
                .push(format!("a bench file's sampler has no {setting}, so the output may differ"));
        }
        let name = self.planner.take_name(name);
        self.samplers.push((name.clone(), sampler));
        name
    }
}

/// Describes a buffer descriptor, with whatever the shader's `aliases` for it agree on.
fn buffer_use(name: String, span: BufferSpan, writes: bool, aliases: &[&Descriptor]) -> BufferUse {
    let blocks: Vec<_> = aliases.iter().filter_map(|alias| alias.block.as_ref()).collect();
    let scalars = blocks.iter().flat_map(|block| &block.members).map(|member| member.scalar);
    let member_lists = blocks.iter().map(|block| MemberList::of(block));
    BufferUse {
        name,
        span,
        skipped: 0,
        declared_bytes: blocks.iter().map(|block| block.min_bytes).max().unwrap_or(0),
        writes,
        scalar: common_value(scalars),
        members: common_value(member_lists).flatten(),
        format: None,
    }
}

/// The value that all the items have. Returns `None` if they differ, or if there are none.
fn common_value<T: PartialEq>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    items.all(|item| item == first).then_some(first)
}

/// The name that a descriptor had in the shader's source.
///
/// Tint gives a buffer no name of its own, but wraps it in a struct that is named after it, such as `bins_block`.
fn source_name(descriptor: &Descriptor) -> Option<&str> {
    let name = descriptor.name.as_ref()?;
    if name != "inner" && !name.contains("_block") {
        return Some(name);
    }
    let mut candidates = std::iter::once(name).chain(&descriptor.aliases);
    let unwrapped =
        candidates.find_map(|name| name.trim_end_matches("_tint_explicit_layout").strip_suffix("_block"));
    unwrapped.or(Some(name))
}

fn texel_format(number: i32) -> Result<TexelFormat, DescriptorObstacle> {
    TexelFormat::from_vulkan(number).ok_or(DescriptorObstacle::UnknownFormat(vk::Format::from_raw(number)))
}
