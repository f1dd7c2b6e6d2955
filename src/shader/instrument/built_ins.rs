//! Reads the inputs that tell a thread which one it is, whether or not the shader declares them.

use spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};

use super::runtime::Runtime;

impl Runtime<'_> {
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
        let added = self
            .built_ins
            .borrow()
            .iter()
            .find(|(known, _)| *known == which)
            .map(|(_, id)| *id);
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

    /// The number of this thread's subgroup.
    pub fn subgroup(&self) -> u32 {
        if !self.program.is_compute() || self.program.module.reflection.version < (1, 3) {
            return self.code.number(0);
        }
        self.code.require(Capability::GroupNonUniform);
        self.built_in::<1>(BuiltIn::SubgroupId, self.code.uint())[0]
    }
}
