//! Gives code that rewrites a module, such as the instrumenter, its types, constants, names and decorations by id.

use std::collections::HashMap;
use std::rc::Rc;

use spirv::Decoration;

use super::constants::ConstantValues;
use super::parse::ParsedModule;
use super::types::{Type, Types};
use crate::Result;
use crate::plan::Module;

/// What a module declares outside its functions.
pub struct Declarations {
    parsed: ParsedModule,
    values: ConstantValues,
    types: HashMap<u32, Rc<Type>>,
}

impl Declarations {
    /// Reads a module's declarations, with its specialization constants applied.
    pub fn new(module: &Module) -> Result<Self> {
        let parsed = ParsedModule::new(&module.words)?;
        let constants = parsed.spell_constants(&module.reflection.specialization);
        let values = ConstantValues::new(&parsed, &constants)?;
        let types = Types::new(&parsed, &values)?.into_map();
        Ok(Self { parsed, values, types })
    }

    /// The shape and size of the type with this id.
    pub fn layout(&self, ty: u32) -> Option<&Type> {
        self.types.get(&ty).map(Rc::as_ref)
    }

    /// The bits of a scalar constant.
    pub fn constant(&self, id: u32) -> Option<u64> {
        self.values.scalar(id)
    }

    /// The debug name of an id, or of a member of that struct.
    pub fn name(&self, id: u32, member: Option<u32>) -> Option<&str> {
        self.parsed.name(id, member)
    }

    /// If an id has the decoration: its first operand, or 0 if it has no operands.
    pub fn decoration(&self, id: u32, decoration: Decoration) -> Option<u32> {
        self.parsed.decoration(id, None, decoration)
    }
}
