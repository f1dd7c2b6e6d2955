//! Turns the source's accesses into those that a GPU makes, and measures them on the sample.
//!
//! A compiler joins accesses to neighbouring bytes, such as the members of a struct, and drops a repeated load. It
//! splits an access that is wider than 16 bytes, or than its alignment. The sampled addresses show where it can.

use std::collections::BTreeMap;
use std::ops::Range;

use super::hardware::{self, LaneAccess, SECTOR_BYTES, Usage, WIDEST_ACCESS};
use super::sample::{GroupSample, resource_of, start_of};
use crate::shader::instrument::{BlockGroup, MemoryKind, Site, SiteRole};

/// Atomics on one line of the cache, of this many bytes, wait for each other.
const CACHE_LINE_BYTES: u64 = 128;

/// One access of a group of blocks, after its neighbours have been joined to it.
pub struct JoinedAccess<'a> {
    /// The site of the first of the source's accesses.
    pub site: &'a Site,
    /// The address of that access in each row of the sample.
    addresses: &'a [u64],
    /// The bytes that are accessed, as offsets from that address.
    span: Range<i64>,
}

/// How the atomics of one site meet. The figures are estimates for the whole dispatch.
#[derive(Clone, Copy, Debug, Default)]
pub struct AtomicMeetings {
    /// How many lanes of a request go to one lane's word, that lane included.
    pub lanes: f64,
    /// How many of all the atomics go to that word. It is not known for workgroup memory.
    pub threads: Option<f64>,
    /// The further turns that all requests take, because a word serves one lane at a time.
    pub repeats: f64,
    /// How many sectors of other requests go to the cache line of one request's sector.
    pub queue: f64,
}

/// The part of one resource that an access touches.
pub struct Reach {
    /// An estimate of the addresses that the whole dispatch stays within.
    pub span: Range<u64>,
    /// The share of the sampled lanes that go to this resource.
    pub share: f64,
}

/// The accesses of a group whose sample has at least one request.
pub fn joined<'a>(sites: &'a [Site], group: &BlockGroup, sample: &'a GroupSample) -> Vec<JoinedAccess<'a>> {
    let mut columns = sample.addresses.iter();
    let mut all = Vec::new();
    for stretch in &group.stretches {
        let mut accesses: Vec<JoinedAccess> = Vec::new();
        for (&number, addresses) in stretch.iter().zip(&mut columns) {
            let site = &sites[number as usize];
            let access = JoinedAccess { site, addresses, span: 0..site.target.bytes.into() };
            // A load cannot move across a store to the same memory, nor a store across a load.
            let earlier = accesses.iter_mut().rev();
            let same_memory = earlier.filter(|earlier| earlier.site.target.memory == site.target.memory);
            let mut candidates = same_memory.take_while(|earlier| earlier.site.role == site.role);
            if access.is_atomic() || !candidates.any(|earlier| earlier.absorb(&access)) {
                accesses.push(access);
            }
        }
        all.extend(accesses);
    }
    all
}

