//! The sort suite: sorts 32-bit keys into ascending order, alone or with values. `docs/sort.md` describes its
//! cases and its arms.
//!
//! The lbvh suite shares this suite's case options, its file formats and its `fast` sort.

mod arms;
mod cases;
mod constants;
pub(super) mod fast;
pub(super) mod file;
mod input;
pub(super) mod job;
pub(super) mod keys;
mod layout;
mod oracle;
mod radix;
mod ranking;
mod study;
mod trace;

use std::cell::OnceCell;

pub(super) use arms::require_one_group;
pub use cases::{Distribution, Options};
pub(super) use cases::{GeneratorParams, InputSource, ItemKind, MAX_INDEXED_COUNT};
pub(super) use layout::GROUP_CAPACITY;

use self::input::SortInput;
use self::oracle::ExpectedSort;
use super::{Study, Suite};
use crate::plan::{DecodedOutput, Draft, Mismatch, Outputs, PlanContext, Reference, WorkAmount, Workload};
use crate::results::{Case, Device, Metrics};
use crate::{Error, Result};

pub(crate) const SUITE: Suite = Suite {
    flags: |options| options.sort.flags(),
    single_case_flags: "--count and --distribution",
    studies: &[Study { title: "Sorting against CUB", tables: study::tables }],
    ..Suite::new("sort", arms::list, workloads)
};

/// The word that pads a list of keys, since it sorts last. It is also an ordinary key.
pub(super) const SENTINEL: u32 = u32::MAX;
/// The number of bits below the Morton code in a key that carries its own index.
pub(super) const INDEX_BITS: u32 = 16;

const MAX_KEYS: u32 = 1 << 24;
const KEYS: ItemKind = ItemKind { name: "keys", max_count: MAX_KEYS };

/// The bits of a digit in the radix arms of one workgroup.
const GROUP_DIGIT_BITS: u32 = 4;
/// The number of passes in which those arms sort by the whole key.
const ALL_PASSES: u32 = u32::BITS / GROUP_DIGIT_BITS;

fn workloads(options: &super::Options, _device: &Device) -> Result<Vec<Box<dyn Workload>>> {
    let passes = options.sort.checked_passes()?;
    let mut workloads: Vec<Box<dyn Workload>> = Vec::new();
    for source in InputSource::from_options(options, &Distribution::WITHOUT_FRAMES, KEYS)? {
        let keys = match &source {
            InputSource::File(path) => OnceCell::from(keys::read(path)?),
            InputSource::Generated(_) => OnceCell::new(),
        };
        let case = SortCase {
            source,
            keys,
            input: OnceCell::new(),
            expected: OnceCell::new(),
            passes,
            wants_trace: options.sort.trace,
            has_values: options.sort.values,
            capacity: options.sort.capacity,
        };
        case.check_capacity()?;
        workloads.push(Box::new(case));
    }
    Ok(workloads)
}

/// One case of the suite: a list of keys, and how to sort it.
struct SortCase {
    source: InputSource,
    /// A file's keys are read at once, and generated ones are made on first use.
    keys: OnceCell<Vec<u32>>,
    input: OnceCell<SortInput>,
    expected: OnceCell<ExpectedSort>,
    /// How many digits the radix arms of one workgroup sort by, from the lowest.
    passes: u32,
    /// Whether `--trace` was given.
    wants_trace: bool,
    has_values: bool,
    /// The number of keys to size buffers and dispatches for, if `--capacity` was given.
    capacity: Option<u32>,
}

impl SortCase {
    /// The number of keys. Asking for it does not generate them.
    fn count(&self) -> u32 {
        match &self.source {
            InputSource::Generated(params) => params.count,
            InputSource::File(_) => self.keys().len() as u32,
        }
    }

    fn check_capacity(&self) -> Result<()> {
        let count = self.count();
        if let Some(capacity) = self.capacity
            && !(count..=MAX_KEYS).contains(&capacity)
        {
            return Err(Error::Input(format!(
                "--capacity {capacity}: there are {count} keys; give a number from that to {MAX_KEYS}"
            )));
        }
        Ok(())
    }

    fn keys(&self) -> &[u32] {
        self.keys
            .get_or_init(|| self.source.generator_params().map(keys::generate).unwrap_or_default())
    }

    fn input(&self) -> &SortInput {
        self.input
            .get_or_init(|| SortInput::new(self.keys(), self.has_values, self.capacity))
    }

    fn expected(&self) -> &ExpectedSort {
        self.expected
            .get_or_init(|| ExpectedSort::new(self.keys(), self.passes, self.has_values))
    }

