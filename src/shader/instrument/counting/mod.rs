//! Rewrites a module so that it counts its own work, for `vkarms profile`.
//!
//! The new module counts how often each block runs, in every thread. It also logs a random sample of *requests*. A
//! request is one execution of a block or of an access by one subgroup, of the width that the host has chosen. Each of
//! its threads logs an event, and `trace::costs` groups the events again.
//!
//! The threads of a request know each other by their *context*: a hash of the subgroup, of the calls that led here, and
//! of the iteration of each enclosing loop. The same hash decides whether the request is in the sample, so that all of
//! its threads are logged or none. No thread talks to another, and so the device's own subgroups play no part.
//!
//! `work` says what each instruction costs, `data_flow` tells arithmetic on data from arithmetic on indices, and
//! `probes` writes the functions that count and log.

mod data_flow;
mod probes;
mod work;

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use spirv::{LoopControl, Op};

use self::probes::CountingProbes;
use self::work::OperationCounter;
pub use self::work::Operations;
use super::chain::{self, AccessChain};
use super::flow::ControlFlow;
use super::program::{BasicBlock, Function, Instruction};
use super::runtime::Runtime;
use super::site::{AccessTarget, MemoryKind, SiteRole};
use super::{accesses, functions};
use crate::plan::Place;

/// How a module is to count its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CountingOptions {
    /// The width of the subgroups into which threads are grouped.
    pub lanes: u32,
    /// The width of the device's own subgroups, whose threads share the work of a cooperative matrix.
    pub device_lanes: u32,
}

/// Blocks that always run together, and so share one counter.
#[derive(Clone, Debug, Default)]
pub struct BlockGroup {
    /// The number of the site that logs the group's requests.
    pub site: u32,
    /// The SPIR-V id of each block's label.
    pub labels: Vec<u32>,
    /// What one thread does on each source line, in one execution of the group.
    pub lines: IndexMap<Place, Operations>,
    /// The numbers of the sites of the group's logged accesses, in order. A compiler may join the accesses of one stretch,
    /// since no branch, call, barrier or atomic lies between them.
    pub stretches: Vec<Vec<u32>>,
    /// The memory that the group accesses in a way that is not logged, as a cooperative matrix's load does.
    pub unlogged: Vec<MemoryKind>,
}

impl BlockGroup {
    /// The numbers of the sites of all the group's logged accesses, in order.
    pub fn accesses(&self) -> impl Iterator<Item = u32> {
        self.stretches.iter().flatten().copied()
    }

    /// How many events a thread logs in one execution: one at the group's own site, and then one for each access.
    pub fn events(&self) -> usize {
        1 + self.stretches.iter().map(Vec::len).sum::<usize>()
    }
}

/// The registers through which a function's threads know their context.
struct ContextRegisters {
    /// The context of the call.
    of_call: u32,
    /// The context of each loop's current iteration, by the index of the loop's header.
    of_loops: HashMap<usize, u32>,
}

impl ContextRegisters {
    /// The register for code in this loop, or in no loop of the function.
    fn in_loop(&self, header: Option<usize>) -> u32 {
        header.map_or(self.of_call, |header| self.of_loops[&header])
    }
}

/// Writes the counting form of a module's functions.
struct CountingRewriter<'a> {
    runtime: &'a Runtime<'a>,
    probes: CountingProbes<'a>,
    operations: OperationCounter<'a>,
    /// For each function, the register in which its caller leaves the context.
    call_contexts: HashMap<u32, u32>,
    groups: Vec<BlockGroup>,
    /// For each group, the value that says where in the log the thread's events go.
    first_slots: Vec<u32>,
}

/// Writes all of the module's functions, and the function `main` of the new entry point.
pub(super) fn write(runtime: &Runtime, options: CountingOptions, main: u32) -> Vec<BlockGroup> {
    let Runtime { program, code, .. } = runtime;
    let mut rewriter = CountingRewriter {
        runtime,
        probes: CountingProbes::new(runtime),
        operations: OperationCounter::new(program, options.device_lanes),
        call_contexts: program.reachable_functions().map(|(id, _)| (id, code.new_register())).collect(),
        groups: Vec::new(),
        first_slots: Vec::new(),
    };
    for (id, function) in &program.functions {
        if program.reachable.contains(id) {
            rewriter.write_function(*id, function);
        } else {
            functions::copy(code, function);
        }
    }

    let CountingRewriter { probes, call_contexts, groups, .. } = rewriter;
    let counts = probes.write_functions(groups.len() as u32);
    super::assemble::write_procedure(code, main, || {
        runtime.start_thread();
        probes.clear(counts);
        code.store(call_contexts[&program.main()], probes.start_thread(options.lanes));
        code.call(program.main());
        code.call(runtime.finish_function);
    });
    super::assemble::write_procedure(code, runtime.finish_function, || probes.report(counts));
    groups
}

