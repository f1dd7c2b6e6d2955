//! The layout of an output that holds structs, so that each member is compared as its own type.
//!
//! A bench file gives the layout as lists: `header = ["u32"]` and `members = ["f32[3]", "u32"]`.

use super::element::{ElementType, UnknownElementType};

/// Why an entry of `members` or `header` cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum MemberSyntaxError {
    #[error(transparent)]
    UnknownType(#[from] UnknownElementType),
    #[error("`{text:.60}` has no count; write it as f32, or as f32[3]")]
    BadCount { text: String },
}

/// Why a layout does not suit its buffer. Each message is written to follow the buffer's name.
#[derive(Debug, thiserror::Error)]
pub enum MemberLayoutError {
    #[error("has a member {0} that is not aligned; list the padding too, as u8")]
    Misaligned(MemberGroup),
    #[error("has {buffer_bytes} bytes, and its `header` {header_bytes}; shorten that")]
    HeaderTooLong { buffer_bytes: usize, header_bytes: usize },
    #[error("ends in the middle of one of its `members`; change them or its size")]
    EndsWithinMember,
}

/// Consecutive members of one type, such as `f32[3]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemberGroup {
    pub element: ElementType,
    pub count: usize,
}

impl MemberGroup {
    /// Reads `f32`, or `f32[3]` for three of them.
    pub fn parse(text: &str) -> Result<Self, MemberSyntaxError> {
        let text = text.trim();
        let (name, count) = text
            .strip_suffix(']')
            .and_then(|open| open.split_once('['))
            .unwrap_or((text, "1"));
        let element = ElementType::try_from(name.trim().to_owned())?;
        let Ok(count @ 1..) = count.trim().parse::<u32>() else {
            return Err(MemberSyntaxError::BadCount { text: text.into() });
        };

        // No tolerance applies to integer members, so a 64-bit integer can be compared as its two halves.
        if element.is_64_bit_integer() {
            return Ok(Self { element: ElementType::U32, count: 2 * count as usize });
        }
        Ok(Self { element, count: count as usize })
    }
}

impl std::fmt::Display for MemberGroup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.count {
            1 => write!(f, "{}", self.element),
            count => write!(f, "{}[{count}]", self.element),
        }
    }
}

/// A group of members, and where it starts in its struct.
#[derive(Clone, Copy, Debug)]
struct PlacedGroup {
    group: MemberGroup,
    /// The index of the group's first member.
    first_member: usize,
    /// The offset in bytes.
    offset: usize,
}

/// The groups of members of one struct, with no padding between them.
#[derive(Clone, Debug, Default)]
struct StructLayout {
    groups: Vec<PlacedGroup>,
    /// The number of members in all the groups.
    members: usize,
    bytes: usize,
}

impl StructLayout {
    fn new(groups: &[MemberGroup]) -> Self {
        let mut layout = Self::default();
        for &group in groups {
            layout
                .groups
                .push(PlacedGroup { group, first_member: layout.members, offset: layout.bytes });
            layout.members = layout.members.saturating_add(group.count);
            layout.bytes = layout.bytes.saturating_add(group.element.bytes(group.count));
        }
        layout
    }

    /// The type and the byte offset of a member.
    fn member(&self, index: usize) -> (ElementType, usize) {
        let groups_begun = self.groups.partition_point(|placed| placed.first_member <= index);
        let PlacedGroup { group, first_member, offset } = self.groups[groups_begun - 1];
        (group.element, offset + group.element.bytes(index - first_member))
    }

    /// How many whole members lie in the struct's first `bytes` bytes, and the offset at which they end.
    fn members_within(&self, bytes: usize) -> (usize, usize) {
        let Some(last) = self.groups.iter().rfind(|placed| placed.offset <= bytes) else { return (0, 0) };
        let count = last.group.element.count(bytes - last.offset).min(last.group.count);
        (last.first_member + count, last.offset + last.group.element.bytes(count))
    }

