//! Generated stages, made so that a driver can drop none of their neighbours' work.
//!
//! Each mixes every component that the stage before it writes into one value. From that it gives every component
//! that the stage after it reads a value of its own, which no driver can foresee.

use rspirv::dr::Error;
use rspirv::spirv::{BuiltIn, Capability, Decoration, ExecutionMode as Mode, ExecutionModel, StorageClass};

use super::writer::{FLOAT, INT, PartnerWriter, StageVariable, UINT};
use crate::plan::Stage;
use crate::plan::reflection::{Reflection, Scalar, Varying, VaryingRate};

/// The most vertices in a patch, on any device.
const PATCH_LIMIT: u32 = 32;
/// A generated mesh has this many threads, vertices and triangles.
const MESH_SIZE: u32 = 3;
const COLOUR: Varying = Varying {
    location: 0,
    component: 0,
    scalar: FLOAT,
    count: 4,
    second_source: false,
    per: VaryingRate::Vertex,
};

/// The stages on either side, unless they are generated too.
pub struct Neighbours<'a> {
    pub before: Option<&'a Reflection>,
    pub after: Option<&'a Reflection>,
}

impl Neighbours<'_> {
    fn inputs(&self) -> &[Varying] {
        self.before.map_or(&[], |before| &before.outputs)
    }

    fn outputs(&self) -> &[Varying] {
        self.after.map_or(&[], |after| &after.inputs)
    }

    /// Tessellation's modes may stand in either of its stages. This adds the first of each group of which the other has none.
    fn complete_tessellation(shader: &mut PartnerWriter, other: Option<&Reflection>) {
        let groups: [&[Mode]; 3] = [
            &[Mode::Triangles, Mode::Quads, Mode::Isolines],
            &[Mode::SpacingEqual, Mode::SpacingFractionalEven, Mode::SpacingFractionalOdd],
            &[Mode::VertexOrderCw, Mode::VertexOrderCcw],
        ];
        shader.capability(Capability::Tessellation);
        for group in groups {
            if !other.is_some_and(|other| group.iter().any(|mode| other.modes.contains(mode))) {
                shader.mode(group[0], &[]);
            }
        }
    }
}

pub fn generate(stage: Stage, neighbours: &Neighbours) -> Result<Vec<u32>, Error> {
    let mut shader = PartnerWriter::new(stage)?;
    let model = match stage {
        Stage::Vertex => vertex(&mut shader, neighbours),
        Stage::TessellationControl => control(&mut shader, neighbours),
        Stage::TessellationEvaluation => evaluation(&mut shader, neighbours),
        Stage::Task => task(&mut shader, neighbours),
        Stage::Mesh => mesh(&mut shader, neighbours),
        _ => fragment(&mut shader, neighbours),
    }?;
    shader.finish(model)
}

/// The vertex shader of one triangle that covers the viewport, and faces the front. A fragment shader's only input
/// gets its place in the image, from 0 at the top left to 1, and after those two components 0 and 1.
pub fn cover(fragment: &Reflection) -> Result<Vec<u32>, Error> {
    let mut shader = PartnerWriter::new(Stage::Vertex)?;
    let index = shader.index(BuiltIn::VertexIndex)?;
    let float = shader.ty(FLOAT, 1);
    let boolean = shader.builder.type_bool();
    let [less, zero, one, two, three] =
        [-1f32, 0.0, 1.0, 2.0, 3.0].map(|number| shader.builder.constant_bit32(float, number.to_bits()));
    let mut position = [zero, zero, zero, one];
    let mut uv = [zero, zero, zero, one];
    // The last corner lies far along x, and the one before it along y.
    for (axis, corner) in [(0, 2), (1, 1)] {
        let corner = shader.constant(corner);
        let is_far = shader.builder.i_equal(boolean, None, index, corner)?;
        position[axis] = shader.builder.select(float, None, is_far, three, less)?;
        uv[axis] = shader.builder.select(float, None, is_far, two, zero)?;
    }
    let port = shader.built_in(StorageClass::Output, BuiltIn::Position, FLOAT, 4);
    shader.store(&port, 0, &position)?;
    if let Some(input) = fragment.inputs.first() {
        let port = shader.varying(StorageClass::Output, input);
        let parts = uv
            .into_iter()
            .take(input.count as usize)
            .map(|part| shader.convert(part, FLOAT, input.scalar));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        shader.store(&port, 0, &parts)?;
    }
    shader.finish(ExecutionModel::Vertex)
}

fn vertex(shader: &mut PartnerWriter, neighbours: &Neighbours) -> Result<ExecutionModel, Error> {
    let index = shader.index(BuiltIn::VertexIndex)?;
    let mut built_in = vec![shader.built_in(StorageClass::Output, BuiltIn::Position, FLOAT, 4)];
    if neighbours.after.is_some_and(|after| after.modes.contains(&Mode::InputPoints)) {
        built_in.push(shader.built_in(StorageClass::Output, BuiltIn::PointSize, FLOAT, 1));
    }
    scatter(shader, index, index, built_in, neighbours.outputs())?;
    Ok(ExecutionModel::Vertex)
}

