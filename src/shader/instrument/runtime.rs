//! The state that instrumenting adds to a shader, and the code that uses it: the control block, the log, and
//! each thread's registers. The other parts of the instrumenter log events and report faults through the
//! [`Runtime`].

use std::cell::{Cell, RefCell};
use std::mem::offset_of;

use spirv::{BuiltIn, Decoration, MemoryModel, MemorySemantics, Op, Scope, StorageClass};

use super::InstrumentOptions;
use super::program::{Instruction, SpirvProgram};
use super::record::{ControlHeader, Event, Fault, REGIONS_OFFSET, Region, faults_offset};
use super::site::{AccessTarget, MemoryKind, Site, SiteRole, UncheckedPart};
use super::values::ValueBuilder;
use super::writer::CodeWriter;
use crate::plan::Place;

const BUFFER: StorageClass = StorageClass::StorageBuffer;

// The members of the shader's struct for a control block.
const HEADER_MEMBER: u32 = 0;
const REGIONS_MEMBER: u32 = 1;
const FAULTS_MEMBER: u32 = 2;

/// The shader's struct for a `Fault` has this many single words, and then the last four as one vector.
const SITE_WORDS: u32 = 4;

/// The kinds of fault that a thread *holds*: it keeps its first fault of each kind in registers, and reports
/// them as it ends. That keeps the code at each access short.
#[derive(Clone, Copy)]
pub enum HeldFaultKind {
    StrayWrite,
    StrayRead,
    Unwritten,
    Leftover,
}

/// The ids of the values for the fields of a [`Fault`] that have the same names.
#[derive(Clone, Copy)]
pub struct FaultDetails {
    pub step: u32,
    pub index: u32,
    pub limit: u32,
}

/// The registers of one held fault.
#[derive(Clone, Copy)]
pub struct HeldFault {
    /// Holds one more than the site's number, or 0 while the thread has had no such fault.
    pub site: u32,
    pub details: FaultDetails,
}

/// The registers of a thread: its copies of the [settings](super::record::ControlSettings), and its own
/// counts. Each field is the id of a variable.
pub struct ThreadState {
    /// The workgroup's number. In a draw, this and `thread` hold what they do in a [`Fault`].
    pub workgroup: u32,
    pub thread: u32,
    pub fill: u32,
    pub poison: u32,
    /// The loop iterations that the thread has made.
    pub iterations: u32,
    pub max_iterations: u32,
    pub poison_reads: u32,
    pub texels_read: u32,
    pub first_suspect: u32,
    pub suspects: u32,
    /// The workgroup's index in the sample.
    pub sample_index: u32,
    /// 1 if the workgroup is in the sample, and else 0.
    pub is_sampled: u32,
    pub log_start: u32,
    pub log_capacity: u32,
    /// How many plain accesses to workgroup memory the thread may still log.
    pub plain_budget: u32,
    /// How many other events the thread may still log.
    pub budget: u32,
    /// How many events the thread did not log, for lack of budget.
    pub dropped: u32,
}

/// What the instrumenter has added to one module so far, and the writer of the code that uses it.
pub struct Runtime<'a> {
    pub program: &'a SpirvProgram<'a>,
    pub options: &'a InstrumentOptions,
    pub code: &'a CodeWriter,
    pub values: ValueBuilder<'a>,
    pub registers: ThreadState,
    /// The sites so far, by their numbers.
    pub sites: RefCell<Vec<Site>>,
    /// The instructions that could not be followed.
    pub unchecked: RefCell<Vec<UncheckedPart>>,
    /// The function that a thread calls as it ends.
    pub finish_function: u32,
    /// The variable of the control block.
    control: u32,
    /// The variable of the log. Only a compute shader has one.
    log: Option<u32>,
    /// The registers for each [`HeldFaultKind`], which are declared on their first use.
    pub held_faults: [Cell<Option<HeldFault>>; 4],
    /// The built-in inputs that have been added, with their variables.
    pub built_ins: RefCell<Vec<(BuiltIn, u32)>>,
}

