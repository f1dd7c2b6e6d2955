//! The fragment shaders that copy between a multisampled image and an image that has each sample as a layer.
//!
//! Neither Vulkan nor WebGPU copies between a buffer and a multisampled image, so its contents pass through those layers.
//! Each draw covers its target and reads binding 0.

use super::compile::{Expanded, Wgsl};
use super::{Compiler, partner};
use crate::Result;
use crate::plan::draw::RasterState;
use crate::plan::{
    Constants, Device, KernelSource, Numeric, PipelineSpec, PipelineState, SubgroupRequest, TexelFormat,
};

/// Undoes an error of lavapipe's. It reads the 24-bit depth k as k × 2⁻²⁴ × (1 + 2⁻²³), which is often nearer to k + 1 than
/// to k. It reads both of the two greatest depths as 1.
const LAVAPIPE_DEPTH24: &str = "fn stored(read: vec4f) -> vec4f {
    let steps = read * 0x1p24f;
    let estimate = round(steps - steps * 0x1p-23f);
    let whole = estimate + sign(steps - estimate * 0x1.000002p0f);
    return select((whole + whole * 0x1p-24f) * 0x1p-24f, read, read >= vec4(1));
}";

const SPREAD_STENCIL_BIT: &str = "@group(0) @binding(0) var source: texture_2d<u32>;
var<immediate> bit: u32;
@fragment fn main(@builtin(position) at: vec4f) {
    if ((textureLoad(source, vec2i(at.xy), 0).x >> bit) & 1) == 0 { discard; }
}";

/// The type of a format's channels in WGSL.
pub fn wgsl_scalar(format: TexelFormat) -> &'static str {
    match format.numeric {
        Numeric::Uint => "u32",
        Numeric::Sint => "i32",
        _ => "f32",
    }
}

/// The WGSL function `stored`, which turns what `textureLoad` gives into the value that the texel holds.
pub fn stored_value_function(format: TexelFormat, is_lavapipe: bool) -> String {
    if is_lavapipe && format.channels[0].bits == 24 {
        return LAVAPIPE_DEPTH24.into();
    }
    let scalar = wgsl_scalar(format);
    format!("fn stored(read: vec4<{scalar}>) -> vec4<{scalar}> {{ return read; }}")
}

/// What a draw copies.
#[derive(Clone, Copy, PartialEq)]
pub enum SampleCopy {
    /// From a layer into the samples that the pipeline's mask lets through.
    Spread,
    /// From one sample, whose index is the push constant, into a layer.
    Gather,
    /// Like `Spread`, for one bit of a stencil, whose index is the push constant. A shader cannot write a stencil, so
    /// this discards the texels that lack the bit, and the stencil test sets it in the others.
    SpreadStencilBit,
}

impl SampleCopy {
    /// The fragment shader for images of a format on a device.
    pub fn wgsl(self, format: TexelFormat, device: &Device) -> String {
        let scalar = wgsl_scalar(format);
        let stored = stored_value_function(format, device.is_lavapipe());
        let (output, channels) = if format.is_depth() {
            ("@builtin(frag_depth) f32".into(), "x")
        } else {
            (format!("@location(0) vec4<{scalar}>"), "xyzw")
        };
        let (texture, level_or_sample) = match self {
            Self::Spread => ("texture_2d", "0"),
            Self::Gather => ("texture_multisampled_2d", "chosen_sample"),
            Self::SpreadStencilBit => return SPREAD_STENCIL_BIT.into(),
        };
        format!(
            "@group(0) @binding(0) var source: {texture}<{scalar}>;
            var<immediate> chosen_sample: i32;
            {stored}
            @fragment fn main(@builtin(position) at: vec4f) -> {output} {{
                return stored(textureLoad(source, vec2i(at.xy), {level_or_sample})).{channels};
            }}"
        )
    }

    /// The pipeline that runs [`Self::wgsl`] with this state.
    pub fn pipeline(self, format: TexelFormat, device: &Device, raster: RasterState) -> Result<PipelineSpec> {
        let source = Expanded::linked(self.wgsl(format, device), Vec::new());
        let mut module = Wgsl::parse(&source)?.compile(None, &Constants::new(), &Compiler::Naga.into())?;
        module.kernel = KernelSource::Builtin("the copy of its samples".into());
        let state = PipelineState { raster: Some(raster), ..PipelineState::default() };
        partner::pipeline(vec![module], SubgroupRequest::default(), state)
    }
}
