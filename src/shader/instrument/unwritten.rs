//! Watches variables that may be read before they are written. Each such variable starts with the run's fill,
//! and each read from it is tested for that fill.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use spirv::{MemorySemantics, Op, StorageClass};

use super::chain::{self, AccessChain};
use super::flow::ControlFlow;
use super::program::{Function, Instruction, SpirvProgram};
use super::runtime::{FaultDetails, HeldFaultKind, Runtime};
use super::site::{AccessTarget, MemoryKind, SiteRole};

/// The variables and values of one module that may be used before they are written.
pub struct UnwrittenTracker<'a> {
    runtime: &'a Runtime<'a>,
    /// The site of each such variable, by the variable's id.
    variables: IndexMap<u32, u32>,
    /// The function parameters that may point to such a variable.
    parameters: HashSet<u32>,
    /// What an optimiser has made of such variables: `OpUndef` values, by their ids.
    undefined: IndexMap<u32, UndefinedValue>,
}

/// An `OpUndef` that is replaced by the fill.
struct UndefinedValue {
    site: u32,
    /// The only function that uses the value, and that therefore defines its replacement.
    function: u32,
}

impl<'a> UnwrittenTracker<'a> {
    /// Finds the variables and values, and adds a site for each.
    pub fn new(runtime: &'a Runtime<'a>, flows: &HashMap<u32, ControlFlow>) -> Self {
        let mut unwritten = Self {
            runtime,
            variables: IndexMap::new(),
            parameters: HashSet::new(),
            undefined: IndexMap::new(),
        };
        let mut unwritten_uses = IndexMap::new();
        for (id, function) in runtime.program.reachable_functions() {
            unwritten_uses.extend(uses_before_store(runtime.program, function, &flows[&id]));
        }
        unwritten.find_variables(&unwritten_uses);
        unwritten.find_parameters(&unwritten_uses);
        unwritten.find_undefined();
        unwritten
    }

    /// Finds the variables among `unwritten_uses` that start undefined and can hold a fill.
    fn find_variables(&mut self, unwritten_uses: &IndexMap<u32, u32>) {
        let Runtime { program, values, .. } = self.runtime;
        let mut sites_by_memory = HashMap::new();
        for (&id, &place) in unwritten_uses {
            // A second operand would be an initialiser.
            let is_uninitialised = program
                .definition(id)
                .is_some_and(|definition| definition.op == Op::Variable && definition.operands.len() == 1);
            if !is_uninitialised {
                continue;
            }
            let Some((class, ty)) = program.pointee(id) else { continue };
            let is_shaders_own =
                matches!(class, StorageClass::Function | StorageClass::Private | StorageClass::Workgroup);
            if !is_shaders_own || !values.is_fillable(ty) {
                continue;
            }
            let Some(chain) = AccessChain::new(program, id) else { continue };

            // Workgroup blocks that alias each other are one suspect.
            let key = if let MemoryKind::Workgroup(key) = chain.target.memory { key } else { id };
            let site = sites_by_memory
                .entry(key)
                .or_insert_with(|| self.runtime.add_site(place, SiteRole::Variable, &chain.target));
            self.variables.insert(id, *site);
        }
    }

    /// Finds the parameters among `unwritten_uses` to which some call passes such a variable, directly or through
    /// other parameters.
    fn find_parameters(&mut self, unwritten_uses: &IndexMap<u32, u32>) {
        let program = self.runtime.program;
        let instructions = program.reachable_functions().flat_map(|(_, function)| function.instructions());
        // Each parameter, with the root of an argument that is passed for it.
        let mut passed = Vec::new();
        for call in instructions.filter(|instruction| instruction.op == Op::FunctionCall) {
            let parameters = program.functions[&call.operand(0)].head.iter().skip(1);
            for (parameter, &argument) in parameters.zip(call.operands.iter().skip(1)) {
                if unwritten_uses.contains_key(&parameter.id) {
                    let (root, _) = chain::trace_to_root(program, argument);
                    passed.push((parameter.id, root));
                }
            }
        }

        while let Some(index) = passed.iter().position(|&(_, root)| self.may_be_unwritten(root)) {
            let (parameter, _) = passed.swap_remove(index);
            self.parameters.insert(parameter);
        }
    }

