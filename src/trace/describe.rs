//! Puts faults and races into words.

use super::names::{self, AccessName};
use super::races::{Race, RaceCause};
use super::{Extent, Extents};
use crate::plan::{HazardKind, Module, Place, Stage};
use crate::results::{Hazard, Location};
use crate::shader::instrument::record::{Event, Fault, Totals, WorkgroupSample};
use crate::shader::instrument::{AccessTarget, Atomic, MemoryClass, MemoryKind, Site, SiteRole};
use crate::words::counted;

/// The most of a line that a record keeps. A generated shader may be all on one.
const LONGEST_LINE: usize = 400;

/// For one stage of one pass.
pub struct Describer<'a> {
    /// As it was before it was instrumented.
    pub module: &'a Module,
    pub sites: &'a [Site],
    pub extents: &'a Extents,
    /// Its place among the arm's passes.
    pub pass: usize,
    pub totals: Totals,
}

impl Describer<'_> {
    /// A place with its text, and no thread.
    pub fn location(&self, place: &Place, label: String) -> Location {
        let line = || {
            let text = self.module.trace.as_ref()?.sources.get(place.file.as_ref()?)?;
            Some(
                text.lines()
                    .nth((place.line? as usize).checked_sub(1)?)?
                    .chars()
                    .take(LONGEST_LINE)
                    .collect(),
            )
        };
        Location { place: place.clone(), source: line(), label, thread: None, workgroup: None }
    }

    /// A site where a thread does something. The numbers are those of a [`Fault`].
    fn act(&self, site: &Site, workgroup: u32, thread: u32, action: &str) -> Location {
        let [width, height, _] = self.totals.size.map(|side| side.max(1));
        let coordinates @ [x, y, z] =
            [workgroup % width, workgroup / width % height, workgroup / width / height];
        let who = match self.module.reflection.stage {
            Stage::Compute if self.totals.size[1..] == [1, 1] => format!("thread {thread} of workgroup {x}"),
            Stage::Compute => format!("thread {thread} of workgroup ({x}, {y}, {z})"),
            Stage::Fragment => format!("the fragment at ({thread}, {workgroup})"),
            _ => format!("vertex {workgroup}"),
        };
        let is_compute = self.module.reflection.stage == Stage::Compute;
        Location {
            thread: is_compute.then_some(thread),
            workgroup: is_compute.then_some(coordinates),
            ..self.location(&site.place, format!("{who} {action}"))
        }
    }

    /// The same for the earliest thread of a fault.
    fn act_of(&self, site: &Site, fault: &Fault, action: &str) -> Location {
        let action = match fault.threads.saturating_sub(1) as usize {
            0 => action.into(),
            others => format!("(like {}) {action}", counted(others, "other")),
        };
        self.act(site, fault.workgroup, fault.thread.into(), &action)
    }

    fn extent(&self, target: &AccessTarget, element: u16) -> Option<&Extent> {
        self.extents.get(&target.memory)?.get(usize::from(element))
    }

    /// What an access at this address of a target touches.
    fn name(&self, target: &AccessTarget, address: u32, element: u16) -> AccessName {
        let extent = self.extent(target, element);
        let resource = extent.map(|extent| extent.name.as_str());
        let whole = |what: String, index: u32| {
            let name = resource.unwrap_or(&target.name);
            AccessName {
                variable: Some(name.into()),
                text: format!("{what} of `{name}`"),
                index: Some(index.into()),
            }
        };
        match (target.memory, extent.and_then(|extent| extent.sides)) {
            (MemoryKind::Pointer, _) => whole(format!("byte {address}"), address),
            (MemoryKind::Image(_), None) => whole(format!("texel {address}"), address),
            (MemoryKind::Image(_), Some([width, height])) => {
                let layer = Some(address / width / height).filter(|&layer| layer > 0);
                let layer = layer.map_or(String::new(), |layer| format!(", {layer}"));
                whole(format!("texel ({}, {}{layer})", address % width, address / width % height), address)
            }
            _ => names::at_byte(target, resource, address, element),
        }
    }

    fn hazard(
        &self,
        kind: HazardKind,
        message: String,
        location: Location,
        named: Option<AccessName>,
        help: &str,
    ) -> Hazard {
        let (variable, index) = named.map_or((None, None), |named| (named.variable, named.index));
        let help = help.into();
        Hazard {
            kind,
            message,
            location,
            other: None,
            variable,
            index,
            pass: self.pass + 1,
            help,
            accepted: false,
        }
    }

    pub fn barrier(&self, site: &Site, fault: &Fault) -> Hazard {
        let threads: u32 = self.module.reflection.workgroup_size.iter().product();
        let location = self.act(site, fault.workgroup, fault.thread.into(), "reaches it");
        let parting = format!("{} of its {threads} threads go that way, and the rest do not", fault.limit);
        let help = "let every thread reach the barrier, and put only the work around it under the condition";
        Hazard {
            other: self
                .sites
                .get(fault.index as usize)
                .map(|site| self.location(&site.place, parting)),
            ..self.hazard(
                HazardKind::Barrier,
                "a barrier that only some threads reach".into(),
                location,
                None,
                help,
            )
        }
    }

    /// A write out of bounds, or a read. `reaches` says whether a read's value changes an output.
    pub fn stray(&self, site: &Site, fault: &Fault, reaches: bool) -> Hazard {
        let verb = if site.role == SiteRole::StrayWrite { "write" } else { "read" };
        let (named, limit) = if site.target.memory != MemoryKind::Pointer {
            let resource = self.extent(&site.target, 0).map(|extent| extent.name.as_str());
            let named = names::at_link(&site.target, resource, fault.link, fault.index);
            (named, format!("the length is {}", fault.limit))
        } else if let Some(extent) = self.extent(&site.target, fault.link) {
            let byte = i64::from(fault.index as i32);
            let text = format!("byte {byte} of `{}`", extent.name);
            let named = AccessName { variable: Some(extent.name.clone()), text, index: Some(byte) };
            (named, format!("the buffer has {} bytes", fault.limit))
        } else {
            (
                AccessName { variable: None, text: "an address".into(), index: None },
                "it is in no buffer".into(),
            )
        };
        let location = self.act_of(site, fault, &format!("{verb}s {}, and {limit}", named.text));
        let of = named.variable.as_ref().map(|name| format!(" of `{name}`")).unwrap_or_default();
        let help = match (site.role, reaches) {
            (SiteRole::StrayWrite, _) => {
                "test the index before the write, or make the array as long as the threads need"
            }
            (_, true) => "an output changes with the value that is read; test the index before the read",
            (_, false) => {
                "no output changes with the value that is read, but the read may fault without robust access"
            }
        };
        self.hazard(HazardKind::Bounds, format!("a {verb} out of bounds{of}"), location, Some(named), help)
    }

    /// A read of memory that nobody wrote.
    pub fn unwritten(&self, site: &Site, fault: &Fault, reaches: bool) -> Hazard {
        let named = self.name(&site.target, fault.index, 0);
        let location = self.act_of(site, fault, &format!("reads {}, which nobody wrote", named.text));
        let what = named.variable.as_ref().map_or("memory".into(), |name| format!("`{name}`"));
        let help = match reaches {
            true => {
                "an output changes with what it starts with; write it first, or read only what was written"
            }
            false => "no output changes with what it starts with",
        };
        self.hazard(
            HazardKind::Uninitialised,
            format!("a read of uninitialised {what}"),
            location,
            Some(named),
            help,
        )
    }

    /// Where an arm reads what an earlier run may have left.
    pub fn leftover(&self, site: &Site, fault: &Fault) -> Location {
        let named = self.name(&site.target, fault.index, fault.link);
        self.act(
            site,
            fault.workgroup,
            fault.thread.into(),
            &format!("reads {} before writing it", named.text),
        )
    }

    /// A race, or the place of two accesses of which the sample cannot tell.
    pub fn race(&self, race: &Race, sample: WorkgroupSample) -> Result<Hazard, Box<Location>> {
        let site = |event: Event| &self.sites[event.site()];
        // The order in time differs from run to run, so the reader comes first, or else the later line.
        let mut events = [race.earlier, race.later];
        events.sort_by_key(|&event| {
            (
                site(event).role != SiteRole::Read,
                std::cmp::Reverse(site(event).place.line),
                event.workgroup,
                event.thread(),
            )
        });
        let [(named, location), (_, other)] = events.map(|event| {
            let site = site(event);
            let named = self.name(&site.target, event.address, event.element);
            let action = match site.role {
                SiteRole::Write => format!("writes {}", named.text),
                SiteRole::Atomic(Atomic { writes: true, .. }) => format!("changes {} atomically", named.text),
                SiteRole::Atomic(_) => format!("reads {} atomically", named.text),
                _ => format!("reads {}", named.text),
            };
            let workgroup = sample.workgroup(event.workgroup.into(), &self.totals);
            (named, self.act(site, workgroup, event.thread() as u32, &action))
        });
        let Some(help) = advice(race.cause, site(events[0]).target.memory.class()) else {
            let label = format!("whether atomics order it and the access at {}", other.place.shortest());
            return Err(self.location(&location.place, label).into());
        };
        let on = named.variable.as_ref().map(|name| format!(" on `{name}`")).unwrap_or_default();
        let hazard = self.hazard(HazardKind::Race, format!("a race{on}"), location, Some(named), &help);
        Ok(Hazard { other: Some(other), ..hazard })
    }
}

