//! Writes one function again, with its instructions instrumented, its branches voted on and its loops bounded.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use spirv::{Decoration, LoopControl, Op};

use super::accesses::Accesses;
use super::barriers::{self, BarrierChecks};
use super::flow::{ControlFlow, DivergentBranch};
use super::program::{BasicBlock, Function, Instruction};
use super::runtime::Runtime;
use super::site::{AccessTarget, SiteRole};
use super::writer::CodeWriter;

/// A function's branches that decide whether a barrier runs: each one's block and site, and what follows from it.
pub type DivergentBranches = Vec<(usize, u32, DivergentBranch)>;

pub fn partings(
    runtime: &Runtime,
    function: &Function,
    flow: &ControlFlow,
    waiting: &HashSet<u32>,
) -> DivergentBranches {
    let waits = |block: &BasicBlock| {
        block
            .instructions
            .iter()
            .any(|one| barriers::waits(runtime.program, waiting, one))
    };
    let barriers: HashSet<usize> = (0..function.blocks.len())
        .filter(|&place| waits(&function.blocks[place]))
        .collect();
    if barriers.is_empty() {
        return Vec::new();
    }
    let mut partings = Vec::new();
    for (place, block) in function.blocks.iter().enumerate() {
        if let Some(parting) = flow.parting(place, &barriers) {
            let site = runtime.site(block.end().place, SiteRole::Parting, &AccessTarget::default());
            partings.push((place, site, parting));
        }
    }
    partings
}

/// Writes a function as it is.
pub fn copy(code: &CodeWriter, function: &Function) {
    function.head.iter().for_each(|instruction| code.copy(instruction.words));
    for block in &function.blocks {
        code.start_block(block.label);
        block.instructions.iter().for_each(|instruction| code.copy(instruction.words));
    }
    code.emit(Op::FunctionEnd, &[]);
}