    fn may_be_unwritten(&self, root: u32) -> bool {
        self.variables.contains_key(&root) || self.parameters.contains(&root)
    }

    /// Finds the `OpUndef` values that can be replaced by the fill.
    fn find_undefined(&mut self) {
        let Runtime { program, values, .. } = self.runtime;
        let in_functions = program.reachable_functions().flat_map(|(_, function)| function.instructions());
        let instructions = program.globals.iter().chain(in_functions);
        for value in instructions.filter(|value| value.op == Op::Undef && values.is_fillable(value.ty)) {
            let uses_value = |instruction: &&Instruction| instruction.operands.contains(&value.id);
            let first_uses: Vec<(u32, &Instruction)> = program
                .functions
                .iter()
                .filter_map(|(id, function)| Some((*id, function.instructions().find(uses_value)?)))
                .collect();
            // The value's definition moves into a function, so nothing outside that function may use it.
            if let [(function, first_use)] = first_uses[..]
                && program.reachable.contains(&function)
                && !program.globals.iter().any(|global| uses_value(&global))
            {
                let site =
                    self.runtime
                        .add_site(first_use.place, SiteRole::Variable, &AccessTarget::default());
                self.undefined.insert(value.id, UndefinedValue { site, function });
            }
        }
    }

    /// Whether this id is an `OpUndef` that [`Self::start_function`] defines instead.
    pub fn replaces(&self, id: u32) -> bool {
        self.undefined.contains_key(&id)
    }

    /// Writes the code that fills the wanted variables of a storage class. Returns whether there were any.
    fn fill_variables(&self, class: StorageClass, is_wanted: impl Fn(u32) -> bool) -> bool {
        let Runtime { code, program, values, registers, .. } = self.runtime;
        let mut has_filled = false;
        for (&id, &site) in self.variables.iter().filter(|(id, _)| is_wanted(**id)) {
            let Some((_, ty)) = program.pointee(id).filter(|(actual, _)| *actual == class) else { continue };
            let is_shared = class == StorageClass::Workgroup;
            let thread = if is_shared { Some(code.load(registers.thread)) } else { None };
            values.fill(id, class, ty, self.runtime.fill_of(site), thread);
            has_filled = true;
        }
        has_filled
    }

    /// Writes the code that fills the private and workgroup variables.
    pub fn start_thread(&self) {
        self.fill_variables(StorageClass::Private, |_| true);
        let has_workgroup_variables = self.fill_variables(StorageClass::Workgroup, |_| true);
        if has_workgroup_variables {
            self.runtime.workgroup_barrier(MemorySemantics::WORKGROUP_MEMORY);
        }
    }

    /// Writes the code that fills a function's local variables, and that defines its undefined values as the fill.
    pub fn start_function(&self, id: u32, function: &Function) {
        let Runtime { code, program, values, .. } = self.runtime;
        // A function declares all its variables in its first block.
        let first_block = &function.blocks[0].instructions;
        let is_local = |variable| first_block.iter().any(|instruction| instruction.id == variable);
        self.fill_variables(StorageClass::Function, is_local);

        for (&value, undefined) in self.undefined.iter().filter(|(_, undefined)| undefined.function == id) {
            let ty = program.type_of(value);
            let filled = values.make(ty, self.runtime.fill_of(undefined.site));
            code.emit(Op::CopyObject, &[ty, value, filled]);
        }
    }

    /// The fill that memory reached from this variable or parameter may hold, if it may be unwritten.
    fn fill_under(&self, root: u32) -> Option<u32> {
        if let Some(&site) = self.variables.get(&root) {
            Some(self.runtime.fill_of(site))
        } else if self.parameters.contains(&root) {
            Some(self.runtime.code.load(self.runtime.registers.fill))
        } else {
            None
        }
    }

