//! Keeps a workgroup from waiting at a barrier that only some of its threads reach.
//!
//! Before each branch that decides whether a barrier runs, the threads are still together, so they can vote. If they
//! disagree they are *apart* until the paths meet again. A thread that is apart reports a barrier instead of waiting.

use std::collections::HashSet;

use spirv::{MemorySemantics, Op, StorageClass};

use super::program::{Instruction, SpirvProgram};
use super::record::{VOTE_BYTES, VOTING_WORKGROUPS};
use super::runtime::{EventDetails, FaultDetails, Runtime, buffer};
use super::site::{AccessTarget, Fence, MemoryScope, SiteRole};

/// Set in `apart` once a thread is where the others probably are too.
const LIKELY_TOGETHER: u32 = 1 << 31;
/// What a thread adds to a tally: 1 for being there, and this for a yes.
const YES: u32 = 1 << 16;
/// The iterations that a thread may still make once it has skipped a barrier, since its data may then be nonsense.
const ITERATIONS_AFTER_SKIPPING: u32 = 1 << 16;

pub struct BarrierChecks<'a> {
    runtime: &'a Runtime<'a>,
    /// Whether any branch has a likely meeting.
    has_roll_calls: bool,
    /// Two tallies that take turns, so that one barrier serves a vote. They only grow.
    tallies: u32,
    class: StorageClass,
    /// Which tally is next, and what this thread last read from that one and from the other.
    turn: u32,
    last_seen: [u32; 2],
    /// One more than the site at which the threads parted, or 0.
    apart: u32,
    /// How many went this thread's way.
    companions: u32,
}

impl<'a> BarrierChecks<'a> {
    pub fn new(runtime: &'a Runtime<'a>, has_roll_calls: bool) -> Self {
        let code = runtime.code;
        let (class, tallies) = if runtime.options.has_spare_workgroup_memory {
            let pair = code.new_type(Op::TypeArray, &[code.uint(), code.number(2)]);
            (StorageClass::Workgroup, code.variable(StorageClass::Workgroup, pair, None))
        } else {
            let members = [(code.array(code.uint(), None, 4), 0)];
            (StorageClass::StorageBuffer, buffer(code, runtime.options.votes_binding(), &members))
        };
        Self {
            runtime,
            has_roll_calls,
            tallies,
            class,
            turn: code.register(),
            last_seen: [code.register(), code.register()],
            apart: code.register(),
            companions: code.register(),
        }
    }

    fn tally(&self, turn: u32) -> u32 {
        let code = self.runtime.code;
        if self.class == StorageClass::Workgroup {
            return code.part(self.class, code.uint(), &[self.tallies, turn]);
        }
        let own =
            code.word(Op::UMod, code.load(self.runtime.registers.workgroup), code.number(VOTING_WORKGROUPS));
        let index = code.add(code.multiply(own, code.number(VOTE_BYTES / 4)), turn);
        code.part(self.class, code.uint(), &[self.tallies, code.number(0), index])
    }

    fn barrier(&self) {
        self.runtime.workgroup_barrier(match self.class {
            StorageClass::Workgroup => MemorySemantics::WORKGROUP_MEMORY,
            _ => MemorySemantics::UNIFORM_MEMORY,
        });
    }

    /// Zeroes the tallies.
    pub fn start(&self) {
        let code = self.runtime.code;
        code.when(code.is(code.load(self.runtime.registers.thread), 0), || {
            for turn in [0, 1] {
                self.runtime
                    .atomic(Op::AtomicExchange, self.tally(code.number(turn)), Some(code.number(0)));
            }
        });
        self.barrier();
    }

    /// Every thread says yes or no. Unless all say the same, `apart` becomes `mark`.
    fn vote(&self, answer: u32, mark: u32) {
        let code = self.runtime.code;
        let turn = code.load(self.turn);
        let tally = self.tally(turn);
        let ballot = code.select(answer, code.number(YES + 1), code.number(1));
        self.runtime.atomic(Op::AtomicIAdd, tally, Some(ballot));
        self.barrier();
        let now = self.runtime.atomic(Op::AtomicLoad, tally, None);
        let cast = code.subtract(now, code.load(self.last_seen[0]));
        code.store(self.last_seen[0], code.load(self.last_seen[1]));
        code.store(self.last_seen[1], now);
        code.store(self.turn, code.subtract(code.number(1), turn));

        let ayes = code.word(Op::UDiv, cast, code.number(YES));
        let present = code.word(Op::UMod, cast, code.number(YES));
        let companions = code.select(answer, ayes, code.subtract(present, ayes));
        let is_unanimous = code.is(companions, self.runtime.program.threads());
        code.store(self.companions, companions);
        code.store(self.apart, code.select(is_unanimous, code.number(0), mark));
    }

    /// Votes on each of the conditions that together say which way a thread goes at the branch of this site.
    pub fn before_branch(&self, site: u32, conditions: &[u32]) {
        let code = self.runtime.code;
        for &condition in conditions {
            code.when(code.is(code.load(self.apart), 0), || self.vote(condition, code.number(site + 1)));
        }
    }

