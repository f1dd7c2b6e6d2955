//! Groups the events of a counting run into the requests that they came from.

use std::ops::Range;

use rayon::prelude::*;

use super::StageCounts;
use crate::shader::instrument::MemoryKind;
use crate::shader::instrument::record::Event;

/// An address in the model has the index of its resource above this many bits of offset.
const OFFSET_BITS: u32 = 40;
/// The index that stands for a resource that is not known.
const UNKNOWN_RESOURCE: u64 = 1 << 20;

/// The sampled requests of one group of blocks, as a table. Each row is one thread's execution of the group.
#[derive(Default)]
pub struct GroupSample {
    /// The rows of each request, in the order of their lanes.
    pub requests: Vec<Range<usize>>,
    /// The lane of each row.
    pub lanes: Vec<u32>,
    /// For each of the group's logged accesses in order, the address of each row.
    pub addresses: Vec<Vec<u64>>,
}

/// The index of the resource that an address lies in.
pub fn resource_of(address: u64) -> u64 {
    address >> OFFSET_BITS
}

/// The sample of each of a stage's groups.
pub fn samples(counts: &StageCounts) -> Vec<GroupSample> {
    let mut group_of_site = vec![0; counts.sites.len()];
    let mut samples = Vec::new();
    for (index, group) in counts.groups.iter().enumerate() {
        group_of_site[group.site as usize] = index;
        for site in group.accesses() {
            group_of_site[site as usize] = index;
        }
        let addresses = vec![Vec::new(); group.accesses().count()];
        samples.push(GroupSample { addresses, ..GroupSample::default() });
    }

    // An instruction that could not be followed may have written over the log.
    let mut events = counts.events.to_vec();
    events.retain(|event| event.site() < counts.sites.len());
    let request_of = |event: &Event| {
        (group_of_site[event.site()], event.workgroup, event.value, event.thread() as u32 / counts.lanes)
    };
    events.par_sort_unstable_by_key(|event| (request_of(event), event.thread(), event.site()));

    for request in events.chunk_by(|a, b| request_of(a) == request_of(b)) {
        samples[group_of_site[request[0].site()]].add_request(counts, request);
    }
    samples
}

impl GroupSample {
    /// Adds one request, whose events are sorted by thread and then by site.
    fn add_request(&mut self, counts: &StageCounts, events: &[Event]) {
        // Each thread logs the group's own site, which has the lowest number, and then each access. Other counts mean
        // that two requests had the same context by chance.
        let rows: Vec<&[Event]> = events.chunk_by(|a, b| a.thread() == b.thread()).collect();
        if rows.iter().any(|row| row.len() != 1 + self.addresses.len()) {
            return;
        }

        self.requests.push(self.lanes.len()..self.lanes.len() + rows.len());
        for row in rows {
            self.lanes.push(row[0].thread() as u32 % counts.lanes);
            for (addresses, &event) in self.addresses.iter_mut().zip(&row[1..]) {
                addresses.push(address(counts, event));
            }
        }
    }
}

/// The address of an access in the model. For workgroup memory it is the offset in the variable.
fn address(counts: &StageCounts, event: Event) -> u64 {
    let memory = counts.sites[event.site()].target.memory;
    let mut element = usize::from(event.element);
    let mut offset = u64::from(event.address);
    match memory {
        MemoryKind::Workgroup(_) => return offset,
        MemoryKind::Pointer => {
            let device_address = u64::from(event.element) << 32 | offset;
            let mut regions = counts.regions.iter().enumerate();
            let found = regions.find_map(|(index, region)| Some((index, region.offset_of(device_address)?)));
            (element, offset) = found.unwrap_or((usize::MAX, offset));
        }
        _ => {}
    }

    match counts.extents.get(&memory).and_then(|extents| extents.get(element)) {
        Some(extent) => ((extent.resource as u64) << OFFSET_BITS) + extent.start + offset,
        None => (UNKNOWN_RESOURCE << OFFSET_BITS) + offset,
    }
}
