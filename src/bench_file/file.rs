//! A bench file with its sweep worked out, and what it says before any device or data is needed.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::arm;
use super::schema::{self, BenchScope, BenchToml};
use super::sweep::{ArmVariant, Sweep};
use crate::plan::{ArmId, PipelineRecipe};
use crate::toml_file::file::{Attachments, SpannedValue, firm};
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

/// The files that a run of this bench file reads. One that has a mistake names no others, since it will not run.
pub fn inputs(path: &Path, params: &[String]) -> Vec<PathBuf> {
    let options = Options { params: params.into(), save_outputs: None };
    BenchFile::read(path, &options).map_or_else(|_| vec![path.into()], |file| file.inputs())
}

/// The keys of a bench file, if they are valid.
pub fn read_keys(path: &Path) -> Result<toml::Table> {
    let text = schema::read_text(path)?;
    BenchToml::parse(path, text.clone())?;
    Ok(crate::toml_file::file::TomlFile::parse(path, text)?.schema)
}

pub struct BenchFile {
    pub(super) file: BenchToml,
    pub(super) sweep: Sweep,
    pub(super) save_outputs: Option<PathBuf>,
}

/// The arm that the others are held against.
pub(super) struct ReferenceChoice {
    /// An index into the file's arms.
    pub arm: usize,
    /// The combination that the file names. Without one, any of the arm's may serve.
    pub combination: Option<ArmVariant>,
}

impl BenchFile {
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        Self::new(BenchToml::read(path)?, options)
    }

    /// From text that was written from an experiment. Its paths are taken as beside `path`.
    pub fn generated(path: &Path, text: String, attached: Attachments) -> Result<Self> {
        Self::new(BenchToml::generated(path, text, attached)?, &Options::default())
    }

    fn new(file: BenchToml, options: &Options) -> Result<Self> {
        file.check_names()?;
        let sweep = Sweep::new(&file, &options.params)?;
        Ok(Self { file, sweep, save_outputs: options.save_outputs.clone() })
    }

    /// What results call it.
    pub fn name(&self) -> String {
        self.file.name()
    }

    /// Itself, the data files of every case, and the shaders whose paths no swept arm changes.
    pub(super) fn inputs(&self) -> Vec<PathBuf> {
        let Self { file, sweep, .. } = self;
        let passes = file.schema.arm.iter().flat_map(|arm| &arm.pass);
        let shaders = passes.flat_map(|pass| [Some(&pass.shader), pass.vertex_shader.as_ref()]);
        let data = file.data().flat_map(|(_, data)| [data.file.as_ref(), data.expect.as_ref()]);
        let named: Vec<&SpannedValue> =
            shaders.chain(data).flatten().filter(|value| value.get_ref().is_str()).collect();
        let mut paths = IndexSet::from([file.path.clone()]);
        for case in &sweep.cases {
            let Ok(Some(point)) = sweep.point(file, case, None) else { continue };
            let scope = BenchScope { file, point: &point };
            for path in named.iter().filter_map(|value| scope.path(value).ok()) {
                paths.insert(data::files::split_key(&path).0.into());
            }
        }
        paths.into_iter().collect()
    }

    /// Every combination of every arm, in the file's order.
    pub fn arms(&self) -> Result<Vec<ArmVariant>> {
        self.sweep.arms(&self.file)
    }

    /// The combination that a user chooses with this text, or else what is wrong with the text.
    pub fn typed(&self, text: &str) -> Result<ArmVariant, String> {
        self.sweep.typed(&self.file, text)
    }

    /// The combination that a record means, if the file still has it.
    pub fn recorded(&self, id: &ArmId) -> Option<ArmVariant> {
        self.sweep.recorded(&self.file, id)
    }

    /// The shaders of every distinct pipeline of the sweep.
    pub(super) fn recipes(&self) -> Result<IndexSet<PipelineRecipe>> {
        let mut recipes = IndexSet::new();
        let mut first_misfit = None;
        for tuned in self.arms()? {
            for case in &self.sweep.cases {
                match self.recipes_of(&tuned, case) {
                    Ok(found) => recipes.extend(found),
                    Err(error @ Error::Misfit { .. }) => first_misfit = first_misfit.or(Some(error)),
                    Err(error) => return Err(error),
                }
            }
        }
        if recipes.is_empty() {
            return Err(first_misfit.map_or_else(|| self.nothing_left(), firm));
        }
        Ok(recipes)
    }

    fn recipes_of(&self, tuned: &ArmVariant, case: &ParameterValues) -> Result<Vec<PipelineRecipe>> {
        let file = &self.file;
        match self.sweep.point(file, case, Some(tuned))? {
            Some(point) => arm::recipes(BenchScope { file, point: &point }, &file.schema.arm[tuned.arm]),
            None => Ok(Vec::new()),
        }
    }

    pub(super) fn nothing_left(&self) -> Error {
        Error::Input(format!(
            "{}: `where` rules out every combination; loosen it, or try other values",
            self.file.path.display()
        ))
    }

    /// Whether some output is held against a reference arm's.
    pub fn needs_reference(&self) -> bool {
        let oracles = &self.file.attached.oracles;
        let mut outputs = self.file.data().filter(|(_, data)| data.output);
        outputs.any(|(name, data)| data.expect.is_none() && !oracles.contains_key(name.get_ref()))
    }

    /// The arm that `reference` names. Else the first exact arm that `where` leaves, if a reference is needed.
    /// `is_known_left` spares the search for a combination of some arms.
    pub(super) fn reference(&self, is_known_left: impl Fn(usize) -> bool) -> Result<Option<ReferenceChoice>> {
        if self.file.schema.reference.is_some() || !self.needs_reference() {
            return self.named_reference();
        }
        let arms = &self.file.schema.arm;
        let is_left = |arm: usize| {
            is_known_left(arm) || !self.sweep.allowed(arm, &ParameterValues::new(), 1).codes.is_empty()
        };
        if let Some(arm) = (0..arms.len()).find(|&arm| !arms[arm].approximate && is_left(arm)) {
            return Ok(Some(ReferenceChoice { arm, combination: None }));
        }
        if (0..arms.len()).any(|arm| arms[arm].approximate && is_left(arm)) {
            let problem = "every arm is approximate, so there is nothing to measure them against";
            return Err(self
                .file
                .error(&arms[0].name, format!("{problem}; add an exact arm or `expect`")));
        }
        Ok(None)
    }

    /// The arm that `reference` names.
    pub(super) fn named_reference(&self) -> Result<Option<ReferenceChoice>> {
        let file = &self.file;
        let Some(named) = &file.schema.reference else { return Ok(None) };
        let is_named = |arm: &schema::ArmSchema| ArmId::plain(arm.name.get_ref()).answers_to(named.get_ref());
        let choice = match file.schema.arm.iter().position(is_named) {
            Some(arm) => ReferenceChoice { arm, combination: None },
            None => {
                let unknown =
                    |problem| file.error(named, format!("the reference `{named}` is no arm: {problem}"));
                let tuned = self.typed(named.get_ref()).map_err(unknown)?;
                ReferenceChoice { arm: tuned.arm, combination: Some(tuned) }
            }
        };
        if self.needs_reference() && file.schema.arm[choice.arm].approximate {
            let problem = format!("the reference `{named}` is approximate; name an exact arm");
            return Err(file.error(named, problem));
        }
        Ok(Some(choice))
    }

    /// A notice for each parameter that nothing uses.
    pub(super) fn unused_parameters(&self) -> impl Iterator<Item = String> {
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
