//! An image with several samples, and the draws by which its contents are written and read.

use std::sync::Arc;

use super::context::Context;
use super::image::DeviceImage;
use super::loaded_plan::LoadedPlan;
use super::memory::DeviceObject;
use super::pipeline::CompiledPipeline;
use crate::Result;
use crate::plan::draw::{Attachment, ColourTarget, DepthTest, Draw, Multisampling, RasterState};
use crate::plan::{
    Access, Binding, BindingSlot, CompareOp, Draft, Image, ImageUsage, Init, Pass, PassKind, PipelineSpec,
    Plan, ResourceId, ResourceShape, ResourceView, Step, Swizzle, TexelFormat,
};
use crate::shader::sample_copy::SampleCopy;

/// The resources of the plan that copies: the multisampled image, and the image that has its samples as layers.
const SAMPLES: ResourceId = ResourceId(0);
const LAYERS: ResourceId = ResourceId(1);

/// A multisampled image, with a plan of its own. That plan's `reset` steps copy the layers into the samples, and its
/// `inspect` steps copy them back.
pub struct MultisampledImage {
    pub copies: LoadedPlan,
}

impl MultisampledImage {
    /// Creates the image called `name`. `compile` makes the pipelines that copy it.
    pub fn new(
        context: &Arc<Context>,
        name: &str,
        shape: Image,
        mut compile: impl FnMut(&PipelineSpec) -> Result<Arc<CompiledPipeline>>,
    ) -> Result<Self> {
        let usage = ImageUsage { sampled: true, attachment: true, ..shape.usage };
        let shape = Image { usage, swizzle: Swizzle::default(), ..shape };
        let plan = copying_plan(name, shape)?;
        let samples = DeviceImage::new(context, &format!("`{name}`"), shape, || Ok(None))?;
        let layers = DeviceObject::new(context, plan.resource(LAYERS), 0)?;
        let objects = vec![Arc::new(DeviceObject::Image(samples)), Arc::new(layers)];
        let compiled = plan.pipelines.iter().map(|pipeline| compile(pipeline)).collect::<Result<_>>()?;
        Ok(Self { copies: LoadedPlan::new(context, plan, compiled, objects)? })
    }

    /// The image itself.
    pub fn samples(&self) -> &DeviceObject {
        &self.copies.objects[SAMPLES.0]
    }

    /// The image through which the samples are written and read, which has each of them as a layer.
    pub fn layers(&self) -> &DeviceObject {
        &self.copies.objects[LAYERS.0]
    }
}

/// The plan that has a draw in each direction for each sample of each layer.
fn copying_plan(name: &str, shape: Image) -> Result<Plan> {
    let mut draft = Draft::default();
    draft.add(name, ResourceShape::Image(shape), Init::Undefined);
    draft.add(name, ResourceShape::Image(shape.with_samples_as_layers()), Init::Undefined);
    let mut plan: Plan = draft.map_pipelines(|_| unreachable!("it has no pipelines yet"))?;

    let gather = add_pipeline(&mut plan, SampleCopy::Gather, shape.format, Multisampling::default())?;
    let one_layer = |resource, layer| ResourceView { resource, span: 0..1, layers: layer..layer + 1 };
    for sample in 0..shape.samples {
        let one_sample =
            Multisampling { samples: shape.samples, mask: 1 << sample, ..Multisampling::default() };
        let spread = add_pipeline(&mut plan, SampleCopy::Spread, shape.format, one_sample)?;
        for layer in 0..shape.layers {
            let in_samples = one_layer(SAMPLES, layer);
            let in_layers = one_layer(LAYERS, sample * shape.layers + layer);
            plan.reset.push(copy_step(spread, shape, sample, &in_layers, &in_samples));
            plan.inspect.push(copy_step(gather, shape, sample, &in_samples, &in_layers));
        }
    }
    Ok(plan)
}

/// Adds a pipeline that copies images of a format, and returns its index.
fn add_pipeline(
    plan: &mut Plan,
    copy: SampleCopy,
    format: TexelFormat,
    multisampling: Multisampling,
) -> Result<usize> {
    let mut raster = RasterState { covers: true, multisampling, ..RasterState::default() };
    if format.is_depth() {
        raster.depth = Some(DepthTest { format, compare: CompareOp::Always, write: true });
    } else {
        let all = ColourTarget::ALL_CHANNELS;
        raster
            .targets
            .push(Some(ColourTarget { format, outputs: all, written: all, blend: None }));
    }
    plan.pipelines.push(copy.pipeline(format, raster)?.into());
    Ok(plan.pipelines.len() - 1)
}

/// The draw that copies one sample of one layer.
fn copy_step(pipeline: usize, shape: Image, sample: u32, from: &ResourceView, to: &ResourceView) -> Step {
    let mut draw = Draw::covering([shape.size[0], shape.size[1]]);
    let attachment = Some(Attachment::of(to.clone()));
    if shape.format.is_depth() {
        draw.depth = attachment;
    } else {
        draw.targets.push(attachment);
    }
    let slot = BindingSlot::Number { set: 0, binding: 0 };
    Step::Pass(Box::new(Pass {
        pipeline,
        kind: PassKind::Draw(draw.into()),
        bindings: vec![Binding {
            slot,
            view: from.clone(),
            sampler: None,
            texels: None,
            access: Access::Read,
        }],
        push_constants: sample.to_le_bytes().into(),
        addresses: Vec::new(),
        phase: None,
    }))
}
