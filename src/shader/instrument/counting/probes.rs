//! The functions that a counting module calls: one logs a sampled request, and one adds to a site's executions.

use std::mem::offset_of;

use spirv::{FunctionControl, Op};

use crate::shader::instrument::record::SiteTally;
use crate::shader::instrument::runtime::{EventDetails, Runtime};

/// The multipliers of the hash, which is the finaliser of MurmurHash3.
const MULTIPLIERS: [u32; 2] = [0x85EB_CA6B, 0xC2B2_AE35];

/// Writes calls to the added functions, and at last the functions themselves.
pub struct CountingProbes<'a> {
    runtime: &'a Runtime<'a>,
    log_function: u32,
    add_function: u32,
}

impl<'a> CountingProbes<'a> {
    pub fn new(runtime: &'a Runtime<'a>) -> Self {
        Self { runtime, log_function: runtime.code.new_id(), add_function: runtime.code.new_id() }
    }

    /// Writes the code that prepares a thread's events, and returns its first context: a hash of its subgroup's number
    /// in the dispatch.
    pub fn start_thread(&self, lanes: u32) -> u32 {
        let Runtime { code, registers, program, .. } = self.runtime;
        let workgroup = code.load(registers.workgroup);
        // An event has 16 bits for its workgroup. Its context tells apart the workgroups that share those.
        code.store(registers.sample_index, code.arithmetic(Op::BitwiseAnd, workgroup, code.number(0xFFFF)));

        let per_workgroup = code.number(program.threads().div_ceil(lanes));
        let in_workgroup = code.arithmetic(Op::UDiv, code.load(registers.thread), code.number(lanes));
        self.mix(code.add(code.multiply(workgroup, per_workgroup), in_workgroup), 1)
    }

    /// Hashes a word together with a literal `salt`. Different words give different hashes.
    pub fn mix(&self, word: u32, salt: u32) -> u32 {
        let code = self.runtime.code;
        let fold = |value, bits| {
            let high = code.arithmetic(Op::ShiftRightLogical, value, code.number(bits));
            code.arithmetic(Op::BitwiseXor, value, high)
        };
        let salted = code.add(word, code.number(salt.wrapping_mul(MULTIPLIERS[0])));
        let first = code.multiply(fold(salted, 16), code.number(MULTIPLIERS[0]));
        let second = code.multiply(fold(first, 13), code.number(MULTIPLIERS[1]));
        fold(second, 16)
    }

    /// The details of an access through a device address: the address's low word, and 16 more of its bits. The host
    /// knows where each buffer is, so the shader need not search the regions.
    pub fn locate_address(&self, pointer: u32) -> EventDetails {
        let code = self.runtime.code;
        let halves = code.emit_value(Op::Bitcast, code.vector_type(code.uint(), 2), &[pointer]);
        let element = code.component(halves, 1);
        EventDetails { address: code.component(halves, 0), element, ..EventDetails::blank(code) }
    }

    /// Writes a call that logs an event at a site, if the request is in the sample. `context` is the register that
    /// holds the request's context. Only a compute shader has a log.
    pub fn log(&self, site: u32, context: u32, details: EventDetails) {
        let code = self.runtime.code;
        if self.runtime.program.is_compute() {
            self.call(
                self.log_function,
                &[code.number(site), code.load(context), details.address, details.element],
            );
        }
    }

    /// Writes a call that adds `count` to a site's executions.
    pub fn add_executions(&self, site: u32, count: u32) {
        self.call(self.add_function, &[self.runtime.code.number(site), count]);
    }

    /// Writes the functions that [`Self::log`] and [`Self::add_executions`] call.
    pub fn write_functions(&self) {
        let runtime = self.runtime;
        let code = runtime.code;
        if runtime.program.is_compute() {
            self.write_function(self.log_function, |[site, context, address, element]| {
                let chance = code.load(runtime.site_word(site, offset_of!(SiteTally, chance)));
                let ticket = code.arithmetic(Op::ShiftRightLogical, context, code.number(1));
                code.if_then(code.is_below(ticket, chance), || {
                    runtime.append_event(site, EventDetails { address, value: context, element });
                });
            });
        }

        // 64-bit atomics are an optional feature, so the thread that makes the low word wrap adds the carry.
        self.write_function(self.add_function, |[site, count]| {
            code.if_then(code.is_nonzero(count), || {
                let low = runtime.site_word(site, offset_of!(SiteTally, executions_low));
                let before = runtime.atomic(Op::AtomicIAdd, low, Some(count));
                code.if_then(code.is_below(code.add(before, count), before), || {
                    let high = runtime.site_word(site, offset_of!(SiteTally, executions_high));
                    runtime.atomic(Op::AtomicIAdd, high, Some(code.number(1)));
                });
            });
        });
    }

    fn call(&self, function: u32, arguments: &[u32]) {
        let code = self.runtime.code;
        code.emit_value(
            Op::FunctionCall,
            code.declare_type(Op::TypeVoid, &[]),
            &[&[function], arguments].concat(),
        );
    }

    /// Writes a function that takes `N` words and has no result. `body` is given the ids of the parameters.
    fn write_function<const N: usize>(&self, id: u32, body: impl FnOnce([u32; N])) {
        let code = self.runtime.code;
        let void = code.declare_type(Op::TypeVoid, &[]);
        let signature = code.declare_type(Op::TypeFunction, &[&[void][..], &[code.uint(); N]].concat());
        code.emit(Op::Function, &[void, id, FunctionControl::NONE.bits(), signature]);
        let parameters = std::array::from_fn(|_| code.emit_value(Op::FunctionParameter, code.uint(), &[]));
        code.start_block(code.new_id());
        body(parameters);
        code.emit(Op::Return, &[]);
        code.emit(Op::FunctionEnd, &[]);
    }
}
