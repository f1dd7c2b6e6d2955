//! Variables that may be read before they are written. Each starts with the run's fill, and reads look out for it.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use spirv::{MemorySemantics, Op, StorageClass};

use super::chain::{self, AccessChain};
use super::flow::ControlFlow;
use super::program::{Function, Instruction, SpirvProgram};
use super::runtime::{FaultDetails, HeldFaultKind, Runtime};
use super::site::{AccessTarget, SiteRole};

pub struct UnwrittenTracker<'a> {
    runtime: &'a Runtime<'a>,
    /// The site of each such variable.
    variables: IndexMap<u32, u32>,
    /// The parameters that may point to one.
    parameters: HashSet<u32>,
    /// What an optimiser has made of such variables: undefined values, each with its site and its only function.
    undefined: IndexMap<u32, (u32, u32)>,
}

impl<'a> UnwrittenTracker<'a> {
    pub fn new(runtime: &'a Runtime<'a>, flows: &HashMap<u32, ControlFlow>) -> Self {
        let mut unwritten = Self {
            runtime,
            variables: IndexMap::new(),
            parameters: HashSet::new(),
            undefined: IndexMap::new(),
        };
        let mut read_first = IndexMap::new();
        for (id, function) in runtime.program.reachable_functions() {
            read_first.extend(used_before_a_store(runtime.program, function, &flows[&id]));
        }
        unwritten.find_variables(&read_first);
        unwritten.find_parameters(&read_first);
        unwritten.find_undefined();
        unwritten
    }

    fn find_variables(&mut self, read_first: &IndexMap<u32, u32>) {
        let Runtime { program, values, .. } = self.runtime;
        let mut by_memory = HashMap::new();
        for (&id, &place) in read_first {
            let is_bare = program
                .definition(id)
                .is_some_and(|one| one.op == Op::Variable && one.operands.len() == 1);
            let Some((class, ty)) = program.pointee(id).filter(|_| is_bare) else { continue };
            let is_own =
                matches!(class, StorageClass::Function | StorageClass::Private | StorageClass::Workgroup);
            let Some(chain) =
                (is_own && values.has_bits(ty)).then(|| AccessChain::new(program, id)).flatten()
            else {
                continue;
            };
            // Blocks that lie over one another are one suspect.
            let key = if let super::MemoryKind::Workgroup(key) = chain.target.memory { key } else { id };
            let site = by_memory
                .entry(key)
                .or_insert_with(|| self.runtime.site(place, SiteRole::Variable, &chain.target));
            self.variables.insert(id, *site);
        }
    }

    fn find_parameters(&mut self, read_first: &IndexMap<u32, u32>) {
        let program = self.runtime.program;
        let instructions = program.reachable_functions().flat_map(|(_, function)| function.instructions());
        let mut bindings = Vec::new();
        for call in instructions.filter(|one| one.op == Op::FunctionCall) {
            let parameters = program.functions[&call.operand(0)].head.iter().skip(1);
            let arguments = call.operands.iter().skip(1).map(|&argument| chain::unwind(program, argument).0);
            bindings.extend(parameters.map(|parameter| parameter.id).zip(arguments));
        }
        bindings.retain(|(parameter, _)| read_first.contains_key(parameter));
        while let Some(place) = bindings.iter().position(|&(_, argument)| self.may_be_unwritten(argument)) {
            self.parameters.insert(bindings.swap_remove(place).0);
        }
    }

    fn may_be_unwritten(&self, root: u32) -> bool {
        self.variables.contains_key(&root) || self.parameters.contains(&root)
    }

    fn find_undefined(&mut self) {
        let Runtime { program, values, .. } = self.runtime;
        let own = program.reachable_functions().flat_map(|(_, function)| function.instructions());
        let undefined = program
            .globals
            .iter()
            .chain(own)
            .filter(|one| one.op == Op::Undef && values.has_bits(one.ty));
        for value in undefined {
            let uses = |instruction: &&Instruction| instruction.operands.contains(&value.id);
            let users = program
                .functions
                .iter()
                .filter_map(|(id, one)| Some((*id, one.instructions().find(uses)?)));
            // Its definition moves into the function, so nothing else may use it.
            if let [(function, first)] = users.collect::<Vec<_>>()[..]
                && program.reachable.contains(&function)
                && !program.globals.iter().any(|global| uses(&global))
            {
                let site = self.runtime.site(first.place, SiteRole::Variable, &AccessTarget::default());
                self.undefined.insert(value.id, (site, function));
            }
        }
    }

    /// Whether [`Self::start_function`] defines this id.
    pub fn replaces(&self, id: u32) -> bool {
        self.undefined.contains_key(&id)
    }

    /// Fills the variables of a storage class that pass a test, and says whether there were any.
    fn fill(&self, class: StorageClass, is_wanted: impl Fn(u32) -> bool) -> bool {
        let Runtime { code, program, values, registers, .. } = self.runtime;
        let mut has_filled = false;
        for (&id, &site) in self.variables.iter().filter(|(id, _)| is_wanted(**id)) {
            let Some((_, ty)) = program.pointee(id).filter(|(its, _)| *its == class) else { continue };
            let thread = (class == StorageClass::Workgroup).then(|| code.load(registers.thread));
            values.fill(id, class, ty, self.runtime.fill_of(site), thread);
            has_filled = true;
        }
        has_filled
    }

