//! The `header` and `members` of an output that holds more than one type, so that a tolerance applies to its floats.

use crate::data::{MemberGroup, Members};
use crate::plan::reflection::{BlockLayout, Member, Scalar};

/// A longer list would be of no use to a reader.
const MOST_RUNS: usize = 256;

/// As a bench file spells them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemberList {
    pub header: Vec<String>,
    pub members: Vec<String>,
}

impl MemberList {
    /// `None` if the block's members overlap, or are too many to list.
    pub fn of(block: &BlockLayout) -> Option<Self> {
        let [start, stride] = block.tail.or_else(|| only_array(block)).unwrap_or([0, block.min_bytes]);
        let mut scalars = Vec::new();
        for (_, offset, member) in block.members.iter().flat_map(Member::elements) {
            scalars.extend(
                member
                    .components
                    .iter()
                    .map(|&at| (offset as u64 + u64::from(at), member.scalar)),
            );
        }
        scalars.sort_by_key(|(offset, _)| *offset);
        Some(Self { header: runs(&scalars, 0, start)?, members: runs(&scalars, start, start + stride)? })
    }

    /// Whether a bench file would take them for a buffer of so many bytes.
    pub fn fits(&self, bytes: u64) -> bool {
        let read = |words: &[String]| {
            words.iter().map(|word| MemberGroup::parse(word)).collect::<Result<Vec<_>, _>>()
        };
        match (read(&self.header), read(&self.members)) {
            (Ok(header), Ok(record)) => {
                !record.is_empty() && Members::new(&header, &record, bytes as usize).is_ok()
            }
            _ => false,
        }
    }
}

/// The offset and stride of a block that is nothing but one array of structs, with a length.
fn only_array(block: &BlockLayout) -> Option<[u64; 2]> {
    let array = |member: &Member| Some((member.name.split_once('[')?.0.to_owned(), *member.repeats.first()?));
    let first = array(block.members.first()?)?;
    let [_, stride] = first.1;
    block
        .members
        .iter()
        .all(|member| array(member).as_ref() == Some(&first))
        .then_some([0, stride.into()])
}

/// The scalars from byte `start` to `end`, with the gaps between them as bytes.
fn runs(scalars: &[(u64, Scalar)], start: u64, end: u64) -> Option<Vec<String>> {
    const PADDING: Scalar = Scalar::Unsigned(8);
    let mut runs: Vec<(Scalar, u64)> = Vec::new();
    let mut push = |scalar, count| match runs.last_mut() {
        Some((last, total)) if *last == scalar => *total += count,
        _ if count > 0 => runs.push((scalar, count)),
        _ => {}
    };
    let mut covered = start;
    for &(offset, scalar) in scalars.iter().filter(|(offset, _)| (start..end).contains(offset)) {
        push(PADDING, offset.checked_sub(covered)?);
        push(scalar, 1);
        covered = offset + scalar.bytes();
    }
    push(PADDING, end.checked_sub(covered)?);
    let spell = |(scalar, count): &(Scalar, u64)| {
        if *count == 1 { scalar.to_string() } else { format!("{scalar}[{count}]") }
    };
    (runs.len() <= MOST_RUNS).then(|| runs.iter().map(spell).collect())
}
