//! Makes up the rest of a render pipeline around one vertex or fragment shader, since Tint runs only when Dawn makes
//! a whole pipeline.

use naga::{Binding, Handle, Interpolation, Sampling, ScalarKind, Type, TypeInner};
use serde_json::{Value, json};

use crate::plan::Stage;
use crate::{Error, Result};

/// Bounds the list of colour targets. Dawn refuses a location past its own limit, which is far below this.
const LAST_TARGET_LOCATION: u32 = 64;

/// One user-defined input or output.
struct WgslVarying {
    location: u32,
    scalar: naga::Scalar,
    components: u8,
    interpolation: Option<Interpolation>,
    sampling: Option<Sampling>,
}

/// The vertex buffers, vertex shader and colour targets that suit an entry point, as the `Surroundings` of
/// `tools/webgpu/runner/compile.js`.
pub fn surroundings(wgsl: &str, entry: &str, stage: Stage) -> Result<Value> {
    let unreadable = |why: &str| {
        Error::Unsupported(format!(
            "a render shader goes through Tint only if naga can read its inputs and outputs: {why}"
        ))
    };
    let module = naga::front::wgsl::parse_str(&wgsl.replace("enable subgroups;", ""))
        .map_err(|error| unreadable(error.message()))?;
    let entry = module.entry_points.iter().find(|candidate| candidate.name == entry);
    let function = &entry.ok_or_else(|| unreadable("no such entry point"))?.function;
    let inputs: Vec<WgslVarying> = function
        .arguments
        .iter()
        .flat_map(|argument| varyings(&module, argument.ty, &argument.binding))
        .collect();

    if stage == Stage::Vertex {
        let attributes: Vec<Value> = inputs.iter().map(WgslVarying::as_vertex_attribute).collect();
        let buffer = json!({ "arrayStride": 16, "attributes": attributes });
        return Ok(json!({ "buffers": [buffer], "vertex": null, "targets": [] }));
    }

    let targets = match &function.result {
        Some(result) => colour_targets(&varyings(&module, result.ty, &result.binding)),
        None => Vec::new(),
    };
    Ok(json!({ "buffers": [], "vertex": vertex_shader(&inputs), "targets": targets }))
}

/// A colour target for each of a fragment shader's outputs, by location, with `null` in the gaps.
fn colour_targets(outputs: &[WgslVarying]) -> Vec<Value> {
    let mut targets = Vec::new();
    for output in outputs {
        // WebGPU has no formats of three channels.
        let channels = match output.components {
            1 => "r",
            2 | 3 => "rg",
            _ => "rgba",
        };
        let location = output.location.min(LAST_TARGET_LOCATION) as usize;
        targets.resize(targets.len().max(location + 1), Value::Null);
        targets[location] = json!({ "format": format!("{channels}16{}", output.format_suffix()) });
    }
    targets
}

/// The WGSL of a vertex shader that writes each of a fragment shader's inputs. It draws the same triangle as the one
/// that covers a target under Vulkan, and gives a float input at location 0 its position in the image.
fn vertex_shader(inputs: &[WgslVarying]) -> String {
    let members: String = inputs.iter().map(WgslVarying::as_struct_member).collect();
    let directive = if members.contains("f16") { "enable f16;" } else { "" };
    let uv_input = inputs
        .iter()
        .find(|input| input.location == 0 && input.scalar.kind == ScalarKind::Float);
    let write_uv = match uv_input {
        Some(uv) => {
            format!("out.at0 = {}(vec4(uv, 0, 1).{});", uv.wgsl_type(), &"xyzw"[..uv.components.into()])
        }
        None => String::new(),
    };
    format!(
        "{directive} struct Out {{ @builtin(position) position: vec4f, {members} }}
        @vertex fn main(@builtin(vertex_index) corner: u32) -> Out {{
            let uv = 2 * vec2f(vec2(corner) == vec2u(2, 1));
            var out: Out;
            out.position = vec4(2 * uv.x - 1, 1 - 2 * uv.y, 0, 1);
            {write_uv}
            return out;
        }}"
    )
}

/// The varyings in an entry point's argument or result: itself, or the members of its struct. Built-ins are left out.
fn varyings(module: &naga::Module, ty: Handle<Type>, binding: &Option<Binding>) -> Vec<WgslVarying> {
    let inner = &module.types[ty].inner;
    if let TypeInner::Struct { members, .. } = inner {
        return members
            .iter()
            .flat_map(|member| varyings(module, member.ty, &member.binding))
            .collect();
    }
    if let Some(Binding::Location { location, interpolation, sampling, .. }) = *binding
        && let Some((size, scalar)) = inner.vector_size_and_scalar()
    {
        let components = size.map_or(1, |size| size as u8);
        return vec![WgslVarying { location, scalar, components, interpolation, sampling }];
    }
    Vec::new()
}

impl WgslVarying {
    /// The kind of its scalars, as WebGPU's formats spell it.
    fn format_suffix(&self) -> &'static str {
        match self.scalar.kind {
            ScalarKind::Uint => "uint",
            ScalarKind::Sint => "sint",
            _ => "float",
        }
    }

    /// Its type in WGSL, such as `vec2<f32>`.
    fn wgsl_type(&self) -> String {
        let letter = match self.scalar.kind {
            ScalarKind::Uint => 'u',
            ScalarKind::Sint => 'i',
            _ => 'f',
        };
        let scalar = format!("{letter}{}", self.scalar.width * 8);
        if self.components == 1 { scalar } else { format!("vec{}<{scalar}>", self.components) }
    }

    /// A `GPUVertexAttribute` that feeds this input.
    fn as_vertex_attribute(&self) -> Value {
        let count = if self.components == 1 { String::new() } else { format!("x{}", self.components) };
        let format = format!("{}32{count}", self.format_suffix());
        json!({ "shaderLocation": self.location, "offset": 0, "format": format })
    }

    /// Its declaration as a member of a WGSL struct, named after its location.
    fn as_struct_member(&self) -> String {
        let interpolate = match (self.interpolation, self.sampling) {
            (Some(kind), Some(sampling)) => format!("@interpolate({kind:?}, {sampling:?})"),
            (Some(kind), None) => format!("@interpolate({kind:?})"),
            (None, _) => String::new(),
        };
        let location = self.location;
        format!("@location({location}) {} at{location}: {}, ", interpolate.to_lowercase(), self.wgsl_type())
    }
}
