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
//! `groups` sorts the blocks into groups that run together, `work` says what each instruction costs, `data_flow` tells
//! arithmetic on data from arithmetic on indices, and `probes` writes the functions that count and log.

mod data_flow;
mod groups;
mod probes;
mod work;

use std::collections::{HashMap, HashSet};

use spirv::{LoopControl, Op};

pub use self::groups::BlockGroup;
use self::groups::{GroupedFunction, ModuleGroups};
use self::probes::CountingProbes;
use self::work::OperationCounter;
pub use self::work::Operations;
use super::program::{BasicBlock, Function, Instruction};
use super::runtime::Runtime;
use super::site::{MemoryKind, SiteRole};
use super::{accesses, assemble, functions};

/// How a module is to count its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CountingOptions {
    /// The width of the subgroups into which threads are grouped.
    pub lanes: u32,
    /// The width of the device's own subgroups, whose threads share the work of a cooperative matrix.
    pub device_lanes: u32,
    /// Whether requests are logged. Without that the module only counts its blocks, and compiles much sooner.
    pub logs: bool,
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
    /// For each function, the register in which its caller leaves the context.
    call_contexts: HashMap<u32, u32>,
    groups: Vec<BlockGroup>,
    /// For each logged group that has been started, the value that says where in the log the thread's events go.
    first_slots: HashMap<usize, u32>,
}

/// Writes all of the module's functions, and the function `main` of the new entry point.
pub(super) fn write(runtime: &Runtime, options: CountingOptions, main: u32) -> Vec<BlockGroup> {
    let Runtime { program, code, .. } = runtime;
    let operations = OperationCounter::new(program, options.device_lanes);
    let ModuleGroups { groups, functions: grouped_functions } =
        ModuleGroups::new(runtime, &operations, options.logs);
    let mut rewriter = CountingRewriter {
        runtime,
        probes: CountingProbes::new(runtime, groups.len() as u32),
        call_contexts: program.reachable_functions().map(|(id, _)| (id, code.new_register())).collect(),
        groups,
        first_slots: HashMap::new(),
    };
    for (id, function) in &program.functions {
        match grouped_functions.get(id) {
            Some(grouped) => rewriter.write_function(*id, function, grouped),
            // The entry point never calls this function.
            None => functions::copy(code, function),
        }
    }

    let CountingRewriter { probes, call_contexts, groups, .. } = rewriter;
    probes.write_functions();
    assemble::write_procedure(code, main, || {
        runtime.start_thread();
        code.store(call_contexts[&program.main()], probes.start_thread(options.lanes));
        code.call(program.main());
        code.call(runtime.finish_function);
    });
    assemble::write_procedure(code, runtime.finish_function, || probes.report_counts());
    groups
}

impl CountingRewriter<'_> {
    /// Writes one function. All that is added is straight code and calls, so its blocks keep their shape.
    fn write_function(&mut self, id: u32, function: &Function, grouped: &GroupedFunction) {
        let code = self.runtime.code;
        let GroupedFunction { flow, loops, group_of_block } = grouped;
        let headers = (0..loops.len()).filter(|&index| loops[index].inside == Some(index));
        let contexts = ContextRegisters {
            of_call: self.call_contexts[&id],
            of_loops: headers.map(|header| (header, code.new_register())).collect(),
        };
        let used_ids: HashSet<u32> = function.instructions().flat_map(Instruction::inputs).copied().collect();

        for instruction in &function.head {
            code.copy(instruction.words);
        }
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
            let group = group_of_block[index];
            if self.groups[group].labels[0] == block.label {
                self.start_group(group, context);
            }

            self.groups[group].stretches.push(Vec::new());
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

    /// Writes the code that counts a group and logs it, at the start of its first block.
    fn start_group(&mut self, group: usize, context: u32) {
        self.probes.count(group as u32);
        if self.groups[group].is_logged {
            self.first_slots.insert(group, self.probes.log_request(group as u32, context));
        }
    }

    /// Writes one instruction from the middle of a block, after whatever it needs.
    fn write_instruction(&mut self, instruction: &Instruction, group: usize, context: u32, is_used: bool) {
        let Runtime { code, program, .. } = self.runtime;
        let is_barrier = matches!(instruction.op, Op::ControlBarrier | Op::MemoryBarrier);
        if is_barrier || instruction.op == Op::FunctionCall || instruction.is_atomic() {
            self.groups[group].stretches.push(Vec::new());
        }

        let mut roles = Vec::new();
        match instruction.op {
            Op::FunctionCall => {
                let callee_context = self.probes.mix(code.load(context), instruction.id);
                code.store(self.call_contexts[&instruction.operand(0)], callee_context);
            }
            Op::DemoteToHelperInvocation => code.call(self.runtime.finish_function),
            Op::Load => roles.push(SiteRole::Read),
            Op::Store => roles.push(SiteRole::Write),
            Op::CopyMemory => roles.extend([SiteRole::Read, SiteRole::Write]),
            _ if instruction.is_atomic() => roles.push(accesses::atomic_role(program, instruction, is_used)),
            _ => {}
        }
        for (pointer, role) in groups::accessed_pointers(instruction).into_iter().zip(roles) {
            self.log_access(instruction, pointer, role, group);
        }
        code.copy(instruction.words);
    }

    /// Writes the code that logs an access through `pointer`, if that points to a storage buffer or to workgroup memory.
    fn log_access(&mut self, instruction: &Instruction, pointer: u32, role: SiteRole, group: usize) {
        let runtime = self.runtime;
        let Some(&first_slot) = self.first_slots.get(&group) else { return };
        let Some(chain) = groups::logged_chain(runtime, instruction, pointer) else { return };
        let details = if chain.target.memory == MemoryKind::Pointer {
            self.probes.locate_address(pointer)
        } else {
            accesses::locate(runtime, &chain)
        };

        let site = runtime.add_site(instruction.place, role, &chain.target);
        let group = &mut self.groups[group];
        self.probes.log_access(first_slot, group.events() as u32, site, details);
        group.stretches.last_mut().expect("each block starts a stretch").push(site);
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