fn control(shader: &mut PartnerWriter, neighbours: &Neighbours) -> Result<ExecutionModel, Error> {
    let usual = |after: &Reflection| if after.modes.contains(&Mode::Quads) { 4 } else { 3 };
    let vertices = neighbours.after.map_or(3, |after| after.patch_vertices.unwrap_or(usual(after)));
    shader.mode(Mode::OutputVertices, &[vertices]);
    Neighbours::complete_tessellation(shader, neighbours.after);
    shader.lengths = [PATCH_LIMIT, vertices];
    let index = shader.index(BuiltIn::InvocationId)?;
    let value = gather_with_position(shader, neighbours)?;
    for (levels, count) in [(BuiltIn::TessLevelOuter, 4), (BuiltIn::TessLevelInner, 2)] {
        shader.tessellation_levels(levels, count, value)?;
    }
    let seed = shader.convert(value, FLOAT, INT)?;
    let position = shader.built_in(StorageClass::Output, BuiltIn::Position, FLOAT, 4);
    scatter(shader, seed, index, vec![position], neighbours.outputs())?;
    Ok(ExecutionModel::TessellationControl)
}

fn evaluation(shader: &mut PartnerWriter, neighbours: &Neighbours) -> Result<ExecutionModel, Error> {
    Neighbours::complete_tessellation(shader, neighbours.before);
    shader.lengths = [PATCH_LIMIT, 0];
    let index = shader.index(BuiltIn::PrimitiveId)?;
    let value = gather_with_position(shader, neighbours)?;
    let seed = shader.convert(value, FLOAT, INT)?;
    let position = shader.built_in(StorageClass::Output, BuiltIn::Position, FLOAT, 4);
    scatter(shader, seed, index, vec![position], neighbours.outputs())?;
    Ok(ExecutionModel::TessellationEvaluation)
}

fn task(shader: &mut PartnerWriter, neighbours: &Neighbours) -> Result<ExecutionModel, Error> {
    shader.mode(Mode::LocalSize, &[1, 1, 1]);
    let words = neighbours.after.map_or(1, |mesh| mesh.payload_bytes.div_ceil(4));
    shader.emit_mesh(words.try_into().unwrap_or(u32::MAX))?;
    Ok(ExecutionModel::TaskEXT)
}

fn mesh(shader: &mut PartnerWriter, neighbours: &Neighbours) -> Result<ExecutionModel, Error> {
    shader.mode(Mode::LocalSize, &[MESH_SIZE, 1, 1]);
    shader.mode(Mode::OutputVertices, &[MESH_SIZE]);
    shader.mode(Mode::OutputPrimitivesEXT, &[MESH_SIZE]);
    shader.mode(Mode::OutputTrianglesEXT, &[]);
    shader.lengths = [0, MESH_SIZE];
    let size = shader.constant(MESH_SIZE);
    shader.builder.set_mesh_outputs_ext(size, size)?;
    let index = shader.index(BuiltIn::LocalInvocationIndex)?;
    let built_in = vec![
        shader.built_in(StorageClass::Output, BuiltIn::Position, FLOAT, 4),
        shader.built_in(StorageClass::Output, BuiltIn::PrimitiveTriangleIndicesEXT, UINT, 3),
    ];
    scatter(shader, index, index, built_in, neighbours.outputs())?;
    Ok(ExecutionModel::MeshEXT)
}

fn fragment(shader: &mut PartnerWriter, neighbours: &Neighbours) -> Result<ExecutionModel, Error> {
    shader.mode(Mode::OriginUpperLeft, &[]);
    if let Some(before) = neighbours.before.filter(|before| before.stage == Stage::Mesh) {
        shader.use_meshes(before.capabilities.contains(&Capability::MeshShadingNV));
    }
    let mut inputs = Vec::new();
    for varying in neighbours.inputs() {
        let port = shader.varying(StorageClass::Input, varying);
        if !matches!(varying.scalar, Scalar::Float(16 | 32)) {
            shader.builder.decorate(port.variable, Decoration::Flat, []);
        }
        inputs.push(port);
    }
    let value = gather(shader, &inputs)?;
    let colour = shader.varying(StorageClass::Output, &COLOUR);
    shader.store(&colour, 0, &[value; 4])?;
    Ok(ExecutionModel::Fragment)
}

fn gather_with_position(shader: &mut PartnerWriter, neighbours: &Neighbours) -> Result<u32, Error> {
    let mut inputs = vec![shader.built_in(StorageClass::Input, BuiltIn::Position, FLOAT, 4)];
    inputs.extend(
        neighbours
            .inputs()
            .iter()
            .map(|varying| shader.varying(StorageClass::Input, varying)),
    );
    gather(shader, &inputs)
}

/// A float that depends on every component of these.
fn gather(shader: &mut PartnerWriter, inputs: &[StageVariable]) -> Result<u32, Error> {
    let float = shader.ty(FLOAT, 1);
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

/// Writes every component of these outputs. `index` is the thread's own element of those that are arrays.
fn scatter(
    shader: &mut PartnerWriter,
    seed: u32,
    index: u32,
    mut outputs: Vec<StageVariable>,
    varyings: &[Varying],
) -> Result<(), Error> {
    outputs.extend(varyings.iter().map(|varying| shader.varying(StorageClass::Output, varying)));
    let int = shader.ty(INT, 1);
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
