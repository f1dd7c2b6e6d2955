//! Writes SPIR-V: new ids, types and constants, and code with structured branches.
//!
//! Its methods take `&self`, so that one call can be another's argument.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

use spirv::{Capability, Decoration, LoopControl, Op, SelectionControl, StorageClass};

use super::program::SpirvProgram;
use crate::shader::reflect::BOUND;

#[derive(Default)]
pub struct CodeWriter {
    next_id: Cell<u32>,
    /// Types and constants, by their opcodes and operands.
    known: RefCell<HashMap<(Op, Vec<u32>), u32>>,
    /// What is to be added to the module's own sections.
    pub capabilities: RefCell<BTreeSet<Capability>>,
    pub decorations: RefCell<Vec<u32>>,
    pub globals: RefCell<Vec<u32>>,
    pub variables: RefCell<Vec<(u32, StorageClass)>>,
    /// All the functions.
    pub code: RefCell<Vec<u32>>,
    /// The label of the block that is being written.
    block: Cell<u32>,
}

pub fn push(words: &mut Vec<u32>, op: Op, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | op as u32);
    words.extend(operands);
}

impl CodeWriter {
    pub fn new(program: &SpirvProgram) -> Self {
        let writer = Self { next_id: program.module.words[BOUND].into(), ..Self::default() };
        // SPIR-V forbids declaring these twice.
        let unique =
            [Op::TypeVoid, Op::TypeBool, Op::TypeInt, Op::TypeFloat, Op::TypeVector, Op::TypeFunction];
        for ty in program.globals.iter().filter(|global| unique.contains(&global.op)) {
            writer.known.borrow_mut().insert((ty.op, ty.operands.into()), ty.id);
        }
        writer
    }

    pub fn id(&self) -> u32 {
        self.next_id.replace(self.next_id.get() + 1)
    }

    pub fn require(&self, capability: Capability) {
        self.capabilities.borrow_mut().insert(capability);
    }

    pub fn decorate(&self, id: u32, which: Decoration, operands: &[u32]) {
        push(&mut self.decorations.borrow_mut(), Op::Decorate, &[&[id, which as u32], operands].concat());
    }

    /// A type that is the same as no other, so that it can be decorated.
    pub fn new_type(&self, op: Op, operands: &[u32]) -> u32 {
        let id = self.id();
        push(&mut self.globals.borrow_mut(), op, &[&[id], operands].concat());
        id
    }

    /// A struct with each member's type and offset.
    pub fn structure(&self, members: &[(u32, usize)]) -> u32 {
        let types: Vec<u32> = members.iter().map(|(ty, _)| *ty).collect();
        let id = self.new_type(Op::TypeStruct, &types);
        for (member, (_, offset)) in (0..).zip(members) {
            let operands = [id, member, Decoration::Offset as u32, *offset as u32];
            push(&mut self.decorations.borrow_mut(), Op::MemberDecorate, &operands);
        }
        id
    }

    /// An array for a buffer. With no length it runs to the buffer's end.
    pub fn array(&self, element: u32, length: Option<u32>, stride: usize) -> u32 {
        let id = match length {
            Some(length) => self.new_type(Op::TypeArray, &[element, self.number(length)]),
            None => self.new_type(Op::TypeRuntimeArray, &[element]),
        };
        self.decorate(id, Decoration::ArrayStride, &[stride as u32]);
        id
    }

    pub fn ty(&self, op: Op, operands: &[u32]) -> u32 {
        *self
            .known
            .borrow_mut()
            .entry((op, operands.into()))
            .or_insert_with(|| self.new_type(op, operands))
    }

    pub fn uint(&self) -> u32 {
        self.ty(Op::TypeInt, &[32, 0])
    }

    pub fn boolean(&self) -> u32 {
        self.ty(Op::TypeBool, &[])
    }

    pub fn vector(&self, component: u32, count: u32) -> u32 {
        self.ty(Op::TypeVector, &[component, count])
    }

    pub fn pointer(&self, class: StorageClass, pointee: u32) -> u32 {
        self.ty(Op::TypePointer, &[class as u32, pointee])
    }

    pub fn constant(&self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        *self
            .known
            .borrow_mut()
            .entry((op, [&[ty], operands].concat()))
            .or_insert_with(|| {
                let id = self.id();
                push(&mut self.globals.borrow_mut(), op, &[&[ty, id], operands].concat());
                id
            })
    }

    pub fn number(&self, value: u32) -> u32 {
        self.constant(Op::Constant, self.uint(), &[value])
    }

    pub fn truth(&self, value: bool) -> u32 {
        self.constant(if value { Op::ConstantTrue } else { Op::ConstantFalse }, self.boolean(), &[])
    }

    pub fn variable(&self, class: StorageClass, ty: u32, initial: Option<u32>) -> u32 {
        let id = self.id();
        let mut operands = vec![self.pointer(class, ty), id, class as u32];
        operands.extend(initial);
        push(&mut self.globals.borrow_mut(), Op::Variable, &operands);
        self.variables.borrow_mut().push((id, class));
        id
    }

    /// A word that each thread has to itself. It starts as zero.
    pub fn register(&self) -> u32 {
        self.variable(StorageClass::Private, self.uint(), Some(self.number(0)))
    }

