//! The bench file of a lifted dispatch, with its module and data beside it.

use std::borrow::Cow;
use std::ops::Range;

use toml::{Table, Value};

use super::super::writing::{self, lines};
use super::folder::{BENCH, MODULE};
use super::layout::LiftLayout;
use super::members::MemberList;
use super::room::LiftRefusal;
use crate::commands::capture::session::modules::CapturedShader;
use crate::layer::protocol::{self, DispatchDescription, GroupCount};
use crate::table::printable;

const ORDERED: &str = "its atomics can make its output depend on the order of threads; if it does not verify, give the output \
                       `ignore_order` or a `tolerance`";
const IDLE: &str =
    "it left its outputs as they were, so an arm that does nothing would pass; lift another call";

/// Which dispatch it was.
pub struct LiftOrigin<'a> {
    pub name: &'a str,
    pub call: u64,
    pub stage: &'a protocol::StageDescription,
    /// Those that open the device as the program did.
    pub flags: &'a str,
}

pub struct LiftedFiles<'a> {
    text: String,
    module: &'a [u8],
    /// Each data file's name and bytes.
    data: Vec<(String, Cow<'a, [u8]>)>,
    changes_something: bool,
    pub notices: Vec<String>,
}

fn table<const N: usize>(entries: [(&str, Value); N]) -> Table {
    entries.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

impl<'a> LiftedFiles<'a> {
    /// `copied` holds the layout's copies.
    pub fn new(
        origin: &LiftOrigin,
        shader: &'a CapturedShader,
        dispatch: &DispatchDescription,
        layout: &'a LiftLayout,
        copied: &'a [u8],
    ) -> Result<Self, LiftRefusal> {
        let module = bytemuck::cast_slice(&shader.module.words);
        let mut file = Self {
            text: String::new(),
            module,
            data: Vec::new(),
            changes_something: false,
            notices: layout.notices.clone(),
        };
        if !dispatch.addressed.is_empty() && shader.parsed.may_store_addresses() {
            check_addresses(dispatch, layout, copied)?;
        }
        let sections = [
            ("buffers", file.buffers(layout, copied)),
            ("images", file.images(layout, copied)),
            (
                "samplers",
                layout
                    .samplers
                    .iter()
                    .filter_map(|(name, one)| Some((name.clone(), Value::try_from(one).ok()?)))
                    .collect(),
            ),
        ];
        file.notices
            .extend(shader.parsed.depends_on_order(&shader.entry).then(|| ORDERED.into()));
        file.notices.extend((!file.changes_something).then(|| IDLE.into()));

        let LiftOrigin { name, call, flags, .. } = origin;
        file.text = format!(
            "# Call {call} of {}, lifted by `vkarms capture`. Each `expect` is what the program got.\n\
             # Add an [[arm]] to race it, and run: vkarms bench {BENCH}{flags}\n\
             # An arm that rounds differently needs a `tolerance` on the outputs.\n",
            printable(name)
        );
        file.text
            .extend(file.notices.iter().map(|notice| format!("# Note: {notice}.\n")));
        file.text += &lines(&table([("name", (*name).into())]));
        for (title, entries) in sections.iter().filter(|(_, entries)| !entries.is_empty()) {
            file.text += &format!("\n[{title}]\n{}", lines(entries));
        }
        let pass = pass(origin, shader, layout, groups(dispatch, layout, copied)?);
        file.text += "\n[[arm]]\nname = \"captured\"\n";
        if origin.stage.is_robust {
            file.text += "accept = [\"bounds\"] # the program ran with robust buffer access\n";
        }
        file.text += &format!("\n[[arm.pass]]\n{}\n", lines(&pass));
        Ok(file)
    }

    fn buffers(&mut self, layout: &'a LiftLayout, copied: &'a [u8]) -> Table {
        let mut entries = Table::new();
        for buffer in &layout.buffers {
            let contents = |place: u64| {
                let own = &copied[place as usize..][..buffer.bytes as usize];
                let [lead, tail] = buffer.padding.map(|bytes| vec![0; bytes as usize]);
                if buffer.padding == [0; 2] { own.into() } else { [&lead, own, &tail].concat().into() }
            };
            let element = buffer
                .element
                .map_or_else(|scalar| ("type", scalar.to_string()), |format| ("format", format.to_string()));
            let mut shape = table([(element.0, element.1.into()), ("count", (buffer.count as i64).into())]);
            if let Some(MemberList { header, members }) = buffer.members.clone() {
                if !header.is_empty() {
                    shape.insert("header".into(), header.into());
                }
                shape.insert("members".into(), members.into());
            }
            entries.extend([self.entry(
                &buffer.name,
                shape,
                contents(buffer.before),
                buffer.after.map(contents),
            )]);
        }
        for (name, bytes) in &layout.inline {
            entries.extend([self.entry(name, table([("type", "bytes".into())]), bytes.into(), None)]);
        }
        entries
    }

    fn images(&mut self, layout: &LiftLayout, copied: &[u8]) -> Table {
        let contents = |levels: &Vec<Range<u64>>| {
            levels
                .iter()
                .map(|level| &copied[level.start as usize..level.end as usize])
                .collect::<Vec<_>>()
                .concat()
                .into()
        };
        let entries = layout.images.iter().map(|image| {
            let shape = image.shape;
            let mut keys = table([
                ("format", shape.format.to_string().into()),
                ("size", shape.size[..shape.dimensions].to_vec().into()),
            ]);
            let counts = [("mips", shape.mips), ("layers", shape.layers)]
                .into_iter()
                .filter(|(_, count)| *count > 1);
            keys.extend(counts.map(|(key, count)| (key.into(), count.into())));
            self.entry(&image.name, keys, contents(&image.before), image.after.as_ref().map(contents))
        });
        entries.collect()
    }

    /// Adds the files of a buffer or image, and the keys that name them. What can be written is an output.
    fn entry(
        &mut self,
        name: &str,
        mut keys: Table,
        before: Cow<'a, [u8]>,
        after: Option<Cow<'a, [u8]>>,
    ) -> (String, Value) {
        let given = format!("{name}.bin");
        let is_output = after.is_some();
        let changed = after
            .filter(|after| *after != before)
            .map(|after| (format!("{name}.expect.bin"), after));
        keys.insert("file".into(), given.as_str().into());
        if is_output {
            let expected = changed.as_ref().map_or(&given, |(file, _)| file);
            keys.extend(table([("output", true.into()), ("expect", expected.as_str().into())]));
        }
        self.changes_something |= changed.is_some();
        self.data.extend([(given, before)].into_iter().chain(changed));
        (name.into(), keys.into())
    }

    /// The name and bytes of each of its files. The bench file is last, so that one that is there is whole.
    pub fn files(&self) -> Vec<(&str, &[u8])> {
        let data = self.data.iter().map(|(name, bytes)| (name.as_str(), &**bytes));
        data.chain([(MODULE, self.module), (BENCH, self.text.as_bytes())]).collect()
    }
}

fn groups(
    dispatch: &DispatchDescription,
    layout: &LiftLayout,
    copied: &[u8],
) -> Result<[u32; 3], LiftRefusal> {
    let groups = match dispatch.size {
        GroupCount::Groups(groups) => groups,
        GroupCount::Indirect(_) => {
            bytemuck::pod_read_unaligned(&copied[layout.counts_at.unwrap_or(0) as usize..][..12])
        }
    };
    if groups.contains(&0) { Err("it ran no workgroups; lift another call".into()) } else { Ok(groups) }
}

fn pass(origin: &LiftOrigin, shader: &CapturedShader, layout: &LiftLayout, groups: [u32; 3]) -> Table {
    let bound = |names: &Vec<String>| {
        if let [only] = &names[..] { only.as_str().into() } else { names.clone().into() }
    };
    let mut pass = table([
        ("shader", MODULE.into()),
        ("entry", origin.stage.entry.as_str().into()),
        ("constants", writing::constants(&writing::named_constants(shader))),
        (
            "bind",
            layout
                .bind
                .iter()
                .map(|(slot, names)| (slot.clone(), bound(names)))
                .collect::<Table>()
                .into(),
        ),
        ("push", layout.push.iter().cloned().collect::<Table>().into()),
        ("groups", groups.to_vec().into()),
    ]);
    pass.extend(writing::subgroups(origin.stage));
    pass
}

/// Refuses data that holds an address of one of the program's buffers, which would lead nowhere in a bench.
fn check_addresses(
    dispatch: &DispatchDescription,
    layout: &LiftLayout,
    copied: &[u8],
) -> Result<(), LiftRefusal> {
    let mut ranges: Vec<_> = dispatch
        .addressed
        .iter()
        .map(|(start, span)| [*start, start.saturating_add(span.bytes)])
        .collect();
    ranges.sort_unstable();
    // With the greatest end so far, one search serves buffers that overlap.
    (1..ranges.len()).for_each(|index| ranges[index][1] = ranges[index][1].max(ranges[index - 1][1]));
    let is_address = |word: &[u8]| {
        let address = bytemuck::pod_read_unaligned::<u64>(word);
        ranges[..ranges.partition_point(|[start, _]| *start <= address)]
            .last()
            .is_some_and(|[_, end]| address < *end)
    };
    let buffers = layout.buffers.iter().flat_map(|buffer| {
        let contents = move |place: u64| (&buffer.name, &copied[place as usize..][..buffer.bytes as usize]);
        [buffer.before].into_iter().chain(buffer.after).map(contents)
    });
    let mut all = buffers.chain(layout.inline.iter().map(|(name, bytes)| (name, &bytes[..])));
    match all.find(|(_, bytes)| bytes.windows(8).step_by(4).any(is_address)) {
        Some((name, _)) => Err(format!(
            "`{name}` has pointers stored inside it, and only those in push constants can be followed"
        )),
        None => Ok(()),
    }
}
