//! Rewrites a module so that it can be watched from inside, on any driver.
//!
//! In every workgroup, the new module checks the bounds of each access and skips one that is outside, does not wait at
//! a barrier that only some threads reach, and starts its variables with a fill that the host chooses. In a sample of
//! workgroups it also logs accesses and barriers. [`record`] has the formats, and `trace` reads them.

mod accesses;
mod assemble;
mod barriers;
mod bounds;
mod built_ins;
mod chain;
mod flow;
mod functions;
mod program;
pub mod record;
mod runtime;
mod site;
mod thread;
mod unwritten;
mod values;
mod writer;

use std::collections::{BTreeSet, HashMap};

use spirv::Op;

use self::accesses::Accesses;
use self::barriers::BarrierChecks;
use self::flow::ControlFlow;
use self::functions::Rewriter;
use self::program::{SpirvProgram, malformed};
use self::record::Event;
use self::runtime::Runtime;
pub use self::site::{
    AccessTarget, Atomic, Fence, MemoryClass, MemoryKind, MemoryScope, PathStep, Site, SiteRole,
    UncheckedPart,
};
use self::unwritten::UnwrittenTracker;
use self::writer::CodeWriter;
use crate::Result;
use crate::plan::reflection::{Descriptor, DescriptorKind};
use crate::plan::{Module, Placement};

/// Sets and bindings are those of the module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct InstrumentOptions {
    /// The buffers and images whose accesses are logged. Those to workgroup memory and through pointers always are.
    pub logged: BTreeSet<[u32; 2]>,
    /// The buffers and images in which reads look out for poison. Reads through pointers always do.
    pub poisoned: BTreeSet<[u32; 2]>,
    /// How many buffers pointers may reach.
    pub regions: u32,
    /// The first of [`Self::BINDINGS`] free bindings in set 0, which is the control block's.
    pub binding: u32,
    /// Whether the votes can be held in workgroup memory.
    pub has_spare_workgroup_memory: bool,
    /// Whether a subgroup's threads run in step anyway, so that its barriers need only be logged. lavapipe's do, and it
    /// takes such a barrier for one of the workgroup, which would upset the votes.
    pub subgroups_run_in_step: bool,
}

impl InstrumentOptions {
    pub const BINDINGS: u32 = 3;

    pub fn log_binding(&self) -> u32 {
        self.binding + 1
    }

    pub fn votes_binding(&self) -> u32 {
        self.binding + 2
    }

    fn logs(&self, memory: MemoryKind) -> bool {
        match memory {
            MemoryKind::Private => false,
            MemoryKind::Workgroup(_) | MemoryKind::Pointer => true,
            MemoryKind::Buffer(slot) | MemoryKind::Image(slot) => self.logged.contains(&slot),
        }
    }

    fn is_poisoned(&self, memory: MemoryKind) -> bool {
        memory == MemoryKind::Pointer
            || matches!(memory, MemoryKind::Buffer(slot) | MemoryKind::Image(slot) if self.poisoned.contains(&slot))
    }
}

/// What it takes to run an instrumented module, and to read what it writes.
pub struct Instrumented {
    pub sites: Vec<Site>,
    pub gaps: Vec<UncheckedPart>,
    /// Whether it needs a buffer for its votes.
    pub votes_in_buffer: bool,
}

/// The name by which an added buffer is bound. No shader can have it.
pub fn slot_name(binding: u32) -> String {
    format!("(hazards {binding})")
}

/// A compute, vertex or fragment module. Its sites have places if it has a trace.
pub fn instrument(module: &Module, options: &InstrumentOptions) -> Result<(Module, Instrumented)> {
    let program = SpirvProgram::new(module)?;
    let code = CodeWriter::new(&program);
    let runtime = Runtime::new(&program, options, &code);
    let flows: HashMap<u32, ControlFlow> = program
        .reachable_functions()
        .map(|(id, function)| (id, ControlFlow::new(&program, function)))
        .collect();
    let unwritten = UnwrittenTracker::new(&runtime, &flows);
    let waiting = barriers::waiting_functions(&program);
    let mut partings = HashMap::new();
    for (id, function) in program.reachable_functions() {
        partings.insert(id, functions::partings(&runtime, function, &flows[&id], &waiting));
    }
    let all_partings = || partings.values().flatten();
    let has_roll_calls = all_partings().any(|(.., parting)| parting.likely_meeting.is_some());
    let votes = all_partings().next().map(|_| BarrierChecks::new(&runtime, has_roll_calls));

    let accesses = Accesses { runtime: &runtime, unwritten: &unwritten };
    for (id, function) in &program.functions {
        match flows.get(id) {
            Some(flow) => Rewriter::new(accesses, votes.as_ref(), function, flow, &partings[id]).write(),
            None => functions::copy(&code, function),
        }
    }
    let main = code.id();
    assemble::procedure(&code, main, || {
        runtime.start();
        unwritten.start_thread();
        if let Some(votes) = &votes {
            votes.start();
        }
        for callee in [program.main(), runtime.finish] {
            code.value(Op::FunctionCall, code.ty(Op::TypeVoid, &[]), &[callee]);
        }
    });
    assemble::procedure(&code, runtime.finish, || runtime.end());

    let sites = runtime.sites.take();
    if sites.len() >= 1 << (32 - Event::THREAD_BITS) || program.threads() > 1 << Event::THREAD_BITS {
        return Err(malformed());
    }
    let votes_in_buffer = votes.is_some() && !options.has_spare_workgroup_memory;
    let words = assemble::words(&program, &code, main, |id| unwritten.replaces(id));
    let mut module = Module { words, trace: None, relies_on_robustness: false, ..module.clone() };
    module
        .reflection
        .capabilities
        .extend(assemble::new_capabilities(&program, &code));
    add_buffer(&mut module, options.binding);
    if program.is_compute() {
        add_buffer(&mut module, options.log_binding());
    }
    if votes_in_buffer {
        add_buffer(&mut module, options.votes_binding());
    }
    Ok((module, Instrumented { sites, gaps: runtime.gaps.take(), votes_in_buffer }))
}

/// Tells a module's reflection of a storage buffer in set 0.
fn add_buffer(module: &mut Module, binding: u32) {
    let name = Some(slot_name(binding));
    module.placements.push(Placement {
        name: name.clone(),
        declared: [u32::MAX; 2],
        actual: Some([0, binding]),
    });
    let descriptors = &mut module.reflection.descriptors;
    descriptors.push(Descriptor {
        name,
        aliases: Vec::new(),
        set: 0,
        binding,
        kind: DescriptorKind::StorageBuffer,
        count: Some(1),
        used: true,
        writable: true,
        block: None,
        image: None,
        attachment: None,
        id: 0,
        uses: Default::default(),
    });
    descriptors.sort_by_key(|descriptor| (descriptor.set, descriptor.binding));
}
