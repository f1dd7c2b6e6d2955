//! Replays a radix sort on the CPU, and finds the first stage at which a kernel's trace departs.
//!
//! The replay takes from the trace only which thread held each key. So it blames the scan only for
//! a wrong sum, and the scatter for any order other than the one that an LSD sort needs.

use bytemuck::{Pod, Zeroable};

use super::layout::{GROUP_CAPACITY, GROUP_THREADS};
use super::{DIGIT_BITS, SENTINEL};

pub const BUCKETS: usize = 1 << DIGIT_BITS;
const THREADS: usize = GROUP_THREADS as usize;
const CAPACITY: usize = GROUP_CAPACITY as usize;

/// What became of the key at one position in one pass: an element of `moves` in sort/radix.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct KeyMove {
    pub key: u32,
    pub thread: u32,
    /// Where its bucket starts.
    pub start: u32,
    pub destination: u32,
}

/// The first difference from the CPU, as "pass N, STAGE: what".
pub fn check(keys: &[u32], passes: u32, scans: Option<&[u32]>, moves: &[u32]) -> Result<(), String> {
    let moves: &[KeyMove] = bytemuck::try_cast_slice(moves).unwrap_or_default();
    let passes = passes as usize;
    if moves.len() < passes * CAPACITY || scans.is_some_and(|scans| scans.len() < passes * BUCKETS * THREADS)
    {
        return Err("it is incomplete".into());
    }
    let mut keys = keys.to_vec();
    keys.resize(CAPACITY, SENTINEL);
    for index in 0..passes {
        let pass = TracedPass {
            keys: &keys,
            shift: index as u32 * DIGIT_BITS,
            moves: &moves[index * CAPACITY..][..CAPACITY],
        };
        let scans = scans.map(|scans| &scans[index * BUCKETS * THREADS..]);
        keys = pass.replay(scans).map_err(|finding| format!("pass {}, {finding}", index + 1))?;
    }
    Ok(())
}

struct TracedPass<'a> {
    keys: &'a [u32],
    shift: u32,
    moves: &'a [KeyMove],
}

impl TracedPass<'_> {
    fn bucket(&self, key: u32) -> usize {
        (key >> self.shift) as usize % BUCKETS
    }

    /// The keys after this pass.
    fn replay(&self, scans: Option<&[u32]>) -> Result<Vec<u32>, String> {
        self.load()?;
        let starts = self.histogram()?;
        if let Some(scans) = scans {
            self.scan(scans)?;
        }
        self.scatter(starts)
    }

    fn load(&self) -> Result<(), String> {
        for (position, (&key, moved)) in self.keys.iter().zip(self.moves).enumerate() {
            if moved.thread >= GROUP_THREADS {
                return Err(format!("load: no thread moved the key at position {position}"));
            }
            if moved.key != key {
                return Err(format!(
                    "load: thread {} read {:#010x} at position {position}, where the CPU has {key:#010x}",
                    moved.thread, moved.key
                ));
            }
        }
        Ok(())
    }

    /// Where each bucket starts.
    fn histogram(&self) -> Result<[u32; BUCKETS], String> {
        let below = |bucket| self.keys.iter().filter(|&&key| self.bucket(key) < bucket).count() as u32;
        let starts = std::array::from_fn(below);
        for moved in self.moves {
            let bucket = self.bucket(moved.key);
            if moved.start != starts[bucket] {
                return Err(format!(
                    "histogram: thread {} starts bucket {bucket} at {}, and the CPU at {}",
                    moved.thread, moved.start, starts[bucket]
                ));
            }
        }
        Ok(starts)
    }

    fn scan(&self, scans: &[u32]) -> Result<(), String> {
        let mut counts = vec![[0; THREADS]; BUCKETS];
        for moved in self.moves {
            counts[self.bucket(moved.key)][moved.thread as usize] += 1;
        }
        for (bucket, (counts, scans)) in counts.iter().zip(scans.chunks(THREADS)).enumerate() {
            let mut sum = 0;
            for (thread, (count, &found)) in counts.iter().zip(scans).enumerate() {
                if found != sum {
                    return Err(format!(
                        "scan: thread {thread} got {found} for bucket {bucket}, and the CPU {sum}"
                    ));
                }
                sum += count;
            }
        }
        Ok(())
    }

    fn scatter(&self, mut next: [u32; BUCKETS]) -> Result<Vec<u32>, String> {
        let mut scattered = vec![0; CAPACITY];
        for (position, &KeyMove { key, thread, destination, .. }) in self.moves.iter().enumerate() {
            let expected = &mut next[self.bucket(key)];
            if destination != *expected {
                return Err(format!(
                    "scatter: thread {thread} sent {key:#010x} from position {position} to {destination}, and the \
                     CPU to {expected}. Everything before the scatter is right{}",
                    self.scatter_fault()
                ));
            }
            scattered[destination as usize] = key;
            *expected += 1;
        }
        Ok(scattered)
    }

    /// Tells a scatter that loses or misfiles keys from one that only reorders them.
    fn scatter_fault(&self) -> &'static str {
        let mut landed = self.moves.to_vec();
        landed.sort_by_key(|moved| moved.destination);
        if !landed.iter().map(|moved| moved.destination).eq(0..GROUP_CAPACITY) {
            ", but destinations collide or are out of range"
        } else if !landed.is_sorted_by_key(|moved| self.bucket(moved.key)) {
            ", but keys land in the wrong bucket"
        } else {
            " and the destinations are unique, but keys with one digit change order: the scatter is not stable"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The finding for one pass over nothing but padding, in which every key should stay put.
    fn finding(damage: impl FnOnce(&mut [u32], &mut [KeyMove])) -> Result<(), String> {
        let stays = |at| KeyMove { key: SENTINEL, thread: at / 16, start: 0, destination: at };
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
            assert!(found.as_ref().unwrap_err().contains(phrase), "{found:?}");
        }
    }
}
