//! Puts faults and races into words, as the [`Hazard`]s and [`Location`]s that a record holds.

use std::collections::BTreeMap;

use super::names::{self, AccessName};
use super::races::{Race, RaceCause};
use super::{Extent, Extents};
use crate::plan::{HazardKind, Module, Place, Stage};
use crate::results::{Hazard, Location};
use crate::shader::instrument::record::{Event, Fault, Totals, WorkgroupSample};
use crate::shader::instrument::{AccessTarget, Atomic, MemoryClass, MemoryKind, Site, SiteRole};
use crate::words::counted;

/// The most characters of a source line that a record keeps. A generated shader may be all on one line.
const LONGEST_LINE: usize = 400;

/// What can be said of two accesses that the log does not show to be ordered.
pub enum RaceDescription {
    /// They race.
    Hazard(Box<Hazard>),
    /// Atomics may order them in a way that the log does not show, so they are listed as unchecked.
    Undecided(Box<Location>),
}

/// Describes the faults and races of one stage of one pass.
pub struct Describer<'a> {
    /// The stage's module as it was before it was instrumented.
    pub module: &'a Module,
    pub sites: &'a [Site],
    pub extents: &'a Extents,
    /// The pass's index among the arm's timed passes.
    pub pass: usize,
    /// What the stage's threads added up, which includes the size of the dispatch.
    pub totals: Totals,
}

