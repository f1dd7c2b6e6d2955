//! From what a dispatch was given to what a bench file declares and binds, and the copies that get their contents.
//!
//! It follows from the shader and the dispatch alone, so it is worked out again when the bytes arrive.

use ash::vk;
use indexmap::IndexMap;

use super::buffers::{self, BufferUse, LiftedBuffer};
use super::images::{self, LiftedImage};
use super::members::MemberList;
use super::push::{self, PushConstant};
use super::room::{CopyPlanner, LiftRefusal};
use crate::commands::capture::session::modules::CapturedShader;
use crate::layer::protocol::{self, DescriptorContents as Given, DispatchDescription, GroupCount, Transfer};
use crate::plan::reflection::{Descriptor, DescriptorKind as Kind};
use crate::plan::{Sampler, TexelFormat};

#[derive(Default)]
pub struct LiftLayout {
    pub room: CopyPlanner,
    pub buffers: Vec<LiftedBuffer>,
    pub images: Vec<LiftedImage>,
    pub samplers: Vec<(String, Sampler)>,
    /// Each inline uniform block's name and bytes.
    pub inline: Vec<(String, Vec<u8>)>,
    /// What each binding is given, by `SET.BINDING`.
    pub bind: IndexMap<String, Vec<String>>,
    pub push: Vec<(String, toml::Value)>,
    /// Where an indirect dispatch's counts are among the copies.
    pub counts_at: Option<u64>,
    pub notices: Vec<String>,
}

/// What one descriptor refers to, before the buffers and images that overlap have been joined.
enum PendingDescriptor {
    /// The index of a use.
    Buffer(usize),
    /// The index of a view, and the name of any sampler.
    Image(usize, Option<String>),
    Name(String),
}

#[derive(Default)]
struct DescriptorUses {
    uses: Vec<BufferUse>,
    views: Vec<images::ImageUse>,
}

impl LiftLayout {
    pub fn new(shader: &CapturedShader, dispatch: &DispatchDescription) -> Result<Self, LiftRefusal> {
        let mut layout = Self::default();
        let mut gathered = DescriptorUses::default();
        let mut pending = Vec::new();
        let reflection = &shader.module.reflection;
        for (slot @ [set, binding], given) in &dispatch.bound {
            let aliases: Vec<_> = reflection
                .descriptors
                .iter()
                .filter(|one| one.used && [one.set, one.binding] == *slot)
                .collect();
            let length = aliases
                .iter()
                .map(|one| one.count.map_or(usize::MAX, |count| count as usize))
                .max()
                .unwrap_or(0);
            let elements = given
                .iter()
                .take(length)
                .map(|given| layout.gather(&mut gathered, dispatch, &aliases, given));
            let elements = elements
                .collect::<Result<Vec<_>, _>>()
                .map_err(|why| format!("set {set} binding {binding} {why}"))?;
            pending.push((format!("{set}.{binding}"), elements));
        }
        let constants = push::read(reflection, dispatch, &mut gathered.uses);
        let buffers = buffers::join(&mut layout.room, &mut layout.buffers, &gathered.uses)?;
        let images = images::join(&mut layout.room, &mut layout.images, &gathered.views)?;
        let spell = |element| match element {
            PendingDescriptor::Buffer(index) => buffers[index].clone(),
            PendingDescriptor::Image(index, None) => images[index].clone(),
            PendingDescriptor::Image(index, Some(sampler)) => format!("{} + {sampler}", images[index]),
            PendingDescriptor::Name(name) => name,
        };
        layout.bind = pending
            .into_iter()
            .map(|(key, elements)| (key, elements.into_iter().map(spell).collect()))
            .collect();
        layout.push = constants
            .into_iter()
            .map(|constant: PushConstant| constant.spell(&buffers))
            .collect();
        if let GroupCount::Indirect(span) = dispatch.size {
            let place = layout.room.reserve(span.bytes);
            layout.room.copies.before.push(Transfer::Buffer(span, place));
            layout.counts_at = Some(place);
        }
        if layout.room.copies.after.is_empty() {
            return Err("it can write nothing that a bench file could check".into());
        }
        Ok(layout)
    }

