//! A dispatch's push constants by member, with each address as the buffer that it points into.

use toml::Value;

use super::super::writing;
use super::buffers::BufferUse;
use crate::layer::protocol::{BufferSpan, DispatchDescription};
use crate::plan::Access;
use crate::plan::reflection::{ELEMENT_LIMIT, Member, Reflection, Scalar};
use crate::shader::reflect::{bits, spell};

pub struct PushConstant {
    name: String,
    /// Each is a value, or the index of a use.
    components: Vec<Result<Value, usize>>,
}

impl PushConstant {
    /// `references` are how the uses are named.
    pub fn spell(self, references: &[String]) -> (String, Value) {
        let spell =
            |component: Result<_, usize>| component.unwrap_or_else(|index| references[index].as_str().into());
        let mut values: Vec<_> = self.components.into_iter().map(spell).collect();
        (self.name, if values.len() == 1 { values.remove(0) } else { values.into() })
    }
}

/// The buffer that holds an address, and how far into it that is.
pub fn target(addressed: &[(u64, BufferSpan)], address: u64) -> Option<(BufferSpan, u64)> {
    let within = addressed
        .iter()
        .filter_map(|&(start, span)| Some((span, address.checked_sub(start).filter(|&at| at < span.bytes)?)));
    // Buffers that alias may have one address.
    within.max_by_key(|(span, at)| span.bytes - at)
}

/// Adds a use for each address.
pub fn read(
    reflection: &Reflection,
    dispatch: &DispatchDescription,
    uses: &mut Vec<BufferUse>,
) -> Vec<PushConstant> {
    let members = reflection
        .push_constants
        .iter()
        .flat_map(|block| &block.members)
        .flat_map(Member::elements);
    // What was never pushed is undefined, so zero will do.
    let number = |at: usize, bytes: u64| {
        let rest = dispatch.push_constants.get(at..).unwrap_or_default();
        bits(&rest[..rest.len().min(bytes as usize)])
    };
    let constant = |(name, offset, member): (String, usize, &Member)| {
        let places: Vec<_> = member.components.iter().map(|&at| offset + at as usize).collect();
        let mut pointer = |at: usize| {
            let (span, skipped) = target(&dispatch.addressed, number(at, 8))?;
            let name = name.rsplit('.').next().unwrap_or_default().into();
            let writes = member.pointer != Some(Access::Read);
            uses.push(BufferUse {
                name,
                span,
                skipped,
                least: 0,
                writes,
                scalar: None,
                members: None,
                format: None,
            });
            Some(Err(uses.len() - 1))
        };
        let is_long = matches!(member.scalar, Scalar::Unsigned(64) | Scalar::Signed(64));
        let plain = |at| Ok(writing::scalar(&spell(number(at, member.scalar.bytes()), Some(member.scalar))));
        let components = match member.is_split_address().then(|| pointer(places[0])).flatten() {
            Some(address) => vec![address],
            None => places
                .into_iter()
                .map(|at| is_long.then(|| pointer(at)).flatten().unwrap_or_else(|| plain(at)))
                .collect(),
        };
        PushConstant { name, components }
    };
    members.take(ELEMENT_LIMIT).map(constant).collect()
}