fn advice(cause: RaceCause, class: Option<MemoryClass>) -> Option<String> {
    let (memory, barrier) = match class {
        Some(MemoryClass::Buffer) => (
            "buffers",
            "memoryBarrierBuffer() and barrier() in GLSL, storageBarrier() in WGSL, DeviceMemoryBarrierWithGroupSync() in HLSL",
        ),
        Some(MemoryClass::Image) => (
            "images",
            "memoryBarrierImage() and barrier() in GLSL, textureBarrier() in WGSL, DeviceMemoryBarrierWithGroupSync() in HLSL",
        ),
        _ => (
            "workgroup memory",
            "barrier() in GLSL, workgroupBarrier() in WGSL, GroupMemoryBarrierWithGroupSync() in HLSL",
        ),
    };
    Some(match cause {
        RaceCause::NoBarrier => format!("no barrier lies between them; for {memory} that is {barrier}"),
        RaceCause::OtherMemory => format!("the barrier between them does not order {memory}; use {barrier}"),
        RaceCause::OtherSubgroup => format!("a subgroup barrier orders only its own subgroup; use {barrier}"),
        RaceCause::OtherWorkgroup => {
            "no barrier orders two workgroups; give each its own elements, use atomics, or split the pass in two".into()
        }
        RaceCause::NoFence => {
            format!("an atomic alone hands no data to another workgroup; put a memory barrier for {memory} before it")
        }
        RaceCause::Unknown => return None,
    })
}