impl<'a> Runtime<'a> {
    /// Declares the control block, the log and the registers.
    pub fn new(program: &'a SpirvProgram<'a>, options: &'a InstrumentOptions, code: &'a CodeWriter) -> Self {
        let quad = code.vector_type(code.uint(), 4);
        let mut members: Vec<(u32, usize)> =
            (0..SITE_WORDS as usize).map(|word| (code.uint(), 4 * word)).collect();
        members.push((quad, offset_of!(Fault, workgroup)));
        let fault = code.struct_type(&members);
        let control = [
            (code.array_type(code.uint(), Some(size_of::<ControlHeader>() as u32 / 4), 4), 0),
            (code.array_type(quad, Some(options.regions.max(1)), size_of::<Region>()), REGIONS_OFFSET),
            (code.array_type(fault, None, size_of::<Fault>()), faults_offset(options.regions)),
        ];
        let declare_log = || {
            let events = code.array_type(quad, None, size_of::<Event>());
            declare_buffer(code, options.log_binding(), &[(events, 0)])
        };
        let register = || code.new_register();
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
                max_iterations: register(),
                poison_reads: register(),
                texels_read: register(),
                first_suspect: register(),
                suspects: register(),
                sample_index: register(),
                is_sampled: register(),
                log_start: register(),
                log_capacity: register(),
                plain_budget: register(),
                budget: register(),
                dropped: register(),
            },
            sites: RefCell::default(),
            unchecked: RefCell::default(),
            finish_function: code.new_id(),
            control: declare_buffer(code, options.binding, &control),
            log: program.is_compute().then(declare_log),
            held_faults: [const { Cell::new(None) }; 4],
            built_ins: RefCell::default(),
        }
    }

    /// The place in the source that has this number in the module's line table, or else only the module's
    /// file.
    pub fn place(&self, number: u32) -> Place {
        let module = self.program.module;
        let known = module.line_table.as_ref().and_then(|trace| trace.place(number)).cloned();
        known.unwrap_or_else(|| Place { file: Some(module.kernel.to_string()), ..Place::default() })
    }

    /// Adds a site at a place of the module's line table, and returns the site's number.
    pub fn add_site(&self, place: u32, role: SiteRole, target: &AccessTarget) -> u32 {
        let mut sites = self.sites.borrow_mut();
        sites.push(Site { place: self.place(place), role, target: target.clone() });
        sites.len() as u32 - 1
    }

    /// Lists an instruction whose accesses are not checked. `how` follows its name in the message.
    pub fn leave_unchecked(&self, instruction: &Instruction, how: &str) {
        let part = UncheckedPart { place: self.place(instruction.place), what: instruction.name() + how };
        let mut unchecked = self.unchecked.borrow_mut();
        if !unchecked.contains(&part) {
            unchecked.push(part);
        }
    }

    /// Writes a relaxed atomic on a word that every thread of the dispatch may use. Returns the word's old
    /// value.
    pub fn atomic(&self, op: Op, pointer: u32, value: Option<u32>) -> u32 {
        let is_vulkan = |instruction: &Instruction| {
            instruction.op == Op::MemoryModel && instruction.operand(1) == MemoryModel::Vulkan as u32
        };
        // Vulkan's own memory model has the device's scope only as a feature.
        let scope =
            if self.program.preamble.iter().any(is_vulkan) { Scope::QueueFamily } else { Scope::Device };
        let mut operands = vec![pointer, self.code.number(scope as u32), self.code.number(0)];
        if let Some(value) = value {
            operands.push(value);
        }
        self.code.emit_value(op, self.code.uint(), &operands)
    }

    /// Writes a control barrier for the workgroup that orders this memory.
    pub fn workgroup_barrier(&self, memory: MemorySemantics) {
        let scope = self.code.number(Scope::Workgroup as u32);
        let semantics = self.code.number((memory | MemorySemantics::ACQUIRE_RELEASE).bits());
        self.code.emit(Op::ControlBarrier, &[scope, scope, semantics]);
    }

    /// A pointer to the word at this literal byte offset of the [`ControlHeader`].
    pub fn header_word(&self, offset: usize) -> u32 {
        let code = self.code;
        let chain = [self.control, code.number(HEADER_MEMBER), code.number(offset as u32 / 4)];
        code.access_chain(BUFFER, code.uint(), &chain)
    }

    /// A pointer to one of the first four words of a site's [`Fault`], at a literal byte offset. `site` is the id of the
    /// site's number.
    pub fn site_word(&self, site: u32, offset: usize) -> u32 {
        self.site_member(site, self.code.uint(), offset as u32 / 4)
    }

    fn site_member(&self, site: u32, ty: u32, member: u32) -> u32 {
        let code = self.code;
        code.access_chain(BUFFER, ty, &[self.control, code.number(FAULTS_MEMBER), site, code.number(member)])
    }

    /// Loads the four words of the [`Region`] whose index is the value `index`.
    pub fn region(&self, index: u32) -> u32 {
        let code = self.code;
        let quad = code.vector_type(code.uint(), 4);
        let pointer = code.access_chain(BUFFER, quad, &[self.control, code.number(REGIONS_MEMBER), index]);
        code.emit_value(Op::Load, quad, &[pointer])
    }

    /// Whether the site with this literal number is among this run's suspects.
    pub fn is_suspect(&self, site: u32) -> u32 {
        let code = self.code;
        let from_first = code.subtract(code.number(site), code.load(self.registers.first_suspect));
        code.is_below(from_first, code.load(self.registers.suspects))
    }

    /// The word that a site gives for an undefined value: the run's fill if it is a suspect, and else zero.
    pub fn fill_of(&self, site: u32) -> u32 {
        let code = self.code;
        let is_suspect = self.is_suspect(site);
        code.select(is_suspect, code.load(self.registers.fill), code.number(0))
    }

    /// Makes the thread hold a fault at a site, if `condition` is true and the thread holds no fault of this
    /// kind yet.
    pub fn hold_fault(&self, kind: HeldFaultKind, condition: u32, site: u32, details: FaultDetails) {
        let code = self.code;
        let cell = &self.held_faults[kind as usize];
        let held = cell.get().unwrap_or_else(|| HeldFault {
            site: code.new_register(),
            details: FaultDetails {
                step: code.new_register(),
                index: code.new_register(),
                limit: code.new_register(),
            },
        });
        cell.set(Some(held));

        let is_first = code.and(condition, code.equals(code.load(held.site), 0));
        let changes = [
            (held.site, code.number(site + 1)),
            (held.details.step, details.step),
            (held.details.index, details.index),
            (held.details.limit, details.limit),
        ];
        for (register, value) in changes {
            code.store_if(is_first, register, value);
        }
    }

    /// Counts this thread in the [`Fault`] of a site, and stores the details if it is the earliest thread so
    /// far. `site` is the id of the site's number.
    pub fn report_fault(&self, site: u32, details: FaultDetails) {
        let code = self.code;
        let workgroup = code.load(self.registers.workgroup);
        let thread = code.load(self.registers.thread);
        // In a draw, `workgroup` and `thread` are a fragment's y and x, and x has 16 bits.
        let row_length = if self.program.is_compute() { self.program.threads() } else { 1 << 16 };
        let number = code.add(code.multiply(workgroup, code.number(row_length)), thread);
        let complement = code.emit_value(Op::Not, code.uint(), &[number]);

        self.atomic(Op::AtomicIAdd, self.site_word(site, offset_of!(Fault, threads)), Some(code.number(1)));
        let earliest =
            self.atomic(Op::AtomicUMax, self.site_word(site, offset_of!(Fault, earliest)), Some(complement));
        code.if_then(code.is_below(earliest, complement), || {
            let thread_and_step = code.pack_halves(thread, details.step);
            let words = code.word_vector([workgroup, thread_and_step, details.index, details.limit]);
            code.store(self.site_member(site, code.vector_type(code.uint(), 4), SITE_WORDS), words);
        });
    }

    /// Adds a site, and writes the code that logs an event there if the thread has the budget for it. A thread
    /// outside the sample has no budget. Returns the site's number.
    pub fn log(&self, place: u32, role: SiteRole, target: &AccessTarget, details: EventDetails) -> u32 {
        let site = self.add_site(place, role, target);
        if self.log.is_none() {
            return site;
        }
        let Self { code, registers, .. } = self;
        let is_plain = matches!(role, SiteRole::Read | SiteRole::Write)
            && matches!(target.memory, MemoryKind::Workgroup(_));

        // A plain access needs both budgets, since without its barriers and atomics, a thread's later accesses would
        // look like races.
        let mut has_budget = code.is_nonzero(code.load(registers.budget));
        if is_plain {
            has_budget = code.and(has_budget, code.is_nonzero(code.load(registers.plain_budget)));
        }
        let one = code.number(1);
        let spend_and_append = || {
            let budget = if is_plain { registers.plain_budget } else { registers.budget };
            code.store(budget, code.subtract(code.load(budget), one));
            self.append_event(site, details);
        };
        code.if_else(has_budget, spend_and_append, || code.add_to(registers.dropped, one));
        site
    }

    /// Writes the code that stores an event in the next free slot of this pass's part of the log.
    fn append_event(&self, site: u32, details: EventDetails) {
        let Self { code, registers, .. } = self;
        let counter = self.header_word(offset_of!(ControlHeader, totals.logged));
        let index = self.atomic(Op::AtomicIAdd, counter, Some(code.number(1)));

        // Once the part is full, the event goes to the spare slot after it, and the thread stops logging.
        let capacity = code.load(registers.log_capacity);
        let fits = code.is_below(index, capacity);
        code.store(registers.budget, code.select(fits, code.load(registers.budget), code.number(0)));
        let slot = code.add(code.load(registers.log_start), code.select(fits, index, capacity));
        self.store_event(slot, code.number(site), details);
    }

    /// Writes the code that stores an event in a slot of the log. `slot` and `site` are the ids of numbers.
    pub fn store_event(&self, slot: u32, site: u32, details: EventDetails) {
        let Some(log) = self.log else { return };
        let Self { code, registers, .. } = self;
        let shifted_site = code.multiply(site, code.number(1 << Event::THREAD_BITS));
        let site_and_thread = code.add(shifted_site, code.load(registers.thread));
        let workgroup_and_element = code.pack_halves(code.load(registers.sample_index), details.element);
        let event =
            code.word_vector([site_and_thread, details.address, details.value, workgroup_and_element]);
        let pointer =
            code.access_chain(BUFFER, code.vector_type(code.uint(), 4), &[log, code.number(0), slot]);
        code.store(pointer, event);
    }
}

/// The ids of the values for the fields of an [`Event`] that have the same names.
#[derive(Clone, Copy)]
pub struct EventDetails {
    pub address: u32,
    pub value: u32,
    pub element: u32,
}

impl EventDetails {
    /// Details that are all zero.
    pub fn blank(code: &CodeWriter) -> Self {
        let zero = code.number(0);
        Self { address: zero, value: zero, element: zero }
    }
}

/// Declares a storage buffer in set 0, from each member's type and offset, and returns its variable.
pub fn declare_buffer(code: &CodeWriter, binding: u32, members: &[(u32, usize)]) -> u32 {
    let block = code.struct_type(members);
    code.decorate(block, Decoration::Block, &[]);
    let variable = code.new_variable(BUFFER, block, None);
    code.decorate(variable, Decoration::DescriptorSet, &[0]);
    code.decorate(variable, Decoration::Binding, &[binding]);
    variable
}
