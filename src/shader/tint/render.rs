//! The rest of a render pipeline, around one vertex or fragment shader. Tint runs only when Dawn
//! makes a whole pipeline.

use naga::{Binding, Handle, Interpolation, Sampling, ScalarKind, Type, TypeInner};
use serde_json::{Value, json};

use crate::plan::Stage;
use crate::{Error, Result};

/// One user-defined input or output.
struct WgslVarying {
    location: u32,
    scalar: naga::Scalar,
    components: u8,
    interpolation: (Option<Interpolation>, Option<Sampling>),
}

/// The `Surroundings` of `tools/webgpu/runner/compile.js`.
pub fn surroundings(wgsl: &str, entry: &str, stage: Stage) -> Result<Value> {
    let unread = |why: &str| {
        Error::Unsupported(format!(
            "a render shader goes through Tint only if naga can read its inputs and outputs: {why}"
        ))
    };
    let module = naga::front::wgsl::parse_str(&wgsl.replace("enable subgroups;", ""))
        .map_err(|error| unread(error.message()))?;
    let entry = module.entry_points.iter().find(|candidate| candidate.name == entry);
    let function = &entry.ok_or_else(|| unread("no such entry point"))?.function;
    let inputs = function
        .arguments
        .iter()
        .flat_map(|argument| varyings(&module, argument.ty, &argument.binding));
    if stage == Stage::Vertex {
        let attribute = |input: WgslVarying| {
            let count = if input.components == 1 { String::new() } else { format!("x{}", input.components) };
            json!({ "shaderLocation": input.location, "offset": 0, "format": format!("{}32{count}", input.kind()) })
        };
        let buffer = json!({ "arrayStride": 16, "attributes": Vec::from_iter(inputs.map(attribute)) });
        return Ok(json!({ "buffers": [buffer], "vertex": null, "targets": [] }));
    }

    let mut targets = Vec::new();
    for output in function
        .result
        .iter()
        .flat_map(|result| varyings(&module, result.ty, &result.binding))
    {
        let channels = ["r", "rg", "rg", "rgba"][usize::from(output.components) - 1];
        // Dawn refuses a location past its limit, which is far below this.
        let location = output.location.min(64) as usize;
        targets.resize(targets.len().max(location + 1), Value::Null);
        targets[location] = json!({ "format": format!("{channels}16{}", output.kind()) });
    }
    let inputs: Vec<_> = inputs.into_iter().collect();
    let members: String = inputs.iter().map(WgslVarying::declaration).collect();
    let uv = inputs
        .iter()
        .find(|input| input.location == 0 && input.scalar.kind == ScalarKind::Float);
    let uv =
        uv.map(|uv| format!("out.at0 = {}(vec4(uv, 0, 1).{});", uv.ty(), &"xyzw"[..uv.components.into()]));
    // The same triangle as covers a target natively.
    let vertex = format!(
        "{} struct Out {{ @builtin(position) position: vec4f, {members} }}
        @vertex fn main(@builtin(vertex_index) corner: u32) -> Out {{
            let uv = 2 * vec2f(vec2(corner) == vec2u(2, 1));
            var out: Out;
            out.position = vec4(2 * uv.x - 1, 1 - 2 * uv.y, 0, 1);
            {}
            return out;
        }}",
        if members.contains("f16") { "enable f16;" } else { "" },
        uv.unwrap_or_default()
    );
    Ok(json!({ "buffers": [], "vertex": vertex, "targets": targets }))
}

fn varyings(module: &naga::Module, ty: Handle<Type>, binding: &Option<Binding>) -> Vec<WgslVarying> {
    let inner = &module.types[ty].inner;
    match (inner, binding, inner.vector_size_and_scalar()) {
        (TypeInner::Struct { members, .. }, ..) => members
            .iter()
            .flat_map(|member| varyings(module, member.ty, &member.binding))
            .collect(),
        (_, &Some(Binding::Location { location, interpolation, sampling, .. }), Some((size, scalar))) => {
            let components = size.map_or(1, |size| size as u8);
            vec![WgslVarying { location, scalar, components, interpolation: (interpolation, sampling) }]
        }
        _ => Vec::new(),
    }
}

impl WgslVarying {
    /// As WebGPU's formats spell it.
    fn kind(&self) -> &'static str {
        match self.scalar.kind {
            ScalarKind::Uint => "uint",
            ScalarKind::Sint => "sint",
            _ => "float",
        }
    }

    fn ty(&self) -> String {
        let scalar = format!("{}{}", self.kind()[..1].replace('s', "i"), self.scalar.width * 8);
        if self.components == 1 { scalar } else { format!("vec{}<{scalar}>", self.components) }
    }

    /// As a member of a WGSL struct.
    fn declaration(&self) -> String {
        let ty = self.ty();
        let interpolate = match self.interpolation {
            (Some(kind), Some(sampling)) => format!("@interpolate({kind:?}, {sampling:?})"),
            (Some(kind), None) => format!("@interpolate({kind:?})"),
            (None, _) => String::new(),
        };
        format!("@location({0}) {1} at{0}: {ty}, ", self.location, interpolate.to_lowercase())
    }
}
