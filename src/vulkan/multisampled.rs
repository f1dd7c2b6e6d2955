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
    Access, Binding, BindingSlot, CompareOp, Device, Draft, Image, ImageUsage, Init, Pass, PassKind,
    PipelineSpec, Plan, ResourceId, ResourceShape, ResourceView, StencilOperation, StencilTest, Step,
    Swizzle, TexelFormat,
};
use crate::shader::sample_copy::SampleCopy;

/// The resources of the plan that copies: the multisampled image, and the image that has its samples as layers.
const SAMPLES: ResourceId = ResourceId(0);
const LAYERS: ResourceId = ResourceId(1);

/// A multisampled image, with a plan of its own. That plan's `reset` steps copy the layers into the samples, and its
/// `inspect` steps copy them back, but for any stencil.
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
        let plan = copying_plan(&context.physical.info, name, shape)?;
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
fn copying_plan(device: &Device, name: &str, shape: Image) -> Result<Plan> {
    let mut draft = Draft::default();
    draft.add(name, ResourceShape::Image(shape), Init::Undefined);
    draft.add(name, ResourceShape::Image(shape.with_samples_as_layers()), Init::Undefined);
    let mut plan: Plan = draft.map_pipelines(|_| unreachable!("it has no pipelines yet"))?;

    let mut add_pipeline = |copy: SampleCopy, raster| -> Result<usize> {
        plan.pipelines.push(copy.pipeline(shape.format, device, raster)?.into());
        Ok(plan.pipelines.len() - 1)
    };
    let one_layer = |resource, layer| ResourceView { resource, span: 0..1, layers: layer..layer + 1 };
    let gather = add_pipeline(SampleCopy::Gather, overwriting(shape.format, Multisampling::default()))?;
    let stencil_bits = if shape.usage.stencil { 0..u8::BITS } else { 0..0 };
    for sample in 0..shape.samples {
        let one_sample =
            Multisampling { samples: shape.samples, mask: 1 << sample, ..Multisampling::default() };
        let spread = add_pipeline(SampleCopy::Spread, overwriting(shape.format, one_sample))?;
        let mut spread_bits = Vec::new();
        for bit in stencil_bits.clone() {
            let raster = setting_stencil_bit(shape.format, one_sample, bit);
            spread_bits.push((add_pipeline(SampleCopy::SpreadStencilBit, raster)?, bit));
        }

        for layer in 0..shape.layers {
            let in_samples = Attachment::of(one_layer(SAMPLES, layer));
            let in_layers = Attachment::of(one_layer(LAYERS, sample * shape.layers + layer));
            let first = Attachment { clears_stencil: sample == 0, ..in_samples.clone() };
            plan.reset.push(copy_step(spread, shape, sample, &in_layers.view, first));
            for &(pipeline, bit) in &spread_bits {
                plan.reset
                    .push(copy_step(pipeline, shape, bit, &in_layers.view, in_samples.clone()));
            }
            plan.inspect.push(copy_step(gather, shape, sample, &in_samples.view, in_layers));
        }
    }
    Ok(plan)
}

/// The state of a draw that replaces the colours or depths of an image.
fn overwriting(format: TexelFormat, multisampling: Multisampling) -> RasterState {
    let mut raster = RasterState { covers: true, multisampling, ..RasterState::default() };
    if format.is_depth() {
        raster.depth = Some(DepthTest { format, compare: CompareOp::Always, write: true, stencil: None });
    } else {
        let all = ColourTarget::ALL_CHANNELS;
        raster
            .targets
            .push(Some(ColourTarget { format, outputs: all, written: all, blend: None }));
    }
    raster
}

/// The state of a draw that sets one bit of a stencil, and changes nothing else.
fn setting_stencil_bit(format: TexelFormat, multisampling: Multisampling, bit: u32) -> RasterState {
    let test = StencilTest {
        pass: StencilOperation::Replace,
        reference: 1 << bit,
        write_mask: 1 << bit,
        ..StencilTest::default()
    };
    let depth = DepthTest { format, compare: CompareOp::Always, write: false, stencil: Some([test; 2]) };
    RasterState { covers: true, multisampling, depth: Some(depth), ..RasterState::default() }
}

/// A draw that copies one sample of one layer. `chosen` is the sample or bit that its shader reads.
fn copy_step(pipeline: usize, shape: Image, chosen: u32, from: &ResourceView, to: Attachment) -> Step {
    let mut draw = Draw::covering([shape.size[0], shape.size[1]]);
    let attachment = Some(to);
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
        push_constants: chosen.to_le_bytes().into(),
        addresses: Vec::new(),
        phase: None,
    }))
}