impl Describer<'_> {
    /// The location of a place in the source, with the text of its line and with no thread.
    pub fn location(&self, place: &Place, label: String) -> Location {
        Location {
            place: place.clone(),
            source: self.source_line(place),
            label,
            thread: None,
            workgroup: None,
        }
    }

    /// The text of a place's line, if the module has its source.
    fn source_line(&self, place: &Place) -> Option<String> {
        let line_table = self.module.line_table.as_ref()?;
        let source = line_table.sources.get(place.file.as_ref()?)?;
        Some(place.line_in(source)?.chars().take(LONGEST_LINE).collect())
    }

    /// The location of a site, with a label which says that a thread does `action` there. `workgroup` and
    /// `thread` mean what they do in a [`Fault`].
    fn thread_location(&self, site: &Site, workgroup: u32, thread: u32, action: &str) -> Location {
        let [width, height, _] = self.totals.size.map(|side| side.max(1));
        let x = workgroup % width;
        let y = workgroup / width % height;
        let z = workgroup / width / height;
        let who = match self.module.reflection.stage {
            Stage::Compute if self.totals.size[1..] == [1, 1] => format!("thread {thread} of workgroup {x}"),
            Stage::Compute => format!("thread {thread} of workgroup ({x}, {y}, {z})"),
            Stage::Fragment => format!("the fragment at ({thread}, {workgroup})"),
            _ => format!("vertex {workgroup}"),
        };
        let is_compute = self.module.reflection.stage == Stage::Compute;
        Location {
            thread: is_compute.then_some(thread),
            workgroup: is_compute.then_some([x, y, z]),
            ..self.location(&site.place, format!("{who} {action}"))
        }
    }

    /// The location of a fault's earliest thread, with a label that also counts the other threads.
    fn fault_location(&self, site: &Site, fault: &Fault, action: &str) -> Location {
        let action = match fault.threads.saturating_sub(1) as usize {
            0 => action.into(),
            others => format!("(like {}) {action}", counted(others, "other")),
        };
        self.thread_location(site, fault.workgroup, fault.thread.into(), &action)
    }

    /// The extent of one element of a target's array of descriptors, or of one region.
    fn extent(&self, target: &AccessTarget, element: u16) -> Option<&Extent> {
        self.extents.get(&target.memory)?.get(usize::from(element))
    }

    /// Names what an access at this address of a target touches.
    fn access_name(&self, target: &AccessTarget, address: u32, element: u16) -> AccessName {
        let extent = self.extent(target, element);
        let resource = extent.map(|extent| extent.name.as_str());
        let part_of_resource = |part: String| {
            let name = resource.unwrap_or(&target.name);
            AccessName {
                variable: Some(name.into()),
                text: format!("{part} of `{name}`"),
                index: Some(address.into()),
            }
        };
        match (target.memory, extent.and_then(|extent| extent.sides)) {
            (MemoryKind::Pointer, _) => part_of_resource(format!("byte {address}")),
            (MemoryKind::Image(_), None) => part_of_resource(format!("texel {address}")),
            (MemoryKind::Image(_), Some([width, height])) => {
                let x = address % width;
                let y = address / width % height;
                match address / width / height {
                    0 => part_of_resource(format!("texel ({x}, {y})")),
                    layer => part_of_resource(format!("texel ({x}, {y}, {layer})")),
                }
            }
            _ => names::at_byte(target, resource, address, element),
        }
    }

    /// A hazard of this pass with one location.
    fn hazard(
        &self,
        kind: HazardKind,
        message: String,
        location: Location,
        name: Option<AccessName>,
        help: &str,
    ) -> Hazard {
        let (variable, index) = match name {
            Some(name) => (name.variable, name.index),
            None => (None, None),
        };
        Hazard {
            kind,
            message,
            location,
            other: None,
            variable,
            index,
            pass: self.pass + 1,
            help: help.into(),
            accepted: false,
            files: BTreeMap::new(),
            texts: BTreeMap::new(),
        }
    }

    /// Describes a barrier that only some threads reach, and the branch at which the threads diverged.
    pub fn barrier(&self, site: &Site, fault: &Fault) -> Hazard {
        let location = self.thread_location(site, fault.workgroup, fault.thread.into(), "reaches it");
        let message = "a barrier that only some threads reach".into();
        let help = "let every thread reach the barrier, and put only the work around it under the condition";
        let hazard = self.hazard(HazardKind::Barrier, message, location, None, help);

        let threads: u32 = self.module.reflection.workgroup_size.iter().product();
        let label =
            format!("only {} of the {threads} threads go from here towards that barrier", fault.limit);
        let branch = self.sites.get(fault.index as usize);
        Hazard { other: branch.map(|branch| self.location(&branch.place, label)), ..hazard }
    }

    /// Describes a write or a read out of bounds. `reaches_output` says whether a read's value changes an output.
    pub fn stray(&self, site: &Site, fault: &Fault, reaches_output: bool) -> Hazard {
        let is_write = site.role == SiteRole::StrayWrite;
        let verb = if is_write { "write" } else { "read" };
        let (name, limit) = self.stray_name_and_limit(site, fault);
        let location = self.fault_location(site, fault, &format!("{verb}s {}, and {limit}", name.text));
        let message = match &name.variable {
            Some(variable) => format!("a {verb} out of bounds of `{variable}`"),
            None => format!("a {verb} out of bounds"),
        };
        let help = if is_write {
            "test the index before the write, or make the array as long as the threads need"
        } else if reaches_output {
            "an output changes with the value that is read; test the index before the read"
        } else {
            "other values for this read changed no output in these runs, but it may fault without robust access"
        };
        self.hazard(HazardKind::Bounds, message, location, Some(name), help)
    }

    /// Names what an access out of bounds tried to touch, and says in words which limit it passed.
    fn stray_name_and_limit(&self, site: &Site, fault: &Fault) -> (AccessName, String) {
        if site.target.memory != MemoryKind::Pointer {
            let resource = self.extent(&site.target, 0).map(|extent| extent.name.as_str());
            let name = names::at_step(&site.target, resource, fault.step, fault.index);
            return (name, format!("the length is {}", fault.limit));
        }
        // For a pointer, the fault has a region in place of a step, and a signed offset in place of an index.
        let Some(region) = self.extent(&site.target, fault.step) else {
            let name = AccessName { variable: None, text: "an address".into(), index: None };
            return (name, "it is in no buffer".into());
        };
        let byte = i64::from(fault.index as i32);
        let text = format!("byte {byte} of `{}`", region.name);
        let name = AccessName { variable: Some(region.name.clone()), text, index: Some(byte) };
        (name, format!("the buffer has {} bytes", fault.limit))
    }

    /// Describes a read of memory that nobody wrote. `reaches_output` says whether its value changes an output.
    pub fn unwritten(&self, site: &Site, fault: &Fault, reaches_output: bool) -> Hazard {
        let name = self.access_name(&site.target, fault.index, 0);
        let location = self.fault_location(site, fault, &format!("reads {}, which nobody wrote", name.text));
        let message = match &name.variable {
            Some(variable) => format!("a read of uninitialised `{variable}`"),
            None => "a read of uninitialised memory".into(),
        };
        let help = if reaches_output {
            "an output changes with what it starts with; write it first, or read only what was written"
        } else {
            "other starting values changed no output in these runs"
        };
        self.hazard(HazardKind::Uninitialised, message, location, Some(name), help)
    }

    /// The location at which an arm reads what an earlier run may have left.
    pub fn leftover(&self, site: &Site, fault: &Fault) -> Location {
        let name = self.access_name(&site.target, fault.index, fault.step);
        let action = format!("reads {} before writing it", name.text);
        self.thread_location(site, fault.workgroup, fault.thread.into(), &action)
    }

    /// Describes the two accesses of a race that was found in this sample of workgroups.
    pub fn race(&self, race: &Race, sample: WorkgroupSample) -> RaceDescription {
        // The order in time differs from run to run, so the reader comes first, or else the later line.
        let mut events = [race.earlier, race.later];
        events.sort_by_key(|event| {
            let site = &self.sites[event.site()];
            (site.role != SiteRole::Read, std::cmp::Reverse(site.place.line), event.workgroup, event.thread())
        });
        let [first, second] = events;
        let (name, location) = self.racing_access(first, sample);
        let (_, other) = self.racing_access(second, sample);

        let class = self.sites[first.site()].target.memory.class();
        let Some(help) = advice(race.cause, class) else {
            let label = format!("whether atomics order it and the access at {}", other.place.shortest());
            return RaceDescription::Undecided(Box::new(self.location(&location.place, label)));
        };
        let message = match &name.variable {
            Some(variable) => format!("a race on `{variable}`"),
            None => "a race".into(),
        };
        let hazard = self.hazard(HazardKind::Race, message, location, Some(name), &help);
        RaceDescription::Hazard(Box::new(Hazard { other: Some(other), ..hazard }))
    }

    /// What one of a race's two accesses touches, and its location.
    fn racing_access(&self, event: Event, sample: WorkgroupSample) -> (AccessName, Location) {
        let site = &self.sites[event.site()];
        let name = self.access_name(&site.target, event.address, event.element);
        let action = match site.role {
            SiteRole::Write => format!("writes {}", name.text),
            SiteRole::Atomic(Atomic { writes: true, .. }) => format!("changes {} atomically", name.text),
            SiteRole::Atomic(_) => format!("reads {} atomically", name.text),
            _ => format!("reads {}", name.text),
        };
        let workgroup = sample.workgroup(event.workgroup.into(), &self.totals);
        (name, self.thread_location(site, workgroup, event.thread() as u32, &action))
    }
}

/// How to mend a race with this cause in this class of memory. `None` if the accesses may not race at all.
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
