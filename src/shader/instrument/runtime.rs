//! The state that instrumented code adds to a thread, and the code that keeps it: settings, the log and faults.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;

use spirv::{BuiltIn, Capability, Decoration, MemoryModel, MemorySemantics, Op, Scope, StorageClass};

use super::Options;
use super::program::{Instruction, Program};
use super::record::{Event, Fault, Header, REGIONS_AT, Region, faults_at};
use super::site::{Gap, Memory, Role, Site, Target};
use super::values::Values;
use super::writer::Writer;
use crate::plan::{Place, Stage};

const BUFFER: StorageClass = StorageClass::StorageBuffer;

/// The members of a control block, and those of a fault.
const HEADER: u32 = 0;
const REGIONS: u32 = 1;
const FAULTS: u32 = 2;
const THREADS: u32 = 0;
const EARLIEST: u32 = 1;
const DETAILS: u32 = 2;

/// A thread holds its first fault of each of these kinds until it ends. That keeps the code at each access short.
#[derive(Clone, Copy)]
pub enum Held {
    StrayWrite,
    StrayRead,
    Unwritten,
    Leftover,
}

/// What a [`Fault`] says beyond its thread, as ids.
#[derive(Clone, Copy)]
pub struct Details {
    pub link: u32,
    pub index: u32,
    pub limit: u32,
}

/// The registers of one held fault.
#[derive(Clone, Copy)]
struct Holder {
    /// One more than the site, or 0.
    site: u32,
    details: Details,
}

/// Each thread's copies of the settings, and its own counts.
pub struct Registers {
    pub workgroup: u32,
    pub thread: u32,
    pub fill: u32,
    pub poison: u32,
    pub iterations: u32,
    pub most_iterations: u32,
    pub poison_reads: u32,
    pub texels_read: u32,
    first_suspect: u32,
    suspects: u32,
    /// The workgroup's place in the sample.
    place: u32,
    is_sampled: u32,
    log_start: u32,
    log_capacity: u32,
    /// The plain accesses to workgroup memory that it may still log, and the other events.
    plain_budget: u32,
    budget: u32,
    dropped: u32,
}

pub struct Runtime<'a> {
    pub program: &'a Program<'a>,
    pub options: &'a Options,
    pub code: &'a Writer,
    pub values: Values<'a>,
    pub registers: Registers,
    pub sites: RefCell<Vec<Site>>,
    pub gaps: RefCell<Vec<Gap>>,
    /// The function that a thread calls as it ends.
    pub finish: u32,
    control: u32,
    log: Option<u32>,
    holders: [Cell<Option<Holder>>; 4],
    built_ins: RefCell<Vec<(BuiltIn, u32)>>,
}

impl<'a> Runtime<'a> {
    pub fn new(program: &'a Program<'a>, options: &'a Options, code: &'a Writer) -> Self {
        let quad = code.vector(code.uint(), 4);
        let fault = code.structure(&[
            (code.uint(), offset_of!(Fault, threads)),
            (code.uint(), offset_of!(Fault, earliest)),
            (quad, offset_of!(Fault, workgroup)),
        ]);
        let control = [
            (code.array(code.uint(), Some(size_of::<Header>() as u32 / 4), 4), 0),
            (code.array(quad, Some(options.regions.max(1)), size_of::<Region>()), REGIONS_AT),
            (code.array(fault, None, size_of::<Fault>()), faults_at(options.regions)),
        ];
        let log = || buffer(code, options.log_binding(), &[(code.array(quad, None, size_of::<Event>()), 0)]);
        let register = || code.register();
        Self {
            program,
            options,
            code,
            values: Values { program, code },
            registers: Registers {
                workgroup: register(),
                thread: register(),
                fill: register(),
                poison: register(),
                iterations: register(),
                most_iterations: register(),
                poison_reads: register(),
                texels_read: register(),
                first_suspect: register(),
                suspects: register(),
                place: register(),
                is_sampled: register(),
                log_start: register(),
                log_capacity: register(),
                plain_budget: register(),
                budget: register(),
                dropped: register(),
            },
            sites: RefCell::default(),
            gaps: RefCell::default(),
            finish: code.id(),
            control: buffer(code, options.binding, &control),
            log: program.is_compute().then(log),
            holders: Default::default(),
            built_ins: RefCell::default(),
        }
    }

