//! Sorts a module's blocks into groups that always run together, and works out what each group does.

use std::collections::HashMap;

use indexmap::IndexMap;
use spirv::{Op, StorageClass};

use super::work::{OperationCounter, Operations};
use crate::plan::Place;
use crate::shader::instrument::accesses;
use crate::shader::instrument::chain::{self, AccessChain};
use crate::shader::instrument::flow::{ControlFlow, EnclosingLoops};
use crate::shader::instrument::program::{BasicBlock, Function, Instruction};
use crate::shader::instrument::runtime::Runtime;
use crate::shader::instrument::site::{AccessTarget, MemoryKind, SiteRole};

/// Blocks that always run together, and so share one counter. A group's index is also the number of the site that logs
/// its requests.
#[derive(Clone, Debug, Default)]
pub struct BlockGroup {
    /// The SPIR-V id of each block's label.
    pub labels: Vec<u32>,
    /// What one thread does on each source line, in one execution of the group.
    pub lines: IndexMap<Place, Operations>,
    /// If the group starts a function, the index of the group of each call to that function.
    pub callers: Vec<usize>,
    /// Whether its requests are logged. Each place that logs takes a driver long to compile, so a group with no accesses
    /// is not logged if it does no work, or if its requests are those of its callers.
    pub is_logged: bool,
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

    /// How many events a thread logs in one sampled execution: one at the group's own site, and one for each access.
    pub fn events(&self) -> usize {
        usize::from(self.is_logged) + self.stretches.iter().map(Vec::len).sum::<usize>()
    }
}

/// How one function's blocks lie in its loops and in the module's groups.
pub struct GroupedFunction {
    pub flow: ControlFlow,
    /// The loops around each block.
    pub loops: Vec<EnclosingLoops>,
    /// The index of each block's group.
    pub group_of_block: Vec<usize>,
}

/// The groups of a module. Their `stretches` are left for the code that logs the accesses to fill in.
pub struct ModuleGroups {
    pub groups: Vec<BlockGroup>,
    /// Each function that the entry point can reach, by its id.
    pub functions: HashMap<u32, GroupedFunction>,
}

impl ModuleGroups {
    /// This adds a site for each group, so it must come before any other site is added. Without `logs`, no group is logged.
    pub fn new(runtime: &Runtime, operations: &OperationCounter, logs: bool) -> Self {
        let program = runtime.program;
        let mut module = Self { groups: Vec::new(), functions: HashMap::new() };
        for (id, function) in program.reachable_functions() {
            let grouped = module.group_blocks(runtime, function);
            let mut places = places_to_charge(runtime, operations, function).into_iter();
            for (block, &index) in function.blocks.iter().zip(&grouped.group_of_block) {
                module.groups[index].add_work(runtime, operations, block, &mut places);
            }
            module.functions.insert(id, grouped);
        }

        for (id, function) in program.reachable_functions() {
            for (block, &caller) in function.blocks.iter().zip(&module.functions[&id].group_of_block) {
                for call in block
                    .instructions
                    .iter()
                    .filter(|instruction| instruction.op == Op::FunctionCall)
                {
                    let entry = module.functions[&call.operand(0)].group_of_block[0];
                    module.groups[entry].callers.push(caller);
                }
            }
        }
        for group in &mut module.groups {
            group.is_logged |= group.callers.is_empty() && !group.lines.is_empty();
            // Only a compute shader has a log.
            group.is_logged &= logs && program.is_compute();
        }
        module
    }

    /// Puts each block of a function into the group of an earlier block that it runs with, or else into a new group.
    fn group_blocks(&mut self, runtime: &Runtime, function: &Function) -> GroupedFunction {
        let flow = ControlFlow::new(runtime.program, function);
        let loops = flow.innermost_loops();
        let mut group_of_block: Vec<usize> = Vec::new();
        for (index, block) in function.blocks.iter().enumerate() {
            let in_same_loop =
                |&earlier: &usize| earlier < index && loops[earlier].inside == loops[index].inside;
            let partner = flow.runs_with(index).filter(in_same_loop);
            let group = partner.map_or(self.groups.len(), |earlier| group_of_block[earlier]);
            if partner.is_none() {
                runtime.add_site(block.terminator().place, SiteRole::Block, &AccessTarget::default());
                self.groups.push(BlockGroup::default());
            }
            self.groups[group].labels.push(block.label);
            group_of_block.push(group);
        }
        GroupedFunction { flow, loops, group_of_block }
    }
}

impl BlockGroup {
    /// Adds what a block's instructions do. Each is charged to the next of `places`.
    fn add_work(
        &mut self,
        runtime: &Runtime,
        operations: &OperationCounter,
        block: &BasicBlock,
        places: &mut impl Iterator<Item = u32>,
    ) {
        let is_charged_here = !operations.is_charged_to_callers(block);
        for (instruction, place) in block.instructions.iter().zip(places) {
            if is_charged_here && let Some(work) = operations.of(instruction) {
                *self.lines.entry(runtime.place(place)).or_default() += work;
            }

            let pointers = accessed_pointers(instruction);
            self.is_logged |= pointers
                .iter()
                .any(|&pointer| logged_chain(runtime, instruction, pointer).is_some());
            if pointers.is_empty() {
                for pointer in accesses::unknown_accesses(runtime.program, instruction) {
                    runtime.leave_unchecked(instruction, "");
                    let chain = AccessChain::new(runtime.program, pointer);
                    self.unlogged.extend(chain.map(|chain| chain.target.memory));
                }
            }
        }
    }
}

/// The number of the place that pays for each instruction of a function's blocks. Code that a compiler has added, such as
/// the guard of a loop, has no line, and is charged to the next line that does any work.
fn places_to_charge(runtime: &Runtime, operations: &OperationCounter, function: &Function) -> Vec<u32> {
    let mut places = Vec::new();
    let mut next_line = None;
    for instruction in function.blocks.iter().flat_map(|block| &block.instructions).rev() {
        let has_line = runtime.place(instruction.place).line.is_some();
        if has_line && operations.of(instruction).is_some() {
            next_line = Some(instruction.place);
        }
        places.push(next_line.unwrap_or(instruction.place));
    }
    places.reverse();
    places
}

/// The pointers that a load, a store, a copy or an atomic goes through. A copy's source comes first.
pub fn accessed_pointers(instruction: &Instruction) -> Vec<u32> {
    match instruction.op {
        Op::CopyMemory => vec![instruction.operand(1), instruction.operand(0)],
        op if matches!(op, Op::Load | Op::Store) || instruction.is_atomic() => vec![instruction.operand(0)],
        _ => Vec::new(),
    }
}

/// What a pointer points to, if that is in a storage buffer or in workgroup memory. One that cannot be followed is listed
/// as unchecked.
pub fn logged_chain(runtime: &Runtime, instruction: &Instruction, pointer: u32) -> Option<AccessChain> {
    let (class, _) = runtime.program.pointee(pointer)?;
    if !chain::is_shared(class) || class == StorageClass::Image {
        return None;
    }
    let chain =
        AccessChain::new(runtime.program, pointer).filter(|chain| chain.target.memory != MemoryKind::Private);
    if chain.is_none() {
        runtime.leave_unchecked(instruction, " through a pointer whose variable is not known");
    }
    chain.filter(|chain| runtime.options.logs(chain.target.memory))
}
