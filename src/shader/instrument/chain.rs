//! Follows a pointer back to its variable, and works out which bytes it points to and which indices need a check.

use spirv::{Decoration, Op, StorageClass};

use super::program::SpirvProgram;
use super::site::{AccessTarget, MemoryKind, PathStep};
use crate::shader::reflect::{Type, TypeShape};

pub struct AccessChain {
    /// Where the pointer starts from: a variable, a parameter, an address, or something that cannot be followed.
    pub root: u32,
    pub class: StorageClass,
    /// Its memory is `Private` if the root is no variable and no address.
    pub target: AccessTarget,
    /// The offset in bytes is this, and each index times its stride.
    pub base: u32,
    pub indices: Vec<ChainIndex>,
}

pub struct ChainIndex {
    pub id: u32,
    /// Its place in the target's path.
    pub link: u32,
    pub stride: u32,
    pub limit: IndexLimit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IndexLimit {
    /// The index is a constant within bounds, or nothing says what its bounds are.
    None,
    Number(u32),
    /// The id of an array's length.
    Length(u32),
    /// The length of the array that ends a buffer: the type of the buffer's struct, and that member.
    Tail {
        block: u32,
        member: u32,
    },
    /// The length of an array of descriptors.
    Descriptors(u32),
}

/// How far a walk along the indices has come.
struct ChainWalk<'a> {
    program: &'a SpirvProgram<'a>,
    ty: u32,
    /// Whether offsets and strides are decorated. Otherwise they are those of std430.
    is_explicit: bool,
    /// The bytes between the columns, and between the rows, of the matrices in the latest member.
    matrix_steps: [u64; 2],
    /// The bytes between a vector's components, if it is a column of such a matrix.
    component_step: Option<u64>,
    tail: IndexLimit,
}

impl AccessChain {
    /// `None` if it is no pointer, or an untyped one.
    pub fn new(program: &SpirvProgram, pointer: u32) -> Option<Self> {
        let (class, pointee) = program.pointee(pointer)?;
        let (root, mut indices) = unwind(program, pointer);
        let is_own =
            matches!(class, StorageClass::Private | StorageClass::Function | StorageClass::Workgroup);
        // A stripped module's variable goes by its id, as a disassembler shows it. A buffer has its bench file's name.
        let number = || if is_own { format!("%{root}") } else { String::new() };
        let name = program.declarations.name(root, None).map_or_else(number, String::from);
        let target = AccessTarget { memory: memory(program, root, class), name, ..AccessTarget::default() };
        let mut chain = Self { root, class, target, base: 0, indices: Vec::new() };
        let ty = program.pointee(root)?.1;
        let mut walk = ChainWalk {
            program,
            ty,
            is_explicit: !is_own || chain.target.memory == MemoryKind::Workgroup(0),
            matrix_steps: [0; 2],
            component_step: None,
            tail: IndexLimit::None,
        };
        if class == StorageClass::PhysicalStorageBuffer {
            walk.ty = pointee;
            indices.clear();
        }
        for id in indices {
            if walk.step(id, &mut chain).is_none() {
                break;
            }
        }
        chain.target.bytes = walk.bytes()?;
        Some(chain)
    }

    /// Its index into an array of descriptors.
    pub fn descriptor(&self) -> Option<&ChainIndex> {
        self.indices
            .first()
            .filter(|index| matches!(index.limit, IndexLimit::Descriptors(_)))
    }
}

/// Whether other threads can reach the same memory.
pub fn is_shared(class: StorageClass) -> bool {
    use StorageClass::{Image, PhysicalStorageBuffer, StorageBuffer, Uniform, Workgroup};
    matches!(class, Workgroup | StorageBuffer | Uniform | PhysicalStorageBuffer | Image)
}

/// What a pointer starts from, and the indices that lead from there.
pub fn unwind(program: &SpirvProgram, mut pointer: u32) -> (u32, Vec<u32>) {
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
            (Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject, [base, own @ ..]) => {
                indices.splice(..0, own.iter().copied());
                pointer = *base;
            }
            (Op::PtrAccessChain, [base, ..]) if is_address() => pointer = *base,
            _ => break,
        }
    }
    (pointer, indices)
}

