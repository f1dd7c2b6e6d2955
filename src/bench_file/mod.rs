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
mod array;
mod bindings;
mod block;
mod data_files;
mod element;
mod expression;
mod file;
mod interfaces;
mod matching;
mod oracle;
mod schema;
mod source;
mod starter;
mod sweep;
pub(crate) mod variant_list;
mod workload;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::IndexSet;

use self::array::Reader;
use self::expression::{Point, spell};
use self::file::{Value, suggest};
use self::interfaces::Interfaces;
use self::schema::{File, Scope};
pub use self::starter::init;
use self::sweep::{Sweep, Tuned};
use self::workload::FileCase;
use crate::measure::{Lineup, arms_called};
use crate::plan::{Case, DEFAULT_SEED, Limits, Recipe, Work};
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

    /// Every arm's name, in the file's order.
    pub fn arms(&self) -> Vec<&str> {
        self.sweep.arms.iter().map(|arm| arm.name.as_str()).collect()
    }

    /// Every distinct pipeline of the sweep. Needs no device.
    fn recipes(&self) -> Result<IndexSet<Recipe>> {
        let mut recipes = IndexSet::new();
        for tuned in &self.sweep.arms {
            for point in &self.sweep.cases {
                for pass in &self.file.schema.arm[tuned.arm].pass {
                    recipes.insert(pass.recipe(Scope { file: &self.file, point: &joined(point, tuned) })?);
                }
            }
        }
        Ok(recipes)
    }

    /// The combinations of the arm that `reference` names, or else of the first arm if outputs are `compared` with it.
    fn references(&self, compared: bool) -> Result<Vec<String>> {
        let Some(named) = &self.file.schema.reference else {
            let leading = self.sweep.arms.iter().filter(|tuned| compared && tuned.arm == 0);
            return Ok(leading.map(|tuned| tuned.name.clone()).collect());
        };
        let found = arms_called(&self.arms(), named.get_ref());
        if found.is_empty() {
            let known = suggest(named.get_ref(), self.arms());
            return Err(self.file.error(named, format!("the reference `{named}` is no arm; {known}")));
        }
        Ok(found)
    }

    /// Checks these arms and the reference, in every case, against their shaders and the device.
    pub fn lineups(
        &self,
        chosen: &[String],
        seed: Option<u64>,
        limits: &Limits,
        shaders: &mut Shaders,
    ) -> Result<Vec<Lineup>> {
        let Self { file, sweep, .. } = self;
        let compared = file.data().any(|(_, data)| data.output && data.expect.is_none());
        let references = self.references(compared)?;
        let needed: HashSet<_> = chosen.iter().chain(&references).collect();
        let mut notices = notices(file, sweep, compared);
        let mut reader = Reader { limits, seed: seed.unwrap_or(DEFAULT_SEED), files: HashMap::new() };
        let (mut interfaces, mut lineups) = (Interfaces::new(shaders), Vec::new());
        for point in &sweep.cases {
            let scope = Scope { file, point };
            let shared = file.data().filter(|(_, data)| !data.is_scratch());
            let arrays = shared.map(|(name, data)| reader.array(scope, name, data).map(Rc::new));
            let (arrays, mut arms) = (arrays.collect::<Result<Vec<_>>>()?, HashMap::new());
            for tuned in sweep.arms.iter().filter(|tuned| needed.contains(&tuned.name)) {
                let scope = Scope { file, point: &joined(point, tuned) };
                let builder = arm::Builder::new(scope, &mut reader, &arrays);
                match builder.build(&file.schema.arm[tuned.arm], &mut interfaces) {
                    Err(error @ (Error::Input(_) | Error::Interrupted)) => return Err(error),
                    built => arms.insert(tuned.name.clone(), built.map_err(Into::into)),
                };
            }
            let workload = Box::new(FileCase {
                suite: file.name(),
                case: point
                    .iter()
                    .fold(Case::default(), |case, (name, value)| case.with(name, serde_json::json!(value))),
                arguments: arguments(&file.path, sweep, point, seed),
                work: Work {
                    bytes: amount(scope, &file.schema.bytes)?,
                    items: amount(scope, &file.schema.items)?,
                    flops: amount(scope, &file.schema.flops)?,
                },
                notices: std::mem::take(&mut notices),
                save_outputs: self.save_outputs.clone(),
                arrays,
                arms,
            });
            lineups.push(Lineup { workload, arms: chosen.into(), references: references.clone() });
        }
        Ok(lineups)
    }
}

fn joined(case: &Point, arm: &Tuned) -> Point {
    case.clone().into_iter().chain(arm.point.clone()).collect()
}

fn amount(scope: Scope, value: &Option<Value>) -> Result<Option<f64>> {
    let Some(value) = value else { return Ok(None) };
    let amount = Some(scope.number(value)?).filter(|amount| amount.is_finite() && *amount > 0.0);
    amount.map(Some).ok_or_else(|| scope.error(value, "give an amount above 0, or leave it out"))
}

/// The arguments that run one case again.
fn arguments(path: &Path, sweep: &Sweep, case: &Point, seed: Option<u64>) -> Vec<String> {
    let settings = case.iter().map(|(name, value)| format!("{name}={}", spell(value)));
    let settings = settings.chain(sweep.tuning_overrides.iter().cloned());
    let mut arguments = vec![path.display().to_string()];
    arguments.extend(settings.flat_map(|setting| ["--param".into(), setting]));
    arguments.extend(seed.into_iter().flat_map(|seed| ["--seed".into(), seed.to_string()]));
    arguments
}

fn notices(file: &File, sweep: &Sweep, compared: bool) -> Vec<String> {
    let path = file.path.display();
    let unused = sweep.unused.iter().map(|name| match name.as_str() {
        "reference" => format!("{path}: `reference` is under [params]; move it to the top"),
        "bytes" | "items" | "flops" => {
            format!("{path}: `{name}` is under [params]; for throughput, move it to the top")
        }
        _ => format!("{path}: nothing uses the parameter `{name}`, so it is not swept"),
    });
    let alone = (compared && sweep.arms.len() == 1).then(|| {
        format!(
            "{path}: a lone arm's outputs are only checked against its own other runs; add an arm or `expect`"
        )
    });
    unused.chain(alone).collect()
}