    pub fn copy(&self, words: &[u32]) {
        self.code.borrow_mut().extend(words);
    }

    /// An instruction with no result.
    pub fn emit(&self, op: Op, operands: &[u32]) {
        push(&mut self.code.borrow_mut(), op, operands);
    }

    /// An instruction with a result, whose id it returns.
    pub fn value(&self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        self.emit(op, &[&[ty, id], operands].concat());
        id
    }

    /// Arithmetic on two words.
    pub fn word(&self, op: Op, left: u32, right: u32) -> u32 {
        self.value(op, self.uint(), &[left, right])
    }

    /// A comparison, or logic on two booleans.
    pub fn test(&self, op: Op, left: u32, right: u32) -> u32 {
        self.value(op, self.boolean(), &[left, right])
    }

    pub fn add(&self, left: u32, right: u32) -> u32 {
        self.word(Op::IAdd, left, right)
    }

    pub fn subtract(&self, left: u32, right: u32) -> u32 {
        self.word(Op::ISub, left, right)
    }

    pub fn multiply(&self, left: u32, right: u32) -> u32 {
        self.word(Op::IMul, left, right)
    }

    /// A word with `low` in its lower half, and `high` in its upper.
    pub fn halves(&self, low: u32, high: u32) -> u32 {
        self.word(Op::BitwiseOr, low, self.word(Op::ShiftLeftLogical, high, self.number(16)))
    }

    pub fn is_below(&self, left: u32, right: u32) -> u32 {
        self.test(Op::ULessThan, left, right)
    }

    pub fn is(&self, word: u32, number: u32) -> u32 {
        self.test(Op::IEqual, word, self.number(number))
    }

    pub fn is_set(&self, word: u32) -> u32 {
        self.test(Op::INotEqual, word, self.number(0))
    }

    pub fn and(&self, left: u32, right: u32) -> u32 {
        self.test(Op::LogicalAnd, left, right)
    }

    pub fn or(&self, left: u32, right: u32) -> u32 {
        self.test(Op::LogicalOr, left, right)
    }

    pub fn not(&self, condition: u32) -> u32 {
        self.value(Op::LogicalNot, self.boolean(), &[condition])
    }

    /// One of two words.
    pub fn select(&self, condition: u32, yes: u32, no: u32) -> u32 {
        self.value(Op::Select, self.uint(), &[condition, yes, no])
    }

    /// One word of a vector.
    pub fn component(&self, vector: u32, index: u32) -> u32 {
        self.value(Op::CompositeExtract, self.uint(), &[vector, index])
    }

    pub fn words<const N: usize>(&self, words: [u32; N]) -> u32 {
        self.value(Op::CompositeConstruct, self.vector(self.uint(), N as u32), &words)
    }

    pub fn load(&self, pointer: u32) -> u32 {
        self.value(Op::Load, self.uint(), &[pointer])
    }

    pub fn store(&self, pointer: u32, value: u32) {
        self.emit(Op::Store, &[pointer, value]);
    }

    /// A pointer to a part of a variable. `chain` has the variable, and then the indices.
    pub fn part(&self, class: StorageClass, ty: u32, chain: &[u32]) -> u32 {
        self.value(Op::AccessChain, self.pointer(class, ty), chain)
    }

    pub fn block(&self) -> u32 {
        self.block.get()
    }

    pub fn start_block(&self, label: u32) {
        self.emit(Op::Label, &[label]);
        self.block.set(label);
    }

    /// Ends the block, and goes on in this one.
    pub fn go_on(&self, label: u32) {
        self.emit(Op::Branch, &[label]);
        self.start_block(label);
    }

    pub fn when(&self, condition: u32, body: impl FnOnce()) {
        self.either(condition, body, || {});
    }

    /// Returns what each side gave, with the label of the block that it ended in, as a phi wants them.
    pub fn either<T>(
        &self,
        condition: u32,
        yes: impl FnOnce() -> T,
        no: impl FnOnce() -> T,
    ) -> [(T, u32); 2] {
        let [first, second, after] = [(); 3].map(|()| self.id());
        self.emit(Op::SelectionMerge, &[after, SelectionControl::NONE.bits()]);
        self.emit(Op::BranchConditional, &[condition, first, second]);
        self.start_block(first);
        let yes = (yes(), self.block());
        self.emit(Op::Branch, &[after]);
        self.start_block(second);
        let no = (no(), self.block());
        self.go_on(after);
        [yes, no]
    }

    /// Runs `body` with each of `start`, `start + step` and so on that is below `end`.
    pub fn count(&self, start: u32, end: u32, step: u32, body: impl FnOnce(u32)) {
        let [header, inside, latch, after, next] = [(); 5].map(|()| self.id());
        let before = self.block();
        self.go_on(header);
        let index = self.value(Op::Phi, self.uint(), &[start, before, next, latch]);
        let goes_on = self.is_below(index, end);
        self.emit(Op::LoopMerge, &[after, latch, LoopControl::DONT_UNROLL.bits()]);
        self.emit(Op::BranchConditional, &[goes_on, inside, after]);
        self.start_block(inside);
        body(index);
        self.go_on(latch);
        self.emit(Op::IAdd, &[self.uint(), next, index, step]);
        self.emit(Op::Branch, &[header]);
        self.start_block(after);
    }
}
