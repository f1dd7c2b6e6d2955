//! Rewrites barriers: logs them, and keeps a workgroup from waiting at a barrier that only some of its
//! threads reach.
//!
//! Before each branch that decides whether a barrier runs, the threads are still together, so they can *vote*
//! on which way they go. If they disagree, they have *diverged* until the branch's paths reconverge. A thread
//! that has diverged reports a barrier instead of waiting at it.

use std::collections::HashSet;

use spirv::{MemorySemantics, Op, StorageClass};

use super::program::{Instruction, SpirvProgram};
use super::record::{VOTE_BYTES, VOTING_WORKGROUPS};
use super::runtime::{EventDetails, FaultDetails, Runtime, declare_buffer};
use super::site::{AccessTarget, Fence, MemoryScope, SiteRole};

/// The flag that is set in [`BarrierChecks::divergence`] once a thread is where the others probably are too.
const LIKELY_RECONVERGED: u32 = 1 << 31;
/// A thread adds 1 to a tally for being there, and this as well for a yes.
const YES: u32 = 1 << 16;
/// The iterations that a thread may still make once it has skipped a barrier, since its data may then be nonsense.
const ITERATIONS_AFTER_SKIPPING: u32 = 1 << 16;

/// How sure it is that the threads which diverged at a branch are together again.
#[derive(Clone, Copy)]
pub enum Reconvergence {
    /// Every path from the branch leads here.
    Certain,
    /// Every side of the branch can lead here, but some path does not.
    Likely,
}

/// The variables with which a workgroup tracks whether its threads are together, and the code that uses them.
pub struct BarrierChecks<'a> {
    runtime: &'a Runtime<'a>,
    /// Whether any branch has a point of likely reconvergence.
    has_likely_reconvergence: bool,
    /// The variable with the two tallies of votes. They take turns, so that one barrier is enough for a vote.
    /// They only grow, so a vote's result is what was added since the last.
    tallies: u32,
    /// Whether the tallies are in workgroup memory or in a buffer.
    class: StorageClass,
    /// The register that says which tally is next.
    turn: u32,
    /// The registers with what this thread last read from the next tally, and from the other.
    last_seen: [u32; 2],
    /// The register that holds one more than the site at which the threads diverged, or 0 while they are
    /// together.
    divergence: u32,
    /// The register that holds how many threads voted as this one did, in the last vote.
    agreeing_threads: u32,
}

impl<'a> BarrierChecks<'a> {
    pub fn new(runtime: &'a Runtime<'a>, has_likely_reconvergence: bool) -> Self {
        let code = runtime.code;
        let (class, tallies) = if runtime.options.has_spare_workgroup_memory {
            let pair = code.new_type(Op::TypeArray, &[code.uint(), code.number(2)]);
            (StorageClass::Workgroup, code.new_variable(StorageClass::Workgroup, pair, None))
        } else {
            let members = [(code.array_type(code.uint(), None, 4), 0)];
            (StorageClass::StorageBuffer, declare_buffer(code, runtime.options.votes_binding(), &members))
        };
        Self {
            runtime,
            has_likely_reconvergence,
            tallies,
            class,
            turn: code.new_register(),
            last_seen: [code.new_register(), code.new_register()],
            divergence: code.new_register(),
            agreeing_threads: code.new_register(),
        }
    }

    /// A pointer to one of this workgroup's two tallies.
    fn tally(&self, turn: u32) -> u32 {
        let code = self.runtime.code;
        if self.class == StorageClass::Workgroup {
            return code.access_chain(self.class, code.uint(), &[self.tallies, turn]);
        }
        let workgroup = code.load(self.runtime.registers.workgroup);
        let slot = code.arithmetic(Op::UMod, workgroup, code.number(VOTING_WORKGROUPS));
        let index = code.add(code.multiply(slot, code.number(VOTE_BYTES / 4)), turn);
        code.access_chain(self.class, code.uint(), &[self.tallies, code.number(0), index])
    }

    /// Writes a workgroup barrier that orders the memory of the tallies.
    fn wait_for_tallies(&self) {
        self.runtime.workgroup_barrier(match self.class {
            StorageClass::Workgroup => MemorySemantics::WORKGROUP_MEMORY,
            _ => MemorySemantics::UNIFORM_MEMORY,
        });
    }