    fn place(&self, number: u32) -> Place {
        let module = self.program.module;
        let known = module.trace.as_ref().and_then(|trace| trace.place(number)).cloned();
        known.unwrap_or_else(|| Place { file: Some(module.kernel.to_string()), ..Place::default() })
    }

    /// Adds a site at a place of the module's trace, and returns its number.
    pub fn site(&self, place: u32, role: Role, target: &Target) -> u32 {
        let mut sites = self.sites.borrow_mut();
        sites.push(Site { place: self.place(place), role, target: target.clone() });
        sites.len() as u32 - 1
    }

    /// Notes an instruction whose accesses are not checked.
    pub fn gap(&self, instruction: &Instruction, how: &str) {
        let gap = Gap { place: self.place(instruction.place), what: instruction.name() + how };
        let mut gaps = self.gaps.borrow_mut();
        if !gaps.contains(&gap) {
            gaps.push(gap);
        }
    }

    /// The words of a built-in input, from the module's own variable if it has one.
    pub fn built_in<const N: usize>(&self, which: BuiltIn, component: u32) -> [u32; N] {
        let code = self.code;
        let is_it = |id| self.program.declarations.decoration(id, Decoration::BuiltIn) == Some(which as u32);
        let is_listed = |id| self.program.interface().contains(&id);
        let own = self
            .program
            .globals
            .iter()
            .find(|one| one.op == Op::Variable && is_it(one.id) && is_listed(one.id));
        if let Some((own, (_, ty))) = own.and_then(|own| Some((own.id, self.program.pointee(own.id)?))) {
            let scalars = self.values.scalars(code.value(Op::Load, ty, &[own]), ty);
            return std::array::from_fn(|index| scalars.word(index).unwrap_or(code.number(0)));
        }
        let shaped = |component| if N == 1 { component } else { code.vector(component, N as u32) };
        let added = self.built_ins.borrow().iter().find(|(known, _)| *known == which).map(|(_, id)| *id);
        let variable = added.unwrap_or_else(|| {
            let variable = code.variable(StorageClass::Input, shaped(component), None);
            code.decorate(variable, Decoration::BuiltIn, &[which as u32]);
            self.built_ins.borrow_mut().push((which, variable));
            variable
        });
        let mut loaded = code.value(Op::Load, shaped(component), &[variable]);
        if component != code.uint() {
            loaded = code.value(Op::Bitcast, shaped(code.uint()), &[loaded]);
        }
        std::array::from_fn(|index| if N == 1 { loaded } else { code.component(loaded, index as u32) })
    }

    /// A relaxed atomic that every thread of the dispatch takes part in.
    pub fn atomic(&self, op: Op, pointer: u32, value: Option<u32>) -> u32 {
        let is_vulkan =
            |one: &Instruction| one.op == Op::MemoryModel && one.operand(1) == MemoryModel::Vulkan as u32;
        // Vulkan's own memory model has the device's scope only as a feature.
        let scope =
            if self.program.preamble.iter().any(is_vulkan) { Scope::QueueFamily } else { Scope::Device };
        let mut operands = vec![pointer, self.code.number(scope as u32), self.code.number(0)];
        operands.extend(value);
        self.code.value(op, self.code.uint(), &operands)
    }

    pub fn workgroup_barrier(&self, memory: MemorySemantics) {
        let scope = self.code.number(Scope::Workgroup as u32);
        let semantics = self.code.number((memory | MemorySemantics::ACQUIRE_RELEASE).bits());
        self.code.emit(Op::ControlBarrier, &[scope, scope, semantics]);
    }

    /// A pointer to the word at this byte of the header.
    fn header(&self, offset: usize) -> u32 {
        let code = self.code;
        code.part(BUFFER, code.uint(), &[self.control, code.number(HEADER), code.number(offset as u32 / 4)])
    }

    /// The words of a [`Region`].
    pub fn region(&self, index: u32) -> u32 {
        let code = self.code;
        let quad = code.vector(code.uint(), 4);
        code.value(Op::Load, quad, &[code.part(BUFFER, quad, &[self.control, code.number(REGIONS), index])])
    }

