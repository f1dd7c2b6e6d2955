//! Counts the arithmetic of a SPIR-V instruction.

use std::collections::{HashMap, HashSet};
use std::ops::AddAssign;

use spirv::{GlslStd450Op, Op, Scope};

use super::data_flow::data_values;
use crate::shader::instrument::chain;
use crate::shader::instrument::program::{BasicBlock, Function, Instruction, SpirvProgram};

/// GPUs compute a reciprocal, a root, a logarithm or a sine at about a quarter of the rate of an addition.
const SPECIAL_FUNCTION_SLOTS: f64 = 4.0;
/// GPUs have no instruction that divides integers. Dividing by a variable takes a sequence of about this many.
const INTEGER_DIVISION_SLOTS: f64 = 20.0;
/// A reduction or a scan across 32 lanes takes five shuffles and five additions.
const SUBGROUP_ARITHMETIC_SLOTS: f64 = 10.0;
/// The floating-point operations that a matrix unit does in the time of one thread's addition.
const MATRIX_FLOPS_PER_SLOT: f64 = 32.0;

/// The work of one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Operations {
    /// The time that it takes to issue, in additions of one scalar. A multiplication that is added to something is free.
    pub slots: f64,
    /// Operations on floats, of any width. A fused multiply-add is two.
    pub flops: f64,
    /// Operations on integers that are data, as opposed to indices.
    pub integer_operations: f64,
    /// The thread's share of the operations in products of cooperative matrices.
    pub matrix_flops: f64,
}

impl AddAssign for Operations {
    fn add_assign(&mut self, other: Self) {
        self.slots += other.slots;
        self.flops += other.flops;
        self.integer_operations += other.integer_operations;
        self.matrix_flops += other.matrix_flops;
    }
}

impl Operations {
    /// Work that is no arithmetic on data, but takes this many slots.
    fn slots(slots: f64) -> Self {
        Self { slots, ..Self::default() }
    }

    fn floats(flops: f64, slots: f64) -> Self {
        Self { slots, flops, ..Self::default() }
    }

    /// This work, done `count` times.
    pub fn times(self, count: f64) -> Self {
        Self {
            slots: self.slots * count,
            flops: self.flops * count,
            integer_operations: self.integer_operations * count,
            matrix_flops: self.matrix_flops * count,
        }
    }
}

/// Counts the operations of one module's instructions.
pub struct OperationCounter<'a> {
    program: &'a SpirvProgram<'a>,
    /// The width of the device's subgroups.
    device_lanes: u32,
    data: HashSet<u32>,
    /// The values that are operands of an addition or a subtraction of floats.
    addends: HashSet<u32>,
    /// The only block of each helper, by the function's id. See [`Self::is_charged_to_callers`].
    helpers: HashMap<u32, &'a BasicBlock<'a>>,
}

impl<'a> OperationCounter<'a> {
    pub fn new(program: &'a SpirvProgram<'a>, device_lanes: u32) -> Self {
        let instructions = program.reachable_functions().flat_map(|(_, function)| function.instructions());
        let additions = instructions.filter(|instruction| matches!(instruction.op, Op::FAdd | Op::FSub));
        let addends = additions.flat_map(Instruction::inputs).copied().collect();
        Self { program, device_lanes, data: data_values(program), addends, helpers: helpers(program) }
    }

