//! Reads what an instrumented shader reported: finds the races in the log of a dispatch, and puts races and
//! faults into words. Nothing here touches a device.
//!
//! `order` works out what barriers order within a workgroup, and `handoffs` what atomics order between
//! workgroups. `races` uses both, and `describe` and `names` write the findings.
//!
//! [`costs`] reads the report of a shader that counted its work instead.

pub mod costs;
mod describe;
mod handoffs;
mod names;
mod order;
mod races;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub use self::describe::{Describer, RaceDescription};
pub use self::races::find_races;
use crate::shader::instrument::record::Event;
use crate::shader::instrument::{MemoryKind, Site};

/// The log of one dispatch. An event's index in the log is its *time*.
pub struct Log<'a> {
    pub events: &'a [Event],
    /// The sites that the events refer to.
    pub sites: &'a [Site],
    /// The number of threads in a workgroup.
    pub threads: usize,
    /// How many events each thread could log, apart from plain accesses to workgroup memory.
    pub budget: u32,
    /// Whether the log has every event of every workgroup of the dispatch.
    pub is_whole: bool,
    pub extents: &'a Extents,
}

/// For each binding, the extent of each element of its array of descriptors. Under [`MemoryKind::Pointer`] is
/// the extent of each region.
pub type Extents = HashMap<MemoryKind, Vec<Extent>>;

/// Where the addresses of a binding lie in a resource. Two bindings may show the same bytes.
#[derive(Clone, Debug, Default)]
pub struct Extent {
    /// The resource's index in its plan.
    pub resource: usize,
    /// The resource's name in its plan.
    pub name: String,
    /// Where the binding's address 0 is in the resource: in bytes for a buffer, and in texels for an image.
    pub start: u64,
    /// The step in the resource from one address to the next. It is 1 except in a texel buffer.
    pub unit: u64,
    /// An image's width and height.
    pub sides: Option<[u32; 2]>,
}

impl Log<'_> {
    fn event(&self, time: u32) -> Event {
        self.events[time as usize]
    }

    fn site(&self, event: Event) -> &Site {
        &self.sites[event.site()]
    }

    /// The number of an event's thread among all the threads of the sample.
    fn thread_of(&self, event: Event) -> usize {
        usize::from(event.workgroup) * self.threads + event.thread()
    }

    /// How many workgroups of the sample the log covers.
    fn workgroups(&self) -> usize {
        self.events
            .iter()
            .map(|event| usize::from(event.workgroup) + 1)
            .max()
            .unwrap_or(0)
    }

    /// Where an access to a buffer or an image starts: the extent that it lies in, and its offset in the resource.
    fn locate(&self, event: Event) -> Option<(&Extent, u64)> {
        let extents = self.extents.get(&self.site(event).target.memory)?;
        let extent = extents.get(usize::from(event.element))?;
        Some((extent, extent.start + extent.unit * u64::from(event.address)))
    }

    /// Whether every event could have come from the shader. An instruction that was not checked may have
    /// overwritten part of the log.
    pub fn is_sound(&self) -> bool {
        self.events
            .iter()
            .all(|event| event.site() < self.sites.len() && event.thread() < self.threads)
    }
}