    /// Tests what a load or an atomic has read for the fill. `offset` writes the code for the read's byte
    /// offset in its variable.
    pub fn watch_read(&self, read: &Instruction, chain: &AccessChain, offset: impl FnOnce() -> u32) {
        let Runtime { code, values, .. } = self.runtime;
        let Some(fill) = self.fill_under(chain.root) else { return };
        let scalars = values.scalars(read.id, read.ty);
        let is_seen =
            if scalars.has_more { code.bool_constant(true) } else { values.has_pattern(&scalars, fill) };
        let role = SiteRole::Unwritten { is_sure: scalars.are_wide() };
        let site = self.runtime.add_site(read.place, role, &chain.target);
        self.hold_sighting(site, fill, is_seen, offset());
    }

    /// Counts an instruction that cannot be followed as a possible read of the fill, since it may have read any
    /// part of its pointer's variable.
    pub fn watch_unknown_read(&self, instruction: &Instruction, pointer: u32) {
        let Runtime { code, program, .. } = self.runtime;
        let (root, _) = chain::trace_to_root(program, pointer);
        let Some(fill) = self.fill_under(root) else { return };
        let Some(chain) = AccessChain::new(program, root) else { return };
        let role = SiteRole::Unwritten { is_sure: false };
        let site = self.runtime.add_site(instruction.place, role, &chain.target);
        self.hold_sighting(site, fill, code.bool_constant(true), code.number(0));
    }

    /// Counts an instruction that uses an undefined value as a possible read of the fill. It is only possible,
    /// since optimisers make harmless undefined values too.
    pub fn watch_undefined(&self, instruction: &Instruction) {
        let Runtime { code, values, .. } = self.runtime;
        for undefined in instruction.inputs().iter().filter_map(|input| self.undefined.get(input)) {
            let fill = self.runtime.fill_of(undefined.site);
            let mut is_seen = code.bool_constant(true);
            // A phi uses the value only if the thread came by that edge, in which case its result has the fill.
            if instruction.op == Op::Phi {
                let scalars = values.scalars(instruction.id, instruction.ty);
                if !scalars.has_more {
                    is_seen = values.has_pattern(&scalars, fill);
                }
            }
            let role = SiteRole::Unwritten { is_sure: false };
            let site = self.runtime.add_site(instruction.place, role, &AccessTarget::default());
            self.hold_sighting(site, fill, is_seen, code.number(0));
        }
    }

    /// Makes the thread hold a fault if it has seen the fill, in a run whose fill is not zero.
    fn hold_sighting(&self, site: u32, fill: u32, is_seen: u32, offset: u32) {
        let code = self.runtime.code;
        let details = FaultDetails { step: code.number(0), index: offset, limit: code.number(0) };
        let is_fault = code.and(code.is_nonzero(fill), is_seen);
        self.runtime.hold_fault(HeldFaultKind::Unwritten, is_fault, site, details);
    }
}

/// The pointers that a function may use without having stored to the whole of what they point to, each with
/// the place of such a use in the line table.
fn uses_before_store(program: &SpirvProgram, function: &Function, flow: &ControlFlow) -> IndexMap<u32, u32> {
    let mut storing_blocks: HashMap<u32, Vec<usize>> = HashMap::new();
    let mut found = IndexMap::new();
    // A block comes after all that dominate it.
    for (block_index, block) in function.blocks.iter().enumerate() {
        for instruction in &block.instructions {
            for (position, &input) in instruction.inputs().iter().enumerate() {
                let Some((class, _)) = program.pointee(input) else { continue };
                let stores = storing_blocks.entry(input).or_default();
                // Another thread's store, or a skipped barrier, can leave workgroup memory in any state.
                if instruction.op == Op::Store && position == 0 && class != StorageClass::Workgroup {
                    stores.push(block_index);
                } else if !stores.iter().any(|&store| flow.dominates(store, block_index)) {
                    found.entry(input).or_insert(instruction.place);
                }
            }
        }
    }
    found
}
