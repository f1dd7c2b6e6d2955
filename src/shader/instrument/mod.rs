//! Instruments a SPIR-V module: rewrites it so that it reports its own hazards, on any driver.
//!
//! In every workgroup, the new module checks the bounds of each access and skips any that is outside, does
//! not wait at a barrier that only some threads reach, and starts its variables with a *fill*, a word that
//! the host chooses. In a sample of workgroups it also logs accesses and barriers.
//!
//! `program` parses the module, `functions` rewrites each function with the help of `accesses`, `barriers`
//! and `unwritten`, and `assemble` puts the result together. The added code is written with `writer`, and
//! keeps its state in `runtime`. [`record`] has the formats that the shader and the host share.
//! `measure::hazards` runs the module, and `trace` reads what it reports.
//!
//! With [`InstrumentOptions::counting`], the new module checks nothing and counts its work instead: see `counting`.
//!
//! Throughout, a `u32` that stands for a type, a value or a label of the shader is its SPIR-V id.

mod accesses;
mod assemble;
mod barriers;
mod bounds;
mod built_ins;
mod chain;
mod counting;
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

use self::accesses::Accesses;
use self::barriers::BarrierChecks;
pub use self::counting::{BlockGroup, CountingOptions, Operations};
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
use crate::plan::reflection::{Descriptor, DescriptorAccess, DescriptorKind};
use crate::plan::{Module, Placement};

/// What to watch in a module, and where the added buffers go. Each `[u32; 2]` is a set and a binding in the
/// module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct InstrumentOptions {
    /// The buffers and images whose accesses are logged. Accesses to workgroup memory and through pointers
    /// always are.
    pub logged: BTreeSet<[u32; 2]>,
    /// The buffers and images whose reads are tested for poison. Reads through pointers always are.
    pub poisoned: BTreeSet<[u32; 2]>,
    /// How many buffers pointers may reach.
    pub regions: u32,
    /// The control block's binding in set 0. It is the first of [`Self::BINDINGS`] that must be free there.
    pub binding: u32,
    /// Whether the tallies of the votes before branches fit in workgroup memory. Otherwise they go in a
    /// buffer.
    pub has_spare_workgroup_memory: bool,
    /// Whether a subgroup's threads run in step anyway, so that subgroup barriers need only be logged. They
    /// do on lavapipe, which takes such a barrier for a workgroup barrier and would thereby upset the votes.
    pub subgroups_run_in_step: bool,
    /// With `Some`, the module counts its work instead of looking for hazards.
    pub counting: Option<CountingOptions>,
}

impl InstrumentOptions {
    /// The bindings that instrumenting may add: the control block, the log and the votes.
    pub const BINDINGS: u32 = 3;

    pub fn log_binding(&self) -> u32 {
        self.binding + 1
    }

    pub fn votes_binding(&self) -> u32 {
        self.binding + 2
    }

    /// Whether accesses to this memory are logged.
    fn logs(&self, memory: MemoryKind) -> bool {
        match memory {
            MemoryKind::Private => false,
            MemoryKind::Workgroup(_) | MemoryKind::Pointer => true,
            MemoryKind::Buffer(slot) | MemoryKind::Image(slot) => self.logged.contains(&slot),
        }
    }

    /// Whether reads from this memory are tested for poison.
    fn is_poisoned(&self, memory: MemoryKind) -> bool {
        match memory {
            MemoryKind::Private | MemoryKind::Workgroup(_) => false,
            MemoryKind::Pointer => true,
            MemoryKind::Buffer(slot) | MemoryKind::Image(slot) => self.poisoned.contains(&slot),
        }
    }
}

/// What the host needs to run an instrumented module, and to read what it reports.
pub struct Instrumented {
    /// The module's sites, by their numbers.
    pub sites: Vec<Site>,
    /// The instructions that could not be followed.
    pub unchecked: Vec<UncheckedPart>,
    /// Whether the module needs a buffer for its votes.
    pub votes_in_buffer: bool,
    /// What the blocks of a module that counts its work do.
    pub blocks: Vec<BlockGroup>,
}

