//! Finds the values that are *data*: those from which something that the shader stores is computed.
//!
//! The other integers are indices and loop counters. A driver folds most of their arithmetic away as it unrolls loops,
//! so counting it would put a matrix product under the roof of integer arithmetic.

use std::collections::{HashMap, HashSet};

use spirv::{Op, StorageClass};

use crate::shader::instrument::chain;
use crate::shader::instrument::program::{Instruction, SpirvProgram};

/// What each value is computed from. A variable stands for all that is ever stored in it, and a function for all that
/// it returns.
#[derive(Default)]
struct DataFlow {
    sources: HashMap<u32, Vec<u32>>,
    /// The values that leave the thread.
    stored: Vec<u32>,
}

/// The ids of the values that are data.
pub fn data_values(program: &SpirvProgram) -> HashSet<u32> {
    let mut flow = DataFlow::default();
    for (id, function) in program.reachable_functions() {
        for instruction in function.instructions() {
            flow.add(program, id, instruction);
        }
    }

    let mut data = HashSet::new();
    let mut pending = flow.stored;
    while let Some(id) = pending.pop() {
        if data.insert(id) {
            pending.extend(flow.sources.get(&id).into_iter().flatten());
        }
    }
    data
}

impl DataFlow {
    /// Adds one instruction of the function that has this id.
    fn add(&mut self, program: &SpirvProgram, function: u32, instruction: &Instruction) {
        let variable = |pointer| chain::trace_to_root(program, pointer).0;
        match instruction.op {
            // What a load gives does not come from its indices.
            Op::Load => self.link(instruction.id, variable(instruction.operand(0))),
            Op::Store => {
                let class = program.pointee(instruction.operand(0)).map(|(class, _)| class);
                if matches!(class, Some(StorageClass::Function | StorageClass::Private)) {
                    self.link(variable(instruction.operand(0)), instruction.operand(1));
                } else {
                    self.stored.push(instruction.operand(1));
                }
            }
            Op::ImageWrite => self.stored.push(instruction.operand(2)),
            Op::ReturnValue => self.link(function, instruction.operand(0)),
            Op::FunctionCall => {
                let callee = instruction.operand(0);
                self.link(instruction.id, callee);
                let parameters = program.functions[&callee].head.iter().skip(1);
                for (parameter, &argument) in parameters.zip(&instruction.operands[1..]) {
                    self.link(parameter.id, variable(argument));
                    // The callee may store through a pointer.
                    if program.pointee(argument).is_some() {
                        self.link(variable(argument), parameter.id);
                    }
                }
            }
            // An atomic's first operands are its pointer, its scope and its semantics.
            _ if instruction.is_atomic() => self.stored.extend(instruction.operands.iter().skip(3)),
            // These take coordinates or an address, and give what is in memory there.
            _ if instruction.grammar.opname.starts_with("Image")
                || instruction.grammar.opname.contains("Load") => {}
            _ => {
                for &input in instruction.inputs() {
                    self.link(instruction.id, input);
                }
            }
        }
    }

    fn link(&mut self, value: u32, source: u32) {
        self.sources.entry(value).or_default().push(source);
    }
}