    pub fn start_thread(&self) {
        self.fill(StorageClass::Private, |_| true);
        if self.fill(StorageClass::Workgroup, |_| true) {
            self.runtime.workgroup_barrier(MemorySemantics::WORKGROUP_MEMORY);
        }
    }

    pub fn start_function(&self, id: u32, function: &Function) {
        let Runtime { code, program, values, .. } = self.runtime;
        let own = &function.blocks[0].instructions;
        self.fill(StorageClass::Function, |variable| own.iter().any(|one| one.id == variable));
        for (&value, &(site, _)) in self.undefined.iter().filter(|(_, (_, its))| *its == id) {
            let ty = program.type_of(value);
            code.emit(Op::CopyObject, &[ty, value, values.make(ty, self.runtime.fill_of(site))]);
        }
    }

    /// The fill that memory reached from this root may hold.
    fn fill_at(&self, root: u32) -> Option<u32> {
        match self.variables.get(&root) {
            Some(&site) => Some(self.runtime.fill_of(site)),
            None => self
                .parameters
                .contains(&root)
                .then(|| self.runtime.code.load(self.runtime.registers.fill)),
        }
    }

    /// Looks for the fill in what a load or an atomic has read. `offset` gives its place in its variable.
    pub fn watch_read(&self, read: &Instruction, chain: &AccessChain, offset: impl FnOnce() -> u32) {
        let Runtime { code, values, .. } = self.runtime;
        let Some(fill) = self.fill_at(chain.root) else { return };
        let scalars = values.scalars(read.id, read.ty);
        let is_seen = if scalars.has_more { code.truth(true) } else { values.has_pattern(&scalars, fill) };
        let role = SiteRole::Unwritten { is_sure: scalars.are_wide() };
        self.hold(self.runtime.site(read.place, role, &chain.target), fill, is_seen, offset());
    }

    /// An instruction that cannot be followed may have read anything of its pointer's variable.
    pub fn watch_unknown_read(&self, instruction: &Instruction, pointer: u32) {
        let (root, _) = chain::unwind(self.runtime.program, pointer);
        if let Some((fill, chain)) = self.fill_at(root).zip(AccessChain::new(self.runtime.program, root)) {
            let site =
                self.runtime
                    .site(instruction.place, SiteRole::Unwritten { is_sure: false }, &chain.target);
            self.hold(site, fill, self.runtime.code.truth(true), self.runtime.code.number(0));
        }
    }

    /// Notes that an instruction has run which may have used an undefined value. Optimisers make harmless ones too.
    pub fn watch_undefined(&self, instruction: &Instruction) {
        let Runtime { code, values, .. } = self.runtime;
        for (value_site, _) in instruction.inputs().iter().filter_map(|input| self.undefined.get(input)) {
            let fill = self.runtime.fill_of(*value_site);
            let mut is_seen = code.truth(true);
            if instruction.op == Op::Phi {
                let scalars = values.scalars(instruction.id, instruction.ty);
                is_seen = if scalars.has_more { is_seen } else { values.has_pattern(&scalars, fill) };
            }
            let site = self.runtime.site(
                instruction.place,
                SiteRole::Unwritten { is_sure: false },
                &AccessTarget::default(),
            );
            self.hold(site, fill, is_seen, code.number(0));
        }
    }

    fn hold(&self, site: u32, fill: u32, is_seen: u32, offset: u32) {
        let code = self.runtime.code;
        let details = FaultDetails { link: code.number(0), index: offset, limit: code.number(0) };
        self.runtime
            .hold(HeldFaultKind::Unwritten, code.and(code.is_set(fill), is_seen), site, details);
    }
}

/// The variables and parameters that a function may use without having stored to the whole of them, each with the place
/// of such a use.
fn used_before_a_store(
    program: &SpirvProgram,
    function: &Function,
    flow: &ControlFlow,
) -> IndexMap<u32, u32> {
    let mut stored_in: HashMap<u32, Vec<usize>> = HashMap::new();
    let mut found = IndexMap::new();
    // A block comes after all that dominate it.
    for (place, block) in function.blocks.iter().enumerate() {
        for instruction in &block.instructions {
            for (position, &input) in instruction.inputs().iter().enumerate() {
                let Some((class, _)) = program.pointee(input) else { continue };
                let stores = stored_in.entry(input).or_default();
                // Another thread's store, or a skipped barrier, can leave workgroup memory in any state.
                if instruction.op == Op::Store && position == 0 && class != StorageClass::Workgroup {
                    stores.push(place);
                } else if !stores.iter().any(|&store| flow.dominates(store, place)) {
                    found.entry(input).or_insert(instruction.place);
                }
            }
        }
    }
    found
}
