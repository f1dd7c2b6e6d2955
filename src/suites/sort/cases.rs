//! Which inputs the sort and lbvh suites run on.

use std::path::PathBuf;

use clap::ValueEnum;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::{ALL_PASSES, INDEX_BITS};
use crate::results::Case;
use crate::suites::{self, DEFAULT_SEED, Flag};
use crate::{Error, Result};

/// The most keys or instances whose indices fit below a Morton code.
pub const MOST_INDEXED: u32 = 1 << INDEX_BITS;

/// What a suite takes.
#[derive(Clone, Copy)]
pub struct ItemKind {
    pub name: &'static str,
    pub most: u32,
}

const MAX_FRAMES: u32 = 10_000;

/// The size of the scene in which the one-workgroup radix sort was reported to fail.
const REPORTED_COUNT: u32 = 1011;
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
    /// Those that have no frames.
    pub(crate) const STILL: [Self; 11] = [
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

    pub(crate) fn checked_passes(&self) -> Result<u32> {
        match self.passes.unwrap_or(ALL_PASSES) {
            passes @ 1..=ALL_PASSES => Ok(passes),
            passes => Err(Error::Input(format!("--passes {passes}: give a number from 1 to {ALL_PASSES}"))),
        }
    }

    fn has_frames(&self) -> bool {
        self.frames.is_some() || self.first_frame.is_some()
    }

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

    /// Each count and distribution to run. `survey` is run at one small size when nothing is asked for.
    fn pairs(&self, options: &suites::Options, survey: &[Distribution]) -> Vec<(u32, Distribution)> {
        let all = options.all;
        let cross = |counts: &[u32], distributions: &[Distribution]| -> Vec<_> {
            counts
                .iter()
                .flat_map(|&count| distributions.iter().map(move |&each| (count, each)))
                .collect()
        };
        let distributions = match self.distribution.as_slice() {
            [] if self.has_frames() => &[Distribution::Moving],
            [] if options.only_typical => &[Distribution::Random],
            [] if self.count.is_empty() && !all => {
                let small = survey.iter().filter(|&&each| each != Distribution::Random);
                let small = small.map(|&each| (REPORTED_COUNT, each)).collect();
                return [cross(&MAIN_COUNTS, &[Distribution::Random]), small].concat();
            }
            [] => &Distribution::STILL[..],
            given => given,
        };
        match self.count.as_slice() {
            [] if distributions == [Distribution::Moving] => cross(&[REPORTED_COUNT], distributions),
            [] if all => cross(&[&MAIN_COUNTS[..], &[MOST_INDEXED]].concat(), distributions),
            [] => cross(&MAIN_COUNTS, distributions),
            given => cross(given, distributions),
        }
    }
}

/// Where the keys or boxes of one case come from.
#[derive(Clone, Debug)]
pub enum KeySource {
    Generated(GeneratedKeys),
    File(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GeneratedKeys {
    pub distribution: Distribution,
    pub count: u32,
    /// 0 unless the distribution moves.
    pub frame: u32,
    pub seed: u64,
}

impl GeneratedKeys {
    pub fn random(&self) -> ChaCha8Rng {
        ChaCha8Rng::seed_from_u64(self.seed)
    }

    /// How far round the cluster the moving object is, in radians.
    pub fn angle(&self) -> f32 {
        const FRAMES_A_TURN: f32 = 100.0;
        self.frame as f32 / FRAMES_A_TURN * std::f32::consts::TAU
    }
}

impl KeySource {
    /// The cases that the options ask for.
    pub fn all(options: &suites::Options, survey: &[Distribution], items: ItemKind) -> Result<Vec<Self>> {
        let own = &options.sort;
        if let Some(path) = &options.input {
            if !own.count.is_empty() || !own.distribution.is_empty() || own.has_frames() {
                return Err(Error::Input(format!(
                    "{}: --count, --distribution and --frames describe generated data; leave them out, or --input",
                    path.display()
                )));
            }
            return Ok(vec![Self::File(path.clone())]);
        }
        let ItemKind { name, most } = items;
        if let Some(count) = own.count.iter().find(|&&count| count > most) {
            return Err(Error::Input(format!("--count {count}: give at most {most} {name}")));
        }
        let frames = own.checked_frames()?;
        let seed = options.seed.unwrap_or(DEFAULT_SEED);
        let mut seen = std::collections::BTreeSet::new();
        let mut sources = Vec::new();
        for (count, distribution) in own.pairs(options, survey) {
            let count = if distribution == Distribution::Empty { 0 } else { count };
            if seen.insert((count, distribution as u8)) {
                let frames = if distribution == Distribution::Moving { frames.clone() } else { 0..1 };
                sources.extend(
                    frames.map(|frame| Self::Generated(GeneratedKeys { distribution, count, frame, seed })),
                );
            }
        }
        Ok(sources)
    }

    pub fn generated(&self) -> Option<&GeneratedKeys> {
        match self {
            Self::Generated(generated) => Some(generated),
            Self::File(_) => None,
        }
    }

    pub fn count(&self, in_file: impl FnOnce() -> usize) -> u32 {
        self.generated().map_or_else(|| in_file() as u32, |generated| generated.count)
    }

    pub fn case(&self, count: u32) -> Case {
        match *self {
            Self::File(ref path) => {
                Case::default().with("count", count).with("input", path.display().to_string())
            }
            Self::Generated(GeneratedKeys { distribution, frame, seed, .. }) => {
                let mut case = Case::default().with("count", count).with("distribution", distribution.name());
                if distribution == Distribution::Moving {
                    case = case.with("frame", frame);
                }
                if seed == DEFAULT_SEED { case } else { case.with("seed", seed) }
            }
        }
    }

    /// The arguments that choose just this case.
    pub fn arguments(&self, suite: &str) -> Vec<String> {
        let mut arguments = vec![suite.to_owned()];
        let mut add = |flag: &str, value: String| arguments.extend([flag.into(), value]);
        match *self {
            Self::File(ref path) => add("--input", path.display().to_string()),
            Self::Generated(GeneratedKeys { distribution, count, frame, seed }) => {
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
