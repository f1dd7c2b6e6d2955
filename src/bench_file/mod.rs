//! Users' bench files: TOML that names buffers and the arms that compete on them. Give one to
//! [`crate::bench`] in place of a suite's name. `docs/own-kernels.md` describes the format.
//!
//! ```
//! use vkarms::bench::{Selection, Timing, bench};
//! use vkarms::results::Document;
//!
//! let folder = tempfile::tempdir()?;
//! let bench_file = vkarms::bench_file::init(&folder)?;
//!
//! let mut selection = Selection::default();
//! selection.suite = Some(bench_file.display().to_string());
//! selection.file.params = vec!["rows=16".into(), "group=32,64".into()];
//!
//! let record = bench(&selection, &Timing::default(), &())?;
//! assert!(record.all_verified());
//! let arms: Vec<_> = record.results.iter().map(|result| result.arm.as_str()).collect();
//! assert_eq!(arms, ["serial", "tree:group=32", "tree:group=64"]);
//!
//! vkarms::report::write(&[Document::Bench(record)], &folder.path().join("page.html"))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arm;
mod blindness;
mod casting;
mod data;
mod deviation;
mod file;
mod formula;
mod matching;
mod number;
mod oracle;
pub(crate) mod pass_list;
mod reference;
mod schema;
mod scope;
mod source;
mod space;
mod starter;
mod sweep;
pub(crate) mod variant_list;
mod workload;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::IndexSet;

use self::arm::Interfaces;
use self::casting::Casting;
use self::data::Reader;
pub(crate) use self::data::files::{FILE_LIMIT as DATA_FILE_LIMIT, read_list};
pub(crate) use self::data::{Element, Members, Run};
use self::file::Value;
use self::formula::{Point, spell};
use self::schema::{File, Scope};
use self::scope::firm;
pub(crate) use self::space::{Space, Stage};
pub use self::starter::init;
pub(crate) use self::sweep::Tuned;
use self::sweep::{Sweep, argument};
pub(crate) use self::workload::FileCase;
use crate::measure::{Lineup, arms_called};
use crate::plan::{Case, DEFAULT_SEED, Limits, Recipe, Work};
use crate::saving::{Folder, Inputs};
use crate::worker::Shaders;
use crate::{Error, Result};

/// What the command line can change in a bench file.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "bench-file")]
#[command(next_help_heading = "Bench files")]
#[non_exhaustive]
pub struct Options {
    /// Replace a parameter's values, as in n=1024,4096; may be repeated
    #[arg(long = "param", short = 'p', value_name = "NAME=VALUES")]
    pub params: Vec<String>,
    /// Save every arm's outputs, right or wrong, as .npy or .png files under this folder
    #[arg(long, value_name = "FOLDER")]
    pub save_outputs: Option<PathBuf>,
}

/// The files that a run of this bench file reads. One that has a mistake names no others, since it will not run.
pub(crate) fn inputs(path: &Path, params: &[String]) -> Vec<PathBuf> {
    let options = Options { params: params.into(), save_outputs: None };
    BenchFile::read(path, &options).map_or_else(|_| vec![path.into()], |file| file.inputs())
}

/// A bench file, with its sweep worked out.
pub(crate) struct BenchFile {
    file: File,
    sweep: Sweep,
    save_outputs: Option<PathBuf>,
}