    /// `aliases` are the variables at its binding. Its errors follow the binding's name.
    fn gather(
        &mut self,
        gathered: &mut DescriptorUses,
        dispatch: &DispatchDescription,
        aliases: &[&Descriptor],
        given: &Given,
    ) -> Result<PendingDescriptor, LiftRefusal> {
        let first = aliases[0];
        let kind = aliases.iter().try_fold(first.kind, |kind, other| kind.common(other.kind));
        let name =
            source_name(first).map_or_else(|| format!("set{}_{}", first.set, first.binding), Into::into);
        let writes = aliases.iter().any(|one| one.writable);
        let mut sampler =
            |given: &protocol::SamplerDescription, name: &str| self.sampler(dispatch, given, name);
        Ok(match (kind, given) {
            (Some(Kind::Sampler), Given::Sampler(given) | Given::Image(_, Some(given))) => {
                PendingDescriptor::Name(sampler(given, &name))
            }
            (
                Some(Kind::SampledImage | Kind::StorageImage | Kind::CombinedImageSampler),
                Given::Image(view, given),
            ) => {
                let combined = given.as_ref().filter(|_| kind == Some(Kind::CombinedImageSampler));
                let sampler = combined.map(|given| sampler(given, &format!("{name}_sampler")));
                let (mut view, format) = (view.clone(), format(view.format)?);
                if kind == Some(Kind::StorageImage) {
                    view.mips.end = view.mips.start + 1;
                } else if format.is_depth() && dispatch.on_compute_queue {
                    return Err("is a depth image, which a compute queue may not copy".into());
                }
                gathered.views.push(images::ImageUse { name, view, format, writes });
                PendingDescriptor::Image(gathered.views.len() - 1, sampler)
            }
            (_, Given::Buffer(span) | Given::Texels(span, _)) => {
                let blocks = aliases.iter().filter_map(|one| one.block.as_ref());
                let scalars: Vec<_> = blocks
                    .clone()
                    .flat_map(|block| &block.members)
                    .map(|member| member.scalar)
                    .collect();
                let mut layouts = blocks.clone().map(MemberList::of);
                let members = layouts
                    .next()
                    .flatten()
                    .filter(|first| layouts.all(|other| other.as_ref() == Some(first)));
                gathered.uses.push(BufferUse {
                    members,
                    name,
                    span: *span,
                    skipped: 0,
                    least: blocks.map(|block| block.min_bytes).max().unwrap_or(0),
                    writes,
                    scalar: scalars
                        .first()
                        .copied()
                        .filter(|first| scalars.iter().all(|other| other == first)),
                    format: if let Given::Texels(_, number) = given { Some(format(*number)?) } else { None },
                });
                PendingDescriptor::Buffer(gathered.uses.len() - 1)
            }
            (_, Given::Inline(bytes)) => {
                let name = self.room.name(&name);
                self.inline.push((name.clone(), bytes.clone()));
                PendingDescriptor::Name(name)
            }
            _ => return Err("has something other than what its shader declares".into()),
        })
    }

    fn sampler(
        &mut self,
        dispatch: &DispatchDescription,
        given: &protocol::SamplerDescription,
        name: &str,
    ) -> String {
        let views = dispatch.bound.iter().flat_map(|(_, given)| given);
        let views: Vec<_> = views
            .filter_map(|given| if let Given::Image(view, _) = given { Some(view) } else { None })
            .collect();
        let (sampler, lost) = images::sampler(given, &views);
        let name = self.room.name(name);
        self.notices.extend(
            lost.map(|what| format!("a bench file's sampler has no {what}, so the output may differ")),
        );
        self.samplers.push((name.clone(), sampler));
        name
    }
}

/// Tint names no buffer, but wraps each in a struct that it names after it.
fn source_name(descriptor: &Descriptor) -> Option<&str> {
    let mut names = descriptor.name.iter().chain(&descriptor.aliases);
    let wrapped =
        names.find_map(|name| name.trim_end_matches("_tint_explicit_layout").strip_suffix("_block"));
    wrapped
        .filter(|_| {
            descriptor
                .name
                .as_ref()
                .is_some_and(|name| name == "inner" || name.contains("_block"))
        })
        .or(descriptor.name.as_deref())
}

fn format(number: i32) -> Result<TexelFormat, LiftRefusal> {
    TexelFormat::numbered(number).ok_or_else(|| {
        format!("has the format {:?}, and a bench file takes no compressed one", vk::Format::from_raw(number))
    })
}