    /// Writes the code that zeroes the tallies as a workgroup starts.
    pub fn start(&self) {
        let code = self.runtime.code;
        let is_first_thread = code.equals(code.load(self.runtime.registers.thread), 0);
        code.if_then(is_first_thread, || {
            for turn in [0, 1] {
                let tally = self.tally(code.number(turn));
                self.runtime.atomic(Op::AtomicExchange, tally, Some(code.number(0)));
            }
        });
        self.wait_for_tallies();
    }

    /// Writes a vote, in which every thread gives the boolean `answer`. Unless all the workgroup's threads
    /// give the same, the `divergence` register becomes `mark`.
    fn vote(&self, answer: u32, mark: u32) {
        let code = self.runtime.code;
        let turn = code.load(self.turn);
        let tally = self.tally(turn);
        let ballot = code.select(answer, code.number(YES + 1), code.number(1));
        self.runtime.atomic(Op::AtomicIAdd, tally, Some(ballot));
        self.wait_for_tallies();

        let now = self.runtime.atomic(Op::AtomicLoad, tally, None);
        let added = code.subtract(now, code.load(self.last_seen[0]));
        code.store(self.last_seen[0], code.load(self.last_seen[1]));
        code.store(self.last_seen[1], now);
        code.store(self.turn, code.subtract(code.number(1), turn));

        let yes_votes = code.arithmetic(Op::UDiv, added, code.number(YES));
        let voters = code.arithmetic(Op::UMod, added, code.number(YES));
        let agreeing_threads = code.select(answer, yes_votes, code.subtract(voters, yes_votes));
        let is_unanimous = code.equals(agreeing_threads, self.runtime.program.threads());
        code.store(self.agreeing_threads, agreeing_threads);
        code.store(self.divergence, code.select(is_unanimous, code.number(0), mark));
    }

    /// Writes a vote on each of the conditions that together say which way a thread goes at the branch of
    /// this site. Threads that have already diverged do not vote.
    pub fn vote_on_branch(&self, site: u32, conditions: &[u32]) {
        let code = self.runtime.code;
        for &condition in conditions {
            let are_together = code.equals(code.load(self.divergence), 0);
            code.if_then(are_together, || self.vote(condition, code.number(site + 1)));
        }
    }

    /// Writes the code for a point where the paths from the branch of this site have met, or probably have.
    pub fn reconverge(&self, site: u32, reconvergence: Reconvergence) {
        let code = self.runtime.code;
        let divergence = code.load(self.divergence);
        let diverged_there = code.equals(self.without_flag(divergence), site + 1);
        let after = match reconvergence {
            Reconvergence::Certain => 0,
            Reconvergence::Likely => (site + 1) | LIKELY_RECONVERGED,
        };
        code.store(self.divergence, code.select(diverged_there, code.number(after), divergence));
    }

    /// A value of the `divergence` register without [`LIKELY_RECONVERGED`].
    fn without_flag(&self, divergence: u32) -> u32 {
        let code = self.runtime.code;
        code.arithmetic(Op::BitwiseAnd, divergence, code.number(!LIKELY_RECONVERGED))
    }

    /// Writes a workgroup barrier so that it runs only if the threads are together.
    fn write_checked_barrier(&self, barrier: &Instruction, site: u32) {
        let code = self.runtime.code;
        if self.has_likely_reconvergence {
            // Threads that are probably together again count themselves by a vote. Nothing short of a barrier can
            // tell whether they are, and the shader has one here anyway.
            let divergence = code.load(self.divergence);
            let is_likely = code.predicate(Op::UGreaterThan, divergence, code.number(LIKELY_RECONVERGED));
            code.if_then(is_likely, || self.vote(code.bool_constant(true), self.without_flag(divergence)));
        }
        let divergence = code.load(self.divergence);
        let are_together = code.equals(divergence, 0);
        code.if_else(
            are_together,
            || code.copy(barrier.words),
            || self.skip_barrier(barrier, site, divergence),
        );
    }

