//! Follows what a command buffer has set for its draws, and describes a draw for the command.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use ash::vk;

use super::graphics::{PassTarget, PipelineSettings, take_parts};
use super::open_pass::ResumablePass;
use super::resources::TrackedResources;
use crate::layer::lifting::{
    DescriptorContents, DrawArguments, DrawCounts, DrawDescription, ImageViewDescription, IndexSpan,
};
use crate::layer::refusal::{LayerRefusal, LiftObstacle, PassObstacle};
use crate::layer::render_state::RenderState;

/// A command that draws, and how it gives its counts.
#[derive(Clone, Copy)]
pub enum DrawCommand {
    Direct {
        is_indexed: bool,
        counts: DrawCounts,
    },
    /// One draw, whose counts are in a buffer.
    Indirect {
        is_indexed: bool,
        buffer: vk::Buffer,
        offset: u64,
    },
    /// Several draws at once, or counts that come from anywhere else.
    Other,
}

/// The part of a buffer that is bound for vertices or indices.
#[derive(Clone, Copy)]
pub struct BoundRange {
    pub buffer: vk::Buffer,
    pub offset: u64,
    /// May be `VK_WHOLE_SIZE`.
    pub bytes: u64,
}

/// What one command has set of the dynamic state.
struct DynamicSetting {
    state: vk::DynamicState,
    /// The attachment, face or vertex buffer that it is for, if each has a setting of its own.
    index: u32,
    apply: Box<dyn Fn(&mut RenderState) + Send>,
}

/// The graphics state of one command buffer, apart from its descriptors and push constants.
#[derive(Default)]
pub struct DrawingState {
    pub pipeline: Option<Arc<PipelineSettings>>,
    /// The latest value of each dynamic state, in the order in which they were set.
    settings: Vec<DynamicSetting>,
    pub vertex_buffers: BTreeMap<u32, BoundRange>,
    pub indices: Option<(BoundRange, vk::IndexType)>,
    /// The pass that was last begun. A secondary command buffer that continues a pass has none.
    pass: Option<Result<ResumablePass, PassObstacle>>,
    /// The queries that have begun since then, and not ended. A pass cannot end before them.
    pub open_queries: HashSet<(vk::QueryPool, u32)>,
    pub is_conditional: bool,
    pub has_transform_feedback: bool,
}

impl DrawingState {
    /// Notes a dynamic state, which `apply` writes into a draw's state if its pipeline leaves that dynamic.
    pub fn set(
        &mut self,
        state: vk::DynamicState,
        index: u32,
        apply: impl Fn(&mut RenderState) + Send + 'static,
    ) {
        self.settings.retain(|earlier| earlier.state != state || earlier.index != index);
        self.settings.push(DynamicSetting { state, index, apply: Box::new(apply) });
    }

    pub fn begin_pass(&mut self, pass: Result<ResumablePass, PassObstacle>) {
        self.pass = Some(pass);
        self.open_queries.clear();
    }

    /// The open pass, if it can be interrupted here.
    pub fn pass(&self) -> Result<&ResumablePass, PassObstacle> {
        match &self.pass {
            None => Err(PassObstacle::Secondary),
            Some(Err(obstacle)) => Err(*obstacle),
            Some(Ok(_)) if !self.open_queries.is_empty() => Err(PassObstacle::OpenQuery),
            Some(Ok(_)) if self.is_conditional => Err(PassObstacle::Conditional),
            Some(Ok(_)) if self.has_transform_feedback => Err(PassObstacle::TransformFeedback),
            Some(Ok(pass)) => Ok(pass),
        }
    }

    /// A pipeline's state, with what the command buffer has set in place of what the pipeline leaves dynamic.
    fn state_of(&self, pipeline: &PipelineSettings) -> RenderState {
        let mut state = pipeline.fixed.clone();
        for (parts, dynamic) in &pipeline.dynamic {
            let mut changed = state.clone();
            for setting in self.settings.iter().filter(|setting| dynamic.contains(&setting.state)) {
                (setting.apply)(&mut changed);
            }
            take_parts(&mut state, *parts, changed);
        }
        state
    }

