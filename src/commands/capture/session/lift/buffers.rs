//! The buffers of a lifted call.
//!
//! Descriptors and pointers whose ranges overlap in memory become parts of one buffer, so that they alias in the
//! bench file as they did in the program.

use std::ops::Range;

use super::members::MemberList;
use super::planner::CopyPlanner;
use super::refusal::LiftRefusal;
use crate::data::FILE_LIMIT as DATA_FILE_LIMIT;

use crate::layer::lifting::{BufferSpan, Transfer};
use crate::plan::TexelFormat;
use crate::plan::reflection::Scalar;

/// Any device lets a binding start at a multiple of this.
const BINDING_ALIGNMENT: u64 = 256;
const WORD: Scalar = Scalar::Unsigned(32);
const BYTE: Scalar = Scalar::Unsigned(8);

/// A range of a buffer that the shader reaches through one descriptor or one pointer.
pub struct BufferUse {
    pub name: String,
    pub span: BufferSpan,
    /// How far into `span` a pointer points. The bytes before that are kept, since the shader may step back to
    /// them.
    pub skipped: u64,
    /// The size that the shader declares. A program may bind less, if it knows that the binding will not be read.
    pub declared_bytes: u64,
    pub writes: bool,
    /// The type of all its members in the shader, if they have just one.
    pub scalar: Option<Scalar>,
    /// The layout of its members, if the shader declares only one.
    pub members: Option<MemberList>,
    /// Its format, if it is a texel buffer.
    pub format: Option<TexelFormat>,
}

/// What a buffer is an array of, in the bench file.
#[derive(Clone, Copy)]
pub enum BufferElement {
    Texel(TexelFormat),
    Scalar(Scalar),
}

impl BufferElement {
    fn bytes(self) -> u64 {
        match self {
            Self::Texel(format) => format.texel_bytes,
            Self::Scalar(scalar) => scalar.bytes(),
        }
    }
}

/// A buffer as the bench file declares it.
pub struct LiftedBuffer {
    pub name: String,
    pub element: BufferElement,
    /// The types by which an output is compared, if the shader does not see it as an array of `element`.
    pub members: Option<MemberList>,
    /// The number of elements, including the padding.
    pub count: u64,
    /// The number of zero bytes before and after the program's bytes.
    pub padding: [u64; 2],
    /// The number of bytes that are copied from the program.
    pub bytes: u64,
    /// The offset in the readback buffer of the copy made before the call.
    pub before: u64,
    /// The offset of the copy made after the call, if the shader may write the buffer.
    pub after: Option<u64>,
}

/// Adds a buffer for each group of overlapping uses, and plans its copies.
///
/// Returns the text by which the bench file refers to each use, such as `bins` or `bins[64:128]`.
pub fn join(
    planner: &mut CopyPlanner,
    buffers: &mut Vec<LiftedBuffer>,
    uses: &[BufferUse],
) -> Result<Vec<String>, LiftRefusal> {
    let mut references = vec![String::new(); uses.len()];
    let spans: Vec<_> = uses.iter().map(|usage| usage.span).collect();
    for group in overlapping(&spans) {
        let group_uses: Vec<_> = group.iter().map(|&index| &uses[index]).collect();
        let group_references = add_buffer(planner, buffers, &group_uses)?;
        for (index, reference) in group.into_iter().zip(group_references) {
            references[index] = reference;
        }
    }
    Ok(references)
}

/// Groups the indices of spans that overlap, directly or through others.
///
/// Each group is sorted by where its spans start, and the groups are sorted by their lowest index.
fn overlapping(spans: &[BufferSpan]) -> Vec<Vec<usize>> {
    let mut order: Vec<_> = (0..spans.len()).collect();
    order.sort_by_key(|&index| (spans[index].memory, spans[index].memory_offset));

    let mut groups = Vec::<Vec<usize>>::new();
    let mut group_memory = 0;
    let mut group_end = 0;
    for index in order {
        let BufferSpan { memory, memory_offset, bytes, .. } = spans[index];
        if memory == group_memory
            && memory_offset < group_end
            && let Some(group) = groups.last_mut()
        {
            group.push(index);
            group_end = group_end.max(memory_offset + bytes);
        } else {
            groups.push(vec![index]);
            group_memory = memory;
            group_end = memory_offset + bytes;
        }
    }
    groups.sort_by_key(|group| group.iter().min().copied());
    groups
}

