//! What a thread does before the shader's own code, and after it.

use std::cell::Cell;
use std::mem::offset_of;

use spirv::{BuiltIn, Op};

use super::record::ControlHeader;
use super::runtime::{FaultDetails, HeldFault, Runtime};
use crate::plan::Stage;

impl Runtime<'_> {
    /// Reads the settings, and finds out which thread this is.
    pub fn start(&self) {
        let Self { code, registers, .. } = self;
        let copies = [
            (registers.fill, offset_of!(ControlHeader, settings.fill)),
            (registers.first_suspect, offset_of!(ControlHeader, settings.first_suspect)),
            (registers.suspects, offset_of!(ControlHeader, settings.suspects)),
            (registers.poison, offset_of!(ControlHeader, settings.poison)),
            (registers.most_iterations, offset_of!(ControlHeader, settings.most_iterations)),
            (registers.log_start, offset_of!(ControlHeader, settings.log_start)),
            (registers.log_capacity, offset_of!(ControlHeader, settings.log_capacity)),
        ];
        for (register, offset) in copies {
            code.store(register, code.load(self.header(offset)));
        }
        match self.program.module.reflection.stage {
            Stage::Compute => self.start_in_workgroup(),
            Stage::Fragment => {
                let float = code.ty(Op::TypeFloat, &[32]);
                let [x, y, ..] = self.built_in::<4>(BuiltIn::FragCoord, float);
                for (register, bits) in [(registers.thread, x), (registers.workgroup, y)] {
                    let coordinate = code.value(Op::Bitcast, float, &[bits]);
                    code.store(register, code.value(Op::ConvertFToU, code.uint(), &[coordinate]));
                }
            }
            _ => code.store(registers.workgroup, self.built_in::<1>(BuiltIn::VertexIndex, code.uint())[0]),
        }
    }

    fn start_in_workgroup(&self) {
        let Self { code, registers, .. } = self;
        let [thread] = self.built_in(BuiltIn::LocalInvocationIndex, code.uint());
        let [x, y, z] = self.built_in(BuiltIn::WorkgroupId, code.uint());
        let size: [u32; 3] = self.built_in(BuiltIn::NumWorkgroups, code.uint());
        let workgroup = code.add(x, code.multiply(size[0], code.add(y, code.multiply(size[1], z))));
        code.store(registers.thread, thread);
        code.store(registers.workgroup, workgroup);

        // This is the inverse of `Sample::workgroup`. The first part of the sample that has the workgroup counts.
        let setting = |offset| code.load(self.header(offset));
        let all = code.multiply(size[0], code.multiply(size[1], size[2]));
        let middle = setting(offset_of!(ControlHeader, settings.sample.middle));
        let start = setting(offset_of!(ControlHeader, settings.sample.start));
        let half = code.word(Op::ShiftRightLogical, all, code.number(1));
        let parts = [
            (code.subtract(workgroup, start), setting(offset_of!(ControlHeader, settings.sample.count))),
            (
                code.subtract(code.subtract(all, code.number(1)), workgroup),
                setting(offset_of!(ControlHeader, settings.sample.last)),
            ),
            (code.subtract(workgroup, half), middle),
            (
                code.subtract(workgroup, size[0]),
                code.select(code.is_set(middle), code.number(1), code.number(0)),
            ),
        ];
        let mut is_sampled = code.truth(false);
        let mut place = code.number(0);
        for (within, length) in parts {
            let is_here = code.is_below(within, length);
            place = code.select(is_sampled, place, code.add(place, code.select(is_here, within, length)));
            is_sampled = code.or(is_sampled, is_here);
        }
        let budget =
            code.select(is_sampled, setting(offset_of!(ControlHeader, settings.budget)), code.number(0));
        code.store(registers.place, place);
        code.store(registers.is_sampled, code.select(is_sampled, code.number(1), code.number(0)));
        code.store(registers.budget, budget);
        code.store(registers.plain_budget, budget);
        code.when(code.and(is_sampled, code.is(thread, 0)), || {
            self.atomic(
                Op::AtomicIAdd,
                self.header(offset_of!(ControlHeader, totals.sampled)),
                Some(code.number(1)),
            );
            for (axis, count) in size.into_iter().enumerate() {
                code.store(self.header(offset_of!(ControlHeader, totals.size) + 4 * axis), count);
            }
        });
    }

    /// Reports what the thread holds, and adds its counts to the totals.
    pub fn end(&self) {
        let Self { code, registers, .. } = self;
        for HeldFault { site, details } in self.holders.iter().filter_map(Cell::get) {
            let site = code.load(site);
            code.when(code.is_set(site), || {
                let details = FaultDetails {
                    link: code.load(details.link),
                    index: code.load(details.index),
                    limit: code.load(details.limit),
                };
                self.report(code.subtract(site, code.number(1)), details);
            });
        }
        let dropped = code.load(registers.dropped);
        code.when(code.is_set(code.multiply(dropped, code.load(registers.is_sampled))), || {
            self.atomic(
                Op::AtomicIAdd,
                self.header(offset_of!(ControlHeader, totals.dropped)),
                Some(dropped),
            );
        });
        let sums = [
            (registers.poison_reads, offset_of!(ControlHeader, totals.poison_reads)),
            (registers.texels_read, offset_of!(ControlHeader, totals.texels_read)),
        ];
        for (register, total) in sums {
            let own = code.load(register);
            code.when(code.is_set(own), || _ = self.atomic(Op::AtomicIAdd, self.header(total), Some(own)));
        }
        // A stale read costs only an atomic that was not needed.
        let most = self.header(offset_of!(ControlHeader, totals.iterations));
        let iterations = code.load(registers.iterations);
        code.when(code.is_below(code.load(most), iterations), || {
            self.atomic(Op::AtomicUMax, most, Some(iterations));
        });
    }
}
