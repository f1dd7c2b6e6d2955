//! Writes SPIR-V: new ids, types and constants, and code with structured branches.
//!
//! The methods take `&self`, so that one call can be another's argument. Their operands and results are ids,
//! unless a method says that it takes a literal. A *word* is a 32-bit unsigned integer of the shader.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

use spirv::{Capability, Decoration, LoopControl, Op, SelectionControl, StorageClass};

use super::program::SpirvProgram;
use crate::shader::reflect::BOUND;

/// Collects the declarations that instrumenting adds to a module, and the code of all its functions.
#[derive(Default)]
pub struct CodeWriter {
    next_id: Cell<u32>,
    /// The ids of the types and constants that have been declared, by their opcodes and operands.
    known: RefCell<HashMap<(Op, Vec<u32>), u32>>,
    /// The capabilities that the added code needs.
    pub capabilities: RefCell<BTreeSet<Capability>>,
    /// The words of the added decorations.
    pub decorations: RefCell<Vec<u32>>,
    /// The words of the added types, constants and global variables.
    pub globals: RefCell<Vec<u32>>,
    /// The added global variables, which the entry point may have to list.
    pub variables: RefCell<Vec<(u32, StorageClass)>>,
    /// The words of all the functions, old and new.
    pub code: RefCell<Vec<u32>>,
    /// The label of the block that is being written.
    block: Cell<u32>,
}

