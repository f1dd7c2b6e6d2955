//! The code that tells whether an access is within bounds.

use spirv::{Capability, Decoration, Op};

use super::chain::{AccessChain, ChainIndex, IndexLimit};
use super::record::Fault;
use super::runtime::{FaultDetails, Runtime};
use super::site::MemoryKind;

pub struct BoundsCheck {
    pub is_inside: u32,
    /// The first index that is out of bounds. For a pointer, its region and its offset there, in bounds or not.
    pub details: FaultDetails,
}

/// `None` if the access cannot be out of bounds.
pub fn check(runtime: &Runtime, chain: &AccessChain, pointer: u32) -> Option<BoundsCheck> {
    if chain.target.memory == MemoryKind::Pointer {
        return Some(check_address(runtime, chain, pointer));
    }
    let code = runtime.code;
    let mut later: Option<BoundsCheck> = None;
    for index in chain.indices.iter().rev() {
        let Some(limit) = limit(runtime, chain, index) else { continue };
        let details =
            FaultDetails { link: code.number(index.link), index: runtime.values.index(index.id), limit };
        let is_inside = code.is_below(details.index, limit);
        later = Some(match later {
            None => BoundsCheck { is_inside, details },
            Some(later) => BoundsCheck {
                is_inside: code.and(is_inside, later.is_inside),
                details: FaultDetails {
                    link: code.select(is_inside, later.details.link, details.link),
                    index: code.select(is_inside, later.details.index, details.index),
                    limit: code.select(is_inside, later.details.limit, details.limit),
                },
            },
        });
    }
    later
}

fn limit(runtime: &Runtime, chain: &AccessChain, index: &ChainIndex) -> Option<u32> {
    let code = runtime.code;
    Some(match index.limit {
        IndexLimit::None => return None,
        IndexLimit::Number(count) | IndexLimit::Descriptors(count) => code.number(count),
        IndexLimit::Length(length) => runtime.values.index(length),
        IndexLimit::Tail { block, member } => {
            let mut buffer = chain.root;
            if let Some(ChainIndex { id, limit: IndexLimit::Descriptors(count), .. }) = chain.descriptor() {
                let element = runtime.values.index(*id);
                let safe = code.select(code.is_below(element, code.number(*count)), element, code.number(0));
                buffer = code.part(chain.class, block, &[buffer, safe]);
                if runtime
                    .program
                    .module
                    .reflection
                    .capabilities
                    .contains(&Capability::ShaderNonUniform)
                {
                    code.decorate(buffer, Decoration::NonUniform, &[]);
                }
            }
            code.value(Op::ArrayLength, code.uint(), &[buffer, member])
        }
    })
}

/// An access through a pointer must lie in a region. If the pointer that it was reached from is in one, it must be that
/// one, since a buffer may have another right behind it.
fn check_address(runtime: &Runtime, chain: &AccessChain, pointer: u32) -> BoundsCheck {
    let code = runtime.code;
    let pair = code.vector(code.uint(), 2);
    let address = code.value(Op::Bitcast, pair, &[pointer]);
    let root = code.value(Op::Bitcast, pair, &[chain.root]);
    let nowhere = code.number(Fault::NO_REGION.into());
    // The regions that have the access, the root, and both.
    let found = [(); 3].map(|()| code.register());
    found.iter().for_each(|&register| code.store(register, nowhere));
    code.count(code.number(0), code.number(runtime.options.regions), code.number(1), |number| {
        let region = runtime.region(number);
        let has_access = holds(runtime, region, address, chain.target.bytes);
        let has_root = holds(runtime, region, root, 0);
        for (register, has) in found.into_iter().zip([has_access, has_root, code.and(has_access, has_root)]) {
            code.store(register, code.select(has, number, code.load(register)));
        }
    });
    let [of_access, of_root, of_both] = found.map(|register| code.load(register));
    let exists = |region| code.is_below(region, nowhere);
    let inside = code.select(exists(of_root), of_both, of_access);
    let link = code.select(exists(inside), inside, of_root);
    let region = runtime.region(code.select(exists(link), link, code.number(0)));
    let index = code.subtract(code.component(address, 0), code.component(region, 0));
    BoundsCheck {
        is_inside: exists(inside),
        details: FaultDetails { link, index, limit: code.component(region, 2) },
    }
}

/// Whether a region has so many bytes at an address. It works in words, since 64-bit integers are optional.
fn holds(runtime: &Runtime, region: u32, address: u32, bytes: u32) -> u32 {
    let code = runtime.code;
    let [start_low, start_high, length] = [0, 1, 2].map(|word| code.component(region, word));
    let [low, high] = [0, 1].map(|word| code.component(address, word));
    let offset = code.subtract(low, start_low);
    let borrow = code.select(code.is_below(low, start_low), code.number(1), code.number(0));
    let is_near = code.test(Op::IEqual, code.subtract(high, borrow), start_high);
    let starts_inside = code.test(Op::ULessThanEqual, offset, length);
    let ends_inside = code.test(Op::ULessThanEqual, code.number(bytes), code.subtract(length, offset));
    code.and(is_near, code.and(starts_inside, ends_inside))
}
