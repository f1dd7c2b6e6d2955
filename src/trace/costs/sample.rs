//! Groups the events of a counting run into the requests that they came from.

use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

use super::StageCounts;
use crate::shader::instrument::record::Event;
use crate::shader::instrument::{BlockGroup, MemoryKind};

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

/// The address at which the resource with this index starts.
pub fn start_of(resource: u64) -> u64 {
    resource << OFFSET_BITS
}

/// The sample of each of a stage's groups.
pub fn samples(counts: &StageCounts) -> Vec<GroupSample> {
    let mut rows_by_group: Vec<Vec<&[Event]>> = vec![Vec::new(); counts.groups.len()];
    let mut unread = counts.events;
    while let Some(first) = unread.first() {
        // An instruction that could not be followed may have written over the log.
        let Some(group) = counts.groups.get(first.site()).filter(|group| group.is_logged) else { break };
        let Some((row, rest)) = unread.split_at_checked(group.events()) else { break };
        rows_by_group[first.site()].push(row);
        unread = rest;
    }

    let groups = counts.groups.par_iter().zip(rows_by_group);
    groups.map(|(group, rows)| GroupSample::new(counts, group, rows)).collect()
}

/// For each group, the mean share of a subgroup's lanes that run it together, if the samples tell.
pub fn active_lanes(counts: &StageCounts, samples: &[GroupSample]) -> Vec<Option<f64>> {
    let mut known = HashMap::new();
    let lanes = (0..samples.len()).map(|group| lanes_of_request(counts, samples, group, &mut known));
    lanes.map(|lanes| Some(lanes? / f64::from(counts.lanes))).collect()
}

/// The mean number of lanes in one of a group's requests. A group that is not logged has the requests of its callers.
/// `known` holds the answers so far.
fn lanes_of_request(
    counts: &StageCounts,
    samples: &[GroupSample],
    group: usize,
    known: &mut HashMap<usize, Option<f64>>,
) -> Option<f64> {
    let sample = &samples[group];
    if !sample.requests.is_empty() {
        return Some(sample.lanes.len() as f64 / sample.requests.len() as f64);
    }
    if let Some(&lanes) = known.get(&group) {
        return lanes;
    }

    // A shader may not call itself, but this ends the search in one that does.
    known.insert(group, None);
    let mut executions = 0.0;
    let mut requests = 0.0;
    for &caller in &counts.groups[group].callers {
        if let Some(lanes) = lanes_of_request(counts, samples, caller, known) {
            executions += counts.executions[caller] as f64;
            requests += counts.executions[caller] as f64 / lanes;
        }
    }
    let lanes = (requests > 0.0).then(|| executions / requests);
    known.insert(group, lanes);
    lanes
}

impl GroupSample {
    /// Each of `rows` has the events of one thread's execution of the group.
    fn new(counts: &StageCounts, group: &BlockGroup, mut rows: Vec<&[Event]>) -> Self {
        let request_of =
            |row: &[Event]| (row[0].workgroup, row[0].value, row[0].thread() as u32 / counts.lanes);
        rows.sort_unstable_by_key(|row| (request_of(row), row[0].thread()));

        let mut sample = Self::default();
        let mut kept: Vec<&[Event]> = Vec::new();
        for request in rows.chunk_by(|a, b| request_of(a) == request_of(b)) {
            // A thread is there twice if two requests had the same context by chance.
            if request.windows(2).all(|pair| pair[0][0].thread() != pair[1][0].thread()) {
                sample.requests.push(kept.len()..kept.len() + request.len());
                kept.extend(request);
            }
        }

        sample.lanes = kept.iter().map(|row| row[0].thread() as u32 % counts.lanes).collect();
        for (column, site) in (1..).zip(group.accesses()) {
            let memory = counts.sites[site as usize].target.memory;
            sample
                .addresses
                .push(kept.iter().map(|row| address(counts, memory, row[column])).collect());
        }
        sample
    }
}

/// The address of an access in the model. For workgroup memory it is the offset in the variable.
fn address(counts: &StageCounts, memory: MemoryKind, event: Event) -> u64 {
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
        Some(extent) => start_of(extent.resource as u64) + extent.start + offset,
        None => start_of(UNKNOWN_RESOURCE) + offset,
    }
}