impl CountingRewriter<'_> {
    /// Writes one function. All that is added is straight code and calls, so its blocks keep their shape.
    fn write_function(&mut self, id: u32, function: &Function) {
        let code = self.runtime.code;
        let flow = ControlFlow::new(self.runtime.program, function);
        let loops = flow.innermost_loops();
        let headers = (0..loops.len()).filter(|&index| loops[index].inside == Some(index));
        let contexts = ContextRegisters {
            of_call: self.call_contexts[&id],
            of_loops: headers.map(|header| (header, code.new_register())).collect(),
        };
        let used_ids: HashSet<u32> = function.instructions().flat_map(Instruction::inputs).copied().collect();

        for instruction in &function.head {
            code.copy(instruction.words);
        }
        let mut places = self.places_to_charge(function).into_iter();
        let mut group_of_block: Vec<usize> = Vec::new();
        for (index, block) in function.blocks.iter().enumerate() {
            let BlockParts { opening, body, ending } = BlockParts::of(block);
            code.start_block(block.label);
            for instruction in opening {
                code.copy(instruction.words);
            }

            let context = contexts.in_loop(loops[index].inside);
            if loops[index].inside == Some(index) {
                code.store(context, self.probes.mix(code.load(context), block.label));
            }
            let partner = flow
                .runs_with(index)
                .filter(|&earlier| earlier < index && loops[earlier].inside == loops[index].inside);
            let group = match partner {
                Some(earlier) => group_of_block[earlier],
                None => self.start_group(block, context),
            };
            group_of_block.push(group);
            self.add_work(group, block, &mut places);

            for instruction in body {
                self.write_instruction(instruction, group, context, used_ids.contains(&instruction.id));
            }
            // A loop's first iteration takes its context from the code around the loop.
            for header in flow.loops_entered_from(index) {
                code.store(contexts.of_loops[&header], code.load(contexts.in_loop(loops[header].around)));
            }
            self.write_ending(ending);
        }
        code.emit(Op::FunctionEnd, &[]);
    }

    /// Adds a group whose first block is being written, and writes the code that counts and logs it.
    fn start_group(&mut self, block: &BasicBlock, context: u32) -> usize {
        let site = self
            .runtime
            .add_site(block.terminator().place, SiteRole::Block, &AccessTarget::default());
        self.groups.push(BlockGroup { site, ..BlockGroup::default() });
        self.first_slots
            .push(self.probes.start_group(self.groups.len() as u32 - 1, site, context));
        self.groups.len() - 1
    }

    /// The number of the place that pays for each instruction of a function's blocks. Code that a compiler has added,
    /// such as the guard of a loop, has no line, and is charged to the next line that does any work.
    fn places_to_charge(&self, function: &Function) -> Vec<u32> {
        let mut places = Vec::new();
        let mut next_line = None;
        for instruction in function.blocks.iter().flat_map(|block| &block.instructions).rev() {
            let has_line = self.runtime.place(instruction.place).line.is_some();
            if has_line && self.operations.of(instruction).is_some() {
                next_line = Some(instruction.place);
            }
            places.push(next_line.unwrap_or(instruction.place));
        }
        places.reverse();
        places
    }

    /// Adds a block's instructions to what its group does on each line. Each takes the next of `places`.
    fn add_work(&mut self, group: usize, block: &BasicBlock, places: &mut impl Iterator<Item = u32>) {
        let group = &mut self.groups[group];
        group.labels.push(block.label);
        group.stretches.push(Vec::new());
        if self.operations.is_charged_to_callers(block) {
            return;
        }
        for (instruction, place) in block.instructions.iter().zip(places) {
            if let Some(operations) = self.operations.of(instruction) {
                *group.lines.entry(self.runtime.place(place)).or_default() += operations;
            }
        }
    }

    /// Writes one instruction from the middle of a block, after whatever it needs.
    fn write_instruction(&mut self, instruction: &Instruction, group: usize, context: u32, is_used: bool) {
        let Runtime { code, program, .. } = self.runtime;
        let pointer = instruction.operand(0);
        let is_barrier = matches!(instruction.op, Op::ControlBarrier | Op::MemoryBarrier);
        if is_barrier || instruction.op == Op::FunctionCall || instruction.is_atomic() {
            self.groups[group].stretches.push(Vec::new());
        }
        match instruction.op {
            Op::FunctionCall => {
                let callee_context = self.probes.mix(code.load(context), instruction.id);
                code.store(self.call_contexts[&instruction.operand(0)], callee_context);
            }
            Op::DemoteToHelperInvocation => code.call(self.runtime.finish_function),
            Op::Load => self.log_access(instruction, pointer, SiteRole::Read, group),
            Op::Store => self.log_access(instruction, pointer, SiteRole::Write, group),
            Op::CopyMemory => {
                self.log_access(instruction, instruction.operand(1), SiteRole::Read, group);
                self.log_access(instruction, pointer, SiteRole::Write, group);
            }
            _ if instruction.is_atomic() => {
                let role = accesses::atomic_role(program, instruction, is_used);
                self.log_access(instruction, pointer, role, group);
            }
            _ => {
                for pointer in accesses::unknown_accesses(program, instruction) {
                    self.runtime.leave_unchecked(instruction, "");
                    let chain = AccessChain::new(program, pointer);
                    self.groups[group].unlogged.extend(chain.map(|chain| chain.target.memory));
                }
            }
        }
        code.copy(instruction.words);
    }

    /// Writes the code that logs an access through `pointer`, if that points to a storage buffer or to workgroup memory.
    fn log_access(&mut self, instruction: &Instruction, pointer: u32, role: SiteRole, group: usize) {
        let runtime = self.runtime;
        let class = runtime.program.pointee(pointer).map(|(class, _)| class);
        if !class.is_some_and(|class| chain::is_shared(class) && class != spirv::StorageClass::Image) {
            return;
        }
        let chain = AccessChain::new(runtime.program, pointer);
        let Some(chain) = chain.filter(|chain| chain.target.memory != MemoryKind::Private) else {
            return runtime.leave_unchecked(instruction, " through a pointer whose variable is not known");
        };
        if !runtime.options.logs(chain.target.memory) {
            return;
        }

        let details = if chain.target.memory == MemoryKind::Pointer {
            self.probes.locate_address(pointer)
        } else {
            accesses::locate(runtime, &chain)
        };
        let site = runtime.add_site(instruction.place, role, &chain.target);
        let events_before = self.groups[group].events() as u32;
        self.probes.log(self.first_slots[group], events_before, site, details);
        self.groups[group]
            .stretches
            .last_mut()
            .expect("each block starts a stretch")
            .push(site);
    }

    /// Writes a block's merge instruction, if it has one, and its terminator.
    fn write_ending(&self, ending: &[Instruction]) {
        let code = self.runtime.code;
        for instruction in ending {
            match instruction.op {
                // Unrolled, the code around each access would take many times as long to compile.
                Op::LoopMerge => {
                    let control = LoopControl::DONT_UNROLL.bits();
                    code.emit(Op::LoopMerge, &[instruction.operand(0), instruction.operand(1), control]);
                }
                Op::Kill | Op::TerminateInvocation => {
                    code.call(self.runtime.finish_function);
                    code.copy(instruction.words);
                }
                _ => code.copy(instruction.words),
            }
        }
    }
}

/// The instructions of a block, by where added code may go.
struct BlockParts<'b, 'a> {
    /// What must stand at the block's start.
    opening: &'b [Instruction<'a>],
    body: &'b [Instruction<'a>],
    /// What must stand at its end.
    ending: &'b [Instruction<'a>],
}

impl<'b, 'a> BlockParts<'b, 'a> {
    fn of(block: &'b BasicBlock<'a>) -> Self {
        let ending_length = if block.merge().is_some() { 2 } else { 1 };
        let (rest, ending) = block.instructions.split_at(block.instructions.len() - ending_length);
        let is_opening = |instruction: &&Instruction| matches!(instruction.op, Op::Phi | Op::Variable);
        let (opening, body) = rest.split_at(rest.iter().take_while(is_opening).count());
        Self { opening, body, ending }
    }
}