/// The name by which an added buffer is bound. No shader's own binding can have such a name.
pub fn slot_name(binding: u32) -> String {
    format!("(hazards {binding})")
}

/// Instruments a compute, vertex or fragment module. Its sites have source lines if the module has a line
/// table.
pub fn instrument(module: &Module, options: &InstrumentOptions) -> Result<(Module, Instrumented)> {
    let program = SpirvProgram::new(module)?;
    let code = CodeWriter::new(&program);
    let runtime = Runtime::new(&program, options, &code);
    let main = code.new_id();
    let mut blocks = Vec::new();
    let mut votes_in_buffer = false;
    let words = if let Some(counting) = options.counting {
        blocks = counting::write(&runtime, counting, main);
        assemble::module_words(&program, &code, main, |_| false)
    } else {
        let flows: HashMap<u32, ControlFlow> = program
            .reachable_functions()
            .map(|(id, function)| (id, ControlFlow::new(&program, function)))
            .collect();
        let unwritten = UnwrittenTracker::new(&runtime, &flows);
        let has_votes =
            write_hazard_checks(Accesses { runtime: &runtime, unwritten: &unwritten }, &flows, main);
        votes_in_buffer = has_votes && !options.has_spare_workgroup_memory;
        assemble::module_words(&program, &code, main, |id| unwritten.replaces(id))
    };

    let sites = runtime.sites.take();
    // An event has one word for its site and its thread together.
    if sites.len() >= 1 << (32 - Event::THREAD_BITS) || program.threads() > 1 << Event::THREAD_BITS {
        return Err(malformed());
    }

    // A module that looks for hazards checks its own bounds.
    let relies_on_robustness = module.relies_on_robustness && options.counting.is_some();
    let mut module = Module { words, line_table: None, relies_on_robustness, ..module.clone() };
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
    Ok((module, Instrumented { sites, unchecked: runtime.unchecked.take(), votes_in_buffer, blocks }))
}

/// Writes every function with its checks for hazards, and the function `main` of the new entry point. Returns whether
/// the workgroup votes before any branch.
fn write_hazard_checks(accesses: Accesses, flows: &HashMap<u32, ControlFlow>, main: u32) -> bool {
    let Accesses { runtime, unwritten } = accesses;
    let Runtime { program, code, .. } = runtime;
    let waiting_functions = barriers::waiting_functions(program);
    let mut branches = HashMap::new();
    for (id, function) in program.reachable_functions() {
        let voted = functions::find_voted_branches(runtime, function, &flows[&id], &waiting_functions);
        branches.insert(id, voted);
    }
    let all_branches = || branches.values().flatten();
    let mut barrier_checks = None;
    if all_branches().next().is_some() {
        let has_likely_reconvergence =
            all_branches().any(|branch| branch.divergence.likely_reconvergence.is_some());
        barrier_checks = Some(BarrierChecks::new(runtime, has_likely_reconvergence));
    }

    for (id, function) in &program.functions {
        match flows.get(id) {
            Some(flow) => {
                Rewriter::new(accesses, barrier_checks.as_ref(), function, flow, &branches[id]).write();
            }
            // The entry point never calls this function.
            None => functions::copy(code, function),
        }
    }

    // The new entry point sets the thread up, calls the old one, and then reports.
    assemble::write_procedure(code, main, || {
        runtime.start_thread();
        unwritten.start_thread();
        if let Some(barrier_checks) = &barrier_checks {
            barrier_checks.start();
        }
        for callee in [program.main(), runtime.finish_function] {
            code.call(callee);
        }
    });
    assemble::write_procedure(code, runtime.finish_function, || runtime.finish_thread());
    barrier_checks.is_some()
}

/// Adds a storage buffer in set 0 to a module's reflection, so that a pass can bind it by name.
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
        uses: DescriptorAccess::default(),
    });
    descriptors.sort_by_key(|descriptor| (descriptor.set, descriptor.binding));
}
