//! Generates partner stages, made so that a driver can drop none of their neighbours' work.
//!
//! Each mixes every component that the stage before it writes into one value. From that value it gives every component
//! that the stage after it reads a value of its own, which no driver can foresee.

use rspirv::dr::Error;
use rspirv::spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, StorageClass};

use super::writer::{FLOAT, INT, PartnerWriter, StageVariable, UINT};
use crate::plan::Stage;
use crate::plan::reflection::{Reflection, Scalar, Varying, VaryingRate};

/// The most vertices in a patch, on any device.
const PATCH_LIMIT: u32 = 32;
/// A generated mesh has this many threads, vertices and triangles.
const MESH_SIZE: u32 = 3;
/// The only output of a generated fragment shader.
const COLOUR: Varying = Varying {
    location: 0,
    component: 0,
    scalar: FLOAT,
    count: 4,
    second_source: false,
    rate: VaryingRate::Vertex,
};

/// The stages on either side of a generated one. Each is `None` if there is no such stage, or if it is generated too.
pub struct Neighbours<'a> {
    pub before: Option<&'a Reflection>,
    pub after: Option<&'a Reflection>,
}

impl Neighbours<'_> {
    /// What the generated stage must read.
    fn inputs(&self) -> &[Varying] {
        self.before.map_or(&[], |before| &before.outputs)
    }

    /// What the generated stage must write.
    fn outputs(&self) -> &[Varying] {
        self.after.map_or(&[], |after| &after.inputs)
    }
}

/// Adds the tessellation modes that the `other` tessellation stage lacks. The primitive, the spacing and the winding may
/// each be declared in either stage.
fn complete_tessellation_modes(shader: &mut PartnerWriter, other: Option<&Reflection>) {
    let groups: [&[ExecutionMode]; 3] = [
        &[ExecutionMode::Triangles, ExecutionMode::Quads, ExecutionMode::Isolines],
        &[
            ExecutionMode::SpacingEqual,
            ExecutionMode::SpacingFractionalEven,
            ExecutionMode::SpacingFractionalOdd,
        ],
        &[ExecutionMode::VertexOrderCw, ExecutionMode::VertexOrderCcw],
    ];
    shader.add_capability(Capability::Tessellation);
    for group in groups {
        let is_declared = other.is_some_and(|other| group.iter().any(|mode| other.modes.contains(mode)));
        if !is_declared {
            shader.add_mode(group[0], &[]);
        }
    }
}

/// The SPIR-V of a graphics stage that fits between its neighbours. Geometry shaders are never needed.
pub fn generate(stage: Stage, neighbours: &Neighbours) -> Result<Vec<u32>, Error> {
    let mut shader = PartnerWriter::new(stage)?;
    let model = match stage {
        Stage::Vertex => write_vertex(&mut shader, neighbours),
        Stage::TessellationControl => write_tessellation_control(&mut shader, neighbours),
        Stage::TessellationEvaluation => write_tessellation_evaluation(&mut shader, neighbours),
        Stage::Task => write_task(&mut shader, neighbours),
        Stage::Mesh => write_mesh(&mut shader, neighbours),
        _ => write_fragment(&mut shader, neighbours),
    }?;
    shader.finish(model)
}

/// The SPIR-V of a vertex shader that draws one front-facing triangle over the whole viewport. The fragment shader's
/// first input gets `(u, v, 0, 1)`, where `u` and `v` run from 0 at the top left to 1 at the bottom right.
pub fn covering_triangle(fragment: &Reflection) -> Result<Vec<u32>, Error> {
    let mut shader = PartnerWriter::new(Stage::Vertex)?;
    let index = shader.load_index(BuiltIn::VertexIndex)?;
    let float = shader.type_id(FLOAT, 1);
    let boolean = shader.builder.type_bool();
    let [minus_one, zero, one, two, three] =
        [-1f32, 0.0, 1.0, 2.0, 3.0].map(|number| shader.builder.constant_bit32(float, number.to_bits()));
    let mut position = [zero, zero, zero, one];
    let mut uv = [zero, zero, zero, one];

    // The last corner lies far along x, and the one before it along y.
    for (axis, corner) in [(0, 2), (1, 1)] {
        let corner = shader.uint_constant(corner);
        let is_far = shader.builder.i_equal(boolean, None, index, corner)?;
        position[axis] = shader.builder.select(float, None, is_far, three, minus_one)?;
        uv[axis] = shader.builder.select(float, None, is_far, two, zero)?;
    }

    let variable = shader.declare_built_in(StorageClass::Output, BuiltIn::Position, FLOAT, 4);
    shader.store(&variable, 0, &position)?;
    if let Some(input) = fragment.inputs.first() {
        let variable = shader.declare_varying(StorageClass::Output, input);
        let mut parts = Vec::new();
        for part in uv.into_iter().take(input.count as usize) {
            parts.push(shader.convert(part, FLOAT, input.scalar)?);
        }
        shader.store(&variable, 0, &parts)?;
    }
    shader.finish(ExecutionModel::Vertex)
}

