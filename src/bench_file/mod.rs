//! Users' bench files: TOML that names buffers and the arms that compete on them. `docs/own-kernels.md` describes the
//! format. [`Experiment::load`](crate::Experiment::load) reads one, and [`crate::bench`] takes one in place of a suite's
//! name:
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

// A file passes through these modules in this order:
//
// 1. `schema` parses the TOML, and `validation` checks what needs no parameters.
// 2. `sweep` expands the parameters into cases, and into variants of each arm. `file` holds the result.
// 3. `lineups` builds every case with all its variants, or `space` offers the variants to a search.
// 4. `case` builds one case: `reader` makes its buffers and images, and `arm` a plan for each variant.
// 5. `workload` hands the case to the harness, and judges outputs with `comparison`, `deviation` and `blindness`.
//    For a draw, those also need `undrawn` and `draw_tolerance`.
mod arm;
mod blindness;
mod case;
mod comparison;
mod deviation;
mod draw_tolerance;
mod file;
mod lineups;
mod matching;
mod reader;
mod resource_ref;
mod schema;
mod space;
mod starter;
mod sweep;
mod undrawn;
mod validation;
pub(crate) mod variant_list;
mod workload;

pub(crate) use self::case::PreparedCase;
pub use self::file::Options;
pub(crate) use self::file::{BenchFile, inputs, read_keys};
pub(crate) use self::space::Space;
pub use self::starter::init;
pub(crate) use self::sweep::ArmVariant;
pub(crate) use self::workload::{FileCase, OutputLayout};
