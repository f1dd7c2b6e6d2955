//! Compiles the shaders of a bench file to learn their interfaces: what each needs from its pass.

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

/// What one compiled stage declares, without its code.
pub struct ShaderInterface {
    pub reflection: Reflection,
    /// Every binding of the source, including those that the compiler dropped.
    pub placements: Vec<Placement>,
    entry: String,
    /// Those of the pass's constants that this stage declares.
    constants: Constants,
    /// The stage's constants that the pass leaves at their defaults.
    unset_constants: Constants,
}

impl ShaderInterface {
    fn of(module: Module) -> Rc<Self> {
        let Module { reflection, placements, entry, constants, default_constants, .. } = module;
        Rc::new(Self { reflection, placements, entry, constants, unset_constants: default_constants })
    }
}

/// The request that compiles one stage. If the pass `has_two_stages`, each need declare only some of its constants.
fn compile_request(stage: &PipelineRecipe, has_two_stages: bool) -> CompileRequest {
    let mut request =
        CompileRequest { purpose: Purpose::Interface, ..CompileRequest::new(stage, Toolchain::default()) };
    if has_two_stages {
        request.shared_constants = std::mem::take(&mut request.constants);
    }
    request
}

/// A pass's recipe, and what each of its stages declares.
pub struct PassInterfaces {
    pub recipe: PipelineRecipe,
    /// The recipe's own stage, and then its vertex stage if it has one.
    pub stages: Vec<Rc<ShaderInterface>>,
}

/// Compiles each distinct stage once, and remembers its interface or its error.
pub struct InterfaceCache<'s> {
    shaders: &'s mut dyn Compile,
    compiled: HashMap<CompileRequest, Result<Rc<ShaderInterface>, ErrorRecord>>,
}

impl<'s> InterfaceCache<'s> {
    pub fn new(shaders: &'s mut dyn Compile) -> Self {
        Self { shaders, compiled: HashMap::new() }
    }

    /// Compiles the stages of these recipes in parallel, so that [`Self::of_pass`] finds them ready.
    pub fn precompile(&mut self, recipes: &[PipelineRecipe]) {
        let requests = recipes
            .iter()
            .flat_map(|recipe| recipe.stages().map(|stage| compile_request(stage, recipe.vertex.is_some())))
            .filter(|request| !self.compiled.contains_key(request))
            .collect();
        for (request, module) in self.shaders.modules(requests) {
            self.compiled.insert(request, module.map(ShaderInterface::of));
        }
    }

    /// The interfaces of a pass's stages. The inner error is a failure of a compiler itself, and no fault of the file.
    pub fn of_pass(&mut self, scope: BenchScope, pass: &Pass) -> Result<Result<PassInterfaces, ErrorRecord>> {
        let mut recipe = pass.recipe(scope)?;
        let mut vertex = recipe.vertex.take();
        let given_constants = recipe.constants.clone();
        let given_vertex_constants = vertex.as_ref().map(|vertex| vertex.constants.clone());
        let has_two_stages = vertex.is_some();

        let mut stage_recipes = vec![(&mut recipe, &pass.shader)];
        if let Some(vertex) = &mut vertex {
            stage_recipes.push((vertex, pass.vertex_file()));
        }
        let mut stages = Vec::new();
        for (stage, place) in stage_recipes {
            match self.of_stage(scope, place, stage, has_two_stages)? {
                Ok(interface) => stages.push(interface),
                Err(failure) => return Ok(Err(failure)),
            }
        }

        match given_vertex_constants.filter(|_| pass.vertex_constants.is_some()) {
            Some(vertex_constants) => {
                check_constants(scope, &pass.shader, &given_constants, &stages[..1])?;
                check_constants(scope, pass.vertex_file(), &vertex_constants, &stages[1..])?;
            }
            None => check_constants(scope, &pass.shader, &given_constants, &stages)?,
        }
        Ok(Ok(PassInterfaces { recipe: PipelineRecipe { vertex, ..recipe }, stages }))
    }

    /// The interface of one stage. If the pass `has_two_stages`, this also narrows `recipe` to the constants that the
    /// stage declares, and names its entry point.
    fn of_stage(
        &mut self,
        scope: BenchScope,
        place: &SpannedValue,
        recipe: &mut PipelineRecipe,
        has_two_stages: bool,
    ) -> Result<Result<Rc<ShaderInterface>, ErrorRecord>> {
        let request = compile_request(recipe, has_two_stages);
        let compile = |request: &CompileRequest| Ok(ShaderInterface::of(self.shaders.module(request)?));
        let KernelSource::File(source) = &mut recipe.kernel else { unreachable!("a pass names a file") };
        let interface = match self.compiled.entry(request).or_insert_with_key(compile).clone() {
            Ok(interface) => interface,
            // A shader that exists may compile with other values of the parameters, but a missing one is a mistake.
            Err(ErrorRecord::Input(problem)) if source.text.is_some() || source.path.is_file() => {
                return Err(scope.misfit(place, problem));
            }
            Err(ErrorRecord::Input(problem)) => return Err(scope.error(place, problem)),
            Err(ErrorRecord::Interrupted) => return Err(Error::Interrupted),
            Err(failure) => return Ok(Err(failure)),
        };

        check_stage(scope, place, interface.reflection.stage, source.stage.unwrap_or(Stage::Compute))?;
        if has_two_stages {
            source.entry = Some(interface.entry.clone());
            recipe.constants = interface.constants.clone();
        }
        Ok(Ok(interface))
    }
}

/// Refuses a `given` constant that none of these stages declares.
fn check_constants(
    scope: BenchScope,
    place: &SpannedValue,
    given: &Constants,
    stages: &[Rc<ShaderInterface>],
) -> Result<()> {
    let is_declared = |name: &String| stages.iter().any(|stage| stage.constants.contains_key(name));
    let Some(name) = given.keys().find(|name| !is_declared(name)) else { return Ok(()) };
    let unset = stages.iter().flat_map(|stage| stage.unset_constants.keys());
    let suggestion = suggest(name, unset.map(String::as_str));
    let lacks = match stages {
        [only] => format!("the {} shader has no", only.reflection.stage.prose_name()),
        _ => "neither shader has a".into(),
    };
    Err(scope.error(place, format!("{lacks} constant or override `{name}`; {suggestion}")))
}

/// Refuses a shader of another stage than the pass's keys call for.
fn check_stage(scope: BenchScope, place: &SpannedValue, found: Stage, wanted: Stage) -> Result<()> {
    if found == wanted {
        return Ok(());
    }
    let remedy = match found {
        Stage::Fragment if wanted == Stage::Compute => {
            "give the pass a `target` to draw into, in place of its size"
        }
        Stage::Compute => "give the pass `threads` in place of its target",
        Stage::Fragment | Stage::Vertex => {
            "name the fragment shader in `shader`, and the other in `vertex_shader`"
        }
        _ => "only compute, vertex and fragment shaders can be timed, so use `vkarms stats` for it",
    };
    let problem = format!("{place} is a {} shader, not a {} one", found.prose_name(), wanted.prose_name());
    Err(scope.error(place, format!("{problem}; {remedy}")))
}
