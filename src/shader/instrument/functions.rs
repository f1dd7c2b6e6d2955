//! Rewrites one function: its accesses and barriers are instrumented, the workgroup votes before each branch
//! that decides whether a barrier runs, and its loops are bounded.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use spirv::{Decoration, LoopControl, Op};

use super::accesses::Accesses;
use super::barriers::{self, BarrierChecks, Reconvergence};
use super::flow::{ControlFlow, DivergentBranch};
use super::program::{BasicBlock, Function, Instruction};
use super::runtime::Runtime;
use super::site::{AccessTarget, SiteRole};
use super::writer::CodeWriter;

/// The index of the condition among the words of an `OpBranchConditional`.
const CONDITION_WORD: usize = 1;

/// A branch that decides whether a barrier runs, so that the workgroup votes before it.
pub struct VotedBranch {
    /// The index of the block that the branch ends.
    block: usize,
    /// The number of the branch's site.
    site: u32,
    pub divergence: DivergentBranch,
}

/// Finds a function's branches that decide whether a barrier runs, and adds a site for each. A call to one of the
/// `waiting_functions` counts as a barrier.
pub fn find_voted_branches(
    runtime: &Runtime,
    function: &Function,
    flow: &ControlFlow,
    waiting_functions: &HashSet<u32>,
) -> Vec<VotedBranch> {
    let may_wait =
        |instruction: &Instruction| barriers::may_wait(runtime.program, waiting_functions, instruction);
    let barrier_blocks: HashSet<usize> = (0..function.blocks.len())
        .filter(|&index| function.blocks[index].instructions.iter().any(may_wait))
        .collect();
    if barrier_blocks.is_empty() {
        return Vec::new();
    }

    let mut branches = Vec::new();
    for (index, block) in function.blocks.iter().enumerate() {
        if let Some(divergence) = flow.divergence(index, &barrier_blocks) {
            let site = runtime.add_site(
                block.terminator().place,
                SiteRole::DivergentBranch,
                &AccessTarget::default(),
            );
            branches.push(VotedBranch { block: index, site, divergence });
        }
    }
    branches
}

/// Writes a function as it is.
pub fn copy(code: &CodeWriter, function: &Function) {
    for instruction in &function.head {
        code.copy(instruction.words);
    }
    for block in &function.blocks {
        code.start_block(block.label);
        for instruction in &block.instructions {
            code.copy(instruction.words);
        }
    }
    code.emit(Op::FunctionEnd, &[]);
}

