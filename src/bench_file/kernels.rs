//! The shaders of a bench file, and what each needs from its pass.

use std::collections::HashMap;
use std::rc::Rc;

use super::expression::Scope;
use super::schema::{Named, Pass, Value};
use crate::plan::{Constants, Source, Stage};
use crate::shader::Guards;
use crate::shader::compile::{self, Optimise};
use crate::shader::reflect::{Reflection, reflect};
use crate::{Error, Result};

/// One pipeline that a bench file asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub source: Source,
    pub constants: Constants,
    pub subgroup_size: Option<u32>,
}

impl Variant {
    pub(super) fn of(scope: Scope, pass: &Pass) -> Result<Self> {
        let settings = |given: &Named<Value>| -> Result<Constants> {
            given.iter().map(|(name, value)| Ok((name.get_ref().clone(), scope.text(value)?))).collect()
        };
        let subgroup_size = |value| match scope.whole(value, 1)? {
            size @ ..=128 if size.is_power_of_two() => Ok(size as u32),
            size => {
                Err(scope.error(value, format!("no subgroup has {size} threads; use a power of two to 128")))
            }
        };
        let source = Source {
            path: scope.path(&pass.shader)?,
            language: pass.language,
            stage: Some(Stage::Compute),
            entry: pass.entry.clone(),
            defines: settings(&pass.defines)?,
            includes: pass.includes.iter().map(|folder| scope.file.beside(folder)).collect(),
        };
        let subgroup_size = pass.subgroup_size.as_ref().map(subgroup_size).transpose()?;
        Ok(Self { source, constants: settings(&pass.constants)?, subgroup_size })
    }
}

/// The interface of each variant seen so far.
#[derive(Default)]
pub struct Interfaces(HashMap<Variant, Rc<Reflection>>);

impl Interfaces {
    /// Reflects an unoptimised build, which keeps the names that the file refers to.
    pub fn of(&mut self, scope: Scope, pass: &Pass, variant: &Variant) -> Result<Rc<Reflection>> {
        if let Some(known) = self.0.get(variant) {
            return Ok(known.clone());
        }
        let Variant { source, constants, .. } = variant;
        let reflection = compile::file(source, constants, Guards::default(), Optimise::No)
            .and_then(|compiled| reflect(&compiled.words, source.entry.as_deref(), &compiled.constants))
            .map_err(|error| match error {
                Error::Input(_) | Error::Io { .. } => scope.error(&pass.shader, error),
                other => other,
            })?;
        if reflection.stage != Stage::Compute {
            return Err(
                scope.error(&pass.shader, "only compute shaders can be timed; use `vkarms stats` for others")
            );
        }
        Ok(self.0.entry(variant.clone()).or_insert(Rc::new(reflection)).clone())
    }
}
