//! A bench file with its sweep expanded, and the questions that it can answer without a device or data.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::schema::{self, BenchScope, BenchToml};
use super::sweep::{ArmVariant, Sweep, VariantNameError};
use super::{arm, validation};
use crate::plan::{ArmId, PipelineRecipe};
use crate::toml_file::file::{Attachments, SpannedValue, TomlFile, into_input_error};
use crate::toml_file::formula::ParameterValues;
use crate::{Error, Result, data};

/// What a run can change in a bench file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Values that replace a parameter's own, each as in `n=1024,4096`.
    pub params: Vec<String>,
    /// A folder in which to save every arm's outputs, right or wrong, as `.npy` or `.png` files.
    pub save_outputs: Option<PathBuf>,
}

/// The files that a run of this bench file reads. If the bench file has a mistake it will not run, and so it is the
/// only input.
pub fn inputs(path: &Path, params: &[String]) -> Vec<PathBuf> {
    let options = Options { params: params.into(), save_outputs: None };
    match BenchFile::read(path, &options) {
        Ok(file) => file.input_paths(),
        Err(_) => vec![path.into()],
    }
}

/// Reads a bench file as an untyped table, after checking that its keys fit the schema.
pub fn read_keys(path: &Path) -> Result<toml::Table> {
    let text = schema::read_text(path)?;
    BenchToml::parse(path, text.clone())?;
    Ok(TomlFile::parse(path, text)?.schema)
}

/// A validated bench file, with its parameters sorted into those that give cases and those that give variants.
pub struct BenchFile {
    pub(super) file: BenchToml,
    pub(super) sweep: Sweep,
    pub(super) save_outputs: Option<PathBuf>,
}

/// The reference arm, whose outputs the other arms' outputs are compared with.
pub(super) struct ReferenceChoice {
    /// An index into the file's arms.
    pub arm: usize,
    /// The variant that the key `reference` names. Without one, any variant of the arm may serve.
    pub variant: Option<ArmVariant>,
}

