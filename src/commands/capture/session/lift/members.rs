//! Derives the `header` and `members` of an output that holds several types, so that a tolerance applies to its
//! floats.

use crate::data::{MemberGroup, Members};
use crate::plan::reflection::{BlockLayout, Member, Scalar};

/// The most entries in a list. A longer list would be of no use to a reader.
const MOST_RUNS: usize = 256;

/// The types in a buffer, as a bench file writes them: `["u32", "f32[3]"]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemberList {
    /// The types that occur once, at the start.
    pub header: Vec<String>,
    /// The types of the record that repeats after the header.
    pub members: Vec<String>,
}

impl MemberList {
    /// Lists the types of a shader's block. Returns `None` if its members overlap, or are too many to list.
    pub fn of(block: &BlockLayout) -> Option<Self> {
        let [start, stride] = block.tail.or_else(|| only_array(block)).unwrap_or([0, block.min_bytes]);
        let mut scalars = Vec::new();
        for (_, offset, member) in block.members.iter().flat_map(Member::elements) {
            for &component_offset in &member.components {
                scalars.push((offset as u64 + u64::from(component_offset), member.scalar));
            }
        }
        scalars.sort_by_key(|(offset, _)| *offset);
        Some(Self { header: runs(&scalars, 0, start)?, members: runs(&scalars, start, start + stride)? })
    }

    /// Whether a bench file would accept these lists for a buffer of this size.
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

/// The offset and stride of the array, if a block consists of just one array of structs with a fixed length.
fn only_array(block: &BlockLayout) -> Option<[u64; 2]> {
    // A member of such an array has a name like `items[].x`, and the array's length and stride as its first repeat.
    let array_of = |member: &Member| {
        let (name, _) = member.name.split_once('[')?;
        Some((name.to_owned(), *member.repeats.first()?))
    };
    let array = array_of(block.members.first()?)?;
    let is_only_array = block.members.iter().all(|member| array_of(member).as_ref() == Some(&array));
    let (_, [_, stride]) = array;
    is_only_array.then_some([0, stride.into()])
}

/// Lists the scalars whose offsets are from `start` to `end`, as runs of one type such as `f32[3]`. Gaps become
/// runs of `u8`. Returns `None` if scalars overlap, or if there are too many runs.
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
