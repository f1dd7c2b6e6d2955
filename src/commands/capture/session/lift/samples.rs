//! The samples of a multisampled image, which no command can copy to a buffer.
//!
//! The layer reads them with a shader from here, which stores each channel as the 32 bits that a shader sees. Those are
//! then turned back into texels of the image's format.

use crate::Result;
use crate::data::ElementType;
use crate::layer::lifting::SAMPLE_GROUP_SIDE;
use crate::plan::{Constants, Image, Numeric, TexelFormat};
use crate::shader::Compiler;
use crate::shader::compile::{Expanded, Wgsl};
use crate::shader::sample_copy::{stored_value_function, wgsl_scalar};

/// How many bytes the shader stores for an image.
pub fn stored_bytes(shape: &Image) -> u64 {
    shape.texels_before(1) * shape.format.channels.len() as u64 * 4
}

/// The shader that stores all of sample 0, then all of sample 1, and so on.
pub fn shader(format: TexelFormat, is_lavapipe: bool) -> Result<Vec<u32>> {
    let scalar = wgsl_scalar(format);
    let stored_value = stored_value_function(format, is_lavapipe);
    let channels = format.channels.len();
    let source = format!(
        "@group(0) @binding(0) var source: texture_multisampled_2d<{scalar}>;
        @group(0) @binding(1) var<storage, read_write> words: array<u32>;
        {stored_value}
        @compute @workgroup_size({SAMPLE_GROUP_SIDE}, {SAMPLE_GROUP_SIDE})
        fn main(@builtin(global_invocation_id) at: vec3u) {{
            let size = textureDimensions(source);
            if any(at.xy >= size) {{ return; }}
            let bits = bitcast<vec4u>(stored(textureLoad(source, vec2i(at.xy), i32(at.z))));
            let texel = (at.z * size.y + at.y) * size.x + at.x;
            for (var channel = 0u; channel < {channels}; channel++) {{
                words[texel * {channels} + channel] = bits[channel];
            }}
        }}"
    );
    let source = Expanded::linked(source, Vec::new());
    let module = Wgsl::parse(&source)?.compile(None, &Constants::new(), &Compiler::Naga.into())?;
    Ok(module.words.to_vec())
}

/// The texels whose channels the shader has stored.
pub fn texels(format: TexelFormat, stored: &[u8]) -> Vec<u8> {
    let is_srgb = format.name.ends_with("-srgb");
    let channels = format.channels.len();
    let (words, _) = stored.as_chunks::<4>();
    let value = |(index, &word): (usize, &[u8; 4])| match format.numeric {
        Numeric::Uint => f64::from(u32::from_ne_bytes(word)),
        Numeric::Sint => i32::from_ne_bytes(word).into(),
        _ if is_srgb && index % channels < 3 => encode_srgb(f32::from_ne_bytes(word).into()),
        _ => f32::from_ne_bytes(word).into(),
    };
    ElementType::of(format).encode(words.iter().enumerate().map(value))
}

/// The stored value of a linear one, by the sRGB standard's curve.
fn encode_srgb(linear: f64) -> f64 {
    if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_shader_reads_of_a_texel_becomes_that_texel_again() {
        let decode = |stored: f32| {
            if stored <= 0.04045 { stored / 12.92 } else { ((stored + 0.055) / 1.055).powf(2.4) }
        };
        let format = TexelFormat::from_name("bgra8unorm-srgb").unwrap();
        for byte in 0..=u8::MAX {
            let unit = f32::from(byte) / 255.0;
            let read = [decode(unit), 0.0, 1.0, unit];
            assert_eq!(texels(format, bytemuck::bytes_of(&read)), [255, 0, byte, byte]);
        }
        let signed = TexelFormat::from_name("rg16sint").unwrap();
        assert_eq!(texels(signed, bytemuck::bytes_of(&[-2i32, 3])), [254, 255, 3, 0]);
    }
}
