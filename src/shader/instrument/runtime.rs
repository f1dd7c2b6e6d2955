//! The state that instrumented code adds to a thread, and the code that keeps it: settings, the log and faults.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;

use spirv::{BuiltIn, Decoration, MemoryModel, MemorySemantics, Op, Scope, StorageClass};

use super::InstrumentOptions;
use super::program::{Instruction, SpirvProgram};
use super::record::{ControlHeader, Event, Fault, REGIONS_AT, Region, faults_at};
use super::site::{AccessTarget, MemoryKind, Site, SiteRole, UncheckedPart};
use super::values::ValueBuilder;
use super::writer::CodeWriter;
use crate::plan::Place;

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
pub enum HeldFaultKind {
    StrayWrite,
    StrayRead,
    Unwritten,
    Leftover,
}

/// What a [`Fault`] says beyond its thread, as ids.
#[derive(Clone, Copy)]
pub struct FaultDetails {
    pub link: u32,
    pub index: u32,
    pub limit: u32,
}

/// The registers of one held fault.
#[derive(Clone, Copy)]
pub struct HeldFault {
    /// One more than the site, or 0.
    pub site: u32,
    pub details: FaultDetails,
}

/// Each thread's copies of the settings, and its own counts.
pub struct ThreadState {
    pub workgroup: u32,
    pub thread: u32,
    pub fill: u32,
    pub poison: u32,
    pub iterations: u32,
    pub most_iterations: u32,
    pub poison_reads: u32,
    pub texels_read: u32,
    pub first_suspect: u32,
    pub suspects: u32,
    /// The workgroup's place in the sample.
    pub place: u32,
    pub is_sampled: u32,
    pub log_start: u32,
    pub log_capacity: u32,
    /// The plain accesses to workgroup memory that it may still log, and the other events.
    pub plain_budget: u32,
    pub budget: u32,
    pub dropped: u32,
}

pub struct Runtime<'a> {
    pub program: &'a SpirvProgram<'a>,
    pub options: &'a InstrumentOptions,
    pub code: &'a CodeWriter,
    pub values: ValueBuilder<'a>,
    pub registers: ThreadState,
    pub sites: RefCell<Vec<Site>>,
    pub gaps: RefCell<Vec<UncheckedPart>>,
    /// The function that a thread calls as it ends.
    pub finish: u32,
    control: u32,
    log: Option<u32>,
    pub holders: [Cell<Option<HeldFault>>; 4],
    /// The built-in inputs that have been added, with their variables.
    pub built_ins: RefCell<Vec<(BuiltIn, u32)>>,
}

impl<'a> Runtime<'a> {
    pub fn new(program: &'a SpirvProgram<'a>, options: &'a InstrumentOptions, code: &'a CodeWriter) -> Self {
        let quad = code.vector(code.uint(), 4);
        let fault = code.structure(&[
            (code.uint(), offset_of!(Fault, threads)),
            (code.uint(), offset_of!(Fault, earliest)),
            (quad, offset_of!(Fault, workgroup)),
        ]);
        let control = [
            (code.array(code.uint(), Some(size_of::<ControlHeader>() as u32 / 4), 4), 0),
            (code.array(quad, Some(options.regions.max(1)), size_of::<Region>()), REGIONS_AT),
            (code.array(fault, None, size_of::<Fault>()), faults_at(options.regions)),
        ];
        let log = || buffer(code, options.log_binding(), &[(code.array(quad, None, size_of::<Event>()), 0)]);
        let register = || code.register();
        Self {
            program,
            options,
            code,
            values: ValueBuilder { program, code },
            registers: ThreadState {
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
    pub fn site(&self, place: u32, role: SiteRole, target: &AccessTarget) -> u32 {
        let mut sites = self.sites.borrow_mut();
        sites.push(Site { place: self.place(place), role, target: target.clone() });
        sites.len() as u32 - 1
    }

    /// Notes an instruction whose accesses are not checked.
    pub fn gap(&self, instruction: &Instruction, how: &str) {
        let gap = UncheckedPart { place: self.place(instruction.place), what: instruction.name() + how };
        let mut gaps = self.gaps.borrow_mut();
        if !gaps.contains(&gap) {
            gaps.push(gap);
        }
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
    pub fn header(&self, offset: usize) -> u32 {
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
        self.code
            .select(self.is_suspect(site), self.code.load(self.registers.fill), self.code.number(0))
    }

    /// Holds a fault if `condition` is true and the thread holds none of this kind.
    pub fn hold(&self, kind: HeldFaultKind, condition: u32, site: u32, details: FaultDetails) {
        let code = self.code;
        let cell = &self.holders[kind as usize];
        let holder = cell.get().unwrap_or_else(|| HeldFault {
            site: code.register(),
            details: FaultDetails { link: code.register(), index: code.register(), limit: code.register() },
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
    pub fn report(&self, site: u32, details: FaultDetails) {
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
    pub fn log(&self, place: u32, role: SiteRole, target: &AccessTarget, entry: EventDetails) -> u32 {
        let site = self.site(place, role, target);
        let Some(log) = self.log else { return site };
        let Self { code, registers, .. } = self;
        let is_plain =
            matches!((role, target.memory), (SiteRole::Read | SiteRole::Write, MemoryKind::Workgroup(_)));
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
                self.atomic(Op::AtomicIAdd, self.header(offset_of!(ControlHeader, totals.logged)), Some(one));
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
            code.store(registers.dropped, code.add(code.load(registers.dropped), one));
        });
        site
    }
}

/// What an [`Event`] says beyond its site and thread, as ids.
#[derive(Clone, Copy)]
pub struct EventDetails {
    pub address: u32,
    pub value: u32,
    pub element: u32,
}

impl EventDetails {
    pub fn blank(code: &CodeWriter) -> Self {
        let zero = code.number(0);
        Self { address: zero, value: zero, element: zero }
    }
}

/// Declares a storage buffer in set 0.
pub fn buffer(code: &CodeWriter, binding: u32, members: &[(u32, usize)]) -> u32 {
    let block = code.structure(members);
    code.decorate(block, Decoration::Block, &[]);
    let variable = code.variable(BUFFER, block, None);
    code.decorate(variable, Decoration::DescriptorSet, &[0]);
    code.decorate(variable, Decoration::Binding, &[binding]);
    variable
}