fn memory(program: &SpirvProgram, root: u32, class: StorageClass) -> MemoryKind {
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

    /// Goes into the part that an index picks. `None` if the type has no parts that are known.
    fn step(&mut self, id: u32, chain: &mut AccessChain) -> Option<()> {
        let definition = *self.program.definition(self.ty)?;
        if definition.op == Op::TypeStruct {
            return self.enter_member(self.program.declarations.constant(id)? as u32, chain);
        }
        let is_descriptor = chain.target.path.is_empty()
            && matches!(chain.target.memory, MemoryKind::Buffer(_) | MemoryKind::Image(_));
        let element = self.program.declarations.layout(definition.operand(0))?;
        let natural = element.bytes.next_multiple_of(element.align);
        let (stride, length, limit) = match self.layout()?.shape {
            _ if is_descriptor => {
                let descriptors = &self.program.module.reflection.descriptors;
                (
                    0,
                    None,
                    IndexLimit::Descriptors(descriptors.iter().find(|one| one.id == chain.root)?.count?),
                )
            }
            TypeShape::Array { length, stride, .. } => {
                let limit =
                    if length.is_some() { IndexLimit::Length(definition.operand(1)) } else { self.tail };
                (if self.is_explicit { stride } else { natural }, length, limit)
            }
            TypeShape::Matrix { columns, .. } if self.is_explicit => {
                self.component_step = Some(self.matrix_steps[1]);
                (self.matrix_steps[0], Some(columns.into()), IndexLimit::Number(columns))
            }
            TypeShape::Matrix { columns: count, .. } | TypeShape::Vector(_, count) => {
                (self.component_step.take().unwrap_or(natural), Some(count.into()), IndexLimit::Number(count))
            }
            _ => return None,
        };
        let constant = self.program.declarations.constant(id);
        let is_safe = constant.zip(length).is_some_and(|(index, length)| index < length);
        let stride = stride as u32;
        let link = chain.target.path.len() as u32;
        chain.indices.push(ChainIndex {
            id,
            link,
            stride,
            limit: if is_safe { IndexLimit::None } else { limit },
        });
        chain
            .target
            .path
            .push(if is_descriptor { PathStep::Descriptor } else { PathStep::Index { stride } });
        self.ty = definition.operand(0);
        Some(())
    }

    fn enter_member(&mut self, member: u32, chain: &mut AccessChain) -> Option<()> {
        let declarations = &self.program.declarations;
        let TypeShape::Struct(fields) = &declarations.layout(self.ty)?.shape else { return None };
        let field = fields.get(member as usize)?;
        let earlier = fields[..member as usize].iter().map(|field| &field.ty);
        let natural = earlier.fold(0, |end: u64, ty| end.next_multiple_of(ty.align).saturating_add(ty.bytes));
        let offset =
            if self.is_explicit { field.offset } else { natural.next_multiple_of(field.ty.align) } as u32;
        // These are the names that glslang, Tint and Slang give to the one member of a struct that they add.
        let name = declarations
            .name(self.ty, Some(member))
            .filter(|name| !["@data", "inner", "__member0"].contains(name));
        let name = name.map(String::from).or((fields.len() > 1).then(|| format!("_{member}")));
        let is_block = chain.target.path.iter().all(|link| matches!(link, PathStep::Descriptor));
        let has_length = is_block && matches!(chain.target.memory, MemoryKind::Buffer(_));
        self.tail = if has_length { IndexLimit::Tail { block: self.ty, member } } else { IndexLimit::None };
        self.matrix_steps = field.matrix_steps;
        self.ty = field.ty.id;
        chain.base = chain.base.wrapping_add(offset);
        chain.target.path.push(PathStep::Member { name, offset });
        Some(())
    }

    /// The bytes of what it has come to. Of a column whose components lie apart, only the first counts.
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