    /// Where the paths from the branch of this site have met, or where they probably have.
    pub fn meet(&self, site: u32, is_certain: bool) {
        let code = self.runtime.code;
        let apart = code.load(self.apart);
        let is_since_there = code.is(self.mark(apart), site + 1);
        let after = if is_certain { 0 } else { (site + 1) | LIKELY_TOGETHER };
        code.store(self.apart, code.select(is_since_there, code.number(after), apart));
    }

    fn mark(&self, apart: u32) -> u32 {
        self.runtime
            .code
            .word(Op::BitwiseAnd, apart, self.runtime.code.number(!LIKELY_TOGETHER))
    }

    /// Writes a workgroup's barrier so that it runs only if the threads are together.
    fn guard(&self, barrier: &Instruction, site: u32) {
        let Runtime { code, registers, .. } = self.runtime;
        if self.has_roll_calls {
            // Nothing short of a barrier can tell whether they are, and the shader has one here anyway.
            let apart = code.load(self.apart);
            let is_likely = code.test(Op::UGreaterThan, apart, code.number(LIKELY_TOGETHER));
            code.when(is_likely, || self.vote(code.truth(true), self.mark(apart)));
        }
        let apart = code.load(self.apart);
        let skip = || {
            let parting = code.subtract(apart, code.number(1));
            let details =
                FaultDetails { link: code.number(0), index: parting, limit: code.load(self.companions) };
            self.runtime.report(code.number(site), details);
            self.runtime.log(
                barrier.place,
                SiteRole::Skip,
                &AccessTarget::default(),
                EventDetails::blank(code),
            );
            let most = code.load(registers.most_iterations);
            let soon = code.add(code.load(registers.iterations), code.number(ITERATIONS_AFTER_SKIPPING));
            code.store(registers.most_iterations, code.select(code.is_below(soon, most), soon, most));
        };
        code.either(code.is(apart, 0), || code.copy(barrier.words), skip);
    }
}

/// Writes an `OpControlBarrier` or an `OpMemoryBarrier`, and logs it. `votes` are given if the threads may be apart there.
pub fn write(runtime: &Runtime, votes: Option<&BarrierChecks>, barrier: &Instruction) {
    let Runtime { code, program, .. } = runtime;
    let log = |role, entry| runtime.log(barrier.place, role, &AccessTarget::default(), entry);
    if barrier.op == Op::MemoryBarrier {
        log(
            SiteRole::Fence(fence(program, barrier.operand(0), barrier.operand(1))),
            EventDetails::blank(code),
        );
        return code.copy(barrier.words);
    }
    let fence = fence(program, barrier.operand(1), barrier.operand(2));
    if !is_workgroup_barrier(program, barrier) {
        let wait = || {
            if !runtime.options.subgroups_run_in_step {
                code.copy(barrier.words);
            }
        };
        // Between two barriers, the event comes after all that the subgroup did before, and before all that follows.
        wait();
        log(
            SiteRole::Barrier(MemoryScope::Subgroup, fence),
            EventDetails { value: runtime.subgroup(), ..EventDetails::blank(code) },
        );
        return wait();
    }
    let site = log(SiteRole::Barrier(MemoryScope::Workgroup, fence), EventDetails::blank(code));
    match votes {
        Some(votes) => votes.guard(barrier, site),
        None => code.copy(barrier.words),
    }
}

pub fn is_workgroup_barrier(program: &SpirvProgram, instruction: &Instruction) -> bool {
    instruction.op == Op::ControlBarrier
        && scope(program, instruction.operand(0)) >= Some(MemoryScope::Workgroup)
}

/// The functions in which a workgroup may wait, themselves or in what they call.
pub fn waiting_functions(program: &SpirvProgram) -> HashSet<u32> {
    let mut waiting = HashSet::new();
    loop {
        let known = waiting.len();
        for (id, function) in program.reachable_functions() {
            if function.instructions().any(|instruction| waits(program, &waiting, instruction)) {
                waiting.insert(id);
            }
        }
        if waiting.len() == known {
            return waiting;
        }
    }
}

pub fn waits(program: &SpirvProgram, waiting_functions: &HashSet<u32>, instruction: &Instruction) -> bool {
    is_workgroup_barrier(program, instruction)
        || (instruction.op == Op::FunctionCall && waiting_functions.contains(&instruction.operand(0)))
}

fn scope(program: &SpirvProgram, id: u32) -> Option<MemoryScope> {
    match spirv::Scope::from_u32(program.declarations.constant(id)? as u32)? {
        spirv::Scope::Subgroup => Some(MemoryScope::Subgroup),
        spirv::Scope::Workgroup => Some(MemoryScope::Workgroup),
        spirv::Scope::Invocation => None,
        _ => Some(MemoryScope::Device),
    }
}

/// What a memory scope and memory semantics release.
pub fn fence(program: &SpirvProgram, scope_id: u32, semantics_id: u32) -> Fence {
    use MemorySemantics as Bits;
    let semantics = Bits::from_bits_retain(program.declarations.constant(semantics_id).unwrap_or(0) as u32);
    let releases =
        semantics.intersects(Bits::RELEASE | Bits::ACQUIRE_RELEASE | Bits::SEQUENTIALLY_CONSISTENT);
    let classes = [Bits::WORKGROUP_MEMORY, Bits::UNIFORM_MEMORY, Bits::IMAGE_MEMORY];
    classes.map(|class| scope(program, scope_id).filter(|_| releases && semantics.contains(class)))
}
