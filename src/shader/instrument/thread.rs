//! The code that a thread runs before the shader's own entry point, and after it.

use std::cell::Cell;
use std::mem::offset_of;

use spirv::{BuiltIn, Op};

use super::record::ControlHeader;
use super::runtime::{FaultDetails, HeldFault, Runtime};
use crate::plan::Stage;

impl Runtime<'_> {
    /// Writes the code that copies the settings to registers, and finds out which thread this is.
    pub fn start_thread(&self) {
        let Self { code, registers, .. } = self;
        let copies = [
            (registers.fill, offset_of!(ControlHeader, settings.fill)),
            (registers.first_suspect, offset_of!(ControlHeader, settings.first_suspect)),
            (registers.suspects, offset_of!(ControlHeader, settings.suspects)),
            (registers.poison, offset_of!(ControlHeader, settings.poison)),
            (registers.max_iterations, offset_of!(ControlHeader, settings.max_iterations)),
            (registers.log_start, offset_of!(ControlHeader, settings.log_start)),
            (registers.log_capacity, offset_of!(ControlHeader, settings.log_capacity)),
        ];
        for (register, offset) in copies {
            code.store(register, self.load_setting(offset));
        }

        match self.program.module.reflection.stage {
            Stage::Compute => self.start_in_workgroup(),
            Stage::Fragment => {
                let float = code.declare_type(Op::TypeFloat, &[32]);
                let [x, y, ..] = self.built_in::<4>(BuiltIn::FragCoord, float);
                for (register, bits) in [(registers.thread, x), (registers.workgroup, y)] {
                    let coordinate = code.emit_value(Op::Bitcast, float, &[bits]);
                    code.store(register, code.emit_value(Op::ConvertFToU, code.uint(), &[coordinate]));
                }
            }
            _ => {
                let [vertex] = self.built_in(BuiltIn::VertexIndex, code.uint());
                code.store(registers.workgroup, vertex);
            }
        }
    }

    /// Sets up a thread of a dispatch: its numbers, and its budget if its workgroup is in the sample.
    fn start_in_workgroup(&self) {
        let Self { code, registers, .. } = self;
        let [thread] = self.built_in(BuiltIn::LocalInvocationIndex, code.uint());
        let [x, y, z] = self.built_in(BuiltIn::WorkgroupId, code.uint());
        let size: [u32; 3] = self.built_in(BuiltIn::NumWorkgroups, code.uint());
        let row = code.add(y, code.multiply(size[1], z));
        let workgroup = code.add(x, code.multiply(size[0], row));
        code.store(registers.thread, thread);
        code.store(registers.workgroup, workgroup);

        let (is_sampled, sample_index) = self.find_in_sample(workgroup, size);
        let full_budget = self.load_setting(offset_of!(ControlHeader, settings.budget));
        let budget = code.select(is_sampled, full_budget, code.number(0));
        code.store(registers.sample_index, sample_index);
        code.store(registers.is_sampled, code.bool_to_word(is_sampled));
        code.store(registers.budget, budget);
        code.store(registers.plain_budget, budget);

        // The first thread of each sampled workgroup counts it, and reports the size of the dispatch.
        code.if_then(code.and(is_sampled, code.equals(thread, 0)), || {
            let sampled = self.header_word(offset_of!(ControlHeader, totals.sampled));
            self.atomic(Op::AtomicIAdd, sampled, Some(code.number(1)));
            for (axis, count) in size.into_iter().enumerate() {
                code.store(self.header_word(offset_of!(ControlHeader, totals.size) + 4 * axis), count);
            }
        });
    }

    /// Loads the word at this byte offset of the control block's header.
    fn load_setting(&self, offset: usize) -> u32 {
        self.code.load(self.header_word(offset))
    }

    /// Whether a workgroup of a dispatch of this size is in the sample, and its index there. This is the inverse of
    /// [`WorkgroupSample::workgroup`](super::record::WorkgroupSample::workgroup).
    fn find_in_sample(&self, workgroup: u32, size: [u32; 3]) -> (u32, u32) {
        let code = self.code;
        let all = code.multiply(size[0], code.multiply(size[1], size[2]));
        let middle_length = self.load_setting(offset_of!(ControlHeader, settings.sample.middle));
        let start = self.load_setting(offset_of!(ControlHeader, settings.sample.start));
        let half = code.arithmetic(Op::ShiftRightLogical, all, code.number(1));

        // For each part of the sample: the workgroup's offset in it, which wraps if it lies before, and its length.
        let from_start = code.subtract(workgroup, start);
        let range_length = self.load_setting(offset_of!(ControlHeader, settings.sample.count));
        let from_end = code.subtract(code.subtract(all, code.number(1)), workgroup);
        let end_length = self.load_setting(offset_of!(ControlHeader, settings.sample.last));
        let from_middle = code.subtract(workgroup, half);
        let from_second_row = code.subtract(workgroup, size[0]);
        let second_row_length = code.bool_to_word(code.is_nonzero(middle_length));
        let parts = [
            (from_start, range_length),
            (from_end, end_length),
            (from_middle, middle_length),
            (from_second_row, second_row_length),
        ];

        // The first part that has the workgroup counts, and each part before that one adds its length.
        let mut is_sampled = code.bool_constant(false);
        let mut sample_index = code.number(0);
        for (offset, length) in parts {
            let is_in_part = code.is_below(offset, length);
            let advanced = code.add(sample_index, code.select(is_in_part, offset, length));
            sample_index = code.select(is_sampled, sample_index, advanced);
            is_sampled = code.or(is_sampled, is_in_part);
        }
        (is_sampled, sample_index)
    }

    /// Writes the code that reports the faults which the thread holds, and adds its counts to the totals.
    pub fn finish_thread(&self) {
        let Self { code, registers, .. } = self;
        for HeldFault { site, details } in self.held_faults.iter().filter_map(Cell::get) {
            let site = code.load(site);
            code.if_then(code.is_nonzero(site), || {
                let details = FaultDetails {
                    step: code.load(details.step),
                    index: code.load(details.index),
                    limit: code.load(details.limit),
                };
                self.report_fault(code.subtract(site, code.number(1)), details);
            });
        }

        // A thread outside the sample drops all its events, and those do not count.
        let dropped = code.load(registers.dropped);
        let dropped_in_sample = code.multiply(dropped, code.load(registers.is_sampled));
        code.if_then(code.is_nonzero(dropped_in_sample), || {
            let total = self.header_word(offset_of!(ControlHeader, totals.dropped));
            self.atomic(Op::AtomicIAdd, total, Some(dropped));
        });

        let sums = [
            (registers.poison_reads, offset_of!(ControlHeader, totals.poison_reads)),
            (registers.texels_read, offset_of!(ControlHeader, totals.texels_read)),
        ];
        for (register, total) in sums {
            let count = code.load(register);
            code.if_then(code.is_nonzero(count), || {
                self.atomic(Op::AtomicIAdd, self.header_word(total), Some(count));
            });
        }

        // The maximum is read first, to spare most threads the atomic. A stale read costs only an atomic that
        // was not needed.
        let maximum = self.header_word(offset_of!(ControlHeader, totals.iterations));
        let iterations = code.load(registers.iterations);
        code.if_then(code.is_below(code.load(maximum), iterations), || {
            self.atomic(Op::AtomicUMax, maximum, Some(iterations));
        });
    }
}
