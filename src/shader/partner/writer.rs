//! Writes the SPIR-V of a generated stage.

use indexmap::IndexSet;
use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Error, Instruction, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl,
    MemoryModel, Op, StorageClass,
};

use crate::plan::Stage;
use crate::plan::reflection::{Scalar, Varying, VaryingRate};

pub const FLOAT: Scalar = Scalar::Float(32);
pub const INT: Scalar = Scalar::Signed(32);
pub const UINT: Scalar = Scalar::Unsigned(32);

/// A module whose one function is being written.
pub struct PartnerWriter {
    pub builder: Builder,
    /// The lengths of the inputs and of the outputs that are arrays over vertices.
    pub lengths: [u32; 2],
    stage: Stage,
    main: u32,
    interface: Vec<u32>,
    capabilities: IndexSet<Capability>,
}

/// An input or output: a scalar or vector, or an array of them over vertices.
pub struct StageVariable {
    pub variable: u32,
    pub scalar: Scalar,
    pub count: u32,
    is_arrayed: bool,
}

impl PartnerWriter {
    pub fn new(stage: Stage) -> Result<Self, Error> {
        let mut builder = Builder::new();
        builder.set_version(1, 3);
        builder.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
        let void = builder.type_void();
        let signature = builder.type_function(void, []);
        let main = builder.begin_function(void, None, FunctionControl::NONE, signature)?;
        builder.begin_block(None)?;
        let capabilities = [Capability::Shader].into();
        let mut writer = Self { builder, lengths: [0; 2], stage, main, interface: Vec::new(), capabilities };
        if matches!(stage, Stage::Task | Stage::Mesh) {
            writer.use_meshes(false);
        }
        Ok(writer)
    }

