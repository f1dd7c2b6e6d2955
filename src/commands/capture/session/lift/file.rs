//! Builds the files of a lifted call: its bench file, its modules and its data.

use std::borrow::Cow;
use std::ops::Range;

use toml::{Table, Value};

use super::super::writing::{self, lines, table};
use super::buffers::BufferElement;
use super::folder::BENCH;
use super::layout::LiftLayout;
use super::members::MemberList;
use super::pass;
use super::refusal::LiftRefusal;
use super::shaders::LiftedStages;
use super::source::SourceArm;
use crate::layer::lifting::{CallDescription, CallWork, GroupCount};
use crate::plan::Sampler;
use crate::table::printable;
use crate::worker::Launcher;

const ORDER_NOTICE: &str = "its atomics can make its output depend on the order of threads; if it does not verify, \
                            give the output `ignore_order` or a `tolerance`";
const UNCHANGED_NOTICE: &str =
    "it left its outputs as they were, so an arm that does nothing would pass; lift another call";

/// A call that has run, with the bytes of its copies.
#[derive(Clone, Copy)]
pub struct FinishedCall<'a> {
    /// The name of its pipeline.
    pub name: &'a str,
    /// Its number among that pipeline's calls.
    pub number: u64,
    pub description: &'a CallDescription,
    pub copied: &'a [u8],
}

/// The contents of a lift's files, ready to be written.
pub struct LiftedFiles<'a> {
    /// The bench file.
    text: String,
    /// The keys of the captured pass.
    pass: Table,
    /// The name and bytes of each of the other files.
    data: Vec<(String, Cow<'a, [u8]>)>,
    /// How many bytes of its outputs the call changed.
    pub changed: usize,
    /// The flags of `vkarms bench` that open the device as the program did, each after a space.
    pub flags: String,
    pub notices: Vec<String>,
}

impl<'a> LiftedFiles<'a> {
    pub fn new(
        finished: FinishedCall<'a>,
        stages: &'a LiftedStages,
        layout: &'a LiftLayout,
    ) -> Result<Self, LiftRefusal> {
        let FinishedCall { name, number, description: call, copied } = finished;
        let mut file = Self {
            text: String::new(),
            pass: Table::new(),
            data: Vec::new(),
            changed: 0,
            flags: bench_flags(stages, call),
            notices: layout.notices.clone(),
        };
        let shaders = || stages.0.iter().map(|stage| &stage.shader);
        if !call.addressed.is_empty() && shaders().any(|shader| shader.parsed.may_store_addresses()) {
            check_addresses(call, layout, copied)?;
        }

        let mut buffers = file.add_buffers(layout, copied);
        let images = file.add_images(layout, copied);
        let mut keys = pass::shader_keys(stages, layout);
        keys.extend(file.work_keys(stages, call, layout, copied, &mut buffers)?);
        for stage in &stages.0 {
            file.data
                .push((stage.file_name().into(), bytemuck::cast_slice(&stage.shader.module.words).into()));
        }
        if shaders().any(|shader| shader.parsed.depends_on_order(&shader.entry)) {
            file.notices.push(ORDER_NOTICE.into());
        }
        if file.changed == 0 {
            file.notices.push(UNCHANGED_NOTICE.into());
        }

        file.text = format!(
            "# Call {number} of {}, lifted by `vkarms capture`. Each `expect` is what the program got.\n\
             # Add an [[arm]] to compare with it, and run: vkarms bench {BENCH}{}\n\
             # An arm that rounds differently needs a `tolerance` on the outputs.\n",
            printable(name),
            file.flags
        );
        for notice in &file.notices {
            file.text += &format!("# Note: {notice}.\n");
        }
        file.text += &lines(&table([("name", name.into())]));
        for (title, entries) in [("buffers", buffers), ("images", images), ("samplers", samplers(layout))] {
            if !entries.is_empty() {
                file.text += &format!("\n[{title}]\n{}", lines(&entries));
            }
        }

        file.text += &format!("\n{}\n", pass::arm_text("captured", stages, &keys));
        file.pass = keys;
        Ok(file)
    }

