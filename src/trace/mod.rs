//! Reads what an instrumented shader wrote down. Pure.

mod describe;
mod handoffs;
mod names;
mod order;
mod races;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub use self::describe::Describer;
pub use self::races::races;
use crate::shader::instrument::record::Event;
use crate::shader::instrument::{MemoryKind, Site};

/// The log of one dispatch. An event's place in it is its *time*.
pub struct Log<'a> {
    pub events: &'a [Event],
    pub sites: &'a [Site],
    /// The threads of a workgroup.
    pub threads: usize,
    /// What each thread could log, apart from plain accesses to workgroup memory.
    pub budget: u32,
    /// Whether it has every workgroup of the dispatch.
    pub is_whole: bool,
    pub extents: &'a Extents,
}

/// What each element of a binding stands for, and each region of [`MemoryKind::Pointer`].
pub type Extents = HashMap<MemoryKind, Vec<Extent>>;

/// Where the addresses of a binding lie. Two bindings may show the same bytes.
#[derive(Clone, Debug, Default)]
pub struct Extent {
    /// The resource's number in its plan, and its name there.
    pub resource: usize,
    pub name: String,
    /// Where address 0 is in the resource, and the step from one address to the next.
    pub start: u64,
    pub unit: u64,
    /// An image's width and height.
    pub sides: Option<[u32; 2]>,
}

impl Log<'_> {
    fn site(&self, event: Event) -> &Site {
        &self.sites[event.site()]
    }

    /// A thread's number among all that the log has.
    fn thread_of(&self, event: Event) -> usize {
        usize::from(event.workgroup) * self.threads + event.thread()
    }

    fn workgroups(&self) -> usize {
        self.events
            .iter()
            .map(|event| usize::from(event.workgroup) + 1)
            .max()
            .unwrap_or(0)
    }

    /// Whether every event could have come from the shader. An instruction that was not checked may have overwritten some.
    pub fn is_sound(&self) -> bool {
        self.events
            .iter()
            .all(|event| event.site() < self.sites.len() && event.thread() < self.threads)
    }
}
