//! Works out what a lifted dispatch's bench file declares and binds, and which copies get the contents.
//!
//! The layout follows from the shader and the dispatch alone. So it is not kept between planning the copies and
//! receiving their bytes, but worked out both times.

use ash::vk;
use indexmap::IndexMap;

use super::buffers::{self, BufferUse, LiftedBuffer};
use super::images::{self, LiftedImage};
use super::members::MemberList;
use super::planner::CopyPlanner;
use super::push;
use super::refusal::{DescriptorObstacle, LiftRefusal};
use crate::commands::capture::session::modules::CapturedShader;
use crate::layer::lifting::{self, BufferSpan, CallDescription, DescriptorContents, GroupCount, Transfer};
use crate::plan::reflection::{Descriptor, DescriptorKind};
use crate::plan::{Sampler, TexelFormat};

/// The resources and bindings of one lifted dispatch, without their contents.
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
    /// The name and value of each push constant.
    pub push: Vec<(String, toml::Value)>,
    /// For an indirect dispatch, the offset of its workgroup counts in the readback buffer.
    pub counts_at: Option<u64>,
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

/// Every range of a buffer and every image view that the shader reaches.
#[derive(Default)]
struct DescriptorUses {
    buffers: Vec<BufferUse>,
    images: Vec<images::ImageUse>,
}

impl LiftLayout {
    pub fn new(shader: &CapturedShader, dispatch: &CallDescription) -> Result<Self, LiftRefusal> {
        let mut layout = Self::default();
        let mut uses = DescriptorUses::default();
        let mut pending = Vec::new();
        let reflection = &shader.module.reflection;
        for &([set, binding], ref bound) in &dispatch.bound {
            let aliases: Vec<_> = reflection
                .descriptors
                .iter()
                .filter(|descriptor| {
                    descriptor.used && descriptor.set == set && descriptor.binding == binding
                })
                .collect();
            // The program may bind more descriptors than the shader declares. An array with no length takes them all.
            let lengths = aliases
                .iter()
                .map(|alias| alias.count.map_or(usize::MAX, |count| count as usize));
            let length = lengths.max().unwrap_or(0);

            let mut elements = Vec::new();
            for contents in bound.iter().take(length) {
                let element = layout.gather(&mut uses, dispatch, &aliases, contents);
                elements.push(element.map_err(|obstacle| LiftRefusal::Binding { set, binding, obstacle })?);
            }
            pending.push((format!("{set}.{binding}"), elements));
        }

        let constants = push::read(reflection, dispatch, &mut uses.buffers);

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
        layout.push = constants.into_iter().map(|constant| constant.into_entry(&buffers)).collect();

        if let lifting::CallWork::Dispatch(GroupCount::Indirect(span)) = dispatch.work {
            let destination = layout.planner.reserve(span.bytes);
            layout.planner.copies.before.push(Transfer::Buffer { span, destination });
            layout.counts_at = Some(destination);
        }

        if layout.planner.copies.after.is_empty() {
            return Err(LiftRefusal::NoOutputs);
        }
        Ok(layout)
    }

    /// Adds one descriptor to `uses`, or to the layout itself if it cannot overlap another.
    ///
    /// `aliases` are the shader's variables at the descriptor's binding.
    fn gather(
        &mut self,
        uses: &mut DescriptorUses,
        dispatch: &CallDescription,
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
            ) => Ok(PendingDescriptor::Name(self.add_sampler(dispatch, sampler, &name))),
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
                        Some(self.add_sampler(dispatch, sampler, &format!("{name}_sampler")))
                    }
                    _ => None,
                };
                let format = texel_format(view.format)?;
                let mut view = view.clone();
                if kind == Some(DescriptorKind::StorageImage) {
                    // A shader reaches only the first mip level of a storage image.
                    view.mips.end = view.mips.start + 1;
                } else if format.is_depth() && dispatch.on_compute_queue {
                    return Err(DescriptorObstacle::DepthOnComputeQueue);
                }
                uses.images.push(images::ImageUse { name, view, format, writes });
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
    fn add_sampler(
        &mut self,
        dispatch: &CallDescription,
        description: &lifting::SamplerDescription,
        name: &str,
    ) -> String {
        let mut views = Vec::new();
        for contents in dispatch.bound.iter().flat_map(|(_, bound)| bound) {
            if let DescriptorContents::Image(view, _) = contents {
                views.push(view);
            }
        }

        let (sampler, lost_setting) = images::nearest_sampler(description, &views);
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
