//! An output that holds structs, whose members are compared by their own types.

use super::ElementType;

/// Members of one type that follow one another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemberGroup {
    pub element: ElementType,
    pub count: usize,
}

impl MemberGroup {
    /// Reads `f32`, or `f32[3]` for three of them.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (name, count) = text
            .strip_suffix(']')
            .and_then(|open| open.split_once('['))
            .unwrap_or((text, "1"));
        let element = ElementType::try_from(name.trim().to_owned())?;
        let count: u32 = match count.trim().parse() {
            Ok(count @ 1..) => count,
            _ => return Err(format!("`{text:.60}` has no count; write it as f32, or as f32[3]")),
        };
        // No tolerance applies to integers, so a long one is compared as its two halves.
        if element.is_long() {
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

/// A run, with the members and the bytes that come before it.
#[derive(Clone, Copy, Debug)]
struct PlacedGroup {
    run: MemberGroup,
    first: usize,
    offset: usize,
}

/// Some runs, one after another.
#[derive(Clone, Debug, Default)]
struct StructLayout {
    runs: Vec<PlacedGroup>,
    members: usize,
    bytes: usize,
}

impl StructLayout {
    fn new(runs: &[MemberGroup]) -> Self {
        let mut all = Self::default();
        for &run in runs {
            all.runs.push(PlacedGroup { run, first: all.members, offset: all.bytes });
            all.members = all.members.saturating_add(run.count);
            all.bytes = all.bytes.saturating_add(run.element.bytes(run.count));
        }
        all
    }

    /// The type and the offset of a member.
    fn member(&self, index: usize) -> (ElementType, usize) {
        let placed = self.runs[self.runs.partition_point(|placed| placed.first <= index) - 1];
        (placed.run.element, placed.offset + placed.run.element.bytes(index - placed.first))
    }

    /// How many members end within so many bytes, and where the last of them ends.
    fn fitting(&self, bytes: usize) -> (usize, usize) {
        let Some(last) = self.runs.iter().rfind(|placed| placed.offset <= bytes) else { return (0, 0) };
        let count = last.run.element.count(bytes - last.offset).min(last.run.count);
        (last.first + count, last.offset + last.run.element.bytes(count))
    }
}

/// A header, and then a record that repeats to the end of the buffer.
#[derive(Clone, Debug)]
pub struct Members {
    header: StructLayout,
    record: StructLayout,
    /// The members in the whole buffer.
    count: usize,
}

impl Members {
    /// For a buffer of so many bytes. `record` is not empty. An error follows the buffer's name.
    pub fn new(header: &[MemberGroup], record: &[MemberGroup], bytes: usize) -> Result<Self, String> {
        let header = StructLayout::new(header);
        let record = StructLayout::new(record);
        let is_aligned = |placed: &PlacedGroup, starts: &[usize]| {
            let width = placed.run.element.bytes(1);
            placed.offset.is_multiple_of(width) && starts.iter().all(|start| start.is_multiple_of(width))
        };
        let misplaced = (header.runs.iter().find(|placed| !is_aligned(placed, &[]))).or(record
            .runs
            .iter()
            .find(|placed| !is_aligned(placed, &[header.bytes, record.bytes])));
        if let Some(placed) = misplaced {
            return Err(format!(
                "has a member {} that is not aligned; list the padding too, as u8",
                placed.run
            ));
        }
        let Some(rest) = bytes.checked_sub(header.bytes) else {
            return Err(format!("has {bytes} bytes, and its `header` {}; shorten that", header.bytes));
        };
        let (in_last, end) = record.fitting(rest % record.bytes);
        if end != rest % record.bytes {
            return Err("ends in the middle of one of its `members`; change them or its size".into());
        }
        let count = header.members + rest / record.bytes * record.members + in_last;
        Ok(Self { header, record, count })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The runs of its header and of its record, as text.
    pub fn spelt(&self) -> [Vec<String>; 2] {
        [&self.header, &self.record]
            .map(|part| part.runs.iter().map(|placed| placed.run.to_string()).collect())
    }

    pub fn has_floats(&self) -> bool {
        self.header
            .runs
            .iter()
            .chain(&self.record.runs)
            .any(|placed| placed.run.element.is_float())
    }

    /// How many members so many bytes hold, if they are whole records and there is no header.
    pub fn in_records(&self, bytes: usize) -> Option<usize> {
        let is_whole = self.header.members == 0 && bytes.is_multiple_of(self.record.bytes);
        is_whole.then(|| bytes / self.record.bytes * self.record.members)
    }

    /// A member's record, unless it is in the header, and its place there.
    pub fn position(&self, index: usize) -> (Option<usize>, usize) {
        match index.checked_sub(self.header.members) {
            None => (None, index),
            Some(rest) => (Some(rest / self.record.members), rest % self.record.members),
        }
    }

    /// A member's type, and its index in the buffer if all of that were of this type.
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

    fn runs(least: usize) -> impl Strategy<Value = Vec<MemberGroup>> {
        let run =
            "(u8|i16|f16|u32|f32|f64|u64)(\\[[1-4]\\])?".prop_map(|text| MemberGroup::parse(&text).unwrap());
        prop::collection::vec(run, least..4)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_members_cover_every_byte_once(header in runs(0), record in runs(1), bytes in 1..200usize) {
            if let Ok(members) = Members::new(&header, &record, bytes) {
                let mut end = 0;
                for index in 0..members.count() {
                    let (element, at) = members.locate(index);
                    prop_assert_eq!(element.bytes(at), end);
                    end += element.bytes(1);
                }
                prop_assert_eq!(end, bytes);
            }
        }
    }
}
