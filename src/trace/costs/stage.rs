//! The costs of one stage of one pass, scaled up from the sampled requests to the whole dispatch.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use super::StageCounts;
use super::accesses::{self, AtomicMeetings, JoinedAccess, Reach};
use super::cycles::{CORES, CYCLES_PER_DRAM_SECTOR, Cycles, LANES_PER_CYCLE};
use super::hardware::{SECTOR_BYTES, Usage};
use super::sample::{self, GroupSample};
use crate::plan::Place;
use crate::shader::instrument::{BlockGroup, Operations, SiteRole};
use crate::trace::names;

/// What one stage of one pass costs.
pub struct StageCosts {
    /// An entry for each line of each group of blocks.
    pub(super) code: Vec<CodeCost>,
    /// The accesses that were sampled.
    pub(super) accesses: Vec<AccessCost>,
    /// The bytes that the stage reads plus those that it writes, without repeats.
    pub(super) bytes: f64,
    /// The part of `bytes` that belongs to no line.
    unlogged_bytes: f64,
    /// The number of threads in a workgroup.
    pub(super) threads: u32,
    /// The width of a subgroup.
    pub(super) lanes: u32,
}

/// What one group of blocks does on one line.
pub(super) struct CodeCost {
    pub place: Place,
    /// How often threads run the group.
    pub executions: u64,
    /// The mean share of a subgroup's lanes that run it together, if any of its requests was sampled.
    pub active_lanes: Option<f64>,
    /// The work of one thread in one execution.
    pub operations: Operations,
}

/// One access, over the whole dispatch.
pub(super) struct AccessCost {
    pub place: Place,
    /// The name of what is accessed, if it has one.
    pub variable: Option<String>,
    pub role: SiteRole,
    pub is_in_workgroup_memory: bool,
    /// Its sectors, or its turns if it is to workgroup memory.
    pub usage: Usage,
    pub meetings: Option<AtomicMeetings>,
    pub cycles: Cycles,
    /// What it touches of each resource, by the resource's index.
    reach: BTreeMap<u64, Reach>,
}

impl CodeCost {
    /// A subgroup spends as long on an instruction for one lane as for all.
    pub fn issue_cycles(&self) -> f64 {
        self.executions as f64 * self.operations.slots / self.active_lanes.unwrap_or(1.0) / LANES_PER_CYCLE
    }
}

impl StageCosts {
    pub fn new(counts: &StageCounts) -> Self {
        let mut costs = Self {
            code: Vec::new(),
            accesses: Vec::new(),
            bytes: counts.unlogged_bytes as f64,
            unlogged_bytes: counts.unlogged_bytes as f64,
            threads: counts.threads,
            lanes: counts.lanes,
        };
        let samples = sample::samples(counts);
        let active_lanes = sample::active_lanes(counts, &samples);
        for (index, sample) in samples.iter().enumerate() {
            let group = &counts.groups[index];
            let executions = counts.executions[index];
            for (place, &operations) in &group.lines {
                costs.code.push(CodeCost {
                    place: place.clone(),
                    executions,
                    active_lanes: active_lanes[index],
                    operations,
                });
            }
            costs.add_accesses(counts, group, executions, sample);
        }
        costs.add_dram_traffic(SiteRole::Read);
        costs.add_dram_traffic(SiteRole::Write);
        costs.add_atomic_queues();
        costs
    }

    /// The cost of the whole stage.
    pub fn cycles(&self) -> Cycles {
        let of_accesses: Cycles = self.accesses.iter().map(|access| access.cycles).sum();
        let issue = self.code.iter().map(CodeCost::issue_cycles).sum();
        of_accesses + Cycles { issue, dram: dram_cycles(self.unlogged_bytes), ..Cycles::default() }
    }

    /// The share of the lanes of a workgroup's subgroups that have a thread.
    pub(super) fn filled_lanes(&self) -> f64 {
        f64::from(self.threads) / f64::from(self.threads.next_multiple_of(self.lanes))
    }

    fn add_accesses(
        &mut self,
        counts: &StageCounts,
        group: &BlockGroup,
        executions: u64,
        sample: &GroupSample,
    ) {
        if sample.requests.is_empty() {
            return;
        }
        let scale = executions as f64 / sample.lanes.len() as f64;
        let joined = accesses::joined(counts.sites, group, sample);
        let costs = joined.par_iter().map(|access| AccessCost::new(counts, access, sample, scale));
        self.accesses.par_extend(costs);
    }