    /// Adds the source that the modules hold, if any, with an arm that runs it.
    pub fn add_source_arm(&mut self, stages: &LiftedStages, launcher: &Launcher) {
        let Some(arm) = SourceArm::new(stages, &self.pass, launcher) else { return };
        self.text += &arm.text;
        self.notices.extend(arm.notice);
        self.data
            .extend(arm.files.into_iter().map(|(name, text)| (name, text.into_bytes().into())));
    }

    /// The pass's keys that say what it dispatches or draws. A draw's indices are added to `buffers`.
    fn work_keys(
        &mut self,
        stages: &LiftedStages,
        call: &CallDescription,
        layout: &LiftLayout,
        copied: &[u8],
        buffers: &mut Table,
    ) -> Result<Table, LiftRefusal> {
        let (CallWork::Draw(draw), Some(lifted)) = (&call.work, &layout.draw) else {
            let mut keys = table([("groups", group_counts(call, layout, copied)?.to_vec().into())]);
            keys.extend(writing::subgroups(stages.0[0].given));
            return Ok(keys);
        };

        let counts = lifted.geometry.counts(draw, copied)?;
        if let Some(indices) = lifted.geometry.indices(draw, counts, copied)? {
            let mut keys =
                table([("type", indices.element.to_string().into()), ("count", counts.vertices.into())]);
            self.add_data(&indices.name, &mut keys, indices.bytes.into(), None);
            buffers.insert(indices.name, keys.into());
        }
        let mut keys = lifted.geometry.keys(counts);
        keys.extend(lifted.keys.clone());
        Ok(keys)
    }

    /// Adds the data files of the buffers and inline uniform blocks, and returns the `[buffers]` table.
    fn add_buffers(&mut self, layout: &'a LiftLayout, copied: &'a [u8]) -> Table {
        let mut entries = Table::new();
        for buffer in &layout.buffers {
            let mut keys = match buffer.element {
                BufferElement::Scalar(scalar) => table([("type", scalar.to_string().into())]),
                BufferElement::Texel(format) => table([("format", format.to_string().into())]),
            };
            keys.insert("count".into(), (buffer.count as i64).into());
            if let Some(MemberList { header, members }) = buffer.members.clone() {
                if !header.is_empty() {
                    keys.insert("header".into(), header.into());
                }
                keys.insert("members".into(), members.into());
            }

            let contents = |offset: u64| {
                let bytes = &copied[offset as usize..][..buffer.bytes as usize];
                let [lead, tail] = buffer.padding.map(|length| vec![0; length as usize]);
                if buffer.padding == [0; 2] { bytes.into() } else { [&lead, bytes, &tail].concat().into() }
            };
            self.add_data(&buffer.name, &mut keys, contents(buffer.before), buffer.after.map(contents));
            entries.insert(buffer.name.clone(), keys.into());
        }

        for (name, bytes) in &layout.inline {
            let mut keys = table([("type", "bytes".into())]);
            self.add_data(name, &mut keys, bytes.into(), None);
            entries.insert(name.clone(), keys.into());
        }
        entries
    }

    /// Adds the data files of the images, and returns the `[images]` table.
    fn add_images(&mut self, layout: &LiftLayout, copied: &[u8]) -> Table {
        let mut entries = Table::new();
        for image in &layout.images {
            let contents = |levels: &[Range<u64>]| image.contents(levels, copied).into();
            let shape = image.shape;
            let mut keys = table([
                ("format", shape.format.to_string().into()),
                ("size", shape.size[..shape.dimensions].to_vec().into()),
            ]);
            for (key, count) in [("mips", shape.mips), ("layers", shape.layers), ("samples", shape.samples)] {
                if count > 1 {
                    keys.insert(key.into(), count.into());
                }
            }
            if !shape.swizzle.is_identity() {
                keys.insert("swizzle".into(), String::from(shape.swizzle).into());
            }
            self.add_data(
                &image.name,
                &mut keys,
                contents(&image.before),
                image.after.as_deref().map(contents),
            );
            if let Some(stencil) = image.stencil(copied) {
                let file = format!("{}.stencil.bin", image.name);
                keys.insert("stencil_file".into(), file.as_str().into());
                self.data.push((file, stencil.into()));
            }
            entries.insert(image.name.clone(), keys.into());
        }
        entries
    }

