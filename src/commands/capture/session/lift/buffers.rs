//! Joins the parts of buffers that share memory, so that they alias in the bench file as they did in the program.

use super::members::MemberList;
use super::room::{CopyPlanner, LiftRefusal};
use crate::data::FILE_LIMIT as DATA_FILE_LIMIT;
use crate::files::MIB;
use crate::layer::protocol::{BufferSpan, Transfer};
use crate::plan::TexelFormat;
use crate::plan::reflection::Scalar;

/// Any device lets a binding start at a multiple of this.
const BINDING_ALIGNMENT: u64 = 256;
const WORD: Scalar = Scalar::Unsigned(32);
const BYTE: Scalar = Scalar::Unsigned(8);

/// One descriptor or pointer.
pub struct BufferUse {
    pub name: String,
    pub span: BufferSpan,
    /// How far into that a pointer points. What lies before is kept, since the shader may step back.
    pub skipped: u64,
    /// The bytes that the shader declares. A program may bind fewer, to a binding that it knows will not be read.
    pub least: u64,
    pub writes: bool,
    /// What the shader takes it for, if that is one type.
    pub scalar: Option<Scalar>,
    /// The types in it, if the shader declares them in one way.
    pub members: Option<MemberList>,
    pub format: Option<TexelFormat>,
}

pub struct LiftedBuffer {
    pub name: String,
    /// Its format as a texel buffer, or else its type.
    pub element: Result<TexelFormat, Scalar>,
    /// What it is compared as, if it is an output whose element is not the type that the shader gives it.
    pub members: Option<MemberList>,
    pub count: u64,
    /// The zeros before and after the program's bytes.
    pub padding: [u64; 2],
    pub bytes: u64,
    /// Where those are among the copies. The second is there if they can be written.
    pub before: u64,
    pub after: Option<u64>,
}

/// Adds the buffers and their copies. Returns how each use is named.
pub fn join(
    room: &mut CopyPlanner,
    buffers: &mut Vec<LiftedBuffer>,
    uses: &[BufferUse],
) -> Result<Vec<String>, LiftRefusal> {
    let mut references = vec![String::new(); uses.len()];
    for group in overlapping(&uses.iter().map(|one| one.span).collect::<Vec<_>>()) {
        let members: Vec<_> = group.iter().map(|&index| &uses[index]).collect();
        for (index, reference) in group.into_iter().zip(add(room, buffers, &members)?) {
            references[index] = reference;
        }
    }
    Ok(references)
}

/// The indices of each run of spans that overlap, by their starts. The runs are in the order of their first spans.
fn overlapping(spans: &[BufferSpan]) -> Vec<Vec<usize>> {
    let mut order: Vec<_> = (0..spans.len()).collect();
    let mut groups = Vec::<Vec<usize>>::new();
    let mut end = (0, 0);
    order.sort_by_key(|&index| (spans[index].memory, spans[index].memory_offset));
    for index in order {
        let BufferSpan { memory, memory_offset, bytes, .. } = spans[index];
        match groups.last_mut().filter(|_| memory == end.0 && memory_offset < end.1) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
        end = end.max((memory, memory_offset + bytes));
    }
    groups.sort_by_key(|group| group.iter().min().copied());
    groups
}