pub struct Rewriter<'a> {
    runtime: &'a Runtime<'a>,
    accesses: Accesses<'a>,
    votes: Option<&'a BarrierChecks<'a>>,
    function: &'a Function<'a>,
    partings: &'a DivergentBranches,
    loop_exits: HashMap<usize, usize>,
    /// Each block becomes several, of which the first keeps its label. These are the labels of the last ones.
    last_labels: HashMap<u32, u32>,
    /// The ids that its instructions use.
    used: HashSet<u32>,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        accesses: Accesses<'a>,
        votes: Option<&'a BarrierChecks<'a>>,
        function: &'a Function<'a>,
        flow: &ControlFlow,
        partings: &'a DivergentBranches,
    ) -> Self {
        let runtime = accesses.runtime;
        Self {
            runtime,
            accesses,
            votes,
            function,
            partings,
            loop_exits: flow.loop_exits(),
            last_labels: function.blocks.iter().map(|block| (block.label, runtime.code.id())).collect(),
            used: function.instructions().flat_map(Instruction::inputs).copied().collect(),
        }
    }

    pub fn write(&self) {
        let code = self.runtime.code;
        self.function.head.iter().for_each(|instruction| code.copy(instruction.words));
        for (place, block) in self.function.blocks.iter().enumerate() {
            code.start_block(block.label);
            let rest = self.write_opening(place, block);
            for instruction in rest.iter().filter(|one| !matches!(one.op, Op::LoopMerge | Op::SelectionMerge))
            {
                self.write_instruction(instruction);
            }
            self.write_end(place, block);
        }
        code.emit(Op::FunctionEnd, &[]);
    }

    /// Writes what must stand at the start of a block, and returns the rest but for its last instruction.
    fn write_opening<'b>(&self, place: usize, block: &'b BasicBlock<'a>) -> &'b [Instruction<'a>] {
        let code = self.runtime.code;
        let unwritten = self.accesses.unwritten;
        let body = &block.instructions[..block.instructions.len() - 1];
        let (opening, rest) =
            body.split_at(body.iter().take_while(|one| matches!(one.op, Op::Phi | Op::Variable)).count());
        for instruction in opening {
            let mut words = instruction.words.to_vec();
            if instruction.op == Op::Phi {
                for parent in words.iter_mut().skip(4).step_by(2) {
                    *parent = self.last_labels.get(parent).copied().unwrap_or(*parent);
                }
            }
            code.copy(&words);
        }
        // A loop's header must end in its merge, so its other instructions get a block inside the loop.
        if let Some(merge) = block.merge().filter(|merge| merge.op == Op::LoopMerge) {
            let inside = code.id();
            let continuing = if merge.operand(1) == block.label { inside } else { merge.operand(1) };
            // Unrolled, the code around each access would take many times as long to compile.
            code.emit(Op::LoopMerge, &[merge.operand(0), continuing, LoopControl::DONT_UNROLL.bits()]);
            code.go_on(inside);
        }
        if place == 0 {
            unwritten.start_function(self.function.head[0].id, self.function);
        }
        for phi in opening.iter().filter(|one| one.op == Op::Phi) {
            let line = rest.iter().chain([block.end()]).map(|one| one.place).find(|&place| place != 0);
            unwritten.watch_undefined(&Instruction { place: line.unwrap_or(phi.place), ..*phi });
        }
        if let Some(votes) = self.votes {
            for (_, site, parting) in self.partings {
                if parting.meeting == Some(place) || parting.likely_meeting == Some(place) {
                    votes.meet(*site, parting.meeting == Some(place));
                }
            }
        }
        rest
    }

    fn write_instruction(&self, instruction: &Instruction) {
        match instruction.op {
            Op::Undef if self.accesses.unwritten.replaces(instruction.id) => {}
            Op::ControlBarrier | Op::MemoryBarrier => barriers::write(self.runtime, self.votes, instruction),
            Op::DemoteToHelperInvocation => {
                self.finish_thread();
                self.runtime.code.copy(instruction.words);
            }
            _ => match self.with_sampled_image_anew(instruction) {
                Some(words) => self.runtime.code.copy(&words),
                None => self.accesses.write(instruction, self.used.contains(&instruction.id)),
            },
        }
    }

    /// An `OpSampledImage` must be in the block that uses it, and a check may have come between the two.
    fn with_sampled_image_anew(&self, instruction: &Instruction) -> Option<Vec<u32>> {
        let Runtime { code, program, .. } = self.runtime;
        let sampled = program
            .definition(*instruction.inputs().first()?)
            .filter(|one| one.op == Op::SampledImage)?;
        let copy = code.value(Op::SampledImage, sampled.ty, sampled.operands);
        if program.declarations.decoration(sampled.id, Decoration::NonUniform).is_some() {
            code.decorate(copy, Decoration::NonUniform, &[]);
        }
        let mut words = instruction.words.to_vec();
        words[instruction.words.len() - instruction.operands.len()] = copy;
        Some(words)
    }

    fn write_end(&self, place: usize, block: &BasicBlock) {
        let code = self.runtime.code;
        let end = block.end();
        let mut words = end.words.to_vec();
        self.accesses.unwritten.watch_undefined(end);
        if let (Op::BranchConditional, Some(&exit)) = (end.op, self.loop_exits.get(&place)) {
            words[1] = self.bounded(end.operand(0), self.function.blocks[exit].label == end.operand(1));
        }
        if let Some(votes) = self.votes {
            for (branch, site, parting) in self.partings {
                if *branch == place {
                    let conditions =
                        if end.op == Op::Switch { self.bits_of_target(end) } else { vec![words[1]] };
                    votes.before_branch(*site, &conditions);
                } else if parting.meeting.is_none() && matches!(end.op, Op::Return | Op::ReturnValue) {
                    votes.meet(*site, true);
                }
            }
        }
        if matches!(end.op, Op::Kill | Op::TerminateInvocation) {
            self.finish_thread();
        }
        code.go_on(self.last_labels[&block.label]);
        if let Some(merge) = block.merge().filter(|merge| merge.op == Op::SelectionMerge) {
            code.copy(merge.words);
        }
        code.copy(&words);
    }

    fn finish_thread(&self) {
        let code = self.runtime.code;
        code.value(Op::FunctionCall, code.ty(Op::TypeVoid, &[]), &[self.runtime.finish]);
    }

    /// A loop's condition, changed so that the loop ends when the thread has made too many iterations. A fill that is
    /// taken for a count could otherwise keep it going for hours.
    fn bounded(&self, condition: u32, leaves_if_true: bool) -> u32 {
        let Runtime { code, registers, .. } = self.runtime;
        let iterations = code.add(code.load(registers.iterations), code.number(1));
        code.store(registers.iterations, iterations);
        let is_spent = code.is_below(code.load(registers.most_iterations), iterations);
        if leaves_if_true { code.or(condition, is_spent) } else { code.and(condition, code.not(is_spent)) }
    }

    /// The bits of the number of the label that a switch goes to.
    fn bits_of_target(&self, switch: &Instruction) -> Vec<u32> {
        let Runtime { code, program, .. } = self.runtime;
        let labels: IndexSet<u32> = program.targets(switch).into_iter().collect();
        let selector = switch.operand(0);
        let mut number = code.number(0);
        for (value, label) in program.cases(switch) {
            let is_it = code.test(
                Op::IEqual,
                selector,
                code.constant(Op::Constant, program.type_of(selector), value),
            );
            number = code.select(is_it, code.number(labels.get_index_of(&label).unwrap_or(0) as u32), number);
        }
        let bits = (0..labels.len().next_power_of_two().ilog2()).map(|bit| code.number(1 << bit));
        bits.map(|bit| code.is_set(code.word(Op::BitwiseAnd, number, bit))).collect()
    }
}