/// Adds one buffer that covers `uses`, which overlap and are sorted by where they start. Returns each use's
/// reference.
fn add_buffer(
    planner: &mut CopyPlanner,
    buffers: &mut Vec<LiftedBuffer>,
    uses: &[&BufferUse],
) -> Result<Vec<String>, LiftRefusal> {
    let start = uses[0].span.memory_offset;
    let offset_of = |usage: &BufferUse| usage.span.memory_offset - start;
    let bytes = uses.iter().map(|usage| offset_of(usage) + usage.span.bytes).max().unwrap_or(0);

    // Each use was aligned in the program's memory. Padding in front keeps it so, where that is needed.
    let is_aligned = uses.iter().all(|usage| offset_of(usage).is_multiple_of(BINDING_ALIGNMENT));
    let lead = if is_aligned { 0 } else { start % BINDING_ALIGNMENT };
    let mut ranges = Vec::new();
    for usage in uses {
        let offset = lead + offset_of(usage);
        ranges.push(offset + usage.skipped..offset + usage.span.bytes.max(usage.declared_bytes));
    }

    let length = ranges.iter().map(|range| range.end).max().unwrap_or(0);

    // The buffer is named after a use that writes it, if there is one.
    let main_use = uses.iter().find(|usage| usage.writes).unwrap_or(&uses[0]);
    if length > DATA_FILE_LIMIT {
        return Err(LiftRefusal::BufferTooLarge { name: main_use.name.clone() });
    }

    let Some(element) = choose_element(uses, &ranges) else {
        return Err(LiftRefusal::MixedFormats { name: main_use.name.clone() });
    };
    let name = planner.take_name(&main_use.name);

    let before = planner.reserve(bytes);
    planner.copies.before.extend(transfers(uses, before));
    let mut after = None;
    if main_use.writes {
        let destination = planner.reserve(bytes);
        planner.copies.after.extend(transfers(uses, destination));
        after = Some(destination);
    }

    let width = element.bytes();
    let reference = |range: &Range<u64>| {
        if *range == (0..length) {
            name.clone()
        } else {
            format!("{name}[{}:{}]", range.start / width, range.end / width)
        }
    };
    let references = ranges.iter().map(reference).collect();
    let padding = [lead, length - lead - bytes];
    let members = match element {
        BufferElement::Scalar(scalar) if main_use.writes => output_members(uses, &ranges, scalar),
        _ => None,
    };
    buffers.push(LiftedBuffer {
        name,
        element,
        members,
        count: length / width,
        padding,
        bytes,
        before,
        after,
    });
    Ok(references)
}

/// The types by which an output is compared, or `None` if every use sees it as an array of `element`.
fn output_members(uses: &[&BufferUse], ranges: &[Range<u64>], element: Scalar) -> Option<MemberList> {
    if uses.iter().all(|usage| usage.scalar == Some(element)) {
        return None;
    }

    let uses_agree = ranges.iter().all(|range| *range == ranges[0])
        && uses.iter().all(|usage| usage.members == uses[0].members);
    if let Some(declared) = &uses[0].members
        && uses_agree
        && ranges[0].start == 0
        && declared.fits(ranges[0].end)
    {
        return Some(declared.clone());
    }
    // Bits of an unknown type are compared exactly, whatever the tolerance.
    Some(MemberList { header: Vec::new(), members: vec![element.to_string()] })
}