    pub fn describe(
        &self,
        resources: &TrackedResources,
        command: DrawCommand,
    ) -> Result<DrawDescription, LayerRefusal> {
        let pass = self.pass().map_err(LayerRefusal::Pass)?;
        let pipeline = self.pipeline.as_ref().ok_or(LayerRefusal::Pass(PassObstacle::Unknown))?;
        let state = self.state_of(pipeline);

        let (is_indexed, arguments) = match command {
            DrawCommand::Direct { is_indexed, counts } => (is_indexed, DrawArguments::Direct(counts)),
            DrawCommand::Indirect { is_indexed, buffer, offset } => {
                let words = if is_indexed { 5 } else { 4 };
                let span = resources
                    .span(buffer, offset, 4 * words)
                    .map_err(LayerRefusal::IndirectBuffer)?;
                (is_indexed, DrawArguments::Indirect(span))
            }
            DrawCommand::Other => return Err(LayerRefusal::NotOneDraw),
        };
        let indices = if is_indexed {
            Some(self.index_span(resources).map_err(LayerRefusal::IndexBuffer)?)
        } else {
            None
        };

        let span = |range: &BoundRange| resources.span(range.buffer, range.offset, range.bytes).ok();
        let vertex_buffers = self
            .vertex_buffers
            .iter()
            .filter_map(|(&number, range)| Some((number, span(range)?)));
        let target = |target: Option<PassTarget>, aspect| {
            target
                .map(|target| resources.attachment(target, aspect))
                .transpose()
                .map_err(LayerRefusal::Target)
        };
        let colours = pass.colours.iter().map(|&colour| target(colour, vk::ImageAspectFlags::COLOR));
        let stencil = pass.stencil.filter(|_| state.depth.tests_stencil);
        let depth = pass.depth.filter(|_| state.depth.tests || stencil.is_some());
        Ok(DrawDescription {
            arguments,
            indices,
            vertex_buffers: vertex_buffers.collect(),
            colours: colours.collect::<Result<_, _>>()?,
            depth: target(depth, vk::ImageAspectFlags::DEPTH)?,
            stencil: target(stencil, vk::ImageAspectFlags::STENCIL)?,
            area: pass.area.into(),
            state,
        })
    }

    fn index_span(&self, resources: &TrackedResources) -> Result<IndexSpan, LiftObstacle> {
        let (range, kind) = self.indices.ok_or(LiftObstacle::UnfollowedIndices)?;
        let index_bytes = match kind {
            vk::IndexType::UINT16 => 2,
            vk::IndexType::UINT32 => 4,
            _ => 1,
        };
        Ok(IndexSpan { span: resources.span(range.buffer, range.offset, range.bytes)?, index_bytes })
    }

    /// Gives each bound view of one of the pass's attachments the layout that the attachment has between passes, which
    /// is when it is copied. That is the case for depth that a draw both tests and samples.
    pub fn correct_layouts(
        &self,
        resources: &TrackedResources,
        bound: &mut [([u32; 2], Vec<DescriptorContents>)],
    ) {
        let Ok(pass) = self.pass() else { return };
        let targets = pass.colours.iter().chain([&pass.depth]).flatten();
        let attached: Vec<ImageViewDescription> = targets
            .filter_map(|&target| resources.attachment(target, vk::ImageAspectFlags::empty()).ok())
            .collect();
        for descriptor in bound.iter_mut().flat_map(|(_, descriptors)| descriptors) {
            if let DescriptorContents::Image(view, _) = descriptor
                && let Some(attachment) = attached.iter().find(|attachment| attachment.overlaps(view))
            {
                view.layout = attachment.layout;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ash::vk::GraphicsPipelineLibraryFlagsEXT as Parts;

    use super::*;

    #[test]
    fn a_librarys_dynamic_state_counts_only_in_its_own_parts() {
        let mut drawing = DrawingState::default();
        drawing.set(vk::DynamicState::LINE_WIDTH, 0, |state| state.raster.line_width = 3.0);
        drawing.set(vk::DynamicState::LINE_WIDTH, 0, |state| state.raster.line_width = 5.0);
        let width_with = |parts| {
            let dynamic = vec![(parts, [vk::DynamicState::LINE_WIDTH].into())];
            drawing
                .state_of(&PipelineSettings { dynamic, ..PipelineSettings::default() })
                .raster
                .line_width
        };
        assert_eq!([Parts::PRE_RASTERIZATION_SHADERS, Parts::FRAGMENT_SHADER].map(width_with), [5.0, 0.0]);
    }
}