/// Appends one instruction to `words`.
pub fn push_instruction(words: &mut Vec<u32>, op: Op, operands: &[u32]) {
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

    /// An id that nothing has yet.
    pub fn new_id(&self) -> u32 {
        let id = self.next_id.get();
        self.next_id.set(id + 1);
        id
    }

    pub fn require(&self, capability: Capability) {
        self.capabilities.borrow_mut().insert(capability);
    }

    pub fn decorate(&self, id: u32, which: Decoration, operands: &[u32]) {
        push_instruction(
            &mut self.decorations.borrow_mut(),
            Op::Decorate,
            &[&[id, which as u32], operands].concat(),
        );
    }

    /// Declares a type that is distinct from every other, so that it can be decorated.
    pub fn new_type(&self, op: Op, operands: &[u32]) -> u32 {
        let id = self.new_id();
        push_instruction(&mut self.globals.borrow_mut(), op, &[&[id], operands].concat());
        id
    }

    /// Declares a struct, from each member's type and its literal offset in bytes.
    pub fn struct_type(&self, members: &[(u32, usize)]) -> u32 {
        let types: Vec<u32> = members.iter().map(|(ty, _)| *ty).collect();
        let id = self.new_type(Op::TypeStruct, &types);
        for (member, (_, offset)) in (0..).zip(members) {
            let operands = [id, member, Decoration::Offset as u32, *offset as u32];
            push_instruction(&mut self.decorations.borrow_mut(), Op::MemberDecorate, &operands);
        }
        id
    }

    /// Declares an array for a buffer, with a literal length and stride. With no length it runs to the
    /// buffer's end.
    pub fn array_type(&self, element: u32, length: Option<u32>, stride: usize) -> u32 {
        let id = match length {
            Some(length) => self.new_type(Op::TypeArray, &[element, self.number(length)]),
            None => self.new_type(Op::TypeRuntimeArray, &[element]),
        };
        self.decorate(id, Decoration::ArrayStride, &[stride as u32]);
        id
    }

    /// The id of a type, which is declared on its first use.
    pub fn declare_type(&self, op: Op, operands: &[u32]) -> u32 {
        let mut known = self.known.borrow_mut();
        *known
            .entry((op, operands.into()))
            .or_insert_with(|| self.new_type(op, operands))
    }

    /// The type of a word.
    pub fn uint(&self) -> u32 {
        self.declare_type(Op::TypeInt, &[32, 0])
    }

    pub fn bool_type(&self) -> u32 {
        self.declare_type(Op::TypeBool, &[])
    }

    /// The type of a vector of a literal `count` of components.
    pub fn vector_type(&self, component: u32, count: u32) -> u32 {
        self.declare_type(Op::TypeVector, &[component, count])
    }

    pub fn pointer_type(&self, class: StorageClass, pointee: u32) -> u32 {
        self.declare_type(Op::TypePointer, &[class as u32, pointee])
    }

    /// The id of a constant, which is declared on its first use.
    pub fn constant(&self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let mut known = self.known.borrow_mut();
        let key = (op, [&[ty], operands].concat());
        *known.entry(key).or_insert_with(|| {
            let id = self.new_id();
            push_instruction(&mut self.globals.borrow_mut(), op, &[&[ty, id], operands].concat());
            id
        })
    }

    /// The constant word that has this literal value.
    pub fn number(&self, value: u32) -> u32 {
        self.constant(Op::Constant, self.uint(), &[value])
    }

    pub fn bool_constant(&self, value: bool) -> u32 {
        self.constant(if value { Op::ConstantTrue } else { Op::ConstantFalse }, self.bool_type(), &[])
    }

    /// Declares a global variable.
    pub fn new_variable(&self, class: StorageClass, ty: u32, initial: Option<u32>) -> u32 {
        let id = self.new_id();
        let mut operands = vec![self.pointer_type(class, ty), id, class as u32];
        if let Some(initial) = initial {
            operands.push(initial);
        }
        push_instruction(&mut self.globals.borrow_mut(), Op::Variable, &operands);
        self.variables.borrow_mut().push((id, class));
        id
    }

    /// Declares a *register*: a word that each thread has to itself, and that starts as zero.
    pub fn new_register(&self) -> u32 {
        self.new_variable(StorageClass::Private, self.uint(), Some(self.number(0)))
    }

    /// Appends an instruction to the code as it is.
    pub fn copy(&self, words: &[u32]) {
        self.code.borrow_mut().extend(words);
    }

    /// Appends an instruction that has no result, or whose result is among its operands.
    pub fn emit(&self, op: Op, operands: &[u32]) {
        push_instruction(&mut self.code.borrow_mut(), op, operands);
    }

    /// Appends an instruction with a new result, and returns the result's id.
    pub fn emit_value(&self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.new_id();
        self.emit(op, &[&[ty, id], operands].concat());
        id
    }

    /// Calls a function that has no parameters and no result.
    pub fn call(&self, function: u32) {
        self.emit_value(Op::FunctionCall, self.declare_type(Op::TypeVoid, &[]), &[function]);
    }

    /// An operation on two words that gives a word.
    pub fn arithmetic(&self, op: Op, left: u32, right: u32) -> u32 {
        self.emit_value(op, self.uint(), &[left, right])
    }

    /// An operation that gives a boolean: a comparison, or logic on two booleans.
    pub fn predicate(&self, op: Op, left: u32, right: u32) -> u32 {
        self.emit_value(op, self.bool_type(), &[left, right])
    }

    pub fn add(&self, left: u32, right: u32) -> u32 {
        self.arithmetic(Op::IAdd, left, right)
    }

    pub fn subtract(&self, left: u32, right: u32) -> u32 {
        self.arithmetic(Op::ISub, left, right)
    }

    pub fn multiply(&self, left: u32, right: u32) -> u32 {
        self.arithmetic(Op::IMul, left, right)
    }

    /// A word with `low` in its lower half, and `high` in its upper.
    pub fn pack_halves(&self, low: u32, high: u32) -> u32 {
        self.arithmetic(Op::BitwiseOr, low, self.arithmetic(Op::ShiftLeftLogical, high, self.number(16)))
    }

    /// Whether `left < right`, as unsigned words.
    pub fn is_below(&self, left: u32, right: u32) -> u32 {
        self.predicate(Op::ULessThan, left, right)
    }

    /// Whether a word equals a literal number.
    pub fn equals(&self, word: u32, number: u32) -> u32 {
        self.predicate(Op::IEqual, word, self.number(number))
    }

    pub fn is_nonzero(&self, word: u32) -> u32 {
        self.predicate(Op::INotEqual, word, self.number(0))
    }

    pub fn and(&self, left: u32, right: u32) -> u32 {
        self.predicate(Op::LogicalAnd, left, right)
    }

    pub fn or(&self, left: u32, right: u32) -> u32 {
        self.predicate(Op::LogicalOr, left, right)
    }

    pub fn not(&self, condition: u32) -> u32 {
        self.emit_value(Op::LogicalNot, self.bool_type(), &[condition])
    }

    /// The word `yes` if the condition holds, and else the word `no`.
    pub fn select(&self, condition: u32, yes: u32, no: u32) -> u32 {
        self.emit_value(Op::Select, self.uint(), &[condition, yes, no])
    }

    /// The word 1 if the condition holds, and else 0.
    pub fn bool_to_word(&self, condition: u32) -> u32 {
        self.select(condition, self.number(1), self.number(0))
    }

    /// The word at a literal index of a vector.
    pub fn component(&self, vector: u32, index: u32) -> u32 {
        self.emit_value(Op::CompositeExtract, self.uint(), &[vector, index])
    }

    /// Makes a vector of words.
    pub fn word_vector<const N: usize>(&self, words: [u32; N]) -> u32 {
        self.emit_value(Op::CompositeConstruct, self.vector_type(self.uint(), N as u32), &words)
    }

    /// Loads a word.
    pub fn load(&self, pointer: u32) -> u32 {
        self.emit_value(Op::Load, self.uint(), &[pointer])
    }

    pub fn store(&self, pointer: u32, value: u32) {
        self.emit(Op::Store, &[pointer, value]);
    }

    /// Adds a word to a register.
    pub fn add_to(&self, register: u32, amount: u32) {
        self.store(register, self.add(self.load(register), amount));
    }

    /// Stores a word in a register if the condition holds, without a branch.
    pub fn store_if(&self, condition: u32, register: u32, value: u32) {
        self.store(register, self.select(condition, value, self.load(register)));
    }

    /// A pointer to a part of a variable, of type `ty`. `chain` has the variable, and then the indices.
    pub fn access_chain(&self, class: StorageClass, ty: u32, chain: &[u32]) -> u32 {
        self.emit_value(Op::AccessChain, self.pointer_type(class, ty), chain)
    }

    /// The label of the block that is being written.
    pub fn current_block(&self) -> u32 {
        self.block.get()
    }

    pub fn start_block(&self, label: u32) {
        self.emit(Op::Label, &[label]);
        self.block.set(label);
    }

    /// Ends the current block with a branch to `label`, and starts that block.
    pub fn continue_in(&self, label: u32) {
        self.emit(Op::Branch, &[label]);
        self.start_block(label);
    }

    /// Writes an `if`, whose body is the code that `body` writes.
    pub fn if_then(&self, condition: u32, body: impl FnOnce()) {
        self.if_else(condition, body, || {});
    }

    /// Writes an `if` with an `else`. Returns what each side's closure returned, with the label of the block that
    /// the side ended in, as an `OpPhi` needs them.
    pub fn if_else<T>(
        &self,
        condition: u32,
        yes: impl FnOnce() -> T,
        no: impl FnOnce() -> T,
    ) -> [(T, u32); 2] {
        let then_label = self.new_id();
        let else_label = self.new_id();
        let merge_label = self.new_id();
        self.emit(Op::SelectionMerge, &[merge_label, SelectionControl::NONE.bits()]);
        self.emit(Op::BranchConditional, &[condition, then_label, else_label]);

        self.start_block(then_label);
        let then_result = yes();
        let then_end = self.current_block();
        self.emit(Op::Branch, &[merge_label]);

        self.start_block(else_label);
        let else_result = no();
        let else_end = self.current_block();
        self.continue_in(merge_label);
        [(then_result, then_end), (else_result, else_end)]
    }

    /// Writes the loop `for (index = start; index < end; index += step)`. `body` is given the id of the index.
    pub fn for_range(&self, start: u32, end: u32, step: u32, body: impl FnOnce(u32)) {
        let header_label = self.new_id();
        let body_label = self.new_id();
        let continue_label = self.new_id();
        let merge_label = self.new_id();
        let next_index = self.new_id();

        let entry_label = self.current_block();
        self.continue_in(header_label);
        let index = self.emit_value(Op::Phi, self.uint(), &[start, entry_label, next_index, continue_label]);
        let is_in_range = self.is_below(index, end);
        self.emit(Op::LoopMerge, &[merge_label, continue_label, LoopControl::DONT_UNROLL.bits()]);
        self.emit(Op::BranchConditional, &[is_in_range, body_label, merge_label]);

        self.start_block(body_label);
        body(index);

        self.continue_in(continue_label);
        self.emit(Op::IAdd, &[self.uint(), next_index, index, step]);
        self.emit(Op::Branch, &[header_label]);
        self.start_block(merge_label);
    }
}
