//! Reads the built-in inputs that tell a thread which one it is, whether or not the shader declares them.

use spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};

use super::runtime::Runtime;

impl Runtime<'_> {
    /// Loads the `N` components of a built-in input, as words. `component` is the type that Vulkan gives them.
    pub fn built_in<const N: usize>(&self, which: BuiltIn, component: u32) -> [u32; N] {
        let code = self.code;
        if let Some(variable) = self.declared_built_in(which)
            && let Some((_, ty)) = self.program.pointee(variable)
        {
            let loaded = code.emit_value(Op::Load, ty, &[variable]);
            let scalars = self.values.scalars(loaded, ty);
            return std::array::from_fn(|index| scalars.word(index).unwrap_or(code.number(0)));
        }

        let type_of = |component| if N == 1 { component } else { code.vector_type(component, N as u32) };
        let variable = self.added_built_in(which).unwrap_or_else(|| {
            let variable = code.new_variable(StorageClass::Input, type_of(component), None);
            code.decorate(variable, Decoration::BuiltIn, &[which as u32]);
            self.built_ins.borrow_mut().push((which, variable));
            variable
        });
        let mut loaded = code.emit_value(Op::Load, type_of(component), &[variable]);
        if component != code.uint() {
            loaded = code.emit_value(Op::Bitcast, type_of(code.uint()), &[loaded]);
        }
        std::array::from_fn(|index| if N == 1 { loaded } else { code.component(loaded, index as u32) })
    }

    /// The module's own variable for a built-in, if its entry point lists one.
    fn declared_built_in(&self, which: BuiltIn) -> Option<u32> {
        let program = self.program;
        let variable = program.globals.iter().find(|global| {
            global.op == Op::Variable
                && program.declarations.decoration(global.id, Decoration::BuiltIn) == Some(which as u32)
                && program.interface().contains(&global.id)
        })?;
        Some(variable.id)
    }

    /// The variable that an earlier call has added for a built-in.
    fn added_built_in(&self, which: BuiltIn) -> Option<u32> {
        let added = self.built_ins.borrow();
        added.iter().find(|(known, _)| *known == which).map(|(_, variable)| *variable)
    }

    /// Loads the number of this thread's subgroup. It is 0 in a module that cannot have the built-in.
    pub fn subgroup(&self) -> u32 {
        if !self.program.is_compute() || self.program.module.reflection.version < (1, 3) {
            return self.code.number(0);
        }
        self.code.require(Capability::GroupNonUniform);
        let [subgroup] = self.built_in(BuiltIn::SubgroupId, self.code.uint());
        subgroup
    }
}
