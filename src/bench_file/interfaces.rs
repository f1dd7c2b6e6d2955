//! What each shader of a bench file needs from its pass.

use std::collections::HashMap;
use std::rc::Rc;

use super::schema::{Pass, Scope};
use crate::Result;
use crate::error::Fault;
use crate::plan::reflection::Reflection;
use crate::plan::{Recipe, Stage};
use crate::shader::{Purpose, Request, Toolchain};
use crate::worker::Shaders;

pub struct Interfaces<'s, 'a> {
    shaders: &'s mut Shaders<'a>,
    known: HashMap<Request, Result<Rc<Reflection>, Fault>>,
}

impl<'s, 'a> Interfaces<'s, 'a> {
    pub fn new(shaders: &'s mut Shaders<'a>) -> Self {
        Self { shaders, known: HashMap::new() }
    }

    pub fn of(&mut self, scope: Scope, pass: &Pass, recipe: &Recipe) -> Result<Rc<Reflection>> {
        let request = Request { purpose: Purpose::Interface, ..Request::new(recipe, Toolchain::default()) };
        let reflect = |request: &Request| Ok(self.shaders.module(request)?.reflection.into());
        match self.known.entry(request).or_insert_with_key(reflect).clone() {
            Err(Fault::Input(why)) => Err(scope.error(&pass.shader, why)),
            Ok(reflection) if reflection.stage != Stage::Compute => {
                Err(scope
                    .error(&pass.shader, "only compute shaders can be timed; use `vkarms stats` for others"))
            }
            known => Ok(known?),
        }
    }
}