/// Chooses the most informative element on whose boundaries every range starts and ends.
///
/// That is a texel buffer's format, or else the first that fits of the shader's own type, `u32` and `u8`. Returns
/// `None` if a texel format does not fit, or if there are several.
fn choose_element(uses: &[&BufferUse], ranges: &[Range<u64>]) -> Option<BufferElement> {
    let fits = |element: &BufferElement| {
        let width = element.bytes();
        ranges
            .iter()
            .all(|range| range.start.is_multiple_of(width) && range.end.is_multiple_of(width))
    };

    let mut formats = uses.iter().filter_map(|usage| usage.format);
    if let Some(format) = formats.next() {
        let element = BufferElement::Texel(format);
        return (fits(&element) && formats.all(|other| other == format)).then_some(element);
    }

    let is_one_type = uses.iter().all(|usage| usage.scalar == uses[0].scalar);
    let preferred = match uses[0].scalar {
        Some(declared) if is_one_type => declared,
        _ => WORD,
    };
    [preferred, WORD, BYTE].into_iter().map(BufferElement::Scalar).find(fits)
}

/// Plans copies that cover every byte of the uses once, into one run of bytes at the offset `destination`.
fn transfers(uses: &[&BufferUse], destination: u64) -> Vec<Transfer> {
    let start = uses[0].span.memory_offset;
    let mut covered = start;
    let mut transfers = Vec::new();
    for &&BufferUse { span, .. } in uses {
        // Copy only the part of this span that the earlier ones have not covered.
        let from = span.memory_offset.max(covered);
        covered = covered.max(span.memory_offset + span.bytes);
        if covered > from {
            let offset = span.offset + (from - span.memory_offset);
            let part = BufferSpan { offset, bytes: covered - from, memory_offset: from, ..span };
            transfers.push(Transfer::Buffer { span: part, destination: destination + from - start });
        }
    }
    transfers
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// Each byte of memory stands for itself. A buffer starts 16 bytes into its memory.
        #[test]
        fn every_use_sees_its_own_bytes_and_none_is_lifted_twice(
            spans in prop::collection::vec((0..2u64, 1..40u64, 1..200u64), 1..6)
        ) {
            let uses: Vec<_> = spans.iter().map(|&(memory, start, bytes)| {
                let offset = 16 * (start - 1);
                BufferUse {
                    name: "a".into(),
                    span: BufferSpan { buffer: memory, offset, bytes, memory, memory_offset: 16 * start },
                    skipped: 0,
                    declared_bytes: 0,
                    writes: false,
                    scalar: Some(BYTE),
                    members: None,
                    format: None,
                }
            }).collect();
            let mut planner = CopyPlanner::default();
            let mut buffers = Vec::new();
            let references = join(&mut planner, &mut buffers, &uses).unwrap();
            let mut copied = vec![None; planner.copies.bytes as usize];
            for transfer in &planner.copies.before {
                let Transfer::Buffer { span, destination } = transfer else { unreachable!() };
                for at in 0..span.bytes {
                    let byte = Some((span.buffer, 16 + span.offset + at));
                    prop_assert!(!copied.contains(&byte));
                    copied[(destination + at) as usize] = byte;
                }
            }

            for (BufferUse { span, .. }, reference) in uses.iter().zip(&references) {
                let mut words = reference.split(['[', ':', ']']);
                let name = words.next().unwrap();
                let buffer = buffers.iter().find(|buffer| buffer.name == name).unwrap();
                let from = words.next().map_or(0, |bound| bound.parse().unwrap());
                let to = words.next().map_or(buffer.count, |bound| bound.parse().unwrap());
                let seen = (from..to).map(|at| copied[(buffer.before + at - buffer.padding[0]) as usize]);
                prop_assert!(seen.eq((0..span.bytes).map(|at| Some((span.memory, span.memory_offset + at)))));
                let misalignment = from % BINDING_ALIGNMENT;
                prop_assert!(misalignment == 0 || misalignment == span.memory_offset % BINDING_ALIGNMENT);
            }
        }
    }
}
