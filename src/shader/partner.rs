//! The other half of a graphics pipeline, made so that a driver can drop none of a lone stage's work.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Error, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl,
    MemoryModel, StorageClass,
};

use super::reflect::reflect;
use crate::plan::reflection::{Scalar, Varying};
use crate::plan::{Constants, Module, Pipeline, Stage, Subgroups};

const FLOAT: Scalar = Scalar::Float(32);
const INT: Scalar = Scalar::Signed(32);

/// The output of [`fragment_reading`].
const COLOUR: Varying = Varying { location: 0, component: 0, scalar: FLOAT, count: 4, second_source: false };

/// The pipeline of one module, with a partner if it is a vertex or fragment shader.
pub fn pipeline(mut module: Module, subgroups: Subgroups) -> crate::Result<Pipeline> {
    let words = match module.reflection.stage {
        Stage::Compute => return Ok(Pipeline { stages: vec![module], subgroups }),
        Stage::Vertex => fragment_reading(&module.reflection.outputs),
        Stage::Fragment => vertex_writing(&module.reflection.inputs),
    };
    let words = words.map_err(|error| crate::Error::Environment(format!("no partner stage: {error}")))?;
    let reflection = reflect(&words, None, &Constants::new())?;
    if subgroups.size.is_some() {
        module
            .notes
            .push("the driver chose the subgroup size: one is required only of compute shaders".into());
    }
    let partner = Module::new(words, reflection, "vkarms".into(), String::new());
    Ok(Pipeline { stages: vec![module, partner], subgroups: Subgroups::default() })
}

/// A vertex shader that gives every component of these a value of its own, which no driver can foresee.
fn vertex_writing(varyings: &[Varying]) -> Result<Vec<u32>, Error> {
    let mut shader = Shader::new()?;
    let (int, index) =
        (shader.ty(INT, 1), shader.built_in(StorageClass::Input, INT, 1, BuiltIn::VertexIndex));
    let index = shader.builder.load(int, None, index, None, [])?;
    let position = shader.built_in(StorageClass::Output, FLOAT, 4, BuiltIn::Position);
    let mut outputs = vec![(position, FLOAT, 4)];
    outputs.extend(
        varyings.iter().map(|one| (shader.varying(StorageClass::Output, one), one.scalar, one.count)),
    );
    let mut value = index;
    for (variable, scalar, count) in outputs {
        let mut parts = Vec::new();
        for _ in 0..count {
            let square = shader.builder.i_mul(int, None, value, value)?;
            value = shader.builder.i_add(int, None, square, index)?;
            parts.push(shader.convert(value, INT, scalar)?);
        }
        shader.store(variable, scalar, &parts)?;
    }
    shader.finish(ExecutionModel::Vertex)
}

/// A fragment shader whose colour depends on every component of these.
fn fragment_reading(varyings: &[Varying]) -> Result<Vec<u32>, Error> {
    let mut shader = Shader::new()?;
    let float = shader.ty(FLOAT, 1);
    let mut sum = shader.builder.constant_bit32(float, 1f32.to_bits());
    for varying in varyings {
        let variable = shader.varying(StorageClass::Input, varying);
        if !matches!(varying.scalar, Scalar::Float(16 | 32)) {
            shader.builder.decorate(variable, Decoration::Flat, []);
        }
        let [part_type, whole_type] = [1, varying.count].map(|count| shader.ty(varying.scalar, count));
        let whole = shader.builder.load(whole_type, None, variable, None, [])?;
        for component in 0..varying.count {
            let part = match varying.count {
                1 => whole,
                _ => shader.builder.composite_extract(part_type, None, whole, [component])?,
            };
            let part = shader.convert(part, varying.scalar, FLOAT)?;
            let square = shader.builder.f_mul(float, None, sum, sum)?;
            sum = shader.builder.f_add(float, None, square, part)?;
        }
    }
    let colour = shader.varying(StorageClass::Output, &COLOUR);
    shader.store(colour, FLOAT, &[sum; 4])?;
    shader.finish(ExecutionModel::Fragment)
}