/// Writes the instrumented form of one function.
pub struct Rewriter<'a> {
    runtime: &'a Runtime<'a>,
    accesses: Accesses<'a>,
    /// `None` if no branch in the module decides whether a barrier runs.
    barrier_checks: Option<&'a BarrierChecks<'a>>,
    function: &'a Function<'a>,
    branches: &'a [VotedBranch],
    /// Each block that may leave its loop, with the block that it leaves to.
    loop_exits: HashMap<usize, usize>,
    /// Each block becomes several, of which the first keeps its label. This maps that label to the label of
    /// the last one, which the phis of its successors must name.
    last_labels: HashMap<u32, u32>,
    /// The ids that the function's instructions use.
    used_ids: HashSet<u32>,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        accesses: Accesses<'a>,
        barrier_checks: Option<&'a BarrierChecks<'a>>,
        function: &'a Function<'a>,
        flow: &ControlFlow,
        branches: &'a [VotedBranch],
    ) -> Self {
        let runtime = accesses.runtime;
        Self {
            runtime,
            accesses,
            barrier_checks,
            function,
            branches,
            loop_exits: flow.loop_exits(),
            last_labels: function
                .blocks
                .iter()
                .map(|block| (block.label, runtime.code.new_id()))
                .collect(),
            used_ids: function.instructions().flat_map(Instruction::inputs).copied().collect(),
        }
    }

    /// Writes the whole function.
    pub fn write(&self) {
        let code = self.runtime.code;
        for instruction in &self.function.head {
            code.copy(instruction.words);
        }
        for (index, block) in self.function.blocks.iter().enumerate() {
            code.start_block(block.label);
            let rest = self.write_opening(index, block);
            for instruction in rest {
                // A merge instruction has its own place, at the start or the end of the rewritten block.
                if !matches!(instruction.op, Op::LoopMerge | Op::SelectionMerge) {
                    self.write_instruction(instruction);
                }
            }
            self.write_terminator(index, block);
        }
        code.emit(Op::FunctionEnd, &[]);
    }

    /// Writes what must stand at the start of a block, such as its phis. Returns the remaining instructions,
    /// without the terminator.
    fn write_opening<'b>(&self, index: usize, block: &'b BasicBlock<'a>) -> &'b [Instruction<'a>] {
        let code = self.runtime.code;
        let unwritten = self.accesses.unwritten;
        let body = &block.instructions[..block.instructions.len() - 1];
        let opening_length = body
            .iter()
            .take_while(|instruction| matches!(instruction.op, Op::Phi | Op::Variable))
            .count();
        let (opening, rest) = body.split_at(opening_length);
        for instruction in opening {
            let mut words = instruction.words.to_vec();
            if instruction.op == Op::Phi {
                // After its opcode, type and id, a phi has pairs of a value and the block that it comes from.
                for parent in words.iter_mut().skip(4).step_by(2) {
                    *parent = self.last_labels.get(parent).copied().unwrap_or(*parent);
                }
            }
            code.copy(&words);
        }

        // A loop's header must end in its merge, so its other instructions get a block inside the loop.
        if let Some(merge) = block.merge().filter(|merge| merge.op == Op::LoopMerge) {
            let inside = code.new_id();
            let continuing = if merge.operand(1) == block.label { inside } else { merge.operand(1) };
            // Unrolled, the code around each access would take many times as long to compile.
            code.emit(Op::LoopMerge, &[merge.operand(0), continuing, LoopControl::DONT_UNROLL.bits()]);
            code.continue_in(inside);
        }

        if index == 0 {
            unwritten.start_function(self.function.head[0].id, self.function);
        }
        for phi in opening.iter().filter(|instruction| instruction.op == Op::Phi) {
            // A phi takes the line of the first instruction after it that has one.
            let mut later_places = rest.iter().chain([block.terminator()]).map(|later| later.place);
            let place = later_places.find(|&place| place != 0).unwrap_or(phi.place);
            unwritten.watch_undefined(&Instruction { place, ..*phi });
        }
        if let Some(barrier_checks) = self.barrier_checks {
            for VotedBranch { site, divergence, .. } in self.branches {
                if divergence.reconvergence == Some(index) {
                    barrier_checks.reconverge(*site, Reconvergence::Certain);
                } else if divergence.likely_reconvergence == Some(index) {
                    barrier_checks.reconverge(*site, Reconvergence::Likely);
                }
            }
        }
        rest
    }

    /// Writes one instruction from the middle of a block, with whatever goes around it.
    fn write_instruction(&self, instruction: &Instruction) {
        match instruction.op {
            Op::Undef if self.accesses.unwritten.replaces(instruction.id) => {}
            Op::ControlBarrier | Op::MemoryBarrier => {
                barriers::write(self.runtime, self.barrier_checks, instruction);
            }
            Op::DemoteToHelperInvocation => {
                self.finish_thread();
                self.runtime.code.copy(instruction.words);
            }
            _ => match self.with_fresh_sampled_image(instruction) {
                Some(words) => self.runtime.code.copy(&words),
                None => self.accesses.write(instruction, self.used_ids.contains(&instruction.id)),
            },
        }
    }

    /// If an instruction uses an `OpSampledImage`, writes a copy of that, and returns the instruction's words
    /// with the copy in its place. An `OpSampledImage` must be in the block that uses it, and a check may
    /// have split the block between the two.
    fn with_fresh_sampled_image(&self, instruction: &Instruction) -> Option<Vec<u32>> {
        let Runtime { code, program, .. } = self.runtime;
        let sampled = program
            .definition(*instruction.inputs().first()?)
            .filter(|definition| definition.op == Op::SampledImage)?;
        let copy = code.emit_value(Op::SampledImage, sampled.ty, sampled.operands);
        if program.declarations.decoration(sampled.id, Decoration::NonUniform).is_some() {
            code.decorate(copy, Decoration::NonUniform, &[]);
        }
        let mut words = instruction.words.to_vec();
        let first_operand = instruction.words.len() - instruction.operands.len();
        words[first_operand] = copy;
        Some(words)
    }

    /// Writes the end of a block: any bound on its loop, any vote on its branch, and then the terminator itself.
    fn write_terminator(&self, index: usize, block: &BasicBlock) {
        let code = self.runtime.code;
        let terminator = block.terminator();
        let mut words = terminator.words.to_vec();
        self.accesses.unwritten.watch_undefined(terminator);

        if terminator.op == Op::BranchConditional
            && let Some(&exit) = self.loop_exits.get(&index)
        {
            let leaves_if_true = self.function.blocks[exit].label == terminator.operand(1);
            words[CONDITION_WORD] = self.bound_loop(terminator.operand(0), leaves_if_true);
        }

        if let Some(barrier_checks) = self.barrier_checks {
            let is_return = matches!(terminator.op, Op::Return | Op::ReturnValue);
            for branch in self.branches {
                if branch.block == index {
                    let conditions = if terminator.op == Op::Switch {
                        self.bits_of_target(terminator)
                    } else {
                        vec![words[CONDITION_WORD]]
                    };
                    barrier_checks.vote_on_branch(branch.site, &conditions);
                } else if is_return && branch.divergence.reconvergence.is_none() {
                    barrier_checks.reconverge(branch.site, Reconvergence::Certain);
                }
            }
        }

        if matches!(terminator.op, Op::Kill | Op::TerminateInvocation) {
            self.finish_thread();
        }
        code.continue_in(self.last_labels[&block.label]);
        if let Some(merge) = block.merge().filter(|merge| merge.op == Op::SelectionMerge) {
            code.copy(merge.words);
        }
        code.copy(&words);
    }

    /// Reports what the thread holds, before an instruction after which it can write nothing more.
    fn finish_thread(&self) {
        self.runtime.code.call(self.runtime.finish_function);
    }

    /// Counts an iteration, and returns a loop's condition, changed so that the loop ends when the thread has
    /// made too many. A fill that is taken for a count could otherwise keep the loop going for hours.
    fn bound_loop(&self, condition: u32, leaves_if_true: bool) -> u32 {
        let Runtime { code, registers, .. } = self.runtime;
        let iterations = code.add(code.load(registers.iterations), code.number(1));
        code.store(registers.iterations, iterations);
        let is_over_limit = code.is_below(code.load(registers.max_iterations), iterations);
        if leaves_if_true {
            code.or(condition, is_over_limit)
        } else {
            code.and(condition, code.not(is_over_limit))
        }
    }

    /// The bits of the index of the label that a switch goes to, as booleans. Threads that agree on every bit
    /// go the same way.
    fn bits_of_target(&self, switch: &Instruction) -> Vec<u32> {
        let Runtime { code, program, .. } = self.runtime;
        let labels: IndexSet<u32> = program.targets(switch).into_iter().collect();
        let selector = switch.operand(0);
        let mut target = code.number(0);
        for (value, label) in program.cases(switch) {
            let constant = code.constant(Op::Constant, program.type_of(selector), value);
            let is_case = code.predicate(Op::IEqual, selector, constant);
            let label_index = labels.get_index_of(&label).unwrap_or(0) as u32;
            target = code.select(is_case, code.number(label_index), target);
        }

        let mut bits = Vec::new();
        for bit in 0..labels.len().next_power_of_two().ilog2() {
            let masked = code.arithmetic(Op::BitwiseAnd, target, code.number(1 << bit));
            bits.push(code.is_nonzero(masked));
        }
        bits
    }
}
