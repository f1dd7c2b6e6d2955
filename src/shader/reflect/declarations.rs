//! A module's types, constants, names and decorations by id, for code that rewrites it.

use std::collections::HashMap;
use std::rc::Rc;

use spirv::Decoration;

use super::constants::ConstantValues;
use super::parse::ParsedModule;
use super::types::{Type, Types};
use crate::Result;
use crate::plan::Module;

pub struct Declarations {
    parsed: ParsedModule,
    values: ConstantValues,
    types: HashMap<u32, Rc<Type>>,
}

impl Declarations {
    /// With the module's specialization constants applied.
    pub fn new(module: &Module) -> Result<Self> {
        let parsed = ParsedModule::new(&module.words)?;
        let constants = parsed.spell_constants(&module.reflection.specialization);
        let values = ConstantValues::new(&parsed, &constants)?;
        let types = Types::new(&parsed, &values)?.into_map();
        Ok(Self { parsed, values, types })
    }

    pub fn layout(&self, ty: u32) -> Option<&Type> {
        self.types.get(&ty).map(Rc::as_ref)
    }

    /// The bits of a scalar constant.
    pub fn constant(&self, id: u32) -> Option<u64> {
        self.values.scalar(id)
    }

    pub fn name(&self, id: u32, member: Option<u32>) -> Option<&str> {
        self.parsed.name(id, member)
    }

    /// A decoration's first operand, or 0 if it has none.
    pub fn decoration(&self, id: u32, which: Decoration) -> Option<u32> {
        self.parsed.decoration(id, None, which)
    }
}
