//! What only a compiler can tell of a function's names: which variables are integers, and which are pointers.

use std::collections::{HashMap, HashSet};

use naga::{Scalar, TypeInner};

use crate::shader::compile::{Expanded, Wgsl, source_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signedness {
    Unsigned,
    Signed,
}

impl Signedness {
    /// Its greatest value, with a suffix so that no index of another type can be compared with it.
    pub fn greatest(self) -> &'static str {
        match self {
            Self::Unsigned => "0xffffffffu",
            Self::Signed => "0x7fffffffi",
        }
    }
}

#[derive(Default)]
pub struct Locals {
    /// The type of each variable with a name, in the order of the source. It is `None` if that is no integer.
    variables: HashMap<String, Vec<Option<Signedness>>>,
    pub pointers: HashSet<String>,
}

impl Locals {
    /// The type that all its variables of this name have.
    pub fn integer(&self, name: &str) -> Option<Signedness> {
        let all = self.variables.get(name)?;
        all[0].filter(|_| all.iter().all(|other| *other == all[0]))
    }

    /// The type of one of the `count` that its text declares, unless the compiler saw another number of them.
    pub fn nth_integer(&self, name: &str, place: usize, count: usize) -> Option<Signedness> {
        *self.variables.get(name).filter(|all| all.len() == count)?.get(place)?
    }
}

/// By each function's name in its source. It is empty for WGSL that naga cannot read, whose loops are then left alone.
pub fn of(expanded: &Expanded) -> HashMap<String, Locals> {
    let mut all = HashMap::<_, Locals>::new();
    let Ok(wgsl) = Wgsl::parse(expanded) else { return all };
    let (module, info) = wgsl.validated();
    let helpers = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let entries = module
        .entry_points
        .iter()
        .enumerate()
        .map(|(index, entry)| (&entry.function, info.get_entry_point(index)));
    for (function, info) in helpers.chain(entries) {
        let name = source_name(function.name.as_deref().unwrap_or_default());
        let locals = all.entry(name.to_owned()).or_default();
        for (_, variable) in function.local_variables.iter() {
            let integer = match module.types[variable.ty].inner {
                TypeInner::Scalar(Scalar::U32) => Some(Signedness::Unsigned),
                TypeInner::Scalar(Scalar::I32) => Some(Signedness::Signed),
                _ => None,
            };
            locals
                .variables
                .entry(variable.name.clone().unwrap_or_default())
                .or_default()
                .push(integer);
        }
        // The parameters and each `let`.
        for (&expression, name) in &function.named_expressions {
            if info[expression].ty.inner_with(&module.types).pointer_space().is_some() {
                locals.pointers.insert(name.clone());
            }
        }
    }
    all
}
