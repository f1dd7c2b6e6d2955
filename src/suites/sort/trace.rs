//! Replays a one-workgroup radix sort on the CPU, and finds the first stage at which the kernel's trace differs.
//!
//! The replay takes from the trace only which thread held each key. So it blames the scan only for
//! a wrong sum, and the scatter for any order other than the one that an LSD sort needs.

use bytemuck::{Pod, Zeroable};

use super::layout::{GROUP_CAPACITY, GROUP_THREADS};
use super::{GROUP_DIGIT_BITS, SENTINEL};

/// The number of values that a digit can have.
pub const BUCKETS: usize = 1 << GROUP_DIGIT_BITS;
const THREADS: usize = GROUP_THREADS as usize;
const CAPACITY: usize = GROUP_CAPACITY as usize;
/// A pass records one scan value for each bucket and thread.
const SCANS_PER_PASS: usize = BUCKETS * THREADS;

/// What became of the key at one position in one pass: an element of `moves` in `sort/radix`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct KeyMove {
    pub key: u32,
    /// The thread that moved the key.
    pub thread: u32,
    /// The position at which that thread took the key's bucket to start.
    pub start: u32,
    pub destination: u32,
}

/// The first difference between a kernel's trace and the CPU's replay. The message follows the word "Trace:".
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RadixTraceError {
    #[error("it is incomplete")]
    Incomplete,
    /// `pass` counts from 1.
    #[error("pass {pass}, {fault}")]
    InPass { pass: usize, fault: RadixPassFault },
}

/// How one pass differs from the replay. Each message starts with the stage that is at fault.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RadixPassFault {
    #[error("load: no thread moved the key at position {position}")]
    KeyNotMoved { position: usize },
    #[error(
        "load: thread {thread} read {found:#010x} at position {position}, where the CPU has {expected:#010x}"
    )]
    WrongKey { thread: u32, position: usize, found: u32, expected: u32 },
    #[error("histogram: thread {thread} starts bucket {bucket} at {found}, and the CPU at {expected}")]
    WrongBucketStart { thread: u32, bucket: usize, found: u32, expected: u32 },
    #[error("scan: thread {thread} got {found} for bucket {bucket}, and the CPU {expected}")]
    WrongScan { thread: usize, bucket: usize, found: u32, expected: u32 },
    #[error(
        "scatter: thread {thread} sent {key:#010x} from position {position} to {found}, and the CPU to {expected}. \
         {diagnosis}"
    )]
    WrongDestination {
        thread: u32,
        key: u32,
        position: usize,
        found: u32,
        expected: u32,
        diagnosis: ScatterFault,
    },
}

/// What is wrong with a scatter as a whole.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ScatterFault {
    #[error("Everything before the scatter is right, but destinations collide or are out of range")]
    NotAPermutation,
    #[error("Everything before the scatter is right, but keys land in the wrong bucket")]
    WrongBucket,
    #[error(
        "Everything before the scatter is right and the destinations are unique, but keys with one digit change \
         order: the scatter is not stable"
    )]
    Unstable,
}

/// Replays `passes` passes over `keys`, and holds the trace against each. `scans` is `None` for an arm with no scan.
pub fn check(keys: &[u32], passes: u32, scans: Option<&[u32]>, moves: &[u32]) -> Result<(), RadixTraceError> {
    let moves: &[KeyMove] = bytemuck::try_cast_slice(moves).unwrap_or_default();
    let passes = passes as usize;
    if moves.len() < passes * CAPACITY || scans.is_some_and(|scans| scans.len() < passes * SCANS_PER_PASS) {
        return Err(RadixTraceError::Incomplete);
    }

    let mut keys = keys.to_vec();
    keys.resize(CAPACITY, SENTINEL);
    for index in 0..passes {
        let pass = TracedPass {
            keys: &keys,
            shift: index as u32 * GROUP_DIGIT_BITS,
            moves: &moves[index * CAPACITY..][..CAPACITY],
        };
        let pass_scans = scans.map(|scans| &scans[index * SCANS_PER_PASS..]);
        keys = pass
            .replay(pass_scans)
            .map_err(|fault| RadixTraceError::InPass { pass: index + 1, fault })?;
    }
    Ok(())
}

/// One pass of the sort, with what the kernel recorded of it.
struct TracedPass<'a> {
    /// The CPU's keys before the pass, padding included.
    keys: &'a [u32],
    /// The position of the pass's digit in a key.
    shift: u32,
    /// The kernel's record for each position.
    moves: &'a [KeyMove],
}

