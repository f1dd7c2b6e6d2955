//! What an instrumented shader is told before it runs, and what it writes down.
//!
//! Each stage of each pass has a *control block*: a [`ControlHeader`], a [`Region`] for each buffer that a pointer may reach,
//! and a [`Fault`] for each site. All passes share one *log* of [`Event`]s, in which each has its own part.

use bytemuck::{Pod, Zeroable};

/// What the host sets for one run.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ControlSettings {
    /// What a suspect gives in place of zero: a read out of bounds, or a variable that nobody has written.
    pub fill: u32,
    /// The sites that are suspects in this run.
    pub first_suspect: u32,
    pub suspects: u32,
    /// What outputs and scratch hold before the run.
    pub poison: u32,
    /// A thread leaves every loop once it has made this many iterations in all.
    pub most_iterations: u32,
    pub sample: WorkgroupSample,
    /// This pass's part of the log, in events. The event after that part takes whatever does not fit.
    pub log_start: u32,
    pub log_capacity: u32,
    /// A thread logs this many plain accesses to workgroup memory, and as many other events.
    pub budget: u32,
}

/// The workgroups that write to the log, by their numbers with x running fastest. The shader works them out, since
/// only the device knows the size of an indirect dispatch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct WorkgroupSample {
    /// A run of workgroups.
    pub start: u32,
    pub count: u32,
    /// So many at the end of the dispatch.
    pub last: u32,
    /// So many from its middle. With any of these comes the first workgroup of the second row.
    pub middle: u32,
}

impl WorkgroupSample {
    /// An event has 16 bits for its workgroup's place in the sample.
    pub const LONGEST_RUN: u32 = 65_000;

    /// The number of the workgroup that has this place in the sample.
    pub fn workgroup(self, place: u32, totals: &Totals) -> u32 {
        let all = totals.workgroups();
        let Some(place) = place.checked_sub(self.count) else { return self.start + place };
        let Some(place) = place.checked_sub(self.last) else { return all.wrapping_sub(place + 1) };
        if place < self.middle { all / 2 + place } else { totals.size[0] }
    }
}

/// What the shader adds up over a dispatch.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Totals {
    /// The events that were given to the log. It has overflowed if they are more than its capacity.
    pub logged: u32,
    /// The events of the sample that were past their threads' budgets.
    pub dropped: u32,
    /// The most iterations that one thread made.
    pub iterations: u32,
    /// The workgroups in the sample.
    pub sampled: u32,
    /// The workgroups of the dispatch, on each axis.
    pub size: [u32; 3],
    /// The reads from poisoned buffers that gave the poison.
    pub poison_reads: u32,
    /// The sum of the digests of all that was read from poisoned images, whose formats disguise the poison.
    pub texels_read: u32,
    pub padding: [u32; 3],
}

impl Totals {
    pub fn workgroups(&self) -> u32 {
        self.size.into_iter().fold(1, u32::wrapping_mul)
    }
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ControlHeader {
    pub settings: ControlSettings,
    pub totals: Totals,
}

/// A buffer that pointers may reach.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Region {
    pub address: [u32; 2],
    pub bytes: u32,
    pub padding: u32,
}

/// The threads for which a site was the first to go wrong in its way, and the earliest of them.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Fault {
    pub threads: u32,
    /// The complement of that thread's number, so that an atomic maximum finds the earliest.
    pub earliest: u32,
    pub padding: [u32; 2],
    /// Its workgroup's number. In a draw, its vertex or its fragment's y.
    pub workgroup: u32,
    /// Its index in the workgroup, or its fragment's x.
    pub thread: u16,
    /// Which link of the site's path has an index out of bounds. For a pointer, which region it started from.
    pub link: u16,
    /// That index, or a byte's offset. At a barrier, the site at which the threads parted.
    pub index: u32,
    /// What that index must be below. At a barrier, how many threads went this one's way.
    pub limit: u32,
}

impl Fault {
    /// The `link` of a pointer that points into no buffer.
    pub const NO_REGION: u16 = u16::MAX;
}

/// One access, barrier or fence of one thread. The log has them in the order in which they happened.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Event {
    /// The thread's index in its workgroup, and above that the site.
    site_and_thread: u32,
    /// The offset of the first byte, or the number of a texel.
    pub address: u32,
    /// A digest of what is stored. At a subgroup's barrier, the subgroup.
    pub value: u32,
    /// The workgroup's place in the sample.
    pub workgroup: u16,
    /// Which descriptor of an array, or which region.
    pub element: u16,
}

impl Event {
    pub const THREAD_BITS: u32 = 12;

    #[cfg(test)]
    pub fn new(site: u32, thread: u32) -> Self {
        Self { site_and_thread: site << Self::THREAD_BITS | thread, ..Self::default() }
    }

    pub fn site(self) -> usize {
        (self.site_and_thread >> Self::THREAD_BITS) as usize
    }

    pub fn thread(self) -> usize {
        (self.site_and_thread % (1 << Self::THREAD_BITS)) as usize
    }
}

/// Where the regions start in a control block, in bytes.
pub const REGIONS_AT: usize = size_of::<ControlHeader>();

/// Where the faults start. A block has room for at least one region.
pub fn faults_at(regions: u32) -> usize {
    REGIONS_AT + size_of::<Region>() * regions.max(1) as usize
}

/// How many workgroups have their own words to vote in, where workgroup memory has no room for those.
pub const VOTING_WORKGROUPS: u32 = 1 << 20;
pub const VOTE_BYTES: u32 = 8;