/// `uses` overlap, and are in the order of their starts.
fn add(
    room: &mut CopyPlanner,
    buffers: &mut Vec<LiftedBuffer>,
    uses: &[&BufferUse],
) -> Result<Vec<String>, LiftRefusal> {
    let start = uses[0].span.memory_offset;
    let bytes = uses
        .iter()
        .map(|one| one.span.memory_offset + one.span.bytes - start)
        .max()
        .unwrap_or(0);
    // Each start was aligned in the program's memory, and has to stay so.
    let is_aligned = uses
        .iter()
        .all(|one| (one.span.memory_offset - start).is_multiple_of(BINDING_ALIGNMENT));
    let lead = if is_aligned { 0 } else { start % BINDING_ALIGNMENT };
    let ranges: Vec<_> = uses
        .iter()
        .map(|one| {
            let offset = lead + one.span.memory_offset - start;
            [offset + one.skipped, offset + one.span.bytes.max(one.least)]
        })
        .collect();
    let length = ranges.iter().map(|[_, end]| *end).max().unwrap_or(0);
    let named = uses.iter().find(|one| one.writes).unwrap_or(&uses[0]);
    if length > DATA_FILE_LIMIT {
        return Err(format!(
            "`{}` is larger than the {} MiB that a data file may be",
            named.name,
            DATA_FILE_LIMIT / MIB
        ));
    }
    let element = element(uses, &ranges)
        .ok_or_else(|| format!("`{}` is seen as texels and as something else at once", named.name))?;
    let name = room.name(&named.name);
    let width = width(element);
    let before = room.reserve(bytes);
    let after = named.writes.then(|| room.reserve(bytes));
    room.copies.before.extend(transfers(uses, before));
    room.copies
        .after
        .extend(after.into_iter().flat_map(|after| transfers(uses, after)));
    let reference = |&[from, to]: &[u64; 2]| match [from, to] == [0, length] {
        true => name.clone(),
        false => format!("{name}[{}:{}]", from / width, to / width),
    };
    let references = ranges.iter().map(reference).collect();
    let padding = [lead, length - lead - bytes];
    let members = element
        .err()
        .filter(|_| named.writes)
        .and_then(|scalar| members(uses, &ranges, scalar));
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

/// `None` if every use takes the buffer for an array of `element`.
fn members(uses: &[&BufferUse], ranges: &[[u64; 2]], element: Scalar) -> Option<MemberList> {
    if uses.iter().all(|one| one.scalar == Some(element)) {
        return None;
    }
    let [start, end] = ranges[0];
    let is_agreed = ranges.iter().all(|range| *range == ranges[0])
        && uses.iter().all(|one| one.members == uses[0].members);
    let declared = uses[0]
        .members
        .clone()
        .filter(|members| is_agreed && start == 0 && members.fits(end));
    // Bits of an unknown type are compared exactly, whatever the tolerance.
    Some(declared.unwrap_or_else(|| MemberList { header: Vec::new(), members: vec![element.to_string()] }))
}

fn width(element: Result<TexelFormat, Scalar>) -> u64 {
    element.map_or_else(Scalar::bytes, |format| format.texel_bytes)
}

/// The most telling type in which every range is whole.
fn element(uses: &[&BufferUse], ranges: &[[u64; 2]]) -> Option<Result<TexelFormat, Scalar>> {
    let fits = |element: &_| ranges.as_flattened().iter().all(|bound| bound.is_multiple_of(width(*element)));
    let mut formats = uses.iter().filter_map(|one| one.format);
    if let Some(format) = formats.next() {
        return Some(Ok(format)).filter(fits).filter(|_| formats.all(|other| other == format));
    }
    let declared = uses[0].scalar.filter(|_| uses.iter().all(|one| one.scalar == uses[0].scalar));
    declared.into_iter().chain([WORD, BYTE]).map(Err).find(fits)
}

/// Copies that cover the uses once, into one run of bytes at `place`.
fn transfers(uses: &[&BufferUse], place: u64) -> Vec<Transfer> {
    let start = uses[0].span.memory_offset;
    let rest = |covered: &mut u64, one: &&BufferUse| {
        let span = one.span;
        let from = one.span.memory_offset.max(*covered);
        *covered = (span.memory_offset + span.bytes).max(*covered);
        let part = BufferSpan {
            offset: span.offset + (from - span.memory_offset),
            bytes: *covered - from,
            memory_offset: from,
            ..span
        };
        Some((part.bytes > 0).then_some(Transfer::Buffer(part, place + from - start)))
    };
    uses.iter().scan(start, rest).flatten().collect()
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
        fn every_use_sees_its_own_bytes_and_none_is_lifted_twice(spans in prop::collection::vec((0..2u64, 1..40u64, 1..200u64), 1..6)) {
            let uses = Vec::from_iter(spans.iter().map(|&(memory, start, bytes)| {
                let span = BufferSpan { buffer: memory, offset: 16 * (start - 1), bytes, memory, memory_offset: 16 * start };
                BufferUse { name: "a".into(), span, skipped: 0, least: 0, writes: false, scalar: Some(BYTE), members: None, format: None }
            }));
            let mut room = CopyPlanner::default();
            let mut buffers = Vec::new();
            let references = join(&mut room, &mut buffers, &uses).unwrap();
            let mut copied = vec![None; room.copies.bytes as usize];
            for transfer in &room.copies.before {
                let Transfer::Buffer(span, place) = transfer else { unreachable!() };
                for at in 0..span.bytes {
                    let byte = Some((span.buffer, 16 + span.offset + at));
                    prop_assert!(!copied.contains(&byte));
                    copied[(place + at) as usize] = byte;
                }
            }
            for (BufferUse { span, .. }, reference) in uses.iter().zip(&references) {
                let mut words = reference.split(['[', ':', ']']);
                let name = words.next().unwrap();
                let buffer = buffers.iter().find(|buffer| buffer.name == name).unwrap();
                let [from, to] = [0, buffer.count].map(|whole| words.next().map_or(whole, |bound| bound.parse().unwrap()));
                let seen = (from..to).map(|at| copied[(buffer.before + at - buffer.padding[0]) as usize]);
                prop_assert!(seen.eq((0..span.bytes).map(|at| Some((span.memory, span.memory_offset + at)))));
                prop_assert!(from % BINDING_ALIGNMENT == 0 || from % BINDING_ALIGNMENT == span.memory_offset % BINDING_ALIGNMENT);
            }
        }
    }
}
