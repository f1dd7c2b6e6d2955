//! Writes the SPIR-V of a generated stage. Values and types are passed as their ids.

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
    /// The length of each input that is an array over vertices.
    pub input_array_length: u32,
    /// The length of each output that is an array over vertices or primitives.
    pub output_array_length: u32,
    stage: Stage,
    /// The id of the function.
    main: u32,
    /// The ids of the global variables.
    interface: Vec<u32>,
    capabilities: IndexSet<Capability>,
}

/// An input or output: a scalar or vector, or an array of them over vertices.
pub struct StageVariable {
    pub id: u32,
    pub scalar: Scalar,
    /// The number of components.
    pub count: u32,
    is_arrayed: bool,
}

impl PartnerWriter {
    /// Starts a module, and the first block of its function.
    pub fn new(stage: Stage) -> Result<Self, Error> {
        let mut builder = Builder::new();
        builder.set_version(1, 3);
        builder.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
        let void = builder.type_void();
        let signature = builder.type_function(void, []);
        let main = builder.begin_function(void, None, FunctionControl::NONE, signature)?;
        builder.begin_block(None)?;

        let capabilities = [Capability::Shader].into();
        let mut writer = Self {
            builder,
            input_array_length: 0,
            output_array_length: 0,
            stage,
            main,
            interface: Vec::new(),
            capabilities,
        };
        if matches!(stage, Stage::Task | Stage::Mesh) {
            writer.enable_mesh_shading(false);
        }
        Ok(writer)
    }

