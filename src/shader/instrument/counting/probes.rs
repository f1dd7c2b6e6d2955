//! The functions that a counting module calls to count a group of blocks and to log an access.
//!
//! A driver inlines them at every block and access, and its time grows with the square of their branches, so each has
//! one branch at most. A thread's counts are in one array, which it
//! goes through in a loop as it ends. With a variable for each group, a large kernel would take many times as long to
//! compile.

use std::mem::offset_of;

use spirv::{FunctionControl, Op, StorageClass};

use crate::shader::instrument::record::{ControlHeader, GroupTally};
use crate::shader::instrument::runtime::{EventDetails, Runtime};

/// The place in the log of a thread whose request is not in the sample.
const NOT_LOGGED: u32 = u32::MAX;
/// The multipliers of the hash, which is the finaliser of MurmurHash3.
const MULTIPLIERS: [u32; 2] = [0x85EB_CA6B, 0xC2B2_AE35];

/// Writes calls to the added functions, and at last the functions themselves.
pub struct CountingProbes<'a> {
    runtime: &'a Runtime<'a>,
    request_function: u32,
    access_function: u32,
    /// The array in which a thread counts its executions of each group.
    counts: u32,
    /// The number of groups.
    groups: u32,
}

impl<'a> CountingProbes<'a> {
    pub fn new(runtime: &'a Runtime<'a>, groups: u32) -> Self {
        let code = runtime.code;
        let array = code.new_type(Op::TypeArray, &[code.uint(), code.number(groups)]);
        let counts = code.new_variable(StorageClass::Private, array, None);
        Self { runtime, request_function: code.new_id(), access_function: code.new_id(), counts, groups }
    }

    /// Writes the code that prepares a thread's counts and events, and returns its first context: a hash of its subgroup's number
    /// in the dispatch.
    pub fn start_thread(&self, lanes: u32) -> u32 {
        let Runtime { code, registers, program, .. } = self.runtime;
        self.for_each_group(|group| code.store(self.count_of(group), code.number(0)));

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
        let Runtime { code, program, values, .. } = self.runtime;
        // A pointer to narrow numbers may be cast only in a module that can compute with them. Making one sees to that.
        if let Some((_, pointee)) = program.pointee(pointer) {
            values.make(pointee, code.number(0));
        }
        let halves = code.emit_value(Op::Bitcast, code.vector_type(code.uint(), 2), &[pointer]);
        let element = code.component(halves, 1);
        EventDetails { address: code.component(halves, 0), element, ..EventDetails::blank(code) }
    }

    /// Writes the code that counts one execution of a group.
    pub fn count(&self, group: u32) {
        let code = self.runtime.code;
        code.add_to(self.count_of(code.number(group)), code.number(1));
    }

    /// Writes a call that, if the request is in the sample, takes room in the log for all of a group's events and logs the
    /// first. `context` is the register that holds the request's context. Returns the value that [`Self::log_access`] needs.
    pub fn log_request(&self, group: u32, context: u32) -> u32 {
        let code = self.runtime.code;
        code.emit_value(
            Op::FunctionCall,
            code.uint(),
            &[self.request_function, code.number(group), code.load(context)],
        )
    }

    /// Writes a call that logs an access, if the request is in the sample. `events_before` is the literal number of the
    /// group's earlier events.
    pub fn log_access(&self, first_slot: u32, events_before: u32, site: u32, details: EventDetails) {
        let code = self.runtime.code;
        let EventDetails { address, element, .. } = details;
        let call = [
            self.access_function,
            first_slot,
            code.number(events_before),
            code.number(site),
            address,
            element,
        ];
        code.emit_value(Op::FunctionCall, code.uint(), &call);
    }

