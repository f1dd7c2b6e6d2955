//! Finds what in a module may keep a captured call from giving the same output when it is run again.

use std::collections::HashSet;

use rspirv::dr::Instruction;
use rspirv::spirv::{Op, StorageClass};

use super::parse::{EntryPoint, ParsedModule, operand, operand_ids};

impl ParsedModule {
    /// Whether the order in which threads reach an atomic can show in an entry point's output: it uses what an atomic
    /// returns, exchanges values, or adds floats.
    pub fn depends_on_order(&self, entry: &EntryPoint) -> bool {
        let reachable = self.reachable(entry.function);
        self.atomic_updates.iter().any(|atomic| {
            let is_order_dependent =
                matches!(atomic.op, Op::AtomicFAddEXT | Op::AtomicExchange | Op::AtomicCompareExchange);
            let is_result_used = reachable.contains(&atomic.result);
            reachable.contains(&atomic.function) && (is_order_dependent || is_result_used)
        })
    }

    /// Whether one of the module's buffers has a member that could hold a device address.
    pub fn may_store_addresses(&self) -> bool {
        let address_types = self.types_that_may_hold_addresses();
        self.globals.values().filter(|ty| is_pointer_type(ty)).any(|pointer| {
            let class = operand(pointer, 0).ok().and_then(StorageClass::from_u32);
            let is_into_buffer = matches!(
                class,
                Some(
                    StorageClass::PhysicalStorageBuffer | StorageClass::StorageBuffer | StorageClass::Uniform
                )
            );
            // An untyped pointer may lead to anything.
            let pointee = operand(pointer, 1).ok();
            is_into_buffer && pointee.is_none_or(|pointee| address_types.contains(&pointee))
        })
    }

    /// The ids of the types that are, or that contain, a pointer, a 64-bit integer or a `uvec2`.
    fn types_that_may_hold_addresses(&self) -> HashSet<u32> {
        // A type is defined after its parts, unless the part is a pointer. So the pointers are found first.
        let pointers = self.globals.iter().filter(|(_, ty)| is_pointer_type(ty));
        let mut found: HashSet<u32> = pointers.map(|(&id, _)| id).collect();
        for (&id, ty) in &self.globals {
            let mut parts = operand_ids(ty);
            let may_hold_address = match ty.class.opcode {
                Op::TypeVector if operand(ty, 1).ok() == Some(2) => parts.any(|part| {
                    found.contains(&part) || self.global(part).is_ok_and(|part| is_integer_type(part, 32))
                }),
                Op::TypeVector | Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray => {
                    parts.any(|part| found.contains(&part))
                }
                _ => is_integer_type(ty, 64),
            };
            if may_hold_address {
                found.insert(id);
            }
        }
        found
    }
}

fn is_pointer_type(ty: &Instruction) -> bool {
    matches!(ty.class.opcode, Op::TypePointer | Op::TypeUntypedPointerKHR)
}

fn is_integer_type(ty: &Instruction, width: u32) -> bool {
    ty.class.opcode == Op::TypeInt && operand(ty, 0).ok() == Some(width)
}
