//! What a module does that bears on running one of its dispatches again.

use std::collections::HashSet;

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, StorageClass};

use super::parse::{EntryPoint, ParsedModule, operand};

impl ParsedModule {
    /// Whether the order in which threads reach an atomic can show: it uses what one returns, swaps, or adds floats.
    pub fn depends_on_order(&self, entry: &EntryPoint) -> bool {
        let reachable = self.reachable(entry.function);
        self.atomics.iter().any(|(function, op, result)| {
            let always = matches!(op, Op::AtomicFAddEXT | Op::AtomicExchange | Op::AtomicCompareExchange);
            reachable.contains(function) && (always || reachable.contains(result))
        })
    }

    /// Whether one of its buffers has a place for an address: a pointer, a 64-bit integer or a `uvec2`.
    pub fn may_store_addresses(&self) -> bool {
        let is_pointer =
            |ty: &Instruction| matches!(ty.class.opcode, Op::TypePointer | Op::TypeUntypedPointerKHR);
        let is_integer =
            |ty: &Instruction, bits| ty.class.opcode == Op::TypeInt && operand(ty, 0).ok() == Some(bits);
        // Types come after their parts, except for pointers.
        let mut holders = HashSet::<u32>::from_iter(
            self.globals.iter().filter(|(_, ty)| is_pointer(ty)).map(|(&id, _)| id),
        );
        for (&id, ty) in &self.globals {
            let mut parts = ty.operands.iter().filter_map(Operand::id_ref_any);
            let holds = match ty.class.opcode {
                Op::TypeVector if operand(ty, 1).ok() == Some(2) => parts.any(|part| {
                    holders.contains(&part) || self.global(part).is_ok_and(|part| is_integer(part, 32))
                }),
                Op::TypeVector | Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray => {
                    parts.any(|part| holders.contains(&part))
                }
                _ => is_integer(ty, 64),
            };
            holders.extend(holds.then_some(id));
        }
        self.globals.values().filter(|ty| is_pointer(ty)).any(|pointer| {
            use StorageClass::{PhysicalStorageBuffer, StorageBuffer, Uniform};
            let class = operand(pointer, 0).ok().and_then(StorageClass::from_u32);
            // An untyped pointer may lead to anything.
            let may_hold = operand(pointer, 1).ok().is_none_or(|pointee| holders.contains(&pointee));
            matches!(class, Some(PhysicalStorageBuffer | StorageBuffer | Uniform)) && may_hold
        })
    }
}