    /// Works out the bytes that are read from, or written to, the device's memory, and charges them to the accesses.
    ///
    /// A cache is taken to serve every repeat. So the bytes of a resource are those of all the sectors that are asked
    /// for, or the stretch of the resource that they lie in, whichever is less.
    fn add_dram_traffic(&mut self, direction: SiteRole) {
        // An atomic both reads and writes.
        let goes_this_way = |access: &&mut AccessCost| access.role == direction || access.meetings.is_some();
        let mut accesses: Vec<&mut AccessCost> = self.accesses.iter_mut().filter(goes_this_way).collect();

        let mut demands: BTreeMap<u64, ResourceDemand> = BTreeMap::new();
        for access in &accesses {
            for (&resource, reach) in &access.reach {
                let demand = demands.entry(resource).or_default();
                demand.bytes += access.sector_bytes() * reach.share;
                demand.spans.push(reach.span.clone());
            }
        }

        for (resource, demand) in demands {
            let moved_share = (covered_bytes(demand.spans) as f64 / demand.bytes).min(1.0);
            self.bytes += demand.bytes * moved_share;
            for access in &mut accesses {
                let Some(reach) = access.reach.get(&resource) else { continue };
                access.cycles.dram += dram_cycles(access.sector_bytes() * reach.share * moved_share);
            }
        }
    }

    /// Charges each atomic for the time by which its queue outlasts all the stage's other work, which goes on meanwhile.
    fn add_atomic_queues(&mut self) {
        let other_work = self.cycles().total();
        for access in &mut self.accesses {
            if let Some(meetings) = access.meetings {
                access.cycles.atomics += (meetings.queue * CORES - other_work).max(0.0);
            }
        }
    }
}

/// What all accesses in one direction ask of one resource.
#[derive(Default)]
struct ResourceDemand {
    /// The bytes of their sectors, repeats included.
    bytes: f64,
    /// The addresses that each access lies within.
    spans: Vec<Range<u64>>,
}

/// The bytes of the sectors that any of the spans reaches into.
fn covered_bytes(mut spans: Vec<Range<u64>>) -> u64 {
    spans.sort_by_key(|span| span.start);
    let mut sectors = 0;
    let mut next_uncounted = 0;
    for span in spans {
        let first = (span.start / SECTOR_BYTES).max(next_uncounted);
        next_uncounted = span.end.div_ceil(SECTOR_BYTES).max(first);
        sectors += next_uncounted - first;
    }
    sectors * SECTOR_BYTES
}

fn dram_cycles(bytes: f64) -> f64 {
    bytes / SECTOR_BYTES as f64 * CYCLES_PER_DRAM_SECTOR
}

impl AccessCost {
    /// Measures an access on its group's sample. The dispatch has `scale` times as many executions of the group.
    fn new(counts: &StageCounts, access: &JoinedAccess, sample: &GroupSample, scale: f64) -> Self {
        let site = access.site;
        let usage = access.usage(sample).times(scale);
        let meetings = access.is_atomic().then(|| access.meetings(sample, scale));
        let mut cycles =
            Cycles { atomics: meetings.map_or(0.0, |meetings| meetings.repeats), ..Cycles::default() };
        let mut reach = BTreeMap::new();
        if access.is_in_workgroup_memory() {
            cycles.bank_turns = usage.ideal;
            cycles.bank_conflicts = usage.excess();
        } else {
            cycles.sectors = usage.ideal;
            cycles.needless_sectors = usage.excess();
            reach = access.reach(sample, scale, counts.resource_bytes);
        }

        let mut extents = counts.extents.get(&site.target.memory).into_iter().flatten();
        let resource = extents.find(|extent| reach.contains_key(&(extent.resource as u64)));
        let name = names::at_byte(&site.target, resource.map(|extent| extent.name.as_str()), 0, 0);
        Self {
            place: site.place.clone(),
            variable: name.variable,
            role: site.role,
            is_in_workgroup_memory: access.is_in_workgroup_memory(),
            usage,
            meetings,
            cycles,
            reach,
        }
    }

    fn sector_bytes(&self) -> f64 {
        self.usage.actual * SECTOR_BYTES as f64
    }
}
