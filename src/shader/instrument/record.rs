//! The formats that the host and an instrumented shader share: the settings of a run, and what the shader
//! reports.
//!
//! Each stage of each pass has a *control block*: a [`ControlHeader`], a [`Region`] for each buffer that a
//! pointer may reach, and a [`Fault`] for each site. All passes share one *log* of [`Event`]s, in which each
//! has its own part.

use bytemuck::{Pod, Zeroable};

/// What the host sets for one run.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ControlSettings {
    /// The word that a *suspect* gives in place of zero. A suspect is a site with an undefined value: a read
    /// out of bounds, or a variable that nobody has written.
    pub fill: u32,
    /// The number of the first site that is a suspect in this run.
    pub first_suspect: u32,
    /// How many sites, from that one on, are suspects.
    pub suspects: u32,
    /// The word that outputs and scratch hold before the run.
    pub poison: u32,
    /// A thread leaves every loop once it has made this many iterations in all.
    pub max_iterations: u32,
    pub sample: WorkgroupSample,
    /// The index of the first event of this pass's part of the log.
    pub log_start: u32,
    /// How many events that part has room for. The event after it takes whatever does not fit.
    pub log_capacity: u32,
    /// A thread logs up to this many plain accesses to workgroup memory, and as many other events.
    pub budget: u32,
}

/// The workgroups that write to the log. Workgroups are numbered with x running fastest. The shader works out
/// which are in the sample, since only the device knows the size of an indirect dispatch.
///
/// The sample has up to four parts, in this order: a range, the last workgroups from the end backwards, some
/// from the middle, and the first of the second row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct WorkgroupSample {
    /// The first workgroup of the range.
    pub start: u32,
    /// How many workgroups the range has.
    pub count: u32,
    /// How many workgroups are taken from the end of the dispatch.
    pub last: u32,
    /// How many workgroups are taken from its middle. If any are, so is the first of the second row.
    pub middle: u32,
}

impl WorkgroupSample {
    /// The longest range. An event has 16 bits for its workgroup's index in the sample.
    pub const MAX_COUNT: u32 = 65_000;

    /// The number in the dispatch of the workgroup that has this index in the sample.
    pub fn workgroup(self, sample_index: u32, totals: &Totals) -> u32 {
        let all = totals.workgroups();
        if sample_index < self.count {
            return self.start + sample_index;
        }
        let from_end = sample_index - self.count;
        if from_end < self.last {
            return all.wrapping_sub(from_end + 1);
        }
        let from_middle = from_end - self.last;
        let first_of_second_row = totals.size[0];
        if from_middle < self.middle { all / 2 + from_middle } else { first_of_second_row }
    }
}

/// What the shader adds up over a dispatch.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Totals {
    /// How many events were given to the log. The log has overflowed if this is more than its capacity.
    pub logged: u32,
    /// How many events of the sample were left out, because their threads were past their budgets.
    pub dropped: u32,
    /// The most loop iterations that one thread made.
    pub iterations: u32,
    /// How many workgroups were in the sample.
    pub sampled: u32,
    /// The dispatch's number of workgroups on each axis.
    pub size: [u32; 3],
    /// How many reads from poisoned buffers gave the poison.
    pub poison_reads: u32,
    /// The sum of the digests of all that was read from poisoned images, whose formats disguise the poison.
    pub texels_read: u32,
    pub padding: [u32; 3],
}

impl Totals {
    /// How many workgroups the dispatch had.
    pub fn workgroups(&self) -> u32 {
        self.size.into_iter().fold(1, u32::wrapping_mul)
    }
}

/// The start of a control block: what the host sets, and then what the shader adds up.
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
    /// The buffer's device address, with the low word first.
    pub address: [u32; 2],
    pub bytes: u32,
    pub padding: u32,
}

impl Region {
    /// Where a device address lies in the buffer, if it does. Only the low 48 bits of the addresses are compared.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let [low, high] = self.address.map(u64::from);
        let offset = address.wrapping_sub(high << 32 | low) % (1 << 48);
        (offset < self.bytes.into()).then_some(offset)
    }
}

/// What went wrong at one site. A thread reports only its first fault of each kind. This counts the threads
/// that reported the site, and has the details of the earliest one.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Fault {
    /// How many threads reported the site. With 0, the other fields mean nothing.
    pub threads: u32,
    /// The complement of the earliest thread's number, so that an atomic maximum finds that thread.
    pub earliest: u32,
    pub padding: [u32; 2],
    /// The number of that thread's workgroup. In a draw, it is the vertex's index or the fragment's y.
    pub workgroup: u32,
    /// The thread's index in its workgroup, or the fragment's x.
    pub thread: u16,
    /// Which step of the site's path has an index out of bounds. For a pointer, the region that it started
    /// from.
    pub step: u16,
    /// The index that is out of bounds, or a byte's offset. At a barrier, the site of the branch at which the
    /// threads diverged.
    pub index: u32,
    /// What that index must be below. At a barrier, how many threads went the same way as this one.
    pub limit: u32,
}

impl Fault {
    /// The `step` of a pointer that points into no buffer.
    pub const NO_REGION: u16 = u16::MAX;
}

/// What a module that counts its work has in place of a [`Fault`]. It has one for each of its groups of blocks, in order.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct GroupTally {
    /// The two words of the number of times that threads have run the group.
    pub executions_low: u32,
    pub executions_high: u32,
    /// The host sets this to the chance that a request is logged, out of [`Self::CERTAIN`].
    pub chance: u32,
    /// The host sets this to the number of events that a thread logs in one execution. They lie side by side in the log.
    pub events: u32,
    pub padding: [u32; 4],
}

const _: () = assert!(size_of::<GroupTally>() == size_of::<Fault>());

impl GroupTally {
    pub const CERTAIN: u32 = 1 << 31;

    pub fn executions(&self) -> u64 {
        u64::from(self.executions_high) << 32 | u64::from(self.executions_low)
    }
}

/// One access, barrier or fence of one thread. The log has them in the order in which they happened.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Event {
    /// The thread's index in its workgroup in the lowest [`Self::THREAD_BITS`], and the site's number above.
    site_and_thread: u32,
    /// The offset of the first byte, or the number of a texel.
    pub address: u32,
    /// A digest of what is stored. At a subgroup barrier, the number of the subgroup. In a module that counts its
    /// work, a group's first event has the request's context.
    pub value: u32,
    /// The workgroup's index in the sample. In a module that counts its work, the low bits of its number.
    pub workgroup: u16,
    /// The index into an array of descriptors or, for a pointer, the region.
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
pub const REGIONS_OFFSET: usize = size_of::<ControlHeader>();

/// Where the faults start in a control block, in bytes. A block has room for at least one region.
pub fn faults_offset(regions: u32) -> usize {
    REGIONS_OFFSET + size_of::<Region>() * regions.max(1) as usize
}

/// How many workgroups have their own tallies in the buffer of votes, which is used if workgroup memory has
/// no room for them.
pub const VOTING_WORKGROUPS: u32 = 1 << 20;
/// The size of one workgroup's two tallies.
pub const VOTE_BYTES: u32 = 8;