    /// Writes the functions that those calls go to.
    pub fn write_functions(&self) {
        let runtime = self.runtime;
        let code = runtime.code;
        self.write_function(self.request_function, |[group, context]| {
            let chance = code.load(runtime.site_word(group, offset_of!(GroupTally, chance)));
            let ticket = code.arithmetic(Op::ShiftRightLogical, context, code.number(1));
            let log = || self.start_events(group, context);
            let skip = || code.number(NOT_LOGGED);
            let [(slot, logged), (no_slot, skipped)] = code.if_else(code.is_below(ticket, chance), log, skip);
            code.emit_value(Op::Phi, code.uint(), &[slot, logged, no_slot, skipped])
        });
        self.write_function(self.access_function, |[first_slot, events_before, site, address, element]| {
            code.if_then(code.not(code.equals(first_slot, NOT_LOGGED)), || {
                let details = EventDetails { address, element, ..EventDetails::blank(code) };
                runtime.store_event(code.add(first_slot, events_before), site, details);
            });
            first_slot
        });
    }

    /// Writes the code that takes room in the log for one execution of a group, and stores the first event. Returns that
    /// event's slot, or [`NOT_LOGGED`] if the log is full.
    fn start_events(&self, group: u32, context: u32) -> u32 {
        let runtime = self.runtime;
        let Runtime { code, registers, .. } = runtime;
        let events = code.load(runtime.site_word(group, offset_of!(GroupTally, events)));
        let logged = runtime.header_word(offset_of!(ControlHeader, totals.logged));
        let index = runtime.atomic(Op::AtomicIAdd, logged, Some(events));

        let capacity = code.load(registers.log_capacity);
        let lacks_room = code.is_below(code.subtract(capacity, index), events);
        let fits = code.and(code.is_below(index, capacity), code.not(lacks_room));
        // The host reads no log that has overflowed, so the first event may then go to the start.
        let slot = code.add(code.load(registers.log_start), code.select(fits, index, code.number(0)));
        runtime.store_event(slot, group, EventDetails { value: context, ..EventDetails::blank(code) });
        code.select(fits, slot, code.number(NOT_LOGGED))
    }

    /// Writes the code that adds a thread's counts to those of the dispatch.
    pub fn report_counts(&self) {
        let runtime = self.runtime;
        let code = runtime.code;
        self.for_each_group(|group| {
            let count = code.load(self.count_of(group));
            code.if_then(code.is_nonzero(count), || {
                let low = runtime.site_word(group, offset_of!(GroupTally, executions_low));
                let before = runtime.atomic(Op::AtomicIAdd, low, Some(count));
                // 64-bit atomics are an optional feature, so the thread that makes the low word wrap adds the carry.
                code.if_then(code.is_below(code.add(before, count), before), || {
                    let high = runtime.site_word(group, offset_of!(GroupTally, executions_high));
                    runtime.atomic(Op::AtomicIAdd, high, Some(code.number(1)));
                });
            });
        });
    }

    fn for_each_group(&self, body: impl FnOnce(u32)) {
        let code = self.runtime.code;
        code.for_range(code.number(0), code.number(self.groups), code.number(1), body);
    }

    /// A pointer to the thread's count of the group whose index is the value `group`.
    fn count_of(&self, group: u32) -> u32 {
        let code = self.runtime.code;
        code.access_chain(StorageClass::Private, code.uint(), &[self.counts, group])
    }

    /// Writes a function from `N` words to a word. `body` is given the ids of the parameters, and returns that of the result.
    fn write_function<const N: usize>(&self, id: u32, body: impl FnOnce([u32; N]) -> u32) {
        let code = self.runtime.code;
        let signature = code.declare_type(Op::TypeFunction, &vec![code.uint(); N + 1]);
        code.emit(Op::Function, &[code.uint(), id, FunctionControl::NONE.bits(), signature]);
        let parameters = std::array::from_fn(|_| code.emit_value(Op::FunctionParameter, code.uint(), &[]));
        code.start_block(code.new_id());
        let result = body(parameters);
        code.emit(Op::ReturnValue, &[result]);
        code.emit(Op::FunctionEnd, &[]);
    }
}