    /// An arm's output keys or values, without the padding or guard words that follow them.
    fn output_list<'a>(&self, outputs: &'a Outputs, name: &str) -> &'a [u32] {
        let words = outputs.words(name);
        &words[..words.len().min(self.keys().len())]
    }
}

impl Workload for SortCase {
    fn suite(&self) -> &str {
        SUITE.name
    }

    fn case(&self) -> Case {
        let mut case = self.source.case(self.count());
        if self.has_values {
            case = case.with("values", true);
        }
        if let Some(capacity) = self.capacity {
            case = case.with("capacity", capacity);
        }
        if self.passes != ALL_PASSES {
            case = case.with("passes", self.passes);
        }
        if self.wants_trace {
            case = case.with("trace", true);
        }
        case
    }

    fn plan(&self, arm: &str, context: &PlanContext) -> Result<Draft> {
        arms::find(arm)?.plan(self.input(), self.passes, self.wants_trace, &context.limits)
    }

    fn check(&self, arm: &str, outputs: &Outputs, _: Option<&Reference>) -> Result<Metrics, Mismatch> {
        let method = arms::find(arm).map_err(Mismatch::of)?;
        let output_verdict = self
            .expected()
            .check(method.expected_tail(self.input(), outputs.poison), outputs);
        if !method.records_trace(self.wants_trace) {
            output_verdict?;
            return Ok(Metrics::new());
        }

        let scans = if method.traces_scans() { Some(outputs.words("scans")) } else { None };
        let trace_verdict = trace::check(self.keys(), self.passes, scans, outputs.words("moves"));
        match (output_verdict, trace_verdict) {
            (Ok(()), Ok(())) => Ok(Metrics::from([("passes_traced".into(), self.passes.into())])),
            (Ok(()), Err(fault)) => Err(Mismatch(format!("the keys are right. Trace: {fault}"))),
            (Err(mismatch), Ok(())) => Err(Mismatch(format!("{mismatch}. Trace: every step is right"))),
            (Err(mismatch), Err(fault)) => Err(Mismatch(format!("{mismatch}. Trace: {fault}"))),
        }
    }

    fn compare(&self, _arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        oracle::check_same("key", self.output_list(left, "keys"), self.output_list(right, "keys"))?;
        oracle::check_same("value", self.output_list(left, "values"), self.output_list(right, "values"))
    }

    fn arguments(&self) -> Vec<String> {
        let mut arguments = self.source.arguments(SUITE.name);
        if self.has_values {
            arguments.push("--values".into());
        }
        if let Some(capacity) = self.capacity {
            arguments.extend(["--capacity".into(), capacity.to_string()]);
        }
        if self.passes != ALL_PASSES {
            arguments.extend(["--passes".into(), self.passes.to_string()]);
        }
        if self.wants_trace {
            arguments.push("--trace".into());
        }
        arguments
    }

    fn decode_output(&self, _arm: &str, outputs: &Outputs) -> Result<DecodedOutput> {
        let keys = self.output_list(outputs, "keys");
        let mut fields = serde_json::Map::new();
        fields.insert("keys".into(), keys.into());

        let text = if self.has_values {
            // A value is shown as the position that its key had in the input.
            let positions = self.output_list(outputs, "values").iter().copied().map(input::position_of);
            fields.insert("values".into(), positions.clone().collect());
            keys.iter()
                .zip(positions)
                .map(|(key, position)| format!("{key} {position}\n"))
                .collect()
        } else {
            keys.iter().map(|key| format!("{key}\n")).collect()
        };

        if matches!(self.source, InputSource::Generated(_)) {
            fields.insert("unsorted".into(), self.keys().into());
        }
        Ok(DecodedOutput { fields, text })
    }

    fn work(&self) -> WorkAmount {
        WorkAmount { items: Some(self.count().into()), ..WorkAmount::default() }
    }
}

/// The offset of each scalar in a built-in kernel's buffer, or in the first element of its array.
#[cfg(test)]
pub(super) fn offsets(kernel: &str, binding: &str) -> Vec<usize> {
    let module = crate::shader::builtin::module(kernel).unwrap();
    let placement = module
        .placements
        .iter()
        .find(|placement| placement.name.as_deref() == Some(binding))
        .unwrap();
    let descriptor = module
        .reflection
        .descriptors
        .iter()
        .find(|descriptor| Some([descriptor.set, descriptor.binding]) == placement.actual);
    let members = descriptor.unwrap().block.iter().flat_map(|block| &block.members);
    members
        .flat_map(|member| member.components.iter().map(|offset| (member.offset + offset) as usize))
        .collect()
}
