//! Asks naga for what the tokens do not show about a function's local names: which are integers, and which are
//! pointers.

use std::collections::{HashMap, HashSet};

use naga::{Scalar, TypeInner};

use crate::shader::compile::{Expanded, Wgsl, source_name};

/// Whether a 32-bit integer is a `u32` or an `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signedness {
    Unsigned,
    Signed,
}

impl Signedness {
    /// The type's largest value as a WGSL literal. With its suffix, comparing it with an index of another type is a
    /// compile error.
    pub fn max_literal(self) -> &'static str {
        match self {
            Self::Unsigned => "0xffffffffu",
            Self::Signed => "0x7fffffffi",
        }
    }
}

/// The local names of one function.
#[derive(Default)]
pub struct Locals {
    /// For each name, the type of every `var` that has the name, in the order of the source. A type other than `u32`
    /// and `i32` is `None`.
    variables: HashMap<String, Vec<Option<Signedness>>>,
    /// The parameters and `let` values that are pointers.
    pub pointers: HashSet<String>,
}

impl Locals {
    /// The integer type of the variables with this name, if they all have the same one.
    pub fn integer_type(&self, name: &str) -> Option<Signedness> {
        let types = self.variables.get(name)?;
        let first = types[0];
        if types.iter().all(|other| *other == first) { first } else { None }
    }

    /// The integer type of the variable at `position` among the `count` with this name that the tokens show.
    /// Returns `None` if naga saw another number of them, since then the positions do not match.
    pub fn nth_integer_type(&self, name: &str, position: usize, count: usize) -> Option<Signedness> {
        let types = self.variables.get(name)?;
        if types.len() != count {
            return None;
        }
        *types.get(position)?
    }
}

/// The locals of each function, by the name that the function has in its source file.
///
/// The map is empty if naga cannot read the WGSL, and then no loop is rewritten.
pub fn locals_by_function(expanded: &Expanded) -> HashMap<String, Locals> {
    let mut by_function = HashMap::<String, Locals>::new();
    let Ok(wgsl) = Wgsl::parse(expanded) else { return by_function };
    let (module, module_info) = wgsl.validated();

    let helpers = module
        .functions
        .iter()
        .map(|(handle, function)| (function, &module_info[handle]));
    let entry_points = module
        .entry_points
        .iter()
        .enumerate()
        .map(|(index, entry)| (&entry.function, module_info.get_entry_point(index)));
    for (function, info) in helpers.chain(entry_points) {
        let function_name = source_name(function.name.as_deref().unwrap_or_default());
        let locals = by_function.entry(function_name.to_owned()).or_default();

        for (_, variable) in function.local_variables.iter() {
            let integer_type = match module.types[variable.ty].inner {
                TypeInner::Scalar(Scalar::U32) => Some(Signedness::Unsigned),
                TypeInner::Scalar(Scalar::I32) => Some(Signedness::Signed),
                _ => None,
            };
            let name = variable.name.clone().unwrap_or_default();
            locals.variables.entry(name).or_default().push(integer_type);
        }

        // The named expressions are the parameters and each `let`.
        for (&expression, name) in &function.named_expressions {
            let is_pointer = info[expression].ty.inner_with(&module.types).pointer_space().is_some();
            if is_pointer {
                locals.pointers.insert(name.clone());
            }
        }
    }
    by_function
}