impl BenchFile {
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        let file = File::read(path)?;
        Ok(Self {
            sweep: Sweep::new(&file, &options.params)?,
            file,
            save_outputs: options.save_outputs.clone(),
        })
    }

    /// Itself, the data files of every case, and the shaders whose paths no swept arm changes.
    fn inputs(&self) -> Vec<PathBuf> {
        let Self { file, sweep, .. } = self;
        let passes = file.schema.arm.iter().flat_map(|arm| &arm.pass);
        let shaders = passes.flat_map(|pass| [Some(&pass.shader), pass.vertex_shader.as_ref()]);
        let data = file.data().flat_map(|(_, data)| [data.file.as_ref(), data.expect.as_ref()]);
        let named: Vec<&Value> =
            shaders.chain(data).flatten().filter(|value| value.get_ref().is_str()).collect();
        let mut paths = IndexSet::from([file.path.clone()]);
        for case in &sweep.cases {
            let Ok(Some(point)) = sweep.point(file, case, None) else { continue };
            let scope = Scope { file, point: &point };
            for path in named.iter().filter_map(|value| scope.path(value).ok()) {
                paths.insert(data::files::split_key(&path).0.into());
            }
        }
        paths.into_iter().collect()
    }

    /// Every combination of every arm, in the file's order.
    pub fn arms(&self) -> Result<Vec<Tuned>> {
        self.sweep.arms(&self.file)
    }

    /// The shaders of every distinct pipeline of the sweep. Needs no device.
    fn recipes(&self) -> Result<IndexSet<Recipe>> {
        let (file, arms, mut recipes, mut misfit) = (&self.file, self.arms()?, IndexSet::new(), None);
        for (tuned, case) in
            arms.iter().flat_map(|tuned| self.sweep.cases.iter().map(move |case| (tuned, case)))
        {
            let of_point =
                |point: Point| arm::recipes(Scope { file, point: &point }, &file.schema.arm[tuned.arm]);
            match self.sweep.point(file, case, Some(tuned)).and_then(|point| point.map(of_point).transpose())
            {
                Ok(found) => recipes.extend(found.into_iter().flatten()),
                Err(error @ Error::Unsupported(_)) => misfit = misfit.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        if recipes.is_empty() { Err(misfit.map_or_else(|| self.nothing_left(), firm)) } else { Ok(recipes) }
    }

    fn nothing_left(&self) -> Error {
        Error::Input(format!(
            "{}: `where` rules out every combination; loosen it, or try other values",
            self.file.path.display()
        ))
    }

    /// Whether some output is held against a reference arm's.
    pub fn needs_reference(&self) -> bool {
        self.file.data().any(|(_, data)| data.output && data.expect.is_none())
    }

    /// The arm that `reference` names, with the combination if it names one. Else the first exact arm that `where`
    /// leaves, if a reference is needed. `is_known_left` spares the search for a combination of some arms.
    fn reference(&self, is_known_left: impl Fn(usize) -> bool) -> Result<Option<(usize, Option<Tuned>)>> {
        let arms = &self.file.schema.arm;
        if self.file.schema.reference.is_some() || !self.needs_reference() {
            return self.named_reference();
        }
        let is_left =
            |&arm: &usize| is_known_left(arm) || !self.sweep.allowed(arm, &Point::new(), 1).codes.is_empty();
        match (0..arms.len()).filter(|&arm| !arms[arm].approximate).find(is_left) {
            None if (0..arms.len()).any(|arm| arms[arm].approximate && is_left(&arm)) => Err(self.file.error(
                &arms[0].name,
                "every arm is approximate, so there is nothing to measure them against; add an exact arm or `expect`",
            )),
            first => Ok(first.map(|arm| (arm, None))),
        }
    }

    /// The arm that `reference` names, with the combination if it names one.
    fn named_reference(&self) -> Result<Option<(usize, Option<Tuned>)>> {
        let file = &self.file;
        let arms = &file.schema.arm;
        let Some(named) = &file.schema.reference else { return Ok(None) };
        let is_named = |arm: &schema::Arm| !arms_called(&[arm.name.get_ref()], named.get_ref()).is_empty();
        let (arm, only) = match arms.iter().position(is_named) {
            Some(arm) => (arm, None),
            None => {
                let unknown =
                    |problem| file.error(named, format!("the reference `{named}` is no arm: {problem}"));
                self.named(named.get_ref()).map(|tuned| (tuned.arm, Some(tuned))).map_err(unknown)?
            }
        };
        if self.needs_reference() && arms[arm].approximate {
            return Err(
                file.error(named, format!("the reference `{named}` is approximate; name an exact arm"))
            );
        }
        Ok(Some((arm, only)))
    }

    /// Checks the chosen ones among `all` its arms, and the reference, in every case, against their shaders and the device.
    pub fn lineups(
        &self,
        all: &[Tuned],
        chosen: &[String],
        seed: Option<u64>,
        limits: &Limits,
        shaders: &mut Shaders,
    ) -> Result<Vec<Lineup>> {
        let (Self { file, sweep, .. }, compared, reference) =
            (self, self.needs_reference(), self.reference(|_| false)?);
        let leads = |tuned: &&Tuned| {
            reference
                .as_ref()
                .is_some_and(|(arm, only)| tuned.arm == *arm && only.iter().all(|only| only == *tuned))
        };
        let references = Vec::from_iter(all.iter().filter(leads).map(|tuned| tuned.name.clone()));
        if let Some(named) = file.schema.reference.as_ref().filter(|_| references.is_empty()) {
            return Err(file.error(named, format!("`where` rules out the reference `{named}`; name another")));
        }
        let needed: HashSet<_> = chosen.iter().chain(&references).collect();
        let mut reader = Reader::new(limits, seed.unwrap_or(DEFAULT_SEED));
        reader.notices.extend(self.unused_parameters().chain(notices(file, all, compared)));
        let (mut casting, mut lineups) = (Casting::new(&mut reader, Interfaces::new(shaders)), Vec::new());
        let inputs = self.save_outputs.as_ref().map(|_| Inputs::new(self.inputs())).unwrap_or_default();
        for case in &sweep.cases {
            let Some(mut workload) = self.workload(case, seed, casting.reader).map_err(firm)? else {
                continue;
            };
            casting.case(
                self,
                case,
                all.iter().filter(|tuned| needed.contains(&tuned.name)),
                &mut workload,
            )?;
            workload.check_saving(&inputs)?;
            let present = |names: &[String]| {
                Vec::from_iter(names.iter().filter(|name| workload.arms.contains_key(*name)).cloned())
            };
            let (arms, leading) = (present(chosen), present(&references));
            if let Some(first) =
                references.first().filter(|_| compared && leading.is_empty() && !arms.is_empty())
            {
                let problem = format!("`where` rules out the reference `{first}` at {}", workload.case);
                return Err(Error::Input(format!(
                    "{}: {problem}; name another with `reference = \"ARM\"`",
                    file.path.display()
                )));
            }
            lineups.extend((!arms.is_empty()).then(|| Lineup {
                workload: Box::new(workload),
                arms,
                references: leading,
            }));
        }
        casting.finish()?;
        if let Some(folder) = &self.save_outputs {
            Folder::open(folder)?.check_writable()?;
        }
        if lineups.is_empty() { Err(self.nothing_left()) } else { Ok(lineups) }
    }

    /// A case without its arms, unless a condition rules it out.
    fn workload(&self, case: &Point, seed: Option<u64>, reader: &mut Reader) -> Result<Option<FileCase>> {
        let Self { file, sweep, .. } = self;
        let Some(point) = sweep.point(file, case, None)? else { return Ok(None) };
        let scope = Scope { file, point: &point };
        let shared = file.data().filter(|(_, data)| !data.is_scratch());
        Ok(Some(FileCase {
            suite: file.name(),
            case: case_of(case),
            arguments: arguments(&file.path, sweep, case, seed),
            arrays: shared
                .map(|(name, data)| reader.array(scope, name, data).map(Rc::new))
                .collect::<Result<_>>()?,
            work: Work {
                bytes: amount(scope, &file.schema.bytes)?,
                items: amount(scope, &file.schema.items)?,
                flops: amount(scope, &file.schema.flops)?,
            },
            notices: Vec::new(),
            save_outputs: self.save_outputs.clone(),
            arms: Default::default(),
            approximate: Default::default(),
        }))
    }

    fn unused_parameters(&self) -> impl Iterator<Item = String> {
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

/// Values of parameters as records have them.
pub(crate) fn case_of(point: &Point) -> Case {
    let axis =
        |value: &toml::Value| if value.is_table() { spell(value).into() } else { serde_json::json!(value) };
    point.iter().fold(Case::default(), |case, (name, value)| case.with(name, axis(value)))
}

/// Each as `--param` takes it.
fn settings<'p>(values: impl Iterator<Item = (&'p String, &'p toml::Value)>) -> impl Iterator<Item = String> {
    values.map(|(name, value)| format!("{name}={}", argument(value)))
}

fn amount(scope: Scope, value: &Option<Value>) -> Result<Option<f64>> {
    let Some(value) = value else { return Ok(None) };
    let amount = Some(scope.number(value)?).filter(|amount| amount.is_finite() && *amount > 0.0);
    amount.map(Some).ok_or_else(|| scope.error(value, "give an amount above 0, or leave it out"))
}

/// The arguments that run one case again.
fn arguments(path: &Path, sweep: &Sweep, case: &Point, seed: Option<u64>) -> Vec<String> {
    let settings = settings(case.iter()).chain(sweep.tuning_overrides.iter().cloned());
    let mut arguments = vec![crate::paths::as_argument(path)];
    arguments.extend(settings.flat_map(|setting| ["--param".into(), setting]));
    arguments.extend(seed.into_iter().flat_map(|seed| ["--seed".into(), seed.to_string()]));
    arguments
}

fn notices(file: &File, arms: &[Tuned], compared: bool) -> Vec<String> {
    let path = file.path.display();
    let alone = (compared && arms.len() == 1).then(|| {
        format!(
            "{path}: a lone arm's outputs are only checked against its own other runs; add an arm or `expect`"
        )
    });
    let absent =
        file.schema.arm.iter().enumerate().filter(|(index, _)| arms.iter().all(|tuned| tuned.arm != *index));
    let absent =
        absent.map(|(_, arm)| format!("{path}: `where` rules out every combination of arm `{}`", arm.name));
    alone.into_iter().chain(absent).collect()
}
