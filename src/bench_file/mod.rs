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
mod kernels;
mod oracle;
mod schema;
mod starter;
mod sweep;
mod workload;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::IndexSet;

use self::array::Reader;
use self::expression::{Point, Scope, spell};
use self::kernels::Interfaces;
pub(crate) use self::kernels::Variant;
use self::schema::{File, Value};
pub use self::starter::init;
use self::sweep::{Sweep, Tuned};
use self::workload::{FileCase, Obstacle};
use crate::results::{Case, Device};
use crate::suites::{DEFAULT_SEED, Work, Workload};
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

/// A bench file, checked and ready to run.
pub(crate) struct Job {
    /// Every arm's name, in the file's order.
    pub arms: Vec<String>,
    /// The arm that the others are compared with, unless every output has expected contents.
    pub reference: Option<String>,
    pub workloads: Vec<Box<dyn Workload>>,
}

/// Reads a bench file and checks every arm of every case against its shaders and the device.
pub(crate) fn load(path: &Path, options: &Options, seed: Option<u64>, device: &Device) -> Result<Job> {
    let file = File::read(path)?;
    let sweep = Sweep::new(&file, &options.params)?;
    let compared = file.data().any(|(_, data)| data.output && data.expect.is_none());
    let mut notices = notices(&file, &sweep, compared);
    let mut reader =
        Reader { limits: &device.limits, seed: seed.unwrap_or(DEFAULT_SEED), files: HashMap::new() };
    let mut interfaces = Interfaces::default();
    let mut workloads: Vec<Box<dyn Workload>> = Vec::new();
    for point in &sweep.cases {
        let scope = Scope { file: &file, point };
        let shared = file.data().filter(|(_, data)| !data.is_scratch());
        let arrays = shared.map(|(name, data)| reader.array(scope, name, data).map(Rc::new));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let mut arms = HashMap::new();
        for tuned in &sweep.arms {
            let scope = Scope { file: &file, point: &joined(point, tuned) };
            let builder = arm::Builder::new(scope, &mut reader, &arrays);
            let blueprint = match builder.build(&file.schema.arm[tuned.arm], &mut interfaces) {
                Err(Error::Unsupported(reason)) => Err(Obstacle::Unsupported(reason)),
                Err(Error::Environment(reason)) => Err(Obstacle::Environment(reason)),
                built => Ok(built?),
            };
            arms.insert(tuned.name.clone(), blueprint);
        }
        workloads.push(Box::new(FileCase {
            suite: file.name(),
            case: point
                .iter()
                .fold(Case::default(), |case, (name, value)| case.with(name, serde_json::json!(value))),
            arguments: arguments(path, &sweep, point, seed),
            work: Work {
                bytes: amount(scope, &file.schema.bytes)?,
                items: amount(scope, &file.schema.items)?,
            },
            notices: std::mem::take(&mut notices),
            save_outputs: options.save_outputs.clone(),
            arrays,
            arms,
            reference: None,
        }));
    }
    let arms: Vec<_> = sweep.arms.into_iter().map(|arm| arm.name).collect();
    Ok(Job { reference: arms.first().filter(|_| compared).cloned(), arms, workloads })
}

/// Every distinct pipeline of a bench file's sweep. Needs no device.
pub(crate) fn kernels(path: &Path, options: &Options) -> Result<Vec<Variant>> {
    let file = File::read(path)?;
    let sweep = Sweep::new(&file, &options.params)?;
    let mut variants = IndexSet::new();
    for tuned in &sweep.arms {
        for point in &sweep.cases {
            for pass in &file.schema.arm[tuned.arm].pass {
                variants.insert(Variant::of(Scope { file: &file, point: &joined(point, tuned) }, pass)?);
            }
        }
    }
    Ok(variants.into_iter().collect())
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
        "bytes" | "items" => {
            format!("{path}: `{name}` is under [params]; for throughput, move it to the top")
        }
        _ => format!("{path}: nothing uses the parameter `{name}`, so it is not swept"),
    });
    let alone = (compared && sweep.arms.len() == 1).then(|| {
        format!("{path}: a lone arm's outputs are only checked for being written; add an arm or `expect`")
    });
    unused.chain(alone).collect()
}