    pub fn capability(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    /// Declares the mesh extension, or with `older` NVIDIA's, which came before it.
    pub fn use_meshes(&mut self, older: bool) {
        self.builder.set_version(1, 4);
        self.capability(if older { Capability::MeshShadingNV } else { Capability::MeshShadingEXT });
        self.builder
            .extension(if older { "SPV_NV_mesh_shader" } else { "SPV_EXT_mesh_shader" });
    }

    pub fn mode(&mut self, mode: ExecutionMode, operands: &[u32]) {
        self.builder.execution_mode(self.main, mode, operands);
    }

    pub fn ty(&mut self, scalar: Scalar, count: u32) -> u32 {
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

    pub fn constant(&mut self, value: u32) -> u32 {
        let uint = self.ty(UINT, 1);
        self.builder.constant_bit32(uint, value)
    }

    fn array(&mut self, element: u32, length: u32) -> u32 {
        let length = self.constant(length);
        self.builder.type_array(element, length)
    }

    fn variable(&mut self, class: StorageClass, ty: u32) -> u32 {
        let pointer = self.builder.type_pointer(None, class, ty);
        let id = self.builder.id();
        let variable =
            Instruction::new(Op::Variable, Some(pointer), Some(id), vec![Operand::StorageClass(class)]);
        self.builder.module_mut().types_global_values.push(variable);
        self.interface.push(id);
        id
    }

    fn port(&mut self, class: StorageClass, per: VaryingRate, scalar: Scalar, count: u32) -> StageVariable {
        let mut ty = self.ty(scalar, count);
        let is_arrayed = per.is_arrayed(self.stage, class);
        if is_arrayed {
            ty = self.array(ty, self.lengths[usize::from(class == StorageClass::Output)]);
        }
        StageVariable { variable: self.variable(class, ty), scalar, count, is_arrayed }
    }

    fn mark(&mut self, variable: u32, which: BuiltIn) {
        self.builder.decorate(variable, Decoration::BuiltIn, [Operand::BuiltIn(which)]);
    }

    pub fn built_in(
        &mut self,
        class: StorageClass,
        which: BuiltIn,
        scalar: Scalar,
        count: u32,
    ) -> StageVariable {
        let port = self.port(class, VaryingRate::Vertex, scalar, count);
        self.mark(port.variable, which);
        port
    }

    /// The value of a built-in that numbers the stage's threads.
    pub fn index(&mut self, which: BuiltIn) -> Result<u32, Error> {
        let int = self.ty(INT, 1);
        let variable = self.variable(StorageClass::Input, int);
        self.mark(variable, which);
        self.builder.load(int, None, variable, None, [])
    }

    pub fn varying(&mut self, class: StorageClass, varying: &Varying) -> StageVariable {
        let port = self.port(class, varying.per, varying.scalar, varying.count);
        self.builder
            .decorate(port.variable, Decoration::Location, [Operand::LiteralBit32(varying.location)]);
        if varying.component > 0 {
            self.builder.decorate(
                port.variable,
                Decoration::Component,
                [Operand::LiteralBit32(varying.component)],
            );
        }
        match varying.per {
            VaryingRate::Vertex => {}
            VaryingRate::Patch => self.builder.decorate(port.variable, Decoration::Patch, []),
            VaryingRate::Primitive => self.builder.decorate(port.variable, Decoration::PerPrimitiveEXT, []),
        }
        port
    }

    pub fn tessellation_levels(&mut self, which: BuiltIn, count: u32, level: u32) -> Result<(), Error> {
        let float = self.ty(FLOAT, 1);
        let ty = self.array(float, count);
        let variable = self.variable(StorageClass::Output, ty);
        self.mark(variable, which);
        self.builder.decorate(variable, Decoration::Patch, []);
        let levels = self.builder.composite_construct(ty, None, vec![level; count as usize])?;
        self.builder.store(variable, levels, None, [])
    }

    /// Ends a task shader by starting one mesh workgroup, with a payload of this many words.
    pub fn emit_mesh(&mut self, words: u32) -> Result<(), Error> {
        let uint = self.ty(UINT, 1);
        let one = self.constant(1);
        let ty = self.array(uint, words);
        let payload = self.variable(StorageClass::TaskPayloadWorkgroupEXT, ty);
        self.builder.emit_mesh_tasks_ext(one, one, one, Some(payload))
    }

    pub fn convert(&mut self, value: u32, from: Scalar, to: Scalar) -> Result<u32, Error> {
        let ty = self.ty(to, 1);
        match (from, to) {
            _ if from == to => Ok(value),
            (Scalar::Float(_), Scalar::Float(_)) => self.builder.f_convert(ty, None, value),
            (Scalar::Signed(_) | Scalar::Unsigned(_), Scalar::Float(_)) => {
                self.builder.convert_s_to_f(ty, None, value)
            }
            _ if from.bits() == to.bits() => self.builder.bitcast(ty, None, value),
            _ => self.builder.s_convert(ty, None, value),
        }
    }

    fn pointer(&mut self, port: &StageVariable, class: StorageClass, index: u32) -> Result<u32, Error> {
        if !port.is_arrayed {
            return Ok(port.variable);
        }
        let ty = self.ty(port.scalar, port.count);
        let pointer = self.builder.type_pointer(None, class, ty);
        self.builder.access_chain(pointer, None, port.variable, [index])
    }

    /// The components of an input, for its first vertex.
    pub fn load(&mut self, port: &StageVariable) -> Result<Vec<u32>, Error> {
        let [part_type, whole_type] = [1, port.count].map(|count| self.ty(port.scalar, count));
        let first = self.constant(0);
        let pointer = self.pointer(port, StorageClass::Input, first)?;
        let whole = self.builder.load(whole_type, None, pointer, None, [])?;
        match port.count {
            1 => Ok(vec![whole]),
            count => (0..count)
                .map(|part| self.builder.composite_extract(part_type, None, whole, [part]))
                .collect(),
        }
    }

    /// `index` is used only if the output is an array.
    pub fn store(&mut self, port: &StageVariable, index: u32, parts: &[u32]) -> Result<(), Error> {
        let ty = self.ty(port.scalar, port.count);
        let value = match parts {
            &[only] => only,
            _ => self.builder.composite_construct(ty, None, parts.iter().copied())?,
        };
        let pointer = self.pointer(port, StorageClass::Output, index)?;
        self.builder.store(pointer, value, None, [])
    }

    pub fn finish(mut self, model: ExecutionModel) -> Result<Vec<u32>, Error> {
        if self.builder.selected_block().is_some() {
            self.builder.ret()?;
        }
        self.builder.end_function()?;
        self.capabilities
            .iter()
            .for_each(|&capability| self.builder.capability(capability));
        self.builder.entry_point(model, self.main, "main", &self.interface);
        Ok(self.builder.module().assemble())
    }
}
