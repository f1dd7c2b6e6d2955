//! Follows a pointer back to its variable, and works out which bytes it points to and which indices need a check.

use spirv::{Decoration, Op, StorageClass};

use super::program::SpirvProgram;
use super::site::{AccessTarget, MemoryKind, PathStep};
use crate::shader::reflect::{Type, TypeShape};

/// The path from a pointer's root to what the pointer points to.
pub struct AccessChain {
    /// Where the pointer starts from: a variable, a parameter, an address, or something that cannot be followed.
    pub root: u32,
    pub class: StorageClass,
    /// What is accessed. Its memory is `Private` if the root is no variable and no address.
    pub target: AccessTarget,
    /// The constant part of the byte offset from the root. The rest is each index times its stride.
    pub base: u32,
    /// The indices into arrays, matrices and vectors, from the outermost.
    pub indices: Vec<ChainIndex>,
}

/// One index of an access chain.
pub struct ChainIndex {
    pub id: u32,
    /// The index's position in the target's path.
    pub step: u32,
    /// The bytes between elements, or 0 in an array of descriptors.
    pub stride: u32,
    pub limit: IndexLimit,
}

/// What an index must be below.
#[derive(Clone, Copy, PartialEq)]
pub enum IndexLimit {
    /// The index is a constant within bounds, or nothing says what its bounds are.
    None,
    /// The literal number of a matrix's columns or of a vector's components.
    Number(u32),
    /// The id of the constant that is an array's length.
    Length(u32),
    /// The length of the runtime array that ends a buffer. `block` is the type of the buffer's struct, and
    /// `member` is the array's index in it.
    Tail { block: u32, member: u32 },
    /// The literal length of an array of descriptors.
    Descriptors(u32),
}

/// The state of a walk along the indices of an access chain.
struct ChainWalk<'a> {
    program: &'a SpirvProgram<'a>,
    /// The type that the walk has come to.
    ty: u32,
    /// Whether offsets and strides are decorated. Otherwise they are those of std430.
    is_explicit: bool,
    /// The bytes between the columns, and between the rows, of the matrices in the latest member.
    matrix_steps: [u64; 2],
    /// The bytes between a vector's components, if it is a column of such a matrix.
    component_step: Option<u64>,
    /// The limit of an index into the latest member, if that member is a runtime array.
    tail: IndexLimit,
}

/// The array, matrix or vector that one index goes into.
struct IndexedDimension {
    /// The bytes between its elements.
    stride: u64,
    /// The number of its elements, if a constant index can be checked against that at once.
    length: Option<u64>,
    limit: IndexLimit,
}

impl IndexedDimension {
    /// The columns of a matrix, or the components of a vector.
    fn fixed(stride: u64, count: u32) -> Self {
        Self { stride, length: Some(count.into()), limit: IndexLimit::Number(count) }
    }
}

impl AccessChain {
    /// Follows a pointer back to its root. `None` if the value is no pointer, or an untyped one.
    pub fn new(program: &SpirvProgram, pointer: u32) -> Option<Self> {
        let (class, pointee) = program.pointee(pointer)?;
        let (root, mut indices) = trace_to_root(program, pointer);
        let is_shaders_own =
            matches!(class, StorageClass::Private | StorageClass::Function | StorageClass::Workgroup);
        // A stripped module's variable goes by its id, as a disassembler shows it. A buffer has its bench file's name.
        let name = match program.declarations.name(root, None) {
            Some(name) => name.into(),
            None if is_shaders_own => format!("%{root}"),
            None => String::new(),
        };
        let target =
            AccessTarget { memory: memory_kind(program, root, class), name, ..AccessTarget::default() };
        let mut chain = Self { root, class, target, base: 0, indices: Vec::new() };

        let (_, ty) = program.pointee(root)?;
        let mut walk = ChainWalk {
            program,
            ty,
            is_explicit: !is_shaders_own || chain.target.memory == MemoryKind::Workgroup(0),
            matrix_steps: [0; 2],
            component_step: None,
            tail: IndexLimit::None,
        };
        // A device address is checked as a whole against the regions, so its indices do not matter.
        if class == StorageClass::PhysicalStorageBuffer {
            walk.ty = pointee;
            indices.clear();
        }
        for id in indices {
            if walk.enter(id, &mut chain).is_none() {
                break;
            }
        }
        chain.target.bytes = walk.bytes()?;
        Some(chain)
    }

    /// The chain's index into an array of descriptors, if it has one.
    pub fn descriptor(&self) -> Option<&ChainIndex> {
        self.indices
            .first()
            .filter(|index| matches!(index.limit, IndexLimit::Descriptors(_)))
    }
}

/// Whether other threads can reach memory of this storage class.
pub fn is_shared(class: StorageClass) -> bool {
    use StorageClass::{Image, PhysicalStorageBuffer, StorageBuffer, Uniform, Workgroup};
    matches!(class, Workgroup | StorageBuffer | Uniform | PhysicalStorageBuffer | Image)
}

/// The root that a pointer starts from, and the ids of the indices that lead from there.
pub fn trace_to_root(program: &SpirvProgram, mut pointer: u32) -> (u32, Vec<u32>) {
    let mut indices = Vec::new();
    // In a valid module an id is defined before its uses, so this ends long before the count does.
    for _ in 0..u16::MAX {
        let Some(definition) = program.definition(pointer) else { break };
        let is_address = || {
            program
                .pointee(pointer)
                .is_some_and(|(class, _)| class == StorageClass::PhysicalStorageBuffer)
        };
        match (definition.op, definition.operands) {
            (Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject, [base, added @ ..]) => {
                indices.splice(..0, added.iter().copied());
                pointer = *base;
            }
            (Op::PtrAccessChain, [base, ..]) if is_address() => pointer = *base,
            _ => break,
        }
    }
    (pointer, indices)
}