impl BenchFile {
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        Self::new(BenchToml::read(path)?, options)
    }

    /// Parses text that was generated from an experiment. Paths in the text are relative to the folder of `path`.
    pub fn generated(path: &Path, text: String, attached: Attachments) -> Result<Self> {
        Self::new(BenchToml::generated(path, text, attached)?, &Options::default())
    }

    fn new(file: BenchToml, options: &Options) -> Result<Self> {
        validation::validate(&file)?;
        let sweep = Sweep::new(&file, &options.params)?;
        Ok(Self { file, sweep, save_outputs: options.save_outputs.clone() })
    }

    /// The suite's name in results.
    pub fn name(&self) -> String {
        self.file.name()
    }

    /// The paths of the bench file, of every case's data files, and of the shaders whose paths are the same in
    /// every variant.
    pub(super) fn input_paths(&self) -> Vec<PathBuf> {
        let Self { file, sweep, .. } = self;
        let shaders = file.passes().flat_map(|pass| [Some(&pass.shader), pass.vertex_shader.as_ref()]);
        let data_files = file
            .data()
            .flat_map(|(_, data)| [data.file.as_ref(), data.stencil_file.as_ref(), data.expect.as_ref()]);
        let templates: Vec<&SpannedValue> = shaders
            .chain(data_files)
            .flatten()
            .filter(|value| value.get_ref().is_str())
            .collect();

        let mut paths = IndexSet::from([file.path.clone()]);
        for case in &sweep.cases {
            let Ok(Some(params)) = sweep.resolve_params(file, case, None) else { continue };
            let scope = BenchScope { file, params: &params };
            for template in &templates {
                let Ok(path) = scope.path(template) else { continue };
                let (path, _) = data::files::split_key(&path);
                paths.insert(path.into());
            }
        }
        paths.into_iter().collect()
    }

    /// Every variant of every arm, in the file's order.
    pub fn variants(&self) -> Result<Vec<ArmVariant>> {
        self.sweep.all_variants(&self.file)
    }

    /// The variant that a user chooses by typing text such as `tiled tile=16`.
    pub fn parse_variant(&self, text: &str) -> Result<ArmVariant, VariantNameError> {
        self.sweep.parse_variant(&self.file, text)
    }

    /// The variant that an id from saved results refers to, if the file still has it.
    pub fn find_recorded(&self, id: &ArmId) -> Option<ArmVariant> {
        self.sweep.find_recorded(&self.file, id)
    }

    /// The recipe of every distinct pipeline of the sweep. Combinations that do not fit are skipped, unless none fits.
    pub(super) fn recipes(&self) -> Result<IndexSet<PipelineRecipe>> {
        let mut recipes = IndexSet::new();
        let mut first_misfit = None;
        for variant in self.variants()? {
            for case in &self.sweep.cases {
                match self.recipes_of(&variant, case) {
                    Ok(found) => recipes.extend(found),
                    Err(misfit @ Error::Misfit { .. }) => first_misfit = first_misfit.or(Some(misfit)),
                    Err(error) => return Err(error),
                }
            }
        }

        if !recipes.is_empty() {
            return Ok(recipes);
        }
        match first_misfit {
            Some(misfit) => Err(into_input_error(misfit)),
            None => Err(self.all_ruled_out_error()),
        }
    }

    fn recipes_of(&self, variant: &ArmVariant, case: &ParameterValues) -> Result<Vec<PipelineRecipe>> {
        let file = &self.file;
        match self.sweep.resolve_params(file, case, Some(variant))? {
            Some(params) => arm::recipes(BenchScope { file, params: &params }, &file.schema.arm[variant.arm]),
            None => Ok(Vec::new()),
        }
    }

    pub(super) fn all_ruled_out_error(&self) -> Error {
        Error::Input(format!(
            "{}: `where` rules out every combination; loosen it, or try other values",
            self.file.path.display()
        ))
    }

    /// Whether some output has neither `expect` nor a checking closure, and so needs a reference arm.
    pub fn needs_reference(&self) -> bool {
        let oracles = &self.file.attached.oracles;
        let mut outputs = self.file.data().filter(|(_, data)| data.output);
        outputs.any(|(name, data)| data.expect.is_none() && !oracles.contains_key(name.get_ref()))
    }

    /// Chooses the arm that the key `reference` names. If the file names none but needs one, this chooses the
    /// first exact arm that has a variant which `where` allows.
    ///
    /// `is_known_allowed` tells which arms the caller knows to have such a variant, which saves searching for one.
    pub(super) fn choose_reference(
        &self,
        is_known_allowed: impl Fn(usize) -> bool,
    ) -> Result<Option<ReferenceChoice>> {
        if self.file.schema.reference.is_some() || !self.needs_reference() {
            return self.named_reference();
        }

        let arms = &self.file.schema.arm;
        let is_allowed = |arm: usize| {
            is_known_allowed(arm)
                || !self.sweep.first_allowed(arm, &ParameterValues::new(), 1).codes.is_empty()
        };
        if let Some(arm) = (0..arms.len()).find(|&arm| !arms[arm].approximate && is_allowed(arm)) {
            return Ok(Some(ReferenceChoice { arm, variant: None }));
        }
        if (0..arms.len()).any(|arm| arms[arm].approximate && is_allowed(arm)) {
            let problem = "every arm is approximate, so there is nothing to measure them against";
            return Err(self
                .file
                .error(&arms[0].name, format!("{problem}; add an exact arm or `expect`")));
        }
        Ok(None)
    }

    /// The arm or variant that the key `reference` names, if the file has that key.
    pub(super) fn named_reference(&self) -> Result<Option<ReferenceChoice>> {
        let file = &self.file;
        let Some(name) = &file.schema.reference else { return Ok(None) };

        let is_named = |arm: &schema::ArmSchema| ArmId::plain(arm.name.get_ref()).answers_to(name.get_ref());
        let choice = if let Some(arm) = file.schema.arm.iter().position(is_named) {
            ReferenceChoice { arm, variant: None }
        } else {
            let unknown = |problem| file.error(name, format!("the reference `{name}` is no arm: {problem}"));
            let variant = self.parse_variant(name.get_ref()).map_err(unknown)?;
            ReferenceChoice { arm: variant.arm, variant: Some(variant) }
        };

        if self.needs_reference() && file.schema.arm[choice.arm].approximate {
            let problem = format!("the reference `{name}` is approximate; name an exact arm");
            return Err(file.error(name, problem));
        }
        Ok(Some(choice))
    }

    /// A notice for each parameter that nothing uses. Some are top-level keys written under `[params]` by mistake.
    pub(super) fn unused_parameter_notices(&self) -> impl Iterator<Item = String> {
        let path = self.file.path.display();
        self.sweep.unused.iter().map(move |name| match name.as_str() {
            "reference" => format!("{path}: `reference` is under [params]; move it to the top"),
            "bytes" | "items" | "flops" => {
                format!("{path}: `{name}` is under [params]; for throughput, move it to the top")
            }
            _ => format!("{path}: nothing uses the parameter `{name}`, so it is not swept"),
        })
    }
}
