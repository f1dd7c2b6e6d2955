//! Writes the code that tells whether an access is within bounds.

use spirv::{Capability, Decoration, Op};

use super::chain::{AccessChain, ChainIndex, IndexLimit};
use super::record::Fault;
use super::runtime::{FaultDetails, Runtime};
use super::site::MemoryKind;

/// The ids of the results of a check.
pub struct BoundsCheck {
    /// Whether the access is within bounds.
    pub is_inside: u32,
    /// The first index that is out of bounds. For a device address, these are its region and its offset
    /// there, whether or not it is within bounds.
    pub details: FaultDetails,
}

/// Writes the check of an access through `pointer`. `None` if the access cannot be out of bounds.
pub fn check(runtime: &Runtime, chain: &AccessChain, pointer: u32) -> Option<BoundsCheck> {
    if chain.target.memory == MemoryKind::Pointer {
        return Some(check_address(runtime, chain, pointer));
    }
    let code = runtime.code;
    // The indices are taken from the innermost, so that the details are those of the outermost that fails.
    let mut later: Option<BoundsCheck> = None;
    for index in chain.indices.iter().rev() {
        let Some(limit) = index_limit(runtime, chain, index) else { continue };
        let details =
            FaultDetails { step: code.number(index.step), index: runtime.values.index(index.id), limit };
        let is_inside = code.is_below(details.index, limit);
        later = Some(match later {
            None => BoundsCheck { is_inside, details },
            Some(later) => BoundsCheck {
                is_inside: code.and(is_inside, later.is_inside),
                details: FaultDetails {
                    step: code.select(is_inside, later.details.step, details.step),
                    index: code.select(is_inside, later.details.index, details.index),
                    limit: code.select(is_inside, later.details.limit, details.limit),
                },
            },
        });
    }
    later
}

/// Writes the code for what an index must be below. `None` if it needs no check.
fn index_limit(runtime: &Runtime, chain: &AccessChain, index: &ChainIndex) -> Option<u32> {
    let code = runtime.code;
    Some(match index.limit {
        IndexLimit::None => return None,
        IndexLimit::Number(count) | IndexLimit::Descriptors(count) => code.number(count),
        IndexLimit::Length(length) => runtime.values.index(length),
        IndexLimit::Tail { block, member } => {
            let mut buffer = chain.root;
            if let Some(ChainIndex { id, limit: IndexLimit::Descriptors(count), .. }) = chain.descriptor() {
                let element = runtime.values.index(*id);
                // The index into the descriptors may itself be out of bounds.
                let is_valid = code.is_below(element, code.number(*count));
                let safe_element = code.select(is_valid, element, code.number(0));
                buffer = code.access_chain(chain.class, block, &[buffer, safe_element]);
                let capabilities = &runtime.program.module.reflection.capabilities;
                if capabilities.contains(&Capability::ShaderNonUniform) {
                    code.decorate(buffer, Decoration::NonUniform, &[]);
                }
            }
            code.emit_value(Op::ArrayLength, code.uint(), &[buffer, member])
        }
    })
}

/// Writes the check of an access through a device address, which must lie in a region. If the address that it
/// was reached from is in a region, it must lie in that same one, since a buffer may have another right
/// behind it.
fn check_address(runtime: &Runtime, chain: &AccessChain, pointer: u32) -> BoundsCheck {
    let code = runtime.code;
    let pair = code.vector_type(code.uint(), 2);
    let address = code.emit_value(Op::Bitcast, pair, &[pointer]);
    let root = code.emit_value(Op::Bitcast, pair, &[chain.root]);
    let no_region = code.number(Fault::NO_REGION.into());

    // These registers get the region that holds the access, the one that holds the root, and one that holds both.
    let access_register = code.new_register();
    let root_register = code.new_register();
    let both_register = code.new_register();
    for register in [access_register, root_register, both_register] {
        code.store(register, no_region);
    }
    code.for_range(code.number(0), code.number(runtime.options.regions), code.number(1), |region_index| {
        let region = runtime.region(region_index);
        let has_access = contains(runtime, region, address, chain.target.bytes);
        let has_root = contains(runtime, region, root, 0);
        let has_both = code.and(has_access, has_root);
        code.store_if(has_access, access_register, region_index);
        code.store_if(has_root, root_register, region_index);
        code.store_if(has_both, both_register, region_index);
    });
    let of_access = code.load(access_register);
    let of_root = code.load(root_register);
    let of_both = code.load(both_register);

    let exists = |region_index| code.is_below(region_index, no_region);
    let inside = code.select(exists(of_root), of_both, of_access);
    // A stray access is reported by its offset from the start of its root's region.
    let step = code.select(exists(inside), inside, of_root);
    let region = runtime.region(code.select(exists(step), step, code.number(0)));
    let index = code.subtract(code.component(address, 0), code.component(region, 0));
    BoundsCheck {
        is_inside: exists(inside),
        details: FaultDetails { step, index, limit: code.component(region, 2) },
    }
}

/// Whether a region contains this many bytes at an address. The arithmetic is in words, since 64-bit integers
/// are an optional feature.
fn contains(runtime: &Runtime, region: u32, address: u32, bytes: u32) -> u32 {
    let code = runtime.code;
    let start_low = code.component(region, 0);
    let start_high = code.component(region, 1);
    let length = code.component(region, 2);
    let low = code.component(address, 0);
    let high = code.component(address, 1);

    let offset = code.subtract(low, start_low);
    let borrow = code.bool_to_word(code.is_below(low, start_low));
    let is_within_4_gib = code.predicate(Op::IEqual, code.subtract(high, borrow), start_high);
    let starts_inside = code.predicate(Op::ULessThanEqual, offset, length);
    let ends_inside = code.predicate(Op::ULessThanEqual, code.number(bytes), code.subtract(length, offset));
    code.and(is_within_4_gib, code.and(starts_inside, ends_inside))
}