    /// Adds the data files of a buffer or image, and adds the keys that name them to `keys`.
    ///
    /// A resource that has contents `after` the call is an output. If those equal `before`, one file serves for
    /// both.
    fn add_data(
        &mut self,
        name: &str,
        keys: &mut Table,
        before: Cow<'a, [u8]>,
        after: Option<Cow<'a, [u8]>>,
    ) {
        let input_file = format!("{name}.bin");
        keys.insert("file".into(), input_file.as_str().into());
        let Some(after) = after else {
            self.data.push((input_file, before));
            return;
        };

        keys.insert("output".into(), true.into());
        if after == before {
            keys.insert("expect".into(), input_file.as_str().into());
            self.data.push((input_file, before));
        } else {
            let expected_file = format!("{name}.expect.bin");
            keys.insert("expect".into(), expected_file.as_str().into());
            self.changed += before.iter().zip(after.iter()).filter(|(old, new)| old != new).count();
            self.data.push((input_file, before));
            self.data.push((expected_file, after));
        }
    }

    /// The name and bytes of each file. The bench file is written last, so that a lift that has one is complete.
    pub fn files(&self) -> Vec<(&str, &[u8])> {
        let data = self.data.iter().map(|(name, bytes)| (name.as_str(), &**bytes));
        data.chain([(BENCH, self.text.as_bytes())]).collect()
    }
}

/// The `[samplers]` table.
fn samplers(layout: &LiftLayout) -> Table {
    let entry = |(name, sampler): &(String, Sampler)| Some((name.clone(), Value::try_from(sampler).ok()?));
    layout.samplers.iter().filter_map(entry).collect()
}

fn bench_flags(stages: &LiftedStages, call: &CallDescription) -> String {
    let mut flags = String::new();
    if !stages.are_robust() {
        flags += " --no-robust";
    }
    if call.on_compute_queue {
        flags += " --queue compute";
    }
    flags
}

/// A dispatch's workgroup counts. Those of an indirect dispatch are read from the copies.
fn group_counts(call: &CallDescription, layout: &LiftLayout, copied: &[u8]) -> Result<[u32; 3], LiftRefusal> {
    let groups = if let CallWork::Dispatch(GroupCount::Groups(groups)) = call.work {
        groups
    } else {
        bytemuck::try_pod_read_unaligned(&copied[layout.counts_at.clone().unwrap_or_default()])
            .unwrap_or_default()
    };
    if groups.contains(&0) { Err(LiftRefusal::NoWorkgroups) } else { Ok(groups) }
}

/// Refuses data that holds the device address of one of the program's buffers, which would be invalid in a bench.
fn check_addresses(call: &CallDescription, layout: &LiftLayout, copied: &[u8]) -> Result<(), LiftRefusal> {
    let mut ranges: Vec<_> = call
        .addressed
        .iter()
        .map(|(start, span)| *start..start.saturating_add(span.bytes))
        .collect();
    ranges.sort_unstable_by_key(|range| (range.start, range.end));
    // Extend each range to the greatest end so far, so that one binary search works even if buffers overlap.
    for index in 1..ranges.len() {
        ranges[index].end = ranges[index].end.max(ranges[index - 1].end);
    }

    let is_address = |bytes: &[u8]| {
        let address = bytemuck::pod_read_unaligned::<u64>(bytes);
        let starting_before = &ranges[..ranges.partition_point(|range| range.start <= address)];
        starting_before.last().is_some_and(|range| address < range.end)
    };
    let check = |name: &str, bytes: &[u8]| {
        if bytes.windows(8).step_by(4).any(is_address) {
            return Err(LiftRefusal::StoredPointers { name: name.into() });
        }
        Ok(())
    };

    for buffer in &layout.buffers {
        let contents = |offset: u64| &copied[offset as usize..][..buffer.bytes as usize];
        check(&buffer.name, contents(buffer.before))?;
        if let Some(after) = buffer.after {
            check(&buffer.name, contents(after))?;
        }
    }

    for (name, bytes) in &layout.inline {
        check(name, bytes)?;
    }
    Ok(())
}
