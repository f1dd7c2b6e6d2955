//! The options that choose the cases of the sort and lbvh suites, and the source of each case's keys or boxes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::ValueEnum;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::{ALL_PASSES, INDEX_BITS};
use crate::results::Case;
use crate::suites::{self, DEFAULT_SEED, Flag};
use crate::{Error, Result};

/// The most keys or instances whose indices fit below a Morton code.
pub const MAX_INDEXED_COUNT: u32 = 1 << INDEX_BITS;

/// The kind of item that a suite takes as input: keys or boxes.
#[derive(Clone, Copy)]
pub struct ItemKind {
    /// What messages call the items, in the plural.
    pub name: &'static str,
    pub max_count: u32,
}

/// The frames of the `moving` distribution are numbered below this.
const MAX_FRAMES: u32 = 10_000;

/// The size of the scene in which the one-workgroup radix sort was reported to fail.
const REPORTED_COUNT: u32 = 1011;
/// The counts that run when `--count` is not given.
const MAIN_COUNTS: [u32; 3] = [1024, 4096, 16_384];

/// Which cases of the sort and lbvh suites to run.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "sort-options")]
#[command(next_help_heading = "Suites sort and lbvh")]
#[non_exhaustive]
pub struct Options {
    /// Numbers of keys, up to 16777216, or of instances, up to 4194304 [default: 1024,4096,16384]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pub count: Vec<u32>,
    /// How generated keys or instances are spread [default: with --count, all but `moving`]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', ignore_case = true)]
    pub distribution: Vec<Distribution>,
    /// Run this many frames of the `moving` distribution, each as a case
    #[arg(long, value_name = "N")]
    pub frames: Option<u32>,
    /// The first of those frames [default: 0]
    #[arg(long, value_name = "N")]
    pub first_frame: Option<u32>,
    /// Give each of the sort suite's keys a 32-bit value, and demand that equal keys keep their order
    #[arg(long)]
    pub values: bool,
    /// Size the sort suite's buffers and dispatches for this many keys, and give the true count only in a buffer
    #[arg(long, value_name = "N")]
    pub capacity: Option<u32>,
    /// Stop the sort suite's one-workgroup radix arms after this many 4-bit passes, 1 to 8
    #[arg(long, value_name = "N")]
    pub passes: Option<u32>,
    /// Check every scan value and destination of those arms against the CPU's
    #[arg(long)]
    pub trace: bool,
}

/// How generated keys, or the instances that they stand for, are spread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Distribution {
    /// Independent random positions
    Random,
    /// Evenly spaced, in shuffled order
    Uniform,
    /// All with one Morton code
    OneBucket,
    /// A tight cluster with high codes, and one small object below it
    OutlierLow,
    /// A tight cluster with low codes, and one small object above it
    OutlierHigh,
    /// Already in order
    Sorted,
    /// In descending order
    Reversed,
    /// Random positions in one plane
    Flat,
    /// Nothing, whatever the count
    Empty,
    /// A tight cluster, and one small object that circles it in 100 frames
    Moving,
    /// Only 16 different keys or positions
    FewDistinct,
    /// Each bit of a key or coordinate set once in 16 times
    LowEntropy,
}

impl Distribution {
    /// Every distribution but `Moving`.
    pub(crate) const WITHOUT_FRAMES: [Self; 11] = [
        Self::Random,
        Self::Uniform,
        Self::OneBucket,
        Self::OutlierLow,
        Self::OutlierHigh,
        Self::Sorted,
        Self::Reversed,
        Self::Flat,
        Self::FewDistinct,
        Self::LowEntropy,
        Self::Empty,
    ];

    /// The distribution's name on the command line and in a case.
    fn name(self) -> String {
        self.to_possible_value().expect("no variant is skipped").get_name().into()
    }
}

impl Options {
    pub(super) fn flags(&self) -> Vec<Flag> {
        vec![
            ("--count", !self.count.is_empty()),
            ("--distribution", !self.distribution.is_empty()),
            ("--frames", self.frames.is_some()),
            ("--first-frame", self.first_frame.is_some()),
            ("--values", self.values),
            ("--capacity", self.capacity.is_some()),
            ("--passes", self.passes.is_some()),
            ("--trace", self.trace),
        ]
    }

    /// The value of `--passes` or its default, if it is in range.
    pub(crate) fn checked_passes(&self) -> Result<u32> {
        match self.passes.unwrap_or(ALL_PASSES) {
            passes @ 1..=ALL_PASSES => Ok(passes),
            passes => Err(Error::Input(format!("--passes {passes}: give a number from 1 to {ALL_PASSES}"))),
        }
    }

    fn has_frames(&self) -> bool {
        self.frames.is_some() || self.first_frame.is_some()
    }

    /// The frames of the `moving` distribution to run, if the flags that choose them are valid.
    fn checked_frames(&self) -> Result<std::ops::Range<u32>> {
        let first = self.first_frame.unwrap_or(0);
        let frames = self.frames.unwrap_or(1);
        if frames == 0 || first.saturating_add(frames) > MAX_FRAMES {
            return Err(Error::Input(format!(
                "--frames {frames} from frame {first}: give at least one frame, and none past frame {}",
                MAX_FRAMES - 1
            )));
        }
        if self.has_frames()
            && !self.distribution.is_empty()
            && !self.distribution.contains(&Distribution::Moving)
        {
            return Err(Error::Input(
                "only `--distribution moving` has frames; add it, or leave out the frames".into(),
            ));
        }
        Ok(first..first + frames)
    }