    /// Whether a site is among this run's suspects.
    pub fn is_suspect(&self, site: u32) -> u32 {
        let code = self.code;
        let place = code.subtract(code.number(site), code.load(self.registers.first_suspect));
        code.is_below(place, code.load(self.registers.suspects))
    }

    /// What a suspect gives in this run.
    pub fn fill_of(&self, site: u32) -> u32 {
        self.code.select(self.is_suspect(site), self.code.load(self.registers.fill), self.code.number(0))
    }

    /// Holds a fault if `condition` is true and the thread holds none of this kind.
    pub fn hold(&self, kind: Held, condition: u32, site: u32, details: Details) {
        let code = self.code;
        let cell = &self.holders[kind as usize];
        let holder = cell.get().unwrap_or_else(|| Holder {
            site: code.register(),
            details: Details { link: code.register(), index: code.register(), limit: code.register() },
        });
        cell.set(Some(holder));
        let is_first = code.and(condition, code.is(code.load(holder.site), 0));
        let changes = [
            (holder.site, code.number(site + 1)),
            (holder.details.link, details.link),
            (holder.details.index, details.index),
            (holder.details.limit, details.limit),
        ];
        for (register, value) in changes {
            code.store(register, code.select(is_first, value, code.load(register)));
        }
    }

    /// Adds this thread to the fault of a site, which is given as an id.
    pub fn report(&self, site: u32, details: Details) {
        let code = self.code;
        let member =
            |ty, index| code.part(BUFFER, ty, &[self.control, code.number(FAULTS), site, code.number(index)]);
        let workgroup = code.load(self.registers.workgroup);
        let thread = code.load(self.registers.thread);
        let threads = if self.program.is_compute() { self.program.threads() } else { 1 << 16 };
        let number = code.add(code.multiply(workgroup, code.number(threads)), thread);
        let key = code.value(Op::Not, code.uint(), &[number]);
        self.atomic(Op::AtomicIAdd, member(code.uint(), THREADS), Some(code.number(1)));
        let earliest = self.atomic(Op::AtomicUMax, member(code.uint(), EARLIEST), Some(key));
        code.when(code.is_below(earliest, key), || {
            let words =
                code.words([workgroup, code.halves(thread, details.link), details.index, details.limit]);
            code.store(member(code.vector(code.uint(), 4), DETAILS), words);
        });
    }

    /// Logs an event, if the workgroup is in the sample and the thread has the budget for it.
    pub fn log(&self, place: u32, role: Role, target: &Target, entry: Entry) -> u32 {
        let site = self.site(place, role, target);
        let Some(log) = self.log else { return site };
        let Self { code, registers, .. } = self;
        let is_plain = matches!((role, target.memory), (Role::Read | Role::Write, Memory::Workgroup(_)));
        // Without its barriers and atomics, a thread's later accesses would look like races.
        let mut has_budget = code.is_set(code.load(registers.budget));
        if is_plain {
            has_budget = code.and(has_budget, code.is_set(code.load(registers.plain_budget)));
        }
        let one = code.number(1);
        let write = || {
            let own = if is_plain { registers.plain_budget } else { registers.budget };
            code.store(own, code.subtract(code.load(own), one));
            let index =
                self.atomic(Op::AtomicIAdd, self.header(offset_of!(Header, totals.logged)), Some(one));
            let capacity = code.load(registers.log_capacity);
            let fits = code.is_below(index, capacity);
            code.store(registers.budget, code.select(fits, code.load(registers.budget), code.number(0)));
            let at = code.add(code.load(registers.log_start), code.select(fits, index, capacity));
            let event = code.words([
                code.add(code.number(site << Event::THREAD_BITS), code.load(registers.thread)),
                entry.address,
                entry.value,
                code.halves(code.load(registers.place), entry.element),
            ]);
            code.store(code.part(BUFFER, code.vector(code.uint(), 4), &[log, code.number(0), at]), event);
        };
        code.either(has_budget, write, || {
            code.store(registers.dropped, code.add(code.load(registers.dropped), one))
        });
        site
    }