impl JoinedAccess<'_> {
    pub fn is_atomic(&self) -> bool {
        matches!(self.site.role, SiteRole::Atomic(_))
    }

    pub fn is_in_workgroup_memory(&self) -> bool {
        matches!(self.site.target.memory, MemoryKind::Workgroup(_))
    }

    /// Joins a later access to this one, if every row has the two side by side in one aligned piece. Returns whether it
    /// did.
    fn absorb(&mut self, later: &Self) -> bool {
        let distance_in = |row: usize| later.addresses[row] as i64 - self.addresses[row] as i64;
        let distance = distance_in(0);
        let added = distance..distance + later.span.end;
        let is_adjacent = added.start <= self.span.end && self.span.start <= added.end;
        if !is_adjacent || (1..self.addresses.len()).any(|row| distance_in(row) != distance) {
            return false;
        }

        let span = self.span.start.min(added.start)..self.span.end.max(added.end);
        let widened = Self { span, ..*self };
        let can_join = widened.span == self.span || widened.bytes() <= widened.alignment();
        if can_join {
            self.span = widened.span;
        }
        can_join
    }

    fn bytes(&self) -> u64 {
        (self.span.end - self.span.start) as u64
    }

    /// Where the access starts in each row.
    fn starts(&self) -> impl Iterator<Item = u64> {
        self.addresses
            .iter()
            .map(|address| address.wrapping_add_signed(self.span.start))
    }

    /// The largest power of two, up to the widest access, that divides every start.
    fn alignment(&self) -> u64 {
        let bits = self.starts().fold(WIDEST_ACCESS, |bits, start| bits | start);
        1 << bits.trailing_zeros()
    }

    /// The sectors of all the sampled requests, or their turns if the access is to workgroup memory.
    pub fn usage(&self, sample: &GroupSample) -> Usage {
        let cost = if self.is_in_workgroup_memory() { hardware::bank_turns } else { hardware::sectors };
        let starts: Vec<u64> = self.starts().collect();
        let piece_bytes = self.alignment();

        let mut usage = Usage::default();
        let mut lanes = Vec::new();
        for offset in (0..self.bytes()).step_by(piece_bytes as usize) {
            let lane_access =
                |row: usize| LaneAccess { lane: sample.lanes[row], address: starts[row] + offset };
            for rows in &sample.requests {
                lanes.clear();
                lanes.extend(rows.clone().map(lane_access));
                usage += cost(&lanes, piece_bytes.min(self.bytes() - offset));
            }
        }
        usage
    }

    /// What the access touches of each resource, by the resource's index. The dispatch has `scale` times the requests of
    /// the sample, and `resource_bytes` has the size of each resource.
    pub fn reach(&self, sample: &GroupSample, scale: f64, resource_bytes: &[u64]) -> BTreeMap<u64, Reach> {
        let mut reaches = BTreeMap::new();
        for start in self.starts() {
            let reach = reaches
                .entry(resource_of(start))
                .or_insert(Reach { span: start..start, share: 0.0 });
            reach.span = reach.span.start.min(start)..reach.span.end.max(start + self.bytes());
            reach.share += 1.0 / self.addresses.len() as f64;
        }

        // The requests that were not sampled are likely to go one mean gap further at each end.
        let gaps = (sample.requests.len() as f64 - 1.0).max(1.0);
        for (&resource, reach) in &mut reaches {
            let Some(&bytes) = resource_bytes.get(resource as usize) else { continue };
            let Range { start, end } = reach.span;
            let margin = ((end - start) as f64 / gaps * (1.0 - 1.0 / scale)) as u64;
            let first = start_of(resource);
            let last = first + bytes;
            reach.span = start.saturating_sub(margin).clamp(first, last)..(end + margin).min(last);
        }
        reaches
    }

    /// How an atomic's lanes meet. The dispatch has `scale` times the requests of the sample.
    pub fn meetings(&self, sample: &GroupSample, scale: f64) -> AtomicMeetings {
        let words: Vec<Vec<u64>> = sample
            .requests
            .iter()
            .map(|rows| self.addresses[rows.clone()].to_vec())
            .collect();
        let most_on_one_word =
            |request: &Vec<u64>| multiplicities(request.clone()).into_iter().fold(1.0, f64::max);
        let repeats: f64 = words.iter().map(|request| most_on_one_word(request) - 1.0).sum();

        let on_word = Crowd::of(&words, scale);
        let mut meetings =
            AtomicMeetings { lanes: on_word.within, repeats: repeats * scale, ..AtomicMeetings::default() };
        if !self.is_in_workgroup_memory() {
            let lines: Vec<Vec<u64>> =
                words.iter().map(|request| cache_line_of_each_sector(request)).collect();
            meetings.threads = Some(on_word.within + on_word.elsewhere);
            meetings.queue = Crowd::of(&lines, scale).elsewhere;
        }
        meetings
    }
}

fn cache_line_of_each_sector(addresses: &[u64]) -> Vec<u64> {
    let sectors = hardware::distinct(addresses.iter().map(|address| address / SECTOR_BYTES));
    sectors
        .into_iter()
        .map(|sector| sector * SECTOR_BYTES / CACHE_LINE_BYTES)
        .collect()
}

/// How many items have the same key as one item, on average over the items.
#[derive(Debug, PartialEq)]
pub struct Crowd {
    /// Those in the item's own request, itself included.
    pub within: f64,
    /// An estimate of those in all the dispatch's other requests.
    pub elsewhere: f64,
}

impl Crowd {
    /// `requests` has the keys of each sampled request. The dispatch has `scale` times as many requests.
    pub fn of(requests: &[Vec<u64>], scale: f64) -> Self {
        let pairs = |keys: Vec<u64>| -> f64 { multiplicities(keys).iter().map(|count| count * count).sum() };
        let all_keys = requests.concat();
        let items = all_keys.len() as f64;
        let pairs_within: f64 = requests.iter().cloned().map(pairs).sum();
        let pairs_across = pairs(all_keys) - pairs_within;

        // An item saw the other sampled requests, which stand for all the other requests.
        let sampled = requests.len() as f64;
        let others_per_seen = (sampled * scale - 1.0) / (sampled - 1.0).max(1.0);
        Self { within: pairs_within / items, elsewhere: pairs_across / items * others_per_seen }
    }
}

/// How often each different key occurs.
fn multiplicities(mut keys: Vec<u64>) -> Vec<f64> {
    keys.sort_unstable();
    keys.chunk_by(|a, b| a == b).map(|equal| equal.len() as f64).collect()
}