fn write_vertex(shader: &mut PartnerWriter, neighbours: &Neighbours) -> Result<ExecutionModel, Error> {
    let index = shader.load_index(BuiltIn::VertexIndex)?;
    let mut built_ins = vec![shader.declare_built_in(StorageClass::Output, BuiltIn::Position, FLOAT, 4)];
    if neighbours
        .after
        .is_some_and(|after| after.modes.contains(&ExecutionMode::InputPoints))
    {
        built_ins.push(shader.declare_built_in(StorageClass::Output, BuiltIn::PointSize, FLOAT, 1));
    }
    fill_outputs(shader, index, index, built_ins, neighbours.outputs())?;
    Ok(ExecutionModel::Vertex)
}

fn write_tessellation_control(
    shader: &mut PartnerWriter,
    neighbours: &Neighbours,
) -> Result<ExecutionModel, Error> {
    let usual_vertices = |after: &Reflection| if after.modes.contains(&ExecutionMode::Quads) { 4 } else { 3 };
    let vertices = neighbours
        .after
        .map_or(3, |after| after.patch_vertices.unwrap_or(usual_vertices(after)));
    shader.add_mode(ExecutionMode::OutputVertices, &[vertices]);
    complete_tessellation_modes(shader, neighbours.after);
    shader.input_array_length = PATCH_LIMIT;
    shader.output_array_length = vertices;

    let index = shader.load_index(BuiltIn::InvocationId)?;
    let value = mix_inputs_and_position(shader, neighbours)?;
    for (levels, count) in [(BuiltIn::TessLevelOuter, 4), (BuiltIn::TessLevelInner, 2)] {
        shader.write_tessellation_levels(levels, count, value)?;
    }
    let seed = shader.convert(value, FLOAT, INT)?;
    let position = shader.declare_built_in(StorageClass::Output, BuiltIn::Position, FLOAT, 4);
    fill_outputs(shader, seed, index, vec![position], neighbours.outputs())?;
    Ok(ExecutionModel::TessellationControl)
}

fn write_tessellation_evaluation(
    shader: &mut PartnerWriter,
    neighbours: &Neighbours,
) -> Result<ExecutionModel, Error> {
    complete_tessellation_modes(shader, neighbours.before);
    shader.input_array_length = PATCH_LIMIT;
    let index = shader.load_index(BuiltIn::PrimitiveId)?;
    let value = mix_inputs_and_position(shader, neighbours)?;
    let seed = shader.convert(value, FLOAT, INT)?;
    let position = shader.declare_built_in(StorageClass::Output, BuiltIn::Position, FLOAT, 4);
    fill_outputs(shader, seed, index, vec![position], neighbours.outputs())?;
    Ok(ExecutionModel::TessellationEvaluation)
}

fn write_task(shader: &mut PartnerWriter, neighbours: &Neighbours) -> Result<ExecutionModel, Error> {
    shader.add_mode(ExecutionMode::LocalSize, &[1, 1, 1]);
    let words = neighbours.after.map_or(1, |mesh| mesh.payload_bytes.div_ceil(4));
    shader.emit_mesh(words.try_into().unwrap_or(u32::MAX))?;
    Ok(ExecutionModel::TaskEXT)
}