    /// The work of an instruction. `None` if it only gives the code its structure: compilers leave those under
    /// whichever line came last, so they do not show that the line has run.
    pub fn of(&self, instruction: &Instruction) -> Option<Operations> {
        let count = self.components(instruction.ty);
        let name = instruction.grammar.opname;
        Some(match instruction.op {
            Op::Branch | Op::Return | Op::Unreachable | Op::LoopMerge | Op::SelectionMerge => return None,
            Op::Phi | Op::Variable | Op::Undef => return None,

            Op::FAdd | Op::FSub => Operations::floats(count, count),
            Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar | Op::OuterProduct => {
                Operations::floats(count, if self.addends.contains(&instruction.id) { 0.0 } else { count })
            }
            Op::FDiv | Op::FMod | Op::FRem => Operations::floats(count, count * SPECIAL_FUNCTION_SLOTS),
            Op::Dot | Op::MatrixTimesVector | Op::VectorTimesMatrix | Op::MatrixTimesMatrix => {
                let products = count * self.inner_length(instruction);
                Operations::floats(2.0 * products - count, products)
            }
            Op::CooperativeMatrixMulAddKHR => self.of_matrix_product(instruction).unwrap_or_default(),
            Op::FunctionCall => self.of_call(instruction),
            Op::ExtInst => self.of_extended(instruction),

            Op::UDiv | Op::SDiv | Op::UMod | Op::SMod | Op::SRem => {
                let is_by_constant = self.program.declarations.constant(instruction.operand(1)).is_some();
                let slots = if is_by_constant { 1.0 } else { INTEGER_DIVISION_SLOTS };
                self.integers(instruction, count, count * slots)
            }
            Op::IAdd | Op::ISub | Op::IMul | Op::SNegate | Op::Not => {
                self.integers(instruction, count, count)
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.integers(instruction, 1.0, 2.0)
            }
            Op::Bitcast => Operations::default(),
            _ if name.starts_with("Bit") || name.starts_with("Shift") || name.contains("Dot") => {
                self.integers(instruction, count, count)
            }

            Op::Load | Op::Store | Op::CopyMemory => {
                // A thread's own variables end up in registers.
                let class = self.program.pointee(instruction.operand(0)).map(|(class, _)| class);
                Operations::slots(if class.is_some_and(chain::is_shared) { 1.0 } else { 0.0 })
            }
            Op::BranchConditional | Op::Switch | Op::ControlBarrier => Operations::slots(1.0),
            _ if instruction.is_atomic() || name.starts_with("Image") => Operations::slots(1.0),
            _ if name.starts_with("Group") => {
                let combines = instruction.inputs().len() < instruction.operands.len();
                Operations::slots(if combines { count * SUBGROUP_ARITHMETIC_SLOTS } else { 1.0 })
            }
            op if op == Op::Select || name.contains("Convert") || is_comparison(name) => {
                Operations::slots(count)
            }
            _ => Operations::default(),
        })
    }

    /// Whether a block is the whole of a helper: a function that a compiler has added to a shader with source lines, such
    /// as naga's guarded division. A helper has no line of its own, so each call is charged for its work.
    pub fn is_charged_to_callers(&self, block: &BasicBlock) -> bool {
        self.helpers.values().any(|helper| helper.label == block.label)
    }

    /// The work of a call itself, which is none unless it goes to a helper.
    fn of_call(&self, call: &Instruction) -> Operations {
        let Some(helper) = self.helpers.get(&call.operand(0)) else { return Operations::default() };
        // Helpers guard against bad operands, and a driver drops the guard of a constant one.
        if call
            .operands
            .last()
            .is_some_and(|&last| self.program.declarations.constant(last).is_some())
        {
            return self.integers(call, 1.0, 1.0);
        }
        let mut sum = Operations::default();
        for operations in helper.instructions.iter().filter_map(|instruction| self.of(instruction)) {
            sum += operations;
        }
        sum
    }

    fn integers(&self, instruction: &Instruction, count: f64, slots: f64) -> Operations {
        let integer_operations = if self.data.contains(&instruction.id) { count } else { 0.0 };
        Operations { integer_operations, ..Operations::slots(slots) }
    }