    /// Checks that every member is aligned to its own size, when the struct is moved by any multiples of `shifts`.
    fn check_alignment(&self, shifts: &[usize]) -> Result<(), MemberLayoutError> {
        for placed in &self.groups {
            let size = placed.group.element.bytes(1);
            let stays_aligned = shifts.iter().all(|shift| shift.is_multiple_of(size));
            if !placed.offset.is_multiple_of(size) || !stays_aligned {
                return Err(MemberLayoutError::Misaligned(placed.group));
            }
        }
        Ok(())
    }

    fn group_names(&self) -> Vec<String> {
        self.groups.iter().map(|placed| placed.group.to_string()).collect()
    }
}

/// The layout of a buffer: a header, which may be empty, and then a record that repeats to the end.
#[derive(Clone, Debug)]
pub struct Members {
    header: StructLayout,
    record: StructLayout,
    /// The number of members in the whole buffer.
    count: usize,
}

impl Members {
    /// Lays out a buffer of `bytes` bytes. `record` must not be empty. The last record may be cut short between
    /// two members.
    pub fn new(
        header: &[MemberGroup],
        record: &[MemberGroup],
        bytes: usize,
    ) -> Result<Self, MemberLayoutError> {
        let header = StructLayout::new(header);
        let record = StructLayout::new(record);
        header.check_alignment(&[])?;
        record.check_alignment(&[header.bytes, record.bytes])?;

        let Some(body_bytes) = bytes.checked_sub(header.bytes) else {
            return Err(MemberLayoutError::HeaderTooLong { buffer_bytes: bytes, header_bytes: header.bytes });
        };
        let tail_bytes = body_bytes % record.bytes;
        let (tail_members, tail_end) = record.members_within(tail_bytes);
        if tail_end != tail_bytes {
            return Err(MemberLayoutError::EndsWithinMember);
        }

        let whole_records = body_bytes / record.bytes;
        let count = header.members + whole_records * record.members + tail_members;
        Ok(Self { header, record, count })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The groups of the header, and those of the record, each written as in `f32[3]`.
    pub fn group_names(&self) -> [Vec<String>; 2] {
        [self.header.group_names(), self.record.group_names()]
    }

    pub fn has_floats(&self) -> bool {
        self.header
            .groups
            .iter()
            .chain(&self.record.groups)
            .any(|placed| placed.group.element.is_float())
    }

    /// The number of members in `bytes` bytes. `None` unless those are whole records and there is no header.
    pub fn in_records(&self, bytes: usize) -> Option<usize> {
        let is_whole = self.header.members == 0 && bytes.is_multiple_of(self.record.bytes);
        is_whole.then(|| bytes / self.record.bytes * self.record.members)
    }

    /// The record that a member is in, or `None` for the header, and the member's index there.
    pub fn position(&self, index: usize) -> (Option<usize>, usize) {
        match index.checked_sub(self.header.members) {
            None => (None, index),
            Some(rest) => (Some(rest / self.record.members), rest % self.record.members),
        }
    }

    /// The type of a member, and its index if the whole buffer is read as elements of that type.
    pub fn locate(&self, index: usize) -> (ElementType, usize) {
        let (element, offset) = match self.position(index) {
            (None, member) => self.header.member(member),
            (Some(record), member) => {
                let (element, offset) = self.record.member(member);
                (element, self.header.bytes + record * self.record.bytes + offset)
            }
        };
        (element, element.count(offset))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn groups(least: usize) -> impl Strategy<Value = Vec<MemberGroup>> {
        let group =
            "(u8|i16|f16|u32|f32|f64|u64)(\\[[1-4]\\])?".prop_map(|text| MemberGroup::parse(&text).unwrap());
        prop::collection::vec(group, least..4)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_members_cover_every_byte_once(header in groups(0), record in groups(1), bytes in 1..200usize) {
            if let Ok(members) = Members::new(&header, &record, bytes) {
                let mut end = 0;
                for index in 0..members.count() {
                    let (element, element_index) = members.locate(index);
                    prop_assert_eq!(element.bytes(element_index), end);
                    end += element.bytes(1);
                }
                prop_assert_eq!(end, bytes);
            }
        }
    }
}