    /// Reads the settings, and finds out which thread this is.
    pub fn start(&self) {
        let Self { code, registers, .. } = self;
        let copies = [
            (registers.fill, offset_of!(Header, settings.fill)),
            (registers.first_suspect, offset_of!(Header, settings.first_suspect)),
            (registers.suspects, offset_of!(Header, settings.suspects)),
            (registers.poison, offset_of!(Header, settings.poison)),
            (registers.most_iterations, offset_of!(Header, settings.most_iterations)),
            (registers.log_start, offset_of!(Header, settings.log_start)),
            (registers.log_capacity, offset_of!(Header, settings.log_capacity)),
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
        let middle = setting(offset_of!(Header, settings.sample.middle));
        let start = setting(offset_of!(Header, settings.sample.start));
        let half = code.word(Op::ShiftRightLogical, all, code.number(1));
        let parts = [
            (code.subtract(workgroup, start), setting(offset_of!(Header, settings.sample.count))),
            (
                code.subtract(code.subtract(all, code.number(1)), workgroup),
                setting(offset_of!(Header, settings.sample.last)),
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
        let budget = code.select(is_sampled, setting(offset_of!(Header, settings.budget)), code.number(0));
        code.store(registers.place, place);
        code.store(registers.is_sampled, code.select(is_sampled, code.number(1), code.number(0)));
        code.store(registers.budget, budget);
        code.store(registers.plain_budget, budget);
        code.when(code.and(is_sampled, code.is(thread, 0)), || {
            self.atomic(
                Op::AtomicIAdd,
                self.header(offset_of!(Header, totals.sampled)),
                Some(code.number(1)),
            );
            for (axis, count) in size.into_iter().enumerate() {
                code.store(self.header(offset_of!(Header, totals.size) + 4 * axis), count);
            }
        });
    }

    /// Reports what the thread holds, and adds its counts to the totals.
    pub fn end(&self) {
        let Self { code, registers, .. } = self;
        for Holder { site, details } in self.holders.iter().filter_map(Cell::get) {
            let site = code.load(site);
            code.when(code.is_set(site), || {
                let details = Details {
                    link: code.load(details.link),
                    index: code.load(details.index),
                    limit: code.load(details.limit),
                };
                self.report(code.subtract(site, code.number(1)), details);
            });
        }
        let dropped = code.load(registers.dropped);
        code.when(code.is_set(code.multiply(dropped, code.load(registers.is_sampled))), || {
            self.atomic(Op::AtomicIAdd, self.header(offset_of!(Header, totals.dropped)), Some(dropped));
        });
        let sums = [
            (registers.poison_reads, offset_of!(Header, totals.poison_reads)),
            (registers.texels_read, offset_of!(Header, totals.texels_read)),
        ];
        for (register, total) in sums {
            let own = code.load(register);
            code.when(code.is_set(own), || _ = self.atomic(Op::AtomicIAdd, self.header(total), Some(own)));
        }
        // A stale read costs only an atomic that was not needed.
        let most = self.header(offset_of!(Header, totals.iterations));
        let iterations = code.load(registers.iterations);
        code.when(code.is_below(code.load(most), iterations), || {
            self.atomic(Op::AtomicUMax, most, Some(iterations));
        });
    }

    /// The number of this thread's subgroup.
    pub fn subgroup(&self) -> u32 {
        if !self.program.is_compute() || self.program.module.reflection.version < (1, 3) {
            return self.code.number(0);
        }
        self.code.require(Capability::GroupNonUniform);
        self.built_in::<1>(BuiltIn::SubgroupId, self.code.uint())[0]
    }
}

/// What an [`Event`] says beyond its site and thread, as ids.
#[derive(Clone, Copy)]
pub struct Entry {
    pub address: u32,
    pub value: u32,
    pub element: u32,
}

impl Entry {
    pub fn blank(code: &Writer) -> Self {
        let zero = code.number(0);
        Self { address: zero, value: zero, element: zero }
    }
}

/// Declares a storage buffer in set 0.
pub fn buffer(code: &Writer, binding: u32, members: &[(u32, usize)]) -> u32 {
    let block = code.structure(members);
    code.decorate(block, Decoration::Block, &[]);
    let variable = code.variable(BUFFER, block, None);
    code.decorate(variable, Decoration::DescriptorSet, &[0]);
    code.decorate(variable, Decoration::Binding, &[binding]);
    variable
}
