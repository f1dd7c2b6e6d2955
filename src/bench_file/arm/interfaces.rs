//! What each shader of a bench file needs from its pass.

use std::collections::HashMap;
use std::rc::Rc;

use crate::bench_file::schema::{BenchScope, Pass};
use crate::error::ErrorRecord;
use crate::plan::reflection::Reflection;
use crate::plan::{Constants, KernelSource, Module, PipelineRecipe, Placement, Stage};
use crate::shader::{Compile, CompileRequest, Purpose, Toolchain};
use crate::suggestion::suggest;
use crate::toml_file::file::SpannedValue;
use crate::{Error, Result};

pub struct ShaderInterface {
    pub reflection: Reflection,
    /// Every binding of the source, even those that the compiler dropped.
    pub placements: Vec<Placement>,
    entry: String,
    /// Those of the pass's constants that it declares.
    constants: Constants,
    unset_constants: Constants,
}

impl ShaderInterface {
    fn of(Module { reflection, placements, entry, constants, default_constants, .. }: Module) -> Rc<Self> {
        Self { reflection, placements, entry, constants, unset_constants: default_constants }.into()
    }
}

/// With `is_shared`, the recipe is one of two, and need not declare every constant.
fn request(recipe: &PipelineRecipe, is_shared: bool) -> CompileRequest {
    let mut request =
        CompileRequest { purpose: Purpose::Interface, ..CompileRequest::new(recipe, Toolchain::default()) };
    if is_shared {
        request.shared_constants = std::mem::take(&mut request.constants);
    }
    request
}

/// A pass's recipe, and what each of its stages declares.
type PassInterfaces = (PipelineRecipe, Vec<Rc<ShaderInterface>>);

pub struct InterfaceCache<'s> {
    shaders: &'s mut dyn Compile,
    known: HashMap<CompileRequest, Result<Rc<ShaderInterface>, ErrorRecord>>,
}

impl<'s> InterfaceCache<'s> {
    pub fn new(shaders: &'s mut dyn Compile) -> Self {
        Self { shaders, known: HashMap::new() }
    }

    /// Compiles the shaders of these recipes on every core, so that [`Self::of`] finds them ready.
    pub fn prepare(&mut self, recipes: impl Iterator<Item = PipelineRecipe>) {
        let requests = recipes.flat_map(|recipe| {
            recipe
                .stages()
                .map(|stage| request(stage, recipe.vertex.is_some()))
                .collect::<Vec<_>>()
        });
        let modules = self
            .shaders
            .modules(requests.filter(|request| !self.known.contains_key(request)).collect());
        self.known.extend(
            modules
                .into_iter()
                .map(|(request, module)| (request, module.map(ShaderInterface::of))),
        );
    }

    /// The inner failure is a compiler's own, and no fault of the file.
    pub fn of(&mut self, scope: BenchScope, pass: &Pass) -> Result<Result<PassInterfaces, ErrorRecord>> {
        let mut recipe = pass.recipe(scope)?;
        let mut vertex = recipe.vertex.take();
        let mut stages = Vec::new();
        let given = recipe.constants.clone();
        let is_shared = vertex.is_some();
        let places = [&pass.shader, pass.vertex_shader.as_ref().unwrap_or(&pass.shader)];
        for (stage, place) in [&mut recipe].into_iter().chain(vertex.as_deref_mut()).zip(places) {
            match self.stage(scope, place, stage, is_shared)? {
                Ok(interface) => stages.push(interface),
                Err(fault) => return Ok(Err(fault)),
            }
        }
        if let Some(key) = given
            .keys()
            .find(|key| stages.iter().all(|one| !one.constants.contains_key(*key)))
        {
            let known =
                suggest(key, stages.iter().flat_map(|one| one.unset_constants.keys()).map(String::as_str));
            return Err(scope
                .error(&pass.shader, format!("neither shader has a constant or override `{key}`; {known}")));
        }
        Ok(Ok((PipelineRecipe { vertex, ..recipe }, stages)))
    }

    /// With `is_shared`, the recipe is one of two. It is left with only its own constants, and names its entry point.
    fn stage(
        &mut self,
        scope: BenchScope,
        place: &SpannedValue,
        recipe: &mut PipelineRecipe,
        is_shared: bool,
    ) -> Result<Result<Rc<ShaderInterface>, ErrorRecord>> {
        let request = request(recipe, is_shared);
        let reflect = |request: &CompileRequest| Ok(ShaderInterface::of(self.shaders.module(request)?));
        let KernelSource::File(source) = &mut recipe.kernel else { unreachable!("a pass names a file") };
        let interface = match self.known.entry(request).or_insert_with_key(reflect).clone() {
            Ok(interface) => interface,
            Err(ErrorRecord::Input(why)) if source.text.is_some() || source.path.is_file() => {
                return Err(scope.unfit(place, why));
            }
            Err(ErrorRecord::Input(why)) => return Err(scope.error(place, why)),
            Err(ErrorRecord::Interrupted) => return Err(Error::Interrupted),
            Err(fault) => return Ok(Err(fault)),
        };
        let found = interface.reflection.stage;
        let wanted = source.stage.unwrap_or(Stage::Compute);
        if found != wanted {
            let remedy = match (found, wanted) {
                (Stage::Fragment, Stage::Compute) => {
                    "give the pass a `target` to draw into, in place of its size"
                }
                (Stage::Compute, _) => "give the pass `threads` in place of its target",
                (Stage::Fragment | Stage::Vertex, _) => {
                    "name the fragment shader in `shader`, and the other in `vertex_shader`"
                }
                _ => "only compute, vertex and fragment shaders can be timed, so use `vkarms stats` for it",
            };
            return Err(scope.error(
                place,
                format!("{place} is a {} shader, not a {} one; {remedy}", found.words(), wanted.words()),
            ));
        }
        if is_shared {
            (source.entry, recipe.constants) = (Some(interface.entry.clone()), interface.constants.clone());
        }
        Ok(Ok(interface))
    }
}