/// Which memory a pointer of this storage class points to, given its root.
fn memory_kind(program: &SpirvProgram, root: u32, class: StorageClass) -> MemoryKind {
    let decoration = |id, which| program.declarations.decoration(id, which);
    let is_variable = program.definition(root).is_some_and(|definition| definition.op == Op::Variable);
    let slot =
        [Decoration::DescriptorSet, Decoration::Binding].map(|which| decoration(root, which).unwrap_or(0));
    let is_block = || {
        program
            .pointee(root)
            .is_some_and(|(_, ty)| decoration(ty, Decoration::Block).is_some())
    };
    match class {
        StorageClass::PhysicalStorageBuffer => MemoryKind::Pointer,
        _ if !is_variable => MemoryKind::Private,
        StorageClass::Workgroup => MemoryKind::Workgroup(if is_block() { 0 } else { root }),
        StorageClass::StorageBuffer | StorageClass::Uniform => MemoryKind::Buffer(slot),
        StorageClass::UniformConstant => MemoryKind::Image(slot),
        _ => MemoryKind::Private,
    }
}

impl ChainWalk<'_> {
    fn layout(&self) -> Option<&Type> {
        self.program.declarations.layout(self.ty)
    }

    /// Goes into the part that the index with this id picks. `None` if the type has no parts that are known.
    fn enter(&mut self, id: u32, chain: &mut AccessChain) -> Option<()> {
        let program = self.program;
        let definition = *program.definition(self.ty)?;
        if definition.op == Op::TypeStruct {
            return self.enter_member(program.declarations.constant(id)? as u32, chain);
        }

        let element_type = definition.operand(0);
        let element = program.declarations.layout(element_type)?;
        let natural_stride = element.bytes.next_multiple_of(element.align);
        let is_descriptor = chain.target.path.is_empty()
            && matches!(chain.target.memory, MemoryKind::Buffer(_) | MemoryKind::Image(_));
        let dimension = match self.layout()?.shape {
            _ if is_descriptor => {
                let descriptors = &program.module.reflection.descriptors;
                let count = descriptors.iter().find(|descriptor| descriptor.id == chain.root)?.count?;
                IndexedDimension { stride: 0, length: None, limit: IndexLimit::Descriptors(count) }
            }
            TypeShape::Array { length, stride, .. } => IndexedDimension {
                stride: if self.is_explicit { stride } else { natural_stride },
                length,
                limit: if length.is_some() { IndexLimit::Length(definition.operand(1)) } else { self.tail },
            },
            TypeShape::Matrix { columns, .. } if self.is_explicit => {
                let [column_step, row_step] = self.matrix_steps;
                self.component_step = Some(row_step);
                IndexedDimension::fixed(column_step, columns)
            }
            TypeShape::Matrix { columns: count, .. } | TypeShape::Vector(_, count) => {
                IndexedDimension::fixed(self.component_step.take().unwrap_or(natural_stride), count)
            }
            _ => return None,
        };

        let constant = program.declarations.constant(id);
        let is_safe = constant.zip(dimension.length).is_some_and(|(index, length)| index < length);
        let limit = if is_safe { IndexLimit::None } else { dimension.limit };
        let stride = dimension.stride as u32;
        chain
            .indices
            .push(ChainIndex { id, step: chain.target.path.len() as u32, stride, limit });
        chain
            .target
            .path
            .push(if is_descriptor { PathStep::Descriptor } else { PathStep::Index { stride } });
        self.ty = element_type;
        Some(())
    }

    /// Goes into a member of a struct.
    fn enter_member(&mut self, member: u32, chain: &mut AccessChain) -> Option<()> {
        let declarations = &self.program.declarations;
        let TypeShape::Struct(fields) = &declarations.layout(self.ty)?.shape else { return None };
        let field = fields.get(member as usize)?;
        let earlier = fields[..member as usize].iter().map(|field| &field.ty);
        let end_of_earlier =
            earlier.fold(0, |end: u64, ty| end.next_multiple_of(ty.align).saturating_add(ty.bytes));
        let offset =
            if self.is_explicit { field.offset } else { end_of_earlier.next_multiple_of(field.ty.align) };
        let offset = offset as u32;

        // These are the names that glslang, Tint and Slang give to the one member of a struct that they add.
        let name = declarations
            .name(self.ty, Some(member))
            .filter(|name| !["@data", "inner", "__member0"].contains(name));
        let name = match name {
            Some(name) => Some(name.into()),
            None if fields.len() > 1 => Some(format!("_{member}")),
            None => None,
        };

        // Only a member of a buffer's outermost struct can be a runtime array.
        let is_block = chain.target.path.iter().all(|step| matches!(step, PathStep::Descriptor));
        let has_length = is_block && matches!(chain.target.memory, MemoryKind::Buffer(_));
        self.tail = if has_length { IndexLimit::Tail { block: self.ty, member } } else { IndexLimit::None };
        self.matrix_steps = field.matrix_steps;
        self.ty = field.ty.id;
        chain.base = chain.base.wrapping_add(offset);
        chain.target.path.push(PathStep::Member { name, offset });
        Some(())
    }

    /// The size of what the walk has come to. Of a column whose components lie apart, only the first counts.
    fn bytes(&self) -> Option<u32> {
        let layout = self.layout()?;
        let bytes = match layout.shape {
            TypeShape::Vector(scalar, _)
                if self.component_step.is_some_and(|step| step != scalar.bytes()) =>
            {
                scalar.bytes()
            }
            _ if self.is_explicit => layout.end_with(self.matrix_steps),
            _ => layout.bytes,
        };
        Some(bytes.max(1) as u32)
    }
}