/// A module whose one function is being written.
struct Shader {
    builder: Builder,
    main: u32,
    interface: Vec<u32>,
    capabilities: indexmap::IndexSet<Capability>,
}

impl Shader {
    fn new() -> Result<Self, Error> {
        let mut builder = Builder::new();
        builder.set_version(1, 3);
        builder.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
        let void = builder.type_void();
        let signature = builder.type_function(void, []);
        let main = builder.begin_function(void, None, FunctionControl::NONE, signature)?;
        builder.begin_block(None)?;
        Ok(Self { builder, main, interface: Vec::new(), capabilities: [Capability::Shader].into() })
    }

    fn ty(&mut self, scalar: Scalar, count: u32) -> u32 {
        if scalar.bits() == 16 {
            self.capabilities.insert(Capability::StorageInputOutput16);
        }
        self.capabilities.extend(match scalar {
            Scalar::Float(64) => Some(Capability::Float64),
            _ if scalar.bits() == 64 => Some(Capability::Int64),
            Scalar::Float(16) => Some(Capability::Float16),
            _ => (scalar.bits() == 16).then_some(Capability::Int16),
        });
        let component = match scalar {
            Scalar::Float(bits) => self.builder.type_float(bits, None),
            Scalar::Signed(bits) => self.builder.type_int(bits, 1),
            Scalar::Unsigned(bits) => self.builder.type_int(bits, 0),
        };
        if count == 1 { component } else { self.builder.type_vector(component, count) }
    }

    fn variable(&mut self, class: StorageClass, scalar: Scalar, count: u32) -> u32 {
        let ty = self.ty(scalar, count);
        let pointer = self.builder.type_pointer(None, class, ty);
        let id = self.builder.id();
        let operands = vec![Operand::StorageClass(class)];
        let variable =
            rspirv::dr::Instruction::new(rspirv::spirv::Op::Variable, Some(pointer), Some(id), operands);
        self.builder.module_mut().types_global_values.push(variable);
        self.interface.push(id);
        id
    }

    fn built_in(&mut self, class: StorageClass, scalar: Scalar, count: u32, which: BuiltIn) -> u32 {
        let id = self.variable(class, scalar, count);
        self.builder.decorate(id, Decoration::BuiltIn, [Operand::BuiltIn(which)]);
        id
    }

    fn varying(&mut self, class: StorageClass, varying: &Varying) -> u32 {
        let id = self.variable(class, varying.scalar, varying.count);
        self.builder.decorate(id, Decoration::Location, [Operand::LiteralBit32(varying.location)]);
        if varying.component > 0 {
            self.builder.decorate(id, Decoration::Component, [Operand::LiteralBit32(varying.component)]);
        }
        id
    }

    fn convert(&mut self, value: u32, from: Scalar, to: Scalar) -> Result<u32, Error> {
        let ty = self.ty(to, 1);
        match (from, to) {
            _ if from == to => Ok(value),
            (Scalar::Float(_), _) => self.builder.f_convert(ty, None, value),
            (_, Scalar::Float(_)) => self.builder.convert_s_to_f(ty, None, value),
            _ if from.bits() == to.bits() => self.builder.bitcast(ty, None, value),
            _ => self.builder.s_convert(ty, None, value),
        }
    }

    fn store(&mut self, variable: u32, scalar: Scalar, parts: &[u32]) -> Result<(), Error> {
        let ty = self.ty(scalar, parts.len() as u32);
        let value = match parts {
            &[only] => only,
            _ => self.builder.composite_construct(ty, None, parts.iter().copied())?,
        };
        self.builder.store(variable, value, None, [])
    }

    fn finish(mut self, model: ExecutionModel) -> Result<Vec<u32>, Error> {
        self.builder.ret()?;
        self.builder.end_function()?;
        self.capabilities.iter().for_each(|&capability| self.builder.capability(capability));
        self.builder.entry_point(model, self.main, "main", &self.interface);
        if model == ExecutionModel::Fragment {
            self.builder.execution_mode(self.main, ExecutionMode::OriginUpperLeft, []);
        }
        Ok(self.builder.module().assemble())
    }
}
