//! Reads a call's push constants member by member, and replaces each device address by the buffer that it
//! points into.

use toml::Value;

use super::super::writing;
use super::buffers::BufferUse;
use crate::layer::lifting::{BufferSpan, CallDescription};
use crate::plan::Access;
use crate::plan::reflection::{ELEMENT_LIMIT, Member, Reflection, Scalar};
use crate::shader::reflect::{bits_from_bytes, format_scalar};

/// One member of the block of push constants.
pub struct PushConstant {
    name: String,
    components: Vec<PushComponent>,
}

/// One component of a scalar, vector or matrix among the push constants.
enum PushComponent {
    Plain(Value),
    /// A device address, as the index of its [`BufferUse`].
    Pointer(usize),
}

impl PushConstant {
    /// The constant's key and value in the bench file. `references` holds the text that refers to each
    /// [`BufferUse`].
    pub fn into_entry(self, references: &[String]) -> (String, Value) {
        let value = |component| match component {
            PushComponent::Plain(value) => value,
            PushComponent::Pointer(index) => references[index].as_str().into(),
        };
        let mut values: Vec<_> = self.components.into_iter().map(value).collect();
        (self.name, if values.len() == 1 { values.remove(0) } else { values.into() })
    }
}

/// Finds the buffer that holds a device address, and the address's offset in that buffer.
fn buffer_at(addressed: &[(u64, BufferSpan)], address: u64) -> Option<(BufferSpan, u64)> {
    let containing = addressed.iter().filter_map(|&(start, span)| {
        let offset = address.checked_sub(start)?;
        (offset < span.bytes).then_some((span, offset))
    });
    // Buffers that alias may have the same address. The one that reaches furthest is taken.
    containing.max_by_key(|(span, offset)| span.bytes - offset)
}

/// The `bytes` bytes of push constants at `offset`, as an integer. What was never pushed is undefined, so 0 will do.
fn pushed_bits(call: &CallDescription, offset: usize, bytes: u64) -> u64 {
    let rest = call.push_constants.get(offset..).unwrap_or_default();
    bits_from_bytes(&rest[..rest.len().min(bytes as usize)])
}

/// Reads all the push constants, and adds a use to `uses` for each device address among them.
pub fn read(reflection: &Reflection, call: &CallDescription, uses: &mut Vec<BufferUse>) -> Vec<PushConstant> {
    let Some(block) = &reflection.push_constants else { return Vec::new() };
    let mut constants = Vec::new();
    for (name, offset, member) in block.members.iter().flat_map(Member::elements).take(ELEMENT_LIMIT) {
        let components = read_components(call, &name, offset, member, uses);
        constants.push(PushConstant { name, components });
    }
    constants
}

/// Reads the member at `offset`. A 64-bit integer counts as a pointer if it lies within one of the program's buffers.
fn read_components(
    call: &CallDescription,
    name: &str,
    offset: usize,
    member: &Member,
    uses: &mut Vec<BufferUse>,
) -> Vec<PushComponent> {
    let mut add_pointer = |offset: usize| {
        let (span, skipped) = buffer_at(&call.addressed, pushed_bits(call, offset, 8))?;
        uses.push(BufferUse {
            name: name.rsplit('.').next().unwrap_or_default().into(),
            span,
            skipped,
            declared_bytes: 0,
            writes: member.pointer != Some(Access::Read),
            scalar: None,
            members: None,
            format: None,
        });
        Some(PushComponent::Pointer(uses.len() - 1))
    };

    let offsets: Vec<_> = member.components.iter().map(|&component| offset + component as usize).collect();
    if member.is_split_address()
        && let Some(pointer) = add_pointer(offsets[0])
    {
        return vec![pointer];
    }

    let may_be_pointer = matches!(member.scalar, Scalar::Unsigned(64) | Scalar::Signed(64));
    let mut components = Vec::new();
    for offset in offsets {
        if may_be_pointer && let Some(pointer) = add_pointer(offset) {
            components.push(pointer);
        } else {
            let text = format_scalar(pushed_bits(call, offset, member.scalar.bytes()), Some(member.scalar));
            components.push(PushComponent::Plain(writing::scalar(&text)));
        }
    }
    components
}