    /// Each count and distribution to run. When the options choose neither, that is `random` at the main counts, and
    /// then each of `edge_cases` at one small count.
    fn counts_and_distributions(
        &self,
        options: &suites::Options,
        edge_cases: &[Distribution],
    ) -> Vec<(u32, Distribution)> {
        let distributions: &[Distribution] = if !self.distribution.is_empty() {
            &self.distribution
        } else if self.has_frames() {
            &[Distribution::Moving]
        } else if options.only_typical {
            &[Distribution::Random]
        } else if options.all || !self.count.is_empty() {
            &Distribution::WITHOUT_FRAMES
        } else {
            return default_cases(edge_cases);
        };

        let counts = if !self.count.is_empty() {
            self.count.clone()
        } else if distributions == [Distribution::Moving] {
            vec![REPORTED_COUNT]
        } else if options.all {
            [&MAIN_COUNTS[..], &[MAX_INDEXED_COUNT]].concat()
        } else {
            MAIN_COUNTS.to_vec()
        };

        let mut cases = Vec::new();
        for count in counts {
            for &distribution in distributions {
                cases.push((count, distribution));
            }
        }
        cases
    }
}

/// The counts and distributions that run when the options choose none.
fn default_cases(edge_cases: &[Distribution]) -> Vec<(u32, Distribution)> {
    let mut cases = MAIN_COUNTS.map(|count| (count, Distribution::Random)).to_vec();
    for &distribution in edge_cases {
        if distribution != Distribution::Random {
            cases.push((REPORTED_COUNT, distribution));
        }
    }
    cases
}

/// Where the keys or boxes of one case come from.
#[derive(Clone, Debug)]
pub enum InputSource {
    Generated(GeneratorParams),
    File(PathBuf),
}

/// Everything that determines a generated list of keys or boxes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GeneratorParams {
    pub distribution: Distribution,
    pub count: u32,
    /// The frame of the `moving` distribution. It is 0 for any other.
    pub frame: u32,
    pub seed: u64,
}

impl GeneratorParams {
    pub fn seeded_rng(&self) -> ChaCha8Rng {
        ChaCha8Rng::seed_from_u64(self.seed)
    }

    /// How far round the cluster the moving object is, in radians.
    pub fn orbit_angle(&self) -> f32 {
        const FRAMES_PER_TURN: f32 = 100.0;
        self.frame as f32 / FRAMES_PER_TURN * std::f32::consts::TAU
    }
}

impl InputSource {
    /// The source of each case that the options ask for. The distributions in `edge_cases` run at one small count
    /// when the options ask for no case.
    pub fn from_options(
        options: &suites::Options,
        edge_cases: &[Distribution],
        items: ItemKind,
    ) -> Result<Vec<Self>> {
        let sort_options = &options.sort;
        if let Some(path) = &options.input {
            if !sort_options.count.is_empty()
                || !sort_options.distribution.is_empty()
                || sort_options.has_frames()
            {
                return Err(Error::Input(format!(
                    "{}: --count, --distribution and --frames describe generated data; leave them out, or --input",
                    path.display()
                )));
            }
            return Ok(vec![Self::File(path.clone())]);
        }

        let ItemKind { name, max_count } = items;
        if let Some(count) = sort_options.count.iter().find(|&&count| count > max_count) {
            return Err(Error::Input(format!("--count {count}: give at most {max_count} {name}")));
        }
        let moving_frames = sort_options.checked_frames()?;
        let seed = options.seed.unwrap_or(DEFAULT_SEED);

        let mut seen = BTreeSet::new();
        let mut sources = Vec::new();
        for (count, distribution) in sort_options.counts_and_distributions(options, edge_cases) {
            // `empty` is the same case at every count, so it runs once.
            let count = if distribution == Distribution::Empty { 0 } else { count };
            let is_new = seen.insert((count, distribution as u8));
            if !is_new {
                continue;
            }
            let frames = if distribution == Distribution::Moving { moving_frames.clone() } else { 0..1 };
            for frame in frames {
                sources.push(Self::Generated(GeneratorParams { distribution, count, frame, seed }));
            }
        }
        Ok(sources)
    }

    pub fn generator_params(&self) -> Option<&GeneratorParams> {
        match self {
            Self::Generated(params) => Some(params),
            Self::File(_) => None,
        }
    }

    /// The axes that name this input in results. `count` is the number of its keys or boxes.
    pub fn case(&self, count: u32) -> Case {
        let mut case = Case::default().with("count", count);
        match *self {
            Self::File(ref path) => case = case.with("input", path.display().to_string()),
            Self::Generated(GeneratorParams { distribution, frame, seed, .. }) => {
                case = case.with("distribution", distribution.name());
                if distribution == Distribution::Moving {
                    case = case.with("frame", frame);
                }
                if seed != DEFAULT_SEED {
                    case = case.with("seed", seed);
                }
            }
        }
        case
    }

    /// The command-line arguments that choose just this input, starting with the suite's name.
    pub fn arguments(&self, suite: &str) -> Vec<String> {
        let mut arguments = vec![suite.to_owned()];
        let mut add = |flag: &str, value: String| arguments.extend([flag.into(), value]);
        match *self {
            Self::File(ref path) => add("--input", path.display().to_string()),
            Self::Generated(GeneratorParams { distribution, count, frame, seed }) => {
                add("--count", count.to_string());
                add("--distribution", distribution.name());
                if frame != 0 {
                    add("--first-frame", frame.to_string());
                }
                if seed != DEFAULT_SEED {
                    add("--seed", seed.to_string());
                }
            }
        }
        arguments
    }
}