    /// Writes what a thread that has diverged does in place of a barrier: it reports the fault, logs the skip, and
    /// lowers its limit on loop iterations.
    fn skip_barrier(&self, barrier: &Instruction, site: u32, divergence: u32) {
        let Runtime { code, registers, .. } = self.runtime;
        let branch_site = code.subtract(divergence, code.number(1));
        let details = FaultDetails {
            step: code.number(0),
            index: branch_site,
            limit: code.load(self.agreeing_threads),
        };
        self.runtime.report_fault(code.number(site), details);
        self.runtime
            .log(barrier.place, SiteRole::Skip, &AccessTarget::default(), EventDetails::blank(code));

        let old_limit = code.load(registers.max_iterations);
        let new_limit = code.add(code.load(registers.iterations), code.number(ITERATIONS_AFTER_SKIPPING));
        let lower_limit = code.select(code.is_below(new_limit, old_limit), new_limit, old_limit);
        code.store(registers.max_iterations, lower_limit);
    }
}

/// Writes an `OpControlBarrier` or an `OpMemoryBarrier`, and logs it. `checks` is `None` if the threads
/// cannot have diverged at any barrier of the module.
pub fn write(runtime: &Runtime, checks: Option<&BarrierChecks>, barrier: &Instruction) {
    let Runtime { code, program, .. } = runtime;
    let log = |role, details| runtime.log(barrier.place, role, &AccessTarget::default(), details);
    if barrier.op == Op::MemoryBarrier {
        let fence = fence(program, barrier.operand(0), barrier.operand(1));
        log(SiteRole::Fence(fence), EventDetails::blank(code));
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
        let details = EventDetails { value: runtime.subgroup(), ..EventDetails::blank(code) };
        log(SiteRole::Barrier(MemoryScope::Subgroup, fence), details);
        return wait();
    }

    let site = log(SiteRole::Barrier(MemoryScope::Workgroup, fence), EventDetails::blank(code));
    match checks {
        Some(checks) => checks.write_checked_barrier(barrier, site),
        None => code.copy(barrier.words),
    }
}

/// Whether an instruction is a control barrier at which the whole workgroup waits.
pub fn is_workgroup_barrier(program: &SpirvProgram, instruction: &Instruction) -> bool {
    instruction.op == Op::ControlBarrier
        && scope(program, instruction.operand(0)) >= Some(MemoryScope::Workgroup)
}

/// The functions that have a workgroup barrier, themselves or in a function that they call.
pub fn waiting_functions(program: &SpirvProgram) -> HashSet<u32> {
    let mut waiting = HashSet::new();
    loop {
        let known = waiting.len();
        for (id, function) in program.reachable_functions() {
            if function
                .instructions()
                .any(|instruction| may_wait(program, &waiting, instruction))
            {
                waiting.insert(id);
            }
        }
        if waiting.len() == known {
            return waiting;
        }
    }
}

/// Whether an instruction is a workgroup barrier, or a call to a function that has one.
pub fn may_wait(program: &SpirvProgram, waiting_functions: &HashSet<u32>, instruction: &Instruction) -> bool {
    is_workgroup_barrier(program, instruction)
        || (instruction.op == Op::FunctionCall && waiting_functions.contains(&instruction.operand(0)))
}

/// The scope that the constant with this id stands for. `None` if it is one invocation, or is not known.
fn scope(program: &SpirvProgram, id: u32) -> Option<MemoryScope> {
    match spirv::Scope::from_u32(program.declarations.constant(id)? as u32)? {
        spirv::Scope::Subgroup => Some(MemoryScope::Subgroup),
        spirv::Scope::Workgroup => Some(MemoryScope::Workgroup),
        spirv::Scope::Invocation => None,
        _ => Some(MemoryScope::Device),
    }
}

/// What the memory scope and the memory semantics with these ids release.
pub fn fence(program: &SpirvProgram, scope_id: u32, semantics_id: u32) -> Fence {
    let bits = program.declarations.constant(semantics_id).unwrap_or(0);
    let semantics = MemorySemantics::from_bits_retain(bits as u32);
    let releases = semantics.intersects(
        MemorySemantics::RELEASE
            | MemorySemantics::ACQUIRE_RELEASE
            | MemorySemantics::SEQUENTIALLY_CONSISTENT,
    );
    let classes =
        [MemorySemantics::WORKGROUP_MEMORY, MemorySemantics::UNIFORM_MEMORY, MemorySemantics::IMAGE_MEMORY];
    let scope = scope(program, scope_id);
    classes.map(|class| if releases && semantics.contains(class) { scope } else { None })
}