fn write_mesh(shader: &mut PartnerWriter, neighbours: &Neighbours) -> Result<ExecutionModel, Error> {
    shader.add_mode(ExecutionMode::LocalSize, &[MESH_SIZE, 1, 1]);
    shader.add_mode(ExecutionMode::OutputVertices, &[MESH_SIZE]);
    shader.add_mode(ExecutionMode::OutputPrimitivesEXT, &[MESH_SIZE]);
    shader.add_mode(ExecutionMode::OutputTrianglesEXT, &[]);
    shader.output_array_length = MESH_SIZE;

    let size = shader.uint_constant(MESH_SIZE);
    shader.builder.set_mesh_outputs_ext(size, size)?;
    let index = shader.load_index(BuiltIn::LocalInvocationIndex)?;
    let built_ins = vec![
        shader.declare_built_in(StorageClass::Output, BuiltIn::Position, FLOAT, 4),
        shader.declare_built_in(StorageClass::Output, BuiltIn::PrimitiveTriangleIndicesEXT, UINT, 3),
    ];
    fill_outputs(shader, index, index, built_ins, neighbours.outputs())?;
    Ok(ExecutionModel::MeshEXT)
}

fn write_fragment(shader: &mut PartnerWriter, neighbours: &Neighbours) -> Result<ExecutionModel, Error> {
    shader.add_mode(ExecutionMode::OriginUpperLeft, &[]);
    if let Some(before) = neighbours.before.filter(|before| before.stage == Stage::Mesh) {
        shader.enable_mesh_shading(before.capabilities.contains(&Capability::MeshShadingNV));
    }

    let mut inputs = Vec::new();
    for varying in neighbours.inputs() {
        let variable = shader.declare_varying(StorageClass::Input, varying);
        // Only floats of up to 32 bits can be interpolated.
        if !matches!(varying.scalar, Scalar::Float(16 | 32)) {
            shader.builder.decorate(variable.id, Decoration::Flat, []);
        }
        inputs.push(variable);
    }

    let value = mix_inputs(shader, &inputs)?;
    let colour = shader.declare_varying(StorageClass::Output, &COLOUR);
    shader.store(&colour, 0, &[value; 4])?;
    Ok(ExecutionModel::Fragment)
}

/// Declares the position and every varying of the stage before as inputs, and mixes them into one float.
fn mix_inputs_and_position(shader: &mut PartnerWriter, neighbours: &Neighbours) -> Result<u32, Error> {
    let mut inputs = vec![shader.declare_built_in(StorageClass::Input, BuiltIn::Position, FLOAT, 4)];
    for varying in neighbours.inputs() {
        inputs.push(shader.declare_varying(StorageClass::Input, varying));
    }
    mix_inputs(shader, &inputs)
}

/// Loads these inputs, and returns a float that depends on each of their components.
fn mix_inputs(shader: &mut PartnerWriter, inputs: &[StageVariable]) -> Result<u32, Error> {
    let float = shader.type_id(FLOAT, 1);
    let mut sum = shader.builder.constant_bit32(float, 1f32.to_bits());
    for input in inputs {
        for part in shader.load(input)? {
            let part = shader.convert(part, input.scalar, FLOAT)?;
            let square = shader.builder.f_mul(float, None, sum, sum)?;
            sum = shader.builder.f_add(float, None, square, part)?;
        }
    }
    Ok(sum)
}

/// Declares `varyings` as outputs, and writes a different function of the integer `seed` to every component of those
/// and of the built-in `outputs`. `index` is the thread's own element of those that are arrays.
fn fill_outputs(
    shader: &mut PartnerWriter,
    seed: u32,
    index: u32,
    mut outputs: Vec<StageVariable>,
    varyings: &[Varying],
) -> Result<(), Error> {
    for varying in varyings {
        outputs.push(shader.declare_varying(StorageClass::Output, varying));
    }

    let int = shader.type_id(INT, 1);
    let mut value = seed;
    for output in outputs {
        let mut parts = Vec::new();
        for _ in 0..output.count {
            let square = shader.builder.i_mul(int, None, value, value)?;
            value = shader.builder.i_add(int, None, square, index)?;
            parts.push(shader.convert(value, INT, output.scalar)?);
        }
        shader.store(&output, index, &parts)?;
    }
    Ok(())
}