    /// The work of a function of GLSL's standard library.
    fn of_extended(&self, instruction: &Instruction) -> Operations {
        use GlslStd450Op::{
            Acos, Asin, Atan, Atan2, Cos, Exp, Exp2, InverseSqrt, Log, Log2, Pow, Sin, Sqrt, Tan, Tanh,
        };
        let argument = self.program.type_of(instruction.operand(2));
        let count = self.components(instruction.ty).max(self.components(argument));
        if !self.is_float(argument) {
            return self.integers(instruction, count, count);
        }
        match GlslStd450Op::from_u32(instruction.operand(1)) {
            Some(GlslStd450Op::Fma) => Operations::floats(2.0 * count, count),
            Some(GlslStd450Op::FMix | GlslStd450Op::Cross) => Operations::floats(3.0 * count, 2.0 * count),
            Some(GlslStd450Op::Length | GlslStd450Op::Distance | GlslStd450Op::Normalize) => {
                Operations::floats(2.0 * count, count + SPECIAL_FUNCTION_SLOTS)
            }
            Some(
                Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Tanh | Pow | Exp | Exp2 | Log | Log2 | Sqrt
                | InverseSqrt,
            ) => Operations::floats(count, count * SPECIAL_FUNCTION_SLOTS),
            _ => Operations::floats(count, count),
        }
    }

    /// A thread's share of the product of two cooperative matrices. `None` if their sizes are not known.
    fn of_matrix_product(&self, product: &Instruction) -> Option<Operations> {
        let program = self.program;
        // The operands of a cooperative matrix's type are its component type, its scope, its rows and its columns.
        let size = |ty, operand| program.declarations.constant(program.definition(ty)?.operand(operand));
        let inner = size(program.type_of(product.operand(0)), 3)?;
        let products = size(product.ty, 2)? * size(product.ty, 3)? * inner;
        let threads = if size(product.ty, 1)? == Scope::Workgroup as u64 {
            program.threads()
        } else {
            self.device_lanes
        };
        let matrix_flops = 2.0 * products as f64 / f64::from(threads);
        Some(Operations { matrix_flops, ..Operations::slots(matrix_flops / MATRIX_FLOPS_PER_SLOT) })
    }

    /// The number of products that make up each component of the result of a dot product or of a matrix product.
    fn inner_length(&self, product: &Instruction) -> f64 {
        // That is the length of a vector on the left, or the number of columns of a matrix there.
        let left = self.program.definition(self.program.type_of(product.operand(0)));
        left.map_or(1.0, |ty| ty.operand(1).into())
    }

    /// The number of scalars in a vector or a matrix, and 1 for any other type.
    fn components(&self, ty: u32) -> f64 {
        match self.program.definition(ty) {
            Some(ty) if matches!(ty.op, Op::TypeVector | Op::TypeMatrix) => {
                f64::from(ty.operand(1)) * self.components(ty.operand(0))
            }
            _ => 1.0,
        }
    }

    fn is_float(&self, ty: u32) -> bool {
        match self.program.definition(ty) {
            Some(ty) if matches!(ty.op, Op::TypeVector | Op::TypeMatrix) => self.is_float(ty.operand(0)),
            other => other.is_some_and(|ty| ty.op == Op::TypeFloat),
        }
    }
}

/// The only block of each function that has one block and no source line, in a shader whose entry point has lines.
fn helpers<'a>(program: &'a SpirvProgram<'a>) -> HashMap<u32, &'a BasicBlock<'a>> {
    let line_of =
        |instruction: &Instruction| program.module.line_table.as_ref()?.place(instruction.place)?.line;
    let has_lines =
        |function: &Function| function.instructions().any(|instruction| line_of(instruction).is_some());
    if !has_lines(&program.functions[&program.main()]) {
        return HashMap::new();
    }
    let helpers = program
        .reachable_functions()
        .filter(|(_, function)| function.blocks.len() == 1 && !has_lines(function));
    helpers.map(|(id, function)| (id, &function.blocks[0])).collect()
}

/// Whether an instruction's name is that of a comparison, such as `ULessThan`, or of logic on booleans.
fn is_comparison(name: &str) -> bool {
    name.ends_with("Equal") || name.ends_with("Than") || name.starts_with("Logical")
}