    pub fn add_capability(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    /// Declares `SPV_EXT_mesh_shader`, or with `is_nvidia` the `SPV_NV_mesh_shader` that came before it.
    pub fn enable_mesh_shading(&mut self, is_nvidia: bool) {
        self.builder.set_version(1, 4);
        if is_nvidia {
            self.add_capability(Capability::MeshShadingNV);
            self.builder.extension("SPV_NV_mesh_shader");
        } else {
            self.add_capability(Capability::MeshShadingEXT);
            self.builder.extension("SPV_EXT_mesh_shader");
        }
    }

    pub fn add_mode(&mut self, mode: ExecutionMode, operands: &[u32]) {
        self.builder.execution_mode(self.main, mode, operands);
    }

    /// The type of a scalar, or of a vector of `count` of them. The capabilities that it needs are added.
    pub fn type_id(&mut self, scalar: Scalar, count: u32) -> u32 {
        if scalar.bits() == 16 {
            self.add_capability(Capability::StorageInputOutput16);
        }
        match scalar {
            Scalar::Float(64) => self.add_capability(Capability::Float64),
            Scalar::Float(16) => self.add_capability(Capability::Float16),
            Scalar::Signed(64) | Scalar::Unsigned(64) => self.add_capability(Capability::Int64),
            Scalar::Signed(16) | Scalar::Unsigned(16) => self.add_capability(Capability::Int16),
            _ => {}
        }

        let component = match scalar {
            Scalar::Float(bits) => self.builder.type_float(bits, None),
            Scalar::Signed(bits) => self.builder.type_int(bits, 1),
            Scalar::Unsigned(bits) => self.builder.type_int(bits, 0),
        };
        if count == 1 { component } else { self.builder.type_vector(component, count) }
    }

    pub fn uint_constant(&mut self, value: u32) -> u32 {
        let uint = self.type_id(UINT, 1);
        self.builder.constant_bit32(uint, value)
    }

    fn array_type(&mut self, element: u32, length: u32) -> u32 {
        let length = self.uint_constant(length);
        self.builder.type_array(element, length)
    }

    /// Declares a global variable, and adds it to the entry point's interface.
    fn declare_variable(&mut self, class: StorageClass, ty: u32) -> u32 {
        let pointer = self.builder.type_pointer(None, class, ty);
        let id = self.builder.id();
        let variable =
            Instruction::new(Op::Variable, Some(pointer), Some(id), vec![Operand::StorageClass(class)]);
        self.builder.module_mut().types_global_values.push(variable);
        self.interface.push(id);
        id
    }

    /// Declares an input or output, as an array if the stage has one element for each vertex or primitive.
    fn declare_stage_variable(
        &mut self,
        class: StorageClass,
        per: VaryingRate,
        scalar: Scalar,
        count: u32,
    ) -> StageVariable {
        let mut ty = self.type_id(scalar, count);
        let is_arrayed = per.is_arrayed(self.stage, class);
        if is_arrayed {
            let length = if class == StorageClass::Output {
                self.output_array_length
            } else {
                self.input_array_length
            };
            ty = self.array_type(ty, length);
        }
        StageVariable { id: self.declare_variable(class, ty), scalar, count, is_arrayed }
    }

    fn decorate_built_in(&mut self, variable: u32, built_in: BuiltIn) {
        self.builder
            .decorate(variable, Decoration::BuiltIn, [Operand::BuiltIn(built_in)]);
    }

    pub fn declare_built_in(
        &mut self,
        class: StorageClass,
        built_in: BuiltIn,
        scalar: Scalar,
        count: u32,
    ) -> StageVariable {
        let variable = self.declare_stage_variable(class, VaryingRate::Vertex, scalar, count);
        self.decorate_built_in(variable.id, built_in);
        variable
    }

    /// Declares and loads a built-in integer that numbers the stage's threads.
    pub fn load_index(&mut self, built_in: BuiltIn) -> Result<u32, Error> {
        let int = self.type_id(INT, 1);
        let variable = self.declare_variable(StorageClass::Input, int);
        self.decorate_built_in(variable, built_in);
        self.builder.load(int, None, variable, None, [])
    }

    /// Declares an input or output that matches a neighbouring stage's.
    pub fn declare_varying(&mut self, class: StorageClass, varying: &Varying) -> StageVariable {
        let variable = self.declare_stage_variable(class, varying.rate, varying.scalar, varying.count);
        self.builder
            .decorate(variable.id, Decoration::Location, [Operand::LiteralBit32(varying.location)]);
        if varying.component > 0 {
            self.builder.decorate(
                variable.id,
                Decoration::Component,
                [Operand::LiteralBit32(varying.component)],
            );
        }
        match varying.rate {
            VaryingRate::Vertex => {}
            VaryingRate::Patch => self.builder.decorate(variable.id, Decoration::Patch, []),
            VaryingRate::Primitive => self.builder.decorate(variable.id, Decoration::PerPrimitiveEXT, []),
        }
        variable
    }

    /// Declares a built-in array of `count` tessellation levels, and sets them all to `level`.
    pub fn write_tessellation_levels(
        &mut self,
        built_in: BuiltIn,
        count: u32,
        level: u32,
    ) -> Result<(), Error> {
        let float = self.type_id(FLOAT, 1);
        let ty = self.array_type(float, count);
        let variable = self.declare_variable(StorageClass::Output, ty);
        self.decorate_built_in(variable, built_in);
        self.builder.decorate(variable, Decoration::Patch, []);
        let levels = self.builder.composite_construct(ty, None, vec![level; count as usize])?;
        self.builder.store(variable, levels, None, [])
    }

    /// Ends a task shader by starting one mesh workgroup, with a payload of this many words.
    pub fn emit_mesh(&mut self, words: u32) -> Result<(), Error> {
        let uint = self.type_id(UINT, 1);
        let one = self.uint_constant(1);
        let ty = self.array_type(uint, words);
        let payload = self.declare_variable(StorageClass::TaskPayloadWorkgroupEXT, ty);
        self.builder.emit_mesh_tasks_ext(one, one, one, Some(payload))
    }

    /// Converts a scalar to another type. The result only has to depend on the value, so a float may be bit-cast.
    pub fn convert(&mut self, value: u32, from: Scalar, to: Scalar) -> Result<u32, Error> {
        let ty = self.type_id(to, 1);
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

    /// A pointer to the element at `index` if the variable is an array, and else to the variable itself.
    fn element_pointer(
        &mut self,
        variable: &StageVariable,
        class: StorageClass,
        index: u32,
    ) -> Result<u32, Error> {
        if !variable.is_arrayed {
            return Ok(variable.id);
        }
        let ty = self.type_id(variable.scalar, variable.count);
        let pointer = self.builder.type_pointer(None, class, ty);
        self.builder.access_chain(pointer, None, variable.id, [index])
    }

    /// Loads the components of an input. Of an array, it loads the first vertex's.
    pub fn load(&mut self, variable: &StageVariable) -> Result<Vec<u32>, Error> {
        let part_type = self.type_id(variable.scalar, 1);
        let whole_type = self.type_id(variable.scalar, variable.count);
        let first = self.uint_constant(0);
        let pointer = self.element_pointer(variable, StorageClass::Input, first)?;
        let whole = self.builder.load(whole_type, None, pointer, None, [])?;
        if variable.count == 1 {
            return Ok(vec![whole]);
        }

        let mut parts = Vec::new();
        for index in 0..variable.count {
            parts.push(self.builder.composite_extract(part_type, None, whole, [index])?);
        }
        Ok(parts)
    }

    /// Stores the components of an output. `index` is used only if the output is an array.
    pub fn store(&mut self, variable: &StageVariable, index: u32, parts: &[u32]) -> Result<(), Error> {
        let ty = self.type_id(variable.scalar, variable.count);
        let value = match parts {
            &[only] => only,
            _ => self.builder.composite_construct(ty, None, parts.iter().copied())?,
        };
        let pointer = self.element_pointer(variable, StorageClass::Output, index)?;
        self.builder.store(pointer, value, None, [])
    }

    /// Ends the function, makes it the entry point `main`, and assembles the module.
    pub fn finish(mut self, model: ExecutionModel) -> Result<Vec<u32>, Error> {
        if self.builder.selected_block().is_some() {
            self.builder.ret()?;
        }
        self.builder.end_function()?;
        for &capability in &self.capabilities {
            self.builder.capability(capability);
        }
        self.builder.entry_point(model, self.main, "main", &self.interface);
        Ok(self.builder.module().assemble())
    }
}