impl TracedPass<'_> {
    fn bucket(&self, key: u32) -> usize {
        (key >> self.shift) as usize % BUCKETS
    }

    /// Checks each stage in turn, and returns the keys after this pass.
    fn replay(&self, scans: Option<&[u32]>) -> Result<Vec<u32>, RadixPassFault> {
        self.check_load()?;
        let bucket_starts = self.check_histogram()?;
        if let Some(scans) = scans {
            self.check_scan(scans)?;
        }
        self.check_scatter(bucket_starts)
    }

    /// Checks that some thread read each key.
    fn check_load(&self) -> Result<(), RadixPassFault> {
        for (position, (&expected, moved)) in self.keys.iter().zip(self.moves).enumerate() {
            if moved.thread >= GROUP_THREADS {
                return Err(RadixPassFault::KeyNotMoved { position });
            }
            if moved.key != expected {
                return Err(RadixPassFault::WrongKey {
                    thread: moved.thread,
                    position,
                    found: moved.key,
                    expected,
                });
            }
        }
        Ok(())
    }

    /// Checks where the threads start each bucket, and returns those positions.
    fn check_histogram(&self) -> Result<[u32; BUCKETS], RadixPassFault> {
        let keys_below = |bucket| self.keys.iter().filter(|&&key| self.bucket(key) < bucket).count() as u32;
        let bucket_starts: [u32; BUCKETS] = std::array::from_fn(keys_below);
        for &KeyMove { key, thread, start, .. } in self.moves {
            let bucket = self.bucket(key);
            let expected = bucket_starts[bucket];
            if start != expected {
                return Err(RadixPassFault::WrongBucketStart { thread, bucket, found: start, expected });
            }
        }
        Ok(bucket_starts)
    }

    /// Checks that each bucket's scan is the exclusive prefix sum of how many keys each thread has in that bucket.
    fn check_scan(&self, scans: &[u32]) -> Result<(), RadixPassFault> {
        let mut counts = vec![[0; THREADS]; BUCKETS];
        for moved in self.moves {
            counts[self.bucket(moved.key)][moved.thread as usize] += 1;
        }
        for (bucket, (bucket_counts, bucket_scan)) in counts.iter().zip(scans.chunks(THREADS)).enumerate() {
            let mut expected = 0;
            for (thread, (count, &found)) in bucket_counts.iter().zip(bucket_scan).enumerate() {
                if found != expected {
                    return Err(RadixPassFault::WrongScan { thread, bucket, found, expected });
                }
                expected += count;
            }
        }
        Ok(())
    }

    /// Checks that each key goes where a stable scatter sends it, and returns the scattered keys.
    fn check_scatter(&self, bucket_starts: [u32; BUCKETS]) -> Result<Vec<u32>, RadixPassFault> {
        let mut next_free = bucket_starts;
        let mut scattered = vec![0; CAPACITY];
        for (position, &KeyMove { key, thread, destination, .. }) in self.moves.iter().enumerate() {
            let bucket = self.bucket(key);
            if destination != next_free[bucket] {
                return Err(RadixPassFault::WrongDestination {
                    thread,
                    key,
                    position,
                    found: destination,
                    expected: next_free[bucket],
                    diagnosis: self.diagnose_scatter(),
                });
            }
            scattered[destination as usize] = key;
            next_free[bucket] += 1;
        }
        Ok(scattered)
    }

    /// Tells a scatter that loses or misfiles keys from one that only reorders them.
    fn diagnose_scatter(&self) -> ScatterFault {
        let mut by_destination = self.moves.to_vec();
        by_destination.sort_by_key(|moved| moved.destination);
        if !by_destination.iter().map(|moved| moved.destination).eq(0..GROUP_CAPACITY) {
            ScatterFault::NotAPermutation
        } else if !by_destination.is_sorted_by_key(|moved| self.bucket(moved.key)) {
            ScatterFault::WrongBucket
        } else {
            ScatterFault::Unstable
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The finding for one pass over nothing but padding, in which every key should stay put.
    fn finding(damage: impl FnOnce(&mut [u32], &mut [KeyMove])) -> Result<(), RadixTraceError> {
        let stays =
            |position| KeyMove { key: SENTINEL, thread: position / 16, start: 0, destination: position };
        let mut moves: Vec<_> = (0..GROUP_CAPACITY).map(stays).collect();
        let mut scans = vec![0; (BUCKETS - 1) * THREADS];
        scans.extend((0..GROUP_CAPACITY).step_by(16));
        damage(&mut scans, &mut moves);
        check(&[], 1, Some(&scans), bytemuck::cast_slice(&moves))
    }

    #[test]
    fn each_fault_is_laid_at_its_own_stage() {
        assert_eq!(finding(|_, _| ()), Ok(()));
        let faults = [
            (finding(|_, moves| moves[5].key = 0), "load: thread 0 read"),
            (finding(|_, moves| moves[5].thread = crate::plan::POISON), "load: no thread"),
            (finding(|_, moves| moves[20].start = 1), "histogram: thread 1 starts bucket 15"),
            (finding(|scans, _| scans[THREADS + 7] = 3), "scan: thread 7 got 3 for bucket 1"),
            (finding(|_, moves| moves[5].destination = 6), "collide"),
            (finding(|_, moves| moves.swap(5, 6)), "not stable"),
        ];
        for (found, phrase) in faults {
            assert!(found.as_ref().unwrap_err().to_string().contains(phrase), "{found:?}");
        }
    }
}
