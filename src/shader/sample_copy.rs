//! The fragment shaders that copy between a multisampled image and an image that has each sample as a layer.
//!
//! Neither Vulkan nor WebGPU copies between a buffer and a multisampled image, so its contents pass through those layers.
//! Each draw covers its target and reads binding 0.

use super::compile::{Expanded, Wgsl};
use super::{Compiler, partner};
use crate::Result;
use crate::plan::draw::RasterState;
use crate::plan::{
    Constants, KernelSource, Numeric, PipelineSpec, PipelineState, SubgroupRequest, TexelFormat,
};

/// What a draw copies.
#[derive(Clone, Copy, PartialEq)]
pub enum SampleCopy {
    /// From a layer into the samples that the pipeline's mask lets through.
    Spread,
    /// From one sample, whose index is the push constant, into a layer.
    Gather,
}

impl SampleCopy {
    /// The fragment shader for images of a format. It does no arithmetic, so a texel is written as it was read.
    pub fn wgsl(self, format: TexelFormat) -> String {
        let scalar = match format.numeric {
            Numeric::Uint => "u32",
            Numeric::Sint => "i32",
            _ => "f32",
        };
        let (output, channels) = if format.is_depth() {
            ("@builtin(frag_depth) f32".into(), "x")
        } else {
            (format!("@location(0) vec4<{scalar}>"), "xyzw")
        };
        let (texture, level_or_sample) = match self {
            Self::Spread => ("texture_2d", "0"),
            Self::Gather => ("texture_multisampled_2d", "chosen_sample"),
        };
        format!(
            "@group(0) @binding(0) var source: {texture}<{scalar}>;
            var<immediate> chosen_sample: i32;
            @fragment fn main(@builtin(position) at: vec4f) -> {output} {{
                return textureLoad(source, vec2i(at.xy), {level_or_sample}).{channels};
            }}"
        )
    }

    /// The pipeline that runs [`Self::wgsl`] with this state.
    pub fn pipeline(self, format: TexelFormat, raster: RasterState) -> Result<PipelineSpec> {
        let source = Expanded::linked(self.wgsl(format), Vec::new());
        let mut module = Wgsl::parse(&source)?.compile(None, &Constants::new(), &Compiler::Naga.into())?;
        module.kernel = KernelSource::Builtin("the copy of its samples".into());
        let state = PipelineState { raster: Some(raster), ..PipelineState::default() };
        partner::pipeline(vec![module], SubgroupRequest::default(), state)
    }
}
